"""Benchmarks of imputers are fair."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from tests.gaps.oracles import ar1

SCENARIOS = {
    "points": {"mechanism": "mcar", "missing_rate": 0.2},
    "blocks": {"mechanism": "mar", "missing_rate": 0.1, "pattern": "block", "driver": "a"},
}
DA = ar1(3, 300, 2, nan=0.05)


def linear(da):
    return da.interpolate_na("time", fill_value="extrapolate")


def mean(da):
    return da.fillna(da.mean("time"))


def test_scores_and_intervals_match_runs_by_hand():
    result = DA.tsgap.benchmark([mean, linear], SCENARIOS, repeats=4, seed=0)
    assert result.scores.rmse.dims == ("imputer", "scenario", "repeat", "feature")
    sim = DA.tsgap.replay(result.recipes["blocks", 2])
    found = result.scores.sel(imputer="linear", scenario="blocks", repeat=2)
    np.testing.assert_allclose(found.to_dataarray(), sim.score(linear(sim.data)).to_dataarray())

    rmse = result.scores.rmse.sel(scenario="points", feature="a")
    interval = ttest_rel(rmse[0], rmse[1]).confidence_interval(0.9)
    pair = result.differences(confidence=0.9).sel(
        scenario="points", feature="a", imputer="mean", baseline="linear"
    )
    np.testing.assert_allclose([pair.lower, pair.upper], interval)
    ranking = result.ranking(confidence=0.9)
    assert ranking.index.tolist()[:2] == [("points", "a", "linear"), ("points", "a", "mean")]
    np.testing.assert_allclose(ranking.iloc[1][["lower", "upper"]].astype(float), interval)
    assert len(ranking) == 6
    assert "linear" in repr(result)
    assert result.scores.equals(
        DA.tsgap.benchmark([mean, linear], SCENARIOS, repeats=4, seed=0).scores
    )


@pytest.mark.parametrize("container", ["DataArray", "Dataset", "DataFrame"])
def test_imputers_get_the_same_gaps_and_nothing_else(container):
    ds = DA.to_dataset("feature").copy(deep=True)
    obj = {"DataArray": DA.copy(), "Dataset": ds, "DataFrame": ds.to_dataframe()}[container]
    before, seen = obj.copy(deep=True), []

    def vandal(gappy):
        seen.append(gappy.copy(deep=True))
        gappy *= 0
        gappy.attrs["touched"] = True
        return gappy

    obj.tsgap.benchmark(
        {"first": vandal, "second": vandal}, {"blocks": SCENARIOS["blocks"]}, repeats=2
    )
    assert seen[0].equals(seen[1])
    assert not seen[0].equals(seen[2])
    assert seen[1].attrs == obj.attrs == before.attrs
    assert obj.equals(before)


def test_leaving_hard_cells_empty_cannot_win():
    def timid(da):
        filled = linear(da)
        return filled.where(abs(filled - DA) < 0.3)

    result = DA.tsgap.benchmark([timid, linear], SCENARIOS, repeats=2, seed=0)
    ranking = result.ranking()
    assert (ranking.xs("timid", level="imputer")["rank"] == 2).all()
    assert (ranking.xs("timid", level="imputer")["unfilled"] > 0.3).all()


def test_an_imputer_that_fills_nothing_has_no_rank():
    noise = pd.Series(np.random.default_rng(0).normal(size=1000))
    scenario = {"mechanism": "mcar", "missing_rate": 0.2}
    result = noise.tsgap.benchmark({"idle": lambda x: x, "linear": "linear"}, scenario, seed=0)
    ranking = result.ranking().droplevel("scenario")
    assert ranking["rmse"]["idle"] < ranking["rmse"]["linear"]
    assert ranking["rank"].dropna().to_dict() == {"linear": 1}


def test_a_failure_is_recorded_and_the_rest_finish():
    imputers = {
        "broken": lambda da: 1 / 0,
        "silent": lambda da: None,
        "bare": lambda da: mean(da).values,
    }
    with pytest.warns(UserWarning, match="4 of 6 calls failed"):
        result = DA.tsgap.benchmark(imputers, list(SCENARIOS.values()), repeats=1)
    assert result.errors.error[0].startswith("ZeroDivisionError")
    assert "is a NoneType" in result.errors.error[1]
    ranks = result.ranking()["rank"].dropna()
    assert ranks.index.get_level_values("imputer").tolist() == ["bare"] * 3


def test_lazy_input_gives_the_same_scores():
    eager, lazy = (
        x.tsgap.benchmark([mean], SCENARIOS, repeats=1, seed=0) for x in (DA, DA.chunk(time=100))
    )
    np.testing.assert_allclose(lazy.scores.to_dataarray(), eager.scores.to_dataarray())


@pytest.mark.parametrize(
    ("imputers", "scenario", "message"),
    [
        ([], {}, "at least one"),
        ([lambda x: x, lambda x: x], {}, "same name"),
        ({"x": 3}, {}, "not callable"),
        ([pytest.fail], {"mechanism": "mcar"}, "one missing_rate"),
        ([pytest.fail], {"mechanism": "mcar", "missing_rate": 0.1, "patern": "block"}, "patern"),
    ],
)
def test_slips_are_caught_before_any_imputer_runs(imputers, scenario, message):
    with pytest.raises((ValueError, TypeError), match=message):
        DA.tsgap.benchmark(imputers, {**SCENARIOS, "last": scenario})


def test_a_score_does_not_depend_on_rivals():
    imputers = {"linear": lambda da: da.interpolate_na("time"), "mean": mean}
    two, three = (
        DA.tsgap.benchmark(own, SCENARIOS, seed=0).scores
        for own in (imputers, imputers | {"far": lambda da: da.fillna(500)})
    )
    assert two.n_unfilled.any()
    assert three.sel(imputer=list(imputers)).equals(two)


def test_a_repeat_without_cells_loses_only_itself():
    scenario = {"mechanism": "mcar", "missing_rate": 0.05, "pattern": "markov", "burst_len": 24}
    result = ar1(1, 500, 1).tsgap.benchmark([mean, linear], [scenario], repeats=20, seed=0)
    assert not result.scores.n.all()
    ranking = result.ranking()
    assert ranking.notna().all(axis=None)
    np.testing.assert_allclose(
        sorted(ranking.rmse), sorted(result.scores.rmse.mean("repeat").squeeze())
    )


def test_one_mask_gives_no_interval():
    scenario = {"mechanism": "mcar", "missing_rate": 0.2, "pattern": "monotone"}
    ranking = ar1(1, 200, 1).tsgap.benchmark([mean, linear], [scenario]).ranking()
    assert ranking["rank"].tolist() == [1, 2]
    assert ranking[["lower", "upper"]].isna().all(axis=None)


def test_ranks_do_not_depend_on_units(real_data):
    frame = pd.read_csv(real_data / "series" / "physionet2012_seta_first200.csv.gz")
    frame["Time"] = pd.to_timedelta(frame.Time + ":00")
    frame = frame.groupby(["RecordID", "Parameter", "Time"], as_index=False).mean()

    def ranks(scale):
        data = frame.assign(Value=frame.Value.mask(frame.Parameter == "Urine", frame.Value * scale))
        imputers = {
            "last": lambda x: x.groupby(["RecordID", "Parameter"]).Value.ffill(),
            "median": lambda x: x.Value.fillna(x.groupby("Parameter").Value.transform("median")),
        }
        scenario = {"mechanism": "mcar", "missing_rate": 0.2}
        options = {"time": "Time", "sample": ["RecordID", "Parameter"], "repeats": 2, "seed": 0}
        return data.tsgap.benchmark(imputers, [scenario], **options).ranking()["rank"]

    assert ranks(1).equals(ranks(1e-3))
