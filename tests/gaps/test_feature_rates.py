"""Under MNAR each feature loses the rate, whatever the shape of its values."""

import numpy as np
import pytest
import xarray as xr
from scipy.optimize import brentq
from scipy.special import expit


def weather(n_stations=20, n_steps=1500):
    rng, shape = np.random.default_rng(0), (n_stations, n_steps)
    columns = {
        "rain": rng.gamma(0.5, size=shape) * (rng.random(shape) < 0.05),
        "temperature": rng.normal(size=shape),
        "humidity": rng.random(shape),
    }
    data = xr.Dataset({name: (("station", "time"), cells) for name, cells in columns.items()})
    return data.to_dataarray("feature")


def rates(sim):
    return sim.injected.mean(["station", "time"]).values


@pytest.mark.parametrize("pattern", ["pointwise", "block", "decay", "markov", "gilbert_elliott"])
def test_each_feature_loses_the_rate(pattern):
    sim = weather().tsgap.simulate("mnar", 0.2, pattern=pattern, seed=0)
    np.testing.assert_allclose(rates(sim), 0.2, atol=0.025)


@pytest.mark.parametrize("mode", ["extreme", "high", "low"])
def test_the_probabilities_are_those_of_an_offset_for_each_feature(mode):
    data = weather(2)
    found = data.tsgap.simulate("mnar", 0.2, mnar_mode=mode, seed=0).mechanism_probability
    z = ((data - data.mean("time")) / data.std("time")).values
    for own, scores in zip(
        found.values, {"extreme": abs(z), "high": z, "low": -z}[mode], strict=True
    ):
        offset = brentq(lambda offset, z=scores: expit(2 * z + offset).mean() - 0.2, -20, 20)
        np.testing.assert_allclose(own, expit(2 * scores + offset), atol=0.01)


def test_every_rate_of_a_list_is_met_in_a_long_record():
    sim = weather(3, 100_000).tsgap.simulate("mnar", [0.05, 0.5], seed=0)
    np.testing.assert_allclose(rates(sim), [[0.05] * 3, [0.5] * 3], rtol=0.06)


def test_a_stacked_table_and_a_lazy_grid_agree_with_the_grid():
    data = weather(4, 500)
    sim = data.tsgap.simulate("mnar", 0.2, seed=0)
    lazy = data.chunk(time=200, feature=2).tsgap.simulate("mnar", 0.2, seed=0)
    xr.testing.assert_equal(lazy.injected.compute(), sim.injected)
    xr.testing.assert_allclose(lazy.mechanism_probability.compute(), sim.mechanism_probability)
    table = data.to_series().sample(frac=1, random_state=0)
    stacked = table.tsgap.simulate("mnar", 0.2, seed=0).injected.groupby("feature").mean()
    np.testing.assert_allclose(stacked, 0.2, atol=0.03)


def test_the_first_streams_keep_their_one_offset():
    assert rates(weather().tsgap.simulate("mnar", 0.2, seed=0, streams_version=1))[0] < 0.12


@pytest.mark.parametrize(
    "options",
    [
        {"mechanism": "mcar", "pattern": "empirical"},
        {"mechanism": "mcar", "pattern": "transplant"},
        {"mechanism": "mcar", "pattern": "block", "shared": "station"},
        {"mechanism": "mcar", "pattern": "patch", "patch_size": {"time": 9}, "shared": "station"},
        {"mechanism": "mnar", "pattern": "markov"},
    ],
)
def test_rates_for_some_features_are_met_alike_in_every_container(options):
    data = weather(4, 500).assign_coords(station=range(4), time=range(500)).sortby("feature")
    data = data.where(np.random.default_rng(1).random(data.shape) > 0.05)
    options = options | {"missing_rate": {"temperature": 0.3, "humidity": 0.1}, "seed": 0}
    sim = data.tsgap.simulate(**options)
    shares = sim.injected.sum(["station", "time"]) / data.count(["station", "time"])
    np.testing.assert_allclose(
        shares, [0.1, 0, 0.3], atol=0.05 if "mnar" in options.values() else 0.003
    )
    lazy = data.chunk(time=200, feature=2).tsgap.simulate(**options)
    xr.testing.assert_equal(lazy.injected.compute(), sim.injected)
    xr.testing.assert_allclose(lazy.mechanism_probability.compute(), sim.mechanism_probability)
    stacked = data.to_series().sample(frac=1, random_state=0).tsgap.simulate(**options)
    assert (stacked.injected.sort_index() == sim.injected.to_series()).all()
