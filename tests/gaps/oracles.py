"""Test data, and slow, plain versions of what the package computes."""

from itertools import groupby, product

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import rankdata

MECHANISMS = ("mcar", "mar", "mnar")
PATTERNS = ("pointwise", "block", "monotone", "decay", "markov", "gilbert_elliott")
COMBINATIONS = list(product(MECHANISMS, PATTERNS))
ALL_COMBINATIONS = list(product(MECHANISMS, (*PATTERNS, "attrition", "empirical")))


def ar1(n_samples, n_steps, n_features, seed=0, nan=0.0):
    """A (sample, time, feature) array with lag-one correlation 0.95."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(n_samples, n_steps + 100, n_features))
    values = np.ascontiguousarray(lfilter([1], [1, -0.95], noise, axis=1)[:, 100:])
    values[rng.random(values.shape) < nan] = np.nan
    coords = {
        "sample": np.arange(n_samples),
        "time": pd.date_range("2020-01-01", periods=n_steps, freq="h"),
        "feature": list("abcdefghij"[:n_features]),
    }
    return xr.DataArray(values, coords, name="x", attrs={"units": "K"})


def options_for(mechanism, pattern, driver="a"):
    """The least that a combination needs."""
    options = {"pattern": pattern} | ({"driver": driver} if mechanism == "mar" else {})
    return options | ({"like": [1, 1, 2, 5, 30]} if pattern == "empirical" else {})


def eligible(da, mechanism):
    return da.notnull() & ((da.feature != "a") | (mechanism != "mar"))


def run_lengths(flags, around=False):
    """The lengths of the True runs along `time`; with `around`, the end joins the start."""
    rows = flags.transpose(..., "time").values.reshape(-1, flags.sizes["time"])
    rows = [np.roll(row, -row.argmin()) for row in rows] if around else rows
    return np.array([len(list(run)) for row in rows for on, run in groupby(row) if on], int)


def share_in_long_gaps(flags, least=24):
    lengths = run_lengths(flags)
    return lengths[lengths >= least].sum() / lengths.sum()


def auc(scores, flags):
    scores, flags = np.ravel(scores), np.ravel(flags)
    hits = flags.sum()
    return (rankdata(scores)[flags].sum() - hits * (hits + 1) / 2) / (hits * (flags.size - hits))


def z_scores(da, dim="time"):
    return (da - da.mean(dim)) / da.std(dim)


def calibrated(scores, is_eligible, rate, strength=2.0, floor=0.0):
    scores = scores.broadcast_like(is_eligible).transpose(*is_eligible.dims)

    def chances(offset):
        return np.maximum(expit(strength * scores + offset), floor).where(is_eligible)

    return chances(brentq(lambda b: float(chances(b).mean()) - rate, -200, 200)).fillna(0)


def reopened(dataset, path):
    """The dataset after a round trip through a `.nc` file or a `.zarr` store."""
    if path.suffix == ".zarr":
        dataset.to_zarr(path, consolidated=False)
        return xr.open_zarr(path, consolidated=False).load()
    dataset.to_netcdf(path)
    return xr.load_dataset(path)
