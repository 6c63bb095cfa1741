"""Unbroken gaps of a chosen length."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap.gaps.kernels.blocks import Blocks, rank_blocks
from xr_tsgap.gaps.kernels.cutting import cut_into_folds
from xr_tsgap.gaps.kernels.ranks import Counted
from xr_tsgap.gaps.kernels.tiles import Tile, Tiles
from xr_tsgap.gaps.patterns.base import Draw, Duration, Plan, Windowed
from xr_tsgap.gaps.patterns.pointwise import top_up_with_points
from xr_tsgap.gaps.patterns.selection import take_first

_MOST_CHOICES = 4096


@dataclass
class Block(Windowed):
    name = "block"
    aliases = ("contiguous",)
    timed_options = ("block_len",)

    block_len: Any = None
    block_frac: Any = None
    block_density: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.block_density = checks.number("block_density", self.block_density, 0, 1)
        if self.block_frac is None:
            self.block_len = 10 if self.block_len is None else self.block_len
            self.lengths = _lengths(self.block_len)
        elif self.block_len is not None:
            raise ValueError("block_len and block_frac both set the length; give only one.")
        else:
            ends = checks.span("block_frac", self.block_frac)
            low, high = (checks.number("block_frac", end, 0, 1, "(]") for end in ends)
            self.lengths = _evenly("block_frac", low, high, _MOST_CHOICES)

    @property
    def _shortest(self) -> Any:
        return checks.span("block_len", self.block_len)[0]

    @property
    def follows_time(self) -> bool:  # type: ignore[override]
        return isinstance(self._shortest, Duration)

    @property
    def needs_common_steps(self) -> bool:  # type: ignore[override]
        return not self.follows_time

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        share = self.block_density
        if share > 0:
            blocks = Blocks(
                self.lengths,
                share,
                share,
                crossing=self.edges == "cross",
                by_chance=self.spread == "random",
                relative=self.block_frac is not None,
                regular=self.follows_time and self._shortest.regular and bool(self.lengths[0] >= 1),
            )
            ranker = partial(_rank, blocks=blocks)
            tiles = take_first(
                tiles, ranker, run.plan, in_stretches=True, share=share, around=blocks.crossing
            )
        return tiles if share == 1 else top_up_with_points(tiles, run)

    def cut(self, tile: Tile, plan: Plan, n_folds: int) -> np.ndarray:
        relative = self.block_frac is not None
        return cut_into_folds(tile, [self.lengths], None, relative, n_folds, plan.key)


def _rank(tile: Tile, plan: Plan, blocks: Blocks) -> Counted:
    return rank_blocks(tile, plan.chances, [blocks], None, plan.count, plan.key)


def _lengths(block_len: Any) -> np.ndarray:
    """The equally likely lengths, in steps."""
    ends = checks.span("block_len", block_len)
    if isinstance(ends[0], Duration) != isinstance(ends[1], Duration):
        raise ValueError("block_len mixes steps and a duration; give both ends the same way.")
    if isinstance(ends[1], Duration) and ends[1].regular and ends[1].steps < 0.1:
        raise ValueError(
            "block_len is far shorter than one step of the time axis. Check its unit ('m' is "
            "minutes and 'ms' milliseconds), or give a number of steps."
        )
    if not isinstance(ends[0], Duration):
        low, high = (checks.whole("block_len", end) for end in ends)
    elif ends[0].on_grid:
        low, high = (math.ceil(end.steps * (1 - 1e-12)) for end in ends)
    else:
        return _evenly("block_len", ends[0].steps, ends[1].steps, _MOST_CHOICES)
    return _evenly("block_len", low, high, min(high - low + 1, _MOST_CHOICES)).round()


def _evenly(name: str, low: float, high: float, count: int) -> np.ndarray:
    if low > high:
        raise ValueError(f"The range of {name} runs backwards; give (least, most).")
    return np.array([low], np.float64) if low == high else np.linspace(low, high, count)
