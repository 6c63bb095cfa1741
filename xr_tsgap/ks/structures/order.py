"""How the states lie above one another: fringes, paths, axioms and the basis."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from xr_tsgap._messages import listing
from xr_tsgap.ks.core import sets
from xr_tsgap.ks.core.patterns import distinct_rows
from xr_tsgap.ks.structures.family import Family, State
from xr_tsgap.ks.structures.hasse import plot_hasse


class OrderedFamily(Family):
    """The part of `KnowledgeStructure` that compares states by inclusion."""

    @cached_property
    def is_knowledge_space(self) -> bool:
        """Whether the empty state, the full state and every union of states are states."""
        if not self.table.all(axis=1).any():
            return False
        # Single steps are far quicker to check than all unions, and most spaces are made of them
        # once the items that always go together count as one.
        notions = self.table.take(np.sort(distinct_rows(self.table.T)[0]), axis=1)
        return sets.is_learning_space(notions, sets.neighbours(notions)) or self._basis is not None

    @cached_property
    def is_learning_space(self) -> bool:
        """Whether it is a knowledge space in which each state is reached one item at a time."""
        return sets.is_learning_space(self.table, self._neighbours)

    def basis(self) -> pd.DataFrame:
        """The fewest states whose unions give all the states.

        The structure must hold the empty state and be closed under union.

        Returns
        -------
        pandas.DataFrame
            A 0/1 table by item, from small to large, as `from_basis` takes it.

        References
        ----------
        Doignon and Falmagne (1999), Knowledge Spaces, Springer.

        Examples
        --------
        >>> ks.space_from_prerequisites(["a", "b", "c"], [("a", "b")]).basis().index.tolist()
        ['{a}', '{c}', '{a, b}']
        """
        positions = self.basis_positions()
        labels = pd.Index([self.label_of(k) for k in positions.tolist()], name="state")
        return pd.DataFrame(self.table[positions].astype(int), labels, self.item_labels)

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

    def learning_path(self, state: State, goal: State | None = None) -> list[frozenset[Hashable]]:
        """One way up from a state, in steps that each lead to a state.

        Each step is the smallest on offer, and among equals the one with the earliest items. It has
        several items where they can only be learned together.

        Parameters
        ----------
        state
            Where to start: a state's label, or a collection of its items.
        goal
            A state that holds `state`; by default that of all items.

        Returns
        -------
        list of frozenset
            The items that each step adds.

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> structure.learning_path({"a"})
        [frozenset({'b'}), frozenset({'c'})]
        """
        here = self.table[self.position(state)]
        if goal is None and not self.table.all(axis=1).any():
            raise ValueError("No state holds all the items; name the state to reach as goal=.")
        end = np.ones_like(here) if goal is None else self.table[self.position(goal)]
        if (lost := np.flatnonzero(here & ~end)).size:
            raise ValueError(
                f"The goal lacks {listing(self._items[q] for q in lost)}, which the state has; "
                "give a goal that holds the whole state."
            )
        between = self.table[~(self.table & ~end).any(axis=1) & (self.table | ~here).all(axis=1)]
        reached, *above = sets.to_sets(sets.by_size(between))
        steps = []
        for other in above:
            if other & reached == reached:
                steps.append(other ^ reached)
                reached = other
        return [self._as_set(step) for step in sets.to_table(steps, self.n_items)]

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

    @cached_property
    def _basis(self) -> np.ndarray | None:
        return sets.basis(self.table)

    def basis_positions(self) -> np.ndarray:
        if self._basis is None:
            fault = "is not closed under union"
            if self.table.any(axis=1).all():
                fault = "lacks the empty state, which is the union of no states"
            raise ValueError(
                f"The structure {fault}, so it has no basis. To add what is missing, use "
                "KnowledgeStructure.from_basis(structure.to_frame())."
            )
        return self._basis

    @cached_property
    def _neighbours(self) -> np.ndarray:
        return sets.neighbours(self.table)

    @cached_property
    def outer_fringes(self) -> np.ndarray:
        return self._neighbours & ~self.table

    def next_items(self, position: int) -> np.ndarray:
        return self.table[self.states_above(position)].any(axis=0) & ~self.table[position]

    def states_above(self, position: int) -> np.ndarray:
        # The positions of the states that hold this one, with no other in between.
        return self._covers.above(position)

    @cached_property
    def _covers(self) -> sets.Covers:
        return sets.Covers(self.table)
