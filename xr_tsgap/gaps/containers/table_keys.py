"""Find the time and the series of each row of a table."""

import unicodedata
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing, unknown
from xr_tsgap._threads import thread_map, threads_for
from xr_tsgap.gaps.containers.base import Reading, sorted_codes
from xr_tsgap.gaps.containers.table_layout import (
    refuse_unnamed_key,
    repeats_time,
    usual_feature_key,
    usual_time,
)
from xr_tsgap.gaps.containers.times.axis import TimeAxis
from xr_tsgap.gaps.containers.times.parsing import (
    advice_on_repeats,
    calendar_part,
    is_text,
    join_columns,
    read_times,
)
from xr_tsgap.gaps.containers.times.rulers import clock_of
from xr_tsgap.gaps.kernels.ordering import first_stall, places_in, put, sort_rows, take

_MOST_TYPED_LABELS = 10_000
"""More keys than this are made by a program, and may well differ in case alone."""


class RepeatedTimeError(ValueError):
    pass


def column_or_level(frame: pd.DataFrame, name: Hashable, kind: str) -> pd.Index | pd.Series:
    if name is not None and name in frame.columns:
        return frame[name]
    if name in frame.index.names:
        return frame.index.get_level_values(name)
    levels = [level for level in frame.index.names if level is not None]
    raise ValueError(unknown(kind, name, [*frame.columns, *levels]))


class TableKeys:
    """Cell `i` of a column is its row `rows[i]`; series `s` lies at `bounds[s]:bounds[s + 1]`.

    Rows that lack a time or a key are in no series, and are listed in `strays`.
    """

    def __init__(self, frame: pd.DataFrame, reading: Reading, sample: Sequence[Hashable] | None):
        if isinstance(frame.index, pd.MultiIndex) and None in frame.index.names:
            names = [f"level_{i}" if n is None else n for i, n in enumerate(frame.index.names)]
            frame = frame.rename_axis(names)
        time = usual_time(frame) if reading.time is None else reading.time
        if time == "index" and time not in frame.columns and frame.index.nlevels == 1:
            time = frame.index.name
        try:
            self._read(frame, time, sample, reading)
        except RepeatedTimeError:
            # Calendar parts that were only guessed at may lack the finest, so keep to the rows.
            guessed = reading.time is None and isinstance(time, list) and calendar_part(time[0])
            if self.names or not guessed:
                raise
            self._read(frame, frame.index.name, sample, reading)
        if sample is None and not self.names and not isinstance(self.times, pd.RangeIndex):
            refuse_unnamed_key(frame, self.rows, self.time)

    def _read(
        self, frame: pd.DataFrame, time: Any, sample: Sequence[Hashable] | None, reading: Reading
    ) -> None:
        in_parts = isinstance(time, list) or (isinstance(time, tuple) and time not in frame.columns)
        self.time_names = list(time) if in_parts else [time]
        self.time_name = time if not in_parts else self.time_names[0] if len(time) == 1 else "time"
        if sample is None:
            levels = frame.index.names if frame.index.nlevels > 1 else []
            stacked = self.time_names[0] in levels
            sample = [name for name in levels if stacked and name not in self.time_names]
            sample = [name for name in sample if not repeats_time(frame.index, name, time)]
        self.feature = (
            usual_feature_key(frame, sample) if reading.feature is None else reading.feature
        )
        self.feature = None if self.feature is False else self.feature
        keys = {*sample} if self.feature is None else {*sample, self.feature}
        if keys and time is None and frame.index.dtype.kind in "iu" and reading.time is None:
            raise ValueError(
                f"No column of this stacked table ({listing(frame.columns)}) is called 'time' or "
                "holds dates. Name the one that orders each series with time=."
            )
        if both := keys.intersection(self.time_names):
            raise ValueError(
                f"{both.pop()!r} is the time, so leave it out of sample= and feature=."
            )
        self.names = tuple(sorted(keys, key=str))
        columns = {name: column_or_level(frame, name, "time column") for name in self.time_names}
        if len(columns) > 1:
            self.written = join_columns({name: pd.Series(own) for name, own in columns.items()})
        else:
            self.written = pd.Index(columns[self.time_name], copy=False)
        self.times = read_times(self.written)
        self.codes, self.labels = {}, {}
        for name in self.names:
            self.codes[name], self.labels[name] = _key_codes(frame, name)
            _refuse_misspelled(name, self.labels[name])

        lacking = [self.times.isna()] if self.times.hasnans else []
        lacking += [codes < 0 for codes in self.codes.values() if codes.min(initial=0) < 0]
        self.strays = np.flatnonzero(np.any(lacking, axis=0)) if lacking else np.empty(0, int)
        kept = np.delete(np.arange(len(frame)), self.strays) if lacking else None
        self.rows, self.bounds, labels = self._sort(kept)
        if self.rows is not None:  # Moving columns by each row's cell halves the cache misses.
            self._cell_of_row = places_in(self.rows, len(frame))
        self.features = self._features()
        features = self.features and self.features[0]
        self.time = TimeAxis(self.time_name or "index", labels, self.bounds, reading.freq, features)
        self._merged: dict[tuple[Hashable, ...], tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def room_for(self, columns: Sequence[Any]) -> Sequence[np.ndarray | None]:
        """For `in_cell_order`, the lines of one block, which gets huge pages if it is large."""
        kinds = {column.dtype for column in columns}
        if self.rows is None or len(kinds) > 1 or not isinstance(kind := kinds.pop(), np.dtype):
            return [None] * len(columns)
        return list(np.empty((len(columns), self.rows.size + 1), kind))

    def in_cell_order(self, column: Any, room: np.ndarray | None = None) -> Any:
        if self.rows is None:
            return column
        if not isinstance(column, np.ndarray):
            return column.take(self.rows)
        room = np.empty(self.rows.size + 1, column.dtype) if room is None else room
        put(column, self._cell_of_row, room)
        return room[:-1]

    def in_row_order(self, cells: np.ndarray, stray: float) -> np.ndarray:
        """The other way round, with `stray` in the rows of no series."""
        if self.rows is None:
            return cells
        cells = np.broadcast_to(cells, self.rows.shape)
        if self.strays.size:
            cells = np.append(cells, cells.dtype.type(stray))
        return take(cells, self._cell_of_row)

    def _sort(self, kept: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray, pd.Index]:
        times = self.times if kept is None else self.times.take(kept)
        if not len(times):
            return kept, np.zeros(1, np.int64), times
        if not self.names and times.is_monotonic_increasing and times.is_unique:
            return kept, np.array([0, len(times)]), times
        series, counts = self.number_series(self.names, kept, len(times))
        bounds, clock = np.append(0, counts.cumsum()), clock_of(times)
        if (found := sort_rows(series, clock, bounds)) is None:
            return kept, bounds, times
        order, ordered = found
        rows = order if kept is None else kept[order]
        if (cell := first_stall(ordered, bounds)) >= 0:
            same = (np.diff(series[order]) == 0) & (np.diff(ordered) == 0)
            self._refuse_duplicate(rows[cell], self.times[rows[1:][same]])
        if isinstance(times.dtype, np.dtype) and times.dtype.kind in "mM":
            return rows, bounds, pd.Index(ordered.view(times.dtype), name=times.name, copy=False)
        return rows, bounds, times.take(order)

    def number_series(
        self, names: Sequence[Hashable], rows: Any, n_rows: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Number the combinations of these keys in sorted order, and count the rows of each."""
        if not names:
            return np.zeros(n_rows, np.int64), np.array([n_rows])
        series = None
        for name in names:
            codes = self.codes[name] if rows is None else self.codes[name][rows]
            if series is not None:
                codes = pd.factorize(series * len(self.labels[name]) + codes, sort=True)[0]
            series = codes
        counts = np.bincount(codes)
        if counts.all():
            return codes, counts
        return (np.cumsum(counts > 0) - 1)[codes], counts[counts > 0]

    def merged(self, kept: Sequence[Hashable]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Series that agree in the `kept` keys as one: the bounds, each cell's place, the times."""
        if (key := tuple(kept)) not in self._merged:
            groups, counts = self.number_series(kept, self.rows, self.time.clock.size)
            moments, times = pd.factorize(self.time.clock, sort=True)
            places, steps = pd.factorize(groups * times.size + moments, sort=True)
            bounds = steps.searchsorted(np.arange(counts.size + 1) * times.size)
            self._merged[key] = bounds, places, times[steps % times.size]
        return self._merged[key]

    def _refuse_duplicate(self, row: int, repeated: pd.Index) -> None:
        key = ", ".join(f"{name}={self.labels[name][self.codes[name][row]]}" for name in self.names)
        advice = advice_on_repeats(
            repeated,
            "If the table stacks several series, name their keys with sample= or feature=. "
            "Otherwise merge the duplicates first, with groupby(...).mean() or drop_duplicates.",
        )
        raise RepeatedTimeError(
            f"The time {self.times[row]} occurs more than once{' for ' + key if key else ''}. "
            f"{advice}"
        )

    def first_rows(self, ids: Any) -> np.ndarray:
        """The row at which each of these series starts."""
        starts = self.bounds[:-1][ids]
        return starts if self.rows is None else self.rows[starts]

    def _features(self) -> tuple[np.ndarray, pd.Index] | None:
        """Each series' feature, and the labels of the features that occur."""
        if self.feature is None:
            return None
        used, codes = np.unique(
            self.codes[self.feature][self.first_rows(slice(None))], return_inverse=True
        )
        return codes, self.labels[self.feature].take(used)


def _key_codes(frame: pd.DataFrame, name: Hashable) -> tuple[np.ndarray, pd.Index]:
    index = frame.index
    if isinstance(index, pd.MultiIndex) and name in index.names and name not in frame.columns:
        level = index.names.index(name)
        codes, labels = sorted_codes(index.levels[level])
        return np.append(codes, -1)[index.codes[level]], labels
    column = column_or_level(frame, name, "sample column")
    if getattr(column.dtype, "storage", None) == "pyarrow" and threads_for(len(column)) > 1:
        return _codes_in_threads(column.array)
    return sorted_codes(column)


def _codes_in_threads(keys: Any) -> tuple[np.ndarray, pd.Index]:
    """`sorted_codes` for Arrow arrays, which are hashed without the GIL."""
    cuts = np.linspace(0, len(keys), threads_for(len(keys)) + 1, dtype=int)
    parts = list(thread_map(lambda cut: keys[slice(*cut)].factorize(), list(pairwise(cuts))))
    found = [pd.Index(own) for _, own in parts]
    places, labels = sorted_codes(found[0].append(found[1:]))
    tables = np.split(places, np.cumsum([len(own) for own in found[:-1]]))
    codes = np.empty(len(keys), np.int64)
    for (own, _), table, out in zip(parts, tables, np.split(codes, cuts[1:-1]), strict=True):
        np.append(table, -1).take(own, out=out, mode="wrap")
    return codes, labels


def _refuse_misspelled(name: Hashable, labels: pd.Index) -> None:
    """One station under two spellings would become two series with false gaps."""
    if len(labels) > _MOST_TYPED_LABELS or not is_text(labels):
        return
    seen: dict[str, str] = {}
    for label in labels:
        first = seen.setdefault(unicodedata.normalize("NFKC", label).strip().casefold(), label)
        if first != label:
            raise ValueError(
                f"{name!r} holds both {first!a} and {label!a}. If they are one series, spell them "
                "alike (str.strip, str.lower, str.normalize); if not, number the keys with "
                "pandas.factorize."
            )
