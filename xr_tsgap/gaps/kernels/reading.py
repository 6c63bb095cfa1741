"""Read values, wherever they lie in memory, into the levels of a tile."""

from typing import Any, NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.levels import level_of
from xr_tsgap.gaps.kernels.prefetching import prefetch
from xr_tsgap.gaps.kernels.strided import Strided, band_width
from xr_tsgap.gaps.kernels.tiles import FLAT, INELIGIBLE, STRIP
from xr_tsgap.gaps.kernels.transposing import copy_strided, transpose

_LINE = 384
"""The cells that are read at a time. Their centres and scales must stay in the nearest cache."""
_PATCH = 20_480
"""The cells of a band that are read before they are dealt to their rows."""
_STEPS_AHEAD = 8
_VECTORS = 32
"""The cells of one turn of a vectorized loop. To run over is faster than to finish one by one."""
_NONE_SCORED = (-1, 0, 0.0, 0.0)
"""In place of where the last driver began, its steps, its centre and its scale."""


@inner
def _any_nan(values: np.ndarray, at: np.uint64, count: int) -> bool:
    found = False
    for i in range(np.uint64(count)):
        found |= values[at + i] != values[at + i]
    return found


@kernel
def has_nan(values: np.ndarray) -> bool:
    for begin in range(0, values.size, STRIP):
        if _any_nan(values, np.uint64(begin), min(STRIP, values.size - begin)):
            return True
    return False


class Scratch(NamedTuple):
    gathered: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    scores: np.ndarray
    levels: np.ndarray

    @classmethod
    def to_read(cls, cells: Strided) -> Scratch:
        gathered, scores = np.empty(_LINE, cells.flat.dtype), np.zeros(_LINE, np.float32)
        levels = np.empty(_PATCH + _VECTORS, np.uint16)
        return cls(gathered, np.empty(_LINE), np.empty(_LINE), scores, levels)


@inner
def _read(
    cells: Strided,
    ids: np.ndarray,
    begin: int,
    n_steps: int,
    standard: Any,
    two_sided: bool,
    scores_nan: bool,
    scratch: Scratch,
) -> bool:
    """Put the levels of a band into `scratch` in the order of memory. False if all are flat."""
    flat, starts, stride = cells
    gathered, centres, scales, scores, levels = scratch
    width, found_nan = ids.size, False
    at_once = _LINE // width if width == 1 or width == stride else 1
    at_once = min(at_once // 8 * 8 or at_once, n_steps)  # Whole vectors, if there is room.
    if standard is not None:
        for lane in range(width):
            centre, scale = standard.centre[ids[lane]], standard.scale[ids[lane]]
            for t in range(at_once):
                centres[np.uint64(lane + t * width)] = centre
                scales[np.uint64(lane + t * width)] = scale
    for t in range(0, n_steps, at_once):
        source, at = flat, np.uint64(starts[ids[0]] + (begin + t) * stride)
        size, to = min(at_once, n_steps - t) * width, np.uint64(t * width)
        ahead = np.int64(at) + max(at_once, _STEPS_AHEAD) * stride
        if width == 1 and stride != 1:
            copy_strided(flat, np.int64(at), stride, gathered, 0, 1, size)
            source, at = gathered, np.uint64(0)
        if standard is None:
            if not found_nan:  # Up to the first NaN, nothing needs to be written.
                if not _any_nan(source, at, size):
                    continue
                found_nan = True
                _fill(levels, 0, t * width, FLAT)
            for i in range(np.uint64(size)):
                levels[to + i] = FLAT if source[at + i] == source[at + i] else INELIGIBLE
            continue
        # A loop of its own for float64, which would halve the vector lanes of the rest.
        for i in range(np.uint64(size)):
            scores[i] = (source[at + i] - centres[i]) * scales[i]
        for i in range(0, size, 8):  # This takes a quarter off the time on a large array.
            prefetch(flat, ahead + i)
        for i in range(np.uint64((size + _VECTORS - 1) & -_VECTORS)):
            level = level_of(scores[i], two_sided)
            levels[to + i] = level if (scores[i] == scores[i]) | scores_nan else INELIGIBLE
    return found_nan or standard is not None


@inner
def _fill(levels: np.ndarray, start: int, count: int, level: int) -> None:
    for cell in range(np.uint64(start), np.uint64(start + count)):
        levels[cell] = level


@inner
def _keep(
    flags: np.ndarray, start: int, stride: int, levels: np.ndarray, at: int, count: int
) -> None:
    """Make cells ineligible where their flag, a boolean or an unscored level, is 0."""
    for t in range(count):
        # A comparison would be compiled to a branch, which scattered NaN make five times slower.
        levels[np.uint64(at + t)] *= (flags[np.uint64(start + t * stride)] + 1) >> 1


@kernel
def fill_levels(
    values: Strided,
    complete: bool,
    allowed: Strided | None,
    own_standard: Any,
    driver: Strided | None,
    driver_standard: Any,
    two_sided: bool,
    ids: np.ndarray,
    bounds: np.ndarray,
    of_values: Scratch,
    of_driver: Any,
    levels: np.ndarray,
) -> None:
    """Write each cell's level, with the rows end to end.

    Whichever of the values and the driver has a standard is scored. Unscored values that are known
    to be `complete` are not read.
    """
    first, last_scored = 0, _NONE_SCORED
    while first < ids.size:
        width, n_steps = band_width(values, ids, first), bounds[first + 1] - bounds[first]
        band, driver_is_band = ids[first : first + width], False
        if driver is not None:
            driver_is_band = width > 1 and band_width(driver, band, 0) == width
        for begin in range(0, n_steps, _PATCH // width):
            count = min(_PATCH // width, n_steps - begin)
            read = not complete and _read(
                values, band, begin, count, own_standard, two_sided, False, of_values
            )
            interleaved = of_values.levels
            if driver is not None and driver_is_band:
                _read(driver, band, begin, count, driver_standard, two_sided, True, of_driver)
                if read:
                    _keep(of_values.levels, 0, 1, of_driver.levels, 0, count * width)
                interleaved, read = of_driver.levels, True
                last_scored = _NONE_SCORED
            if read:
                at = bounds[first] + begin
                transpose(interleaved, 0, width, levels, at, n_steps, count, width)
            for lane in range(width):
                series, at = band[lane], bounds[first + lane] + begin
                if driver is not None and not driver_is_band:
                    # The features of one sample share a driver, which is scored once.
                    place = driver.starts[series] + begin * driver.stride
                    centre, scale = driver_standard.centre[series], driver_standard.scale[series]
                    if (place, count, centre, scale) != last_scored:
                        one, last_scored = band[lane : lane + 1], (place, count, centre, scale)
                        _read(
                            driver, one, begin, count, driver_standard, two_sided, True, of_driver
                        )
                    for t in range(np.uint64(count)):
                        cell = np.uint64(at) + t
                        is_gone = read and levels[cell] == INELIGIBLE
                        levels[cell] = INELIGIBLE if is_gone else of_driver.levels[t]
                elif not read:
                    _fill(levels, at, count, FLAT)
                if allowed is not None:
                    start = allowed.starts[series] + begin * allowed.stride
                    if allowed.stride != 0:
                        _keep(allowed.flat, start, allowed.stride, levels, at, count)
                    elif not allowed.flat[start]:
                        _fill(levels, at, count, INELIGIBLE)
        first += width
