"""A table of states with its labels: naming a state, and finding one by name."""

from collections.abc import Collection, Hashable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from xr_tsgap._messages import unknown
from xr_tsgap.ks.core import sets
from xr_tsgap.ks.core.patterns import distinct_rows
from xr_tsgap.ks.data.labels import Items, item_index, read_only
from xr_tsgap.ks.structures.itemized import Itemized
from xr_tsgap.ks.structures.skill_labels import SkillLabels

type State = str | Collection[Hashable]
WIDEST_LABEL = 100
_NO_SKILLS = "The structure has no skills; build it with KnowledgeStructure.from_qmatrix."


class Family(Itemized):
    """The part of `KnowledgeStructure` that holds the states and their names."""

    def _store(self, table: np.ndarray) -> None:
        if len(table) == 0:
            raise ValueError("The structure has no states; give at least one.")
        sets.check_size(*table.shape)
        positions, inverse = distinct_rows(table)
        if len(positions) < len(table):
            table = table[np.sort(np.unique(inverse, return_index=True)[1])]
        self.table = read_only(table)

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
        """The states as text, like `"{a, b}"`. They index every result by state.

        A Q-matrix whose items would take over 100 characters has its `skill_labels` instead.
        """
        return self._labels.view()

    @cached_property
    def _labels(self) -> pd.Index:
        return self.skill_labels if self._is_named_by_skills else self.spell(self.table)

    @cached_property
    def _is_named_by_skills(self) -> bool:
        return bool(self.skills) and sum(len(str(item)) + 2 for item in self._items) > WIDEST_LABEL

    @property
    def skill_labels(self) -> pd.Index:
        """The states by their skills, like `"add + carry"` or `"add, maybe carry"`."""
        if self._skill_labels is None:
            raise ValueError(_NO_SKILLS)
        return pd.Index([self.short_label(k, WIDEST_LABEL) for k in range(len(self))], name="state")

    @property
    def skills(self) -> Items:
        """The skills of the Q-matrix; empty if the structure came from none."""
        return () if self.skill_map is None else self.skill_map.skills

    @property
    def skill_table(self) -> pd.DataFrame:
        """State by skill: the share of the skill profiles behind the state that have the skill."""
        if self.skill_map is None:
            raise ValueError(_NO_SKILLS)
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
    def _positions(self) -> dict[int, int]:
        return {bits: position for position, bits in enumerate(sets.to_sets(self.table))}

    def position(self, state: State) -> int:
        if isinstance(state, str):
            if state in self._labels:
                return self._labels.get_loc(state)
            if (members := self._read_label(state)) is None:
                raise ValueError(unknown("state", state, self._labels[:1000]))
            state = members
        if (bits := self._bits(state)) not in self._positions:
            raise ValueError(f"{state!r} is not a state of the structure.")
        return self._positions[bits]

    def label_of(self, position: int) -> str:
        if "_labels" in vars(self) or len(self) < 1000:
            return self._labels[position]
        if self._is_named_by_skills:
            return self.short_label(position, WIDEST_LABEL)
        return (
            "{" + ", ".join(str(self._items[q]) for q in np.flatnonzero(self.table[position])) + "}"
        )

    @cached_property
    def label_type(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self._labels)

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

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[frozenset[Hashable]]:
        return map(self._as_set, self.table)

    def __contains__(self, state: State) -> bool:
        try:
            return self.position(state) >= 0
        except ValueError:
            return False
