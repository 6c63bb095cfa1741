"""Labels, dtypes and values are kept, and gaps survive saving."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import ar1, reopened
from xr_tsgap import simulate_missingness


def test_labels_and_kept_values_are_untouched():
    da = ar1(3, 40, 2, nan=0.1).astype("float32").transpose("time", "feature", "sample")
    da = da.assign_coords(height=2.0, lat=("sample", [5, 6, 7], {"units": "degrees_north"}))
    da[0] = -0.0
    before = da.copy(deep=True)
    sim = da.tsgap.simulate("mnar", 0.3, seed=0)
    gappy, mask = sim
    xr.testing.assert_identical(da, before)
    xr.testing.assert_identical(gappy, da.where(mask))
    assert gappy.dtype == np.float32
    assert gappy.values[mask.values].tobytes() == da.values[mask.values].tobytes()
    assert mask.equals(gappy.notnull())
    assert sim.injected.equals(da.notnull() & ~mask)
    assert "units" not in mask.attrs
    assert not np.shares_memory(gappy.values, da.values)
    assert f"{int(sim.injected.sum())} of {int(da.count())}" in repr(sim)


@pytest.mark.parametrize(
    ("given", "returned"),
    [
        *((small, "f4") for small in ("?", "i1", "u1", "i2", "u2")),
        *((wide, "f8") for wide in ("i4", "u4", "i8", "u8")),
        *((kept, kept) for kept in ("f2", "f4", "f8", "g", ">f4", "m8[s]", "M8[s]")),
    ],
)
def test_dtypes(given, returned):
    values = (np.arange(40).reshape(20, 2) % 7).astype(given)
    gappy, mask = simulate_missingness(values, "mnar", 0.3, seed=0)
    labelled = xr.DataArray(values, dims=("time", "feature")).tsgap.simulate("mnar", 0.3, seed=0)
    assert gappy.dtype == labelled.data.dtype == returned
    np.testing.assert_array_equal(pd.isna(gappy), ~mask)
    np.testing.assert_array_equal(gappy[mask], values[mask])
    np.testing.assert_array_equal(labelled.data, gappy)


@pytest.mark.parametrize("value", [2**53 + 1, -(2**53) - 1, 2**63 - 1, np.uint64(2**64 - 1)])
def test_integers_that_a_float_would_round_are_refused(value):
    with pytest.raises(ValueError, match=f"integer {value}, which float64 would round"):
        simulate_missingness(np.array([[value]]), "mcar", 0.5)
    assert simulate_missingness(np.array([[2**60]]), "mcar", 0)[0] == 2**60


def test_masked_cells_of_a_masked_array_are_old_gaps():
    gappy, mask = simulate_missingness(np.ma.masked_equal([[1], [9], [3]], 9), "mcar", 0)
    assert mask.ravel().tolist() == [True, False, True]
    assert np.isnan(gappy[1, 0])


@pytest.mark.parametrize(
    "labels",
    [
        xr.date_range("2000", periods=30, calendar="360_day", use_cftime=True),
        pd.timedelta_range("0h", periods=30, freq="h"),
        pd.date_range("2000", periods=30, tz="Europe/Berlin"),
        pd.period_range("2000", periods=30, freq="M"),
    ],
)
def test_a_dated_dimension_is_time_whatever_its_name(labels):
    da = xr.DataArray(np.arange(60.0).reshape(2, 30), {"site": ["p", "q"], "when": labels})
    sim = da[:, ::-1].tsgap.simulate("mcar", 0.1, pattern="monotone", spread="even")
    assert sim.injected[:, :3].all()
    assert sim.data.indexes["when"].equals(da.indexes["when"][::-1])


def test_a_lone_series_and_named_dimensions():
    lone = xr.DataArray(np.arange(10.0), dims="time").tsgap.simulate(
        "mcar", 0.2, pattern="monotone"
    )
    assert lone.mask.values.tolist() == [True] * 8 + [False] * 2
    da = ar1(3, 30, 2)
    renamed = da.rename(time="step", feature="channel").drop_vars("step")
    sim = renamed.tsgap.simulate("mar", 0.2, time="step", feature="channel", driver="a", seed=0)
    np.testing.assert_array_equal(sim.mask, da.tsgap.simulate("mar", 0.2, driver="a", seed=0).mask)


def test_multiindex_coordinates():
    values = np.random.default_rng(0).normal(size=(3, 12, 2, 4))
    coords = {"year": [2002, 2000, 2001], "month": range(1, 13), "lat": [1, 2], "lon": range(4)}
    da = xr.DataArray(values, coords).stack(time=("year", "month"), cell=("lat", "lon"))
    sim = da.tsgap.simulate("mcar", 1 / 3, pattern="monotone", spread="even")
    xr.testing.assert_identical(sim.data, da.where(da.year != 2002))
    assert list(sim.data.tsgap.gaps().columns[:2]) == ["lat", "lon"]


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
@pytest.mark.parametrize("fill", [{}, {"_FillValue": -32767}, {"missing_value": -32767}])
@pytest.mark.filterwarnings("ignore:saving variable")
def test_gaps_in_packed_data_survive_saving(fill, suffix, tmp_path):
    da = xr.DataArray([280.0, 281, 282], dims="time", name="t", attrs={"units": "K"})
    da.encoding = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 270, **fill}
    sim = reopened(da.to_dataset(), tmp_path / f"in{suffix}").t.tsgap.simulate("mcar", 1 / 3)
    assert ("scale_factor" in sim.data.encoding) == bool(fill)
    saved = reopened(sim.to_dataset(), tmp_path / f"out{suffix}")
    xr.testing.assert_allclose(saved.t, sim.data)
    assert saved.t.isnull().sum() == 1
    for flag in (saved.t_mask, saved.t_injected):
        assert flag.dtype == bool
        assert "units" not in flag.attrs
    assert saved.t_mask.equals(saved.t.notnull())


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_gaps_in_data_with_time_units_survive_saving(suffix, tmp_path):
    da = xr.DataArray(pd.to_timedelta([1, 2, 3, 4], "D").values, dims="time", name="wait")
    sim = reopened(da.to_dataset(), tmp_path / f"in{suffix}").wait.tsgap.simulate("mcar", 0.5)
    saved = reopened(sim.to_dataset(), tmp_path / f"out{suffix}")
    assert saved.wait.equals(sim.data)
    assert saved.wait_mask.dtype == bool
    assert saved.wait_mask.equals(sim.mask)


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
@pytest.mark.parametrize(("dtype", "fill"), [("i2", -999), ("f4", 1e20)])
def test_fill_values_of_undecoded_data_are_old_gaps(dtype, fill, suffix, tmp_path):
    attrs = {"_FillValue": np.dtype(dtype).type(fill), "scale_factor": 0.5}
    da = xr.DataArray(np.array([2, fill, 6, 8, 10], dtype), dims="time", name="t", attrs=attrs)
    sim = da.tsgap.simulate("mcar", 0.5, pattern="monotone")
    assert sim.injected.values.tolist() == [False, False, False, True, True]
    saved = reopened(sim.to_dataset(), tmp_path / f"out{suffix}")
    np.testing.assert_array_equal(saved.t, [1, np.nan, 3, np.nan, np.nan])


@pytest.mark.parametrize("name", ["channel", "Channel", "Parameter", "VARIABLE"])
def test_units_do_not_matter_under_the_usual_names_of_features(name):
    named = ar1(6, 80, 3).assign_coords(feature=[0, 1, 2])
    wanted = named.tsgap.simulate("mnar", 0.3, pattern="monotone", seed=0)
    da = (named * xr.DataArray([1, 64, 4096], dims="feature")).rename(feature=name)
    sim = da.tsgap.simulate("mnar", 0.3, pattern="monotone", seed=0)
    assert np.array_equal(sim.mask, wanted.mask)
    errors = sim.score(sim.data.fillna(0)).mae
    assert errors.dims == (name,)
    assert np.allclose(errors / [1, 64, 4096], wanted.score(wanted.data.fillna(0)).mae)

    table = da.to_series().tsgap.simulate("mcar", 0.3, seed=0)
    assert table.score(table.data.fillna(0)).sizes == {name: 3}
    for pooled in da, xr.DataTree(da.to_dataset(name="x")):
        sim = pooled.tsgap.simulate("mcar", 0.3, seed=0, feature=False)
        assert name not in sim.score(pooled).dims


def test_a_column_called_channel_does_not_split_a_wide_table():
    frame = ar1(1, 40, 2)[0].to_pandas()
    noted = frame.assign(channel=["web", "shop"] * 20)
    one, other = (
        own.tsgap.simulate("mcar", 0.3, pattern="block", seed=0).mask for own in (frame, noted)
    )
    assert one.equals(other[frame.columns])


def test_numbered_channels_of_a_gap_table_are_imitated_apart():
    da = ar1(4, 600, 2).rename(feature="channel").assign_coords(channel=[1, 2])
    steps = xr.DataArray(np.arange(600) % 40, dims="time")
    gaps = da.where((steps < 9) | (steps > xr.DataArray([9, 16], dims="channel"))).tsgap.gaps()
    found = da.tsgap.simulate("mcar", 0.1, pattern="empirical", like=gaps, seed=0).data.tsgap.gaps()
    assert found.groupby("channel").length.median().tolist() == [1, 8]


def with_old_gaps(name, labels="abc"):
    da = ar1(2, 400, 3).assign_coords(feature=list(labels))
    lengths = xr.DataArray([1, 4, 9], dims="feature")
    return da.where(xr.DataArray(np.arange(400) % 40, dims="time") >= lengths).rename(feature=name)


@pytest.mark.parametrize("pattern", ["empirical", "transplant"])
def test_feature_false_holds_for_like_too(pattern):
    masks = []
    for name, feature in ("channel", False), ("cell", None):
        like = with_old_gaps(name).to_dataset()
        sim = like.fillna(0).tsgap.simulate(
            "mcar", 0.05, pattern=pattern, like=like, feature=feature, seed=0
        )
        masks.append(sim.mask.x.values)
    assert np.array_equal(*masks)


@pytest.mark.parametrize("name", ["feature", "channel", "Variable"])
def test_a_gap_table_of_other_features_is_refused(name):
    gaps = with_old_gaps(name, "pqr").tsgap.gaps()
    with pytest.raises(ValueError, match="like has no 'a', 'b', 'c'"):
        with_old_gaps(name).tsgap.simulate("mcar", 0.1, pattern="empirical", like=gaps)


@pytest.mark.parametrize("other", ["channel", "Parameter"])
def test_of_two_usual_names_the_first_holds_the_features(other):
    da = with_old_gaps("parameter").rename(sample=other)
    long = da.to_dataframe().reset_index()
    for data, keys in (da, {}), (da.T, {}), (long, {"sample": other}):
        sim = data.tsgap.simulate("mcar", 0.1, seed=0, **keys)
        dims = sim.score(data).dims
        assert "parameter" in dims
        assert other not in dims


@pytest.mark.parametrize("load", [False, True])
def test_files_with_their_own_packing_are_saved_whole(load, tmp_path):
    for start, level in (0, 14.0), (30, 22.0):
        values = level + np.sin(np.arange(30.0))
        part = xr.Dataset({"sst": ("time", values), "sss": ("time", values)})
        packing = {
            "dtype": "int16",
            "scale_factor": 1e-4,
            "add_offset": level,
            "_FillValue": -32767,
        }
        part.assign_coords(time=np.arange(start, start + 30)).to_netcdf(
            tmp_path / f"part{start}.nc", encoding={"sst": packing, "sss": packing}
        )
    with xr.open_mfdataset(sorted(tmp_path.glob("part*.nc"))) as joined:
        sim = (joined.load() if load else joined).tsgap.simulate("mcar", 0.2, target="sst", seed=0)
        xr.testing.assert_allclose(reopened(sim.data, tmp_path / "out.nc"), sim.data)
        assert joined.sss.encoding["dtype"] == "int16"
    with xr.open_dataset(tmp_path / "part0.nc", chunks={"time": 10}) as one:
        assert one.tsgap.simulate("mcar", 0.2).data.sst.encoding["scale_factor"] == 1e-4
