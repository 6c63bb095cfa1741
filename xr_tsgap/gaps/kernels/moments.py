"""Each series' mean and spread, from sums that do not depend on how time is split."""

from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.strided import WIDEST_BAND, Strided, band_width
from xr_tsgap.gaps.kernels.tiles import STRIP

MOMENTS = SHIFT, N_FINITE, N_NAN, SUM, SQUARES = range(5)
CONSTANT = 1e-300
"""The scale of a constant series: it sends finite values to 0 and leaves infinities extreme."""

_LEAST_WITHIN = 0.05
"""Of the overall deviation. A nearly static feature must not rule all pooled errors."""
_ROUNDING = 8 * np.finfo(np.float64).eps


class Standard(NamedTuple):
    """For each series, the z-score is `(value - centre) * scale`."""

    centre: np.ndarray
    scale: np.ndarray


Sums = tuple[float, float, float, float, float]
_N_MOMENTS = len(MOMENTS)
LANES = _N_MOMENTS * WIDEST_BAND
"""The size of the scratch array that holds the sums of a band, moment by moment."""
_STEPS_AT_ONCE = 4
"""Between two visits to those sums."""
_STEPS_ON_TRUST = 64
"""Between two looks at whether they are finite."""


@inner
def _add(sums: Sums, value: float) -> Sums:
    """The sums are taken about the first finite value, which avoids cancellation."""
    shift, n_finite, n_nan, total, squares = sums
    finite = abs(value) < np.inf
    shift = value if finite & (n_finite == 0) else shift
    deviation = value - shift if finite else 0.0
    n_finite += 1.0 if finite else 0.0
    n_nan += 1.0 if value != value else 0.0
    return shift, n_finite, n_nan, total + deviation, squares + deviation * deviation


@inner
def _load(held: np.ndarray, first: int, apart: int) -> Sums:
    at, by = np.uint64(first), np.uint64(apart)
    middle = at + by + by
    return held[at], held[at + by], held[middle], held[middle + by], held[middle + by + by]


@inner
def _store(held: np.ndarray, first: int, apart: int, sums: Sums) -> None:
    at, by = np.uint64(first), np.uint64(apart)
    middle = at + by + by
    held[at], held[at + by], held[middle], held[middle + by], held[middle + by + by] = sums


@kernel
def fold_moments(
    signal: Strided, ids: np.ndarray, bounds: np.ndarray, lanes: np.ndarray, sums: np.ndarray
) -> None:
    """Add these steps to each series' running sums, which lie end to end.

    The sums run strictly in time order, so that folding chunk after chunk gives the same bits.
    """
    flat, starts, stride = signal
    first, per_vector = 0, 64 // flat.itemsize
    while first < ids.size:
        width, n_steps = band_width(signal, ids, first), bounds[first + 1] - bounds[first]
        # Lanes left over would be added one by one, so the band runs on into idle ones.
        padded, done = -(-width // per_vector) * per_vector, 0
        if width >= 4:
            inside = (flat.size - starts[ids[first]] - padded) // stride + 1
            done = max(min(n_steps, inside), 0) // _STEPS_AT_ONCE * _STEPS_AT_ONCE
        band, start = ids[first : first + width], starts[ids[first]]
        _load_band(sums, band, lanes)
        if done and not _add_finite_band(lanes, width, padded, flat, start, stride, done):
            _load_band(sums, band, lanes)
            for begin in range(0, done, _STEPS_AT_ONCE):
                _add_across(lanes, padded, flat, start + begin * stride, stride)
        for lane in range(width):
            series = ids[first + lane]
            own = _load(lanes, lane, WIDEST_BAND)
            for begin in range(done, n_steps, STRIP):
                at = starts[series] + begin * stride
                own = _add_along(own, flat, at, stride, min(STRIP, n_steps - begin))
            _store(sums, series * _N_MOMENTS, 1, own)
        first += width


@inner
def _load_band(sums: np.ndarray, band: np.ndarray, lanes: np.ndarray) -> None:
    for lane in range(band.size):
        _store(lanes, lane, WIDEST_BAND, _load(sums, band[lane] * _N_MOMENTS, 1))


@inner
def _add_finite_band(
    lanes: np.ndarray,
    width: int,
    padded: int,
    flat: np.ndarray,
    start: int,
    stride: int,
    count: int,
) -> bool:
    """Hope that all values are finite, which halves the time. False as soon as one is not."""
    shifts, counts = lanes[SHIFT * WIDEST_BAND :], lanes[N_FINITE * WIDEST_BAND :]
    totals, squares = lanes[SUM * WIDEST_BAND :], lanes[SQUARES * WIDEST_BAND :]
    for lane in range(width):
        shifts[lane] = shifts[lane] if counts[lane] else flat[start + lane]
        counts[lane] += count
    for begin in range(0, count, _STEPS_AT_ONCE):
        at, by = np.uint64(start + begin * stride), np.uint64(stride)
        for lane in range(np.uint64(padded)):
            shift, cell = shifts[lane], at + lane
            a, b = flat[cell] - shift, flat[cell + by] - shift
            c, d = flat[cell + by + by] - shift, flat[cell + by + by + by] - shift
            totals[lane] = totals[lane] + a + b + c + d
            squares[lane] = squares[lane] + a * a + b * b + c * c + d * d
        if begin % _STEPS_ON_TRUST == 0 or begin + _STEPS_AT_ONCE == count:
            for lane in range(width):
                if not squares[lane] < np.inf:
                    return False
    return True


@inner
def _add_across(lanes: np.ndarray, width: int, flat: np.ndarray, start: int, stride: int) -> None:
    """Four steps, written out because LLVM vectorizes a loop over them badly."""
    at, by = np.uint64(start), np.uint64(stride)
    for lane in range(np.uint64(width)):
        own, cell = _load(lanes, lane, WIDEST_BAND), at + lane
        own = _add(_add(own, np.float64(flat[cell])), np.float64(flat[cell + by]))
        cell += by + by
        own = _add(_add(own, np.float64(flat[cell])), np.float64(flat[cell + by]))
        _store(lanes, lane, WIDEST_BAND, own)


@inner
def _add_along(sums: Sums, flat: np.ndarray, start: int, stride: int, count: int) -> Sums:
    shift, n_finite, n_nan, total, squares = sums
    if n_nan == 0:  # Hope that these are finite too, and look afterwards.
        shift = shift if n_finite else np.float64(flat[start])
        for t in range(count):
            deviation = flat[np.uint64(start + t * stride)] - shift
            total += deviation
            squares += deviation * deviation
        if squares < np.inf:
            return shift, n_finite + count, n_nan, total, squares
    for t in range(count):
        sums = _add(sums, np.float64(flat[np.uint64(start + t * stride)]))
    return sums


@kernel(nogil=False)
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
        # Only a NaN may have a NaN for its score, even if the sums have overflowed.
        out.centre[series] = mean[pool] if abs(mean[pool]) < np.inf else 0.0
        out.scale[series] = 1 / deviation if varies else CONSTANT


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
    """Each pool's standard deviation within its series; NaN if it is constant.

    The stations' altitudes make their pressure no harder to fill.
    """
    scales = np.empty(pools.max() + 1)
    scales[pools] = standardize(sums, pools, False).scale.ravel()
    overall = 1 / np.where(scales == CONSTANT, np.nan, scales)
    counts, own = sums[..., N_FINITE].ravel(), standardize(sums, None, False).scale.ravel()
    squares = counts * (1 / np.where(own == CONSTANT, np.inf, own) / overall[pools]) ** 2
    shares = np.bincount(pools, squares) / np.bincount(pools, (counts - 1).clip(0)).clip(1)
    # What is wholly static, such as an age at enrolment, varies only between the series.
    return overall * np.sqrt(np.where(shares > 0, shares, 1)).clip(_LEAST_WITHIN, 1)
