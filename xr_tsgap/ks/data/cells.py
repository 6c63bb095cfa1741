"""The one place where the caller's cells, of any dtype, become 1, 0 or missing."""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.ks.core.patterns import MISSING, row_blocks
from xr_tsgap.ks.data.labels import Items, check_table_size, match_columns

INVALID = 2
FEW_CELLS = 2**15
WORDS = {"true": 1.0, "false": 0.0}


def as_na_values(na_values: Any) -> tuple[Hashable, ...]:
    """The declared codes for "no answer", as a tuple."""
    if isinstance(na_values, Mapping):
        raise TypeError("na_values takes one value or a list of values, for all the items.")
    if na_values is None:
        return ()
    several = isinstance(na_values, Iterable) and not isinstance(na_values, str | bytes)
    values = tuple(na_values) if several else (na_values,)
    if clash := [value for value in values if _meaning(value) in (0, 1)]:
        raise ValueError(
            f"na_values holds {clash[0]!r}, which is an answer; recode the data first."
        )
    return values


def as_table(table: Any) -> Any:
    """A DataFrame of whatever labels its items, so that no label is passed over for a position."""
    if isinstance(table, pd.DataFrame | np.ndarray):
        return table
    if isinstance(table, xr.DataArray) and (
        table.ndim not in (1, 2) or table.dims[-1] not in table.indexes
    ):
        return table.to_numpy()
    if hasattr(table, "to_pandas"):
        table = table.to_pandas()
    if isinstance(table, pd.Series):
        return table.to_frame().T
    if isinstance(table, Mapping):
        table = dict(table)
        return pd.DataFrame(table if any(np.ndim(cell) for cell in table.values()) else [table])
    if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping | pd.Series):
        return pd.DataFrame(list(table))
    if hasattr(table, "columns") and not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"The columns of a {type(table).__module__}.{type(table).__name__} cannot be matched "
            "by label; convert it to a pandas DataFrame."
        )
    return table


def decode(
    table: Any, items: Items, na_values: tuple[Hashable, ...] = (), flags: str | None = None
) -> np.ndarray:
    """Row by item, int8 codes from a labelled table (by label) or a 2-D array (by position).

    With `flags`, the name of an argument, the table must hold only 0 and 1.
    """
    table = as_table(table)
    if isinstance(table, pd.DataFrame):
        positions = match_columns(items, table.columns.tolist())
    else:
        table = pd.DataFrame(_as_rows(table, len(items)), copy=False)
        positions = list(range(len(items)))
    check_table_size(len(table), len(items))
    codes = _decode_columns(table, positions, {_meaning(value) for value in na_values})
    if codes.size and (codes.max() == INVALID or (flags and codes.min() == MISSING)):
        faulty = (codes == INVALID) | (codes == MISSING) if flags else codes == INVALID
        row, item = np.unravel_index(faulty.argmax(), faulty.shape)
        value = table.iloc[[row], positions[item]].tolist()[0]
        where = f"olumn {items[item]!r}, row {table.index[[row]].tolist()[0]!r} holds {value!r}"
        if flags:
            raise ValueError(f"In {flags}, c{where}; every cell must be 0 or 1 (False or True).")
        raise ValueError(_no_response(f"C{where}", value))
    return codes


def decode_one(value: Any, item: Hashable, na_values: tuple[Hashable, ...]) -> int:
    """The code of a single cell."""
    if type(value) is int and 0 <= value <= 1:
        return value
    meaning = _meaning(value)
    if meaning is None or meaning in map(_meaning, na_values):
        return MISSING
    if meaning not in (0, 1):
        raise ValueError(_no_response(f"Item {item!r} holds {value!r}", value))
    return int(meaning == 1)


def _no_response(where: str, value: Any) -> str:
    return (
        f"{where}. A response is 1 (correct), 0 (wrong) or blank, so score this value as 0 or 1. "
        f"Only if it means that no answer was given, pass na_values=[{value!r}]."
    )


def _as_rows(table: Any, n_items: int) -> np.ndarray:
    if isinstance(table, np.ma.MaskedArray):
        table = np.where(np.ma.getmaskarray(table), None, table.data)  # type: ignore[call-overload]
    rows = np.asarray(table)
    if rows.dtype.kind in "US" and not isinstance(table, np.ndarray):
        rows = np.array(table, dtype=object)  # NumPy would spell a NaN among strings as "nan".
    if rows.ndim == 1 and len(rows) == n_items:
        rows = rows[None]
    if rows.ndim != 2 or rows.shape[1] != n_items:
        raise ValueError(
            f"The table has shape {rows.shape}; give a DataFrame, or rows of {n_items} cells, "
            "one for each item."
        )
    return rows


def _decode_columns(table: pd.DataFrame, positions: list[int], blanks: set[Any]) -> np.ndarray:
    n_rows, n_columns = table.shape
    if n_rows * n_columns <= FEW_CELLS:  # A Series for each column would take most of a small fit.
        is_whole = n_columns <= len(positions) + 1 and not blanks  # Another column may widen them.
        chosen = table if is_whole else table.take(positions, axis=1)
        if (values := _as_numbers(chosen)) is not None:
            codes = _decode_numbers(values, blanks)
            return codes.take(positions, axis=1) if is_whole else np.ascontiguousarray(codes)
    columns = [table.iloc[:, position] for position in positions]
    codes = np.empty((len(columns[0]), len(columns)), np.int8)
    arrays = [column.values for column in columns]
    if all(isinstance(array, np.ndarray) and array.dtype.kind in "biuf" for array in arrays):
        for rows in row_blocks(len(codes), len(columns), 2**17):  # Blocks that stay in the cache.
            codes[rows] = _decode_numbers(np.array([array[rows] for array in arrays]), blanks).T
    else:
        codes[:] = np.array([_decode_column(column, blanks) for column in columns]).T
    return codes


def _as_numbers(table: pd.DataFrame) -> np.ndarray | None:
    with np.errstate(invalid="ignore"):
        values = table.to_numpy()
    if values.dtype.kind == "f":
        return values
    # Beside integer columns, a categorical column's blanks were cast to integers. Floats keep them.
    return table.to_numpy(float) if values.dtype.kind in "biu" else None


def _decode_numbers(values: np.ndarray, blanks: set[Any]) -> np.ndarray:
    correct, blank = values == 1, values != values
    for number in blanks:
        if isinstance(number, float):
            blank |= values == number
    codes = correct.view(np.int8) - blank.view(np.int8)
    invalid = values != correct
    if np.count_nonzero(invalid):
        codes[invalid & ~blank] = INVALID
    return codes


def _decode_column(column: pd.Series, blanks: set[Any]) -> np.ndarray:
    positions, distinct = pd.factorize(column)
    meanings = [_meaning(value) for value in distinct.tolist()]
    codes = [
        MISSING if m is None or m in blanks else m if m in (0, 1) else INVALID for m in meanings
    ]
    return np.array([*codes, MISSING], np.int8)[positions]  # pandas puts its blanks at -1.


def _meaning(value: Any) -> Hashable:
    """A float for any spelling of a number, None for a blank, else the value in a plain form."""
    if isinstance(value, str):
        text = value.strip().lower()
        try:
            value = WORDS[text] if text in WORDS else float(text)
        except ValueError:
            return text or None
    if isinstance(value, Number | np.bool_) and not isinstance(value, complex):
        return float(value) if value == value else None  # type: ignore[arg-type]
    return None if value is pd.NA else value
