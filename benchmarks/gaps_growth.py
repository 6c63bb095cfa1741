"""What ten times the input costs, and how soon a call past a limit is refused."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

import xr_tsgap  # noqa: F401
from benchmarks.measure import best_time, peak_bytes, print_table
from benchmarks.series import RATE, autoregressive

Call = Callable[[], object]
MCAR = {"mechanism": "mcar", "missing_rate": RATE}
PATCHES = {"pattern": "patch", "patch_size": {"y": 4, "x": 4, "time": "3D"}}
ALONG_X = {"pattern": "patch", "patch_size": {"x": 4, "time": "3h"}}


def simulating(obj, **options) -> Call:
    return partial(obj.tsgap.simulate, **MCAR, seed=0, **options)


def gappy(obj, **options):
    return simulating(obj, **options or {"pattern": "markov"})().data


def own_rates(count: int) -> Call:
    data = autoregressive(time=2000, feature=count)
    rates = dict(zip(data.get_index("feature"), np.linspace(0.1, 0.3, count), strict=True))
    return partial(data.tsgap.simulate, "mnar", rates, seed=0)


def replay_saved(count: int) -> Call:
    table = columns(count, 100)
    return partial(table.tsgap.replay, simulating(table)().to_dataset())


def columns(count: int, steps: int = 500) -> pd.DataFrame:
    return autoregressive(time=steps, feature=count).to_pandas().copy()


def variables(count: int) -> xr.Dataset:
    return autoregressive(time=200, feature=count).to_dataset("feature")


def tree(count: int) -> xr.DataTree:
    node = variables(2)
    return xr.DataTree.from_dict({f"site{i}": node for i in range(count)})


def scenes(steps: int) -> xr.DataArray:
    days = pd.date_range("2000", periods=steps)
    return autoregressive(time=steps, y=30, x=30).assign_coords(time=days)


def like_a_table(count: int, pattern: str) -> Call:
    table = columns(count)
    return simulating(table, pattern=pattern, like=gappy(table))


def like_all_stations(count: int) -> Call:
    stations = gappy(autoregressive(time=500, station=count))
    return simulating(columns(count), pattern="empirical", like=stations)


def lazy_score(n_groups: int) -> Call:
    """The chunks keep their size, so there are ten times as many."""
    sim = simulating(autoregressive(sample=n_groups, time=100).chunk(sample=200))()
    return lambda: sim.score(sim.data.fillna(0), by="sample").compute(scheduler="synchronous")


def lazy_repeats(count: int) -> Call:
    simulate = simulating(autoregressive(time=100).chunk(time=50), repeats=count)
    return lambda: simulate().data.compute(scheduler="synchronous")


def scoring(obj) -> Call:
    sim = simulating(obj)()
    return partial(sim.score, sim.data)


def stitching(obj, n_folds: int) -> Call:
    def stitch() -> object:
        folds = obj.tsgap.folds(n_folds, pattern="block", block_len=5, seed=0)
        return folds.stitch(folds.data)

    return stitch


def study(n_imputers: int = 2, n_scenarios: int = 1, n_features: int = 3) -> Call:
    imputers = {f"imputer {i}": "linear" for i in range(n_imputers)}
    scenarios = {f"scenario {i}": MCAR for i in range(n_scenarios)}
    run = partial(columns(n_features).tsgap.benchmark, repeats=3, seed=0, progress=False)
    return lambda: run(imputers, scenarios).ranking()


def diagnosing(table: pd.DataFrame, **options) -> Call:
    return partial(gappy(table).tsgap.diagnose, **options)


GROWING: list[tuple[str, int, int, Callable[[int], Call]]] = [
    # The call and what grows, the smaller size, the growth of the output, and the set-up.
    ("Dataset simulate: variables", 300, 10, lambda n: simulating(variables(n))),
    ("to_dataset: variables", 300, 10, lambda n: simulating(variables(n))().to_dataset),
    ("table simulate: columns", 300, 10, lambda n: simulating(columns(n))),
    ("table to_dataset: columns", 300, 10, lambda n: simulating(columns(n))().to_dataset),
    ("table score: columns", 300, 10, lambda n: scoring(columns(n))),
    ("gaps: columns", 100, 10, lambda n: gappy(columns(n)).tsgap.gaps),
    ("describe: columns", 100, 100, lambda n: gappy(columns(n)).tsgap.describe),
    (
        "describe: features",
        100,
        100,
        lambda n: gappy(autoregressive(time=500, feature=n)).tsgap.describe,
    ),
    ("replay a saved table: columns", 100, 10, replay_saved),
    ("remove: columns", 150, 10, lambda n: partial((df := columns(n)).tsgap.remove, df > 1)),
    ("a rate for each: features", 30, 10, own_rates),
    ("empirical, like=df: columns", 50, 10, partial(like_a_table, pattern="empirical")),
    ("empirical, like= all stations: columns", 50, 10, like_all_stations),
    ("dask score(by=): groups", 2000, 10, lazy_score),
    ("dask simulate: repeats", 50, 10, lazy_repeats),
    ("diagnose: steps", 10_000, 10, lambda n: diagnosing(columns(4, n))),
    ("diagnose one target: drivers", 20, 10, lambda n: diagnosing(columns(n), target="f0")),
    ("diagnose all pairs: columns", 5, 100, lambda n: diagnosing(columns(n))),
    ("patch: steps", 200, 10, lambda n: simulating(scenes(n), **PATCHES)),
    (
        "patch, fitted: steps",
        50,
        10,
        lambda n: simulating(gappy(scenes(n), **PATCHES), pattern="patch"),
    ),
    (
        "transplant: steps",
        200,
        10,
        lambda n: simulating(gappy(scenes(n), **PATCHES), pattern="transplant"),
    ),
    ("patch: columns", 100, 10, lambda n: simulating(columns(n).assign(x=0.0), **ALONG_X)),
    ("transplant, like=df: columns", 100, 10, partial(like_a_table, pattern="transplant")),
    ("folds and stitch: steps", 20_000, 10, lambda n: stitching(columns(4, n), 5)),
    ("folds and stitch: folds", 10, 10, lambda n: stitching(columns(4, 5000), n)),
    ("folds and stitch: columns", 30, 10, lambda n: stitching(columns(n), 5)),
    ("DataTree simulate: nodes", 30, 10, lambda n: simulating(tree(n))),
    (
        "DataTree MAR: nodes",
        30,
        10,
        lambda n: partial(tree(n).tsgap.simulate, "mar", RATE, driver="f0"),
    ),
    ("DataTree to_dataset: nodes", 30, 10, lambda n: simulating(tree(n))().to_dataset),
    ("DataTree score: nodes", 30, 10, lambda n: scoring(tree(n))),
    ("benchmark: imputers", 20, 10, lambda n: study(n_imputers=n)),
    ("benchmark: scenarios", 15, 10, lambda n: study(n_scenarios=n)),
    ("benchmark: features", 100, 10, lambda n: study(n_features=n)),
]


def without_collector(call: Call) -> float:
    """One full garbage collection takes as long as many of these calls, whatever their size."""
    gc.disable()
    try:
        return best_time(call, 2, budget=0.5)
    finally:
        gc.enable()


def growth_row(name: str, size: int, output: int, set_up: Callable[[int], Call]) -> list[object]:
    calls = [set_up(size), set_up(10 * size)]
    calls[0]()
    small, large = (best_time(call, 3, budget=1.0) for call in calls)
    faster, slower = map(without_collector, calls)
    less, more = map(peak_bytes, calls)
    return [name, f"{size:,}", small * 1e3, large / small, slower / faster, more / less, output]


def refusals() -> Iterator[tuple[str, Call]]:
    wide = autoregressive(time=20, feature=20_000)
    yield "describe: 20,000 features", wide.tsgap.describe
    yield "describe: 20,000 columns", wide.to_pandas().tsgap.describe
    yield "diagnose: 20,000 features", wide.where(wide > 0).tsgap.diagnose
    lazy = autoregressive(time=100).chunk(time=50)
    yield "dask: 100,000 repeats", simulating(lazy, repeats=100_000)
    yield "dask: 10,000 folds", partial(lazy.tsgap.folds, 10_000)
    sim = simulating(autoregressive(time=5000))()
    keys = [sim.data.copy(data=np.arange(5000)).rename(name) for name in "ab"]
    yield "score: 25 million groups", partial(sim.score, sim.data, by=keys)
    if sys.platform == "linux":
        fewer = [key % 4358 for key in keys]
        score = partial(sim.score, sim.data, by=fewer)
        yield "score: 19 million groups under a cap of 3 GB", partial(capped, 3 * 10**9, score)


def capped(n_bytes: int, call: Call) -> None:
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (n_bytes, before[1]))
    try:
        call()
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def refusal_row(name: str, call: Call) -> list[object]:
    def attempt() -> None:
        try:
            call()
        except (ValueError, MemoryError) as error:
            if "above the limit" in str(error) or "can be had" in str(error):
                return
            raise
        raise AssertionError(f"{name} was not refused.")

    start = time.perf_counter()
    attempt()
    return [name, time.perf_counter() - start, peak_bytes(attempt) / 1e6]


def run(quick: bool) -> None:
    cases = [(name, max(size // 50, 3) if quick else size, *rest) for name, size, *rest in GROWING]
    print_table(
        "Ten times the input",
        ["call: what grows", "from", "ms", "time", "time without gc", "memory", "output"],
        (growth_row(*case) for case in cases),
    )
    print_table(
        "Refusals", ["call", "seconds", "MB"], (refusal_row(*refusal) for refusal in refusals())
    )
