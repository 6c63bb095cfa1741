"""What each task does to its chunk or tile."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xr_tsgap._threads import as_worker
from xr_tsgap.gaps.engine.backend import Signal
from xr_tsgap.gaps.engine.memory import GridBackend, MemoryTiles
from xr_tsgap.gaps.kernels.blanking import blank
from xr_tsgap.gaps.kernels.moments import Standard
from xr_tsgap.gaps.kernels.tiles import Summary, Tile, count_levels


def _part(per_series: np.ndarray, place: tuple[slice, ...]) -> np.ndarray:
    own = zip(place, per_series.shape, strict=False)
    cuts: list[Any] = [cut if n > 1 else slice(None) for cut, n in own]
    return per_series[*cuts, ...]


def column(per_series: np.ndarray, place: tuple[slice, ...]) -> np.ndarray:
    return _part(per_series, place)[..., None]


def fold(signal: np.ndarray, sums: np.ndarray | None = None) -> np.ndarray:
    return as_worker(GridBackend(signal).fold, signal, sums)


def join_sums(numblocks: tuple[int, ...], parts: list[np.ndarray]) -> np.ndarray:
    for axis, count in reversed(list(enumerate(numblocks))):
        parts = [np.concatenate(parts[i : i + count], axis) for i in range(0, len(parts), count)]
    return parts[0]


def chunk_levels(
    values: np.ndarray, allowed: Any, signal: Any, standard: Any, two_sided: bool, place: Any
) -> np.ndarray:
    grid, part = GridBackend(values), None
    if signal is not None:
        own = Standard(*(_part(np.asarray(whole), place) for whole in standard))
        part = Signal(signal, own, two_sided)
    (tile,) = grid.tiles(values, allowed, part).each(lambda tile: tile)
    axes = [*grid.series_order, values.ndim - 1]
    return tile.levels.reshape([values.shape[axis] for axis in axes]).transpose(np.argsort(axes))


def count_chunk(levels: np.ndarray, members: Any, flat: bool) -> np.ndarray:
    cells = levels.ravel("K" if members is None else "C")
    whole = Tile(np.zeros(1, np.int64), np.array([0, cells.size]), cells)
    return count_levels(whole._replace(members=None if members is None else members.ravel()), flat)


def as_tile(levels: np.ndarray, members: Any, place: Any, shape: Any, ticks: Any) -> Tile:
    ids = np.zeros((), np.int64)
    for cut, size in zip(place[:-1], shape[:-1], strict=True):
        ids = ids[..., None] * size + np.arange(cut.start, cut.stop)
    bounds = np.arange(ids.size + 1) * shape[-1]
    return Tile(
        ids.ravel(), bounds, levels.ravel(), ticks, None if members is None else members.ravel()
    )


def tile_cells(
    get: Callable[..., np.ndarray], tile: Tile, place: Any, *summaries: Summary
) -> np.ndarray:
    return get(tile, *summaries).reshape([cut.stop - cut.start for cut in place])


def pack_steps(sizes: tuple[int, ...], cells: np.ndarray) -> np.ndarray:
    """Booleans as bits. Each chunk of time, of these sizes, starts a new byte."""
    chunks = np.split(cells, np.cumsum(sizes[:-1]), axis=-1)
    return np.concatenate([np.packbits(chunk, axis=-1) for chunk in chunks], axis=-1)


def unpack_steps(packed: np.ndarray, place: tuple[slice, ...]) -> np.ndarray:
    return np.unpackbits(packed, axis=-1, count=place[-1].stop - place[-1].start).view(np.bool_)


def gappy(values: np.ndarray, injected: np.ndarray) -> np.ndarray:
    if not values.size:
        return values
    grid = GridBackend(values)
    by_series = injected.transpose(*grid.series_order, -1).ravel()
    return blank(
        values, grid.to_cells(MemoryTiles(grid.split(), True), lambda _: by_series, np.bool_)
    )[0]


def observed(values: np.ndarray) -> np.ndarray:
    return values == values


def box(value: Any) -> np.ndarray:
    boxed = np.empty((), object)
    boxed[()] = value
    return boxed
