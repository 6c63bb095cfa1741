"""What a fit says of itself where people are few beside its parameters."""

import numpy as np
import pandas as pd
import pytest

from xr_tsgap import ks

pytestmark = pytest.mark.filterwarnings("ignore::xr_tsgap.ks.ReversedItemWarning")


def dina(n_skills, n, rng):
    """The structure, who masters which item, and their answers. Half have each skill."""
    single = np.eye(n_skills, dtype=int)
    needs = np.vstack([single, single + np.roll(single, 1, 1), single + np.roll(single, 2, 1)])
    skills = 1.2 * rng.normal(size=(n, 1)) + rng.normal(size=(n, n_skills)) > 0
    mastered = skills @ needs.T == needs.sum(axis=1)
    answers = rng.random(mastered.shape) < np.where(mastered, 0.88, 0.2)
    return ks.KnowledgeStructure.from_qmatrix(pd.DataFrame(needs)), mastered, pd.DataFrame(answers)


def test_the_accuracy_of_many_states_is_the_real_one():
    excess = []
    for rng in np.random.default_rng(0).spawn(4):
        structure, mastered, df = dina(8, 400, rng)
        fit = df.ks.fit_blim(structure)
        called = structure.table[fit.predict(df).state.cat.codes]
        excess.append(fit.classification_accuracy().state - (called == mastered).all(axis=1).mean())
    assert abs(np.mean(excess)) < 0.035


def test_the_errors_of_prevalences_are_near_their_real_size():
    samples = (dina(5, 200, rng) for rng in np.random.default_rng(0).spawn(20))
    found = pd.concat(df.ks.fit_blim(structure).skill_prevalence for structure, _, df in samples)
    assert found["std_error"].median() < 1.5 * ((found["estimate"] - 0.5) ** 2).mean() ** 0.5
    assert ((found["lower"] < 0.5) & (found["upper"] > 0.5)).mean() > 0.92


@pytest.mark.parametrize("method", ["MD", "MDML"])
@pytest.mark.parametrize("n", [150, 3000])
def test_minimum_discrepancy_does_not_overrate_its_calls(method, n):
    excess = []
    for rng in np.random.default_rng(0).spawn(3):
        structure, mastered, df = dina(4, n, rng)
        fit = df.ks.fit_blim(structure, method=method)
        called = structure.table[fit.predict(df).state.cat.codes]
        excess.append(fit.classification_accuracy().state - (called == mastered).all(axis=1).mean())
    assert abs(np.mean(excess)) < 0.05


def test_one_class_gets_intervals_of_the_right_width():
    samples = (dina(3, 25, rng) for rng in np.random.default_rng(0).spawn(30))
    found = pd.concat(df.ks.fit_blim(structure).skill_prevalence for structure, _, df in samples)
    assert ((found["lower"] < 0.5) & (found["upper"] > 0.5)).mean() > 0.9
    assert found["std_error"].median() < 1.3 * ((found["estimate"] - 0.5) ** 2).mean() ** 0.5


def test_the_bootstrap_passes_a_true_model_of_few_people():
    samples = (dina(4, 40, rng) for rng in np.random.default_rng(0).spawn(8))
    fits = (df.ks.fit_blim(structure) for structure, _, df in samples)
    assert min(fit.bootstrap(19, mask_model="fixed", seed=0).p_value for fit in fits) > 0.05
