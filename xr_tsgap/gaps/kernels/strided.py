"""Reach the series of an array where they lie, whatever its memory layout."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.tiles import STRIP

_PATCH_SERIES = 256
_MOST_REMEMBERED = 2**14


class Strided(NamedTuple):
    """Step `t` of series `s` is `flat[starts[s] + t * stride]`."""

    flat: np.ndarray
    starts: np.ndarray
    stride: int


def strided(array: np.ndarray, series_shape: tuple[int, ...], *, write: bool = False) -> Strided:
    """The series of `array`, whose last axis is time and whose axes of length 1 are broadcast."""
    size = array.itemsize
    small = math.prod(series_shape) <= _MOST_REMEMBERED
    route = (_remembered_route if small else _route)(array.shape, array.strides, size, series_shape)
    if route is None:
        return strided(array.copy(order="K"), series_shape)
    starts, stride, span = route
    dense = array.transpose(memory_order(array.strides))
    flat = dense.reshape(-1) if dense.flags.c_contiguous else as_strided(array, (span,), (size,))
    if not write:  # numba would compile once for writable input and again for read-only input.
        flat.setflags(write=False)
    return Strided(flat, starts, stride)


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


def patch_steps(stride: int) -> int:
    """How many steps of one series to read before its neighbours in memory get their turn.

    At strides of whole pages all steps compete for the same few lines of the cache.
    """
    return max(STRIP // max(stride, 1) // 32 * 32, 192 if stride % 512 else 32)


@inner
def patch_series(stride: int) -> int:
    """How many series take turns. Just those that interleave keep the reading along memory."""
    return stride if 1 < stride < _PATCH_SERIES else _PATCH_SERIES


@inner
def gather(cells: Strided, series: int, begin: int, out: np.ndarray) -> None:
    """Fill `out` with a series' values from step `begin` on."""
    start = cells.starts[series] + begin * cells.stride
    for t in range(out.size):
        out[t] = cells.flat[np.uint64(start + t * cells.stride)]


@kernel
def scatter(cells: np.ndarray, ids: np.ndarray, bounds: np.ndarray, out: Strided) -> None:
    """Copy rows that lie end to end to their places in `out`."""
    flat, starts, stride = out
    if stride <= 1:
        for row in range(ids.size):
            source, target = cells[bounds[row] : bounds[row + 1]], flat[starts[ids[row]] :]
            for t in range(source.size):
                target[t] = source[t]
        return
    # Only grids interleave their series, so these have one length. Neighbours go together,
    # and many neighbours are written along memory, as strided writes would evict each other.
    n_steps, first = bounds[1], 0
    while first < ids.size:
        start, count = starts[ids[first]], 1
        while count < min(64, ids.size - first) and starts[ids[first + count]] == start + count:
            count += 1
        source = cells[first * n_steps :]
        if count < 16:
            for begin in range(0, n_steps, STRIP):
                for i in range(count):
                    for t in range(begin, min(begin + STRIP, n_steps)):
                        flat[np.uint64(start + i + t * stride)] = source[np.uint64(i * n_steps + t)]
        else:
            for t in range(n_steps):
                for i in range(count):
                    flat[np.uint64(start + i + t * stride)] = source[np.uint64(i * n_steps + t)]
        first += count
