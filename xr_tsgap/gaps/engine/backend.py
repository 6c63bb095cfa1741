"""Where the series of a variable lie, and what can be done with them.

Arrays have time as their last axis. In a grid the other axes index series, and an axis of
length 1 is broadcast. Ragged series lie end to end along one axis.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from xr_tsgap.gaps.kernels.blanking import Fingerprint
from xr_tsgap.gaps.kernels.tiles import Summary, Tiles

Cells = Any
"""An array over the cells of a backend, or a lazy stand-in for one."""


class Signal(NamedTuple):
    """The values that a mechanism reads, and how they become z-scores."""

    values: Cells
    standard: Summary
    two_sided: bool


class Backend(Protocol):
    """The operations that the stages need, in memory or under dask."""

    @property
    def series_shape(self) -> tuple[int, ...]: ...

    def derive(self, function: Callable[..., Any], *summaries: Summary) -> Summary:
        """`function(*summaries)`, now or at compute time."""

    def elementwise(self, function: Callable[..., np.ndarray], dtype: Any, *arrays: Any) -> Cells:
        """An elementwise function of cell arrays and summaries."""

    def checked(self, cells: Cells, check: Callable[[np.ndarray], None], raw: Any) -> Cells:
        """The cells, once `check` has seen the values of `raw`, or a fair sample of them."""

    def per_cell(self, per_series: Summary, like: Cells) -> Cells:
        """One value for each series of `like`, made to broadcast against it."""

    def moments(self, signal: Cells) -> Summary:
        """The sums of `fold_moments` for each series of `signal`."""

    def pools(self, signal: Cells) -> np.ndarray:
        """For each series of `signal`, the feature that it belongs to."""

    def is_complete(self, values: Cells) -> bool:
        """Whether a quick look shows that no value is NaN. False says nothing."""

    def tiles(
        self,
        values: Cells,
        allowed: Cells = None,
        signal: Signal | None = None,
        members: Cells = None,
        ticks: np.ndarray | None = None,
    ) -> Tiles:
        """The levels of the cells."""

    def to_cells(
        self, tiles: Any, get: Callable[..., np.ndarray], dtype: Any, *summaries: Summary
    ) -> Cells:
        """`get(tile, *summaries)` of every tile, as one cell array."""

    def grouped(self, shared: Any) -> Groups:
        """The groups of series that share their outages."""

    def blank(
        self, values: Cells, injected: Cells, into: Any = None
    ) -> tuple[Cells, Cells, Fingerprint | None]:
        """The values with NaN where `injected`, their mask, and in memory their fingerprint.

        `into` may hold the `Allocators` for results in memory.
        """

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], *arrays: Any
    ) -> Summary:
        """Summarize any pieces of the cell arrays with `function`, and merge the summaries."""

    def array(self, cells: Cells) -> Any:
        """Cells as a NumPy or dask array."""

    def compute(self, *summaries: Summary) -> tuple[Any, ...]:
        """The values of summaries."""

    def result(self, summary: Summary, shape: tuple[int, ...]) -> Any:
        """A summary that is a float array of this size, as a NumPy or dask array of this shape."""


class Groups(Protocol):
    @property
    def backend(self) -> Backend:
        """The backend in which each group is one series."""

    def total(self, cells: Cells) -> Cells:
        """Sum integers over the members of each group, step by step."""

    def to_members(self, cells: Cells) -> Cells:
        """The inverse direction: a group's value at each member's cells."""

    def of_any_member(self, cells: np.ndarray) -> np.ndarray:
        """For an array in memory on which the members of each group agree, the groups' cells."""

    def ticks(self, ticks: np.ndarray | None) -> np.ndarray | None:
        """The members' times as the groups' times."""
