"""The saturated model: one free probability for each complete pattern.

Complete patterns, or cells, that agree with the same rows are interchangeable, and form a class. A
class gets no mass if another agrees with all its rows and more. So the fit runs on the maximal
classes, which are far fewer than the cells.
"""

import math
from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.driver import Point, Problem, maximize
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.core.sets import to_words
from xr_tsgap.ks.core.specification import LEAST_MASS


class Saturated(NamedTuple):
    """`cells` holds complete patterns as rows of words; all others have probability zero."""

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
    known, blank = to_words(patterns.answers == 1), to_words(patterns.answers < 0)
    ends = (1 << np.bitwise_count(blank).sum(axis=1, dtype=np.int64)).cumsum()
    completions, n_possible = _completions(known, blank, ends[-1]), 1 << patterns.answers.shape[1]
    if n_possible <= len(completions):  # Then a pattern may as well be its own number.
        cells, cell_of = np.arange(n_possible, dtype=np.uint64)[:, None], completions[:, 0]
    else:
        positions, cell_of = _numbered(completions)
        cells = completions[positions]
    cell_of = cell_of.view(np.uint64)
    sums, common = _agreeing(ends, cell_of, blank, len(cells))
    members, class_of = _numbered(sums)
    # A class is maximal when it has every cell that its rows, taken together, leave open.
    sizes = np.bincount(class_of)
    (maximal,) = (sizes == 2.0 ** np.bitwise_count(common[members]).sum(axis=1)).nonzero()
    place_of = np.full(len(cells), -1)
    place_of[members[maximal]] = np.arange(len(maximal))
    places = place_of.take(cell_of.view(np.int64))
    (agrees,) = (places >= 0).nonzero()
    starts = agrees.searchsorted(np.append(0, ends))
    problem = _Mixture(starts, places[agrees], len(maximal), patterns.weights)
    start = problem.evaluate(np.full(len(maximal), 1 / len(maximal)))
    x, history, converged = maximize(problem, start, tol, max_iter)

    masses = np.zeros(len(sizes))
    masses[maximal] = x / sizes[maximal]
    (kept,) = masses[class_of].nonzero()
    gap = problem.evaluate(x).residual
    return Saturated(cells[kept], masses[class_of[kept]], history, gap, converged)


@kernel
def _completions(known: np.ndarray, blank: np.ndarray, n_completions: int) -> np.ndarray:
    """Row after row, every way to fill in its blanks."""
    n_rows, n_words = known.shape
    cells, end = np.empty((n_completions, n_words), np.uint64), 0
    for r in range(n_rows):
        first, end = end, end + 1
        for word in range(n_words):
            cells[first, word] = known[r, word]
        for word in range(n_words):
            left = blank[r, word]
            while left:
                bit = left & ~(left - np.uint64(1))
                left ^= bit
                count = end - first
                old, new = cells[first:end].ravel(), cells[end : end + count].ravel()
                for i in range(len(old)):
                    new[i] = old[i]
                for i in range(count):
                    new[np.uintp(i * n_words + word)] |= bit
                end += count
    return cells


@kernel
def _mixed(key: np.uint64) -> np.uint64:
    """The finalizer of SplitMix64 (Steele et al., 2014), which is one to one."""
    key = (key ^ key >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ key >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return key ^ key >> np.uint64(31)


@kernel
def _numbered(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first position of each distinct row, and each row's number. Sorting is 5 times slower."""
    n_rows, n_words = words.shape
    size = 2 << int(math.log2(n_rows) + 1)
    table, count = np.zeros(size, np.uint32), 0
    positions, numbers = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64)
    for r in range(n_rows):
        key = np.uint64(0)
        for word in range(n_words):
            key = _mixed(key ^ words[r, word])
        slot = np.int64(key >> np.uint64(1)) & (size - 1)
        while table[slot]:
            word, other = 0, positions[table[slot] - 1]
            while word < n_words and words[r, word] == words[other, word]:
                word += 1
            if word == n_words:
                break
            slot = (slot + 1) & (size - 1)
        if not table[slot]:
            positions[count] = r
            count += 1
            table[slot] = count
        numbers[r] = table[slot] - 1
    return positions[:count], numbers


@kernel
def _agreeing(
    ends: np.ndarray, cell_of: np.ndarray, blank: np.ndarray, n_cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, a key to the rows that agree with it, and the items that all leave blank.

    Cells with the same rows have the same key; others collide once in 2**64.
    """
    sums = np.zeros((n_cells, 1), np.uint64)
    common = np.full((n_cells, blank.shape[1]), ~np.uint64(0))
    for r in range(len(ends)):
        own, key = cell_of[ends[r - 1] if r else 0 : ends[r]], _mixed(_mixed(np.uint64(r + 1)))
        for cell in own:
            sums[cell, 0] += key
        for word in range(blank.shape[1]):
            for cell in own:
                common[cell, word] &= blank[r, word]
    return sums, common


class _Mixture(Problem):
    """The problem for the driver. Row `r` agrees with `classes[starts[r]:starts[r + 1]]`."""

    def __init__(
        self, starts: np.ndarray, classes: np.ndarray, n_classes: int, weights: np.ndarray
    ) -> None:
        self.rows, self.total = (starts, classes.astype(np.uintp), weights), weights.sum()
        self.lower, self.upper = np.full(n_classes, LEAST_MASS), np.full(n_classes, np.inf)
        self.simplex, self.n_simplices = slice(0, n_classes), 1
        self.n_links, self.n_pairs = len(classes), float(np.square(np.diff(starts) * 1.0).sum())

    def evaluate(self, x: np.ndarray) -> Point:
        growth, successor = np.zeros(len(x)), np.empty(len(x))
        value, gap = _step(*self.rows, self.total, x, growth, successor)
        return Point(x, value, successor, gap, growth)

    def gradient(self, point: Point) -> np.ndarray:
        return self.total * (point.statistics - 1)

    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[Arrow, np.ndarray]:
        information = np.zeros((np.count_nonzero(chosen),) * 2)
        _add_products(*self.rows, x, chosen.cumsum() * chosen - 1, information)
        return Arrow(information), information.diagonal().copy()

    def costs(self, n_chosen: int) -> tuple[float, float]:
        share = n_chosen / len(self.lower)
        return 5e3 + 1.5 * self.n_links, 2e4 + 0.5 * self.n_pairs * share**2 + n_chosen**2


@kernel(fastmath={"reassoc"})
def _step(
    starts: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    total: float,
    x: np.ndarray,
    growth: np.ndarray,
    successor: np.ndarray,
) -> tuple[float, float]:
    """Fill each mass's factor of growth and its successor. Returns the log likelihood and gap."""
    value, most = 0.0, 1.0
    for r in range(len(weights)):
        own, probability = classes[starts[r] : starts[r + 1]], 0.0
        for k in own:
            probability += x[k]
        value += weights[r] * math.log(probability)
        gain = weights[r] / (probability * total)
        for k in own:
            growth[k] += gain
    for k in range(len(x)):
        successor[k], most = max(x[k] * growth[k], LEAST_MASS), max(most, growth[k])
    return value, most - 1


@kernel
def _add_products(
    starts: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    place_of: np.ndarray,
    information: np.ndarray,
) -> None:
    """The outer products of the rows' scores, for the classes whose place is not -1."""
    places = np.empty(len(information), np.uintp)
    for r in range(len(weights)):
        probability, count = 0.0, 0
        for k in classes[starts[r] : starts[r + 1]]:
            probability += x[k]
            if place_of[k] >= 0:
                places[count] = place_of[k]
                count += 1
        product = weights[r] / (probability * probability)
        for i in range(count):
            for j in range(count):
                information[places[i], places[j]] += product
