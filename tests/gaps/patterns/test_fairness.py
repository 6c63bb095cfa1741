"""No step, series or unit is favoured, and the rate holds when simulations are layered."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import ALL_COMBINATIONS, ar1, options_for, run_lengths

WINDOWED = [{"pattern": "block", "block_len": 12}, {"pattern": "empirical", "like": [1, 2, 12, 30]}]


@pytest.mark.parametrize(("mechanism", "pattern"), ALL_COMBINATIONS)
def test_the_rate_holds_on_top_of_the_same_seed(mechanism, pattern):
    da, options = ar1(150, 400, 2), options_for(mechanism, pattern) | {"seed": 0}
    first = da.tsgap.simulate(mechanism, 0.2, **options)
    assert first.data.tsgap.simulate(mechanism, 0.1, **options).rate == pytest.approx(
        0.1, abs=0.012
    )
    within = da.tsgap.simulate(mechanism, 0.5, where=first.injected, **options)
    assert within.rate == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("options", [*WINDOWED, {"pattern": "block", "block_len": "9h"}])
@pytest.mark.parametrize("axis", ["even", "uneven", "old gaps"])
def test_every_step_is_equally_at_risk(options, axis):
    da = ar1(12000, 48, 1)
    if axis == "uneven":
        da = da.assign_coords(
            time=da.indexes["time"][:24].append(
                pd.date_range("2020-01-02", periods=24, freq="15min")
            )
        )
    if axis == "old gaps" and options["pattern"] == "block":
        da[:, 20:26] = np.nan
    lost = da.tsgap.simulate("mcar", 0.25, seed=0, **options).injected.where(da.notnull())
    np.testing.assert_allclose(lost.mean("sample").dropna("time"), 0.25, rtol=0.1)


def test_the_block_that_is_cut_short_spares_no_step():
    data = xr.DataArray(np.ones(24), dims="time")
    lost = data.tsgap.simulate("mcar", 0.25, pattern="block", block_len=12, repeats=3000, seed=0)
    np.testing.assert_allclose(lost.injected.mean("repeat"), 0.25, rtol=0.1)


@pytest.mark.parametrize("pattern", ["block", "monotone"])
def test_losses_differ_by_chance_unless_even(pattern):
    def losses(**options):
        sim = ar1(300, 100, 1).tsgap.simulate("mcar", 0.2, pattern=pattern, seed=0, **options)
        return sim.injected.sum("time").values

    assert losses().sum() == 6000
    # A binomial count of cells, or of blocks of ten.
    assert losses().std() == pytest.approx({"monotone": 4, "block": 4 * 10**0.5}[pattern], rel=0.2)
    assert set(losses(spread="even").ravel()) == {20}


def test_series_with_old_gaps_lose_the_same_share():
    da = ar1(6000, 60, 1)
    da[::2, :40] = np.nan
    lost = da.tsgap.simulate("mcar", 0.1, pattern="block", seed=0).injected.where(da.notnull())
    np.testing.assert_allclose([lost[::2].mean(), lost[1::2].mean()], 0.1, rtol=0.1)


def test_the_unit_of_a_driver_does_not_matter():
    def mask(scale, **options):
        da = ar1(3, 500, 3) * xr.DataArray([1, scale, 1], dims="feature")
        return da.tsgap.simulate("mar", 0.2, driver=["a", "b"], seed=0, **options).mask

    assert mask(0.1).equals(mask(100))
    assert not mask(0.1, scale_drivers=False).equals(mask(100, scale_drivers=False))


@pytest.mark.parametrize(
    ("pattern", "n_steps"),
    [("monotone", 50), ("attrition", 50), ("pointwise", 1), ("pointwise", 2)],
)
def test_mnar_follows_the_level_of_a_series(pattern, n_steps):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 1)) + 0.2 * rng.normal(size=(2000, n_steps))
    da = xr.DataArray(values, dims=("patient", "time"))
    sim = da.tsgap.simulate("mnar", 0.2, pattern=pattern, mnar_mode="high", seed=0)
    assert da.where(sim.injected).mean() > 0.7


@pytest.mark.parametrize("like", ["own", "data", "table", "Dataset", "lazy"])
def test_empirical_keeps_features_apart(like):
    da = ar1(6, 2000, 2).rename(feature="band")
    gappy = da.copy()
    gappy[:, 10::50, 0] = gappy[:, 500:600, 1] = np.nan
    example = {
        "data": gappy,
        "table": gappy.tsgap.gaps(feature="band"),
        "Dataset": gappy.to_dataset("band"),
        "lazy": gappy.chunk(time=700),
    }
    options = {"pattern": "empirical", "feature": "band", "like": example.get(like), "seed": 0}
    sim = (gappy if like == "own" else da).tsgap.simulate("mcar", 0.2, spread="even", **options)
    assert np.median(run_lengths(sim.injected.sel(band="a"))) == 1
    assert run_lengths(sim.injected.sel(band="a")).max() < 10
    assert np.median(run_lengths(sim.injected.sel(band="b"))) == 100
    np.testing.assert_allclose(sim.injected.mean(["sample", "time"]), 0.2, atol=0.02)


@pytest.mark.parametrize("as_table", [False, True])
def test_empirical_converts_between_sampling_rates(as_table):
    hourly = pd.Series(1.0, pd.date_range("2020", periods=5000, freq="h"))
    daily = pd.Series(1.0, pd.date_range("2020", periods=5000))
    for donor, n_gone, data, length in (hourly, 24, daily, 1), (daily, 1, hourly, 24):
        like = donor.mask((np.arange(5000) >= 48) & (np.arange(5000) < 48 + n_gone))
        like = like.tsgap.gaps() if as_table else like
        sim = data.tsgap.simulate("mcar", 0.1, pattern="empirical", like=like, seed=0)
        assert sim.data.tsgap.gaps().length.median() == length


def test_the_spellings_of_tsgap():
    for alias, name in (
        ("dropout", "monotone"),
        ("Burst", "gilbert_elliott"),
        ("point", "pointwise"),
    ):
        assert ar1(1, 9, 1).tsgap.simulate("mcar", 0.1, pattern=alias).recipe["pattern"] == name


def test_empirical_gaps_do_not_spare_the_cells_beside_old_ones():
    values = np.ones((4000, 48))
    values[:, 10:20] = np.nan
    da = xr.DataArray(values, dims=["series", "time"])
    risk = da.tsgap.simulate("mcar", 0.25, pattern="empirical", seed=0).injected.mean("series")
    assert abs(np.delete(risk.values, slice(10, 20)) - 0.25).max() < 0.025


def with_gaps_of(lengths, n_series):
    row = np.concatenate([np.r_[np.ones(100), np.full(n, np.nan)] for n in lengths])
    return xr.DataArray(np.tile(row, (n_series, 1)), dims=["series", "time"])


def test_short_gaps_that_join_old_ones_add_no_long_gaps():
    da = with_gaps_of([20, 20, 40, 20] * 30, 40)
    sim = da.tsgap.simulate("mcar", 0.1, pattern="empirical", seed=0)
    cells = sim.score(da, by="gap_length").n
    long = float(cells.sel(gap_length=slice(24, None)).sum() / cells.sum())
    assert long == pytest.approx(0.4, abs=0.03)


def test_the_longest_gaps_keep_their_share_beside_old_ones():
    da = with_gaps_of([*[20] * 40, 30, 90], 100)
    lengths = run_lengths(da.tsgap.simulate("mcar", 0.1, pattern="empirical", seed=0).injected)
    # Old gaps cut most of the windows of 90 steps in two.
    assert 0.5 < lengths[lengths > 30].sum() / lengths.sum() / (90 / 920) < 1.1


def test_blocks_favour_no_reading_of_an_irregular_axis():
    seconds = np.random.default_rng(0).exponential(3600, 300).cumsum().round(3)
    times = pd.Timestamp("2020") + pd.to_timedelta(seconds, "s")
    da = xr.DataArray(np.ones((20_000, 300)), {"series": range(20_000), "time": times})
    sim = da.tsgap.simulate("mcar", 0.1, pattern="block", block_len="6h", seed=0)
    np.testing.assert_allclose(sim.injected.mean("series"), 0.1, rtol=0.12)


@pytest.mark.parametrize("rate", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("kind", ["old gap", "pause", "empirical"])
def test_blocks_favour_no_reading_beside_an_old_gap_or_a_pause(kind, rate):
    present = np.arange(220) % 60 < 40
    times = pd.date_range("2020", periods=220, freq="h")
    da = xr.DataArray(np.ones((20_000, 220)), {"series": range(20_000), "time": times})
    da = da.isel(time=present) if kind == "pause" else da.where(present)
    options = {"pattern": "block", "block_len": "10h"}
    options = {"pattern": "empirical", "like": [10]} if kind == "empirical" else options
    risk = da.tsgap.simulate("mcar", rate, seed=0, **options).injected.mean("series")
    np.testing.assert_allclose(risk.sel(time=times[present]), rate, rtol=0.04)


def test_a_strong_mechanism_does_not_spare_series_with_old_gaps():
    da = ar1(2000, 600, 1)
    da[::2, np.arange(600) % 60 >= 25] = np.nan
    sim = da.tsgap.simulate("mnar", 0.2, pattern="block", strength=6, mnar_mode="high", seed=0)
    assert float(sim.injected[::2].sum() / da[::2].count()) == pytest.approx(0.2, rel=0.05)


def campaigns(n_series, n_hours, apart):
    hours = pd.date_range("2020-01-06", periods=n_hours, freq="h")
    times = hours.append(hours + pd.Timedelta(hours=apart))
    return xr.DataArray(np.ones((n_series, times.size)), {"series": range(n_series), "time": times})


@pytest.mark.parametrize("days", [30, 400, 800])
def test_blocks_keep_their_length_and_risk_in_campaigns_far_apart(days):
    da = campaigns(2000, 100, 24 * days)
    gone = da.tsgap.simulate("mcar", 0.2, pattern="block", block_len="10h", seed=0).injected
    assert gone.mean("time").max() < 0.8
    assert 8.5 < run_lengths(gone).mean() < 10
    np.testing.assert_allclose(gone.mean("series"), 0.2, atol=0.04)


@pytest.mark.parametrize("apart", [4063, 4064, 4065])
def test_the_count_is_exact_where_slots_of_time_give_way_to_cells(apart):
    sim = campaigns(200, 32, apart).tsgap.simulate(
        "mcar", 0.5, pattern="block", block_len="1h", seed=0
    )
    assert sim.rate == 0.5


def test_short_blocks_reach_every_reading_of_a_sparse_series():
    minutes = pd.to_timedelta([0, 67, 251, 340, 601, 777], "min")
    series = pd.Series(1.0, pd.Timestamp("2020") + minutes)
    sim = series.tsgap.simulate("mcar", 0.5, pattern="block", block_len="10min", repeats=50, seed=5)
    assert (sim.rate == 0.5).all()
