"""Outages that hit several series together: a group is drawn as one series."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import iadd

import numpy as np

from xr_tsgap.gaps.engine.backend import Cells, Groups, Signal
from xr_tsgap.gaps.engine.draw import chances_for, draw, mean_chance, where_eligible
from xr_tsgap.gaps.engine.memory import GridBackend
from xr_tsgap.gaps.engine.survey import Survey, Target
from xr_tsgap.gaps.kernels.members import add_members, fill_members
from xr_tsgap.gaps.kernels.moments import Standard
from xr_tsgap.gaps.kernels.streams import UNIT, Stream
from xr_tsgap.gaps.kernels.tiles import Summary, Tile, add_up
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

    sides = [
        (_InGrid if isinstance(group.backend, GridBackend) else _ByCell)(found, group)
        for found, group in zip(members, groups, strict=True)
    ]
    counts, chances = [], []
    for found, side in zip(members, sides, strict=True):
        own, chance = side.totals(
            chances_for(found, found.mechanism, mean_chance(pattern, rate)) if scored else None
        )
        counts.append(own)
        chances += [chance] * scored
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
    return found, lambda outages: [side.spread(outages) for side in sides]


class _ByCell:
    """One variable's cells and its groups' steps, on any backend."""

    def __init__(self, found: Survey, group: Groups) -> None:
        self.tiles, self.target, self.group = found.tiles, found.target, group

    def totals(self, table: Summary) -> tuple[Cells, Cells]:
        """By group and step, the eligible members and, with a `table`, the sum of their chances."""
        counts = self.group.total(_eligible(self.target, True))
        if table is None:
            return counts, None
        return counts, self.group.total(
            self.target.backend.to_cells(self.tiles, _look_up, np.int32, table)
        )

    def spread(self, outages: Cells) -> Cells:
        return _eligible(self.target, self.group.to_members(outages))


class _InGrid(_ByCell):
    """In memory the tiles hold whole rows, which add up far faster than interleaved cells."""

    def __init__(self, found: Survey, group: Groups) -> None:
        super().__init__(found, group)
        self.shape = (*group.backend.series_shape, self.target.values.shape[-1])
        numbers = np.arange(math.prod(self.shape[:-1])).reshape(*self.shape[:-1], 1)
        self.numbers = np.broadcast_to(
            group.to_members(numbers)[..., 0], self.target.backend.series_shape
        ).ravel()

    def totals(self, table: Summary) -> tuple[Cells, Cells]:
        table = np.empty(0, np.int32) if table is None else table
        shape = math.prod(self.shape[:-1]), self.shape[-1]

        def add(tile: Tile) -> np.ndarray:
            sums = np.zeros((1 + bool(table.size), *shape), np.int64)
            add_members(
                tile.levels.reshape(-1, shape[1]), self.numbers[tile.ids], table, sums[0], sums[-1]
            )
            return sums

        sums = self.tiles.reduce(add, partial(reduce, iadd)).reshape(-1, *self.shape)
        return sums[0], sums[-1]

    def spread(self, outages: Cells) -> Cells:
        by_group = np.ascontiguousarray(outages).reshape(-1, self.shape[-1])

        def take(tile: Tile) -> np.ndarray:
            levels = tile.levels.reshape(-1, self.shape[-1])
            taken = np.empty(levels.shape, np.bool_)
            fill_members(levels, self.numbers[tile.ids], by_group, taken)
            return taken.ravel()

        return self.target.backend.to_cells(self.tiles, take, np.bool_)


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
