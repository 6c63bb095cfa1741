"""Bad input gets an error that names the cause and the remedy."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import ar1
from xr_tsgap import simulate, simulate_missingness

DA = ar1(3, 30, 3)
DRIVER = DA.isel(feature=0, drop=True)
BLOCK, MARKOV, LEAKY = ({"pattern": name} for name in ("block", "markov", "gilbert_elliott"))


@pytest.mark.parametrize(
    ("mechanism", "rate", "options", "message"),
    [
        ("mnra", 0.2, {}, "Did you mean 'mnar'"),
        ("mcar", 0.2, {"pattern": "blocks"}, "Did you mean 'block'"),
        ("mcar", 0.2, {**BLOCK, "block_length": 3}, "Did you mean 'block_len'"),
        ("mcar", 0.2, {"block_len": 3}, "'pointwise' does not use block_len.*'block'"),
        ("mcar", 0.2, {"strength": 3}, "'mcar' does not use strength"),
        ("mnar", 0.2, {"base_rate": 0.1}, "'mnar' does not use base_rate"),
        ("mnar", 0.2, {"driver": "a"}, "'mnar' does not use driver"),
        ("mnar", 0.2, {"placement": "uniform"}, "does not use placement"),
        ("mnar", 0.2, {"like": [1]}, "does not use like"),
        ("mnar", 0.2, {"mnar_mode": "hi"}, "Did you mean 'high'"),
        ("mnar", 0.2, {"strength": np.nan}, "strength is nan"),
        ("mcar", np.nan, {}, "missing_rate is NaN"),
        ("mcar", "20%", {}, "must be a number"),
        ("mcar", [0.1, 0.1], {}, "different rates"),
        ("mcar", 0.2, {"seed": -1}, "seed is -1"),
        ("mcar", 0.2, {"seed": "x"}, "seed is 'x'"),
        ("mcar", 0.2, {"target": "A"}, "Did you mean 'a'"),
        ("mcar", 0.2, {"target": []}, "target is empty"),
        ("mcar", 0.2, {"time": "tim"}, "Did you mean 'time'"),
        ("mcar", 0.2, {"feature": "time"}, "Unknown feature dimension"),
        ("mcar", 0.2, {"sample": "sample"}, "stacked tables"),
        ("mcar", 0.2, {"shared": "time"}, "Unknown shared dimension"),
        ("mcar", 0.2, {"where": DRIVER}, "give booleans"),
        ("mcar", 0.2, {"repeats": 0}, "repeats is 0"),
        ("mcar", 0.2, {"repeats": 10**9}, "above the limit"),
        ("mar", 0.2, {}, "MAR needs driver="),
        ("mar", 0.2, {"driver": "z"}, "'z'.*Choose from 'a', 'b', 'c'"),
        ("mar", 0.2, {"driver": ["a", "b", "c"]}, 'target="all"'),
        ("mar", 0.2, {"driver": {"a": 0}}, "weight above 0"),
        ("mar", 0.2, {"driver": {"a": -1}}, "weight is -1"),
        ("mar", 0.2, {"driver": DRIVER[:, 1:]}, "not aligned.*'time'.*reindex_like"),
        (
            "mar",
            0.2,
            {"driver": DRIVER.assign_coords(sample=DRIVER.sample + 1)},
            "not aligned.*'sample'",
        ),
        ("mar", 0.2, {"driver": DRIVER.expand_dims(level=2)}, "dimension 'level'"),
        ("mar", 0.2, {"driver": DRIVER.astype(str)}, "driver holds text"),
        ("mar", 0.2, {"driver": 0 * DRIVER + 0.1}, "constant.*would be MCAR"),
        ("mar", 0.2, {"driver": np.nan * DRIVER}, "constant or missing"),
        ("mar", 0.2, {"driver": DRIVER[0] > -5, "where": DRIVER[0] > -5}, "would be MCAR"),
        ("mcar", 0.2, {**BLOCK, "block_len": "3ms"}, "far shorter"),
        ("mcar", 0.2, {**BLOCK, "block_len": "3MS"}, "not a fixed duration"),
        ("mar", 0.2, {"driver": {"a": 1, "z": 0}}, "'z'"),
        ("mcar", 0.2, {**BLOCK, "block_len": 0}, "block_len is 0"),
        ("mcar", 0.2, {**BLOCK, "block_len": 2.5}, "whole number"),
        ("mcar", 0.2, {**BLOCK, "block_len": (5, 2)}, "runs backwards"),
        ("mcar", 0.2, {**BLOCK, "block_len": (1, "3h")}, "mixes steps"),
        ("mcar", 0.2, {**BLOCK, "block_len": "6"}, "not a fixed duration"),
        ("mcar", 0.2, {**BLOCK, "block_len": "2 months"}, "not a fixed duration"),
        ("mcar", 0.2, {**BLOCK, "block_len": "-1h"}, "positive duration"),
        ("mcar", 0.2, {**BLOCK, "block_len": 3, "block_frac": 0.1}, "only one"),
        ("mcar", 0.2, {**BLOCK, "block_frac": 2}, r"block_frac is 2.*\(0, 1\]"),
        ("mcar", 0.2, {**MARKOV, "persist": 1}, r"\[0, 1\)"),
        ("mcar", 0.2, {**MARKOV, "persist": 0.5, "burst_len": 3}, "only one"),
        ("mcar", 0.2, {**MARKOV, "burst_len": "10min"}, "burst_len"),
        ("mcar", 0.8, {**MARKOV, "persist": 0.5}, r"persist=0\.75 or more"),
        ("mcar", 0.7, {**LEAKY, "bad_loss": 0.7}, "Raise bad_loss"),
        ("mcar", 0.01, {**LEAKY, "good_loss": 0.05}, "Lower good_loss"),
        ("mcar", 0.2, {**LEAKY, "good_loss": 0.5, "bad_loss": 0.4}, "must be below"),
        ("mcar", 0.2, {"pattern": "empirical"}, "no gaps to imitate"),
        ("mcar", 0.2, {"pattern": "empirical", "like": [0.5]}, "whole gap lengths"),
    ],
)
def test_bad_options(mechanism, rate, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        DA.tsgap.simulate(mechanism, rate, **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DA.drop_vars("time").rename(time="step"), "no time dimension.*time="),
        (DA.rename(time="day").assign_coords(sample=pd.date_range("2000", periods=3)), "all hold"),
        (DA.isel(time=[0, 1, 1]), "more than once.*drop_duplicates"),
        (DA.assign_coords(time=DA.time.where(DA.time.dt.hour != 3)), "missing labels"),
        (DA.assign_coords(time=DA.time.dt.strftime("%d/%m %Hh")), "are text"),
        (DA.astype(str), "holds text"),
        (DA.astype(complex), "complex numbers"),
        (DA.values, "use simulate_missingness"),
        (xr.Dataset({"site": ("time", ["p", "q"])}), "No variable holds measurements"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        simulate(data, "mcar", 0.2, pattern="block")


@pytest.mark.parametrize(
    ("shape", "mechanism", "options", "message"),
    [
        ((5,), "mcar", {}, r"X\[:, None\]"),
        ((5, 2), "mar", {}, "needs driver_dims"),
        ((5, 2), "mar", {"driver_dims": [2]}, "features are 0 to 1"),
        ((5, 2), "mar", {"driver_dims": [0], "driver_weights": [1, 2]}, "as many"),
        ((5, 2), "mar", {"driver_dims": [0, 1]}, "Every feature is a driver"),
        ((5, 2), "mcar", {"driver_weights": [1]}, "does not use driver_weights"),
        ((5, 2), "mcar", {"target": ["a"]}, "feature positions"),
        ((5, 2), "mcar", {"where": np.ones(5, bool)}, "broadcast to"),
        ((5, 2), "mcar", {**BLOCK, "block_len": "1h"}, "has no times"),
    ],
)
def test_bad_array_calls(shape, mechanism, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        simulate_missingness(np.ones(shape), mechanism, 0.2, **options)


def test_oversized_requests_are_refused_before_allocating():
    huge = np.broadcast_to(1.0, (10**6, 10**6, 3))
    with pytest.raises(MemoryError, match="chunked"):
        simulate_missingness(huge, "mcar", 0.2)
    with pytest.raises(MemoryError, match="chunks="):
        xr.DataArray(huge, dims=DA.dims).tsgap.simulate("mcar", 0.2)
    with pytest.raises(MemoryError, match="fewer rates, repeats"):
        xr.DataArray(huge[0], dims=DA.dims[1:]).tsgap.simulate("mcar", 0.2, repeats=10**5)


def test_names_may_be_typed_in_any_case():
    typed = DA.tsgap.simulate("MNAR", 0.2, pattern="Gilbert-Elliott", mnar_mode="High", seed=0)
    assert typed.recipe == DA.tsgap.simulate("mnar", 0.2, mnar_mode="high", seed=0, **LEAKY).recipe
