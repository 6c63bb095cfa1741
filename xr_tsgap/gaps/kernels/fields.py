"""A smooth random field that is a pure function of a key and a position.

Each octave hashes values onto a lattice with a random origin, and interpolates them with weights
whose squares add up to one. The sum is standard normal everywhere, to a close approximation.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.streams import Key, bits, scramble
from xr_tsgap.gaps.kernels.tiles import Tile

N_OCTAVES = 5
FRACTION_BITS = 12
"""Positions are unsigned integers, in this many binary places of a patch."""
_BATCH, _PIECE = 512, 2**16
_TRIANGLE_SCALE = math.sqrt(6) / 2**16


class Points(NamedTuple):
    """Where the cells lie. The first two rows tell independent fields apart; the rest are axes."""

    flat: np.ndarray
    offsets: np.ndarray
    strides: np.ndarray
    """Row by axis of the cells, with time last. Like `offsets`, in entries of `flat`."""
    series_shape: tuple[int, ...]
    bounds: np.ndarray | None
    """If the series are ragged, where each starts."""
    periods: np.ndarray
    """For each axis, the patches after which it closes on itself, or 0."""
    gain: float
    rows: np.ndarray | None = None
    """If only some series are drawn, their numbers among all."""

    def starts(self, ids: np.ndarray) -> np.ndarray:
        """Row by series, the place in `flat` of the first step."""
        ids = ids if self.rows is None else self.rows[ids]
        if self.bounds is not None:
            return self.offsets[:, None] + self.bounds[ids]
        starts = np.repeat(self.offsets[:, None], ids.size, axis=1)
        for axis, size in reversed(list(enumerate(self.series_shape))):
            outer = ids // size
            place, ids = ids - outer * size, outer
            for row in np.flatnonzero(self.strides[:, axis]):
                starts[row] += place * self.strides[row, axis]
        return starts


def amplitudes(gain: float) -> np.ndarray:
    weights = np.cumprod([1.0] + [gain] * (N_OCTAVES - 1))
    return weights / math.sqrt(math.fsum(weights * weights))


@cache
def correlations() -> tuple[np.ndarray, np.ndarray]:
    """Distances in lattice steps, and one octave's correlation along one axis at each."""
    distances, phases = np.linspace(0, 2, 201) ** 2 / 2, (np.arange(400) + 0.5) / 400

    def weights(x: np.ndarray) -> np.ndarray:
        near = np.maximum(1 - abs(x[..., None] - np.arange(4)), 0)
        smooth = near * near * (3 - 2 * near)
        return smooth / np.linalg.norm(smooth, axis=-1, keepdims=True)

    products = weights(phases) * weights(phases + distances[:, None])
    return distances, products.sum(axis=-1).mean(axis=-1)


def pieces(tile: Tile, points: Points, key: Key, count: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Stretches of the tile's cells, each with `count` independent fields."""
    n_axes, n_cells = len(points.periods), int(tile.bounds[-1])
    piece = max(_PIECE // count, _BATCH)
    gathered = np.empty((n_axes + 2, min(piece, n_cells)), np.uint32)
    hashes = np.empty((2**n_axes // 2 + 3, _BATCH), np.uint32)
    weights = np.empty((2**n_axes // 2 + 2, _BATCH), np.float32)
    octaves = (amplitudes(points.gain) * _TRIANGLE_SCALE).astype(np.float32)
    steps = points.strides[:, -1].copy()
    for begin in range(0, n_cells, piece):
        end = min(begin + piece, n_cells)
        first, last = tile.bounds.searchsorted([begin, end - 1], side="right") - 1
        starts, bounds = points.starts(tile.ids[first : last + 1]), tile.bounds[first : last + 2]
        _gather(points.flat, starts, steps, bounds, begin, end, gathered)
        fields = np.zeros((count, end - begin), np.float32)
        _add_octaves(gathered, points.periods, octaves, key, hashes, weights, fields)
        yield slice(begin, end), fields


@kernel
def _gather(
    flat: np.ndarray,
    starts: np.ndarray,
    steps: np.ndarray,
    bounds: np.ndarray,
    begin: int,
    end: int,
    out: np.ndarray,
) -> None:
    for row in range(steps.size):
        for series in range(bounds.size - 1):
            first, last = max(bounds[series], begin), min(bounds[series + 1], end)
            start = np.uint64(starts[row, series] + (first - bounds[series]) * steps[row])
            cells = range(np.uint64(first - begin), np.uint64(last - begin))
            if steps[row] == 0:
                value = flat[start]
                for cell in cells:
                    out[row, cell] = value
            else:
                for cell in cells:
                    out[row, cell] = flat[start + cell - np.uint64(first - begin)]


@kernel
def _add_octaves(
    points: np.ndarray,
    periods: np.ndarray,
    octaves: np.ndarray,
    key: Key,
    hashes: np.ndarray,
    weights: np.ndarray,
    fields: np.ndarray,
) -> None:
    """The first rows of `hashes` and `weights` are the lattice's corners around each point."""
    own, below, above = hashes[-3], hashes[-2], hashes[-1]
    of_below, of_above = weights[-2], weights[-1]
    for begin in range(0, fields.shape[1], _BATCH):
        size = min(_BATCH, fields.shape[1] - begin)
        _identify(points[0, begin:], points[1, begin:], key, own[:size])
        for octave in range(octaves.size):
            salt, shift, amplitude = bits(key, octave), FRACTION_BITS - octave, octaves[octave]
            for i in range(size):
                hashes[0, i], weights[0, i] = own[i], amplitude
            for axis in range(periods.size):
                spread, period = np.uint32(bits(salt, axis) | np.uint64(1)), periods[axis] << octave
                along = points[2 + axis, begin : begin + size]
                _locate(along, own, spread, shift, period, below, above, of_below, of_above)
                for corner in range((1 << axis) * (axis < periods.size - 1)):
                    other = corner + (1 << axis)
                    _split_hashes(hashes[corner], hashes[other], below, above, size)
                    _split_weights(weights[corner], weights[other], of_below, of_above, size)
            # The last axis is interpolated at once, which halves the corners that are stored.
            for number in range(len(fields)):
                out, which = fields[number, begin : begin + size], np.uint32(bits(~salt, number))
                for corner in range(1 << (periods.size - 1)):
                    edge = hashes[corner], weights[corner], below, above, of_below, of_above
                    _add_edge(*edge, which, out)


@inner
def _identify(series: np.ndarray, steps: np.ndarray, key: Key, out: np.ndarray) -> None:
    for i in range(out.size):
        mixed = scramble(np.add(series[i], np.uint32(key)))
        out[i] = scramble(np.add(mixed, steps[i]))


@inner
def _locate(
    positions: np.ndarray,
    own: np.ndarray,
    spread: np.uint32,
    shift: int,
    period: int,
    below: np.ndarray,
    above: np.ndarray,
    of_below: np.ndarray,
    of_above: np.ndarray,
) -> None:
    """Along one axis: the hashed nodes on either side of each position, and their weights."""
    u, f = np.uint32, np.float32
    scale, last = f(1 / (1 << shift)), u(period - 1)
    for i in range(positions.size):
        moved = np.add(positions[i], np.right_shift(np.multiply(own[i], spread), u(32 - shift)))
        node = np.right_shift(moved, u(shift))
        node = np.subtract(node, u(period)) if node > last else node
        below[i] = np.multiply(node, spread)
        above[i] = u(0) if node == last else np.add(below[i], spread)
        x = f(np.int32(np.bitwise_and(moved, u((1 << shift) - 1)))) * scale
        near = x * x * (f(3) - f(2) * x)
        both = near * (f(1) - near)
        norm = f(1) + both * (f(0.9) + f(3.03) * both)  # Within 1% of (1 - 2 * both) ** -0.5.
        of_below[i], of_above[i] = (f(1) - near) * norm, near * norm


@inner
def _split_hashes(
    one: np.ndarray, other: np.ndarray, below: np.ndarray, above: np.ndarray, count: int
) -> None:
    for i in range(count):
        one[i], other[i] = np.add(one[i], below[i]), np.add(one[i], above[i])


@inner
def _split_weights(
    one: np.ndarray, other: np.ndarray, below: np.ndarray, above: np.ndarray, count: int
) -> None:
    for i in range(count):
        one[i], other[i] = one[i] * below[i], one[i] * above[i]


@inner
def _add_edge(
    hashes: np.ndarray,
    weights: np.ndarray,
    below: np.ndarray,
    above: np.ndarray,
    of_below: np.ndarray,
    of_above: np.ndarray,
    which: np.uint32,
    out: np.ndarray,
) -> None:
    for i in range(out.size):
        corner = np.add(hashes[i], which)
        low, high = _value_at(np.add(corner, below[i])), _value_at(np.add(corner, above[i]))
        out[i] += weights[i] * (of_below[i] * low + of_above[i] * high)


@inner
def _value_at(node: np.uint32) -> np.float32:
    """The difference of a hash's two halves is triangular, which is near enough to normal."""
    word = scramble(node)
    high, low = np.right_shift(word, np.uint32(16)), np.bitwise_and(word, np.uint32(0xFFFF))
    return np.float32(np.subtract(np.int32(high), np.int32(low)))
