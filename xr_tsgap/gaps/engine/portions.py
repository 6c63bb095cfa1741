"""One feature of a variable on its own, so that a rate for each costs no more than one for all."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.memory import RaggedBackend
from xr_tsgap.gaps.engine.survey import Drivers, Target
from xr_tsgap.gaps.kernels.tiles import ranges
from xr_tsgap.gaps.patterns.base import Pattern


class OwnRate(NamedTuple):
    """The rate of a target, or of the feature at `place`, and the name of its random stream."""

    place: int | None
    rate: float
    stream: tuple[str, ...]


def of_feature(target: Target, place: int | None, pattern: Pattern) -> Target:
    """The series of the feature at `place`; with None, all."""
    if place is None:
        return target
    part, rows = (_ragged if isinstance(target.backend, RaggedBackend) else _grid)(target, place)
    if pattern.imitates:
        narrow = partial(pattern.example_for_feature, place, rows)
        part.example = target.backend.derive(narrow, target.example)
    return part


def joined(target: Target, by_place: Mapping[Any, Any], dtype: Any) -> Cells:
    """Arrays of some features as one of all, with zeros in the others."""
    backend: Any = target.backend
    if None in by_place:
        return by_place[None]
    if not isinstance(backend, RaggedBackend):
        return backend.from_features(by_place, dtype)
    whole = np.zeros(backend.bounds[-1], dtype)
    for place, cells in by_place.items():
        whole[_cells_of(backend, place)[1]] = cells
    return whole


def _narrowed(target: Target, take: Any, **fields: Any) -> Target:
    drivers = target.drivers and Drivers(
        [(take(own), weight) for own, weight in target.drivers.terms]
    )
    allowed = None if target.allowed is None else take(target.allowed)
    return replace(target, values=take(target.values), allowed=allowed, drivers=drivers, **fields)


def _grid(target: Target, place: int) -> tuple[Target, np.ndarray]:
    """The narrowed target, and the numbers that its series or groups have in the whole."""
    backend: Any = target.backend
    part = _narrowed(target, partial(backend.at_feature, place), backend=backend.one_feature())
    shared = target.groups or ()
    shape = [1 if axis in shared else n for axis, n in enumerate(backend.series_shape)]
    rows = np.arange(math.prod(shape[:-1])) * shape[-1] + place % shape[-1]
    return part, rows


def _ragged(target: Target, place: int) -> tuple[Target, np.ndarray]:
    backend: Any = target.backend
    rows, cells = _cells_of(backend, place)
    own = RaggedBackend(np.append(0, backend.lengths[rows].cumsum()))

    def take(array: np.ndarray) -> np.ndarray:
        return array[cells] if array.size == backend.bounds[-1] else array

    ticks = None if target.ticks is None else take(target.ticks)
    part = _narrowed(target, take, backend=own, ticks=ticks)
    if target.groups is not None:
        bounds, places, ticks = target.groups
        steps, places = np.unique(places[cells], return_inverse=True)
        rows, starts = np.unique(bounds.searchsorted(steps, side="right") - 1, return_index=True)
        part.groups = np.append(starts, steps.size), places, None if ticks is None else ticks[steps]
    return part, rows


def _cells_of(backend: RaggedBackend, place: int) -> tuple[np.ndarray, np.ndarray]:
    """The series of a feature, and their cells."""
    rows = np.flatnonzero(backend.pools(None) == place)
    return rows, ranges(backend.starts[rows], backend.lengths[rows])
