"""The steps at which readings were taken, from the intervals between them."""

import math
from typing import NamedTuple

import numpy as np

from xr_tsgap.gaps.kernels.stepping import choose_steps

_NEAR = 0.15
"""An interval this near to a whole number of steps is on the grid, whatever its neighbours do."""
_SAME = 1.08
"""Steps within this ratio are one."""
_STRETCH = 9
_MOST_SEEDS = 12
_MONTH = 365.25 / 12 * 86400
_UNITS = (86400, 3600, 60, 1, 1e-3, 1e-6)


class Pace(NamedTuple):
    """A step, and the intervals during which it was in force."""

    step: float
    at: np.ndarray
    counts: np.ndarray
    """How many steps each of those intervals spans."""
    explained: int
    """The intervals that lie on its grid; 0 if there is no grid to speak of."""
    exact: bool


def find_paces(intervals: np.ndarray, opens_series: np.ndarray, second: float | None) -> list[Pace]:
    """The steps, most used first. `second` is a second in the unit of the intervals."""
    evened = _without_extras(intervals, opens_series, second)
    candidates = _candidates(evened)
    ratios = np.diff(np.log(candidates[:, 0]), prepend=-np.inf)
    pace_of = np.cumsum(ratios > math.log(_SAME)) - 1
    chosen = np.zeros(intervals.size, np.int8)
    if pace_of[-1] > 0:
        scratch = np.zeros(len(candidates)), np.empty((intervals.size, len(candidates)), np.int8)
        choose_steps(evened, opens_series, candidates, *scratch, chosen)
    paces = []
    for number in range(pace_of[-1] + 1):
        if (at := np.flatnonzero(pace_of[chosen] == number)).size:
            guess = candidates[np.bincount(chosen[at]).argmax(), 0]
            # At a finer step, what looked like an extra reading is an ordinary one.
            own = np.where(evened[at] < _SAME * guess, evened[at], intervals[at])
            paces.append(_pace(own, at, guess, second))
    return sorted(paces, key=lambda pace: -pace.at.size)


def _without_extras(
    intervals: np.ndarray, opens_series: np.ndarray, second: float | None
) -> np.ndarray:
    """The intervals, with the usual step for each part of one that an extra reading or two split.

    Airports and wards add such readings to their routine, and they show no finer step.
    """
    step = np.quantile(intervals, 0.5, method="lower")
    is_short = intervals < 0.999 * step
    # Between coarser steps, further readings are more likely part of a schedule.
    if not is_short.any() or intervals.size < 20 or step > 3600 * (second or 0):
        return intervals
    starts, ends = np.flatnonzero(np.diff(is_short, prepend=False, append=False)).reshape(-1, 2).T
    if _recurs(np.diff(starts)):
        return intervals

    def between(values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        totals = np.append(0, values.cumsum())
        return totals.take(last, mode="clip") - totals.take(first, mode="clip")

    steps = between(intervals * is_short / step, starts, ends)
    fits = (abs(steps - steps.round()) < 1e-3) & (steps < 3.5) & (ends - starts <= 3 * steps + 0.5)
    # Where the finer step is in force, or the grid is thinned, few neighbours have the usual one.
    is_usual = abs(intervals - step) < 1e-6 * step
    bounds = np.append(np.flatnonzero(opens_series), intervals.size)
    series = bounds.searchsorted(starts, side="right")
    for reach in 12, 60:
        first = np.maximum(starts - reach, bounds[series - 1])
        last = np.minimum(ends + reach, bounds[series])
        fits &= (ends <= last) & (between(is_usual, first, last) >= 0.3 * (last - first))
    evened = intervals.copy()
    evened[np.flatnonzero(is_short)[fits.repeat(ends - starts)]] = step
    return evened


def _recurs(distances: np.ndarray) -> bool:
    """Readings that come at the same places of each cycle are a schedule, and no extras."""
    lags = range(1, min(distances.size // 3, 7))
    return any((distances[lag:] == distances[:-lag]).mean() > 0.6 for lag in lags)


def whole_steps(intervals: np.ndarray, step: float) -> np.ndarray:
    """Jitter of a quarter step moves an interval by at most half a step, so rounding is exact."""
    return np.maximum(np.ceil(intervals / step - 0.5 - 1e-9), 1)


def usual(values: np.ndarray, share: float = 0.9) -> float:
    """The value that most have, else the mean."""
    middle = np.quantile(values, 0.5, method="lower")
    return float(middle if (values == middle).mean() > share else values.mean())


def _candidates(intervals: np.ndarray) -> np.ndarray:
    """Rows of step, jitter and coverage, from short intervals and from stretches of alike ones."""
    seeds = np.quantile(intervals, [0.02, 0.1, 0.5], method="lower").tolist()
    stretches = intervals[: intervals.size // _STRETCH * _STRETCH].reshape(-1, _STRETCH)
    medians = np.median(stretches[stretches[:, _STRETCH // 2] != seeds[-1]], axis=1)
    bins = np.round(np.log(medians) / math.log(1.2))
    _, first, counts = np.unique(bins, return_index=True, return_counts=True)
    seeds += medians[first[np.argsort(-counts, kind="stable")[:_MOST_SEEDS]]].tolist()

    found = {}
    for seed in sorted(set(seeds)):
        for reach in _NEAR, 0.5:
            step = seed
            for _ in range(6):
                near = intervals[abs(intervals - step) < reach * step]
                step, before = usual(near, 0.5), step
                if abs(step - before) < 1e-3 * step:
                    break
            jitter = max(math.sqrt(np.mean((near - step) ** 2)), 0.02 * min(seeds))
            coverage = min(max(near.size / intervals.size, 0.02), 0.7)
            found[round(50 * math.log(step)), round(math.log(jitter))] = step, jitter, coverage
    return np.array(sorted(found.values()))


def _pace(intervals: np.ndarray, at: np.ndarray, guess: float, second: float | None) -> Pace:
    for _ in range(4):  # A guess from a few stretches may lie off centre.
        singles = intervals[abs(intervals - guess) <= guess / 2]
        if not singles.size or guess == (guess := usual(singles, 0.5)):
            break
    step = _rounded(singles, intervals.size, second) if singles.size else guess
    counts = whole_steps(intervals, step)
    off = intervals / step - counts
    exact = (abs(off) < 1e-6).mean() >= 0.9
    on_grid = int(np.count_nonzero(abs(off) <= _NEAR))
    if on_grid < 0.9 * off.size and _keeps_phase(off):
        on_grid = off.size
    dense = _is_dense(counts, exact and not _is_a_unit(step, second))
    return Pace(step, at, counts, on_grid * dense, bool(exact))


def _rounded(singles: np.ndarray, n_intervals: int, second: float | None) -> float:
    """The mean, or the round figure that it cannot be told from: errors grow across an outage."""
    step = usual(singles, 0.5)
    if second and 28 <= step / second / 86400 <= 31 and np.ptp(singles) >= 2 * 86400 * second:
        return _MONTH * second  # Beside series of other steps, months are measured on the clock.
    # Jitter cancels along an unbroken stretch, so only the stretches' ends count.
    error = 3 * singles.std() * math.sqrt(n_intervals - singles.size + 1) / singles.size
    for unit in _UNITS if (singles != step).all() or step == singles.mean() else ():
        figure = round(step / unit / (second or 1)) * unit * (second or 1)
        if figure and abs(figure - step) <= min(error, 0.02 * step):
            return float(figure)
    return step


def _keeps_phase(off: np.ndarray) -> bool:
    """Whether the stamps jitter about a grid. Those of an irregular axis wander off any."""
    if off.size < 20:
        return False
    drift = np.append(0, off.cumsum())
    near, far = (np.cos(2 * np.pi * (drift[lag:] - drift[:-lag])).mean() for lag in (1, 6))
    # Uniform jitter of a quarter step gives 0.4 at every lag, and chance gives about 0.
    return near > 0.55 or min(near, far) > max(0.25, 2 / math.sqrt(off.size))


def _is_a_unit(step: float, second: float | None) -> bool:
    """Irregular times that are rounded to the second, minute or day also lie on a grid."""
    return step / (second or 1) in (86400, 60, 1, 1e-3, 1e-6, 1e-9)


def _is_dense(counts: np.ndarray, surely_a_grid: bool) -> bool:
    """Whether enough neighbours are one step apart for the other intervals to be outages."""
    tallies = np.bincount(np.minimum(counts, 50).astype(int))[:50]
    share = tallies[1] / counts.size if tallies.size > 1 else 0
    if share >= 1 / 3 or counts.size < 30:
        return share >= 1 / 3
    return share >= 0.02 if surely_a_grid else share >= 0.13 and tallies[1] >= 0.7 * tallies.max()
