from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xr_tsgap import ks

ITEMS = list("abcde")
SUBSETS = [frozenset(c) for size in range(6) for c in combinations(ITEMS, size)]
families = st.sets(st.sampled_from(SUBSETS), min_size=1)
generators = st.lists(st.sampled_from(SUBSETS), max_size=7)


def union(sets):
    return frozenset().union(*sets)


def span(rows):
    return [s for s in SUBSETS if union(row for row in rows if row <= s) == s]


@given(generators, st.sampled_from([0, 59, 62]))
def test_a_basis_and_its_span_give_each_other(rows, n_unused):
    items = [*range(n_unused), *ITEMS]
    table = pd.DataFrame([[q in row for q in items] for row in rows], columns=items)
    structure, states = ks.KnowledgeStructure.from_basis(table), span(rows)
    assert list(structure) == states
    basis = structure.basis()
    found = [frozenset(basis.columns[row == 1]) for row in basis.to_numpy()]
    assert found == [s for s in states if union(t for t in states if t < s) != s]
    assert basis.equals(structure.to_frame().loc[basis.index])


@given(families)
def test_only_a_family_closed_under_union_has_a_basis(family):
    structure = ks.KnowledgeStructure(ITEMS, family)
    if set(span(family)) == family:
        assert ks.KnowledgeStructure.from_basis(structure.basis()) == structure
    else:
        with pytest.raises(ValueError, match=r"union.*from_basis"):
            structure.basis()


@pytest.mark.parametrize("name", ["reading_63", "cad_2261", "cad_115416"])
def test_the_bases_of_experts(read, name):
    table = read(f"basis_{name}.csv")
    structure = ks.KnowledgeStructure.from_basis(table)
    assert len(structure) == int(name.split("_")[1])
    assert sorted(structure.basis().to_numpy().tolist()) == sorted(table.to_numpy().tolist())


@given(st.lists(st.permutations(ITEMS), min_size=1, max_size=4), st.booleans())
def test_single_steps_make_a_learning_space_only_with_all_unions(orders, close):
    family = {frozenset(order[:k]) for order in orders for k in range(6)}
    family = set(span(family)) if close else family
    # A chain of further items on top moves the others across the border of two words.
    above = [{*ITEMS, *range(k + 1)} for k in range(62)]
    structure = ks.KnowledgeStructure([*range(62), *ITEMS], [*sorted(family, key=sorted), *above])
    assert structure.is_learning_space == (set(span(family)) == family)


@given(families, st.lists(st.sampled_from(ITEMS), min_size=1, unique=True))
def test_a_projection_holds_what_is_left_of_each_state(family, kept):
    projected = ks.KnowledgeStructure(ITEMS, family).project(kept)
    assert projected.items == tuple(kept)
    assert set(projected) == {s & set(kept) for s in family}
    assert len(projected) == len(set(projected))


@given(families, st.data())
def test_a_path_takes_the_smallest_step_each_time(family, data):
    ordered = [s for s in SUBSETS if s in family]
    here = data.draw(st.sampled_from(ordered))
    goal = data.draw(st.sampled_from([s for s in ordered if here <= s]))
    for step in ks.KnowledgeStructure(ITEMS, ordered[::-1]).learning_path(here, goal):
        assert step == next(s for s in ordered if here < s <= goal) - here
        here |= step
    assert here == goal


def test_a_path_through_a_group_and_its_errors():
    space = ks.space_from_prerequisites(list("abc"), {"b": ["a", "c"], "c": "b"})
    assert space.learning_path("{}") == [{"a"}, {"b", "c"}]
    assert space.project({"c", "a"}).items == ("a", "c")
    with pytest.raises(ValueError, match="goal lacks 'a'"):
        space.learning_path({"a"}, [])
    with pytest.raises(ValueError, match="not a state"):
        space.learning_path([], {"b"})
    with pytest.raises(ValueError, match="goal="):
        ks.KnowledgeStructure(["a"], [[]]).learning_path([])
    with pytest.raises(ValueError, match="Unknown item 'z'"):
        space.project(["z"])


def test_too_large_a_span_is_refused():
    with pytest.raises(ValueError, match="more than"):
        ks.KnowledgeStructure.from_basis(np.eye(300), range(300))
