"""pandas columns as arrays to work on, and as variables to save."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.containers.base import ROLES, flag_name
from xr_tsgap.gaps.containers.table_keys import TableKeys
from xr_tsgap.gaps.containers.times.parsing import read_times

_NUMBER = re.compile(
    r"[\s(<>$\u20ac\u00a3]*[-+\u2212]?(\d[\d\s,.']*|[.,]\d+)([eEdD][-+]?\d+)?[-+\u2212\s)%*]*"
)
_NUMERIC_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal")


def values_of(column: pd.Series) -> Any:
    """The column's own array. Python numbers in an object column count as floats."""
    if column.dtype == object and pd.api.types.infer_dtype(column) in _NUMERIC_OBJECTS:
        return column.to_numpy(np.float64, na_value=np.nan)
    return column.array if dtypes.is_extension(column) else column.to_numpy()


def as_block(frame: pd.DataFrame) -> np.ndarray | None:
    """The columns as the rows of one array, if pandas holds them so. That is faster by far."""
    kinds = set(frame.dtypes)
    if len(kinds) != 1 or not (isinstance(kind := kinds.pop(), np.dtype) and kind.kind in "biuf"):
        return None
    # One row shows at little cost whether `to_numpy` copies.
    is_view = np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:1].to_numpy())
    return frame.to_numpy().T if is_view else None


def same_labels(first: pd.Series, second: pd.Series) -> bool:
    """Whether two key columns agree, even if one has been parsed or converted."""
    if first.dtype == second.dtype:
        return first.equals(second)
    both = (read_times(pd.Index(column.dropna())).astype(object) for column in (first, second))
    return first.isna().equals(second.isna()) and next(both).equals(next(both))


def matching_rows(
    frame: pd.DataFrame, other: pd.Series | pd.DataFrame, keys: list[Hashable], role: str
) -> np.ndarray | None:
    """For each row of `frame` its place in `other`, by index or else by keys; None if the same."""
    index, places = other.index, None
    if (
        index.nlevels > 1
        and index.names != frame.index.names
        and {*index.names} == {*frame.index.names}
    ):
        index = index.reorder_levels(frame.index.names)
    by_index = index.equals(frame.index) or (places := _places(index, frame.index)) is not None
    columns = other.columns if keys and isinstance(other, pd.DataFrame) else ()
    # A mask has flags in the key columns too.
    held = [name for name in keys if name in columns and other[name].dtype.kind != "b"]
    differing = (
        name
        for name in held
        if not same_labels(other[name] if places is None else other[name].take(places), frame[name])
    )
    if by_index and next(differing, None) is None:
        return places
    if keys and held == keys:
        theirs, ours = (_key_index(table[name] for name in keys) for table in (other, frame))
        if (places := _places(theirs, ours)) is not None:
            return places
    cause = (
        "their times or keys differ on the same index" if by_index else "their row labels differ"
    )
    raise ValueError(
        f"{role} is not aligned with the data: {cause}. Keep the data's index, or match it with "
        "reindex."
    )


def _key_index(columns: Iterable[Any]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([read_times(pd.Index(column)) for column in columns])


def _places(held: pd.Index, wanted: pd.Index) -> np.ndarray | None:
    if len(held) != len(wanted) or not (held.is_unique and wanted.is_unique):
        return None
    places = held.get_indexer(wanted)
    return None if (places < 0).any() else places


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
        held, wanted = (_key_index(one[name].values for name in names) for one in (saved, ours))
        places = slice(None) if held.equals(wanted) else _places(held, wanted)
        if places is not None:
            return saved.values[places], bool(keys) or ours[names[-1]].dtype.kind not in "iu"
    raise ValueError("The saved Dataset is not aligned with the data: their rows differ.")


def _is_dotted(text: str) -> bool:
    """A date or a version such as 1.2.2020, unlike 1.234.567,8."""
    return text.count(".") > 1 and not re.search(r"^\D*\d{1,3}(\.\d{3})+(,\d+)?\D*$", text)


def refuse_numbers_as_text(name: Hashable, column: pd.Series) -> None:
    """Passing such a column through as text would silently leave a measurement without gaps."""
    texts = [str(text) for text in column.iloc[:: len(column) // 200 + 1].dropna()]
    numbers = [text for text in texts if _NUMBER.fullmatch(text) and not _is_dotted(text)]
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
