"""The likelihood for listed states."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from xr_tsgap._threads import thread_map
from xr_tsgap.ks.core import estep
from xr_tsgap.ks.core.derivatives import observed_information, row_scores
from xr_tsgap.ks.core.driver import MOST_NEWTON_PARAMETERS
from xr_tsgap.ks.core.likelihood import Likelihood, m_step
from xr_tsgap.ks.core.patterns import Patterns, row_blocks
from xr_tsgap.ks.core.specification import Specification

Result = TypeVar("Result")
UNUSED = np.empty((0, 0))
# Multiplications in one task of the E-step: enough to be worth a thread, and soon interrupted.
TASK_WORK = 2**22


class ListedLikelihood(Likelihood):
    """For a structure whose states are listed.

    With `nearest_only`, a row counts only the states at its least distance (MD and MDML).
    """

    def __init__(self, spec: Specification, patterns: Patterns, nearest_only: bool = False) -> None:
        super().__init__(spec, patterns)
        self.n_items, self.n_states = spec.mastered.shape
        self.tree = estep.grow_tree(patterns.answers, self.n_states)
        self.table = np.empty((len(self.tree.parent), self.n_states))
        self.distances = self._distances() if nearest_only else UNUSED

    def expect(self, x: np.ndarray, pseudo_count: float = 0.0) -> tuple[float, np.ndarray]:
        return self._expect(x, self.spec.masses(x), pseudo_count and self._one_person(pseudo_count))

    def _one_person(self, pseudo_count: float) -> float:
        """One person's part in the masses."""
        return 1 / (self.total + self.n_states * pseudo_count)

    def _expect(self, x: np.ndarray, prior: np.ndarray, own: float) -> tuple[float, np.ndarray]:
        spec, (parent, leaf, _, _) = self.spec, self.tree
        estep.tabulate(parent, leaf, spec.mastered, spec.slots, x, prior, self.table)
        if len(self._tasks) == 1:
            value, counts = self._count(own, self._tasks[0])
        else:
            value, counts = 0.0, np.zeros(self.table.shape)
            for part, part_counts in thread_map(partial(self._count, own), self._tasks):
                value += part
                counts += part_counts
        statistics = np.zeros((2, len(x)))
        estep.tally(parent, leaf, spec.mastered, spec.slots, counts, statistics)
        tail, in_state = slice(spec.n_rates, None), counts[2 * self.n_items]
        statistics[0, tail], statistics[1, tail] = spec.prior.hits_and_trials(in_state)
        return value, statistics

    def even_step(self, x: np.ndarray) -> np.ndarray:
        """One M-step from `x`, after weighing alike all the states that a row counts."""
        halves = np.where(self.upper > 0, 0.5, 0.0)
        _, statistics = self._expect(halves, (self.spec.masses(x) > 0).astype(float), 0.0)
        successor = x.copy()
        m_step(statistics, self.total, self.lower, self.upper, successor)
        return successor

    def map_posteriors(
        self, x: np.ndarray, function: Callable[[slice, np.ndarray, np.ndarray], Result]
    ) -> Iterator[Result]:
        spec, (parent, leaf, _, _) = self.spec, self.tree
        estep.tabulate(parent, leaf, spec.mastered, spec.slots, x, spec.masses(x), self.table)

        def weigh(rows: slice) -> Result:
            block = np.empty((rows.stop - rows.start, self.n_states + 1))
            estep.weigh(*self._rows(rows), UNUSED, block, 0.0)
            return function(rows, block[:, :-1], block[:, -1])

        blocks = row_blocks(len(self.patterns.weights), self.n_states + 2 * self.n_items)
        return thread_map(weigh, list(blocks))

    def map_scores(
        self, x: np.ndarray, chosen: np.ndarray, function: Callable[[slice, np.ndarray], Result]
    ) -> Iterator[Result]:
        scores_of = row_scores(self, x, chosen)
        return self.map_posteriors(x, lambda rows, own, _: function(rows, scores_of(rows, own)))

    def gain_from_less_smoothing(self, x: np.ndarray, pseudo_count: float, less: float) -> float:
        own = self._one_person(pseudo_count)
        per_count = own / self.spec.masses(x)

        def gain(rows: slice, posterior: np.ndarray, _: np.ndarray) -> float:
            without_own = np.empty(len(posterior))
            estep.fill_without_own_share(np.ascontiguousarray(posterior), per_count, without_own)
            change = (less - pseudo_count) * (posterior @ per_count) / without_own
            return self.patterns.weights[rows] @ np.log(np.maximum(1 + change, less / pseudo_count))

        others = max(self.total - 1, 0)
        spread = (others + self.n_states * less) / (others + self.n_states * pseudo_count)
        return sum(self.map_posteriors(x, gain)) - self.total * math.log(spread)

    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return observed_information(self, x, chosen)

    def costs(self, n_chosen: int) -> tuple[float, float]:
        step = 8e3 + (len(self.tree.factors) + 2 * len(self.table)) * (15 + 0.4 * self.n_states)
        if self.distances is not UNUSED or 2 * self.n_items > MOST_NEWTON_PARAMETERS:
            return step, np.inf
        n_states = min(self.n_states, n_chosen) if self.spec.has_free_masses else self.n_states
        width = max(n_chosen, 2 * self.n_items)
        products = len(self.patterns.weights) * width * (5 + 0.03 * width)
        return step, step + self._n_pairs * (10 + 0.1 * n_states) + products

    @cached_property
    def _n_pairs(self) -> float:
        n_answers = np.count_nonzero(self.patterns.answers >= 0, axis=1)
        return float(n_answers @ (n_answers + 5)) / 2

    @cached_property
    def _tasks(self) -> list[tuple[np.ndarray, ...]]:
        # The split depends on the data alone, so that no sum depends on the thread count.
        n_rows, n_factors = len(self.patterns.weights), len(self.tree.factors)
        # Each task hands back a table of counts, which must stay a small part of its work.
        worthwhile = math.isqrt(n_factors // len(self.table))
        n_tasks = min(n_factors * self.n_states // TASK_WORK, worthwhile)
        n_tasks = n_tasks + n_tasks % 2 if n_tasks > 1 else 1
        return [self._rows(rows) for rows in row_blocks(n_rows, 1, -(-n_rows // n_tasks))]

    def _rows(self, rows: slice) -> tuple[np.ndarray, ...]:
        """What the kernel needs to weigh these rows."""
        (answers, weights, _), starts = self.patterns, self.tree.starts[rows.start : rows.stop + 1]
        shared = self.table, self.distances, np.empty((2, self.n_states))
        return starts, self.tree.factors, answers[rows], weights[rows], *shared

    def _count(self, own: float, rows: tuple[np.ndarray, ...]) -> tuple[float, np.ndarray]:
        counts = np.zeros(self.table.shape)
        return estep.weigh(*rows, counts, UNUSED, own), counts

    def _distances(self) -> np.ndarray:
        """Node by state, the number of errors; infinite where fixed zeros rule the state out."""
        spec, prior_node = self.spec, 2 * self.n_items
        slip, guess = np.where(spec.upper[spec.slots] > 0, 1.0, np.inf).reshape(2, -1, 1)
        distances = np.zeros(self.table.shape)
        distances[0:prior_node:2] = np.where(spec.mastered, slip, 0)
        distances[1:prior_node:2] = np.where(spec.mastered, 0, guess)
        if spec.prior.are_masses:
            distances[prior_node, spec.upper[spec.n_rates :] == 0] = np.inf
        for node in range(prior_node + 1, len(distances)):
            distances[node] = distances[self.tree.parent[node]] + distances[self.tree.leaf[node]]
        return distances
