"""Quick, seeded versions of the studies in benchmarks/ks_calibration.py."""

import numpy as np
import pytest

from benchmarks import ks_calibration as studies
from xr_tsgap import ks

pytestmark = pytest.mark.filterwarnings("ignore::xr_tsgap.ks.ReversedItemWarning")


@pytest.mark.parametrize(("concentration", "most"), [(1e6, 1.25), (0.05, 1.5)])
def test_mastery_calls_from_few_people_are_nearly_the_true_models(concentration, most):
    def truth(rng):
        return ks.BLIM(studies.FOUR_CHAINS, pi=rng.dirichlet(np.full(625, concentration)))

    ratio, wrong = studies.mastery_calls(truth, 300, 3)
    assert ratio < most and wrong < 0.005
    ratio, wrong = studies.mastery_calls(truth, 300, 1, smoothing=False)
    assert ratio > 2 and wrong > 0.01


def test_the_likeliest_state_is_right_nearly_as_often_as_the_true_models():
    truth, rng = ks.BLIM(studies.FOUR_CHAINS), np.random.default_rng(0)
    fit = truth.simulate(300, rng).ks.fit_blim(truth.structure)
    mastered, responses = studies.people(truth, 3000, rng)
    ours, best = (
        (truth.states.loc[model.predict(responses).state] == mastered).all(axis=1).mean()
        for model in (fit, truth)
    )
    assert ours > 0.9 * best


@pytest.mark.usefixtures("real_data")
def test_intervals_cover_beside_parameters_on_the_boundary():
    shares = studies.coverage(studies.pretest_fit(), 504, 100)
    assert shares.mean() >= 0.93 and shares.min() >= 0.8 and shares["pi", "{}"] >= 0.85


def test_people_who_stop_at_random_do_not_pass_for_informative_omissions():
    truth = ks.BLIM(studies.THREE_SKILLS)
    share = studies.treatment_rejections(truth, lambda rng: studies.stopping_early(300, 9, rng), 20)
    assert share <= 0.15


@pytest.mark.usefixtures("real_data")
def test_nor_do_real_masks_dealt_at_random(read):
    fit = studies.pretest_fit()
    masks = read("probability_omissions.csv")[list(fit.items)].notna().to_numpy()
    truth = ks.BLIM(fit.structure, fit.beta, fit.eta, fit.pi)
    assert studies.treatment_rejections(truth, lambda rng: rng.permutation(masks), 6) < 0.2


def test_bic_does_not_charge_for_parameters_that_buy_no_fit():
    assert studies.bic_picks_free_rates(studies.UNEVEN, 300, 30) > 0.6
    assert studies.bic_picks_free_rates(ks.BLIM(studies.DF7), 300, 30) < 0.1
    row = ks.compare(studies.UNEVEN.simulate(300, 0).ks.fit_blim(studies.DF7)).iloc[0]
    assert (row["npar"], row["rank"]) == (18, 14)
    assert row["bic"] == pytest.approx(14 * np.log(300) - 2 * row["log_likelihood"])


def test_iita_leaves_independent_items_unordered():
    assert studies.iita_finds_pairs(6, 5000, 60) <= 0.05
    assert studies.iita_finds_pairs(10, 100, 60) <= 0.05


def test_an_interval_follows_a_ridge_that_bends(read):
    fit = read("density_responses.csv").ks.fit_blim(read("density_states.csv"), counts="count")
    row = fit.simulate(1620, seed=4).ks.fit_blim(fit.structure).summary().loc[("beta", "b")]
    assert row["lower"] < fit.beta["b"] < 0.1 < 0.4 < row["estimate"]
