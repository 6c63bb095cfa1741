"""Tables of which each row has few cells, as logs are."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xr_tsgap._jit import kernel

FIRST, LAST, BEST = range(3)


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Row `r` has the cells `starts[r]:starts[r + 1]`, in the order of their items.

    `values` is cell by kind, since a treatment of blanks may give an item several columns.
    """

    starts: np.ndarray
    items: np.ndarray
    values: np.ndarray
    n_items: int
    absent: int
    """The value of all other cells."""

    @classmethod
    def of(cls, table: np.ndarray | SparseRows, n_items: int) -> SparseRows:
        """From answers, in which -1 is none."""
        if isinstance(table, SparseRows):
            return table
        by_kind = table.reshape(len(table), table.shape[1] // n_items, n_items)
        places = np.flatnonzero(by_kind.max(axis=1) >= 0)
        rows, items = np.divmod(places, n_items)
        starts = rows.searchsorted(np.arange(len(table) + 1))
        values = np.ascontiguousarray(by_kind[rows, :, items], np.int8)
        return cls(starts, items.astype(np.int16), values, n_items, -1)

    @classmethod
    def of_log(
        cls,
        rows: np.ndarray,
        items: np.ndarray,
        codes: np.ndarray,
        shape: tuple[int, int],
        keep: int,
    ) -> SparseRows:
        """Of repeated cells, the `FIRST`, `LAST` or `BEST` answer is kept."""
        starts = np.zeros(shape[0] + 1, np.int64)
        found, values = np.empty(len(rows), np.int16), np.empty(len(rows), np.int8)
        _gather(rows, items, codes, keep, np.full(shape[1], -2, np.int8), starts, found, values)
        return cls(starts, found[: starts[-1]], values[: starts[-1], None], shape[1], -2)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_items * self.values.shape[1]

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.items, self.values

    @property
    def rows(self) -> np.ndarray:
        """The row of each cell."""
        return np.arange(len(self), dtype=np.int32).repeat(np.diff(self.starts))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Any) -> SparseRows:
        if isinstance(rows, slice) and rows.step is None:
            first, last, _ = rows.indices(len(self))
            starts, cells = (
                self.starts[first : last + 1],
                slice(self.starts[first], self.starts[last]),
            )
            return replace(
                self, starts=starts - starts[0], items=self.items[cells], values=self.values[cells]
            )
        begins, sizes = self.starts[:-1][rows], np.diff(self.starts)[rows]
        starts = np.append(0, sizes.cumsum())
        places = (begins - starts[:-1]).repeat(sizes)
        places += np.arange(len(places))
        return replace(self, starts=starts, items=self.items[places], values=self.values[places])

    def where(self, kept: np.ndarray) -> SparseRows:
        """Only some cells."""
        if kept.all():
            return self
        starts = np.append(0, self.sum_by_row(kept).cumsum())
        return replace(self, starts=starts, items=self.items[kept], values=self.values[kept])

    def renumbered(self, new_items: np.ndarray, n_items: int) -> SparseRows:
        """With each item in a new place, or dropped if that is -1."""
        kept = self.where((new_items >= 0)[self.items])
        items = new_items.astype(np.int16)[kept.items]
        return self.of_log(kept.rows, items, kept.values[:, 0], (len(self), n_items), BEST)

    def sum_by_row(self, by_cell: np.ndarray) -> np.ndarray:
        filled = np.flatnonzero(np.diff(self.starts))
        sums = np.zeros(len(self), np.int64 if by_cell.dtype == bool else by_cell.dtype)
        sums[filled] = np.add.reduceat(by_cell, self.starts[filled], dtype=sums.dtype)
        return sums

    def hashes(self, places: np.ndarray | None = None) -> np.ndarray:
        """64 bits for each row. `places` gives the items other numbers."""
        keys = np.random.default_rng(0).integers(
            2**63, size=(self.n_items, self.values.shape[1], 4)
        )
        keys, total = keys if places is None else keys[places], np.zeros(len(self), np.int64)
        for kind, values in enumerate(self.values.T):
            total += self.sum_by_row(keys[self.items, kind, values])
        return total

    def dense(self) -> np.ndarray:
        table = np.full((len(self), self.values.shape[1], self.n_items), self.absent, np.int8)
        table[self.rows, :, self.items] = self.values
        return table.reshape(self.shape)


@kernel
def _gather(
    rows: np.ndarray,
    items: np.ndarray,
    codes: np.ndarray,
    keep: int,
    seen: np.ndarray,
    starts: np.ndarray,
    found: np.ndarray,
    values: np.ndarray,
) -> None:
    """A counting sort by row, after which each row is merged and ordered in place."""
    for row in rows:
        starts[row + 1] += 1
    ends = np.zeros(len(starts) - 1, np.int64)
    for row in range(1, len(ends)):
        ends[row] = ends[row - 1] + starts[row]
    for cell in range(len(rows)):
        found[ends[rows[cell]]], values[ends[rows[cell]]] = items[cell], codes[cell]
        ends[rows[cell]] += 1
    size = 0
    for row in range(len(ends)):
        first = size
        for cell in range(ends[row - 1] if row else 0, ends[row]):
            item, code = found[cell], values[cell]
            if seen[item] == -2:  # An insertion sort; rows are short, or mostly in order.
                place, size = size, size + 1
                while place > first and found[place - 1] > item:
                    found[place] = found[place - 1]
                    place -= 1
                found[place] = item
            if seen[item] < 0 or (keep == LAST and code >= 0) or (keep == BEST and code > 0):
                seen[item] = code
        for cell in range(first, size):
            values[cell], seen[found[cell]] = seen[found[cell]], -2
        starts[row + 1] = size
