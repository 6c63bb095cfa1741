"""Some series drop out for good, and the others stay to the end.

The hazard at a step is `c` times the mechanism's probability. A series drops out when its summed
hazard passes an exponential `E`, so a cell goes if `E / (summed probability) < c`. Taking the
smallest of these keys sets `c` to meet the rate.
"""

import math
from dataclasses import dataclass

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.gaps.kernels.ranks import write_ranks
from xr_tsgap.gaps.kernels.streams import UNIT, Key, uniform
from xr_tsgap.gaps.kernels.tiles import STRIP, Tile, Tiles
from xr_tsgap.gaps.patterns.base import Draw, Pattern, Plan
from xr_tsgap.gaps.patterns.selection import take_first


@dataclass
class Attrition(Pattern):
    name = "attrition"
    needs_common_steps, compares_series = False, True

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        return take_first(tiles, _rank, run.plan, in_stretches=True)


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
        endurance = np.float32(-math.log1p(-uniform(key, ids[row])) * UNIT)
        exposure, end = 0, bounds[row + 1]
        for begin in range(bounds[row], end, STRIP):
            strip = levels[begin : min(begin + STRIP, end)]
            for t in range(strip.size):
                exposure += table[strip[t]]
                keys[t] = endurance / np.float32(exposure)
            write_ranks(keys, strip, ranks[begin:])
