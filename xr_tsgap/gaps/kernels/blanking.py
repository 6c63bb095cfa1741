"""Write NaN into a copy of the values, and note on the way what later checks need."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap._threads import thread_map, threads_for
from xr_tsgap.gaps.kernels.allocation import on_whole_pages
from xr_tsgap.gaps.kernels.strided import as_input, inverse, memory_order
from xr_tsgap.gaps.kernels.tiles import STRIP

CODES = np.array(
    [
        *(99, 999, 9999, 99999, 999999, 9999999, 99.9, 999.9, 9999.9, 99.99, 999.99),
        *(6999, 7999, 5555, 6666, 7777, 8888, 32767, 32768, 65535, 2147483648),
        *(99999.9, 9999.99, 4294967296),
    ],
    np.float32,
)
"""Magnitudes that files use for "no value". So is any from `HUGE` up, and any negative one
that starts with 999."""
HUGE = np.float32(1e19)


Allocators = tuple[Callable[..., np.ndarray], Callable[..., np.ndarray]]
"""Like `numpy.empty`, for the gappy values and for the mask."""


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
def _mark_codes(values: np.ndarray, out: np.ndarray) -> None:
    for cell in range(values.size):
        out[cell] = _is_code(values[cell])


@inner
def _may_be_code(value: float) -> Any:
    """The full test doubles the time of blanking, so strips far from all `CODES` skip it."""
    size, one = abs(np.float32(value)), np.float32(1)
    near = min(abs(size - np.float32(99.5)), abs(size - np.float32(999.5)))
    return (near < one) | (size > np.float32(5554))


@inner
def _any_code(values: np.ndarray, begin: int, end: int) -> bool:
    found = False
    for cell in range(np.uint64(begin), np.uint64(end)):
        found |= _is_code(values[cell])
    return found


@kernel
def _blank(
    values: np.ndarray, bits: np.ndarray, injected: np.ndarray, gappy: np.ndarray, mask: np.ndarray
) -> tuple[np.uint64, bool]:
    gappy[0] = np.nan
    nan = gappy[0]  # In the values' own width, so that kept cells are never converted.
    checksum, has_code = np.uint64(0), False
    for begin in range(0, values.size, STRIP):
        end, in_doubt = min(begin + STRIP, values.size), False
        for cell in range(np.uint64(begin), np.uint64(end)):
            value = values[cell]
            gappy[cell] = nan if injected[cell] else value
            mask[cell] = (value == value) & ~injected[cell]
            checksum += np.uint64(bits[cell]) * np.uint64(injected[cell])
            in_doubt |= _may_be_code(value)
        has_code = has_code or (in_doubt and _any_code(values, begin, end))
    return checksum, has_code


@kernel
def _checksum(bits: np.ndarray, injected: np.ndarray) -> np.uint64:
    checksum = np.uint64(0)
    for cell in range(bits.size):
        checksum += np.uint64(bits[cell]) * np.uint64(injected[cell])
    return checksum


@kernel
def _has_code(values: np.ndarray) -> bool:
    for begin in range(0, values.size, STRIP):
        end, in_doubt = min(begin + STRIP, values.size), False
        for cell in range(np.uint64(begin), np.uint64(end)):
            in_doubt |= _may_be_code(values[cell])
        if in_doubt and _any_code(values, begin, end):
            return True
    return False


def _flat(values: np.ndarray, injected: np.ndarray) -> tuple[np.ndarray, ...]:
    """The values, their bits and `injected`, in the values' memory order."""
    order = memory_order(values.strides)
    source = as_input(values.transpose(order).ravel())
    gone = as_input(injected.transpose(order).ravel())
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
    return any(in_parts(_has_code, as_input(values.ravel("K"))))


def are_codes(flat: np.ndarray) -> np.ndarray:
    found = np.empty(flat.size, np.bool_)
    in_parts(_mark_codes, flat, found)
    return found
