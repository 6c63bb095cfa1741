"""The levels of each feature: their chances, a coarse histogram, and a shift of their scores."""

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.gaps.kernels.levels import level_of, z_of_level
from xr_tsgap.gaps.kernels.tiles import INELIGIBLE, N_LEVELS, Tile

BIN = 32
"""The levels in one bin, which then spans a z-score of 0.03 near the mean."""


@kernel
def _add_chances(
    levels: np.ndarray,
    bounds: np.ndarray,
    features: np.ndarray,
    stride: int,
    chances: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(features.size):
        # A sum of floats is exact here, and keeps the compiler from vector gathers, which are slow.
        own, total, count = levels[bounds[row] : bounds[row + 1]], 0.0, 0
        for t in range(0, own.size, stride):
            level = own[np.uint64(t)]
            total += chances[level]
            count += level != INELIGIBLE
        sums[0, features[row]] += np.int64(total)
        sums[1, features[row]] += count


def sum_chances(features: np.ndarray, tile: Tile, stride: int, chances: np.ndarray) -> np.ndarray:
    """For each feature, the chances of every `stride`th step, and how many those are."""
    sums = np.zeros((2, features.max() + 1), np.int64)
    _add_chances(tile.levels, tile.bounds, features[tile.ids], stride, chances, sums)
    return sums


@kernel
def _count_bins(
    levels: np.ndarray, bounds: np.ndarray, features: np.ndarray, stride: int, counts: np.ndarray
) -> None:
    for row in range(features.size):
        own, bins = levels[bounds[row] : bounds[row + 1]], counts[features[row]]
        for t in range(0, own.size, stride):
            level = own[np.uint64(t)]
            bins[level // np.uint16(BIN)] += level != INELIGIBLE


def count_bins(features: np.ndarray, tile: Tile, stride: int) -> np.ndarray:
    """For each feature, the histogram of every `stride`th step. `features` is by series."""
    counts = np.zeros((features.max() + 1, N_LEVELS // BIN), np.int64)
    _count_bins(tile.levels, tile.bounds, features[tile.ids], stride, counts)
    return counts


@kernel
def _shift(levels: np.ndarray, bounds: np.ndarray, shifts: np.ndarray, out: np.ndarray) -> None:
    for row in range(shifts.size):
        own, moved = levels[bounds[row] : bounds[row + 1]], out[bounds[row] : bounds[row + 1]]
        for t in range(own.size):
            level = level_of(np.float32(z_of_level(own[t]) + shifts[row]), False)
            moved[t] = level if own[t] != INELIGIBLE else INELIGIBLE


def shifted(tile: Tile, shifts: np.ndarray | None) -> Tile:
    """The tile with a number added to the scores of each series."""
    if shifts is None:
        return tile
    levels = np.empty_like(tile.levels)
    _shift(tile.levels, tile.bounds, shifts[tile.ids], levels)
    return tile._replace(levels=levels)
