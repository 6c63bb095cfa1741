"""Deal an exact number of uniformly chosen cells to the series, without visiting the cells."""

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.streams import UNIT, Key, bits, roll, uniform


@inner
def count_ones(word: Key) -> int:
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@inner
def binomial(trials: int, chance: float, key: Key) -> int:
    """Compare `trials` uniforms with `chance` one binary digit at a time, 64 trials a word.

    NumPy's samplers would do, but their streams may change between its releases.
    """
    hits = counter = 0
    if trials <= 32:  # Too few to pay for the branches below.
        threshold, count = np.int32(int(chance * UNIT) - 1), np.int32(0)
        for trial in range(trials):
            count = np.add(count, np.int32(roll(key, trial) <= threshold))
        return int(count)
    while trials > 0 and chance > 0:
        zeros = 0
        for left in range(trials, 0, -64):
            zeros += count_ones(bits(key, counter) >> np.uint64(max(64 - left, 0)))
            counter += 1
        chance *= 2
        if chance >= 1:
            hits, trials, chance = hits + zeros, trials - zeros, chance - 1
        else:
            trials = zeros
    return hits


@inner
def _discard(counts: np.ndarray, surplus: int, key: Key, ends: np.ndarray) -> None:
    """Take `surplus` uniformly chosen items out of `counts`. `ends` is scratch."""
    total = counter = 0
    for series in range(counts.size):
        total += counts[series]
        ends[series] = total
    while surplus > 0:
        counter -= 1
        item = int(uniform(key, counter) * total)
        low, high = 0, ends.size - 1
        while low < high:
            middle = (low + high) // 2
            if ends[middle] > item:
                high = middle
            else:
                low = middle + 1
        if ends[low] - item <= counts[low]:  # Otherwise this item is gone already.
            counts[low] -= 1
            surplus -= 1


@inner
def _swap_sides(counts: np.ndarray, sizes: np.ndarray) -> None:
    for series in range(sizes.size):
        counts[series] = sizes[series] - counts[series]


@kernel(nogil=False)
def _deal(sizes: np.ndarray, total: int, key: Key, hits: np.ndarray, scratch: np.ndarray) -> None:
    """Draw a binomial for each series, then undo the few hits or misses that are too many."""
    cells, surplus = 0, -total
    for series in range(sizes.size):
        cells += sizes[series]
    chance = total / max(cells, 1)
    for series in range(sizes.size):
        hits[series] = binomial(sizes[series], chance, bits(key, series))
        surplus += hits[series]
    if surplus < 0:
        _swap_sides(hits, sizes)
    _discard(hits, abs(surplus), key, scratch)
    if surplus < 0:
        _swap_sides(hits, sizes)


def deal_uniformly(sizes: np.ndarray, total: int, key: Key) -> np.ndarray:
    """How many of `total` cells, sampled without replacement, each series holds."""
    hits = np.empty_like(sizes)
    _deal(sizes, total, key, hits, np.empty_like(sizes))
    return hits


def deal_in_turn(sizes: np.ndarray, total: int, key: Key) -> np.ndarray:
    """Fill whole series in turn from a random one on, so that at most one is filled in part."""
    hits = np.zeros(sizes.size, sizes.dtype)
    _deal_in_turn(sizes, total, key, hits)
    return hits


@kernel(nogil=False)
def _deal_in_turn(sizes: np.ndarray, total: int, key: Key, hits: np.ndarray) -> None:
    cells = 0
    for size in sizes:
        cells += size
    before, series = int(uniform(key, -1) * cells), 0
    while series < sizes.size - 1 and before >= sizes[series]:
        before, series = before - sizes[series], series + 1
    total = min(total, cells)
    while total > 0:
        hits[series] = min(total, sizes[series])
        total, series = total - hits[series], series + 1 if series + 1 < sizes.size else 0
