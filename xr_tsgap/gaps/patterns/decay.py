"""Gaps that grow more common with time.

Sampling without replacement with weights is taking the smallest keys `E / weight`, where each `E`
is a standard exponential (Efraimidis and Spirakis, 2006).
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.ranks import write_ranks
from xr_tsgap.gaps.kernels.streams import Key, bits, roll
from xr_tsgap.gaps.kernels.tiles import STRIP, Tile, Tiles, first_tick
from xr_tsgap.gaps.patterns.base import Draw, Placed, Plan
from xr_tsgap.gaps.patterns.selection import take_first

LEAST_WEIGHT = 0.01

# Tables take the place of an exp and a log for each cell, which would triple the time.
_TABLE_BITS = 12
_TABLE_SIZE = 1 << _TABLE_BITS
_TIMES = np.linspace(0, 1, _TABLE_SIZE)
_MIDDLES = (np.arange(_TABLE_SIZE) + 0.5) / _TABLE_SIZE
_EXPONENTIAL_OVER_UNIFORM = (-np.log1p(-_MIDDLES) / _MIDDLES).astype(np.float32)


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
        exponent = np.minimum(self.decay_rate * (self.decay_center - _TIMES), 50)
        slowness = np.minimum(1 + np.exp(exponent), 1 / LEAST_WEIGHT).astype(np.float32)
        ranker = partial(_rank, slowness=slowness)
        return take_first(tiles, ranker, run.plan, in_stretches=run.shared)


def _rank(tile: Tile, plan: Plan, slowness: np.ndarray) -> np.ndarray:
    ranks, scratch = np.empty_like(tile.levels), np.empty((3, STRIP), np.int32)
    tables = plan.chances, slowness, _EXPONENTIAL_OVER_UNIFORM
    keys = np.empty(STRIP, np.float32)
    _fill_ranks(
        tile.levels, tile.bounds, tile.ids, tile.ticks, *tables, plan.key, scratch, keys, ranks
    )
    return ranks


@inner
def _elapsed(ticks: np.ndarray | None, origin: int, t: int) -> float:
    if ticks is None:
        return np.float64(np.int32(t))
    return ticks[np.uint64(origin + t)] - ticks[np.uint64(origin)]


@kernel
def _fill_ranks(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    ticks: np.ndarray | None,
    table: np.ndarray,
    slowness: np.ndarray,
    stretch: np.ndarray,
    key: Key,
    scratch: np.ndarray,
    keys: np.ndarray,
    ranks: np.ndarray,
) -> None:
    rolls, moments, chances = scratch[0], scratch[1], scratch[2]
    for row in range(ids.size):
        stream, start, end = bits(key, ids[row]), bounds[row], bounds[row + 1]
        origin = first_tick(ticks, bounds, row)
        whole_time = _elapsed(ticks, origin, end - start - 1)
        per_time = (_TABLE_SIZE - 1) / whole_time if whole_time > 0 else 0.0
        for begin in range(start, end, STRIP):
            strip, first = levels[begin : min(begin + STRIP, end)], begin - start
            for t in range(strip.size):
                rolls[t] = roll(stream, first + t)
                moments[t] = np.int32(_elapsed(ticks, origin, first + t) * per_time + 0.5)
            for t in range(strip.size):
                quantile = np.uint32(rolls[t]) >> np.uint32(31 - _TABLE_BITS)
                keys[t] = stretch[quantile] * slowness[np.uint32(moments[t])]
                chances[t] = table[strip[t]]
            for t in range(strip.size):
                keys[t] *= np.float32(rolls[t]) / np.float32(chances[t])
            write_ranks(keys, strip, ranks[begin:])
