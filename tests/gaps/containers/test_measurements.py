"""What is a measurement, and which of its values are real."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import ar1
from xr_tsgap import simulate_missingness
from xr_tsgap.gaps.kernels.blanking import CODES

TIMES = pd.date_range("2021", periods=600, freq="h")
RNG = np.random.default_rng(0)
MEASUREMENTS = {
    "NO": RNG.integers(1, 90, 600),
    "HR": RNG.integers(50, 120, 600),
    "min": RNG.normal(size=600),
    "mm": RNG.exponential(size=600),
    "uv_index": RNG.integers(0, 9, 600),
    "air_quality": RNG.integers(0, 300, 600),
    "humid": RNG.random(600),
    "reaction_time": RNG.random(600),
    "lat": RNG.random(600),
    "tips": RNG.integers(0, 2, 600).cumsum(),
}
OTHERS = {
    "No": np.arange(600),
    "RECORD": np.arange(600) * 3.0,
    "zaehler": np.arange(600) + 17,
    "Year": TIMES.year,
    "uur": TIMES.hour,
    "DOY": TIMES.day_of_year * 1.0,
    "station_id": np.full(600, 7),
    "PatientID": np.full(600, 7.0),
    "NEE_QC": RNG.random(600),
    "tempFlag": RNG.integers(0, 3, 600),
    "quality": RNG.integers(0, 3, 600),
    "TIMESTAMP_END": TIMES.strftime("%Y%m%d%H%M").astype(int),
    "elevation": np.full(600, 312.5),
}


@pytest.mark.parametrize("kind", ["table", "shuffled", "Dataset"])
def test_only_measurements_are_default_targets(kind):
    frame = pd.DataFrame(
        {k: np.asarray(v) for k, v in (OTHERS | MEASUREMENTS).items()}, TIMES.rename("time")
    )
    data = {"table": frame, "shuffled": frame.sample(frac=1), "Dataset": frame.to_xarray()}[kind]
    sim = data.tsgap.simulate("mcar", 0.2)
    assert sim.counts.index.tolist() == list(MEASUREMENTS)
    assert "'No' (counter)" in repr(sim)
    assert data.tsgap.simulate("mcar", 0.2, target="No").rate == 0.2


def test_beijing_as_read(real_data):
    frame = pd.read_csv(real_data / "series" / "beijing_Dongsi.csv.gz")
    sim, kept = frame.tsgap.simulate("mcar", 0.2), ["No", "year", "month", "day", "hour"]
    assert sim.data[kept].equals(frame[kept])
    assert len(sim.counts) == 11
    assert frame.tsgap.describe(time=kept[1:]).step == pd.Timedelta("1h")


@pytest.mark.parametrize("code", [-9999, -999, -99.9, 9999, 1e20, 9.96921e36])
@pytest.mark.parametrize("kind", ["DataArray", "float32", "dask", "Dataset", "table"])
def test_codes_are_refused_unless_declared(code, kind):
    convert = {
        "float32": lambda da: da.astype("float32"),
        "dask": lambda da: da.chunk(time=100),
        "Dataset": lambda da: da.to_dataset("feature"),
        "table": lambda da: da.to_dataset("feature").to_dataframe(),
    }.get(kind, lambda da: da)
    clean = ar1(2, 300, 2, nan=0.1)
    clean, coded = convert(clean), convert(clean.fillna(code))
    options = {"driver": "a", "seed": 0}
    for call in lambda: coded.tsgap.simulate("mcar", 0.2).rate, coded.tsgap.describe:
        with pytest.raises(ValueError, match="na_values"):
            call()
    found = coded.tsgap.simulate("mar", 0.2, na_values=[code], **options)
    assert found.data.equals(clean.tsgap.simulate("mar", 0.2, **options).data)
    assert coded.tsgap.replay(found.recipe).mask.equals(found.mask)
    assert coded.tsgap.describe(na_values=[]).n_missing.sum() == 0


def test_codes_in_drivers_arrays_and_small_features():
    frame = pd.DataFrame({"x": RNG.normal(size=99), "pressure": RNG.normal(1000, 9, 99).round()})
    frame.loc[:3, "pressure"] = 999
    assert frame.tsgap.simulate("mcar", 1 / 3).rate == 1 / 3
    frame.loc[5, "x"] = 999
    with pytest.raises(ValueError, match=r"'x' holds 999.*na_values=\[999\]"):
        frame.tsgap.simulate("mar", 0.2, driver="x")
    with pytest.raises(ValueError, match="na_values"):
        simulate_missingness(frame.to_numpy(), "mcar", 0.2)
    summary = frame.tsgap.describe(na_values={"x": 999})
    assert summary.n_missing.values.tolist() == [1, 0]


def test_the_flux_file_with_codes(real_data):
    clean = pd.read_csv(real_data / "series" / "flux_DE-Tha_1998.csv.gz")
    with pytest.raises(ValueError, match="na_values"):
        clean.fillna(-9999).tsgap.simulate("mcar", 0.1)
    sims = (
        clean.tsgap.simulate("mcar", 0.1, seed=0),
        clean.fillna(-9999).tsgap.simulate("mcar", 0.1, seed=0, na_values=[-9999]),
    )
    xr.testing.assert_identical(*(sim.score(sim.data.interpolate()) for sim in sims))


@pytest.mark.parametrize("attrs", [{"valid_range": [-2, 3]}, {"valid_min": -2.0, "valid_max": 3.0}])
def test_values_outside_the_valid_range_are_old_gaps(attrs):
    da = ar1(3, 200, 1).assign_attrs(attrs)
    da.encoding["dtype"] = da.dtype  # As it comes from a file.
    sim = da.tsgap.simulate("mcar", 0.2, seed=0)
    assert sim.mask.equals(
        da.where((da >= -2) & (da <= 3)).tsgap.simulate("mcar", 0.2, seed=0).mask
    )
    assert sim.score(sim.data.fillna(50)).n_unfilled == 0
    with pytest.raises(ValueError, match="units have changed"):
        (da + 273).assign_attrs(attrs).tsgap.describe()


def test_a_packed_range_is_unpacked():
    attrs = {"scale_factor": 0.01, "add_offset": 273.15, "valid_range": np.int16([-300, 4500])}
    raw = xr.Dataset({"sst": ("time", np.int16([-301, -300, 100, 4500, 4501]), attrs)})
    for ds in raw, xr.decode_cf(raw):
        assert ds.tsgap.gaps().start.tolist() == [0, 4]


@pytest.mark.parametrize(
    "texts", [["(1.2)", "0.7"], ["1.2-", "3.4-"], ["<0.1", "5.5"], ["12%", "7%"], ["1.234.567,8"]]
)
def test_numbers_as_text_are_refused(texts):
    with pytest.raises(TypeError, match="numbers as text"):
        pd.DataFrame({"x": 1.0, "y": texts * 5}).tsgap.simulate("mcar", 0.2)


@pytest.mark.parametrize("key", ["feature", "Parameter", "band"])
def test_a_key_that_names_the_measurement_stays_apart(key):
    da = (ar1(4, 80, 3, nan=0.1) * xr.DataArray([1, 1000, 5], dims="feature")).rename(feature=key)
    long = da.to_dataframe("value").reset_index()
    options = {"sample": "sample"} | ({"feature": key} if key == "band" else {})
    summary, expected = long.tsgap.describe(**options), da.tsgap.describe(feature=key)
    xr.testing.assert_allclose(summary, expected)
    sim = long.tsgap.simulate("mnar", 0.3, standardize="pooled", seed=0, **options)
    by_feature = sim.injected.value.groupby(long[key]).mean()
    assert by_feature.between(0.2, 0.35).all()
    assert sim.score(sim.data.fillna(0)).rmse[key].values.tolist() == ["a", "b", "c"]


CLOCKS = {
    "julian_date": TIMES.to_julian_date(),
    "decimal_year": 2021 + np.arange(600) / 8760,
    "time_s": np.arange(600) * 3600.0,
    "hhmm": TIMES.hour * 100,
    "iso_week": TIMES.isocalendar()["week"].to_numpy(int),
    "hour_of_day": TIMES.hour.astype(float),
    "sensorid": np.full(600, 7),
    "hh": TIMES.hour,
    "No": np.arange(600),
}
LOOK_ALIKES = {
    "uv_idx": RNG.random(600),
    "id_current": RNG.random(600),
    "mm": RNG.integers(0, 9, 600),
    "ts": RNG.normal(280, 5, 600),
    "deaths": (1 + RNG.poisson(0.3, 600)).cumsum(),
}


def test_clocks_pass_and_look_alikes_are_masked_in_every_container():
    table = pd.DataFrame({**CLOCKS, **LOOK_ALIKES}, TIMES.rename("time"))
    for data in table, table.to_xarray(), table.to_xarray().chunk(time=100):
        injected = data.tsgap.simulate("mcar", 0.2, seed=0).injected
        assert [name for name in injected if injected[name].any()] == list(LOOK_ALIKES)


@pytest.mark.parametrize(
    "layout",
    [
        {"#YY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"},
        {"YEAR": "%Y", "MO": "%m", "DY": "%d", "HR": "%H"},
        {"YYYYMMDD": "%Y%m%d", "HH": "%H"},
        {"date": "%Y-%m-%d", "time": "%H:%M"},
        {"ts": "%s"},
    ],
    ids=" ".join,
)
def test_further_layouts_of_the_time(layout):
    times = TIMES.delete(slice(100, 124))
    columns = {
        name: times.as_unit("s").asi8 if part == "%s" else times.strftime(part)
        for name, part in layout.items()
    }
    table = pd.read_csv(io.StringIO(pd.DataFrame(columns).assign(v=0.5).to_csv(index=False)))
    assert table.tsgap.gaps()["length"].tolist() == [24]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (100 + RNG.lognormal(7, 1, 600), -999),
        (RNG.exponential(200, 600), -99),
        (RNG.uniform(0, 360, 600), 999),
        *((RNG.normal(15, 3, 600), code) for code in (-9999.99, -999.25, -7777, -9998)),
    ],
)
def test_codes_beside_skewed_values_and_unusual_codes(values, code):
    with pytest.raises(ValueError, match=f"na_values=.{code}"):
        pd.Series(np.where(np.arange(600) % 50, values, code)).tsgap.simulate("mcar", 0.2)


def test_huge_measurements_and_short_chunks_hold_no_codes():
    density = pd.Series(RNG.normal(2.5e25, 1e23, 500) * (np.arange(500) % 9 > 0))
    ozone = xr.DataArray(np.append(np.full(23, 2.0), np.arange(99.0, 220)), dims="time")
    for data in density, ozone.chunk(24):
        assert data.tsgap.simulate("mcar", 0.25).rate == 0.25


def test_a_packed_range_that_has_lost_its_scale_rules_nothing_out():
    kelvin = xr.DataArray(RNG.normal(280, 5, 100), dims="time")
    kelvin.attrs["valid_range"] = np.array([15000, 32000], np.int16)
    assert kelvin.tsgap.describe().n_missing == 0


@pytest.mark.parametrize("options", [{"mechanism": "mcar"}, {"mechanism": "mar", "driver": "wind"}])
def test_a_code_is_found_beside_a_feature_with_larger_values(options):
    rng = np.random.default_rng(0)
    values = np.c_[rng.normal(1013, 2, 5000), rng.gamma(2, 2, 5000)]
    values[100, 1] = 999
    da = xr.DataArray(values, {"time": range(5000), "feature": ["pressure", "wind"]})
    with pytest.raises(ValueError, match="holds 999"):
        da.tsgap.simulate(missing_rate=0.2, **options)


def test_a_code_is_found_in_a_lagged_driver():
    values = np.r_[[-9999.0] * 3, np.random.default_rng(0).normal(size=500)]
    data, driver = (xr.DataArray(own, dims="time") for own in (values[10:], values[:-10]))
    with pytest.raises(ValueError, match="driver holds -9999"):
        data.tsgap.simulate("mar", 0.2, driver=driver)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("code", [*CODES.tolist(), *(-CODES).tolist(), -999.5, -9995, 1e30])
def test_every_usual_code_is_found(code, dtype):
    values = np.random.default_rng(0).normal(size=3000).astype(dtype)
    values[2500] = code
    with pytest.raises(ValueError, match="looks like a code"):
        xr.DataArray(values, dims="time").tsgap.simulate("mcar", 0.2)


@pytest.mark.parametrize("lazy", [False, True])
def test_the_range_that_an_anomaly_inherits_is_refused_and_flags_are_not(lazy):
    rain = xr.DataArray(RNG.gamma(1, 5, 400), dims="time", attrs={"valid_min": 0.0})
    rain = rain.chunk(100) if lazy else rain
    with pytest.raises(ValueError, match="anomaly"):
        (rain - rain.mean()).tsgap.describe()
    with pytest.raises(ValueError, match="units have changed"):
        (rain - 273).tsgap.describe()
    flagged = rain.where(np.arange(400) >= 240, -1 - np.arange(400) % 3)
    assert flagged.tsgap.describe().n_missing == 240
    faulty = rain.where(np.arange(400) >= 70, -500 - rain)
    assert faulty.tsgap.describe().n_missing == 70


def test_declared_codes_hold_for_a_separate_driver():
    target, wind = (pd.Series(own) for own in np.random.default_rng(0).normal(size=(2, 300)))
    wind = wind.mask(np.arange(300) % 10 == 0)
    clean = target.tsgap.simulate("mar", 0.2, driver=wind, seed=0)
    coded = target.tsgap.simulate("mar", 0.2, driver=wind.fillna(-9999), na_values=[-9999], seed=0)
    assert coded.mask.equals(clean.mask)


def test_a_feature_of_a_melted_table_is_no_column():
    wide = pd.DataFrame({"time": range(9), "temp": 1.5, "wind": 2.5})
    with pytest.raises(ValueError, match="a value of the column 'variable'"):
        wide.melt("time").tsgap.simulate("mcar", 0.2, target="temp")


@pytest.mark.parametrize("stations", [1, 2, 3])
def test_a_fault_in_the_last_chunks_is_no_stale_range(stations):
    values = np.random.default_rng(0).normal(size=(16, 400)) + 100 * (np.arange(400) >= 380)
    da = xr.DataArray(values, dims=["station", "time"], attrs={"valid_max": 10.0})
    assert da.chunk(station=stations, time=20).tsgap.describe().n_missing == 16 * 20


def test_a_rated_quality_is_a_measurement():
    names = ["sleep_quality", "QualityOfLife", "air_temperature_quality"]
    frame = pd.DataFrame(RNG.integers(1, 6, (600, 3)), TIMES, names)
    assert frame.tsgap.simulate("mcar", 0.2).counts.index.tolist() == names[:2]


def test_a_range_that_outlived_a_logarithm_is_refused():
    chlorophyll = np.exp(ar1(3, 200, 1) / 2 + 1).assign_attrs(valid_min=0.001)
    assert 0.05 < (chlorophyll < 1).mean() < 0.4
    with pytest.raises(ValueError, match="logarithm"):
        np.log(chlorophyll).assign_attrs(chlorophyll.attrs).tsgap.describe()
