"""The schedule of a follow-up study: many short series, with a few visits at uneven waits."""

import numpy as np
import pandas as pd

from xr_tsgap.gaps.containers.times.rulers import Ruler, apart

_FEWEST_SERIES, _MOST_VISITS = 5, 20


def missed_visits(
    ruler: Ruler, bounds: np.ndarray, cells: np.ndarray, n_copies: int
) -> list[np.ndarray] | None:
    """The fields of `Absences` for the intervals after `cells`; None if there is no schedule.

    `n_copies` people share each stretch of the axis, as in an array.
    """
    lengths = np.diff(bounds)
    n_series = np.count_nonzero(lengths > 1) * n_copies
    if n_series < _FEWEST_SERIES or np.median(lengths) > _MOST_VISITS:
        return None
    on_axis = apart(ruler.positions, ruler.positions.min(keepdims=True))
    since_entry = on_axis - on_axis[bounds[:-1].repeat(lengths)]
    intervals = on_axis[cells + 1] - on_axis[cells]
    for exact in on_axis, since_entry:
        times = _out_of_windows(exact, np.quantile(intervals, 0.1))
        visits, counts = np.unique(times, return_counts=True)
        # Few may have stayed long enough for the last visits.
        n_staying = lengths.size - np.sort(times[bounds[1:] - 1]).searchsorted(visits)
        is_late = (counts >= _FEWEST_SERIES) & (counts > n_staying / 2)
        visits = visits[is_late | (counts * n_copies >= max(n_series / 10, 2))]
        is_planned = np.isin(times, visits)
        if 2 < visits.size <= _MOST_VISITS and is_planned.mean() >= 0.9:
            is_since_entry = exact is since_entry or _counts_from_entry(ruler)
            if not _is_schedule(np.diff(visits), is_since_entry):
                return None
            # A series that lacks its first visit is shifted, and cannot show which others it lacks.
            is_aligned = np.add.reduceat(is_planned, bounds[:-1]) >= 0.7 * lengths
            cells = cells[is_aligned.repeat(lengths)[cells]]
            is_missed = (times[cells, None] < visits) & (visits < times[cells + 1, None])
            series = bounds.searchsorted(cells, side="right") - 1
            is_missed &= _in_own_arm(times, visits, bounds)[series]
            cells, is_missed = (own[is_missed.any(axis=1)] for own in (cells, is_missed))
            ends = visits[[is_missed.argmax(axis=1), -1 - is_missed[:, ::-1].argmax(axis=1)]]
            return [cells, is_missed.sum(axis=1, dtype=float), *(ends - exact[cells])]
    if _spread_out(intervals, bounds, cells):
        return [cells[:0], *np.empty((3, 0))]  # No visit has an exact time at which it was due.
    return None


def _out_of_windows(times: np.ndarray, short_wait: float) -> np.ndarray:
    """Times that crowd together, well apart from the others, become their middle one."""
    distinct, places = np.unique(times, return_inverse=True)
    opens = np.diff(distinct, prepend=-np.inf) > short_wait / 4
    if opens.all() or (distinct[np.roll(opens, -1)] - distinct[opens]).max() >= short_wait:
        return times
    windows = opens.cumsum()[places] - 1
    middles = pd.Series(times).groupby(windows).quantile(0.5, interpolation="lower")
    return middles.to_numpy()[windows]


def _in_own_arm(times: np.ndarray, visits: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Series by visit: False where nobody has the visit together with one of the series' own."""
    attended = np.logical_or.reduceat(times[:, None] == visits, bounds[:-1]).astype(float)
    together = attended.T @ attended
    by_chance = np.outer(together.diagonal(), together.diagonal()) / len(attended)
    return attended @ ((together == 0) & (by_chance >= 3)) == 0


def _counts_from_entry(ruler: Ruler) -> bool:
    """Weeks since baseline start near zero. Years and dates do not."""
    return not ruler.has_calendar and bool(ruler.positions.min() <= 1)


def _is_schedule(waits: np.ndarray, is_since_entry: bool) -> bool:
    """Whether the longer waits are planned. On a calendar they may be outages of all series."""
    is_longer, grows = waits > 1.2 * waits.min(), (waits[1:] > 0.8 * waits[:-1]).all()
    if is_since_entry:
        return bool((grows and is_longer.any()) or is_longer.mean() >= 0.4)
    return bool(grows and is_longer.sum() > 1)


def _spread_out(intervals: np.ndarray, bounds: np.ndarray, cells: np.ndarray) -> bool:
    """Whether the usual wait grows from visit to visit, as it does for visits within windows."""
    number = cells - bounds[bounds.searchsorted(cells, side="right") - 1]
    by_visit = pd.Series(intervals).groupby(number)
    waits = by_visit.median()[by_visit.size() >= _FEWEST_SERIES].to_numpy()
    return waits.size > 1 and waits[-1] > 1.5 * waits[0] and (waits[1:] > 0.8 * waits[:-1]).all()
