"""Patches, transplants and folds, in copies of the array."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.measure import peak_bytes, print_table
from benchmarks.series import copy_time, warm_time

FLAT, DEEP = {"lat": 1.0, "lon": 1.5}, {"lat": 1.0, "lon": 1.5, "time": "3D"}


def _grid(n_days: int, side: int) -> xr.DataArray:
    degrees = np.arange(side) * 0.05
    labels = {"time": pd.date_range("2020", periods=n_days), "lat": degrees, "lon": degrees}
    return xr.DataArray(np.random.default_rng(0).normal(size=(n_days, side, side)), labels)


def _calls(da: xr.DataArray) -> Iterator[tuple[str, int, Callable[[], object]]]:
    simulate, folds = da.tsgap.simulate, da.tsgap.folds
    cloudy = simulate("mcar", 0.4, pattern="patch", patch_size=FLAT, seed=1).data
    yield "patch", 1, lambda: simulate("mcar", 0.3, pattern="patch", patch_size=FLAT)
    yield "patch, also in time", 1, lambda: simulate("mcar", 0.3, pattern="patch", patch_size=DEEP)
    yield "patch, MNAR", 1, lambda: simulate("mnar", 0.3, pattern="patch", patch_size=FLAT)
    yield "patch, fitted", 1, lambda: simulate("mcar", 0.3, pattern="patch", like=cloudy)
    yield "transplant", 1, lambda: simulate("mcar", 0.3, pattern="transplant", like=cloudy)
    yield "one fold of cells", 5, lambda: folds(5)
    yield "one fold of blocks", 5, lambda: folds(5, pattern="block", block_len=3)
    yield "one fold of patches", 5, lambda: folds(5, pattern="patch", patch_size=FLAT)


def _costs(da: xr.DataArray) -> dict[str, tuple[float, float]]:
    copy = copy_time(da)
    return {
        name: (warm_time(call, 3) / runs / copy, peak_bytes(call) / runs / da.nbytes)
        for name, runs, call in _calls(da)
    }


def run(quick: bool) -> None:
    shapes = [(10, 30)] if quick else [(1000, 100), (10, 1000)]
    found = [_costs(_grid(*shape)) for shape in shapes]
    header = [f"{what}, {days:,} days" for days, _ in shapes for what in ("Copies", "Memory")]
    rows = ([name, *(cost for own in found for cost in own[name])] for name in found[0])
    print_table("Patches, transplants and folds", ["Call", *header], rows)
