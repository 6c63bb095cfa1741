"""Pieces of dask graphs. A summary is a 0-d array whose one block may be any object."""

import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArraySliceDep

from xr_tsgap._threads import as_worker
from xr_tsgap.gaps.kernels.tiles import Summary

_FAN_IN = 16
_MOST_LISTED = 8
"""So few tasks are quicker to list than a blockwise layer is to build and to optimize."""
Chunks = tuple[tuple[int, ...], ...]


def is_summary(value: Any) -> bool:
    return isinstance(value, da.Array) and value.ndim == 0


def unique_name(label: str) -> str:
    return f"tsgap_{label}-{uuid.uuid4().hex}"


@dataclass(repr=False, slots=True)
class _Call:
    """`function` with its constant arguments set, which keeps dask from looking into them."""

    function: Callable[..., Any]
    constants: dict[int, Any]

    def __call__(self, *computed: Any) -> Any:
        rest = iter(computed)
        count = len(computed) + len(self.constants)
        args = [self.constants[i] if i in self.constants else next(rest) for i in range(count)]
        return as_worker(self.function, *args)


def on_blocks(label: str, function: Callable[..., Any], dtype: Any, *args: Any) -> da.Array:
    """`function` on matching blocks. With dtype object, a block may be anything."""
    name, lazy = unique_name(label), (da.Array, ArraySliceDep)
    arrays = [arg for arg in args if isinstance(arg, lazy)]
    constants = {i: arg for i, arg in enumerate(args) if not isinstance(arg, lazy)}
    shaped = (array.chunks for array in arrays if array.chunks)
    chunks = tuple(max(own, key=sum) for own in zip(*shaped, strict=True))
    if math.prod(map(len, chunks)) <= _MOST_LISTED:
        tasks = {
            (name, *index): _task(function, constants, args, index)
            for index in product(*(range(len(sizes)) for sizes in chunks))
        }
        return from_tasks(name, tasks, chunks, dtype, *(x for x in args if isinstance(x, da.Array)))
    axes = tuple(range(len(chunks)))
    return da.blockwise(
        _Call(function, constants),
        axes,
        *(item for array in arrays for item in (array, axes[: len(array.chunks)])),
        name=name,
        meta=np.empty((0,) * len(axes), dtype),
        align_arrays=False,
        adjust_chunks=dict(enumerate(chunks)),
    )


def _task(
    function: Callable[..., Any], constants: dict[int, Any], args: Any, index: tuple[int, ...]
) -> tuple[Any, ...]:
    places = {i: arg[index] for i, arg in enumerate(args) if isinstance(arg, ArraySliceDep)}
    keys = (nearest_key(arg, index) for arg in args if isinstance(arg, da.Array))
    return _Call(function, constants | places if places else constants), *keys


def nearest_key(array: da.Array, index: tuple[int, ...]) -> tuple[Any, ...]:
    """The key of the block at `index`, to which an axis of one block is broadcast."""
    index = index if array.ndim == len(index) else (0,) * array.ndim
    return array.name, *(min(i, n - 1) for i, n in zip(index, array.numblocks, strict=True))


def from_tasks(
    name: str, tasks: dict[Any, Any], chunks: Chunks, dtype: Any, *sources: da.Array
) -> da.Array:
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=sources)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def in_one_layer(array: da.Array, inputs: Sequence[da.Array]) -> da.Array:
    """The same array, with one layer for all that follows `inputs` if that is a few listed tasks.

    dask culls a graph in a time of layers times output chunks, and runs multiply both.
    """
    graph, theirs = array.dask, {name for one in inputs for name in one.dask.layers}
    ours = [layer for name, layer in graph.layers.items() if name not in theirs]
    if len(ours) < 2 or not all(x.is_materialized() and len(x) <= 2 * _MOST_LISTED for x in ours):
        return array
    tasks = {key: task for layer in ours for key, task in layer.items()}
    return from_tasks(array.name, tasks, array.chunks, array.dtype, *inputs)


def as_summary(name: str, tasks: dict[Any, Any], *sources: da.Array) -> Summary:
    return from_tasks(name, tasks, (), object, *sources)


def merge_blocks(parts: da.Array, merge: Callable[[list[Any]], Any]) -> Summary:
    name = unique_name("merge")
    tasks: dict[Any, Any] = {}
    keys: list[Any] = [(parts.name, *index) for index in np.ndindex(parts.numblocks)]
    while len(keys) > _FAN_IN:
        groups = [keys[i : i + _FAN_IN] for i in range(0, len(keys), _FAN_IN)]
        keys = [(f"part_{name}", len(tasks) + i) for i in range(len(groups))]
        tasks |= {key: (merge, group) for key, group in zip(keys, groups, strict=True)}
    return as_summary(name, tasks | {(name,): (merge, keys)}, parts)


def places_of(chunks: Chunks) -> ArraySliceDep:
    """An argument for `on_blocks` that gives each block its slices of the whole."""
    return ArraySliceDep(chunks)
