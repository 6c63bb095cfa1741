"""Under MNAR, give each feature of a variable the rate, as each column of a table has it.

One offset would spare a skewed feature, whose z-scores are mostly small. An offset of its own is
the same as a shift of its scores, and after that shift one table of chances serves all features.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from xr_tsgap.gaps.engine.draw import chances_for
from xr_tsgap.gaps.engine.survey import Survey
from xr_tsgap.gaps.kernels.calibration import calibrate
from xr_tsgap.gaps.kernels.shifting import BIN, count_bins, shifted, sum_chances
from xr_tsgap.gaps.kernels.streams import UNIT
from xr_tsgap.gaps.kernels.tiles import add_up, count_levels
from xr_tsgap.gaps.patterns.mechanisms import MNAR

_TOLERANCE = 0.05
"""Features keep one offset while it meets the rate of each to within this share."""
_STRIDE, _ENOUGH = 13, 4000
"""A prime stride meets all hours and weekdays. It is taken where it still meets enough gaps."""


def balanced(found: Survey, rate: float, streams_version: int) -> Survey:
    """The survey with scores at which each feature's mean probability is `rate`."""
    mechanism, backend = found.mechanism, found.target.backend
    if not isinstance(mechanism, MNAR) or streams_version == 1 or rate in (0, 1):
        return found
    features = backend.pools(found.target.values)
    if (n_features := int(features.max()) + 1) == 1:
        return found
    stride = backend.derive(partial(_stride, n_features, rate), found.counts)
    chances = chances_for(found, mechanism, rate)
    sums = found.tiles.reduce(partial(sum_chances, features), add_up, stride, chances)
    if (is_fair := backend.derive(partial(_is_fair, rate), sums)) is True:
        return found
    bins = found.tiles.reduce(partial(count_bins, features), add_up, stride)
    shifts = backend.derive(partial(_shifts, features, mechanism.strength, rate), is_fair, bins)
    tiles = found.tiles.map(shifted, shifts)
    counts = tiles.reduce(partial(count_levels, flat=False), add_up)
    return replace(found, tiles=tiles, counts=counts, tables={}, shifts=shifts)


def _stride(n_features: int, rate: float, counts: np.ndarray) -> int:
    rarer = np.add.reduce(counts) * min(rate, 1 - rate)
    return _STRIDE if rarer >= _STRIDE * _ENOUGH * n_features else 1


def _is_fair(rate: float, sums: np.ndarray) -> bool:
    losses, sizes = sums
    off = abs(losses - sizes * (rate * UNIT))
    return bool((off <= sizes * (_TOLERANCE * min(rate, 1 - rate) * UNIT + 1)).all())


def _shifts(
    features: np.ndarray, strength: float, rate: float, is_fair: bool, bins: np.ndarray
) -> np.ndarray | None:
    """The shift of each series. Lazy data learns only here that it needs none."""
    if is_fair:
        return None
    common = calibrate(bins.sum(0), strength, 0.0, rate, BIN)[0]
    offsets = np.array([calibrate(own, strength, 0.0, rate, BIN)[0].offset for own in bins])
    return np.where(bins.any(1), (offsets - common.offset) / strength, 0.0)[features]
