"""Long tables with one row for each attempt at an item."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap import _limits as limits
from xr_tsgap.ks.core.patterns import MISSING, has_answer
from xr_tsgap.ks.core.sparse_rows import BEST, FIRST, LAST, SparseRows
from xr_tsgap.ks.data.cells import as_na_values, decode
from xr_tsgap.ks.data.labels import (
    as_items,
    blank_labels,
    check_table_size,
    locate,
    numbered,
    refuse_respellings,
    respell,
)
from xr_tsgap.ks.data.people import RowReader
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix

_CATALOGUE = 100
"""Among so many items, some differ in case alone. The structure will tell whether they are two."""


def from_long(
    log: pd.DataFrame,
    person: Hashable | list[Hashable] = "person",
    item: Hashable = "item",
    response: Hashable = "response",
    *,
    attempts: Literal["error", "first", "last", "best"] = "error",
    order: Hashable | list[Hashable] | None = None,
    items: Iterable[Hashable] | None = None,
    na_values: Any = None,
    presented: bool = False,
    weights: Hashable = None,
    clusters: Hashable = None,
    groups: Hashable = None,
) -> IncompleteResponseMatrix:
    """Turn a log into one row for each person, in order of first appearance.

    An item without a row for a person was not presented. A row with a blank response is an
    omission, unless another attempt has an answer.

    Parameters
    ----------
    log
        The long table.
    person, item, response
        Column labels. A list for `person` is a compound key, such as school and pupil.
    attempts
        What to do when a person meets an item again: `"error"`, or keep the `"first"`, `"last"`
        or `"best"` answer.
    order
        The column of numbers or times that says which attempt came first, or a list of such
        columns; by default the rows do.
    items
        The items to keep, even any that nobody saw; by default all that occur.
    na_values
        Further values that mean "no answer".
    presented
        True says that everyone was shown every item, so that one without a row was skipped.
    weights, clusters, groups
        Columns that say the same in all rows of a person; see `fit_blim`.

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
    keys = person if isinstance(person, list) else [person]
    named = (*keys, item, response, weights, clusters, groups)
    *keys, item, response, weights, clusters, groups = _columns(log, named)
    limits.check_memory(30 * len(log), "Take fewer people at a time.")
    by_key = [numbered(log[key]) for key in keys]
    rows, people = _people(by_key, keys)
    columns, seen = numbered(log[item])
    listed = () if items is None else as_items(items)
    if listed or len(seen) < _CATALOGUE:
        refuse_respellings(
            seen, listed, "Spell them alike, or list both in items= if they are two."
        )
    items = listed or as_items(seen)
    column_of = {label: position for position, label in enumerate(items)}
    no_item = columns < 0
    columns = np.array([*(column_of.get(label, -1) for label in seen), -1], np.int16)[columns]
    read = (columns >= 0) | no_item  # Items that are left out may be scored in any way.
    answers = np.full(len(log), MISSING, np.int8)
    scores = log if read.all() else log[[response]][read]
    answers[read] = decode(scores, (response,), as_na_values(na_values))[:, 0]
    empty = (rows < 0) & no_item & (answers == MISSING)
    for label, blank in *zip(keys, (own < 0 for own, _ in by_key), strict=True), (item, no_item):
        _refuse_blanks(log, label, blank & ~empty)

    used = columns >= 0
    if not used.any():
        locate(items, seen, "item")
    if order is not None:
        used = np.flatnonzero(used)
        for key in reversed(_columns(log, tuple(order) if isinstance(order, list) else (order,))):
            used = _in_time_order(log, key, used)
    cells = rows[used], columns[used]
    keep = {"first": FIRST, "last": LAST}.get(attempts, BEST)
    table = SparseRows.of_log(*cells, answers[used], (len(people), len(items)), keep)
    if attempts == "error" and len(table.items) < len(cells[0]):
        repeated = (
            cells[0]
            == (np.bincount(cells[0], minlength=len(people)) > np.diff(table.starts)).argmax()
        )
        person, own = people[cells[0][repeated][:1]].tolist()[0], pd.Index(cells[1][repeated])
        raise ValueError(
            f"Person {person!r} has several rows for item {items[own[own.duplicated()][0]]!r}. "
            "Say which counts: attempts='first', 'last' or 'best'."
        )
    reader = RowReader(None, people, items, False, lambda: ~has_answer(table))
    about = reader.people(
        *(_by_person(log, label, rows, people) for label in (weights, clusters, groups))
    )
    codes: Any = table
    if checks.flag("presented", presented):
        check_table_size(*table.shape)
        codes = np.maximum(table.dense(), MISSING)
    return IncompleteResponseMatrix.from_codes(items, codes, None, people, True, about)


def _columns(log: pd.DataFrame, named: tuple[Hashable, ...]) -> list[Hashable]:
    """The columns as the log spells them; None stays None."""
    given = tuple(dict.fromkeys(label for label in named if label is not None))
    spelled = dict(zip(given, respell(given, log.columns.tolist()), strict=True))
    locate(spelled.values(), log.columns, "column")
    return [spelled.get(label) for label in named]


def _people(
    by_key: list[tuple[np.ndarray, pd.Index]], keys: list[Hashable]
) -> tuple[np.ndarray, pd.Index]:
    """Each row's person, or -1; and the people in order of first appearance."""
    codes, levels = zip(*by_key, strict=True)
    for level in levels:
        _refuse_split_people(level)
    if len(keys) == 1:
        return codes[0], levels[0].rename(keys[0])
    known = np.flatnonzero(np.min(codes, axis=0) >= 0)
    rows = np.full(len(codes[0]), -1, np.int32)
    rows[known], people = pd.MultiIndex(levels, [own[known] for own in codes]).factorize()
    return rows, people.set_names(keys)


def _by_person(log: pd.DataFrame, label: Hashable, rows: np.ndarray, people: pd.Index) -> Any:
    if label is None:
        return None
    stated = log[label].mask(blank_labels(log[label]))
    by_person = stated[rows >= 0].groupby(rows[rows >= 0])
    for person in np.flatnonzero(by_person.nunique() > 1)[:1]:
        raise ValueError(
            f"Column {label!r} differs between the rows of person "
            f"{people[[person]].tolist()[0]!r}. "
            "Give each person one value; if these are two people, add a column to person=."
        )
    return by_person.first()


def _refuse_split_people(people: pd.Index) -> None:
    """One person would silently become two. Case may count, as it does in generated ids."""
    if people.dtype.kind in "iufmM":
        return
    spellings = people.astype(str).str.strip()
    if people.inferred_type != "string":  # An empty line makes floats of a file's ids.
        spellings = spellings.str.removesuffix(".0")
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
