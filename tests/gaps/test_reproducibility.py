"""One seed gives one mask, and a recipe gives it again."""

import datetime
import hashlib
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import ALL_COMBINATIONS, ar1, options_for, reopened
from xr_tsgap import simulate_missingness

# If one of these changes, so did the random streams: raise STREAMS_VERSION and say so in the
# changelog.
PINNED = {
    ("mcar", "pointwise"): "ac2e036360",
    ("mar", "pointwise"): "2e46a244d5",
    ("mcar", "block"): "ab0b42c5ad",
    ("mnar", "block"): "a0101547d3",
    ("mar", "monotone"): "761c48f983",
    ("mnar", "decay"): "9139db624f",
    ("mcar", "markov"): "7c47bc6b9c",
    ("mnar", "gilbert_elliott"): "d1b066bc0e",
    ("mar", "attrition"): "bca2d23b5f",
    ("mcar", "empirical"): "aebbefdc58",
}


def pinned_mask(mechanism, pattern):
    values = (np.arange(1800.0).reshape(3, 200, 3) * 37) % 101
    values[values == 5] = np.nan
    options = options_for(mechanism, pattern)
    options |= {"driver_dims": [0]} if options.pop("driver", None) else {}
    options |= {"streams_version": 1} | ({"standardize": "series"} if mechanism != "mcar" else {})
    options |= {"spread": "even"} if pattern in ("block", "empirical", "monotone") else {}
    options |= {"edges": "inside"} if pattern in ("block", "empirical") else {}
    _, mask = simulate_missingness(values, mechanism, 0.25, seed=42, **options)
    return hashlib.sha256(np.packbits(mask).tobytes()).hexdigest()[:10]


@pytest.mark.parametrize(("mechanism", "pattern"), PINNED)
def test_masks_are_pinned(mechanism, pattern):
    assert pinned_mask(mechanism, pattern) == PINNED[mechanism, pattern]


@pytest.mark.parametrize(("mechanism", "pattern"), ALL_COMBINATIONS)
def test_one_mask_in_any_layout(mechanism, pattern):
    da, options = ar1(40, 150, 3, nan=0.1), options_for(mechanism, pattern)

    def mask(array):
        return array.tsgap.simulate(mechanism, 0.3, seed=7, **options).mask

    expected, rng = mask(da), np.random.default_rng(0)
    padded = np.zeros((80, 300, 4))
    padded[::2, ::-2, 1:] = da
    for other in (
        da.transpose("feature", "time", "sample"),
        da.transpose("time", "sample", "feature").copy(data=da.values.swapaxes(0, 1).copy()),
        da.copy(data=np.asfortranarray(da)),
        da.copy(data=padded[::2, ::-2, 1:]),
        da.isel(time=rng.permutation(150)),
        da.isel(time=slice(None, None, -1)),
    ):
        found = mask(other)
        assert found.dims == other.dims
        assert found.indexes["time"].equals(other.indexes["time"])
        assert found.sortby("time").transpose(*da.dims).equals(expected)

    options |= {"driver_dims": [0]} if options.pop("driver", None) else {}
    gappy, observed = simulate_missingness(da.values, mechanism, 0.3, seed=7, **options)
    np.testing.assert_array_equal(observed, expected)
    np.testing.assert_array_equal(gappy, da.where(expected))


@pytest.mark.parametrize(("mechanism", "pattern"), ALL_COMBINATIONS)
def test_one_mask_at_any_thread_count(mechanism, pattern, monkeypatch):
    da, masks = ar1(70, 3000, 3, nan=0.1), []
    for threads in ("1", "3"):
        monkeypatch.setenv("XR_TSGAP_THREADS", threads)
        masks.append(
            da.tsgap.simulate(mechanism, 0.3, seed=7, **options_for(mechanism, pattern)).mask
        )
    assert masks[0].equals(masks[1])


def test_sample_dimensions_are_numbered_by_name():
    values = np.random.default_rng(0).normal(size=(30, 4, 5, 3))
    da = xr.DataArray(values, dims=("time", "lon", "lat", "member"))
    other = da.transpose("member", "lat", "time", "lon")
    masks = [x.tsgap.simulate("mnar", 0.3, pattern="block", seed=1).mask for x in (da, other)]
    assert masks[1].transpose(*da.dims).equals(masks[0])


@pytest.mark.parametrize(
    "seed",
    [
        lambda: None,
        lambda: 2**100,
        lambda: np.int64(3),
        lambda: [1, 2],
        lambda: np.random.default_rng(3),
        lambda: np.random.SeedSequence(3),
        lambda: np.random.PCG64(3),
    ],
)
def test_any_seed_saves_and_replays(seed, tmp_path):
    da = ar1(2, 60, 3)
    options = {"driver": {"a": 2, "b": np.float32(1)}, "block_frac": (0.05, 0.2)}
    sim = da.tsgap.simulate("mar", 0.3, pattern="block", seed=seed(), **options)
    saved = reopened(sim.to_dataset(), tmp_path / "sim.nc")
    for recipe in (sim.recipe, json.loads(json.dumps(sim.recipe)), saved, saved.tsgap_recipe):
        assert da.tsgap.replay(recipe).mask.equals(sim.mask)


def test_seeds_differ_and_the_global_state_is_left_alone():
    da, generator = ar1(2, 100, 1), np.random.default_rng(0)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    seeds = (None, None, 1, 2, generator, generator)
    assert len({da.tsgap.simulate("mcar", 0.5, seed=s).mask.values.tobytes() for s in seeds}) == 6
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_a_stored_recipe_of_format_1_replays():
    stored = """{"format_version": 1, "streams_version": 1, "mechanism": "mar",
        "missing_rate": 0.25, "pattern": "block", "seed": 42, "options": {"strength": 2.0,
        "standardize": "series", "direction": "positive", "base_rate": 0.01,
        "placement": "weighted", "block_len": ["1h", "P0DT6H0M0S"], "block_density": 1.0,
        "driver": {"pairs": [["a", 3], ["b", 1]]}}}"""
    da, lengths = ar1(2, 80, 3), ["1h", datetime.timedelta(hours=6)]
    sim = da.tsgap.simulate(
        "mar",
        0.25,
        pattern="block",
        seed=42,
        driver={"a": 3, "b": 1},
        block_len=lengths,
        standardize="series",
        scale_drivers=False,
        edges="inside",
        streams_version=1,
        spread="even",
    )
    assert json.loads(stored)["options"].items() <= sim.recipe["options"].items()
    assert da.tsgap.replay(stored).mask.equals(sim.mask)


def test_arrays_are_recorded_by_name_and_passed_again():
    da = ar1(2, 60, 2)
    wind = da.isel(feature=0, drop=True).rename("wind")
    sim = da.tsgap.simulate("mar", 0.3, driver=wind)
    with pytest.raises(ValueError, match=r"wind.*replay\(recipe, driver="):
        da.tsgap.replay(sim.recipe)
    assert da.tsgap.replay(sim.recipe, driver=wind).mask.equals(sim.mask)
    with pytest.raises(TypeError, match="not 'strength'"):
        da.tsgap.replay(sim.recipe, driver=wind, strength=3)


@pytest.mark.parametrize(
    "labels", [[3, 1], [("t", 2), ("t", 10)], pd.to_datetime(["2001", "2002"])]
)
def test_recipes_keep_the_type_of_labels(labels):
    frame = pd.DataFrame(ar1(1, 50, 2).values[0], columns=pd.Index(labels))
    sim = frame.tsgap.simulate("mar", 0.3, driver=labels[0], target=[labels[1]])
    assert frame.tsgap.replay(json.dumps(sim.recipe)).mask.equals(sim.mask)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"streams_version": 0}, "mask would differ"),
        ({"format_version": 3}, "Upgrade"),
        ({"options": None}, "not a complete recipe"),
    ],
)
def test_a_recipe_that_cannot_give_its_mask_is_refused(change, message):
    da = ar1(1, 20, 1)
    with pytest.raises(ValueError, match=message):
        da.tsgap.replay(da.tsgap.simulate("mcar", 0.3).recipe | change)


@pytest.mark.parametrize("pattern", ["pointwise", "block", "markov", "decay"])
def test_targets_that_share_a_driver_get_the_masks_that_they_get_alone(pattern):
    rng = np.random.default_rng(0)
    ds = xr.Dataset({name: (("site", "time"), rng.normal(size=(5, 300))) for name in "abcde"})
    ds["c"], ds["d"] = ds["c"].where(ds["c"] < 1), (("time", "site"), ds["d"].values.T.copy())
    options = {"driver": "a", "pattern": pattern, "seed": 0}
    together = ds.tsgap.simulate("mar", [0.1, 0.3], **options).injected
    for name in "bcde":
        alone = ds.tsgap.simulate("mar", [0.1, 0.3], target=name, **options).injected
        assert alone[name].equals(together[name])


@pytest.mark.parametrize("n_features", [2, 3, 5, 8, 13, 97, 330])
@pytest.mark.parametrize("mechanism", ["mcar", "mar", "mnar"])
def test_series_side_by_side_get_the_masks_of_series_end_to_end(mechanism, n_features):
    rng = np.random.default_rng(n_features)
    values = rng.normal(size=(2, 45_001 // n_features, n_features + 1))
    values[rng.random(values.shape) < 0.05] = np.nan
    values[0, :9], values[1, 20, 1] = np.nan, np.inf
    dims, where = ["sample", "time", "feature"], rng.random(values.shape) < 0.9

    def mask(arrange):
        da, allowed = (xr.DataArray(arrange(own), dims=dims) for own in (values, where))
        driver = xr.DataArray(arrange(values[::-1].copy()), dims=dims)
        options = {"driver": driver} if mechanism == "mar" else {}
        return da.tsgap.simulate(mechanism, 0.3, where=allowed, seed=0, **options).mask

    expected = mask(lambda own: own[..., 1:].swapaxes(1, 2).copy().swapaxes(1, 2))
    assert mask(lambda own: own[..., 1:].copy()).equals(expected)
    assert mask(lambda own: own[..., 1:]).equals(expected)
