"""The schedule of a follow-up study: many short series, with a few visits at uneven waits."""

import numpy as np
import pandas as pd

from xr_tsgap.gaps.containers.times.rulers import Ruler, apart

_FEWEST_SERIES, _MOST_VISITS = 5, 20


def missed_visits(ruler: Ruler, bounds: np.ndarray, cells: np.ndarray) -> list[np.ndarray] | None:
    """The fields of `Absences` for the intervals after `cells`; None if there is no schedule."""
    lengths = np.diff(bounds)
    if np.count_nonzero(lengths > 1) < _FEWEST_SERIES or np.median(lengths) > _MOST_VISITS:
        return None
    on_axis = apart(ruler.positions, ruler.positions.min(keepdims=True))
    since_entry = on_axis - on_axis[bounds[:-1].repeat(lengths)]
    for times in on_axis, since_entry:
        visits, counts = np.unique(times, return_counts=True)
        visits = visits[counts >= max(lengths.size / 10, 2)]
        is_planned = np.isin(times, visits)
        if 2 < visits.size <= _MOST_VISITS and is_planned.mean() >= 0.9:
            is_since_entry = times is since_entry or _counts_from_entry(ruler)
            if not _is_schedule(np.diff(visits), is_since_entry):
                return None
            # A series that lacks its first visit is shifted, and cannot show which others it lacks.
            is_aligned = np.add.reduceat(is_planned, bounds[:-1]) >= 0.7 * lengths
            cells = cells[is_aligned.repeat(lengths)[cells]]
            first, stop = (
                visits.searchsorted(times[cells], "right"),
                visits.searchsorted(times[cells + 1]),
            )
            cells, first, stop = (own[stop > first] for own in (cells, first, stop))
            return [cells, (stop - first) * 1.0, *(visits[[first, stop - 1]] - times[cells])]
    if _spread_out(apart(on_axis[cells + 1], on_axis[cells]), bounds, cells):
        return [cells[:0], *np.empty((3, 0))]  # No visit has an exact time at which it was due.
    return None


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
