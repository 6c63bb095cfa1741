"""Tables as Datasets that can be saved, and their columns read back."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.containers.base import ROLES, flag_name
from xr_tsgap.gaps.containers.columns import key_index, places_in, values_of
from xr_tsgap.gaps.containers.table_keys import TableKeys
from xr_tsgap.gaps.containers.times.parsing import read_times


def saved_name(label: Hashable) -> str:
    """A slash would open a group in Zarr, and NetCDF refuses a name that starts with a sign."""
    text = ", ".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
    text = f"_{text}" if re.match(r"[^\w\x80-\U0010ffff]", text) else text
    return text.replace("/", "\N{DIVISION SLASH}")


def saved_column(
    saved: xr.DataArray, ours: xr.Dataset, run: Mapping[str, Any], keys: list[str]
) -> tuple[np.ndarray, bool]:
    """One run of a saved column in the rows of `ours`, and whether more than row numbers agree."""
    for name, label in run.items():
        saved = saved[saved[name].values == label]
    theirs = [name for name in saved.coords if name not in run]
    names = keys if keys and set(keys) <= set(theirs) else list(ours.coords)
    # An unnamed index has another name in an experiment, where it comes last.
    if len(names) == 1 and names[0] not in theirs:
        saved = saved.rename({theirs[-1]: names[0]})
    if set(names) <= set(saved.coords):
        held, wanted = (
            key_index(_as_saved(one[name].values) for name in names) for one in (saved, ours)
        )
        places = slice(None) if held.equals(wanted) else places_in(held, wanted)
        if places is not None:
            return saved.values[places], bool(keys) or ours[names[-1]].dtype.kind not in "iu"
    raise ValueError("The saved Dataset is not aligned with the data: their rows differ.")


def _as_saved(labels: np.ndarray) -> pd.Index:
    """Times with a zone are saved in UTC, unless they are still text."""
    times = read_times(pd.Index(labels))
    return times if getattr(times, "tz", None) is None else times.tz_convert(None)


def table_to_dataset(
    table: pd.DataFrame,
    flags: Mapping[str, pd.DataFrame],
    names: list[Hashable],
    keys: TableKeys,
    key_columns: list[Hashable],
) -> xr.Dataset:
    """A wide table runs along its time; any other along `row`, with its keys as coordinates."""
    wide = table.index.nlevels == 1 and not keys.names and not keys.strays.size
    dim = saved_name(keys.time_name or "time") if wide else "row"
    variables = {saved_name(name): _savable(dim, column) for name, column in table.items()}
    if len(variables) < table.columns.nunique():
        raise ValueError("Two columns would be saved under one name. Rename one of them.")
    for name in names:
        for role, flag in flags.items():
            cells = xr.Variable(dim, flag[name].to_numpy(), {"long_name": ROLES[role]})
            variables[flag_name(saved_name(name), role, variables)] = cells
    coords = {name: variables.pop(name) for name in map(saved_name, key_columns)}
    for level, name in enumerate(table.index.names):
        label = dim if wide and not key_columns else "index" if name is None else saved_name(name)
        while label in coords or label in variables:
            label += "_"
        coords[label] = _savable(dim, table.index.get_level_values(level))
    return xr.Dataset(variables, coords, table.attrs)


def _savable(dim: str, column: pd.Series | pd.Index) -> xr.Variable:
    """The column in a dtype that NetCDF and Zarr both hold."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return xr.Variable(dim, column.to_numpy())
    column = pd.Series(column, copy=False)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    values = values_of(column)
    if column.dtype.kind == "M" and column.dt.tz is not None:
        in_utc = column.dt.tz_convert("UTC").dt.tz_localize(None).to_numpy()
        return xr.Variable(dim, in_utc, {"time_zone": str(column.dt.tz)})
    if dtypes.is_extension(values) and dtypes.holds_numbers(values.dtype):
        whole = values.dtype.kind in "iu" and hasattr(values.dtype, "numpy_dtype")
        if whole:  # Refuses integers that a float would round.
            dtypes.as_float(
                values.to_numpy(values.dtype.numpy_dtype, na_value=0), exact_for=repr(column.name)
            )
        return xr.Variable(dim, dtypes.as_float(values))
    if column.dtype.kind in "OU" and not (len(column) and hasattr(values[0], "calendar")):
        return xr.Variable(dim, column.astype(str).where(column.notna(), "").to_numpy(object))
    return xr.Variable(dim, column.to_numpy())
