"""What release 0.1.0 stored gives the masks that it gave then."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.format_1 import calls, digest

STORED = json.loads((Path(__file__).parent / "recipes_format_1.json").read_text("utf-8"))


def test_recipes_replay_to_their_old_masks():
    changed = []
    for name, data, arguments in calls():
        mask, recipe = STORED[name]
        arrays = {"like": arguments["like"]} if "like" in arguments else {}
        sim = data.tsgap.replay(recipe, **arrays)
        again = data.tsgap.replay(json.dumps(sim.recipe))
        changed += [name] * (not digest(sim) == digest(again) == mask)
    assert not changed


def test_a_saved_dataset_gives_its_cells_on_data_that_was_misread():
    times = pd.date_range("2021", periods=40, freq="h").strftime("%Y%m%d%H%M").astype(int)
    frame = pd.DataFrame({"TIMESTAMP_START": times, "x": np.where(np.arange(40) % 4, 1.0, -9999)})
    gone = np.arange(40) % 5 == 0
    recipe = STORED["array, mcar, pointwise"][1]
    saved = xr.Dataset(coords={"time": np.arange(40)}, attrs={"tsgap_recipe": json.dumps(recipe)})
    for name in frame:
        saved[name] = "time", frame[name].mask(gone).to_numpy()
        saved[f"{name}_mask"], saved[f"{name}_injected"] = ("time", ~gone), ("time", gone)
    assert frame.tsgap.replay(saved).injected.eq(gone, axis=0).all(axis=None)
    with pytest.raises(ValueError, match="na_values"):
        frame.tsgap.replay(recipe)
    assert frame.tsgap.replay(recipe, na_values=-9999).injected.sum().tolist() == [0, 6]


@pytest.mark.parametrize("name", ["channel", "Feature"])
def test_only_two_names_held_features(name):
    values = np.sin(np.arange(720.0)).reshape(4, 60, 3)
    da = xr.DataArray(values * [1, 10, 100], dims=["sample", "time", name]).where(values < 0.9)
    recipe = {"format_version": 1, "streams_version": 1, "mechanism": "mnar", "missing_rate": 0.2}
    options = {"strength": 2.0, "standardize": "pooled", "mnar_mode": "extreme"}
    sim = da.tsgap.replay(recipe | {"pattern": "monotone", "seed": 1, "options": options})
    assert sim.mask.values.ravel() @ np.arange(720) ** 2 == 83045617


def test_an_old_recipe_still_imitates_the_time_before_a_sensor_started():
    values = pd.Series(np.where((np.arange(3000) < 400) | (np.arange(3000) % 50 == 0), np.nan, 1))
    recipe = STORED["array, mcar, pointwise"][1] | {"pattern": "empirical", "missing_rate": 0.5}
    lengths = values.tsgap.gaps().length.tolist()
    expected = values.tsgap.replay(recipe | {"like": lengths}).injected
    assert values.tsgap.replay(recipe).injected.equals(expected)


def test_an_old_recipe_still_masks_its_driver_and_takes_its_table_for_one_series():
    steps = np.arange(20)
    times = pd.Timestamp("2024") + pd.to_timedelta(steps // 2 * 3600 + steps % 2 * 7, "s")
    table = pd.DataFrame(
        {"time": times, "site": ["a", "b"] * 10, "x": np.sin(steps), "y": np.cos(steps)}
    )
    recipe = {"format_version": 1, "streams_version": 1, "mechanism": "mar", "missing_rate": 0.3}
    recipe |= {"pattern": "pointwise", "seed": 0}
    recipe["options"] = {"standardize": "series", "driver": {"array": "x"}}
    injected = table.tsgap.replay(recipe, driver=table.x).injected
    found = [np.flatnonzero(injected[name]).tolist() for name in "xy"]
    assert found == [[1, 7, 8, 9, 14, 15, 16], [1, 8]]
