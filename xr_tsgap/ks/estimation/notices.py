"""The warnings that follow a fit."""

import numpy as np

from xr_tsgap._messages import listing, warn
from xr_tsgap.ks.core.exceptions import (
    ConvergenceWarning,
    ReversedItemWarning,
    UnobservedItemWarning,
)
from xr_tsgap.ks.core.patterns import MISSING, answered_items
from xr_tsgap.ks.core.sparse_rows import SparseRows
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix
from xr_tsgap.ks.estimation.fit import Fit

_MOST_ROWS = 100_000


def warn_about(fit: Fit, responses: IncompleteResponseMatrix) -> None:
    items = fit.items
    if fit.missing != "ignore" and not responses.designed:
        blank = responses.counts[(responses.codes == MISSING).all(axis=1)].sum()
        if blank:
            warn(
                f"{blank:,.0f} rows are wholly blank, and missing={fit.missing!r} counts them as "
                "people who omitted every item. Drop them if they are absentees or empty lines, "
                "or confirm them with presented=True."
            )
    observed = answered_items(fit.patterns.answers, len(items))
    if not observed.all():
        warn(
            f"Nobody answered {listing(items[q] for q in np.flatnonzero(~observed))}. Their error "
            "rates keep their starting values, unless shared with an item that was answered.",
            UnobservedItemWarning,
        )
    if not fit.converged:
        warn(
            f"The fit has not converged after {fit.n_iterations} iterations; raise max_iter.",
            ConvergenceWarning,
        )
    values = fit.named_values()
    if (
        not fit.spec.prior.is_listed
        and observed.sum() > 20
        and np.median(values["eta"][observed]) > 0.6
    ):
        warn(
            "Most lucky guesses come out above 0.6, which overstates mastery. That happens where "
            "students choose items by what they know and the log does not show why. Fix the rates "
            "with BLIMConstraints(eta_fixed=...), or use a log of assigned items."
        )
    reverse = (values["beta"] + values["eta"] >= 1) & observed
    if reverse.any() and fit.spec.prior.is_listed:
        reverse &= fit.structure.table.any(axis=0) & ~fit.structure.table.all(axis=0)
    elif reverse.any():  # Hardly anyone reaches some items of a course, and their rates are noise.
        reverse &= _does_worse_with_mastery(fit)
    if reverse.any():
        warn(
            f"beta + eta >= 1 for {listing(items[q] for q in np.flatnonzero(reverse))}: masters do "
            "no better there than others. Check the scoring and the structure, or try n_restarts.",
            ReversedItemWarning,
        )


def _does_worse_with_mastery(fit: Fit) -> np.ndarray:
    """By item, whether right answers clearly go with low scores on the other items."""
    answers, weights, _ = fit.patterns.take(
        slice(None, None, len(fit.patterns.weights) // _MOST_ROWS + 1)
    )
    cells = SparseRows.of(answers, len(fit.items))
    cells = cells.where(cells.values[:, 0] >= 0)
    amounts = weights[cells.rows]

    def by_item(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells.items, amounts * values, len(fit.items))

    correct = cells.values[:, 0].astype(float)
    above = correct - (by_item(correct) / np.maximum(by_item(np.ones(1)), 1e-300))[cells.items]
    products = above * (cells.sum_by_row(above)[cells.rows] - above)
    return by_item(products) < -4 * np.sqrt(by_item(products**2))
