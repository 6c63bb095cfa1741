import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from xr_tsgap import ks
from xr_tsgap.ks.core.patterns import distinct_rows

NAN = np.nan
CLEAN = [[1, 0], [0, NAN], [NAN, 1]]


def cells(data, **options):
    return ks.IncompleteResponseMatrix(["a", "b"], data, **options).patterns


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([1, 0, NAN], dtype="float32"),
        pd.Series([True, False, None], dtype=object),
        pd.Series([1, 0, pd.NA], dtype=object),
        pd.Series([True, False, None], dtype="boolean"),
        pd.Series([1, 0, None], dtype="Int8"),
        pd.Series([1, 0, None], dtype="Float64"),
        pd.Series([1, 0, None], dtype="int64[pyarrow]"),
        pd.Series([True, False, None], dtype="bool[pyarrow]"),
        pd.Series(["1", "0", None], dtype="string[pyarrow]"),
        pd.Series(["1", "0", ""]),
        pd.Series([" 1.0", "0 ", "  "]),
        pd.Series(["TRUE", "false", None]),
        pd.Series(pd.Categorical([1, 0, None], categories=[1, 9, 0])),
        pd.Series([1, 0, NAN], dtype=pd.SparseDtype(float)),
    ],
    ids=lambda column: str(column.dtype),
)
def test_every_usual_dtype_reads_as_floats_do(column):
    assert_array_equal(cells(pd.DataFrame({"b": [0, NAN, 1], "note": "x", "a": column})), CLEAN)


def test_arrays_lists_and_masked_arrays():
    assert_array_equal(cells([[1, "0"], [0, NAN], [None, 1]]), CLEAN)
    assert_array_equal(cells(np.ma.masked_equal([[1, 0], [0, 7], [7, 1]], 7)), CLEAN)
    assert_array_equal(cells(pd.DataFrame({"a": [True, False], "b": [0, NAN]})), CLEAN[:2])
    with pytest.raises(ValueError, match="rows of 2 cells"):
        cells(np.zeros((2, 3)))


@pytest.mark.parametrize("value", [9, 2, -1, 0.5, np.inf, "skip", "9"])
def test_an_undeclared_value_names_column_row_and_value(value):
    frame = pd.DataFrame({"a": [1, 0, value], "b": [0, value, 1]}, index=["p", "q", "r"])
    with pytest.raises(ValueError, match=f"Column 'b', row 'q' holds {value!r}"):
        cells(frame)
    assert_array_equal(cells(frame, na_values=value), CLEAN)
    assert_array_equal(cells(frame.astype(str), na_values=[value]), CLEAN)


def test_matrices_are_read_only_copies():
    source, counts = np.array(CLEAN), np.ones(3)
    data = ks.IncompleteResponseMatrix(("a", "b"), source, counts)
    source[0, 0] = counts[0] = 0
    assert_array_equal(data.patterns, CLEAN)
    assert data.counts[0] == 1
    for array in data.patterns, data.counts:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError):
        data.patterns = source


@pytest.mark.parametrize("n_items", [3, 70])
def test_aggregate_sums_equal_rows_and_drops_zero_weights(n_items):
    rng = np.random.default_rng(0)
    rows = rng.choice([0, 1, NAN], (12, n_items))[rng.integers(12, size=60)]
    counts = rng.choice([0, 0, 0, 0.5, 2], 60)
    merged = ks.IncompleteResponseMatrix(range(n_items), rows, counts).aggregate()
    expected = pd.Series(counts).groupby([str(row.tolist()) for row in rows]).sum()
    found = {str(row.tolist()): n for row, n in zip(merged.patterns, merged.counts, strict=True)}
    assert found == expected[expected > 0].to_dict()
    assert len(merged) == len(found)


def test_complete_matrices_refuse_blanks():
    with pytest.raises(ValueError, match="Column 'b', row 1 is missing"):
        ks.ResponseMatrix(["a", "b"], CLEAN)
    with pytest.raises(ValueError, match="is missing"):
        ks.IncompleteResponseMatrix(["a", "b"], CLEAN).to_complete()
    complete = ks.IncompleteResponseMatrix(["a", "b"], [[1, 0]], [3]).to_complete()
    assert isinstance(complete.aggregate(), ks.ResponseMatrix) and complete.n_respondents == 3


def test_counts_match_by_label(table):
    for counts in "n", table["n"][::-1], table["n"].tolist(), table["n"].astype("Int64"):
        assert_array_equal(
            ks.IncompleteResponseMatrix(["a", "b"], table, counts).counts, table["n"]
        )
    table.loc["empty line"] = NAN
    for frame in table, table.convert_dtypes():
        assert ks.IncompleteResponseMatrix(["a", "b"], frame, "n").n_respondents == 103


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"counts": "nn"}, "Did you mean 'n'"),
        ({"counts": "a"}, "is an item"),
        ({"counts": [1, 2]}, "one for each of 5 rows"),
        ({"counts": [1, 1, -1, 1, 1]}, "row 'x' is -1"),
        ({"counts": [1, 1, NAN, 1, 1]}, "row 'x' is nan"),
        ({"counts": pd.Series([1] * 5)}, "lacks the rows 'v'"),
        ({"na_values": [0]}, "is an answer"),
        ({"presented": np.zeros((5, 2), bool)}, "Column 'a', row 'v' holds an answer"),
        ({"presented": np.ones((4, 2), bool)}, "4 rows"),
    ],
)
def test_bad_reading_options(table, options, message):
    with pytest.raises(ValueError, match=message):
        ks.IncompleteResponseMatrix(["a", "b"], table, **options)


def test_headers_may_differ_in_case_spacing_and_type_unless_that_is_ambiguous(table):
    assert_array_equal(cells(table.set_axis([" A", "b ", "n"], axis=1)), cells(table))
    numbered = ks.IncompleteResponseMatrix([2, 1], table.set_axis(["1", "2", "n"], axis=1))
    assert_array_equal(numbered.patterns[:, ::-1], cells(table))
    with pytest.raises(ValueError, match=r"Unknown column 'a'\. Did you mean"):
        cells(table.set_axis(["A", "b", "a "], axis=1))
    with pytest.raises(ValueError, match="Unknown column 'A'"):
        ks.IncompleteResponseMatrix(["a", "A"], table)
    with pytest.raises(ValueError, match="more than once"):
        cells(table.set_axis(["a", "b", "b"], axis=1))


LOG = pd.DataFrame(
    [
        ("p", "a", 1, 3),
        ("p", "a", None, 0),
        ("p", "a", 0, 1),
        ("q", "b", None, 1),
        (None, None, None, None),
        ("r", "a", 1, 1),
        ("r", "a", 0, 2),
    ],
    columns=["person", "item", "response", "time"],
)


@pytest.mark.parametrize(
    ("options", "answers"),
    [
        ({"attempts": "first"}, [1, NAN, 1]),
        ({"attempts": "last"}, [0, NAN, 0]),
        ({"attempts": "first", "order": "time"}, [0, NAN, 1]),
        ({"attempts": "last", "order": "time"}, [1, NAN, 0]),
        ({"attempts": "best"}, [1, NAN, 1]),
    ],
)
def test_the_rule_for_repeated_attempts(options, answers):
    data = LOG.ks.from_long(**options)
    assert_array_equal(data.to_frame()["a"], answers)
    assert data.index.tolist() == ["p", "q", "r"]
    assert data.presented.tolist() == [[True, False], [False, True], [True, False]]


def test_a_log_gives_the_fit_of_its_wide_table(skills, gappy, fitted):
    log = gappy.reset_index(names="id").melt("id", value_name="score").dropna()
    data = log.sample(frac=1, random_state=0).ks.from_long("id", "item", "score")
    fit = ks.fit_blim(skills, data)
    assert fit.log_likelihood == fitted.log_likelihood
    assert (fit.predict(data).state.sort_index() == fitted.predict(gappy).state).all()


def test_a_log_says_which_items_the_structure_lacks(skills, gappy, fitted):
    log = gappy.assign(extra=1).reset_index(names="person").melt("person", None, "item", "response")
    with pytest.warns(UserWarning, match="items 'extra', so 800 responses are not used"):
        assert ks.fit_blim(skills, log.ks.from_long()).log_likelihood == fitted.log_likelihood
    with pytest.warns(UserWarning, match="'extra'"):
        fitted.predict(log.ks.from_long())
    with warnings.catch_warnings(action="error"):
        fitted.predict(log.ks.from_long(items=skills.items))
        ks.iita(log.ks.from_long(), items=skills.items)


@pytest.mark.parametrize("n_items", [3, 26, 27, 52, 53, 70])
@pytest.mark.parametrize("least", [0, -2])
def test_rows_that_differ_in_one_cell_stay_apart(n_items, least):
    rng = np.random.default_rng(n_items)
    table = rng.integers(least, 2, (4, n_items), np.int8).repeat(100, axis=0)
    table[np.arange(400), rng.choice([0, 1, -2, -1], 400)] = rng.integers(least, 2, 400)
    positions, inverse = distinct_rows(table)
    assert_array_equal(table[positions][inverse], table)
    assert len(positions) == len({*map(tuple, table.tolist())})


def test_bad_logs():
    with pytest.raises(ValueError, match="Person 'p' has several rows for item 'a'"):
        LOG.ks.from_long()
    with pytest.raises(ValueError, match="'person' is blank in row 0"):
        LOG.assign(person=[None, *"ppq", None, *"rr"]).ks.from_long(attempts="best")
    with pytest.raises(ValueError, match="no safe order"):
        LOG.astype({"time": str}).ks.from_long(attempts="last", order="time")
    with pytest.raises(ValueError, match="'a' and 'A ' differ only in case"):
        LOG.replace("b", "A ").ks.from_long(attempts="best")
    assert LOG.ks.from_long(items=["b", "new"]).presented.sum(axis=0).tolist() == [1, 0]


@pytest.mark.parametrize(
    "convert",
    [
        xr.DataArray,
        xr.Dataset,
        lambda frame: [row for _, row in frame.iterrows()],
        lambda frame: frame.to_dict("records"),
        lambda frame: pytest.importorskip("pyarrow").Table.from_pandas(frame),
    ],
)
def test_any_labelled_table_is_matched_by_label(table, convert):
    data = ks.IncompleteResponseMatrix(["a", "b"], convert(table[["b", "a"]]))
    assert_array_equal(data.patterns, table[["a", "b"]])


def test_tables_without_usable_labels():
    assert ks.ResponseMatrix(["a", "b"], xr.DataArray([[1, 0]])).patterns.tolist() == [[1, 0]]
    with pytest.raises(TypeError, match="convert it to a pandas DataFrame"):
        ks.ResponseMatrix(["a", "b"], type("Foreign", (), {"columns": ["b", "a"]})())
    with pytest.raises(ValueError, match="Every item needs a column"):
        ks.ResponseMatrix(["a", "b"], {"a": 1})


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_what_one_person_saw_is_matched_by_label(kind):
    person = pd.Series({"a": np.nan, "b": np.nan}, name="p1")
    data = ks.IncompleteResponseMatrix(["a", "b"], person, presented=kind({"b": 0, "a": 1}))
    assert data.presented.tolist() == [[True, False]]


def test_presented_needs_labels_if_its_order_is_open():
    frame = pd.DataFrame({"b": [np.nan], "a": [np.nan]})
    assert ks.IncompleteResponseMatrix(["b", "a"], frame, presented=[[1, 0]]).presented[0, 0]
    with pytest.raises(ValueError, match="could follow either"):
        ks.IncompleteResponseMatrix(["a", "b"], frame, presented=[[1, 0]])


def test_dates_are_no_counts(table):
    with pytest.raises(ValueError, match="dates or durations"):
        ks.IncompleteResponseMatrix(["a"], table.assign(n=pd.Timestamp("2020-01-01")), "n")


def test_a_log_may_score_the_items_left_out_in_any_way():
    log = pd.DataFrame({"person": 1, "item": ["essay", "a", "b"], "response": [7, 1, 0]})
    assert log.ks.from_long(items=["a", "b"]).patterns.tolist() == [[1, 0]]


@pytest.mark.parametrize("people", [[1, "1"], [1.0, "1"], ["p", "p "]])
def test_a_person_is_not_split_by_spelling(people):
    log = pd.DataFrame({"person": people, "item": ["a", "b"], "response": 1})
    with pytest.raises(ValueError, match="differ only in spacing or type"):
        log.ks.from_long()
    assert len(log.assign(person=["p", "P"]).ks.from_long()) == 2


def test_a_person_may_take_several_columns():
    log = pd.DataFrame({"school": ["x", "y", "x"], "pupil": 1, "item": list("aab"), "r": [1, 0, 1]})
    frame = log.ks.from_long(["school", "pupil"], "item", "r").to_frame()
    assert frame.index.names == ["school", "pupil"]
    assert frame["a"].to_dict() == {("x", 1): 1, ("y", 1): 0}


@pytest.mark.parametrize("dtype", [bool, "int8", "uint8", "int64"])
def test_a_categorical_blank_stays_blank_beside_plain_columns(dtype):
    answers = pd.Series([1, 0, 0], dtype=dtype)
    table = pd.DataFrame({"a": answers, "b": answers.astype("category").where([True, True, False])})
    found = ks.IncompleteResponseMatrix(["a", "b"], table).patterns
    np.testing.assert_array_equal(found, [[1, 1], [0, 0], [0, np.nan]])


def test_another_column_does_not_change_which_values_are_blank():
    table = pd.DataFrame({"a": [1, 9.9]}, dtype="float32").assign(weight=1.5)
    assert ks.IncompleteResponseMatrix(["a"], table, na_values=9.9).observed.tolist() == [
        [True],
        [False],
    ]


@pytest.mark.parametrize("n_items", [3, 4])
def test_the_sizes_of_a_groupby_are_not_forgotten(n_items):
    items = list("abcd"[:n_items])
    structure = ks.space_from_prerequisites(items, [("a", "b")])
    table = ks.simulate_blim(structure, 3000, seed=0).groupby(items).size().reset_index()
    with pytest.raises(ValueError, match="counts=0"):
        table.ks.fit_blim(structure)


@pytest.mark.parametrize("blank", ["", " "])
def test_empty_text_names_no_person_or_group(blank):
    log = pd.DataFrame({"person": ["x", blank, blank], "item": list("aab"), "response": [1, 0, 1]})
    with pytest.raises(ValueError, match="'person' is blank in row 1"):
        ks.from_long(log)
    structure = ks.space_from_prerequisites(list("abc"), [("a", "b")])
    df = ks.simulate_blim(structure, 300, seed=0).astype(float).assign(sex=["f", "m", blank] * 100)
    with pytest.raises(ValueError, match="row 2 has no group"):
        df.ks.fit_blim(structure, groups="sex")
    with pytest.raises(ValueError, match="row 2 has no cluster"):
        df.ks.fit_blim(structure, clusters=np.array(df["sex"].tolist(), np.dtypes.StringDType()))
    log = log.assign(person="x", item=list("abc"), sex=["f", blank, "f"])
    assert ks.from_long(log, groups="sex").people.groups.tolist() == ["f"]
    df.loc[df["sex"] == blank, list("abc")] = np.nan
    assert df.ks.fit_blim(structure, groups="sex").pi_by_group.columns.tolist() == ["f", "m"]


def test_a_few_people_with_blanks_are_no_table_of_frequencies():
    rows = {
        "a": [1, 1, 1, 0, 1, 0, None],
        "b": [1, 0, 1, 0, None, None, 0],
        "c": [1, 1, 0, 0, 1, 0, 0],
    }
    df = pd.DataFrame(rows).assign(age=[9, 10, 9, 11, 10, 9, 10])
    assert df.ks.fit_blim(ks.space_from_prerequisites(list("abc"), [])).n_respondents == 7


def test_several_columns_may_order_the_attempts():
    log = pd.DataFrame({"day": [2, 1, 1], "n": [1, 3, 2], "response": [0, 0, 1]})
    log = log.assign(person="p", item="a")
    assert log.ks.from_long(attempts="first", order=["day", "n"]).to_frame()["a"].item() == 1
