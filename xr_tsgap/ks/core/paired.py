"""The likelihood of two tests, whose states are pairs of a state before and one after.

A row's chance in a pair is a product of one factor for each test. So the E-step needs the items
times the states of one test, and the pairs enter only through small matrix products.
"""

from functools import partial
from typing import Any

import numpy as np

from xr_tsgap.ks.core.listed import ListedLikelihood
from xr_tsgap.ks.core.patterns import Patterns, row_blocks, sum_of_parts
from xr_tsgap.ks.core.specification import Specification

FEWEST_PAIRS = 500
"""Below this, the compiled step over all pairs is quicker."""
_LEAST = 1e-200
"""A row whose scaled chance is lower may have lost terms to underflow."""


class PairedLikelihood(ListedLikelihood):
    """The prior's `pairs` number the two states of each of its own."""

    def __init__(self, spec: Specification, patterns: Patterns) -> None:
        super().__init__(spec, patterns)
        prior: Any = spec.prior
        self._is_small, self.pairs = False, prior.pairs
        self.n_single = int(self.pairs[0].max()) + 1
        # Column by state of one test. A column that no state changes may go with either.
        first, second = (spec.mastered[:, np.unique(own, True)[1]] for own in self.pairs)
        is_first = (first[:, self.pairs[0]] == spec.mastered).all(axis=1)
        self.mastered = np.where(is_first[:, None], first, second)
        self.tests = np.tile(is_first, 2), np.tile(~is_first, 2)

    def expect(self, x: np.ndarray, pseudo_count: float = 0.0) -> tuple[float, np.ndarray]:
        spec, (slips, guesses) = self.spec, x[self.spec.slots].reshape(2, -1, 1)
        # Wrong answers and then right ones, by state.
        by_answer = (slips, 1 - guesses), (1 - slips, guesses)
        chances = np.vstack([np.where(self.mastered, *own) for own in by_answer])
        if pseudo_count or not chances.all() or not len(self.patterns.weights):
            return super().expect(x, pseudo_count)
        masses = np.zeros((self.n_single,) * 2)
        masses[self.pairs] = spec.masses(x)
        blocks = row_blocks(len(self.patterns.weights), 2 * (self.n_single + self.n_items))
        weigh = partial(self._weigh, np.log(chances), masses)
        value, counts, in_pair = sum_of_parts(map(weigh, blocks))
        if np.isnan(value):
            return super().expect(x)
        (wrong, right), known = counts.reshape(2, self.n_items, -1), self.mastered
        errors = np.vecdot(wrong, known), np.vecdot(right, 1 - known)
        trials = np.vecdot(wrong + right, known), np.vecdot(wrong + right, 1 - known)
        statistics = np.array(
            [np.bincount(spec.slots, np.concatenate(own), len(x)) for own in (errors, trials)]
        )
        tail = slice(spec.n_rates, None)
        statistics[0, tail], statistics[1, tail] = spec.prior.hits_and_trials(in_pair[self.pairs])
        return value, statistics

    def _weigh(self, logs: np.ndarray, masses: np.ndarray, rows: slice) -> list[Any]:
        """The rows' log likelihood, and their people by answer and state, and by pair."""
        answers, weights = self.patterns.answers[rows], self.patterns.weights[rows]
        given = np.hstack([answers == 0, answers == 1])
        parts = [given[:, test].astype(float) for test in self.tests]
        before, after = (own @ logs[test] for own, test in zip(parts, self.tests, strict=True))
        scales = [own.max(axis=1, keepdims=True) for own in (before, after)]
        before, after = np.exp(before - scales[0]), np.exp(after - scales[1])
        in_first = before * (after @ masses.T)
        chances = in_first.sum(axis=1)
        chances[chances < _LEAST] = np.nan
        shares, counts = (weights / chances)[:, None], np.empty(logs.shape)
        before *= shares
        counts[self.tests[0]] = parts[0].T @ (in_first * shares)
        counts[self.tests[1]] = parts[1].T @ (after * (before @ masses))
        value = weights @ (np.log(chances) + (scales[0] + scales[1]).ravel())
        return [value, counts, masses * (before.T @ after)]

    def costs(self, n_chosen: int) -> tuple[float, float]:
        by_row = self.n_single * (30 + 0.5 * self.n_items + 0.3 * self.n_single) + 10 * self.n_items
        step = 1.5e5 + 30 * self.n_states + len(self.patterns.weights) * by_row
        return step, super().costs(n_chosen)[1]
