"""Courses: knowledge spaces that are known by their prerequisites alone."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
lazy from matplotlib.axes import Axes

from xr_tsgap._labels import read_label, write_label
from xr_tsgap._messages import listing
from xr_tsgap.ks.core import sets
from xr_tsgap.ks.core.circuits import compile_circuit
from xr_tsgap.ks.core.exceptions import TooWideError, UnlistedError
from xr_tsgap.ks.core.units import Units
from xr_tsgap.ks.data.documents import Document
from xr_tsgap.ks.data.labels import as_items
from xr_tsgap.ks.structures.course_plot import plot_course
from xr_tsgap.ks.structures.family import State
from xr_tsgap.ks.structures.itemized import Itemized
from xr_tsgap.ks.structures.prerequisites import Prerequisites, read_prerequisites


class Course(Itemized):
    """The states that respect some prerequisites, without a list of them.

    `fit_slm` and `SLM` take it in place of a `KnowledgeStructure`.

    Parameters
    ----------
    items, prerequisites
        As for `space_from_prerequisites`.

    Raises
    ------
    ValueError
        If the items depend on each other too closely for exact inference.

    References
    ----------
    Darwiche (2003), A differential approach to inference in Bayesian networks, Journal of the ACM
    50.

    Examples
    --------
    >>> course = Course(range(100), [(0, item) for item in range(1, 100)])
    >>> course.n_states == 1 + 2**99, {0, 7} in course, {7} in course
    (True, True, False)
    """

    def __init__(self, items: Iterable[Hashable], prerequisites: Prerequisites) -> None:
        self._items = as_items(items)
        self._compile(read_prerequisites(self._items, prerequisites))

    def _compile(self, clauses: sets.Clauses) -> None:
        self.clauses, self.units = clauses, Units(clauses)
        try:
            self.circuit = compile_circuit(self.units)
        except TooWideError as error:
            tangled = np.flatnonzero(np.isin(self.units.unit_of, error.args[0]))
            raise ValueError(
                f"The course is too wide for exact inference: {error.args[1]} at "
                f"{listing([self._items[q] for q in tangled], 40)}. Drop some prerequisites of "
                "those items, or split the course there."
            ) from None

    @cached_property
    def n_states(self) -> int:
        """The exact number of states."""
        return self.circuit.count_states()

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
        >>> course = ks.Course(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> course.outer_fringe({"a", "b"})
        frozenset({'c'})
        """
        units = np.zeros((len(self.units), 1), bool)
        units[self.units.unit_of[list(self._held(state))]] = True
        return self._as_set(self.outer_fringes_of(units)[0])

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
        >>> course = ks.Course(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> course.inner_fringe({"a", "b"})
        frozenset({'b'})
        """
        held = self._held(state)
        needed = (
            set.intersection(*map(set, filter(held.issuperset, self.clauses[q]))) for q in held
        )
        return frozenset(self._items[q] for q in held.difference(*needed))

    def plot(self, mastery: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw each item above its prerequisites. A dashed line is one of several alternatives.

        Parameters
        ----------
        mastery
            One person's, to colour the items by: a row of `Prediction.mastery`, or a mapping.
        ax
            Where to draw; by default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> course = ks.Course(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> ax = course.plot(ks.SLM(course).predict({"b": 1}).mastery)
        """
        return plot_course(self._items, self.clauses, self.units, mastery, ax)

    def to_document(self) -> Document:
        return {"course": {"items": list(map(write_label, self._items)), "needs": self.clauses}}

    @classmethod
    def from_document(cls, content: Document) -> Self:
        self, saved = cls.__new__(cls), content["course"]
        self._items = as_items(map(read_label, saved["items"]))
        self._compile([list(map(tuple, alternatives)) for alternatives in saved["needs"]])
        return self

    @property
    def states(self) -> NoReturn:
        """Raises, as all does that needs a list of the states."""
        raise UnlistedError.of("This")

    table = labels = states

    def outer_fringes_of(self, states: np.ndarray) -> np.ndarray:
        # From states as unit by person, to person by item.
        units = self.units
        alone = np.bincount(units.unit_of) == 1
        found = np.array(
            [~states[u] & alone[u] & units.in_reach(u, states) for u in range(len(units))]
        )
        return found[units.unit_of].T

    def _held(self, state: State) -> set[int]:
        members = self._read_label(state) if isinstance(state, str) else state
        if members is None:
            raise ValueError(f"{state!r} is not the label of a state; give a set of items.")
        held = set(np.flatnonzero(sets.to_table([self._bits(members)], self.n_items)).tolist())
        for item in held:
            if not any(map(held.issuperset, self.clauses[item])):
                raise ValueError(
                    f"That is no state of the course: it has {self._items[item]!r} without its "
                    "prerequisites."
                )
        return held

    def __contains__(self, state: State) -> bool:
        try:
            self._held(state)
        except ValueError:
            return False
        return True

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Course):
            return NotImplemented
        return (self._items, self.clauses) == (other._items, other.clauses)

    def __hash__(self) -> int:
        return hash(self._items)

    def __repr__(self) -> str:
        return f"<Course: {self.n_items:,} items, {count_in_words(self.n_states)} states>"


def count_in_words(count: int) -> str:
    digits = str(count)
    return f"{count:,}" if len(digits) < 13 else f"{digits[0]}.{digits[1]}e{len(digits) - 1}"
