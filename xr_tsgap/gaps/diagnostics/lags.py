"""How often two cells of a real mask differ, by how far apart they lie."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree

from xr_tsgap.gaps.containers import Variable
from xr_tsgap.gaps.containers.places import in_one_piece, is_longitude
from xr_tsgap.gaps.diagnostics.covers import Cover
from xr_tsgap.gaps.diagnostics.layouts import grid_axes, map_numbers

_MOST_CELLS, _MOST_SERIES, _KEPT_PAIRS = 2**21, 6000, 24

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Series, their partners, and how far apart they lie along each axis."""


class Lag(NamedTuple):
    """Pairs of cells that lie about equally far apart."""

    share: float
    """Of the pairs that differ."""
    apart: np.ndarray
    """Some of the pairs by axis."""


class Lags(NamedTuple):
    rate: float
    in_space: list[Lag]
    units: np.ndarray
    """For each axis, what a distance of 1 is in its coordinate."""
    in_time: list[Lag]


def lags_of(donor: Variable, cover: Cover, n_slots: int, names: Sequence[Hashable]) -> Lags:
    """From a sample of the series, each paired with others at 1, 2, 4 and more places from it."""
    alive = np.flatnonzero(cover.alive)
    count = min(max(_MOST_CELLS // n_slots, 200), _MOST_SERIES)
    anchors = np.arange(min(count, alive.size))
    if count < alive.size:
        # Steps of the golden ratio spread a sample evenly, and cannot fall in with a grid's rows.
        anchors = (anchors * 0.618033988749895 % 1 * alive.size).astype(int)
    gaps = np.unpackbits(cover.packed[alive[anchors]], 1, n_slots, "little").view(bool)
    used: Any = ~gaps.all(axis=0)  # A time without any value says nothing of shapes.
    n_used, in_bits = np.count_nonzero(used), np.packbits(used, bitorder="little")

    coordinates = [donor.coordinate(name) for name in names]
    wraps = [is_longitude(name, donor.coordinates[name]) for name in names]
    # On a grid that is mostly empty, few series have a partner in their own row.
    if (axes := grid_axes(donor, coordinates)) and alive.size >= donor.n_series / 4:
        units, pairs = _on_grid(coordinates, wraps, axes, donor, cover, alive[anchors])
    else:
        units, pairs = _among_points(coordinates, wraps, donor, alive, anchors)
    in_space = []
    for one, other, apart in pairs:
        if one.size > 0.02 * anchors.size:  # A handful of pairs would only add noise.
            differing = (cover.packed.take(one, 0) ^ cover.packed.take(other, 0)) & in_bits
            share = np.bitwise_count(differing).sum() / one.size / n_used
            in_space.append(Lag(share, apart[np.linspace(0, one.size - 1, _KEPT_PAIRS, dtype=int)]))
    rate = np.count_nonzero(gaps & used) / anchors.size / n_used
    return Lags(rate, in_space, units, list(_in_time(gaps, used)))


def _in_time(gaps: np.ndarray, used: np.ndarray) -> Iterator[Lag]:
    for lag in 1, 2, 4, 8:
        if (both := used[lag:] & used[:-lag]).any():
            differing = np.count_nonzero((gaps[:, lag:] != gaps[:, :-lag]) & both)
            yield Lag(differing / len(gaps) / both.sum(), np.full((1, 1), lag))


def _unwrapped(positions: np.ndarray, wraps: bool) -> np.ndarray:
    return in_one_piece(positions) if wraps else positions


def _doublings(span: float) -> np.ndarray:
    return 2 ** np.arange(max(int(math.log2(span + 1)), 1))


def _on_grid(
    coordinates: list[np.ndarray],
    wraps: list[bool],
    axes: list[int],
    donor: Variable,
    cover: Cover,
    anchors: np.ndarray,
) -> tuple[np.ndarray, list[Pairs]]:
    """A partner lies in the same row of the grid, so no search over all series is needed."""
    shape, units, pairs = donor.backend.series_shape, np.empty(len(axes)), []
    for number, axis in enumerate(axes):
        positions = _unwrapped(coordinates[number].ravel(), wraps[number])
        units[number] = np.ptp(positions) / (positions.size - 1) or 1
        positions, order = positions / units[number], positions.argsort()
        borders = (positions[order[1:]] + positions[order[:-1]]) / 2
        stride = math.prod(shape[axis + 1 :])
        own = anchors // stride % shape[axis]
        for lag in _doublings(positions.size - 1):
            theirs = order[borders.searchsorted(positions + lag)][own]
            partners, apart = anchors + (theirs - own) * stride, positions[theirs] - positions[own]
            paired = cover.alive[partners] & (apart > 0) & (abs(apart - lag) <= _reach(lag))
            along = apart[paired, None] * np.eye(len(axes))[number]
            pairs.append((anchors[paired], partners[paired], along))
    return units, pairs


def _reach(lag: int) -> float:
    """How far a partner may lie from where it is looked for."""
    return max(lag / 8, 4)


def _among_points(
    coordinates: list[np.ndarray],
    wraps: list[bool],
    donor: Variable,
    alive: np.ndarray,
    anchors: np.ndarray,
) -> tuple[np.ndarray, list[Pairs]]:
    """A partner is the nearest series that has the same labels in all other keys."""
    columns = map(
        _unwrapped, (donor.at_series(own)[alive] for own in coordinates), wraps, strict=True
    )
    places = np.stack(list(columns), axis=1)
    units = _resolutions(places)
    places = np.nan_to_num(places / units)
    spans = [np.ptp(column) for column in places.T]
    others = map_numbers(donor, coordinates)[alive]
    points = np.column_stack([places, others * 10 * (max(spans) + 1)])
    tree, pairs = KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False), []
    for axis, span in enumerate(spans):
        for lag in _doublings(span):
            wanted = points[anchors] + lag * np.eye(points.shape[1])[axis]
            reach = _reach(lag) if len(points) > 1000 else np.inf
            partners = tree.query(wanted, eps=0.5, distance_upper_bound=reach)[1]
            paired = (partners < len(points)) & (partners != anchors)
            one, other = anchors[paired], partners[paired]
            pairs.append((alive[one], alive[other], abs(places[one] - places[other])))
    return units, pairs


def _resolutions(places: np.ndarray) -> np.ndarray:
    """About how far neighbours lie apart along each axis."""
    found = []
    for column in places.T:
        distinct = np.unique(column[np.isfinite(column)])
        count = min(distinct.size, 4 * len(places) ** (1 / places.shape[1]))
        found.append(np.ptp(distinct) / (count - 1) if count > 1 else 1.0)
    return np.array(found)
