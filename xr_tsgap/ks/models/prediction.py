"""What a model says about each person."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap import _limits as limits
from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.patterns import Patterns, distinct
from xr_tsgap.ks.models.parameters import Parameters

MOST_POSTERIOR_CELLS = 2**30


class Prediction:
    """Results for each row, on the data's own index. Each is worked out when it is first read.

    A row without any evidence keeps the prior, and has no state. An impossible row has log
    probability `-inf`, a posterior and mastery of NaN, and no state either.
    """

    def __init__(
        self, model: Parameters, answers: np.ndarray, groups: np.ndarray | None, index: pd.Index
    ) -> None:
        self._model, self._structure, self._index = model, model.structure, index
        if len(answers) == 1:
            self._distinct, self._inverse = Patterns(answers, np.ones(1), groups), np.zeros(1, int)
        else:
            self._distinct, self._inverse = distinct(answers, groups)

    @cached_property
    def _likeliest(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row, its log probability and its likeliest state or -1."""
        logs, states = (
            np.empty(len(self._distinct.weights)),
            np.empty(len(self._distinct.weights), int),
        )

        def keep(rows: slice, posterior: np.ndarray, log_probability: np.ndarray) -> None:
            logs[rows], states[rows] = log_probability, posterior.argmax(axis=1)

        self._for_each_block(keep)
        informative = self._distinct.is_informative()
        states[~informative | (logs == -np.inf)] = -1
        logs[~informative] = 0  # Without rounding.
        return logs[self._inverse], states[self._inverse]

    @cached_property
    def log_probability(self) -> pd.Series:
        """Of the row's observed cells. Rows with different masks overlap: do not add them."""
        return pd.Series(self._likeliest[0], self._index, name="log_probability")

    @cached_property
    def state(self) -> pd.Series:
        """The label of the likeliest state; in a tie, the first in the structure."""
        labels = pd.Categorical.from_codes(self._likeliest[1], dtype=self._structure.label_type)
        return pd.Series(labels, self._index, name="state", copy=False)

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """Row by state, the probability of the state."""
        if len(self._index) * len(self._structure) > MOST_POSTERIOR_CELLS:
            raise ValueError(
                f"A posterior of {len(self._index):,} rows by {len(self._structure):,} states is "
                f"above the limit of {MOST_POSTERIOR_CELLS:,} cells. Use state or mastery, or "
                "predict fewer rows at a time."
            )
        return self._expected(self._structure.labels, None)

    @cached_property
    def mastery(self) -> pd.DataFrame:
        """Row by item, the probability that the item is mastered."""
        mastered = self._model.spec.mastered[: self._structure.n_items]
        return self._expected(self._structure.item_labels, mastered.T)

    @cached_property
    def outer_fringe(self) -> pd.DataFrame:
        """Row by item, True where the likeliest state plus that one item is a state too."""
        return self._of_state(
            self._structure.item_labels, self._structure.outer_fringes.__getitem__
        )

    @cached_property
    def ready(self) -> pd.DataFrame:
        """Row by item, True for the items of the smallest steps up from the likeliest state.

        That is the outer fringe in a learning space, and also covers items learned in groups.
        """
        return self._of_state(self._structure.item_labels, self._structure.next_items)

    def _of_state(self, columns: pd.Index, flags_of: Callable[[int], np.ndarray]) -> pd.DataFrame:
        states, places = np.unique(self._likeliest[1], return_inverse=True)
        flags = np.zeros((len(states), len(columns)), bool)
        for row, state in zip(flags, states.tolist(), strict=True):
            row[:] = state >= 0 and flags_of(state)
        return pd.DataFrame(flags[places], self._index, columns, copy=False)

    def _for_each_block(self, function: Callable[[slice, np.ndarray, np.ndarray], None]) -> None:
        answers, _, groups = self._distinct
        if len(answers) == 1:
            function(
                slice(0, 1), *self._model.weigh_one(answers[0], 0 if groups is None else groups[0])
            )
        elif len(answers):
            with serial_blas:
                list(
                    self._model.likelihood(self._distinct).map_posteriors(
                        self._model.vector, function
                    )
                )

    def _expected(self, columns: pd.Index, by_state: Any) -> pd.DataFrame:
        """The posterior, or its product with `by_state`, for every row."""
        limits.check_memory(8 * len(self._index) * len(columns), "Predict fewer rows at a time.")
        table = np.empty((len(self._index), len(columns)))
        order = np.argsort(self._inverse)
        ranks = self._inverse[order]

        def fill(rows: slice, posterior: np.ndarray, _: np.ndarray) -> None:
            values = posterior if by_state is None else np.minimum(posterior @ by_state, 1)
            first, last = ranks.searchsorted([rows.start, rows.stop])
            table[order[first:last]] = values[ranks[first:last] - rows.start]

        self._for_each_block(fill)
        return pd.DataFrame(table, self._index, columns, copy=False)

    def __repr__(self) -> str:
        fields = "state, mastery, ready, outer_fringe, posterior, log_probability"
        return f"<Prediction for {len(self._index):,} rows: {fields}>"
