"""Lazy in, lazy out, and the eager mask bit for bit."""

import dask
import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback
from dask.core import get_dependencies
from distributed import Client, LocalCluster

from tests.gaps.oracles import ALL_COMBINATIONS, COMBINATIONS, ar1, options_for
from xr_tsgap.gaps.engine.dask import folding, passes

CHUNKINGS = [
    {"sample": 5},
    {"time": 10},
    {"sample": 4, "time": (1, 25, 0, 34), "feature": 2},
]


def no_compute():
    def refuse(*args, **kwargs):
        raise AssertionError("computed too early")

    return dask.config.set(scheduler=refuse)


@pytest.fixture(params=["held", "read again"])
def either_size(request, monkeypatch):
    if request.param == "read again":
        monkeypatch.setattr(passes, "HELD_BYTES", 0)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def assert_like_eager(eager, chunked, *args, **options):
    expected = eager.tsgap.simulate(*args, seed=3, **options)
    with no_compute():
        sim = chunked.tsgap.simulate(*args, seed=3, **options)
        found, _, _ = sim.to_dataset(), repr(sim), sim.mechanism_probability
    for part in (sim.data, sim.mask, sim.injected):
        assert {dim: part.chunksizes[dim] for dim in chunked.chunksizes} == dict(chunked.chunksizes)
    xr.testing.assert_identical(found.compute(), expected.to_dataset())
    return sim, expected


@pytest.mark.parametrize(("mechanism", "pattern"), ALL_COMBINATIONS)
@pytest.mark.parametrize("chunks", CHUNKINGS)
def test_any_chunking_gives_the_eager_mask(mechanism, pattern, chunks):
    da = ar1(7, 60, 3, nan=0.1).transpose("time", "feature", "sample")
    assert_like_eager(da, da.chunk(chunks), mechanism, 0.3, **options_for(mechanism, pattern))


@pytest.mark.parametrize(
    ("mechanism", "options"),
    [
        ("mar", {"driver": {"a": 1, "b": 3}, "standardize": "pooled", "pattern": "decay"}),
        ("mar", {"driver": "height", "standardize": "pooled", "pattern": "markov"}),
        ("mnar", {"pattern": "block", "block_len": ("2h", "9h"), "block_density": 0.7}),
        ("mnar", {"pattern": "markov", "shared": "feature", "where": "night"}),
        ("mcar", {"shared": ["sample", "feature"], "repeats": 2}),
        ("mcar", {"pattern": "empirical"}),
    ],
)
def test_options_on_shuffled_uneven_integers(mechanism, options, either_size):
    da = (
        (100 * ar1(5, 70, 3))
        .astype("int16")
        .isel(time=np.random.default_rng(0).permutation(70)[:60])
    )
    da = da.assign_coords(height=("sample", [3, 1, 4, 1, 5]), night=da.time.dt.hour < 12)
    da = da.where(da % 9 != 0, -999).assign_attrs(_FillValue=-999)
    chunked = da.chunk(sample=2, time=25)
    sim, expected = assert_like_eager(da, chunked, mechanism, [0.1, 0.3], **options)
    xr.testing.assert_identical(sim.rate, expected.rate)
    xr.testing.assert_identical(sim.mechanism_probability.compute(), expected.mechanism_probability)


def test_datasets_with_unlike_chunks(either_size):
    ds = ar1(4, 50, 3, nan=0.1).to_dataset("feature")
    chunked = ds.assign(a=ds.a.chunk(time=7), b=ds.b.chunk(sample=3))
    for options in ({"shared": "feature"}, {}):
        eager, sim = (
            x.tsgap.simulate("mar", 0.3, driver="a", seed=0, **options) for x in (ds, chunked)
        )
        assert sim.data.b.chunks == chunked.b.chunks
        xr.testing.assert_identical(sim.to_dataset().compute(), eager.to_dataset())


def test_each_repeat_adds_few_layers_and_its_results_can_be_computed_together():
    da = ar1(2, 40, 2)
    sim, expected = assert_like_eager(da, da.chunk(time=20), "mnar", 0.3, repeats=30)
    assert len(sim.data.data.dask.layers) < 3 * 30
    last = sim.data.isel(repeat=-1) + sim.mechanism_probability
    xr.testing.assert_equal(last, expected.data.isel(repeat=-1) + expected.mechanism_probability)


def test_a_lone_series_and_an_empty_array():
    series = ar1(1, 200, 1).squeeze(drop=True)
    assert_like_eager(series, series.chunk(time=33), "mnar", 0.3, pattern="block")
    assert_like_eager(series[:0], series[:0].chunk(), "mnar", 0.3)


@pytest.mark.parametrize("shuffle", ["tasks", "p2p"])
def test_on_a_cluster(client, shuffle, monkeypatch):
    monkeypatch.setattr(passes, "HELD_BYTES", 0)
    da = ar1(6, 40, 2, nan=0.1)
    with dask.config.set({"array.rechunk.method": shuffle}):
        for mechanism, pattern in COMBINATIONS:
            options = options_for(mechanism, pattern) | {"seed": 1}
            sim = da.chunk(time=20).tsgap.simulate(mechanism, 0.3, **options)
            expected = da.tsgap.simulate(mechanism, 0.3, **options).data
            xr.testing.assert_identical(sim.data.compute(scheduler=client), expected)


def test_errors_that_depend_on_values_wait_for_the_compute():
    da = ar1(2, 30, 2).chunk(time=10)
    with no_compute():
        constant = (0 * da).tsgap.simulate("mar", 0.2, driver="a")
        wide = xr.full_like(da, 2**53 + 1, "int64").tsgap.simulate("mcar", 0.2)
    with pytest.raises(ValueError, match="constant"):
        constant.mask.compute()
    with pytest.raises(ValueError, match="would round"):
        wide.data.compute()


@pytest.mark.parametrize("chunks", [{"time": 10}, {"sample": 1}])
def test_large_input_is_not_held_between_passes(chunks, monkeypatch):
    monkeypatch.setattr(passes, "HELD_BYTES", 0)
    source = ar1(40, 400, 1).chunk(chunks)
    source = source.copy(data=source.data.map_blocks(np.negative))
    most = 0

    def count_chunks_of_values(key, result, graph, state, worker):
        nonlocal most
        held = (v for k, v in state["cache"].items() if not str(k).startswith("('xarray"))
        most = max(
            most, sum(getattr(v, "dtype", None) == np.float64 and v.size == 400 for v in held)
        )

    sim = source.tsgap.simulate("mnar", 0.2, pattern="markov", seed=0)
    with Callback(posttask=count_chunks_of_values):
        sim.data.data.sum().compute(scheduler="synchronous", optimize_graph=False)
    assert 0 < most < 10


@pytest.mark.parametrize("driver_steps", [10, 3, 25])
@pytest.mark.parametrize("shuffle", ["tasks", "p2p"])
def test_reading_at_the_pace_of_the_sums_keeps_the_mask(client, shuffle, driver_steps, monkeypatch):
    monkeypatch.setattr(passes, "HELD_BYTES", 0)
    monkeypatch.setattr(folding, "reading_ahead", lambda: 1)
    ds = ar1(4, 50, 3, nan=0.1).to_dataset("feature")
    chunked = (-(-ds).chunk(time=10, sample=2)).roll(sample=2).roll(sample=-2)
    chunked["b"] = -(-ds.b).chunk(time=driver_steps, sample=2)
    options = {"driver": {"a": 1, "b": 2}, "pattern": "markov", "seed": 0}
    with client.as_current(), dask.config.set({"array.rechunk.method": shuffle}):
        found = chunked.tsgap.simulate("mar", 0.3, **options).data.compute(scheduler=client)
    xr.testing.assert_equal(found, ds.tsgap.simulate("mar", 0.3, **options).data)


def test_large_input_is_read_only_a_few_chunks_ahead_of_its_sums(monkeypatch):
    monkeypatch.setattr(passes, "HELD_BYTES", 0)
    source = -ar1(2, 400, 1).chunk(time=10)
    monkeypatch.setattr(folding, "reading_ahead", lambda: 3)
    graph = dict(source.tsgap.simulate("mnar", 0.2, seed=0).data.data.dask)
    links = {key[-1]: key for key in graph if str(key[0]).startswith("fold_")}
    needs = {key: get_dependencies(graph, key) for key in graph}
    for step in range(3, 40):
        pending, waits_for = needs[links[step]] - {links[step - 1]}, set()
        while pending:
            waits_for |= pending & {*links.values()}
            pending = {one for key in pending - waits_for for one in needs[key]}
        assert waits_for == {links[step - 3]}


def test_describing_and_scoring_match(either_size):
    da = ar1(5, 60, 2, nan=0.1).drop_isel(time=[20, 21])
    chunked = da.chunk(sample=2, time=25)
    assert chunked.tsgap.gaps().equals(da.tsgap.gaps())
    xr.testing.assert_identical(chunked.tsgap.describe(), da.tsgap.describe())
    by, eager = ["sample", "gap_length"], da.tsgap.simulate("mcar", 0.3, seed=0)
    with no_compute():
        sim = chunked.tsgap.simulate("mcar", 0.3, seed=0)
        scores = sim.score(sim.data.shift(time=1), by=by, weights=da.sample + 1)
    expected = eager.score(eager.data.shift(time=1), by=by, weights=da.sample + 1)
    xr.testing.assert_allclose(scores.compute().sel(gap_length=expected.gap_length), expected)
    assert scores.n.sum() == expected.n.sum()


@pytest.mark.parametrize("origin", ["sliced", "rechunked", "shuffled", "persisted"])
def test_input_of_any_origin_can_be_read_again(client, origin, monkeypatch):
    monkeypatch.setattr(passes, "HELD_BYTES", 0)
    da = ar1(6, 40, 2)
    chunked = -(-da).chunk(time=10)
    with (
        client.as_current(),
        dask.config.set({"array.rechunk.method": "p2p" if origin == "shuffled" else "tasks"}),
    ):
        if origin == "sliced":
            da, chunked = da[1:, 3:], chunked[1:, 3:]
        elif origin == "persisted":
            chunked = chunked.copy(data=client.persist(chunked.data))
        else:
            chunked = chunked.chunk(sample=2, time=-1)
        found = chunked.tsgap.simulate("mnar", 0.3, seed=0).data.compute(scheduler=client)
    xr.testing.assert_equal(found, da.tsgap.simulate("mnar", 0.3, seed=0).data)
