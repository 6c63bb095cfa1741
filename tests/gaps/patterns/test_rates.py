"""The rate holds: exactly where that is promised, and on average elsewhere."""

import numpy as np
import pytest
import xarray as xr

from tests.gaps.oracles import ALL_COMBINATIONS, ar1, eligible, options_for
from xr_tsgap import simulate_missingness

RATES = (0.001, 0.05, 0.2, 0.5, 0.8, 0.99)
SHAPES = [(300, 12, 3), (3, 3000, 3)]


@pytest.mark.parametrize("pattern", ["pointwise", "block", "monotone", "decay", "attrition"])
@pytest.mark.parametrize("shape", [*SHAPES, (1, 7, 1), (40, 1, 2)])
@pytest.mark.parametrize("nan", [0, 0.3])
def test_mcar_counts_are_exact(pattern, shape, nan):
    da = ar1(*shape, nan=nan)
    for seed, rate in enumerate(RATES):
        sim = da.tsgap.simulate("mcar", rate, pattern=pattern, seed=seed)
        assert sim.injected.sum() == round(rate * int(da.count()))
        assert not (sim.injected & da.isnull()).any()


@pytest.mark.parametrize(("mechanism", "pattern"), ALL_COMBINATIONS)
@pytest.mark.parametrize("shape", [*SHAPES, (1, 9, 2)])
def test_rates_are_unbiased_with_old_gaps(mechanism, pattern, shape):
    da = ar1(*shape, nan=0.2)
    da[:, -shape[1] // 5 :, 1] = np.nan
    cells, repeats = int(eligible(da, mechanism).sum()), 60 if da.size > 100 else 300
    for rate in RATES:
        options = options_for(mechanism, pattern)
        if pattern in ("markov", "gilbert_elliott") and rate > 0.8:
            options["persist"] = 0.995
        sim = da.tsgap.simulate(mechanism, rate, seed=1, repeats=repeats, **options)
        rates = sim.injected.sum(da.dims).values / cells
        # The second term allows for events too rare to show in the spread.
        error = (
            4.5 * rates.std() / np.sqrt(repeats) + (3 if da.size > 100 else 30) / cells / repeats
        )
        assert abs(rates.mean() - rate) <= error + 0.5 / cells * (rates.std() < 1e-12), rate
        np.testing.assert_allclose(sim.rate, rates)


def test_tiny_arrays_round_their_count_without_bias():
    da = ar1(1, 5, 1)
    sim = da.tsgap.simulate("mnar", 0.25, pattern="block", repeats=2000, seed=0)
    assert float(sim.rate.mean()) == pytest.approx(0.25, abs=0.008)


@pytest.mark.parametrize(("mechanism", "pattern"), ALL_COMBINATIONS)
def test_rates_zero_and_one_and_empty_arrays(mechanism, pattern):
    da, options = ar1(3, 20, 2, nan=0.2), options_for(mechanism, pattern)
    xr.testing.assert_identical(da.tsgap.simulate(mechanism, 0, **options).data, da)
    full = da.tsgap.simulate(mechanism, 1, **options)
    assert (full.injected == eligible(da, mechanism)).all()
    assert full.rate == 1
    for empty in (da.isel(sample=slice(0)), da.isel(time=slice(0)), da * np.nan):
        sim = empty.tsgap.simulate(mechanism, 0.3, **options)
        assert sim.data.shape == sim.mechanism_probability.shape == empty.shape
        assert (sim.rate, sim.injected.sum()) == (0, 0)


@pytest.mark.parametrize(
    ("shape", "rate", "length"),
    [((50, 2000, 5), 0.2, 10), *(((200, 48, 8), rate, 6) for rate in (0.5, 0.75, 0.95))],
)
def test_blocks_fill_any_share(shape, rate, length):
    _, mask = simulate_missingness(np.ones(shape), "mcar", rate, 0, "block", block_len=length)
    assert (~mask).sum() == round(rate * mask.size)


@pytest.mark.parametrize("length", [30, 31, 10**9])
def test_blocks_as_long_as_the_series_take_it_whole(length):
    sim = ar1(20, 30, 2).tsgap.simulate("mcar", 0.25, pattern="block", block_len=length, seed=0)
    assert sorted(sim.injected.sum("time").values.flat) == [0] * 30 + [30] * 10


@pytest.mark.parametrize("pattern", ["pointwise", "block", "monotone", "decay", "markov"])
@pytest.mark.parametrize("mechanism", ["mar", "mnar"])
@pytest.mark.parametrize("strength", [2, 200])
def test_degenerate_series_keep_the_rate(mechanism, pattern, strength):
    da = ar1(60, 1000, 2)
    da[:10], da[10:20] = 7.0, np.nan
    da[20:40] = da[20:40] > 0
    da[40, 5], da[41, 6] = np.inf, -np.inf
    options = options_for(mechanism, pattern)
    sim = da.tsgap.simulate(mechanism, 0.2, seed=0, strength=strength, **options)
    assert sim.rate == pytest.approx(0.2, abs=0.012)


def test_a_percentage_is_refused_and_other_stray_rates_are_clipped():
    with pytest.raises(ValueError, match=r"For 20%, pass 0\.2"):
        ar1(2, 9, 1).tsgap.simulate("mcar", 20)
    with pytest.warns(UserWarning, match="clipped to 1"):
        assert ar1(2, 9, 1).tsgap.simulate("mcar", 1.5).rate == 1
    with pytest.warns(UserWarning, match="clipped to 0"):
        assert ar1(2, 9, 1).tsgap.simulate("mcar", -0.5).rate == 0
