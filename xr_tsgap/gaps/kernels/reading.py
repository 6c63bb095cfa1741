"""Read values, wherever they lie in memory, into the levels of a tile."""

from typing import Any, NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.levels import level_of
from xr_tsgap.gaps.kernels.strided import Strided, band_width, copy_strided
from xr_tsgap.gaps.kernels.tiles import FLAT, INELIGIBLE, STRIP

_LINE = 384
"""The cells that are read at a time. Their centres and scales must stay in the nearest cache."""
_PATCH = 20_480
"""The cells of a band that are read before they are dealt to their rows."""
_NONE_SCORED = (-1, 0, 0.0, 0.0)
"""In place of where the last driver began, its steps, its centre and its scale."""


@kernel
def has_nan(values: np.ndarray) -> bool:
    for begin in range(0, values.size, STRIP):
        found = False
        for cell in range(np.uint64(begin), np.uint64(min(begin + STRIP, values.size))):
            found |= values[cell] != values[cell]
        if found:
            return True
    return False


class Scratch(NamedTuple):
    gathered: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    levels: np.ndarray

    @classmethod
    def to_read(cls, cells: Strided) -> Scratch:
        gathered = np.empty(_LINE, cells.flat.dtype)
        return cls(gathered, np.empty(_LINE), np.empty(_LINE), np.empty(_PATCH, np.uint16))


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
    """Put the levels of a band into `scratch` in the order of memory, and say if it has a NaN."""
    flat, starts, stride = cells
    gathered, centres, scales, levels = scratch
    width, found_nan = ids.size, False
    at_once = _LINE // width if width == 1 or width == stride else 1
    at_once = min(at_once // 16 * 16 or at_once, n_steps)  # Whole vectors, if there is room.
    if standard is not None:
        for lane in range(width):
            centre, scale = standard.centre[ids[lane]], standard.scale[ids[lane]]
            for t in range(at_once):
                centres[np.uint64(lane + t * width)] = centre
                scales[np.uint64(lane + t * width)] = scale
    for t in range(0, n_steps, at_once):
        source, at = flat, np.uint64(starts[ids[0]] + (begin + t) * stride)
        size, to = min(at_once, n_steps - t) * width, np.uint64(t * width)
        if width == 1 and stride != 1:
            copy_strided(flat, np.int64(at), stride, gathered, 0, 1, size)
            source, at = gathered, np.uint64(0)
        for i in range(np.uint64(size)):
            value, level = source[at + i], np.int32(FLAT)
            if standard is not None:
                level = level_of(np.float32((value - centres[i]) * scales[i]), two_sided)
            levels[to + i] = level if (value == value) | scores_nan else INELIGIBLE
            found_nan |= value != value
    return found_nan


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
        band, driver_width = ids[first : first + width], 1
        if driver is not None and width > 1 and band_width(driver, band, 0) == width:
            driver_width = width
        for begin in range(0, n_steps, _PATCH // width):
            count = min(_PATCH // width, n_steps - begin)
            gappy = not complete and _read(
                values, band, begin, count, own_standard, two_sided, False, of_values
            )
            for lane in range(width):
                series, at = band[lane], bounds[first + lane] + begin
                if driver is not None and (lane == 0 or driver_width == 1):
                    # The features of one sample share a driver, which is scored once.
                    place = driver.starts[series] + begin * driver.stride
                    wanted = (
                        place,
                        count,
                        driver_standard.centre[series],
                        driver_standard.scale[series],
                    )
                    if wanted != last_scored or driver_width > 1:
                        some = band[lane : lane + driver_width]
                        _read(
                            driver, some, begin, count, driver_standard, two_sided, True, of_driver
                        )
                        last_scored = wanted if driver_width == 1 else _NONE_SCORED
                if allowed is not None:
                    start = allowed.starts[series] + begin * allowed.stride
                    if allowed.stride == 0 and not allowed.flat[start]:
                        _fill(levels, at, count, INELIGIBLE)
                        continue
                if driver is not None:
                    own_lane = lane if driver_width > 1 else 0
                    copy_strided(of_driver.levels, own_lane, driver_width, levels, at, 1, count)
                    if gappy:
                        _keep(of_values.levels, lane, width, levels, at, count)
                elif own_standard is not None or gappy:
                    copy_strided(of_values.levels, lane, width, levels, at, 1, count)
                else:
                    _fill(levels, at, count, FLAT)
                if allowed is not None and allowed.stride != 0:
                    _keep(allowed.flat, start, allowed.stride, levels, at, count)
        first += width
