"""The first stage: standardize the mechanism's signal, and reduce each cell to a level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import itemgetter
from typing import Any

import numpy as np

from xr_tsgap.gaps.engine.backend import Backend, Cells, Signal
from xr_tsgap.gaps.kernels.moments import CONSTANT, N_FINITE, Standard, standardize
from xr_tsgap.gaps.kernels.tiles import Summary, Tiles
from xr_tsgap.gaps.patterns.base import Pattern
from xr_tsgap.gaps.patterns.mechanisms import MAR, Logistic, Mechanism


@dataclass
class Drivers:
    """Targets on the same cells share these, and so the work of surveying them."""

    terms: Sequence[tuple[Cells, float]] = ()
    """Arrays, each with its positive weight."""
    n_targets: int = 0
    signals: dict[tuple[str, float], Signal] = field(default_factory=dict)
    of_complete: dict[tuple[str, float], Survey] = field(default_factory=dict)
    """During a draw, the survey that serves all targets in which every cell is eligible."""


@dataclass
class Target:
    """A variable that is to lose cells."""

    backend: Backend
    values: Cells
    allowed: Cells = None
    drivers: Drivers | None = None
    ticks: np.ndarray | None = None
    example: Summary = None
    """What a pattern that imitates real gaps has learned of them."""
    groups: Any = None
    """With shared outages, what `Backend.grouped` takes."""


@dataclass
class Survey:
    """The levels of a variable or of its groups. They serve any rate and any seed."""

    target: Target
    mechanism: Mechanism
    signal: Signal | None
    tiles: Tiles
    counts: Summary
    n_cells: int
    """Eligible or not."""
    shared: bool = False
    tables: dict[tuple[str, float], Summary] = field(default_factory=dict)
    """The mechanism's chances by level, for the last weighting and mean probability."""
    shifts: Summary = None
    """What was added to the scores of each series, if anything."""


def survey(target: Target, mechanism: Mechanism, pattern: Pattern) -> Survey:
    if not isinstance(mechanism, Logistic):
        return _levels(target, mechanism, None, 0.0)
    least = mechanism.least_to_stand_alone(pattern.compares_series)
    if (drivers := target.drivers) is None:
        return _levels(target, mechanism, _signal(target, mechanism, least), least)
    if (key := (repr(mechanism), least)) not in drivers.signals:
        drivers.signals[key] = _signal(target, mechanism, least)
    may_share = drivers.n_targets > 2 and target.allowed is None
    if not (may_share and target.backend.is_complete(target.values)):
        return _levels(target, mechanism, drivers.signals[key], least)
    if key not in drivers.of_complete:
        drivers.of_complete[key] = _levels(target, mechanism, drivers.signals[key], least)
    return replace(drivers.of_complete[key], target=target)


def _levels(target: Target, mechanism: Mechanism, signal: Signal | None, least: float) -> Survey:
    backend = target.backend
    tiles = backend.tiles(target.values, target.allowed, signal, ticks=target.ticks)
    counts = tiles.histogram()
    if mechanism.signal == "driver":
        counts = backend.derive(partial(_check_driver, pooled=least == np.inf), counts)
    return Survey(target, mechanism, signal, tiles, counts, math.prod(target.values.shape))


def _signal(target: Target, mechanism: Logistic, least: float) -> Signal:
    """Series with fewer than `least` values are standardized with all others of their feature."""
    backend, driven = target.backend, mechanism.signal == "driver"

    def standard_of(values: Cells, sign: int = 1) -> Summary:
        own_least = (
            least * values.shape[-1] / target.values.shape[-1]
        )  # It may be constant in time.
        pools = backend.pools(values) if least else None
        finish = partial(_standard, pools=pools, least=own_least, count_nan=driven, sign=sign)
        return backend.derive(finish, backend.moments(values))

    drivers = target.drivers.terms if target.drivers else ()
    values = drivers[0][0] if driven else target.values
    if isinstance(mechanism, MAR) and len(drivers) > 1:
        terms, total = [], sum(weight for _, weight in drivers)
        for driver, weight in drivers:
            standard = standard_of(driver)
            if mechanism.scale_drivers:
                standard = backend.derive(_refuse_static, standard)
            moments = (
                backend.per_cell(backend.derive(itemgetter(i), standard), driver) for i in (0, 1)
            )
            term = partial(_scaled_term if mechanism.scale_drivers else _term, weight / total)
            terms.append(backend.elementwise(term, np.float64, driver, *moments))
        values = backend.elementwise(_add_terms, np.float64, *terms)
    standard = standard_of(values, -1 if mechanism.side == "low" else 1)
    return Signal(values, standard, mechanism.side == "extreme")


def _standard(sums: np.ndarray, pools: Any, least: float, count_nan: bool, sign: int) -> Standard:
    short = sums[..., N_FINITE] < least
    if short.all():
        centre, scale = standardize(sums, pools, count_nan)
    else:
        centre, scale = alone = standardize(sums, None, count_nan)
        if short.any():
            centre, scale = np.where(short, standardize(sums, pools, count_nan), alone)
    return Standard(centre, scale if sign > 0 else -scale)


def _refuse_static(standard: Standard) -> Standard:
    """Standardized within each series, an altitude would drop out among the other drivers."""
    centres = standard.centre[np.isfinite(standard.centre)]
    if (standard.scale == CONSTANT).all() and centres.size and np.ptp(centres) > 0:
        raise ValueError(
            "One of the drivers is constant in time in every sample, so it would have no effect. "
            'Pass standardize="pooled" to compare the samples, or leave it out.'
        )
    return standard


def _term(weight: float, driver: np.ndarray, mean: np.ndarray, _scale: np.ndarray) -> np.ndarray:
    return weight * np.where(np.isnan(driver), mean, driver)


def _scaled_term(
    weight: float, driver: np.ndarray, mean: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    term = (driver - mean) * (weight * scale)
    return np.where(np.isnan(term), 0, term)


def _add_terms(*terms: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return reduce(np.add, terms)


def _check_driver(counts: np.ndarray, pooled: bool) -> np.ndarray:
    if counts.max() == counts.sum() > 1:
        where = "" if pooled else " in time in every sample"
        remedy = "" if pooled else ', pass standardize="pooled" if it differs between samples'
        raise ValueError(
            f"Over the eligible cells the driver is constant or missing{where}, so the gaps would "
            f'be MCAR. Choose a driver that varies{remedy}, or ask for "mcar".'
        )
    return counts
