"""Short-lived thread pools. None outlives its call, which keeps forking safe."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

_in_worker = ContextVar("in_worker", default=False)
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)


def as_worker[Result](function: Callable[..., Result], *args: object) -> Result:
    """Call `function` on a thread that is one of many already, so that it starts no more."""
    token = _in_worker.set(True)
    try:
        return function(*args)
    finally:
        _in_worker.reset(token)


def thread_count() -> int:
    """The value of `XR_TSGAP_THREADS`, else the number of cores that this process may use."""
    if _in_worker.get():
        return 1
    setting = os.environ.get("XR_TSGAP_THREADS")
    if not setting:
        return os.process_cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"XR_TSGAP_THREADS is {setting!r}; set it to 1 or more, or unset it.")
    return int(setting)


@contextmanager
def same_threads(count: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """Let the passes inside use one pool. Starting threads takes a tenth as long as a pass."""
    if (pool := _pool.get()) is not None:
        yield pool
        return
    with ThreadPoolExecutor(max((count or thread_count()) - 1, 1)) as pool:
        token = _pool.set(pool)
        try:
            yield pool
        finally:
            _pool.reset(token)


def thread_map[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], threads: int | None = None
) -> Iterator[Result]:
    """Yield `function(task)` in order. An error or Ctrl-C drops the tasks not yet started."""
    threads = min(threads or thread_count(), len(tasks)) if len(tasks) > 1 else 1
    if threads == 1:
        yield from map(function, tasks)
        return
    if threads == len(tasks):  # The caller has nothing else to do, and is on a warm core.
        with same_threads(threads) as pool:
            others = pool.map(partial(as_worker, function), tasks[1:])
            results = [as_worker(function, tasks[0]), *others]
        yield from results
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(partial(as_worker, function), tasks)


def threads_for(n_cells: int) -> int:
    """The threads worth starting for one pass over this many cells."""
    wanted = n_cells // 200_000
    return min(wanted, thread_count()) if wanted > 1 else 1
