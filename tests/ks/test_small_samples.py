"""What a fit says of itself where people are few beside its parameters."""

from itertools import pairwise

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


def overrating(n_skills, n, n_samples, method="ML"):
    """By how much the stated accuracy of the state exceeds the real one, on average."""
    excess = []
    for rng in np.random.default_rng(0).spawn(n_samples):
        structure, mastered, df = dina(n_skills, n, rng)
        fit = df.ks.fit_blim(structure, method=method)
        called = structure.table[fit.predict(df).state.cat.codes]
        excess.append(fit.classification_accuracy().state - (called == mastered).all(axis=1).mean())
    return np.mean(excess)


def test_the_accuracy_of_many_states_is_the_real_one():
    assert abs(overrating(8, 400, 4)) < 0.035


def test_the_errors_of_prevalences_are_near_their_real_size():
    samples = (dina(5, 200, rng) for rng in np.random.default_rng(0).spawn(20))
    found = pd.concat(df.ks.fit_blim(structure).skill_prevalence for structure, _, df in samples)
    assert found["std_error"].median() < 1.5 * ((found["estimate"] - 0.5) ** 2).mean() ** 0.5
    assert ((found["lower"] < 0.5) & (found["upper"] > 0.5)).mean() > 0.92


@pytest.mark.parametrize("method", ["MD", "MDML"])
@pytest.mark.parametrize("n", [150, 3000])
def test_minimum_discrepancy_does_not_overrate_its_calls(method, n):
    assert abs(overrating(4, n, 3, method)) < 0.05


def test_one_class_gets_intervals_of_the_right_width():
    samples = (dina(3, 25, rng) for rng in np.random.default_rng(0).spawn(30))
    found = pd.concat(df.ks.fit_blim(structure).skill_prevalence for structure, _, df in samples)
    assert ((found["lower"] < 0.5) & (found["upper"] > 0.5)).mean() > 0.9
    assert found["std_error"].median() < 1.3 * ((found["estimate"] - 0.5) ** 2).mean() ** 0.5


def test_the_bootstrap_rejects_a_false_chain_of_few_people():
    items = list("abcdefgh")
    true, chain = (
        ks.space_from_prerequisites(items, zip(items, items[k:], strict=False)) for k in (2, 1)
    )
    samples = (ks.simulate_blim(true, 100, beta=0.03, eta=0.03, seed=seed) for seed in range(8))
    found = [df.ks.fit_blim(chain).bootstrap(19, mask_model="fixed", seed=0) for df in samples]
    assert np.mean([own.p_value <= 0.05 for own in found]) > 0.6


@pytest.mark.parametrize("method", ["ML", "MD"])
def test_the_bootstrap_passes_a_true_model_of_few_people(method):
    samples = (dina(4, 40, rng) for rng in np.random.default_rng(0).spawn(8))
    fits = (df.ks.fit_blim(structure, method=method) for structure, _, df in samples)
    assert min(fit.bootstrap(19, mask_model="fixed", seed=0).p_value for fit in fits) > 0.05


@pytest.mark.parametrize("levels", [[6] + [0] * 24, [6] * 3 + [0] * 22, [0] * 1000, [6] * 25])
def test_a_class_of_novices_is_not_taken_for_masters_who_slip(levels):
    items = list("abcdef")
    chain, mastered = ks.space_from_prerequisites(items, pairwise(items)), np.c_[levels] > range(6)
    wrong = []
    for rng in np.random.default_rng(0).spawn(5):
        df = pd.DataFrame(mastered ^ (rng.random(mastered.shape) < 0.1), columns=items)
        wrong.append((df.ks.fit_blim(chain).predict(df).mastery > 0.5) != mastered)
    assert np.mean(wrong) < 0.06


def test_the_interval_of_a_skill_that_nobody_has_reaches_zero():
    needs = np.vstack([np.eye(3, dtype=int)] * 3)
    structure, lowest = ks.KnowledgeStructure.from_qmatrix(pd.DataFrame(needs)), []
    for rng in np.random.default_rng(0).spawn(20):
        mastered = (rng.random((100, 3)) < [0.6, 0.5, 0]) @ needs.T > 0
        df = pd.DataFrame(mastered ^ (rng.random(mastered.shape) < 0.1))
        lowest.append(df.ks.fit_blim(structure).skill_prevalence["lower"].iloc[2])
    assert np.mean(np.array(lowest) > 0.02) <= 0.15


def test_true_or_false_items_do_not_pass_for_a_class_of_masters():
    called = []
    for rng in np.random.default_rng(0).spawn(4):
        structure, mastered, _ = dina(3, 600, rng)
        df = pd.DataFrame(rng.random(mastered.shape) < np.where(mastered, 0.75, 0.5))
        called.append((df.ks.fit_blim(structure).predict(df).mastery > 0.5).mean(axis=None))
    assert max(called) < 0.75


def test_iita_finds_a_clean_chain_in_a_small_class_and_nothing_in_noise():
    assert len(ks.iita(pd.DataFrame(np.c_[np.arange(14) % 7] > range(6))).relation) == 15
    noise = (rng.random((15, 6)) < 0.5 for rng in np.random.default_rng(0).spawn(100))
    assert np.mean([bool(ks.iita(pd.DataFrame(own)).relation) for own in noise]) <= 0.05


def test_a_class_is_not_marked_down_along_a_chain():
    course = ks.Course(range(60), [(q, q + 1) for q in range(59)])
    known = ks.SLM(course, 0.99, 0, 0).simulate(225, seed=0).astype(bool)
    rng = np.random.default_rng(0)
    answers = (known ^ (rng.random(known.shape) < 0.1)).where(rng.random(known.shape) < 0.2)
    fit = answers[:25].ks.fit_slm(course)
    assert fit.predict(answers[25:]).mastery.mean(axis=None) == pytest.approx(
        known[25:].mean(axis=None), abs=0.04
    )


def test_a_test_does_not_end_before_its_first_answer():
    model = ks.BLIM(ks.KnowledgeStructure(["a", "b"], [[], ["a", "b"]]), pi=[0.1, 0.9])
    assert model.next_item({}, confidence=0.85) == "a"
    assert model.next_item({"a": 1}, confidence=0.85) is None
    assert (model.simulate_tests(200, seed=0)["length"] >= 1).all()
