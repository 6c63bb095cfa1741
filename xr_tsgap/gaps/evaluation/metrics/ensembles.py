"""Scores of several fills together, which say whether their spread is honest."""

import numpy as np

from xr_tsgap.gaps.evaluation.metrics.base import METRICS, Metric


def crps(truth: np.ndarray, members: np.ndarray) -> np.ndarray:
    """`E|X - y| - E|X - X'| / 2` over the members (Gneiting and Raftery, 2007)."""
    errors, count = np.sort(members - truth, axis=0), len(members)
    # In sorted order, the sum over all pairs needs one pass.
    weights = (2 * np.arange(count) + 1 - count) / count**2
    return abs(errors).mean(axis=0) - np.einsum("m,mc->c", weights, errors)


def is_covered(truth: np.ndarray, members: np.ndarray) -> np.ndarray:
    low, high = np.quantile(members, [0.05, 0.95], axis=0)
    return (low <= truth) & (truth <= high)


METRICS["crps"] = Metric(of_each_cell=crps, needs_ensemble=True)
METRICS["coverage"] = Metric(of_each_cell=is_covered, ideal=0.9, power=0, needs_ensemble=True)
