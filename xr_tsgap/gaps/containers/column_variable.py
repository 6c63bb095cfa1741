"""One column of a table."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.containers.base import sorted_codes
from xr_tsgap.gaps.containers.columns import values_of
from xr_tsgap.gaps.containers.table_keys import TableKeys
from xr_tsgap.gaps.containers.times.axis import TimeAxis
from xr_tsgap.gaps.containers.times.rulers import apart
from xr_tsgap.gaps.containers.variables import Blanked, LabelledVariable, Variable
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.memory import RaggedBackend
from xr_tsgap.gaps.patterns.base import Pattern

_MOST_PER_ROW, _FEW_CELLS = 20, 10**5


class Table(Protocol):
    """What a column needs of the table that holds it."""

    frame: pd.DataFrame
    table: TableKeys

    def find(self, label: Hashable, role: str) -> pd.Index | pd.Series: ...

    def arranged(self, label: Hashable, role: str) -> Any: ...

    @property
    def numeric_labels(self) -> Mapping[Hashable, Mapping[Any, Any]]: ...

    def match_rows(self, other: Any, wanted: Hashable, role: str) -> pd.Series: ...


@dataclass(eq=False, kw_only=True)
class Column(LabelledVariable):
    container: Table
    column: Any
    """The values in row order."""
    room: tuple[np.ndarray, np.ndarray] | None = None
    """Where its next gappy copy and mask are to go."""

    @property
    def keys(self) -> tuple[Hashable, ...]:
        return self.container.table.names

    @property
    def n_series(self) -> int:
        return self.time.bounds.size - 1

    @property
    def is_ragged(self) -> bool:
        return True

    def of_features(self, places: Sequence[int]) -> np.ndarray:
        return self.backend.per_cell(np.isin(self.pools, places), self.raw)

    def key_codes(self) -> dict[Hashable, tuple[pd.Index, np.ndarray]]:
        table = self.container.table
        rows = table.first_rows(slice(None))
        found = {name: (table.labels[name], table.codes[name][rows]) for name in self.keys}
        return found | ({} if table.features is None else {self.feature: table.features[::-1]})

    @property
    def coordinates(self) -> Mapping[Hashable, Mapping[Any, Any]]:
        return self.container.numeric_labels

    def coordinate(self, name: Hashable) -> np.ndarray:
        return np.asarray(self.numbers(name, "patch_size"), float)

    def keys_along(self, coordinates: Sequence[np.ndarray]) -> list[Hashable]:
        places, along = [self.at_series(own) for own in coordinates], []
        for key in self.keys if places else ():
            others = self.numbered([other for other in self.keys if other != key])
            columns = pd.DataFrame(np.stack(np.broadcast_arrays(others, *places), axis=1))
            if key != self.feature and len(columns.drop_duplicates()) > columns[0].nunique():
                along.append(key)
        # Keys that name the same places twice, such as an id and a name, fix each other.
        return along or [key for key in self.keys if key != self.feature and places]

    def at_series(self, cells: np.ndarray) -> np.ndarray:
        return cells[self.time.bounds[:-1]]

    def blank(self, injected: Cells, into: Any = None) -> Blanked:
        # Reordering one array of booleans is cheaper than reordering all three results.
        in_row_order = self if self.raw is self.column else replace(self, raw=self.column)
        room, self.room = self.room, None
        if room is not None and into is None:
            into = (lambda *_: room[0]), (lambda *_: room[1])
        return Variable.blank(in_row_order, self.for_container(injected), into)

    def for_container(self, cells: Any, stray: float = 0) -> Any:
        return self.container.table.in_row_order(cells, stray)

    def align(self, given: Any, role: str) -> tuple[Any, dtypes.Invalid]:
        container = self.container
        if isinstance(given, np.ndarray) and given.shape == (len(container.frame),):
            column = pd.Series(given, copy=False)
        elif isinstance(given, np.ndarray) and given.shape == container.frame.shape:
            column = pd.Series(given[:, container.frame.columns.get_loc(self.name)]).infer_objects()
        elif isinstance(given, (pd.Series, pd.DataFrame)):
            if isinstance(given, pd.DataFrame) and self.name not in given.columns:
                raise ValueError(f"{role} has no column {self.name!r}. Add it, or pass a Series.")
            column = container.match_rows(given, self.name, role)
        elif isinstance(given, Hashable):
            return container.arranged(given, role), dtypes.NOTHING_INVALID
        else:
            raise TypeError(
                f"{role} is a {type(given).__name__}; give a column label, or a Series or "
                "DataFrame on the same index."
            )
        return container.table.in_cell_order(values_of(column)), dtypes.NOTHING_INVALID

    def shared(self, names: Sequence[Hashable], pattern: Pattern) -> tuple[Any, ...]:
        table, clock = self.container.table, self.time.clock
        merged = [*names, self.feature] if "feature" in names else names
        others = [name for name in self.keys if name not in merged]
        if len(others) == len(self.keys):
            return (
                table.bounds,
                np.arange(clock.size),
                self.time.ticks if pattern.follows_time else None,
            )
        bounds, places, times = table.merged(others)
        strides = np.delete(np.diff(places), table.bounds[1:-1] - 1)
        interleaved = (
            strides.size >= 20 and (strides > 1).mean() > 0.5 and clock.size < 1.1 * times.size
        )
        if interleaved and pattern.needs_common_steps:
            raise ValueError(
                "The series that are to share outages have almost no timestamps in common. Round "
                'the times to one clock with dt.round, or use pattern="block" with a duration.'
            )
        ticks = apart(times, times.min(keepdims=True)) / self.time.step
        even = (np.delete(np.diff(ticks), bounds[1:-1] - 1) == 1).all()
        return bounds, places, ticks if pattern.follows_time and not even else None

    @property
    def features(self) -> list[Hashable]:
        found = self.container.table.features
        return [None] if found is None else found[1].tolist()

    def in_table(self, series_as_columns: bool) -> tuple[np.ndarray, np.ndarray]:
        if series_as_columns:
            rows = self.container.table.merged([])[1]
            n_cells = int(rows.max() + 1) * self.n_series
            if n_cells > max(_MOST_PER_ROW * rows.size, _FEW_CELLS):
                raise ValueError(
                    f"A transformer gets one column for each series, and these {self.n_series:,} "
                    "have hardly any times in common. Round the times to one clock, or pass a "
                    "function that builds the table."
                )
            return rows, self.backend.per_cell(np.arange(self.n_series), self.raw)
        return self._across_features()[1], self.backend.per_cell(self.pools, self.raw)

    def _across_features(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.container.table.merged([name for name in self.keys if name != self.feature])

    def by_feature(self) -> Sequence[Variable]:
        if self.feature is None or not self.raw.size:
            return [self]
        bounds, places, _ = self._across_features()
        if not self.time.expected.steps and len(self.features) * bounds[-1] > places.size:
            return []  # On an irregular axis an absent row is not known to be missing.
        planes = np.full((len(self.features), bounds[-1]), np.nan)
        planes[self.backend.per_cell(self.pools, self.raw), places] = self.values
        cells = np.empty(bounds[-1], np.int64)
        cells[places] = np.arange(places.size)
        time = TimeAxis(self.time.name, self.time.labels.take(cells), bounds, self.time.freq)
        shared: dict[str, Any] = {
            "backend": RaggedBackend(bounds),
            "time": time,
            "feature": None,
            "trusted": True,
        }
        return [replace(self, raw=plane, **shared) for plane in planes]

    def series_labels(self, ids: np.ndarray) -> dict[Hashable, pd.Index]:
        table = self.container.table
        rows = table.first_rows(ids)
        return {name: table.labels[name].take(table.codes[name][rows]) for name in self.keys}

    def grouping(self, by: Any) -> tuple[Hashable, Cells, pd.Index]:
        if isinstance(by, Hashable):
            by = pd.Series(self.container.find(by, "by"), copy=False).set_axis(
                self.container.frame.index
            )
        name = getattr(by, "name", None)
        name, values = "group" if name is None else name, self.align(by, "by")[0]
        if isinstance(values, pd.Categorical) and values.ordered:
            return name, values.codes, values.categories
        return (name, *sorted_codes(values))

    def locate(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.time.bounds[ids], self.time.bounds[ids + 1]

    def pick(self, cells: Cells, ids: np.ndarray) -> np.ndarray:
        return np.concatenate([cells[a:b] for a, b in zip(*self.locate(ids), strict=True)])
