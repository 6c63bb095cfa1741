"""Knowledge structures: which sets of items a person can have mastered."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd

from xr_tsgap._files import FilePath
from xr_tsgap._labels import read_label, write_label
from xr_tsgap._messages import unknown
from xr_tsgap.ks.core import sets
from xr_tsgap.ks.core.patterns import distinct_rows
from xr_tsgap.ks.data.cells import decode
from xr_tsgap.ks.data.documents import Document, read_rows, write_document, write_rows
from xr_tsgap.ks.data.labels import (
    Items,
    as_floats,
    as_items,
    as_relation,
    item_index,
    read_only,
)
from xr_tsgap.ks.structures.hasse import plot_hasse
from xr_tsgap.ks.structures.skills import Rule, SkillMap, read_qmatrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes

State: TypeAlias = str | Collection[Hashable]
PerState: TypeAlias = "Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray"


class KnowledgeStructure:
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

    skill_map: SkillMap | None = None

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

    def _store(self, table: np.ndarray) -> None:
        if len(table) == 0:
            raise ValueError("The structure has no states; give at least one.")
        sets.check_size(*table.shape)
        positions, inverse = distinct_rows(table)
        if len(positions) < len(table):
            table = table[np.sort(np.unique(inverse, return_index=True)[1])]
        self.table = read_only(table)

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
        if items is None and not isinstance(table, pd.DataFrame):
            raise TypeError("The table has no item labels; give a DataFrame, or pass items=.")
        if isinstance(table, pd.DataFrame):
            table = table.dropna(how="all")  # A file's empty lines.
        items = as_items(table.columns if items is None else items)
        return cls.from_array(items, decode(table, items, flags="the state table") == 1)

    @classmethod
    def from_prerequisites(
        cls, items: Iterable[Hashable], prerequisites: Iterable[Sequence[Hashable]]
    ) -> Self:
        """All the states that respect the pairs `(a, b)`: whoever masters `b` masters `a`.

        Chains are followed, and the items of a cycle are mastered together.

        Parameters
        ----------
        items
            The item labels.
        prerequisites
            Pairs (prerequisite, item).

        Returns
        -------
        KnowledgeStructure

        Examples
        --------
        >>> ks.KnowledgeStructure.from_prerequisites(["a", "b"], [("a", "b")])
        <KnowledgeStructure: 2 items, 3 states>
        """
        items = as_items(items)
        requires = as_relation(prerequisites, items, "item")
        return cls.from_array(items, sets.by_size(sets.downsets(requires)))

    @classmethod
    def from_qmatrix(
        cls,
        qmatrix: pd.DataFrame,
        item: Hashable | None = None,
        *,
        rule: Rule = "all",
        hierarchy: Iterable[Sequence[Hashable]] = (),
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
        hierarchy
            Pairs `(a, b)` of skills: whoever has `b` has `a`.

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

    @property
    def items(self) -> Items:
        """The item labels."""
        return self._items

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self._items)

    @property
    def n_states(self) -> int:
        """The number of states, also `len(structure)`."""
        return len(self.table)

    @property
    def states(self) -> tuple[frozenset[Hashable], ...]:
        """The states as sets, in order."""
        return tuple(self)

    @property
    def labels(self) -> pd.Index:
        """The states as text, like `"{a, b}"`. They index every result by state."""
        return self._labels.view()

    @cached_property
    def _labels(self) -> pd.Index:
        for spell in str, repr:  # As plain text, the items 1 and "1" would read the same.
            names = np.array([spell(item) for item in self._items], dtype=object)
            labels = ["{" + ", ".join(names[row]) + "}" for row in self.table]
            if len(set(labels)) == len(labels):
                break
        return pd.Index(labels, name="state")

    def to_frame(self) -> pd.DataFrame:
        """The 0/1 state-by-item table.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> structure.to_frame().shape
        (4, 3)
        """
        return pd.DataFrame(self.table.astype(int), self.labels, item_index(self._items))

    @cached_property
    def is_knowledge_space(self) -> bool:
        """Whether the empty state, the full state and every union of states are states."""
        return bool(self.table.all(axis=1).any()) and sets.is_union_closed(self.table)

    @cached_property
    def is_learning_space(self) -> bool:
        """Whether it is a knowledge space in which each state is reached one item at a time."""
        reachable = (self._neighbours & self.table).any(axis=1) | ~self.table.any(axis=1)
        return bool(reachable.all()) and self.is_knowledge_space

    def inner_fringe(self, state: State) -> frozenset[Hashable]:
        """The items whose removal leaves a state: what was learned last.

        Parameters
        ----------
        state
            Its label, or a collection of its items.

        Returns
        -------
        frozenset

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> structure.inner_fringe({"a", "b"})
        frozenset({'b'})
        """
        position = self.position(state)
        return self._as_set(self._neighbours[position] & self.table[position])

    def outer_fringe(self, state: State) -> frozenset[Hashable]:
        """The items whose addition gives a state: what can be learned next.

        Parameters
        ----------
        state
            Its label, or a collection of its items.

        Returns
        -------
        frozenset

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> structure.outer_fringe({"a", "b"})
        frozenset({'c'})
        """
        return self._as_set(self.outer_fringes[self.position(state)])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the Hasse diagram: each state joined to those just above it.

        Parameters
        ----------
        ax
            Where to draw; by default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> ax = ks.space_from_prerequisites(["a", "b"], []).plot()
        """
        return plot_hasse(self.table, self.short_label, ax)

    def save(self, path: FilePath) -> None:
        """Write a JSON file that `ks.load` reads back.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> ks.space_from_prerequisites(["a", "b"], []).save("structure.json")
        """
        write_document(self.to_document(), path)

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

    @cached_property
    def _neighbours(self) -> np.ndarray:
        return sets.neighbours(self.table)

    @cached_property
    def outer_fringes(self) -> np.ndarray:
        return self._neighbours & ~self.table

    @cached_property
    def _bit_of(self) -> dict[Hashable, int]:
        return {item: 1 << position for position, item in enumerate(self._items)}

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {bits: position for position, bits in enumerate(sets.to_sets(self.table))}

    def _bits(self, state: Collection[Hashable]) -> int:
        if isinstance(state, str) or not isinstance(state, Iterable):
            raise TypeError(f"Give each state as a set or list of items, not as {state!r}.")
        members = list(state)
        # With the items 0, 1, 2, ..., a row of flags would pass for a list of items.
        is_row = len(members) == len(self._items) > len(set(members)) and set(members) <= {0, 1}
        if is_row or isinstance(state, Mapping):
            raise TypeError(
                "A state lists its items, and takes no 0/1 flags; for a table of those, use "
                "KnowledgeStructure.from_table."
            )
        try:
            return sum({self._bit_of[item] for item in members})
        except KeyError as error:
            raise ValueError(unknown("item", error.args[0], self._items)) from None

    def position(self, state: State) -> int:
        if isinstance(state, str):
            if state not in self._labels:
                raise ValueError(unknown("state", state, self._labels[:1000]))
            return self._labels.get_loc(state)
        if (bits := self._bits(state)) not in self._positions:
            raise ValueError(f"{state!r} is not a state of the structure.")
        return self._positions[bits]

    def label_of(self, position: int) -> str:
        if "_labels" in vars(self) or len(self) < 1000:
            return self._labels[position]
        return (
            "{" + ", ".join(str(self._items[q]) for q in np.flatnonzero(self.table[position])) + "}"
        )

    @cached_property
    def label_type(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self._labels)

    @property
    def item_labels(self) -> pd.Index:
        return self._item_labels.view()

    @cached_property
    def _item_labels(self) -> pd.Index:
        return item_index(self._items)

    def next_items(self, position: int) -> np.ndarray:
        return self.table[self.states_above(position)].any(axis=0) & ~self.table[position]

    def states_above(self, position: int) -> np.ndarray:
        # The positions of the states that hold this one, with no other in between.
        return sets.just_above(*self._words_by_size, position)

    @cached_property
    def _words_by_size(self) -> tuple[np.ndarray, np.ndarray]:
        return sets.to_words(self.table), self.table.sum(axis=1).argsort(kind="stable")

    def short_label(self, position: int, width: int) -> str:
        # The state's label, or if that is too wide and this is shorter, what it lacks.
        label = self.label_of(position)
        lacking = ", ".join(str(self._items[q]) for q in np.flatnonzero(~self.table[position]))
        other = f"all but {lacking}" if lacking else "all items"
        return other if len(label) > max(width, len(other)) else label

    def _as_set(self, row: np.ndarray) -> frozenset[Hashable]:
        return frozenset(self._items[position] for position in np.flatnonzero(row))

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[frozenset[Hashable]]:
        return map(self._as_set, self.table)

    def __contains__(self, state: State) -> bool:
        try:
            return self.position(state) >= 0
        except ValueError:
            return False

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, KnowledgeStructure):
            return NotImplemented
        return set(self._items) == set(other._items) and set(self) == set(other)

    def __hash__(self) -> int:
        return hash((frozenset(self._items), len(self)))

    def __repr__(self) -> str:
        return f"<KnowledgeStructure: {self.n_items} items, {len(self):,} states>"


Structure: TypeAlias = KnowledgeStructure | pd.DataFrame


def space_from_prerequisites(
    items: Iterable[Hashable], prerequisites: Iterable[Sequence[Hashable]]
) -> KnowledgeStructure:
    """The knowledge space in which each pair `(a, b)` makes `a` a prerequisite of `b`.

    Parameters
    ----------
    items
        The item labels.
    prerequisites
        Pairs (prerequisite, item).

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
    """
    return KnowledgeStructure.from_prerequisites(items, prerequisites)


def as_structure(structure: Structure) -> KnowledgeStructure:
    if isinstance(structure, pd.DataFrame):
        return KnowledgeStructure.from_table(structure)
    if not isinstance(structure, KnowledgeStructure):
        raise TypeError(
            f"The structure is a {type(structure).__name__}; give a KnowledgeStructure or a 0/1 "
            "state-by-item DataFrame."
        )
    return structure


def per_state(
    values: "PerState | None", structure: KnowledgeStructure, name: str, slack: float = 1e-5
) -> np.ndarray:
    """A distribution over the states: uniform, a sequence, or a mapping in which absent is 0."""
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
