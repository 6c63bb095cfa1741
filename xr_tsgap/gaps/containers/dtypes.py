"""Which values can hold a gap, and in what dtype."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_WORKING = (np.dtype(np.float32), np.dtype(np.float64))


class Invalid(NamedTuple):
    """The values that a variable's own metadata declares missing."""

    fills: tuple[Any, ...] = ()
    valid_range: tuple[float, float] = (-np.inf, np.inf)
    is_as_read: bool = False
    """The values come from a file, with no arithmetic since."""

    @property
    def has_range(self) -> bool:
        return self.valid_range != (-np.inf, np.inf)


NOTHING_INVALID = Invalid()


def is_extension(raw: Any) -> bool:
    """Whether this is one of pandas' nullable, Arrow or other own array types."""
    return not isinstance(raw.dtype, np.dtype)


def holds_numbers(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind in "biuf"
    return pd.api.types.is_numeric_dtype(dtype) or pd.api.types.is_bool_dtype(dtype)


def check_maskable(dtype: Any, what: str) -> None:
    if not (holds_numbers(dtype) or (isinstance(dtype, np.dtype) and dtype.kind in "mM")):
        held = "complex numbers" if getattr(dtype, "kind", "") == "c" else "text or objects"
        raise TypeError(
            f"{what} holds {held} (dtype {dtype}), not real numbers. Convert it first, for "
            "example with astype(float) or pandas.to_numeric, or map its categories to numbers; "
            "or leave it out."
        )


def called(name: Hashable) -> str:
    """How messages refer to a variable."""
    return "The data" if name is None else repr(name)


def working_dtype(dtype: Any) -> np.dtype:
    if not isinstance(dtype, np.dtype):
        return _WORKING[1]
    narrow = dtype.itemsize <= (4 if dtype.kind == "f" else 2)
    return _WORKING[0 if narrow else 1]


def is_restored(dtype: Any) -> bool:
    """Whether the result keeps this dtype, although the work is done in another."""
    return not isinstance(dtype, np.dtype) or (dtype.kind in "fmM" and dtype not in _WORKING)


def as_float(
    raw: Any, invalid: Invalid = NOTHING_INVALID, exact_for: str | None = None
) -> np.ndarray:
    """`raw` in float32 or float64, with NaN for every missing value and for the `invalid` ones.

    With `exact_for`, the name of the data, integers that would change are refused.
    """
    if is_extension(raw):
        return np.asarray(raw.to_numpy(np.float64, na_value=np.nan))
    if raw.dtype in _WORKING and invalid == NOTHING_INVALID:
        return raw
    if raw.dtype.kind in "mM":
        return np.where(np.isnat(raw), np.nan, raw.astype(np.int64))
    with np.errstate(over="ignore", invalid="ignore"):
        values = raw.astype(working_dtype(raw.dtype))
        for fill in invalid.fills:
            values[raw == (raw.dtype.type(fill) if raw.dtype.kind == "f" else fill)] = np.nan
        if invalid.has_range:
            low, high = map(values.dtype.type, invalid.valid_range)
            values[(values < low) | (values > high)] = np.nan
        if exact_for and raw.dtype.kind in "iu" and raw.dtype.itemsize == 8:
            _check_exact(raw, values, exact_for)
    return values


def _check_exact(raw: np.ndarray, values: np.ndarray, what: str) -> None:
    large = abs(values) >= 2**53
    if large.any():
        held, rounded = raw[large], values[large]
        changed = (rounded.astype(raw.dtype) != held) | (rounded >= float(np.iinfo(raw.dtype).max))
        if changed.any():
            raise ValueError(
                f"{what} holds the integer {held[changed][0]}, which float64 would round, and only "
                "floats can hold NaN. Subtract an offset, use pandas' Int64, or call "
                "astype(float) to accept the rounding."
            )


def restore(raw: Any, mask: np.ndarray) -> Any:
    """`raw` in its own dtype, missing where `mask` is False."""
    if is_extension(raw):
        return pd.Series(raw, copy=False).where(mask).array
    gappy = raw.copy()
    gappy[~mask] = np.array("NaT" if raw.dtype.kind in "mM" else "NaN").astype(raw.dtype)
    return gappy
