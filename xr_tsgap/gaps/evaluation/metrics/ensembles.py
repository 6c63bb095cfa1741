"""Scores of several fills together, which say whether their spread is honest."""

import numpy as np
lazy from scipy.special import stdtrit

from xr_tsgap.gaps.evaluation.metrics.base import METRICS, Metric


def crps(truth: np.ndarray, members: np.ndarray) -> np.ndarray:
    """`E|X - y| - E|X - X'| / 2` over the members (Gneiting and Raftery, 2007)."""
    errors, count = np.sort(members - truth, axis=0), len(members)
    # In sorted order, the sum over all pairs needs one pass.
    weights = (2 * np.arange(count) + 1 - count) / count**2
    return abs(errors).mean(axis=0) - np.einsum("m,mc->c", weights, errors)


def is_covered(truth: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Whether the truth lies where one more member would, nine times in ten."""
    count = len(members)
    if count >= 19 or count == 1:
        low, high = np.quantile(members, [0.05, 0.95], axis=0, method="weibull")
    else:  # Even the range of so few holds less than that, so they are taken as normal.
        half = stdtrit(count - 1, 0.95) * np.sqrt(members.var(axis=0, ddof=1) * (1 + 1 / count))
        low, high = members.mean(axis=0) - half, members.mean(axis=0) + half
    return (low <= truth) & (truth <= high)


METRICS["crps"] = Metric(of_each_cell=crps, needs_ensemble=True)
METRICS["coverage"] = Metric(of_each_cell=is_covered, ideal=0.9, power=0, needs_ensemble=True)
