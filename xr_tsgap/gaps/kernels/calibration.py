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


@inner
def _chance(z: float, strength: float, offset: float, floor: float) -> float:
    return max(1 / (1 + math.exp(-(strength * z + offset))), floor)


@kernel
def _solve_offset(
    levels: np.ndarray, shares: np.ndarray, strength: float, floor: float, rate: float
) -> float:
    """Newton's method on the log odds of the mean, inside a bracket that bisection can shrink."""
    goal = math.log(rate / (1 - rate))
    low = goal - strength * z_of_level(levels[-1])
    high = goal - strength * z_of_level(levels[0])
    offset = min(max(goal, low), high)
    for _ in range(200):
        mean = slope = 0.0
        for i in range(levels.size):
            chance = _chance(z_of_level(levels[i]), strength, offset, floor)
            mean += shares[i] * chance
            slope += shares[i] * chance * (1 - chance) * (chance > floor)
        excess = math.log(mean / max(1 - mean, 1e-300)) - goal
        if abs(excess) < 1e-9:
            break
        if excess > 0:
            high = offset
        else:
            low = offset
        offset -= excess * mean * (1 - mean) / slope
        if not low < offset < high:
            offset = (low + high) / 2
    return offset


@kernel
def in_units(chance: float) -> int:
    """At least 1, so that no eligible cell is out of reach and every count can be met."""
    return int(min(max(chance * UNIT + 0.5, 1.0), UNIT - 1))


@kernel
def _fill_table(levels: np.ndarray, curve: Curve, table: np.ndarray) -> None:
    for level in levels:
        chance = _chance(z_of_level(level), curve.strength, curve.offset, curve.floor)
        table[level] = in_units(chance)


def fit_curve(counts: np.ndarray, strength: float, floor: float, rate: float) -> Curve:
    """The curve whose mean over the histogram `counts` of levels is `rate`."""
    levels = np.flatnonzero(counts > 0)
    if rate in (0, 1) or not levels.size:
        return Curve(0.0, math.inf if rate == 1 else -math.inf, 0.0)
    shares = counts[levels] / counts[levels].sum()
    return Curve(strength, _solve_offset(levels, shares, strength, floor, rate), floor)


def tabulate(curve: Curve, counts: np.ndarray) -> np.ndarray:
    """The probability, out of `UNIT`, of each level that occurs in `counts`; 0 for the others."""
    table = np.zeros(counts.size, np.int32)
    _fill_table(np.flatnonzero(counts > 0), curve, table)
    return table


@kernel
def _fill_chances(scores: np.ndarray, two_sided: bool, curve: Curve) -> None:
    for cell in range(scores.size):
        size = finite_size(scores[cell])
        z = -size if scores[cell] < 0 and not two_sided else size
        scores[cell] = _chance(z, curve.strength, curve.offset, curve.floor)


def exact_chances(
    signal: np.ndarray, centre: np.ndarray, scale: np.ndarray, two_sided: bool, curve: Curve
) -> np.ndarray:
    """The curve at the unrounded scores."""
    with np.errstate(all="ignore"):
        chances = np.subtract(signal, centre, dtype=np.float64)
        chances *= scale
    pieces = np.array_split(chances.ravel(order="K"), threads_for(chances.size))
    list(thread_map(lambda piece: _fill_chances(piece, two_sided, curve), pieces))
    return chances
