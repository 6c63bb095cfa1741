from collections import defaultdict
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from xr_tsgap import ks

SKILLS = list("STUV")
skill = st.sampled_from(SKILLS)
rows = st.lists(st.tuples(st.sampled_from("abcde"), st.sets(skill)), min_size=1, max_size=8)
rules = st.sampled_from(["all", "any"])
hierarchies = st.lists(st.tuples(skill, skill), max_size=4)


def build(rows, rule, hierarchy, names=SKILLS):
    cells = [[s in needs for s in SKILLS] for _, needs in rows]
    qmatrix = pd.DataFrame(cells, [item for item, _ in rows], names)
    return ks.KnowledgeStructure.from_qmatrix(qmatrix, rule=rule, hierarchy=hierarchy)


def profiles_by_state(rows, rule, hierarchy):
    found = defaultdict(list)
    for flags in product([False, True], repeat=4):
        has = {s for s, flag in zip(SKILLS, flags, strict=True) if flag}
        if all(a in has for a, b in hierarchy if b in has):
            solved = [q for q, needs in rows if needs <= has or (rule == "any" and needs & has)]
            found[frozenset(solved)].append(flags)
    return found


def assert_follows(structure, profiles):
    assert set(structure) == set(profiles) and len(structure) == len(profiles)
    assert structure.skills == tuple(SKILLS) == tuple(structure.skill_table.columns)
    assert structure.skill_table.index.equals(structure.labels)
    assert_allclose(structure.skill_table, [np.mean(profiles[s], axis=0) for s in structure])


@given(rows, rules, hierarchies, st.data())
def test_states_and_shares_equal_trying_every_profile(rows, rule, hierarchy, data):
    structure = build(rows, rule, hierarchy)
    assert_follows(structure, profiles_by_state(rows, rule, hierarchy))
    kept = data.draw(st.lists(st.sampled_from(structure.items), min_size=1, unique=True))
    left = [row for row in rows if row[0] in kept]
    assert_follows(structure.project(kept), profiles_by_state(left, rule, hierarchy))


@given(rows, rules, hierarchies)
def test_a_label_shows_as_certain_what_every_profile_has(rows, rule, hierarchy):
    structure, profiles = build(rows, rule, hierarchy), profiles_by_state(rows, rule, hierarchy)
    for position, state in enumerate(structure):
        sure, _, maybe = structure.short_label(position, 48).partition("maybe")
        shares = np.mean(profiles[state], axis=0)
        assert [s in sure for s in SKILLS] == (shares == 1).tolist()
        assert [s in maybe for s in SKILLS] == ((shares > 0) & (shares < 1)).tolist()


@given(rows, rules, st.sampled_from([40, 48]))
def test_labels_fit_and_differ_whatever_the_skills_are_called(rows, rule, width):
    for names in [
        SKILLS,
        [1, "1", "no skills", "1 #1"],
        ["a", "b", "a + b", "a, maybe b"],
        [f"{'a long name ' * 5}{k}" for k in range(4)],
    ]:
        structure = build(rows, rule, (), names)
        labels = {structure.short_label(k, width) for k in range(len(structure))}
        assert len(labels) == len(structure) and max(map(len, labels)) <= width


def test_states_with_the_same_doubtful_skills_are_numbered():
    structure = build([("x", "S"), ("x", "T"), ("y", "ST"), ("y", "UV")], "all", ())
    labels = [structure.short_label(k, 48) for k in range(4)]
    assert labels == [
        "no skills, maybe U, V",
        "maybe S, T, U, V #1",
        "U + V",
        "maybe S, T, U, V #3",
    ]


def test_one_profile_in_a_trillion_is_enough_for_doubt():
    qmatrix = pd.DataFrame([[1] + [0] * 40, [0] + [1] * 40], ["x", "x"])
    assert ks.KnowledgeStructure.from_qmatrix(qmatrix).short_label(1, 48) == "maybe 41 skills"


def test_prints_and_plots_name_the_skills(tmp_path):
    qmatrix = pd.DataFrame({"add": [1, 1], "carry": [0, 1]}, ["x", "y"])
    ks.KnowledgeStructure.from_qmatrix(qmatrix, hierarchy={"carry": "add"}).save(tmp_path / "s")
    structure = ks.load(tmp_path / "s")
    assert structure.labels.tolist() == ["{}", "{x}", "{x, y}"]
    assert "2 skills: 'add', 'carry'" in repr(structure)
    assert [text.get_text() for text in structure.plot().texts] == [
        "no skills",
        "add",
        "add + carry",
    ]
    plt.close("all")
    assert "add + carry" in repr(ks.simulate_blim(structure, 200, seed=0).ks.fit_blim(structure))
    table = structure.skill_table
    table.iloc[0, 0] = 9
    assert structure.skill_table.iloc[0, 0] == 0


def test_without_a_qmatrix_there_are_no_skills(k3):
    assert k3.skills == ()
    with pytest.raises(ValueError, match="from_qmatrix"):
        _ = k3.skill_table


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [([("S", "Z")], "Unknown skill 'Z'"), ({"S": [{"T"}, {"U"}]}, "alternatives for 'S'")],
)
def test_bad_hierarchies(hierarchy, message):
    with pytest.raises(ValueError, match=message):
        build([("x", "S")], "all", hierarchy)
