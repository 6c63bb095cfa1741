import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import run_lengths
from xr_tsgap import simulate_missingness

HOURS = pd.date_range("2021", periods=24 * 60, freq="h")


def complete(times=HOURS):
    labels = {"site": ["a", "b", "c"], "feature": ["u", "v"], "time": times}
    return xr.DataArray(np.ones((3, 2, len(times))), labels)


def donor(times=HOURS, rate=0.1):
    return complete(times).tsgap.simulate("mcar", rate, pattern="markov", seed=9).data


def transplant(data, rate, like=None, seed=0, **options):
    return data.tsgap.simulate("mcar", rate, pattern="transplant", like=like, seed=seed, **options)


@pytest.mark.parametrize("start", ["2021-01-01", "2023-05-05 07:00"])
@pytest.mark.parametrize("seed", range(3))
def test_at_its_own_rate_the_whole_mask_moves_by_whole_days(start, seed):
    times, real = pd.date_range(start, periods=len(HOURS), freq="h"), donor().isnull().values
    cells = transplant(complete(times), real.mean(), donor(), seed).injected.values
    (shift,) = (s for s in range(len(times)) if (np.roll(real, s, -1) == cells).all())
    assert (shift + times[0].hour) % 24 == 0 and (shift or start != "2021-01-01")


@pytest.mark.parametrize("rate", [0.02, 0.3, 0.7])
def test_any_rate_is_exact_and_keeps_the_time_of_day(rate):
    by_night = complete().where(donor(rate=0.2).notnull() | (complete().time.dt.hour >= 20))
    cells = transplant(complete(), rate, by_night).injected
    assert cells.sum() == round(rate * cells.size)
    assert not cells.sel(time=cells.time.dt.hour >= 20).any()


def test_a_lower_rate_keeps_whole_gaps_from_all_over_the_record():
    values = np.where(np.arange(len(HOURS)) % 37 < 5, np.nan, 1)
    cells = transplant(pd.Series(1.0, HOURS), 0.05, pd.Series(values, HOURS)).injected
    assert (run_lengths(cells.rename_axis("time").to_xarray()) != 5).sum() <= 3
    assert cells.groupby(np.arange(len(cells)) // 480).any().all()


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_long_records_move_by_whole_years(calendar):
    days = xr.date_range("2001", periods=2190, calendar=calendar)
    da = xr.DataArray(np.ones(2190), {"time": days})
    winters = da.where((da.time.dt.month > 1) | (np.random.default_rng(0).random(2190) > 0.3))
    cells = transplant(winters, 0.03).injected
    assert cells.sum() > 50 and cells.time.dt.dayofyear[cells].isin([*range(33), 365, 366]).all()


def test_one_mask_in_every_container():
    da, like = complete(), donor()
    expected = transplant(da, 0.25, like).injected
    for data, own in (
        (da.T.copy(), like.isel(site=[2, 0, 1])),
        (da.chunk(time=500), like.chunk(site=1)),
    ):
        assert transplant(data, 0.25, own).injected.transpose(*da.dims).equals(expected)
    ds, gappy = da.to_dataset("feature"), like.to_dataset("feature")
    for data, own in (ds, gappy), (ds, like), (ds.chunk(site=1), gappy):
        cells = transplant(data, 0.25, own).injected.to_dataarray("feature")
        assert cells.sum() == expected.sum() and (cells != expected).sum() < 12  # Ties differ.
    rows = transplant(ds.to_dataframe(), 0.25, gappy.to_dataframe()).injected
    assert (rows.to_xarray().to_dataarray("feature") != expected).sum() < 12
    arrays = (own.transpose("site", "time", "feature").values for own in (da, like))
    mask = simulate_missingness(next(arrays), "mcar", 0.25, 0, "transplant", like=next(arrays))[1]
    assert (~mask).sum() == expected.sum()


def test_absent_rows_are_gaps_and_weekends_are_not():
    days = pd.bdate_range("2021", periods=300)
    like = pd.Series(1.0, days.delete([50, 51, 52, 200]))
    cells = transplant(pd.Series(1.0, days), 4 / 300, like).injected
    assert sorted(cells.index[cells].day_of_week) == sorted(days[[50, 51, 52, 200]].day_of_week)


def test_what_the_donor_never_observes_is_no_gap():
    like = donor().where(donor().site != "b")
    assert not transplant(complete(), 0.2, like).injected.sel(site="b").any()


def test_one_series_may_serve_all():
    cells = transplant(complete(), 0.2, donor()[0, 0].drop_vars(["site", "feature"])).injected
    assert (cells != cells[0, 0]).sum() <= 5


def test_transplants_can_be_layered():
    first = transplant(complete(), 0.4, donor())
    assert transplant(first.data, 0.1, donor()).rate == pytest.approx(0.1, abs=1e-3)


def test_real_co_missingness_is_kept(real_data):
    ds = xr.load_dataset(real_data / "series" / "beijing_3stations_hourly.nc")
    moved = ds.fillna(1).where(~transplant(ds, 0.03).injected)
    real, ours = (one.tsgap.describe().co_missing.sel(given="PM2.5") for one in (ds, moved))
    assert abs(real - ours).max() < 0.08


@pytest.mark.parametrize(
    ("like", "options", "message"),
    [
        (None, {}, "The data has no gaps"),
        (donor().sel(site=["a", "b"]), {}, "another grid"),
        (donor().assign_coords(feature=["u", "w"]), {}, "like has no 'v'"),
        (donor(pd.date_range("2021", periods=99)), {}, "Resample like"),
        (donor().where(donor().site == "a", 1), {}, "covers only 2,880 of the 4,320"),
        (donor(), {"shared": "site"}, "no shared="),
    ],
)
def test_refusals(like, options, message):
    with pytest.raises(ValueError, match=message):
        transplant(complete(), 0.5, like, **options)


def test_it_takes_no_mechanism():
    with pytest.raises(ValueError, match='only "mcar"'):
        donor().tsgap.simulate("mnar", 0.1, pattern="transplant")


def test_one_year_keeps_its_season_in_another():
    like = pd.Series(1.0, pd.date_range("2021", periods=365)).where(lambda x: x.index.month > 3)
    data = pd.Series(1.0, pd.date_range("2022", periods=365))
    for seed in range(5):
        assert not transplant(data, 0.24, like, seed).injected["2022-05":"2022-11"].any()


def test_a_donor_in_utc_keeps_its_gaps_at_night():
    hours = pd.date_range("2020", periods=2400, freq="h", tz="Asia/Tokyo")
    data = pd.Series(1.0, hours)
    donor = data.mask((hours.hour < 6) & (np.random.default_rng(0).random(2400) < 0.8))
    sim = data.tsgap.simulate(
        "mcar", 0.1, pattern="transplant", like=donor.tz_convert("UTC"), seed=0
    )
    assert hours[sim.injected].hour.max() < 6


def test_a_short_series_takes_the_gaps_of_a_long_one_at_its_times():
    long = pd.Series(1.0, HOURS.rename("time"))
    parts = {"long": long} | {f"part{k}": long[100 * k : 100 * k + 5] for k in range(8)}
    real = long.mask(np.random.default_rng(0).random(len(long)) < 0.2)
    table = pd.concat(parts, names=["station"])
    cells = table.tsgap.simulate("mcar", 0.5, pattern="transplant", like=real, seed=0).injected
    short = cells.drop("long").droplevel("station")
    # To meet the count, one time may be cut between the stations.
    assert short.any() and (short != cells["long"][short.index]).sum() <= 1
