"""What the answers to a course show without a model: unlocking, and items with a wrong key."""

import numpy as np

from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.core.sets import Clauses
from xr_tsgap.ks.core.sparse_rows import SparseRows

_MOST_ROWS_FOR_UNLOCKING, _FEWEST_PAIRS = 20_000, 200
_MOST_ROWS_FOR_SIGNS = 100_000


def does_worse_with_mastery(patterns: Patterns, n_items: int) -> np.ndarray:
    """By item, whether right answers clearly go with low scores on the other items."""
    answers, weights, _ = patterns.take(
        slice(None, None, len(patterns.weights) // _MOST_ROWS_FOR_SIGNS + 1)
    )
    cells = SparseRows.of(answers, n_items)
    cells = cells.where(cells.values[:, 0] >= 0)
    amounts = weights[cells.rows]

    def by_item(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells.items, amounts * values, n_items)

    correct = cells.values[:, 0].astype(float)
    above = correct - (by_item(correct) / np.maximum(by_item(np.ones(1)), 1e-300))[cells.items]
    products = above * (cells.sum_by_row(above)[cells.rows] - above)
    return by_item(products) < -4 * np.sqrt(by_item(products**2))


def is_unlocked_in_turn(patterns: Patterns, clauses: Clauses) -> bool:
    """Whether hardly anyone goes on after a wrong answer, which alone could show a slip."""
    answers = patterns.answers
    cells = SparseRows.of(answers[:: len(answers) // _MOST_ROWS_FOR_UNLOCKING + 1], len(clauses))
    needed = np.array([ways[0][-1] if len(ways) == 1 and ways[0] else -1 for ways in clauses])[
        cells.items
    ]
    firsts, wrong = cells.rows.astype(np.int64) * len(clauses), cells.values[:, 0] == 0
    keys, wanted = firsts + cells.items, (firsts + needed)[needed >= 0]
    places = keys.searchsorted(wanted) % len(keys)
    places = places[keys[places] == wanted]
    usual = np.bincount(cells.items, wrong) / np.bincount(cells.items).clip(1)
    return (
        len(places) >= _FEWEST_PAIRS and wrong[places].sum() < usual[cells.items[places]].sum() / 5
    )
