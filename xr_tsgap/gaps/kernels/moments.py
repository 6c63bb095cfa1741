"""Each series' mean and spread, from sums that do not depend on how time is split."""

from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.strided import Strided, gather, patch_series

MOMENTS = SHIFT, N_FINITE, N_NAN, SUM, SQUARES = range(5)
_CONSTANT = 1e-300
"""The scale of a constant series: it sends finite values to 0 and leaves infinities extreme."""

_ROUNDING = 8 * np.finfo(np.float64).eps


class Standard(NamedTuple):
    """For each series, the z-score is `(value - centre) * scale`."""

    centre: np.ndarray
    scale: np.ndarray


@kernel
def fold_moments(
    signal: Strided,
    ids: np.ndarray,
    bounds: np.ndarray,
    n_steps: int,
    patch: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add these steps to each series' running sums.

    The sums run strictly in time order, so that folding chunk after chunk gives the same bits.
    They are taken about the first finite value, which avoids cancellation.
    """
    flat, starts, stride = signal
    width = patch_series(stride)
    for first in range(0, ids.size, width):
        for begin in range(0, n_steps, patch.size):
            for row in range(first, min(first + width, ids.size)):
                count = min(patch.size, bounds[row + 1] - bounds[row] - begin)
                if count <= 0:
                    continue
                series = np.uint64(ids[row])
                own, start = sums[series], starts[series] + begin * stride
                if own[N_NAN] == 0:  # Hope that these are finite too, and look afterwards.
                    shift = own[SHIFT] if own[N_FINITE] else np.float64(flat[start])
                    total, squares = own[SUM], own[SQUARES]
                    for t in range(count):
                        deviation = flat[np.uint64(start + t * stride)] - shift
                        total += deviation
                        squares += deviation * deviation
                    if squares < np.inf:
                        own[SHIFT], own[SUM], own[SQUARES] = shift, total, squares
                        own[N_FINITE] += count
                        continue
                gather(signal, series, begin, patch[:count])
                _fold_finite(patch[:count], own)


@inner
def _fold_finite(values: np.ndarray, own: np.ndarray) -> None:
    if own[N_FINITE] == 0:
        for value in values:
            if abs(value) < np.inf:
                own[SHIFT] = value
                break
    shift, total, squares = own[SHIFT], own[SUM], own[SQUARES]
    n_finite = n_nan = 0
    for t in range(values.size):
        finite = abs(values[t]) < np.inf
        n_finite += finite
        n_nan += values[t] != values[t]
        values[t] = values[t] - shift if finite else 0.0
    for t in range(values.size):
        total += values[t]
        squares += values[t] * values[t]
    own[SUM], own[SQUARES] = total, squares
    own[N_FINITE] += n_finite
    own[N_NAN] += n_nan


@kernel
def _standardize(
    sums: np.ndarray, pools: np.ndarray, count_nan: bool, work: np.ndarray, out: Standard
) -> None:
    """Merge the series of each pool in order (Chan, Golub and LeVeque, 1979)."""
    count, blanks, mean, spread = work[0], work[1], work[2], work[3]
    for series in range(pools.size):
        pool, n = pools[series], sums[series, N_FINITE]
        blanks[pool] += sums[series, N_NAN] * count_nan
        if n > 0:
            offset = sums[series, SUM] / n
            apart = sums[series, SHIFT] + offset - mean[pool]
            share = n / (count[pool] + n)
            spread[pool] += sums[series, SQUARES] - sums[series, SUM] * offset
            spread[pool] += apart * share * count[pool] * apart
            mean[pool] += apart * share
            count[pool] += n
    for series in range(pools.size):
        pool = pools[series]
        deviation = np.sqrt(spread[pool] / (count[pool] + blanks[pool]))
        varies = _ROUNDING * abs(mean[pool]) < deviation < np.inf
        out.centre[series] = mean[pool]
        out.scale[series] = 1 / deviation if varies else _CONSTANT


def standardize(sums: np.ndarray, pools: np.ndarray | None, count_nan: bool) -> Standard:
    """Centre and scale of each series, or of the pool that it belongs to.

    With `count_nan`, a NaN counts as a value at the mean.
    """
    shape, sums = sums.shape[:-1], sums.reshape(-1, len(MOMENTS))
    pools = np.arange(len(sums)) if pools is None else pools
    out = Standard(np.empty(len(sums)), np.empty(len(sums)))
    _standardize(sums, pools, count_nan, np.zeros((4, pools.max() + 1)), out)
    return Standard(out.centre.reshape(shape), out.scale.reshape(shape))


def means(sums: np.ndarray, pools: np.ndarray) -> np.ndarray:
    """Each series' mean, or its pool's if it has no value. NaN if that has none either."""
    counts = sums[..., N_FINITE].reshape(-1)
    totals = (sums[..., SHIFT] * sums[..., N_FINITE] + sums[..., SUM]).reshape(-1)
    with np.errstate(invalid="ignore"):
        pooled = (np.bincount(pools, totals) / np.bincount(pools, counts))[pools]
        return np.where(counts > 0, totals / counts, pooled).reshape(sums.shape[:-1])


def deviations(sums: np.ndarray, pools: np.ndarray) -> np.ndarray:
    """Each pool's standard deviation, or NaN if it is constant."""
    found = np.empty(pools.max() + 1)
    found[pools] = standardize(sums, pools, False).scale.ravel()
    return 1 / np.where(found == _CONSTANT, np.nan, found)
