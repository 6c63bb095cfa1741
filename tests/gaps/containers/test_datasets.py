"""Datasets, experiments and `where`."""

import gc

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import ar1, calibrated, reopened, z_scores


@pytest.fixture
def ds():
    ds = ar1(4, 200, 3, nan=0.1).to_dataset("feature").assign_attrs(title="stations")
    ds["wind"] = ar1(1, 200, 1, seed=1).squeeze(drop=True)
    ds["elevation"] = "sample", [10.0, 200, 30, 4000]
    ds["edges"] = ("time", "side"), np.ones((200, 2))
    ds["quality"] = "time", np.ones(200, "int8"), {"flag_values": [0, 1]}
    ds["is_night"] = ds.time.dt.hour < 6
    ds["note"] = "time", ["x"] * 200
    ds.time.attrs["bounds"] = "edges"
    return ds


def test_each_measurement_meets_the_rate_and_the_rest_passes_through(ds):
    sim = ds.tsgap.simulate("mcar", 0.25, pattern="block", seed=0)
    targets = ["a", "b", "c", "wind"]
    assert list(sim.mask) == list(sim.injected) == sim.counts.index.tolist() == targets
    for name in targets:
        assert sim.injected[name].sum() == round(0.25 * int(ds[name].count()))
        xr.testing.assert_identical(sim.data[name], ds[name].where(sim.mask[name]))
    xr.testing.assert_identical(sim.data.drop_vars(targets), ds.drop_vars(targets))
    assert list(sim.data) == list(ds)


def test_other_variables_do_not_change_a_mask(ds):
    ds["b"] = ds.a
    masks = [x.tsgap.simulate("mnar", 0.3, seed=0).mask for x in (ds, ds[["c", "b"]])]
    assert masks[0].b.equals(masks[1].b)
    assert not masks[0].a.equals(masks[0].b)


def test_a_driver_may_have_fewer_dimensions(ds):
    sim = ds.tsgap.simulate("mar", 0.2, driver="wind", seed=0)
    assert list(sim.mask) == ["a", "b", "c"]
    expected = calibrated(z_scores(ds.wind), ds.b.notnull(), 0.2, floor=0.01)
    np.testing.assert_allclose(sim.mechanism_probability.b, expected, atol=1e-4)
    with pytest.raises(ValueError, match="dimension 'sample', which 'wind' lacks"):
        ds.tsgap.simulate("mar", 0.2, driver="a")


@pytest.mark.parametrize(
    ("target", "message"),
    [("elevation", "no dimension 'time'"), ("note", "text"), ("A", "mean 'a'")],
)
def test_bad_targets(ds, target, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ds.tsgap.simulate("mcar", 0.2, target=target)


def test_to_dataset_overwrites_nothing(ds):
    with pytest.raises(ValueError, match="already has 'a_mask'"):
        ds.assign(a_mask=ds.is_night).tsgap.simulate("mcar", 0.2).to_dataset()


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
def test_rates_and_repeats_add_dimensions(ds, suffix, tmp_path):
    ds = reopened(ds.drop_vars("note"), tmp_path / f"in{suffix}")
    sim = ds.tsgap.simulate("mnar", [0.3, 0.1], pattern="decay", repeats=3, seed=0)
    assert sim.data.a.dims == ("missing_rate", "repeat", "sample", "time")
    np.testing.assert_allclose(sim.rate, [[0.3] * 3, [0.1] * 3], atol=0.002)
    single = ds.tsgap.simulate("mnar", 0.1, pattern="decay", seed=0)
    assert sim.mask.sel(missing_rate=0.1, repeat=0, drop=True).equals(single.mask)
    assert not sim.mask.isel(repeat=1, drop=True).equals(sim.mask.isel(repeat=2, drop=True))
    saved = reopened(sim.to_dataset(), tmp_path / f"out{suffix}")
    assert ds.tsgap.replay(saved).data.a.equals(saved.a)
    with pytest.raises(ValueError, match="already has 'repeat'"):
        sim.data.tsgap.simulate("mcar", 0.1, repeats=2)


@pytest.mark.parametrize("pattern", ["pointwise", "block", "monotone", "decay"])
def test_where_limits_the_eligible_cells(ds, pattern):
    first = ds.tsgap.simulate("mcar", 0.4, seed=0)
    training = ds.time < ds.time[120]
    for where, allowed in (
        (training, training),
        ("is_night", ds.is_night),
        (first.injected, first.injected.a),
    ):
        injected = ds.tsgap.simulate("mcar", 0.5, pattern=pattern, where=where).injected.a
        assert not (injected & ~allowed).any()
        assert injected.sum() == round(0.5 * int((ds.a.notnull() & allowed).sum()))


def test_pipe(ds):
    from xr_tsgap import simulate

    once = ds.pipe(simulate, "mcar", 0.1, seed=0)
    twice = once.data.pipe(simulate, "mnar", 0.2, pattern="block", seed=1)
    assert twice.injected.a.any()
    assert not (once.injected.a & (twice.injected.a | twice.mask.a)).any()


def test_many_variables_are_read_like_a_few():
    values, times = np.random.default_rng(0).normal(size=(120, 50)), np.arange(50)
    ds = xr.Dataset(
        {f"v{i}": ("time", own, {"n": i}) for i, own in enumerate(values)}, {"time": times}
    )
    many, few = (
        own.tsgap.simulate("mar", 0.2, driver="v0", seed=0) for own in (ds, ds[["v0", "v7"]])
    )
    xr.testing.assert_identical(many.data["v7"], few.data["v7"])
    assert many.score(ds)["mae"].max() == 0
    assert many.score(ds.isel(time=times[::-1]))["mae"].max() == 0


def test_masks_keep_the_labels_that_the_input_had():
    da = xr.DataArray(np.arange(50.0), {"time": np.arange(50)}, name="x")
    sim = da.tsgap.simulate("mcar", 0.2, seed=0)
    da["time"], da.name = da["time"] + 7, "y"
    xr.testing.assert_equal(sim.mask, sim.data.notnull())
    assert sim.injected.name == "x"


def test_the_collector_runs_again_after_a_refused_call():
    with pytest.raises(ValueError, match="Unknown mechanism"):
        pd.DataFrame(np.zeros((3, 600))).tsgap.simulate("mcra", 0.2)
    assert gc.isenabled()


def test_many_lazy_variables_stay_lazy_and_others_do_not_count():
    values = np.random.default_rng(0).normal(size=(110, 20))
    ds = xr.Dataset({f"v{i}": ("time", own) for i, own in enumerate(values)})
    lazy, eager = (
        own.tsgap.simulate("mcar", 0.2, target=["v1", "v2"], seed=0)
        for own in (ds.chunk(time=10), ds)
    )
    assert lazy.data["v2"].chunks == ((10, 10),)
    xr.testing.assert_identical(lazy.mask.compute(), eager.mask)
    beside = ds[["v0"]].assign(big=xr.DataArray(np.zeros(20_000), dims="z").chunk(1))
    assert beside.tsgap.simulate("mcar", 0.2, repeats=60, seed=0).data.sizes["repeat"] == 60


@pytest.mark.parametrize("rate", [0.2, {"a": 0.2}])
def test_probabilities_raise_once_the_driver_is_changed_in_place(rate):
    values = np.random.default_rng(0).normal(size=(2, 300))
    ds = xr.Dataset({"a": ("time", values[0]), "d": ("time", values[1])})
    sim = ds.tsgap.simulate("mar", rate, driver="d", seed=0)
    values[1] *= -1
    with pytest.raises(ValueError, match="driver was changed in place"):
        sim.mechanism_probability  # noqa: B018
