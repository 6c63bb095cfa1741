from itertools import combinations, pairwise, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xr_tsgap import ks

ITEMS = list("abcde")
item = st.sampled_from(ITEMS)
SUBSETS = [frozenset(c) for size in range(6) for c in combinations(ITEMS, size)]


@given(st.lists(st.tuples(item, item), max_size=7))
def test_prerequisites_give_exactly_the_sets_that_respect_them(pairs):
    space = ks.space_from_prerequisites(ITEMS, pairs)
    assert set(space) == {s for s in SUBSETS if all(a in s for a, b in pairs if b in s)}
    assert space.is_knowledge_space
    assert [len(state) for state in space] == sorted(len(state) for state in space)


def test_a_cycle_moves_together():
    assert len(ks.space_from_prerequisites(list("abc"), [("a", "b")])) == 6
    cycle = ks.space_from_prerequisites(list("abc"), [("a", "b"), ("b", "a")])
    assert cycle.labels.tolist() == ["{}", "{c}", "{a, b}", "{a, b, c}"]
    assert not cycle.is_learning_space


@given(st.lists(st.tuples(item, st.tuples(*[st.booleans()] * 4)), min_size=1, max_size=8))
def test_qmatrix_equals_trying_every_skill_profile(rows):
    qmatrix = pd.DataFrame([needs for _, needs in rows], index=[name for name, _ in rows])
    expected = {
        frozenset(name for name, needs in rows if (np.array(needs) <= profile).all())
        for profile in product([False, True], repeat=4)
    }
    structure = ks.KnowledgeStructure.from_qmatrix(qmatrix)
    assert set(structure) == expected
    assert len(structure) == len(expected)


@given(st.sets(st.sampled_from(SUBSETS), min_size=1), st.booleans())
def test_fringes_and_axioms_follow_their_definitions(family, close):
    if close:
        family |= {frozenset(), frozenset(ITEMS)}
        for _ in ITEMS:
            family |= {s | t for s in family for t in family}
    structure = ks.KnowledgeStructure(ITEMS, family)
    inner = {s: {q for q in s if s - {q} in family} for s in family}
    for state in family:
        assert structure.inner_fringe(state) == inner[state]
        assert structure.outer_fringe(state) == {q for q in ITEMS if state | {q} in family} - state
    closed = all(s | t in family for s in family for t in family)
    space = closed and {frozenset(), frozenset(ITEMS)} <= family
    assert structure.is_knowledge_space == space
    assert structure.is_learning_space == (space and all(inner[s] for s in family if s))


def test_a_table_keeps_its_order_and_drops_repeats():
    table = pd.DataFrame({"b": [1, 0, 1, 0], "a": [1, 0, 1, 1]})
    structure = ks.KnowledgeStructure.from_table(table)
    assert structure.labels.tolist() == ["{b, a}", "{}", "{a}"]
    assert ks.KnowledgeStructure.from_table(structure.to_frame()) == structure
    assert "{a}" in structure and {"a", "b"} in structure and {"b"} not in structure


def test_any_hashable_label_and_more_items_than_a_machine_word():
    items = [("unit", 1), 1, "1", 2.5, frozenset("x"), *range(10, 205)]
    chain = ks.space_from_prerequisites(items, pairwise(items))
    assert len(chain) == 201 and chain.is_learning_space
    assert chain.outer_fringe(items[:150]) == {items[150]}
    assert ks.space_from_prerequisites([1, "1"], []).labels.is_unique


def test_a_qmatrix_may_have_its_items_in_a_column():
    qmatrix = pd.DataFrame({"task": ["x", "y"], "add": [1, 1], "carry": [0, 1]})
    structure = ks.KnowledgeStructure.from_qmatrix(qmatrix, "task")
    assert structure.labels.tolist() == ["{}", "{x}", "{x, y}"]
    with pytest.raises(ValueError, match=r"index must be the items.*'task'"):
        ks.KnowledgeStructure.from_qmatrix(qmatrix)


def test_empty_lines_are_no_states():
    table = pd.DataFrame({"item": ["x", None, "y"], "a": [1, None, 0], "b": [1, None, 1]})
    assert len(ks.KnowledgeStructure.from_table(table, ["a", "b"])) == 2
    assert ks.KnowledgeStructure.from_qmatrix(table).labels.tolist() == ["{}", "{y}", "{x, y}"]


def test_too_many_states_are_refused():
    with pytest.raises(ValueError, match="Add prerequisites"):
        ks.space_from_prerequisites(range(500), [])
    with pytest.raises(ValueError, match="merge skills"):
        ks.KnowledgeStructure.from_qmatrix(pd.DataFrame(np.eye(500)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ks.space_from_prerequisites(["add"], [("add", "Add")]), "Did you mean 'add'"),
        (lambda: ks.space_from_prerequisites(["a", "b"], ("a", "b")), "not a pair"),
        (lambda: ks.space_from_prerequisites(["a", "a"], []), "'a' repeat"),
        (lambda: ks.KnowledgeStructure(["a"], []), "no states"),
        (lambda: ks.KnowledgeStructure(["a"], [["z"]]), "Unknown item 'z'"),
        (
            lambda: ks.KnowledgeStructure.from_table(pd.DataFrame({"a": [0, None], "b": 1})),
            "0 or 1",
        ),
    ],
)
def test_bad_structures(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("state", [[1, 1, 0], {0: 1, 1: 1, 2: 0}])
def test_flags_do_not_pass_for_a_list_of_items(state):
    with pytest.raises(TypeError, match="from_table"):
        ks.KnowledgeStructure([0, 1, 2], [state])


def test_none_survives_as_a_label():
    assert ks.KnowledgeStructure([None, "x"], [[]]).to_frame().columns.tolist() == [None, "x"]


def test_too_many_items_are_refused_without_listing_them():
    with pytest.raises(ValueError, match="too many items"):
        ks.space_from_prerequisites(range(10**15), [])


def test_many_skills_behind_few_states():
    assert len(ks.KnowledgeStructure.from_qmatrix(pd.DataFrame(np.eye(21), ["x"] * 21))) == 2


def test_a_qmatrix_that_spells_an_item_in_two_ways():
    with pytest.raises(ValueError, match="Spell them alike"):
        ks.KnowledgeStructure.from_qmatrix(pd.DataFrame(np.eye(2), ["z", "z "]))
