"""What patterns work on: whole series, laid end to end, with each cell reduced to a level."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from xr_tsgap._jit import inner, kernel

STRIP = 2048
"""The steps of a series that are worked at a time."""

N_LEVELS = 1 << 14
INELIGIBLE = 0
"""The level of a cell that is missing already or out of bounds for this call."""
FLAT = 2
"""The level of every eligible cell when no score tells them apart."""

Summary = Any
"""A small value worked out from all series: the value itself, or a lazy stand-in for it."""


class Tile(NamedTuple):
    """A tile of whole series. Row `i` is series `ids[i]`, at `bounds[i]:bounds[i + 1]`."""

    ids: np.ndarray
    bounds: np.ndarray
    levels: np.ndarray
    ticks: np.ndarray | None = None
    """Times in steps, for each cell or once for all rows. None on an even axis.

    To find gaps they are slots: rounded to whole steps, so that absent timestamps count.
    """
    members: np.ndarray | None = None
    """With shared outages a row is a group; this counts the eligible cells behind each step."""
    ranks: np.ndarray | None = None
    """The order in which cells are to go."""
    taken: np.ndarray | None = None
    """True where the pattern has removed the cell."""
    rank_counts: np.ndarray | None = None
    """The histogram of `ranks`, if the pattern came by it on the way."""
    stakes: Any = None
    """The `Stakes` of its rows, if a pattern needs them more than once."""
    all_flat: bool = False
    """Every level is known to be `FLAT`, so none needs counting."""

    def steps(self) -> np.ndarray:
        """Each cell's position in its series."""
        return ranges(0, np.diff(self.bounds))


class Tiles(Protocol):
    """All the series of one variable, tile by tile, in memory or lazy."""

    def map(self, function: Callable[..., Tile], *summaries: Summary) -> Tiles:
        """Replace each tile with `function(tile, *summaries)`."""

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], *summaries: Summary
    ) -> Summary:
        """Summarize each tile with `function(tile, *summaries)` and merge the summaries."""

    def histogram(self) -> Summary:
        """The number of cells at each level."""

    def derive(self, function: Callable[..., Any], *summaries: Summary) -> Summary:
        """`function(*summaries)`, now or at compute time."""


@inner
def cells_at(members: np.ndarray | None, cell: int) -> int:
    """How many cells go if this eligible step goes."""
    return 1 if members is None else members[cell]


@inner
def count_code(
    codes: np.ndarray, members: np.ndarray | None, start: int, end: int, code: int
) -> int:
    """How many cells between `start` and `end` have this level or rank."""
    count: Any = 0
    for begin in range(start, end, STRIP):
        strip, part = codes[begin : min(begin + STRIP, end)], np.uint16(0)
        for t in range(strip.size):
            if members is None:  # A 16-bit sum fills four times the vector lanes.
                part = np.add(part, np.uint16(strip[t] == np.uint16(code)))
            else:
                count += (strip[t] == code) * members[begin + t]
        count += part
    return count


@inner
def count_eligible(levels: np.ndarray, members: np.ndarray | None, start: int, end: int) -> int:
    if members is None:
        return end - start - count_code(levels, None, start, end, INELIGIBLE)
    count = 0
    for cell in range(start, end):
        count += members[cell]
    return count


@inner
def repeats_last_row(codes: np.ndarray, bounds: np.ndarray, row: int) -> bool:
    """Whether a row equals the one before it, as the features under one driver do."""
    start, size = bounds[row], bounds[row + 1] - bounds[row]
    if row == 0 or start - bounds[row - 1] != size or not size:
        return False
    differences = codes[start] ^ codes[start - size]
    for cell in range(np.uint64(start), np.uint64(start if differences else start + size)):
        differences |= codes[cell] ^ codes[cell - np.uint64(size)]
    return differences == 0


@inner
def look_up(table: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    for t in range(levels.size):
        out[t] = table[levels[t]]


@inner
def first_tick(ticks: np.ndarray | None, bounds: np.ndarray, row: int) -> int:
    """Where a row's times start in `ticks`."""
    if ticks is None:
        return 0
    return bounds[row] if ticks.size == bounds[-1] else 0


@kernel
def _count(
    codes: np.ndarray,
    bounds: np.ndarray,
    members: np.ndarray | None,
    parts: np.ndarray,
    counts: np.ndarray,
) -> None:
    even, odd, copies = parts[0], parts[-1], 1
    for row in range(bounds.size - 1):
        if members is None and row + 2 < bounds.size and repeats_last_row(codes, bounds, row + 1):
            copies += 1
            continue
        start, own = bounds[row], codes[bounds[row] : bounds[row + 1]]
        for t in range(0, own.size - 1, 2):
            even[own[np.uint64(t)]] += copies * cells_at(members, start + t)
            odd[own[np.uint64(t + 1)]] += copies * cells_at(members, start + t + 1)
        if own.size % 2:
            even[own[-1]] += copies * cells_at(members, start + own.size - 1)
        copies = 1
    for code in range(counts.size):
        counts[code] = even[code] + odd[code] if len(parts) > 1 else even[code]
    counts[INELIGIBLE] = 0


def count_codes(codes: np.ndarray, bounds: np.ndarray, members: np.ndarray | None) -> np.ndarray:
    """The histogram of levels or ranks, without the ineligible cells.

    Stretches of one code would wait on one counter, so they are spread over two histograms.
    """
    dtype = np.uint32 if members is None and codes.size < 2**32 else np.int64
    parts = np.zeros((2 if codes.size > 2**18 else 1, N_LEVELS + 8), dtype)
    counts = np.empty(N_LEVELS, np.int64)
    if codes.size < 64 * bounds.size:  # To look for repeats among such short rows does not pay.
        bounds = np.array([0, codes.size])
    _count(codes, bounds, members, parts, counts)
    return counts


@kernel
def _count_flat(levels: np.ndarray) -> int:
    return count_code(levels, None, 0, levels.size, FLAT)


def count_levels(tile: Tile, flat: bool) -> np.ndarray:
    if flat and tile.members is None:
        return np.array([0, 0, tile.levels.size if tile.all_flat else _count_flat(tile.levels)])
    return count_codes(tile.levels, tile.bounds, tile.members)


@kernel
def _count_equal(
    codes: np.ndarray, bounds: np.ndarray, members: np.ndarray | None, code: int, counts: np.ndarray
) -> None:
    for row in range(counts.size):
        counts[row] = count_code(codes, members, bounds[row], bounds[row + 1], code)


def count_by_series(tile: Tile, codes: np.ndarray, code: int) -> tuple[np.ndarray, np.ndarray]:
    """The series of a tile, and how many cells of each have this level or rank."""
    counts = np.empty(tile.ids.size, np.int64)
    _count_equal(codes, tile.bounds, tile.members, code, counts)
    return tile.ids, counts


def by_id(found: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Joined results of `count_by_series`, in the order of the series."""
    ids, counts = found
    ordered = np.empty_like(counts)
    ordered[ids] = counts
    return ordered


def ranges(starts: np.ndarray | int, lengths: np.ndarray) -> np.ndarray:
    """From each start, so many successive numbers, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths)


def add_up(parts: list[np.ndarray]) -> np.ndarray:
    return sum(parts[1:], parts[0])


def join(parts: list[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    """Concatenate the tiles' tables, column by column."""
    if len(parts) == 1:
        return parts[0]
    return tuple(np.concatenate(column) for column in zip(*parts, strict=True))
