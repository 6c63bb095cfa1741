"""Scores against brute force."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import ar1, reopened


@pytest.fixture
def truth():
    da = ar1(4, 300, 2, nan=0.1).assign_coords(time=pd.date_range("2020", periods=300))
    return da.assign_coords(zone=("sample", list("uvuv")), area=("sample", [1, 2.5, 0.5, 4]))


def brute_force(truth, sim, filled, by, weighted):
    missing = sim.data.isnull()
    gap = (~missing).cumsum("time").where(missing)
    table = xr.Dataset({"x": truth, "y": filled, "hit": sim.injected, "gap": gap})
    table = table.assign(season=truth["time.season"]).to_dataframe().reset_index()
    table["gap_length"] = table.groupby(["sample", "feature", "gap"]).x.transform("size")

    def scores(cells):
        done = cells.dropna(subset="y")
        weights, error = done.area if weighted else np.ones(len(done)), done.y - done.x
        cov = np.cov(done.x, done.y, aweights=weights, ddof=0)
        return pd.Series(
            {
                "n": len(cells),
                "n_unfilled": len(cells) - len(done),
                "mae": np.average(abs(error), weights=weights),
                "rmse": np.average(error**2, weights=weights) ** 0.5,
                "bias": np.average(error, weights=weights),
                "correlation": cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1])
                if len(done) > 1
                else np.nan,
            }
        )

    return table[table.hit].groupby(["feature", *by])[["x", "y", "area"]].apply(scores)


@pytest.mark.parametrize("by", [[], ["sample"], ["zone", "time.season"], ["gap_length"]])
@pytest.mark.parametrize("weights", [None, "area"])
@pytest.mark.parametrize("container", ["DataArray", "Dataset", "DataFrame"])
def test_scores_equal_brute_force(truth, by, weights, container):
    sim = truth.tsgap.simulate("mcar", 0.3, seed=0)
    filled = (truth + ar1(4, 300, 2, seed=1).values).where(sim.injected, 1e9)
    filled[
        0,
        np.flatnonzero(sim.injected[0, :, 0] & sim.mask.shift(time=1, fill_value=False)[0, :, 0])[
            :1
        ],
        0,
    ] = np.nan
    expected = brute_force(truth, sim, filled, [key.removeprefix("time.") for key in by], weights)

    def convert(da):
        ds = da.to_dataset("feature")
        return {"DataArray": da.T, "Dataset": ds, "DataFrame": ds.to_dataframe()}[container]

    again = convert(truth).tsgap.simulate("mcar", 1, target=["a", "b"], where=convert(sim.injected))
    found = again.score(convert(filled), by=by, weights=weights, unfilled="skip").to_dataframe(
        expected.index.names
    )
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected, rtol=1e-9)
    assert found.n.sum() == sim.injected.sum()


def test_runs_are_scored_apart_and_the_result_saves(truth, tmp_path):
    sim = truth.tsgap.simulate("mcar", [0.1, 0.5], repeats=2, seed=0)
    scores = sim.score(sim.data.fillna(0), by="zone")
    assert scores.mae.dims == ("missing_rate", "repeat", "feature", "zone")
    expected = abs(truth).where(sim.injected).groupby("zone").mean(["sample", "time"])
    np.testing.assert_allclose(scores.mae, expected.transpose(*scores.mae.dims))
    assert reopened(scores, tmp_path / "scores.nc").equals(scores)


def test_correlation_is_accurate_far_from_zero(truth):
    sims = [(truth + offset).tsgap.simulate("mcar", 0.3, seed=0) for offset in (0, 1e9)]
    near, far = (sim.score(sim.data.shift(time=1)).correlation for sim in sims)
    np.testing.assert_allclose(far, near, rtol=1e-6)


def test_what_cannot_be_scored_is_refused(truth):
    sim = truth.tsgap.simulate("mcar", 0.3, seed=0)
    for filled, options, message in [
        (truth[:, 1:], {}, "not aligned"),
        (truth.assign_coords(sample=[1, 2, 3, 4]), {}, "not aligned"),
        (truth.mean("sample"), {}, "lacks a dimension"),
        (truth, {"by": "zome"}, "Did you mean 'zone'"),
        (truth, {"weights": -truth.area}, "weights is negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            sim.score(filled, **options)
    series = pd.Series([1, np.nan, 3, 4])
    with pytest.raises(ValueError, match="nothing to score"):
        series.tsgap.simulate("mcar", 0.1).score(series)


def test_a_table_with_other_times_is_refused(truth):
    frame = truth.to_dataset("feature").to_dataframe().reset_index()
    sim = frame.tsgap.simulate("mcar", 0.3, sample="sample", seed=0)
    assert sim.score(frame.sort_values("time")).mae.max() == 0
    with pytest.raises(ValueError, match="times or keys differ"):
        sim.score(frame.assign(time=frame.time + pd.Timedelta("1h")))


def test_a_fill_in_another_order_is_matched_without_an_index_too():
    days = pd.date_range("2024", periods=20)[::-1]
    da = xr.DataArray(np.arange(20.0), {"time": ("obs", days)}, "obs")
    assert da.tsgap.simulate("mcar", 0.5).score(da.sortby("time")).mae == 0
    frame = pd.DataFrame({"time": days.astype(str), "x": da.values})
    sim, parsed = frame.tsgap.simulate("mcar", 0.5), frame.assign(time=days)
    assert sim.score(parsed).mae == 0
    assert sim.score(parsed.sort_values("time", ignore_index=True)).mae == 0


def test_a_fill_holds_every_target_or_has_the_shape_of_the_table(truth):
    frame = truth[0].to_pandas()
    sim = frame.tsgap.simulate("mcar", 0.3, seed=0)
    assert (sim.score(frame.to_numpy()).mae == 0).all()
    with pytest.raises(TypeError, match="each of 'a', 'b'"):
        sim.score(frame.a)


@pytest.mark.parametrize("chunks", [None, {"time": 30}])
def test_an_empty_cell_counts_as_its_series_mean(chunks):
    da = ar1(4, 90, 2) + xr.DataArray([0, 10, 20, 30], dims="sample")
    sim = (da.chunk(chunks) if chunks else da).tsgap.simulate(
        "mcar", 0.3, seed=0, where=da.sample < 3
    )
    partial = (da + 1).where(da.time.dt.hour < 12)
    expected = sim.score(partial.fillna(sim.data.mean("time")))
    xr.testing.assert_allclose(sim.score(partial).rmse, expected.rmse)
    np.testing.assert_allclose(sim.score(partial, unfilled="skip").rmse, 1)
    whole = da.tsgap.simulate("mcar", 1, where=da.sample == 3)
    by_feature = whole.data.fillna(whole.data.mean(["sample", "time"]))
    xr.testing.assert_allclose(whole.score(whole.data).mae, whole.score(by_feature).mae)


def test_leaving_long_gaps_empty_does_not_win():
    data = ar1(1, 5000, 1).squeeze(drop=True).to_series()
    sim = data.tsgap.simulate("mcar", 0.3, pattern="markov", seed=0)
    assert sim.score(sim.data.interpolate(limit=2)).rmse > sim.score(sim.data.interpolate()).rmse


@pytest.mark.parametrize("known_by", ["attribute", "name", "argument"])
def test_directions_are_scored_as_angles(known_by):
    north = xr.DataArray(np.random.default_rng(0).normal(0, 10, 4000) % 360, dims="time", name="x")
    if known_by == "attribute":
        north.attrs["standard_name"] = "wind_from_direction"
    north = north.rename("wind_dir") if known_by == "name" else north
    options = {"period": {"x": 360}} if known_by == "argument" else {}
    sim = north.tsgap.simulate("mcar", 0.5, seed=0)
    for fill, rmse in (0, 10), (180, 172), (np.nan, 10):
        scores = sim.score(sim.data.fillna(fill), **options)
        assert scores.rmse == pytest.approx(rmse, abs=0.5)
        assert scores.correlation.isnull()
    assert sim.score(sim.data.fillna(0), period={north.name: None}).rmse > 200


def test_input_that_was_changed_in_place_is_refused():
    da = ar1(2, 50, 1)
    sim = da.tsgap.simulate("mcar", 0.3)
    da -= da.mean()
    with pytest.raises(ValueError, match="changed in place"):
        sim.score(sim.data.fillna(0))


def test_a_fill_may_come_in_any_order():
    da = ar1(3, 50, 2)
    sim = da.tsgap.simulate("mcar", 0.3)
    assert sim.score((da + 1)[::-1, ::-1, ::-1]).equals(sim.score(da + 1))
    frame = da.to_dataset("feature").to_dataframe().reset_index()
    sim = frame.tsgap.simulate("mcar", 0.3, sample="sample")
    fill = sim.data.fillna(0)
    assert sim.score(fill.sort_values("time", ignore_index=True)).equals(sim.score(fill))


def test_tuple_labels_in_by():
    frame = pd.DataFrame({("t", "mean"): np.linspace(0, 1, 40), ("site", "kind"): ["a", "b"] * 20})
    sim = frame.tsgap.simulate("mcar", 0.5, seed=0)
    for by in ("site", "kind"), [("site", "kind")]:
        assert sim.score(frame, by=by).n.shape == (1, 2)


@pytest.mark.parametrize(
    ("name", "scale", "error"),
    [
        ("Wind Direction (degrees)", 1, 10),
        ("WindDir_Avg", 1, 10),
        ("WD", 9, 350),
        ("wind_dir_sd", 1, 350),
    ],
)
def test_a_name_makes_an_angle_only_of_values_that_can_be_one(name, scale, error):
    series = pd.Series(np.linspace(0, 360, 100) * scale, name=name)
    assert series.tsgap.simulate("mcar", 0.2).score(series + 350)["mae"] == pytest.approx(error)
