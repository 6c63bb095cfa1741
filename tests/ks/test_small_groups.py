"""Many small classes, whose own priors must not distort what they share."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from xr_tsgap import ks

SKILLS = ks.KnowledgeStructure.from_qmatrix(pd.DataFrame(np.eye(3, dtype=int).repeat(4, axis=0)))


def classes(n_groups, size, chances, seed=0):
    """`chances` of each skill, for all classes or by class."""
    rng, groups = np.random.default_rng(seed), np.arange(n_groups).repeat(size)
    skills = rng.random((len(groups), 3)) < np.resize(chances, n_groups)[groups, None]
    answers = skills.repeat(4, axis=1) ^ (rng.random((len(groups), 12)) < 0.2)
    return pd.DataFrame(answers * 1.0).assign(form=groups), skills


@pytest.mark.parametrize(
    "design", [{}, {"weights": np.linspace(1, 3, 1200), "clusters": np.arange(1200) // 3}]
)
def test_shared_values_and_checks_are_those_without_groups(design, tmp_path):
    table, _ = classes(200, 6, 0.8)
    grouped, plain = (table.ks.fit_blim(SKILLS, groups=own, **design) for own in ("form", None))
    grouped.save(tmp_path / "fit.json")
    for fit in grouped, ks.load(tmp_path / "fit.json"):
        pd.testing.assert_frame_equal(fit.summary(), plain.summary(), rtol=1e-4)
    assert_allclose(grouped.skill_prevalence.upper, plain.skill_prevalence.upper, rtol=1e-4)
    assert_allclose(grouped.item_fit().p_adjusted, plain.item_fit().p_adjusted, atol=1e-4)
    assert grouped.pair_residuals(table, groups="form").p_adjusted.min() > 0.05
    assert grouped.log_likelihood > plain.log_likelihood and "groups are small" in repr(grouped)


@pytest.mark.parametrize("chances", [0.8, [0.15, 0.85]])
def test_the_calls_are_nearly_those_that_the_true_priors_give(chances):
    table, skills = classes(150, 8, chances)
    grouped, plain = (
        ((table.ks.fit_blim(SKILLS, groups=own).predict(table).skills > 0.5) == skills).mean(
            axis=None
        )
        for own in ("form", None)
    )
    priors = np.resize(chances, 150).repeat(8)[:, None]
    odds = priors / (1 - priors) * 16 ** (table.values[:, :12].reshape(-1, 3, 4).sum(axis=2) - 2)
    assert grouped > max(((odds > 1) == skills).mean() - 0.01, plain - 0.003)


def test_grades_with_their_own_forms_are_not_pooled():
    table, _ = classes(12, 100, np.linspace(0.1, 0.9, 12))
    table.loc[table.form < 6, [0, 4, 8]] = table.loc[table.form >= 6, [1, 5, 9]] = np.nan
    fit = table.ks.fit_blim(SKILLS, groups="form")
    assert_allclose(fit.pi, fit.pi_by_group.mean(axis=1))


def test_the_gain_of_many_classes_is_as_sure_as_that_of_their_pupils():
    before, after = (classes(12, 20, chance, seed)[0] for seed, chance in enumerate([0.3, 0.7]))
    grouped, plain = (ks.fit_change(SKILLS, before, after, groups=own) for own in ("form", None))
    assert_allclose(grouped.gain_interval(), plain.gain_interval(), atol=0.01)
    low, high = grouped.gain_interval(group=0)
    assert low < grouped.gain_by_group[0] < high


def test_a_group_may_be_a_pair_of_labels():
    table, _ = classes(4, 50, 0.5)
    table["form"] = [(form // 2, form % 2) for form in table.form]
    assert table.assign(n=3).ks.fit_blim(SKILLS, groups="form").pi_by_group.shape == (8, 4)


def test_dropout_that_goes_with_the_class_keeps_the_groups_apart():
    table, skills = classes(40, 60, [0.15, 0.85])
    is_gone = np.random.default_rng(1).random(len(table)) < np.where(table.form % 2, 0.05, 0.6)
    table.loc[is_gone, range(4, 12)] = np.nan
    found = table.ks.fit_blim(SKILLS, groups="form").skill_prevalence.estimate
    assert_allclose(found, skills.mean(axis=0), atol=0.035)


def test_one_fit_gives_one_answer_and_bears_a_blank_row():
    table, _ = classes(30, 10, 0.6)
    fit = table.ks.fit_blim(SKILLS, groups="form")
    assert ks.incomplete_gof(fit).G2 == fit.gof().G2 == table.ks.fit_blim(SKILLS).gof().G2
    assert fit.bootstrap(2, mask_model="fixed", seed=0).estimate is fit
    table.loc[0, range(12)] = np.nan
    weighted = table.ks.fit_blim(SKILLS, groups="form", weights=np.linspace(1, 2, 300))
    assert weighted.predict(table[1:]).mastery.notna().all(axis=None)
