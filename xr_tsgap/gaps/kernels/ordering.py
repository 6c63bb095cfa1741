"""Sort the rows of a stacked table by series and time, and look at the steps between them."""

import numpy as np

from xr_tsgap._jit import kernel


@kernel
def _in_order(series: np.ndarray, clock: np.ndarray) -> bool:
    for row in range(1, series.size):
        same = series[row] == series[row - 1]
        if series[row] < series[row - 1] or (same and clock[row] <= clock[row - 1]):
            return False
    return True


@kernel
def _deal_rows(series: np.ndarray, cursors: np.ndarray, order: np.ndarray) -> None:
    for row in range(series.size):
        order[cursors[series[row]]] = row
        cursors[series[row]] += 1


@kernel
def first_stall(clock: np.ndarray, bounds: np.ndarray) -> int:
    """The first cell that is no later than the one before it in its series, or -1."""
    for series in range(bounds.size - 1):
        for cell in range(bounds[series] + 1, bounds[series + 1]):
            if clock[cell] <= clock[cell - 1]:
                return cell
    return -1


def sort_rows(series: np.ndarray, clock: np.ndarray, bounds: np.ndarray) -> np.ndarray | None:
    """The rows by series and then time; None if they lie so already."""
    if _in_order(series, clock):
        return None
    order = np.empty(series.size, np.int64)
    _deal_rows(series, bounds.copy(), order)
    if first_stall(clock[order], bounds) < 0:  # A log, in which time advances for all series.
        return order
    by_time = clock.argsort()
    _deal_rows(series[by_time], bounds.copy(), order)
    return by_time[order]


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
