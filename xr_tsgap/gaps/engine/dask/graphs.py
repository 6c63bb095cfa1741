"""Pieces of dask graphs. A summary is a 0-d array whose one block may be any object."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArraySliceDep

from xr_tsgap._threads import as_worker
from xr_tsgap.gaps.kernels.tiles import Summary

_FAN_IN = 16
Chunks = tuple[tuple[int, ...], ...]


def is_summary(value: Any) -> bool:
    return isinstance(value, da.Array) and value.ndim == 0


def unique_name(label: str) -> str:
    return f"tsgap_{label}-{uuid.uuid4().hex}"


@dataclass(repr=False)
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
    lazy = (da.Array, ArraySliceDep)
    arrays = [arg for arg in args if isinstance(arg, lazy)]
    call = _Call(function, {i: arg for i, arg in enumerate(args) if not isinstance(arg, lazy)})
    shaped = [array.chunks for array in arrays if array.chunks]
    axes = tuple(range(len(shaped[0]) if shaped else 0))
    chunks = {axis: max((own[axis] for own in shaped), key=sum) for axis in axes}
    pairs = [item for array in arrays for item in (array, axes[: len(array.chunks)])]
    meta = np.empty((0,) * len(axes), dtype)
    return da.blockwise(
        call,
        axes,
        *pairs,
        name=unique_name(label),
        meta=meta,
        align_arrays=False,
        adjust_chunks=chunks,
    )


def from_tasks(
    name: str, tasks: dict[Any, Any], chunks: Chunks, dtype: Any, *sources: da.Array
) -> da.Array:
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=sources)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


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
