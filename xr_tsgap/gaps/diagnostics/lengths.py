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


def longest_outage(longest_inside: np.ndarray) -> np.ndarray:
    """A longer gap at a series' end is the time before its sensor's start, or after its end."""
    return np.where(longest_inside > 0, np.maximum(3 * longest_inside, 50), np.inf)


def gaps_by_feature(variable: Variable, features: Cells) -> Summary:
    """For each feature the lengths of its outages, and the number of its observed cells."""
    count = len(variable.features)
    if not variable.raw.size:
        return [np.empty(0)] * count, np.zeros(count)
    variable.time.require_order()
    of_tile = partial(_of_tile, variable.pools, count)
    return variable.gap_tiles(features).reduce(of_tile, _joined, variable.time.margins)


def lengths_by_feature(variable: Variable, features: Cells, may_be_lazy: bool) -> Summary:
    variable.check_codes()
    lengths = variable.backend.derive(itemgetter(0), gaps_by_feature(variable, features))
    return lengths if may_be_lazy else variable.backend.compute(lengths)[0]


def _of_tile(pools: np.ndarray, count: int, tile: Tile, margins: Any) -> Found:
    ids, observed = count_by_series(tile, tile.levels, FLAT)
    series, before, after, lengths = find_gaps(tile, margins)
    sizes = np.zeros(pools.size, np.int64)
    sizes[tile.ids] = np.diff(tile.bounds)
    # Gaps at the ends are marked by their sign until all tiles have been seen.
    signed = np.where((before < 0) | (after == sizes[series]), -lengths, lengths)
    by_feature = split_by_feature(pools, count, (series, signed))
    return by_feature, np.bincount(pools[ids], observed, count)


def _joined(parts: list[Found]) -> Found:
    lengths, observed = zip(*parts, strict=True)
    outages = [abs(own[-own <= longest_outage(own.max(initial=0))]) for own in join(list(lengths))]
    return outages, add_up(list(observed))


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
