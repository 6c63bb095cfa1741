"""The later stages: plan a run on the histogram of levels, and let the pattern draw each tile."""

from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.survey import Survey
from xr_tsgap.gaps.kernels.calibration import Curve, calibrate, exact_chances, in_units
from xr_tsgap.gaps.kernels.streams import Stream, make_key, uniform
from xr_tsgap.gaps.kernels.tiles import FLAT, INELIGIBLE, Summary, Tile, Tiles
from xr_tsgap.gaps.patterns.base import Draw, Pattern, Plan
from xr_tsgap.gaps.patterns.mechanisms import Logistic, Mechanism


def _calibrated(counts: np.ndarray, mechanism: Logistic, rate: float) -> tuple[Curve, np.ndarray]:
    return calibrate(counts, mechanism.strength, mechanism.floor(rate), rate)


def mean_chance(pattern: Pattern, rate: float) -> float:
    return pattern.mechanism_rate(rate) if 0 < rate < 1 else rate


def chance_table(counts: np.ndarray, mechanism: Mechanism, rate: float) -> np.ndarray:
    """The probability at each level, out of `UNIT` and calibrated to a mean of `rate`."""
    if isinstance(mechanism, Logistic):
        return _calibrated(counts, mechanism, rate)[1]
    table = np.zeros(counts.size, np.int32)
    table[FLAT:] = in_units(rate)
    return table


def _make_plan(
    counts: np.ndarray,
    chances: np.ndarray,
    example: Any,
    exact: bool,
    rate: float,
    stream: Stream,
    n_cells: int,
) -> Plan:
    eligible = int(np.add.reduce(counts))
    key = stream.key_for(n_cells - eligible)
    wanted = rate * eligible
    # Rounding at random keeps the count unbiased at any size.
    count = round(wanted) if exact else int(wanted + uniform(make_key(int(key), "budget"), 0))
    return Plan(chances, count, key, exact, example)


def _take_all_or_none(tile: Tile, everything: bool) -> Tile:
    return tile._replace(taken=(tile.levels != INELIGIBLE) & everything)


def chances_for(found: Survey, weighting: Mechanism, rate: float) -> Summary:
    if (table := found.tables.get(key := (weighting.name, rate))) is None:
        tabulate = partial(chance_table, mechanism=weighting, rate=rate)
        table = found.target.backend.derive(tabulate, found.counts)
        found.tables.clear()
        found.tables[key] = table
    return table


def plan_for(found: Survey, pattern: Pattern, rate: float, stream: Stream) -> Summary:
    backend, mechanism = found.target.backend, found.mechanism
    weighting = mechanism if pattern.follows_mechanism else Mechanism()
    table = chances_for(found, weighting, pattern.mechanism_rate(rate))
    exact = not isinstance(mechanism, Logistic) or pattern.imitates
    make = partial(_make_plan, exact=exact, rate=rate, stream=stream, n_cells=found.n_cells)
    return backend.derive(make, found.counts, table, found.target.example)


def drawn_tiles(found: Survey, pattern: Pattern, rate: float, stream: Stream) -> Tiles:
    if rate in (0, 1):
        return found.tiles.map(partial(_take_all_or_none, everything=rate == 1))
    plan = plan_for(found, pattern, rate, stream)
    return pattern.draw(found.tiles, Draw(plan, rate, found.signal is None, found.shared))


def draw(found: Survey, pattern: Pattern, rate: float, stream: Stream) -> Cells:
    """True where a cell is removed."""
    tiles = drawn_tiles(found, pattern, rate, stream)
    return found.target.backend.to_cells(tiles, attrgetter("taken"), np.bool_)


def probability(found: Survey, rate: float) -> Cells:
    """The mechanism's probability for each cell at its unrounded z-score; 0 if not eligible."""
    target, backend, chances = found.target, found.target.backend, rate
    if found.signal is not None and isinstance(found.mechanism, Logistic):
        signal, standard, two_sided = found.signal
        both = backend.derive(
            partial(_calibrated, mechanism=found.mechanism, rate=rate), found.counts
        )
        curve = backend.derive(itemgetter(0), both)
        centre, scale = (
            backend.per_cell(backend.derive(itemgetter(i), standard), signal) for i in (0, 1)
        )
        shift = None
        if found.shifts is not None:
            by_series = backend.derive(partial(_or_zeros, backend.series_shape), found.shifts)
            shift = backend.per_cell(by_series, signal)
        chances = backend.elementwise(
            exact_chances, np.float64, signal, centre, scale, shift, two_sided, curve
        )
    return backend.elementwise(where_eligible, np.float64, chances, target.values, target.allowed)


def _or_zeros(shape: tuple[int, ...], shifts: np.ndarray | None) -> np.ndarray:
    return np.zeros(shape) if shifts is None else shifts.reshape(shape)


def where_eligible(cells: Any, values: np.ndarray, allowed: np.ndarray | None) -> np.ndarray:
    eligible = ~np.isnan(values)
    if allowed is not None:
        eligible &= allowed
    return cells * eligible
