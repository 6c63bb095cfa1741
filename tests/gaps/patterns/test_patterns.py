"""Each pattern has the shape in time that it promises."""

from collections import Counter

import numpy as np
import pytest
import xarray as xr
from scipy.special import expit
from scipy.stats import chisquare

from tests.gaps.oracles import ar1, options_for, run_lengths, share_in_long_gaps
from xr_tsgap import simulate_missingness


def test_every_subset_is_equally_likely_under_mcar():
    values = np.array([[1, 1], [1, np.nan], [1, 1], [np.nan, 1]])
    seen = Counter(
        simulate_missingness(values, "mcar", 1 / 3, seed)[1].tobytes() for seed in range(4500)
    )
    assert len(seen) == 15
    assert chisquare(list(seen.values())).pvalue > 1e-3


@pytest.mark.parametrize("n_steps", [20, 50, 300])
def test_mcar_spreads_over_series_and_steps_as_an_urn_does(n_steps):
    _, mask = simulate_missingness(np.ones((n_steps, 20000)), "mcar", 0.3, seed=0)
    assert (~mask).sum(0).var() == pytest.approx(n_steps * 0.3 * 0.7, rel=0.04)
    assert abs((~mask).mean(1) - 0.3).max() < 4.5 * np.sqrt(0.3 * 0.7 / 20000)


def test_cells_are_independent_across_steps_and_series():
    _, mask = simulate_missingness(np.ones((20000, 30)), "mnar", 0.5, seed=0)
    lagged = np.column_stack([mask[lag : lag - 9] for lag in (0, 1, 2, 4, 8)])
    correlations = np.corrcoef(lagged.T)[np.triu_indices(150, 1)] * np.sqrt(len(lagged))
    assert abs(correlations).max() < 5
    assert correlations.std() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("mechanism", ["mcar", "mar", "mnar"])
@pytest.mark.parametrize("shape", [(20, 2000, 2), (1000, 40, 2)])
@pytest.mark.parametrize("rate", [0.05, 0.2, 0.6, 0.95])
@pytest.mark.parametrize("edges", ["cross", "inside"])
def test_at_most_one_block_is_cut_short(mechanism, shape, rate, edges):
    options = options_for(mechanism, "block") | {"edges": edges, "spread": "even"}
    sim = ar1(*shape).tsgap.simulate(mechanism, rate, seed=0, **options)
    lengths = run_lengths(sim.injected, around=edges == "cross")
    assert (lengths < 10).sum() <= 1
    if rate <= 0.2:
        assert (lengths == 10).mean() > 0.95


@pytest.mark.parametrize("n_steps", [50, 5000])
@pytest.mark.parametrize("option", ["block_len", "block_frac"])
def test_block_lengths_cover_their_range_evenly(n_steps, option):
    ends = (3, 12) if option == "block_len" else (2.501 / n_steps, 12.499 / n_steps)
    da = ar1(400_000 // n_steps, n_steps, 1)
    sim = da.tsgap.simulate("mcar", 0.1, pattern="block", spread="even", seed=0, **{option: ends})
    counts = np.bincount(run_lengths(sim.injected, around=True), minlength=13)
    assert counts[3:13].sum() >= counts.sum() - 3
    assert chisquare(counts[3:13]).pvalue > 1e-3


def test_block_frac_scales_with_the_series():
    sim = ar1(4, 3000, 1).tsgap.simulate("mcar", 0.1, pattern="block", block_frac=0.02, seed=0)
    assert run_lengths(sim.injected, around=True).tolist() == [60] * 20


@pytest.mark.parametrize("density", [0, 0.3, 0.8])
def test_block_density_splits_blocks_and_points(density):
    options = {"pattern": "block", "block_len": 30, "block_density": density, "seed": 0}
    sim = ar1(30, 2000, 1).tsgap.simulate("mcar", 0.1, **options)
    assert sim.injected.sum() == 6000
    assert share_in_long_gaps(sim.injected, 30) == pytest.approx(density, abs=0.01)


def test_blocks_start_uniformly():
    sim = ar1(20000, 30, 1).tsgap.simulate(
        "mcar", 0.1, pattern="block", edges="inside", spread="even", seed=0
    )
    hit = sim.injected.values[..., 0]
    assert chisquare(np.bincount(hit[hit.any(1)].argmax(1), minlength=21)).pvalue > 1e-3


@pytest.mark.parametrize("pattern", ["monotone", "attrition"])
@pytest.mark.parametrize("mechanism", ["mcar", "mnar"])
def test_dropout_is_for_good(pattern, mechanism):
    da = ar1(200, 300, 2, nan=0.2)
    sim = da.tsgap.simulate(mechanism, 0.3, pattern=pattern, seed=0)
    assert not (sim.mask & (sim.injected.cumsum("time") > 0)).any()


def test_monotone_counts_eligible_cells_back_from_the_end():
    da = ar1(10, 500, 1)
    da[:5, 250:] = np.nan
    lost = da.tsgap.simulate("mcar", 0.2, pattern="monotone", spread="even").injected.sum("time")
    assert lost.values.ravel().tolist() == [50] * 5 + [100] * 5


def test_attrition_has_a_constant_hazard_under_mcar():
    sim = ar1(20000, 100, 1).tsgap.simulate("mcar", 0.3, pattern="attrition", seed=0)
    staying = sim.mask.mean(["sample", "feature"]).values
    assert 0.4 < staying[-1] < 0.55
    np.testing.assert_allclose(staying, staying[-1] ** (np.arange(1, 101) / 100), atol=0.012)


def test_attrition_strikes_at_high_values():
    da = ar1(2000, 200, 1)
    sim = da.tsgap.simulate("mnar", 0.3, pattern="attrition", mnar_mode="high", seed=0)
    at_dropout = da.where(sim.injected & (sim.injected.cumsum("time") == 1))
    assert at_dropout.mean() > 0.5 * da.std()


@pytest.mark.parametrize(("rate", "steepness", "centre"), [(0.2, 3, 0.7), (0.6, 12, 0.5)])
def test_decay_is_weighted_sampling_without_replacement(rate, steepness, centre):
    options = {"decay_rate": steepness, "decay_center": centre, "seed": 0}
    sim = ar1(10000, 25, 1).tsgap.simulate("mcar", rate, pattern="decay", **options)
    weights = np.maximum(expit(steepness * (np.linspace(0, 1, 25) - centre)), 0.01)
    weights = np.tile(weights, 10000)
    size = round(rate * weights.size)
    drawn = np.random.default_rng(0).choice(weights.size, size, False, weights / weights.sum())
    expected = np.bincount(drawn % 25) / 10000
    np.testing.assert_allclose(sim.injected.mean(["sample", "feature"]), expected, atol=0.025)


@pytest.mark.parametrize("mechanism", ["mcar", "mar", "mnar"])
@pytest.mark.parametrize("persist", [0, 0.5, 0.8, 0.95])
def test_markov_mean_gap(mechanism, persist):
    options = options_for(mechanism, "markov") | {"persist": persist, "seed": 0}
    options |= {} if mechanism == "mcar" else {"strength": 2 if persist >= 0.8 else 0.5}
    sim = ar1(40, 5000, 2).tsgap.simulate(mechanism, 0.15, **options)
    assert run_lengths(sim.injected).mean() == pytest.approx(1 / (1 - persist), rel=0.06)


@pytest.mark.parametrize(("rate", "burst_len"), [(0.2, 2), (0.4, 2), (0.6, 5), (0.75, 5)])
def test_markov_keeps_length_rate_and_mechanism_where_the_risk_stays_high(rate, burst_len):
    data = ar1(100, 5000, 1)
    options = {"pattern": "markov", "burst_len": burst_len, "mnar_mode": "high", "seed": 0}
    gone = data.tsgap.simulate("mnar", rate, **options).injected
    longer = data.tsgap.simulate("mnar", rate, overrun="kept", **options).injected
    assert run_lengths(gone).mean() == pytest.approx(burst_len, rel=0.03)
    assert run_lengths(longer).mean() > 1.1 * burst_len
    assert float(gone.mean()) == pytest.approx(rate, abs=0.004)
    assert float(data.where(gone).mean()) == pytest.approx(float(data.where(longer).mean()), 0.02)


def test_markov_gaps_do_not_pay_for_what_an_old_gap_hides():
    data = ar1(400, 3000, 1)
    data[:, 950:1000] = 12
    data[:, 1000:] = np.nan
    sim = data.tsgap.simulate("mnar", 0.4, pattern="markov", mnar_mode="high", seed=0)
    assert run_lengths(sim.injected).mean() == pytest.approx(5, rel=0.03)


def test_markov_gap_lengths_are_geometric():
    sim = ar1(10, 40000, 1).tsgap.simulate("mcar", 0.3, pattern="markov", burst_len=4, seed=0)
    counts = np.bincount(run_lengths(sim.injected).clip(max=15))[1:]
    shares = np.append(0.25 * 0.75 ** np.arange(14), 0.75**14)
    assert chisquare(counts, shares * counts.sum()).pvalue > 1e-3


def test_the_smallest_persist_that_the_error_names_works():
    da = ar1(40, 2000, 1)
    with pytest.raises(ValueError, match=r"persist=0\.888889 or more"):
        da.tsgap.simulate("mcar", 0.9, pattern="markov")
    sim = da.tsgap.simulate("mcar", 0.9, pattern="markov", persist=0.888889, seed=0)
    assert sim.rate == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("mechanism", ["mcar", "mar", "mnar"])
def test_leaky_states_keep_the_rate_and_make_ragged_bursts(mechanism):
    da = ar1(50, 4000, 2)
    options = options_for(mechanism, "gilbert-elliott") | {"target": "b", "seed": 0}
    sim = da.tsgap.simulate(mechanism, 0.2, bad_loss=0.7, good_loss=0.02, **options)
    assert sim.rate == pytest.approx(0.2, abs=0.006)
    assert run_lengths(sim.injected).mean() < 3
    gone = sim.injected[..., 1]
    assert xr.corr(gone[:, 2:].drop_vars("time"), gone[:, :-2].drop_vars("time")) > 0.2


@pytest.mark.parametrize("mechanism", ["mcar", "mar", "mnar"])
@pytest.mark.parametrize("shape", [(1, 20000, 2), (500, 300, 2)])
def test_empirical_gaps_have_the_lengths_of_the_source(mechanism, shape):
    like = [1] * 60 + [2] * 20 + [7] * 5 + [30, 90]
    options = options_for(mechanism, "empirical") | {"like": like, "seed": 0}
    sim = ar1(*shape).tsgap.simulate(mechanism, 0.1, **options)
    assert sim.injected.sum() == 0.1 * np.prod(shape) / (2 if mechanism == "mar" else 1)
    assert np.isin(run_lengths(sim.injected), like).mean() > 0.98
    assert share_in_long_gaps(sim.injected) == pytest.approx(120 / 255, abs=0.03)


def test_every_form_of_like_gives_the_same_gaps():
    gappy = ar1(3, 400, 1).tsgap.simulate("mcar", 0.2, pattern="markov", seed=0).data
    table = gappy.tsgap.gaps()
    masks = [
        gappy.tsgap.simulate("mcar", 0.2, pattern="empirical", like=like, seed=1).mask
        for like in (None, gappy, gappy.to_dataset(), table, table["length"], list(table["length"]))
    ]
    assert all(mask.equals(masks[0]) for mask in masks)
    _, mask = simulate_missingness(gappy.values, "mcar", 0.2, 1, "empirical")
    np.testing.assert_array_equal(mask, masks[0])


def test_like_is_matched_by_feature():
    gappy = ar1(1, 3000, 2)
    gappy[0, ::50, 0], gappy[0, 100:200, 1] = np.nan, np.nan
    for like in (gappy, gappy.to_dataset("feature"), gappy.tsgap.gaps()):
        sim = gappy.tsgap.simulate("mcar", 0.05, pattern="empirical", target="a", like=like, seed=0)
        assert set(run_lengths(sim.injected)) == {1}
    with pytest.raises(ValueError, match="like has no 'x', only 'a', 'b'"):
        gappy[..., 0].tsgap.simulate("mcar", 0.05, pattern="empirical", like=gappy.tsgap.gaps())


@pytest.mark.filterwarnings("error")
def test_a_vanishing_block_density_scatters_the_cells():
    _, mask = simulate_missingness(np.ones((40, 2)), "mcar", 0.5, 0, "block", block_density=1e-308)
    assert (~mask).sum() == 40
