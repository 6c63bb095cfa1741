"""What a caller's own metric shows of itself on made-up fills: its best value and its unit."""

import math
import warnings
from collections.abc import Iterable, Iterator

import numpy as np

from xr_tsgap.gaps.evaluation.metrics.base import Metric


def power_of(metric: Metric) -> float | None:
    """That of the metric's unit. A function of the caller's shows it on rescaled values."""
    if metric.of_all_cells is None or metric.power is not None:
        return metric.power
    truth, noise = np.random.default_rng(0).lognormal(size=(2, 200))
    fill = (truth + noise - 1) ** 2
    found = [_tried(metric, k * truth, k * fill) for k in (1, 4, 64)]
    with np.errstate(all="ignore"):
        powers = np.log(np.divide(found[1:], found[0])) / np.log([4, 64])
        return round(float(powers[0]), 6) if abs(powers[0] - powers[1]) < 1e-6 else None


def ideal_of(metric: Metric, truths: Iterable[np.ndarray]) -> float:
    """The best value. A function of the caller's shows it on a perfect fill and on poor ones.

    Those are fills of the real `truths`, or a hit rate might never meet its threshold.
    """
    if metric.of_all_cells is None or metric.power is not None:
        return metric.ideal
    for truth in truths:
        perfect = _tried(metric, truth, truth)
        poor = np.array([_tried(metric, truth, own) for own in _poor_fills(truth)])
        poor = poor[~np.isclose(poor, perfect, rtol=1e-9, atol=0)]
        is_above, is_below = (poor < perfect).any(), (poor > perfect).any()
        if is_above and is_below:
            return round(perfect, 9)
        if is_above or is_below:
            return math.inf if is_above else -math.inf
    return metric.ideal


def _poor_fills(truth: np.ndarray) -> Iterator[np.ndarray]:
    """Too high, too low, too flat, too wide and out of step."""
    other = np.random.default_rng(0).permutation(truth)
    yield truth + abs(other - truth)
    yield truth + truth.std()
    yield np.minimum(truth, other)  # For a metric that takes no negative value.
    yield truth - truth.std()
    yield 3 * truth - 2 * truth.mean()
    yield np.full_like(truth, truth.mean())
    yield other


def _tried(metric: Metric, truth: np.ndarray, fill: np.ndarray) -> float:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return float(metric.of_cells(truth.copy(), fill.copy(), np.ones(truth.size)))
    except Exception:  # It may take only such values as a real fill has.
        return math.nan
