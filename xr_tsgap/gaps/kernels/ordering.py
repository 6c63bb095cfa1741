"""Sort the rows of a stacked table by series and time, and look at the steps between them."""

from itertools import pairwise

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap._threads import thread_map, threads_for
from xr_tsgap.gaps.kernels.strided import as_input

_MOST_MOVES = 16
"""For each row. Times that need more come in bursts, and a general sort is faster."""


@kernel
def _in_order(series: np.ndarray, clock: np.ndarray) -> bool:
    for row in range(1, series.size):
        same = series[row] == series[row - 1]
        if series[row] < series[row - 1] or (same and clock[row] <= clock[row - 1]):
            return False
    return True


@kernel
def _deal_rows(
    series: np.ndarray, clock: np.ndarray, cursors: np.ndarray, order: np.ndarray, dealt: np.ndarray
) -> None:
    for row in range(series.size):
        own = np.uint64(series[row])
        cell = np.uint64(cursors[own])
        order[cell], dealt[cell] = row, clock[row]
        cursors[own] += 1


@kernel
def _sort_each(
    bounds: np.ndarray,
    order: np.ndarray,
    clock: np.ndarray,
    starts: np.ndarray,
    near_rows: np.ndarray,
    near_times: np.ndarray,
) -> bool:
    """Sort each series by time, or give up. The last three arrays are scratch.

    Times are spread about evenly as a rule. So a time tells roughly where its row belongs, and
    an insertion sort has little left to do.
    """
    for series in range(bounds.size - 1):
        begin, end = bounds[series], bounds[series + 1]
        rows, times, count = order[begin:end], clock[begin:end], end - begin
        first, last, rising = times[0], times[0], True
        for t in range(count):
            rising &= times[t] >= last
            first, last = min(first, times[t]), max(last, times[t])
        if rising:
            continue
        origin = np.float64(first)
        scale = (count - 1) / (np.float64(last) - origin)
        if not 0 < scale < np.inf:
            return False
        for t in range(count + 1):
            starts[t] = 0
        for t in range(count):
            starts[np.uint64((times[t] - origin) * scale + 1.5)] += 1
        for t in range(count):
            starts[t + 1] += starts[t]
        for t in range(count):
            slot = np.uint64((times[t] - origin) * scale + 1.5) - np.uint64(1)
            near_rows[starts[slot]], near_times[starts[slot]] = rows[t], times[t]
            starts[slot] += 1
        moves_left = _MOST_MOVES * count
        for t in range(count):
            place = t
            while place > 0 and times[place - 1] > near_times[t]:
                rows[place], times[place] = rows[place - 1], times[place - 1]
                place -= 1
            rows[place], times[place] = near_rows[t], near_times[t]
            moves_left -= t - place
            if moves_left < 0:
                return False
    return True


@kernel
def first_stall(clock: np.ndarray, bounds: np.ndarray) -> int:
    """The first cell that is no later than the one before it in its series, or -1."""
    for series in range(bounds.size - 1):
        for cell in range(bounds[series] + 1, bounds[series + 1]):
            if clock[cell] <= clock[cell - 1]:
                return cell
    return -1


def sort_rows(
    series: np.ndarray, clock: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The rows by series and then time, and their times; None if they lie so already."""
    if _in_order(series, clock):
        return None
    order, ordered = np.empty(series.size, np.int64), np.empty(series.size, clock.dtype)
    _deal_rows(series, clock, bounds.copy(), order, ordered)
    if first_stall(ordered, bounds) < 0:  # A log, in which time advances for all series.
        return order, ordered

    def sort_part(cut: tuple[int, int]) -> bool:
        own = bounds[cut[0] : cut[1] + 1]
        size = np.diff(own).max(initial=0) + 1
        scratch = (np.empty(size, dtype) for dtype in (np.int64, np.int64, clock.dtype))
        return _sort_each(own, order, ordered, *scratch)

    cuts = bounds.searchsorted(np.linspace(0, series.size, threads_for(series.size) + 1))
    if all(list(thread_map(sort_part, list(pairwise(cuts))))):
        return order, ordered
    by_time = clock.argsort()
    _deal_rows(series[by_time], clock[by_time], bounds.copy(), order, ordered)
    return by_time[order], ordered


@kernel
def _invert(order: np.ndarray, places: np.ndarray) -> None:
    for place in range(order.size):
        places[np.uint64(order[place])] = place


def places_in(order: np.ndarray, n_rows: int) -> np.ndarray:
    """Where each row comes in `order`, or its length if it does not. Narrow ones read faster."""
    places = np.full(n_rows, order.size, np.uint32 if n_rows < 2**32 else np.int64)
    _invert(order, places)
    return places


@kernel
def _take(values: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for cell in range(rows.size):
        out[cell] = values[np.uint64(rows[cell])]


@kernel
def _put(values: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    for row in range(places.size):
        out[np.uint64(places[row])] = values[row]


def _is_plain(values: np.ndarray) -> bool:
    return (
        values.dtype in (np.float32, np.float64, np.int64, np.bool_) and values.flags.c_contiguous
    )


def take(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`values.take(places)`, in half the time without its checks."""
    if not _is_plain(values):
        return values.take(places)
    out = np.empty(places.size, values.dtype)
    _take(as_input(values), places, out)
    return out


def put(values: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """`out[places] = values`, likewise."""
    if _is_plain(values) and values.shape == places.shape:
        _put(as_input(values), places, out)
    else:
        out[places] = values


@kernel
def even_step(clock: np.ndarray, bounds: np.ndarray) -> float:
    """The one step between all neighbours; 0 if there are several, and -1 if there is none."""
    step = clock[0] - clock[0]
    for series in range(bounds.size - 1):
        times = clock[bounds[series] : bounds[series + 1]]
        if times.size > 1:
            step, later, uneven = step if step else times[1] - times[0], times[1:], False
            for t in range(later.size):
                uneven |= later[t] - times[t] != step
            if uneven:
                return 0
    return step if step else -1
