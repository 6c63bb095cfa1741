"""Outages that hit several series together."""

import numpy as np
import pandas as pd
import pytest

from tests.gaps.oracles import ALL_COMBINATIONS, ar1, auc, options_for, z_scores
from xr_tsgap import simulate_missingness


@pytest.mark.parametrize(("mechanism", "pattern"), ALL_COMBINATIONS)
@pytest.mark.parametrize("shared", ["feature", "sample"])
def test_members_go_together_at_the_rate(mechanism, pattern, shared):
    da = ar1(5, 400, 4, nan=0.2)
    da[:3, 200:, 1:3] = np.nan
    options = options_for(mechanism, pattern) | {"target": list("bcd"), "repeats": 30, "seed": 0}
    sim = da.tsgap.simulate(mechanism, 0.25, shared=shared, **options)
    injected, mask = sim.injected[..., 1:], sim.mask[..., 1:]
    assert not (injected.any(shared) & mask.any(shared)).any()
    assert not sim.injected[..., 0].any()
    assert abs(sim.rate.mean() - 0.25) < 4 * sim.rate.std() / np.sqrt(30) + 5e-4
    if mechanism == "mcar" and pattern not in ("markov", "gilbert_elliott"):
        largest = int(da[..., 1:].count(shared).max())
        wanted = round(0.25 * int(da[..., 1:].count()))
        assert abs(injected.sum(da.dims) - wanted).max() <= largest / 2


def test_a_group_has_its_members_mean_probability():
    sim = ar1(1, 40, 3, nan=0.2).tsgap.simulate("mnar", 0.3, shared="feature", repeats=1500, seed=0)
    chances = sim.mechanism_probability
    expected = chances.where(chances > 0).mean("feature").fillna(0)
    np.testing.assert_allclose(sim.injected.any("feature").mean("repeat"), expected, atol=0.05)


def test_the_mechanism_survives_sharing():
    da = ar1(20, 1000, 3)
    sim = da.tsgap.simulate("mar", 0.2, pattern="block", driver="a", shared="feature", seed=0)
    assert auc(z_scores(da[..., 0]), sim.injected[..., 1]) > 0.72


@pytest.mark.parametrize("shared", ["feature", "sample", ["sample", "feature"]])
def test_every_container_shares_alike(shared):
    da = ar1(3, 100, 3, nan=0.1).drop_isel(time=[5, 6])
    ds = da.to_dataset("feature")
    options = {"pattern": "block", "shared": shared, "seed": 0}
    expected = da.tsgap.simulate("mcar", 0.3, **options).mask
    np.testing.assert_array_equal(
        simulate_missingness(da.values, "mcar", 0.3, **options)[1], expected
    )
    if "feature" in shared:
        assert (
            ds.tsgap.simulate("mcar", 0.3, **options).mask.to_dataarray("feature") == expected
        ).all()
    by_dataset = ds.tsgap.simulate("mnar", 0.3, block_len="5h", **options).data.to_dataframe()
    assert (
        ds.to_dataframe()
        .tsgap.simulate("mnar", 0.3, block_len="5h", **options)
        .data.equals(by_dataset)
    )


def test_a_blackout_hits_the_rows_that_each_station_has():
    frame = ar1(4, 300, 1).to_dataset("feature").to_dataframe().sample(frac=0.6, random_state=0)
    sim = frame.tsgap.simulate("mcar", 0.3, pattern="block", shared="sample", seed=0)
    assert sim.injected.a.groupby("time").nunique().max() == 1
    assert abs(sim.injected.a.sum() - 216) <= 2


def test_variables_of_different_dimensions():
    ds = ar1(3, 100, 2).to_dataset("feature")
    ds["b"] = ds.b.isel(sample=0, drop=True)
    with pytest.raises(ValueError, match="only some have 'sample'"):
        ds.tsgap.simulate("mcar", 0.3, shared="feature")
    injected = ds.tsgap.simulate("mnar", 0.3, shared=["feature", "sample"]).injected
    assert injected.b.any()
    assert (injected.a == injected.b).all()


@pytest.mark.parametrize("pattern", ["block", "monotone", "decay"])
def test_large_outages_are_rounded_without_bias(pattern):
    sim = ar1(50, 24, 1).tsgap.simulate(
        "mnar", 0.06, pattern=pattern, shared="sample", repeats=400, seed=0
    )
    assert float(sim.rate.mean()) == pytest.approx(0.06, abs=0.004)


def test_loggers_with_offset_clocks_share_spans_of_time():
    hours = pd.date_range("2024", periods=2000, freq="h")
    parts = {site: pd.Series(1.0, hours + pd.Timedelta(minutes=30 * site)) for site in range(2)}
    series, options = (
        pd.concat(parts, names=["site", "time"]),
        {"pattern": "block", "shared": "site"},
    )
    sim = series.tsgap.simulate("mcar", 0.2, block_len="10h", edges="inside", seed=0, **options)
    assert (sim.data.tsgap.gaps().length == 10).mean() > 0.95
    with pytest.raises(ValueError, match="no timestamps in common"):
        series.tsgap.simulate("mcar", 0.2, block_len=10, **options)
