"""Long tables with one row for each attempt at an item."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap.ks.core.patterns import MISSING, NOT_PRESENTED
from xr_tsgap.ks.data.cells import as_na_values, decode
from xr_tsgap.ks.data.labels import Items, as_items, check_table_size, locate, plain
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix


def from_long(
    log: pd.DataFrame,
    person: Hashable = "person",
    item: Hashable = "item",
    response: Hashable = "response",
    *,
    attempts: Literal["error", "first", "last", "best"] = "error",
    order: Hashable | None = None,
    items: Iterable[Hashable] | None = None,
    na_values: Any = None,
) -> IncompleteResponseMatrix:
    """Turn a log into one row for each person, in order of first appearance.

    An item without a row for a person was not presented. A row with a blank response is an
    omission, unless another attempt has an answer.

    Parameters
    ----------
    log
        The long table.
    person, item, response
        Column labels.
    attempts
        What to do when a person meets an item again: `"error"`, or keep the `"first"`, `"last"`
        or `"best"` answer.
    order
        The column of numbers or times that says which attempt came first; by default the rows do.
    items
        The items to keep, even any that nobody saw; by default all that occur.
    na_values
        Further values that mean "no answer".

    Returns
    -------
    IncompleteResponseMatrix

    Examples
    --------
    >>> log = pd.DataFrame({"person": [7, 7, 8], "item": ["a", "a", "b"], "response": [0, 1, 1]})
    >>> from_long(log, attempts="first").patterns
    array([[ 0., nan],
           [nan,  1.]])
    """
    attempts = checks.choice("attempts", attempts, ["error", "first", "last", "best"])
    if order is not None and attempts not in ("first", "last"):
        raise ValueError("order is used only with attempts='first' or attempts='last'.")
    locate([person, item, response] + [order] * (order is not None), log.columns, "column")
    rows, people = pd.factorize(log[person])
    columns, seen = pd.factorize(log[item])
    listed = () if items is None else as_items(items)
    _refuse_respellings(seen, listed)
    _refuse_split_people(people)
    items = listed or as_items(seen)
    check_table_size(len(people), len(items))
    column_of = {label: position for position, label in enumerate(items)}
    no_item = columns < 0
    columns = np.array([*(column_of.get(label, -1) for label in seen), -1])[columns]
    read = (columns >= 0) | no_item  # Items that are left out may be scored in any way.
    answers = np.full(len(log), MISSING, np.int8)
    scores = log if read.all() else log[[response]][read]
    answers[read] = decode(scores, (response,), as_na_values(na_values))[:, 0]
    empty = (rows < 0) & no_item & (answers == MISSING)
    for label, blank in (person, rows < 0), (item, no_item):
        _refuse_blanks(log, label, blank & ~empty)

    used = np.flatnonzero(columns >= 0)
    if len(used) == 0:
        locate(items, seen, "item")
    if order is not None:
        used = _in_time_order(log, order, used)
    cells, answers = rows[used] * len(items) + columns[used], answers[used]

    codes = np.full(len(people) * len(items), NOT_PRESENTED, np.int8)
    np.maximum.at(codes, cells, answers)
    if attempts == "error" and np.count_nonzero(codes != NOT_PRESENTED) < len(cells):
        row, column = divmod(cells[pd.Index(cells).duplicated().argmax()], len(items))
        raise ValueError(
            f"Person {people[[row]].tolist()[0]!r} has several rows for item {items[column]!r}. "
            "Say which counts: attempts='first', 'last' or 'best'."
        )
    if attempts in ("first", "last"):
        cells, answers = cells[answers >= 0], answers[answers >= 0]
        chosen = ~pd.Index(cells).duplicated(keep=attempts)
        codes[cells[chosen]] = answers[chosen]
    table = codes.reshape(len(people), len(items))
    return IncompleteResponseMatrix.from_codes(items, table, None, people.rename(person), True)


def _refuse_respellings(seen: Iterable[Hashable], listed: Items) -> None:
    """Rows under a second spelling of an item would silently be left out of a fit."""
    first_spelling = {plain(label): label for label in listed}
    for label in seen:
        other = first_spelling.setdefault(plain(label), label)
        if other != label and label not in listed:
            raise ValueError(
                f"The items {other!r} and {label!r} differ only in case, spacing or type. Spell "
                "them alike, or list both in items= if they are two."
            )


def _refuse_split_people(people: pd.Index) -> None:
    """One person would silently become two. Case may count, as it does in generated ids."""
    if people.dtype.kind in "iufmM":
        return
    spellings = people.astype(str).str.strip()
    if not spellings.is_unique:
        first, second = people[spellings == spellings[spellings.duplicated()][0]].tolist()[:2]
        raise ValueError(
            f"The people {first!r} and {second!r} differ only in spacing or type. Spell them "
            "alike, or rename one if they are two."
        )


def _refuse_blanks(log: pd.DataFrame, label: Hashable, blank: np.ndarray) -> None:
    if blank.any():
        row = log.index[blank].tolist()[0]
        raise ValueError(f"Column {label!r} is blank in row {row!r}; fill it in or drop the row.")


def _in_time_order(log: pd.DataFrame, order: Hashable, used: np.ndarray) -> np.ndarray:
    times = log[order].iloc[used]
    if times.dtype.kind not in "iufmM":  # As text, "10" would come before "9".
        raise ValueError(
            f"Column {order!r} has dtype {times.dtype}, which gives no safe order; "
            "convert it with pandas.to_datetime or pandas.to_numeric."
        )
    _refuse_blanks(times, order, times.isna().to_numpy())
    return used[times.array.argsort(kind="stable")]
