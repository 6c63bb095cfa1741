"""Write NaN into a copy of the values, and note on the way what later checks need."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap._threads import thread_map, threads_for
from xr_tsgap.gaps.kernels.allocation import on_whole_pages
from xr_tsgap.gaps.kernels.strided import inverse, memory_order
from xr_tsgap.gaps.kernels.tiles import STRIP

CODES = np.array(
    [
        *(99, 999, 9999, 99999, 999999, 9999999, 99.9, 999.9, 9999.9, 99.99, 999.99),
        *(6999, 7999, 5555, 6666, 7777, 8888, 32767, 32768, 65535, 2147483648),
    ],
    np.float32,
)
"""Magnitudes that files use for "no value". So is any from `HUGE` up, and any negative one
that starts with 999."""
HUGE = np.float32(1e19)


Allocators = tuple[Callable[..., np.ndarray], Callable[..., np.ndarray]]
"""Like `numpy.empty`, for the gappy values and for the mask."""
Extremes = tuple[Any, Any]
"""The bits of the most negative finite value, and those of the largest with the sign flipped."""


class Fingerprint(NamedTuple):
    checksum: int
    """Of the values that were removed."""
    has_code: bool
    """Some value looks like a code for "no value"."""


@inner
def _is_code(value: float) -> Any:
    size = abs(np.float32(value))
    found = (size >= HUGE) & (abs(value) < np.inf)
    for i in range(CODES.size):
        found |= size == CODES[i]
    for power in 1e3, 1e4, 1e5, 1e6:
        found |= (-power < value) & (value <= -0.999 * power)
    return found


@kernel
def mark_codes(values: np.ndarray, out: np.ndarray) -> None:
    for cell in range(values.size):
        out[cell] = _is_code(values[cell])


@inner
def _widened(extremes: Extremes, value: float, bits: Any, sign: Any) -> Extremes:
    # As unsigned integers, negative floats sort above positive ones, and each by their size.
    own = bits if abs(value) < np.inf else np.bitwise_xor(sign, sign)
    return max(extremes[0], own), max(extremes[1], np.bitwise_xor(own, sign))


@inner
def _strip_has_code(values: np.ndarray, extremes: Extremes, sign: Any, every: int) -> bool:
    """Test the largest and the most negative value, and a sample of the others.

    Testing all would triple the time of blanking. The sample is for a code that is not the extreme
    of its strip, because a feature with larger values lies beside it.
    """
    found = _is_code(_as_float(extremes[0], values))
    found |= _is_code(_as_float(np.bitwise_xor(extremes[1], sign), values))
    for t in range(0, values.size, every):
        found |= _is_code(values[t])
    return found


@inner
def _no_extremes(bits: np.ndarray) -> tuple[Extremes, Any]:
    """Also the bit of the sign."""
    zero = bits.dtype.type(0)
    return (zero, zero), bits.dtype.type(1 << (8 * bits.itemsize - 1))


@inner
def _as_float(bits: Any, like: np.ndarray) -> float:
    if like.itemsize == 4:
        return np.float64(np.uint32(bits).view(np.float32))
    return np.uint64(bits).view(np.float64)


@kernel
def _blank(
    values: np.ndarray, bits: np.ndarray, injected: np.ndarray, gappy: np.ndarray, mask: np.ndarray
) -> tuple[np.uint64, bool]:
    gappy[0] = np.nan
    nan = gappy[0]  # In the values' own width, so that kept cells are never converted.
    checksum, has_code = np.uint64(0), False
    for begin in range(0, values.size, STRIP):
        end = min(begin + STRIP, values.size)
        extremes, sign = _no_extremes(bits)
        for cell in range(np.uint64(begin), np.uint64(end)):
            value = values[cell]
            extremes = _widened(extremes, value, bits[cell], sign)
            gappy[cell] = nan if injected[cell] else value
            mask[cell] = (value == value) & ~injected[cell]
            checksum += np.uint64(bits[cell]) * np.uint64(injected[cell])
        has_code |= _strip_has_code(values[begin:end], extremes, sign, _sample_step(values.size))
    return checksum, has_code


@inner
def _sample_step(n_cells: int) -> int:
    """A prime, so that the sample meets every feature in turn."""
    return 1 if n_cells <= STRIP else 127


@kernel
def _checksum(bits: np.ndarray, injected: np.ndarray) -> np.uint64:
    checksum = np.uint64(0)
    for cell in range(bits.size):
        checksum += np.uint64(bits[cell]) * np.uint64(injected[cell])
    return checksum


@kernel
def _has_code(values: np.ndarray, bits: np.ndarray) -> bool:
    found = False
    for begin in range(0, values.size, STRIP):
        end = min(begin + STRIP, values.size)
        extremes, sign = _no_extremes(bits)
        for cell in range(np.uint64(begin), np.uint64(end)):
            extremes = _widened(extremes, values[cell], bits[cell], sign)
        found |= _strip_has_code(values[begin:end], extremes, sign, _sample_step(values.size))
    return found


def _flat(values: np.ndarray, injected: np.ndarray) -> tuple[np.ndarray, ...]:
    """The values, their bits and `injected`, in the values' memory order."""
    order = memory_order(values.strides)
    source, gone = values.transpose(order).ravel(), injected.transpose(order).ravel()
    source.setflags(write=False)  # One compiled version serves writable and read-only input.
    gone.setflags(write=False)
    return source, source.view(f"u{source.itemsize}"), gone


def in_parts(function: Callable[..., Any], *arrays: np.ndarray) -> list[Any]:
    parts = threads_for(arrays[0].size)
    if parts == 1:
        return [function(*arrays)] if arrays[0].size else []
    pieces = zip(*(np.array_split(array, parts) for array in arrays), strict=True)
    return list(thread_map(lambda piece: function(*piece), list(pieces)))


def blank(
    values: np.ndarray, injected: np.ndarray, into: Allocators | None = None
) -> tuple[np.ndarray, np.ndarray, Fingerprint]:
    """The values with NaN where `injected`, the mask of what is left, and their fingerprint."""
    into = into or (on_whole_pages, np.empty)
    gappy, mask = into[0](values.size, values.dtype), into[1](values.size, np.bool_)
    found = in_parts(_blank, *_flat(values, injected), gappy, mask)
    fingerprint = Fingerprint(sum(own for own, _ in found) % 2**64, any(own for _, own in found))
    order = memory_order(values.strides)
    shape, back = [values.shape[axis] for axis in order], inverse(order)
    return gappy.reshape(shape).transpose(back), mask.reshape(shape).transpose(back), fingerprint


def checksum(values: np.ndarray, injected: np.ndarray) -> int:
    return sum(in_parts(_checksum, *_flat(values, injected)[1:])) % 2**64


def has_code(values: np.ndarray) -> bool:
    flat = values.ravel("K")
    flat.setflags(write=False)
    return any(in_parts(_has_code, flat, flat.view(f"u{flat.itemsize}")))
