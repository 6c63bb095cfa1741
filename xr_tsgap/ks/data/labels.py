"""Matching the caller's labels to positions, and checking plain arguments."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap import _limits as limits
from xr_tsgap._messages import listing, unknown

type Items = tuple[Hashable, ...]
type PerItem = float | Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray

MOST_ITEMS = 10_000
MOST_PEOPLE = 10**8
MOST_CELLS = 2**30
_TEXT = "OSTU"
"""The kinds of dtype that can hold text."""


def as_items(labels: Iterable[Hashable]) -> Items:
    """The labels as a tuple, checked to be distinct."""
    if isinstance(labels, str):
        raise TypeError(f"Give the items as a list of labels, not as the one text {labels!r}.")
    if isinstance(labels, set | frozenset):
        labels = sorted(labels, key=repr)
    if isinstance(labels, np.ndarray | pd.Index):
        labels = labels[: MOST_ITEMS + 1].tolist()
    items = tuple(islice(labels, MOST_ITEMS + 1))
    if not 0 < len(items) <= MOST_ITEMS:
        amount = "too many" if items else "no"
        raise ValueError(f"There are {amount} items; give between 1 and {MOST_ITEMS:,}.")
    if len(set(items)) < len(items):
        repeated = [item for item, count in Counter(items).items() if count > 1]
        raise ValueError(f"The item labels {listing(repeated)} repeat; give each item its own.")
    return items


def item_index(items: Iterable[Hashable], name: str = "item") -> pd.Index:
    labels = list(items)
    dtype = object if None in set(labels) else None  # pandas would turn None into NaN.
    return pd.Index(labels, dtype, name=name, tupleize_cols=False)


def locate(wanted: Iterable[Hashable], labels: Iterable[Hashable], kind: str) -> list[int]:
    """The position of each wanted label; an absent or ambiguous one raises."""
    positions: dict[Hashable, int] = {}
    for position, label in enumerate(labels):
        positions[label] = -1 if label in positions else position
    found = []
    for label in wanted:
        if label not in positions:
            raise ValueError(unknown(kind, label, positions))
        if positions[label] < 0:
            raise ValueError(f"The {kind} {label!r} occurs more than once; keep one of them.")
        found.append(positions[label])
    return found


def plain(label: Hashable) -> str:
    """What is left of a label without case, outer spaces and type."""
    return str(label).strip().casefold()


def respell(items: Items, columns: Sequence[Hashable]) -> Items:
    """Replace each label that is no column by the sole column that reads the same, if any."""
    if absent := set(items).difference(columns):
        spare = set(columns).difference(items)
        spellings = Counter(map(plain, [*absent, *spare]))
        respelled = {plain(column): column for column in spare if spellings[plain(column)] == 2}
        items = tuple(
            respelled.get(plain(item), item) if item in absent else item for item in items
        )
    return items


def refuse_respellings(
    seen: Iterable[Hashable], listed: Items, remedy: str, kind: str = "items"
) -> None:
    """One item under two spellings would silently become two."""
    first_spelling = {plain(label): label for label in listed}
    for label in seen:
        other = first_spelling.setdefault(plain(label), label)
        if other != label and label not in listed:
            raise ValueError(
                f"The {kind} {other!r} and {label!r} differ only in case, spacing or type. {remedy}"
            )


def match_columns(items: Items, columns: Sequence[Hashable]) -> list[int]:
    """The column of each item, which may be spelled as `respell` allows."""
    place_of = {label: place for place, label in enumerate(columns)}
    if len(place_of) == len(columns) and place_of.keys() >= set(items):
        return [place_of[item] for item in items]
    items, present = respell(items, columns), place_of
    if absent := [item for item in items if item not in present]:
        raise ValueError(
            f"{unknown('column', absent[0], columns)} Every item needs a column, even one "
            "without any answer; a log with one row for each answer goes through ks.from_long "
            "first."
        )
    return locate(items, columns, "column")


def per_item(
    values: PerItem, items: Items, name: str, default: float | None = None, up_to_one: bool = False
) -> np.ndarray:
    """A probability below 1 for each item, from one number, a mapping by label or a sequence."""
    if isinstance(values, float) and 0 <= values < 1:
        return np.full(len(items), values)
    if isinstance(values, Mapping | pd.Series):
        given = dict(values.items())
        positions = locate(given, items, f"item in {name}")
        if default is None and (absent := [item for item in items if item not in given]):
            raise ValueError(f"{name} lacks the items {listing(absent)}; give a value for each.")
        result = np.full(len(items), default, float)
        result[positions] = numbers = as_floats(list(given.values()), name)
    else:
        numbers = as_floats(values, name)
        if numbers.shape not in [(), (len(items),)]:
            raise ValueError(f"{name} has {numbers.size} values for {len(items)} items.")
        result = np.full(len(items), numbers)
    valid = (numbers >= 0) & ((numbers < 1) | (up_to_one & (numbers == 1)))
    if not valid.all():
        raise ValueError(
            f"{name} holds {numbers[~valid][0]}; it must be at least 0 and "
            f"{'at most' if up_to_one else 'below'} 1."
        )
    return result


def as_floats(values: Any, name: str) -> np.ndarray:
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from None


def check_table_size(n_rows: int, n_items: int, bytes_per_cell: int = 3) -> None:
    if n_rows > MOST_PEOPLE or int(n_rows) * n_items > MOST_CELLS:
        raise ValueError(
            f"A table of {n_rows:,} people by {n_items:,} items is above the limit of "
            f"{MOST_PEOPLE:,} people and {MOST_CELLS:,} cells; take fewer people or items."
        )
    limits.check_memory(n_rows * (n_items * bytes_per_cell + 24), "Take fewer people at a time.")


def read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def is_blank_label(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str | bytes) else pd.isna(cell) is True


def numbered(column: Any) -> tuple[np.ndarray, Any]:
    """Each cell's place among the distinct labels, or -1 if it is missing or empty text."""
    numbers, labels = pd.factorize(column)
    if labels.dtype.kind in _TEXT:
        named = ~np.array([*map(is_blank_label, labels.tolist())], bool)
        if not named.all():
            places = np.append(np.where(named, named.cumsum() - 1, -1), -1)
            numbers, labels = places[numbers], labels[named]
    return numbers.astype(np.int32), labels


def blank_labels(column: Any) -> np.ndarray:
    return numbered(column)[0] < 0 if column.dtype.kind in _TEXT else np.asarray(pd.isna(column))


def refuse_lost_zeros(labels: Iterable[Any]) -> None:
    """Read as numbers, the labels 1.1 and 1.10 are one. The labels around 1.10 give that away."""
    counts = Counter(repr(float(label)) for label in labels if isinstance(label, float))
    for whole in (label.removesuffix(".9") for label in counts if label.endswith(".9")):
        if counts[f"{whole}.1"] > 1 or f"{whole}.11" in counts:
            raise ValueError(
                f"The labels were read as numbers, so {whole}.10 cannot be told from {whole}.1. "
                "Read them as text, with dtype=str."
            )
