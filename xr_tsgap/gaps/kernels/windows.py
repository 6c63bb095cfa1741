"""The search for the place of one block in one series."""

import math
from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import inner
from xr_tsgap.gaps.kernels.dealing import count_ones
from xr_tsgap.gaps.kernels.prefetching import prefetch
from xr_tsgap.gaps.kernels.ranks import UNRANKED
from xr_tsgap.gaps.kernels.slots import is_claimed, visit
from xr_tsgap.gaps.kernels.streams import Key, bits, uniform_pair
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
_BATCH = 16
"""Anchors that are screened together."""
_TICK_ROUNDING = 1e-6
_SPARSEST = 64
"""Where fewer than one window in so many would hold a cell, windows start at cells."""


class Series(NamedTuple):
    """Where one series lies in its tile, and what stays fixed while its blocks are placed."""

    start: int
    n_steps: int
    n_slots: int
    """More than `n_steps` if the slots stand for steps of time, some of which have no cell."""
    origin: int
    """Where its times start in `ticks`."""
    stream: Key
    patience: float
    mean_chance: float
    avoid_old: bool


class Search(NamedTuple):
    """What the search for a place carries from one block to the next."""

    counter: int
    ceiling: float
    """An anchor is accepted with its probability over this."""
    allowance: int
    hopeful: int
    """On a circle, a bit for each anchor of the batch after `counter` that may yet be accepted."""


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

    On one series of ten million steps, this takes a third or more off the time of blocks.
    """
    for ahead in range(counter, counter + _LOOK_AHEAD):
        at = series.start + int(uniform_pair(series.stream, ahead)[0] * series.n_steps)
        prefetch(levels, at)
        prefetch(ranks, at)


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
    start, n_steps, _, origin, stream, patience, _, avoid_old = series
    counter, ceiling, allowance, _ = search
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
                Search(counter, ceiling, _next_allowance(allowance, clear), 0),
            )


@inner
def _next_allowance(allowance: int, found_room: bool) -> int:
    return min(allowance + _TRIES_REGAINED, MOST_TRIES) if found_room else max(allowance // 2, 1)


@inner
def period_of(ticks: np.ndarray, origin: int, n_steps: int) -> float:
    """The length of a series' circle, which closes one step after its last time."""
    return ticks[origin + n_steps - 1] - ticks[origin] + 1


@inner
def _cells_before(ticks: np.ndarray, origin: int, n_steps: int, time: float) -> int:
    """How many cells lie before `time`, with whole turns of the circle counted."""
    period = period_of(ticks, origin, n_steps)
    turns = np.floor((time - ticks[origin]) / period)
    time, low, high = time - turns * period, 0, n_steps
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ticks[origin + middle] < time else (low, middle)
    return low + int(turns) * n_steps


@inner
def _window_in_time(
    ticks: np.ndarray, series: Series, where: float, length: float
) -> tuple[int, int]:
    """The first step and the number of steps of a window that opens at a uniform time."""
    n_steps, origin = series.n_steps, series.origin
    period, reach = period_of(ticks, origin, n_steps), length * (1 - _TICK_ROUNDING)
    opens = ticks[origin] + where * period
    if series.n_slots == n_steps and reach * n_steps * _SPARSEST < period:
        opens = ticks[origin + int(where * n_steps)]
    begin = _cells_before(ticks, origin, n_steps, opens)
    end = _cells_before(ticks, origin, n_steps, opens + reach)
    return begin % n_steps, min(end - begin, n_steps)


@inner
def _proposal(stream: Key, counter: int) -> tuple[int, int]:
    """Two integers below 2**32: where an anchor lies, and what accepts it."""
    word = bits(stream, counter)
    return np.int64(word >> np.uint64(32)), np.int64(word & np.uint64(0xFFFFFFFF))  # type: ignore[return-value]


@inner
def _screen(
    levels: np.ndarray, table: np.ndarray, series: Series, counter: int, ceiling: float
) -> int:
    """A bit for each anchor of a batch, unless the mechanism refuses it.

    It refuses most, at no pattern that a branch could foresee. Screening halves the search.
    """
    hopeful, bar = 0, int(ceiling)
    for i in range(_BATCH):
        where, u = _proposal(series.stream, counter + i)
        level = levels[np.uint64(series.start + (where * series.n_steps >> 32))]
        hopeful |= ((u * bar >> 32 <= table[level]) | (level == INELIGIBLE)) << i
    return hopeful


@inner
def place_on_circle(
    levels: np.ndarray,
    ranks: np.ndarray,
    slots: np.ndarray,
    ticks: np.ndarray | None,
    table: np.ndarray,
    series: Series,
    length: float,
    search: Search,
) -> tuple[int, int, float, bool, Search]:
    """The same for a series whose end joins its start, so that a block's end may lie beyond it.

    Every window is as likely to be proposed, and one of its eligible cells accepts it or not. So
    neither the ends of the series, nor old gaps, nor sparse times hide a cell from the proposals.
    """
    n_steps, n_slots, patience = series.n_steps, series.n_slots, series.patience
    counter, ceiling, allowance, hopeful = search
    weighted = table.size > FLAT + 1
    # Windows without a cell compete for room only if they have slots, and fill them at the same
    # pace. Otherwise the first window that the mechanism accepts says which kind gets the turn.
    in_turns = weighted or (ticks is not None and n_slots == n_steps)
    tries, waiting_since, needs_cell = 0, counter, False
    while True:
        while hopeful == 0:
            counter += _BATCH
            if counter - waiting_since > patience + _BATCH:
                ceiling, waiting_since = ceiling / _CEILING_DROP, counter
            if n_steps > _CACHED_STEPS and counter % _LOOK_AHEAD == 0:
                _read_ahead(levels, ranks, series, counter)
            hopeful = (1 << _BATCH) - 1
            if ticks is None and weighted:
                hopeful = _screen(levels, table, series, counter, ceiling)
        number = counter + count_ones(np.uint64((hopeful & -hopeful) - 1))
        hopeful &= hopeful - 1
        where, u = _proposal(series.stream, number)
        share, spare = _proposal(~series.stream, number)
        if ticks is None:
            anchor, steps = where * n_steps >> 32, min(int(length), n_steps)
            offset = share * steps >> 32
            begin = anchor - offset
            begin += n_steps & (begin >> 63)
            first, span = begin, steps  # The same in slots.
        else:
            begin, steps = _window_in_time(ticks, series, where * 2.0**-32, length)
            offset = share * steps >> 32
            first, span = begin, steps
            if n_slots > n_steps:
                first = ((where * n_slots >> 32) + 1) % n_slots
                span = math.ceil(min(length * (1 - _TICK_ROUNDING), n_slots))
            anchor = (first + (share * span >> 32)) % n_slots
        at, bar = _next_eligible(levels, series, begin, steps, offset), u * int(ceiling) >> 32
        if at < 0:
            if needs_cell or bar > series.mean_chance:
                continue
            if in_turns:
                clear = True
                break
        elif bar > table[levels[np.uint64(at)]]:
            continue
        else:
            needs_cell = in_turns
        is_left = not is_claimed(slots, anchor)
        if ticks is not None:  # A cell off the grid can be left when every slot is claimed.
            is_left |= at >= 0 and ranks[np.uint64(at)] == UNRANKED
        if is_left:
            tries, waiting_since = tries + 1, counter
            clear = visit(
                slots, n_slots, first - 1 if first else n_slots - 1, span + 2, claim=False
            )
            if clear or tries >= allowance:
                allowance = _next_allowance(allowance, clear)
                break
    visit(slots, n_slots, first, span, claim=True)
    search = Search(counter, ceiling, allowance, hopeful)
    return begin, begin + steps, spare * 2.0**-32, clear, search


@inner
def _next_eligible(levels: np.ndarray, series: Series, begin: int, steps: int, offset: int) -> int:
    """The window's first eligible cell from `offset` on, and round again; -1 if it has none."""
    for _ in range(steps):
        step = begin + offset
        at = series.start + (step - series.n_steps if step >= series.n_steps else step)
        if levels[np.uint64(at)] != INELIGIBLE:
            return at
        offset = offset + 1 if offset + 1 < steps else 0
    return -1
