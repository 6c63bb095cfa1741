"""Remove an exact number of cells: those that a pattern ranks first.

A pattern gives each cell a key, and `rank_of` bins the keys 256 to an octave. The histogram of
ranks shows where the count is reached. Lower ranks go whole, and the tied cells at that rank
share what is left.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap.gaps.kernels import ranks as loops
from xr_tsgap.gaps.kernels.dealing import deal_in_turn, deal_uniformly
from xr_tsgap.gaps.kernels.streams import Key, fill_uniforms, make_key, uniform
from xr_tsgap.gaps.kernels.tiles import (
    Summary,
    Tile,
    Tiles,
    add_up,
    by_id,
    count_by_series,
    count_codes,
    join,
)
from xr_tsgap.gaps.patterns.base import Plan

Ranker = Callable[[Tile, Plan], np.ndarray | loops.Counted]


class _Cut(NamedTuple):
    """Lower ranks go whole. Of the `ties` that each series has at `rank`, `quotas` go."""

    rank: int
    ties: np.ndarray
    quotas: np.ndarray
    key: Key
    rounding: float


def take_first(
    tiles: Tiles,
    ranker: Ranker,
    plan: Summary,
    in_stretches: bool,
    share: Summary = 1.0,
    around: bool = False,
    shortfall: str | None = None,
) -> Tiles:
    """Remove cells in the order of `ranker(tile, plan)`, until `share` of the count is gone.

    With `in_stretches`, ties go in whole stretches, so that at most one gap is cut short. With
    `around`, a stretch may run over the end of its series and on from the start. If there are too
    few ranked cells, others go too, unless `shortfall` words an error for the two counts.
    """
    tiles = tiles.map(partial(_with_ranks, ranker), plan)
    last = tiles.derive(_last_rank, tiles.reduce(_count_ranks, add_up), plan, share, shortfall)
    ties = tiles.reduce(_count_ties, join, last)
    cut = tiles.derive(partial(_deal_ties, in_stretches=in_stretches), ties, last, plan)
    return tiles.map(partial(_take, in_stretches=in_stretches, around=around), cut)


def uniforms(tile: Tile, plan: Plan) -> np.ndarray:
    """A number in [0, 1) for each cell, for patterns that are written in NumPy."""
    out = np.empty(tile.levels.size)
    fill_uniforms(plan.key, tile.ids, tile.bounds, out)
    return out


def ranks_from(tile: Tile, keys: np.ndarray) -> np.ndarray:
    """The ranks for one positive key a cell, for patterns that are written in NumPy."""
    ranks = np.empty_like(tile.levels)
    loops.write_ranks(np.asarray(keys, np.float32), tile.levels, ranks)
    return ranks


def _with_ranks(ranker: Ranker, tile: Tile, plan: Plan) -> Tile:
    ranks = ranker(tile, plan)
    if isinstance(ranks, loops.Counted):
        return tile._replace(ranks=ranks.ranks, taken=None, rank_counts=ranks.counts)
    if tile.taken is not None:
        loops.keep_taken(tile.taken, ranks)
    return tile._replace(ranks=ranks, taken=None)


def _count_ranks(tile: Any) -> np.ndarray:
    if tile.rank_counts is not None:
        return tile.rank_counts
    return count_codes(tile.ranks, tile.bounds, tile.members)


def _last_rank(
    counts: np.ndarray, plan: Plan, share: float, shortfall: str | None
) -> tuple[int, int]:
    if shortfall is not None and counts[: loops.UNRANKED].sum() < plan.count:
        raise ValueError(shortfall.format(counts[: loops.UNRANKED].sum(), plan.count))
    return loops.find_cut(counts, plan.count if share == 1 else int(plan.count * share))


def _count_ties(tile: Any, last: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    return count_by_series(tile, tile.ranks, last[0])


def _deal_ties(
    found: tuple[np.ndarray, np.ndarray], last: tuple[int, int], plan: Plan, in_stretches: bool
) -> _Cut:
    ties, (rank, needed), key = by_id(found), last, make_key(int(plan.key), "ties")
    deal = deal_in_turn if in_stretches else deal_uniformly
    quotas = deal(ties, needed, key) if needed else np.zeros_like(ties)
    return _Cut(rank, ties, quotas, key, 0.5 if plan.exact else uniform(key, -2))


def _take(tile: Tile, cut: _Cut, in_stretches: bool, around: bool) -> Tile:
    cells, taken = (tile.ranks, tile.bounds, tile.ids), np.empty(tile.levels.size, np.bool_)
    loops.take_below(tile.ranks, np.uint16(cut.rank), taken)
    if in_stretches:
        loops.take_last_ties(
            *cells, tile.members, cut.rank, cut.quotas, cut.rounding, around, cut.key, taken
        )
    else:
        loops.take_random_ties(*cells, cut.rank, cut.ties, cut.quotas, cut.key, taken)
    return tile._replace(ranks=None, taken=taken, rank_counts=None)
