"""What tells an imputer, a metric or data from an edited one, in any later process."""

import dis
import hashlib
import importlib.util
import inspect
import numbers
import random
import sys
import types
from collections import deque
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import import_extra

_DEEPEST = 40
_COLLECTIONS = list, set, dict, deque
_RECORDING = {"append", "extend", "add", "setdefault", "[]="}
_RANDOM = np.random.Generator, np.random.RandomState, random.Random


def fingerprint(value: Any) -> str:
    """Of its code, settings and contents. In doubt more counts, since a rerun costs only time."""
    walk = _Walk()
    return walk(_of_function(value) if isinstance(value, types.FunctionType) else value)


class _Walk:
    """Visits each object once, however many others refer to it."""

    def __init__(self) -> None:
        self.known: dict[int, tuple[Any, str]] = {}

    def __call__(self, value: Any, depth: int = 0) -> str:
        if value is None or isinstance(value, (str, bytes, numbers.Number, np.generic)):
            return repr(value.item() if isinstance(value, np.generic) else value)
        if id(value) not in self.known and depth < _DEEPEST:
            self.known[id(value)] = value, ""  # It is kept, or another object might take its id.
            found = hashlib.blake2b(digest_size=12)
            if isinstance(value, (xr.Variable, np.ndarray)):
                for chunk in _bytes_of(value):
                    found.update(chunk)
            else:
                parts = [self(part, depth + 1) for part in _parts_of(value)]
                found.update(
                    repr(sorted(parts) if isinstance(value, (Set, Mapping)) else parts).encode()
                )
            self.known[id(value)] = value, found.hexdigest()
        return self.known.get(id(value), (None, ""))[1]


def _bytes_of(array: Any) -> Iterator[Any]:
    meaning = [getattr(array, "attrs", {}).get(key) for key in ("standard_name", "units")]
    yield repr((getattr(array, "dims", ()), array.shape, meaning)).encode()
    rows = max(2**24 * len(array) // max(array.size, 1), 1) if array.ndim else 1
    for begin in range(0, len(array) if array.ndim else 1, rows):  # Lazy data comes in parts.
        part = np.asarray(array[begin : begin + rows] if array.ndim else array).ravel()
        if part.dtype.names:  # The padding between fields holds anything.
            yield from (own for name in part.dtype.names for own in _bytes_of(part[name]))
        else:
            is_plain = part.dtype.kind in "biufmM"
            yield pd.util.hash_array(
                part if is_plain else np.frompyfunc(str, 1, 1)(part.astype(object))
            ).data


def _parts_of(value: Any) -> Any:
    match value:
        case xr.DataTree():
            return [{path: node.to_dataset() for path, node in value.subtree_with_keys}]
        case xr.DataArray():
            return value.name, value.variable, dict(value.coords.variables)
        case xr.Dataset():
            return [dict(value.variables)]
        case pd.Series() | pd.DataFrame() | pd.Index():
            return list(value.columns if value.ndim > 1 else [value.name]), _row_hashes(value)
        case Mapping():
            return list(value.items())
        case tuple() | list() | Set():
            return list(value)
        case types.CodeType():
            return value.co_code, value.co_names, value.co_consts
        case types.ModuleType():
            return [_source_of(value.__name__)]
        case types.FunctionType() | type() if _is_installed(value):
            return value.__module__, value.__qualname__
        case types.FunctionType():
            return _of_function(value)
        case type():
            # Python adds some of these as the class is used.
            own = {k: v for k, v in vars(value).items() if k[:2] != "__" or inspect.isfunction(v)}
            return value.__name__, value.__bases__, own
        case types.MethodType() | staticmethod() | classmethod():
            return value.__func__, getattr(value, "__self__", None)
        case property():
            return [value.fget]
    if hasattr(type(value), "cache_info") or type(value).__module__.startswith("numba."):
        return [getattr(value, "__wrapped__", None)]  # A cache or a compiler has no settings.
    return type(value), None if isinstance(value, _RANDOM) else _state_of(value)


def _row_hashes(table: Any) -> np.ndarray:
    try:
        return pd.util.hash_pandas_object(table).to_numpy()
    except TypeError:  # Cells that hold lists.
        return pd.util.hash_pandas_object(table.map(str)).to_numpy()


def _state_of(instance: Any) -> Any:
    """What a pickle of it would hold, except the attributes that each call sets anew."""
    try:
        if hasattr(instance, "tolist"):  # The pickle of a tensor holds its address.
            return np.asarray(instance.tolist())
        reduced = instance.__reduce_ex__(4)
    except Exception:  # Such as a lock or an open file.
        return None
    if isinstance(reduced, str):
        return reduced
    call = getattr(inspect.getattr_static(instance, "__call__", None), "__code__", None)
    steps = _steps(call) if call else ()
    first = {step.argval: step.opname for step in reversed([*steps]) if "_ATTR" in step.opname}
    written = {name for name, use in first.items() if use == "STORE_ATTR"}
    parts: list[Any] = [list(part) if isinstance(part, Iterator) else part for part in reduced]
    if isinstance(parts[2] if len(parts) > 2 else None, dict):
        parts[2] = {name: own for name, own in parts[2].items() if name not in written} or None
    return parts


def _is_installed(value: Any) -> bool:
    name = value.__module__ or ""
    return _is_library(name, getattr(sys.modules.get(name), "__file__", None) or "")


def _is_library(name: str, path: str) -> bool:
    """The code of libraries is known by its name."""
    package = name.partition(".")[0]
    return package in sys.stdlib_module_names or package == "xr_tsgap" or "-packages" in path


def _source_of(module: str) -> bytes | str:
    """Of one of the caller's own modules, whether or not it has been imported yet."""
    with suppress(ImportError, ValueError, AttributeError, OSError):
        package: Any = importlib.util.find_spec(module.partition(".")[0])
        if not _is_library(
            module, package.origin or next(iter(package.submodule_search_locations))
        ):
            return Path(importlib.util.find_spec(module).origin).read_bytes()  # type: ignore[union-attr, arg-type]
    return module


def _of_function(function: types.FunctionType) -> tuple[Any, ...]:
    """Its code, its defaults, and the outer variables and modules that it reads."""
    steps = list(_steps(function.__code__))
    outer = {
        step.argval: _resolved(function.__globals__.get(step.argval))
        for step in steps
        if step.opname == "LOAD_GLOBAL"
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            outer[name] = cell.cell_contents
    texts = {step.argval for step in steps if isinstance(step.argval, str)}
    found = dict(outer)
    for name, use in _uses(steps):
        own: Any = outer.get(name)
        if use == "=" or (use in _RECORDING and isinstance(own, _COLLECTIONS)):
            # A counter, a log or a cache is no setting, but an entry that the code names is.
            found[name] = {k: own[k] for k in texts if k in own} if isinstance(own, dict) else None
        elif use in ("fit", "fit_transform") and hasattr(own, "get_params"):
            with suppress(Exception):  # It is fitted in place, so only its parameters count.
                found[name] = import_extra("sklearn.base", "examples").clone(own)
        elif inspect.ismodule(own) and isinstance(_source_of(own.__name__), bytes):
            found[name, use] = vars(own).get(use)
    imported = [_source_of(step.argval) for step in steps if step.opname == "IMPORT_NAME"]
    return function.__code__, function.__defaults__, function.__kwdefaults__, found, imported


def _uses(steps: list[dis.Instruction]) -> Iterator[tuple[Any, str]]:
    """Outer names, each with a method that is looked up on it, or a sign for an assignment."""

    def start(step: Any) -> tuple[int, int]:
        return step.positions.lineno, step.positions.col_offset

    assigned = {start(step) for step in steps if step.opname == "STORE_SUBSCR"}
    for step, after in pairwise(steps):
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            yield step.argval, "="
        elif step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            if after.opname == "LOAD_ATTR":
                yield step.argval, after.argval
            elif start(step) in assigned:
                yield step.argval, "[]="


def _steps(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _steps(constant)


def _resolved(value: Any) -> Any:
    """A lazy import would otherwise look different before and after the first call."""
    try:
        return value.resolve() if isinstance(value, types.LazyImportType) else value
    except ImportError:  # The function may do without it.
        return None
