"""Scattered single cells."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.gaps.kernels.cutting import scatter_into_folds
from xr_tsgap.gaps.kernels.dealing import deal_uniformly
from xr_tsgap.gaps.kernels.ranks import write_ranks
from xr_tsgap.gaps.kernels.streams import UNIT, Key, bits, roll, uniform
from xr_tsgap.gaps.kernels.tiles import (
    FLAT,
    STRIP,
    Tile,
    Tiles,
    by_id,
    count_by_series,
    join,
    look_up,
)
from xr_tsgap.gaps.patterns.base import Draw, Pattern, Plan
from xr_tsgap.gaps.patterns.selection import take_first


@dataclass
class Pointwise(Pattern):
    name = "pointwise"
    aliases = ("point", "scattered")

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        if not run.flat:
            return tiles.map(_toss, run.plan)
        if run.shared:
            return top_up_with_points(tiles, run)
        sizes = tiles.reduce(_count_eligible, join)
        quotas = tiles.derive(_deal, sizes, run.plan)
        return tiles.map(_sample, quotas)

    def cut(self, tile: Tile, plan: Plan, n_folds: int) -> np.ndarray:
        return scatter_into_folds(tile, n_folds, plan.key)


def _toss(tile: Tile, plan: Plan) -> Tile:
    taken, chances = np.empty(tile.levels.size, np.bool_), np.empty(STRIP, np.int32)
    _fill_tosses(tile.levels, tile.bounds, tile.ids, plan.chances, plan.key, chances, taken)
    return tile._replace(taken=taken)


@kernel
def _fill_tosses(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    table: np.ndarray,
    key: Key,
    chances: np.ndarray,
    taken: np.ndarray,
) -> None:
    for row in range(ids.size):
        stream, start, end = bits(key, ids[row]), bounds[row], bounds[row + 1]
        for begin in range(start, end, STRIP):
            out = taken[begin : min(begin + STRIP, end)]
            look_up(table, levels[begin : begin + out.size], chances)
            for t in range(out.size):
                out[t] = roll(stream, begin - start + t) < chances[t]


def _count_eligible(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    if tile.all_flat:
        return tile.ids, tile.bounds[1:] - tile.bounds[:-1]
    return count_by_series(tile, tile.levels, FLAT)


def _deal(found: tuple[np.ndarray, np.ndarray], plan: Plan) -> tuple[Any, ...]:
    sizes = by_id(found)
    return sizes, deal_uniformly(sizes, plan.count, ~plan.key), plan.key


def _sample(tile: Tile, dealt: tuple[Any, ...]) -> Tile:
    taken = np.empty(tile.levels.size, np.bool_)
    _fill_sample(tile.levels, tile.bounds, tile.ids, *dealt, taken)
    return tile._replace(taken=taken)


@kernel
def _fill_sample(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    sizes: np.ndarray,
    quotas: np.ndarray,
    key: Key,
    taken: np.ndarray,
) -> None:
    """Toss a coin for each cell, then flip uniformly chosen cells until the count is the quota."""
    for row in range(ids.size):
        series, start, end = ids[row], bounds[row], bounds[row + 1]
        stream, own, out = bits(key, series), levels[start:end], taken[start:end]
        chance = np.int32(quotas[series] / max(sizes[series], 1) * (UNIT - 1))
        count = np.int32(0)
        for t in range(out.size):
            out[t] = (roll(stream, t) < chance) & (own[t] == FLAT)
            count = np.int32(count + out[t])
        too_many, wrong, counter = count > quotas[series], abs(count - quotas[series]), 0
        while wrong > 0:
            probe = np.uint32(uniform(stream, counter) * out.size)
            flip = (own[probe] == FLAT) & (out[probe] == too_many)
            out[probe] ^= flip
            wrong -= flip
            counter += 1


def top_up_with_points(tiles: Tiles, run: Draw) -> Tiles:
    """Add scattered cells, in proportion to their probability, until the count is met."""
    plan = tiles.derive(partial(Plan.for_stage, stage="points"), run.plan)
    return take_first(tiles, _rank, plan, in_stretches=run.shared)


def _rank(tile: Tile, plan: Plan) -> np.ndarray:
    ranks, keys = np.empty_like(tile.levels), np.empty(STRIP, np.float32)
    _fill_ranks(tile.levels, tile.bounds, tile.ids, plan.chances, plan.key, keys, ranks)
    return ranks


@kernel
def _fill_ranks(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    table: np.ndarray,
    key: Key,
    keys: np.ndarray,
    ranks: np.ndarray,
) -> None:
    for row in range(ids.size):
        stream, start, end = bits(key, ids[row]), bounds[row], bounds[row + 1]
        for begin in range(start, end, STRIP):
            strip = levels[begin : min(begin + STRIP, end)]
            look_up(table, strip, keys)
            for t in range(strip.size):
                keys[t] = np.float32(roll(stream, begin - start + t)) / keys[t]
            write_ranks(keys, strip, ranks[begin:])
