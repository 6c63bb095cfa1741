"""Lengths given as time, on every kind of axis."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit

from tests.gaps.oracles import ar1, run_lengths

N = 600
HOURS = pd.date_range("2021-03-20", periods=N, freq="h")
AXES = {
    "ns": HOURS.as_unit("ns"),
    "s": HOURS.as_unit("s"),
    "zoned": pd.date_range("2021-03-20", periods=N, freq="h", tz="Europe/Berlin"),
    "cftime": xr.date_range("2021-02-20", periods=N, freq="h", calendar="360_day", use_cftime=True),
    "timedelta": HOURS - HOURS[0],
    "period": HOURS.to_period(),
}


def uneven(n_samples, n_steps=400):
    seconds = np.cumsum(np.random.default_rng(0).exponential(1800, n_steps).astype(int) + 1)
    return ar1(n_samples, n_steps, 1).assign_coords(time=HOURS[0] + pd.to_timedelta(seconds, "s"))


@pytest.mark.parametrize("axis", AXES)
@pytest.mark.parametrize(
    ("pattern", "timed", "in_steps"),
    [
        ("block", {"block_len": "6h"}, {"block_len": 6}),
        ("block", {"block_len": np.timedelta64(150, "m")}, {"block_len": 3}),
        ("block", {"block_len": ("1h", "3D")}, {"block_len": (1, 72)}),
        ("markov", {"burst_len": pd.Timedelta(hours=4)}, {"persist": 0.75}),
        ("gilbert_elliott", {"burst_len": "10h"}, {"burst_len": 10}),
    ],
)
def test_a_duration_is_its_steps_on_an_even_axis(axis, pattern, timed, in_steps):
    da = ar1(3, N, 1).assign_coords(time=AXES[axis])
    sim = da.tsgap.simulate("mcar", 0.3, pattern=pattern, seed=0, **timed)
    assert sim.mask.equals(da.tsgap.simulate("mcar", 0.3, pattern=pattern, seed=0, **in_steps).mask)
    assert da.tsgap.replay(sim.recipe).mask.equals(sim.mask)


def test_a_block_covers_the_cells_in_its_span_on_an_uneven_axis():
    da = uneven(50)
    sim = da.tsgap.simulate("mcar", 0.1, pattern="block", block_len="6h", edges="inside", seed=0)
    assert sim.injected.sum() == 2000
    times, gaps = da.indexes["time"], sim.data.tsgap.gaps()
    expected = times.searchsorted(gaps.start + pd.Timedelta("6h")) - times.searchsorted(gaps.start)
    assert ((gaps.length != expected) & (gaps.start > times[0])).sum() <= 1
    assert gaps.length.nunique() > 5


def test_by_default_a_block_opens_at_any_time_between_two_readings():
    da, six_hours = uneven(50), pd.Timedelta("6h")
    sim = da.tsgap.simulate("mcar", 0.1, pattern="block", block_len="6h", seed=0)
    assert sim.injected.sum() == 2000
    times, gaps = da.indexes["time"], sim.data.tsgap.gaps()
    first = times.searchsorted(gaps.start)
    first, after = (
        own[(first > 0) & (first + gaps.length < len(times))]
        for own in (first, first + gaps.length.values)
    )
    assert (times[after - 1] - times[first] < six_hours).all()
    assert (times[after] - times[first - 1] < six_hours).sum() <= 1  # One block is cut short.


def test_blocks_keep_apart_in_time_where_rows_are_absent():
    whole = ar1(200, N, 1)
    da = whole.isel(time=np.arange(N) % 10 < 7)
    gone = da.tsgap.simulate("mcar", 0.05, pattern="block", block_len="5h", seed=0).injected
    assert set(run_lengths(gone.reindex_like(whole, fill_value=False))) == {1, 2, 3, 4, 5}


@pytest.mark.parametrize("rate", [0.05, 0.3])
def test_absent_rows_use_up_a_block_as_rows_of_nan_do(rate):
    present, whole = np.arange(97) % 10 < 7, ar1(8000, 97, 1)
    options = {"pattern": "block", "block_len": "5h", "seed": 0}
    absent = whole.isel(time=present).tsgap.simulate("mcar", rate, **options).injected
    blank = whole.where(present[:, None]).tsgap.simulate("mcar", rate, **options).injected
    shares = [
        np.bincount(lengths.clip(max=11), minlength=12) / lengths.size
        for lengths in (run_lengths(absent), run_lengths(blank.isel(time=present)))
    ]
    np.testing.assert_allclose(*shares, atol=0.02)


@pytest.mark.parametrize(
    "options", [{"pattern": "block", "block_len": ("1h", "9h")}, {"pattern": "decay"}]
)
def test_the_unit_of_the_times_does_not_matter(options):
    da = uneven(20)
    masks = [
        da.assign_coords(time=da.indexes["time"].as_unit(unit))
        .tsgap.simulate("mnar", 0.3, seed=0, **options)
        .mask.values
        for unit in ("s", "us", "ns")
    ]
    assert (masks[0] == masks[1]).all()
    assert (masks[0] == masks[2]).all()


def test_decay_follows_real_time():
    steps = np.array([0, 1, 2, 3, 97, 98, 99, 100])
    da = ar1(100_000, 8, 1).assign_coords(time=HOURS[steps])
    lost = da.tsgap.simulate("mcar", 0.03, pattern="decay", seed=0).injected.mean(
        ["sample", "feature"]
    )
    weights = expit(3 * (steps / 100 - 0.7))
    np.testing.assert_allclose(lost, 0.03 * weights / weights.mean(), atol=0.003)
