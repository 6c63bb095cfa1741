"""Folds: runs that between them remove every eligible cell once."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.draw import plan_for
from xr_tsgap.gaps.engine.sharing import merged
from xr_tsgap.gaps.engine.survey import Survey
from xr_tsgap.gaps.kernels.streams import Stream
from xr_tsgap.gaps.kernels.tiles import Tile, add_up, count_codes
from xr_tsgap.gaps.patterns.base import Pattern, Plan


def draw_folds(
    members: Sequence[Survey], pattern: Pattern, n_folds: int, stream: Stream
) -> list[list[Cells]]:
    """For each fold and variable, True where a cell is removed."""
    found, spread = members[0], None
    if found.target.groups is not None:
        found, spread = merged(members, pattern, 1 / n_folds)
    backend, plan = found.target.backend, plan_for(found, pattern, 1 / n_folds, stream)
    tiles = found.tiles.map(partial(_with_folds, pattern, n_folds), plan)
    checked = tiles.derive(partial(_require_all, n_folds), tiles.reduce(_count_folds, add_up))
    folds = backend.to_cells(tiles, _folds_of, np.uint16, checked)
    each = (backend.elementwise(np.equal, np.bool_, folds, fold + 1) for fold in range(n_folds))
    return [[cells] if spread is None else spread(cells) for cells in each]


def _with_folds(pattern: Pattern, n_folds: int, tile: Tile, plan: Plan) -> Tile:
    return tile._replace(ranks=pattern.cut(tile, plan, n_folds))


def _folds_of(tile: Tile, _checked: None) -> np.ndarray:
    assert tile.ranks is not None
    return tile.ranks


def _count_folds(tile: Tile) -> np.ndarray:
    return count_codes(_folds_of(tile, None), tile.bounds, None)


def _require_all(n_folds: int, counts: np.ndarray) -> None:
    if 0 < (filled := np.count_nonzero(counts)) < n_folds:
        raise ValueError(
            f"A target falls into so few gaps that only {filled} of the {n_folds} folds get any. "
            "Ask for fewer folds or smaller gaps, or leave sparse variables out of target."
        )
