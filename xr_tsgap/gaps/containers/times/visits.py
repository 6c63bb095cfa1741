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
            # An outage of all series comes at one time on the axis, and not since their entries.
            is_like_weeks = not ruler.has_calendar and visits[1] >= 2 and visits.size <= 5
            if not _is_uneven(np.diff(visits), times is on_axis and not is_like_weeks):
                return None
            places = visits.searchsorted(times)
            cells = cells[is_planned[cells] & is_planned[cells + 1]]
            cells = cells[places[cells + 1] - places[cells] > 1]
            left, right = places[cells], places[cells + 1]
            return [cells, right - left - 1.0, *(visits[[left + 1, right - 1]] - visits[left])]
    if _spread_out(apart(on_axis[cells + 1], on_axis[cells]), bounds, cells):
        return [cells[:0], *np.empty((3, 0))]  # No visit has an exact time at which it was due.
    return None


def _is_uneven(waits: np.ndarray, may_be_outage: bool) -> bool:
    """Whether the longer waits are too many to be outages of all series."""
    is_longer = waits > 1.2 * waits.min()
    ends_with_a_follow_up = is_longer[-1] and not may_be_outage
    return bool(is_longer.mean() >= 0.4 and is_longer.sum() > 1) or bool(ends_with_a_follow_up)


def _spread_out(intervals: np.ndarray, bounds: np.ndarray, cells: np.ndarray) -> bool:
    """Whether the usual wait grows from visit to visit, as it does for visits within windows."""
    number = cells - bounds[bounds.searchsorted(cells, side="right") - 1]
    by_visit = pd.Series(intervals).groupby(number)
    waits = by_visit.median()[by_visit.size() >= _FEWEST_SERIES].to_numpy()
    return waits.size > 1 and waits[-1] > 1.5 * waits[0] and (waits[1:] > 0.8 * waits[:-1]).all()
