"""Benchmarks with sweeps, folds, baselines, statistics and pooled rankings."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler

from tests.gaps.oracles import ar1

POINTS = {"mechanism": "mcar", "missing_rate": 0.2}
DA = ar1(3, 120, 2, nan=0.05).drop_isel(time=[30, 31, 70])
DS = DA.to_dataset("feature")
CONTAINERS = {
    "array": DA,
    "lazy": DA.chunk(time=50),
    "dataset": DS,
    "table": DS.to_dataframe().sample(frac=1, random_state=0),
    "long": DA.to_series(),
    "tree": xr.DataTree.from_dict({"node": DS}),
}
HIDDEN = DA.tsgap.simulate("mcar", 0.3, pattern="markov", seed=0)


def like(kind, da):
    ds = da.to_dataset("feature")
    tables = {"table": ds.to_dataframe(), "long": da.to_series()}
    return (tables | {"dataset": ds, "tree": xr.DataTree.from_dict({"node": ds})}).get(kind, da)


def held_to_the_ends(da):
    series = ["sample", "feature"]
    return da.to_series().groupby(series).ffill().groupby(series).bfill().to_xarray()


@pytest.mark.parametrize("kind", CONTAINERS)
def test_baselines_and_transformers_work_in_every_container(kind):
    gappy, knn = HIDDEN.data, KNNImputer(n_neighbors=3)
    stacked = gappy.stack(row=["sample", "time"]).T
    last = gappy.to_series().groupby(["sample", "feature"]).ffill().to_xarray()
    assert gappy.isel(time=0).isnull().any() and gappy.isel(time=-1).isnull().any()
    by_hand = {
        "mean": gappy.fillna(gappy.mean("time")),
        "last": held_to_the_ends(last),
        "linear": held_to_the_ends(gappy.interpolate_na("time")),
        "KNNImputer": stacked.copy(data=KNNImputer(n_neighbors=3).fit_transform(stacked)).unstack(),
    }
    scenario = {"given": lambda data, rng: like(kind, HIDDEN.injected)}
    result = CONTAINERS[kind].tsgap.benchmark(["mean", "last", "linear", knn], scenario, repeats=1)
    for name, fill in by_hand.items():
        assert_allclose(result.scores.mae.sel(imputer=name).squeeze(), HIDDEN.score(fill).mae)
    assert not hasattr(knn, "n_features_in_") and (result.seconds > 0).all()


def test_baselines_take_angles_the_short_way():
    wind = pd.Series(np.arange(0.0, 7000, 7) % 360, name="wind_dir")
    result = wind.tsgap.benchmark(
        ["linear"], [POINTS], where=wind.index.to_series().between(1, 998)
    )
    assert result.scores.mae.max() < 1e-9


def test_transformers_see_drivers_stations_and_their_own_scale():
    twins = pd.DataFrame(
        {"a": DA[0, :, 0].fillna(0), "b": 1000 * DA[0, :, 0].fillna(0), "empty": np.nan}
    )
    imputers = {"knn": make_pipeline(StandardScaler(), KNNImputer()), "mean": SimpleImputer()}
    stations = xr.DataArray(twins.to_numpy(), dims=["time", "station"])
    for data, options in (twins, {"target": "a"}), (stations, {"where": stations.station == 0}):
        mae = data.tsgap.benchmark(imputers, [POINTS], seed=0, **options).scores.mae
        assert mae[0].mean() < 0.2 * mae[1].mean()


def test_sweeps_folds_and_functions_side_by_side():
    scenarios = {
        "blocks": {"mechanism": "mcar", "missing_rate": [0.1, 0.4], "pattern": "block"},
        "folds": {"folds": 4, "pattern": "block"},
        "mine": lambda data, rng: data.copy(data=rng.random(data.shape) < 0.1),
    }
    result = DA.tsgap.benchmark(["mean", "linear"], scenarios, repeats=3, seed=0, by="sample")
    n = result.scores.n.sel(imputer="mean").sum(["feature", "sample"])
    assert n["scenario"].values.tolist() == ["blocks 0.1", "blocks 0.4", "folds", "mine"]
    assert n[1].values.tolist() == [round(0.4 * int(DA.count()))] * 3 + [0]
    assert n[2].sum() == DA.count() and len(set(n[3, :3].values)) > 1
    assert result.ranking().index.names == ["scenario", "feature", "sample", "imputer"]
    pooled = result.ranking("r2", pool=["feature", "scenario"])
    assert pooled.index.tolist() == ["linear", "mean"] and pooled["lower"].iloc[1] > 0
    assert len(result.ranking(pool="feature", sample=DA["sample"].item(0))) == 8

    squares = ((DA - DA.mean("time")) ** 2).sum(["sample", "time"])
    within = (squares / (DA.count("time") - 1).sum("sample")) ** 0.5
    table, scaled = result.table("mae"), result.totals.mae / within
    by_repeat = scaled.sel(imputer="mean", scenario="mine").mean("feature")[:3]
    assert table.loc["mean", "mine"] == f"{by_repeat.mean():.3f} ± {by_repeat.std(ddof=1):.3f}"
    assert "blocks 0.4" in table.to_latex()
    line = result.plot_rates("mae", plt.subplots()[1], feature="a").lines[0]
    expected = result.totals.mae.sel(feature="a", imputer="mean")[:2].mean("repeat")
    assert_allclose(line.get_xydata().T, [[0.1, 0.4], expected])
    plt.close("all")


@pytest.mark.parametrize("metric", ["mae", "mse", "bias", "correlation", "p95"])
def test_pooled_ranks_do_not_depend_on_units(metric):
    metrics = {"mae": "mae", "p95": lambda truth, fill: np.quantile(abs(fill - truth), 0.95)}
    results = (
        (DA * [1, scale]).tsgap.benchmark(
            ["mean", "last", "linear"], [POINTS], seed=0, metrics=metrics
        )
        for scale in (1, 1e4)
    )
    pd.testing.assert_frame_equal(*(result.ranking(metric, pool="feature") for result in results))


def test_each_metric_ranks_in_its_own_direction():
    imputers = {"near": lambda x: DA + 0.1, "low": lambda x: DA - 1, "reversed": lambda x: 2 - DA}
    metrics = {"mae": "mae", "hits": lambda truth, fill: np.mean(abs(truth - fill) < 0.5)}
    result = DA.tsgap.benchmark(imputers, [POINTS], metrics=metrics, seed=0)
    for metric, ideal in ("mae", None), ("bias", None), ("r2", None), ("hits", np.inf):
        assert result.ranking(metric, ideal=ideal, feature="a").index[0][-1] == "near"
    with pytest.raises(ValueError, match="cannot be pooled over features"):
        result.ranking("hits", pool="feature")


@pytest.mark.parametrize("pool", [None, ["feature", "scenario"]])
def test_equal_imputers_rarely_show_a_loser(pool):
    rng, data = np.random.default_rng(0), pd.Series(np.zeros(100))
    imputers = {i: lambda x: x.fillna(0).to_numpy() + rng.normal(size=100) for i in range(8)}
    scenarios = dict.fromkeys(range(120), POINTS)
    result = data.tsgap.benchmark(imputers, scenarios, seed=0, progress=False)
    if pool is None:
        losers = (result.ranking()["lower"] > 0).groupby("scenario").any()
    else:
        rankings = (result.ranking(pool=pool, scenario=[i, i + 1]) for i in range(0, 120, 2))
        losers = [(ranking["lower"] > 0).any() for ranking in rankings]
    assert np.mean(losers) <= 0.05


@pytest.mark.parametrize("kind", ["array", "lazy", "dataset", "table", "tree"])
def test_statistics_cover_the_same_cells_as_the_truth(kind):
    scenario = {"given": lambda data, rng: like(kind, HIDDEN.injected)}
    total = {
        "total": (lambda x: x.sum(["sample", "time"])) if kind != "table" else pd.DataFrame.sum
    }
    imputers = {"high": lambda x: like(kind, DA.fillna(50) + 1), "lazy": lambda x: x}
    result = CONTAINERS[kind].tsgap.benchmark(imputers, scenario, repeats=1, statistics=total)
    found = result.statistics["total"].squeeze()
    assert_allclose(found[0], HIDDEN.injected.sum(["sample", "time"]))
    assert_allclose(
        found[1], (HIDDEN.data.mean("time") - DA).where(HIDDEN.injected).sum(["sample", "time"])
    )
    assert len(result.ranking("total")) == 4


def test_the_winner_by_rmse_invents_wet_days(real_data):
    rain = xr.load_dataset(real_data / "series" / "ahccd_1950-2013_noleap.nc").pr.sel(
        location="Vancouver"
    )
    statistics = {"wet": lambda x: (x > 1).sum() / 64}
    result = rain.tsgap.benchmark(
        ["linear", "last", "mean"], [POINTS], statistics=statistics, seed=0
    )
    assert result.ranking("rmse").index[0][-1] != "last" == result.ranking("wet").index[0][-1]


def test_ensembles_and_single_fills_compete_by_crps():
    imputers = {
        "many": lambda x: DA + xr.DataArray([-1, 0, 1], dims="member"),
        "one": lambda x: DA + 1,
    }
    scores = DA.tsgap.benchmark(imputers, [POINTS], ensemble="member", repeats=1).scores
    assert_allclose(scores.crps.mean("feature").squeeze(), [2 / 3 - 4 / 9, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"imputers": ["lineal"]}, "Did you mean 'linear'"),
        ({"imputers": [KNNImputer]}, "an instance"),
        ({"scenarios": [POINTS | {"folds": 3}]}, "folds in their place"),
        ({"scenarios": [POINTS | {"missing_rate": [0.1, 0.1]}]}, "different rates"),
        ({"statistics": {"x": lambda x: "text"}}, "must return numbers"),
        ({"metrics": ["rmes"]}, "Did you mean 'rmse'"),
        ({"by": "sampel"}, "Did you mean 'sample'"),
        ({"executor": 4}, "ProcessPoolExecutor"),
    ],
)
def test_slips(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        DA.tsgap.benchmark(**{"imputers": [pytest.fail], "scenarios": [POINTS]} | options)


WAVES = pd.DataFrame(np.exp(np.sin(np.arange(600)[:, None] / 9 + [0, 0.3])), columns=["u", "v"])
FIFTH = {"points": {"mechanism": "mcar", "missing_rate": 0.2}}


def test_a_metric_of_the_callers_ranks_in_its_own_direction():
    metrics = {
        "skill": lambda truth, fill: 1 - ((fill - truth) ** 2).mean() / truth.var(),
        "offset": lambda truth, fill: (fill - truth).mean(),
    }
    imputers = {"low": lambda x: x.fillna(-5), "linear": "linear", "high": lambda x: x.fillna(9)}
    result = WAVES.tsgap.benchmark(imputers, FIFTH, metrics=metrics, seed=0)
    for name in metrics:
        assert result.ranking(name, pool=["feature", "scenario"]).index[0] == "linear"


def test_pooled_coverage_is_still_coverage():
    data = WAVES.rename_axis("time").to_xarray()
    result = data.tsgap.benchmark(["mean"], FIFTH, ensemble="member", seed=0)
    assert result.ranking("coverage", pool="feature")["coverage"].item() == 0


def test_the_errors_of_a_statistic_do_not_cancel_and_its_failure_keeps_the_scores():
    shifts = iter([1, -1] * 2)
    imputers = {
        "wild": lambda x: x.fillna(WAVES + next(shifts)),
        "close": lambda x: x.fillna(WAVES + 0.1),
    }
    statistics = {"total": lambda x: x["u"].sum(), "bad": lambda x: 1 / x.equals(WAVES)}
    with pytest.warns(UserWarning, match="in the statistic 'bad'"):
        result = WAVES.tsgap.benchmark(imputers, FIFTH, statistics=statistics, repeats=4, seed=0)
    assert result.ranking("total", pool="scenario").index[0] == "close"
    assert result.truths["total"] == WAVES["u"].sum()
    assert result.scores["mae"].notnull().all()


def test_a_pipeline_with_a_bent_scale_is_scored_in_the_units_of_the_data():
    bent = make_pipeline(PowerTransformer(), KNNImputer())
    result = (WAVES + 10).tsgap.benchmark({"bent": bent, "plain": KNNImputer()}, FIFTH, seed=0)
    errors = result.scores["mae"].mean(["scenario", "repeat", "feature"])
    assert errors.sel(imputer="bent") < 1.2 * errors.sel(imputer="plain")


def test_a_scale_that_cannot_be_undone_is_a_failure_and_a_denoiser_is_not():
    imputers = {
        "flat": make_pipeline(KNNImputer(), FunctionTransformer(np.zeros_like)),
        "rolling": make_pipeline(KNNImputer(), FunctionTransformer(lambda x: np.roll(x, 1, 0))),
    }
    with pytest.warns(UserWarning, match="cannot be undone"):
        result = (WAVES + 100).tsgap.benchmark(imputers, FIFTH, repeats=2, seed=0)
    assert set(result.errors.imputer) == {"flat"}
    assert result.scores["mae"].sel(imputer="rolling").max() < 1


def test_folds_count_by_their_cells():
    walk = pd.Series(np.random.default_rng(0).normal(size=300).cumsum(), name="y")
    folds = {"folds": 5, "pattern": "block", "block_len": (5, 60)}
    result = walk.tsgap.benchmark(["linear"], {"f": folds}, seed=0)
    overall = result.scores["mae"].weighted(result.scores["n"]).mean().item()
    assert result.ranking("mae")["mae"].item() == pytest.approx(overall)
    assert result.scores["mae"].mean().item() != pytest.approx(overall, rel=0.01)


@pytest.mark.parametrize("metric", ["rmse", "r2", "correlation", "mre", "bias"])
def test_the_ranking_of_folds_gives_the_score_of_all_cells(metric):
    rng = np.random.default_rng(0)
    rain = DA.copy(data=rng.gamma(0.1, 5, DA.shape))
    fill = rain * rng.random(DA.shape) + 0.1
    scoring = {"by": "sample", "weights": DA.copy(data=rng.random(DA.shape))}
    folds = {"folds": 6, "pattern": "block", "block_len": (5, 60)}
    result = rain.tsgap.benchmark({"mine": lambda x: fill}, [folds, POINTS], seed=0, **scoring)
    whole = rain.tsgap.remove(rain.notnull()).score(fill, metrics=metric, **scoring)
    assert_allclose(result.ranking(metric)[metric].iloc[:6], whole[metric].values.ravel())


def test_pooled_errors_of_directions_do_not_depend_on_north():
    turns, other = np.random.default_rng(0).normal(size=(2, 2000))
    found = []
    for prevailing in 180, 0:
        df = pd.DataFrame({"wind_dir": (prevailing + 20 * turns) % 360, "temp": other})
        result = df.tsgap.benchmark(["mean"], [POINTS], seed=0)
        assert_allclose(result.spread, [20 * turns.std(), other.std()], rtol=0.01)
        found.append(result.ranking(pool="feature")["rmse"].item())
    assert found[0] == pytest.approx(found[1])
