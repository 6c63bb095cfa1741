"""The saturated model: one free probability for each complete pattern.

Complete patterns, or cells, that agree with the same rows are interchangeable, and form a class. A
class gets no mass if another agrees with all its rows and more. So the fit runs on the maximal
classes, which are far fewer than the cells.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from xr_tsgap.ks.core.driver import Point, Problem, maximize
from xr_tsgap.ks.core.patterns import Patterns, distinct_bytes
from xr_tsgap.ks.core.specification import LEAST_MASS


class Saturated(NamedTuple):
    """`cells` holds complete patterns as packed bits; all others have probability zero."""

    cells: np.ndarray
    probabilities: np.ndarray
    history: np.ndarray
    gap: float
    converged: bool


def demands(answers: np.ndarray) -> tuple[int, int]:
    """At most how many complete patterns the fit would list, and about how many bytes it needs."""
    n_items = answers.shape[1]
    rows_with = np.bincount(np.count_nonzero(answers < 0, axis=1)).tolist()
    n_completions = sum(n_rows << n_missing for n_missing, n_rows in enumerate(rows_with))
    return min(n_completions, 1 << n_items), n_completions * (80 + n_items // 2)


def fit_saturated(patterns: Patterns, tol: float, max_iter: int) -> Saturated:
    """Maximize from equal masses until the optimality gap is at most `tol`."""
    rows, completions = _completions(patterns.answers)
    positions, cell_of = distinct_bytes(completions)
    # Cells with the same rows have the same sum of random keys; others collide once in 2**64.
    keys = np.random.default_rng(0).integers(2**64, size=len(patterns.weights), dtype=np.uint64)
    sums = np.zeros(len(positions), np.uint64)
    np.add.at(sums, cell_of, keys[rows])
    members, class_of = distinct_bytes(sums.view(np.uint8).reshape(-1, 8))
    sizes, typical = np.bincount(class_of), members[class_of[cell_of]] == cell_of
    classes, rows = class_of[cell_of[typical]], rows[typical]
    agrees = sparse.csr_array((np.ones(len(rows)), (classes, rows)))

    # A class is maximal when it has every cell that its rows, taken together, leave open.
    open_items = np.packbits(patterns.answers < 0, axis=1)[agrees.indices]
    n_open = np.bitwise_count(np.bitwise_and.reduceat(open_items, agrees.indptr[:-1])).sum(axis=1)
    maximal = np.flatnonzero(sizes == 2.0**n_open)
    problem = _Mixture(agrees[maximal], patterns.weights)
    start = problem.evaluate(np.full(len(maximal), 1 / len(maximal)))
    x, history, converged = maximize(problem, start, tol, max_iter)

    masses = np.zeros(len(sizes))
    masses[maximal] = x / sizes[maximal]
    cells = np.flatnonzero(masses[class_of])
    gap = problem.evaluate(x).residual
    return Saturated(
        completions[positions[cells]], masses[class_of[cells]], history, gap, converged
    )


def _completions(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every way to fill in each row: the row's position, and the pattern as packed bits."""
    missing = answers < 0
    n_missing = missing.sum(axis=1)
    known = np.packbits(answers == 1, axis=1)
    single_bits = np.packbits(np.eye(answers.shape[1], dtype=bool), axis=1)
    all_rows, all_cells = [], []
    for count in np.unique(n_missing):
        rows = np.flatnonzero(n_missing == count)
        cells = known[None, rows]
        for items in np.nonzero(missing[rows])[1].reshape(len(rows), count).T:
            cells = np.concatenate([cells, cells | single_bits[items]])
        all_rows.append(np.tile(rows, len(cells)))
        all_cells.append(cells.reshape(-1, known.shape[1]))
    return np.concatenate(all_rows), np.concatenate(all_cells)


class _Mixture(Problem):
    """The problem for the driver. `agrees` is class by row."""

    def __init__(self, agrees: sparse.csr_array, weights: np.ndarray) -> None:
        self.agrees, self.by_row = agrees, agrees.T.tocsr()
        self.weights, self.total = weights, weights.sum()
        n_classes = agrees.shape[0]
        self.lower, self.upper = np.full(n_classes, LEAST_MASS), np.full(n_classes, np.inf)
        self.simplex, self.n_simplices = slice(0, n_classes), 1

    def evaluate(self, x: np.ndarray) -> Point:
        probabilities = self.by_row @ x
        growth = self.agrees @ (self.weights / probabilities) / self.total
        value = float(self.weights @ np.log(probabilities))
        gap = max(0.0, float(growth.max()) - 1)
        return Point(x, value, np.maximum(x * growth, LEAST_MASS), gap, growth)

    def gradient(self, point: Point) -> np.ndarray:
        return self.total * (point.statistics - 1)

    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = self.agrees[np.flatnonzero(chosen)]
        scores.data *= (np.sqrt(self.weights) / (self.by_row @ x))[scores.indices]
        information = (scores @ scores.T).toarray()
        return information, information.diagonal().copy()

    def costs(self, n_chosen: int) -> tuple[float, float]:
        return 2e4 + 2.0 * self.agrees.nnz, 3e5 + 10.0 * n_chosen**2
