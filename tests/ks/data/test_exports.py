"""Tables as learning platforms export them, which must not be misread in silence."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from xr_tsgap import ks

CHAIN = ks.space_from_prerequisites(list("abcd"), [("a", "b"), ("b", "c"), ("c", "d")])
KNOWN = {"constraints": ks.BLIMConstraints(beta_fixed=0.1, eta_fixed=0.1)}


@pytest.fixture(scope="module")
def table():
    return ks.simulate_blim(CHAIN, 400, seed=0).rename_axis(index="person", columns="item")


def as_log(table):
    return table.stack().rename("response").reset_index()


@pytest.mark.parametrize("role", ["groups", "weights", "clusters"])
def test_a_logs_column_is_not_looked_up_by_the_pupils_numbers(table, role):
    log = as_log(table).assign(form=lambda log: 1 + log.person % 7)
    with pytest.raises(ValueError, match=rf"from_long\({role}="):
        ks.fit_blim(CHAIN, ks.from_long(log), **{role: log["form"]})


def test_a_longer_series_on_the_same_index_is_still_aligned(table):
    forms = pd.Series(table.index % 2, table.index)
    fit = ks.fit_blim(CHAIN, table[100:], groups=forms, **KNOWN)
    assert fit.pi_by_group.equals(
        ks.fit_blim(CHAIN, table[100:], groups=forms[100:].values, **KNOWN).pi_by_group
    )


@pytest.mark.parametrize("groups", [None, "form"])
def test_frequencies_by_class_are_not_taken_for_people(table, groups):
    counted = table.assign(form=np.arange(400) % 2).value_counts().reset_index()
    with pytest.raises(ValueError, match="counts='count'"):
        ks.fit_blim(CHAIN, counted, groups=groups, **KNOWN)


def test_people_with_a_name_and_a_class_size_are_people(table):
    people = table.assign(name=[f"p{i}" for i in range(400)], form=table.index % 9, size=25)
    assert ks.fit_blim(CHAIN, people, **KNOWN).n_respondents == 400


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_skipped_items_without_a_row_can_be_scored_wrong(table):
    log = as_log(table)
    log = log[(log.response == 1) | (log.item == "a")]
    for call in ks.compare_treatments, lambda *given: ks.fit_blim(*given, missing="wrong"):
        with pytest.raises(ValueError, match="presented=True"):
            call(CHAIN, ks.from_long(log))
    fit = ks.fit_blim(CHAIN, ks.from_long(log, presented=True), missing="wrong", **KNOWN)
    assert_allclose(fit.pi, ks.fit_blim(CHAIN, table, **KNOWN).pi, atol=1e-6)


def test_a_fold_may_lack_the_logs_only_omission(table):
    log = as_log(table).astype({"response": float})[:-1]
    log.loc[0, "response"] = np.nan
    turned = ks.space_from_prerequisites(list("dcba"), [("d", "c"), ("c", "b"), ("b", "a")])
    candidates = {"chain": CHAIN, "turned": turned}
    assert ks.choose_structure(candidates, ks.from_long(log), missing="wrong").best == "chain"


@pytest.mark.parametrize("header", ["previous", "prior skill", "comes after", "follows"])
def test_headers_that_look_back_mark_the_prerequisite(header):
    pairs = pd.DataFrame([("multiply", "add")], columns=["topic", header])
    found = ks.space_from_prerequisites(["add", "multiply"], pairs)
    assert found == ks.space_from_prerequisites(["add", "multiply"], [("add", "multiply")])


def test_an_unknown_header_beside_the_topic_raises():
    pairs = pd.DataFrame([("multiply", "add")], columns=["topic", "basis"])
    with pytest.raises(ValueError, match="do not say what needs what"):
        ks.space_from_prerequisites(["add", "multiply"], pairs)


def test_tags_are_not_taken_for_alternatives():
    tags = pd.DataFrame({"item": ["a", "b", "b", "c"], "skill": ["add", "add", "carry", "carry"]})
    with pytest.raises(ValueError, match="crosstab"):
        ks.KnowledgeStructure.from_qmatrix(tags)
    dummies = pd.get_dummies(tags.set_index("item").skill)
    with pytest.raises(ValueError, match="groupby"):
        ks.KnowledgeStructure.from_qmatrix(dummies)
    for qmatrix in dummies.groupby(level=0).any(), pd.crosstab(tags["item"], tags["skill"]):
        found = ks.KnowledgeStructure.from_qmatrix(qmatrix)
        assert sorted(found.labels) == ["{a, b, c}", "{a}", "{c}", "{}"]


def test_one_persons_retries_raise():
    with pytest.raises(ValueError, match="'a' is answered more than once"):
        ks.BLIM(CHAIN).predict(pd.Series([0, 1], ["a", "a"]))


def test_a_name_does_not_hide_an_item_that_was_not_asked(table):
    fit = ks.fit_blim(CHAIN, table, missing="wrong", **KNOWN)
    people = [{"a": 1, "b": 1, "c": 1}, {"b": 0, "c": 0, "d": 0}]
    named = [one | {"name": name} for one, name in zip(people, ["Ann", "Bo"], strict=True)]
    assert fit.predict(named).mastery.equals(fit.predict(people).mastery)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_skill_that_one_booklet_lacks_shows_no_bounds():
    qmatrix = pd.DataFrame(np.eye(2, dtype=int).repeat(4, axis=0), columns=["add", "carry"])
    structure = ks.KnowledgeStructure.from_qmatrix(qmatrix)
    answers = ks.simulate_blim(structure, 600, seed=0).astype(float)
    answers.iloc[:300, 4:] = np.nan
    found = ks.fit_blim(structure, answers, groups=np.arange(600) < 300).skill_prevalence
    assert found[["least", "most"]].isna().all(axis=1).tolist() == [False, True]
