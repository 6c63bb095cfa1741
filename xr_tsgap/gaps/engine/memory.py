"""The stages on NumPy arrays, for grids and for ragged series."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap._threads import thread_map, threads_for
from xr_tsgap.gaps.engine.backend import Cells, Groups, Signal
from xr_tsgap.gaps.kernels.allocation import on_whole_lines
from xr_tsgap.gaps.kernels.blanking import Fingerprint, blank, in_parts
from xr_tsgap.gaps.kernels.moments import LANES, MOMENTS, Standard, fold_moments
from xr_tsgap.gaps.kernels.reading import Scratch, fill_levels, has_nan
from xr_tsgap.gaps.kernels.strided import (
    MOST_REMEMBERED,
    Strided,
    inverse,
    memory_order,
    scatter,
    strided,
)
from xr_tsgap.gaps.kernels.tiles import FLAT, Summary, Tile, add_up, count_levels


@dataclass
class MemoryTiles:
    """Tiles in memory, one for each thread.

    A `map` waits for the next pass over the tiles, which saves starting threads for it.
    """

    tiles: list[Tile]
    flat: bool
    waiting: Callable[[Tile], Tile] | None = None

    def each(self, function: Callable[..., Any], *summaries: Summary) -> list[Any]:
        waiting = self.waiting

        def visit(tile: Tile) -> tuple[Tile, Any]:
            tile = tile if waiting is None else waiting(tile)
            return tile, function(tile, *summaries)

        visited = (
            [visit(self.tiles[0])] if len(self.tiles) == 1 else list(thread_map(visit, self.tiles))
        )
        self.tiles, self.waiting = [tile for tile, _ in visited], None
        return [found for _, found in visited]

    def map(self, function: Callable[..., Tile], *summaries: Summary) -> MemoryTiles:
        before = self.waiting or (lambda tile: tile)
        return MemoryTiles(self.tiles, self.flat, lambda tile: function(before(tile), *summaries))

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], *summaries: Summary
    ) -> Summary:
        return merge(self.each(function, *summaries))

    def histogram(self) -> Summary:
        return self.reduce(partial(count_levels, flat=self.flat), add_up)

    def derive(self, function: Callable[..., Any], *summaries: Summary) -> Summary:
        return function(*summaries)


class MemoryBackend:
    """The stages, for any backend that can say where its series are."""

    n_steps: int
    series_shape: tuple[int, ...]

    def series_of(self, array: np.ndarray, write: bool = False) -> Strided:
        raise NotImplementedError

    def split(self) -> list[Tile]:
        """Tiles whose levels are yet to be filled."""
        raise NotImplementedError

    def empty(self, dtype: Any) -> np.ndarray:
        raise NotImplementedError

    def part(self, array: np.ndarray, tile: Tile) -> np.ndarray:
        """The cells of `array` that belong to this tile, end to end."""
        raise NotImplementedError

    def ticks_of(self, ticks: np.ndarray, tile: Tile) -> np.ndarray:
        return ticks

    def derive(self, function: Callable[..., Any], *summaries: Summary) -> Summary:
        return function(*summaries)

    def checked(self, cells: Cells, check: Callable[[np.ndarray], None], raw: Any) -> Cells:
        check(raw)
        return cells

    def elementwise(self, function: Callable[..., np.ndarray], dtype: Any, *arrays: Any) -> Cells:
        return function(*arrays)

    def blank(
        self, values: Cells, injected: Cells, into: Any = None
    ) -> tuple[Cells, Cells, Fingerprint]:
        return blank(values, injected, into)

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], *arrays: Any
    ) -> Summary:
        return merge([function(*arrays)])

    def array(self, cells: Cells) -> Any:
        return cells

    def compute(self, *summaries: Summary) -> tuple[Any, ...]:
        return summaries

    def result(self, summary: Summary, shape: tuple[int, ...]) -> Any:
        return summary.reshape(shape)

    def fold(self, signal: np.ndarray, sums: np.ndarray | None = None) -> np.ndarray:
        """The moments of `signal`, continued from `sums` if it is a later stretch of time."""
        shape = (*self.series_shape, len(MOMENTS))
        sums = np.zeros(shape) if sums is None else sums.copy()
        cells, by_series = self.series_of(signal), sums.reshape(-1)

        def add(tile: Tile) -> None:
            fold_moments(cells, tile.ids, tile.bounds, on_whole_lines(LANES), by_series)

        MemoryTiles(self.split(), True).each(add)
        return sums

    def is_complete(self, values: Cells) -> bool:
        """Looking for a NaN along memory is much faster than visiting interleaved series."""
        flat = self.series_of(values).flat
        return flat.size == values.size and not any(in_parts(has_nan, flat))

    def tiles(
        self,
        values: Cells,
        allowed: Cells = None,
        signal: Signal | None = None,
        members: Cells = None,
        ticks: np.ndarray | None = None,
    ) -> MemoryTiles:
        cells = self.series_of(values)
        wanted = None if allowed is None else self.series_of(allowed)
        own, driver, drivers, two_sided = None, None, None, False
        if signal is not None:
            standard, two_sided = (
                Standard(*map(self._for_each_series, signal.standard)),
                signal.two_sided,
            )
            if signal.values is values:
                own = standard
            else:
                driver, drivers = self.series_of(signal.values), standard
        # A driver among the values brings them into the cache anyway.
        are_read = own is not None or (driver and np.may_share_memory(driver.flat, values))
        complete = not are_read and self.is_complete(values)
        fill = partial(fill_levels, cells, complete, wanted, own, driver, drivers, two_sided)
        all_flat = complete and signal is None and allowed is None

        def level(tile: Tile) -> Tile:
            levels = np.empty(tile.bounds[-1], np.uint16)
            if all_flat:
                levels.fill(FLAT)
            else:
                scratch = Scratch.to_read(cells), driver and Scratch.to_read(driver)
                fill(tile.ids, tile.bounds, *scratch, levels)
            return Tile(
                tile.ids,
                tile.bounds,
                levels,
                None if ticks is None else self.ticks_of(ticks, tile),
                None if members is None else self.part(members, tile),
                all_flat=all_flat and members is None,
            )

        return MemoryTiles(self.split(), signal is None).map(level)

    def to_cells(
        self, tiles: MemoryTiles, get: Callable[..., np.ndarray], dtype: Any, *summaries: Summary
    ) -> Cells:
        out = self.empty(dtype)
        cells = self.series_of(out, write=True)

        def place(tile: Tile) -> None:
            scatter(
                np.ascontiguousarray(get(tile, *summaries), dtype), tile.ids, tile.bounds, cells
            )

        tiles.each(place)
        return out

    def _for_each_series(self, values: np.ndarray) -> np.ndarray:
        each = np.empty(self.series_shape)
        each[...] = values
        return each.reshape(-1)


_UNFILLED = np.empty(0, np.uint16)


def _cuts(count: int, parts: int) -> Iterable[tuple[int, int]]:
    return [(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def _split(shape: tuple[int, ...], order: tuple[int, ...], n_steps: int, parts: int) -> list[Tile]:
    ids = np.arange(math.prod(shape)).reshape(shape).transpose(order).reshape(-1)
    bounds = np.arange(0, (ids.size // parts + 2) * n_steps, n_steps)
    return [Tile(ids[a:b], bounds[: b - a + 1], _UNFILLED) for a, b in _cuts(ids.size, parts)]


_remembered_split = lru_cache(16)(_split)


class GridBackend(MemoryBackend):
    """Series of one length. Tiles and results follow the memory order of `like`."""

    def __init__(self, like: np.ndarray, has_feature: bool = False):
        self.shape, self.has_feature = like.shape, has_feature
        self.series_shape, self.n_steps = like.shape[:-1], like.shape[-1]
        self.order = memory_order(like.strides)
        self.series_order = tuple([axis for axis in self.order if axis != like.ndim - 1])

    def series_of(self, array: np.ndarray, write: bool = False) -> Strided:
        return strided(array, self.series_shape, write=write)

    def split(self) -> list[Tile]:
        count = math.prod(self.series_shape)
        parts = min(threads_for(count * self.n_steps), count)
        split = _remembered_split if count <= MOST_REMEMBERED else _split
        return list(split(self.series_shape, self.series_order, self.n_steps, parts))

    def empty(self, dtype: Any) -> np.ndarray:
        out = np.empty([self.shape[axis] for axis in self.order], dtype)
        return out.transpose(inverse(self.order))

    def part(self, array: np.ndarray, tile: Tile) -> np.ndarray:
        return array.reshape(-1, self.n_steps)[tile.ids].reshape(-1)

    def per_cell(self, per_series: Summary, like: Cells) -> Cells:
        return per_series[..., None]

    def moments(self, signal: Cells) -> Summary:
        return GridBackend(signal).fold(signal)

    def pools(self, signal: Cells) -> np.ndarray:
        return grid_pools(signal.shape, self.has_feature)

    def one_feature(self) -> GridBackend:
        return GridBackend(np.broadcast_to(0, (*self.series_shape[:-1], 1, self.n_steps)))

    def at_feature(self, place: int, cells: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(feature_of(cells, place))

    def from_features(self, by_place: Mapping[int, np.ndarray], dtype: Any) -> np.ndarray:
        whole = self.empty(dtype)
        whole[...] = 0
        for place, cells in by_place.items():
            feature_of(whole, place)[...] = cells
        return whole

    def grouped(self, shared: Sequence[int]) -> Groups:
        shape = [n for axis, n in enumerate(self.shape) if axis not in shared]
        backend = GridBackend(np.broadcast_to(0, shape))
        return _GridGroups(backend, tuple(shared))


def feature_of(cells: Any, place: int) -> Any:
    """A view that keeps the features' axis. Cells that are broadcast along it serve all."""
    return cells if cells.shape[-2] == 1 else cells[..., place : place + 1, :]


def grid_pools(shape: tuple[int, ...], has_feature: bool) -> np.ndarray:
    pools = np.empty(shape[:-1], np.int64)
    pools[...] = np.arange(shape[-2]) if has_feature else 0
    return pools.reshape(-1)


class _GridGroups(NamedTuple):
    backend: GridBackend
    axes: tuple[int, ...]

    def total(self, cells: Cells) -> Cells:
        return cells.sum(self.axes, np.int64)

    def to_members(self, cells: Cells) -> Cells:
        return np.expand_dims(cells, self.axes)

    def of_any_member(self, cells: np.ndarray) -> np.ndarray:
        return cells.max(self.axes)

    def ticks(self, ticks: np.ndarray | None) -> np.ndarray | None:
        return ticks


class RaggedBackend(MemoryBackend):
    """Series `s` lies at `bounds[s]:bounds[s + 1]`, and measures `features[s]`."""

    def __init__(self, bounds: np.ndarray, features: np.ndarray | None = None):
        self.features = features
        self.bounds, self.starts, self.lengths = bounds, bounds[:-1], np.diff(bounds)
        self._splits: dict[int, list[Tile]] = {}
        self.series_shape, self.n_steps = self.lengths.shape, int(self.lengths.max(initial=0))

    def to_cells(
        self, tiles: MemoryTiles, get: Callable[..., np.ndarray], dtype: Any, *summaries: Summary
    ) -> Cells:
        if len(tiles.tiles) == 1:  # Its cells are in place already.
            return tiles.each(get, *summaries)[0].astype(dtype, copy=False)
        return super().to_cells(tiles, get, dtype, *summaries)

    def series_of(self, array: np.ndarray, write: bool = False) -> Strided:
        flat, _, stride = strided(array, (), write=write)
        return Strided(flat, self.starts if stride == 1 else self.starts * stride, stride)

    def split(self) -> list[Tile]:
        n_cells = int(self.bounds[-1])
        parts = threads_for(n_cells)
        if parts not in self._splits:  # All columns of a table are split alike.
            ends = [end for _, end in _cuts(n_cells, parts)]
            cuts = sorted({0, *self.bounds.searchsorted(ends).tolist()})
            self._splits[parts] = [
                Tile(np.arange(a, b), self.bounds[a : b + 1] - self.bounds[a], _UNFILLED)
                for a, b in pairwise(cuts)
            ]
        return list(self._splits[parts])

    def empty(self, dtype: Any) -> np.ndarray:
        return np.empty(self.bounds[-1], dtype)

    def part(self, array: np.ndarray, tile: Tile) -> np.ndarray:
        return array[self.bounds[tile.ids[0]] : self.bounds[tile.ids[-1] + 1]]

    def ticks_of(self, ticks: np.ndarray, tile: Tile) -> np.ndarray:
        return self.part(ticks, tile)

    def per_cell(self, per_series: Summary, like: Cells) -> Cells:
        return np.repeat(per_series, self.lengths)

    def moments(self, signal: Cells) -> Summary:
        return self.fold(signal)

    def pools(self, signal: Cells) -> np.ndarray:
        return np.zeros_like(self.lengths) if self.features is None else self.features

    def grouped(self, shared: tuple[np.ndarray, np.ndarray, Any]) -> Groups:
        """`shared`: the groups' bounds, each cell's place among their steps, and their ticks."""
        bounds, places, ticks = shared
        return _RaggedGroups(RaggedBackend(bounds), places, ticks)


class _RaggedGroups(NamedTuple):
    backend: RaggedBackend
    places: np.ndarray
    merged_ticks: np.ndarray | None

    def total(self, cells: Cells) -> Cells:
        sums = np.zeros(self.backend.bounds[-1], np.int64)
        np.add.at(sums, self.places, cells.astype(np.int64))
        return sums

    def to_members(self, cells: Cells) -> Cells:
        return cells[self.places]

    def of_any_member(self, cells: np.ndarray) -> np.ndarray:
        of_groups = np.empty(self.backend.bounds[-1], cells.dtype)
        of_groups[self.places] = cells
        return of_groups

    def ticks(self, ticks: np.ndarray | None) -> np.ndarray | None:
        return self.merged_ticks
