"""What tells an imputer, a metric or data from an edited one, in any later process."""

import dis
import hashlib
import inspect
import numbers
import re
import types
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import fields, is_dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

_DEEPEST = 8
_RECORDERS = {"append", "extend", "add", "setdefault", "write"}
"""What a function calls these on is its log or its cache, and no setting."""


def fingerprint(value: Any, depth: int = 0) -> str:
    """Its code and its settings. In doubt more counts, since a rerun costs only time."""
    if value is None or isinstance(value, (str, bytes, numbers.Number, np.generic)):
        return repr(value.item() if isinstance(value, np.generic) else value)
    if depth > _DEEPEST:
        return ""
    inner = partial(fingerprint, depth=depth + 1)
    if isinstance(value, (tuple, list, set, frozenset)):
        return repr((sorted if isinstance(value, Set) else list)(map(inner, value)))
    if isinstance(value, Mapping):
        return repr(sorted((inner(key), inner(own)) for key, own in value.items()))
    if isinstance(value, (np.ndarray, pd.Series, pd.DataFrame, xr.DataArray, xr.Dataset)):
        return digest(value)
    if isinstance(value, slice):  # The compiler stores a constant slice whole.
        return inner((value.start, value.stop, value.step))
    if isinstance(value, types.CodeType):
        return value.co_code.hex() + repr(value.co_names) + fingerprint(value.co_consts, depth)
    if isinstance(value, types.FunctionType):
        defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).items())
        return fingerprint(value.__code__, depth) + inner((defaults, _read_by(value)))
    if isinstance(value, partial):
        return inner((value.func, value.args, value.keywords))
    if isinstance(value, types.MethodType):
        return inner((value.__func__, value.__self__))
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value).__name__ + inner(value.get_params())
    return getattr(value, "__name__", None) or _of_instance(value, inner)


def _of_instance(value: Any, inner: Callable[[Any], str]) -> str:
    """By its attributes and methods; or by its text, if it is a value such as a duration."""
    kind = type(value)
    if is_dataclass(value):
        state = {field.name: getattr(value, field.name, None) for field in fields(value)}
    elif callable(value) or kind.__repr__ is object.__repr__:
        state = getattr(value, "__dict__", {})
    else:
        return re.sub(r"0x[0-9a-fA-F]+", "", repr(value))
    methods = {
        (place, name): own
        for place, base in enumerate(kind.__mro__)
        for name, own in vars(base).items()
        if base.__module__ == kind.__module__ and (name == "__call__" or not name.startswith("__"))
    }
    return kind.__name__ + inner(state) + inner(methods)


def _resolved(value: Any) -> Any:
    """A lazy import would otherwise look different before and after the first call."""
    try:
        return value.resolve() if isinstance(value, types.LazyImportType) else value
    except ImportError:  # The function may do without it.
        return None


def _steps(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _steps(constant)


def _read_by(function: types.FunctionType) -> tuple[Any, ...]:
    """The outer variables that it only reads. Functions of other modules are known by name."""
    steps = list(_steps(function.__code__))
    written = {
        step.argval
        for step, after in pairwise(steps)
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF")
        or (after.opname == "LOAD_ATTR" and after.argval in _RECORDERS)
    }
    names = (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    outer = {name: _resolved(function.__globals__.get(name)) for name in names}
    outer |= inspect.getclosurevars(function).nonlocals
    return tuple(
        own
        for name, own in outer.items()
        if name not in written
        and not (isinstance(own, types.FunctionType) and own.__module__ != function.__module__)
    )


def digest(value: Any) -> str:
    """Of nested settings and labelled data, by their contents. Functions count by their names."""
    found = hashlib.blake2b(digest_size=12)
    if isinstance(value, xr.DataTree):
        value = {path: node.to_dataset() for path, node in value.subtree_with_keys}
    elif isinstance(value, xr.DataArray):
        value = [value.variable, dict(value.coords.variables)]
    elif isinstance(value, xr.Dataset):
        value = dict(value.variables)
    elif isinstance(value, (pd.Series, pd.DataFrame)):
        value = [list(getattr(value, "columns", ())), pd.util.hash_pandas_object(value).to_numpy()]
    if isinstance(value, Mapping):
        value = sorted(value.items(), key=lambda pair: repr(pair[0]))
    if isinstance(value, (list, tuple)):
        found.update("".join(map(digest, value)).encode())
    elif isinstance(value, (xr.Variable, np.ndarray)):
        found.update(repr((getattr(value, "dims", ()), value.shape)).encode())
        rows = max(2**24 * len(value) // max(value.size, 1), 1) if value.ndim else 1
        for begin in range(0, len(value) if value.ndim else 1, rows):  # Lazy data comes in parts.
            part = np.asarray(value[begin : begin + rows] if value.ndim else value).ravel()
            found.update(
                pd.util.hash_array(
                    part if part.dtype.kind in "biufmM" else part.astype(str).astype(object)
                ).data
            )
    else:
        found.update((getattr(value, "__name__", "") if callable(value) else repr(value)).encode())
    return found.hexdigest()
