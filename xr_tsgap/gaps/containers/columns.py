"""pandas columns as arrays to work on, and as variables to save."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.containers.base import ROLES, flag_name
from xr_tsgap.gaps.containers.table_keys import TableKeys
from xr_tsgap.gaps.containers.time_axis import read_times

_NUMBER = re.compile(r"\s*[-+\u2212]?(\d[\d\s,.']*|[.,]\d+)([eE][-+]?\d+)?\s*")
_NUMERIC_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal")


def values_of(column: pd.Series) -> Any:
    """The column's own array. Python numbers in an object column count as floats."""
    if column.dtype == object and pd.api.types.infer_dtype(column) in _NUMERIC_OBJECTS:
        return column.to_numpy(np.float64, na_value=np.nan)
    return column.array if dtypes.is_extension(column) else column.to_numpy()


def same_labels(first: pd.Series, second: pd.Series) -> bool:
    """Whether two key columns agree, even if one has been parsed or converted."""
    if first.dtype == second.dtype:
        return first.equals(second)
    both = (read_times(pd.Index(column.dropna())).astype(object) for column in (first, second))
    return first.isna().equals(second.isna()) and next(both).equals(next(both))


def refuse_numbers_as_text(name: Hashable, column: pd.Series) -> None:
    """Passing such a column through as text would silently leave a measurement without gaps."""
    texts = [str(text) for text in column.iloc[:: len(column) // 200 + 1].dropna()]
    numbers = [text for text in texts if _NUMBER.fullmatch(text) and text.count(".") < 2]
    is_identifier = all(text.isdigit() for text in numbers)
    if 2 * len(numbers) >= max(len(texts), 1) and not (
        is_identifier and len(numbers) == len(texts)
    ):
        unread = column[pd.to_numeric(column, errors="coerce").isna()].dropna()
        example = str(unread.iloc[0]) if len(unread) else numbers[0]
        raise TypeError(
            f"Column {name!r} holds numbers as text, among them {example!r}. Read it as numbers "
            "(see decimal=, thousands= and na_values= of read_csv), or list the columns to use "
            "in target=."
        )


def table_to_dataset(
    table: pd.DataFrame,
    flags: Mapping[str, pd.DataFrame],
    names: list[Hashable],
    keys: TableKeys,
    key_columns: list[Hashable],
) -> xr.Dataset:
    """A wide table runs along its time; any other along `row`, with its keys as coordinates."""
    wide = table.index.nlevels == 1 and not keys.names and not keys.strays.size
    dim = str(keys.time_name or "time") if wide else "row"
    variables = {str(name): _savable(dim, column) for name, column in table.items()}
    for name in names:
        for role, flag in flags.items():
            cells = xr.Variable(dim, flag[name].to_numpy(), {"long_name": ROLES[role]})
            variables[flag_name(name, role, variables)] = cells
    coords = {str(name): variables.pop(str(name)) for name in key_columns}
    for level, name in enumerate(table.index.names):
        label = dim if wide and not key_columns else "index" if name is None else str(name)
        while label in coords or label in variables:
            label += "_"
        coords[label] = _savable(dim, table.index.get_level_values(level))
    return xr.Dataset(variables, coords, table.attrs)


def _savable(dim: str, column: pd.Series | pd.Index) -> xr.Variable:
    """The column in a dtype that NetCDF and Zarr both hold."""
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
                values.to_numpy(values.dtype.numpy_dtype, na_value=0), (), repr(column.name)
            )
        return xr.Variable(dim, dtypes.as_float(values))
    if column.dtype.kind in "OU" and not (len(column) and hasattr(values[0], "calendar")):
        return xr.Variable(dim, column.astype(str).where(column.notna(), "").to_numpy(object))
    return xr.Variable(dim, column.to_numpy())
