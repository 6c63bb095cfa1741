"""Find the gaps that data already has."""

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.tiles import INELIGIBLE, Tile, first_tick

_LONGEST = 2**31 - 1


@inner
def _slot(slots: np.ndarray | None, origin: int, t: int) -> int:
    return t if slots is None else int(slots[np.uint64(origin + t)])


@inner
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
    slots: np.ndarray | None,
    out: np.ndarray,
) -> int:
    series, before, after, lengths = out[0], out[1], out[2], out[3]
    closed = 0
    for row in range(bounds.size - 1):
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
            series[gap] = row
    return closed


def find_gaps(tile: Tile, margins: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """Each gap's series, the observed positions before and after it, and its length in slots.

    At a series' ends those positions lie outside it. A series with no data has no gaps. `margins`
    counts the absent times before and after each series, or once for all.
    """
    found = _find_by_row(tile, margins)
    found[0] = tile.ids[found[0]]
    return tuple(found)


def _find_by_row(tile: Tile, margins: np.ndarray | None) -> np.ndarray:
    out = np.empty((4, _count_gaps(tile.levels, tile.bounds, tile.ticks) + 1), np.int64)
    out = out[:, : _scan(tile.levels, tile.bounds, tile.ticks, out)]
    if margins is None:
        return out
    (lead, trail), sizes = _of_rows(margins, tile), np.diff(tile.bounds)
    out[3] += lead[out[0]] * (out[1] < 0) + trail[out[0]] * (out[2] == sizes[out[0]])
    opens = np.flatnonzero((lead > 0) & (tile.levels[tile.bounds[:-1]] != INELIGIBLE))
    closes = np.flatnonzero((trail > 0) & (tile.levels[tile.bounds[1:] - 1] != INELIGIBLE))
    leading = np.broadcast_arrays(opens, -1, 0, lead[opens])
    trailing = closes, sizes[closes] - 1, sizes[closes], trail[closes]
    return np.concatenate([leading, out, trailing], axis=1)


def _of_rows(margins: np.ndarray, tile: Tile) -> np.ndarray:
    return margins[:, tile.ids % margins.shape[1]]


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
            out[bounds[rows[gap]] + t] = min(lengths[gap], _LONGEST)


def length_by_cell(tile: Tile, margins: np.ndarray | None = None) -> np.ndarray:
    """For each missing cell the length of its gap, which may be its whole series."""
    steps = np.diff(tile.bounds)
    if tile.ticks is None:
        whole = steps
    else:
        starts = tile.bounds[:-1] if tile.ticks.size == tile.levels.size else np.zeros_like(steps)
        whole = tile.ticks[starts + steps - 1] - tile.ticks[starts] + 1
    if margins is not None:
        whole = whole + _of_rows(margins, tile).sum(axis=0)
    out = np.repeat(np.minimum(whole, _LONGEST).astype(np.int32), steps)
    _paint(tile.bounds, *_find_by_row(tile, margins), out)
    return out
