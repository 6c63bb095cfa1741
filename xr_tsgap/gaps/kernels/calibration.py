"""Find the offset at which the mechanism's mean probability is the rate."""

import math
from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap._threads import thread_map, threads_for
from xr_tsgap.gaps.kernels.levels import finite_size, z_of_level
from xr_tsgap.gaps.kernels.streams import UNIT


class Curve(NamedTuple):
    """The probability of a score `s` is `max(sigmoid(strength * s + offset), floor)`."""

    strength: float
    offset: float
    floor: float


_NEARBY = 30.0
"""Odds that overflow at one offset give a chance of 0 or 1 at any within this distance."""


@inner
def _odds_against(z: float, strength: float, offset: float) -> float:
    return math.exp(-(strength * z + offset))


@inner
def _chance(odds_against: float, floor: float) -> float:
    return max(1 / (1 + odds_against), floor)


@kernel(nogil=False)
def in_units(chance: float) -> int:
    """At least 1, so that no eligible cell is out of reach and every count can be met."""
    return int(min(max(chance * UNIT + 0.5, 1.0), UNIT - 1))


@kernel
def _calibrate(
    counts: np.ndarray,
    strength: float,
    floor: float,
    rate: float,
    width: int,
    levels: np.ndarray,
    odds: np.ndarray,
    table: np.ndarray,
) -> float:
    """Newton's method on the log odds of the mean, inside a bracket that bisection can shrink.

    It returns the offset and fills `table`. `levels` and `odds` are scratch.
    """
    n_levels = total = 0
    for level in range(counts.size):
        levels[np.uint64(n_levels)] = level
        n_levels += counts[level] > 0
        total += counts[level]
    if not total:
        return -np.inf
    goal = math.log(rate / (1 - rate))
    low = goal - strength * z_of_level(levels[n_levels - 1] * width + width // 2)
    high = goal - strength * z_of_level(levels[0] * width + width // 2)
    offset, tabulated, factor = min(max(goal, low), high), np.inf, 1.0
    for _ in range(200):
        # A nearby offset multiplies all odds by one factor, which saves their exponentials.
        if abs(offset - tabulated) > _NEARBY:
            tabulated = offset
            for i in range(n_levels):
                z = z_of_level(levels[i] * width + width // 2)
                odds[i] = _odds_against(z, strength, offset)
        mean, slope, factor = 0.0, 0.0, math.exp(tabulated - offset)
        for i in range(n_levels):
            chance = _chance(odds[i] * factor, floor)
            part = counts[levels[i]] * chance
            mean += part
            slope += part * (1 - chance) * (chance > floor)
        mean, slope = mean / total, slope / total
        excess = math.log(mean / max(1 - mean, 1e-300)) - goal
        if abs(excess) < 1e-9:
            break
        low, high = (low, offset) if excess > 0 else (offset, high)
        offset -= excess * mean * (1 - mean) / slope
        if not low < offset < high:
            offset = (low + high) / 2
    for i in range(n_levels):
        table[levels[i]] = in_units(_chance(odds[i] * factor, floor))
    return offset


def calibrate(
    counts: np.ndarray, strength: float, floor: float, rate: float, width: int = 1
) -> tuple[Curve, np.ndarray]:
    """The curve whose mean over the histogram `counts` of levels is `rate`, and its table.

    That holds the probability, out of `UNIT`, of each level that occurs, and 0 for the others.
    In a coarse histogram, each bin holds `width` levels.
    """
    if rate in (0, 1):
        table = np.where(counts > 0, np.int32(in_units(rate)), np.int32(0))
        return Curve(0.0, math.inf if rate == 1 else -math.inf, 0.0), table
    scratch = np.empty(counts.size + 1, np.uint16), np.empty(counts.size)
    table = np.zeros(counts.size, np.int32)
    offset = _calibrate(counts, strength, floor, rate, width, *scratch, table)
    return Curve(strength, offset, floor), table


@kernel
def _fill_chances(scores: np.ndarray, two_sided: bool, curve: Curve) -> None:
    for cell in range(scores.size):
        size = finite_size(scores[cell])
        z = -size if scores[cell] < 0 and not two_sided else size
        scores[cell] = _chance(_odds_against(z, curve.strength, curve.offset), curve.floor)


def exact_chances(
    signal: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray | None,
    two_sided: bool,
    curve: Curve,
) -> np.ndarray:
    """The curve at the unrounded scores."""
    with np.errstate(all="ignore"):
        chances = np.subtract(signal, centre, dtype=np.float64)
        chances *= scale
        if shift is not None:
            np.nan_to_num(np.abs(chances, out=chances) if two_sided else chances, copy=False)
            chances, two_sided = np.add(chances, shift, out=chances), False
    pieces = np.array_split(chances.ravel(order="K"), threads_for(chances.size))
    list(thread_map(lambda piece: _fill_chances(piece, two_sided, curve), pieces))
    return chances
