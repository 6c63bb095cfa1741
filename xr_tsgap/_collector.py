"""Holding Python's cycle collector back while many lasting objects are built."""

import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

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
    """The same if `obj` is a DataFrame or Dataset of very many variables."""
    kind = type(obj)  # Asked of the object, `columns` could be a variable of that name.
    held = obj.columns if hasattr(kind, "columns") else obj if hasattr(kind, "data_vars") else ()
    return paused() if len(held) >= _MANY else nullcontext()
