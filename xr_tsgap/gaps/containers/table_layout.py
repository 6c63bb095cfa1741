"""Which columns of a table hold its times and features, if the caller does not say."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers.measurements import is_time_name
from xr_tsgap.gaps.containers.times.parsing import (
    calendar_part,
    is_dated,
    is_dated_number,
    is_dated_text,
    plain_name,
    read_times,
)

_FEATURE_NAMES = ("feature", "variable", "parameter")


def usual_time(frame: pd.DataFrame) -> Any:
    """The level or column of the time, or the columns of its parts; None for an unnamed index."""
    index = frame.index
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    if "time" in index.names:
        return "time"
    dated = [level.name for level in levels if is_dated(level) or is_dated_text(level)]
    if not dated and "time" in frame.columns:
        return "time"
    if not dated and (len(levels) > 1 or not is_dated_number(index[:100], 8)):
        dated = _time_columns(frame)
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


def _time_columns(frame: pd.DataFrame) -> list[Any]:
    """By their type, else by their look, else by their name."""
    kinds = {name: dtype.kind for name, dtype in frame.dtypes.items()}
    others = [name for name, kind in kinds.items() if kind in "MOU"]
    for test in is_dated, is_dated_text:
        if found := [name for name in others if test(frame[name])]:
            clocks = [n for n in others if plain_name(n) == "time" and n not in found]
            return [[found[0], clocks[0]]] if len(found) == len(clocks) == 1 else found
    if frame.index.dtype.kind not in "iu":
        return []
    named = [name for name in kinds if is_time_name(name)]
    wholes = (name for name, kind in kinds.items() if kind in "iu" and not _is_id(name))
    if found := named or [name for name in wholes if _all_dated(frame[name])]:
        return found
    # Short names such as HR and min may be measurements, and are not guessed at.
    spelled_out = (n for n in kinds if len(str(n)) > 3 or plain_name(n) in ("day", "doy"))
    parts = {calendar_part(name): name for name in spelled_out if kinds[name] in "iuf"}
    parts.pop(None, None)
    return [list(parts.values())] if "year" in parts and {"month", "dayofyear"} & set(parts) else []


def _is_id(name: Hashable) -> bool:
    return plain_name(name).endswith("id")


def _all_dated(column: pd.Series) -> bool:
    return is_dated_number(column, 8) and is_dated(read_times(pd.Index(column.iloc[:1000])))


def usual_feature(frame: pd.DataFrame, sample: Sequence[Hashable]) -> Hashable:
    """A key, or a column of text, that is called feature, variable or parameter."""
    texts = (name for name, dtype in frame.dtypes.items() if dtype.kind in "OU")
    return next((name for name in (*sample, *texts) if str(name).lower() in _FEATURE_NAMES), None)
