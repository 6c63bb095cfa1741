"""Each measured quantity on its own, with a sample of its cells and what might drive its gaps."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_tsgap.gaps.containers import LabelledContainer, LabelledVariable
from xr_tsgap.gaps.containers.times.parsing import wall_times
from xr_tsgap.gaps.containers.times.rulers import DAY, apart, days_in_year
from xr_tsgap.gaps.diagnostics.dependence import Layout, Signal
from xr_tsgap.gaps.diagnostics.lengths import out_of_service
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.evaluation.angles import period_of
from xr_tsgap.gaps.kernels.tiles import ranges

_MOST_CELLS = 10**6
_LONG_GAP = 20
_CELL_BYTES = 44
"""For a value, its rank, and its step, series and stretch."""


class Cycle(NamedTuple):
    label: Any
    """What `driver=` calls the part of the date, or the direction, that the phase comes from."""
    length: float
    most_waves: int = 1


class Plane:
    """A variable, or one of its features."""

    def __init__(self, whole: LabelledVariable, label: Hashable, variable: Any, many: bool) -> None:
        self.whole, self.label, self.variable = whole, label, variable
        self.name = whole.name if whole.feature is None else (whole.name, label) if many else label
        count, cells = variable.n_series, variable.raw.size
        wanted = min(count, max(count * _MOST_CELLS // max(cells, 1), 1))
        self.ids = np.linspace(0, count - 1, wanted).astype(np.int64)

    def pick(self, cells: Any) -> np.ndarray:
        return self.variable.pick(
            np.broadcast_to(self.variable.backend.array(cells), self.variable.raw.shape), self.ids
        )

    @cached_property
    def values(self) -> np.ndarray:
        return self.pick(self.variable.values)

    @cached_property
    def steps(self) -> np.ndarray:
        """Each cell's place on the time axis."""
        starts, stops = self.variable.locate(self.ids)
        return ranges(starts, stops - starts)

    @cached_property
    def layout(self) -> Layout:
        starts, stops = self.variable.locate(self.ids)
        return Layout.of(stops - starts, self.variable.time.clock[self.steps])

    @cached_property
    def alive(self) -> np.ndarray:
        """True in the series that have any value, while they are in service."""
        series, missing = self.layout.series, np.isnan(self.values)
        has_values = np.bincount(series, ~missing)[series] > 0
        return has_values & ~out_of_service(*self._gaps)[self._runs]

    @cached_property
    def n_missing(self) -> int:
        return int(np.count_nonzero(np.isnan(self.values) & self.alive))

    @cached_property
    def n_absent(self) -> float:
        """The times without a row, in the series that have any value."""
        by_series = self.variable.time.n_absent
        by_series = by_series[self.ids] if self.variable.is_ragged else by_series
        return float((by_series * (np.bincount(self.layout.series, self.alive) > 0)).sum())

    @cached_property
    def has_dropouts(self) -> bool:
        """Whether most missing cells of many short series are those after their last value."""
        if self.layout.across is None:
            return False
        return bool(self._gaps[2][self._runs[np.isnan(self.values) & self.alive]].mean() > 0.8)

    @cached_property
    def is_panel(self) -> bool:
        """Many short series that fail independently, as patients do and pixels do not."""
        if self.layout.across is None or self.has_dropouts:
            return self.has_dropouts
        if len(self.variable.keys) > 1 + self.variable.is_ragged:
            return False
        series = self.layout.series
        sizes = np.bincount(series, self.alive)
        shares = (
            np.bincount(series, np.isnan(self.values) & self.alive)[sizes > 0] / sizes[sizes > 0]
        )
        shares -= shares.mean()
        return bool(shares[1:] @ shares[:-1] <= shares @ shares * 2.5 / np.sqrt(shares.size))

    @cached_property
    def _runs(self) -> np.ndarray:
        """For each cell, the number of its stretch of missing or of observed cells."""
        changes = np.diff(np.isnan(self.values), prepend=False)
        return np.cumsum(changes | (np.diff(self.layout.series, prepend=-1) > 0), dtype=np.int32)

    @cached_property
    def _gaps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By stretch: its missing cells, and whether those open and close a series."""
        missing, series = np.isnan(self.values), self.layout.series
        ends = np.diff(series, prepend=-1) != 0, np.diff(series, append=-1) != 0
        opens, closes = (np.bincount(self._runs, missing & end) > 0 for end in ends)
        return np.bincount(self._runs, missing), opens, closes

    @cached_property
    def beside_ruling_gap(self) -> np.ndarray | None:
        """Where one outage holds most of all that is missing, the live cells at other times."""
        missing, clock = np.isnan(self.values) & self.alive, self.variable.time.clock[self.steps]
        lengths = self._gaps[0][self._runs] * self.alive
        times = clock[self._runs == self._runs[lengths.argmax()]]
        during = (clock >= times.min()) & (clock <= times.max())
        # Unlike one event, the dropouts of a trial start at many times.
        is_long = lengths >= 0.9 * lengths.max()
        rules = (missing & during & is_long).sum() > 0.6 * missing.sum() and times.size > _LONG_GAP
        return self.alive & ~during if rules else None

    @cached_property
    def period(self) -> float | None:
        """A full turn, if its values are directions."""
        return period_of(self.whole, self.label, None)

    @cached_property
    def signal(self) -> Signal:
        return self._signal_on(self.layout, self.values)

    def _signal_on(self, layout: Layout, values: np.ndarray) -> Signal:
        if self.period:
            return Signal(layout, values / self.period, is_phase=True)
        return Signal.of_ranks(layout, values)

    def signal_of(self, driver: Plane) -> Signal | None:
        """The driver on this plane's cells; None if it does not fit them."""
        ours, theirs = self.variable, driver.variable
        if driver.whole.time is not self.whole.time:
            return None
        if theirs.keys == ours.keys and theirs.raw.shape == ours.raw.shape:
            return driver.signal
        if driver.whole.feature is None and not ours.is_ragged and {*theirs.keys} < {*ours.keys}:
            values = self.pick(ours.numbers(theirs.plain_name, "driver"))
            return driver._signal_on(self.layout, values)
        return None

    @cached_property
    def cycles(self) -> dict[str, Cycle]:
        """The hour, the weekday and the season, if the times resolve and span them."""
        time, found = self.variable.time, {}
        if time.per_second is None or len(time.labels) < 2 or time.labels.dtype.kind == "m":
            return {}
        span = apart(time.clock.max(keepdims=True), time.clock.min(keepdims=True))[0]
        days, step = (own / time.per_second / DAY for own in (span, time.step))
        if step < 0.9 and days >= 2:
            found["hour"] = Cycle("time.hour", 24, 12)
        if step < 2 and days >= 42 and time.labels.dtype != object:
            found["weekday"] = Cycle("time.day_of_week", 7, 3)
        if step < 100 and days >= 330:
            found["season"] = Cycle(
                "time.dayofyear", days_in_year(getattr(time.labels[0], "calendar", "")), 2
            )
        return found

    def signal_of_cycle(self, cycle: Cycle) -> Signal:
        if self.whole.feature is not None and self.whole.is_ragged:
            times = xr.DataArray(wall_times(self.variable.time.labels).to_numpy())
            parts = getattr(times.dt, cycle.label.removeprefix("time.")).values[self.steps]
        else:
            parts = self.pick(self.variable.numbers(cycle.label, "driver"))
        return Signal(self.layout, parts / cycle.length, True, cycle.most_waves)


Chosen = Sequence[tuple[LabelledVariable, Cells]]


def size_of(chosen: Chosen) -> tuple[int, int]:
    """How many planes these variables give, and about how many bytes those will hold."""
    n_planes = n_cells = 0
    for variable, features in chosen:
        n_features = len(variable.features)
        count = n_features if features is None else int(np.count_nonzero(features))
        one_series = variable.raw.size // max(variable.n_series, 1)
        n_cells += count * min(
            variable.raw.size // max(n_features, 1), max(_MOST_CELLS, one_series)
        )
        n_planes += count
    return n_planes, n_cells * _CELL_BYTES


def planes_of(container: LabelledContainer, chosen: Chosen) -> Iterator[Plane]:
    for variable, features in chosen:
        variable.time.require_order()
        variable.check_codes()
        parts = variable.by_feature()
        if not parts:
            raise ValueError(
                "On an irregular axis, a feature without a row is not known to be missing. Put the "
                "table on a regular grid with one column for each feature."
            )
        for place, label in enumerate(variable.features):
            if variable.raw.size and (features is None or features.ravel()[place]):
                yield Plane(
                    variable,
                    label,
                    parts[place],
                    container.many and (len(chosen) > 1 or not variable.is_ragged),
                )
