"""Gaps whose lengths are drawn from real gaps."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from xr_tsgap.gaps.kernels.blocks import Blocks, expected_by_series, rank_blocks
from xr_tsgap.gaps.kernels.cutting import cut_into_folds
from xr_tsgap.gaps.kernels.ranks import Counted
from xr_tsgap.gaps.kernels.tiles import Tile, Tiles, by_id, join
from xr_tsgap.gaps.patterns.base import Draw, Plan, Windowed
from xr_tsgap.gaps.patterns.selection import take_first

# Real lengths are so heavy-tailed that one long draw could use up most of the count. Each
# stratum therefore gets the share of cells that it has in the source. Long gaps are placed
# first, while there is room.
STRATA = ((24, np.inf), (4, 24), (1, 4))


class Lengths(NamedTuple):
    """Sorted gap lengths for each feature. A feature that is no target has none."""

    by_feature: list[np.ndarray]
    pools: np.ndarray | None = None
    """Each series' feature; None if one list serves all."""


@dataclass
class Empirical(Windowed):
    name = "empirical"
    imitates = True

    def example_for_groups(self, *examples: Lengths) -> Lengths:
        every = {id(own): own for example in examples for own in example.by_feature}
        return Lengths([np.sort(np.concatenate(list(every.values())))])

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        expected = tiles.reduce(_expected_losses, join, run.plan)
        for stratum in STRATA:
            plan = tiles.derive(partial(Plan.for_stage, stage=stratum[0]), run.plan)
            share = tiles.derive(partial(_overall_share, shortest=stratum[0]), plan, expected)
            ranker, around = partial(self._rank, stratum=stratum), self.edges == "cross"
            tiles = take_first(tiles, ranker, plan, in_stretches=True, share=share, around=around)
        return tiles

    def cut(self, tile: Tile, plan: Plan, n_folds: int) -> np.ndarray:
        by_feature, pools = plan.example
        return cut_into_folds(tile, by_feature, pools, False, n_folds, plan.key)

    def _rank(self, tile: Tile, plan: Plan, stratum: tuple[int, float]) -> Counted:
        kinds = []
        for lengths in plan.example.by_feature:
            first, last = lengths.searchsorted(stratum)
            so_far, before = (_share_from(lengths, end) for end in stratum)
            crossing = self.edges == "cross"
            options = crossing, self.spread == "random"
            kinds.append(
                Blocks(
                    lengths[first:last], so_far - before, so_far, *options, avoid_old=not crossing
                )
            )
        return rank_blocks(tile, plan.chances, kinds, plan.example.pools, plan.count, plan.key)


def _share_from(lengths: np.ndarray, shortest: float) -> float:
    """The source's share of missing cells in gaps at least this long."""
    return float(lengths[lengths.searchsorted(shortest) :].sum() / max(lengths.sum(), 1))


def _expected_losses(tile: Tile, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    if plan.example.pools is None:
        return np.empty(0, np.int64), np.empty(0)
    return tile.ids, expected_by_series(tile, plan.chances)


def _overall_share(plan: Plan, expected: tuple[np.ndarray, np.ndarray], shortest: float) -> float:
    by_feature, pools = plan.example
    shares = [_share_from(lengths, shortest) for lengths in by_feature]
    if pools is None or shortest == 1:
        return max(shares)
    weights = np.bincount(pools, by_id(expected), len(shares))
    return float(weights @ shares / max(weights.sum(), 1e-300))
