"""The usual errors of a single fill."""

import numpy as np

from xr_tsgap.gaps.evaluation.metrics.base import METRICS, Metric
from xr_tsgap.gaps.kernels.tallies import Sums


def mean_absolute_error(sums: Sums) -> np.ndarray:
    return sums.absolute / sums.weight


def mean_squared_error(sums: Sums) -> np.ndarray:
    return sums.squared / sums.weight


def root_mean_squared_error(sums: Sums) -> np.ndarray:
    return np.sqrt(mean_squared_error(sums))


def bias(sums: Sums) -> np.ndarray:
    return sums.error / sums.weight


def correlation(sums: Sums) -> np.ndarray:
    spreads = np.sqrt(sums.truth_squares) * np.sqrt(sums.fill_squares)
    return np.maximum(np.minimum(sums.products / np.where(spreads > 0, spreads, np.nan), 1), -1)


def mean_relative_error(sums: Sums) -> np.ndarray:
    """The sum of the absolute errors over that of the absolute values, so a zero does no harm."""
    return sums.absolute / np.where(sums.magnitude > 0, sums.magnitude, np.nan)


def explained_share(sums: Sums) -> np.ndarray:
    return 1 - sums.squared / np.where(sums.truth_squares > 0, sums.truth_squares, np.nan)


METRICS["mae"] = Metric(mean_absolute_error)
METRICS["rmse"] = Metric(root_mean_squared_error)
METRICS["bias"] = Metric(bias, ideal=0)
METRICS["correlation"] = Metric(correlation, ideal=np.inf, power=0, fits_angles=False)
METRICS["mse"] = Metric(mean_squared_error, power=2)
METRICS["mre"] = Metric(mean_relative_error, power=0, fits_angles=False)
METRICS["r2"] = Metric(explained_share, ideal=np.inf, power=0, fits_angles=False)
