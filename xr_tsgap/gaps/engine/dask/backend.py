"""The backend for dask arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any

import dask
import dask.array as da
import numpy as np

from xr_tsgap.gaps.engine.backend import Cells, Signal
from xr_tsgap.gaps.engine.dask import folding, tasks
from xr_tsgap.gaps.engine.dask.graphs import (
    Chunks,
    from_tasks,
    in_one_layer,
    is_summary,
    merge_blocks,
    on_blocks,
    places_of,
    unique_name,
)
from xr_tsgap.gaps.engine.dask.passes import DRAWN, Deferred, Reader, build, defer, is_drawn
from xr_tsgap.gaps.engine.dask.shuffling import arrival_of, shuffled, shuffled_as_bits
from xr_tsgap.gaps.engine.memory import feature_of, grid_pools
from xr_tsgap.gaps.kernels.tiles import Summary, Tile, add_up


def _on_tiles(
    label: str, function: Callable[..., Any], tiles: Deferred, *summaries: Summary, read: Reader
) -> da.Array:
    return on_blocks(label, function, object, read(tiles), *summaries)


@dataclass
class DaskTiles:
    backend: DaskBackend
    tiles: Deferred
    counts: da.Array

    def _apply(
        self, label: str, function: Callable[..., Any], summaries: tuple[Summary, ...]
    ) -> Deferred:
        return defer(partial(_on_tiles, label, function), self.tiles.shape, self.tiles, *summaries)

    def map(self, function: Callable[..., Tile], *summaries: Summary) -> DaskTiles:
        return replace(self, tiles=self._apply("draw", function, summaries))

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], *summaries: Summary
    ) -> Summary:
        return merge_blocks(build(self._apply("survey", function, summaries)), merge)

    def histogram(self) -> Summary:
        return merge_blocks(self.counts, add_up)

    def derive(self, function: Callable[..., Any], *summaries: Summary) -> Summary:
        return self.backend.derive(function, *summaries)


@dataclass
class DaskBackend:
    chunks: Chunks
    has_feature: bool = False

    @classmethod
    def over(cls, array: da.Array, has_feature: bool) -> DaskBackend:
        return cls(
            tuple(tuple(n for n in sizes if n) or (0,) for sizes in array.chunks), has_feature
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(sum, self.chunks))

    @property
    def series_shape(self) -> tuple[int, ...]:
        return self.shape[:-1]

    def _chunks_for(self, shape: Sequence[int]) -> Chunks:
        return tuple((1,) if n == 1 else own for n, own in zip(shape, self.chunks, strict=True))

    def _conform(self, value: Any) -> Any:
        if getattr(value, "ndim", 0) == 0:
            return value
        chunks = self._chunks_for(value.shape)
        if isinstance(value, np.ndarray):
            return da.from_array(value, chunks, name=unique_name("input"))
        return value if value.chunks == chunks else value.rechunk(chunks)

    def _whole_series(self) -> Chunks:
        """Chunks of about the same size that are not split in time."""
        if len(self.chunks[-1]) == 1:
            return self.chunks
        cells = math.prod(map(max, self.chunks))
        wanted = ("auto",) * (len(self.chunks) - 1) + (-1,)
        return da.core.normalize_chunks(
            wanted, self.shape, limit=max(cells, 2**16), dtype=np.uint8, previous_chunks=self.chunks
        )

    def derive(self, function: Callable[..., Any], *summaries: Summary) -> Summary:
        return (
            on_blocks("plan", function, object, *summaries)
            if any(map(is_summary, summaries))
            else function(*summaries)
        )

    def elementwise(self, function: Callable[..., Any], dtype: Any, *arrays: Any) -> Deferred:
        shapes = (x.shape for x in arrays if isinstance(x, (Deferred, da.Array, np.ndarray)))
        shape = np.broadcast_shapes(*shapes)
        return defer(partial(self._on_chunks, function, dtype), shape, *arrays)

    def _on_chunks(
        self, function: Callable[..., Any], dtype: Any, *arrays: Any, read: Reader
    ) -> da.Array:
        late = {i: self._conform(read(x)) for i, x in enumerate(arrays) if is_drawn(x)}
        if late:
            read = Reader(read.held, arrival_of(next(iter(late.values()))))
        cells = (late[i] if i in late else self._conform(read(x)) for i, x in enumerate(arrays))
        return on_blocks("cells", function, dtype, *cells)

    def checked(self, cells: Cells, check: Callable[[np.ndarray], None], raw: Any) -> Cells:
        """A single chunk may hold a sensor's fault, and all of them would cost another pass."""
        if not raw.size:
            return cells
        picks = np.random.default_rng(0).permutation(raw.npartitions)[:16]
        places = zip(*np.unravel_index(picks, raw.numblocks), strict=True)
        stride = math.prod(raw.chunksize) // 10**4 | 1
        sample = da.concatenate([raw.blocks[at].ravel()[::stride] for at in places]).rechunk(-1)
        passed = sample.map_blocks(partial(_passes, check), chunks=(1,), meta=np.empty(0, bool))
        dtype = self.array(cells).dtype
        return self.elementwise(_first, dtype, cells, passed[(None,) * (raw.ndim - 1)])

    def per_cell(self, per_series: Summary, like: Cells) -> Cells:
        if not is_summary(per_series):
            return per_series[..., None]
        shape = (*like.shape[:-1], 1)
        return defer(partial(self._columns, self._chunks_for(shape)), shape, per_series)

    def _columns(self, chunks: Chunks, per_series: Summary, read: Reader) -> da.Array:
        name = unique_name("spread")
        layer = {
            (name, *index): (partial(tasks.column, place=place), (per_series.name,))
            for index, place in zip(
                np.ndindex(*map(len, chunks)), da.core.slices_from_chunks(chunks), strict=True
            )
        }
        return from_tasks(name, layer, chunks, float, per_series)

    def moments(self, signal: Cells) -> Summary:
        signal = defer(self._conformed, signal.shape, signal)
        numblocks = tuple(map(len, self._chunks_for(signal.shape)))
        # Where chunks are moved, an early one may need a late one, which must then not wait for it.
        may_wait = not (signal.held or signal.drawn) and all(map(self._fits, signal.sources))
        if may_wait and numblocks[-1] > (ahead := folding.reading_ahead()):
            return folding.folded_at_pace(signal, numblocks, ahead)
        return folding.folded(build(signal))

    def _fits(self, array: da.Array) -> bool:
        return array.ndim == len(self.chunks) and array.chunks == self._chunks_for(array.shape)

    def _conformed(self, cells: Cells, read: Reader) -> da.Array:
        return self._conform(read(cells))

    def pools(self, signal: Cells) -> np.ndarray:
        return grid_pools(signal.shape, self.has_feature)

    def is_complete(self, values: Cells) -> bool:
        return False

    def tiles(
        self,
        values: Cells,
        allowed: Cells = None,
        signal: Signal | None = None,
        members: Cells = None,
        ticks: np.ndarray | None = None,
    ) -> DaskTiles:
        read, standard, two_sided = signal or (None, None, False)
        levels = defer(self._levels, self.shape, values, allowed, read, standard, two_sided)
        counted = build(levels)
        # A shuffle holds all levels anyway, so the first may take those of the histogram.
        spare = [counted] if self._whole_series() != self.chunks else []
        flat = signal is None
        counts = on_blocks("count", tasks.count_chunk, object, counted, build(members), flat)
        tiles = defer(partial(self._as_tiles, spare, ticks), self.shape, levels, members)
        return DaskTiles(self, tiles, counts)

    def _levels(
        self, values: Cells, allowed: Cells, signal: Cells, *scaling: Any, read: Reader
    ) -> da.Array:
        cells = (self._conform(read(x)) for x in (values, allowed, signal))
        places = places_of(self.chunks)
        return on_blocks("levels", tasks.chunk_levels, np.uint16, *cells, *scaling, places)

    def _as_tiles(
        self, spare: list[da.Array], ticks: Any, levels: Deferred, members: Cells, read: Reader
    ) -> da.Array:
        whole, chunked = self._whole_series(), spare.pop() if spare else read(levels)
        cells = (None if x is None else shuffled(x, whole) for x in (chunked, read(members)))
        return on_blocks("tile", tasks.as_tile, object, *cells, places_of(whole), self.shape, ticks)

    def to_cells(
        self, tiles: DaskTiles, get: Callable[..., np.ndarray], dtype: Any, *summaries: Summary
    ) -> Cells:
        cells = defer(partial(self._from_tiles, get, dtype), self.shape, tiles.tiles, *summaries)
        return replace(cells, drawn=True)

    def _from_tiles(
        self, get: Any, dtype: Any, tiles: Deferred, *summaries: Summary, read: Reader
    ) -> da.Array:
        built = read(tiles)
        places = places_of(built.chunks)
        cells = on_blocks(DRAWN, tasks.tile_cells, dtype, get, built, places, *summaries)
        if dtype != np.bool_ or cells.chunks == self.chunks or read.held:
            return self._conform(cells)
        return shuffled_as_bits(cells, self.chunks)

    def one_feature(self) -> DaskBackend:
        return DaskBackend((*self.chunks[:-2], (1,), self.chunks[-1]))

    def at_feature(self, place: int, cells: Cells) -> Cells:
        return defer(partial(self._feature, place), (*cells.shape[:-2], 1, cells.shape[-1]), cells)

    def _feature(self, place: int, cells: Cells, read: Reader) -> da.Array:
        return feature_of(self._conform(read(cells)), place)

    def from_features(self, by_place: Mapping[int, da.Array], dtype: Any) -> da.Array:
        none, parts, done = da.zeros(self.shape, dtype=dtype, chunks=self.chunks), [], 0
        for place in sorted(by_place):
            parts += [none[..., done:place, :], by_place[place]]
            done = place + 1
        parts = [part for part in (*parts, none[..., done:, :]) if part.size]
        return self._conform(da.concatenate(parts, axis=-2))

    def grouped(self, shared: Sequence[int]) -> DaskGroups:
        kept = tuple(own for axis, own in enumerate(self.chunks) if axis not in shared)
        return DaskGroups(DaskBackend(kept), tuple(shared))

    def blank(self, values: Cells, injected: Cells, into: Any = None) -> tuple[Cells, Cells, None]:
        gappy = build(self.elementwise(tasks.gappy, self.array(values).dtype, values, injected))
        return gappy, on_blocks("mask", tasks.observed, np.bool_, gappy), None

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], *arrays: Any
    ) -> Summary:
        return merge_blocks(build(self.elementwise(function, object, *arrays)), merge)

    def array(self, cells: Cells) -> Any:
        array = self._conform(build(cells))
        is_small = isinstance(cells, Deferred) and cells.held
        return in_one_layer(array, cells.sources) if is_small else array

    def compute(self, *summaries: Summary) -> tuple[Any, ...]:
        boxed = (
            on_blocks("box", tasks.box, object, summary)
            if is_summary(summary)
            else tasks.box(summary)
            for summary in summaries
        )
        return tuple(box[()] for box in dask.compute(*boxed))

    def result(self, summary: Summary, shape: tuple[int, ...]) -> da.Array:
        name = unique_name("result")
        layer = {(name, *(0,) * len(shape)): (methodcaller("reshape", shape), (summary.name,))}
        return from_tasks(name, layer, tuple((n,) for n in shape), float, summary)


@dataclass
class DaskGroups:
    backend: DaskBackend
    axes: tuple[int, ...]

    def total(self, cells: Deferred) -> Cells:
        return defer(self._summed, self.backend.shape, cells)

    def to_members(self, cells: Deferred) -> Cells:
        shape = np.expand_dims(np.broadcast_to(0, cells.shape), self.axes).shape
        return defer(self._expanded, shape, cells)

    def _summed(self, cells: Deferred, read: Reader) -> da.Array:
        return read(cells).sum(self.axes, np.int64)

    def _expanded(self, cells: Deferred, read: Reader) -> da.Array:
        return da.expand_dims(read(cells), self.axes)

    def of_any_member(self, cells: np.ndarray) -> np.ndarray:
        return cells.max(self.axes)

    def ticks(self, ticks: np.ndarray | None) -> np.ndarray | None:
        return ticks


def _passes(check: Callable[[np.ndarray], None], values: np.ndarray) -> np.ndarray:
    check(values)
    return np.ones(1, bool)


def _first(cells: np.ndarray, _passed: np.ndarray) -> np.ndarray:
    return cells
