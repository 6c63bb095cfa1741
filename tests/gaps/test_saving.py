"""Gaps survive saving, and a saved Dataset gives its own cells or raises."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

from tests.gaps.oracles import ar1, reopened

GRID = ar1(6, 40, 1).squeeze("feature", drop=True).rename(sample="lat")


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
@pytest.mark.parametrize("runs", [{}, {"repeats": 2}])
def test_saved_cells_follow_their_labels(suffix, runs, tmp_path):
    sim = GRID.tsgap.simulate("mcar", 0.3, pattern="block", seed=0, **runs)
    saved = reopened(sim.to_dataset(), tmp_path / f"sim{suffix}")
    for flipped in GRID[::-1], GRID[::-1].T.chunk(time=9), GRID[::-1].to_dataset():
        found = flipped.tsgap.replay(saved).injected
        found = found.x if isinstance(found, xr.Dataset) else found
        assert found.sortby("lat").transpose(*sim.injected.dims).equals(sim.injected)
    with pytest.raises(ValueError, match="tsgap_recipe"):
        GRID[1:].tsgap.replay(saved)


def test_without_labels_the_values_must_agree():
    bare = GRID.drop_vars("lat")
    sim = bare.tsgap.simulate("mcar", 0.3)
    assert bare.tsgap.replay(sim.to_dataset()).injected.equals(sim.injected)
    with pytest.raises(ValueError, match="other values"):
        bare[::-1].tsgap.replay(sim.to_dataset())


@pytest.mark.parametrize("runs", [{}, {"repeats": 2}])
@pytest.mark.parametrize("form", ["columns", "levels", "wide", "rows"])
def test_a_saved_table_follows_its_keys(form, runs, tmp_path):
    frame = {
        "columns": GRID.to_dataframe().reset_index(),
        "levels": GRID.to_dataframe(),
        "wide": GRID.to_pandas().T.add_prefix("x"),
        "rows": pd.DataFrame(GRID.values.T).add_prefix("x"),
    }[form]
    sim = frame.tsgap.simulate("mcar", 0.3, sample="lat" if form == "columns" else None, **runs)
    saved = reopened(sim.to_dataset(), tmp_path / "sim.nc")
    found = frame[::-1].tsgap.replay(saved).injected
    assert found.sort_index().equals(sim.injected.sort_index())


@pytest.mark.filterwarnings("ignore:.*[Nn]umcodecs")
def test_a_delta_filter_does_not_spread_the_gaps(tmp_path):
    from numcodecs import Delta

    ds = xr.Dataset({"x": ("time", np.arange(100.0))})
    options = {"consolidated": False, "zarr_format": 2}
    ds.to_zarr(tmp_path / "in", encoding={"x": {"filters": [Delta("f8")]}}, **options)
    assert zarr.open(tmp_path / "in")["x"].filters
    sim = xr.open_zarr(tmp_path / "in", consolidated=False).tsgap.simulate("mcar", 0.2, seed=0)
    sim.to_dataset().to_zarr(tmp_path / "out", **options)
    assert xr.open_zarr(tmp_path / "out", consolidated=False).x.isnull().equals(sim.injected.x)


@pytest.mark.parametrize("whole", [True, False])
def test_a_rechunked_store_saves(whole, tmp_path):
    ds = xr.Dataset(
        {name: ("time", np.ones(300)) for name in "ab"}, {"extra": ("time", np.ones(300))}
    )
    ds.chunk(time=100).to_zarr(tmp_path / "in", consolidated=False)
    opened = xr.open_zarr(tmp_path / "in", consolidated=False).chunk(time=70)
    sim = (
        opened.tsgap.simulate("mcar", 0.2, target="a")
        if whole
        else opened.a.tsgap.simulate("mcar", 0.2)
    )
    assert reopened(sim.to_dataset(), tmp_path / "out.zarr").a.isnull().sum() == 60
    assert opened.b.encoding["chunks"] == (100,)


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_chunked_dates_save(suffix, tmp_path):
    xr.Dataset({"seen": ("time", pd.date_range("2020", periods=50))}).to_netcdf(tmp_path / "in.nc")
    with xr.open_dataset(tmp_path / "in.nc", chunks={"time": 20}) as ds:
        sim = ds.seen.tsgap.simulate("mcar", 0.2, seed=0)
        assert reopened(sim.to_dataset(), tmp_path / f"out{suffix}").seen.equals(sim.data)


def test_netcdf3_with_unlimited_time_saves_at_several_rates(tmp_path):
    GRID.T.to_dataset().to_netcdf(
        tmp_path / "in.nc", format="NETCDF3_CLASSIC", unlimited_dims="time"
    )
    sim = xr.load_dataset(tmp_path / "in.nc").tsgap.simulate("mcar", [0.1, 0.2])
    sim.to_dataset().to_netcdf(tmp_path / "out.nc", format="NETCDF3_CLASSIC")
    assert xr.load_dataset(tmp_path / "out.nc").x.equals(sim.data.x)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("names", [["%RH", "wind m/s"], [("hill", "temp"), ("hill", "W/m2")]])
@pytest.mark.parametrize("engine", ["zarr", "netcdf4"])
def test_columns_with_slashes_or_levels_are_saved_and_replayed(tmp_path, names, engine):
    df = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=pd.Index(names))
    sim, path = df.tsgap.simulate("mcar", 0.2, seed=0), tmp_path / "saved"
    saved = sim.to_dataset()
    saved.to_zarr(path) if engine == "zarr" else saved.to_netcdf(path)
    assert df.tsgap.replay(xr.load_dataset(path, engine=engine)).injected.equals(sim.injected)


def test_a_stitched_fill_beyond_the_packed_range_is_saved_whole(tmp_path):
    attrs = {"scale_factor": 0.001, "add_offset": 280.0, "_FillValue": np.int16(-1)}
    ds = xr.decode_cf(xr.Dataset({"t": ("time", np.arange(30, dtype="i2"), attrs)}))
    folds = ds.tsgap.folds(3, seed=0)
    folds.stitch(folds.data.fillna(320.0)).to_netcdf(tmp_path / "whole.nc")
    assert (xr.load_dataset(tmp_path / "whole.nc")["t"] == 320).all()
    assert ds["t"].encoding["dtype"] == folds.data["t"].encoding["dtype"] == np.int16


@pytest.mark.parametrize("repeats", [None, 2])
@pytest.mark.parametrize("kind", ["dataset", "array"])
def test_nullable_variables_give_the_gaps_of_floats_and_are_saved(tmp_path, repeats, kind):
    table = pd.DataFrame({"a": np.sin(np.arange(50.0))}).rename_axis("time").shift()
    for name, own in ("plain", table), ("nullable", table.convert_dtypes()):
        data = own.to_xarray() if kind == "dataset" else own.to_xarray()["a"]
        sim = data.tsgap.simulate("mcar", 0.2, repeats=repeats, seed=0)
        sim.to_dataset().to_netcdf(tmp_path / name)
    xr.testing.assert_equal(*(xr.load_dataset(tmp_path / name) for name in ("plain", "nullable")))
