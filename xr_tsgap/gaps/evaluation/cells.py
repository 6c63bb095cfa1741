"""The injected cells of one chunk or array, and their sums by group."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap.gaps.evaluation.metrics.base import Metric
from xr_tsgap.gaps.kernels import tallies
from xr_tsgap.gaps.kernels.strided import memory_order
from xr_tsgap.gaps.kernels.tallies import N_SUMS, Sums


class Picker:
    """Reads the cells at which `chosen` is True, from arrays that broadcast against it."""

    def __init__(self, chosen: np.ndarray) -> None:
        self.order = memory_order(chosen.strides)
        along_memory = chosen.transpose(self.order)
        self.shape, self.index = along_memory.shape, np.flatnonzero(along_memory)
        self.places: dict[int, np.ndarray] = {}

    def keep(self, wanted: np.ndarray) -> None:
        self.index, self.places = self.index[wanted], {}

    def __call__(self, array: Any) -> np.ndarray:
        if np.size(array) == 1:
            return np.full(self.index.size, np.ravel(array)[0])
        array = array.transpose(self.order)
        if array.shape == self.shape and array.flags.c_contiguous:
            return array.reshape(-1).take(self.index)
        return array[tuple(self._along(axis) if n > 1 else 0 for axis, n in enumerate(array.shape))]

    def _along(self, axis: int) -> np.ndarray:
        if axis not in self.places:
            # NumPy divides by a constant much faster than it takes a remainder.
            outer = self.index // math.prod(self.shape[axis + 1 :])
            self.places[axis] = outer - outer // self.shape[axis] * self.shape[axis]
        return self.places[axis]


def picked(chosen: np.ndarray, *arrays: Any) -> tuple[np.ndarray, ...]:
    return tuple(map(Picker(chosen), arrays))


class Truths(NamedTuple):
    """What is known of the scored cells before any fill is seen."""

    pick: Picker
    values: np.ndarray
    weights: np.ndarray
    periods: np.ndarray | None
    """For angles, a full turn; NaN for other values."""
    groups: np.ndarray
    rows: np.ndarray
    """Each cell's place in `groups`."""
    weights_hold: bool
    """All weights are finite and not negative."""


class Tally(NamedTuple):
    """A row of sums for each of some groups: the standard ones, then one for each term."""

    groups: np.ndarray
    sums: np.ndarray
    cells: tuple[np.ndarray, ...]
    """The group, truth, fill and weight of each cell, if a metric needs them all."""


@dataclass(frozen=True)
class Tallier:
    """Turns the arrays of a chunk into a `Tally`, and tallies into the values of the metrics."""

    metrics: Sequence[Metric]
    sizes: tuple[int, ...]
    """The number of labels in each grouping."""
    lookups: Sequence[np.ndarray | None]
    """For a grouping that comes as values and not as codes, the sorted values."""
    skip_unfilled: bool

    def __call__(
        self, injected: Any, values: Any, weights: Any, periods: Any, fallback: Any, *rest: Any
    ) -> Tally:
        codes, fills = rest[: len(self.sizes)], rest[len(self.sizes) :]
        truths = self.truths(injected, values, weights, periods, *codes)
        return self.tally(truths, fills, lambda: fallback)

    def truths(self, injected: Any, values: Any, weights: Any, periods: Any, *codes: Any) -> Truths:
        pick = Picker(injected)
        truth, groups = pick(values).astype(np.float64, copy=False), np.zeros((), np.int64)
        scored = np.isfinite(truth)
        for size, lookup, array in zip(self.sizes, self.lookups, codes, strict=True):
            code = pick(array) if lookup is None else lookup.searchsorted(pick(array))
            groups = groups * size + code
            scored &= code >= 0
        groups = np.broadcast_to(groups, truth.shape)
        if not scored.all():
            pick.keep(scored)
            truth, groups = truth[scored], groups[scored]
        weight = pick(weights).astype(np.float64, copy=False)
        turns = None if periods is None else pick(periods)
        hold = not weight.size or bool(0 <= weight.min() <= weight.max() < np.inf)
        return Truths(pick, truth, weight, turns, *_compact(groups), hold)

    def tally(self, truths: Truths, fills: Sequence[Any], fallback: Callable[[], Any]) -> Tally:
        """`fills` are the members of an ensemble, or the one fill."""
        truth, weights = truths.values, truths.weights
        picked = [truths.pick(fill) for fill in fills]
        members = np.asarray(picked if len(picked) > 1 else picked[0][None], np.float64)
        finite = np.isfinite(members)
        empty = ~(finite.all(axis=0) if len(picked) > 1 else finite[0])
        if empty.any():
            stand_in = truth if self.skip_unfilled else truths.pick(fallback())
            members = np.where(finite, members, stand_in)
            weights = np.where(empty, 0, weights) if self.skip_unfilled else weights
        if not truths.weights_hold and not 0 <= weights.min() <= weights.max() < np.inf:
            raise ValueError(
                "weights is negative, infinite or missing at a scored cell. Use fillna(0) to leave "
                "such cells out."
            )
        if truths.periods is not None:
            members = _unwrapped(members, truth, truths.periods)
        fill = members[0] if len(members) == 1 else members.mean(axis=0)

        terms = [metric.of_each_cell for metric in self.metrics if metric.of_each_cell]
        sums = np.zeros((truths.groups.size, N_SUMS + len(terms)))
        tallies.add_cells(truth, fill, weights, empty, truths.rows, sums)
        for column, term in enumerate(terms, N_SUMS):
            weighted = np.where(weights > 0, term(truth, members), 0) * weights
            sums[:, column] = np.bincount(truths.rows, weighted, len(sums))
        cells: tuple[np.ndarray, ...] = ()
        if any(metric.of_all_cells for metric in self.metrics):
            cells = tuple(
                part[weights > 0] for part in (truths.groups[truths.rows], truth, fill, weights)
            )
        return Tally(truths.groups, sums, cells)

    def values(self, tally: Tally) -> np.ndarray:
        """The two counts and then each metric, by group."""
        sums, terms = Sums(*tally.sums.T[:N_SUMS]), iter(tally.sums.T[N_SUMS:])
        values = np.full((2 + len(self.metrics), math.prod(self.sizes)), np.nan)
        values[:2] = 0
        values[:2, tally.groups] = sums.n, sums.n_unfilled
        with np.errstate(all="ignore"):
            for row, metric in zip(values[2:], self.metrics, strict=True):
                if metric.of_all_cells:
                    _by_group(metric.of_cells, *tally.cells, out=row)
                else:
                    found = metric.of_sums(sums) if metric.of_sums else next(terms) / sums.weight
                    row[tally.groups] = found
        return values


def _compact(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Groups that include all that occur, no more than there are cells, and each cell's place."""
    low, high = (groups.min(), groups.max()) if groups.size else (0, -1)
    if high - low < groups.size:
        return np.arange(low, high + 1), groups - low
    return np.unique(groups, return_inverse=True)


def _unwrapped(members: np.ndarray, truth: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Angles moved by whole turns, to lie near each other and near the truth."""

    def turns(apart: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(periods), 0, np.round(apart / periods) * periods)

    if len(members) > 1:
        phases = np.exp(2j * np.pi * members / np.nan_to_num(periods, nan=1)).sum(axis=0)
        members = members - turns(members - np.angle(phases) / (2 * np.pi) * periods)
    return members - turns(members.mean(axis=0) - truth)


def _by_group(
    function: Callable[..., Any], groups: np.ndarray, *cells: np.ndarray, out: np.ndarray
) -> None:
    order = groups.argsort(kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if own.size:
            value = function(*(part[own] for part in cells))
            if np.ndim(value):
                raise TypeError(
                    f"A metric must return one number, not an array of shape {np.shape(value)}. "
                    "Take its mean."
                )
            out[groups[own[0]]] = value


def merge_tallies(parts: list[Tally]) -> Tally:
    if len(parts) == 1:
        return parts[0]
    groups, rows = np.unique(np.concatenate([part.groups for part in parts]), return_inverse=True)
    sums = np.zeros((groups.size, parts[0].sums.shape[1]))
    tallies.merge_rows(np.concatenate([part.sums for part in parts]), rows, sums)
    cells = zip(*(part.cells for part in parts), strict=True)
    return Tally(groups, sums, tuple(map(np.concatenate, cells)))
