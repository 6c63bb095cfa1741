"""Calls whose recipes and masks, as release 0.1.0 made them, are in `recipes_format_1.json`."""

import hashlib

import numpy as np
import pandas as pd
import xarray as xr


def inputs():
    values = (np.arange(5 * 300 * 3.0).reshape(5, 300, 3) * 37) % 101 * [1, 100, 1]
    values += np.arange(5)[:, None, None] * 20
    values[:, 7::41, 0] = values[1:3, 100:130, 1] = values[:, 50:54, 2] = np.nan
    times = pd.date_range("2020", periods=300, freq="h")
    da = xr.DataArray(values, {"site": range(5), "time": times, "feature": list("abc")}, name="x")
    waits = (np.arange(300) * 7919 % 3001 + 60).cumsum()
    yield "array", da, {}
    yield "months", da.assign_coords(time=pd.date_range("1990", periods=300, freq="MS")), {}
    yield "absent rows", da.drop_isel(time=[20, 21, 22, 200]), {}
    yield "irregular", da.assign_coords(time=times[0] + pd.to_timedelta(waits, "s")), {}
    yield "dataset", da.to_dataset("feature"), {}
    yield "table", da.to_dataset("feature").to_dataframe().reset_index(), {"sample": "site"}
    yield "long", da.to_dataframe().reset_index(), {"sample": ["site", "feature"]}


def calls():
    """Triples of a name, the data, and the arguments of `simulate`."""
    named = list(inputs())
    donor = named[0][1].assign_coords(time=pd.date_range("2020", periods=300, freq="10min"))
    patterns = ("pointwise", "block", "monotone", "decay", "markov", "attrition", "empirical")
    for name, data, keys in named:
        days = "95D" if name == "months" else "5h"
        variants = {pattern: {"pattern": pattern} for pattern in patterns}
        variants["duration"] = {"pattern": "block", "block_len": days, "block_density": 0.8}
        variants["burst"] = {"pattern": "markov", "burst_len": days}
        variants["shared"] = {"pattern": "empirical", "shared": "feature"}
        if name != "long":
            variants["like data"] = {"pattern": "empirical", "like": donor}
            variants["like table"] = {"pattern": "empirical", "like": donor.tsgap.gaps()}
        mechanisms = {"mcar": {}, "mnar": {"standardize": "pooled"} if name == "long" else {}}
        mechanisms |= {} if name == "long" else {"mar": {"driver": ["a", "b"]}}
        for mechanism, own in mechanisms.items():
            for variant, options in variants.items():
                arguments = {"mechanism": mechanism, "missing_rate": 0.2, "seed": 5}
                yield f"{name}, {mechanism}, {variant}", data, arguments | keys | own | options


def digest(sim):
    cells = sim.injected.to_dataarray() if isinstance(sim.injected, xr.Dataset) else sim.injected
    return hashlib.sha256(np.packbits(cells.to_numpy()).tobytes()).hexdigest()[:10]
