"""What the mechanism would take from each series."""

from typing import Any, NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.streams import UNIT
from xr_tsgap.gaps.kernels.tiles import FLAT, STRIP, Tile, count_eligible, repeats_last_row


class Stakes(NamedTuple):
    """One of each for every row of a tile."""

    eligible: np.ndarray
    expected: np.ndarray
    """The cells that the mechanism would take."""
    ceiling: np.ndarray
    """The highest probability, out of `UNIT`."""


def stakes_of(tile: Tile, table: np.ndarray) -> Stakes:
    if tile.stakes is not None:
        return tile.stakes
    count = tile.ids.size
    stakes = Stakes(np.empty(count, np.int64), np.empty(count), np.empty(count, np.int32))
    _fill_stakes(tile.levels, tile.bounds, tile.members, table, stakes)
    return stakes


@kernel
def _fill_stakes(
    levels: np.ndarray, bounds: np.ndarray, members: Any, table: np.ndarray, stakes: Stakes
) -> None:
    flat, eligible, expected, highest = table.size == FLAT + 1, 0, 0.0, np.uint16(FLAT)
    for row in range(bounds.size - 1):
        start, end = bounds[row], bounds[row + 1]
        if flat:
            eligible = count_eligible(levels, members, start, end)
            expected = eligible * (table[FLAT] / UNIT)
        elif not (members is None and repeats_last_row(levels, bounds, row)):
            eligible, highest = count_eligible(levels, members, start, end), np.uint16(0)
            expected = _sum_chances(levels, members, table, start, end) / UNIT
            for cell in range(np.uint64(start), np.uint64(end)):
                highest = max(highest, levels[cell])
        stakes.eligible[row], stakes.expected[row] = eligible, expected
        stakes.ceiling[row] = table[highest]


@inner
def _sum_chances(
    levels: np.ndarray, members: np.ndarray | None, table: np.ndarray, start: int, end: int
) -> float:
    total = 0.0
    for begin in range(start, end, STRIP):
        part = 0  # Integers add faster than floats; groups could overflow them.
        for cell in range(np.uint64(begin), np.uint64(min(begin + STRIP, end))):
            if members is None:
                part += table[levels[cell]]
            else:
                total += members[cell] * np.float64(table[levels[cell]])
        total += part
    return total
