"""Find the time and the series of each row of a table."""

import unicodedata
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing, unknown
from xr_tsgap.gaps.containers.base import sorted_codes
from xr_tsgap.gaps.containers.time_axis import (
    TimeAxis,
    clock_of,
    is_dated,
    is_dated_text,
    is_text,
    read_times,
)
from xr_tsgap.gaps.kernels.ordering import first_stall, sort_rows

_MOST_TYPED_LABELS = 10_000
"""More keys than this are made by a program, and may well differ in case alone."""


def column_or_level(frame: pd.DataFrame, name: Hashable, kind: str) -> pd.Index | pd.Series:
    if name is not None and name in frame.columns:
        return frame[name]
    if name in frame.index.names:
        return frame.index.get_level_values(name)
    levels = [level for level in frame.index.names if level is not None]
    raise ValueError(unknown(kind, name, [*frame.columns, *levels]))


def _usual_time(frame: pd.DataFrame) -> Hashable:
    """The level or column that holds time; None stands for an unnamed index."""
    index = frame.index
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    if "time" in index.names:
        return "time"
    dated = [level.name for level in levels if is_dated(level) or is_dated_text(level)]
    if not dated and "time" in frame.columns:
        return "time"
    columns = [name for name, dtype in frame.dtypes.items() if dtype.kind in "MOU"]
    for test in (is_dated, is_dated_text):
        dated = dated or [name for name in columns if test(frame[name])]
    if len(dated) > 1:
        raise ValueError(f"{listing(dated)} all hold times. Choose one with time=.")
    if not dated and len(levels) > 1:
        raise ValueError(
            f"None of the index levels ({listing(index.names)}) is called 'time' or holds dates. "
            "Name the one that does with time=."
        )
    return dated[0] if dated else index.name


class TableKeys:
    """Cell `i` of a column is its row `rows[i]`; series `s` lies at `bounds[s]:bounds[s + 1]`.

    Tile that lack a time or a key are in no series, and are listed in `strays`.
    """

    def __init__(self, frame: pd.DataFrame, time: Hashable, sample: Sequence[Hashable] | None):
        if isinstance(frame.index, pd.MultiIndex) and None in frame.index.names:
            names = [f"level_{i}" if n is None else n for i, n in enumerate(frame.index.names)]
            frame = frame.rename_axis(names)
        self.time_name = _usual_time(frame) if time is None else time
        if sample is None:
            stacked = frame.index.nlevels > 1 and self.time_name in frame.index.names
            sample = [name for name in frame.index.names if stacked and name != self.time_name]
        if sample and self.time_name is None and frame.index.dtype.kind in "iu":
            raise ValueError(
                f"No column of this stacked table ({listing(frame.columns)}) is called 'time' or "
                "holds dates. Name the one that orders each series with time=."
            )
        if self.time_name in sample:
            raise ValueError(f"{self.time_name!r} is the time, so leave it out of sample=.")
        self.names = tuple(sorted(set(sample), key=str))
        self.times = read_times(
            pd.Index(column_or_level(frame, self.time_name, "time column"), copy=False)
        )
        self.codes, self.labels = {}, {}
        for name in self.names:
            self.codes[name], self.labels[name] = _key_codes(frame, name)
            _refuse_misspelled(name, self.labels[name])

        lacking = [self.times.isna()] if self.times.hasnans else []
        lacking += [codes < 0 for codes in self.codes.values() if codes.min(initial=0) < 0]
        self.strays = np.flatnonzero(np.any(lacking, axis=0)) if lacking else np.empty(0, int)
        kept = np.delete(np.arange(len(frame)), self.strays) if lacking else None
        self.rows, self.bounds, labels = self._sort(kept)
        self.time = TimeAxis(self.time_name or "index", labels, self.bounds)

    @cached_property
    def cells(self) -> np.ndarray:
        """The cell of each row, or -1 for a stray."""
        cells = np.full(len(self.times), -1)
        cells[self.rows] = np.arange(self.bounds[-1])
        return cells

    def _sort(self, kept: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray, pd.Index]:
        times = self.times if kept is None else self.times.take(kept)
        if not len(times):
            return kept, np.zeros(1, np.int64), times
        if not self.names and times.is_monotonic_increasing and times.is_unique:
            return kept, np.array([0, len(times)]), times
        series, counts = self.number_series(self.names, kept, len(times))
        bounds, clock = np.append(0, counts.cumsum()), clock_of(times)
        order = sort_rows(series, clock, bounds)
        if order is None:
            return kept, bounds, times
        rows = order if kept is None else kept[order]
        if (cell := first_stall(clock[order], bounds)) >= 0:
            self._refuse_duplicate(rows[cell])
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

    def _refuse_duplicate(self, row: int) -> None:
        key = ", ".join(f"{name}={self.labels[name][self.codes[name][row]]}" for name in self.names)
        raise ValueError(
            f"The time {self.times[row]} occurs more than once{' for ' + key if key else ''}. If "
            "the table stacks several series, name their key columns with sample=. Otherwise "
            "merge the duplicates first, with groupby(...).mean() or drop_duplicates."
        )


def _key_codes(frame: pd.DataFrame, name: Hashable) -> tuple[np.ndarray, pd.Index]:
    index = frame.index
    if isinstance(index, pd.MultiIndex) and name in index.names and name not in frame.columns:
        level = index.names.index(name)
        codes, labels = sorted_codes(index.levels[level])
        return np.append(codes, -1)[index.codes[level]], labels
    return sorted_codes(column_or_level(frame, name, "sample column"))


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
