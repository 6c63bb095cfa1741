"""What a fit says of itself where people or answers are few beside its parameters."""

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


def test_few_answers_to_a_course_do_not_pass_for_knowing_nothing():
    rng = np.random.default_rng(0)
    course = ks.Course(range(60), [(rng.integers(max(i - 5, 0), i), i) for i in range(1, 60)])
    truth = ks.SLM(course, 0.75, beta=0.0, eta=0.0).simulate(500, seed=0).astype(bool)
    answers = (truth ^ (rng.random(truth.shape) < 0.2)).astype(float)
    people = ks.SLM(course, 0.75, beta=0.2, eta=0.2).predict(
        answers.where(rng.random(truth.shape) < 0.1)
    )
    evident = people.state.notna()
    assert people.mastered[evident].equals(people.mastery[evident] > 0.5)
    assert not people.mastered[~evident].any(axis=None)
