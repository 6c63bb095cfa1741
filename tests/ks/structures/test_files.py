import os
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xr_tsgap import ks

ITEMS = list("abcde")
item = st.sampled_from(ITEMS)
FORMATS = ["srbt", "kst", "matrix", "csv"]
FORK = ks.space_from_prerequisites(list("abc"), {"b": "a", "c": "a"})
STATES = "000\n100\n110\n101\n111\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "file.txt"


@pytest.mark.parametrize("format", FORMATS)
@given(states=st.lists(st.sets(item), min_size=1))
def test_states_come_back_in_order(path, format, states):
    structure = ks.KnowledgeStructure(ITEMS, states)
    structure.write(path, format=format)
    kind = None if set() in states else "structure"
    assert ks.read_structure(path, kind=kind).states == structure.states


@pytest.mark.parametrize("format", FORMATS)
@given(needs=st.dictionaries(item, st.lists(st.sets(item, max_size=2), max_size=2)))
def test_each_kind_gives_the_space_back(path, format, needs):
    space = ks.space_from_prerequisites(ITEMS, needs)
    states = space.states
    for kind in "space", "basis", "relation":
        if kind == "relation" and not all(s & t in states for s in states for t in states):
            with pytest.raises(ValueError, match="kind='basis'"):
                space.write(path, format=format, kind=kind)
        else:
            space.write(path, format=format, kind=kind)
            assert ks.read_structure(path, kind=kind).states == states
            assert ks.read_structure(path, kind=kind, items=ITEMS, format=format) == space


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("n_items", [1, 2, 3, 10, 11, 100])
def test_counts_are_told_from_rows(path, format, n_items):
    chain = ks.space_from_prerequisites(range(n_items), pairwise(range(n_items)))
    for states in chain.states, chain.states[:0:-1]:
        ks.KnowledgeStructure(chain.items, states).write(path, format=format)
        assert ks.read_structure(path, items=chain.items, kind="structure").states == states


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.mat", STATES),
        ("s.kst", "3\n5\n" + STATES),
        ("s", '#SRBT v2.0 structure ASCII\n3\n5\n# xr-tsgap items: ["a", "b", "c"]\n' + STATES),
        (
            "s.bas",
            '#SRBT v2.0 basis ASCII\n3\n3\n# xr-tsgap items: ["a", "b", "c"]\n100\n210\n201\n',
        ),
        (
            "s.rel",
            '#SRBT v2.0 relation ASCII\n3\n# xr-tsgap items: ["a", "b", "c"]\n111\n010\n001\n',
        ),
        ("s.CSV", '"a","b","c"\n0,0,0\n1,0,0\n1,1,0\n1,0,1\n1,1,1\n'),
    ],
)
def test_what_is_written(tmp_path, name, text):
    FORK.write(tmp_path / name)
    assert (tmp_path / name).read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (STATES, None),
        ("3\n5\n" + STATES, "space"),
        ("#SRBT v2.0 space ASCII a remark\n3\n5\n# one, two\n#\n" + STATES, None),
        ("#SRBT v2.0 basis\n3\n3\n100 \n210\n201", None),
        ("#SRBT v2.0 relation\n3\n# a remark\n011\n000\n000\n", None),
        ("a, b, c\n1, 0, 0\n2, 1, 0\n2, 0, 1\n,,\n", "basis"),
        ('"";"a";"b";"c"\n"c";0;0;1\n"b";0;1;0\n"a";1;1;1\n', "relation"),
        (FORK.to_frame().to_csv(lineterminator="\n"), None),
        (FORK.to_frame().astype(bool).to_csv(sep="\t", index=False, lineterminator="\n"), None),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(path, text, kind, encoding):
    for ending in "\n", "\r\n", "\r":
        path.write_bytes((text + "\n \n\n").replace("\n", ending).encode(encoding))
        assert ks.read_structure(path, kind=kind).states == FORK.states


def test_labels_survive(tmp_path):
    texts = ["#1", ' a, "b"', "two\nlines", "größe;", "NA", "0", "state"]
    for name, items in ("s.csv", texts), ("s.srbt", [*texts, 0, 2.5, ("unit", 1), None]):
        structure = ks.space_from_prerequisites(items, pairwise(items))
        structure.write(tmp_path / name)
        back = ks.read_structure(tmp_path / name)
        assert back.items == structure.items and back.states == structure.states
    with pytest.raises(ValueError, match="format='srbt'"):
        structure.write(tmp_path / "s.csv")


def test_items_are_matched_by_name_or_else_by_position(path):
    for kind in "structure", "basis", "relation":
        FORK.write(path, kind=kind)
        assert ks.read_structure(path, items=list("cab")) == FORK
        assert ks.read_structure(path, items=list("xyz")).labels[1] == "{x}"
    with pytest.raises(ValueError, match="other columns"):
        ks.read_structure(path, items=list("bxy"))
    path.write_text("0" * 28)
    assert ks.read_structure(path).items[25:] == ("z", "a.1", "b.1")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("000\n\n120\n", {}, "line 3, '2'.*kind='basis'"),
        ("3\n2\n100\n130\n", {"kind": "basis"}, "line 4, '3'"),
        ("#SRBT v2.0 space ASCII\n2\n2\n# note\n00\n1x\n", {}, "line 6, 'x'"),
        ("a,b\n0,0\n1,7\n", {}, "line 3, '7'"),
        ("a,b\n0,\n", {}, "line 2, ''"),
        ("a,b\n0,0,1\n", {}, "line 2 has 3 cells"),
        ("0,0,0\n1,0,0\n", {}, "header of items"),
        ("a,a\n0,0\n", {}, "repeat"),
        ("100\n110\n11\n111\n101\n", {}, "line 3 has 2 digits"),
        ("3\n6\n" + STATES, {}, "promises 6 rows, but 5"),
        ("3\n4\n" + STATES, {}, "promises 4 rows, but 5"),
        ("4\n5\n" + STATES, {}, "line 1 gives 4 items"),
        ("#SRBT v2.0 structure ASCII\n3\n", {}, "promises"),
        ("#SRBT v2.0 structure ASCII\n" + STATES, {}, "number of items"),
        ("#SRBT v2.0 data ASCII\n3\n5\n" + STATES, {}, "line 1.*no header"),
        ("#SRBT v2.0 basis\n1\n1\n1\n", {"kind": "structure"}, "leave out kind"),
        ("#SRBT v2.0 basis\n1\n1\n1\n", {"format": "kst"}, "leave out format"),
        ('#SRBT v2.0 basis\n1\n1\n# xr-tsgap items: ["a"\n1\n', {}, "comment on line 4"),
        ("00\n10\n01\n", {"kind": "space"}, "no knowledge space"),
        (STATES, {"kind": "relation"}, "5 rows for 3 items"),
        (STATES, {"items": ["a"]}, "1 labels for 3 columns"),
        (STATES, {"format": "xlsx"}, "Unknown format"),
        ('{"format": "xr-tsgap.ks"}', {}, r"ks\.load"),
        ("größe,b\n0,0\n", {}, "not UTF-8"),
        ("\n", {}, "no rows"),
    ],
)
def test_bad_files(path, text, options, message):
    path.write_bytes(text.encode("latin-1"))
    with pytest.raises(ValueError, match=message):
        ks.read_structure(path, **options)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left")

    path = tmp_path / "s.srbt"
    path.write_text("old")
    with pytest.raises(ValueError, match="kind='structure'"):
        ks.KnowledgeStructure(["a"], [[]]).write(path, kind="space")
    with pytest.raises(ValueError, match=r"structure\.save"):
        FORK.write(tmp_path / "s.json")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        FORK.write(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_real_basis(real_data):
    path = real_data / "responses" / "basis_cad_2261.csv"
    assert len(ks.read_structure(path, kind="basis")) == 2261


def test_rows_without_the_empty_state_are_not_taken_for_states(tmp_path):
    space = ks.space_from_prerequisites(list("abc"), [("a", "b")])
    space.write(tmp_path / "rows.csv", kind="basis")
    with pytest.raises(ValueError, match="kind='basis'"):
        ks.read_structure(tmp_path / "rows.csv")
    assert ks.read_structure(tmp_path / "rows.csv", kind="basis") == space
