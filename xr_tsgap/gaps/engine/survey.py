"""The first stage: standardize the mechanism's signal, and reduce each cell to a level."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import itemgetter
from typing import Any

import numpy as np

from xr_tsgap.gaps.engine.backend import Backend, Cells, Signal
from xr_tsgap.gaps.kernels.moments import Standard, standardize
from xr_tsgap.gaps.kernels.tiles import Summary, Tiles
from xr_tsgap.gaps.patterns.mechanisms import Logistic, Mechanism


@dataclass
class Target:
    """A variable that is to lose cells."""

    backend: Backend
    values: Cells
    allowed: Cells = None
    drivers: Sequence[tuple[Cells, float]] = ()
    """Arrays, each with its positive weight."""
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
    shared: bool = False


def survey(target: Target, mechanism: Mechanism) -> Survey:
    backend, signal = target.backend, None
    if isinstance(mechanism, Logistic):
        signal = _signal(target, mechanism)
    tiles = backend.tiles(target.values, target.allowed, signal, ticks=target.ticks)
    counts = tiles.histogram()
    if isinstance(mechanism, Logistic) and mechanism.signal == "driver":
        pooled = mechanism.standardize == "pooled"
        counts = backend.derive(partial(_check_driver, pooled=pooled), counts)
    return Survey(target, mechanism, signal, tiles, counts)


def _signal(target: Target, mechanism: Logistic) -> Signal:
    backend, driven = target.backend, mechanism.signal == "driver"

    def standard_of(signal: Cells, sign: int = 1) -> Summary:
        pools = backend.pools(signal) if mechanism.standardize == "pooled" else None
        finish = partial(_standard, pools=pools, count_nan=driven, sign=sign)
        return backend.derive(finish, backend.moments(signal))

    if not driven:
        signal = target.values
    elif len(target.drivers) == 1:
        signal = target.drivers[0][0]
    else:
        terms, total = [], sum(weight for _, weight in target.drivers)
        for driver, weight in target.drivers:
            mean = backend.per_cell(backend.derive(itemgetter(0), standard_of(driver)), driver)
            terms.append(
                backend.elementwise(partial(_term, weight / total), np.float64, driver, mean)
            )
        signal = backend.elementwise(_add_terms, np.float64, *terms)
    standard = standard_of(signal, -1 if mechanism.side == "low" else 1)
    return Signal(signal, standard, mechanism.side == "extreme")


def _standard(sums: np.ndarray, pools: Any, count_nan: bool, sign: int) -> Standard:
    standard = standardize(sums, pools, count_nan)
    return standard if sign > 0 else standard._replace(scale=-standard.scale)


def _term(weight: float, driver: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return weight * np.where(np.isnan(driver), mean, driver)


def _add_terms(*terms: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return reduce(np.add, terms)


def _check_driver(counts: np.ndarray, pooled: bool) -> np.ndarray:
    if np.count_nonzero(counts) == 1 and counts.sum() > 1:
        where = "" if pooled else " in time in every sample"
        remedy = "" if pooled else ', pass standardize="pooled" if it differs between samples'
        raise ValueError(
            f"Over the eligible cells the driver is constant or missing{where}, so the gaps would "
            f'be MCAR. Choose a driver that varies{remedy}, or ask for "mcar".'
        )
    return counts
