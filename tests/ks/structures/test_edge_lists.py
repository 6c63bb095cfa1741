"""Tables of prerequisites as other programs write them."""

import io

import pandas as pd
import pytest

from xr_tsgap import ks

BASIC_FIRST = ["parent,child", "from,to", "Source ID,Target ID", "before,after", "item,precedes"]


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    "header", [*BASIC_FIRST, "builds_on,lesson", "item,postrequisite", "parent_id,id"]
)
@pytest.mark.parametrize("order", [1, -1])
def test_headers_say_what_comes_first(header, order):
    edges = table(f"{header}\na,b").iloc[:, ::order]
    assert ks.space_from_prerequisites(["a", "b"], edges).labels.tolist() == ["{}", "{a}", "{a, b}"]


@pytest.mark.parametrize("third", ["prerequisite 2", "prerequisite", "", "also_requires"])
def test_a_second_column_of_prerequisites_is_not_dropped(third):
    with pytest.raises(ValueError, match="further prerequisites"):
        ks.Course(list("abc"), table(f"item,prerequisite,{third}\na,,\nb,,\nc,a,b"))
    assert ks.Course(list("abc"), table(f"item,prerequisite,{third}\nc,a,")).n_states == 6


def test_section_numbers_that_lost_their_zero_are_refused():
    ids = [f"1.{number}" for number in range(1, 11)]
    edges = pd.DataFrame({"item": ids, "prerequisite": [None, *ids[:-1]]})
    as_read = table(edges.to_csv(index=False))
    with pytest.raises(ValueError, match=r"1\.10 cannot be told from 1\.1"):
        ks.Course(as_read["item"].unique(), as_read)
    with pytest.raises(ValueError, match="dtype=str"):
        ks.KnowledgeStructure.from_qmatrix(as_read[["item"]].assign(skill=1))
    assert ks.Course(as_read["item"][:9], as_read[:9]).n_states == 10


def test_a_first_section_may_have_two_prerequisites():
    edges = table("item,prerequisite\n2.1,1.1\n2.1,1.2\n2.9,2.1")
    assert ks.Course([1.1, 1.2, 2.1, 2.9], edges).n_states == 6


@pytest.mark.parametrize(("third", "cell"), [("parent_topic", "sums"), ("required_by", "b")])
def test_other_columns_are_left_alone(third, cell):
    edges = table(f"item,requires,{third}\na,,{cell}\nb,a,")
    assert ks.Course(["a", "b"], edges).n_states == 3
