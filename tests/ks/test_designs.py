"""Conclusions under stop rules and clusters, which the masks and the counts alone do not show."""

from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest

from benchmarks import ks_calibration, ks_reports
from benchmarks.responses import random_space
from tests.ks import oracles
from xr_tsgap import ks

pytestmark = pytest.mark.filterwarnings("ignore::xr_tsgap.ks.ReversedItemWarning")
ITEMS = list("abcde")
CHAIN = ks.space_from_prerequisites(ITEMS, list(pairwise(ITEMS)))
SHARED = ks.BLIMConstraints(beta_equal=[ITEMS], eta_equal=[ITEMS])


@pytest.mark.parametrize("n", [30, 2000])
def test_a_stop_at_the_first_error_leaves_six_rows_and_a_rank_of_five(n):
    df = ks.simulate_blim(CHAIN, n, seed=0)
    df = df.where((df == 0).cumsum(axis=1).shift(axis=1, fill_value=0) < 1)
    fits = [df.ks.fit_blim(CHAIN), df.ks.fit_blim(CHAIN, constraints=SHARED)]
    assert [fit.identifiability().rank for fit in fits] == [5, 5]
    assert ks.compare(fits)["delta_bic"].max() < 0.01


@pytest.mark.parametrize("n", [8, 30, 2000])
def test_random_blanks_keep_the_rank_of_the_design(n):
    for seed in range(10):
        df = ks.simulate_blim(CHAIN, n, seed=seed).astype(float)
        df.iloc[: n // 2, 3:] = np.nan
        assert df.ks.fit_blim(CHAIN, constraints=SHARED).identifiability().rank == 7


def test_aic_charges_for_groups_that_are_whole_clusters():
    structure, rng = ks_reports.structure_of(3), np.random.default_rng(0)
    school = np.arange(6000) // 30
    df = ks_reports.answers_of(structure, rng.choice(8, 200)[school], rng)
    fits = [df.ks.fit_blim(structure, clusters=school, groups=own) for own in (None, school % 2)]
    table = ks.compare(fits)
    penalty = np.diff(table["aic"] / 2 + table["log_likelihood"]).item()
    # Each of the 7 further masses varies as 200 schools do, not as 6,000 pupils.
    assert 0.6 * 7 * 30 < penalty < 7 * 30


def test_a_model_that_misfits_booklets_keeps_its_rank():
    structure = ks_reports.structure_of(3)
    df = ks.simulate_blim(structure, 200, beta=0.005, eta=0.005, seed=1).astype(float)
    df.iloc[:100, -3:] = np.nan
    fit = df.ks.fit_blim(structure, constraints=ks.BLIMConstraints(eta_fixed=0.25))
    assert fit.identifiability().rank == 9 + 7


def test_a_fit_without_a_covariance_pays_for_its_clusters_too():
    structure, rng = ks_reports.structure_of(3), np.random.default_rng(0)
    school = np.arange(3000) // 30
    df = ks_reports.answers_of(structure, rng.choice(8, 100)[school], rng)
    fits = [df.ks.fit_blim(structure, clusters=school, method=own) for own in ("MDML", "ML")]
    table = ks.compare(fits)
    for criterion in "aic", "bic":
        penalties = table[criterion] + 2 * table["log_likelihood"]
        assert penalties[0] == pytest.approx(penalties[1])
        assert penalties[0] > 4 * table["rank"][0]


@pytest.mark.filterwarnings("ignore:beta . eta")
def test_sampling_weights_do_not_pass_for_a_stop_rule():
    structure, rng = ks_reports.structure_of(7), np.random.default_rng(0)
    df = ks.simulate_blim(structure, 60, beta=0.2, eta=0.2, seed=0).astype(float)
    df.iloc[:30, -1] = np.nan
    fit = df.ks.fit_blim(structure, weights=rng.lognormal(0, 1.5, 60))
    assert fit.identifiability().rank == ks.identifiability(structure).rank


@pytest.mark.parametrize(("n_items", "blanks"), [(60, "none"), (16, "stop"), (16, "routing")])
def test_pair_residuals_pass_the_true_structure(n_items, blanks):
    truth = ks.BLIM(random_space(n_items, 3 * n_items, seed=0), 0.04, 0.04)
    assert ks_calibration.pairs_reject(truth, truth.structure, blanks, 10) <= 0.1


@pytest.mark.parametrize("blanks", ["none", "random", "stop"])
def test_pair_residuals_find_a_copied_answer_among_blanks(blanks):
    truth, rng = ks.BLIM(random_space(16, 48, seed=0), 0.05, 0.05), np.random.default_rng(0)
    df = truth.simulate(4000, rng)
    df.iloc[::3, 4] = df.iloc[::3, 2]
    residuals = (
        ks_reports.with_blanks(df, blanks, rng).ks.fit_blim(truth.structure).pair_residuals()
    )
    assert residuals["z"].idxmax() == (df.columns[2], df.columns[4])
    assert residuals["p_adjusted"].min() < 1e-3


def test_pair_residuals_of_new_people_allow_for_the_noise_of_the_fit():
    truth = ks.BLIM(random_space(12, 36, seed=0))
    fit, new = truth.simulate(300, 0).ks.fit_blim(truth.structure), truth.simulate(20_000, 1)
    assert fit.pair_residuals(new)["p_adjusted"].min() > 0.05
    pd.testing.assert_frame_equal(fit.pair_residuals(truth.simulate(300, 0)), fit.pair_residuals())


def test_the_expected_odds_follow_from_listing_every_way_to_fill_the_blanks():
    rng = np.random.default_rng(0)
    df = ks_reports.with_blanks(ks.simulate_blim(CHAIN, 400, seed=0), "stop", rng)
    df = df.where(rng.random(df.shape) > 0.1)
    fit, full = df.ks.fit_slm(CHAIN), np.array([*product([0, 1], repeat=5)])
    p = oracles.probabilities(full, fit.states, fit.beta, fit.eta, fit.pi)
    agrees = ((df.to_numpy()[:, None] == full) | df.isna().to_numpy()[:, None]).all(axis=2) * p
    excess = (agrees / agrees.sum(axis=1, keepdims=True) - p).sum(axis=0)
    for (item, other), expected in fit.pair_residuals()["expected"].items():
        cells = 2 * full[:, ITEMS.index(item)] + full[:, ITEMS.index(other)]
        counts = np.bincount((2 * df[item] + df[other]).dropna().astype(int), minlength=4)
        table = (counts - np.bincount(cells, excess)).clip(0) + 0.5
        assert expected == pytest.approx(np.log(table) @ [1, -1, -1, 1], abs=1e-5)


@pytest.mark.parametrize("blanks", ["stop", "routing"])
def test_what_a_rule_withheld_is_no_omission(blanks):
    structure, rng = ks_calibration.THREE_SKILLS, np.random.default_rng(0)
    df = ks_reports.with_blanks(ks.simulate_blim(structure, 2000, seed=0), blanks, rng)
    result = df.ks.compare_treatments(structure)
    assert result.df == 0 and np.isnan(result.p_value)
    assert "ignoring them is right" in repr(result)
    skipped = df.mask((df == 0) & (rng.random(df.shape) < 0.03))
    assert skipped.ks.compare_treatments(structure, presented=df.notna()).p_value < 0.05


def test_a_stop_rule_is_told_within_marked_booklets():
    structure, rng = ks_calibration.THREE_SKILLS, np.random.default_rng(0)
    df = ks_reports.with_blanks(ks.simulate_blim(structure, 2000, seed=0), "stop", rng)
    presented = pd.DataFrame(True, df.index, df.columns)
    presented.iloc[::3, -1] = False
    assert df.where(presented).ks.compare_treatments(structure, presented=presented).df == 0


def test_pair_residuals_of_one_group_use_its_own_prior():
    weak = ks.simulate_blim(CHAIN, 4000, pi=[0.4, 0.3, 0.1, 0.1, 0.05, 0.05], seed=0)
    split = ks.simulate_blim(CHAIN, 2000, pi=[0.46, 0.02, 0.02, 0.02, 0.02, 0.46], seed=1)
    df = pd.concat([weak.assign(g="weak"), split.assign(g="split")], ignore_index=True)
    fit = df[2000:].ks.fit_blim(CHAIN, groups="g")
    assert fit.pair_residuals(df[:2000], groups="g")["p_adjusted"].min() > 0.05
    assert weak.ks.fit_blim(CHAIN, method="MD").pair_residuals()["p_adjusted"].isna().all()


def stopped(n, rng):
    structure = ks_reports.structure_of(4)
    table = ks_reports.answers_of(structure, rng.choice(len(structure), n), rng)
    return ks_reports.with_blanks(table, "stop", rng).ks.fit_blim(structure)


def test_sound_items_are_solved_as_often_as_expected_under_a_stop_rule():
    table = stopped(20_000, np.random.default_rng(0)).item_fit()
    assert abs(table["observed"] - table["expected"]).max() < 0.01


def test_the_bootstrap_asks_for_the_rule_behind_the_blanks():
    def rule(responses, items, rng):
        return ks_reports.with_blanks(pd.DataFrame(responses), "stop", rng).notna().to_numpy()

    fit = stopped(300, np.random.default_rng(0))
    for named in "fixed", "empirical_independent":
        with pytest.raises(ValueError, match=r"stop rule.*as a function"):
            fit.bootstrap(9, mask_model=named)
    assert fit.bootstrap(19, mask_model=rule, seed=0).p_value > 0.05


def test_the_share_of_a_group_changes_neither_its_calls_nor_the_test():
    structure, groups = ks_reports.structure_of(3), np.repeat(["large", "larger", "small"], 300)
    rng = np.random.default_rng(0)
    states = np.where((groups == "small") & (rng.random(900) < 0.3), 0, rng.choice(8, 900))
    df = ks_reports.answers_of(structure, states, rng)
    plain, weighted = (
        df.ks.fit_blim(structure, groups=groups, weights=weights)
        for weights in (None, np.where(groups == "small", 1, 100))
    )
    assert weighted.compare_groups(199, 0).p_value <= 0.01
    calls = [fit.predict(df, groups=groups).mastery for fit in (plain, weighted)]
    np.testing.assert_allclose(*calls, atol=0.01)


def test_structures_are_chosen_where_each_group_has_two_clusters():
    structure, schools = ks_reports.structure_of(2), np.arange(480) // 40
    df = ks.simulate_blim(structure, 480, seed=0)
    candidates = {"true": structure, "flat": ks.KnowledgeStructure(structure.items, [[0]])}
    found = df.ks.choose_structure(candidates, groups=schools // 2, clusters=schools)
    assert found.best == "true"
