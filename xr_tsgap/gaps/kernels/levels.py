"""From values to z-scores, and from those to 14-bit levels.

Levels make every later stage exact under any split of the data: their histograms are integers,
and one table turns them into probabilities. They are 0.001 apart near a z of 0, and 0.004
near 8.
"""

from typing import Any

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.strided import Strided, gather, patch_series
from xr_tsgap.gaps.kernels.tiles import FLAT, INELIGIBLE, N_LEVELS, STRIP

MOST_EXTREME: Any = np.float32(1e6)
_REACH = N_LEVELS // 2 - 2
_KNEE = 8.0
ZERO_LEVEL = FLAT + _REACH


@inner
def finite_z(z: float, two_sided: bool) -> float:
    """A standardized value made finite; NaN counts as the mean."""
    z = z if z == z else np.float32(0)  # type: ignore[assignment]
    z = abs(z) if two_sided else z
    z = z if z < MOST_EXTREME else MOST_EXTREME
    return z if z > -MOST_EXTREME else -MOST_EXTREME


@inner
def _level_of(z: float) -> np.int32:
    squashed = z / (abs(z) + np.float32(_KNEE))
    return np.int32(squashed * np.float32(_REACH) + np.float32(ZERO_LEVEL + 0.5))


@inner
def z_of_level(level: int) -> float:
    distance = level - ZERO_LEVEL
    return min(max(_KNEE * distance / (_REACH - abs(distance)), -MOST_EXTREME), MOST_EXTREME)


@kernel
def has_nan(values: np.ndarray) -> bool:
    for begin in range(0, values.size, STRIP):
        strip, found = values[begin : begin + STRIP], False
        for t in range(strip.size):
            found |= strip[t] != strip[t]
        if found:
            return True
    return False


@kernel
def fill_levels(
    values: Strided,
    allowed: Strided | None,
    signal: Strided | None,
    self_scored: bool,
    standard: Any,
    two_sided: bool,
    ids: np.ndarray,
    bounds: np.ndarray,
    n_steps: int,
    patch: np.ndarray,
    scored: np.ndarray,
    levels: np.ndarray,
) -> None:
    """Write each cell's level, with the rows end to end. `patch` and `scored` are scratch."""
    width = patch_series(values.stride)
    for first in range(0, ids.size, width):
        for begin in range(0, n_steps, patch.size):
            last_scored = -1, 0.0, 0.0
            for row in range(first, min(first + width, ids.size)):
                series, cell = np.uint64(ids[row]), bounds[row] + begin
                out = levels[cell : min(cell + patch.size, bounds[row + 1])]
                # An array that is constant in time decides for the whole patch.
                possible = True
                if allowed is not None:
                    possible = allowed.flat[allowed.starts[series]] or allowed.stride != 0
                if values.stride == 0:
                    possible &= not np.isnan(values.flat[values.starts[series]])
                if not possible:
                    for t in range(out.size):
                        out[t] = INELIGIBLE
                    continue

                if signal is None:
                    for t in range(out.size):
                        out[t] = FLAT
                else:
                    centre, scale = standard.centre[series], standard.scale[series]
                    # The features of one sample share a driver, which is scored once.
                    if (signal.starts[series], centre, scale) != last_scored:
                        last_scored = signal.starts[series], centre, scale
                        gather(signal, series, begin, patch[: out.size])
                        for t in range(out.size):
                            z = np.float32((patch[t] - centre) * scale)
                            scored[t] = _level_of(finite_z(z, two_sided))
                    for t in range(out.size):
                        out[t] = scored[t]
                if values.stride != 0:
                    if not self_scored:
                        gather(values, series, begin, patch[: out.size])
                    for t in range(out.size):
                        out[t] *= patch[t] == patch[t]
                if allowed is not None:
                    start = allowed.starts[series] + begin * allowed.stride
                    for t in range(out.size if allowed.stride else 0):
                        out[t] *= allowed.flat[np.uint64(start + t * allowed.stride)]
