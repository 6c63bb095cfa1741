"""DataFrames and Series, wide or stacked."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import listing
from xr_tsgap._threads import thread_map, threads_for
from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.containers.base import (
    LabelledContainer,
    LabelledVariable,
    Variable,
    free_name,
    sorted_codes,
)
from xr_tsgap.gaps.containers.columns import (
    refuse_numbers_as_text,
    same_labels,
    table_to_dataset,
    values_of,
)
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.table_keys import TableKeys, column_or_level
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.memory import RaggedBackend
from xr_tsgap.gaps.patterns.base import Pattern


@dataclass(eq=False, kw_only=True)
class Column(LabelledVariable):
    container: "TableContainer"
    column: Any
    """The values in row order."""

    @property
    def keys(self) -> tuple[Hashable, ...]:
        return self.container.table.names

    @property
    def n_series(self) -> int:
        return self.time.bounds.size - 1

    def blank(self, injected: Cells) -> tuple[Any, Any, Any]:
        # Reordering one array of booleans is cheaper than reordering all three results.
        in_row_order = self if self.raw is self.column else replace(self, raw=self.column)
        return Variable.blank(in_row_order, self.for_container(injected))

    def for_container(self, cells: Any) -> Any:
        table = self.container.table
        if table.rows is None:
            return cells
        return (np.append(cells, cells.dtype.type(0)) if table.strays.size else cells).take(
            table.cells
        )

    def align(self, given: Any, role: str) -> tuple[Any, tuple[Any, ...]]:
        container = self.container
        if isinstance(given, np.ndarray) and given.shape == (len(container.frame),):
            column = pd.Series(given, copy=False)
        elif isinstance(given, (pd.Series, pd.DataFrame)):
            if isinstance(given, pd.DataFrame) and self.name not in given.columns:
                raise ValueError(f"{role} has no column {self.name!r}. Add it, or pass a Series.")
            column = container.match_rows(given, self.name, role)
        elif isinstance(given, Hashable):
            return container.arranged(given, role), ()
        else:
            raise TypeError(
                f"{role} is a {type(given).__name__}; give a column label, or a Series or "
                "DataFrame on the same index."
            )
        return container.arrange(values_of(column)), ()

    def shared(self, names: Sequence[Hashable], pattern: Pattern) -> tuple[Any, ...]:
        table, clock = self.container.table, self.time.clock
        others = [name for name in self.keys if name not in names]
        if len(others) == len(self.keys):
            return (
                table.bounds,
                np.arange(clock.size),
                self.time.ticks if pattern.follows_time else None,
            )
        groups, counts = table.number_series(others, table.rows, clock.size)
        moments, times = pd.factorize(clock, sort=True)
        places, steps = pd.factorize(groups * times.size + moments, sort=True)
        bounds = steps.searchsorted(np.arange(counts.size + 1) * times.size)
        strides = np.delete(np.diff(places), table.bounds[1:-1] - 1)
        interleaved = (
            strides.size >= 20 and (strides > 1).mean() > 0.5 and clock.size < 1.1 * steps.size
        )
        if interleaved and pattern.needs_common_steps:
            raise ValueError(
                "The series that are to share outages have almost no timestamps in common. Round "
                'the times to one clock with dt.round, or use pattern="block" with a duration.'
            )
        ticks = (times[steps % times.size] - times[0]) / self.time.step
        even = (np.delete(np.diff(ticks), bounds[1:-1] - 1) == 1).all()
        return bounds, places, ticks if pattern.follows_time and not even else None

    def series_labels(self, ids: np.ndarray) -> dict[Hashable, pd.Index]:
        table = self.container.table
        rows = table.bounds[ids] if table.rows is None else table.rows[table.bounds[ids]]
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


class TableContainer(LabelledContainer):
    def __init__(self, obj: pd.Series | pd.DataFrame, time: Hashable, sample: Any):
        self.reading = {"time": time, "sample": sample}
        self.obj, self.many = obj.copy(deep=False), isinstance(obj, pd.DataFrame)
        self.frame = self.obj if self.many else self.obj.to_frame(obj.name)
        columns = self.frame.columns
        if not columns.is_unique:
            repeated = listing(columns[columns.duplicated()].unique())
            raise ValueError(f"The column label {repeated} is not unique; rename the columns.")
        keyed = self.frame if self.many else self.frame.iloc[:, :0]
        self.table = TableKeys(keyed, time, None if sample is None else self.listed(sample))
        self.time, self.backend = self.table.time, RaggedBackend(self.table.bounds)
        self.key_columns = [
            n for n in (self.table.time_name, *self.table.names) if n in keyed.columns
        ]
        self._arranged: dict[Hashable, Any] = {}
        self.feature_name = free_name([*columns, *self.frame.index.names])

    def is_label(self, value: Any) -> bool:
        return isinstance(value, tuple) and value in self.frame.columns.tolist()

    def has_label(self, name: str) -> bool:
        return name in self.frame.index.names

    def find(self, label: Hashable, role: str) -> pd.Index | pd.Series:
        """A column or index level, or a part of the date such as "time.season"."""
        if label not in self.frame.columns and isinstance(label, str):
            name, _, part = label.rpartition(".")
            times = self.table.times
            if label == "time" and label not in self.frame.index.names:
                return times.rename(label)
            if name in ("time", self.table.time_name):
                times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
                local = times.tz_localize(None) if getattr(times, "tz", None) else times
                parts = getattr(getattr(xr.DataArray(local.to_numpy()), "dt", None), part, None)
                if isinstance(parts, xr.DataArray):
                    return pd.Index(parts.values, name=part)
        return column_or_level(self.frame, label, f"label in {role}:")

    def arranged(self, label: Hashable, role: str) -> Any:
        """What `find` gives, in the order of the cells. All targets share one copy."""
        if label not in self._arranged:
            column = pd.Series(self.find(label, role), copy=False)
            self._arranged[label] = self.arrange(values_of(column))
        return self._arranged[label]

    def match_rows(self, other: pd.Series | pd.DataFrame, wanted: Hashable, role: str) -> pd.Series:
        """A Series, or the `wanted` column of a table, in the data's row order."""
        index, places = self.frame.index, None
        if not other.index.equals(index):
            same_size = other.index.is_unique and index.is_unique and len(other) == len(index)
            if not same_size or ((places := other.index.get_indexer(index)) < 0).any():
                raise ValueError(
                    f"{role} is not aligned with the data: their row labels differ. Keep the "
                    "data's index, or match it with reindex."
                )

        def in_order(column: pd.Series) -> pd.Series:
            return column if places is None else column.take(places)

        for name in self.key_columns:
            theirs = other.get(name) if isinstance(other, pd.DataFrame) else None
            if theirs is not None and not same_labels(in_order(theirs), self.frame[name]):
                raise ValueError(
                    f"{role} is not aligned with the data: column {name!r} differs on the same "
                    "index. Do not reset the index after sorting."
                )
        return in_order(other[wanted] if isinstance(other, pd.DataFrame) else other)

    def arrange(self, column: Any) -> Any:
        return column if self.table.rows is None else column.take(self.table.rows)

    def _measurements(self) -> list[Hashable]:
        names = []
        for name, dtype in self.frame.dtypes.items():
            if (
                name in self.key_columns
                or dtype.kind in "bmM"
                or isinstance(dtype, pd.CategoricalDtype)
            ):
                continue
            # This is read_csv's name for a saved index or a stray comma.
            if str(name).startswith("Unnamed: "):
                continue
            if dtypes.holds_numbers(dtype) or dtypes.holds_numbers(
                values_of(self.frame[name]).dtype
            ):
                names.append(name)
            else:
                refuse_numbers_as_text(name, self.frame[name])
        return names

    def targets(
        self, target: Any, drivers: Sequence[Hashable] = ()
    ) -> list[tuple[LabelledVariable, Cells]]:
        known = list(self.frame.columns)
        usual = self._measurements if self.many else lambda: known
        names = self.choose("column", target, drivers, known, usual)
        if not names:
            raise ValueError(
                f"None of the columns ({listing(known)}) holds measurements; time, keys, "
                "booleans and text do not count. Check how the table was read, or use target=."
            )
        reordered = 0 if self.table.rows is None else len(self.frame) * len(names)
        columns = [(name, self.frame[name] if self.many else self.obj) for name in names]
        variables = thread_map(
            lambda named: self._variable(*named), columns, threads_for(reordered)
        )
        return [(variable, None) for variable in variables]

    def _variable(self, name: Hashable, column: pd.Series) -> Column:
        if name in self.key_columns or (self.many and column.dtype.kind in "mM"):
            raise ValueError(f"{name!r} is a time or key column, which is never masked.")
        raw, strays = values_of(column), self.table.strays
        dtypes.check_maskable(raw.dtype, dtypes.called(name))
        if strays.size and (valued := column.iloc[strays].notna()).any():
            raise ValueError(
                f"Row {valued.idxmax()} has a value in {name!r} but no time or sample key. Fill "
                "that in, or drop such rows with dropna(subset=...)."
            )
        return Column(name, self.arrange(raw), self.backend, self.time, container=self, column=raw)

    def expect_results(self, variables: list[LabelledVariable]) -> None:
        kinds = Counter(dtypes.working_dtype(variable.raw.dtype) for variable in variables)
        for dtype, count in [*kinds.items(), (np.dtype(bool), 2 * len(variables))]:
            self.backend.reserve(count, len(self.frame), dtype)

    def stream(self, variable: Variable) -> tuple[str, ...]:
        return () if variable.name is None else (str(variable.name),)

    def _assemble(self, cells: Mapping[LabelledVariable, Any], runs: Runs, other: Any) -> Any:
        """Each run's table, with `other(column)` for the columns that are not in `cells`."""
        own = {variable.name: run_cells for variable, run_cells in cells.items()}
        rest = {name: other(self.frame[name]) for name in self.frame.columns if name not in own}
        tables = []
        for run in np.ndindex(*runs.shape):
            columns = {
                i: rest[name] if name in rest else own[name][run] if runs else own[name]
                for i, name in enumerate(self.frame.columns)
            }
            table = pd.DataFrame(columns, self.frame.index, copy=False)
            table.columns = self.frame.columns
            tables.append(table if self.many else table.iloc[:, 0].rename(self.obj.name))
        if not runs:
            return tables[0]
        labels = pd.MultiIndex.from_product(list(runs.values()))
        keys = labels if len(runs) > 1 else labels.get_level_values(0)
        return pd.concat(tables, keys=keys, names=[*runs, *self.frame.index.names])

    def with_gaps(self, gappy: Mapping[LabelledVariable, Any], runs: Runs) -> Any:
        data = self._assemble(gappy, runs, pd.Series.copy)
        data.attrs = dict(self.obj.attrs)
        return data

    def annotation(self, cells: Mapping[LabelledVariable, Any], runs: Runs, role: str) -> Any:
        if role == "mask":
            return self._assemble(cells, runs, pd.Series.notna)
        dtype = bool if role == "injected" else float
        return self._assemble(cells, runs, lambda column: np.zeros(len(column), dtype))

    def select_run(self, obj: Any, labels: Mapping[str, Any]) -> Any:
        try:
            for level, label in labels.items():
                obj = obj.xs(label, level=level)
        except (KeyError, TypeError, AttributeError):
            raise ValueError(
                f"There is no run {dict(labels)}. Keep the index levels {listing(labels)} as they "
                "are in sim.data."
            ) from None
        return obj

    def to_dataset(self, data: Any, flags: Mapping[str, Any], names: list[Hashable]) -> xr.Dataset:
        if not self.many:
            names = ["data" if data.name is None else data.name]
            data, flags = (
                data.to_frame(names[0]),
                {r: f.to_frame(names[0]) for r, f in flags.items()},
            )
        return table_to_dataset(data, flags, names, self.table, self.key_columns)
