"""Find the gaps that data already has."""

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.gaps.kernels.tiles import INELIGIBLE, Tile, first_tick


@kernel
def _slot(slots: np.ndarray | None, origin: int, t: int) -> int:
    return t if slots is None else int(slots[np.uint64(origin + t)])


@kernel
def _breaks(own: np.ndarray, slots: np.ndarray | None, origin: int, t: int) -> tuple[bool, bool]:
    """Whether a gap opens and whether one closes between steps `t - 1` and `t`."""
    was, now = own[np.uint64(t - 1)] != INELIGIBLE, own[np.uint64(t)] != INELIGIBLE
    absent = _slot(slots, origin, t) - _slot(slots, origin, t - 1) > 1
    return was & (absent | ~now), now & (absent | ~was)


@kernel
def _count_gaps(levels: np.ndarray, bounds: np.ndarray, slots: np.ndarray | None) -> int:
    """An upper bound, as a series with no data counts too."""
    count = 0
    for row in range(bounds.size - 1):
        own, origin = levels[bounds[row] : bounds[row + 1]], first_tick(slots, bounds, row)
        count += own[0] == INELIGIBLE
        for t in range(1, own.size):
            count += _breaks(own, slots, origin, t)[0]
    return count


@kernel
def _scan(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    slots: np.ndarray | None,
    out: np.ndarray,
) -> int:
    series, before, after, lengths = out[0], out[1], out[2], out[3]
    closed = 0
    for row in range(ids.size):
        own, origin = levels[bounds[row] : bounds[row + 1]], first_tick(slots, bounds, row)
        first, before[closed] = closed, -1
        opened = closed + (own[0] == INELIGIBLE)
        for t in range(1, own.size):
            # Writing at every step beats a branch that scattered gaps make unpredictable.
            opens, closes = _breaks(own, slots, origin, t)
            before[np.uint64(opened)], after[np.uint64(closed)] = t - 1, t
            opened += opens
            closed += closes
        if opened > closed and before[closed] >= 0:
            after[closed] = own.size
            closed += 1
        for gap in range(first, closed):
            low, high = max(before[gap], 0), min(after[gap], own.size - 1)
            observed_ends = (low == before[gap]) + (high == after[gap])
            lengths[gap] = (
                _slot(slots, origin, high) - _slot(slots, origin, low) + 1 - observed_ends
            )
            series[gap] = ids[row]
    return closed


def find_gaps(tile: Tile) -> tuple[np.ndarray, ...]:
    """Each gap's series, the observed positions before and after it, and its length in slots.

    At a series' ends those positions lie outside it. A series with no data has no gaps.
    """
    out = np.empty((4, _count_gaps(tile.levels, tile.bounds, tile.ticks) + 1), np.int64)
    return tuple(out[:, : _scan(tile.levels, tile.bounds, tile.ids, tile.ticks, out)])


def lengths_in(tile: Tile) -> tuple[np.ndarray]:
    return (find_gaps(tile)[3],)


@kernel
def _paint(
    bounds: np.ndarray,
    rows: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    lengths: np.ndarray,
    out: np.ndarray,
) -> None:
    for gap in range(rows.size):
        for t in range(before[gap] + 1, after[gap]):
            out[bounds[rows[gap]] + t] = lengths[gap]


def length_by_cell(tile: Tile) -> np.ndarray:
    """For each missing cell the length of its gap, which may be its whole series."""
    steps = np.diff(tile.bounds)
    if tile.ticks is None:
        whole = steps
    else:
        starts = tile.bounds[:-1] if tile.ticks.size == tile.levels.size else np.zeros_like(steps)
        whole = tile.ticks[starts + steps - 1] - tile.ticks[starts] + 1
    out = np.repeat(whole.astype(np.int32), steps)
    _paint(tile.bounds, *find_gaps(tile._replace(ids=np.arange(tile.ids.size))), out)
    return out
