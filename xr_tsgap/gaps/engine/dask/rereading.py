"""A copy of an array's tasks that does not start before it is needed.

`dask.graph_manipulation.bind` is meant for this, but it does not rename the keys inside task
objects, so its copies of sliced or rechunked arrays share the original's chunks or fail. Here each
task is wrapped whole and run by `dask.get`, which needs no knowledge of how dask stores tasks.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.core import get_dependencies, istask

from xr_tsgap.gaps.engine.dask.graphs import from_tasks, nearest_key, unique_name


@dataclass(repr=False)
class _Again:
    """One task of another graph, given the values of the keys that it needs."""

    key: Any
    task: Any
    needs: list[Any]

    def __call__(self, _gate: Any, *values: Any) -> Any:
        known = zip(self.needs, values, strict=True)
        graph = {key: (partial(_itself, value),) for key, value in known}
        return dask.get(graph | {self.key: self.task}, self.key)


def _itself(value: Any) -> Any:
    return value


def read_again(array: da.Array, gate: da.Array) -> da.Array:
    """The same array under new keys, each chunk waiting for the nearest block of `gate`."""
    graph = dict(array.__dask_graph__())
    # What a cluster holds or shuffles is tied to its keys, and its workers spill it to disk.
    if any(type(task).__module__.startswith("distributed") for task in graph.values()):
        return array

    def is_work(key: Any) -> bool:
        return key in graph and (istask(graph[key]) or bool(get_dependencies(graph, key)))

    name = unique_name("read")
    renamed = {(array.name, *index): (name, *index) for index in np.ndindex(array.numblocks)}
    if not all(map(is_work, renamed)):
        return array  # It is in memory already.

    tasks, pending = {}, [(key, nearest_key(gate, key[1:])) for key in reversed(renamed)]
    while pending:
        key, signal = pending.pop()
        needs = list(get_dependencies(graph, key))
        work = list(filter(is_work, needs))
        for needed in work:
            if needed not in renamed:
                head, *index = needed if isinstance(needed, tuple) else (needed,)
                renamed[needed] = (f"{head}-{name[-32:]}", *index)
                pending.append((needed, signal))
        inputs = (renamed.get(needed, needed) for needed in needs)
        tasks[renamed[key]] = (_Again(key, graph[key], needs), None if work else signal, *inputs)
    return from_tasks(name, tasks, array.chunks, array.dtype, array, gate)
