"""Place blocks in series, and rank each by how far into its series' share it comes.

Each series places a little more than its share. The selection then keeps whole blocks in rank
order, so that only one block of the whole array is ever cut short.
"""

from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.gaps.kernels.ranks import TAKEN, UNRANKED, rank_of
from xr_tsgap.gaps.kernels.streams import UNIT, Key, bits, uniform, uniform_pair
from xr_tsgap.gaps.kernels.tiles import (
    FLAT,
    INELIGIBLE,
    STRIP,
    Tile,
    cells_at,
    count_code,
    count_eligible,
    first_tick,
)

_MOST_TRIES = 24
"""Places tried before a block may run into another. A crowded series gets fewer."""
_TRIES_REGAINED = 4
"""Tries that a series wins back with each block that finds a clear place."""
_PATIENCE = 64
"""Rejected anchors, as a multiple of the usual number, after which the likely cells are gone."""
_CEILING_DROP = 4
"""The factor by which the other cells then become easier to accept."""
_SPARE = 0.05
"""The part of its share that a series places in excess."""
_CACHED_STEPS = 2**18
"""In longer series nearly every anchor misses the cache."""
_LOOK_AHEAD = 32
_GOLDEN = 0.6180339887498949
_TICK_ROUNDING = 1e-6


class Blocks(NamedTuple):
    lengths: np.ndarray
    """Sorted and equally likely: in steps, or with `relative` as fractions of the series."""
    share: float
    """The part of the count that these blocks take."""
    share_so_far: float
    """The same, with the earlier selections."""
    relative: bool = False
    avoid_old: bool = False


class _Series(NamedTuple):
    """Where one series lies in its tile, and what stays fixed while its blocks are placed."""

    start: int
    n_steps: int
    origin: int
    """Where its times start in `ticks`."""
    stream: Key
    patience: float


class _Search(NamedTuple):
    """What the search for a place carries from one block to the next."""

    counter: int
    ceiling: float
    """An anchor is accepted with its probability over this."""
    allowance: int


def rank_blocks(tile: Tile, table: np.ndarray, blocks: Blocks, key: Key) -> np.ndarray:
    """Ranks for `take_first`. With `Tile.ticks`, lengths are spans of time."""
    ranks = np.empty_like(tile.levels)
    _start_ranks(tile.levels, tile.taken, ranks)
    if blocks.lengths.size:
        cells = tile.levels, tile.bounds, tile.ids, tile.ticks, tile.members
        _place_all(*cells, table, blocks, float(blocks.lengths.mean()), key, ranks)
    return ranks


@kernel
def _start_ranks(levels: np.ndarray, taken: np.ndarray | None, ranks: np.ndarray) -> None:
    for cell in range(levels.size):
        rank = UNRANKED * (levels[cell] != INELIGIBLE)
        if taken is not None:
            rank = TAKEN if taken[cell] else rank
        ranks[cell] = rank


@kernel
def _window(
    ticks: np.ndarray | None, origin: int, n_steps: int, anchor: int, length: float, u: float
) -> tuple[int, int, bool]:
    """A random window over `anchor`, and whether it fitted without being pushed inside."""
    if ticks is None:
        steps = min(int(length), n_steps)
        wanted = anchor - int(u * steps)
        begin = min(max(wanted, 0), n_steps - steps)
        return begin, begin + steps, begin == wanted or steps == n_steps
    reach, last = length * (1 - _TICK_ROUNDING), ticks[origin + n_steps - 1]
    opens = ticks[origin + anchor] - u * reach
    begin, fits = anchor, opens > ticks[origin] - 1
    while begin > 0 and ticks[origin + begin - 1] >= opens:
        begin -= 1
    while begin > 0 and ticks[origin + begin - 1] + reach > last:
        begin, fits = begin - 1, False
    end = anchor + 1
    while end < n_steps and ticks[origin + end] < ticks[origin + begin] + reach:
        end += 1
    return begin, end, fits or end - begin == n_steps


@kernel
def _is_clear(ranks: np.ndarray, begin: int, end: int, avoid_old: bool) -> bool:
    for cell in range(np.uint64(begin), np.uint64(end)):
        if (ranks[cell] != UNRANKED) & (avoid_old | (ranks[cell] != INELIGIBLE)):
            return False
    return True


@kernel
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


@kernel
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


@kernel
def _read_ahead(levels: np.ndarray, ranks: np.ndarray, series: _Series, counter: int) -> None:
    """Load the next anchors together, so that their cache misses overlap.

    On one series of ten million steps, this takes a third off the time of MNAR blocks.
    """
    seen = 0
    for ahead in range(counter, counter + _LOOK_AHEAD):
        at = np.uint64(series.start + int(uniform_pair(series.stream, ahead)[0] * series.n_steps))
        seen += levels[at] + ranks[at]
    if seen < 0:  # Never, but the compiler would drop loads that nothing depends on.
        ranks[0] = 0


@kernel
def _find_place(
    levels: np.ndarray,
    ranks: np.ndarray,
    ticks: np.ndarray | None,
    table: np.ndarray,
    series: _Series,
    length: float,
    avoid_old: bool,
    search: _Search,
) -> tuple[int, int, float, _Search]:
    """A block's first step and the one after its last, a spare random number, and the search.

    An anchor drawn by its probability, and a window drawn over it, weight each start by the mean
    probability under its window.
    """
    start, n_steps, origin, stream, patience = series
    counter, ceiling, allowance = search
    flat, tries, misses = table.size == FLAT + 1, 0, 0
    while True:
        counter += 1
        if n_steps > _CACHED_STEPS and counter % _LOOK_AHEAD < 2:
            _read_ahead(levels, ranks, series, counter)
        where, u = uniform_pair(stream, counter)
        anchor = int(where * n_steps)
        at = np.uint64(start + anchor)
        if (not flat and u * ceiling > table[levels[at]]) or ranks[at] != UNRANKED:
            misses += 1
            if misses > patience:
                ceiling, misses = ceiling / _CEILING_DROP, 0
            continue
        counter += 1
        u, spare = uniform_pair(stream, counter)
        begin, end, fits = _window(ticks, origin, n_steps, anchor, length, u)
        before, after = start + max(begin - 1, 0), start + min(end + 1, n_steps)
        tries, misses = tries + 1, 0
        if fits and _is_clear(ranks, before, after, avoid_old):
            allowance = min(allowance + _TRIES_REGAINED, _MOST_TRIES)
            return begin, end, spare, _Search(counter, ceiling, allowance)
        if tries >= allowance:
            return begin, end, spare, _Search(counter, ceiling, max(allowance // 2, 1))


@kernel
def _count_unranked(ranks: np.ndarray, members: np.ndarray | None, begin: int, end: int) -> int:
    count = 0
    for cell in range(np.uint64(begin), np.uint64(end)):
        count += (ranks[cell] == UNRANKED) * cells_at(members, cell)
    return count


@kernel
def _claim(ranks: np.ndarray, begin: int, end: int, rank: int) -> None:
    for cell in range(np.uint64(begin), np.uint64(end)):
        ranks[cell] = min(ranks[cell], rank)


@kernel
def _place_all(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    ticks: np.ndarray | None,
    members: np.ndarray | None,
    table: np.ndarray,
    blocks: Blocks,
    mean_length: float,
    key: Key,
    ranks: np.ndarray,
) -> None:
    for row in range(ids.size):
        start, n_steps = bounds[row], bounds[row + 1] - bounds[row]
        eligible = count_eligible(levels, members, start, start + n_steps)
        gone = count_code(ranks, members, start, start + n_steps, TAKEN)
        expected, ceiling = _expected_loss(levels, members, table, start, start + n_steps, eligible)
        quota = blocks.share * expected
        goal = min(max(gone + quota, blocks.share_so_far * expected), eligible)
        goal = min(goal + _SPARE * quota, (goal + eligible) / 2)

        patience = _PATIENCE * ceiling / UNIT * n_steps * max(eligible / n_steps, 1.0) / expected
        origin = first_tick(ticks, bounds, row)
        series = _Series(start, n_steps, origin, bits(key, ids[row]), patience)
        typical = max(mean_length * n_steps, 1.0) if blocks.relative else mean_length
        longest = float(n_steps)
        if ticks is not None:
            longest = ticks[origin + n_steps - 1] - ticks[origin] + 1

        quantile, progress = uniform(series.stream, 0), 0.0
        search = _Search(0, ceiling, _MOST_TRIES)
        while gone < goal:
            # Steps of the golden ratio cover the lengths more evenly than random draws would.
            quantile += _GOLDEN
            quantile -= int(quantile)
            length = blocks.lengths[int(quantile * blocks.lengths.size)]
            length = max(np.rint(length * n_steps), 1.0) if blocks.relative else length
            begin, end, spare, search = _find_place(
                levels, ranks, ticks, table, series, length, blocks.avoid_old, search
            )
            gained = _count_unranked(ranks, members, start + begin, start + end)
            # Progress must not depend on the length drawn, or long blocks would be kept less often.
            advance = gained * min(typical, longest) / min(length, longest)
            _claim(ranks, start + begin, start + end, rank_of((progress + spare * advance) / quota))
            progress += advance
            gone += gained
