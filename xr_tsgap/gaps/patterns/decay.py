"""Gaps that grow more common with time.

Sampling without replacement with weights is taking the smallest keys `E / weight`, where each `E`
is a standard exponential (Efraimidis and Spirakis, 2006).
"""

import math
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.ranks import write_ranks
from xr_tsgap.gaps.kernels.streams import Key, bits, roll, to_exponential
from xr_tsgap.gaps.kernels.tiles import FLAT, Tile, Tiles, first_tick, look_up
from xr_tsgap.gaps.patterns.base import Draw, Placed, Plan
from xr_tsgap.gaps.patterns.selection import take_first

LEAST_WEIGHT = 0.01
_STRIP = 512
_REMEMBERED_STEPS = 32 * _STRIP

# A table takes the place of an exp for each cell, which would double the time.
_TABLE_SIZE = 4096
_TIMES = np.linspace(0, 1, _TABLE_SIZE)


@dataclass
class Decay(Placed):
    name = "decay"
    aliases = ("degradation",)
    follows_time = True

    decay_rate: float = 3.0
    decay_center: float = 0.7

    def __post_init__(self) -> None:
        super().__post_init__()
        self.decay_rate = checks.number("decay_rate", self.decay_rate, 0, math.inf)
        self.decay_center = checks.number("decay_center", self.decay_center, 0, 1)

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        ranker = partial(_rank, slowness=_slowness(self.decay_rate, self.decay_center))
        return take_first(tiles, ranker, run.plan, in_stretches=run.shared)


@lru_cache(16)
def _slowness(decay_rate: float, decay_center: float) -> np.ndarray:
    """One over the weight, at each of `_TIMES`."""
    exponent = np.minimum(decay_rate * (decay_center - _TIMES), 50)
    return np.minimum(1 + np.exp(exponent), 1 / LEAST_WEIGHT).astype(np.float32)


def _rank(tile: Tile, plan: Plan, slowness: np.ndarray) -> np.ndarray:
    ranks = np.empty_like(tile.levels)
    scratch = np.empty((2, _STRIP), np.int32), np.empty(_STRIP, np.float32)
    by_step = np.empty(_REMEMBERED_STEPS, np.float32)
    cells = tile.levels, tile.bounds, tile.ids, tile.ticks
    _fill_ranks(*cells, plan.chances, slowness, plan.key, *scratch, by_step, ranks)
    return ranks


@inner
def _elapsed(ticks: np.ndarray | None, origin: int, t: int) -> float:
    if ticks is None:
        return np.float64(np.int32(t))
    return ticks[np.uint64(origin + t)] - ticks[np.uint64(origin)]


@inner
def _fill_slowness(
    ticks: np.ndarray | None,
    origin: int,
    n_steps: int,
    first: int,
    slowness: np.ndarray,
    by_step: np.ndarray,
) -> None:
    whole_time = _elapsed(ticks, origin, n_steps - 1)
    per_time = (_TABLE_SIZE - 1) / whole_time if whole_time > 0 else 0.0
    for t in range(min(by_step.size, n_steps - first)):
        moment = np.int32(_elapsed(ticks, origin, first + t) * per_time + 0.5)
        by_step[t] = slowness[np.uint32(moment)]


@kernel
def _fill_ranks(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    ticks: np.ndarray | None,
    table: np.ndarray,
    slowness: np.ndarray,
    key: Key,
    scratch: np.ndarray,
    keys: np.ndarray,
    by_step: np.ndarray,
    ranks: np.ndarray,
) -> None:
    rolls, chances, remembered = scratch[0], scratch[1], (-1, 0, 0)
    for t in range(chances.size):
        chances[t] = table[FLAT]
    for row in range(ids.size):
        stream, start, n_steps = bits(key, ids[row]), bounds[row], bounds[row + 1] - bounds[row]
        origin = first_tick(ticks, bounds, row)
        for first in range(0, n_steps, _STRIP):
            # Series on the same times share their slowness at each step.
            if first % _REMEMBERED_STEPS == 0 and remembered != (origin, n_steps, first):
                remembered = origin, n_steps, first
                _fill_slowness(ticks, origin, n_steps, first, slowness, by_step)
            strip = levels[start + first : start + min(first + _STRIP, n_steps)]
            slow = by_step[first % _REMEMBERED_STEPS :]
            for t in range(strip.size):
                rolls[t] = roll(stream, first + t)
            for t in range(strip.size):
                keys[t] = to_exponential(rolls[t])
            if table.size > FLAT + 1:
                look_up(table, strip, chances)
            for t in range(strip.size):
                keys[t] = keys[t] * slow[t] * (np.float32(rolls[t]) / np.float32(chances[t]))
            write_ranks(keys, strip, ranks[start + first :])
