"""From values to z-scores, and from those to 14-bit levels.

Levels make every later stage exact under any split of the data: their histograms are integers,
and one table turns them into probabilities. They are 0.001 apart near a z of 0, and 0.004
near 8.
"""

from typing import Any, NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.strided import Strided, band_width, copy_strided
from xr_tsgap.gaps.kernels.tiles import FLAT, INELIGIBLE, N_LEVELS, STRIP

MOST_EXTREME: Any = np.float32(1e6)
_REACH = N_LEVELS // 2 - 2
_KNEE = 8.0
ZERO_LEVEL = FLAT + _REACH


@inner
def finite_size(z: float) -> float:
    """How far a z-score lies from 0, made finite. NaN counts as the mean."""
    size: Any = abs(z) if abs(z) > np.float32(0) else np.float32(0)
    return size if size < MOST_EXTREME else MOST_EXTREME


@inner
def _level_of(z: float, two_sided: bool) -> np.int32:
    size = finite_size(z)
    below = np.float32(_REACH if two_sided else -_REACH)
    reach = below if z < np.float32(0) else np.float32(_REACH)
    return np.int32(size / (size + np.float32(_KNEE)) * reach + np.float32(ZERO_LEVEL + 0.5))


@inner
def z_of_level(level: int) -> float:
    distance = level - ZERO_LEVEL
    return min(max(_KNEE * distance / (_REACH - abs(distance)), -MOST_EXTREME), MOST_EXTREME)


@kernel
def has_nan(values: np.ndarray) -> bool:
    for begin in range(0, values.size, STRIP):
        found = False
        for cell in range(np.uint64(begin), np.uint64(min(begin + STRIP, values.size))):
            found |= values[cell] != values[cell]
        if found:
            return True
    return False


_LINE = 384
"""The cells that are read at a time. Their centres and scales must stay in the nearest cache."""
_PATCH = 20_480
"""The cells of a band that are read before they are dealt to their rows."""


_NONE_SCORED = (-1, 0, 0.0, 0.0)


class Scratch(NamedTuple):
    gathered: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    levels: np.ndarray

    @classmethod
    def to_read(cls, cells: Strided) -> "Scratch":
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
                level = _level_of(np.float32((value - centres[i]) * scales[i]), two_sided)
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
    own: Any,
    driver: Strided | None,
    drivers: Any,
    two_sided: bool,
    ids: np.ndarray,
    bounds: np.ndarray,
    read: Scratch,
    driven: Any,
    levels: np.ndarray,
) -> None:
    """Write each cell's level, with the rows end to end.

    The values are scored by the standard `own`, or else `driver` by `drivers`, or else neither.
    Unscored values that are known to be `complete` are not read.
    """
    first, last_scored = 0, _NONE_SCORED
    while first < ids.size:
        width, n_steps = band_width(values, ids, first), bounds[first + 1] - bounds[first]
        band, drivers_read = ids[first : first + width], 1
        if driver is not None and width > 1 and band_width(driver, band, 0) == width:
            drivers_read = width
        for begin in range(0, n_steps, _PATCH // width):
            count = min(_PATCH // width, n_steps - begin)
            gappy = not complete and _read(values, band, begin, count, own, two_sided, False, read)
            for lane in range(width):
                series, at = band[lane], bounds[first + lane] + begin
                if driver is not None and (lane == 0 or drivers_read == 1):
                    # The features of one sample share a driver, which is scored once.
                    place = driver.starts[series] + begin * driver.stride
                    wanted = place, count, drivers.centre[series], drivers.scale[series]
                    if wanted != last_scored or drivers_read > 1:
                        some = band[lane : lane + drivers_read]
                        _read(driver, some, begin, count, drivers, two_sided, True, driven)
                        last_scored = wanted if drivers_read == 1 else _NONE_SCORED
                if allowed is not None:
                    start = allowed.starts[series] + begin * allowed.stride
                    if allowed.stride == 0 and not allowed.flat[start]:
                        _fill(levels, at, count, INELIGIBLE)
                        continue
                if driver is not None:
                    own_lane = lane if drivers_read > 1 else 0
                    copy_strided(driven.levels, own_lane, drivers_read, levels, at, 1, count)
                    if gappy:
                        _keep(read.levels, lane, width, levels, at, count)
                elif own is not None or gappy:
                    copy_strided(read.levels, lane, width, levels, at, 1, count)
                else:
                    _fill(levels, at, count, FLAT)
                if allowed is not None and allowed.stride != 0:
                    _keep(allowed.flat, start, allowed.stride, levels, at, count)
        first += width
