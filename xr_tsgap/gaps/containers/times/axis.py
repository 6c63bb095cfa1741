"""The sorted times of a container, and everything that is measured along them."""

from collections.abc import Hashable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap.gaps.containers.times import expected
from xr_tsgap.gaps.containers.times.expected import Absences, Expected
from xr_tsgap.gaps.containers.times.parsing import ISO_DATE, is_text
from xr_tsgap.gaps.containers.times.rulers import Ruler, apart, best_ruler, clock_of, per_second
from xr_tsgap.gaps.containers.times.steps import usual
from xr_tsgap.gaps.kernels.ordering import even_step
from xr_tsgap.gaps.patterns.base import Duration


@lru_cache(16)
def positions(n_steps: int) -> pd.RangeIndex:
    """The labels of an axis that has none. A loop over batches need not make them anew."""
    return pd.RangeIndex(n_steps)


class TimeAxis:
    """The times of series that lie end to end at `bounds`; a grid has just one.

    `features` numbers what each series measures, if a table stacks several things.
    `n_copies` counts the people who share a grid's times.
    """

    def __init__(
        self,
        name: Hashable,
        labels: pd.Index,
        bounds: np.ndarray | None = None,
        freq: Any = None,
        features: np.ndarray | None = None,
        n_copies: int = 1,
    ) -> None:
        self.name, self.labels, self.freq, self.features = name, labels, freq, features
        self.n_copies = n_copies
        self.bounds = np.array([0, len(labels)]) if bounds is None else bounds
        self.is_declared = freq is not None and freq is not False and len(labels) > 0
        if self.is_declared:
            self.require_order()
            self.expected  # noqa: B018  (A faulty freq raises at once, whether or not it is used.)

    def require_order(self) -> None:
        if is_text(self.labels):
            odd = next((one for one in self.labels if not ISO_DATE.fullmatch(one)), self.labels[0])
            raise TypeError(
                f"The times in {self.name!r} are text, such as {odd!r}, so their order "
                "is unknown. Convert them with pandas.to_datetime(..., format=...) or "
                "pandas.to_timedelta."
            )

    @cached_property
    def clock(self) -> np.ndarray:
        return clock_of(self.labels)

    @cached_property
    def per_second(self) -> float | None:
        """The units of `clock` in a second, if it counts time."""
        return per_second(self.labels)

    @property
    def has_distances(self) -> bool:
        return self.per_second is not None or self.labels.dtype.kind in "iuf"

    @cached_property
    def _even_step(self) -> float:
        if isinstance(self.labels, pd.RangeIndex):
            return abs(self.labels.step)
        return abs(even_step(self.clock, self.bounds)) if len(self.labels) else 1

    @cached_property
    def _strays(self) -> np.ndarray:
        return expected.stray_intervals(self.clock, self.bounds, self.per_second)

    @cached_property
    def _inside(self) -> np.ndarray:
        """For each pair of neighbouring cells, whether they are successive readings."""
        inside = np.ones(max(len(self.labels) - 1, 0), bool)
        inside[self.bounds[1:-1] - 1] = inside[self._strays] = False
        return inside

    @cached_property
    def _ruler(self) -> Ruler:
        return best_ruler(self._instants, self.clock, self.bounds, self._inside)

    @cached_property
    def _instants(self) -> pd.Index:
        periods = isinstance(self.labels, pd.PeriodIndex)
        return self.labels.to_timestamp() if periods else self.labels

    @cached_property
    def expected(self) -> Expected:
        if self.is_declared:
            return expected.declared(self.freq, self._instants, self.clock, self.bounds)
        if self._even_step:
            return Expected(Ruler(self._instants, self.clock), (self._even_step,))
        return expected.infer(self._ruler, self.bounds, np.flatnonzero(self._inside), self.n_copies)

    @cached_property
    def _of_each_feature(self) -> list[Expected] | None:
        if self.is_declared or self._even_step or self.features is None or not self.features.any():
            return None
        cells = np.flatnonzero(self._inside)
        return expected.of_each_feature(self.expected, self.bounds, cells, self.features)

    @cached_property
    def _absences(self) -> Absences:
        if self.freq is False:
            return expected.NO_ABSENCES
        if self._of_each_feature is None:
            return self.expected.absences
        return expected.joined([own.absences for own in self._of_each_feature])

    @cached_property
    def step(self) -> float:
        """The clock time that one step of a length stands for: on an irregular axis, the mean."""
        if self._even_step and not self.is_declared:
            return self._even_step
        ruler, steps, _ = self.expected
        intervals = apart(self.clock[1:], self.clock[:-1])[self._inside]
        if not steps:
            return intervals.mean()
        nominal = min(steps) * ruler.clock_units
        singles = intervals[abs(intervals - nominal) < nominal / 2]
        return usual(singles) if singles.size and not self.is_declared else nominal

    def usual_step(self, feature: int | None = None) -> Any:
        """The step to report, as a time or a number; missing on an irregular axis."""
        step = np.nan
        if len(self.labels) >= len(self.bounds) and self.has_distances:
            each = None if feature is None else self._of_each_feature
            ruler, steps, _ = each[feature or 0] if each else self.expected
            step = steps[0] * ruler.clock_units if steps else np.nan
        if self.per_second is None:
            return float(step)
        if np.isnan(step):
            return np.timedelta64("NaT", "ns")
        return (
            pd.Timedelta(step / self.per_second, "s")
            .round("us" if step > self.per_second else "ns")
            .to_timedelta64()
        )

    @cached_property
    def ticks(self) -> np.ndarray | None:
        """The times in steps; None if they are evenly spaced."""
        if self._even_step == self.step:
            return None
        if not self._strays.size:
            return apart(self.clock, self.clock.min(keepdims=True)) / self.step
        steps = np.where(self._inside, apart(self.clock[1:], self.clock[:-1]) / self.step, 1)
        return np.append(0, steps.cumsum())

    @cached_property
    def _stretches(self) -> np.ndarray:
        """Each absence's place among the intervals, with one before and after each series."""
        cells, _, first, _ = self._absences
        return cells + self.bounds.searchsorted(cells, side="right") - (first < 0)

    @cached_property
    def _absent(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        if (self._even_step and not self.is_declared) or not self._absences.cells.size:
            return None, None
        counts = np.zeros(len(self.labels) + len(self.bounds) - 1)
        counts[self._stretches] = self._absences.counts
        ends = self.bounds[1:] + np.arange(len(self.bounds) - 1)
        starts = np.append(0, ends[:-1] + 1)
        margins = np.array([counts[starts], counts[ends]], np.int64)
        counts[starts] = 0
        return (np.delete(counts, ends) + 1).cumsum(), margins if margins.any() else None

    @property
    def slots(self) -> np.ndarray | None:
        """Each cell's number among the expected times; None if none is absent."""
        return self._absent[0]

    @property
    def margins(self) -> np.ndarray | None:
        """For each series, the times that were due before its first row and after its last."""
        return self._absent[1]

    @property
    def n_absent(self) -> np.ndarray:
        """For each series, the expected times that have no row."""
        cells, counts, _, _ = self._absences
        series = self.bounds.searchsorted(cells, side="right") - 1
        return np.bincount(series, counts, len(self.bounds) - 1)

    def measure(self, option: str, value: Any) -> Duration:
        """A duration in steps of this axis."""
        self.require_order()
        if self.per_second is None and len(self.labels):
            raise TypeError(
                f"{option}={value!r} is a duration, but {self.name!r} holds no dates or time "
                "differences, so it has no times. Give a number of steps, or convert the labels."
            )
        try:
            if isinstance(value, str) and not any(c.isalpha() or c == ":" for c in value):
                raise ValueError("no unit")
            if isinstance(value, str) and value.endswith("MS"):  # pandas would read milliseconds.
                raise ValueError("starts of months")
            length = pd.Timedelta(value)
        except ValueError as error:
            raise ValueError(
                f"{option}={value!r} is not a fixed duration. Write one like '30min', '6h' or "
                "'90D', or give a number of steps."
            ) from error
        if not length > pd.Timedelta(0):
            raise ValueError(f"{option}={value!r} must be a positive duration.")
        if self.per_second is None:
            return Duration(1.0, True, True)
        steps = length / pd.Timedelta(seconds=1) * self.per_second / self.step
        paces = self.expected.steps
        if option == "burst_len" and paces and max(paces) > 1.3 * min(paces):
            raise ValueError(
                "The series, or parts of them, differ in their time steps, so one burst_len cannot "
                "serve them all. Simulate each sampling rate on its own, or give a number of steps."
            )
        return Duration(steps, bool(paces), self.ticks is None or not (self.ticks % 1).any())

    def gap_times(
        self, first: np.ndarray, stop: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> tuple[pd.Index, pd.Index, Any]:
        """Start, end and duration of gaps in the series that lie from `first` to `stop`.

        `before` and `after` are the positions of the observed cells around each gap.
        """
        opening, closing = first + before + 1, first + after - 1
        start = self._instants.take(np.minimum(opening, stop - 1))
        end = self._instants.take(np.maximum(closing, first))
        if self.slots is not None:
            series, absences = self.bounds.searchsorted(first), self._absences
            start = self._or_absent(start, opening + series, absences.first)
            end = self._or_absent(end, closing + series + 1, absences.last)
        if not self.has_distances:
            return start.to_flat_index(), end.to_flat_index(), after - before - 1
        if self.slots is None and self._even_step and start.dtype.kind in "mM":
            durations = ((after - before - 1) * round(self.step)).view(f"m8[{start.unit}]")
        else:
            durations = _elapsed(start, self._resumed(closing, closing + 1 == stop))
        if isinstance(self.labels, pd.PeriodIndex):
            start, end = (times.to_period(self.labels.freq) for times in (start, end))
        return start, end, durations

    def _or_absent(self, labels: pd.Index, places: np.ndarray, offsets: np.ndarray) -> pd.Index:
        """`labels`, but for an absent time where the interval at one of `places` has some."""
        found = np.minimum(self._stretches.searchsorted(places), self._stretches.size - 1)
        absent = self._stretches[found] == places
        cells = self._absences.cells[found[absent]]
        return _replace(labels, absent, self.expected.ruler.shifted(cells, offsets[found[absent]]))

    def _resumed(self, closing: np.ndarray, at_end: np.ndarray) -> pd.Index:
        """The time after each gap: the next row's, or one step beyond the end of the series."""
        ruler, steps, _ = self.expected
        cells = closing[at_end]
        offsets = np.full(cells.size, steps[0] if steps else self.step / ruler.clock_units)
        if len(steps) > 1:
            last = apart(ruler.positions[cells], ruler.positions[cells - 1])
            offsets = np.array(steps)[abs(np.log(last[:, None] / steps)).argmin(axis=1)]
        if self.margins is not None:
            offsets *= self.margins[1, self.bounds.searchsorted(cells, side="right") - 1] + 1
        return _replace(
            self._instants.take(closing + ~at_end), at_end, ruler.shifted(cells, offsets)
        )


def _replace(labels: pd.Index, where: np.ndarray, others: pd.Index) -> pd.Index:
    if not len(others):
        return labels
    places = np.arange(len(labels))
    places[where] = np.arange(len(labels), len(labels) + len(others))
    return labels.append(others).take(places)


def _elapsed(starts: pd.Index, stops: pd.Index) -> Any:
    if starts.dtype == object:
        return np.array(np.asarray(stops) - np.asarray(starts), "timedelta64[us]")
    if starts.dtype.kind in "mM" and starts.unit == "ns" and (stops.asi8 - starts.asi8 < 0).any():
        starts, stops = starts.as_unit("us"), stops.as_unit("us")  # Beyond 292 years.
    return stops - starts if starts.dtype.kind in "mM" else np.asarray(stops - starts)
