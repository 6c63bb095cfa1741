"""A fresh mask for one training batch, where the fixed cost of a call weighs most."""

import timeit
from collections.abc import Callable

import numpy as np
import xarray as xr

import xr_tsgap
from benchmarks.measure import print_table
from benchmarks.series import PATTERNS, RATE

SHAPES = [(32, 48, 35), (64, 96, 8)]


def array_call(values: np.ndarray, mechanism: str, pattern: str, rng) -> Callable[[], object]:
    options = {"driver_dims": [0]} if mechanism == "mar" else {}
    return lambda: xr_tsgap.simulate_missingness(values, mechanism, RATE, rng, pattern, **options)


def times_of(calls: list[Callable[[], object]], quick: bool) -> np.ndarray:
    """In turns, so that a slow spell of the machine hits all alike.

    A turn is long, or a call would gain from following one that runs the same code.
    """
    rounds, number = (1, 1) if quick else (15, 100)
    seconds = [[timeit.timeit(call, number=number) for call in calls] for _ in range(rounds)]
    return np.min(seconds, axis=0) / number


def measure(shape: tuple[int, int, int], quick: bool) -> None:
    rng = np.random.default_rng(0)
    values = rng.standard_normal(shape, np.float32).cumsum(axis=1)
    batch = xr.DataArray(values, dims=["sample", "time", "feature"])
    calls = [
        lambda: np.where(rng.random(shape) < RATE, np.nan, values),
        lambda: batch.tsgap.simulate("mcar", RATE, seed=rng).data,
        *(array_call(values, m, p, rng) for p in PATTERNS for m in ("mcar", "mar", "mnar")),
    ]
    unit, labelled, *others = times_of(calls, quick)
    rows = zip(PATTERNS, np.reshape(others, (-1, 3)) / unit, strict=True)
    print_table(
        f"{shape} float32, against np.where(rng.random(shape) < rate, nan, x) of {1e3 * unit:.2f} "
        "ms",
        ["pattern", "mcar", "mar", "mnar"],
        [
            *([name, *own] for name, own in rows),
            ["the accessor adds", (labelled - others[0]) / unit, "", ""],
        ],
    )


def run(quick: bool) -> None:
    for shape in SHAPES:
        measure(shape, quick)
