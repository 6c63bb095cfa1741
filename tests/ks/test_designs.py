"""Conclusions under stop rules and clusters, which the masks and the counts alone do not show."""

from itertools import pairwise

import numpy as np
import pytest

from benchmarks import ks_reports
from xr_tsgap import ks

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
