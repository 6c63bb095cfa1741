"""What distinct rows of answers say about the states, as plain arrays."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.models.parameters import Parameters

type Receiver = Callable[[slice, np.ndarray], Any]
"""Takes the values of one block of rows, on any thread. What it returns is added up in order."""


class Likeliest(NamedTuple):
    """For each row, the number of its likeliest state and the probability of that state."""

    state: np.ndarray
    chance: np.ndarray


class Beliefs:
    """For a structure whose states are listed."""

    def __init__(self, model: Parameters, patterns: Patterns) -> None:
        self.model, self.structure, self.patterns = model, model.structure, patterns

    def each_posterior(self, function: Callable[[slice, np.ndarray, np.ndarray], Any]) -> Any:
        """Call `function(rows, posteriors, log_probabilities)` for each block of rows."""
        if len(self.patterns.weights) == 1:
            return function(slice(0, 1), *self._of_the_only_row)
        if not len(self.patterns.weights):
            return 0
        with serial_blas:
            parts = self.model.likelihood(self.patterns).map_posteriors(self.model.vector, function)
            return sum(part for part in parts if part is not None)

    @cached_property
    def _of_the_only_row(self) -> tuple[np.ndarray, np.ndarray]:
        answers, _, groups = self.patterns
        return self.model.weigh_one(answers[0], 0 if groups is None else groups[0])

    def each_mean(self, by_state: np.ndarray, receive: Receiver) -> Any:
        """The posterior mean of each column of `by_state`, whose values lie between 0 and 1."""
        return self.each_posterior(
            lambda rows, own, _: receive(rows, np.minimum(own @ by_state, 1))
        )

    def each_mastery(self, receive: Receiver) -> Any:
        return self.each_mean(self.model.spec.mastered[: self.structure.n_items].T, receive)

    def each_covariance(
        self, worth: np.ndarray, receive: Callable[[slice, np.ndarray, np.ndarray], Any]
    ) -> Any:
        """Each item's mastery, and its covariance with the `worth` of the blank items mastered."""
        mastered = self.model.spec.mastered[: len(worth)]

        def covariances(rows: slice, posterior: np.ndarray, _: np.ndarray) -> Any:
            totals = ((self.patterns.answers[rows, : len(worth)] < 0) * worth) @ mastered
            totals -= np.vecdot(posterior, totals)[:, None]
            mastery = np.minimum(posterior @ mastered.T, 1)
            return receive(rows, mastery, (posterior * totals) @ mastered.T)

        return self.each_posterior(covariances)

    def each_readiness(self, receive: Receiver) -> Any:
        """The chance that each item is among the smallest steps up from the state."""
        return self.each_mean(self._steps_up.astype(float), receive)

    @property
    def _steps_up(self) -> np.ndarray:
        if self.structure.is_learning_space:
            return self.structure.outer_fringes
        return np.array([*map(self.structure.next_items, range(len(self.structure)))])

    def mastery(self) -> np.ndarray:
        table = np.empty((len(self.patterns.weights), self.structure.n_items))
        self.each_mastery(table.__setitem__)
        return table

    @cached_property
    def _summary(self) -> tuple[np.ndarray, Likeliest]:
        logs, chances = np.empty((2, len(self.patterns.weights)))
        states = np.empty(len(logs), np.intp)

        def keep(rows: slice, posterior: np.ndarray, log_probability: np.ndarray) -> None:
            logs[rows], states[rows] = log_probability, posterior.argmax(axis=1)
            chances[rows] = posterior[np.arange(len(posterior)), states[rows]]

        self.each_posterior(keep)
        return logs, Likeliest(states, chances)

    @property
    def log_probability(self) -> np.ndarray:
        return self._summary[0]

    @property
    def likeliest(self) -> Likeliest:
        return self._summary[1]

    def accuracy(self, shares: np.ndarray, caller: Beliefs) -> tuple[float, np.ndarray | None]:
        """How often the `caller` puts rows with these shares in their state; and that by state."""
        called, n_states = caller.likeliest.state, len(self.structure)

        def sums(rows: slice, posterior: np.ndarray, _: np.ndarray) -> np.ndarray:
            right = shares[rows] * posterior[np.arange(len(posterior)), called[rows]]
            return np.array([np.bincount(called[rows], right, n_states), shares[rows] @ posterior])

        right, in_state = self.each_posterior(sums)
        with np.errstate(invalid="ignore"):
            return float(right.sum()), right / in_state

    @property
    def label_type(self) -> pd.CategoricalDtype:
        """The labels of the states that `likeliest` numbers."""
        return self.structure.label_type

    def members(self, states: np.ndarray) -> np.ndarray:
        return self.structure.table[states]

    def outer_fringes(self, states: np.ndarray) -> np.ndarray:
        return self.structure.outer_fringes[states]

    def steps_up(self, states: np.ndarray) -> np.ndarray:
        return np.array([*map(self.structure.next_items, states.tolist())])


def beliefs_of(model: Parameters, patterns: Patterns) -> Beliefs:
    return model.spec.prior.beliefs(model, patterns)
