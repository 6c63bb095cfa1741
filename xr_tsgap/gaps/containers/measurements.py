"""Which variables and columns are measurements, and so the default targets."""

import re
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.containers.times.parsing import calendar_part, is_dated_number, plain_name

COUNTER = "counter"

LARGEST_PARTS = {"year": 9999, "month": 12, "day": 31, "hour": 24, "minute": 59, "second": 60}
# Short names such as HR, min or mm are also those of measurements, so their values must fit too.
_SHORT_PARTS = {"yy": 9999, "mo": 12, "mon": 12, "dd": 31, "dy": 31, "hh": 24, "hr": 24}
_SHORT_PARTS |= {"min": 59, "mi": 59, "mn": 59, "sec": 60, "tag": 31, "dow": 7}
_TIME_WORDS = {"time", "date", "ts", "t", "epoch", "unix", "utc", "jd", "mjd", "hhmm", "mm"}
_TIME_WORDS |= {"year", "month", "week", "day", "hour", "minute", "elapsed", "millis"}
_OTHER_PARTS = {"week", "weekday", "dayofweek", "weekofyear", "quarter", "season"}
_TIME_NAME = re.compile(
    r"(unix|epoch|local|utc)?(timestamp.*|(time|date|datetime|epoch)(utc|local)?)"
)
_ID_WORDS = {"id", "uuid", "wmo", "wban", "usaf", "code"}
_KEY_WORDS = {"station", "site", "patient", "subject", "serial", "record", "row", "seq", "sequence"}
_KEY_WORDS |= {"idx", "index", "key", "sample", "nr", "num", "number", "no", "n", "step", "counter"}
_FLAG_WORD = re.compile(r"[a-z]?(qc|qa)\d*|.*(flags?|flg)\d*|.{3,}qc")
_WEAK_FLAG_WORDS = {"quality", "qual", "status", "qn", "qf", "valid"}
_RATED_WORDS = {"quality", "of", "sleep", "life", "air", "water", "diet", "care"}
_PLACE_WORDS = {"lat", "latitude", "lon", "long", "longitude", "elev", "elevation", "altitude"}
_CLOCK_WORDS = {"time", "t", "elapsed", "seconds", "millis"}
_UNIT_WORDS = {"in", "s", "sec", "secs", "ms", "us", "ns", "min", "minutes", "h", "hours", "days"}
_INSTRUMENT_WORDS = {"gauge", "meter", "sensor", "logger", "buoy", "well"}
_PERSON_WORDS = {"patient", "subject", "participant"}
_SERIES_WORDS = {"station", "site", "device", "series", *_INSTRUMENT_WORDS, *_PERSON_WORDS}
_LABEL_ENDING = re.compile("(id|name|no|nr|number|code)$")
_CF_FLAGS = ("flag_values", "flag_masks", "flag_meanings")

Sampler = Callable[[], tuple[np.ndarray, np.ndarray, pd.Index]]
"""Gives some values in time order, the number of each one's series, and their wall times."""


def is_time_name(name: Hashable) -> bool:
    return bool(_TIME_NAME.fullmatch(plain_name(name)))


def is_elapsed_time(name: Hashable, column: pd.Series) -> bool:
    """A clock such as `Time (s)`. A reaction time or a temperature `t` does not always rise."""
    words = set(_words(str(name)))
    is_named = bool(words & _CLOCK_WORDS) and words <= _CLOCK_WORDS | _UNIT_WORDS
    return (
        is_named
        and len(own := column.dropna()) >= 10
        and own.is_monotonic_increasing
        and own.is_unique
    )


def is_person_name(name: Hashable) -> bool:
    return plain_name(name).removesuffix("s").removesuffix("id") in _PERSON_WORDS


def is_series_key(name: Hashable, frame: pd.DataFrame) -> bool:
    """Whether a column says which station, person or the like a row belongs to."""
    plain = plain_name(name)
    stem = _LABEL_ENDING.sub("", plain)
    if stem not in _SERIES_WORDS and plain not in ("id", "uniqueid", "userid", "personid"):
        return False
    # Numbers under a bare `sensor` or `meter` may be its readings.
    is_key = stem != plain or stem not in _INSTRUMENT_WORDS
    column = frame[name]
    return column.dtype.kind not in "iuf" or bool(is_key and (column.dropna() % 1 == 0).all())


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_unix_time(name: Hashable, values: Any) -> bool:
    return _hint(str(name)) == "time?" and len(values) > 0 and values.min() > 3e8


@lru_cache(4096)
def _hint(name: str) -> str | None:
    """What a name suggests. A question mark leaves the last word to the values."""
    plain = plain_name(name)
    words = _words(name)
    if plain in _SHORT_PARTS:
        return "calendar part?"
    if calendar_part(name) or plain in _OTHER_PARTS:
        return "calendar part"
    if is_time_name(name):
        return "time"
    if name.startswith("Unnamed: "):  # This is read_csv's name for a saved index or a stray comma.
        return COUNTER + " from read_csv"
    if _ID_WORDS.intersection(words[:1] + words[-1:]) or plain.removesuffix("id") in _KEY_WORDS - {
        plain
    }:
        return "id?"
    if any(map(_FLAG_WORD.fullmatch, words)):
        return "flag?"
    is_outcome = _RATED_WORDS.issuperset(words) and not _WEAK_FLAG_WORDS.issuperset(words)
    if _WEAK_FLAG_WORDS.intersection(words) and not is_outcome:
        return "few flags?"
    if plain in _PLACE_WORDS:
        return "position?"
    if words and _KEY_WORDS.issuperset(words):
        return "key?"
    return (
        "time?" if _TIME_WORDS.intersection(words) else "static id?" * plain.endswith("id") or None
    )


def why_no_measurement(name: Hashable, may_count: bool, sample: Sampler) -> str | None:
    """What a numeric variable or column holds, if that is no measurement.

    Its values are read only if its name leaves a doubt, or if it `may_count` rows or days.
    """
    hint = _hint(str(name))
    if hint is not None and not hint.endswith("?"):
        return hint
    if hint is None and not may_count:
        return None
    found = sample()
    values, series, times = (part[~np.isnan(found[0])] for part in found)
    whole, distinct = bool((values % 1 == 0).all()), np.unique(values).size
    if hint == "flag?" and (whole or 0 <= values.min() <= values.max() <= 1):
        return "flag"
    if hint == "id?" and whole:
        return "id"
    if not values.size:
        return None
    steps = np.diff(values)[np.diff(series) == 0]
    static = steps.size > 0 and not steps.any()
    if hint == "position?" and static:
        return "position"
    if hint == "time?" and (reason := _follows_the_clock(values, series, times)):
        return reason
    if not whole:
        return None
    if hint == "few flags?" and distinct <= 12:
        return "flag"
    largest = _SHORT_PARTS.get(plain_name(name), -1)
    # Beside dates, a column `min` of many values is a minimum, unless it repeats their minutes.
    is_minimum = plain_name(name) == "min" and isinstance(times, pd.DatetimeIndex) and distinct > 4
    if 0 <= values.min() <= values.max() <= largest and not is_minimum:
        return "calendar part"
    if static and (hint == "key?" or distinct > 1 or (hint == "static id?" and values.any())):
        return "id"
    if all(is_dated_number(pd.Index([end]), 8) for end in (values.min(), values.max())):
        return "time"
    rising = steps.size >= (1 if hint == "key?" else 20) and (steps > 0).all()
    if rising and (hint == "key?" or (steps == 1).mean() >= 0.9):
        return COUNTER
    return "calendar part" if steps.size >= 20 and _is_a_part(values, times) else None


def _follows_the_clock(values: np.ndarray, series: np.ndarray, times: pd.Index) -> str | None:
    if _is_a_part(values, times):
        return "calendar part"
    if values.min() > 3e8 and (np.diff(values)[np.diff(series) == 0] > 0).all():
        return "time"
    in_step = isinstance(times, pd.DatetimeIndex) and values.size >= 20 and np.ptp(values) > 0
    if in_step and np.corrcoef(values, times.asi8 - float(times.asi8[0]))[0, 1] > 1 - 1e-6:
        return "time"
    return None


def _is_a_part(values: np.ndarray, times: pd.Index) -> bool:
    if not isinstance(times, pd.DatetimeIndex) or not values.any():
        return False
    names = ("year", "month", "day", "hour", "minute", "day_of_year", "day_of_week")
    parts = {name: np.asarray(getattr(times, name)) for name in names}
    hours = parts["hour"] + parts["minute"] / 60
    derived = [100 * parts["hour"] + parts["minute"], hours, parts["day_of_year"] + hours / 24]
    derived += [parts["day_of_week"] + 1, times.isocalendar()["week"].to_numpy(float)]
    return any(abs(values - part).max() < 0.01 for part in (*parts.values(), *derived))


def is_named_like_a_measurement(name: Hashable) -> bool:
    hint = _hint(str(name))
    return hint is None or (hint.endswith("?") and hint not in ("id?", "flag?"))


def why_not_by_metadata(
    name: Hashable, variable: xr.Variable, time: Hashable, bounds: set[str]
) -> str | None:
    """The same from a variable's dimensions, type and CF attributes."""
    attrs, standard = variable.attrs, str(variable.attrs.get("standard_name", ""))
    if name in bounds or str(name).endswith(("_bnds", "_bounds")):
        return "bounds"
    if time not in variable.dims:
        return "static"
    if standard.endswith("_flag") or variable.dtype.kind == "b" or set(_CF_FLAGS) & set(attrs):
        return "flag"
    if variable.dtype.kind in "mM" or standard == "time" or " since " in str(attrs.get("units")):
        return "time"
    if not dtypes.holds_numbers(variable.dtype):
        return "text"
    return "id" if "cf_role" in attrs else None


def keep_measurements(reasons: Mapping[Hashable, str | None]) -> list[Hashable]:
    """The names without a reason against them. Rising whole numbers count if there is no other."""
    names = [name for name, reason in reasons.items() if reason is None]
    return names or [name for name, reason in reasons.items() if reason == COUNTER]
