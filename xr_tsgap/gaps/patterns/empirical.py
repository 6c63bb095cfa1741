"""Gaps whose lengths are drawn from real gaps."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from xr_tsgap.gaps.kernels.blocks import Blocks, rank_blocks
from xr_tsgap.gaps.kernels.tiles import Tile, Tiles
from xr_tsgap.gaps.patterns.base import Draw, Placed, Plan
from xr_tsgap.gaps.patterns.selection import take_first

# Real lengths are so heavy-tailed that one long draw could use up most of the count. Each
# stratum therefore gets the share of cells that it has in the source. Long gaps are placed
# first, while there is room.
STRATA = ((24, np.inf), (4, 24), (1, 4))


@dataclass
class Empirical(Placed):
    name = "empirical"
    imitates = True

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        for stratum in STRATA:
            plan = tiles.derive(partial(Plan.for_stage, stage=stratum[0]), run.plan)
            share = tiles.derive(partial(_share_from, shortest=stratum[0]), plan)
            ranker = partial(_rank, stratum=stratum)
            tiles = take_first(tiles, ranker, plan, in_stretches=True, share=share)
        return tiles


def _share_from(plan: Plan, shortest: float) -> float:
    """The source's share of missing cells in gaps at least this long."""
    return float(plan.example[plan.example.searchsorted(shortest) :].sum() / plan.example.sum())


def _rank(tile: Tile, plan: Plan, stratum: tuple[int, float]) -> np.ndarray:
    first, last = plan.example.searchsorted(stratum)
    so_far, before = (_share_from(plan, end) for end in stratum)
    blocks = Blocks(plan.example[first:last], so_far - before, so_far, avoid_old=True)
    return rank_blocks(tile, plan.chances, blocks, plan.key)
