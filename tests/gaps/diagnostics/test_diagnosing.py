import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter
from scipy.stats import mannwhitneyu

TIMES = pd.date_range("2021", periods=9000, freq="h", name="time")


def weather(seed):
    noise = np.random.default_rng(seed).normal(size=(4, len(TIMES)))
    x, slow, fast, wet = (
        lfilter([1], [1, -rho], own) for rho, own in zip([0.9, 0.995, 0.9, 0.9], noise, strict=True)
    )
    daily = 3 * np.sin(np.arange(len(TIMES)) / 24 * 2 * np.pi)
    return pd.DataFrame(
        {"x": x, "slow": slow, "fast": fast + daily, "rain": (wet - 4).clip(0)}, TIMES
    )


def auc(missing, driver):
    known = driver.notna()
    pairs = driver[known & missing], driver[known & ~missing]
    return mannwhitneyu(*pairs).statistic / len(pairs[0]) / len(pairs[1])


def test_long_gaps_in_smooth_data_do_not_pass_for_a_cause():
    tables = []
    for seed in range(90):
        options = {"pattern": "empirical", "like": [1] * 50 + [5] * 9 + [200], "target": "x"}
        gappy = (
            weather(seed)
            .tsgap.simulate("mcar", [0.003, 0.05, 0.2][seed % 3], **options, seed=seed)
            .data
        )
        tables.append(gappy.tsgap.diagnose().table)
    assert (pd.concat(tables)["p_value"] < 0.05).mean() <= 0.07
    assert np.mean([(table["p_adjusted"] < 0.05).any() for table in tables]) <= 0.07


def test_the_driver_is_found_in_every_container_and_simulated_again():
    options = {"pattern": "block", "block_len": 6, "target": "x", "direction": "negative"}
    gappy = weather(0).tsgap.simulate("mar", 0.15, driver="fast", **options, seed=0).data
    table, ds = gappy.tsgap.diagnose().table, gappy.to_xarray()
    assert table.loc[("x", "fast"), "auc"] == pytest.approx(auc(gappy["x"].isna(), gappy["fast"]))
    assert table.loc["x"].index.tolist() == ["slow", "fast", "rain", "hour", "weekday", "season"]
    assert table["p_adjusted"].min() == pytest.approx(6 * table["p_value"].min())
    long = gappy.rename_axis(columns="variable").stack().rename("value")
    for data in ds.chunk(time=5000), ds.to_dataarray("feature"), long:
        pd.testing.assert_frame_equal(data.tsgap.diagnose().table.sort_index(), table.sort_index())
    for data in gappy, ds.to_dataarray("feature"):
        scenario = data.tsgap.diagnose().scenario()
        assert (scenario["driver"], scenario["direction"]) == ("fast", "negative")
        assert data.tsgap.simulate(**scenario, seed=1).rate == pytest.approx(0.15, abs=1e-3)


def test_gaps_around_midnight_and_gaps_without_a_cause():
    data = weather(1)[["x"]]
    chances = np.where((TIMES.hour + 2) % 24 < 4, 0.4, 0.05)
    gappy = data.where(np.random.default_rng(0).random(len(TIMES))[:, None] > chances[:, None])
    cells = gappy.tsgap.simulate(**gappy.tsgap.diagnose().scenario("x"), seed=0).injected["x"]
    by_hour = cells.groupby(TIMES.hour).mean()
    assert by_hour[[23, 0]].mean() > 2 * by_hour[[11, 12]].mean()
    by_chance = data.tsgap.simulate("mcar", 0.1, seed=0).data.tsgap.diagnose()
    assert by_chance.scenario()["mechanism"] == "mcar" and "0 of 3" in repr(by_chance)


@pytest.mark.parametrize(
    ("name", "reading", "target", "driver", "direction", "n_due"),
    [
        ("nyc_asos_2013_hourly", {"sample": "origin"}, "pressure", "humid", "positive", 3 * 8730),
        ("flux_DE-Tha_1998", {}, "NEE", "Ustar", "negative", 365 * 48),
    ],
)
def test_real_causes(real_data, name, reading, target, driver, direction, n_due):
    df = pd.read_csv(real_data / "series" / f"{name}.csv.gz")
    scenario = df.tsgap.diagnose(target=target, **reading).scenario(target)
    assert (scenario["driver"], scenario["direction"]) == (driver, direction)
    sim, missing = df.tsgap.simulate(**scenario, seed=1), df[target].isna()
    # The real rate also counts the hours without a row.
    assert sim.rate == pytest.approx(1 - (~missing).sum() / n_due, abs=1e-3)
    ours = auc(sim.injected[target][~missing], df[driver][~missing])
    assert ours == pytest.approx(auc(missing, df[driver]), abs=0.05)
    alone = df.assign(**{target: np.where(sim.injected[target], np.nan, 1)})
    lengths = (one.tsgap.gaps(target=target, **reading)["length"] for one in (df, alone))
    assert np.allclose(*(own.quantile([0.5, 0.75]) for own in lengths), atol=1)


def test_refusals():
    with pytest.raises(ValueError, match="nothing to diagnose"):
        weather(0).tsgap.diagnose()
    found = weather(0).tsgap.simulate("mcar", 0.1, target="x").data.tsgap.diagnose(driver="slow")
    assert len(found.table) == 1
    for arguments, message in (["slow"], "target with gaps"), (["x", "fast"], "driver of 'x'"):
        with pytest.raises(ValueError, match=message):
            found.scenario(*arguments)


def test_clouds_over_many_short_series_do_not_pass_for_a_season():
    grid = xr.DataArray(
        np.ones((120, 6, 6)),
        {"time": pd.date_range("2000", periods=120, freq="MS")},
        ["time", "y", "x"],
    )
    options = {"pattern": "patch", "patch_size": {"y": 9, "x": 9}}
    gappy = (grid.tsgap.simulate("mcar", 0.3, **options, seed=seed).data for seed in range(40))
    assert np.mean([one.tsgap.diagnose().table["p_value"].item() < 0.05 for one in gappy]) <= 0.075


def test_without_any_driver_the_scenario_is_mcar():
    assert pd.Series([1, np.nan, 3]).tsgap.diagnose().scenario()["mechanism"] == "mcar"


def test_a_striking_but_unproven_cause_is_named():
    days = pd.date_range("2020", periods=730)
    in_winter = (days.month <= 2) & (np.random.default_rng(0).random(730) < 0.7)
    found = pd.Series(1.0, days).mask(in_winter).tsgap.diagnose()
    with pytest.warns(UserWarning, match="pass driver='season'"):
        assert found.scenario()["mechanism"] == "mcar"
    assert found.scenario(driver="season")["mechanism"] == "mar"


@pytest.mark.filterwarnings("error")
def test_one_outage_names_no_cause():
    flow = pd.Series(1.0, pd.date_range("2020", periods=730))
    flow.iloc[300:310] = np.nan
    assert flow.tsgap.diagnose().scenario()["mechanism"] == "mcar"


@pytest.mark.parametrize("sector", [0, 90])
def test_a_sector_of_the_wind_is_found_and_imitated_on_any_side(sector):
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"flux": rng.normal(size=4000), "wind_dir": rng.uniform(0, 360, 4000)})
    near = np.cos(np.radians(df["wind_dir"] - sector)) > 0.5
    df["flux"] = df["flux"].mask(rng.random(4000) < 0.05 + 0.2 * near)
    found = df.tsgap.diagnose()
    assert found.table.loc[("flux", "wind_dir"), "p_adjusted"] < 1e-4
    removed = df.tsgap.simulate(**found.scenario(), seed=0).injected["flux"]
    assert removed[near].mean() > 2 * removed[~near].mean()


def test_gaps_that_took_every_rainy_hour_are_not_called_mcar():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"temp": rng.normal(size=2000), "rain": rng.normal(-1, 1, 2000).clip(0)})
    with pytest.raises(ValueError, match="most at risk"):
        df.assign(temp=df["temp"].where(df["rain"] == 0)).tsgap.diagnose().scenario()


def test_a_direction_in_a_tree_gives_a_scenario():
    rng = np.random.default_rng(0)
    wind = rng.uniform(0, 360, 3000)
    flux = np.where(rng.random(3000) < 0.05 + 0.2 * (wind < 90), np.nan, 1.0)
    site = xr.Dataset({"flux": ("time", flux), "wind_dir": ("time", wind)})
    tree = xr.DataTree.from_dict({"site": site})
    sim = tree.tsgap.simulate(**tree.tsgap.diagnose().scenario(), seed=0)
    removed = sim.injected["site/flux"].values
    assert removed[wind < 90].mean() > 1.5 * removed[wind >= 90].mean()


@pytest.mark.parametrize(
    ("due", "driver", "waves"),
    [
        (TIMES.hour % 12 < 2, "hour", 2),
        (TIMES.hour % 6 > 2, "hour", 4),
        (TIMES.day_of_week > 4, "weekday", 1),
    ],
)
def test_gaps_by_a_timetable_are_not_blamed_on_the_weather(due, driver, waves):
    table = weather(0)
    table.loc[due & (np.random.default_rng(0).random(len(TIMES)) < 0.3), "x"] = np.nan
    found = table.tsgap.diagnose()
    assert found.table.loc[("x", driver), "waves"] == waves
    injected = table.tsgap.simulate(**found.scenario(), seed=0).injected["x"]
    assert due[injected].mean() > 0.7


def test_a_sensor_that_fails_in_heat_and_in_cold():
    table = weather(0)
    extreme = abs(table["fast"].rank(pct=True) - 0.5) > 0.4
    table.loc[extreme & (np.random.default_rng(0).random(len(TIMES)) < 0.3), "x"] = np.nan
    found = table.tsgap.diagnose()
    row = found.table.loc[("x", "fast")]
    folded = abs(table["fast"].rank() - (len(table) + 1) / 2)
    assert row["auc"] == pytest.approx(auc(table["x"].isna(), folded), abs=1e-4)
    assert row["waves"] == 2
    assert extreme[table.tsgap.simulate(**found.scenario(), seed=0).injected["x"]].mean() > 0.7


@pytest.mark.parametrize("by_own_climate", [False, True])
def test_a_scenario_puts_the_gaps_at_the_stations_that_have_them(by_own_climate):
    data = xr.concat([weather(seed)[["x", "fast"]].to_xarray() for seed in range(3)], "station")
    warmth = data["fast"] + xr.DataArray([-4, 0, 4], dims="station")
    cold = data["fast"] < -3 if by_own_climate else warmth < -5
    lost = cold & (np.random.default_rng(0).random(cold.shape) < 0.3)
    data = data.assign(fast=warmth, x=data["x"].where(~lost))
    sim = data.tsgap.simulate(**data.tsgap.diagnose().scenario(), seed=0)
    np.testing.assert_allclose(sim.injected["x"].mean("time"), lost.mean("time"), atol=0.02)


@pytest.mark.parametrize("as_table", [False, True])
def test_both_ends_are_those_of_each_station(as_table):
    rng = np.random.default_rng(0)
    z = xr.DataArray(rng.normal(size=(3, 6000)), {"station": list("abc"), "time": TIMES[:6000]})
    lost = (abs(z) > 1.5) & (rng.random(z.shape) < 0.3)
    data = xr.Dataset(
        {"x": (0 * z + rng.random(z.shape)).where(~lost), "t": np.exp(z + np.c_[[-4, 0, 4]])}
    )
    data = data.to_dataframe() if as_table else data
    injected = data.tsgap.simulate(**data.tsgap.diagnose().scenario(), seed=0).injected["x"]
    injected = injected.to_xarray() if as_table else injected
    np.testing.assert_allclose(
        (injected & (z < 0)).sum("time") / injected.sum("time"), 0.5, atol=0.1
    )


def test_both_ends_are_reached_most_where_the_driver_varies_most():
    rng = np.random.default_rng(0)
    z = xr.DataArray(rng.normal(size=(3, 3000)) * np.c_[[0.6, 1, 2]], dims=("station", "time"))
    lost = (abs(z) > 1.5) & (rng.random(z.shape) < 0.3)
    data = xr.Dataset({"x": z.copy(data=rng.random(z.shape)).where(~lost), "t": z})
    injected = data.tsgap.simulate(**data.tsgap.diagnose().scenario(), seed=0).injected["x"]
    np.testing.assert_allclose(injected.mean("time"), lost.mean("time"), atol=0.03)


def test_a_column_called_weekday_is_the_users_own():
    table = weather(0).rename(columns={"fast": "weekday"})
    table.loc[table["weekday"] > 5, "x"] = np.nan
    assert table.tsgap.diagnose(driver="weekday").table["auc"].item() > 0.99


def test_an_unknown_driver_is_called_a_driver():
    with pytest.raises(ValueError, match="in driver: 'lat'"):
        weather(0).tsgap.diagnose(driver="lat")
