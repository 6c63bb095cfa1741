"""Ranks: the order in which a pattern wants its cells to go, in 14 bits."""

from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.streams import Key, bits, uniform
from xr_tsgap.gaps.kernels.tiles import INELIGIBLE, N_LEVELS, cells_at, count_code

TAKEN = 1
"""The rank of a cell that an earlier selection removed."""
UNRANKED = N_LEVELS - 1
_LEAP = 256
"""So many cells are searched for a tie at once."""


class Counted(NamedTuple):
    """Ranks that mark what was `TAKEN` before, with their histogram short of `UNRANKED`."""

    ranks: np.ndarray
    counts: np.ndarray


@inner
def rank_of(key: float) -> np.int32:
    """The exponent and first 8 fraction bits of a key from 2**-32 to 2**32."""
    i = np.int32
    rank = i(i(np.float32(key).view(np.int32) >> i(15)) - i((127 - 32) * 256))
    return min(max(rank, i(TAKEN + 1)), i(UNRANKED - 1))


@kernel
def write_ranks(keys: np.ndarray, levels: np.ndarray, ranks: np.ndarray) -> None:
    for t in range(levels.size):
        ranks[t] = rank_of(keys[t]) * (levels[t] != INELIGIBLE)


@kernel
def keep_taken(taken: np.ndarray, ranks: np.ndarray) -> None:
    for cell in range(ranks.size):
        ranks[cell] = TAKEN if taken[cell] else ranks[cell]


@kernel(nogil=False)
def find_cut(counts: np.ndarray, total: int) -> tuple[int, int]:
    """The rank at which `total` is reached, and how many of its cells are needed."""
    rank, total = TAKEN + 1, total - counts[TAKEN]
    while rank < min(UNRANKED, counts.size) and counts[rank] < total:
        total -= counts[rank]
        rank += 1
    return rank, max(total, 0)


@kernel
def take_below(ranks: np.ndarray, tied: int, taken: np.ndarray) -> None:
    for cell in range(ranks.size):
        taken[cell] = (ranks[cell] != INELIGIBLE) & (ranks[cell] < tied)


@kernel
def take_last_ties(
    ranks: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    members: np.ndarray | None,
    tied: int,
    quotas: np.ndarray,
    rounding: float,
    around: bool,
    key: Key,
    taken: np.ndarray,
) -> None:
    """Take each row's ties from its end. A group's step goes if `rounding` of it is needed.

    With `around`, the end is that of a random stretch, or else the first steps would be spared.
    """
    for row in range(ids.size):
        needed, start, end = quotas[ids[row]], bounds[row], bounds[row + 1]
        cell = end
        if around and needed > 0:
            cell = start + int(uniform(~key, ids[row]) * (end - start))
            for _ in range(end - start):
                if ranks[cell] != tied and ranks[cell] != INELIGIBLE:
                    break
                cell = cell + 1 if cell + 1 < end else start
        while needed > 0:
            while cell % _LEAP == 0 and cell - _LEAP >= start:
                if count_code(ranks, None, cell - _LEAP, cell, tied):
                    break
                cell -= _LEAP
            cell = cell - 1 if cell > start else end - 1
            if ranks[np.uint64(cell)] == tied:
                taken[cell] = needed >= rounding * cells_at(members, cell)
                needed -= cells_at(members, cell)


@kernel
def take_random_ties(
    ranks: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    tied: int,
    ties: np.ndarray,
    quotas: np.ndarray,
    key: Key,
    taken: np.ndarray,
) -> None:
    """Selection sampling: a tie goes with chance (still needed) / (still to come)."""
    for row in range(ids.size):
        series, start = ids[row], bounds[row]
        needed, left, stream, t = quotas[series], ties[series], bits(~key, series), 0
        while needed > 0:
            if ranks[np.uint64(start + t)] == tied:
                taken[start + t] = uniform(stream, t) * left < needed
                needed -= taken[start + t]
                left -= 1
            t += 1
