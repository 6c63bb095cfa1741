"""The gap table and the summary, against brute force."""

from itertools import groupby

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import ar1

HOUR = pd.Timedelta("1h")


def brute_force_gaps(da):
    """For hourly data with no absent timestamp."""
    rows = []
    for (sample, feature), series in da.to_series().groupby(["sample", "feature"]):
        times = series.index.get_level_values("time")
        for missing, run in groupby(zip(series.isna(), times, strict=True), lambda cell: cell[0]):
            run = [time for _, time in run]
            if missing and series.notna().any():
                rows.append((sample, feature, run[0], run[-1], len(run), len(run) * HOUR))
    return pd.DataFrame(rows, columns=["sample", "feature", "start", "end", "length", "duration"])


def assert_same_gaps(found, expected):
    found = found.sort_values(["sample", "feature", "start"], ignore_index=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


@pytest.fixture(params=range(4))
def pair(request):
    """Data with absent timestamps, and the same with NaN in their place."""
    full = ar1(4, 60, 3, seed=request.param, nan=0.35)
    full[1, :, 2] = np.nan
    absent = np.random.default_rng(request.param).choice(np.arange(1, 59), 5 * request.param, False)
    full[:, absent] = np.nan
    return full.drop_isel(time=absent), full


def test_gaps_in_every_container(pair):
    da, full = pair
    expected, ds = brute_force_gaps(full), da.to_dataset("feature")
    for obj in (da, da.T[:, ::-1], ds, ds.to_dataframe().sample(frac=1, random_state=0)):
        assert_same_gaps(obj.tsgap.gaps(), expected)
    assert set(da.tsgap.gaps(target="b").feature) == {"b"}


def test_describe_in_every_container(pair):
    da, full = pair
    lengths = brute_force_gaps(full).groupby("feature").length
    missing = full.isnull().where(full.notnull().any("time"))
    given = missing.rename(feature="given")
    cells = ["sample", "time"]
    co_missing = (missing * given).sum(cells) / (missing.notnull() * given).sum(cells)
    for obj in (da, da.to_dataset("feature"), da.to_dataset("feature").to_dataframe()):
        summary = obj.tsgap.describe()
        np.testing.assert_allclose(summary.rate, missing.mean(cells))
        np.testing.assert_array_equal(summary.n_gaps, lengths.size())
        np.testing.assert_allclose(summary.length.sel(quantile=0.9), lengths.quantile(0.9))
        np.testing.assert_allclose(summary.co_missing, co_missing)
    assert da[..., 0].tsgap.describe().n_gaps == lengths.size()["a"]


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2021", periods=365),
        pd.date_range("2021", periods=365, tz="Europe/Berlin"),
        pd.date_range("1990", periods=365, freq="MS"),
        pd.date_range("1990", periods=365, freq="ME"),
        pd.date_range("1700", periods=365, freq="YS"),
        pd.period_range("1990", periods=365, freq="M"),
        pd.timedelta_range("0s", periods=365, freq="10ms"),
        pd.Index(np.arange(365, dtype="uint32") * 5),
        xr.date_range("1000", periods=365, freq="5YS", calendar="360_day", use_cftime=True),
        pd.Index(np.arange(365) * 0.5),
        xr.date_range("2021", periods=365, calendar="noleap", use_cftime=True),
        xr.date_range("1990", periods=365, freq="MS", calendar="noleap", use_cftime=True),
    ],
)
def test_a_long_absent_stretch_is_one_gap(times):
    da = xr.DataArray(np.ones(365), {"time": times}).drop_isel(time=range(90, 334))
    (gap,) = da.tsgap.gaps().itertuples()
    assert (gap.start, gap.end, gap.length) == (times[90], times[333], 244)
    edges = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    assert gap.duration == edges[334] - edges[90]


def test_clock_jitter_does_not_hide_absent_rows():
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(0, 20, 200), "s")
    times = (pd.date_range("2021", periods=200, freq="10min") + jitter).delete(range(50, 57))
    assert pd.Series(1.0, times).tsgap.gaps().length.tolist() == [7]


def test_an_irregular_axis_has_no_absent_rows():
    times = pd.to_timedelta([0, 7, 9, 31, 44, 45, 100, 117], "min")
    (gap,) = pd.Series([1, 1, None, None, 1, 1, 1, 1], times).tsgap.gaps().itertuples()
    assert (gap.start, gap.end, gap.length, gap.duration) == (
        times[2],
        times[3],
        2,
        times[4] - times[2],
    )


@pytest.mark.parametrize("da", [ar1(2, 5, 2), ar1(2, 0, 2), ar1(0, 5, 2), ar1(2, 1, 2) * np.nan])
def test_data_without_gaps(da):
    table = da.tsgap.gaps()
    assert table.empty
    assert list(table.columns) == ["sample", "feature", "start", "end", "length", "duration"]
    assert da.tsgap.describe().n_gaps.values.tolist() == [0, 0]


def test_each_series_of_a_table_has_its_own_step():
    clocks = {"fast": "10min", "slow": "h"}
    parts = {
        name: pd.Series(1.0, pd.date_range("2021", periods=50, freq=step).delete([20, 21]))
        for name, step in clocks.items()
    }
    series = pd.concat(parts, names=["site", "time"])
    table = series.tsgap.gaps()
    assert table.length.tolist() == [2, 2]
    assert table.duration.tolist() == [HOUR / 3, 2 * HOUR]
    with pytest.raises(ValueError, match="differ in their time steps"):
        series.tsgap.simulate("mcar", 0.2, pattern="markov", burst_len="6h")


def test_a_gap_table_keeps_its_step_through_csv(tmp_path):
    hourly = pd.Series(1.0, pd.date_range("2021", periods=900, freq="h").delete(slice(96, 144)))
    hourly.tsgap.gaps().to_csv(tmp_path / "gaps.csv", index=False)
    daily, like = (
        pd.Series(1.0, pd.date_range("2021", periods=400)),
        pd.read_csv(tmp_path / "gaps.csv"),
    )
    sim = daily.tsgap.simulate("mcar", 0.1, pattern="empirical", like=like, seed=0)
    assert sim.data.tsgap.gaps()["length"].median() == 2
