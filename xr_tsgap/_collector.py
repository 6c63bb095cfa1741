"""Holding Python's cycle collector back while many lasting objects are built."""

import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import pandas as pd
import xarray as xr

_MANY = 500


@contextmanager
def paused() -> Iterator[None]:
    """While new objects stay alive, its passes over the whole heap only add time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def paused_for(obj: Any) -> AbstractContextManager[None]:
    """The same if `obj` has very many variables."""
    held = obj.columns if isinstance(obj, pd.DataFrame) else obj
    many = isinstance(obj, (pd.DataFrame, xr.Dataset)) and len(held) >= _MANY
    return paused() if many else nullcontext()
