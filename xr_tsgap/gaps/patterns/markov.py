"""Bursts from a two-state chain.

The chain's chance of being off at step `t` is `m_t = persist * m_(t-1) + (1 - persist) * p_t`,
started so that it wraps round. The mean of `m` is then the mean of the mechanism's `p`, and the
rate holds with no further calibration.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.streams import UNIT, Key, bits, roll, uniform
from xr_tsgap.gaps.kernels.tiles import FLAT, INELIGIBLE, STRIP, Tile, Tiles
from xr_tsgap.gaps.patterns.base import Draw, Duration, Placed, Plan

_IS_ELIGIBLE = np.array([0.0, 1.0])
"""A look-up, because a branch would be unpredictable among scattered NaN."""


@dataclass
class Markov(Placed):
    name = "markov"
    aliases: ClassVar[tuple[str, ...]] = ("flickering",)
    timed_options = ("burst_len",)

    persist: float | None = None
    burst_len: float | Duration | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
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
        chain = partial(_run, stay=self.stay, losses=self.losses, flat=run.flat)
        return tiles.map(chain, run.plan)


def _run(tile: Tile, plan: Plan, stay: float, losses: tuple[float, float], flat: bool) -> Tile:
    taken, marginals = np.empty(tile.levels.size, np.bool_), np.empty(STRIP + 2)
    moves = np.zeros(STRIP, np.uint8)
    cells = tile.levels, tile.bounds, tile.ids, tile.members
    _fill_states(
        *cells,
        plan.chances / UNIT,
        stay,
        flat,
        plan.key,
        marginals,
        moves,
        moves.view("<u8"),
        taken.view(np.uint8),
    )
    if losses != (0, 1):
        good, bad = (np.int32(round(loss * UNIT) - 1) for loss in losses)
        _leak(tile.levels, tile.bounds, tile.ids, good, bad, ~plan.key, taken)
    return tile._replace(taken=taken)


@inner
def _pull(level: int, members: np.ndarray | None, cell: int, most: int, stay: float) -> float:
    """How far `m` moves towards `p` at this step.

    Old gaps hold it still, and a step with few members moves it less; otherwise they would bias
    the rate.
    """
    if members is None:
        return (1 - stay) * _IS_ELIGIBLE[np.uint32(level != INELIGIBLE)]
    weight = (1 - stay) * members[cell] / most
    return weight / (stay + weight) if weight > 0 else 0.0


@inner
def _moves(off_if_on: bool, off_if_off: bool) -> int:
    """Both possible next states in two bits of a byte."""
    return off_if_on + 2 * (off_if_on ^ off_if_off)


@inner
def _follow(
    strip: np.ndarray,
    members: np.ndarray | None,
    begin: int,
    most: int,
    stay: float,
    table: np.ndarray,
    marginals: np.ndarray,
) -> float:
    """Carry on from `marginals[0]`, two steps at a time, since each waits for the one before."""
    marginal = marginals[0]
    for pair in range((strip.size + 1) // 2):
        t, u = np.uint64(2 * pair), np.uint64(min(2 * pair + 1, strip.size - 1))
        first = _pull(strip[t], members, begin + np.int64(t), most, stay)  # type: ignore[arg-type]
        second = _pull(strip[u], members, begin + np.int64(u), most, stay)  # type: ignore[arg-type]
        pushed = first * table[strip[t]]
        marginals[t + np.uint64(1)] = (1 - first) * marginal + pushed
        marginal = (1 - second) * (1 - first) * marginal + (
            (1 - second) * pushed + second * table[strip[u]]
        )
        marginals[t + np.uint64(2)] = marginal
    return marginals[strip.size]


@inner
def _walk(words: np.ndarray, n_steps: int, off: int) -> int:
    """Turn each byte's moves into its state, eight at a time. Returns the last state."""
    ones, state = np.uint64(0x0101010101010101), np.uint64(off)
    for at in range((n_steps + 7) // 8):
        if_on, differs = words[at] & ones, (words[at] >> np.uint64(1)) & ones
        for span in 8, 16, 32:  # Each byte takes in the moves of twice as many before it.
            shift = np.uint64(span)
            if_on ^= differs & (if_on << shift)
            differs &= (differs << shift) | (ones >> np.uint64(64 - span))
        words[at] = if_on ^ (differs * state)
        state = words[at] >> np.uint64(56)
    return int(state)


@kernel
def _fill_states(
    levels: np.ndarray,
    bounds: np.ndarray,
    ids: np.ndarray,
    members: np.ndarray | None,
    table: np.ndarray,
    stay: float,
    flat: bool,
    key: Key,
    marginals: np.ndarray,
    moves: np.ndarray,
    words: np.ndarray,
    states: np.ndarray,
) -> None:
    """Write 1 where an eligible cell finds the chain off. `words` is a view of `moves`."""
    for row in range(ids.size):
        stream, start, end = bits(key, ids[row]), bounds[row], bounds[row + 1]
        most = 1
        if members is not None:
            for cell in range(start, end):
                most = max(most, members[cell])

        marginal, memory, back = table[FLAT] if flat else 0.0, 1.0, end
        if not flat:
            while back > start and memory > 1e-9:
                back -= 1
                level = levels[np.uint64(back)]
                pull = _pull(level, members, back, most, stay)
                marginal += memory * pull * table[level]
                memory *= 1 - pull
            marginal = marginal / (1 - memory) if memory < 1 else 0.0

        off = int(uniform(stream, 0) < marginal)
        for begin in range(start, end, STRIP):
            strip, out = levels[begin : min(begin + STRIP, end)], states[begin:]
            if flat:
                onset = np.int32(min((1 - stay) * marginal / (1 - marginal) * UNIT, UNIT - 1))
                staying = np.int32(stay * UNIT)
                for t in range(strip.size):
                    u = roll(stream, begin - start + t)
                    moves[t] = _moves(u < onset, u < staying)
            else:
                marginals[0] = marginal
                marginal = _follow(strip, members, begin, most, stay, table, marginals)
                for t in range(strip.size):
                    before, now = marginals[t], marginals[t + 1]
                    # The chance of being off at both steps. An onset above 1 spills into it.
                    both = max(stay * before, before + now - 1)
                    v = roll(stream, begin - start + t) * (1 / UNIT)
                    moves[t] = _moves(v * (1 - before) < now - both, v * before < both)
            off = _walk(words, strip.size, off)
            for t in range(strip.size):
                out[t] = moves[t] & (strip[t] != INELIGIBLE)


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
