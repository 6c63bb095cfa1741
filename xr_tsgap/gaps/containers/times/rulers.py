"""The scales on which the times of an axis may be evenly spaced."""

import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers.times.parsing import is_dated
from xr_tsgap.gaps.containers.times.zones import Zones, find_zones

DAY = 86400.0
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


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


def apart(later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """`later - earlier` as floats. Nanoseconds overflow a signed integer after 292 years."""
    if later.dtype.kind == "f":
        return later - earlier
    return (later.view(np.uint64) - earlier.view(np.uint64)).astype(np.float64)


def per_second(labels: pd.Index) -> float | None:
    """How many units of `clock_of` make a second; None if the labels are not times."""
    if not is_dated(labels):
        return None
    labels = labels[:1].to_timestamp() if isinstance(labels, pd.PeriodIndex) else labels
    return _PER_SECOND[getattr(labels, "unit", "us")]


def days_in_year(calendar: str) -> float:
    return {"360_day": 360, "noleap": 365, "all_leap": 366}.get(calendar, 365.25)


class Ruler:
    """Elapsed time, or the labels' own numbers."""

    def __init__(self, labels: pd.Index, clock: np.ndarray) -> None:
        self.labels, self.positions = labels, clock
        self.per_second = per_second(labels)

    @property
    def has_calendar(self) -> bool:
        first = self.labels[0]
        return isinstance(first, datetime.date) or hasattr(first, "calendar")

    @property
    def clock_units(self) -> float:
        """The mean length of one of its units on the clock."""
        return 1.0

    def shifted(self, cells: np.ndarray, offsets: np.ndarray) -> pd.Index:
        """The labels that lie `offsets` from those of these cells."""
        return self._moved(self.labels.take(cells), offsets)

    def _moved(self, labels: pd.Index, offsets: np.ndarray) -> pd.Index:
        if labels.dtype.kind == "f":
            return labels + offsets
        whole = np.round(abs(offsets)).astype(np.uint64).view(np.int64) * np.where(
            offsets < 0, -1, 1
        )
        if self.per_second is None or labels.dtype.kind in "iu":
            return labels.astype(np.int64) + whole
        if labels.dtype == object:
            return pd.Index(np.asarray(labels) + whole.view("m8[us]").astype(object), object)
        moved = pd.Index((labels.asi8 + whole).view(f"{labels.dtype.kind}8[{labels.unit}]"))
        zone = getattr(labels, "tz", None)
        return moved if zone is None else moved.tz_localize("UTC").tz_convert(zone)

    def wall_seconds(self, cells: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The same times in seconds on the wall clock, counted from `midnight`."""
        assert self.per_second is not None
        start = (
            (self.labels[0] - self.midnight).total_seconds() if self.labels.dtype == object else 0
        )
        return (self.positions[cells] + offsets) / self.per_second + start

    @cached_property
    def midnight(self) -> Any:
        if self.labels.dtype != object:
            return np.datetime64(0, "D")
        return self.labels[0].replace(hour=0, minute=0, second=0, microsecond=0)


class Epoch(Ruler):
    """Numbers that are of the size of Unix times, and so may follow a calendar."""

    has_calendar = True

    def __init__(self, labels: pd.Index, clock: np.ndarray, per_second: float) -> None:
        super().__init__(labels, clock)
        self.per_second = per_second


class Zoned(Ruler):
    """Elapsed time, with the calendar of each series' time zone."""

    has_calendar = True
    per_second: float

    def __init__(self, stored: Ruler, zones: Zones) -> None:
        assert stored.per_second is not None
        self.labels, self.positions = stored.labels, stored.positions
        self.per_second, self.zones = stored.per_second, zones

    def wall_seconds(self, cells: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        seconds = super().wall_seconds(cells, offsets)
        return seconds + self.zones.to_wall(cells, seconds)


class WallClock(Ruler):
    """Local time, on which daily readings stay a day apart when the clocks change."""

    has_calendar = True
    per_second: float

    def __init__(self, zoned: Zoned) -> None:
        self.labels, self.per_second, self.zones = zoned.labels, zoned.per_second, zoned.zones
        self.leads = self.zones.to_wall(
            np.arange(len(self.labels)), zoned.positions / self.per_second
        )
        self.positions = zoned.positions + self.leads * int(self.per_second)

    def shifted(self, cells: np.ndarray, offsets: np.ndarray) -> pd.Index:
        change = self.leads[cells] + self.zones.from_wall(cells, self.wall_seconds(cells, offsets))
        return super().shifted(cells, offsets + change * self.per_second)


class Months(Ruler):
    """Months, which differ in length."""

    def __init__(self, labels: pd.Index, dates: Any) -> None:
        self.months = np.asarray(dates.year * 12 + dates.month - 1, np.int64)
        part = np.asarray((dates.day - 0.5) / dates.days_in_month)
        phase = np.angle(np.exp(2j * np.pi * part).sum()) / 2 / np.pi % 1
        # A reading for the first of a month may be taken a day early.
        slips = np.rint(part - phase)
        self.days_apart = 30 * float(np.ptp(part - slips))
        super().__init__(labels, self.months + slips.astype(np.int64))
        self.on_clock, self.per_second = self.per_second, None
        self.at_ends = bool(np.all(dates.day == dates.days_in_month))

    @property
    def clock_units(self) -> float:
        year = days_in_year(getattr(self.labels[0], "calendar", "standard"))
        return year / 12 * DAY * (self.on_clock or 1)

    def shifted(self, cells: np.ndarray, offsets: np.ndarray) -> pd.Index:
        months = self.months[cells] + np.round(offsets).astype(np.int64)
        labels = self.labels.take(cells)
        if labels.dtype == object:
            return pd.Index(list(map(self._in_month, labels, months.tolist(), strict=True)), object)
        local = labels.tz_localize(None)
        start = (months - 1970 * 12).view("M8[M]")
        first = start.astype("M8[D]")
        last = ((start + np.timedelta64(1, "M")).astype("M8[D]") - first).view(np.int64)
        days = last if self.at_ends else np.minimum(local.day, last)
        moved = pd.DatetimeIndex(first + (np.asarray(days) - 1)) + (local - local.normalize())
        return moved.as_unit(labels.unit).tz_localize(labels.tz, nonexistent="shift_forward")

    def _in_month(self, date: Any, months: int) -> Any:
        first = date.replace(year=months // 12, month=months % 12 + 1, day=1)
        return first.replace(day=min(31 if self.at_ends else date.day, first.daysinmonth))


def best_ruler(
    labels: pd.Index, clock: np.ndarray, bounds: np.ndarray, inside: np.ndarray
) -> Ruler:
    """The scale that suits these times. `inside` marks the intervals that lie within a series."""
    ruler = Ruler(labels, clock)
    if (are_numbers := labels.dtype.kind in "iuf") and len(labels):
        units = (u for u in _PER_SECOND.values() if 3e8 < clock.min() / u < clock.max() / u < 4e9)
        ruler = next((Epoch(labels, clock, unit) for unit in units), ruler)
    if ruler.per_second is None or not inside.any() or not ruler.has_calendar:
        return ruler
    intervals = apart(clock[1:], clock[:-1])[inside]
    if not are_numbers and intervals.min() >= 20 * DAY * ruler.per_second:
        months = Months(labels, xr.CFTimeIndex(labels) if labels.dtype == object else labels)
        # A few readings at every fourth week also stay near one day of the month.
        if months.days_apart <= (10 if (intervals % intervals.min()).any() else 3.5):
            return months
    if labels.dtype == object:
        return ruler
    stored = getattr(labels, "tz", None) or datetime.UTC
    zones = find_zones(clock / ruler.per_second, bounds, inside, stored)
    if zones.known == [datetime.UTC]:
        return ruler
    zoned = Zoned(ruler, zones)
    if intervals.min() >= 3600 * 2 * ruler.per_second:
        wall = WallClock(zoned)
        on_wall = np.diff(wall.positions)[inside].astype(np.int64)
        if np.gcd.reduce(on_wall) > np.gcd.reduce(intervals.astype(np.int64)):
            return wall
    return zoned
