"""From values to z-scores, and from those to 14-bit levels.

Levels make every later stage exact under any split of the data: their histograms are integers,
and one table turns them into probabilities. They are 0.001 apart near a z of 0, and 0.004
near 8.
"""

from typing import Any

import numpy as np

from xr_tsgap._jit import inner
from xr_tsgap.gaps.kernels.tiles import FLAT, N_LEVELS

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
def level_of(z: float, two_sided: bool) -> np.int32:
    size = finite_size(z)
    below = np.float32(_REACH if two_sided else -_REACH)
    reach = below if z < np.float32(0) else np.float32(_REACH)
    return np.int32(size / (size + np.float32(_KNEE)) * reach + np.float32(ZERO_LEVEL + 0.5))


@inner
def z_of_level(level: int) -> float:
    distance = level - ZERO_LEVEL
    return min(max(_KNEE * distance / (_REACH - abs(distance)), -MOST_EXTREME), MOST_EXTREME)
