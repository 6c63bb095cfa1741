"""Counter-based random numbers.

A number is a pure function of a key and a counter, so it cannot depend on threads, chunks or the
order of the work. Keys are mixed as in SplitMix64 (Steele, Lea and Flood, 2014). Numbers for
single cells come from a 32-bit mixer with Wellons' triple32 constants, which vectorizes.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel

STREAMS_VERSION = 2
"""Raise this whenever a seed would give another mask, and keep the earlier versions working."""

Key = np.uint64
UNIT = 2.0**31
"""Probabilities are integers out of this many, so that they compare and add exactly."""

_TABLE_BITS = 12
_MIDDLES = (np.arange(2**_TABLE_BITS) + 0.5) / 2**_TABLE_BITS
_EXPONENTIAL_OVER_UNIFORM = (-np.log1p(-_MIDDLES) / _MIDDLES).astype(np.float32)
"""A table, since a log for each cell would double the time."""


def make_key(*parts: int | str) -> Key:
    """One key for a seed and whatever tells its uses apart."""
    digest = hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest()
    return Key(int.from_bytes(digest, "little"))


class Stream(NamedTuple):
    """The random numbers of one run."""

    key: Key
    version: int

    def key_for(self, n_ineligible: int) -> Key:
        """A second simulation with the same seed has other ineligible cells, and so other numbers.

        With the first one's numbers it would find only the cells that those numbers had spared.
        """
        mixed = self.version >= 2 and n_ineligible > 0
        return make_key(int(self.key), "ineligible", n_ineligible) if mixed else self.key


@inner
def bits(key: Key, counter: int) -> Key:
    """64 random bits, which also serve as the key of a substream."""
    z = key + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel(nogil=False)
def uniform(key: Key, counter: int) -> float:
    """A number in [0, 1)."""
    return np.int64(bits(key, counter) >> np.uint64(11)) * 2.0**-53


@inner
def uniform_pair(key: Key, counter: int) -> tuple[float, float]:
    """Two numbers in [0, 1) of 32 bits each, for the price of one."""
    word = bits(key, counter)
    high, low = np.int64(word >> np.uint64(32)), np.int64(word & np.uint64(0xFFFFFFFF))
    return high * 2.0**-32, low * 2.0**-32


@inner
def _fold(x: np.uint32, shift: int) -> np.uint32:
    return np.bitwise_xor(x, np.right_shift(x, np.uint32(shift)))


@inner
def roll(key: Key, step: int) -> np.int32:
    """An integer in [0, UNIT) for one step of a series."""
    # numba's operators widen to 64 bits, which would halve the vector lanes. Its ufuncs do not.
    x = np.add(np.uint32(step), np.uint32(key))
    x = np.multiply(_fold(x, 17), np.uint32(0xED5AD4BB))
    x = np.bitwise_xor(x, np.uint32(key >> np.uint64(32)))
    x = np.multiply(_fold(x, 11), np.uint32(0xAC4C1B51))
    x = np.multiply(_fold(x, 15), np.uint32(0x31848BAB))
    return np.int32(np.right_shift(_fold(x, 14), np.uint32(1)))


@inner
def to_exponential(rolled: np.int32) -> np.float32:
    """The factor that turns a roll, over `UNIT`, into a standard exponential."""
    return _EXPONENTIAL_OVER_UNIFORM[np.uint32(rolled) >> np.uint32(31 - _TABLE_BITS)]


@inner
def scramble(x: np.uint32) -> np.uint32:
    """A cheaper mixer of 32 bits, with Wellons' constants for two rounds."""
    x = np.multiply(_fold(x, 16), np.uint32(0x21F0AAAD))
    return _fold(np.multiply(_fold(x, 15), np.uint32(0x735A2D97)), 15)


def shuffled(count: int, key: Key) -> np.ndarray:
    """The numbers below `count` in a random order."""
    keys = np.empty(count)
    fill_uniforms(key, np.zeros(1, np.int64), np.array([0, count]), keys)
    return keys.argsort(kind="stable")


@kernel
def fill_uniforms(key: Key, ids: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    """A number in [0, 1) for each step of these series."""
    for row in range(ids.size):
        stream, own = bits(key, ids[row]), out[bounds[row] : bounds[row + 1]]
        for t in range(own.size):
            own[t] = roll(stream, t) / UNIT
