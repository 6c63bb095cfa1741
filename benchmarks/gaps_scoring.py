"""`gaps()` and `score()` beside what one would write in xarray and pandas."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks import series
from benchmarks.measure import print_table
from benchmarks.series import call, warm_time


def gaps_by_hand(da: xr.DataArray) -> pd.DataFrame:
    """From the edges of the gaps, which is several times faster than grouping by a cumsum."""
    missing = da.isnull().transpose("sample", "feature", "time")
    starts = np.nonzero((missing & ~missing.shift(time=1, fill_value=False)).values)
    ends = np.nonzero((missing & ~missing.shift(time=-1, fill_value=False)).values)[-1]
    columns = {dim: da.get_index(dim)[at] for dim, at in zip(missing.dims, starts, strict=True)}
    table = pd.DataFrame(columns).rename(columns={"time": "start"})
    table = table.assign(end=da.get_index("time")[ends], length=ends - starts[-1] + 1)
    return table.assign(duration=table.end - table.start + pd.Timedelta("1h"))


def gaps_by_groupby(da: xr.DataArray) -> pd.DataFrame:
    missing = da.isnull()
    run = (~missing).cumsum("time").where(missing).rename("run").to_series().dropna()
    gaps = run.reset_index().groupby(["sample", "feature", "run"]).time
    table = gaps.agg(start="first", end="last", length="size").reset_index()
    return table.assign(duration=table.end - table.start + pd.Timedelta("1h"))


def score_by_hand(truth: xr.DataArray, filled: xr.DataArray, injected: xr.DataArray) -> xr.Dataset:
    cells = ["sample", "time"]
    error = (filled - truth).where(injected)
    return xr.Dataset(
        {
            "n": injected.sum(cells),
            "n_unfilled": (injected & filled.isnull()).sum(cells),
            "mae": abs(error).mean(cells),
            "rmse": (error**2).mean(cells) ** 0.5,
            "bias": error.mean(cells),
            "correlation": xr.corr(truth.where(injected), filled, cells),
        }
    )


def rows(quick: bool):
    da = series.standard(quick)
    for pattern in ("pointwise", "markov"):
        sim = call(da, "mcar", pattern)()
        filled = sim.data.fillna(da.shift(time=1, fill_value=0))
        xr.testing.assert_allclose(sim.score(filled), score_by_hand(da, filled, sim.injected))
        assert (
            len(sim.data.tsgap.gaps())
            == len(gaps_by_hand(sim.data))
            == len(gaps_by_groupby(sim.data))
        )
        pairs = {
            "gaps, against cumsum and groupby": (
                sim.data.tsgap.gaps,
                partial(gaps_by_groupby, sim.data),
            ),
            "gaps, against shift and nonzero": (
                sim.data.tsgap.gaps,
                partial(gaps_by_hand, sim.data),
            ),
            "score": (partial(sim.score, filled), partial(score_by_hand, da, filled, sim.injected)),
        }
        for name, both in pairs.items():
            ours, idiom = (warm_time(function, 3) for function in both)
            yield [name, pattern, ours * 1e3, idiom * 1e3, idiom / ours]


def run(quick: bool) -> None:
    header = ["call", "gaps", "ms", "by hand ms", "times faster"]
    print_table("Describing and scoring 10 million cells", header, rows(quick))
