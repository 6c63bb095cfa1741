"""What tells an imputer or a metric from an edited one, in any later process."""

import dis
import inspect
import numbers
import types
from functools import partial
from typing import Any

import numpy as np

_DEEPEST = 6


def fingerprint(value: Any, depth: int = 0) -> str:
    """Its code and its plain settings. What may change as it runs, such as a list, is left out."""
    if value is None or isinstance(value, (str, bytes, numbers.Number, np.generic)):
        return repr(value.item() if isinstance(value, np.generic) else value)
    if depth > _DEEPEST:
        return ""
    inner = partial(fingerprint, depth=depth + 1)
    if isinstance(value, (tuple, frozenset)):
        return repr((list if isinstance(value, tuple) else sorted)(map(inner, value)))
    if isinstance(value, slice):  # The compiler stores a constant slice whole.
        return inner((value.start, value.stop, value.step))
    if isinstance(value, types.CodeType):
        return value.co_code.hex() + repr(value.co_names) + fingerprint(value.co_consts, depth)
    if isinstance(value, types.FunctionType):
        defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).items())
        return fingerprint(value.__code__, depth) + inner((defaults, _read_by(value)))
    if isinstance(value, partial):
        return inner((value.func, value.args, _settings(value.keywords)))
    if isinstance(value, types.MethodType):
        return inner((value.__func__, value.__self__))
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value).__name__ + inner(_settings(value.get_params()))
    return getattr(value, "__name__", type(value).__name__)


def _settings(given: dict[str, Any]) -> tuple[Any, ...]:
    """Lists among declared settings are settings too."""
    return tuple(
        (name, tuple(own) if isinstance(own, (list, np.ndarray)) and np.iterable(own) else own)
        for name, own in sorted(given.items())
    )


def _resolved(value: Any) -> Any:
    """A lazy import would otherwise look different before and after the first call."""
    try:
        return value.resolve() if isinstance(value, types.LazyImportType) else value
    except ImportError:  # The function may do without it.
        return None


def _read_by(function: types.FunctionType) -> tuple[Any, ...]:
    """The outer variables that it only reads. Functions of other modules are known by name."""
    code = function.__code__
    written = {
        step.argval for step in dis.get_instructions(code) if step.opname.startswith("STORE")
    }
    outer = {name: _resolved(function.__globals__.get(name)) for name in code.co_names}
    outer |= inspect.getclosurevars(function).nonlocals
    return tuple(
        own
        for name, own in outer.items()
        if name not in written
        and not (isinstance(own, types.FunctionType) and own.__module__ != function.__module__)
    )
