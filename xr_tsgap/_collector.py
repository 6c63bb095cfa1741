"""Holding Python's cycle collector back while thousands of variables are built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import xarray as xr

_MANY = 500


@contextmanager
def paused_for(obj: Any) -> Iterator[None]:
    """All those objects stay alive, so its passes over the whole heap only double the time."""
    count = (
        obj.shape[1]
        if isinstance(obj, pd.DataFrame)
        else len(obj)
        if isinstance(obj, xr.Dataset)
        else 0
    )
    pausing = count >= _MANY and gc.isenabled()
    if pausing:
        gc.disable()
    try:
        yield
    finally:
        if pausing:
            gc.enable()
