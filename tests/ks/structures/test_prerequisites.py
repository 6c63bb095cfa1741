from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xr_tsgap import ks
from xr_tsgap.ks.structures.prerequisites import read_prerequisites

ITEMS = list("abcdef")
item = st.sampled_from(ITEMS)
SUBSETS = [frozenset(c) for size in range(7) for c in combinations(ITEMS, size)]
alternatives = st.dictionaries(item, st.lists(st.sets(item, max_size=3), min_size=1, max_size=3))


def respecting(needs):
    return [s for s in SUBSETS if all(any(way <= s for way in needs.get(q, [s])) for q in s)]


@given(alternatives)
def test_each_item_of_a_state_has_one_of_its_alternatives(needs):
    assert list(ks.space_from_prerequisites(ITEMS, needs)) == respecting(needs)


@given(st.lists(st.tuples(item, item), max_size=12))
def test_pairs_give_states_by_size_and_then_by_earliest_items(pairs):
    expected = [s for s in SUBSETS if all(a in s for a, b in pairs if b in s)]
    assert list(ks.space_from_prerequisites(ITEMS, pairs)) == expected


@pytest.mark.parametrize("seed", range(40))
def test_tangled_alternatives_across_machine_words(seed):
    rng = np.random.default_rng(seed)
    needs = {
        q: [set(rng.choice(ITEMS, rng.integers(1, 4))) for _ in range(rng.integers(1, 4))]
        for q in ITEMS
    }
    # The further items form one cycle with "a", so they only spread the others over three words.
    items = rng.permutation(np.array([*ITEMS, *range(150)], object)).tolist()
    padded = needs | {0: "a", "a": [way | {149} for way in needs["a"]]}
    space = ks.space_from_prerequisites(items, padded | {q + 1: q for q in range(149)})
    assert set(space) == {s | set(range(150 * ("a" in s))) for s in respecting(needs)}
    assert ks.KnowledgeStructure.from_basis(space.basis()) == space


@pytest.mark.parametrize(
    ("typed", "of_c"),
    [
        ({"c": "a"}, [(0,)]),
        ({"c": {"a", "b"}}, [(0, 1)]),
        ({"c": ["b", "a"]}, [(0, 1)]),
        ({"c": ("a", "b", "c")}, [(0, 1)]),
        ({"c": [{"b"}, {"a"}]}, [(0,), (1,)]),
        ({"c": {("a",), frozenset("b")}}, [(0,), (1,)]),
        ({"c": [["a", "b"], ["a"], ["a"]]}, [(0,)]),
        ({"c": [{"a"}, set()]}, [()]),
        ({"c": [], "b": None, "a": "a"}, [()]),
        (np.array([["a", "c"], ["c", "c"]]), [(0,)]),
        (pd.Series([("a", "c")]), [(0,)]),
        (pd.DataFrame([("a", "c"), ("b", "c"), (None, "a"), (" ", "b"), (None, None)]), [(0, 1)]),
        (pd.DataFrame({"Item": ["c", "a"], "note": "x", "prerequisites": ["a", pd.NA]}), [(0,)]),
        (pd.DataFrame({"item": ["c"], "needs": ["a"]}), [(0,)]),
        (pd.DataFrame({"exercise": ["c"], "prerequisite": ["a"]}), [(0,)]),
    ],
)
def test_what_people_type(typed, of_c):
    assert read_prerequisites(list("abc"), typed) == [[()], [()], of_c]


def test_labels_that_are_numbers_or_tuples():
    table = pd.DataFrame({"prerequisite": [np.nan, 0], "item": [0, 1]})
    assert read_prerequisites([0, 1], table) == read_prerequisites([0, 1], {1: 0}) == [[()], [(0,)]]
    assert read_prerequisites([("u", 1), "b"], {"b": ("u", 1)}) == [[()], [(0,)]]
    items = ["a", "b", ("a", "b"), "c"]
    assert read_prerequisites(items, {"c": [{("a", "b")}]})[3] == [(2,)]
    with pytest.raises(ValueError, match="both one item and a collection"):
        read_prerequisites(items, {"c": ("a", "b")})


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"c": ["a", {"b"}]}, "mix single items with collections"),
        ({"c": {"a": 1, "b": 0}}, "ambiguous"),
        ({"c": "ab"}, "Unknown item 'ab'"),
        ({"z": []}, "Unknown item 'z'"),
        ([{"a", "b"}], "not a pair"),
        ([(["a", "b"], "c")], "use a mapping"),
        (pd.Series({"c": ["a", "b"]}), "ambiguous"),
        (pd.DataFrame([("a", "b", "c")]), "named 'prerequisite'"),
        (pd.DataFrame([("a", "b")], columns=["item", "items"]), "named 'prerequisite'"),
        (pd.DataFrame(np.eye(2), ["a", "b"], ["a", "b"]), "one row for each pair"),
        (pd.DataFrame([("a", None)]), "other way round"),
        (pd.DataFrame([(None, "z")]), "Unknown item 'z'"),
    ],
)
def test_what_is_ambiguous_is_refused(typed, message):
    with pytest.raises(ValueError, match=message):
        ks.space_from_prerequisites(list("abc"), typed)


def test_a_long_chain():
    chain = ks.space_from_prerequisites(range(3000), pairwise(range(3000)))
    assert np.array_equal(chain.table, np.tri(3001, 3000, -1, bool))
    assert chain.is_learning_space


@pytest.mark.parametrize(
    ("n_items", "needs"),
    [
        (10_000, list(pairwise(range(10_000)))),
        (300, np.random.default_rng(0).integers(300, size=(300, 2))),
        (300, dict(enumerate(np.random.default_rng(0).integers(300, size=(300, 2, 2))))),
    ],
)
def test_too_many_states_point_to_a_course(n_items, needs):
    with pytest.raises(ValueError, match=r"ks\.Course with fit_slm needs no list of states"):
        ks.space_from_prerequisites(range(n_items), needs)


def test_a_real_course_is_read_but_not_listed(read):
    table = read("junyi_prerequisites.csv")
    items = table["item"].unique()
    clauses = read_prerequisites(items, table)
    found = {(items[q], items[p]) for q, (needed,) in enumerate(clauses) for p in needed}
    assert found == {(q, p) for q, p in table.dropna().to_numpy() if q != p}
    with pytest.raises(ValueError, match=r"ks\.Course"):
        ks.space_from_prerequisites(items, table)


@pytest.mark.parametrize(
    "name",
    [
        "prereq",
        "prerequisite_exercise",
        "required",
        "Pre-requisite",
        "depends_on",
        "Requires",
        "needs",
        "has_prerequisite",
        "predecessor",
        "unlocked_by",
        "dependent_upon",
    ],
)
def test_the_header_says_which_column_holds_the_prerequisites(name):
    table = pd.DataFrame({"exercise": ["b"], name: ["a"]})
    for own in table, table.iloc[:, ::-1]:
        assert ks.space_from_prerequisites(["a", "b"], own).labels.tolist() == [
            "{}",
            "{a}",
            "{a, b}",
        ]


@pytest.mark.parametrize("name", ["required_by", "Prerequisite of", "unlocks", "next_item"])
@pytest.mark.parametrize("other", ["item", "exercise"])
def test_a_header_may_name_what_an_item_leads_to(name, other):
    table = pd.DataFrame({other: ["a"], name: ["b"]})
    for own in table, table.iloc[:, ::-1]:
        assert ks.space_from_prerequisites(["a", "b"], own).labels[1] == "{a}"


@pytest.mark.parametrize("name", ["unlock_condition", "unlocks_after", "enabler"])
def test_any_other_header_beside_item_holds_the_prerequisites(name):
    table = pd.DataFrame({"item": ["b"], name: ["a"]})
    assert ks.space_from_prerequisites(["a", "b"], table).labels[1] == "{a}"
