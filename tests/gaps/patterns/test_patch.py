import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import ndimage

from xr_tsgap import simulate_missingness

SIZE = {"lat": 4.0, "lon": 8.0}


def grid(n_days=12, lon=None):
    lon = np.arange(0.0, 80) if lon is None else lon
    labels = {"time": pd.date_range("2020", periods=n_days), "lat": np.arange(40.0), "lon": lon}
    return xr.DataArray(
        np.random.default_rng(0).normal(size=(n_days, 40, len(lon))), labels, name="x"
    )


def patches(data, rate=0.3, mechanism="mcar", seed=0, **options):
    options = {"patch_size": SIZE} | options if "like" not in options else options
    return data.tsgap.simulate(mechanism, rate, pattern="patch", seed=seed, **options)


def agreement(cells, dim, lag):
    return float(xr.corr(cells * 1.0, cells.shift({dim: lag}) * 1.0))


def test_patches_have_their_size_along_each_coordinate_and_the_exact_count():
    da = grid(40)
    cells = patches(da).injected
    assert cells.sum() == round(0.3 * da.size)
    assert agreement(cells, "lat", 1) == pytest.approx(agreement(cells, "lon", 2), abs=0.03)
    assert agreement(cells, "lon", 1) > 0.5 and abs(agreement(cells, "lon", 16)) < 0.05
    assert abs(agreement(cells, "time", 1)) < 0.05
    lasting = patches(da, patch_size=SIZE | {"time": "4D"}).injected
    assert agreement(lasting, "time", 1) == pytest.approx(agreement(cells, "lat", 1), abs=0.06)


def test_every_place_is_equally_at_risk():
    risk = patches(grid(3000)[:, :12, :16]).injected.mean("time")
    assert abs(risk - 0.3).max() < 0.035


@pytest.mark.parametrize("start", [0, -180])
def test_patches_cross_the_seam_of_a_global_longitude(start):
    cells = patches(grid(200, np.arange(start, start + 360.0, 4)), patch_size={"lon": 28}).injected
    across, inside = ((cells[..., a] == cells[..., b]).mean() for a, b in [(0, -1), (10, 11)])
    assert across == pytest.approx(float(inside), abs=0.02) and across > 0.75


def test_the_mechanism_survives():
    da = grid(200)
    sim = patches(da, 0.2, "mnar", mnar_mode="high", strength=1)
    for low, high in (-4, -1), (-1, 0), (0, 1), (1, 4):
        among = (da > low) & (da <= high)
        expected = sim.mechanism_probability.where(among).mean()
        assert sim.injected.where(among).mean() == pytest.approx(float(expected), abs=0.02)


def test_one_mask_in_every_container_layout_and_chunking():
    da, size = grid(5), SIZE | {"time": "2D"}
    expected = patches(da, patch_size=size).injected
    for other in da.T.copy(), da.chunk(time=2, lon=30):
        assert patches(other, patch_size=size).injected.transpose(*da.dims).equals(expected)
    wide = patches(da.to_dataset(), patch_size=size).injected["x"]
    long = da.to_dataframe().reset_index().sample(frac=1, random_state=0)
    rows = patches(long, patch_size=size, sample=["lat", "lon"]).injected["x"].sort_index()
    assert (rows.to_numpy() != wide.values.ravel()).mean() < 0.003  # Only ties differ.


def test_two_dimensional_coordinates_and_stations():
    da = grid(60)
    lat, lon = xr.broadcast(da.lat, da.lon)
    curved = xr.DataArray(da.values, {"time": da.time}, ["time", "j", "i"])
    curved = curved.assign_coords(lat=(["j", "i"], lat.values), lon=(["j", "i"], lon.values))
    assert (patches(curved).injected.values != patches(da).injected.values).mean() < 0.003

    places = {"lat": ("station", [0, 0.05, 30, 30.05]), "lon": ("station", [0, 0.05, 9, 9])}
    stations = xr.DataArray(np.ones((2000, 4)), places, ["time", "station"])
    table = stations.to_dataframe("x").reset_index()
    in_table = patches(table, sample="station").injected["x"].to_numpy().reshape(-1, 4)
    for cells in patches(stations).injected.values, in_table:
        together = np.corrcoef(cells.T)
        assert together[0, 1] > 0.8 and together[2, 3] > 0.8 and abs(together[0, 2]) < 0.1


def test_features_are_independent_unless_shared():
    da = xr.concat([grid(), grid()], pd.Index(["u", "v"], name="feature"))
    for data in da, da.chunk(lat=10), da.to_dataset("feature"):
        for shared, alike in (None, 0), ("feature", 1):
            cells = patches(data, shared=shared).injected
            cells = cells.to_dataarray("feature") if isinstance(cells, xr.Dataset) else cells
            assert float(xr.corr(*(cells * 1.0))) == pytest.approx(alike, abs=0.1)


def test_the_shape_is_fitted_and_recorded():
    da = grid(60)
    cloudy = patches(da, patch_size={"lat": 6, "lon": 12, "time": "5D"}, patch_gain=0.5).data
    sim = patches(da, like=cloudy, seed=1)
    options = json.loads(json.dumps(sim.recipe))["options"]
    found = options["patch_size"]
    found["time"] = pd.Timedelta(found["time"]) / pd.Timedelta("1D")
    assert found == pytest.approx({"lat": 6, "lon": 12, "time": 5}, rel=0.25)
    assert options["patch_gain"] == pytest.approx(0.5, abs=0.12)
    assert da.tsgap.replay(json.dumps(sim.recipe)).mask.equals(sim.mask)
    own = cloudy.chunk(time=7).tsgap.simulate("mcar", 0.1, pattern="patch")
    assert own.recipe["options"] == sim.recipe["options"]


@pytest.mark.parametrize("layout", ["north first", "across the seam", "stations", "mostly empty"])
def test_the_shape_is_found_however_the_places_are_stored(layout):
    cloudy = patches(grid(60), patch_size={"lat": 6, "lon": 12}, patch_gain=0.5).data
    few = np.random.default_rng(0).random((40, 80)) < 0.015
    other = {
        "north first": lambda: cloudy[:, ::-1].T,
        "across the seam": lambda: cloudy.assign_coords(lon=(cloudy.lon - 40) % 360).sortby("lon"),
        "stations": lambda: cloudy.stack(station=["lat", "lon"]).reset_index("station"),
        "mostly empty": lambda: cloudy.where(few),
    }[layout]()
    found = patches(other, 0.1, patch_size=None).recipe["options"]["patch_size"]
    assert found == pytest.approx({"lat": 6, "lon": 12}, rel=0.25)


def test_plain_arrays_have_positions():
    options = {"pattern": "patch", "patch_size": {"time": 20, "sample": 10}, "seed": 0}
    mask = simulate_missingness(np.ones((30, 200, 1)), "mcar", 0.5, **options)[1]
    assert (mask[1:] == mask[:-1]).mean() > 0.8 < (mask[:, 1:] == mask[:, :-1]).mean()


def nearest(da):
    places = (
        ndimage.distance_transform_edt(np.isnan(day), return_distances=False, return_indices=True)
        for day in da.values
    )
    return da.copy(data=[day[tuple(own)] for day, own in zip(da.values, places, strict=True)])


@pytest.mark.parametrize("pattern", ["patch", "transplant"])
@pytest.mark.parametrize(("clear", "cloudy"), [([1, 2, 3], [4, 5, 6]), ([0, 1, 2], [2, 3, 4])])
def test_a_spatial_filler_does_as_under_the_real_clouds(real_data, pattern, clear, cloudy):
    sst = xr.load_dataset(real_data / "series" / "avhrr_alboran_sst_clouds.nc").sst
    data, donor = sst[clear], sst[cloudy]
    real = data.tsgap.remove(donor.isnull().values)
    sims = [
        data.tsgap.simulate("mcar", real.rate, pattern=pattern, like=donor, seed=s)
        for s in range(8)
    ]
    errors = [float(sim.score(nearest(sim.data)).rmse) for sim in (real, *sims)]
    assert np.mean(errors[1:]) == pytest.approx(errors[0], rel=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patch_size": None}, "no gaps in 'x' to fit"),
        ({"patch_size": 3}, "a size for each"),
        ({"patch_size": {"lta": 1}}, "Did you mean 'lat'"),
        ({"patch_size": {"lat": 0}}, "patch_size.'lat'. is 0"),
        ({"patch_size": SIZE, "like": grid()}, "give only one"),
        ({"like": [1, 2]}, "must be gappy data"),
        ({"shared": "lat"}, "cannot be shared"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        patches(grid(), **options)


def test_nothing_is_fitted_without_coordinates():
    with pytest.raises(ValueError, match="no coordinates"):
        pd.Series([1, np.nan, 2]).tsgap.simulate("mcar", 0.3, pattern="patch")


def test_the_gappiest_variable_sets_the_shape():
    speckled, cloudy = grid().tsgap.simulate("mcar", 0.01, seed=0).data, patches(grid()).data
    alone = patches(cloudy, patch_size=None).recipe["options"]
    assert (
        patches(xr.Dataset({"a": speckled, "b": cloudy}), patch_size=None).recipe["options"]
        == alone
    )
