"""Plots show the data, with its labels as plain text."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import ar1

DA = ar1(2, 60, 2, nan=0.1).assign_coords(sample=[r"$\oops$", "_b"])


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    figure.canvas.draw()
    plt.close(figure)


@pytest.fixture(params=["DataArray", "Dataset", "DataFrame", "dask", "cftime"])
def sim(request):
    ds = DA.to_dataset("feature")
    days = xr.date_range("2000", periods=60, calendar="noleap", use_cftime=True)
    obj = {
        "DataArray": DA,
        "Dataset": ds,
        "DataFrame": ds.to_dataframe(),
        "dask": DA.chunk(time=20),
        "cftime": DA.assign_coords(time=days),
    }
    return obj[request.param].tsgap.simulate("mcar", 0.25, pattern="block", block_len=5, seed=0)


def test_the_raster_has_one_colour_for_each_kind_of_cell(sim, ax):
    assert sim.plot(ax) is ax
    pixels = ax.images[0].get_array().reshape(-1, 4)
    counts = np.unique(pixels, axis=0, return_counts=True)[1]
    old, injected = int(DA.isnull().sum()), sim.counts.injected.sum()
    assert sorted(counts) == sorted([old, injected, DA.size - old - injected])
    assert any(r"\$\oops\$" in label.get_text() for label in ax.get_yticklabels())


def test_a_series_with_truth_and_fills(sim, ax):
    sim.plot_series({"zero": sim.data.fillna(0)}, ax, sample="_b", feature="b")
    observed, removed, filled = (line.get_ydata() for line in ax.lines)
    np.testing.assert_array_equal(np.where(np.isnan(observed), removed, observed), DA[1, :, 1])
    assert set(filled[np.isnan(observed) & ~np.isnan(removed)]) == {0}


def test_gap_lengths(sim, ax):
    real, simulated = sim.plot_gap_lengths(ax=ax).lines
    assert real.get_xdata().max() == DA.tsgap.gaps().length.max()
    assert simulated.get_xdata().max() == sim.data.tsgap.gaps().length.max()


def test_large_rasters_are_thinned_and_selections_narrow_them(ax):
    sim = ar1(1000, 2000, 1).tsgap.simulate("mcar", [0.1, 0.2], seed=0)
    assert sim.plot(ax).images[0].get_array().shape[:2] == (250, 1500)
    assert "250 of 1,000" in ax.get_ylabel()
    sim.plot(ax, missing_rate=0.2, sample=slice(3, 4), time="2020-01-02")
    assert ax.images[1].get_array().shape[:2] == (2, 24)
    with pytest.raises(ValueError, match="Did you mean 'sample'"):
        sim.plot(ax, samples=3)


def test_comparison(ax):
    imputers = {"$a": lambda da: da.fillna(0), "_b$$": lambda da: da.fillna(1)}
    result = DA.tsgap.benchmark(imputers, [{"mechanism": "mcar", "missing_rate": 0.2}], repeats=3)
    result.plot(ax=ax, feature="b")
    assert len(ax.get_legend().get_texts()) == 2
    assert ax.lines[-1].get_xdata() == pytest.approx(result.scores.rmse[1, 0, :, 1].mean().item())


def test_a_map_shows_each_cell_in_its_place():
    labels = {
        "time": pd.date_range("2020", periods=3),
        "lat": np.arange(9.0)[::-1],
        "lon": np.arange(8.0),
    }
    da = xr.DataArray(np.ones((3, 9, 8)), labels)
    da[:, 0, 0] = da[1, 2, 2] = np.nan
    sim = da.tsgap.simulate("mcar", 0.3, pattern="patch", patch_size={"lat": 3, "lon": 3}, seed=0)
    expected = (da.isnull() + 2 * sim.injected).where(da.notnull().any("time"), 3)[1].values
    ax = sim.plot_map(plt.subplots()[1], time="2020-01-02")
    assert (ax.collections[0].get_array() == expected[::-1]).all()
    assert (ax.get_title("left"), ax.get_xlabel()) == ("2020-01-02", "lon")
    long = da.to_series().tsgap.remove(sim.injected.to_series())
    dots = long.plot_map(plt.subplots()[1], time="2020-01-02").collections[0]
    assert (dots.get_array() == expected[::-1].ravel()).all()

    titles = [ax.get_title("left") for ax in sim.plot_beside(sim.data).axes]
    assert titles[0].startswith("real, 2020") and titles[1].startswith("simulated, 2020")
    with pytest.raises(ValueError, match="two coordinates"):
        da[:, 1, 1].tsgap.simulate("mcar", 0.3).plot_map()


@pytest.mark.parametrize("west", [0, -180])
def test_a_region_at_both_ends_of_the_longitudes_is_drawn_in_one_piece(west):
    lon = (np.arange(-4.0, 5) % 360) + west
    grid = xr.DataArray(np.ones((2, 3, 9)), {"time": [0, 1], "lat": [1.0, 2, 3], "lon": lon})
    ax = grid.tsgap.simulate("mcar", 0.3, seed=0).plot_map(plt.subplots()[1])
    assert np.ptp(ax.get_xlim()) == 9


def test_each_month_has_a_column():
    months = pd.Series(1.0, pd.date_range("2020", periods=48, freq="MS"))
    assert (
        months.tsgap.simulate("mcar", 0.3, seed=0)
        .plot(plt.subplots()[1])
        .images[0]
        .get_array()
        .shape[1]
        == 48
    )
