"""Patients who keep a schedule or drop out, and meters that rest at night or start late."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import mannwhitneyu

KEYS = {"sample": "id", "time": "visit"}
YEAR = pd.date_range("2023", "2024", freq="15min", tz="Europe/Berlin", inclusive="left")


def trial(visits, n=200):
    table = pd.DataFrame({"id": np.repeat(range(n), len(visits)), "visit": np.tile(visits, n)})
    return table.assign(y=np.random.default_rng(0).normal(size=len(table)))


@pytest.mark.parametrize("weeks", [[0, 2, 4, 8, 12, 24, 36, 52], [0, 6, 12, 24], [0, 1, 2, 4, 8]])
@pytest.mark.parametrize("as_dates", [False, True])
def test_only_scheduled_visits_are_missed(weeks, as_dates):
    table = trial(weeks)
    if as_dates:
        table["visit"] = pd.Timestamp("2022") + pd.to_timedelta(7 * table.visit + table.id, "D")
    assert table.tsgap.describe(**KEYS).n_missing.item() == 0
    gaps = table.drop([1, 2]).tsgap.gaps(**KEYS)
    assert gaps[["length", "start", "end"]].values.tolist() == [[2, *table.visit[1:3]]]


def test_a_year_that_all_lack_is_still_missing():
    assert trial([2016, 2017, 2018, 2019, 2021, 2022]).tsgap.describe(**KEYS).n_missing == 200


@pytest.mark.parametrize(
    ("days", "window"), [([0, 14, 28, 56, 84, 168, 252, 364], 3), (range(0, 700, 91), 14)]
)
def test_visit_windows_make_no_gaps(days, window):
    table, rng = trial(list(days)), np.random.default_rng(0)
    offsets = rng.integers(0, 400, 200)[table.id] + rng.integers(-window, window + 1, len(table))
    table["visit"] = pd.Timestamp("2022") + pd.to_timedelta(table.visit + offsets, "D")
    assert table.tsgap.describe(**KEYS).n_missing.item() == 0


def dropouts(seed, is_selective):
    table, rng = trial(range(8)), np.random.default_rng(seed)
    severity, leaves = rng.normal(size=(2, 200))
    table["marker"] = severity[table.id] + rng.normal(0, 0.3, len(table))
    is_gone = ((severity if is_selective else leaves) > 0.5)[table.id]
    return table.assign(
        y=table.y.mask(is_gone & (table.visit >= rng.integers(2, 7, 200)[table.id]))
    )


def test_selective_dropout_is_found_and_imitated():
    table = dropouts(0, True)
    found, gone = table.tsgap.diagnose(**KEYS), table.y.isna()
    pairs = mannwhitneyu(table.marker[gone], table.marker[~gone]).statistic
    assert found.table.auc.item() == pytest.approx(pairs / gone.sum() / (~gone).sum())
    assert found.table.p_adjusted.item() < 1e-4
    scenario = found.scenario()
    assert (scenario["pattern"], scenario["driver"]) == ("attrition", "marker")


def test_dropout_by_chance_is_seldom_a_finding():
    tables = (dropouts(seed, False).tsgap.diagnose(**KEYS).table for seed in range(40))
    assert sum(table.p_adjusted.item() < 0.05 for table in tables) <= 4


def test_a_static_feature_is_scaled_by_its_spread_between_patients():
    table = trial(range(8)).assign(age=lambda own: 40.5 + own.id % 30)
    table["age"] += np.random.default_rng(0).normal(size=200)[table.id]
    fill = {"off": lambda gappy: gappy.fillna(table.assign(age=table.age + table.age.std()))}
    scenario = {"mechanism": "mcar", "missing_rate": 0.2}
    result = table.tsgap.benchmark(fill, [scenario], seed=0, progress=False, **KEYS)
    assert result.ranking("mae", pool="feature")["mae"].item() == pytest.approx(0.5, abs=0.01)


def test_nights_may_follow_the_season():
    daylight = 12 - 4 * np.cos(2 * np.pi * (YEAR.day_of_year + 10) / 365)
    power = pd.Series(1.0, YEAR)[abs(YEAR.hour + YEAR.minute / 60 - 12.5) < daylight / 2]
    assert power.tsgap.describe().rate.item() < 0.002
    outage = power["2023-06-10":"2023-06-19"].index
    assert power.drop(outage).tsgap.gaps().length.max() == pytest.approx(len(outage), rel=0.03)


def test_the_time_before_a_meter_was_installed_is_no_outage():
    rng = np.random.default_rng(0)
    load = pd.Series(rng.normal(size=len(YEAR)), YEAR).mask(rng.random(len(YEAR)) < 0.01)
    load[:"2023-05"] = np.nan
    sim = load.tsgap.simulate("mcar", 0.1, pattern="empirical", seed=0)
    assert pd.Series(1.0, YEAR).mask(sim.injected).tsgap.gaps().length.max() < 10
    scenario = load.tsgap.diagnose().scenario()
    assert scenario["mechanism"] == "mcar"
    assert scenario["missing_rate"] == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("start", [0, 5000, 20_000])
def test_one_outage_proves_no_season(start):
    load = pd.Series(np.random.default_rng(0).normal(size=len(YEAR)), YEAR)
    load.iloc[start : start + 12_000] = np.nan
    assert (load.tsgap.diagnose().table.p_adjusted > 0.05).all()


@pytest.mark.parametrize(
    ("times", "n_missing"),
    [
        ([*range(2005, 2020), 2021], 200),
        ([2016, 2017, 2018, 2019, 2021], 200),
        ([2016, 2018, 2019, 2021], 400),
        ([0, 7, 14, 21, 28, 90], 0),
        ([-2, 0, 1, 2, 4, 8], 0),
    ],
)
def test_one_long_wait_is_an_outage_and_several_are_a_schedule(times, n_missing):
    assert trial(times).tsgap.describe(**KEYS).n_missing == n_missing


def test_an_unscheduled_visit_changes_nothing():
    table = pd.concat([trial([0, 2, 4, 12, 24]), trial([13], n=1)], ignore_index=True)
    assert table.tsgap.describe(**KEYS).n_missing == 0
    assert table.drop(3).tsgap.gaps(**KEYS).start.tolist() == [12]


@pytest.mark.parametrize("hours", [(12, 14), (10, 17)])
def test_a_daily_fault_is_no_twilight(hours):
    due = YEAR[(YEAR.hour >= 8) & (YEAR.hour < 17)]
    lost = (due.month == 6) & (due.hour >= hours[0]) & (due.hour < hours[1])
    assert pd.Series(1.0, due[~lost]).tsgap.describe().n_missing == lost.sum()


def test_long_dropouts_count_beside_a_few_skipped_days():
    table, rng = trial(range(180)), np.random.default_rng(0)
    gone = (table.visit >= rng.integers(20, 400, 200)[table.id]) | (rng.random(len(table)) < 0.001)
    gappy = table.assign(x=rng.random(len(table)), y=table.y.mask(gone))
    assert gappy.tsgap.diagnose(**KEYS).scenario()["missing_rate"] == gone.mean()


def test_pixels_under_one_cloud_are_no_panel():
    rng, findings = np.random.default_rng(0), 0
    slope = np.linspace(0, 5, 24)[:, None, None] + 0.3 * rng.normal(size=(24, 24, 12))
    grid = xr.Dataset(dict.fromkeys("xy", (("lat", "lon", "time"), slope)))
    patches = {"pattern": "patch", "patch_size": {"lat": 10, "lon": 10, "time": 3}, "target": "y"}
    for seed in range(10):
        gappy = grid.tsgap.simulate("mcar", 0.3, seed=seed, **patches).data
        findings += gappy.tsgap.diagnose().table.p_adjusted.item() < 0.05
    assert findings <= 2


def test_dropout_is_found_among_patients_in_order_of_severity():
    table = dropouts(0, True)
    table["id"] = table.groupby("id").marker.transform("mean").rank(method="dense").astype(int)
    assert table.tsgap.diagnose(**KEYS).table.p_adjusted.item() < 0.01
