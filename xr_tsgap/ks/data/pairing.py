"""Two tables of the same people, joined by their index."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.patterns import NOT_PRESENTED
from xr_tsgap.ks.data.blanks import check_items
from xr_tsgap.ks.data.cells import as_table
from xr_tsgap.ks.data.intake import as_responses, check_counted
from xr_tsgap.ks.data.labels import Items, blank_labels, locate, plain, respell
from xr_tsgap.ks.data.people import People, RowReader, column_named, is_label
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix

OCCASIONS = "before", "after"
_ABOUT = "counts", *People._fields


def paired_items(items: Items) -> Items:
    return tuple((occasion, item) for occasion in OCCASIONS for item in items)


def paired(pre: Any, post: Any, items: Items, given: Mapping[str, Any]) -> IncompleteResponseMatrix:
    """One row for each person in either table. A blank test was not taken, unless `presented`."""
    tables = [as_table(pre), as_table(post)]
    presented = given.get("presented")
    if not isinstance(presented, tuple):
        presented = presented, presented
    tests = [
        as_responses(table, items, None, given.get("na_values"), shown)
        for table, shown in zip(tables, presented, strict=True)
    ]
    check_items(tests, given.get("missing"))
    # A file's empty lines have neither a label nor an answer.
    kept = [~blank_labels(test.index.to_flat_index()) | test.observed.any(axis=1) for test in tests]
    before, after = (test.index[own] for test, own in zip(tests, kept, strict=True))
    _check_pairs(before, after)
    _check_no_other_key(tables, items)
    index = before.append(after[~after.isin(before)])
    codes = np.full((len(index), 2, len(items)), NOT_PRESENTED, np.int8)
    for occasion, (test, own) in enumerate(zip(tests, kept, strict=True)):
        taken = own & (test.observed.any(axis=1) | test.designed)
        codes[index.get_indexer(test.index[taken]), occasion] = test.codes[taken]
    joined = codes.reshape(len(index), -1)
    if not (codes.max(axis=2) >= 0).all(axis=1).any():
        raise ValueError(
            "Nobody has answers in both tests. They are paired by their index, so give both the "
            "people's ids as the index."
        )
    rows = RowReader(None, index, items, True, lambda: joined.max(axis=1) < 0)
    counts, *people = (_about(name, given.get(name), tables, tests, kept) for name in _ABOUT)
    responses = IncompleteResponseMatrix.from_codes(
        paired_items(items),
        joined,
        rows.amounts(counts, "counts"),
        index,
        True,
        rows.people(*people),
    )
    if before.equals(after) and all(own.all() for own in kept):
        check_counted(tables[0], responses, *map(given.get, _ABOUT))
    return responses


def _about(name: str, given: Any, tables: list[Any], tests: list[Any], kept: list[Any]) -> Any:
    """What the pretest says of each person, or failing that the posttest."""
    if given is False or isinstance(given, pd.Series):
        return given
    if given is None:
        parts = [test.counts if name == "counts" else getattr(test.people, name) for test in tests]
    elif is_label(given):
        columns = [column_named(table, given, tests[0].items) for table in tables]
        if columns == [None, None]:
            locate([given], getattr(tables[0], "columns", ()), f"{name} column")
        parts = [None if c is None else table[c] for table, c in zip(tables, columns, strict=True)]
    else:
        parts = [given, None]
    known = [
        pd.Series(np.asarray(part), test.index)[own]
        for part, test, own in zip(parts, tests, kept, strict=True)
        if part is not None
    ]
    known = [own.mask(blank_labels(own)) for own in known]
    if (
        name == "counts"
        and not known[0].combine_first(known[-1])[known[-1].index].eq(known[-1]).all()
    ):
        raise ValueError(
            "The tests give different counts for the same row, so their rows are not the same "
            "people. Count each pair of a pretest and a posttest row together."
        )
    return known[0].combine_first(known[-1]) if known else None


def _check_pairs(before: pd.Index, after: pd.Index) -> None:
    for name, index in ("pretest", before), ("posttest", after):
        if not index.is_unique or blank_labels(index.to_flat_index()).any():
            raise ValueError(
                f"The index of the {name} has repeated or blank labels. The tests are paired by "
                "it, so give each person one row with an id of their own."
            )
    if _is_numbering(before) and _is_numbering(after) and len(before) != len(after):
        raise ValueError(
            f"The tests have {len(before):,} and {len(after):,} rows, which are only numbered, so "
            "they cannot be paired. Make the people's ids the index of both, with set_index."
        )
    unpaired = {plain(label): label for label in before[~before.isin(after)]}
    for label in after[~after.isin(before)]:
        if plain(label) in unpaired:
            raise ValueError(
                f"The ids {unpaired[plain(label)]!r} and {label!r} differ only in case, spacing or "
                "type. Spell them alike, or rename one if they are two people."
            )


def _is_numbering(index: pd.Index) -> bool:
    return (
        index.name is None
        and isinstance(index, pd.RangeIndex)
        and index.equals(pd.RangeIndex(len(index)))
    )


def _check_no_other_key(tables: list[Any], items: Items) -> None:
    """Two files with their rows merely numbered would silently pair strangers."""
    if not all(isinstance(own, pd.DataFrame) and own.index.dtype.kind in "iu" for own in tables):
        return
    pre, post = tables
    others = tuple(label for label in pre.columns if label not in respell(items, list(pre.columns)))
    for label, spelled in zip(others, respell(others, list(post.columns)), strict=True):
        if spelled not in post.columns or pre.index.name is not None:
            continue
        first, second = pre[label].dropna(), post[spelled].dropna()
        is_key = first.is_unique and second.is_unique and second.isin(first).mean() > 0.5
        if is_key and not first.reindex(second.index).eq(second)[second.isin(first)].all():
            raise ValueError(
                f"The column {label!r} pairs the rows otherwise than their numbers do. If it holds "
                f"the people's ids, pass both tables with set_index({label!r})."
            )
