"""DataFrames and Series, wide or stacked."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import listing
from xr_tsgap._threads import thread_map, threads_for
from xr_tsgap.gaps.containers import dtypes, measurements
from xr_tsgap.gaps.containers.base import LabelledContainer, Reading, free_name
from xr_tsgap.gaps.containers.codes import DeclaredCodes, without_codes
from xr_tsgap.gaps.containers.column_variable import Column
from xr_tsgap.gaps.containers.columns import (
    as_block,
    matching_rows,
    refuse_numbers_as_text,
    values_of,
)
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.table_keys import TableKeys, column_or_level
from xr_tsgap.gaps.containers.table_saving import saved_column, saved_name, table_to_dataset
from xr_tsgap.gaps.containers.times.parsing import wall_times
from xr_tsgap.gaps.containers.variables import LabelledVariable, Variable
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.memory import RaggedBackend


class TableContainer(LabelledContainer):
    def __init__(self, obj: pd.Series | pd.DataFrame, reading: Reading) -> None:
        self.obj, self.many = obj.copy(deep=False), isinstance(obj, pd.DataFrame)
        self.frame = self.obj if self.many else self.obj.to_frame(obj.name)
        columns, self.reading = self.frame.columns, reading
        if not columns.is_unique:
            repeated = listing(columns[columns.duplicated()].unique())
            raise ValueError(f"The column label {repeated} is not unique; rename the columns.")
        keyed = self.frame if self.many else self.frame.iloc[:, :0]
        sample = None if reading.sample is None else self.listed(reading.sample)
        self.table = table = TableKeys(keyed, reading, sample)
        self.time = table.time
        self.backend = RaggedBackend(table.bounds, table.features and table.features[0])
        self.key_columns = [n for n in (*table.time_names, *table.names) if n in keyed.columns]
        self.codes = DeclaredCodes(reading.na_values, columns)
        if self.codes:
            self._blank_codes()
        self._arranged: dict[Hashable, Any] = {}
        self._room: np.ndarray | None = None
        self.feature_name = free_name([*columns, *self.frame.index.names])

    def is_label(self, value: Any) -> bool:
        return isinstance(value, tuple) and value in self.frame.columns.tolist()

    def has_label(self, name: str) -> bool:
        return name in self.frame.index.names

    def _blank_codes(self) -> None:
        for place, name in enumerate(self.frame.columns):
            if name not in self.key_columns:
                column = self.frame[name]
                if (clean := without_codes(column, self.codes.of(name))) is not column:
                    self.frame.isetitem(place, clean)
        self.obj = self.frame if self.many else self.frame.iloc[:, 0].rename(self.obj.name)

    def find(self, label: Hashable, role: str) -> pd.Index | pd.Series:
        """A column or index level, or a part of the date such as "time.season"."""
        if label not in self.frame.columns and isinstance(label, str):
            name, _, part = label.rpartition(".")
            if label == "time" and label not in self.frame.index.names:
                return self.table.times.rename(label)
            if name in ("time", self.table.time_name):
                self.time.require_order()
                local = xr.DataArray(wall_times(self.table.written).to_numpy())
                if isinstance(
                    parts := getattr(getattr(local, "dt", None), part, None), xr.DataArray
                ):
                    return pd.Index(parts.values, name=part)
        return column_or_level(self.frame, label, f"label in {role}:")

    def arranged(self, label: Hashable, role: str) -> Any:
        """What `find` gives, in the order of the cells. All targets share one copy."""
        if label not in self._arranged:
            column = pd.Series(self.find(label, role), copy=False)
            self._arranged[label] = self.table.in_cell_order(values_of(column))
        return self._arranged[label]

    @cached_property
    def numeric_labels(self) -> Mapping[Hashable, Mapping[Any, Any]]:
        """The columns and keys that hold numbers, each with its attributes, which are none."""
        names = [name for name in (*self.frame.columns, *self.table.names) if name is not None]
        return {name: {} for name in names if dtypes.holds_numbers(self.find(name, "").dtype)}

    def match_rows(self, other: pd.Series | pd.DataFrame, wanted: Hashable, role: str) -> pd.Series:
        """A Series, or the `wanted` column of a table, in the data's row order."""
        places = matching_rows(self.frame, other, self.key_columns, role)
        column = other[wanted] if isinstance(other, pd.DataFrame) else other
        return column if places is None else column.take(places)

    def _measurements(self) -> list[Hashable]:
        self.passed = {
            name: self._why_not(name, dtype) for name, dtype in self.frame.dtypes.items()
        }
        return measurements.keep_measurements(self.passed)

    def _why_not(self, name: Hashable, dtype: Any) -> str | None:
        if name in self.table.time_names or dtype.kind in "mM":
            return "time"
        if name in self.key_columns:
            return "key"
        if dtype.kind == "b" or isinstance(dtype, pd.CategoricalDtype):
            return "flag" if dtype.kind == "b" else "category"
        if dtypes.holds_numbers(dtype) or dtypes.holds_numbers(values_of(self.frame[name]).dtype):
            return measurements.why_no_measurement(
                name, dtype.kind in "iu", partial(self._sample, name)
            )
        if measurements.is_named_like_a_measurement(name):
            refuse_numbers_as_text(name, self.frame[name])
        return "text"

    def _sample(self, name: Hashable) -> tuple[np.ndarray, np.ndarray, pd.Index]:
        cells, series, times = self._sampled_cells
        rows = cells if self.table.rows is None else self.table.rows[cells]
        return dtypes.as_float(values_of(self.frame[name].take(rows))), series, times

    @cached_property
    def _sampled_cells(self) -> tuple[np.ndarray, np.ndarray, pd.Index]:
        """Some stretches of cells, spread over the table."""
        count = self.table.bounds[-1]
        cells = np.unique(np.linspace(0, count - 50, 8, dtype=int)[:, None] + np.arange(50))
        cells = cells[(cells >= 0) & (cells < count)]
        breaks = (np.diff(cells, prepend=0) > 1) | np.isin(cells, self.table.bounds)
        series = breaks.cumsum()
        return cells, series, wall_times(self.time.labels.take(cells))

    def targets(
        self, target: Any, drivers: Sequence[Hashable] = ()
    ) -> list[tuple[LabelledVariable, Cells]]:
        known = self.frame.columns.tolist()
        usual = self._measurements if self.many else lambda: known
        self._refuse_features([*(() if target is None else self.listed(target)), *drivers])
        names = self.choose("column", target, drivers, known, usual)
        if not names:
            raise ValueError(
                f"None of the columns ({listing(known)}) holds measurements; time, keys, "
                "booleans and text do not count. Check how the table was read, or use target=."
            )
        reordered = 0 if self.table.rows is None else len(self.frame) * len(names)
        if (block := as_block(self.frame)) is not None:
            columns = dict(zip(known, block, strict=True))
        else:
            columns = {n: values_of(self.frame[n] if self.many else self.obj) for n in names}
        room = dict(zip(names, self.table.room_for([columns[name] for name in names]), strict=True))
        variables = thread_map(
            lambda name: self._variable(name, columns[name], room[name]),
            names,
            threads_for(reordered),
        )
        return [(variable, None) for variable in variables]

    def _refuse_features(self, labels: list[Any]) -> None:
        key = self.table.feature
        for label in labels if key in self.frame.columns else ():
            if label not in self.frame.columns and label in set(self.frame[key].unique()):
                raise ValueError(
                    f"{label!r} is a value of the column {key!r}, and target and driver name "
                    f"columns. To mask it alone, give missing_rate={{{label!r}: rate}}; to use it "
                    "as a driver, pivot the table."
                )

    def _variable(self, name: Hashable, raw: Any, room: np.ndarray | None) -> Column:
        if name in self.key_columns or (self.many and raw.dtype.kind in "mM"):
            raise ValueError(f"{name!r} is a time or key column, which is never masked.")
        dtypes.check_maskable(raw.dtype, dtypes.called(name))
        strays = self.table.strays
        if strays.size and (valued := pd.notna(raw[strays])).any():
            raise ValueError(
                f"Row {self.frame.index[strays[valued]].tolist()[0]} has a value in {name!r} but "
                "no time or sample key. Fill that in, or drop such rows with dropna(subset=...)."
            )
        return Column(
            name,
            self.table.in_cell_order(raw, room),
            self.backend,
            self.time,
            feature=self.table.feature,
            trusted=self.codes.of(name) == (),
            container=self,
            column=raw,
        )

    def expect_results(self, variables: list[Any]) -> None:
        """One block for each dtype, since NumPy asks for huge pages only from 4 MB up.

        A table of one float dtype gets room for all columns, so that pandas can take it as it is.
        """
        by_dtype: dict[np.dtype, list[Any]] = {}
        for variable in variables:
            by_dtype.setdefault(dtypes.working_dtype(variable.raw.dtype), []).append(variable)
        is_uniform = self.many and len(by_dtype) == 1 and set(self.frame.dtypes) == set(by_dtype)
        for dtype, own in by_dtype.items():
            names = self.frame.columns.tolist() if is_uniform else [one.name for one in own]
            block = np.empty((len(names), len(self.frame)), dtype)
            rows = dict(zip(names, block, strict=True))
            for variable, mask in zip(
                own, np.empty((len(own), len(self.frame)), bool), strict=True
            ):
                variable.room = rows[variable.name], mask
            self._room = block if is_uniform else None

    def stream(self, variable: Variable) -> tuple[str, ...]:
        return () if variable.name is None else (str(variable.name),)

    def _assemble(self, cells: Mapping[LabelledVariable, Any], runs: Runs, other: Any) -> Any:
        """Each run's table, with `other(column)` for the columns that are not in `cells`."""
        own = {variable.name: run_cells for variable, run_cells in cells.items()}
        names = self.frame.columns.tolist()
        rest = {name: other(self.frame[name]) for name in names if name not in own}
        tables = []
        for run in np.ndindex(*runs.shape):
            columns = {
                i: rest[name] if name in rest else own[name][run] if runs else own[name]
                for i, name in enumerate(names)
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
        room, self._room = self._room, None
        if room is not None and all(cells.base is room for cells in gappy.values()):
            targets = {variable.name for variable in gappy}
            for place, name in enumerate(self.frame.columns.tolist()):
                if name not in targets:
                    room[place] = self.frame.iloc[:, place]
            data = pd.DataFrame(room.T, self.frame.index, self.frame.columns, copy=False)
        else:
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
        except KeyError, TypeError, AttributeError:
            raise ValueError(
                f"There is no run {dict(labels)}. Keep the index levels {listing(labels)} as they "
                "are in sim.data."
            ) from None
        return obj

    def saved_as(
        self, saved: xr.Dataset, name: Hashable, run: Mapping[str, Any]
    ) -> tuple[Any, bool]:
        stored = saved.variables[name]
        if (key := (id(saved), *run.values())) not in self._saved_rows:
            ours = table_to_dataset(
                self.frame[self.key_columns], {}, [], self.table, self.key_columns
            )
            numbers = saved[name].copy(data=np.arange(stored.size).reshape(stored.shape))
            keys = list(map(saved_name, self.key_columns))
            self._saved_rows[key] = saved_column(numbers, ours, run, keys)
        rows, labelled = self._saved_rows[key]
        return pd.Series(stored.values[rows], self.frame.index), labelled

    @cached_property
    def _saved_rows(self) -> dict[Hashable, tuple[np.ndarray, bool]]:
        """By saved Dataset and run, where the table's rows lie. That holds for all columns."""
        return {}

    def to_dataset(self, data: Any, flags: Mapping[str, Any], names: list[Hashable]) -> xr.Dataset:
        if not self.many:
            names = ["data" if data.name is None else data.name]
            data, flags = (
                data.to_frame(names[0]),
                {r: f.to_frame(names[0]) for r, f in flags.items()},
            )
        return table_to_dataset(data, flags, names, self.table, self.key_columns)
