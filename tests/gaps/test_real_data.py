"""Real files, used as their owners would."""

from pathlib import Path

import iris_sample_data
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.ndimage import gaussian_filter

from tests.gaps.oracles import reopened, share_in_long_gaps

IRIS = Path(iris_sample_data.path)
GRIDS = {
    "beijing_3stations_hourly.nc": ("PM2.5", "6h"),
    "ahccd_1950-2013_noleap.nc": ("tasmax", "30D"),
    "era5land_monthly_t2m_packed.nc": ("t2m", "90D"),
    "canesm5_siconc_2020_noleap_landmask.nc": ("siconc", "60D"),
    "ostia_monthly.nc": ("surface_temperature", "90D"),
    "A1B_north_america.nc": ("air_temperature", 5),
}


@pytest.fixture(scope="module")
def series(real_data):
    return real_data / "series"


@pytest.fixture(scope="module")
def flux(series):
    frame = pd.read_csv(series / "flux_DE-Tha_1998.csv.gz")
    days = pd.to_timedelta(frame.pop("DoY") - 1, "D") + pd.to_timedelta(frame.pop("Hour"), "h")
    return frame.set_index(pd.to_datetime(frame.pop("Year").astype(str), format="%Y") + days)


@pytest.mark.parametrize("name", GRIDS)
@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_grids_keep_gaps_labels_and_land(name, suffix, request, tmp_path):
    variable, length = GRIDS[name]
    folder = IRIS if (IRIS / name).exists() else request.getfixturevalue("series")
    with xr.open_dataset(folder / name, chunks={} if suffix == ".zarr" else None) as ds:
        if suffix == ".zarr":
            ds = ds.chunk(dict.fromkeys(ds.dims, -1) | {"time": ds.sizes["time"] // 3})
        for i, obj in enumerate((ds[variable], ds)):
            sim = obj.tsgap.simulate("mnar", 0.2, pattern="block", block_len=length, seed=0)
            saved = reopened(sim.to_dataset(), tmp_path / f"{i}{suffix}")
            mask, injected = saved[f"{variable}_mask"], saved[f"{variable}_injected"]
            assert mask.dtype == injected.dtype == bool
            xr.testing.assert_allclose(saved[variable], ds[variable].where(mask))
            assert (ds[variable].notnull() == (mask | injected)).all()
            assert abs(injected.sum() - 0.2 * ds[variable].count()) <= 1
            assert saved[variable].attrs.keys() == ds[variable].attrs.keys()
        untouched = [other for other in ds if other not in sim.mask]
        assert sim.data[untouched].equals(ds[untouched])


def check_table(frame, sim, tmp_path):
    assert sim.data.index.equals(frame.index)
    assert sim.mask.equals(frame.notna() & ~sim.injected)
    assert (abs(sim.counts.injected - 0.1 * sim.counts.eligible) <= 1).all()
    for suffix in (".nc", ".zarr"):
        saved = reopened(sim.to_dataset(), tmp_path / f"sim{suffix}")
        for name in sim.counts.index:
            np.testing.assert_array_equal(saved[name], sim.data[name])
            np.testing.assert_array_equal(saved[f"{name}_injected"], sim.injected[name])


def test_a_wide_table_with_text(series, tmp_path):
    frame = pd.read_csv(series / "beijing_Dongsi.csv.gz", index_col="No")
    frame["time"] = pd.to_datetime(frame[["year", "month", "day", "hour"]])
    options = {"target": ["PM2.5", "NO2"], "driver": "TEMP", "block_len": ("1h", "3D")}
    check_table(frame, frame.tsgap.simulate("mar", 0.1, pattern="block", **options), tmp_path)


def test_a_flux_tower(flux, tmp_path):
    options = {"target": "NEE", "driver": "Ustar", "direction": "negative"}
    check_table(flux, flux.tsgap.simulate("mar", 0.1, pattern="decay", **options), tmp_path)


def test_a_stacked_table_with_absent_rows(series, tmp_path):
    frame = pd.read_csv(series / "nyc_asos_2013_hourly.csv.gz", parse_dates=["time_hour"])
    frame["time_hour"] = frame.time_hour.dt.tz_convert("America/New_York")
    options = {"sample": "origin", "target": ["temp", "wind_gust"]}
    sim = frame.tsgap.simulate("mnar", 0.1, pattern="block", block_len="6h", **options)
    check_table(frame, sim, tmp_path)
    hourly = frame.set_index("time_hour").groupby("origin").temp.resample("h").first()
    assert frame.tsgap.gaps(sample="origin", target="temp").length.sum() == hourly.isna().sum()


def test_irregular_stays_with_duplicate_keys(series, tmp_path):
    frame = pd.read_csv(series / "physionet2012_seta_first200.csv.gz")
    frame["Time"] = pd.to_timedelta(frame.Time + ":00")
    keys = {"time": "Time", "sample": ["RecordID", "Parameter"]}
    with pytest.raises(ValueError, match="more than once"):
        frame.tsgap.simulate("mcar", 0.1, **keys)
    frame = frame.groupby(["RecordID", "Parameter", "Time"], as_index=False).mean()
    sim = frame.tsgap.simulate("mnar", 0.1, pattern="block", block_len="6h", **keys)
    check_table(frame, sim, tmp_path)


@pytest.mark.parametrize("name", ["PM2.5", "NO2", "CO", "NEE"])
@pytest.mark.parametrize("mechanism", ["mcar", "mnar"])
@pytest.mark.parametrize("rate", [0.05, 0.1, 0.2])
def test_imitated_gaps_are_as_long_as_the_real_ones(series, flux, name, mechanism, rate):
    if name == "NEE":
        da = flux.NEE.rename_axis("time").to_xarray()
    else:
        da = xr.load_dataset(series / "beijing_3stations_hourly.nc")[name]
    real = share_in_long_gaps(da.isnull())
    for seed in range(3):
        sim = da.tsgap.simulate(mechanism, rate, pattern="empirical", seed=seed)
        assert sim.injected.sum() == round(rate * int(da.count()))
        cells = sim.score(da, by="gap_length").n
        assert float(cells.sel(gap_length=slice(24, None)).sum() / cells.sum()) == pytest.approx(
            real, abs=0.08
        )
        assert share_in_long_gaps(~sim.mask) == pytest.approx(real, abs=0.08)


def test_real_co_missingness(series):
    summary = xr.load_dataset(series / "beijing_3stations_hourly.nc").tsgap.describe()
    assert summary.co_missing.sel(feature="NO2", given="PM2.5") == pytest.approx(0.64, abs=0.01)


def test_ten_days_of_clouds_go_with_no_unrelated_field(real_data):
    scenes = xr.load_dataset(real_data / "series" / "avhrr_alboran_sst_clouds.nc")[["sst"]]
    findings = 0
    for seed in range(10):
        noise = np.random.default_rng(seed).normal(size=scenes.sst.shape)
        scenes["field"] = scenes.sst.dims, gaussian_filter(noise, (2, 40, 40))
        findings += scenes.tsgap.diagnose(driver="field").table.p_adjusted.item() < 0.05
    assert findings <= 2
