"""The search for the place of one block in one series."""

from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import inner
from xr_tsgap.gaps.kernels.ranks import UNRANKED
from xr_tsgap.gaps.kernels.streams import Key, uniform, uniform_pair
from xr_tsgap.gaps.kernels.tiles import FLAT, INELIGIBLE

MOST_TRIES = 24
"""Places tried before a block may run into another. A crowded series gets fewer."""
_TRIES_REGAINED = 4
"""Tries that a series wins back with each block that finds a clear place."""
PATIENCE = 64
"""Rejected anchors, as a multiple of the usual number, after which the likely cells are gone."""
_CEILING_DROP = 4
"""The factor by which the other cells then become easier to accept."""
_CACHED_STEPS = 2**18
"""In longer series nearly every anchor misses the cache."""
_LOOK_AHEAD = 32
_TICK_ROUNDING = 1e-6
_SPARSEST = 64
"""Where fewer than one window in so many would hold a cell, windows start at cells."""


class Series(NamedTuple):
    """Where one series lies in its tile, and what stays fixed while its blocks are placed."""

    start: int
    n_steps: int
    origin: int
    """Where its times start in `ticks`."""
    stream: Key
    patience: float
    mean_chance: float
    avoid_old: bool
    from_first_cell: bool


class Search(NamedTuple):
    """What the search for a place carries from one block to the next."""

    counter: int
    ceiling: float
    """An anchor is accepted with its probability over this."""
    allowance: int


@inner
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


@inner
def _is_clear(ranks: np.ndarray, begin: int, end: int, avoid_old: bool) -> bool:
    for cell in range(np.uint64(begin), np.uint64(end)):
        if (ranks[cell] != UNRANKED) & (avoid_old | (ranks[cell] != INELIGIBLE)):
            return False
    return True


@inner
def _read_ahead(levels: np.ndarray, ranks: np.ndarray, series: Series, counter: int) -> None:
    """Load the next anchors together, so that their cache misses overlap.

    On one series of ten million steps, this takes a third off the time of MNAR blocks.
    """
    seen = 0
    for ahead in range(counter, counter + _LOOK_AHEAD):
        at = np.uint64(series.start + int(uniform_pair(series.stream, ahead)[0] * series.n_steps))
        seen += levels[at] + ranks[at]
    if seen == -counter:  # Never, but the compiler would drop loads that nothing depends on.
        ranks[0] = 0


@inner
def place_inside(
    levels: np.ndarray,
    ranks: np.ndarray,
    ticks: np.ndarray | None,
    table: np.ndarray,
    series: Series,
    length: float,
    search: Search,
) -> tuple[int, int, float, bool, Search]:
    """A block's first step and the one after its last, a spare random number, whether it lies clear
    of others, and the search.

    An anchor drawn by its probability, and a window drawn over it, weight each start by the mean
    probability under its window.
    """
    start, n_steps, origin, stream, patience, _, avoid_old, _ = series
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
        clear = fits and _is_clear(ranks, before, after, avoid_old)
        if clear or tries >= allowance:
            return (
                begin,
                end,
                spare,
                clear,
                Search(counter, ceiling, _next_allowance(allowance, clear)),
            )


@inner
def _next_allowance(allowance: int, found_room: bool) -> int:
    return min(allowance + _TRIES_REGAINED, MOST_TRIES) if found_room else max(allowance // 2, 1)


@inner
def _cells_before(ticks: np.ndarray, origin: int, n_steps: int, time: float) -> int:
    """How many cells lie before `time`, on a circle that closes one step after the last."""
    period = ticks[origin + n_steps - 1] - ticks[origin] + 1
    turns = np.floor((time - ticks[origin]) / period)
    time, low, high = time - turns * period, 0, n_steps
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ticks[origin + middle] < time else (low, middle)
    return low + int(turns) * n_steps


@inner
def _window_on_circle(
    ticks: np.ndarray | None, series: Series, where: float, length: float
) -> tuple[int, int]:
    """The first step and the number of steps of a window that opens at a uniform time."""
    n_steps, origin = series.n_steps, series.origin
    if ticks is None:
        return int(where * n_steps), min(int(length), n_steps)
    period, reach = ticks[origin + n_steps - 1] - ticks[origin] + 1, length * (1 - _TICK_ROUNDING)
    opens = ticks[origin] + where * period
    if reach * n_steps * _SPARSEST < period:
        opens = ticks[origin + int(where * n_steps)]
    begin = _cells_before(ticks, origin, n_steps, opens)
    end = _cells_before(ticks, origin, n_steps, opens + reach)
    if series.from_first_cell and end > begin:
        begin %= n_steps
        end = _cells_before(ticks, origin, n_steps, ticks[origin + begin] + reach)
    return begin % n_steps, min(end - begin, n_steps)


@inner
def place_on_circle(
    levels: np.ndarray,
    ranks: np.ndarray,
    ticks: np.ndarray | None,
    table: np.ndarray,
    series: Series,
    length: float,
    search: Search,
) -> tuple[int, int, float, bool, Search]:
    """The same for a series whose end joins its start, so that a block's end may lie beyond it.

    The window comes first, and one of its eligible cells accepts it or not. So neither the ends of
    the series, nor old gaps, nor sparse times make a cell safer than another.
    """
    start, n_steps, _, stream, patience, mean_chance, _, _ = series
    counter, ceiling, allowance = search
    flat, tries, misses, turn_is_open = table.size == FLAT + 1, 0, 0, True
    while True:
        counter += 1
        if n_steps > _CACHED_STEPS and counter % _LOOK_AHEAD == 0:
            _read_ahead(levels, ranks, series, counter)
        where, u = uniform_pair(stream, counter)
        begin, steps = _window_on_circle(ticks, series, where, length)
        # The whole part of one number picks the cell, and its fraction accepts it.
        offset = int(u * steps)
        u, at = u * steps - offset, np.uint64(start)
        for _ in range(steps):
            at = np.uint64(start + begin + offset - (n_steps if begin + offset >= n_steps else 0))
            if levels[at] != INELIGIBLE:
                break
            offset = offset + 1 if offset + 1 < steps else 0
        if steps == 0 or levels[at] == INELIGIBLE:
            # A window without a cell takes its turn like any other, unless one has had it.
            if turn_is_open and u * ceiling <= mean_chance:
                return (
                    begin,
                    begin,
                    uniform(~stream, counter),
                    True,
                    Search(counter, ceiling, allowance),
                )
            continue
        accepted = flat or u * ceiling <= table[levels[at]]
        turn_is_open &= not accepted
        if not accepted or ranks[at] != UNRANKED:
            misses += 1
            if misses > patience:
                ceiling, misses = ceiling / _CEILING_DROP, 0
            continue
        tries, misses = tries + 1, 0
        before = begin - 1 if begin else n_steps - 1
        after = before + min(steps + 2, n_steps)
        clear = _is_clear(ranks, start + before, start + min(after, n_steps), False)
        clear = clear and _is_clear(ranks, start, start + max(after - n_steps, 0), False)
        if clear or tries >= allowance:
            spare = uniform(~stream, counter)
            search = Search(counter, ceiling, _next_allowance(allowance, clear))
            return begin, begin + steps, spare, clear, search
