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
    # Neighbours mostly share their group, so each stretch of them is summed before it is stored.
    begin = 0
    while begin < truth.size:
        end, row = _end_of_stretch(groups, begin), np.uint64(groups[begin])
        weight = absolute = squared = signed = magnitude = of_truth = of_fill = unfilled = 0.0
        for cell in range(np.uint64(begin), np.uint64(end)):
            own, error = weights[cell], fill[cell] - truth[cell]
            unfilled += empty[cell]
            if own > 0:
                if weight == 0 and sums[row, _WEIGHT] == 0:  # Sums about the first do not cancel.
                    sums[row, _TRUTH2], sums[row, _FILL2] = truth[cell], fill[cell]
                weight, magnitude = weight + own, magnitude + own * abs(truth[cell])
                absolute, signed = absolute + own * abs(error), signed + own * error
                squared += own * error * error
                of_truth += own * (truth[cell] - sums[row, _TRUTH2])
                of_fill += own * (fill[cell] - sums[row, _FILL2])
        counts, errors = (float(end - begin), unfilled, weight), (absolute, squared, signed)
        for column, part in enumerate((*counts, *errors, magnitude, of_truth, of_fill)):
            sums[row, column] += part
        begin = end
    for group in range(len(sums)):
        if sums[group, _WEIGHT] > 0:
            sums[group, _TRUTH] = sums[group, _TRUTH2] + sums[group, _TRUTH] / sums[group, _WEIGHT]
            sums[group, _FILL] = sums[group, _FILL2] + sums[group, _FILL] / sums[group, _WEIGHT]
            sums[group, _TRUTH2] = sums[group, _FILL2] = 0
    _add_spreads(truth, fill, weights, groups, sums)


@kernel
def _add_spreads(
    truth: np.ndarray, fill: np.ndarray, weights: np.ndarray, groups: np.ndarray, sums: np.ndarray
) -> None:
    begin = 0
    while begin < truth.size:
        end, row = _end_of_stretch(groups, begin), np.uint64(groups[begin])
        of_truth = of_fill = of_both = 0.0
        for cell in range(np.uint64(begin), np.uint64(end)):
            if weights[cell] > 0:
                truth_off, fill_off = truth[cell] - sums[row, _TRUTH], fill[cell] - sums[row, _FILL]
                of_truth += weights[cell] * truth_off * truth_off
                of_fill += weights[cell] * fill_off * fill_off
                of_both += weights[cell] * truth_off * fill_off
        sums[row, _TRUTH2] += of_truth
        sums[row, _FILL2] += of_fill
        sums[row, _PRODUCTS] += of_both
        begin = end


@kernel
def _end_of_stretch(groups: np.ndarray, begin: int) -> int:
    end = begin + 1
    while end < groups.size and groups[np.uint64(end)] == groups[begin]:
        end += 1
    return end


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
