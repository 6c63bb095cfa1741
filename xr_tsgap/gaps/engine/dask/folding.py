"""Sum each series' moments in time order, chunk after chunk."""

import sys
from contextlib import suppress
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.system import CPU_COUNT

from xr_tsgap.gaps.engine.dask import tasks
from xr_tsgap.gaps.engine.dask.graphs import as_summary, from_tasks, unique_name
from xr_tsgap.gaps.engine.dask.passes import Deferred, Reader, nothing
from xr_tsgap.gaps.kernels.tiles import Summary


def folded(array: da.Array) -> Summary:
    name = unique_name("moments")
    return as_summary(name, _chains(name, array), array)


def folded_at_pace(signal: Deferred, numblocks: tuple[int, ...], ahead: int) -> Summary:
    """The same for large input, of which only so many chunks are read `ahead` of the sums.

    All threads read and only one sums, so the chunks would pile up and be spilled.
    """
    name, gate = unique_name("moments"), unique_name("pace")
    earlier = [(summary.name,) for summary in signal.summaries]
    gates: dict[Any, Any] = {
        (gate, *series, step): (
            nothing,
            earlier if step < ahead else _link(name, series, step - ahead),
        )
        for *series, step in np.ndindex(numblocks)
    }
    ones = tuple((1,) * count for count in numblocks)
    unbound = from_tasks(gate, dict.fromkeys(gates, (nothing,)), ones, object, *signal.summaries)
    array = Reader(False, unbound)(signal)
    # Reading and summing wait for each other in turn, which only the tasks of one layer may do.
    return as_summary(name, dict(array.__dask_graph__()) | gates | _chains(name, array))


def reading_ahead() -> int:
    """Enough chunks to keep every thread reading."""
    threads = CPU_COUNT
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # There is no client.
            if not (client := distributed.default_client()).asynchronous:
                threads = sum(client.nthreads().values()) or threads
    return 2 * threads


def _link(name: str, series: Any, step: int) -> tuple[Any, ...]:
    return f"fold_{name}", *series, step


def _chains(name: str, array: da.Array) -> dict[Any, Any]:
    chains: dict[Any, Any] = {}
    ends: list[Any] = []
    for series in np.ndindex(array.numblocks[:-1]):
        before: tuple[Any, ...] = ()
        for step in range(array.numblocks[-1]):
            key = _link(name, series, step)
            chains[key], before = (tasks.fold, (array.name, *series, step), *before), (key,)
        ends += before
    return chains | {(name,): (partial(tasks.join_sums, array.numblocks[:-1]), ends)}
