"""What answers show without a model: unlocking, stop rules, and items with a wrong key."""

import math
from itertools import combinations

import numpy as np

from xr_tsgap.ks.core.patterns import Patterns, distinct_rows
from xr_tsgap.ks.core.sets import Clauses
from xr_tsgap.ks.core.sparse_rows import SparseRows
from xr_tsgap.ks.core.specification import Treatment
from xr_tsgap.ks.data.samples import Design

_MOST_ROWS_FOR_UNLOCKING, _FEWEST_PAIRS = 20_000, 200
_MOST_ROWS_FOR_SIGNS = 100_000
_MOST_MASKS, _BEYOND_CHANCE = 6, 1e-4
_STRAYS = 0.15
"""A few skips beside a rule leave up to this share of the agreement that chance would give."""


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


def answers_decide_masks(
    treatment: Treatment, patterns: Patterns, design: Design | None = None
) -> bool:
    """Whether people with different masks hardly ever agree on the items that both saw.

    That is so under a stop rule or routing. Each mask then has its own kind of people.
    """
    if design is not None:  # One person of great weight is no row that many gave.
        patterns = patterns._replace(weights=design.people(patterns.weights))
    patterns = patterns.informative()
    masks = treatment.masks(patterns.answers)
    examples, kinds = distinct_rows(masks)
    sizes = np.bincount(kinds, patterns.weights)
    commonest = np.argsort(-sizes, kind="stable")[:_MOST_MASKS]
    commonest = commonest[sizes[commonest] >= _STRAYS / 3 * sizes.max(initial=0)]
    # Without any rare row, the counts may be sampling weights, which feign repeated answers.
    log_chance, strays = 0.0, _STRAYS * (patterns.weights.min(initial=np.inf) <= 2)
    for one, other in combinations(commonest, 2):
        common = np.flatnonzero(masks[examples[one]] & masks[examples[other]])
        if not len(common):
            continue
        rows = np.flatnonzero((kinds == one) | (kinds == other))
        alike = distinct_rows(patterns.answers[np.ix_(rows, common)])[1]
        weights = patterns.weights[rows]
        sides = np.array([np.bincount(alike, weights * (kinds[rows] == k)) for k in (one, other)])
        by_chance = (sides.sum(axis=0) - 1).clip(0).sum() * sides.sum(axis=1).min() / weights.sum()
        if sides.min(axis=0).sum() > strays * by_chance:
            return False
        # The chance that masks dealt at random keep each set of equal rows on one side.
        log_shares = np.log(sides.sum(axis=1, keepdims=True) / weights.sum())
        log_chance += np.logaddexp(*(log_shares * np.ptp(sides, axis=0).clip(1))).sum()
    return log_chance < math.log(_BEYOND_CHANCE)


def refuse_routing(is_routed: bool, harm: str, remedy: str) -> None:
    if is_routed:
        raise ValueError(
            "The answers decided which items these people got, as a stop rule or routing does, so "
            f"{harm}. {remedy}."
        )
