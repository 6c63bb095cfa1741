"""Prerequisites as people write them: pairs, tables and mappings."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing, unknown
from xr_tsgap.ks.core.sets import Clauses
from xr_tsgap.ks.data.labels import as_items, is_blank_label, plain, refuse_lost_zeros

__all__ = ["Clauses", "Prerequisites", "read_prerequisites"]

type Prerequisites = Iterable[Sequence[Hashable]] | Mapping[Any, Any] | pd.DataFrame

_NEEDED = re.compile(
    r"(has|direct)?(prereq|precond|predecessor|require|need|depend(son|enc|ent(up)?on)|(unlock|enabl)edby"
    r"|buildson|follow$|comes?after|precededby).*"
)
_NEEDING = re.compile(
    r"(is)?(prereq|precond|predecessor|require|need).*(by|for|of)"
    r"|(unlock|enable|next|successor|leadsto|dependent|precede|postrequisite|followedby|comesbefore)s?"
    r"(item|exercise|skill|topic|lesson|concept|id|name)*"
)
"""Other headers of the two columns, without separators. "needed by" heads the one that needs."""
_IN_ORDER = [
    *[("parent", "child"), ("source", "target"), ("src", "dst"), ("from", "to")],
    *[("pre", "post"), ("before", "after"), ("earlier", "later")],
]
"""Headers that say which comes first only as a pair."""
_BARE_NOUNS = ("item", "exercise", "skill", "topic", "lesson", "concept", "node")
_NOUNS = re.compile(rf"(?<=.)({'|'.join(_BARE_NOUNS)}|id|name)+$")


def read_prerequisites(
    items: Iterable[Hashable], prerequisites: Prerequisites, kind: str = "item"
) -> Clauses:
    """For each item, its alternatives as sorted positions without its own; `[()]` for none.

    The alternatives go from small to large, and one that holds another is dropped. Chains and
    cycles are left as they were given. `kind` is the word for an item in errors and column names.
    """
    labels = _Labels(items, kind)
    if isinstance(prerequisites, Mapping):
        given = {
            labels.find(item): _alternatives(item, needs, labels)
            for item, needs in prerequisites.items()
        }
    else:
        given = {}
        for needed, item in _pairs(prerequisites, labels):
            given.setdefault(labels.find(item), [set()])[0].add(labels.find(needed))
    return [_minimal(given.get(q, [set()]), q) for q in range(len(labels.positions))]


class _Labels:
    def __init__(self, items: Iterable[Hashable], kind: str) -> None:
        self.positions = {item: position for position, item in enumerate(as_items(items))}
        self.kind = kind

    def __contains__(self, label: Any) -> bool:
        try:
            return label in self.positions
        except TypeError:
            return False

    def find(self, label: Any) -> int:
        try:
            return self.positions[label]
        except KeyError:
            raise ValueError(unknown(self.kind, label, self.positions)) from None
        except TypeError:
            raise ValueError(
                f"{label!r} stands where one {self.kind} belongs. For several prerequisites use a "
                "mapping: {'c': ['a', 'b']} needs both, and {'c': [{'a'}, {'b'}]} needs either."
            ) from None


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _is_float(value: Any) -> bool:
    return isinstance(value, float)


def _pairs(prerequisites: Any, labels: _Labels) -> Iterator[Any]:
    if isinstance(prerequisites, pd.DataFrame):
        yield from _table_pairs(prerequisites, labels)
        return
    forms = f"pairs (prerequisite, {labels.kind}), or a dict from each {labels.kind} to its needs"
    if not _is_collection(prerequisites):
        raise TypeError(f"The prerequisites are {prerequisites!r}; give {forms}, or [] for none.")
    if isinstance(prerequisites, pd.Series) and any(key in labels for key in prerequisites.index):
        raise ValueError(
            f"This Series is ambiguous; give {forms}, with its tolist() or its to_dict()."
        )
    for pair in prerequisites:
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
            raise ValueError(f"{pair!r} is not a pair; give {forms}.")
        yield pair


def _table_pairs(table: pd.DataFrame, labels: _Labels) -> Iterator[tuple[Any, Any]]:
    columns = [table.iloc[:, column].tolist() for column in _pair_columns(table, labels)]
    # An item is listed once for each prerequisite. It counts twice only with none, or a later one.
    pairs, rows = zip(*columns, strict=True), Counter(filter(_is_float, columns[1]))
    odd = [b for a, b in pairs if _is_float(a) and _is_float(b) and rows[b] > 1 and not a < b]
    refuse_lost_zeros([*rows, *odd])
    for row, needed, item in zip(table.index, *columns, strict=True):
        if not is_blank_label(item):
            # A pair of an item with itself asks for nothing, and still checks the label.
            yield item if is_blank_label(needed) else needed, item
        elif not is_blank_label(needed):
            raise ValueError(
                f"Row {row!r} has the prerequisite {needed!r} and no {labels.kind}. Fill it in, or "
                f"if the columns are the other way round, name them {labels.kind!r} and "
                "'prerequisite'."
            )


def _pair_columns(table: pd.DataFrame, labels: _Labels) -> tuple[int, int]:
    """The positions of the prerequisites' column and the items'."""
    names = [plain(column).removesuffix("s") for column in table.columns]
    first, second = (
        [k for k, name in enumerate(names) if name == role]
        for role in ("prerequisite", labels.kind)
    )
    bare = [re.sub(r"[\W_]", "", name) for name in names]
    needing = [k for k, name in enumerate(bare) if _NEEDING.fullmatch(name)]
    first = first or [
        k for k, name in enumerate(bare) if _NEEDED.fullmatch(name) and k not in needing
    ]
    first = first or [
        k
        for k, name in enumerate(bare)
        if name.startswith(("parent", "prev", "prior")) and not name.startswith("priorit")
    ]
    if needing and not (first and second):  # Beside "unlocks", "item" heads the prerequisites.
        first, second = first or second, needing
    stems = [_NOUNS.sub("", name) for name in bare]
    for pair in _IN_ORDER if not (first and second) else ():
        if all(stems.count(stem) == 1 for stem in pair):
            first, second = ([stems.index(stem)] for stem in pair)
    if len(first) == len(second) == 1:
        _refuse_further_columns(table, bare, first[0], second[0], labels)
        return first[0], second[0]
    is_matrix = all(name in labels for name in table.columns) and (
        table.index.equals(table.columns) and table.isin([0, 1]).all(axis=None)
    )
    # Beside "topic", a header that is not known here could point either way.
    is_open = not (first or second) and sum(name in _BARE_NOUNS for name in bare) == 1
    if len(names) == 2 and len(first + second) < 2 and not (is_matrix or is_open):
        return (1, 0) if first == [1] or second == [0] else (0, 1)
    raise ValueError(
        f"The columns {listing(table.columns)} do not say what needs what. Give one row for each "
        f"pair, with one column named 'prerequisite' and one named {labels.kind!r}."
    )


def _refuse_further_columns(
    table: pd.DataFrame, names: list[str], first: int, second: int, labels: _Labels
) -> None:
    """A second column of prerequisites has a header like the first, or none."""
    stems = [name.rstrip("0123456789").removesuffix("s") for name in names]
    for k, stem in enumerate(stems):
        is_alike = stem == stems[first] or (k > first and stem in ("unnamed", ""))
        # Under a looser header, numbers may be counts or flags that happen to equal an item.
        is_alike |= bool(_NEEDED.search(stem)) and table.dtypes.iloc[k].kind in "OUT"
        is_further = is_alike and k not in (first, second) and not _NEEDING.fullmatch(stem)
        pairs = zip(table.iloc[:, k].tolist(), table.iloc[:, first].tolist(), strict=True)
        if is_further and any(cell in labels and cell != own for cell, own in pairs):
            raise ValueError(
                f"The column {table.columns[k]!r} seems to hold further prerequisites. Give one "
                "row for each pair, as melt does, or a mapping if some are alternatives."
            )


def _alternatives(item: Hashable, needs: Any, labels: _Labels) -> list[set[int]]:
    """What a mapping gives for one item: a label, a collection of labels, or several of those."""

    def ambiguous(reason: str) -> ValueError:
        return ValueError(
            f"The prerequisites of {item!r} are ambiguous: {reason}. Give a list with one set for "
            "each alternative: [{'a'}, {'b', 'c'}] needs a, or else both b and c."
        )

    def is_group(value: Any) -> bool:
        if isinstance(value, Mapping | pd.DataFrame):
            raise ambiguous(f"they hold a {type(value).__name__}")
        if value not in labels:
            return _is_collection(value)
        if _is_collection(value) and all(part in labels for part in value):
            raise ambiguous(f"{value!r} is both one {labels.kind} and a collection of them")
        return False

    if not is_group(needs):
        return [set() if needs not in labels and is_blank_label(needs) else {labels.find(needs)}]
    parts = list(needs)
    groups = [is_group(part) for part in parts]
    if any(groups) and not all(groups):
        raise ambiguous(f"they mix single {labels.kind}s with collections")
    return [set(map(labels.find, group)) for group in (parts if any(groups) else [parts])]


def _minimal(alternatives: list[set[int]], own: int) -> list[tuple[int, ...]]:
    distinct = {tuple(sorted(alternative - {own})) for alternative in alternatives}
    kept: list[tuple[int, ...]] = []
    for _, of_one_size in groupby(sorted(sorted(distinct), key=len), key=len):
        kept += [one for one in of_one_size if not any(map(set(one).issuperset, kept))]
    return kept
