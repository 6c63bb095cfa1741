"""Rankings over stations that differ in their level and in the length of their records."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.impute import SimpleImputer

POINTS = {"points": {"mechanism": "mcar", "missing_rate": 0.2}}


def records():
    rng, hours = np.random.default_rng(0), pd.date_range("2024", periods=1500, freq="h")
    parts = [
        pd.DataFrame({"time": hours[-n:], "station": name, "temp": rng.normal(level, 1, n)})
        for name, level, n in [("old", 0, 1500), ("new", 50, 100), ("newer", 100, 60)]
    ]
    return pd.concat(parts, ignore_index=True)


def test_a_transformer_gets_each_station_as_a_column_however_short_its_record():
    result = records().tsgap.benchmark(["mean", SimpleImputer()], POINTS, sample="station", seed=0)
    np.testing.assert_allclose(*result.scores["rmse"].transpose("imputer", ...))


def test_series_without_common_times_are_not_handed_over_as_one():
    table = pd.DataFrame({"time": np.arange(12_000.0), "stay": np.arange(12_000) // 12, "x": 1.0})
    with pytest.warns(UserWarning, match="hardly any times in common"):
        table.tsgap.benchmark([SimpleImputer()], POINTS, sample="stay", repeats=1)


def test_the_stations_levels_do_not_change_a_pooled_ranking():
    noise = np.random.default_rng(0).normal(size=(2, 3, 400))
    dims = "station", "time"
    data = xr.Dataset({"pressure": (dims, noise[0].cumsum(axis=1)), "wind": (dims, noise[1])})
    higher = data.assign(pressure=data["pressure"] - xr.DataArray([0, 80, 200], dims="station"))
    rankings = (
        own.tsgap.benchmark(["mean", "linear"], POINTS, seed=0).ranking(pool="feature")
        for own in (data, higher)
    )
    pd.testing.assert_frame_equal(*rankings)


def test_a_statistic_by_station_and_month():
    def means(table):
        return table.groupby(["station", table["time"].dt.month])["temp"].mean()

    result = records().tsgap.benchmark(["mean"], POINTS, sample="station", statistics=[means])
    np.testing.assert_allclose(result.truths["means"], means(records()))
    assert len(result.ranking("means")) == len(means(records()))


def test_an_imputer_that_fills_nothing_is_in_no_table():
    imputers = {"idle": lambda x: x, "last": "last"}
    result = records().tsgap.benchmark(imputers, POINTS, sample="station", seed=0)
    assert (result.table()["points"] == "--").to_dict() == {"idle": True, "last": False}
    assert result.differences()["difference"].sel(imputer="idle").isnull().all()
