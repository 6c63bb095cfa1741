"""Bursts from a two-state chain.

The chain's chance of being off at step `t` is `m_t = persist * m_(t-1) + (1 - persist) * p_t`,
started so that it wraps round. The mean of `m` is then the mean of the mechanism's `p`, and the
rate holds with no further calibration.

Where `m` is too high for gaps of the asked length, they must be longer. The series' other gaps are
then made shorter, so that the mean length holds too.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.streams import UNIT, Key, bits, roll, uniform
from xr_tsgap.gaps.kernels.tiles import FLAT, INELIGIBLE, Tile, Tiles
from xr_tsgap.gaps.patterns.base import Draw, Duration, Placed, Plan

_FORGOTTEN = 1e-9
_STRIP = 512
"""Short, to leave the nearest cache to the table of chances."""
_OVERRUN = 0.03
"""A series is drawn again if its gaps are expected to be longer than asked by more than this."""
_FIXED_POINT = 2.0**21
"""Integers add up in vectors, and alike on every processor. A strip's sum fits in 32 bits."""


@dataclass
class Markov(Placed):
    name = "markov"
    aliases: ClassVar[tuple[str, ...]] = ("flickering",)
    timed_options = ("burst_len",)

    persist: float | None = None
    burst_len: float | Duration | None = None
    overrun: Literal["balanced", "kept"] = "balanced"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.overrun = checks.choice("overrun", self.overrun, ("balanced", "kept"))
        if self.burst_len is None:
            given = 0.8 if self.persist is None else self.persist
            self.persist = self.stay = checks.number("persist", given, 0, 1, "[)")
        elif self.persist is not None:
            raise ValueError("persist and burst_len both set the mean gap; give only one.")
        else:
            steps = self.burst_len.steps if isinstance(self.burst_len, Duration) else self.burst_len
            self.stay = 1 - 1 / checks.number(
                "burst_len, in steps of the time axis,", steps, 1, 1e12
            )

    @property
    def losses(self) -> tuple[float, float]:
        """The share of cells lost in the good and in the bad state."""
        return 0.0, 1.0

    def mechanism_rate(self, rate: float) -> float:
        good, bad = self.losses
        off = (rate - good) / (bad - good)
        if off > 1 / (2 - self.stay) + 1e-12:
            most = math.floor((good + (bad - good) / (2 - self.stay)) * 1e4) / 1e4
            least = math.ceil((2 - 1 / off) * 1e6 - 1e-6) / 1e6
            burst = math.ceil(off / (1 - off) * 100 - 1e-6) / 100
            raise ValueError(
                f"A rate of {rate:g} is out of reach with persist={self.stay:g}: gaps that short "
                f"give at most {most:g}. Use persist={least:g} or more (a burst_len of at least "
                f"{burst:g} steps), or a lower rate."
            )
        return off

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        return tiles.map(partial(_run, self, flat=run.flat), run.plan)


def _run(pattern: Markov, tile: Tile, plan: Plan, flat: bool) -> Tile:
    stay, losses = pattern.stay, pattern.losses
    taken, moves = np.empty(tile.levels.size, np.bool_), np.zeros(_STRIP, np.uint8)
    cells, out = (tile.levels, tile.bounds, tile.ids), (moves, moves.view("<u8"), taken)
    if flat:
        _fill_steady_states(*cells, plan.chances[FLAT] / UNIT, stay, plan.key, *out)
    else:
        pushes = plan.chances * ((1 - stay) / UNIT)
        scratch = np.empty(_STRIP + 1), np.empty(_STRIP, np.int32)
        carried = np.array([1, stay], float)
        least_staying = stay if pattern.overrun == "kept" else 0.0
        _fill_states(*cells, tile.members, pushes, carried, least_staying, plan.key, *scratch, *out)
    if losses != (0, 1):
        good, bad = (np.int32(round(loss * UNIT) - 1) for loss in losses)
        _leak(*cells, good, bad, ~plan.key, taken)
    return tile._replace(taken=taken)


@inner
def _moves(off_if_on: bool, off_if_off: bool) -> int:
    """Both possible next states in two bits of a byte."""
    return off_if_on + 2 * (off_if_on ^ off_if_off)


@inner
def _walk(
    levels: np.ndarray, moves: np.ndarray, words: np.ndarray, off: bool, taken: np.ndarray
) -> bool:
    """Follow the moves eight at a time, in their view `words`. Returns the last state."""
    ones, one, n_words = np.uint64(0x0101010101010101), np.uint64(1), (levels.size + 7) // 8
    for at in range(n_words):
        if_on, differs = words[at] & ones, (words[at] >> one) & ones
        for span in 8, 16, 32:  # Each byte takes in the moves of twice as many before it.
            shift = np.uint64(span)
            if_on ^= differs & (if_on << shift)
            differs &= (differs << shift) | (ones >> np.uint64(64 - span))
        words[at] = if_on | (differs << np.uint64(7))
    state = -np.int64(off)  # All bits or none.
    for at in range(n_words):
        word = np.int64(words[at])
        words[at] = word ^ ((word >> 7) & state)
        state = ((word << 7) >> 63) ^ ((word >> 63) & state)
    for t in range(levels.size):
        taken[t] = moves[t] & (levels[t] != INELIGIBLE)
    return bool(moves[levels.size - 1] & 1)


@kernel
def _fill_steady_states(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    marginal: float,
    stay: float,
    key: Key,
    moves: np.ndarray,
    words: np.ndarray,
    taken: np.ndarray,
) -> None:
    """Take the eligible cells that find the chain off, where `m` is constant."""
    onset = np.int32(min((1 - stay) * marginal / (1 - marginal) * UNIT, UNIT - 1))
    staying = np.int32(stay * UNIT)
    for row in range(ids.size):
        stream, start, end = bits(key, ids[row]), bounds[row], bounds[row + 1]
        off = uniform(stream, 0) < marginal
        for begin in range(start, end, _STRIP):
            strip = levels[begin : min(begin + _STRIP, end)]
            for t in range(strip.size):
                u = roll(stream, begin - start + t)
                moves[t] = _moves(u < onset, u < staying)
            off = _walk(strip, moves, words, off, taken[begin:])


Step = tuple[float, float]
"""What one or more steps do to `m`: the part that is kept, and what is added."""


@inner
def _step(levels: np.ndarray, members: np.ndarray | None, cell: int, chain: Any) -> Step:
    """Old gaps hold `m` still, and a step with few members moves it less.

    Otherwise they would bias the rate.
    """
    pushes, carried, most = chain
    level = levels[np.uint64(cell)]
    if members is None:
        # A look-up, because a branch would be unpredictable among scattered NaN.
        return carried[np.uint32(level != INELIGIBLE)], pushes[level]
    share, stay = members[cell] / most, carried[1]
    whole = stay + (1 - stay) * share
    return (stay / whole, share / whole * pushes[level]) if share else (1.0, 0.0)


@inner
def _after(step: Step, marginal: float) -> float:
    return step[0] * marginal + step[1]


@inner
def _then(first: Step, second: Step) -> Step:
    return second[0] * first[0], _after(second, first[1])


@inner
def _follow(
    levels: np.ndarray,
    members: np.ndarray | None,
    begin: int,
    end: int,
    chain: Any,
    marginals: np.ndarray,
) -> None:
    """Carry on from `marginals[0]`. Each step waits for the last, so they are joined in fours."""
    marginal, in_fours = marginals[0], (end - begin) // 4 * 4
    for t in range(0, in_fours, 4):
        cell, to, one = begin + t, np.uint64(t + 1), np.uint64(1)
        a, b = _step(levels, members, cell, chain), _step(levels, members, cell + 1, chain)
        c, d = _step(levels, members, cell + 2, chain), _step(levels, members, cell + 3, chain)
        ab = _then(a, b)
        marginals[to] = _after(a, marginal)
        marginals[to + one] = halfway = _after(ab, marginal)
        marginals[to + one + one] = _after(c, halfway)
        marginals[to + one + one + one] = marginal = _after(_then(ab, _then(c, d)), marginal)
    for t in range(in_fours, end - begin):
        marginals[t + 1] = _after(_step(levels, members, begin + t, chain), marginals[t])


@inner
def _wrapped(
    levels: np.ndarray, members: np.ndarray | None, start: int, end: int, chain: Any
) -> float:
    """The `m` that a series ends on if it starts from it, by the steps that still count."""
    tail = 1.0, 0.0
    while end - start >= 4:
        ab = _then(_step(levels, members, end - 4, chain), _step(levels, members, end - 3, chain))
        cd = _then(_step(levels, members, end - 2, chain), _step(levels, members, end - 1, chain))
        longer = _then(_then(ab, cd), tail)
        if longer[0] <= _FORGOTTEN:
            break
        tail, end = longer, end - 4
    while end > start and tail[0] > _FORGOTTEN:
        end -= 1
        tail = _then(_step(levels, members, end, chain), tail)
    return tail[1] / (1 - tail[0]) if tail[0] < 1 else 0.0


@inner
def _choose_moves(
    marginals: np.ndarray,
    rolls: np.ndarray,
    levels: np.ndarray,
    staying: float,
    persist: float,
    moves: np.ndarray,
) -> tuple[float, float]:
    """Returns how many more stays are expected than `persist` gives, and its slope in `staying`."""
    excess, slope, scale = np.int32(0), np.int32(0), _FIXED_POINT / (1 - staying)
    for t in range(levels.size):
        before, now, v = marginals[t], marginals[t + 1], rolls[t] * (1 / UNIT)
        # The chance of being off at both steps. An onset above 1 spills into it.
        forced = before + now - 1
        both = max(staying * before, forced)
        moves[t] = _moves(v * (1 - before) < now - both, v * before < both)
        over = np.int32((both - persist * before) * scale)
        free = np.int32(before * _FIXED_POINT if both > forced else 0.0)
        seen = np.int32(levels[t] != INELIGIBLE)  # Nobody sees how long the others are off.
        excess = np.add(excess, np.multiply(over, seen))
        slope = np.add(slope, np.multiply(free, seen))
    return excess / scale, slope / _FIXED_POINT


@kernel
def _fill_states(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    members: np.ndarray | None,
    pushes: np.ndarray,
    carried: np.ndarray,
    least_staying: float,
    key: Key,
    marginals: np.ndarray,
    rolls: np.ndarray,
    moves: np.ndarray,
    words: np.ndarray,
    taken: np.ndarray,
) -> None:
    """The same where `m` follows the mechanism.

    `pushes` is `(1 - persist) * p` by level, and `carried` is 1 and `persist`. Newton's steps lower
    the chance of staying off, at most to `least_staying`, until its mean is `persist`.
    """
    stay = carried[1]
    for row in range(ids.size):
        stream, start, end = bits(key, ids[row]), bounds[row], bounds[row + 1]
        most = 1
        if members is not None:
            for cell in range(start, end):
                most = max(most, members[cell])
        chain = pushes, carried, most
        first, staying = _wrapped(levels, members, start, end, chain), stay
        while True:
            marginals[0], off, excess, slope = first, uniform(stream, 0) < first, 0.0, 0.0
            for begin in range(start, end, _STRIP):
                strip = levels[begin : min(begin + _STRIP, end)]
                _follow(levels, members, begin, begin + strip.size, chain, marginals)
                for t in range(strip.size):
                    rolls[t] = roll(stream, begin - start + t)
                sums = _choose_moves(marginals, rolls, strip, staying, stay, moves)
                excess, slope = excess + sums[0], slope + sums[1]
                marginals[0] = marginals[strip.size]
                off = _walk(strip, moves, words, off, taken[begin:])
            if staying <= least_staying or excess <= _OVERRUN * (1 - stay) * slope:
                break
            staying = max(staying - excess / slope, least_staying)


@kernel
def _leak(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    good: int,
    bad: int,
    key: Key,
    taken: np.ndarray,
) -> None:
    """Turn hidden states into losses."""
    for row in range(ids.size):
        stream, out = bits(key, ids[row]), taken[bounds[row] : bounds[row + 1]]
        own = levels[bounds[row] :]
        for t in range(out.size):
            out[t] = (roll(stream, t) <= (bad if out[t] else good)) & (own[t] != INELIGIBLE)
