"""Each feature of a stacked table is due by its own routine."""

import numpy as np
import pandas as pd
import pytest

START = pd.Timestamp("2024-01-01")


def stacked(**minutes):
    parts = [
        pd.DataFrame({"time": START + pd.to_timedelta(own, "min"), "parameter": name, "value": 1.0})
        for name, own in minutes.items()
    ]
    return pd.concat(parts, ignore_index=True)


def test_irregular_tests_are_not_due_whenever_the_pulse_is():
    rng = np.random.default_rng(0)
    pulse = np.delete(np.arange(3000) * 60, np.s_[100:130])
    table = stacked(pulse=pulse, blood=rng.integers(200, 2500, 100).cumsum(), rare=[7, 911, 3005])
    summary = table.tsgap.describe()
    assert summary.n_missing.to_series().to_dict() == {"blood": 0, "pulse": 30, "rare": 0}
    assert summary.step.isnull().to_series().tolist() == [True, False, True]
    assert table.tsgap.gaps()[["parameter", "length"]].to_numpy().tolist() == [["pulse", 30]]
    assert not table.tsgap.describe(freq=False).n_missing.any()


def test_a_regular_feature_keeps_its_gaps_among_irregular_ones():
    rng = np.random.default_rng(1)
    pulse = np.delete(np.arange(200) * 60, np.s_[50:55])
    table = stacked(pulse=pulse, events=rng.integers(1, 300, 2000).cumsum())
    (gap,) = table.tsgap.gaps().itertuples()
    assert (gap.parameter, gap.length, gap.start) == ("pulse", 5, START + pd.Timedelta("50h"))


@pytest.mark.parametrize("jitter", [0, 3])
def test_a_few_rows_on_the_common_clock_keep_its_step(jitter):
    rng = np.random.default_rng(2)
    hours = np.arange(500) * 60 + rng.uniform(-jitter, jitter, 500)
    table = stacked(pulse=hours, thin=hours[[0, 5, 9, 16]], odd=[0, 95, 1234.5, 3333])
    missing = table.tsgap.describe().n_missing.to_series()
    assert missing.to_dict() == {"odd": 0, "pulse": 0, "thin": 13}


def test_a_parameter_has_one_rate_whatever_else_the_ward_records(real_data):
    frame = pd.read_csv(real_data / "series" / "physionet2012_seta_first200.csv.gz")
    frame["Time"] = pd.to_timedelta(frame.Time + ":00")
    frame = frame.drop_duplicates(["RecordID", "Time", "Parameter"])
    together = frame.tsgap.describe(sample="RecordID")
    for name in "GCS", "HR", "Temp", "Creatinine", "FiO2":
        alone = frame[frame.Parameter == name].tsgap.describe(sample="RecordID")
        assert together.rate.sel(Parameter=name).item() == alone.rate.item()


def test_a_new_feature_shares_the_calendar_whatever_else_is_in_the_table():
    hours = pd.date_range(START, periods=2400, freq="h")
    office = np.flatnonzero((hours.day_of_week < 5) & (hours.hour >= 8) & (hours.hour < 18)) * 60
    table = stacked(old=office, new=office[-35:], odd=[3, 77, 900])
    assert not table.tsgap.describe().n_missing.any()


def test_gaps_are_imitated_in_their_own_features_step():
    days = np.delete(np.arange(120), np.r_[10:13, 30:33, 60:63]) * 1440
    example = stacked(pulse=np.delete(np.arange(3000), [100, 500]) * 60, blood=days)
    wide = pd.DataFrame({"blood": 1.0}, pd.date_range(START, periods=2000))
    gappy = wide.tsgap.simulate("mcar", 0.1, pattern="empirical", like=example, seed=0).data
    assert gappy.tsgap.gaps()["length"].median() == 3
    complete = stacked(pulse=np.arange(3000) * 60, blood=np.arange(2000) * 1440)
    for like in example, example.tsgap.gaps():
        gaps = complete.tsgap.simulate(
            "mcar", 0.1, pattern="empirical", like=like, seed=0
        ).data.tsgap.gaps()
        assert gaps.groupby("parameter")["length"].median().to_dict() == {"blood": 3, "pulse": 1}
