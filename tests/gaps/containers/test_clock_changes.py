"""Schedules in local time that are stored in another zone. The oracle is the local schedule."""

import numpy as np
import pandas as pd
import pytest


def local(zone, step, keep, start="2021-01-04", end="2022-02-01"):
    wall = pd.date_range(start, end, freq=step, inclusive="left")
    return wall[keep(wall)].tz_localize(zone)


def minutes(times):
    return times.hour * 60 + times.minute


def market(t):
    return (t.day_of_week < 5) & (minutes(t) >= 570) & (t.hour < 16)


def office(t):
    return (t.day_of_week < 5) & (t.hour >= 9) & (t.hour < 17)


def round_the_week(t):
    return ((t.day_of_week + 1) % 7 * 24 + t.hour - 17) % 168 < 120


SCHEDULES = {
    "market": ("15min", market),
    "office": ("h", office),
    "shop": ("30min", lambda t: (t.hour >= 8) & (t.hour < 20)),
    "with a lunch break": ("10min", lambda t: office(t) & (t.hour != 12)),
    "every other hour": ("2h", office),
    "round the week": ("h", round_the_week),
    "three fixed hours": ("h", lambda t: t.hour.isin([7, 14, 21])),
    "closing prices": ("h", lambda t: (t.day_of_week < 5) & (t.hour == 16)),
    "mornings of three days": ("h", lambda t: t.day_of_week.isin([0, 2, 4]) & (t.hour == 6)),
}
ZONES = [
    *("America/New_York", "America/Los_Angeles", "Europe/London", "Europe/Berlin"),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "America/Santiago"),
    "Asia/Tokyo",
]
STORAGES = {
    "UTC": lambda t: t.tz_convert("UTC"),
    "naive": lambda t: t.tz_convert(None).as_unit("ns"),
    "fixed offset": lambda t: t.tz_convert("Etc/GMT+5"),
    "another zone": lambda t: t.tz_convert("Europe/Madrid"),
    "Unix": lambda t: pd.Index(t.as_unit("s").asi8),
    "Unix floats": lambda t: pd.Index(t.as_unit("ms").asi8.astype(float)),
}


def gaps_of(times):
    table = pd.Series(1.0, times).tsgap.gaps()
    return list(zip(table["start"], table["end"], table["length"], strict=True))


def assert_only_real_gaps(due, store):
    change = np.argmax(due.tz_localize(None) >= "2021-03-14")
    times = store(due)
    assert gaps_of(times) == []
    for first, count in (change - 3, 7), (len(due) // 2, 2):
        found = gaps_of(times.delete(range(first, first + count)))
        assert found == [(times[first], times[first + count - 1], count)]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("name", SCHEDULES)
def test_a_local_schedule_in_utc(name, zone):
    assert_only_real_gaps(local(zone, *SCHEDULES[name]), STORAGES["UTC"])


@pytest.mark.parametrize("zone", ["America/Chicago", "Asia/Tokyo"])
@pytest.mark.parametrize("name", ["market", "three fixed hours", "closing prices"])
@pytest.mark.parametrize("storage", STORAGES)
def test_any_way_to_store_it(storage, name, zone):
    assert_only_real_gaps(local(zone, *SCHEDULES[name]), STORAGES[storage])


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Helsinki", "America/Denver"])
@pytest.mark.parametrize("step", ["D", "B", "SME", "W", "6h"])
def test_local_midnights_in_utc(step, zone):
    assert_only_real_gaps(
        pd.date_range("2018", "2024", freq=step).tz_localize(zone), STORAGES["UTC"]
    )


@pytest.mark.parametrize("end", ["2021-03-16", "2021-03-18", "2021-04-10"])
def test_a_record_that_ends_soon_after_the_change(end):
    due = local("America/New_York", "5min", market, "2021-02-15", end)
    assert gaps_of(due.tz_convert(None)) == []


@pytest.mark.parametrize("lost", [0.02, 0.3])
@pytest.mark.parametrize("name", ["market", "office", "shop"])
def test_scattered_rows_are_lost_too(name, lost):
    due = local("Europe/Paris", *SCHEDULES[name]).tz_convert(None)
    keep = np.random.default_rng(0).random(len(due)) > lost
    keep[[0, -1]] = True
    assert pd.Series(1.0, due[keep]).tsgap.describe().n_missing == (~keep).sum()


def test_a_summer_of_late_starts_is_not_a_change_of_the_clocks():
    due = local("UTC", "h", office)
    late = (due.hour == 9) & (due >= "2021-03-14") & (due < "2021-11-07")
    assert pd.Series(1.0, due[~late]).tsgap.describe().n_missing == late.sum()


def test_each_series_has_its_own_zone():
    due = {zone: local(zone, "30min", market).tz_convert("UTC") for zone in ZONES}
    parts = {zone: pd.Series(1.0, times.delete(range(1500, 1520))) for zone, times in due.items()}
    gaps = pd.concat(parts, names=["exchange", "time"]).tsgap.gaps()
    found = sorted(zip(gaps.exchange, gaps.start, gaps.length, strict=True))
    assert found == sorted((zone, times[1500], 20) for zone, times in due.items())


def test_a_short_series_takes_the_zone_of_the_others():
    due = local("America/New_York", "30min", market).tz_convert("UTC")
    parts = {"old": pd.Series(1.0, due), "new": pd.Series(1.0, due[-20:])}
    assert pd.concat(parts, names=["share", "time"]).tsgap.gaps().empty
