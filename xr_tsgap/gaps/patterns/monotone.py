"""Every series loses its tail.

A cell's key is the number of cells after it over its series' share. Taking the smallest keys
divides the budget in proportion to the shares, and passes on what a series cannot hold.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.gaps.kernels.dealing import binomial
from xr_tsgap.gaps.kernels.ranks import write_ranks
from xr_tsgap.gaps.kernels.streams import UNIT, Key, bits, uniform
from xr_tsgap.gaps.kernels.tiles import INELIGIBLE, STRIP, Tile, Tiles, cells_at, count_eligible
from xr_tsgap.gaps.patterns.base import Draw, Plan, Spread
from xr_tsgap.gaps.patterns.selection import take_first


@dataclass
class Monotone(Spread):
    name = "monotone"
    aliases = ("dropout",)
    needs_common_steps, compares_series = False, True

    @property
    def follows_mechanism(self) -> bool:
        return True  # Uniform placement still shares by each series' mean probability.

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        ranker = partial(
            _rank,
            rate=run.rate,
            by_tail=self.placement == "weighted",
            by_chance=self.spread == "random",
        )
        return take_first(tiles, ranker, run.plan, in_stretches=True)


def _rank(tile: Tile, plan: Plan, rate: float, by_tail: bool, by_chance: bool) -> np.ndarray:
    ranks, keys = np.empty_like(tile.levels), np.empty(STRIP, np.float32)
    cells = tile.levels, tile.bounds, tile.ids, tile.members
    _fill_ranks(*cells, plan.chances, rate, by_tail, by_chance, plan.key, keys, ranks)
    return ranks


@kernel
def _fill_ranks(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    members: np.ndarray | None,
    table: np.ndarray,
    rate: float,
    by_tail: bool,
    by_chance: bool,
    key: Key,
    keys: np.ndarray,
    ranks: np.ndarray,
) -> None:
    for row in range(ids.size):
        start, end = bounds[row], bounds[row + 1]
        eligible = count_eligible(levels, members, start, end)
        at_stake, seen, chance, back = math.ceil(eligible * (rate if by_tail else 1)), 0, 0.0, end
        while seen < at_stake:
            back -= 1
            level = levels[np.uint64(back)]
            seen += (level != INELIGIBLE) * cells_at(members, back)
            chance += table[level] * cells_at(members, back)
        per_cell = UNIT * seen / (chance * (eligible if by_tail else 1))

        if by_chance and eligible:  # The share that the mechanism takes cell by cell in one draw.
            drawn = binomial(eligible, chance / (UNIT * seen), bits(~key, ids[row]))
            per_cell *= chance / (UNIT * seen) * eligible / max(drawn, 0.01)
        # The random fraction rounds each series' share up or down without bias.
        fraction, after = uniform(key, ids[row]), eligible
        for begin in range(start, end, STRIP):
            strip = levels[begin : min(begin + STRIP, end)]
            if members is None and eligible == end - start:
                for t in range(strip.size):
                    keys[t] = (np.int32(end - 1 - begin - t) + fraction) * per_cell
            else:
                for t in range(strip.size):
                    after -= (strip[t] != INELIGIBLE) * cells_at(members, begin + t)
                    keys[t] = after
                for t in range(strip.size):
                    keys[t] = (keys[t] + fraction * cells_at(members, begin + t)) * per_cell
            write_ranks(keys, strip, ranks[begin:])
