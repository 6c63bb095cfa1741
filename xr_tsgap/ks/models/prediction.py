"""What a model says about each person."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.patterns import Patterns, distinct_rows
from xr_tsgap.ks.data.labels import item_index
from xr_tsgap.ks.models.parameters import Parameters

MOST_POSTERIOR_CELLS = 2**30


class Prediction:
    """Results for each row, on the data's own index. The large tables are built when first read.

    A row whose cells are all ignored keeps the prior. An impossible row has log probability
    `-inf`, a posterior and mastery of NaN, no state and an empty fringe.
    """

    def __init__(self, model: Parameters, answers: np.ndarray, index: pd.Index) -> None:
        positions, self._inverse = distinct_rows(answers)
        self._model, self._index = model, index
        self._distinct = Patterns(answers[positions], np.ones(len(positions)))
        self._log_probability = np.empty(len(positions))
        self._state = np.empty(len(positions), np.intp)

        def keep(rows: slice, posterior: np.ndarray, log_probability: np.ndarray) -> None:
            self._log_probability[rows] = log_probability
            self._state[rows] = np.where(log_probability > -np.inf, posterior.argmax(axis=1), -1)

        self._for_each_block(keep)
        self._log_probability[(self._distinct.answers < 0).all(axis=1)] = 0  # Without rounding.

    @cached_property
    def log_probability(self) -> pd.Series:
        """Of the row's observed cells. Rows with different masks overlap: do not add them."""
        return pd.Series(self._log_probability[self._inverse], self._index, name="log_probability")

    @cached_property
    def state(self) -> pd.Series:
        """The label of the likeliest state; in a tie, the first in the structure."""
        labels = pd.Categorical.from_codes(self._state[self._inverse], self._model.structure.labels)
        return pd.Series(labels, self._index, name="state")

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """Row by state, the probability of the state."""
        structure = self._model.structure
        if len(self._index) * len(structure) > MOST_POSTERIOR_CELLS:
            raise ValueError(
                f"A posterior of {len(self._index):,} rows by {len(structure):,} states is above "
                f"the limit of {MOST_POSTERIOR_CELLS:,} cells. Use state or mastery, or predict "
                "fewer rows at a time."
            )
        return self._by_row(structure.labels, None)

    @cached_property
    def mastery(self) -> pd.DataFrame:
        """Row by item, the probability that the item is mastered."""
        return self._by_row(
            item_index(self._model.items), self._model.structure.table.astype(float)
        )

    @cached_property
    def outer_fringe(self) -> pd.DataFrame:
        """Row by item, True for what the likeliest state is ready to learn next."""
        fringes = np.pad(self._model.structure.outer_fringes, [(0, 1), (0, 0)])
        ready = fringes[self._state[self._inverse]]
        return pd.DataFrame(ready, self._index, item_index(self._model.items), copy=False)

    @serial_blas
    def _for_each_block(self, function: Callable[[slice, np.ndarray, np.ndarray], None]) -> None:
        list(self._model.likelihood(self._distinct).map_posteriors(self._model.vector, function))

    def _by_row(self, columns: pd.Index, by_state: np.ndarray | None) -> pd.DataFrame:
        """The posterior, or its product with `by_state`, for every row."""
        table = np.empty((len(self._index), len(columns)))
        order = np.argsort(self._inverse)
        ranks = self._inverse[order]

        def fill(rows: slice, posterior: np.ndarray, _: np.ndarray) -> None:
            values = posterior if by_state is None else np.minimum(posterior @ by_state, 1)
            first, last = np.searchsorted(ranks, [rows.start, rows.stop])
            table[order[first:last]] = values[ranks[first:last] - rows.start]

        self._for_each_block(fill)
        return pd.DataFrame(table, self._index, columns, copy=False)

    def __repr__(self) -> str:
        fields = "state, mastery, outer_fringe, posterior, log_probability"
        return f"<Prediction for {len(self._index):,} rows: {fields}>"
