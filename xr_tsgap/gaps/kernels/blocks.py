"""Place blocks in series, and rank each by how far into its series' share it comes.

Each series places a little more than its share. The selection then keeps whole blocks in rank
order, so that only one block of the whole array is ever cut short.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.ranks import TAKEN, UNRANKED, Counted, rank_of
from xr_tsgap.gaps.kernels.streams import UNIT, Key, bits, roll, to_exponential, uniform
from xr_tsgap.gaps.kernels.tiles import (
    FLAT,
    INELIGIBLE,
    N_LEVELS,
    STRIP,
    Tile,
    cells_at,
    count_code,
    count_eligible,
    first_tick,
    repeats_last_row,
)
from xr_tsgap.gaps.kernels.windows import (
    MOST_TRIES,
    PATIENCE,
    Search,
    Series,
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
    from_first_cell: bool = False
    """A duration counts from the block's first cell, as suits an irregular axis."""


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
        ((kind.lengths**2).sum() / kind.lengths.sum() / kind.share for kind in used), default=0
    )
    cells = tile.levels, tile.bounds, tile.ids, tile.ticks, tile.members, tile.taken
    for blocks, rows in zip(kinds, by_kind, strict=True):
        sizes = blocks.lengths.sum() / max(blocks.lengths.size, 1), lumpiness / max(count, 1)
        # With None, numba leaves the other kind of search uncompiled.
        inside = None if blocks.crossing else True
        _place_all(*cells, rows, table, blocks, inside, *sizes, key, ranks, counts)
    return Counted(ranks, counts)


def expected_by_series(tile: Tile, table: np.ndarray) -> np.ndarray:
    """The cells that the mechanism would take from each series."""
    out = np.empty(tile.ids.size)
    _fill_expected(tile.levels, tile.bounds, tile.members, table, out)
    return out


@kernel
def _fill_expected(
    levels: np.ndarray, bounds: np.ndarray, members: Any, table: np.ndarray, out: np.ndarray
) -> None:
    for row in range(out.size):
        out[row] = _sum_chances(levels, members, table, bounds[row], bounds[row + 1]) / UNIT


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


@inner
def _expected_loss(
    levels: np.ndarray,
    members: np.ndarray | None,
    table: np.ndarray,
    start: int,
    end: int,
    eligible: int,
) -> tuple[float, float]:
    """The cells that the mechanism would take from a series, and its highest probability."""
    if table.size == FLAT + 1:
        return eligible * (table[FLAT] / UNIT), np.float64(table[FLAT])
    highest = np.uint16(0)
    for cell in range(np.uint64(start), np.uint64(end)):
        highest = max(highest, levels[cell])
    return _sum_chances(levels, members, table, start, end) / UNIT, np.float64(table[highest])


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
        longest = ticks[series.origin + series.n_steps - 1] - ticks[series.origin] + 1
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
def _wait(stream: Key, number: int, n_left: int) -> float:
    """An exponential time, for each cell that the next block will take."""
    rolled = roll(~stream, number)
    return rolled * (1 / UNIT) * to_exponential(rolled) / n_left


@kernel
def _place_all(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    ticks: np.ndarray | None,
    members: np.ndarray | None,
    taken: np.ndarray | None,
    rows: np.ndarray,
    table: np.ndarray,
    blocks: Blocks,
    inside: bool | None,
    mean_length: float,
    lumpiness: float,
    key: Key,
    ranks: np.ndarray,
    counts: np.ndarray,
) -> None:
    surveyed, eligible, expected, ceiling = -2, 0, 0.0, 0.0
    for row in rows:
        start, end = bounds[row], bounds[row + 1]
        gone = _start_ranks(levels, taken, members, start, end, ranks)
        counts[TAKEN] += gone
        is_known = members is None and table.size > FLAT + 1 and surveyed == row - 1
        if not (is_known and repeats_last_row(levels, bounds, row)):
            eligible = count_eligible(levels, members, start, end)
            expected, ceiling = _expected_loss(levels, members, table, start, end, eligible)
        surveyed = row
        if not (eligible and blocks.lengths.size):
            continue
        series = Series(
            start,
            end - start,
            first_tick(ticks, bounds, row),
            bits(key, ids[row]),
            PATIENCE
            * ceiling
            / UNIT
            * (end - start)
            * max(eligible / (end - start), 1.0)
            / expected,
            expected / eligible * UNIT,
            blocks.avoid_old,
            blocks.from_first_cell,
        )
        pace = _pace(blocks, series, ticks, mean_length, lumpiness, expected, eligible, gone)
        search = Search(0, ceiling, MOST_TRIES, 0)
        cells = levels, table, ranks, counts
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
    levels, table, ranks, counts = cells
    start, n_steps, eligible = series.start, series.n_steps, pace.eligible
    is_plain, by_window = members is None and eligible == n_steps, pace.by_window
    quantile, progress, spent, number = uniform(series.stream, 0), 0.0, 0.0, 0
    while gone < pace.goal and min(progress, spent) <= pace.horizon:
        number += 1
        wait = _wait(series.stream, number, eligible - gone) if blocks.by_chance else 0.0
        # Most blocks that come too late need not be placed to know it.
        least = by_window if gone == 0 else (eligible - gone) * (by_window / eligible / 2)
        if min(progress, spent) + least * wait > pace.horizon:
            break
        # Steps of the golden ratio cover the lengths more evenly than random draws would.
        quantile += _GOLDEN
        quantile -= np.floor(quantile)
        length = blocks.lengths[np.uint64(int(quantile * blocks.lengths.size))]
        length = max(np.rint(length * n_steps), 1.0) if blocks.relative else length
        if inside is None:
            found = place_on_circle(levels, ranks, ticks, table, series, length, search)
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
