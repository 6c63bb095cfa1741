"""The likelihood for listed states."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from xr_tsgap._threads import thread_map
from xr_tsgap.ks.core import estep
from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.derivatives import observed_information, row_scores
from xr_tsgap.ks.core.driver import MOST_NEWTON_PARAMETERS, Point
from xr_tsgap.ks.core.lanes import padded_zeros
from xr_tsgap.ks.core.likelihood import Likelihood, m_step
from xr_tsgap.ks.core.patterns import BLOCK_CELLS, Patterns, row_blocks, sum_of_parts
from xr_tsgap.ks.core.specification import Specification

NO_ROWS, NO_LOGS = np.empty((0, 0)), np.empty(0)
# Multiplications in one task of the E-step: enough to be worth a thread, and soon interrupted.
TASK_WORK = 2**22
type Rows = tuple[tuple[Any, ...], np.ndarray]
"""The kernel's first arguments for some rows, and their answers."""


def _weigh_rows(
    rows: Rows,
    counts: np.ndarray,
    posterior: np.ndarray = NO_ROWS,
    logs: np.ndarray = NO_LOGS,
    own: float | None = None,
) -> float:
    value = estep.weigh(*rows[0], counts, posterior, logs, own, None, None)
    if math.isnan(value):  # Most programs never meet an underflow, and need not compile for one.
        counts[:] = 0
        prior_node, table = rows[0][3:5]
        with np.errstate(divide="ignore"):
            log_table = np.log(table[: prior_node + 1])
        value = estep.weigh(*rows[0], counts, posterior, logs, own, rows[1], log_table)
    return value


class ListedLikelihood(Likelihood):
    """For a structure whose states are listed.

    With `nearest_only`, a row counts only the states at its least distance (MD and MDML).
    """

    def __init__(self, spec: Specification, patterns: Patterns, nearest_only: bool = False) -> None:
        super().__init__(spec, patterns)
        self.n_items, self.n_states = spec.mastered.shape
        self.tree = estep.grow_tree(patterns.answers, self.n_states)
        self.nodes = self.tree.parent, self.tree.leaf, spec.padded_mastered, spec.slots
        self.table = padded_zeros(len(self.tree.parent), self.n_states)
        self.distances = self._distances() if nearest_only else None
        self._spare_counts: list[np.ndarray] = []
        self._tasks = self._split()
        self._is_small = spec.prior.are_masses and len(self._tasks) == 1

    def evaluate(self, x: np.ndarray) -> Point:
        return self.follow(x, 1)[0] if self._is_small else super().evaluate(x)

    def follow(self, x: np.ndarray, most: int, tol: float = -1.0) -> tuple[Point, list[float]]:
        if self._is_small:
            counts, values = self._counts(), np.empty(most)
            if found := self._iterate(x, counts, NO_ROWS, values, tol):
                self._spare_counts.append(counts)
                work, n_steps, residual = found
                history = values[:n_steps].tolist()
                return Point(work[0], history[-1], work[1], residual, work[2:]), history
        return super().follow(x, most, tol)

    def _iterate(
        self, x: np.ndarray, counts: np.ndarray, posterior: np.ndarray, logs: np.ndarray, tol: float
    ) -> tuple[np.ndarray, int, float] | None:
        """Call the kernel of small problems. If a row underflows, it is given up for good."""
        work, box = np.empty((4, len(x))), (self.spec.n_rates, self.total, self.lower, self.upper)
        work[1] = x
        n_steps, residual = estep.iterate(
            *self.nodes, *self._tasks[0][0], *box, counts, posterior, logs, tol, work
        )
        self._is_small = not math.isnan(residual)
        return (work, n_steps, residual) if self._is_small else None

    def expect(self, x: np.ndarray, pseudo_count: float = 0.0) -> tuple[float, np.ndarray]:
        if self._is_small and not pseudo_count:
            point = self.evaluate(x)
            return point.value, point.statistics
        own = self._one_person(pseudo_count) if pseudo_count else None
        return self._expect(x, self.spec.masses(x), own)

    def _one_person(self, pseudo_count: float) -> float:
        """One person's part in the masses."""
        return 1 / (self.total + self.n_states * pseudo_count)

    def _expect(
        self, x: np.ndarray, prior: np.ndarray, own: float | None = None
    ) -> tuple[float, np.ndarray]:
        estep.tabulate(*self.nodes, x, prior, self.table)
        parts = thread_map(partial(self._count, own), self._tasks)
        value, statistics, in_state = sum_of_parts(parts)
        tail = slice(self.spec.n_rates, None)
        statistics[0, tail], statistics[1, tail] = self.spec.prior.hits_and_trials(in_state)
        return value, statistics

    def even_step(self, x: np.ndarray) -> np.ndarray:
        """One M-step from `x`, after weighing alike all the states that a row counts."""
        halves = np.where(self.upper > 0, 0.5, 0.0)
        _, statistics = self._expect(halves, (self.spec.masses(x) > 0).astype(float))
        successor = x.copy()
        m_step(statistics, self.total, self.lower, self.upper, successor)
        return successor

    def map_posteriors[Result](
        self, x: np.ndarray, function: Callable[[slice, np.ndarray, np.ndarray], Result]
    ) -> Iterator[Result]:
        def weigh(rows: slice) -> Result:
            logs = np.empty(rows.stop - rows.start)
            posterior = np.empty((len(logs), self.n_states))
            _weigh_rows(self._rows(rows), NO_ROWS, posterior, logs)
            return function(rows, posterior, logs)

        n_rows, row_cells = len(self.patterns.weights), self.n_states + 2 * self.n_items
        if self._is_small and 0 < n_rows * row_cells <= BLOCK_CELLS:
            posterior, logs = np.empty((n_rows, self.n_states)), np.empty(n_rows)
            if self._iterate(x, NO_ROWS, posterior, logs, -1.0):
                return iter([function(slice(0, n_rows), posterior, logs)])
        estep.tabulate(*self.nodes, x, self.spec.masses(x), self.table)
        # Small blocks need no fresh memory, but a product of scores needs some hundreds of rows.
        cells = min(max(512 * row_cells, BLOCK_CELLS // 4), BLOCK_CELLS)
        return thread_map(weigh, list(row_blocks(n_rows, row_cells, cells)))

    def map_scores[Result](
        self, x: np.ndarray, chosen: np.ndarray, function: Callable[[slice, np.ndarray], Result]
    ) -> Iterator[Result]:
        scores_of = row_scores(self, x, chosen)
        return self.map_posteriors(x, lambda rows, own, _: function(rows, scores_of(rows, own)))

    def gain_from_less_smoothing(self, x: np.ndarray, pseudo_count: float, less: float) -> float:
        own = self._one_person(pseudo_count)
        per_count = own / self.spec.masses(x)

        def gain(rows: slice, posterior: np.ndarray, _: np.ndarray) -> float:
            without_own = np.empty(len(posterior))
            estep.fill_without_own_share(posterior, per_count, without_own)
            change = (less - pseudo_count) * (posterior @ per_count) / without_own
            return self.patterns.weights[rows] @ np.log(np.maximum(1 + change, less / pseudo_count))

        others = max(self.total - 1, 0)
        spread = (others + self.n_states * less) / (others + self.n_states * pseudo_count)
        return sum(self.map_posteriors(x, gain)) - self.total * math.log(spread)

    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[Arrow, np.ndarray]:
        return observed_information(self, x, chosen)

    def costs(self, n_chosen: int) -> tuple[float, float]:
        step = 3e3 if self._is_small else 8e3
        step += (len(self.tree.factors) + 2 * len(self.table)) * (15 + 0.4 * self.n_states)
        if self.distances is not None or 2 * self.n_items > MOST_NEWTON_PARAMETERS:
            return step, np.inf
        n_states = min(self.n_states, n_chosen) if self.spec.has_free_masses else self.n_states
        width = max(n_chosen, 2 * self.n_items)
        products = len(self.patterns.weights) * width * (5 + 0.03 * width)
        n_answers = self.tree.n_answers / max(len(self.patterns.weights), 1)
        n_pairs = self.tree.n_answers * (n_answers + 5) / 2
        return step, step + n_pairs * (10 + 0.1 * n_states) + products

    def _split(self) -> list[Rows]:
        # The split depends on the data alone, so that no sum depends on the thread count.
        n_rows, n_factors = len(self.patterns.weights), len(self.tree.factors)
        # Each task tallies a table of counts, which must stay a small part of its work.
        worthwhile = math.isqrt(n_factors // len(self.table))
        n_tasks = min(n_factors * self.n_states // TASK_WORK, worthwhile)
        if n_tasks <= 1:
            return [self._rows(slice(0, n_rows))]
        blocks = row_blocks(n_rows, 1, -(-n_rows // (n_tasks + n_tasks % 2)))
        return [self._rows(rows) for rows in blocks]

    def _rows(self, rows: slice) -> Rows:
        """What the kernel needs to weigh these rows."""
        (answers, weights, _), starts = self.patterns, self.tree.starts[rows.start : rows.stop + 1]
        shared = self.table, self.distances, padded_zeros(2, self.n_states)
        return (starts, self.tree.factors, weights[rows], 2 * self.n_items, *shared), answers[rows]

    def _counts(self) -> np.ndarray:
        """A table of zeros, used before if possible: fresh memory is a quarter of a large step."""
        try:
            return self._spare_counts.pop()
        except IndexError:
            return padded_zeros(*self.table.shape)

    def _count(self, own: float | None, rows: Rows) -> list[Any]:
        """The log likelihood of some rows, their statistics, and their people in each state."""
        counts, in_state = self._counts(), np.empty(self.n_states)
        value, statistics = _weigh_rows(rows, counts, own=own), np.zeros((2, len(self.lower)))
        estep.tally(*self.nodes, counts, statistics, in_state)
        self._spare_counts.append(counts)
        return [value, statistics, in_state]

    def _distances(self) -> np.ndarray:
        """Node by state, the number of errors; infinite where fixed zeros rule the state out."""
        spec, prior_node = self.spec, 2 * self.n_items
        slip, guess = np.where(spec.upper[spec.slots] > 0, 1.0, np.inf).reshape(2, -1, 1)
        padded = np.full(self.table.shape, np.inf)
        distances = padded[:, : self.n_states]
        distances[prior_node] = 0
        distances[0:prior_node:2] = np.where(spec.mastered, slip, 0)
        distances[1:prior_node:2] = np.where(spec.mastered, 0, guess)
        if spec.prior.are_masses:
            distances[prior_node, spec.upper[spec.n_rates :] == 0] = np.inf
        for node in range(prior_node + 1, len(self.tree.parent)):
            distances[node] = distances[self.tree.parent[node]] + distances[self.tree.leaf[node]]
        return padded
