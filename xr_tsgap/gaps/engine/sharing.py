"""Outages that hit several series together: a group is drawn as one series."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from xr_tsgap.gaps.engine.backend import Cells, Signal
from xr_tsgap.gaps.engine.draw import chance_table, draw, where_eligible
from xr_tsgap.gaps.engine.survey import Survey, Target
from xr_tsgap.gaps.kernels.moments import Standard
from xr_tsgap.gaps.kernels.streams import UNIT, Stream
from xr_tsgap.gaps.kernels.tiles import Tile, add_up
from xr_tsgap.gaps.patterns.base import Pattern
from xr_tsgap.gaps.patterns.mechanisms import Logistic, Mechanism


def draw_shared(
    members: Sequence[Survey], pattern: Pattern, rate: float, stream: Stream
) -> list[Cells]:
    """True where a cell is removed, for each variable."""
    found, spread = merged(members, pattern, rate)
    return spread(draw(found, pattern, rate, stream))


def merged(
    members: Sequence[Survey], pattern: Pattern, rate: float
) -> tuple[Survey, Callable[[Cells], list[Cells]]]:
    """The survey of the groups, and a function from their outages to each variable's cells."""
    targets = [found.target for found in members]
    groups = [target.backend.grouped(target.groups) for target in targets]
    backend, scored = groups[0].backend, members[0].signal is not None
    mean_chance = pattern.mechanism_rate(rate) if 0 < rate < 1 else rate

    counts, chances = [], []
    for found, target, group in zip(members, targets, groups, strict=True):
        own = target.backend
        counts.append(group.total(_eligible(target, True)))
        if scored:
            tabulate = partial(chance_table, mechanism=found.mechanism, rate=mean_chance)
            table = own.derive(tabulate, found.counts)
            chances.append(group.total(own.to_cells(found.tiles, _look_up, np.int32, table)))
    count = backend.elementwise(_add, np.int64, *counts)
    log_odds = backend.elementwise(_log_odds, np.float64, count, *chances)

    # The group's log odds are its signal, and calibrating them again undoes their rounding.
    signal = Signal(log_odds, Standard(np.zeros(()), np.ones(())), False) if scored else None
    tiles = backend.tiles(log_odds, None, signal, count, groups[0].ticks(targets[0].ticks))
    example = backend.derive(pattern.example_for_groups, *(target.example for target in targets))
    whole = replace(targets[0], backend=backend, example=example)
    mechanism = Logistic(strength=1.0) if scored else Mechanism()
    n_cells = sum(found.n_cells for found in members)
    found = Survey(whole, mechanism, signal, tiles, tiles.histogram(), n_cells, shared=True)
    return found, lambda outages: [
        _eligible(target, group.to_members(outages))
        for target, group in zip(targets, groups, strict=True)
    ]


def _eligible(target: Target, among: Cells) -> Cells:
    return target.backend.elementwise(
        where_eligible, np.bool_, among, target.values, target.allowed
    )


def _look_up(tile: Tile, table: np.ndarray) -> np.ndarray:
    return table[tile.levels]


def _add(*parts: np.ndarray) -> np.ndarray:
    return add_up(list(parts))


def _log_odds(count: np.ndarray, *chances: np.ndarray) -> np.ndarray:
    """NaN where a group has no eligible member."""
    if not chances:
        return np.where(count > 0, 0.0, np.nan)
    total = _add(*chances)
    return np.where(count > 0, np.log((total + 0.5) / (count * UNIT - total + 0.5)), np.nan)
