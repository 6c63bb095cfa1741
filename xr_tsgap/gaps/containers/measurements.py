"""Which variables and columns are measurements, and so the default targets."""

import re
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.containers.times.parsing import calendar_part, is_dated_number, plain_name

COUNTER = "counter"

# Short names such as HR, min or MM are also those of measurements, so their values must fit too.
_SHORT_PARTS = {"yy": 99, "mo": 12, "mon": 12, "mm": 12, "dd": 31, "dy": 31, "hh": 24, "hr": 24}
_SHORT_PARTS |= {"min": 59, "mi": 59, "sec": 60, "tag": 31, "dow": 7}
_OTHER_PARTS = {"week", "weekday", "dayofweek", "weekofyear", "quarter", "season"}
_TIME_NAME = re.compile(
    r"(unix|epoch|local|utc)?(timestamp.*|(time|date|datetime|epoch)(utc|local)?)"
)
_ID_WORDS = {"id", "uuid", "idx", "wmo", "wban", "usaf", "code"}
_KEY_WORDS = {"station", "site", "patient", "subject", "serial", "record", "row", "seq", "sequence"}
_KEY_WORDS |= {"index", "key", "sample", "nr", "num", "number", "no", "n", "step", "counter"}
_FLAG_WORD = re.compile(r"[a-z]?(qc|qa)\d*|.*(flags?|flg)\d*|.{3,}qc")
_WEAK_FLAG_WORDS = {"quality", "qual", "status", "qn", "qf", "valid"}
_PLACE_WORDS = {"lat", "latitude", "lon", "long", "longitude", "elev", "elevation", "altitude"}
_CF_FLAGS = ("flag_values", "flag_masks", "flag_meanings")

Sampler = Callable[[], tuple[np.ndarray, np.ndarray, pd.Index] | None]
"""Gives some values in time order, the number of each one's series, and their wall times."""


def is_time_name(name: Hashable) -> bool:
    return bool(_TIME_NAME.fullmatch(plain_name(name)))


@lru_cache(4096)
def _hint(name: str) -> str | None:
    """What a name suggests. A question mark leaves the last word to the values."""
    plain = plain_name(name)
    words = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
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
        return "id"
    if any(map(_FLAG_WORD.fullmatch, words)):
        return "flag?"
    if _WEAK_FLAG_WORDS.intersection(words):
        return "few flags?"
    if plain in _PLACE_WORDS:
        return "position?"
    return "key?" if words and _KEY_WORDS.issuperset(words) else None


def why_no_measurement(name: Hashable, dtype: np.dtype, sample: Sampler) -> str | None:
    """What a numeric variable or column holds, if that is no measurement."""
    hint = _hint(str(name))
    if hint is not None and not hint.endswith("?"):
        return hint
    if hint is None and dtype.kind not in "iu":
        return None
    if (found := sample()) is None:  # It is lazy, so its name must do.
        return "flag" if hint == "flag?" else None
    values, series, times = (part[~np.isnan(found[0])] for part in found)
    whole, distinct = bool((values % 1 == 0).all()), np.unique(values).size
    if hint == "flag?" and (whole or 0 <= values.min() <= values.max() <= 1):
        return "flag"
    if not values.size:
        return None
    steps = np.diff(values)[np.diff(series) == 0]
    static = steps.size > 0 and not steps.any()
    if hint == "position?" and static:
        return "position"
    if not whole:
        return None
    if hint == "few flags?" and distinct <= 12:
        return "flag"
    if (
        hint == "calendar part?"
        and 0 <= values.min() <= values.max() <= _SHORT_PARTS[plain_name(name)]
    ):
        return "calendar part"
    if static and (hint == "key?" or distinct > 1):
        return "id"
    return _by_its_values(values, steps, times, named_like_a_key=hint == "key?")


def _by_its_values(
    values: np.ndarray, steps: np.ndarray, times: pd.Index, named_like_a_key: bool
) -> str | None:
    if all(is_dated_number(pd.Index([end]), 8) for end in (values.min(), values.max())):
        return "time"
    rising = steps.size >= (1 if named_like_a_key else 20) and (steps > 0).all()
    if rising and (named_like_a_key or (steps == 1).mean() >= 0.5):
        return COUNTER
    if steps.size >= 20 and isinstance(times, pd.DatetimeIndex):
        parts = ("year", "month", "day", "hour", "minute", "day_of_year", "day_of_week")
        if values.any() and any((values == getattr(times, part)).all() for part in parts):
            return "calendar part"
    return None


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
