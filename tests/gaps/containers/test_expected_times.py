"""When a reading was due, on axes as they really come. The oracle is the axis before rows went."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import run_lengths


def ones(times):
    return pd.Series(1.0, times)


def only(times, keep):
    return times[keep(times)]


DAYS, HOURS = pd.date_range("1991", "2020-12-31"), pd.date_range("2021", periods=9000, freq="h")
MINUTES = pd.date_range("2021-03", periods=60000, freq="5min", tz="America/New_York")
NOLEAP = xr.date_range("1991", periods=3650, calendar="noleap", use_cftime=True)
CALENDARS = {
    "business days": pd.bdate_range("2020", periods=500),
    "three working weeks": pd.bdate_range("2024-01-01", periods=15),
    "summers": only(DAYS, lambda t: t.month.isin([6, 7, 8])),
    "growing seasons": only(
        DAYS, lambda t: (t.month * 100 + t.day > 414) & (t.month * 100 + t.day < 921)
    ),
    "monthly summers": only(
        pd.date_range("1991", "2020", freq="MS"), lambda t: t.month.isin([6, 7, 8])
    ),
    "14th and 28th": only(DAYS[:2000], lambda t: t.day.isin([14, 28])),
    "15th and last": pd.date_range("2000", periods=120, freq="SME"),
    "dekads": only(DAYS[:2000], lambda t: t.day.isin([1, 11, 21])),
    "eight-day composites": only(DAYS[:3000], lambda t: t.day_of_year % 8 == 1),
    "three days a week": only(DAYS[:700], lambda t: t.day_of_week.isin([0, 2, 4])),
    "daylight": only(HOURS, lambda t: (t.hour >= 6) & (t.hour <= 18)),
    "three fixed hours": only(HOURS, lambda t: t.hour.isin([7, 14, 21])),
    "market hours": only(
        MINUTES, lambda t: (t.day_of_week < 5) & (t.hour * 60 + t.minute >= 570) & (t.hour < 16)
    ),
    "zoned business days": pd.bdate_range("2020", periods=500, tz="Europe/Berlin"),
    "business month ends": pd.date_range("2000", periods=120, freq="BME"),
    "no leap days": only(DAYS, lambda t: (t.month != 2) | (t.day != 29)),
    "cftime winters": only(NOLEAP, lambda t: np.isin(t.month, [12, 1, 2])),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_a_complete_calendar_has_no_gap(name):
    assert ones(CALENDARS[name]).tsgap.describe().n_missing == 0


@pytest.mark.parametrize("name", [n for n in CALENDARS if n != "three working weeks"])
def test_absent_rows_count_in_the_slots_of_the_calendar(name):
    times = CALENDARS[name]
    (gap,) = ones(times.delete(range(40, 48))).tsgap.gaps().itertuples()
    assert gap.length == 8
    if name not in ("business month ends", "eight-day composites"):  # These pass for even steps.
        assert (gap.start, gap.end) == (times[40], times[47])


def test_summers_are_imitated_by_their_own_gap():
    data = ones(CALENDARS["summers"])
    data.iloc[100] = np.nan
    assert data.tsgap.describe().n_missing == 1
    sim = data.tsgap.simulate("mcar", 0.05, pattern="empirical", seed=0)
    assert set(run_lengths(xr.DataArray(sim.injected.to_numpy(), dims="time"))) == {1}


def test_each_series_of_a_table_has_its_own_calendar():
    parts = {"office": ones(CALENDARS["business days"]), "plant": ones(DAYS[-400:].delete(9))}
    gaps = pd.concat(parts, names=["site", "time"]).tsgap.gaps()
    assert (gaps.site.tolist(), gaps.length.tolist()) == (["plant"], [1])


@pytest.mark.parametrize("jitter", [5, 25, 30, 60, 74])
@pytest.mark.parametrize("seed", range(4))
def test_jitter_up_to_a_quarter_step(jitter, seed):
    noise = pd.to_timedelta(np.random.default_rng(seed).integers(-jitter, jitter + 1, 3000), "s")
    data = ones((pd.date_range("2021", periods=3000, freq="5min") + noise).delete(range(900, 1188)))
    assert data.tsgap.gaps().length.tolist() == [288]
    assert data.tsgap.describe().step == pd.Timedelta("5min")


@pytest.mark.parametrize("n_fast", [60, 400, 2000, 20000])
@pytest.mark.parametrize("step", ["15min", "10min", "40min"])
def test_a_step_that_changes(n_fast, step):
    fast = pd.date_range(HOURS[2000], periods=n_fast, freq=step)
    data = ones(HOURS[:2000].delete(range(700, 750)).append(fast.delete(range(30, 33))))
    assert data.tsgap.gaps().length.tolist() == [50, 3]


@pytest.mark.parametrize(
    ("step", "kept"),
    [("10min", 0.3), ("10min", 0.05), ("h", 0.1), ("D", 0.3), ("D", 0.6), ("h", 0.9), ("MS", 0.4)],
)
@pytest.mark.parametrize("seed", range(4))
def test_a_grid_that_kept_few_rows(step, kept, seed):
    size = 900 if step == "MS" else 6000
    keep = np.random.default_rng(seed).random(size) < kept
    keep[[0, -1]] = True
    summary = ones(pd.date_range("1990", periods=size, freq=step)[keep]).tsgap.describe()
    assert summary.n_missing == (~keep).sum()


@pytest.mark.parametrize("seed", range(30))
def test_outages_are_not_taken_for_a_calendar(seed):
    rng = np.random.default_rng(seed)
    size, step = rng.choice([90, 400, 1200, 5000]), rng.choice(["h", "D"])
    keep = np.ones(size, bool)
    for start in rng.integers(1, size, rng.integers(2, 12)):
        keep[start : start + rng.integers(1, size // 15)] = False
    keep[-1] = True
    times = pd.date_range("2001", periods=size, freq=step)
    assert ones(times[keep]).tsgap.describe().n_missing == (~keep).sum()


@pytest.mark.parametrize("unit", ["s", "min"])
@pytest.mark.parametrize("shape", [1, 3, 8])
def test_an_irregular_axis_has_no_step(unit, shape):
    waits = np.random.default_rng(0).gamma(shape, 200 / shape, 2000).astype(int) + 1
    summary = ones(HOURS[0] + pd.to_timedelta(waits.cumsum(), unit)).tsgap.describe()
    assert summary.n_missing == 0
    assert summary.step.isnull()


def test_stray_stamps():
    seconds = pd.date_range("2024", periods=1000, freq="s")
    data = ones(seconds.insert(0, pd.Timestamp("1970")))
    assert data.tsgap.describe().n_missing == 0
    sim = data.tsgap.simulate("mcar", 0.3, pattern="decay", seed=0)
    assert sim.injected[-300:].sum() > 2 * sim.injected[:300].sum()
    assert sim.score(data, by="gap_length").n.size < 20
    extra = pd.to_datetime(["2021-01-05 12:30", "2021-01-09 03:07"])
    assert ones(HOURS.delete(500).union(extra)).tsgap.gaps().start.tolist() == [HOURS[500]]
    weekdays = CALENDARS["business days"].union([pd.Timestamp("2020-06-06")])
    assert ones(weekdays).tsgap.describe().n_missing == 0


@pytest.mark.parametrize(
    "options", [{"pattern": "decay"}, {"pattern": "block", "block_len": "365D"}]
)
def test_centuries_in_nanoseconds(options):
    months = pd.date_range("1850", "2200", freq="MS")
    coarse, fine = (
        ones(months.as_unit(unit)).tsgap.simulate("mcar", 0.2, seed=0, **options).mask
        for unit in ("s", "ns")
    )
    np.testing.assert_array_equal(fine, coarse)
    (gap,) = ones(months.as_unit("ns").delete(range(100, 4000))).tsgap.gaps().itertuples()
    assert (gap.length, gap.start, gap.end) == (3900, months[100], months[3999])


def test_a_declared_step():
    data = ones(CALENDARS["business days"].delete(10))
    missing = {f: int(data.tsgap.describe(freq=f).n_missing) for f in ("B", "D", False, "12h")}
    days = (data.index[-1] - data.index[0]).days + 1
    assert missing == {"B": 1, "D": days - 499, False: 0, "12h": 2 * days - 1 - 499}
    assert ones(pd.Index([0, 10, 40])).tsgap.describe(freq=5).n_missing == 6
    with pytest.raises(ValueError, match="finer freq"):
        data.tsgap.describe(freq="MS")
    with pytest.raises(ValueError, match="pandas offset"):
        data.tsgap.simulate("mcar", 0.1, freq="often")


@pytest.mark.parametrize("chunked", [False, True])
def test_listed_times_are_due_beyond_the_rows(chunked):
    due = DAYS[:30]
    full = xr.DataArray(np.ones((2, 30)), {"site": ["a", "b"], "time": due})
    full[:, [0, 1, 2, 9, 28, 29]] = full[1, [3, 27]] = np.nan
    short = full.dropna("time", how="all")
    short = short.chunk(time=7) if chunked else short
    pd.testing.assert_frame_equal(short.tsgap.gaps(freq=due), full.tsgap.gaps(), check_dtype=False)
    assert short.tsgap.describe(freq=due).rate == full.isnull().mean()


def test_offsets_in_text_give_the_local_hour():
    for zone in "Etc/GMT+7", "America/Denver":
        times = pd.date_range("2021-03-10", periods=300, freq="h", tz=zone)
        parsed = pd.DataFrame({"time": times, "x": times.hour * 1.0})
        text = parsed.assign(time=[time.isoformat() for time in times])
        for data in text, text.set_index("time").x.to_xarray():
            sim = data.tsgap.simulate("mcar", 0.9, seed=0)
            scores = sim.score(sim.data.fillna(0), by="time.hour").mae.squeeze()
            np.testing.assert_allclose(scores, scores.hour)


@pytest.mark.parametrize(
    "columns",
    [
        lambda t: {"time": t.strftime("%Y%m%d%H").astype(int)},
        lambda t: {"TIMESTAMP_START": t.strftime("%Y%m%d%H%M").astype(int)},
        lambda t: {"MESS_DATUM": t.strftime("%Y%m%d%H").astype(int)},
        lambda t: {"Timestamp": t.strftime("%d/%m/%Y %H:%M")},
        lambda t: {"when": t.strftime("%d-%b-%Y %H:%M")},
        lambda t: {"Date": t.strftime("%Y-%m-%d"), "Time": t.strftime("%H:%M")},
        lambda t: {"year": t.year, "month": t.month, "day": t.day, "hour": t.hour},
        lambda t: {"Year": t.year, "DoY": t.day_of_year, "Hour": t.hour * 1.0},
    ],
)
def test_time_columns_are_found_and_kept(columns):
    times = HOURS[:2000].delete(range(100, 105))
    frame = pd.DataFrame(columns(times)).assign(x=1.0).sample(frac=1, random_state=0)
    (gap,) = frame.tsgap.gaps().itertuples()
    assert (gap.start, gap.length) == (HOURS[100], 5)
    assert frame.tsgap.simulate("mcar", 0.5).data.drop(columns="x").equals(frame.drop(columns="x"))


def test_ambiguous_times_are_refused():
    frame = pd.DataFrame({"Timestamp": HOURS[:100].strftime("%d/%m/%Y %H:%M"), "x": 1.0})
    with pytest.raises(TypeError, match="to_datetime"):
        frame.tsgap.gaps()
    local = pd.date_range("2021-10-30", periods=60, freq="h", tz="Europe/Berlin").tz_localize(None)
    for data in ones(local), xr.DataArray(np.ones(60), {"time": local}):
        with pytest.raises(ValueError, match="localize"):
            data.tsgap.gaps()
    sizes = xr.Variable("station", [3, 3], {"sample_dimension": "obs"})
    ragged = xr.Dataset(
        {"x": ("obs", np.ones(6)), "n": sizes}, {"time": ("obs", HOURS[[0, 2, 4, 1, 3, 5]])}
    )
    with pytest.raises(ValueError, match=r"ragged.*sample="):
        ragged.tsgap.simulate("mcar", 0.5)


MONTHS = pd.date_range("2000", periods=200, freq="MS")


@pytest.mark.parametrize(
    "times",
    [
        MONTHS + pd.to_timedelta(np.arange(200) * 3 % 5 - 2, "D"),
        pd.date_range("1900", periods=200, freq="LWOM-FRI"),
        HOURS[5:2000].strftime("%y%m%d%H").astype(int),
        pd.date_range("2010", periods=520, freq="W-MON").strftime("%G%V").astype(int),
        pd.Index(pd.bdate_range("2021", periods=500).as_unit("s").asi8),
        pd.date_range("1970", periods=30, freq="s").append(HOURS[:1000]),
    ],
    ids=["about monthly", "last Fridays", "no century", "weeks", "Unix weekdays", "reset clock"],
)
def test_one_outage_on_further_axes(times):
    assert ones(times).tsgap.gaps().empty
    assert ones(times.delete(slice(50, 74))).tsgap.gaps()["length"].tolist() == [24]


def test_a_monthly_series_beside_a_daily_one():
    both = {"a": ones(MONTHS.delete(slice(20, 44))), "b": ones(DAYS[:3000])}
    assert pd.concat(both, names=["site", "time"]).tsgap.gaps()["length"].tolist() == [24]


def test_a_logger_that_has_just_resumed():
    assert ones(HOURS[:5000].delete(slice(1000, 4992))).tsgap.gaps()["length"].tolist() == [3992]


@pytest.mark.parametrize("minutes", [30, 15, 1])
def test_extra_readings_neither_make_nor_hide_gaps(minutes):
    rng, hours = np.random.default_rng(0), pd.date_range("2013", periods=3000, freq="h")
    offsets = pd.to_timedelta(rng.integers(1, 60 // minutes, 400) * minutes, "min")
    extra = hours[rng.choice(2900, 400, replace=False)] + offsets
    summary = pd.Series(1.0, hours.delete(range(2950, 2957)).union(extra)).tsgap.describe()
    assert summary.n_missing == 7 and summary.step == np.timedelta64(1, "h")


@pytest.mark.parametrize("sites", [["a"], ["a", "b"]])
def test_the_end_of_each_interval_in_the_index_is_no_series(sites):
    starts = pd.date_range("2013", periods=100, freq="30min")
    stamps = {"TIMESTAMP_START": starts, "TIMESTAMP_END": starts.shift(1)}
    one = pd.DataFrame(
        {name: own.strftime("%Y%m%d%H%M").astype(int) for name, own in stamps.items()}
    )
    one["flux"] = np.where(np.arange(100) // 10 == 3, np.nan, 1.5)
    table = pd.concat(one.assign(site=site) for site in sites).set_index(["site", *stamps])
    assert table.tsgap.gaps(time="TIMESTAMP_START")["length"].tolist() == [10] * len(sites)
    assert table.droplevel("TIMESTAMP_END").tsgap.gaps()["length"].tolist() == [10] * len(sites)


def test_lost_rows_of_a_finer_step_or_a_schedule_pass_for_no_extras():
    hourly = pd.date_range("2013", periods=2000, freq="h")
    fine = pd.date_range("2013-03-25 08:00", periods=800, freq="30min")
    lost = np.random.default_rng(0).choice(np.arange(20, 780), 80, replace=False)
    assert pd.Series(1.0, hourly.append(fine.delete(lost))).tsgap.describe().n_missing == 80
    sites = {"a": pd.Series(1.0, hourly), "b": pd.Series(1.0, fine.delete(lost))}
    assert pd.concat(sites, names=["site", "time"]).tsgap.describe().n_missing == 80
    schedule = hourly[hourly.hour.isin([0, 6, 9, 12, 18])]
    assert pd.Series(1.0, schedule.delete(52)).tsgap.describe().n_missing == 1
