"""Place blocks in series, and rank each by how far into its series' share it comes.

Each series places a little more than its share. The selection then keeps whole blocks in rank
order, so that only one block of the whole array is ever cut short.
"""

import math
from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.ranks import TAKEN, UNRANKED, Counted, rank_of
from xr_tsgap.gaps.kernels.slots import count_slots, room_for_slots, start_slots
from xr_tsgap.gaps.kernels.stakes import Stakes, stakes_of
from xr_tsgap.gaps.kernels.streams import UNIT, Key, bits, roll, to_exponential, uniform
from xr_tsgap.gaps.kernels.tiles import (
    INELIGIBLE,
    N_LEVELS,
    Tile,
    cells_at,
    count_code,
    count_eligible,
    first_tick,
)
from xr_tsgap.gaps.kernels.windows import (
    MOST_TRIES,
    PATIENCE,
    Search,
    Series,
    period_of,
    place_inside,
    place_on_circle,
)

_SPARE = 0.05
"""The part of its share that a series places in excess."""
_GOLDEN = 0.6180339887498949


class Blocks(NamedTuple):
    lengths: np.ndarray
    """Sorted and equally likely: in steps, or with `relative` as fractions of the series."""
    share: float
    """The part of the count that these blocks take."""
    share_so_far: float
    """The same, with the earlier selections."""
    crossing: bool
    """A block may run over the end of its series, and on from the start."""
    by_chance: bool
    """The series' losses differ by chance."""
    relative: bool = False
    avoid_old: bool = False
    regular: bool = False
    """With `Tile.ticks`, the axis has a step and no block is shorter. Each step is a slot."""


def rank_blocks(
    tile: Tile,
    table: np.ndarray,
    kinds: list[Blocks],
    pools: np.ndarray | None,
    count: int,
    key: Key,
) -> Counted:
    """Ranks for `take_first`. Series `s` gets `kinds[pools[s]]`, or without pools the one kind.

    With `Tile.ticks`, lengths are spans of time.
    """
    ranks, counts = np.empty_like(tile.levels), np.zeros(N_LEVELS, np.int64)
    by_kind = [np.arange(tile.ids.size)]
    if pools is not None:
        own = pools[tile.ids]
        by_kind = np.split(own.argsort(), np.bincount(own, minlength=len(kinds)).cumsum()[:-1])
    used = [kind for kind in kinds if kind.lengths.size]
    # The few longest blocks decide how far the total can stray from its expectation.
    lumpiness = max(
        ((kind.lengths**2).sum() / kind.lengths.sum() / max(kind.share, 1e-12) for kind in used),
        default=0,
    )
    cells = tile.levels, tile.bounds, tile.ids, tile.ticks, tile.members, tile.taken
    stakes, out = stakes_of(tile, table), (room_for_slots(tile), ranks, counts)
    for blocks, rows in zip(kinds, by_kind, strict=True):
        sizes = blocks.lengths.sum() / max(blocks.lengths.size, 1), lumpiness / max(count, 1)
        # With None, numba leaves the other kind of search uncompiled.
        inside = None if blocks.crossing else True
        _place_all(*cells, stakes, rows, table, blocks, inside, *sizes, key, *out)
    return Counted(ranks, counts)


@inner
def _start_ranks(
    levels: np.ndarray,
    taken: np.ndarray | None,
    members: np.ndarray | None,
    start: int,
    end: int,
    ranks: np.ndarray,
) -> int:
    """Returns the number of cells that are gone already."""
    for cell in range(np.uint64(start), np.uint64(end)):
        rank = UNRANKED * (levels[cell] != INELIGIBLE)
        if taken is not None:
            rank = TAKEN if taken[cell] else rank
        ranks[cell] = rank
    return 0 if taken is None else count_code(ranks, members, start, end, TAKEN)


@inner
def _count_unranked(ranks: np.ndarray, members: np.ndarray | None, begin: int, end: int) -> int:
    count = 0
    for cell in range(np.uint64(begin), np.uint64(end)):
        count += (ranks[cell] == UNRANKED) * cells_at(members, cell)
    return count


@inner
def _claim(ranks: np.ndarray, begin: int, end: int, rank: int) -> None:
    for cell in range(np.uint64(begin), np.uint64(end)):
        ranks[cell] = min(ranks[cell], rank)


@inner
def _lifetime(blocks: Blocks, rate: float, lumpiness: float) -> tuple[float, float]:
    """When a series has lost its share on average, and how many times as long it must go on.

    Every cell that is left goes at the same pace, so a share `r` takes the time `-log(1 - r)`.
    """
    before = (blocks.share_so_far - blocks.share) * rate
    share = min(blocks.share * rate / (1 - before), 1 - 1e-9)
    variance = lumpiness / max(1 - share, 0.01)
    return -math.log1p(-share), 1.02 + 6 * math.sqrt(variance) + 15 * variance


class _Pace(NamedTuple):
    """How the blocks of one series make progress, and when they stop."""

    eligible: int
    typical: float
    """The mean length of a block, at most the `longest` that fits."""
    longest: float
    by_window: float
    """On a circle, the eligible cells in such a block on average. Otherwise 0."""
    quota: float
    """The progress at which the series has lost its share."""
    horizon: float
    goal: float
    """It stops at the progress `horizon`, or once `goal` cells are gone."""


@inner
def _pace(
    blocks: Blocks,
    series: Series,
    ticks: np.ndarray | None,
    mean_length: float,
    lumpiness: float,
    expected: float,
    eligible: int,
    gone: int,
) -> _Pace:
    scale, longest = float(series.n_steps) if blocks.relative else 1.0, float(series.n_steps)
    if ticks is not None:
        longest = period_of(ticks, series.origin, series.n_steps)
    typical = min(max(mean_length * scale, 1.0) if blocks.relative else mean_length, longest)
    if blocks.by_chance:
        in_cells = lumpiness * scale * max(eligible / longest, 1.0)
        quota, overtime = _lifetime(blocks, expected / eligible, in_cells)
        horizon, goal = overtime * quota, float(eligible)
    else:
        quota, horizon = blocks.share * expected, np.inf
        goal = min(max(gone + quota, blocks.share_so_far * expected), eligible)
        goal = min(goal + _SPARE * quota, (goal + eligible) / 2)
    by_window = typical * eligible / longest * blocks.crossing
    return _Pace(eligible, typical, longest, by_window, quota, horizon, goal)


@inner
def _next_block(blocks: Blocks, series: Series, number: int, quantile: float) -> tuple[float, ...]:
    """A block's length, its quantile among the lengths, and an exponential time until it comes."""
    # Steps of the golden ratio cover the lengths more evenly than random draws would.
    quantile += _GOLDEN
    quantile -= np.floor(quantile)
    length = blocks.lengths[np.uint64(int(quantile * blocks.lengths.size))]
    length = max(np.rint(length * series.n_steps), 1.0) if blocks.relative else length
    rolled = roll(~series.stream, number)
    return length, quantile, rolled * (1 / UNIT) * to_exponential(rolled) * blocks.by_chance


@kernel
def _place_all(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    ticks: np.ndarray | None,
    members: np.ndarray | None,
    taken: np.ndarray | None,
    stakes: Stakes,
    rows: np.ndarray,
    table: np.ndarray,
    blocks: Blocks,
    inside: bool | None,
    mean_length: float,
    lumpiness: float,
    key: Key,
    slots: np.ndarray,
    ranks: np.ndarray,
    counts: np.ndarray,
) -> None:
    for row in rows:
        start, end = bounds[row], bounds[row + 1]
        gone = _start_ranks(levels, taken, members, start, end, ranks)
        counts[TAKEN] += gone
        eligible, expected = stakes.eligible[row], stakes.expected[row]
        ceiling = np.float64(stakes.ceiling[row])
        if not (eligible and blocks.lengths.size):
            continue
        usual_misses = ceiling / UNIT * max(eligible, end - start) / expected
        origin, n_slots = first_tick(ticks, bounds, row), end - start
        if ticks is not None and blocks.regular:
            n_slots = count_slots(period_of(ticks, origin, end - start), end - start)
        series = Series(
            start,
            end - start,
            n_slots,
            origin,
            bits(key, ids[row]),
            PATIENCE * usual_misses,
            expected / eligible * UNIT,
            blocks.avoid_old,
        )
        pace = _pace(blocks, series, ticks, mean_length, lumpiness, expected, eligible, gone)
        search = Search(0, ceiling, MOST_TRIES, 0)
        if inside is None:
            start_slots(slots, n_slots, taken, start)
        cells = levels, table, slots, ranks, counts
        _place_in_series(cells, ticks, members, blocks, inside, series, pace, search, gone)


@inner
def _place_in_series(
    cells: tuple[np.ndarray, ...],
    ticks: np.ndarray | None,
    members: np.ndarray | None,
    blocks: Blocks,
    inside: bool | None,
    series: Series,
    pace: _Pace,
    search: Search,
    gone: int,
) -> None:
    levels, table, slots, ranks, counts = cells
    start, n_steps, eligible = series.start, series.n_steps, pace.eligible
    is_plain, by_window = members is None and eligible == n_steps == series.n_slots, pace.by_window
    progress, spent, number = 0.0, 0.0, 1
    coming = _next_block(blocks, series, number, uniform(series.stream, 0))
    while gone < pace.goal and min(progress, spent) <= pace.horizon:
        length, wait, number = coming[0], coming[2] / (eligible - gone), number + 1
        # Drawn one block ahead, it is ready when a wrongly predicted branch of the search ends.
        coming = _next_block(blocks, series, number, coming[1])
        # Most blocks that come too late need not be placed to know it.
        least = by_window if gone == 0 else (eligible - gone) * (by_window / eligible / 2)
        if min(progress, spent) + least * wait > pace.horizon:
            break
        if inside is None:
            found = place_on_circle(levels, ranks, slots, ticks, table, series, length, search)
        else:
            found = place_inside(levels, ranks, ticks, table, series, length, search)
        begin, end, spare, clear, search = found
        stop, over = start + min(end, n_steps), start + max(end - n_steps, 0)
        gained = held = end - begin
        if not (is_plain and clear):
            gained = _count_unranked(ranks, members, start + begin, stop)
            gained += _count_unranked(ranks, members, start, over)
        if not is_plain and clear:
            held = gained
        elif not is_plain:
            held = count_eligible(levels, members, start + begin, stop)
            held += count_eligible(levels, members, start, over)

        # Progress must not depend on the length drawn, or long blocks would be kept less often.
        advance = gained * pace.typical / min(length, pace.longest)
        if blocks.by_chance:
            spent, spare = spent + advance * wait, 1.0
            if by_window:  # Nor on the cells in this window, or sparse stretches would go sooner.
                advance = by_window if gained == held else by_window * gained / held
            advance *= wait
        rank = rank_of((progress + spare * advance) / pace.quota)
        _claim(ranks, start + begin, stop, rank)
        _claim(ranks, start, over, rank)
        counts[np.uint32(rank)] += gained
        progress += advance
        gone += gained
