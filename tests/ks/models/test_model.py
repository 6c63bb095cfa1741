import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.ks import oracles
from xr_tsgap import ks


def test_a_model_from_published_values_predicts_by_the_formula(skills, truth, gappy):
    joint = (
        oracles.conditionals(gappy, skills.to_frame(), truth["beta"], truth["eta"]) * truth["pi"]
    )
    model = ks.BLIM(skills, **truth | {"pi": truth["pi"].round(12)})
    assert_allclose(model.predict(gappy).posterior, joint / joint.sum(axis=1, keepdims=True))
    assert ks.BLIM(skills, pi=truth["pi"].round(2)).pi.sum() == pytest.approx(1)


def test_a_simple_learning_model_simulates_its_chances(k3):
    rows = ks.SLM(k3, g={"a": 0.8, "b": 0.5}, beta=0, eta=0).simulate(20_000, seed=0)
    assert_allclose(rows.mean(), [0.8, 0.4], atol=0.01)


@pytest.mark.parametrize("fitter", [ks.fit_blim, ks.fit_slm])
@pytest.mark.parametrize("missing", ["ignore", "wrong", "model"])
def test_a_model_travels_without_the_responses(tmp_path, fitter, missing):
    chain = ks.space_from_prerequisites(list("abcd"), map(tuple, ["ab", "bc", "cd"]))
    rows = ks.simulate_blim(chain, 5000, omit_if_not_mastered=0.2, seed=0)
    fit = fitter(chain, rows, missing=missing, presented=True)
    fit.model.save(path := tmp_path / "model.json")
    assert "patterns" not in path.read_text() and len(pickle.dumps(fit.model)) < 5000
    for model in ks.load(path), pickle.loads(pickle.dumps(fit.model)):
        assert type(model) is (ks.SLM if fitter is ks.fit_slm else ks.BLIM)
        assert model.predict(rows).posterior.equals(fit.predict(rows).posterior)


def test_smoothing_fades_with_many_people(skills, truth):
    rows = ks.simulate_blim(skills, 20_000, **truth, seed=0)
    fit = rows.ks.fit_blim(skills)
    assert "model" not in vars(fit)
    for name in truth:
        moved = (getattr(fit.model, name) - getattr(fit, name)).abs()
        assert (moved < fit.summary().loc[name, "std_error"] / 2).all()


def test_smoothing_obeys_the_constraints(skills, gappy):
    constraints = ks.BLIMConstraints({"a": 0.0}, None, (), [list("bcd")], [1 / 8] * 8)
    model = gappy[:40].ks.fit_blim(skills, constraints=constraints).model
    assert model.beta["a"] == 0 and (model.pi == 1 / 8).all()
    assert model.eta[list("bcd")].nunique() == 1 and model.eta.min() > 0.02


@pytest.mark.parametrize("options", [{"smoothing": False}, {"method": "MD"}])
def test_without_smoothing_the_model_is_the_estimate(skills, gappy, options):
    fit = gappy.ks.fit_blim(skills, **options)
    assert fit.model.pi.equals(fit.pi) and fit.model.beta.equals(fit.beta)


def test_a_dict_need_not_list_what_was_not_asked(skills, gappy):
    fit = gappy.ks.fit_blim(skills, missing="wrong", presented=True)
    shown = {item: item in "ab" for item in skills.items}
    listed = fit.predict(dict.fromkeys(skills.items) | {"a": 1, "b": 0}, presented=shown)
    for person in {"a": 1, "b": 0}, {"A ": "1", "b": None}:
        assert_allclose(fit.predict(person).posterior, listed.posterior)
    assert_allclose(fit.predict([{"a": 1, "b": 0}, {"c": 1}]).posterior[:1], listed.posterior)
    assert fit.predict({}).state.isna().all()
    with pytest.raises(ValueError, match="Unknown item 'z'"):
        fit.predict({"a": 1, "z": 1})


def test_items_that_are_learned_together_are_ready_together():
    qmatrix = pd.DataFrame({"s": [1, 1, 1], "t": [0, 0, 1]}, list("abc"))
    model = ks.BLIM(ks.KnowledgeStructure.from_qmatrix(qmatrix))
    found = model.predict([[0, 0, 0], [1, 1, 0], [1, 1, 1]])
    assert found.ready.to_numpy().tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert not found.outer_fringe.iloc[0].any()


@pytest.mark.parametrize("seed", range(20))
def test_ready_holds_the_items_of_the_smallest_steps_up(seed):
    table = pd.DataFrame(np.random.default_rng(seed).random((12, 6)) < 0.5).drop_duplicates()
    structure = ks.KnowledgeStructure.from_table(table)
    ready = ks.BLIM(structure, 0, 0).predict(table).ready
    for state, row in zip(structure, ready.to_numpy(), strict=True):
        above = [other for other in structure if state < other]
        steps = [other - state for other in above if not any(between < other for between in above)]
        assert set(np.flatnonzero(row)) == set().union(*steps)


def test_everyone_short_of_mastery_has_a_next_step_in_ecpe(read):
    rows = read("ecpe.csv.gz")
    fit = rows.ks.fit_blim(ks.KnowledgeStructure.from_qmatrix(read("ecpe_qmatrix.csv")))
    found = fit.predict(rows)
    assert found.ready.any(axis=1).equals(found.state != fit.pi.index[-1])


def test_the_posttest_states_nothing_that_it_cannot_know(read):
    structure = ks.KnowledgeStructure.from_qmatrix(read("probability_qmatrix.csv"))
    rows = read("probability_scored.csv").filter(like="b2").set_axis(structure.items, axis=1)
    fit, blank = rows.ks.fit_blim(structure), rows.isna().all(axis=1)
    found = fit.predict(rows)
    assert blank.sum() == 159 and found.state.isna().equals(blank)
    assert not found.ready[blank].any(axis=None)
    assert_allclose(found.posterior[blank].iloc[0], fit.model.pi)
    assert fit.summary().loc[("eta", "b102"), "status"] == "unidentified"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"beta": 1.2}, "beta"),
        ({"pi": [0.5, 0.5, 0.5]}, "sums to 1.5"),
        ({"eta": {"a": 0.1}}, "'b'"),
        ({"missing": "wrong", "omit_if_mastered": 0.1}, "no use for omission rates"),
    ],
)
def test_bad_values(k3, values, message):
    with pytest.raises(ValueError, match=message):
        ks.BLIM(k3, **values)
