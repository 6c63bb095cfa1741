"""The lengths of a variable's real gaps, by feature."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from xr_tsgap.gaps.containers import Variable
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.kernels.gap_finding import find_gaps
from xr_tsgap.gaps.kernels.tiles import FLAT, Summary, Tile, add_up, count_by_series, join

Found = tuple[list[np.ndarray], np.ndarray]


def out_of_service(lengths: np.ndarray, opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
    """Which of a feature's gaps are the time before a sensor's start, or after its end."""
    longest = lengths[~(opens | closes)].max(initial=0)
    # A closing gap may be an outage that still lasts, and many of them are dropouts.
    is_common = np.count_nonzero(closes & ~opens & (lengths > 20)) >= 10
    is_long = (opens & (lengths > 50)) | (closes & (lengths > (500 if is_common else 100)))
    return is_long & (lengths > 3 * longest) & (longest > 0)


def gaps_by_feature(variable: Variable, features: Cells, in_service: bool = False) -> Summary:
    """For each feature the lengths of its gaps, and the number of its observed cells."""
    count = len(variable.features)
    if not variable.raw.size:
        return [np.empty(0)] * count, np.zeros(count)
    variable.time.require_order()
    of_tile = partial(_of_tile, variable.pools, count)
    merge = partial(_joined, in_service)
    return variable.gap_tiles(features).reduce(of_tile, merge, variable.time.margins)


def lengths_by_feature(
    variable: Variable, features: Cells, may_be_lazy: bool, in_service: bool = False
) -> Summary:
    variable.check_codes()
    found = gaps_by_feature(variable, features, in_service)
    lengths = variable.backend.derive(itemgetter(0), found)
    return lengths if may_be_lazy else variable.backend.compute(lengths)[0]


def _of_tile(pools: np.ndarray, count: int, tile: Tile, margins: Any) -> Found:
    ids, observed = count_by_series(tile, tile.levels, FLAT)
    series, before, after, lengths = find_gaps(tile, margins)
    sizes = np.zeros(pools.size, np.int64)
    sizes[tile.ids] = np.diff(tile.bounds)
    gaps = np.column_stack([lengths, before < 0, after == sizes[series]])
    by_feature = split_by_feature(pools, count, (series, gaps))
    return by_feature, np.bincount(pools[ids], observed, count)


def _joined(in_service: bool, parts: list[Found]) -> Found:
    lengths, observed = zip(*parts, strict=True)
    kept = [
        own[~out_of_service(own[:, 0], *own.T[1:].astype(bool)), 0] if in_service else own[:, 0]
        for own in join(list(lengths))
    ]
    return kept, add_up(list(observed))


def split_by_feature(
    pools: np.ndarray, count: int, found: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """The lengths of gaps, given with their series, as a list by feature."""
    series, lengths = found
    if count == 1:
        return [lengths]
    features = pools.astype(np.min_scalar_type(count))[series]
    ends = np.bincount(features, minlength=count).cumsum()
    return np.split(lengths[features.argsort(kind="stable")], ends[:-1])


def converted(lengths: np.ndarray, ratio: float) -> np.ndarray:
    """Sorted, in steps that are `1 / ratio` as long. A gap shorter than one step hits it or not."""
    lengths = np.sort(lengths).astype(np.float64)
    if ratio == 1 or not lengths.size:
        return lengths
    whole = np.diff(np.rint((lengths * ratio).cumsum()), prepend=0)
    return np.sort(whole[whole > 0]) if whole.any() else np.ones(1)
