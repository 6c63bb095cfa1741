"""Scores over all folds at once. A mean of the folds' RMSEs would understate that of all cells."""

from collections.abc import Mapping
from operator import attrgetter

import numpy as np
import xarray as xr

from xr_tsgap.gaps.evaluation.metrics.base import Metric
from xr_tsgap.gaps.kernels.tallies import Sums

SUMS = {f"sum of {name}": Metric(attrgetter(name), power=None) for name in Sums._fields}
"""A study with folds keeps these beside its metrics, until `with_fold_shares` uses them up."""
_FOLD_AXIS = 2
"""After the imputer and the scenario."""


def shares_name(metric: str) -> str:
    return f"{metric} over all folds"


def with_fold_shares(scores: xr.Dataset, metrics: Mapping[str, Metric]) -> xr.Dataset:
    """Add each fold's jackknife value for the metrics of sums. Their mean is the whole's."""
    if not SUMS.keys() <= metrics.keys():
        return scores
    has_cells = scores["n"].values > 0
    folds = Sums(*(np.where(has_cells, scores[name].values, 0) for name in SUMS))
    count, shares = _total(has_cells), {}
    with np.errstate(all="ignore"):
        whole, others = _merged(folds, 0), _merged(folds, 1)
        for name, metric in metrics.items():
            if metric.of_sums and name not in SUMS:
                overall, without = metric.of_sums(whole), metric.of_sums(others)
                apart = np.where(has_cells & np.isfinite(without), overall - without, 0)
                values = overall + (count - 1) * (apart - _total(apart) / count)
                # Angles have no correlation, although their sums would give one.
                applies = _total(scores[name].notnull().values) > 0
                values = np.where(has_cells & applies, values, np.nan)
                shares[shares_name(name)] = scores[name].copy(data=values)
    return scores.drop_vars(SUMS).assign(shares)


def _total(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=_FOLD_AXIS, keepdims=True)


def _merged(folds: Sums, left_out: int) -> Sums:
    """In each fold's place, the sums of all folds; with a `left_out` of 1, of all the others."""

    def merge(values: np.ndarray) -> np.ndarray:
        return _total(values) - left_out * values

    weight = folds.weight
    truth, fill = (
        mean - _total(weight * mean) / _total(weight)
        for mean in (folds.truth_mean, folds.fill_mean)
    )

    def between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        drift = merge(weight * first) * merge(weight * second) / merge(weight)
        return merge(weight * first * second) - drift

    sums = Sums(*map(merge, folds))
    return sums._replace(
        truth_squares=sums.truth_squares + between(truth, truth),
        fill_squares=sums.fill_squares + between(fill, fill),
        products=sums.products + between(truth, fill),
    )
