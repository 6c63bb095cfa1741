"""pandas columns as arrays to work on, in the rows of the data."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap.gaps.containers import dtypes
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
    by_index = index.equals(frame.index) or (places := places_in(index, frame.index)) is not None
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
        theirs, ours = (key_index(table[name] for name in keys) for table in (other, frame))
        if (places := places_in(theirs, ours)) is not None:
            return places
    cause = (
        "their times or keys differ on the same index" if by_index else "their row labels differ"
    )
    raise ValueError(
        f"{role} is not aligned with the data: {cause}. Keep the data's index, or match it with "
        "reindex."
    )


def key_index(columns: Iterable[Any]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([read_times(pd.Index(column)) for column in columns])


def places_in(held: pd.Index, wanted: pd.Index) -> np.ndarray | None:
    if len(held) != len(wanted) or not (held.is_unique and wanted.is_unique):
        return None
    places = held.get_indexer(wanted)
    return None if (places < 0).any() else places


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
