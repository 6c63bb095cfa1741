"""Knowledge structures: which sets of items a person can have mastered."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from xr_tsgap._files import FilePath
from xr_tsgap._labels import read_label, write_label
from xr_tsgap._messages import listing
from xr_tsgap.ks.core import sets
from xr_tsgap.ks.core.exceptions import UnlistedError
from xr_tsgap.ks.data.cells import decode
from xr_tsgap.ks.data.documents import Document, read_rows, write_rows
from xr_tsgap.ks.data.labels import Items, as_floats, as_items, locate
from xr_tsgap.ks.structures.course import Course
from xr_tsgap.ks.structures.formats import Format, Kind
from xr_tsgap.ks.structures.order import OrderedFamily
from xr_tsgap.ks.structures.prerequisites import Prerequisites, read_prerequisites
from xr_tsgap.ks.structures.skills import Rule, SkillMap, read_qmatrix
from xr_tsgap.ks.structures.writing import write_structure

type PerState = Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray


class KnowledgeStructure(OrderedFamily):
    """A family of knowledge states over labelled items.

    The states keep their order, and a repeated one is kept once. None is added: list the empty
    and the full state if they belong.

    Parameters
    ----------
    items
        Any distinct, hashable labels.
    states
        The states, each a collection of items.

    Examples
    --------
    >>> structure = KnowledgeStructure(["a", "b"], [[], ["a"], ["a", "b"]])
    >>> structure.labels.tolist()
    ['{}', '{a}', '{a, b}']
    >>> structure.outer_fringe(["a"])
    frozenset({'b'})
    """

    def __init__(self, items: Iterable[Hashable], states: Iterable[Collection[Hashable]]) -> None:
        self._items = as_items(items)
        if isinstance(states, pd.DataFrame | np.ndarray):
            raise TypeError("For a 0/1 table of states, use KnowledgeStructure.from_table.")
        members = []
        for state in states:
            members.append(self._bits(state))
            sets.check_size(len(members), len(self._items))
        if isinstance(states, set | frozenset):  # These have no order of their own.
            self._store(sets.by_size(sets.to_table(members, len(self._items))))
        else:
            self._store(sets.to_table(members, len(self._items)))

    @classmethod
    def from_array(cls, items: Items, table: np.ndarray, skill_map: SkillMap | None = None) -> Self:
        self = cls.__new__(cls)
        self._items, self.skill_map = items, skill_map
        self._store(table)
        return self

    @classmethod
    def from_table(cls, table: Any, items: Iterable[Hashable] | None = None) -> Self:
        """From a 0/1 state-by-item table.

        Parameters
        ----------
        table
            A DataFrame, or an array.
        items
            The columns to use, or the labels of an array's.

        Returns
        -------
        KnowledgeStructure

        Examples
        --------
        >>> ks.KnowledgeStructure.from_table(pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 1]}))
        <KnowledgeStructure: 2 items, 3 states>
        """
        return cls.from_array(*_read_table(table, items, "the state table"))

    @classmethod
    def from_basis(cls, table: Any, items: Iterable[Hashable] | None = None) -> Self:
        """The empty state and every union of the rows of a 0/1 table.

        Parameters
        ----------
        table
            A DataFrame, or an array, with one row for each element of the basis.
        items
            The columns to use, or the labels of an array's.

        Returns
        -------
        KnowledgeStructure

        Examples
        --------
        >>> ks.KnowledgeStructure.from_basis(pd.DataFrame({"a": [1, 0], "b": [0, 1]}))
        <KnowledgeStructure: 2 items, 4 states>
        """
        items, rows = _read_table(table, items, "the basis")
        states = sets.unions(sets.to_sets(rows), len(items))
        return cls.from_array(items, sets.by_size(sets.to_table(list(states), len(items))))

    @classmethod
    def from_prerequisites(cls, items: Iterable[Hashable], prerequisites: Prerequisites) -> Self:
        """All the states that respect the prerequisites; the same as `space_from_prerequisites`.

        Parameters
        ----------
        items
            The item labels.
        prerequisites
            Pairs (prerequisite, item), or any form that `space_from_prerequisites` takes.

        Returns
        -------
        KnowledgeStructure

        Examples
        --------
        >>> ks.KnowledgeStructure.from_prerequisites(["a", "b"], [("a", "b")])
        <KnowledgeStructure: 2 items, 3 states>
        """
        items = as_items(items)
        clauses = read_prerequisites(items, prerequisites)
        return cls.from_array(items, sets.by_size(sets.satisfying(clauses)))

    @classmethod
    def from_qmatrix(
        cls,
        qmatrix: pd.DataFrame,
        item: Hashable | None = None,
        *,
        rule: Rule = "all",
        hierarchy: Prerequisites = (),
    ) -> Self:
        """The states that some set of skills produces, from a 0/1 item-by-skill table.

        An item needs all the skills in its row; a repeated item lists alternative skill sets.
        The items label the rows, or fill the column `item` (by default `"item"`, if it is there).

        Parameters
        ----------
        qmatrix
            Item by skill.
        item
            The column that holds the items.
        rule
            Whether an item needs "all" the skills of its row (DINA), or "any" of them (DINO).
            Under both rules, a row of zeros needs no skill.
        hierarchy
            Pairs `(a, b)` of skills: whoever has `b` has `a`. A mapping or DataFrame will do as
            in `space_from_prerequisites`, without alternatives.

        Returns
        -------
        KnowledgeStructure

        References
        ----------
        Doignon and Falmagne (1999), Knowledge Spaces, Springer.

        Examples
        --------
        >>> q = pd.DataFrame({"add": [1, 1], "carry": [0, 1]}, ["2 + 3", "8 + 7"])
        >>> ks.KnowledgeStructure.from_qmatrix(q).labels.tolist()
        ['{}', '{2 + 3}', '{2 + 3, 8 + 7}']
        """
        items, skill_map = read_qmatrix(qmatrix, item, rule, hierarchy)
        return cls.from_array(items, skill_map.states, skill_map)

    def project(self, items: Iterable[Hashable]) -> Self:
        """The structure on fewer items: what is left of each state. Skills are kept.

        Parameters
        ----------
        items
            The items to keep, in their new order.

        Returns
        -------
        KnowledgeStructure
            With its states from small to large.

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> structure.project(["a", "c"]).labels.tolist()
        ['{}', '{a}', '{a, c}']
        """
        columns = locate(as_items(items), self._items, "item")
        if isinstance(items, set | frozenset):  # These have no order of their own.
            columns.sort()
        kept = tuple(self._items[q] for q in columns)
        if self.skill_map is None:
            return self.from_array(kept, sets.by_size(self.table[:, columns]))
        skill_map = self.skill_map.project(columns)
        return self.from_array(kept, skill_map.states, skill_map)

    def write(
        self, path: FilePath, *, format: Format | None = None, kind: Kind | None = None
    ) -> None:
        """Write a text file for R's kstIO, which `ks.read_structure` reads back.

        SRBT and CSV files hold the item labels. None holds the skills; `save` keeps those.

        Parameters
        ----------
        path
            The file to write.
        format
            "srbt", "kst", "matrix" or "csv". By default the one that the suffix names, else SRBT.
        kind
            "structure" or "space" for the states, "basis", or "relation" for the prerequisites.
            By default the one that the suffix names, else "structure".

        Examples
        --------
        >>> ks.space_from_prerequisites(["a", "b"], []).write("space.srbt", kind="basis")
        """
        write_structure(self, path, format, kind)

    def to_document(self) -> Document:
        items = [write_label(item) for item in self.items]
        saved = {"items": items, "states": write_rows(self.table.astype(np.int8))}
        return {"structure": saved | {"skills": self.skill_map and self.skill_map.to_document()}}

    @classmethod
    def from_document(cls, content: Document) -> Self:
        saved = content["structure"]
        skill_map = SkillMap.from_document(saved["skills"]) if saved.get("skills") else None
        return cls.from_array(
            as_items(map(read_label, saved["items"])), read_rows(saved["states"]) == 1, skill_map
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, KnowledgeStructure):
            return NotImplemented
        return set(self._items) == set(other._items) and set(self) == set(other)

    def __hash__(self) -> int:
        return hash((frozenset(self._items), len(self)))

    def __repr__(self) -> str:
        text = f"{self.n_items} items, {len(self):,} states"
        if skills := self.skills:
            text += f", {len(skills)} skill{'s' * (len(skills) > 1)}: {listing(skills, 5)}"
        return f"<KnowledgeStructure: {text}>"


type Structure = KnowledgeStructure | Course | pd.DataFrame


def _read_table(
    table: Any, items: Iterable[Hashable] | None, name: str
) -> tuple[Items, np.ndarray]:
    if items is None and not isinstance(table, pd.DataFrame):
        raise TypeError("The table has no item labels; give a DataFrame, or pass items=.")
    if isinstance(table, pd.DataFrame):
        table = table.dropna(how="all")  # A file's empty lines.
    items = as_items(table.columns if items is None else items)
    return items, decode(table, items, flags=name) == 1


def space_from_prerequisites(
    items: Iterable[Hashable], prerequisites: Prerequisites
) -> KnowledgeStructure:
    """The knowledge space of all sets in which each item has its prerequisites.

    Chains are followed, and the items of a cycle are mastered together.

    Parameters
    ----------
    items
        The item labels.
    prerequisites
        Pairs (prerequisite, item), a DataFrame of such pairs, or a mapping from an item to what
        it needs. `{"c": ["a", "b"]}` needs both, and `{"c": [{"a"}, {"b"}]}` needs either.
        Columns named "prerequisite" and "item" may come in any order, and a blank prerequisite
        means none.

    Returns
    -------
    KnowledgeStructure

    References
    ----------
    Doignon and Falmagne (1999), Knowledge Spaces, Springer.

    Examples
    --------
    >>> space_from_prerequisites(["a", "b", "c"], [("a", "b")])
    <KnowledgeStructure: 3 items, 6 states>
    >>> space_from_prerequisites(["a", "b", "c"], {"c": [{"a"}, {"b"}]})
    <KnowledgeStructure: 3 items, 7 states>
    """
    return KnowledgeStructure.from_prerequisites(items, prerequisites)


def as_structure(structure: Structure) -> KnowledgeStructure:
    if isinstance(structure, pd.DataFrame):
        return KnowledgeStructure.from_table(structure)
    if isinstance(structure, Course):  # It stands in, and raises where a list of states is read.
        return cast(KnowledgeStructure, structure)
    if not isinstance(structure, KnowledgeStructure):
        raise TypeError(
            f"The structure is a {type(structure).__name__}; give a KnowledgeStructure or a 0/1 "
            "state-by-item DataFrame."
        )
    return structure


def per_state(
    values: PerState | None, structure: KnowledgeStructure, name: str, slack: float = 1e-5
) -> np.ndarray:
    """A distribution over the states: uniform, a sequence, or a mapping in which absent is 0."""
    if isinstance(structure, Course):
        raise UnlistedError.of(name)
    if values is None:
        return np.full(len(structure), 1 / len(structure))
    if isinstance(values, Mapping | pd.Series):
        masses = np.zeros(len(structure))
        for state, mass in values.items():
            masses[structure.position(state)] += as_floats(mass, name)
    else:
        masses = as_floats(values, name)
        if masses.shape != (len(structure),):
            raise ValueError(f"{name} has {masses.size} values for {len(structure)} states.")
    if not (masses >= 0).all():
        raise ValueError(f"{name} holds {masses.min()}; probabilities must be 0 or more.")
    total = masses.sum()
    if abs(total - 1) > slack:
        raise ValueError(f"{name} sums to {total:.6g}; divide it by its sum.")
    return masses if abs(total - 1) < 1e-12 else masses / total
