"""Under MNAR, give each feature of a variable the rate, as each column of a table has it.

One offset would spare a skewed feature, whose z-scores are mostly small. An offset of its own is
the same as a shift of its scores, and after that shift one table of chances serves all features.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from xr_tsgap.gaps.engine.survey import Survey
from xr_tsgap.gaps.kernels.calibration import calibrate
from xr_tsgap.gaps.kernels.shifting import BIN, count_bins, shifted
from xr_tsgap.gaps.kernels.tiles import Tile, add_up, count_levels
from xr_tsgap.gaps.patterns.mechanisms import MNAR

_TOLERANCE = 0.05
"""Features keep one offset while it meets the rate of each to within this share."""
_STRIDE, _ENOUGH = 13, 20_000
"""A prime stride meets all hours and weekdays. It is taken where it leaves enough cells."""


def balanced(found: Survey, rate: float, streams_version: int) -> Survey:
    """The survey with scores at which each feature's mean probability is `rate`."""
    mechanism, backend = found.mechanism, found.target.backend
    if not isinstance(mechanism, MNAR) or streams_version == 1 or rate in (0, 1):
        return found
    features = backend.pools(found.target.values)
    if not features.any():
        return found
    shifts = backend.derive(
        partial(_shifts, features, mechanism.strength, rate),
        found.tiles.reduce(partial(_bins, features), add_up, found.counts),
    )
    if shifts is None:
        return found
    tiles = found.tiles.map(shifted, shifts)
    counts = tiles.reduce(partial(count_levels, flat=False), add_up)
    return replace(found, tiles=tiles, counts=counts, tables={}, shifts=shifts)


def _bins(features: np.ndarray, tile: Tile, counts: np.ndarray) -> np.ndarray:
    is_plenty = counts.sum() >= _STRIDE * _ENOUGH * (features.max() + 1)
    return count_bins(tile, features, _STRIDE if is_plenty else 1)


def _shifts(
    features: np.ndarray, strength: float, rate: float, bins: np.ndarray
) -> np.ndarray | None:
    """The shift of each series, or None if none is needed."""
    common, table = calibrate(bins.sum(0), strength, 0.0, rate, BIN)
    sizes, losses = bins.sum(1), bins @ table
    fair = sizes * (losses.sum() / max(sizes.sum(), 1))
    if (abs(losses - fair) <= _TOLERANCE * min(1, 1 / rate - 1) * fair).all():
        return None
    offsets = np.array([calibrate(own, strength, 0.0, rate, BIN)[0].offset for own in bins])
    return np.where(sizes > 0, (offsets - common.offset) / strength, 0.0)[features]
