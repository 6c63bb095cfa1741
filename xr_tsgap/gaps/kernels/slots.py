"""The parts of a series' time that blocks have claimed: one bit for each slot of a circle.

Old gaps and pauses have slots too. Otherwise blocks would find more room there than elsewhere, and
the cells beside them would go more often.
"""

import numpy as np

from xr_tsgap._jit import inner
from xr_tsgap.gaps.kernels.tiles import Tile

_MOST_PER_CELL = 64
"""A series with more steps of time than this for each cell has a slot for each cell instead."""


def room_for_slots(tile: Tile) -> np.ndarray:
    """Enough bits for any one series of the tile."""
    most = tile.levels.size
    if tile.ticks is not None and most:
        most = max(most, int(min(np.ptp(tile.ticks) + 2, _MOST_PER_CELL * most)))
    return np.empty(most // 64 + 1, np.uint64)


@inner
def count_slots(period: float, n_cells: int) -> int:
    """For a regular series that lasts `period` steps, its pauses included."""
    return max(int(period + 0.5), n_cells) if period <= _MOST_PER_CELL * n_cells else n_cells


@inner
def start_slots(slots: np.ndarray, n_slots: int, taken: np.ndarray | None, start: int) -> None:
    """All are free, but those of the cells from `start` on that are `taken` already."""
    for first in range(0, n_slots, 64):
        word = np.uint64(0)
        if taken is not None:
            for bit in range(np.uint64(min(n_slots - first, 64))):
                word |= np.uint64(taken[np.uint64(start + first) + bit]) << bit
        slots[np.uint64(first >> 6)] = word


@inner
def is_claimed(slots: np.ndarray, slot: int) -> bool:
    return bool(slots[np.uint64(slot >> 6)] >> np.uint64(slot & 63) & np.uint64(1))


@inner
def visit(slots: np.ndarray, n_slots: int, first: int, count: int, claim: bool) -> bool:
    """Whether `count` slots from `first` on were all free. With `claim`, they no longer are."""
    found, count = np.uint64(0), min(count, n_slots)
    while count > 0:
        word, n_bits = np.uint64(first >> 6), min(count, 64 - (first & 63), n_slots - first)
        span = ~np.uint64(0) >> np.uint64(64 - n_bits) << np.uint64(first & 63)
        found |= slots[word] & span
        if claim:
            slots[word] |= span
        first, count = first + n_bits if first + n_bits < n_slots else 0, count - n_bits
    return not found
