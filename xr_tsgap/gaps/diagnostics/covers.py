"""A variable's real gaps as a table of bits, on time slots that all its series share."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap import _limits as limits
from xr_tsgap.gaps.containers import Variable
from xr_tsgap.gaps.containers.times.axis import TimeAxis
from xr_tsgap.gaps.containers.times.rulers import apart
from xr_tsgap.gaps.kernels.covers import pack
from xr_tsgap.gaps.kernels.tiles import Summary, Tile, join

WHAT_GAPS_ARE = (
    "Gaps are NaN, not booleans, and a series without any value is taken for land, so one scene "
    "alone shows none."
)


class Slots(NamedTuple):
    of_cells: np.ndarray | None
    """None if they are simply the steps."""
    size: int
    are_times: bool
    """They lie one step of the axis apart, and do not just count its rows."""


@dataclass
class Cover:
    packed: np.ndarray
    """Series by slot, a bit that is set in a gap."""
    alive: np.ndarray
    """For each series, whether it has any value."""

    @cached_property
    def has_gaps(self) -> bool:
        some = slice(None, None, len(self.alive) // 1000 + 1)  # These settle it as a rule.
        return any(self.packed[rows][self.alive[rows]].any() for rows in (some, slice(None)))


def slots_of(time: TimeAxis) -> Slots:
    n_cells, is_one = len(time.labels), len(time.bounds) == 2
    if is_one and time.ticks is None:
        return Slots(None, n_cells, True)
    if time.expected.steps:
        ticks = (
            time.ticks if is_one else apart(time.clock, time.clock.min(keepdims=True)) / time.step
        )
        if ticks is not None and ticks.max() < 1000 * n_cells:
            return Slots(np.rint(ticks).astype(np.int64), round(ticks.max()) + 1, True)
    places, distinct = pd.factorize(time.clock, sort=True)
    return Slots(places, len(distinct), False)


def cover_of(variable: Variable, slots: Slots) -> Summary:
    variable.time.require_order()
    variable.check_codes()
    limits.check_memory(variable.n_series * slots.size / 4, "Use a shorter or smaller donor.")
    if slots.of_cells is None and not (variable.lazy or variable.is_ragged):
        return _of_grid(variable.values)
    backend, due = variable.backend, variable.time.slots if slots.are_times else None
    tiles = backend.tiles(variable.values, ticks=slots.of_cells)
    found = tiles.reduce(partial(_packed, slots.size, due, variable.time.bounds), join)
    return backend.derive(_in_order, found)


def _of_grid(values: np.ndarray) -> Cover:
    """Work along memory. Gathering the series of a stack of scenes takes three times as long."""
    missing = np.isnan(values)
    packed = np.zeros_like(missing[..., ::8], np.uint8)
    for bit in range(8):
        steps = missing[..., bit::8].view(np.uint8)
        packed[..., : steps.shape[-1]] |= steps * np.uint8(1 << bit)
    return Cover(packed.reshape(-1, packed.shape[-1]).copy(), ~missing.all(axis=-1).ravel())


def _packed(n_slots: int, due: np.ndarray | None, bounds: np.ndarray, tile: Tile) -> tuple:
    if due is not None and len(bounds) > 2:
        due = due[bounds[tile.ids[0]] :]
    return pack(tile, n_slots, due)


def _in_order(found: tuple[np.ndarray, ...]) -> Cover:
    ids, packed, observed = found
    if (ids[1:] < ids[:-1]).any():
        order = np.empty_like(ids)
        order[ids] = np.arange(ids.size)
        packed, observed = packed[order], observed[order]
    return Cover(packed, observed > 0)
