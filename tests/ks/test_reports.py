"""Skills, accuracy, item fit and groups."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks import ks_reports
from tests.ks import oracles
from xr_tsgap import ks


def test_ecpe_equals_r_cdm(read, real_data):
    dina, dino, ordered, _ = json.loads((real_data / "responses/reference_cdm.json").read_text())
    df, q = read("ecpe.csv.gz"), read("ecpe_qmatrix.csv")
    fit = df.ks.fit_blim(ks.KnowledgeStructure.from_qmatrix(q), smoothing=False)
    assert_allclose(fit.skill_prevalence["estimate"], dina["skill_prevalence"], atol=1e-4)
    assert_allclose(fit.predict(df).skills[:5], dina["skills_of_first_5"], atol=1e-4)
    accuracy = fit.classification_accuracy()
    assert_allclose(accuracy.state, dina["pattern_accuracy"], atol=6e-4)
    assert_allclose(accuracy.skills, dina["skill_accuracy"], atol=6e-4)
    chain = [("skill3", "skill2"), ("skill2", "skill1")]
    for options, reference in ({"rule": "any"}, dino), ({"hierarchy": chain}, ordered):
        other = df.ks.fit_blim(ks.KnowledgeStructure.from_qmatrix(q, **options))
        assert_allclose(other.log_likelihood, reference["log_likelihood"], atol=2e-3)


def test_profiles_that_give_one_state_split_it_and_bound_it():
    q = pd.DataFrame({"add": [1] * 6, "carry": [0, 0, 0, 1, 1, 1]}, list("abcdef"))
    structure = ks.KnowledgeStructure.from_qmatrix(q)
    df = ks.simulate_blim(structure, 3000, pi=[0.4, 0.3, 0.3], seed=0)
    fit = df.ks.fit_blim(structure)
    nothing, _, both = fit.pi
    carry = fit.skill_prevalence.loc["carry"]
    assert_allclose(
        carry[["least", "estimate", "most"]].tolist(), both + nothing * np.r_[0, 0.5, 1]
    )
    assert carry["lower"] < carry["least"] < carry["most"] < carry["upper"]

    people = fit.predict(pd.DataFrame([[0] * 6, [1] * 3 + [0] * 3, [1] * 6], columns=q.index))
    assert_allclose(people.skills["carry"], [0.5, 0, 1], atol=0.01)
    assert_allclose(
        [own["carry"] for own in people.skill_bounds], [[0, 0, 1], [1, 0, 1]], atol=0.01
    )
    assert people.next_skills.to_numpy().tolist() == [[True, False], [False, True], [False, False]]


def test_the_next_skill_respects_the_hierarchy():
    q = pd.DataFrame({"first": [1], "second": [1]}, ["a"])
    model = ks.BLIM(ks.KnowledgeStructure.from_qmatrix(q, hierarchy=[("first", "second")]))
    assert model.predict({"a": 0}).next_skills.iloc[0].tolist() == [True, False]


def test_the_standard_error_of_a_prevalence_is_binomial_without_errors(skills):
    df = ks.simulate_blim(skills, 900, beta=0, eta=0, seed=0)
    table = df.ks.fit_blim(skills, constraints=ks.BLIMConstraints(0, 0)).skill_prevalence
    shares = df[["a", "c", "e"]].mean()
    assert_allclose(table["estimate"], shares, 1e-6)
    assert_allclose(table["std_error"], np.sqrt(shares * (1 - shares) / 900), 1e-4)


def test_accuracy_is_the_share_of_right_calls(skills):
    rng = np.random.default_rng(0)
    states = rng.choice(len(skills), 20_000)
    truth = skills.table[states]
    df = pd.DataFrame(rng.random(truth.shape) < 0.2 + 0.65 * truth, columns=skills.items)
    df = df.astype(float).where(rng.random(truth.shape) > 0.2)
    fit = df.ks.fit_blim(skills)
    accuracy, people = fit.classification_accuracy(), fit.predict(df)
    right = pd.Series(people.state.cat.codes == states)
    assert_allclose(accuracy.state, right.mean(), atol=0.01)
    assert_allclose(accuracy.states, right.groupby(states).mean(), atol=0.04)
    assert_allclose(accuracy.items, ((people.mastery > 0.5) == truth).mean(), atol=0.01)
    called = skills.table[people.state.cat.codes][:, [0, 2, 4]]  # Each needs one skill.
    chances = people.mastery[["a", "c", "e"]]
    expected = chances.where(called, 1 - chances)[people.state.notna()].mean()
    assert_allclose(accuracy.skills, expected)


def test_item_fit_finds_the_item_that_lacks_a_skill():
    q = pd.DataFrame(np.eye(3, dtype=int).repeat(4, axis=0), list("abcdefghijkl"))
    true = q.copy()
    true.loc["a"] = 1
    df = ks.simulate_blim(ks.KnowledgeStructure.from_qmatrix(true), 1500, seed=0)
    table = df.ks.fit_blim(ks.KnowledgeStructure.from_qmatrix(q)).item_fit()
    assert table["z"].idxmax() == "a"
    assert table.loc["a", "p_adjusted"] < 1e-3


def test_item_fit_expects_each_answer_from_the_posterior(gappy, fitted):
    fit = gappy.ks.fit_blim(fitted.structure, constraints=ks.BLIMConstraints(beta_fixed=0.2))
    rows = gappy[gappy["a"].notna()]
    joint = oracles.conditionals(rows, fit.states, fit.beta, fit.eta) * fit.pi.to_numpy()
    chances = joint @ np.where(fit.states["a"], 0.8, fit.eta["a"]) / joint.sum(axis=1)
    found = fit.item_fit().loc["a", ["n", "observed", "expected"]]
    assert_allclose(found, [len(rows), gappy["a"].mean(), chances.mean()])


@pytest.mark.parametrize(
    "name", [name for name in ks_reports.STUDIES if ":" in name and "Gain" not in name]
)
def test_tests_hold_their_level(name):
    assert ks_reports.share_of(name, 60) <= 0.1


def test_groups_that_differ_are_told_apart():
    assert ks_reports.share_of("A quarter of one group knows all", 20) >= 0.7


def test_groups_share_rates_and_keep_their_priors(skills, tmp_path):
    priors = {"girl": np.arange(1, 9) / 36, "boy": np.arange(8, 0, -1) / 36}
    parts = [
        ks.simulate_blim(skills, 4000, pi=pi, seed=len(sex)).assign(sex=sex)
        for sex, pi in priors.items()
    ]
    df = pd.concat(parts, ignore_index=True)
    df.ks.fit_blim(skills, groups="sex").save(tmp_path / "fit.json")
    fit = ks.load(tmp_path / "fit.json")
    assert_allclose(fit.pi_by_group[list(priors)].T, list(priors.values()), atol=0.02)
    by_group = fit.skill_prevalence_by_group["estimate"].unstack()
    assert_allclose(by_group, fit.pi_by_group.T @ fit.states[["a", "c", "e"]])
    total = sum(
        np.log(
            oracles.probabilities(
                own.iloc[:, :9], fit.states, fit.beta, fit.eta, fit.pi_by_group[sex]
            )
        ).sum()
        for sex, own in df.groupby("sex")
    )
    assert_allclose(fit.log_likelihood, total)
    for sex in priors:
        assert_allclose(fit.predict({"sex": sex}).posterior.iloc[0], fit.model.pi_by_group[sex])
    with pytest.raises(ValueError, match="needs its group"):
        fit.predict({"a": 1})
    with pytest.raises(ValueError, match="row 3 has no group"):
        df.assign(sex=df["sex"].mask(df.index == 3)).ks.fit_blim(skills, groups="sex")


@pytest.mark.parametrize(("seed", "omit"), list(product(range(3), [0, 0.3])))
def test_the_next_item_lowers_the_expected_entropy_most(skills, seed, omit):
    rng = np.random.default_rng(seed)
    beta, eta, skip = rng.uniform(0.02, 0.35, (3, 9))
    model = ks.BLIM(skills, beta, eta, rng.dirichlet(np.ones(8)), omit_if_not_mastered=skip * omit)
    answers = {}

    def entropy_after(item):
        outcomes = [model.predict(answers | {item: a}) for a in [0, 1, None][: 2 + bool(omit)]]
        chances = [
            own.posterior.to_numpy() * np.exp(own.log_probability.item()) for own in outcomes
        ]
        return sum(-(p[p > 0] * np.log(p[p > 0] / p.sum())).sum() for p in chances)

    while (item := model.next_item(answers)) is not None:
        assert item == min((q for q in skills.items if q not in answers), key=entropy_after)
        answers[item] = int(rng.integers(2))
    assert len(answers) == 9


def test_an_adaptive_test_stops_keeps_to_its_list_and_skips_what_was_asked(skills):
    model = ks.BLIM(skills, 0.02, 0.02)
    assert model.next_item({"a": None}, items=["a", "g"]) == "g"
    assert model.next_item({"a": 1}, items=["a"]) is None
    assert model.next_item({"a": 1, "c": 1, "e": 0}, confidence=0.85) is None
    assert model.next_item({"a": 1, "c": 1}, confidence=0.85) is not None
    with pytest.raises(ValueError, match="Unknown item"):
        model.next_item({"z": 1})


def test_adaptive_tests_are_shorter_and_as_right_as_they_say(skills):
    table = ks.BLIM(skills, 0.05, 0.05).simulate_tests(4000, seed=0)
    assert table.loc["adaptive", "length"] < 0.7 * table.loc["random", "length"]
    assert_allclose(table["state_accuracy"], table["confidence"], atol=0.02)


def test_held_out_loss_chooses_the_true_structure(skills, gappy):
    loose = ks.space_from_prerequisites(skills.items, [])
    candidates = {"loose": loose, "true": skills, "iita": gappy.ks.iita()}
    choice = gappy.ks.choose_structure(
        candidates | {"slm": {"structure": loose, "family": "SLM"}}, folds=3
    )
    assert choice.structure is skills
    assert (choice.table["behind"] > 2 * choice.table["std_error"])[1:].all()


def test_leaving_one_out_equals_a_loop_and_splits_counts(k3, table):
    people = table.loc[table.index.repeat(table["n"] // 3), ["a", "b"]].reset_index(drop=True)
    logs = [
        people.drop(i).ks.fit_blim(k3).predict(people.loc[[i]]).log_probability.item()
        for i in people.index
    ]
    choice = table.assign(n=table["n"] // 3).ks.choose_structure(
        [k3], counts="n", folds=len(people)
    )
    assert_allclose(choice.table["log_loss"], -sum(logs) / people.notna().sum().sum())


def test_too_few_clusters_in_a_group_raise(skills, gappy):
    school = gappy.index % 4
    with pytest.raises(ValueError, match="lies in a single cluster"):
        gappy.ks.fit_blim(skills, groups=school, clusters=school)
    with pytest.raises(ValueError, match="fewer than 6 clusters"):
        gappy.ks.fit_blim(skills, groups=school % 2, clusters=school).compare_groups()


def test_long_lists_of_items_give_way_to_skills():
    q = pd.DataFrame({"add": 1, "carry": np.arange(40) % 2}, [f"item {i}" for i in range(40)])
    structure = ks.KnowledgeStructure.from_qmatrix(q)
    model = ks.BLIM(structure, pi={"{}": 0.5, "add + carry": 0.5})
    assert model.pi.to_dict() == {"no skills, maybe carry": 0.5, "add": 0, "add + carry": 0.5}
