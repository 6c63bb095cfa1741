"""Patches that hang together in space and time, as clouds do."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.fields import Points, pieces
from xr_tsgap.gaps.kernels.ranks import write_ranks
from xr_tsgap.gaps.kernels.streams import UNIT
from xr_tsgap.gaps.kernels.tiles import FLAT, INELIGIBLE, Tile, Tiles
from xr_tsgap.gaps.patterns.base import Draw, Placed, Plan
from xr_tsgap.gaps.patterns.selection import take_first

MOST_AXES = 4
_REACH, _PER_UNIT = 6, 256
_NORMAL_CDF = np.array(
    [math.erfc(-(i / _PER_UNIT - _REACH) / 2**0.5) / 2 for i in range(2 * _REACH * _PER_UNIT + 1)],
    np.float32,
)


@dataclass
class Patch(Placed):
    name = "patch"
    imitates = True
    learns = "places"
    needs_common_steps = False

    patch_size: Any = None
    patch_gain: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.patch_gain is not None:
            self.patch_gain = checks.number("patch_gain", self.patch_gain, 0, 1)
        sizes = self.patch_size
        if sizes is not None and not (isinstance(sizes, Mapping) and 0 < len(sizes) <= MOST_AXES):
            raise TypeError(
                f"patch_size is {sizes!r}; give a size for each of 1 to {MOST_AXES} coordinates, "
                'such as {"lat": 1.0, "lon": 1.5, "time": "2D"}.'
            )

    def example_for_feature(self, place: int, rows: np.ndarray, example: Points) -> Points:
        return example._replace(rows=rows)

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        return take_first(tiles, partial(_rank, run.flat), run.plan, in_stretches=run.shared)

    def cut(self, tile: Tile, plan: Plan, n_folds: int) -> np.ndarray:
        """Each fold has a field of its own, and takes the cells where that is the highest."""
        folds = np.empty_like(tile.levels)
        for cells, fields in pieces(tile, plan.example, plan.key, n_folds):
            _number_highest(fields, tile.levels[cells], folds[cells])
        return folds


def _rank(flat: bool, tile: Tile, plan: Plan) -> np.ndarray:
    """The field's CDF takes the place of a uniform number, which keeps the mechanism."""
    ranks, chances = np.empty_like(tile.levels), (plan.chances.clip(1) / UNIT).astype(np.float32)
    if flat:  # With one chance for all, a cell's rank follows from the field alone.
        table = np.empty(_NORMAL_CDF.size, ranks.dtype)
        write_ranks(_NORMAL_CDF / chances[FLAT], np.full_like(table, FLAT), table)
    for cells, (field,) in pieces(tile, plan.example, plan.key, 1):
        if flat:
            _look_up_ranks(field, table, tile.levels[cells], ranks[cells])
        else:
            _over_chances(field, _NORMAL_CDF, chances, tile.levels[cells])
            write_ranks(field, tile.levels[cells], ranks[cells])
    return ranks


@kernel
def _number_highest(fields: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    highest = fields[0]
    for i in range(out.size):
        out[i] = 1
    for number in range(1, len(fields)):
        field = fields[number]
        for i in range(out.size):
            out[i] = number + 1 if field[i] > highest[i] else out[i]
            highest[i] = field[i] if field[i] > highest[i] else highest[i]
    for i in range(out.size):
        out[i] *= levels[i] != INELIGIBLE


@inner
def _place_in_cdf(value: np.float32) -> np.uint32:
    place: Any = np.int32((value + np.float32(_REACH)) * np.float32(_PER_UNIT))
    return np.uint32(min(max(place, np.int32(0)), np.int32(2 * _REACH * _PER_UNIT)))


@kernel
def _look_up_ranks(
    field: np.ndarray, table: np.ndarray, levels: np.ndarray, ranks: np.ndarray
) -> None:
    places = field.view(np.uint32)
    for i in range(field.size):  # On its own this loop vectorizes.
        places[i] = _place_in_cdf(field[i])
    for i in range(field.size):
        ranks[i] = table[places[i]]
    for i in range(field.size):
        ranks[i] *= levels[i] != INELIGIBLE


@kernel
def _over_chances(
    field: np.ndarray, cdf: np.ndarray, chances: np.ndarray, levels: np.ndarray
) -> None:
    for i in range(field.size):
        field[i] = cdf[_place_in_cdf(field[i])] / chances[levels[i]]
