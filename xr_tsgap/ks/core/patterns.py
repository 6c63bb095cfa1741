"""Response tables as int8 arrays: 1 correct, 0 wrong, negative for no answer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap.ks.core.sparse_rows import SparseRows

MISSING = -1
NOT_PRESENTED = -2
BLOCK_CELLS = 2**20
_BITS = 0.5 ** np.arange(52)
"""Any sum of some of these is exact."""


class Patterns(NamedTuple):
    """Distinct rows of answers, each with its positive weight."""

    answers: Any
    """An array, or `SparseRows` for the log of a course."""
    weights: np.ndarray
    groups: np.ndarray | None = None
    """The group of each row, in rising order."""

    def take(self, rows: Any) -> Patterns:
        groups = None if self.groups is None else self.groups[rows]
        return Patterns(self.answers[rows], self.weights[rows], groups)

    def is_informative(self) -> np.ndarray:
        return has_answer(self.answers)

    def informative(self) -> Patterns:
        """Without the rows that have no answer at all."""
        if is_complete(self.answers):
            return self
        keep = self.is_informative()
        return self if keep.all() else self.take(keep)


def is_complete(table: np.ndarray | SparseRows) -> bool:
    """Whether it is an array without a blank. That is found ten times sooner than by row."""
    return isinstance(table, np.ndarray) and table.size > 0 and table.item(table.argmin()) >= 0


def has_answer(table: np.ndarray | SparseRows) -> np.ndarray:
    """By row."""
    if isinstance(table, SparseRows):
        return table.sum_by_row(table.values.max(axis=1) >= 0) > 0
    return table.max(axis=1, initial=MISSING) >= 0


def answered_items(table: np.ndarray | SparseRows, n_items: int) -> np.ndarray:
    if isinstance(table, SparseRows):
        found = np.zeros(n_items, bool)
        found[table.items[table.values[:, 0] >= 0]] = True
        return found
    if is_complete(table):
        return np.ones(n_items, bool)
    return table[:, :n_items].max(axis=0, initial=MISSING) >= 0


def dense(table: np.ndarray | SparseRows) -> np.ndarray:
    return table.dense() if isinstance(table, SparseRows) else table


def row_blocks(n_rows: int, row_cells: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Slices of as many rows as make up about `cells` cells."""
    size = max(1, cells // max(1, row_cells))
    return (slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size))


def sum_of_parts(parts: Iterator[list[Any]]) -> list[Any]:
    """Add up lists of numbers and arrays, place by place and in order."""
    sums = next(parts)
    for part in parts:
        for place, term in enumerate(part):
            sums[place] += term
    return sums


def distinct_bytes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of bytes: one position of each distinct row, and each row's rank among those."""
    n_rows, width = rows.shape
    if width > 8:
        return _distinct_keys(np.ascontiguousarray(rows).view(f"V{width}").ravel())
    padded = np.zeros((n_rows, 8), np.uint8)
    padded[:, :width] = rows
    return _distinct_keys(padded.view(">u8").astype(np.uint64).ravel())


def _distinct_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = keys.argsort()
    keys, is_new, ranks = keys[order], np.empty(len(keys), bool), np.empty(len(keys), np.intp)
    is_new[:1], is_new[1:] = True, keys[1:] != keys[:-1]
    ranks[order] = is_new.cumsum() - 1
    return order[is_new], ranks


def distinct_rows(table: np.ndarray | SparseRows) -> tuple[np.ndarray, np.ndarray]:
    """`distinct_bytes` for a table of answers or flags, in an order set by the values alone."""
    if isinstance(table, SparseRows):
        return distinct_bytes(table.hashes().view(np.uint8).reshape(-1, 8))
    planes = [table] if table.dtype == bool or is_complete(table) else [table < 0, table & 1]
    n_bits = len(planes) * table.shape[1]
    if n_bits <= len(_BITS) and table.size <= BLOCK_CELLS // 8:  # Packing short rows is slow.
        return _distinct_keys(np.concatenate(planes, axis=1, dtype=float).dot(_BITS[:n_bits]))
    return distinct_bytes(np.concatenate([np.packbits(one, axis=1) for one in planes], axis=1))


def distinct(answers: np.ndarray, groups: np.ndarray | None = None) -> tuple[Patterns, np.ndarray]:
    """Each group's distinct rows, with a weight of one; and each row's place among them."""
    positions, inverse = distinct_rows(answers)
    if groups is None:
        return Patterns(answers[positions], np.ones(len(positions))), inverse
    keys, inverse = np.unique(groups * len(positions) + inverse, return_inverse=True)
    groups, rows = np.divmod(keys, max(len(positions), 1))
    return Patterns(answers[positions[rows]], np.ones(len(keys)), groups), inverse


def aggregate(answers: Any, weights: np.ndarray, groups: np.ndarray | None = None) -> Patterns:
    """Merge equal rows, and drop those without weight."""
    return aggregate_with_places(answers, weights, groups)[0]


def aggregate_with_places(
    answers: np.ndarray, weights: np.ndarray, groups: np.ndarray | None = None
) -> tuple[Patterns, np.ndarray]:
    """The same, and the place that each row with a weight went to."""
    patterns, inverse = distinct(answers, groups)
    totals = np.bincount(inverse, weights, len(patterns.weights))
    patterns, keep = Patterns(patterns.answers, totals, patterns.groups), totals > 0
    if np.count_nonzero(keep) == len(keep):
        return patterns, inverse
    return patterns.take(keep), (keep.cumsum() - 1)[inverse]


def pair_tables(patterns: Patterns) -> np.ndarray:
    """The weight `[a, b, i, j]` of those who answered `a` to item `i` and `b` to item `j`."""
    answers, weights, _ = patterns
    n_items = answers.shape[1]
    tables = np.zeros((2 * n_items, 2 * n_items))
    for rows in row_blocks(len(answers), 2 * n_items):
        gave = np.concatenate([answers[rows] == 0, answers[rows] == 1], axis=1).astype(float)
        tables += (gave.T * weights[rows]) @ gave
    return tables.reshape(2, n_items, 2, n_items).transpose(0, 2, 1, 3)
