"""Which columns of a table hold its times and features, if the caller does not say."""

import re
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers.dimensions import usual_feature
from xr_tsgap.gaps.containers.measurements import (
    LARGEST_PARTS,
    is_elapsed_time,
    is_series_key,
    is_time_name,
    is_unix_time,
)
from xr_tsgap.gaps.containers.times.axis import TimeAxis
from xr_tsgap.gaps.containers.times.parsing import (
    calendar_part,
    calendar_parts,
    is_dated,
    is_dated_number,
    is_dated_text,
    plain_name,
    read_times,
)
from xr_tsgap.gaps.containers.times.rulers import apart


def usual_time(frame: pd.DataFrame) -> Any:
    """The level or column of the time, or the columns of its parts; None for an unnamed index."""
    index = frame.index
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    if "time" in index.names:
        return "time"
    dated = [level.name for level in levels if is_dated(level) or is_dated_text(level)]
    if not dated and len(levels) > 1 and "time" not in frame.columns:
        dated = [own.name for own in levels if is_time_name(own.name) and is_dated_number(own, 8)]
    if not dated and "time" in frame.columns and not _is_time_of_day(frame["time"]):
        return "time"
    if not dated and (len(levels) > 1 or not is_dated_number(index[:100], 8)):
        dated = _time_columns(frame) or [name for name in frame.columns if name == "time"]
    if len(dated) > 1:
        raise ValueError(
            f"{listing(dated)} all hold times. Choose one with time=, or list a date and its time "
            "of day."
        )
    if not dated and len(levels) > 1:
        raise ValueError(
            f"None of the index levels ({listing(index.names)}) is called 'time' or holds dates. "
            "Name the one that does with time=."
        )
    return dated[0] if dated else index.name


def repeats_time(index: Any, name: Hashable, time: Any) -> bool:
    """Whether a level is a second stamp, such as each interval's end, and so no series' key."""
    level = index.levels[index.names.index(name)]
    if time not in index.names or not (is_time_name(name) or is_dated(level)):
        return False
    ours, theirs = (index.codes[index.names.index(own)].astype(np.int64) for own in (name, time))
    pairs = len(pd.unique(theirs * (len(level) + 1) + ours))
    return pairs == len(pd.unique(ours)) == len(pd.unique(theirs))


def _time_columns(frame: pd.DataFrame) -> list[Any]:
    """By their type, else by their look, else by their name."""
    kinds = {name: dtype.kind for name, dtype in frame.dtypes.items()}
    others = [name for name, kind in kinds.items() if kind in "MOU"]
    for test in is_dated, is_dated_text:
        if found := [name for name in others if test(frame[name])]:
            return _with_time_of_day(frame, found)
    if frame.index.dtype.kind not in "iu":
        return []
    named = [name for name in kinds if is_time_name(name)]
    wholes = [name for name, kind in kinds.items() if kind in "iu" and not _is_id(name)]
    if found := named or [name for name in wholes if _all_dated(frame[name])]:
        return _with_time_of_day(frame, found)
    if found := [name for name in wholes if is_unix_time(name, frame[name].iloc[:100].dropna())]:
        return found
    parts = calendar_parts(name for name, kind in kinds.items() if kind in "iuf")
    parts.pop(None, None)
    # Short names such as HR and min may be measurements, so they must continue a date and fit it.
    for coarser, part in pairwise(["year", "month", "day", "hour", "minute", "second"]):
        follows = coarser in parts or (part == "hour" and "dayofyear" in parts)
        name = plain_name(parts.get(part, "day"))
        if len(name) <= 3 and name != "day" and not (follows and _fits(frame[parts[part]], part)):
            del parts[part]
    is_date = "year" in parts and {"month", "dayofyear"} & set(parts)
    if is_date:
        return [list(parts.values())]
    numbers = [name for name, kind in kinds.items() if kind in "iuf"]
    return [name for name in numbers if len(numbers) > 1 and is_elapsed_time(name, frame[name])][:1]


def _with_time_of_day(frame: pd.DataFrame, found: list[Any]) -> list[Any]:
    """A lone column of dates, together with the one that gives the time of day."""
    clocks = [n for n in frame if plain_name(n) == "time" and _is_time_of_day(frame[n])]
    dates = [name for name in found if name not in clocks]
    if len(dates) == 1 and not clocks and frame[dates[0]].iloc[:1000].duplicated().any():
        hours = (n for n in frame if calendar_part(n) == "hour" and frame[n].dtype.kind in "iuf")
        days = read_times(pd.Index(frame[dates[0]].iloc[:1000].dropna()))
        if isinstance(days, pd.DatetimeIndex) and days.is_normalized:
            clocks = [name for name in hours if _fits(frame[name], "hour")]
    return [[dates[0], clocks[0]]] if len(dates) == len(clocks) == 1 else found


def _is_time_of_day(column: pd.Series) -> bool:
    first = column.iloc[:100].dropna().iloc[:1].tolist() if column.dtype.kind in "OU" else []
    return any(re.fullmatch(r"\s*\d\d?:\d\d(:[\d.]+)?\s*", str(label)) for label in first)


def _fits(column: pd.Series, part: str) -> bool:
    values = column.dropna()
    return bool((values.between(0, LARGEST_PARTS[part]) & (values % 1 == 0)).all())


def _is_id(name: Hashable) -> bool:
    return plain_name(name).endswith("id")


def _all_dated(column: pd.Series) -> bool:
    return is_dated_number(column, 8) and is_dated(read_times(pd.Index(column.iloc[:1000])))


def refuse_unnamed_key(frame: pd.DataFrame, rows: np.ndarray | None, time: TimeAxis) -> None:
    """Stacked series whose times never coincide would pass for one. `rows` are in time order."""
    names = [
        name for name in frame.columns.tolist() if name != time.name and is_series_key(name, frame)
    ]
    if not names or not time.has_distances or time.ticks is None:  # Even steps are one clock.
        return
    for name in names:
        codes, labels = pd.factorize(frame[name])
        codes = codes if rows is None else codes[rows]
        changes = np.flatnonzero((np.diff(codes) != 0) & (np.minimum(codes[1:], codes[:-1]) >= 0))
        if not changes.size or len(labels) > codes.size / 5:
            continue
        # A sensor that replaces another goes on with its series, without a long pause.
        intervals = apart(time.clock[1:], time.clock[:-1])
        take_turns = changes.size > codes.size / 5
        lie_apart = changes.size < len(labels) and intervals[changes].sum() > intervals.sum() / 3
        if take_turns or lie_apart:
            raise ValueError(
                f"The rows seem to belong to {len(labels):,} series, told apart by {name!r}. Pass "
                f"sample={name!r}, or sample=[] if they are one series."
            )


def usual_feature_key(frame: pd.DataFrame, sample: Sequence[Hashable]) -> Hashable:
    """The key or column of text that is named like a dimension of features."""
    # In a wide table, a column `channel` is as likely to be a note on each row.
    texts = (
        n for n, dtype in frame.dtypes.items() if dtype.kind in "OU" and plain_name(n) != "channel"
    )
    return usual_feature([*sample, *texts])
