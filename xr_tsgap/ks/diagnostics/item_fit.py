"""How well each item's answers follow from a person's other answers."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from xr_tsgap.ks.core.patterns import Patterns, dense, row_blocks
from xr_tsgap.ks.core.specification import ERROR_BOUND
from xr_tsgap.ks.models.beliefs import beliefs_of
from xr_tsgap.ks.models.parameters import Parameters

_CACHED_CELLS = 2**15
"""The many temporary tables of so many cells stay in the cache, which halves the time."""


def item_fit(fit: Parameters, patterns: Patterns, design_effect: float) -> pd.DataFrame:
    """`z` is a score test of whether the rest of the test matters beyond the item's mastery.

    That rest includes what the blank items would have shown. With the given answers alone, a stop
    rule or an adaptive test would make sound items misfit.
    """
    spec, x, n_items = fit.spec, fit.vector.copy(), len(fit.items)
    # An exact zero would make an answer decide the mastery, so that it could not be taken out.
    x[: spec.n_rates] = x[: spec.n_rates].clip(ERROR_BOUND, 1 - ERROR_BOUND)
    beta, eta = x[spec.places["beta"]], x[spec.places["eta"]]
    discrimination, (answers, weights, _) = 1 - beta - eta, patterns
    n, right = totals = np.zeros((2, n_items))
    for rows in row_blocks(*answers.shape):
        totals += weights[rows] @ (dense(answers[rows])[:, :n_items] >= [[[0]], [[1]]])
    observed = right / np.where(n > 0, n, np.inf)

    def sums(rows: slice, mastery: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        cells = dense(answers[rows])[:, :n_items]
        seen, correct = cells >= 0, cells > 0
        # These take the item's own answer out of the posterior.
        if_known = 1 / np.where(correct, 1 - beta, beta)
        if_not = 1 / np.where(correct, eta, 1 - eta)
        total = mastery * if_known + (1 - mastery) * if_not
        known = mastery * if_known / total
        expected = eta + known * discrimination
        spread = expected * (1 - expected)
        by_mastery = eta + mastery * discrimination
        above = np.where(seen, correct, by_mastery) - observed
        rest = above.sum(axis=1, keepdims=True) - above
        with_rest = beta * (1 - beta) * if_known * (mastery * rest + covariance)
        with_rest += eta * (1 - eta) * if_not * ((1 - mastery) * rest - covariance)
        # The first two are the directions in which the item's own rates can follow its answers.
        terms = np.array([known, 1 - known, with_rest / total]) / spread
        weighed = terms * (weights[rows, None] * seen)
        products = np.einsum("arq,brq->qab", weighed * spread, terms).reshape(n_items, 9)
        scores = np.einsum("arq,rq->qa", weighed, correct - expected)
        # `expected` would not do here: under a stop rule, having later answers gives one away.
        return np.column_stack([products, scores, weights[rows] @ (seen * by_mastery)])

    def in_small_blocks(rows: slice, mastery: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        total = np.zeros((n_items, 13))
        for part in row_blocks(len(mastery), n_items, max(_CACHED_CELLS, 32 * n_items)):
            own = slice(rows.start + part.start, rows.start + part.stop)
            total += sums(own, mastery[part], covariance[part])
        return total

    beliefs = beliefs_of(Parameters(fit.structure, spec, x), patterns)
    totals = beliefs.each_covariance(discrimination, in_small_blocks)
    products, scores = totals[:, :9].reshape(-1, 3, 3), totals[:, 9:12]
    slopes = (np.linalg.pinv(products[:, :2, :2], 1e-10) @ products[:, :2, 2:])[..., 0]
    variance = products[:, 2, 2] - (slopes * products[:, :2, 2]).sum(axis=1)
    variance[variance <= 1e-9 * products[:, 2, 2]] = np.nan
    z = (scores[:, 2] - (slopes * scores[:, :2]).sum(axis=1)) / np.sqrt(design_effect * variance)
    answered = np.where(n > 0, n, np.nan)
    columns = {
        "n": n,
        "observed": right / answered,
        "expected": totals[:, 12] / answered,
        "discrimination": np.where(n > 0, discrimination, np.nan),
        "z": z,
        "p_adjusted": np.minimum(2 * ndtr(-abs(z)) * np.isfinite(z).sum(), 1),
    }
    return pd.DataFrame(columns, fit.structure.item_labels)
