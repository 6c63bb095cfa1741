"""Series, clocks and schedules that the caller does not name. The truth is known by design."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.impute import KNNImputer

HOURS = pd.date_range("2024", periods=500, freq="h")


def n_missing(data, **reading):
    return int(data.tsgap.describe(**reading).n_missing.sum())


def stacked(key, shift):
    parts = (pd.DataFrame({key: k, "time": HOURS + k * shift, "kwh": 1.5}) for k in range(3))
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("key", ["meter_id", "Station", "subjectID", "id"])
@pytest.mark.parametrize("shift", ["7s", "40D"])
def test_stacked_series_do_not_pass_for_one(key, shift):
    table = stacked(key, pd.Timedelta(shift)).drop(range(100, 110))
    with pytest.raises(ValueError, match=f"3 series.*sample='{key}'"):
        n_missing(table)
    assert n_missing(table, sample=key) == 10
    assert table.tsgap.describe(sample=[]).n_cells.max() >= len(table)


def test_a_replaced_sensor_or_a_rota_leaves_one_series():
    table = pd.DataFrame({"time": HOURS, "sensor_id": np.arange(500) // 200, "level": 1.5})
    table = table.assign(observer_id=np.arange(500) % 3, sensor=np.arange(500) % 7)
    assert n_missing(table.drop(range(50, 60)), target="level") == 10


@pytest.mark.parametrize("name", ["Time (s)", "time_s", "seconds_elapsed", "t"])
def test_a_rising_clock_is_the_time(name):
    table = pd.DataFrame({name: np.arange(3000) / 50, "ax": 1.5}).drop(range(500, 700))
    assert n_missing(table.reset_index(drop=True)) == 200


def test_reaction_times_and_minima_are_measurements():
    rng = np.random.default_rng(0)
    trials = pd.DataFrame({"time_ms": rng.uniform(200, 900, 50), "t": rng.normal(size=50)})
    days = pd.DataFrame({"min": rng.integers(40, 59, 50)}, pd.date_range("2024", periods=50))
    for table in trials, days:
        assert table.tsgap.simulate("mcar", 0.2, seed=0).injected.any().all()


def test_time_runs_within_windows_that_are_labelled_by_their_start():
    values = np.random.default_rng(0).normal(size=(100, 24))
    windows = xr.DataArray(values, {"sample": HOURS[:100]}, ["sample", "step"])
    found, wanted = (
        windows.tsgap.simulate("mcar", 0.2, pattern="block", seed=0, **time).mask
        for time in ({}, {"time": "step"})
    )
    assert found.equals(wanted)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("start", "length", "spread"), [(1200, 100, 15), (420, 150, 30)])
def test_a_watch_that_is_taken_off_each_day_has_gaps(seed, start, length, spread):
    rng, worn = np.random.default_rng(seed), np.ones(22 * 1440, bool)
    for day in range(21):
        first = day * 1440 + int(rng.normal(start, spread))
        worn[first : first + int(rng.normal(length, spread))] = False
    times = pd.date_range("2024", periods=worn.size, freq="min")
    assert n_missing(pd.Series(1.0, times[worn])) == (~worn).sum()


def test_summer_opening_hours_make_no_gaps():
    hours = pd.date_range("2021", "2022-12-31 23:00", freq="h")
    closing = np.where(hours.month.isin(range(5, 10)), 21, 17)
    assert n_missing(pd.Series(1.0, hours[(hours.hour >= 8) & (hours.hour < closing)])) == 0


def visits(rows):
    table = pd.Series(rows).explode().astype(int).rename("week").rename_axis("id").reset_index()
    return n_missing(table.assign(y=1.5), sample="id", time="week")


def test_visits_in_windows_show_just_those_that_were_missed():
    rng = np.random.default_rng(0)
    days = np.array([0, 14, 28, 84, 168]) + rng.integers(-2, 3, (100, 5)) * (np.arange(5) > 0)
    assert visits([np.delete(row, 2 if k < 15 else []) for k, row in enumerate(days)]) == 15


@pytest.mark.parametrize(
    "rows",
    [
        [[0, 4, 8, 12, 24], [0, 2, 6, 12, 24]] * 50,
        [[0, 2, 4, 6, 8]] * 92 + [[0, 2, 4, 6, 8, 24]] * 8,
    ],
    ids=["two arms", "few have reached the last visit"],
)
def test_a_complete_trial_has_no_gaps(rows):
    assert visits(rows) == 0


def test_a_trial_in_an_array_has_no_gaps():
    trial = xr.DataArray(np.ones((30, 5)), {"week": [0, 2, 4, 12, 24]}, ["PatientID", "week"])
    assert n_missing(trial, time="week") == 0


def test_diagnose_does_not_overlook_absent_rows():
    rng = np.random.default_rng(0)
    pulse = pd.Series(rng.normal(size=500), HOURS, name="pulse").mask(np.arange(500) % 50 == 7)
    with pytest.raises(ValueError, match="absent rows"):
        pulse[(HOURS.hour > 5) | (rng.random(500) < 0.3)].tsgap.diagnose()
    assert pulse.drop(HOURS[20:25]).tsgap.diagnose().scenario()["missing_rate"] == 15 / 500


def test_a_trained_imputer_is_not_fitted_anew_in_silence():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), HOURS, ["a", "b"])
    trained, scenarios = KNNImputer().fit(table), [{"mechanism": "mcar", "missing_rate": 0.05}]
    with pytest.raises(ValueError, match=r"already fitted.*transform"):
        table.tsgap.benchmark([trained], scenarios)
    assert table.tsgap.benchmark([trained.transform], scenarios, repeats=1).errors.empty


@pytest.mark.parametrize("times", [np.delete(np.arange(0, 49, 3), 4), np.delete(np.arange(12), 10)])
def test_a_time_that_all_stations_lack_is_no_schedule(times):
    grid = xr.DataArray(np.ones((5, times.size)), {"time": times}, ["station", "time"])
    assert n_missing(grid) == 5


def test_a_few_extra_visits_at_the_end_are_not_due_for_others():
    extras = [[0, 2, 4, 12, 24, 25 + k % 4] for k in range(10)]
    assert visits([[0, 2, 4, 12, 24]] * 180 + [[0, 2, 12, 24]] * 10 + extras) == 10


@pytest.mark.parametrize(("swing", "delay"), [(4, 1.0), (9, 0.5)])
def test_nights_stay_no_gaps_when_each_day_starts_late(swing, delay):
    times, rng = pd.date_range("2021", "2022", freq="15min")[:-1], np.random.default_rng(0)
    days, hours = times.day_of_year - 1, times.hour + times.minute / 60
    half = 6 + swing / 2 * np.sin(2 * np.pi * (days - 80) / 365)
    late, early = rng.exponential(delay, (2, 365))[:, days]
    is_kept = (hours > 12 - half + late) & (hours < 12 + half - early)
    lost = np.count_nonzero((abs(hours - 12) < half) & ~is_kept)
    assert 0.5 * lost < n_missing(pd.Series(1.0, times[is_kept])) <= lost


def test_one_series_stays_one_for_its_example_too():
    table = stacked("site", pd.Timedelta("7s")).assign(
        kwh=lambda own: own.kwh.mask(own.index % 9 == 0)
    )
    sim = table.tsgap.simulate(
        "mcar", 0.1, pattern="empirical", like=table, target="kwh", sample=[], seed=0
    )
    assert sim.rate == pytest.approx(0.1, abs=0.01)


def test_ragged_breaks_are_missing_all_year_and_the_nights_are_not():
    times, rng = pd.date_range("2021", "2022", freq="5min")[:-1], np.random.default_rng(0)
    minutes, is_lost = times.hour * 60 + times.minute, np.zeros(len(times), bool)
    for start in 540, 840:
        first, last = (start + rng.integers(-15, 16, (2, 365)) + [[0], [60]])[
            :, times.day_of_year - 1
        ]
        is_lost |= (minutes >= first) & (minutes < last)
    is_day = (times.hour >= 6) & (times.hour < 18)
    assert n_missing(pd.Series(1.0, times[is_day & ~is_lost])) == is_lost.sum()
