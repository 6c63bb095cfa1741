"""A table of states with its labels: naming a state, and finding one by name."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from xr_tsgap._messages import unknown
from xr_tsgap.ks.core import sets
from xr_tsgap.ks.core.patterns import distinct_rows
from xr_tsgap.ks.data.labels import Items, item_index, read_only
from xr_tsgap.ks.structures.skill_labels import SkillLabels
from xr_tsgap.ks.structures.skills import SkillMap

State: TypeAlias = str | Collection[Hashable]


class Family:
    """The part of `KnowledgeStructure` that holds the states and their names."""

    _items: Items
    skill_map: SkillMap | None = None

    def _store(self, table: np.ndarray) -> None:
        if len(table) == 0:
            raise ValueError("The structure has no states; give at least one.")
        sets.check_size(*table.shape)
        positions, inverse = distinct_rows(table)
        if len(positions) < len(table):
            table = table[np.sort(np.unique(inverse, return_index=True)[1])]
        self.table = read_only(table)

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

    @property
    def skills(self) -> Items:
        """The skills of the Q-matrix; empty if the structure came from none."""
        return () if self.skill_map is None else self.skill_map.skills

    @property
    def skill_table(self) -> pd.DataFrame:
        """State by skill: the share of the skill profiles behind the state that have the skill."""
        if self.skill_map is None:
            raise ValueError(
                "The structure has no skills; build it with KnowledgeStructure.from_qmatrix."
            )
        columns = item_index(self.skills, "skill")
        return pd.DataFrame(self.skill_map.shares, self.labels, columns, copy=True)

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

    @cached_property
    def _skill_labels(self) -> SkillLabels | None:
        return None if self.skill_map is None else SkillLabels(self.skill_map, len(self))

    def short_label(self, position: int, width: int) -> str:
        if self._skill_labels is not None:
            return self._skill_labels.label(position, width)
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
