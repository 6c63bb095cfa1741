"""When a reading was due: the one model behind gap tables, gap lengths and durations."""

import datetime
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers.times.calendars import are_due
from xr_tsgap.gaps.containers.times.parsing import read_times
from xr_tsgap.gaps.containers.times.rulers import DAY, Months, Ruler, apart, clock_of, per_second
from xr_tsgap.gaps.containers.times.steps import Pace, find_paces, usual, whole_steps
from xr_tsgap.gaps.containers.times.visits import missed_visits
from xr_tsgap.gaps.kernels.tiles import ranges

_MOST_LISTED = 5 * 10**7
"""The most times that are listed one by one, to look for a calendar or to follow an offset."""
_TELLING_INTERVALS, _BEYOND_CHANCE = 30, 6
"""The intervals that a feature needs to overrule the others' step, or to show a jittered one."""


class Absences(NamedTuple):
    """Stretches of due times without a row. Each follows one of `cells`, or precedes a series."""

    cells: np.ndarray
    counts: np.ndarray
    first: np.ndarray
    """The offset of the stretch's first time from its cell, on the ruler. Negative before it."""
    last: np.ndarray


NO_ABSENCES = Absences(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0))


class Expected(NamedTuple):
    ruler: Ruler
    steps: tuple[float, ...]
    """On the ruler, most used first. An irregular axis has none."""
    absences: Absences = NO_ABSENCES


def stray_intervals(clock: np.ndarray, bounds: np.ndarray, second: float | None) -> np.ndarray:
    """The cells that lead to or from stamps far outside their series, as a reset clock leaves.

    A lone stamp counts as that sooner than several do, which may be a logger that has resumed.
    """
    starts, ends = bounds[:-1][np.diff(bounds) > 20], bounds[1:][np.diff(bounds) > 20] - 1
    margins = (ends - starts) // 20 + 1
    spans = apart(clock[ends - margins], clock[starts + margins])
    within = ranges(0, margins)
    cells = np.concatenate(
        [np.repeat(starts, margins) + within, np.repeat(ends, margins) - within - 1]
    )
    spans = np.tile(np.repeat(spans, margins), 2)
    far = 1000 * spans if second is None else np.maximum(3 * spans, 5 * 365 * DAY * second)
    reach = np.where(np.tile(within, 2) < 2, 3 * spans, far)
    # A stamp at the very start of the epoch needs less to give it away.
    reach = np.where((clock[cells] == 0) & (clock[cells + 1] > 10**8), 0.1 * spans, reach)
    return np.sort(cells[apart(clock[cells + 1], clock[cells]) > reach])


def infer(ruler: Ruler, bounds: np.ndarray, cells: np.ndarray, n_copies: int = 1) -> Expected:
    """The expected times that the rows themselves show, in the intervals that follow `cells`."""
    intervals = _intervals(ruler, cells)
    if not intervals.size or not intervals.min() > 0:
        return Expected(ruler, ())
    if (missed := missed_visits(ruler, bounds, cells, n_copies)) is not None:
        return Expected(ruler, (), Absences(*missed))
    series = bounds.searchsorted(cells, side="right")
    paces = find_paces(intervals, np.diff(series, prepend=0) > 0, ruler.per_second)
    regular = sum(pace.explained for pace in paces) >= 0.9 * intervals.size
    settled = regular and all(pace.exact or _is_monthly(ruler, pace) for pace in paces)
    if ruler.has_calendar and not settled:
        # Fixed days of the month, or fixed hours, lie on a finer grid than any interval shows.
        grid = float(np.gcd.reduce(intervals.astype(np.int64)))
        if isinstance(ruler, Months) or grid >= 900 * (ruler.per_second or 1):
            fine = Pace(grid, np.arange(cells.size), intervals / grid, cells.size, True)
            found = _absences(ruler, fine, cells, series)
            explained = found.counts.sum() < 0.5 * (fine.counts - 1).sum()
            # Short jittered series show calendars by chance, which leave far more times absent.
            most = 1.5 * cells.size
            if regular:
                most = min(most, 2 * sum((one.counts - 1).sum() for one in paces) + 0.02 * most)
            if explained and found.cells.size < 2 / 3 * cells.size and found.counts.sum() <= most:
                adjacent = np.delete(intervals, cells.searchsorted(found.cells))
                return Expected(ruler, (usual(adjacent, 0.5),), found)
    if not regular:
        return Expected(ruler, ())
    paces = [pace for pace in paces if pace.explained]
    parts = [_absences(ruler, pace, cells, series) for pace in paces]
    return Expected(ruler, tuple(pace.step for pace in paces), joined(parts))


def of_each_feature(
    pooled: Expected, bounds: np.ndarray, cells: np.ndarray, features: np.ndarray
) -> list[Expected] | None:
    """What each feature's own rows show; None if all keep one clock. `features` are by series.

    A daily blood test is not due at every hour just because the pulse is.
    """
    ruler, steps, absences = pooled
    off = _off_grid(pooled, cells)
    on_grid = off <= 1e-6 + 4 * np.median(off) * bool(steps)  # That allows for jitter.
    if len(steps) == 1 and on_grid.all():
        return None
    of_cell, n_features = features[bounds.searchsorted(cells, side="right") - 1], features.max() + 1
    is_usual = abs(_intervals(ruler, cells) / (steps[0] if steps else np.inf) - 1) < 0.5
    of_absence = of_cell[cells.searchsorted(absences.cells)]
    found = []
    for at, absent in zip(
        _places(of_cell, n_features), _places(of_absence, n_features), strict=True
    ):
        shared = pooled._replace(absences=Absences(*(part[absent] for part in absences)))
        share_on_grid = on_grid[at].sum() / max(at.size, 1)
        if on_grid[at].all() and is_usual[at].sum() > at.size / 2:
            found.append(shared)  # It keeps the common routine, and so shares its calendar.
            continue
        own = infer(ruler, bounds, cells[at])
        # Rows that are too few or too thin to show a step may still lie on that of the others.
        if (at.size < _TELLING_INTERVALS or not own.steps) and share_on_grid > 0.9:
            own = shared
        elif at.size < _BEYOND_CHANCE and (_off_grid(own, cells[at]) > 1e-6).any():
            own = Expected(ruler, ())
        found.append(own)
    return found


def _off_grid(expected: Expected, cells: np.ndarray) -> np.ndarray:
    """How far each interval is from a whole number of the finest step."""
    if not expected.steps:
        return np.full(cells.size, 0.5)
    counts = _intervals(expected.ruler, cells) / min(expected.steps)
    return abs(counts - counts.round())


def joined(parts: Sequence[Absences]) -> Absences:
    whole = Absences(*map(np.concatenate, zip(*parts, strict=True)))
    order = whole.cells.argsort()
    return Absences(*(part[order] for part in whole))


def _places(codes: np.ndarray, n_codes: int) -> list[np.ndarray]:
    return np.split(codes.argsort(kind="stable"), np.bincount(codes, None, n_codes).cumsum()[:-1])


def _intervals(ruler: Ruler, cells: np.ndarray) -> np.ndarray:
    return apart(ruler.positions[cells + 1], ruler.positions[cells])


def _is_monthly(ruler: Ruler, pace: Pace) -> bool:
    """Months on the clock, as they are measured beside series of finer steps."""
    return not pace.exact and 28 <= pace.step / DAY / (ruler.per_second or np.inf) <= 31


def _on_grid(cells: np.ndarray, counts: np.ndarray, step: float) -> Absences:
    cells, counts = cells[counts > 1], counts[counts > 1] - 1
    return Absences(cells, counts, np.full(cells.size, step), counts * step)


def _absences(ruler: Ruler, pace: Pace, cells: np.ndarray, series: np.ndarray) -> Absences:
    cells, series = cells[pace.at], series[pace.at]
    found = _on_grid(cells, pace.counts, pace.step)
    if not _may_follow_a_calendar(ruler, pace, found):
        return found
    # Each interval gives its first reading and its absent times, and the last of a run one more.
    counts = pace.counts.astype(np.int64)
    listed = counts + (np.diff(cells, append=-1) != 1)
    owner = np.repeat(np.arange(cells.size), listed)
    number = ranges(0, listed)
    closing = number == counts[owner]
    anchors, offsets = cells[owner] + closing, np.where(closing, 0, number * pace.step)
    absent = are_due(ruler, pace.step, anchors, offsets, series[owner]) & (offsets > 0)
    anchors, offsets = anchors[absent], offsets[absent]
    cells, firsts, counts = np.unique(anchors, return_index=True, return_counts=True)
    return Absences(cells, counts.astype(float), offsets[firsts], offsets[firsts + counts - 1])


def _may_follow_a_calendar(ruler: Ruler, pace: Pace, found: Absences) -> bool:
    total = pace.counts.sum()
    if (
        found.cells.size < 2
        or not ruler.has_calendar
        or total > min(_MOST_LISTED, 400 * pace.at.size)
    ):
        return False
    if ruler.per_second is None:
        return True
    day = DAY * ruler.per_second
    if _is_monthly(ruler, pace):
        return False
    return bool(found.last.max() >= day / 2 or found.counts.sum() >= total * pace.step / day / 14)


def declared(freq: Any, labels: pd.Index, clock: np.ndarray, bounds: np.ndarray) -> Expected:
    """The expected times that the caller states, as a step, an offset or all the times."""
    ruler, cells = Ruler(labels, clock), np.delete(np.arange(clock.size), bounds[1:] - 1)
    if (step := _fixed_step(freq, ruler)) is not None:
        intervals = apart(clock[cells + 1], clock[cells])
        _refuse_too_coarse(freq, intervals < step / 2)
        return Expected(ruler, (step,), _on_grid(cells, whole_steps(intervals, step), step))

    due = _listed_times(freq, labels)
    step = usual(np.diff(due), 0.5)
    # A reading belongs to the last time that was due, give or take its jitter.
    places = (due - np.diff(due).min() // 4).searchsorted(clock, side="right") - 1
    _refuse_too_coarse(freq, places[cells + 1] == places[cells])
    low, high = places[cells] + 1, places[cells + 1]
    if pd.api.types.is_list_like(freq):  # Listed times are due beyond the rows too.
        starts, ends = bounds[:-1], bounds[1:] - 1
        cells = np.concatenate([starts, cells, ends])
        low = np.concatenate([np.zeros_like(starts), low, places[ends] + 1])
        high = np.concatenate([places[starts], high, np.full_like(ends, due.size)])
    some = np.flatnonzero(high > low)
    some = some[cells[some].argsort(kind="stable")]
    cells, low, high = cells[some], low[some], high[some]
    first, last = ((due[place] - clock[cells]).astype(float) for place in (low, high - 1))
    return Expected(ruler, (step,), Absences(cells, (high - low).astype(float), first, last))


def _fixed_step(freq: Any, ruler: Ruler) -> float | None:
    if pd.api.types.is_list_like(freq):
        return None
    is_number = isinstance(freq, (int, float, np.integer, np.floating)) and freq is not True
    if is_number != (ruler.per_second is None) or (is_number and not freq > 0):
        wanted = "a positive number" if ruler.per_second is None else "an offset such as 'h' or 'B'"
        raise TypeError(
            f"freq is {freq!r}; for these times give {wanted}, all the times, or False."
        )
    if ruler.per_second is None:
        return float(freq)
    try:
        offset = pd.tseries.frequencies.to_offset(
            pd.Timedelta(freq) if _is_duration(freq) else freq
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"freq is {freq!r}; give a pandas offset such as 'h', 'B' or 'MS'."
        ) from error
    if offset.n < 1:
        raise ValueError(f"freq is {freq!r}; give a positive step.")
    by_wall_clock = offset.rule_code == "D" and getattr(ruler.labels, "tz", None) is not None
    if by_wall_clock or not (offset.rule_code == "D" or isinstance(offset, pd.offsets.Tick)):
        return None
    return offset.nanos / 1e9 * ruler.per_second


def _is_duration(freq: Any) -> bool:
    return isinstance(freq, (np.timedelta64, datetime.timedelta)) or str(freq).startswith("P")


def _listed_times(freq: Any, labels: pd.Index) -> np.ndarray:
    """The sorted times that `freq` stands for, on the clock of `labels`."""
    if pd.api.types.is_list_like(freq):
        due = read_times(pd.Index(np.asarray(freq) if isinstance(freq, xr.DataArray) else freq))
        due = due.to_timestamp() if isinstance(due, pd.PeriodIndex) else due
    elif labels.dtype == object:
        margin, calendar = datetime.timedelta(days=366), labels[0].calendar
        span = labels.min() - margin, labels.max() + margin
        due = xr.date_range(*span, freq=freq, calendar=calendar, use_cftime=True)
    else:
        offset = pd.tseries.frequencies.to_offset(
            pd.Timedelta(freq) if _is_duration(freq) else freq
        )
        due = pd.date_range(labels.min() - offset, labels.max() + offset, freq=offset)
    zones = [getattr(times, "tz", None) is None for times in (due, labels)]
    alike = due.dtype.kind == labels.dtype.kind or {due.dtype.kind, labels.dtype.kind} < set("iuf")
    if not alike or zones[0] != zones[1] or due.hasnans or due.nunique() < 2:
        raise ValueError(
            f"freq must list two or more times like the data's ({labels.dtype}), and none missing."
        )
    if per_second(labels) is not None and labels.dtype != object:
        due = due.as_unit(labels.unit)
    # The clock of cftime dates counts from the first label.
    return np.unique(clock_of(labels[:1].append(due))[1:] if due.dtype == object else clock_of(due))


def _refuse_too_coarse(freq: Any, crowded: np.ndarray) -> None:
    if crowded.size and crowded.mean() > 0.4:
        called = "freq" if pd.api.types.is_list_like(freq) else f"freq={freq!r}"
        raise ValueError(
            f"The data has several rows for each time that {called} expects. Give a finer freq, "
            "resample the data, or leave freq out."
        )
