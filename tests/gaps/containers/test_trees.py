import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import run_lengths


def node(freq, n):
    a, b = np.random.default_rng(n).normal(size=(2, n))
    times = {"time": pd.date_range("2021", periods=n, freq=freq)}
    return xr.Dataset({"a": ("time", a), "b": ("time", b), "height": 2.0}, times, {"freq": freq})


@pytest.fixture
def tree():
    nodes = {
        "hourly/north": node("h", 960),
        "hourly/south": node("h", 960),
        "daily": node("D", 400),
    }
    return xr.DataTree.from_dict({"/": xr.Dataset({"version": 3}), **nodes}, name="net")


def test_each_node_has_its_own_streams_steps_and_labels(tree):
    before = tree.copy(deep=True)
    sim = tree.tsgap.simulate("mcar", 0.1, pattern="block", block_len="2D", edges="inside", seed=0)
    assert tree.identical(before) and sim.data.isomorphic(tree) and sim.data["version"] == 3
    assert sim.data["daily"].attrs == {"freq": "D"} and sim.rate == 0.1
    assert not sim.injected["hourly/north/a"].equals(sim.injected["hourly/south/a"])
    assert np.median(run_lengths(sim.injected["daily/a"])) == 2
    assert np.median(run_lengths(sim.injected["hourly/north/a"])) == 48
    lazy = tree.chunk(time=100).tsgap.replay(sim.recipe)
    assert lazy.data["daily/a"].chunks and lazy.data.compute().identical(sim.data)


def test_a_name_holds_in_every_node_and_a_path_in_one(tree):
    driven = tree.tsgap.simulate("mar", 0.2, driver="b", seed=0)
    assert driven.counts.index.tolist() == ["daily/a", "hourly/north/a", "hourly/south/a"]
    assert tree["daily/b"][driven.injected["daily/a"]].mean() > 0.5
    one = tree.tsgap.simulate("mar", {"hourly/north/a": 0.2}, driver="/hourly/south/b", seed=0)
    assert one.counts.index.tolist() == ["hourly/north/a"]
    together = tree.tsgap.simulate("mcar", 0.2, shared="feature", seed=0).injected
    assert together["daily/a"].equals(together["daily/b"])
    assert not together["hourly/north/a"].equals(together["hourly/south/a"])


def test_everything_that_takes_a_dataset_takes_a_tree(tree, tmp_path):
    sim = tree.tsgap.simulate("mcar", [0.1, 0.2], pattern="markov", seed=0)
    assert (sim.score(sim.data + 1, by="time.month", unfilled="skip").n.sum() > 0).all()
    sim.to_dataset().to_netcdf(tmp_path / "tree.nc")
    with xr.open_datatree(tmp_path / "tree.nc") as saved:
        assert tree.tsgap.replay(saved).injected.equals(sim.injected)

    gappy = sim.data.isel(missing_rate=0, drop=True)
    summary, gaps = gappy.tsgap.describe(), gappy.tsgap.gaps()
    assert summary.step.sel(feature="daily/a") == np.timedelta64(1, "D")
    assert gaps["length"].sum() == summary.n_missing.sum() == sim.counts.loc[0.1, "injected"].sum()
    assert ("daily/a", "daily/b") in gappy.tsgap.diagnose().table.index
    for pattern in "empirical", "transplant":
        assert tree.tsgap.simulate("mcar", 0.2, pattern=pattern, like=gappy).rate == 0.2
    folds = tree.tsgap.folds(3, seed=0)
    assert folds.stitch([tree] * 3).identical(tree)
    assert tree.tsgap.remove(sim.injected.isel(missing_rate=0, drop=True)).data.identical(gappy)
    result = tree.tsgap.benchmark(
        {"zero": lambda t: t.map_over_datasets(lambda d: d.fillna(0))},
        [{"mechanism": "mcar", "missing_rate": 0.2}],
    )
    assert abs(result.scores.rmse.mean() - 1) < 0.1


def test_a_tree_without_times():
    with pytest.raises(ValueError, match="No node"):
        xr.DataTree(xr.Dataset({"a": ("x", [1.0])})).tsgap.describe()


@pytest.mark.parametrize("order", [1, -1])
def test_the_rate_of_a_path_goes_before_that_of_a_name(order):
    site = xr.Dataset({"t": ("time", np.sin(np.arange(100.0)))})
    rates = dict([("hill/t", 0.5), ("t", 0.1)][::order])
    sim = xr.DataTree.from_dict({"hill": site, "coast": site}).tsgap.simulate("mcar", rates)
    assert sim.counts["rate"].to_dict() == {"hill/t": 0.5, "coast/t": 0.1}
