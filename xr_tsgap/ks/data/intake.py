"""Whatever the caller gives as responses, as a matrix with the wanted items."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing, unknown, warn
from xr_tsgap.ks.core.patterns import NOT_PRESENTED, has_answer
from xr_tsgap.ks.core.sparse_rows import SparseRows
from xr_tsgap.ks.data.cells import as_na_values, as_table
from xr_tsgap.ks.data.labels import Items, as_items, match_columns, refuse_respellings, respell
from xr_tsgap.ks.data.people import (
    People,
    RowReader,
    column_named,
    is_label,
    refuse_forgotten_counts,
)
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix


def as_responses(
    data: Any,
    items: Iterable[Hashable] | None = None,
    counts: Any = None,
    na_values: Any = None,
    presented: Any = None,
    *,
    is_choice: bool = False,
    **people: Any,
) -> IncompleteResponseMatrix:
    """Whatever the caller gave, with the columns `items`: by default, all that are left.

    `is_choice` says that the caller named the items in order to leave others out.
    """
    presented = True if presented is np.True_ else presented
    if isinstance(data, IncompleteResponseMatrix):
        if presented is True and not data.count_of(NOT_PRESENTED):
            data = data.from_codes(
                data.items, data.cells, data.counts, data.index, True, data.people
            )
            presented = None
        if (
            (counts is not None and counts is not False)
            or presented is not None
            or as_na_values(na_values)
        ):
            raise ValueError("Give counts, na_values and presented when you build the matrix.")
        items = data.items if items is None else as_items(items)
        return _with_columns(data, items, is_choice, people)
    data = as_table(data)
    options = {"counts": counts, "na_values": na_values, "presented": presented, **people}
    if items is not None:
        return IncompleteResponseMatrix(items, data, **options)
    if not isinstance(data, pd.DataFrame):
        raise TypeError("The data has no item labels; give a DataFrame, or pass items=.")
    named = [column_named(data, given) for given in (counts, *people.values())]
    try:
        return IncompleteResponseMatrix(
            [c for c in data.columns if c not in named], data, **options
        )
    except ValueError as error:
        raise ValueError(f"{error} Every column was taken as an item; items= chooses.") from None


def _with_columns(
    data: IncompleteResponseMatrix, items: Items, is_choice: bool, people: dict[str, Any]
) -> IncompleteResponseMatrix:
    if any(map(is_label, people.values())):
        raise ValueError(
            "A response matrix has no columns to name. Name a log's column in from_long, or give "
            "a Series on the matrix's index."
        )
    given = data.people
    if any(own is not None for own in people.values()):
        rows = RowReader(None, data.index, items, True, lambda: ~has_answer(data.cells))
        new = rows.people(*map(people.get, People._fields))
        given = People(*(old if own is None else own for own, old in zip(new, given, strict=True)))
    if items == data.items and given is data.people:
        return data
    codes = data.cells if items == data.items else _columns_of(data, items, is_choice)
    changed = data.from_codes(items, codes, data.counts, data.index, data.designed, given)
    changed.is_part = data.is_part
    return changed


def _columns_of(data: IncompleteResponseMatrix, items: Items, is_choice: bool) -> Any:
    """An item that a log does not name was not presented, unless the log may misspell it."""
    if not isinstance(data.cells, SparseRows):
        return data.cells[:, match_columns(items, data.items)]
    place_of = {label: place for place, label in enumerate(respell(items, data.items))}
    places = np.array([place_of.get(label, -1) for label in data.items])
    if (places < 0).any():
        refuse_respellings(data.items, tuple(place_of), "Spell them alike in the log.")
        remedy = (
            "To leave out what the structure lacks, pass from_long(log, items=structure.items)."
        )
        if np.count_nonzero(places >= 0) < len(items):
            raise ValueError(
                f"{unknown('item in the log', data.items[places.argmin()], items)} {remedy}"
            )
        n_dropped = np.bincount(data.cells.items, minlength=len(places)) * (places < 0)
        if n_dropped.any() and not is_choice:
            dropped = listing([data.items[q] for q in np.flatnonzero(n_dropped)])
            warn(
                f"The structure lacks the log's items {dropped}, so {n_dropped.sum():,} responses "
                f"are not used. {remedy}"
            )
    return data.cells.renumbered(places, len(items))


def as_sample(
    data: Any,
    items: Iterable[Hashable] | None,
    counts: Any,
    *others: Any,
    is_choice: bool = False,
    **people: Any,
) -> IncompleteResponseMatrix:
    """The same for responses that are to be fitted, where the number of people matters."""
    data = as_table(data)
    responses = as_responses(data, items, counts, *others, is_choice=is_choice, **people)
    check_counted(data, responses, counts, *people.values())
    return responses


def check_counted(data: Any, responses: IncompleteResponseMatrix, counts: Any, *given: Any) -> None:
    if counts is None and isinstance(data, pd.DataFrame):
        used = [column_named(data, own) for own in given]
        refuse_forgotten_counts(data, responses.items, responses.codes, used, responses.people)
