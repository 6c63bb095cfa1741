"""Error sums by group, in a form that merges across chunks without cancellation."""

from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import kernel


class Sums(NamedTuple):
    """For each group, sums over its cells. All but the two counts are weighted."""

    n: np.ndarray
    n_unfilled: np.ndarray
    weight: np.ndarray
    absolute: np.ndarray
    squared: np.ndarray
    error: np.ndarray
    magnitude: np.ndarray
    """Of the truth's absolute values."""
    truth_mean: np.ndarray
    fill_mean: np.ndarray
    truth_squares: np.ndarray
    """This and the next two are taken about the means."""
    fill_squares: np.ndarray
    products: np.ndarray


N_SUMS = len(Sums._fields)
(_N, _UNFILLED, _WEIGHT, _ABSOLUTE, _SQUARED, _ERROR, _MAGNITUDE) = range(7)
_TRUTH, _FILL, _TRUTH2, _FILL2, _PRODUCTS = range(7, N_SUMS)


@kernel
def add_cells(
    truth: np.ndarray,
    fill: np.ndarray,
    weights: np.ndarray,
    empty: np.ndarray,
    groups: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill the zeroed rows of `sums`, one for each group."""
    for cell in range(truth.size):
        group, weight = np.uint64(groups[cell]), weights[cell]
        sums[group, _N] += 1
        sums[group, _UNFILLED] += empty[cell]
        if weight > 0:
            if sums[group, _WEIGHT] == 0:  # Sums about the first cell do not cancel.
                sums[group, _TRUTH2], sums[group, _FILL2] = truth[cell], fill[cell]
            error = fill[cell] - truth[cell]
            sums[group, _WEIGHT] += weight
            sums[group, _ABSOLUTE] += weight * abs(error)
            sums[group, _SQUARED] += weight * error * error
            sums[group, _ERROR] += weight * error
            sums[group, _MAGNITUDE] += weight * abs(truth[cell])
            sums[group, _TRUTH] += weight * (truth[cell] - sums[group, _TRUTH2])
            sums[group, _FILL] += weight * (fill[cell] - sums[group, _FILL2])
    for row in range(len(sums)):
        if sums[row, _WEIGHT] > 0:
            sums[row, _TRUTH] = sums[row, _TRUTH2] + sums[row, _TRUTH] / sums[row, _WEIGHT]
            sums[row, _FILL] = sums[row, _FILL2] + sums[row, _FILL] / sums[row, _WEIGHT]
            sums[row, _TRUTH2] = sums[row, _FILL2] = 0
    for cell in range(truth.size):
        group, weight = np.uint64(groups[cell]), weights[cell]
        if weight > 0:
            truth_off, fill_off = truth[cell] - sums[group, _TRUTH], fill[cell] - sums[group, _FILL]
            sums[group, _TRUTH2] += weight * truth_off * truth_off
            sums[group, _FILL2] += weight * fill_off * fill_off
            sums[group, _PRODUCTS] += weight * truth_off * fill_off


@kernel
def merge_rows(parts: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    """Add each row of `parts` to its group's (Chan, Golub and LeVeque, 1979)."""
    for row in range(len(parts)):
        part, own = parts[row], sums[groups[row]]
        share = part[_WEIGHT] / (own[_WEIGHT] + part[_WEIGHT]) if part[_WEIGHT] > 0 else 0.0
        truth_apart, fill_apart = part[_TRUTH] - own[_TRUTH], part[_FILL] - own[_FILL]
        own[_TRUTH2] += own[_WEIGHT] * share * truth_apart * truth_apart
        own[_FILL2] += own[_WEIGHT] * share * fill_apart * fill_apart
        own[_PRODUCTS] += own[_WEIGHT] * share * truth_apart * fill_apart
        own[_TRUTH] += share * truth_apart
        own[_FILL] += share * fill_apart
        for column in range(own.size):
            if column != _TRUTH and column != _FILL:
                own[column] += part[column]
