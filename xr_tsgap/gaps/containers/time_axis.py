"""Time labels as numbers: their order, their step, and the timestamps that are absent."""

import contextlib
import datetime
import re
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.kernels.ordering import even_step
from xr_tsgap.gaps.patterns.base import Duration

_JITTER = 0.15
"""How far from a whole number of steps two neighbours may lie on a regular axis."""
_ISO_DATE = re.compile(r"\s*(1[5-9]|2\d)\d\d-(0[1-9]|1[0-2])(-\d\d([T ].*)?)?\s*")
_ZONE = re.compile(r":\d\d(\.\d+)?\s*(Z|[+-]\d\d(:?\d\d)?)\s*$")
_DIGIT_DATE = re.compile(r"(18|19|20|21)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")


def _first(labels: pd.Index | pd.Series) -> Any:
    """The first label that is not missing, looking no further than a few empty rows."""
    return next(iter(pd.Series(labels.array[:100]).dropna()), None)


def is_dated(labels: pd.Index | pd.Series) -> bool:
    """Whether these are dates, cftime dates, periods or time differences."""
    if labels.dtype == object and not isinstance(labels, pd.MultiIndex):
        first = _first(labels)
        return isinstance(first, (datetime.date, datetime.timedelta)) or hasattr(first, "calendar")
    return labels.dtype.kind in "mM" or isinstance(labels.dtype, pd.PeriodDtype)


def is_dated_text(labels: pd.Index | pd.Series) -> bool:
    first = _first(labels) if labels.dtype.kind in "OU" else None
    return isinstance(first, str) and bool(_ISO_DATE.fullmatch(first))


def read_times(labels: pd.Index) -> pd.Index:
    """Labels in a type that sorts by time, wherever their meaning is beyond doubt."""
    if isinstance(labels, (pd.MultiIndex, xr.CFTimeIndex)):
        return labels
    if isinstance(labels, pd.CategoricalIndex):
        if labels.ordered and is_text(labels.categories):
            return labels
        labels = pd.Index(np.asarray(labels))
    if isinstance(labels.dtype, pd.ArrowDtype) and labels.dtype.kind in "mM":
        dated = labels.dtype.kind == "M"
        return pd.DatetimeIndex(labels) if dated else pd.TimedeltaIndex(labels)
    if labels.dtype == object:
        labels = labels.infer_objects()
    kind = labels.inferred_type if labels.dtype.kind in "OU" else None
    if kind in ("date", "datetime"):
        return pd.to_datetime(labels, utc=getattr(_first(labels), "tzinfo", None) is not None)
    # Labels that do not all parse stay as they are. Text is refused wherever order matters.
    with contextlib.suppress(ValueError):
        if is_text(labels) and is_dated_text(labels):
            zoned = bool(_ZONE.search(_first(labels)))
            return pd.to_datetime(labels.str.strip(), format="ISO8601", utc=zoned)
        if labels.dtype.kind in "iu" and len(labels) and _DIGIT_DATE.fullmatch(str(labels[0])):
            backend = "%Y%m%d%H%M%S"[: len(str(labels[0])) - 2]
            return pd.to_datetime(labels.astype(str), format=backend)
    return labels


def is_text(labels: pd.Index) -> bool:
    if isinstance(labels, pd.CategoricalIndex) or labels.dtype.kind not in "OU":
        return False
    return pd.api.types.infer_dtype(labels, skipna=True) == "string"


def clock_of(labels: pd.Index) -> np.ndarray:
    """Numbers in the order of the labels, and as far apart as they are if that is known."""
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    if isinstance(labels, (pd.DatetimeIndex, pd.TimedeltaIndex)):
        return labels.asi8
    if is_dated(labels):
        return np.array(np.asarray(labels) - labels[0], "timedelta64[us]").view(np.int64)
    if labels.dtype.kind in "iuf":
        return np.asarray(labels, np.float64 if labels.dtype.kind == "f" else np.int64)
    return labels.factorize(sort=True)[0]


class TimeAxis:
    """The sorted times of series that lie end to end at `bounds`; a grid has just one."""

    def __init__(self, name: Hashable, labels: pd.Index, bounds: np.ndarray | None = None):
        self.name, self.labels = name, labels
        self.bounds = np.array([0, len(labels)]) if bounds is None else bounds

    def require_order(self) -> None:
        if is_text(self.labels):
            odd = next((one for one in self.labels if not _ISO_DATE.fullmatch(one)), self.labels[0])
            raise TypeError(
                f"The times in {self.name!r} are text, such as {odd!r}, so their order "
                "is unknown. Convert them with pandas.to_datetime(..., format=...) or "
                "pandas.to_timedelta."
            )

    @cached_property
    def clock(self) -> np.ndarray:
        return clock_of(self.labels)

    @cached_property
    def unit(self) -> str | None:
        """The unit of `clock`, if it counts time."""
        if not is_dated(self.labels):
            return None
        periods = isinstance(self.labels, pd.PeriodIndex)
        return getattr(self.labels[:1].to_timestamp() if periods else self.labels, "unit", "us")

    @cached_property
    def _even_step(self) -> float:
        if isinstance(self.labels, pd.RangeIndex):
            return self.labels.step
        return even_step(self.clock, self.bounds) if len(self.labels) else -1

    @cached_property
    def _intervals(self) -> np.ndarray:
        return np.delete(np.diff(self.clock), self.bounds[1:-1] - 1)

    @cached_property
    def _own_steps(self) -> np.ndarray | None:
        """For each cell its series' step, if the series are regular but differ in their steps."""
        counts = np.diff(self.bounds) - 1
        if self._even_step or (counts >= 10).sum() < 2:
            return None
        series, intervals = np.repeat(np.arange(counts.size), counts), self._intervals
        least = np.full(counts.size, intervals.max())
        np.minimum.at(least, series, intervals)
        is_single = intervals <= least[series] * (1 + _JITTER)
        singles = np.bincount(series, is_single, counts.size)
        steady = (counts >= 10) & (3 * singles >= 2 * counts)
        steps = np.bincount(series, intervals * is_single, counts.size) / singles.clip(1)
        if (
            counts[steady].sum() < 0.9 * counts.sum()
            or steps[steady].max() < 1.3 * steps[steady].min()
        ):
            return None
        return np.repeat(np.where(steady, steps, steps[steady].min()), counts + 1)

    @cached_property
    def _spacing(self) -> tuple[float, bool]:
        """The usual step, and whether the axis is regular apart from absent timestamps."""
        if self._even_step:
            return abs(self._even_step), True
        intervals = self._intervals
        if self._own_steps is not None:
            return self._own_steps.min(), True
        low = np.quantile(intervals, 0.1, method="lower")
        singles = intervals[abs(intervals / low - 1) <= _JITTER]
        usual = np.quantile(singles, 0.5, method="lower")
        step = usual if (singles == usual).mean() > 0.9 else singles.mean()
        steps = intervals / step
        on_grid = abs(steps - np.maximum(steps.round(), 1)) <= _JITTER
        regular = on_grid.mean() >= 0.9 and 3 * singles.size >= intervals.size
        return (step, True) if regular else (intervals.mean(), False)

    @property
    def step(self) -> float:
        return self._spacing[0]

    @cached_property
    def ticks(self) -> np.ndarray | None:
        """The times in steps; None if they are evenly spaced."""
        return None if self._even_step else (self.clock - self.clock.min()) / self.step

    @cached_property
    def slots(self) -> np.ndarray | None:
        """Whole steps that count absent timestamps; None if none is absent or that is unknown."""
        if self._even_step or not self._spacing[1]:
            return None
        step = self.step if self._own_steps is None else self._own_steps
        steps = np.maximum((np.diff(self.clock, prepend=self.clock[0]) / step).round(), 1)
        steps[self.bounds[:-1]] = 1
        return steps.cumsum() if steps.max() > 1 else None

    def measure(self, option: str, value: Any) -> Duration:
        """A duration in steps of this axis."""
        self.require_order()
        if self.unit is None and len(self.labels):
            raise TypeError(
                f"{option}={value!r} is a duration, but {self.name!r} holds no dates or time "
                "differences, so it has no times. Give a number of steps, or convert the labels."
            )
        try:
            if isinstance(value, str) and not any(c.isalpha() or c == ":" for c in value):
                raise ValueError("no unit")
            length = pd.Timedelta(value)
        except ValueError as error:
            raise ValueError(
                f"{option}={value!r} is not a fixed duration. Write one like '30min', '6h' or "
                "'90D', or give a number of steps."
            ) from error
        if not length > pd.Timedelta(0):
            raise ValueError(f"{option}={value!r} must be a positive duration.")
        steps = length / pd.Timedelta(1, self.unit) / self.step if self.unit else 1.0
        if option == "burst_len" and self._own_steps is not None:
            raise ValueError(
                "The series differ in their time steps, so one burst_len cannot serve them all. "
                "Simulate each sampling rate on its own, or give a number of steps."
            )
        return Duration(steps, self._spacing[1], self.ticks is None or not (self.ticks % 1).any())

    def shift(self, cells: np.ndarray, count: int) -> pd.Index:
        """The labels that lie `count` steps from these cells on a regular axis."""
        if self._own_steps is None or not cells.size:
            return self._shift(self.labels.take(cells), self.step, count)
        steps = self._own_steps[cells]
        parts = [
            self._shift(self.labels.take(cells[steps == one]), one, count)
            for one in np.unique(steps)
        ]
        return parts[0].append(parts[1:]).take(steps.argsort(kind="stable").argsort())

    def _shift(self, labels: pd.Index, step: float, count: int) -> pd.Index:
        if isinstance(labels, pd.PeriodIndex):
            apart = np.diff(self.labels.asi8)
            return labels + count * int(min(apart[apart > 0], default=1))
        if self.unit is None:
            whole = labels.dtype.kind in "iu"
            return labels.astype(np.int64) + round(step * count) if whole else labels + step * count
        length = pd.Timedelta(round(step), self.unit)
        days = length / pd.Timedelta(days=1)
        if days >= 28 and len(set(getattr(self.labels, "day", range(5)))) < 5:
            year = days_in_year(getattr(self.labels[0], "calendar", "standard"))
            return _shift_months(labels, round(12 * days / year) * count)
        if getattr(labels, "tz", None) and days % 1 == 0 and len(set(self.labels.hour)) == 1:
            return labels + pd.DateOffset(days=int(days) * count)  # By the wall clock.
        return labels + count * (length.to_pytimedelta() if labels.dtype == object else length)

    def durations(self, starts: pd.Index, stops: pd.Index) -> Any:
        """The time from each start to its stop."""
        if self.unit is None:
            return np.asarray(stops - starts)
        if isinstance(starts, pd.PeriodIndex):
            starts, stops = starts.to_timestamp(), stops.to_timestamp()
        if starts.dtype == object:
            return np.array(np.asarray(stops) - np.asarray(starts), "timedelta64[us]")
        return stops - starts


def days_in_year(calendar: str) -> float:
    return {"360_day": 360, "noleap": 365, "all_leap": 366}.get(calendar, 365.25)


def _shift_months(labels: pd.Index, months: int) -> pd.Index:
    if isinstance(labels, pd.DatetimeIndex):
        at_ends = labels.is_month_end.all()
        return labels + (pd.offsets.MonthEnd(months) if at_ends else pd.DateOffset(months=months))

    def shifted(date: Any) -> Any:
        year, month = divmod(date.year * 12 + date.month - 1 + months, 12)
        first = date.replace(year=year, month=month + 1, day=1)
        at_end = date.day == date.daysinmonth
        return first.replace(day=first.daysinmonth if at_end else min(date.day, first.daysinmonth))

    return pd.Index([shifted(date) for date in labels], dtype=object)
