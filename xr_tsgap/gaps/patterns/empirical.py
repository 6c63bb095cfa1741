"""Gaps whose lengths are drawn from real gaps."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from xr_tsgap.gaps.kernels.blocks import Blocks, rank_blocks
from xr_tsgap.gaps.kernels.cutting import cut_into_folds
from xr_tsgap.gaps.kernels.ranks import Counted
from xr_tsgap.gaps.kernels.stakes import stakes_of
from xr_tsgap.gaps.kernels.tiles import Tile, Tiles, by_id, join
from xr_tsgap.gaps.patterns.base import Draw, Plan, Windowed
from xr_tsgap.gaps.patterns.selection import take_first

# Real lengths are so heavy-tailed that one long draw could use up most of the count. Each
# stratum therefore gets the share of cells that it has in the source. Long gaps are placed
# first, while there is room.
_LONG = 24
STRATA = ((_LONG, np.inf), (4, _LONG), (1, 4))


class Lengths(NamedTuple):
    """Sorted gap lengths for each feature. A feature that is no target has none."""

    by_feature: list[np.ndarray]
    pools: np.ndarray | None = None
    """Each series' feature; None if one list serves all."""
    beside: np.ndarray | None = None
    """If these are the target's own gaps, the observed cells that each list lies among."""


class _Mix(NamedTuple):
    """The sorted lengths to draw, and the share that is gone before each stratum and after all."""

    lengths: np.ndarray
    shares: list[float]

    @classmethod
    def of(cls, lengths: np.ndarray) -> _Mix:
        sums = [lengths[lengths.searchsorted(shortest) :].sum() for shortest, _ in STRATA]
        return cls(lengths, [0.0, *(float(own / max(sums[-1], 1)) for own in sums)])

    def beside_its_gaps(self, observed: float) -> _Mix:
        """Fewer gaps of the lengths that new short gaps make by joining old ones."""
        first, last = self.lengths.searchsorted((_LONG, 2 * _LONG))
        short, middling = self.lengths[:first].sum(), self.lengths[first:last].sum()
        if not (short and middling):
            return self
        joining = min(_share_that_joins(self.lengths, observed), middling / (short + middling))
        n_kept = max(round((last - first) * (1 - joining / (1 - joining) * short / middling)), 0)
        kept = self.lengths[
            first + (np.arange(n_kept) * 2 + 1) * (last - first) // max(2 * n_kept, 1)
        ]
        lengths = np.concatenate([self.lengths[:first], kept, self.lengths[last:]])
        # The short strata take over the cells of those that are left out.
        long = float(lengths[first:].sum() / self.lengths.sum())
        growth = (1 - long) / (1 - self.shares[1])
        return _Mix(lengths, [0.0, long, *(1 - (1 - own) * growth for own in self.shares[2:])])


@dataclass
class Empirical(Windowed):
    name = "empirical"
    imitates = True

    def example_for_groups(self, *examples: Lengths) -> Lengths:
        every = {id(own): own for example in examples for own in example.by_feature}
        return Lengths([np.sort(np.concatenate(list(every.values())))])

    def example_for_feature(self, place: int, rows: np.ndarray, example: Lengths) -> Lengths:
        if example.pools is None:
            return example
        beside = None if example.beside is None else example.beside[[place]]
        return Lengths([example.by_feature[place]], None, beside)

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        tiles = tiles.map(_with_stakes, run.plan)
        expected = tiles.reduce(_expected_losses, join)
        mixes = tiles.derive(self._mixes, run.plan)
        for number in range(len(STRATA)):
            plan = tiles.derive(partial(self._plan_for, number), run.plan, mixes)
            share = tiles.derive(partial(_overall_share, number), plan, expected)
            around = self.edges == "cross"
            tiles = take_first(tiles, _rank, plan, in_stretches=True, share=share, around=around)
        return tiles

    def cut(self, tile: Tile, plan: Plan, n_folds: int) -> np.ndarray:
        by_feature, pools, _ = plan.example
        return cut_into_folds(tile, by_feature, pools, False, n_folds, plan.key)

    def _mixes(self, plan: Plan) -> list[_Mix]:
        by_feature, _, beside = plan.example
        mixes = [_Mix.of(lengths) for lengths in by_feature]
        if beside is None or self.edges != "cross":
            return mixes
        return [mix.beside_its_gaps(observed) for mix, observed in zip(mixes, beside, strict=True)]

    def _plan_for(self, number: int, plan: Plan, mixes: list[_Mix]) -> Plan:
        """The plan of one stratum, whose example is the `Blocks` of each feature and the pools."""
        crossing, by_chance, kinds = self.edges == "cross", self.spread == "random", []
        for lengths, shares in mixes:
            first, last = lengths.searchsorted(STRATA[number])
            so_far, share = shares[number + 1], shares[number + 1] - shares[number]
            drawn = lengths[first : last if share > 0 else first]
            kinds.append(Blocks(drawn, share, so_far, crossing, by_chance, avoid_old=not crossing))
        return plan.for_stage(STRATA[number][0])._replace(example=(kinds, plan.example.pools))


def _rank(tile: Tile, plan: Plan) -> Counted:
    kinds, pools = plan.example
    return rank_blocks(tile, plan.chances, kinds, pools, plan.count, plan.key)


def _share_that_joins(lengths: np.ndarray, observed: float) -> float:
    """Of the cells in new short gaps, those that make a long gap together with an old one.

    A gap of `n` steps can stick out of either side of an old one by 1 to `n` steps.
    """
    steps = np.arange(1, _LONG)
    shorter = lengths.searchsorted(np.arange(1, _LONG + 1))
    new, long_enough = np.diff(shorter), lengths.size - shorter[_LONG - 1 - steps]
    return float(2 * new @ (steps * long_enough).cumsum() / (new @ steps) / observed)


def _with_stakes(tile: Tile, plan: Plan) -> Tile:
    return tile._replace(stakes=stakes_of(tile, plan.chances))


def _expected_losses(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    return tile.ids, tile.stakes.expected


def _overall_share(number: int, plan: Plan, expected: tuple[np.ndarray, np.ndarray]) -> float:
    kinds, pools = plan.example
    shares = [kind.share_so_far for kind in kinds]
    if pools is None or number == len(STRATA) - 1:
        return max(shares)
    weights = np.bincount(pools, by_id(expected), len(shares))
    return float(weights @ shares / max(weights.sum(), 1e-300))
