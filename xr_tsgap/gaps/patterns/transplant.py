"""A real mask, moved to other times."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap.gaps.kernels.covers import lay
from xr_tsgap.gaps.kernels.ranks import TAKEN, UNRANKED, Counted
from xr_tsgap.gaps.kernels.streams import Key, make_key, shuffled
from xr_tsgap.gaps.kernels.tiles import Tile, Tiles, count_codes
from xr_tsgap.gaps.patterns.base import Draw, Pattern, Plan
from xr_tsgap.gaps.patterns.selection import take_first

_MOST_COPIES, _STRETCHES = 4000, 32


class Donor(NamedTuple):
    """The mask to lay, and how it may be moved."""

    packed: np.ndarray
    """Series by slot, a bit that is set in a gap."""
    rows: np.ndarray
    """For each series of the data, its row in `packed`, or -1."""
    period: int
    """The slots that are used. The last is followed by the first."""
    shifts: np.ndarray
    tiers: np.ndarray
    """Shifts of a lower tier keep the calendar better, and are tried first."""


@dataclass
class Transplant(Pattern):
    name = "transplant"
    imitates = True
    learns = "mask"
    joins_targets = True

    def example_for_groups(self, *examples: Donor) -> Donor:
        return examples[0]._replace(rows=np.concatenate([donor.rows for donor in examples]))

    def example_for_feature(self, place: int, rows: np.ndarray, example: Donor) -> Donor:
        return example._replace(rows=example.rows[rows])

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        # Gaps may gather at the same hours, or on the data's own, and so need far more copies.
        tiles = tiles.map(_with_copies, tiles.derive(_lay_out, run.plan, run.rate, None))
        covered = tiles.reduce(_count_covered, sum)
        tiles = tiles.map(_with_copies, tiles.derive(_lay_out, run.plan, run.rate, covered))
        shortfall = (
            "Even laid at every shift that keeps its calendar, the donor covers only {:,} of the "
            "{:,} cells asked for. Lower the rate, or pass like= with a longer or gappier donor."
        )
        return take_first(tiles, _ranks_of, run.plan, in_stretches=True, shortfall=shortfall)


def _lay_out(plan: Plan, rate: float, covered: int | None) -> tuple[Any, ...] | None:
    """The shift of each copy, and the order in which a copy's slots are kept.

    `covered` counts the cells that a first try has reached.
    """
    if covered is not None and covered >= plan.count:
        return None
    donor: Donor = plan.example
    rows = donor.rows[:: donor.rows.size * donor.period // 2**18 + 1]
    rows = rows[rows >= 0] if (rows >= 0).any() else donor.rows[donor.rows >= 0][:1]
    gaps = np.unpackbits(donor.packed[rows], 1, donor.period, "little")
    mixed = shuffled(donor.shifts.size, plan.key)
    shifts = donor.shifts[mixed[donor.tiers[mixed].argsort(kind="stable")]]
    copies = _copies_for(
        rate, gaps[:: len(gaps) // 1000 + 1].mean(axis=1), (donor.rows >= 0).mean()
    )
    shifts = shifts[: min(copies if covered is None else 20 * copies + 20, _MOST_COPIES)]
    per_copy = min((UNRANKED - TAKEN - 1) // shifts.size, donor.period)
    order = _stretch_order(gaps, make_key(int(plan.key), "stretches")) * per_copy // donor.period
    return donor, shifts, (order + TAKEN + 1).astype(np.uint16), per_copy


def _copies_for(rate: float, shares: np.ndarray, with_donor: float) -> int:
    """A few more than would meet the rate if they were independent."""
    copies = 0.25
    while copies < _MOST_COPIES and with_donor * (1 - (1 - shares) ** copies).mean() < rate:
        copies *= 1.1
    return math.ceil(1.15 * copies)


def _stretch_order(gaps: np.ndarray, key: Key) -> np.ndarray:
    """Each slot's turn. Stretches go in random order, and end where the fewest gaps run on."""
    period, running = gaps.shape[1], (gaps & np.roll(gaps, 1, axis=1)).sum(axis=0, dtype=np.int32)
    windows = np.unique(np.arange(_STRETCHES + 1) * period // _STRETCHES)
    starts = np.array([a + running[a:b].argmin() for a, b in pairwise(windows)])
    lengths, mixed = np.diff(starts, append=starts[0] + period), shuffled(starts.size, key)
    turns = np.empty_like(starts)
    turns[mixed] = lengths[mixed].cumsum() - lengths[mixed]
    return np.roll(np.repeat(turns - starts + starts[0], lengths) + np.arange(period), starts[0])


def _count_covered(tile: Any) -> int:
    return int(tile.rank_counts.sum())


def _ranks_of(tile: Any, _plan: Plan) -> Counted:
    return Counted(tile.ranks, tile.rank_counts)


def _with_copies(tile: Tile, copies: tuple[Any, ...] | None) -> Tile:
    if copies is None:
        return tile
    donor, shifts, order, per_copy = copies
    ranks, rows = np.empty_like(tile.levels), donor.rows[tile.ids]
    scratch = np.empty(-(-donor.period // 8) * 8, np.uint16), np.empty(donor.period, np.uint16)
    cells = tile.levels, tile.bounds, tile.ticks
    lay(*cells, rows, donor.packed, shifts, order, per_copy, *scratch, ranks)
    # Each column of a table has its own histogram, so only the ranks in use are kept.
    counts = count_codes(ranks, tile.bounds, None)[: TAKEN + 1 + shifts.size * per_copy]
    return tile._replace(ranks=ranks, rank_counts=counts.copy())
