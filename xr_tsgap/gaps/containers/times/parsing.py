"""Labels and columns as times, wherever their meaning is beyond doubt."""

import contextlib
import datetime
import re
import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pandas.tseries.api import guess_datetime_format

from xr_tsgap._messages import listing

ISO_DATE = re.compile(r"\s*(1[5-9]|2\d)\d\d-(0[1-9]|1[0-2])(-\d\d([T ].*)?)?\s*")
_OTHER_DATE = re.compile(
    r"\s*(\d{4}([/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2}"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})([T ,].*)?\s*"
)
_ZONE = re.compile(r"(?<=:\d\d)(\.\d+)?\s*(Z|[+-]\d\d(:?\d\d)?)\s*$")
_DIGIT_DATE = re.compile(r"(18|19|20|21)\d\d([0-3]\d\d|(0[1-9]|1[0-2])([0-3]\d(\d\d){0,3})?)")
_SHORT_DATE = re.compile(r"\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,2}|(19|20)\d\d[0-5]\d")

CALENDAR_PARTS = {
    "year": ("year", "yr", "yyyy", "yy", "jahr"),
    "month": ("month", "mo", "mon", "monat"),
    "day": ("day", "dy", "dd", "dayofmonth"),
    "dayofyear": ("doy", "dayofyear", "jday", "yday", "julianday"),
    "hour": ("hour", "hr", "hh", "stunde"),
    "minute": ("minute", "min", "mi", "mn"),
    "second": ("second", "sec"),
}
_PART_OF = {name: part for part, names in CALENDAR_PARTS.items() for name in names}


def plain_name(name: Hashable) -> str:
    """A column's name in lower case, with letters and digits only."""
    return re.sub(r"[\W_]", "", str(name).lower())


def calendar_part(name: Hashable) -> str | None:
    return _PART_OF.get(plain_name(name))


def calendar_parts(names: Iterable[Hashable]) -> dict[str | None, Hashable]:
    """The name of each part. MM is the month if none came before it, and else the minute."""
    parts: dict[str | None, Hashable] = {}
    for name in names:
        either = "minute" if "month" in parts else "month"
        parts.setdefault(either if plain_name(name) == "mm" else calendar_part(name), name)
    return parts


def _first(labels: pd.Index | pd.Series) -> Any:
    """The first label that is not missing, looking no further than a few empty rows."""
    return next((label for label in labels.array[:100] if pd.isna(label) is not True), None)


def is_dated(labels: pd.Index | pd.Series) -> bool:
    """Whether these are dates, cftime dates, periods or time differences."""
    if labels.dtype == object and not isinstance(labels, pd.MultiIndex):
        first = _first(labels)
        return isinstance(first, (datetime.date, datetime.timedelta)) or hasattr(first, "calendar")
    return labels.dtype.kind in "mM" or isinstance(labels.dtype, pd.PeriodDtype)


def is_dated_text(labels: pd.Index | pd.Series) -> bool:
    first = _first(labels) if labels.dtype.kind in "OU" else None
    return isinstance(first, str) and is_date_like(first)


def is_date_like(text: str) -> bool:
    return bool(ISO_DATE.fullmatch(text) or _OTHER_DATE.fullmatch(text))


def is_dated_number(labels: pd.Index | pd.Series, least_digits: int = 6) -> bool:
    """Whether the first label reads as a date such as 202401 or 202401312330."""
    first = _first(labels) if labels.dtype.kind in "iufOU" else None
    digits = str(first).removesuffix(".0")
    return len(digits) >= least_digits and bool(_DIGIT_DATE.fullmatch(digits))


def is_text(labels: pd.Index) -> bool:
    if isinstance(labels, pd.CategoricalIndex) or labels.dtype.kind not in "OU":
        return False
    return pd.api.types.infer_dtype(labels, skipna=True) == "string"


def read_times(labels: pd.Index) -> pd.Index:
    """Labels in a type that sorts by time. Text that does not parse is left as it is."""
    if isinstance(labels, (pd.DatetimeIndex, pd.MultiIndex, xr.CFTimeIndex)):
        return labels
    if isinstance(labels, pd.CategoricalIndex):
        if labels.ordered and is_text(labels.categories):
            return labels
        labels = pd.Index(np.asarray(labels))
    if isinstance(labels.dtype, pd.ArrowDtype) and labels.dtype.kind in "mM":
        dated = labels.dtype.kind == "M"
        return pd.DatetimeIndex(labels) if dated else pd.TimedeltaIndex(labels)
    if labels.dtype == object:
        labels = labels.infer_objects()
    kind = labels.inferred_type if labels.dtype.kind in "OU" else None
    if kind in ("date", "datetime"):
        return pd.to_datetime(labels, utc=getattr(_first(labels), "tzinfo", None) is not None)
    if is_text(labels) and is_dated_text(labels):
        with contextlib.suppress(ValueError):
            return _from_text(labels.str.strip())
    elif not isinstance(labels, pd.RangeIndex):
        times = _from_digits(labels) if is_dated_number(labels) else labels
        return _from_short_digits(labels) if times.dtype.kind in "iu" else times
    return labels


def wall_times(labels: pd.Index) -> pd.Index:
    """What the clock showed, for the parts of a date. Text keeps its own offsets from UTC."""
    if is_text(labels) and is_dated_text(labels):
        labels = labels.str.replace(_ZONE, r"\1", regex=True)
    times = read_times(labels)
    times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    return times.tz_localize(None) if getattr(times, "tz", None) else times


def _from_text(labels: pd.Index) -> pd.Index:
    first = _first(labels)
    zone = _ZONE.search(first)
    if ISO_DATE.fullmatch(first):
        layouts = {"ISO8601"}
    else:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It warns when it has to swap day and month.
            orders = [False] if first[:4].isdigit() else [False, True]
            layouts = {guess_datetime_format(first, dayfirst=order) for order in orders} - {None}
    readings = []
    for layout in layouts:
        with contextlib.suppress(ValueError):
            readings.append(pd.to_datetime(labels, format=layout, utc=bool(zone)))
    if not readings or not readings[0].equals(readings[-1]):
        raise ValueError("Day and month could be either way round.")
    if zone and labels.dropna().str.endswith(zone[2]).all():
        return readings[0].tz_convert(pd.Timestamp(first).tz)
    return readings[0]


def _from_digits(labels: pd.Index) -> pd.Index:
    """Dates such as 2024013123. Other numbers, such as seconds since 1970, stay as they are."""
    numbers = pd.to_numeric(labels, errors="coerce").to_numpy(float, na_value=np.nan)
    n_digits = len(str(_first(labels)).removesuffix(".0"))
    parts = {"year": numbers // 10 ** (n_digits - 4)}
    if n_digits == 7:
        parts["dayofyear"] = numbers % 1000
    else:
        names = ("month", "day", "hour", "minute", "second")
        for name, behind in zip(names, range(n_digits - 6, -1, -2), strict=False):
            parts[name] = numbers // 10**behind % 100
    times = _assembled(parts)
    faulty = (times.isna() | (numbers % 1 > 0)) & ~labels.isna()
    if faulty.mean() > 0.02:
        return labels
    if faulty.any():
        raise ValueError(
            f"The times in {labels.name!r} are dates written as digits, but {labels[faulty][0]} "
            "is none. Correct or drop that row."
        )
    return times.rename(labels.name)


def _from_short_digits(labels: pd.Index) -> pd.Index:
    """Weeks such as 202452, or dates without their century. All must read so, or none does."""
    digits = str(_first(labels)) if len(labels) >= 20 and not labels.hasnans else ""
    if not _SHORT_DATE.fullmatch(digits) or np.unique(np.diff(labels.unique())).size == 1:
        return labels
    numbers, year_unit = np.asarray(labels, np.int64), 10 ** (len(digits) - 2)
    with contextlib.suppress(ValueError):
        if len(digits) == 6 and numbers.min() > 190000 and (numbers % 100 >= 52).any():
            return pd.to_datetime((labels * 10 + 1).astype(str), format="%G%V%u")
        centuries = np.where(numbers // year_unit < 69, 2000, 1900)
        times = _from_digits(pd.Index(numbers + centuries * year_unit, name=labels.name))
        return times if times.dtype.kind == "M" else labels
    return labels


def _assembled(parts: Mapping[str, np.ndarray]) -> pd.DatetimeIndex:
    """NaT where a part is missing or out of range. Hour 24 is the midnight that ends a day."""
    year, month, day = parts["year"], parts.get("month", 1), parts.get("day", 1)
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).view("M8[M]")
    first = months.astype("M8[D]")
    valid &= day <= ((months + np.timedelta64(1, "M")).astype("M8[D]") - first).view(np.int64)
    seconds = (day - 1) * 86400.0
    ranges = ("dayofyear", 1, 367, 86400), ("hour", 0, 24, 3600), ("minute", 0, 59, 60)
    for name, least, most, length in (*ranges, ("second", 0, 60, 1)):
        value = parts.get(name, least)
        valid &= (value >= least) & (value <= most)
        seconds = seconds + (value - least) * length
    offsets = np.where(valid, np.round(seconds * 1e3), 0).astype(np.int64).view("m8[ms]")
    return pd.DatetimeIndex(np.where(valid, first + offsets, np.datetime64("NaT", "ms")))


def join_columns(columns: Mapping[Hashable, pd.Series]) -> pd.Index:
    """One time for each row, from calendar parts or from a date and a time of day."""
    parts = {part: columns[name] for part, name in calendar_parts(columns).items()}
    if None not in parts and "year" in parts:
        numbers: dict[Any, np.ndarray] = {
            part: pd.to_numeric(column).to_numpy(float, na_value=np.nan)
            for part, column in parts.items()
        }
        if "dayofyear" in numbers and "day" in numbers:
            del numbers["dayofyear"]
        elif "dayofyear" in numbers:
            numbers.pop("month", None)
        times = _assembled(numbers)
        if (faulty := times.isna() & ~np.isnan(list(numbers.values())).any(axis=0)).any():
            row = {name: column.to_numpy()[faulty].tolist()[0] for name, column in columns.items()}
            raise ValueError(f"{row} is no date. Correct that row, or build the times yourself.")
        return times
    if len(columns) == 2:
        (_, day), (name, clock) = columns.items()
        dates = read_times(pd.Index(day))
        if isinstance(dates, pd.DatetimeIndex) and (part := calendar_part(name)) in (None, "hour"):
            if clock.dtype.kind not in "iuf":
                text = clock.astype(str).str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
                return dates + pd.to_timedelta(text.where(clock.notna())).array
            if part == "hour" and clock.max() <= 24:
                return dates + pd.to_timedelta(clock, "h").array
    raise ValueError(
        f"The columns {listing(columns)} do not make a time. List a year with its month, day, "
        "hour and so on, or a date and a time of day; or build one column with pandas.to_datetime."
    )


def advice_on_repeats(repeated: pd.Index, otherwise: str) -> str:
    """The remedy for times that occur twice. Those of one autumn night are two real hours."""
    if isinstance(repeated, pd.DatetimeIndex) and repeated.tz is None:
        in_season = repeated.month.isin([3, 4, 9, 10, 11])
        at_night = (repeated.day_of_week == 6) & (repeated.hour >= 1) & (repeated.hour <= 3)
        if (in_season & at_night).all():
            return (
                "These look like local times, of which an hour repeats when the clocks go back. "
                'Do not merge them: localize them, with tz_localize(zone, ambiguous="infer").'
            )
    return otherwise
