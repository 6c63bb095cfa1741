"""Cut series into gaps, and deal the gaps to folds."""

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.streams import Key, bits, uniform, uniform_pair
from xr_tsgap.gaps.kernels.tiles import INELIGIBLE, Tile, first_tick


def cut_into_folds(
    tile: Tile,
    lengths: list[np.ndarray],
    pools: np.ndarray | None,
    relative: bool,
    n_folds: int,
    key: Key,
) -> np.ndarray:
    """Each cell's fold, from 1. Series `s` draws from `lengths[pools[s]]`, or from the one list."""
    folds, deck = np.zeros_like(tile.levels), np.empty(n_folds, np.uint16)
    kinds = np.zeros_like(tile.ids) if pools is None else pools[tile.ids]
    for kind, own in enumerate(lengths):
        if own.size:
            cells, rows = (tile.levels, tile.bounds, tile.ids), np.flatnonzero(kinds == kind)
            _cut(*cells, tile.ticks, rows, own, own.cumsum(), relative, key, deck, folds)
    return folds


def scatter_into_folds(tile: Tile, n_folds: int, key: Key) -> np.ndarray:
    """Single cells, in even shares. Were neighbours kept apart, no two in a row would ever go."""
    folds = np.zeros_like(tile.levels)
    _scatter(tile.levels, tile.bounds, tile.ids, n_folds, key, folds)
    return folds


@kernel
def _scatter(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    n_folds: int,
    key: Key,
    folds: np.ndarray,
) -> None:
    for row in range(ids.size):
        start, stream, count = bounds[row], bits(key, ids[row]), 0
        fold = int(uniform(stream, -1) * n_folds)
        # The folds take turns and are shuffled at the front, then moved to the eligible cells.
        for cell in range(start, bounds[row + 1]):
            if levels[cell] != INELIGIBLE:
                other = start + int(uniform(stream, count) * (count + 1))
                fold = fold + 1 if fold < n_folds else 1
                folds[start + count] = folds[other]
                folds[other], count = fold, count + 1
        for cell in range(bounds[row + 1] - 1, start - 1, -1):
            is_eligible = levels[cell] != INELIGIBLE
            count -= is_eligible
            folds[cell] = folds[start + count] if is_eligible else 0


@inner
def _deal(deck: np.ndarray, number: int, u: float) -> int:
    """Every fold comes once before any comes again, and none comes twice in a row."""
    place = number % deck.size
    choices = deck.size - place - (place == 0 and number > 0)
    other = place + int(u * choices)
    deck[place], deck[other] = deck[other], deck[place]
    return deck[place]


@kernel
def _cut(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    ticks: np.ndarray | None,
    rows: np.ndarray,
    lengths: np.ndarray,
    totals: np.ndarray,
    relative: bool,
    key: Key,
    deck: np.ndarray,
    folds: np.ndarray,
) -> None:
    for row in rows:
        start, n_steps, stream = bounds[row], bounds[row + 1] - bounds[row], bits(key, ids[row])
        origin = first_tick(ticks, bounds, row)
        for place in range(deck.size):
            deck[place] = place + 1
        # A series starts within a gap, and more likely within a long one.
        first = lengths[np.searchsorted(totals, uniform(stream, -1) * totals[-1])]
        ends = _in_steps(first, n_steps, relative) * (1 - uniform(stream, -2))
        n_cut = n_dealt = fold = 0
        u = uniform(stream, -3)
        for t in range(n_steps):
            now = t if ticks is None else ticks[origin + t] - ticks[origin]
            if now >= ends - 1e-6:
                n_cut, fold = n_cut + 1, 0
                quantile, u = uniform_pair(stream, n_cut)
                length = _in_steps(lengths[int(quantile * lengths.size)], n_steps, relative)
                ends = ends + length if ends + length > now else now + length * (1 - u)
            if levels[np.uint64(start + t)] != INELIGIBLE:
                if fold == 0:
                    fold, n_dealt = _deal(deck, n_dealt, u), n_dealt + 1
                folds[np.uint64(start + t)] = fold


@inner
def _in_steps(length: float, n_steps: int, relative: bool) -> float:
    return max(np.rint(length * n_steps), 1.0) if relative else length
