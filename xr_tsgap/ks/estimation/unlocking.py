"""Logs of platforms that unlock an item only after its prerequisites were answered right."""

from typing import Any

import numpy as np

from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.sparse_rows import SparseRows

_MOST_ROWS, _FEWEST_PAIRS = 20_000, 200


def is_unlocked_in_turn(likelihood: Likelihood) -> bool:
    """Whether hardly anyone goes on after a wrong answer, which alone could show a slip."""
    prior: Any = likelihood.spec.prior
    if prior.is_listed:
        return False
    answers, clauses = likelihood.patterns.answers, prior.course.clauses
    cells = SparseRows.of(answers[:: len(answers) // _MOST_ROWS + 1], len(clauses))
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
