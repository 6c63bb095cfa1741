"""Which of several time steps was in force between each pair of readings."""

import math

import numpy as np

from xr_tsgap._jit import inner, kernel

# Costs are in nats. A change of step must explain this much, so that chance never makes one.
_CHANGE, _CHANGE_BETWEEN_SERIES = 12.0, 6.0
_OUTAGE, _OFF_GRID = 1.6, 5.0


@inner
def _cost(interval: float, step: float, jitter: float, coverage: float, finest: float) -> float:
    """Minus the log density of an interval: whole steps with some jitter, or else a stray."""
    count = max(np.rint(interval / step), 1.0)
    as_outage = 0.0 if count == 1 else _OUTAGE + 2 * math.log(count)
    as_thinning = -math.log(coverage) - (count - 1) * math.log1p(-coverage)
    off = (interval - count * step) / jitter
    on_grid = min(as_outage, as_thinning) + off * off / 2 + math.log(jitter / finest)
    return min(on_grid, _OFF_GRID + math.log(max(interval, step) / finest))


@kernel
def choose_steps(
    intervals: np.ndarray,
    opens_series: np.ndarray,
    candidates: np.ndarray,
    totals: np.ndarray,
    came_from: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """The cheapest sequence of candidates (Viterbi, 1967), each a step, jitter and coverage."""
    finest, best = candidates[0, 1], 0
    for own in range(len(candidates)):
        finest = min(finest, candidates[own, 1])
    for at in range(intervals.size):
        changed = totals[best] + (_CHANGE_BETWEEN_SERIES if opens_series[at] else _CHANGE)
        before = best
        for own in range(len(candidates)):
            came_from[at, own] = before if changed < totals[own] else own
            step, jitter, coverage = candidates[own, 0], candidates[own, 1], candidates[own, 2]
            totals[own] = min(totals[own], changed)
            totals[own] += _cost(intervals[at], step, jitter, coverage, finest)
        for own in range(len(candidates)):
            best = own if totals[own] < totals[best] else best
    for at in range(intervals.size - 1, -1, -1):
        chosen[at] = best
        best = came_from[at, best]
