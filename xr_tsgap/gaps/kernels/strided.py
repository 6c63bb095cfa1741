"""Reach the series of an array where they lie, whatever its memory layout."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.tiles import STRIP
from xr_tsgap.gaps.kernels.transposing import copy_strided, transpose

WIDEST_BAND = 96
"""No power of two, at which the steps of a band would compete for a few lines of the cache."""
_WIDEST_WRITTEN = 320
_NARROWEST_BAND = 8
MOST_REMEMBERED = 2**14


class Strided(NamedTuple):
    """Step `t` of series `s` is `flat[starts[s] + t * stride]`."""

    flat: np.ndarray
    starts: np.ndarray
    stride: int


def as_input(array: np.ndarray) -> np.ndarray:
    """A read-only view, or numba would compile once for writable input and again for other."""
    view = array.view()
    view.setflags(write=False)
    return view


def strided(array: np.ndarray, series_shape: tuple[int, ...], *, write: bool = False) -> Strided:
    """The series of `array`, whose last axis is time and whose axes of length 1 are broadcast."""
    size = array.itemsize
    small = math.prod(series_shape) <= MOST_REMEMBERED
    route = (_remembered_route if small else _route)(array.shape, array.strides, size, series_shape)
    if route is None:
        return strided(array.copy(order="K"), series_shape)
    starts, stride, span = route
    dense = array.transpose(memory_order(array.strides))
    flat = dense.reshape(-1) if dense.flags.c_contiguous else as_strided(array, (span,), (size,))
    return Strided(flat if write else as_input(flat), starts, stride)


def _route(
    shape: tuple[int, ...], strides: tuple[int, ...], size: int, series_shape: tuple[int, ...]
) -> tuple[np.ndarray, int, int] | None:
    """Starts, time stride and span in elements; None if the strides run backwards or are odd."""
    strides = tuple(stride if n > 1 else 0 for n, stride in zip(shape, strides, strict=True))
    if any(stride < 0 or stride % size for stride in strides):
        return None
    starts = np.zeros(1, np.int64)
    for n, stride in zip(series_shape, strides, strict=False):
        starts = (starts[:, None] + np.arange(n) * (stride // size)).reshape(-1)
    span = sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True)) // size + 1
    return starts, strides[-1] // size, span


# Small arrays tend to come in loops, and their starts cost more to find than their cells to read.
_remembered_route = lru_cache(64)(_route)


@lru_cache(64)
def memory_order(strides: tuple[int, ...]) -> tuple[int, ...]:
    """The axes from the slowest to the fastest."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))


@lru_cache(64)
def inverse(order: tuple[int, ...]) -> tuple[int, ...]:
    """The transposition that undoes `order`."""
    return tuple(order.index(axis) for axis in range(len(order)))


@inner
def band_width(cells: Strided, ids: np.ndarray, first: int, most: int = WIDEST_BAND) -> int:
    """How many series from `ids[first]` on lie side by side, and are best read along memory.

    Only grids interleave their series, so those of a band have one length.
    """
    start, width = cells.starts[ids[first]], 1
    most = min(most, cells.stride, ids.size - first)
    while width < most and cells.starts[ids[first + width]] == start + width:
        width += 1
    return width if width == cells.stride or width >= _NARROWEST_BAND else 1


@kernel
def scatter(cells: np.ndarray, ids: np.ndarray, bounds: np.ndarray, out: Strided) -> None:
    """Copy rows that lie end to end to their places in `out`."""
    flat, starts, stride = out
    first = 0
    while first < ids.size:
        width = band_width(out, ids, first, _WIDEST_WRITTEN)
        start, n_steps = bounds[first], bounds[first + 1] - bounds[first]
        if stride <= 1:  # `transpose` would take three times as long over short series.
            copy_strided(cells, start, 1, flat, starts[ids[first]], 1, n_steps)
        else:
            for t in range(0, n_steps, STRIP):
                at, count = starts[ids[first]] + t * stride, min(STRIP, n_steps - t)
                transpose(cells, start + t, n_steps, flat, at, stride, width, count)
        first += width
