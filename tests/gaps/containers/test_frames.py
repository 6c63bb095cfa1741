"""DataFrames and Series, wide and stacked."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.gaps.oracles import ALL_COMBINATIONS, ar1, options_for, reopened

KEYS = {"time": "time", "sample": "site"}


@pytest.fixture
def ds():
    return (
        ar1(4, 80, 3, nan=0.1)
        .rename(sample="site")
        .assign_coords(site=list("pqrs"))
        .to_dataset("feature")
    )


@pytest.fixture
def ragged(ds):
    return ds.to_dataframe().reset_index().sample(frac=0.7, random_state=0).sort_index()


@pytest.mark.parametrize(("mechanism", "pattern"), ALL_COMBINATIONS)
def test_a_table_gets_the_gaps_of_its_dataset(ds, mechanism, pattern):
    options = options_for(mechanism, pattern) | {"seed": 0}
    for dataset in (ds, ds.isel(site=0, drop=True)):
        expected = dataset.tsgap.simulate(mechanism, 0.3, **options)
        sim = dataset.to_dataframe().tsgap.simulate(mechanism, 0.3, **options)
        pd.testing.assert_frame_equal(sim.data, expected.data.to_dataframe())
        assert sim.mechanism_probability.b.equals(expected.mechanism_probability.b.to_series())


@pytest.mark.parametrize(("mechanism", "pattern"), ALL_COMBINATIONS)
def test_row_order_and_key_dtypes_do_not_matter(ragged, mechanism, pattern):
    options = options_for(mechanism, pattern) | KEYS | {"seed": 0}
    expected = ragged.tsgap.simulate(mechanism, 0.3, **options).injected[list("abc")]
    for other in (
        ragged.sample(frac=1, random_state=1),
        ragged.sort_values(["time", "site"]),
        ragged.assign(
            site=pd.Categorical(ragged.site, list("zsrqp")), time=ragged.time.astype(str)
        ),
        ragged.convert_dtypes(dtype_backend="pyarrow"),
    ):
        sim = other.tsgap.simulate(mechanism, 0.3, **options)
        pd.testing.assert_frame_equal(sim.injected[list("abc")].sort_index(), expected)
        pd.testing.assert_frame_equal(sim.data, other.mask(sim.injected))


def test_ragged_series_lose_their_own_tails():
    frame = pd.DataFrame(
        {"site": [1] * 10 + [2] * 30, "time": [*range(10), *range(100, 130)], "x": 1.0}
    )
    sim = frame.tsgap.simulate("mcar", 0.2, pattern="monotone", spread="even", **KEYS)
    assert frame.time[sim.injected.x].tolist() == [8, 9, *range(124, 130)]


def test_dtypes_are_kept_and_only_measurements_are_masked(tmp_path):
    index = pd.date_range("2020", periods=10, tz="Asia/Tokyo", name="when")
    frame = pd.DataFrame(
        {
            "nullable": pd.array([None, *range(9)], "Int64"),
            "arrow": pd.array(range(10), "int16[pyarrow]"),
            "single": np.ones(10, "f4"),
            "count": np.arange(10, dtype="i2"),
            "text": list("abcdefghij"),
            "code": ["007"] * 10,
            "kind": pd.Categorical([1, 2] * 5),
            "ok": True,
            "lag": pd.Timedelta("1h"),
        },
        index,
    ).rename_axis(columns="channel")
    frame.attrs["source"] = "logger"
    before = frame.copy()
    sim = frame.tsgap.simulate("mcar", 0.4, seed=0)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(sim.data, frame.astype({"count": "f4"}).mask(sim.injected))
    pd.testing.assert_frame_equal(sim.mask, sim.data.notna())
    assert sim.injected.sum().tolist() == [4] * 4 + [0] * 5
    assert sim.data.attrs == frame.attrs
    for suffix in (".nc", ".zarr"):
        saved = reopened(sim.to_dataset(), tmp_path / f"sim{suffix}")
        np.testing.assert_array_equal(saved.nullable.notnull(), sim.mask.nullable)
        assert saved.indexes["when"].tz_localize("UTC").tolist() == index.tolist()


def test_large_nullable_integers_keep_every_digit():
    series = pd.Series([2**62 + 1] * 4, dtype="Int64")
    assert (
        series.tsgap.simulate("mnar", 0.5, pattern="decay").data.dropna().tolist()
        == [2**62 + 1] * 2
    )


def test_a_series_is_treated_as_its_column(ragged):
    frame = ragged.set_index(["site", "time"])
    expected = frame.tsgap.simulate("mar", 0.3, driver="a", seed=0)
    sim = frame.b.tsgap.simulate("mar", 0.3, driver=frame.a[::-1], seed=0)
    pd.testing.assert_series_equal(sim.data, expected.data.b)
    pd.testing.assert_series_equal(sim.mask, expected.mask.b)
    assert set(sim.to_dataset().variables) == {"site", "time", "b", "b_mask", "b_injected"}


def test_experiments_add_index_levels(ragged):
    ragged = ragged.astype({"a": "Float64"})
    sim = ragged.tsgap.simulate("mcar", [0.1, 0.3], repeats=2, seed=0, **KEYS)
    assert sim.data.index.names == ["missing_rate", "repeat", None]
    single = ragged.tsgap.simulate("mcar", 0.3, seed=0, **KEYS)
    pd.testing.assert_frame_equal(sim.data.xs(0.3).xs(0), single.data)
    assert sim.rate[0.3, 0] == single.rate
    assert sim.to_dataset().sizes == {"row": 4 * len(ragged)}
    assert sim.score(sim.data.fillna(0)).n.sum() == sim.injected.sum().sum()


def test_empty_rows_change_nothing(ragged):
    expected = ragged.tsgap.simulate("mnar", 0.3, pattern="block", seed=0, **KEYS)
    padded = ragged.reindex([-1, *ragged.index, -2])
    sim = padded.tsgap.simulate("mnar", 0.3, pattern="block", seed=0, **KEYS)
    pd.testing.assert_frame_equal(sim.data, expected.data.reindex(padded.index))
    assert not sim.mask.loc[-1].any()
    assert ragged[:0].tsgap.simulate("mcar", 0.3, **KEYS).data.shape == (0, 5)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("time,s,x\n1,p,1\n1,q,2", {}, "more than once.*sample="),
        ("time,s,x\n1,p,1\n1,p,2", {"sample": "s"}, "more than once for s=p.*groupby"),
        ("time,s,x\n1,p,1\n,p,2", {"sample": "s"}, "Row 1 has a value in 'x' but no time"),
        ('time,x,y\n1,"1,5",1\n2,"2,5",2', {}, "'x' holds numbers as text.*decimal="),
        ("time,x,y\n1,1,1\n2,-,2\n3,4,3", {}, "among them '-'.*na_values="),
        ("time,s,x\n1,p,1\n2,P ,2", {"sample": "s"}, "both 'P ' and 'p'"),
        ("time,x\n2020-01-01,1\nTotal,1", {"pattern": "block"}, "such as 'Total'"),
        (",time,\n0,1,", {}, "None of the columns"),
        ("time;x\n1;2", {}, "None of the columns.*how the table was read"),
        ("time,x\n1/2/2020,1\n2/1/2020,2", {"pattern": "block"}, "text.*to_datetime"),
        ("time,x\n1,1", {"target": "time"}, "never masked"),
        ("time,x\n1,1", {"sample": "X"}, "Did you mean 'x'"),
        ("time,x\n1,1", {"where": pd.Series([True], [5])}, "not aligned"),
        ("time,x\n1,1", {"pattern": "block", "block_len": "1h"}, "holds no dates"),
    ],
)
def test_unclear_tables_are_refused(text, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pd.read_csv(io.StringIO(text)).tsgap.simulate("mcar", 0.5, **options)


def test_dates_as_text_or_digits_are_found_and_read():
    days = pd.date_range("2024", periods=90).delete(40)
    for name, times in (
        ("date", days.strftime("%Y-%m-%d")),
        ("time", days.strftime("%Y%m%d").astype(int)),
    ):
        frame = pd.DataFrame({name: times, "x": 1.0})[::-1]
        assert frame.tsgap.gaps().start.tolist() == [pd.Timestamp("2024-02-10")]
        assert frame.tsgap.simulate("mcar", 0.1, pattern="monotone").injected.x.iloc[:9].all()
    blank_first = pd.read_csv(io.StringIO("day,x\n,\n2024-01-01,1\n2024-01-02,\n2024-01-03,2"))
    assert blank_first.tsgap.gaps().start.tolist() == [pd.Timestamp("2024-01-02")]
    with pytest.raises(ValueError, match="orders each series with time="):
        pd.DataFrame({"site": [1, 2, 1], "x": 1.0}).tsgap.gaps(sample="site")


def test_an_integer_array_is_a_signal_and_labels_may_come_in_any_collection():
    frame, flag = pd.DataFrame(np.ones((400, 3))), np.arange(400) % 2
    injected = frame.tsgap.simulate("mar", 0.3, driver=flag, seed=0).injected
    assert (injected[flag == 1].mean() > 5 * injected[flag == 0].mean()).all()
    sim = frame.tsgap.simulate(
        "mcar", 0.3, target=(n for n in (0, 2)), shared=pd.Series(["feature"])
    )
    assert frame.tsgap.replay(sim.recipe).mask.equals(sim.mask)
    with pytest.raises(ValueError, match="Unknown target in missing_rate: 'a'"):
        frame.tsgap.simulate("mcar", pd.Series({"a": 0.1, "b": 0.2}))
