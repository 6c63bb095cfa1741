import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.ks import oracles
from xr_tsgap import ks

FIXED = ks.BLIMConstraints(beta_fixed=0.1, eta_fixed=0.1)


@pytest.fixture
def small(k3, table):
    return table.ks.fit_blim(k3, counts="n", constraints=FIXED)


def test_simulated_rows_follow_the_model(k3):
    truth = {"beta": [0.1, 0.2], "eta": [0.3, 0.0], "pi": [0.2, 0.5, 0.3]}
    shares = ks.simulate_blim(k3, 100_000, **truth, seed=0).value_counts(normalize=True)
    expected = oracles.probabilities(shares.index.tolist(), k3.to_frame(), **truth)
    assert_allclose(shares, expected, atol=0.005)
    with pytest.raises(ValueError, match="below 1"):
        ks.simulate_blim(k3, 1, beta=1)
    with pytest.raises(ValueError, match="above the limit"):
        ks.simulate_blim(k3, 10**12)


def test_a_mask_is_matched_by_label_and_keeps_its_rows(k3):
    mask = pd.DataFrame({"b": [True, False], "a": [False, False]}, index=["p", "q"])
    truth = {"beta": 0, "eta": 0, "pi": {"{a}": 1}}
    data = ks.simulate_blim_incomplete(k3, mask, **truth)
    assert data.to_frame().stack().dropna().to_dict() == {("p", "b"): 0}
    by_position = ks.simulate_blim_incomplete(k3, mask.to_numpy(), items=["b", "a"], **truth)
    assert_array_equal(by_position.patterns, data.patterns)


def test_masks_are_drawn_whole_and_by_weight():
    data = ks.IncompleteResponseMatrix(["a", "b"], [[1, 0], [None, None], [1, None]], [3, 1, 0])
    masks = ks.sample_observation_masks(data, 4000, seed=0)
    assert masks["a"].equals(masks["b"].rename("a"))
    assert masks["a"].mean() == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(("statistic", "masks"), [("G2", "fixed"), ("X2", "empirical_independent")])
def test_p_values_are_finite_and_uniform_under_the_model(statistic, masks):
    items, rng = list("abcd"), np.random.default_rng(0)
    structure = ks.KnowledgeStructure(items, [[], items[:2], items])
    p_values = []
    for _ in range(60):
        data = ks.simulate_blim_incomplete(structure, rng.random((200, 4)) > 0.15, seed=rng)
        options = {"mask_model": masks, "statistic": statistic, "seed": rng, "threads": 1}
        p_values.append(ks.bootstrap_blim_incomplete(structure, data, 14, **options).p_value)
    # Under the model the 15 possible values are equally likely; this is Kolmogorov's 1% bound.
    steps = np.arange(1, 16) / 15
    assert np.isfinite(p_values).all()
    assert np.abs((np.c_[p_values] <= steps + 1e-9).mean(axis=0) - steps).max() < 1.63 / np.sqrt(60)


def test_a_wrong_structure_is_rejected(skills, gappy):
    crude = gappy.ks.fit_blim(ks.KnowledgeStructure(skills.items, [[], skills.items]))
    assert crude.bootstrap(9, mask_model="fixed", seed=0).p_value == 0.1


def test_one_seed_gives_one_result_at_any_thread_count(k3, table):
    options = {"mask_model": "empirical_independent", "counts": "n", "n_restarts": 2, "seed": 5}
    one, many = (ks.bootstrap_blim_incomplete(k3, table, 12, threads=n, **options) for n in (1, 4))
    assert one.replicates.equals(many.replicates)
    assert one.pi_replicates.equals(many.pi_replicates)
    assert [len(attempts) for attempts in one.restart_replicates] == [2] * 12
    assert len(one.estimate.restarts) == 2


def test_the_p_value_adds_one_and_replicates_keep_the_constraints(small):
    result = small.bootstrap(30, mask_model="fixed", seed=0)
    n_larger = (result.replicates["G2"] >= result.observed_gof.G2).sum()
    assert result.p_value == (1 + n_larger) / 31
    assert result.descriptive_tail_fraction == n_larger / 30
    assert (result.beta_replicates == 0.1).all(axis=None)


def test_x2_skips_the_saturated_fit(small):
    result = small.bootstrap(5, mask_model="fixed", statistic="X2", seed=0)
    assert result.observed_gof is None and result.observed == small.pearson()
    assert result.replicates["G2"].isna().all()
    assert (result.replicates["saturated_iterations"] == 0).all() and 0 < result.p_value <= 1


def test_a_function_sees_read_only_responses_and_failures_are_kept(small):
    calls = []

    def mask_model(responses, items, rng):
        calls.append((responses.shape, responses.flags.writeable, items, type(rng)))
        return np.full(responses.shape, len(calls) != 2)

    with pytest.warns(ks.ConvergenceWarning, match="1 replicates failed"):
        result = small.bootstrap(3, mask_model=mask_model, seed=0, threads=1)
    assert calls == [((103, 2), False, ("a", "b"), np.random.Generator)] * 3
    assert np.isnan(result.p_value) and np.isfinite(result.descriptive_tail_fraction)
    assert (result.n_failed, result.n_capped) == (1, 0)
    assert [error is None for error in result.replicate_errors] == [True, False, True]
    assert result.pi_replicates.isna().all(axis=1).tolist() == [False, True, False]


def test_capped_fits_leave_only_the_descriptive_fraction(k3, table, small):
    with pytest.warns(ks.ConvergenceWarning):
        capped = table.ks.fit_blim(k3, counts="n", constraints=FIXED, max_iter=2)
    for fit, options in (capped, None), (small, {"max_iter": 3}):
        with pytest.warns(ks.ConvergenceWarning):
            result = fit.bootstrap(4, mask_model="fixed", seed=0, saturated_options=options)
        assert np.isnan(result.p_value) and np.isfinite(result.descriptive_tail_fraction)
        assert (result.n_failed, result.n_capped) == (0, 4)


def test_a_tsgap_mechanism_serves_as_the_mask_model(fitted):
    mask_model = ks.mechanism_mask("mar", 0.25, driver="a")
    responses = fitted.simulate(4000, seed=0).to_numpy()
    mask = mask_model(responses, fitted.items, np.random.default_rng(0))
    by_driver = (~mask["b"]).groupby(responses[:, 0]).mean()
    assert mask["a"].all() and by_driver[1] > 0.25 > by_driver[0]
    one, two = (fitted.bootstrap(3, mask_model=mask_model, seed=0, threads=n) for n in (1, 2))
    assert np.isfinite(one.p_value) and one.replicates.equals(two.replicates)


def test_the_progress_bar_can_be_asked_for(small, capsys):
    small.bootstrap(2, mask_model="fixed", progress=True)
    assert "Bootstrap" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask_model": "empirical"}, "Did you mean 'empirical_independent'"),
        ({"mask_model": lambda r, i, g: r}, "must return booleans"),
        ({"mask_model": lambda r, i, g: r[1:] > 0}, r"shape \(103, 2\)"),
        ({"mask_model": lambda r, i, g: r >= 0, "statistic": "X2"}, "takes no function"),
        ({"mask_model": "fixed", "n_replicates": 10**10}, "above the limit"),
    ],
)
def test_bad_requests(small, options, message):
    with pytest.raises(ValueError, match=message):
        small.bootstrap(**options)


def test_fractional_counts_are_refused_even_if_their_sums_are_whole(k3):
    fit = ks.fit_blim(k3, [[1, 0], [1, 0], [0, 0]], counts=[20.5, 0.5, 9], constraints=FIXED)
    with pytest.raises(ValueError, match="whole numbers"):
        fit.bootstrap(mask_model="fixed")


@pytest.mark.parametrize("options", [{"mechanism": "mcar"}, {"mechanism": "mar", "driver": "a"}])
def test_a_mechanism_leaves_modelled_omissions_in_the_replicates(skills, options):
    data = ks.simulate_blim(skills, 1000, omit_if_mastered=0.1, omit_if_not_mastered=0.4, seed=0)
    fit = data.ks.fit_blim(skills, missing="model", presented=True)
    result = fit.bootstrap(1, mask_model=ks.mechanism_mask(rate=0.02, **options), seed=0)
    rates = result.parameter_replicates("omit_if_not_mastered")
    assert abs(rates.to_numpy().mean() - 0.4) < 0.05


def test_replicates_whose_saturated_model_is_too_large_keep_their_fits(skills, truth):
    fit = ks.simulate_blim(skills, 20, **truth, seed=0).ks.fit_blim(skills)

    def one_answer_each(responses, items, rng):
        return np.arange(9) == rng.integers(9, size=(20, 1))

    with pytest.warns(ks.ConvergenceWarning, match=r"3 replicates failed [^,]*\. See"):
        test = fit.bootstrap(3, mask_model=one_answer_each, saturated_options={"max_patterns": 50})
    assert test.beta_replicates.notna().all(axis=None) and test.replicates["error"].notna().all()
