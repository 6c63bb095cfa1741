"""What a model says about each person."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import pandas as pd

from xr_tsgap import _limits as limits
from xr_tsgap.ks.core.patterns import Patterns, distinct
from xr_tsgap.ks.models.beliefs import Receiver, beliefs_of
from xr_tsgap.ks.models.parameters import Parameters
from xr_tsgap.ks.models.skills import Skills

MOST_POSTERIOR_CELLS = 2**30


class Prediction:
    """Results for each row, on the data's own index. Each is worked out when it is first read.

    A row without any evidence keeps the prior, and has no state. An impossible row has log
    probability `-inf`, a posterior and mastery of NaN, and no state either.
    """

    def __init__(
        self, model: Parameters, answers: np.ndarray, groups: np.ndarray | None, index: pd.Index
    ) -> None:
        self._structure, self._index = model.structure, index
        if len(answers) == 1:
            patterns, self._inverse = Patterns(answers, np.ones(1), groups), np.zeros(1, int)
        else:
            patterns, self._inverse = distinct(answers, groups)
        self._beliefs = beliefs_of(model, patterns)

    @cached_property
    def _states(self) -> np.ndarray:
        """For each row, its likeliest state or -1."""
        state, chance = self._beliefs.likeliest
        known = self._beliefs.patterns.is_informative() & (chance == chance)
        return np.where(known, state, -1)[self._inverse]

    @cached_property
    def log_probability(self) -> pd.Series:
        """Of the row's observed cells. Rows with different masks overlap: do not add them."""
        logs = np.where(self._beliefs.patterns.is_informative(), self._beliefs.log_probability, 0)
        return pd.Series(logs[self._inverse], self._index, name="log_probability")

    @cached_property
    def state(self) -> pd.Series:
        """The label of the likeliest state; in a tie, the first in the structure."""
        labels = pd.Categorical.from_codes(
            self._states, dtype=self._beliefs.label_type, validate=False
        )
        return pd.Series(labels, self._index, name="state", copy=False)

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """Row by state, the probability of the state."""
        self._beliefs.model.spec.require_states("A posterior by state")
        if len(self._index) * len(self._structure) > MOST_POSTERIOR_CELLS:
            raise ValueError(
                f"A posterior of {len(self._index):,} rows by {len(self._structure):,} states is "
                f"above the limit of {MOST_POSTERIOR_CELLS:,} cells. Use state or mastery, or "
                "predict fewer rows at a time."
            )
        return self._by_row(
            self._structure.labels,
            lambda receive: self._beliefs.each_posterior(lambda rows, own, _: receive(rows, own)),
        )

    @cached_property
    def mastery(self) -> pd.DataFrame:
        """Row by item, the probability that the item is mastered."""
        return self._by_row(self._structure.item_labels, self._beliefs.each_mastery)

    @cached_property
    def state_items(self) -> pd.DataFrame:
        """Row by item, True for the items of the likeliest state.

        To call single items, take `mastery > 0.5`, which errs less.
        """
        return self._of_state(self._structure.item_labels, self._beliefs.members)

    @cached_property
    def outer_fringe(self) -> pd.DataFrame:
        """Row by item, True where the likeliest state plus that one item is a state too."""
        return self._of_state(self._structure.item_labels, self._beliefs.outer_fringes)

    @cached_property
    def ready(self) -> pd.DataFrame:
        """Row by item, True for the items of the smallest steps up from the likeliest state.

        That is the outer fringe in a learning space, and also covers items learned in groups.
        """
        return self._of_state(self._structure.item_labels, self._beliefs.steps_up)

    @cached_property
    def readiness(self) -> pd.DataFrame:
        """Row by item, the probability that the item is ready to learn, over all the states."""
        return self._by_row(self._structure.item_labels, self._beliefs.each_readiness)

    @cached_property
    def skills(self) -> pd.DataFrame:
        """Row by skill, its probability. Profiles that give one state split it evenly."""
        skills = Skills.of(self._structure)
        return self._by_row(skills.labels, partial(self._beliefs.each_mean, skills.shares))

    @cached_property
    def skill_bounds(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The least and the most that `skills` could be under any other split."""
        skills = Skills.of(self._structure)
        least, most = (
            self._by_row(skills.labels, partial(self._beliefs.each_mean, by_state))
            for by_state in (skills.certain, skills.possible)
        )
        return least, most

    @cached_property
    def next_skills(self) -> pd.DataFrame:
        """Row by skill, True for the skills of the smallest steps up from the likeliest state."""
        skills = Skills.of(self._structure)
        return self._of_state(skills.labels, skills.steps_up)

    def _of_state(
        self, columns: pd.Index, flags_of: Callable[[np.ndarray], np.ndarray]
    ) -> pd.DataFrame:
        states, places = np.unique(self._states, return_inverse=True)
        flags = np.zeros((len(states), len(columns)), bool)
        if (states >= 0).any():
            flags[states >= 0] = flags_of(states[states >= 0])
        return pd.DataFrame(flags[places], self._index, columns, copy=False)

    def _by_row(self, columns: pd.Index, each_block: Callable[[Receiver], None]) -> pd.DataFrame:
        """The values of the distinct rows, given to all their copies."""
        limits.check_memory(8 * len(self._index) * len(columns), "Predict fewer rows at a time.")
        table = np.empty((len(self._index), len(columns)))
        order = self._inverse.argsort()
        ranks = self._inverse[order]

        def fill(rows: slice, values: np.ndarray) -> None:
            first, last = ranks.searchsorted([rows.start, rows.stop])
            table[order[first:last]] = values[ranks[first:last] - rows.start]

        each_block(table.__setitem__ if len(table) == 1 else fill)
        return pd.DataFrame(table, self._index, columns, copy=False)

    def __repr__(self) -> str:
        fields = "state, mastery, ready, readiness, log_probability"
        fields += ", skills, next_skills" if self._structure.skill_map else ""
        return f"<Prediction for {len(self._index):,} rows: {fields}>"
