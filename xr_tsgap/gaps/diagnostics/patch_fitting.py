"""Fit the size and roughness of patches to real gaps.

Two cells differ, one missing and the other not, more often the farther apart they lie. For a normal
field that is cut at a threshold, that share follows from its correlation (Owen, 1956).
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import Variable
from xr_tsgap.gaps.containers.places import is_longitude, map_axes
from xr_tsgap.gaps.diagnostics.covers import WHAT_GAPS_ARE, Cover, cover_of, slots_of
from xr_tsgap.gaps.kernels.fields import N_OCTAVES, amplitudes, correlations

_MOST_CELLS, _MOST_SERIES, _KEPT_PAIRS = 2**21, 6000, 24
_FEWEST_SERIES = 10
_ADVICE = 'Pass patch_size=, such as {"lat": 1.0, "lon": 1.5}'


class _Lag(NamedTuple):
    """Pairs of cells that lie about equally far apart."""

    share: float
    """Of the pairs that differ."""
    apart: np.ndarray
    """Some of the pairs by axis, with time last."""


def fit_shape(
    variable: Variable, donors: Sequence[Variable], gain: float | None, is_own: bool
) -> tuple[dict[Hashable, Any], float]:
    """The sizes by the coordinates of `variable`, and the gain."""
    donor, cover = _gappiest(donors, "The data" if is_own else "like")
    names, theirs = _axes(variable), _axes(donor)
    if not names or len(theirs) != len(names):
        lacking = "like lacks the data's coordinates" if names else "The data has no coordinates"
        raise ValueError(
            f"{lacking} in space to fit patches to. {_ADVICE}, add coordinates, or use "
            'pattern="empirical" for gaps in time alone.'
        )
    size, alive = slots_of(donor.time).size, np.flatnonzero(cover.alive)
    if alive.size < _FEWEST_SERIES:
        raise ValueError(
            f"{alive.size} series are too few to show the size of patches. {_ADVICE}, or use "
            'pattern="transplant".'
        )
    places = np.stack([donor.at_series(donor.coordinate(name))[alive] for name in theirs], axis=1)
    for name, column in zip(theirs, places.T, strict=True):
        if is_longitude(name, donor.coordinates[name]):
            column[:] = min(column % 360, (column + 180) % 360, key=np.ptp)
    reached = donor.keys_along([donor.coordinate(name) for name in theirs])
    others = donor.numbered([key for key in donor.keys if key not in reached])
    others = np.broadcast_to(others, donor.backend.series_shape).ravel()[alive]

    # Steps of the golden ratio spread a sample evenly, and cannot fall in with a grid's rows.
    count = min(alive.size, max(_MOST_CELLS // size, 200), _MOST_SERIES)
    anchors = (
        np.arange(count)
        if count == alive.size
        else (np.arange(count) * 0.618033988749895 % 1 * alive.size).astype(int)
    )
    gaps = np.unpackbits(cover.packed[alive[anchors]], 1, size, "little")
    used: Any = ~gaps.all(axis=0)  # A time without any value says nothing of shapes.
    rate, units = gaps[:, used].mean(), _resolutions(places)
    packed = cover.packed[alive] & np.packbits(used, bitorder="little")
    lags = list(_lags_in_space(places / units, others, anchors, packed, int(used.sum())))
    if not any(lag.share for lag in lags):
        raise ValueError(f"The real gaps do not differ between places. {_ADVICE}.")
    sizes, gain = _fit(lags, rate, len(names), gain)
    found: dict[Hashable, Any] = dict(zip(names, map(_rounded, sizes * units), strict=True))
    in_time = list(_lags_in_time(gaps, used, len(names)))
    if in_time and (steps := _fit(in_time, rate, 1, gain)[0][0]) > 1.5:
        found[variable.time.name] = _as_time(steps, donor, variable)
    return found, _rounded(gain)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _as_time(steps: float, donor: Variable, variable: Variable) -> Any:
    if donor.time.per_second is None or variable.time.per_second is None:
        return _rounded(steps * (1 if variable.time.per_second else variable.time.step))
    hours = _rounded(steps * donor.time.step / donor.time.per_second / 3600)
    return pd.Timedelta(hours=hours).round("s" if hours > 0.01 else "us").isoformat()


def _axes(variable: Variable) -> list[Hashable]:
    known = variable.coordinates
    # Numbers that are not evenly spaced are ids, unless they have the name of a place.
    steps = {
        key: np.diff(variable.labels(key))
        for key in variable.keys
        if key in known and not variable.is_ragged
    }
    varying = (key for key, own in steps.items() if own.size and np.allclose(own, own[0], 0.01))
    return map_axes(known) or list(varying)[-2:]


def _gappiest(donors: Sequence[Variable], called: str) -> tuple[Variable, Cover]:
    """One shape serves all targets, and the most gaps show it best."""
    covers = donors[0].backend.compute(*(cover_of(donor, slots_of(donor.time)) for donor in donors))
    gappy = [(donor, cover) for donor, cover in zip(donors, covers, strict=True) if cover.has_gaps]
    if len(gappy) > 1:
        gappy.sort(
            key=lambda own: (
                -int(np.bitwise_count(own[1].packed[own[1].alive]).sum()),
                str(own[0].name),
            )
        )
    if gappy:
        return gappy[0]
    names = [donor.name for donor in donors if donor.name is not None]
    within = f" in {listing(names)}" if names else ""
    raise ValueError(
        f"{called} has no gaps{within} to fit patches to. {_ADVICE}, or like=. {WHAT_GAPS_ARE}"
    )


def _resolutions(places: np.ndarray) -> np.ndarray:
    """About how far neighbours lie apart along each axis."""
    found = []
    for column in places.T:
        distinct = np.unique(column[np.isfinite(column)])
        count = min(distinct.size, 4 * len(places) ** (1 / places.shape[1]))
        found.append(np.ptp(distinct) / (count - 1) if count > 1 else 1.0)
    return np.array(found)


def _lags_in_space(
    places: np.ndarray, others: np.ndarray, anchors: np.ndarray, packed: np.ndarray, n_steps: int
) -> Iterator[_Lag]:
    from scipy.spatial import KDTree

    places = np.nan_to_num(places)
    spans = [np.ptp(column) for column in places.T]
    points = np.column_stack([places, others * 10 * (max(spans) + 1)])
    tree = KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
    for axis in range(places.shape[1]):
        for lag in 2 ** np.arange(max(int(math.log2(spans[axis] + 1)), 1)):
            wanted = points[anchors] + lag * np.eye(points.shape[1])[axis]
            partners = tree.query(
                wanted,
                eps=0.5,
                distance_upper_bound=max(lag / 8, 4) if len(points) > 1000 else np.inf,
            )[1]
            paired = (partners < len(points)) & (partners != anchors)
            if paired.mean() > 0.02:  # A handful of pairs would only add noise.
                one, other = anchors[paired], partners[paired]
                share = np.bitwise_count(packed[one] ^ packed[other]).sum() / one.size / n_steps
                some = np.linspace(0, one.size - 1, _KEPT_PAIRS).astype(int)
                yield _Lag(share, abs(places[one[some]] - places[other[some]]))


def _lags_in_time(gaps: np.ndarray, used: np.ndarray, n_axes: int) -> Iterator[_Lag]:
    for lag in 1, 2, 4, 8:
        if (both := used[lag:] & used[:-lag]).any():
            share = (gaps[:, lag:] != gaps[:, :-lag])[:, both].mean()
            yield _Lag(share, np.full((_KEPT_PAIRS, 1), lag))


def _fit(
    lags: list[_Lag], rate: float, n_axes: int, gain: float | None
) -> tuple[np.ndarray, float]:
    from scipy.optimize import least_squares
    from scipy.special import ndtri, owens_t

    apart, table = np.array([lag.apart for lag in lags]), correlations()
    observed, octaves = np.log([lag.share + 1e-4 for lag in lags]), 2.0 ** np.arange(N_OCTAVES)

    def misfit(x: np.ndarray) -> np.ndarray:
        steps = (apart / np.exp(x[:n_axes]))[..., None] * octaves
        shares = amplitudes(x[-1] if gain is None else gain) ** 2
        rho = (np.interp(steps, *table).prod(axis=2) @ shares).clip(0, 1)
        differing = 4 * owens_t(ndtri(rate), np.sqrt((1 - rho) / (1 + rho)))
        return np.log(differing.mean(axis=1) + 1e-4) - observed

    longest = math.log(4 * apart.max() + 8)
    bounds = [-1] * n_axes + [0.1], [longest] * n_axes + [1]
    starts = ([part * longest] * n_axes + [0.6] for part in (0.2, 0.5, 0.8))
    best = min((least_squares(misfit, x, bounds=bounds) for x in starts), key=lambda fit: fit.cost)
    return np.exp(best.x[:n_axes]), best.x[-1] if gain is None else gain
