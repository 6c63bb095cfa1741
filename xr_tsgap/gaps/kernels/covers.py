"""Real masks as one bit for each series and time slot, and laying them over other series."""

import numpy as np

from xr_tsgap._jit import inner, kernel
from xr_tsgap.gaps.kernels.ranks import UNRANKED
from xr_tsgap.gaps.kernels.tiles import INELIGIBLE, Tile, first_tick

_SPARSE = 50
"""A series with under one in so many of the donor's slots looks up its own, one by one."""


def pack(tile: Tile, n_slots: int, due: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """The tile's series, their gaps as bits, and how many values each has.

    `Tile.ticks` holds the cells' slots. `due` numbers them among the expected times, if some of
    those have no row.
    """
    packed = np.zeros((tile.ids.size, -(-n_slots // 8)), np.uint8)
    observed = np.empty(tile.ids.size, np.int64)
    _pack(tile.levels, tile.bounds, tile.ticks, packed, observed)
    if due is not None and tile.ticks is not None:
        _mark_absent(tile.bounds, tile.ticks, due, packed)
    return tile.ids, packed, observed


@kernel
def _pack(
    levels: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray | None,
    packed: np.ndarray,
    observed: np.ndarray,
) -> None:
    for row in range(observed.size):
        start, origin, count, byte = bounds[row], first_tick(slots, bounds, row), 0, 0
        for t in range(bounds[row + 1] - start):
            missing = levels[np.uint64(start + t)] == INELIGIBLE
            count += not missing
            if slots is None:
                byte = (byte if t & 7 else 0) | missing << (t & 7)
                packed[row, np.uint64(t >> 3)] = byte
            else:
                packed[row, slots[origin + t] >> 3] |= missing << (slots[origin + t] & 7)
        observed[row] = count


@kernel
def _mark_absent(
    bounds: np.ndarray, slots: np.ndarray, due: np.ndarray, packed: np.ndarray
) -> None:
    for row in range(len(packed)):
        origin = first_tick(slots, bounds, row)
        for at in range(origin, origin + bounds[row + 1] - bounds[row] - 1):
            for slot in range(slots[at] + 1, slots[at + 1] * (due[at + 1] - due[at] > 1)):
                packed[row, slot >> 3] |= 1 << (slot & 7)


@kernel
def lay(
    levels: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray | None,
    rows: np.ndarray,
    packed: np.ndarray,
    shifts: np.ndarray,
    order: np.ndarray,
    per_copy: int,
    gaps: np.ndarray,
    best: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """Rank each cell by the first copy of the donor that covers it, and by `order` within that.

    Series `i` takes the donor's row `rows[i]`, or none if that is negative. `gaps` and `best` are
    scratch.
    """
    period = best.size
    for row in range(rows.size):
        start, n_steps = bounds[row], bounds[row + 1] - bounds[row]
        if slots is not None and _SPARSE * n_steps < period:
            origin = first_tick(slots, bounds, row)
            for t in range(n_steps):
                slot = slots[origin + t] % period
                rank = _rank_at(packed, rows[row], slot, shifts, order, per_copy)
                ranks[start + t] = rank * (levels[start + t] != INELIGIBLE)
            continue
        for slot in range(period):
            best[slot] = UNRANKED
        if rows[row] >= 0:
            _rank_gaps(packed, rows[row], order, gaps)
            for copy in range(shifts.size):
                later, split = np.uint16(copy * per_copy), period - shifts[copy]
                _keep_lower(gaps, 0, later, best, shifts[copy], split)
                _keep_lower(gaps, split, later, best, 0, shifts[copy])
        if slots is None:
            for begin in range(start, start + n_steps, period):
                for slot in range(np.uint64(min(period, start + n_steps - begin))):
                    cell = np.uint64(begin) + slot
                    ranks[cell] = best[slot] * (levels[cell] != INELIGIBLE)
        else:
            origin = first_tick(slots, bounds, row)
            for t in range(n_steps):
                rank = best[slots[origin + t] % period]
                ranks[start + t] = rank * (levels[start + t] != INELIGIBLE)


@inner
def _rank_at(
    packed: np.ndarray, row: int, slot: int, shifts: np.ndarray, order: np.ndarray, per_copy: int
) -> int:
    """One slot's rank. An earlier copy always ranks lower, so the first that covers it counts."""
    for copy in range(shifts.size * (row >= 0)):
        source = slot - shifts[copy] + order.size * (slot < shifts[copy])
        if packed[row, source >> 3] & (1 << (source & 7)):
            return order[source] + copy * per_copy
    return UNRANKED


@inner
def _rank_gaps(packed: np.ndarray, row: int, order: np.ndarray, out: np.ndarray) -> None:
    for byte in range(out.size // 8):
        bits = packed[row, byte]
        for bit in range(8):
            out[8 * byte + bit] = UNRANKED * (bits & (1 << bit) == 0)
    for slot in range(order.size):
        out[slot] += order[slot]


@inner
def _keep_lower(
    source: np.ndarray, begin: int, later: np.uint16, best: np.ndarray, at: int, count: int
) -> None:
    for i in range(np.uint64(count)):
        rank = np.add(source[np.uint64(begin) + i], later)
        best[np.uint64(at) + i] = min(best[np.uint64(at) + i], rank)
