"""Labels of any usual type as JSON, and back."""

import datetime
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def write_label(label: Any) -> Any:
    if isinstance(label, datetime.timedelta | np.timedelta64):
        return {"duration": pd.Timedelta(label).isoformat()}
    if isinstance(label, np.number | np.bool_ | np.str_):
        label = label.item()
    if label is None or isinstance(label, str | int):
        return label
    if isinstance(label, float):
        return {"float": repr(label)}
    if isinstance(label, tuple | frozenset):
        kind = "tuple" if isinstance(label, tuple) else "frozenset"
        return {kind: [write_label(part) for part in label]}
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    if isinstance(label, datetime.datetime | np.datetime64):
        return {"timestamp": pd.Timestamp(label).isoformat()}
    if isinstance(label, datetime.date):
        return {"date": label.isoformat()}
    if isinstance(label, pd.Interval):
        return {"interval": [write_label(label.left), write_label(label.right), label.closed]}
    if isinstance(label, pd.Period):
        return {"period": [str(label.start_time), label.freqstr]}
    if hasattr(label, "calendar") and hasattr(label, "timetuple"):
        return {"cftime": [label.calendar, *label.timetuple()[:6], label.microsecond]}
    raise TypeError(
        f"The label {label!r} is a {type(label).__name__}, which JSON cannot hold; "
        "use text, numbers, dates or tuples as labels."
    )


def read_label(saved: Any) -> Hashable:
    if not isinstance(saved, dict):
        return saved
    ((kind, value),) = saved.items()
    readers: dict[str, Any] = {
        "float": float,
        "tuple": lambda parts: tuple(map(read_label, parts)),
        "frozenset": lambda parts: frozenset(map(read_label, parts)),
        "bytes": bytes.fromhex,
        "timestamp": pd.Timestamp,
        "date": datetime.date.fromisoformat,
        "duration": pd.Timedelta,
        "interval": lambda parts: pd.Interval(*map(read_label, parts)),
        "period": lambda parts: pd.Period(*parts),
        "cftime": lambda parts: _date_type(parts[0])(*parts[1:]),
    }
    return readers[kind](value)


def _date_type(calendar: str) -> type:
    return type(xr.date_range("2000", periods=1, calendar=calendar, use_cftime=True)[0])
