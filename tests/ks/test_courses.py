"""Courses against the listed computation, whose prior comes from every throw of the coins."""

import pickle
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks import ks_courses
from xr_tsgap import ks

CLOSE = {"atol": 1e-9, "rtol": 1e-9}
pytestmark = pytest.mark.filterwarnings("ignore::xr_tsgap.ks.ReversedItemWarning")


def random_prerequisites(rng, cycles):
    n, prerequisites = int(rng.integers(2, 10)), {}
    for item in range(n):
        pool = n if cycles and rng.random() < 0.4 else item
        if pool and rng.random() < 0.85:
            sizes = rng.choice([1, 1, 2, 2, 3, 6], rng.choice([1, 1, 2, 3]))
            prerequisites[item] = [set(rng.choice(pool, size).tolist()) for size in sizes]
    return rng.permutation(n).tolist(), prerequisites


def prior_by_coins(structure, g):
    """Items that go together have one coin, and the state is the largest that the coins allow."""
    table, pi = structure.table, np.zeros(len(structure))
    _, first, unit_of = np.unique(table, axis=1, return_index=True, return_inverse=True)
    for coins in map(np.array, product([False, True], repeat=len(first))):
        within = (table <= coins[unit_of.ravel()]).all(axis=1)
        pi[np.argmax(within * (1 + table.sum(axis=1)))] += np.where(
            coins, g[first], 1 - g[first]
        ).prod()
    return pi


@pytest.mark.parametrize("seed", range(120))
def test_everything_equals_the_listed_computation(seed):
    rng = np.random.default_rng(seed)
    items, prerequisites = random_prerequisites(rng, cycles=seed % 2)
    course, structure = (
        ks.Course(items, prerequisites),
        ks.space_from_prerequisites(items, prerequisites),
    )
    assert course.n_states == len(structure)
    for members in (rng.permutation(items)[:size].tolist() for size in range(len(items) + 1)):
        assert (members in course) == (members in structure)
    for state in structure.labels[:: len(structure) // 5 + 1]:
        assert course.outer_fringe(state) == structure.outer_fringe(state)
        assert course.inner_fringe(state) == structure.inner_fringe(state)

    shares, (beta, eta, omit) = (
        rng.dirichlet(np.ones(1 + seed % 3)),
        rng.uniform(0.02, 0.4, (3, len(items))),
    )
    rates = {"beta": beta, "eta": eta, "omit_if_not_mastered": omit * (seed % 5 == 0)}
    g = rng.uniform(0.05, 0.95, (len(shares), len(items)))
    model = ks.SLM(course, g if len(g) > 1 else g[0], level_shares=shares, **rates)
    pi = shares @ [prior_by_coins(structure, own) for own in model.g.to_numpy().reshape(g.shape)]
    listed = ks.BLIM(structure, pi=pi, **rates)
    table = pd.DataFrame(rng.choice([0, 1, np.nan], (70, len(items))), columns=items)
    for data in (
        table,
        ks.from_long(
            table.stack(future_stack=True)
            .rename_axis(["person", "item"])
            .reset_index(name="response"),
            items=items[::-1],
        ),
    ):
        ours, theirs = model.predict(data), listed.predict(table)
        for name in "mastery", "readiness", "log_probability":
            assert_allclose(getattr(ours, name), getattr(theirs, name), **CLOSE)
        for name in "state_items", "ready", "outer_fringe":
            assert getattr(ours, name).equals(getattr(theirs, name))
        assert ours.state.tolist() == theirs.state.tolist()
        assert_allclose(model.log_loss(data), listed.log_loss(table), **CLOSE)
    answers = {items[0]: 1}
    for confidence in 0.2, 0.5, None:
        assert model.next_item(answers, confidence=confidence) == listed.next_item(
            answers, confidence=confidence
        )

    # One step of EM must be a step up the listed likelihood, along its slope.
    likelihood = model.likelihood(model.sample_of(table).patterns)
    x, towards = model.vector.clip(0.01, 0.99), 1e-6 * rng.normal(size=len(model.vector))
    point = likelihood.evaluate(x)
    rise = likelihood.evaluate(x + towards).value - likelihood.evaluate(x - towards).value
    assert_allclose(2 * likelihood.gradient(point) @ towards, rise, rtol=1e-4, atol=1e-11)
    assert likelihood.evaluate(point.successor).value >= point.value
    scores = np.concatenate(list(likelihood.map_scores(x, model.spec.free, lambda _, own: own)))
    assert_allclose(likelihood.patterns.weights @ scores, likelihood.gradient(point), atol=1e-8)


PAIRS = [("a", "c"), ("b", "c"), ("c", "d"), ("c", "e"), ("d", "f")]
SMALL, LISTED = (
    ks.Course(list("abcdef"), PAIRS),
    ks.space_from_prerequisites(list("abcdef"), PAIRS),
)
SHARED = ks.BLIMConstraints(beta_equal=[SMALL.items], eta_equal=[list("abc")], eta_fixed={"f": 0.1})


@pytest.fixture(scope="module")
def pupils():
    table, rng = ks.SLM(SMALL, 0.75).simulate(3000, 0), np.random.default_rng(0)
    about = {
        "w": rng.uniform(1, 3, 3000),
        "n": rng.integers(3, size=3000),
        "class": table.index % 30,
    }
    return table.where(rng.random(table.shape) > 0.2).assign(**about, sex=table.index % 4 > 0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"counts": "n"},
        {"weights": "w", "clusters": "class"},
        {"groups": "sex"},
        {"missing": "wrong", "presented": True},
    ],
)
def test_the_fit_is_that_of_the_listed_states(pupils, options):
    ours, theirs = (
        pupils.ks.fit_slm(own, constraints=SHARED, **options) for own in (SMALL, LISTED)
    )
    assert ours.converged
    assert ours.npar == theirs.npar
    assert_allclose(ours.log_likelihood, theirs.log_likelihood, atol=1e-6)
    for name in "beta", "eta", "g":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
        assert_allclose(getattr(ours.model, name), getattr(theirs.model, name), atol=2e-3)
    assert_allclose(
        ours.summary()["std_error"], theirs.summary()["std_error"].drop("pi"), rtol=0.15
    )
    assert_allclose(ours.item_fit()["z"], theirs.item_fit()["z"], atol=0.05)
    assert_allclose(*(own.classification_accuracy().state for own in (ours, theirs)), atol=1e-3)
    assert_allclose(ks.compare(ours, theirs)["rank"], ours.npar)


def test_a_course_is_drawn_from_its_prior():
    needs = {"a": [{"b"}, {"c"}], "b": [{"a"}, {"d"}], "e": {"f", "a"}, "f": "e"}
    model = ks.SLM(ks.Course(list("abcdef"), needs), [0.4, 0.9], 0, 0, level_shares=[0.3, 0.7])
    assert_allclose(model.simulate(40_000, 0).mean(), model.predict({}).mastery.iloc[0], atol=0.01)


def test_fits_and_models_save_whole(tmp_path):
    log = ks.SLM(SMALL, [0.3, 0.9], level_shares=[0.5, 0.5]).simulate_log(600, 4, seed=0)
    responses = ks.from_long(log.assign(sex=log["person"] % 2), groups="sex")
    fit = ks.fit_slm(SMALL, responses, levels=2, missing="model", tol=1e-5)
    for saved in fit, fit.model:
        saved.save(tmp_path / "saved.json")
        for loaded in ks.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(saved)):
            assert loaded.structure == SMALL
            assert repr(loaded) == repr(saved)
            assert loaded.predict(responses).mastery.equals(saved.predict(responses).mastery)
    assert ks.SLM(SMALL, fit.g, level_shares=fit.level_shares).g.equals(fit.g)
    assert fit.compare_groups(99).p_value > 0.01


@pytest.mark.parametrize(("g", "shares"), [(0.8, [1]), ([0.4, 0.95], [0.5, 0.5])])
def test_held_out_loss_finds_the_number_of_levels(g, shares):
    log = ks.SLM(ks_courses.generated(30), g, level_shares=shares).simulate_log(2000, 15, seed=0)
    fit = ks.fit_slm(ks_courses.generated(30), ks.from_long(log), levels="auto", tol=1e-5)
    assert_allclose(fit.level_shares, shares, atol=0.08)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit, data: fit.pi,
        lambda fit, data: fit.states,
        lambda fit, data: fit.gof(),
        lambda fit, data: fit.pair_residuals(),
        lambda fit, data: fit.plot_states(),
        lambda fit, data: fit.bootstrap(9, mask_model="fixed"),
        lambda fit, data: fit.predict(data).posterior,
        lambda fit, data: data.ks.fit_blim(SMALL),
        lambda fit, data: data.ks.fit_slm(SMALL, method="MD"),
        lambda fit, data: ks.fit_change(SMALL, data, data),
        lambda fit, data: ks.BLIM(SMALL),
    ],
)
def test_what_needs_the_states_says_what_to_use(pupils, call):
    with pytest.raises(ValueError, match=r"needs a list of the states.*fit_slm"):
        call(pupils.ks.fit_slm(SMALL, tol=0.01), pupils)


def test_a_wide_course_is_refused_by_name():
    rng = np.random.default_rng(0)
    needs = {f"b{i}": {f"a{j}" for j in rng.choice(100, 4)} for i in range(200)}
    with pytest.raises(ValueError, match=r"too wide.*1,000,000.*meet at 'a\d+'"):
        ks.Course([*(f"a{j}" for j in range(100)), *needs], needs)


def test_an_item_may_need_a_whole_chapter():
    chapters = [range(first, first + 50) for first in (0, 50, 100)]
    needs = {item: set(chapters[item // 50 - 1]) for item in range(50, 150)}
    assert ks.Course(range(150), needs).n_states == 3 * 2**50 - 2


def test_thousands_of_answers_do_not_underflow():
    course, answers = ks.Course(range(3000), []), dict.fromkeys(range(3000), 1)
    person = ks.SLM(course, 0.1, 0.1, 0.1).predict(answers)
    assert_allclose(person.log_probability, 3000 * np.log(0.18))
    assert_allclose(person.mastery, 0.5)


def test_an_impossible_row_has_no_state():
    person = ks.SLM(SMALL, beta=0, eta=0).predict({"a": 0, "f": 1})
    assert person.log_probability.item() == -np.inf
    assert person.state.isna().all() and person.mastery.isna().all(axis=None)


@pytest.mark.filterwarnings("ignore::xr_tsgap.ks.ConvergenceWarning")
def test_memory_follows_the_answers():
    course, people = ks.Course(range(1000), []), np.arange(150_000)
    log = pd.DataFrame({"person": people, "item": people % 1000, "response": people % 3 // 2})
    ks.fit_slm(course, ks.from_long(log[:1000]), max_iter=1)
    tracemalloc.start()
    ks.fit_slm(course, ks.from_long(log), max_iter=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(people) * 1000 / 2


def test_the_graph_shows_each_item_as_text_in_its_colour():
    course = ks.Course(["$a$", "b", "c"], {"c": [{"$a$"}, {"b"}]})
    ax = course.plot({"c": 0.1, "b": 0.5, "$a$": 1})
    assert [(text.get_text(), text.get_parse_math()) for text in ax.texts] == [
        (q, False) for q in course.items
    ]
    assert ax.collections[-1].get_array().tolist() == [1, 0.5, 0.1]


def test_junyi_is_counted_and_calibrated(real_data):
    course = ks_courses.junyi(real_data)
    assert len(str(course.n_states)) == 123
    model = ks_courses.model_of(course)
    assert ks_courses.miscalibration(model, *ks_courses.sample_of(model, 3000, 40)) < 0.01


def test_a_platform_that_unlocks_items_still_shows_mastery():
    course, rng = ks_courses.generated(60), np.random.default_rng(0)
    truth = ks.SLM(course, 0.9, 0, 0).simulate(2000, rng).to_numpy(bool)
    right, seen = truth ^ (rng.random(truth.shape) < 0.1), np.zeros(truth.shape, bool)
    for item, (needs,) in enumerate(course.clauses):
        seen[:, item] = (seen & right)[:, needs].all(axis=1)
    table = pd.DataFrame(np.where(seen, right, np.nan))
    shared = ks.BLIMConstraints(beta_equal=[course.items], eta_equal=[course.items])
    mastery = table.ks.fit_slm(course, constraints=shared).predict(table).mastery
    assert_allclose(mastery.mean(axis=None), truth.mean(), atol=0.04)


def test_a_search_among_too_many_likely_states_stops():
    g = np.random.default_rng(0).uniform(0.35, 0.65, (8, 100))
    person = ks.SLM(ks.Course(range(100), []), g, level_shares=[1 / 8] * 8).predict({0: 1})
    with pytest.raises(ValueError, match="Use mastery and readiness"):
        person.state  # noqa: B018


def test_each_group_has_its_own_chances():
    parts = [ks.SLM(SMALL, g).simulate(4000, 0).assign(form=g) for g in (0.6, 0.9)]
    fit = pd.concat(parts, ignore_index=True).ks.fit_slm(SMALL, constraints=SHARED, groups="form")
    assert_allclose(fit.g_by_group.mean(), [0.6, 0.9], atol=0.03)


def test_a_misspelled_item_of_a_log_is_named():
    log = pd.DataFrame({"person": 1, "item": ["a", "bb"], "response": 1})
    with pytest.raises(ValueError, match="item in the log 'bb'"):
        ks.SLM(SMALL).predict(ks.from_long(log))
