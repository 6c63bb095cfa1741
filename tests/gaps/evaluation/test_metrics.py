import numpy as np
import pandas as pd
import pytest
import scores
import xarray as xr
from scipy import stats
from sklearn import metrics as oracle

from tests.gaps.oracles import ar1

DA = ar1(3, 200, 2, nan=0.1).assign_attrs(units="K")
SIM = DA.tsgap.simulate("mcar", 0.3, seed=0)
NOISE = xr.DataArray(
    np.random.default_rng(1).normal(size=(9, *DA.shape)), dims=["member", *DA.dims]
)
DRAWS = DA + NOISE + 0.5


@pytest.mark.parametrize("data", [DA, DA.chunk(time=70, sample=2)], ids=["memory", "lazy"])
def test_further_metrics_equal_their_oracles(data):
    sim, fill = data.tsgap.replay(SIM.recipe), DRAWS[..., 0]
    named = {name: name for name in ("mse", "mre", "r2")}
    found = sim.score(fill, metrics=named | {"worst": lambda truth, fill: abs(fill - truth).max()})
    assert bool(found.chunks) == bool(data.chunks)
    truth, ours = (own[..., 0].values[SIM.injected[..., 0]] for own in (DA, fill))
    expected = oracle.mean_squared_error(truth, ours), abs(ours - truth).sum() / abs(truth).sum()
    expected += oracle.r2_score(truth, ours), oracle.max_error(truth, ours)
    np.testing.assert_allclose(found.isel(feature=0).to_dataarray()[2:], expected)


@pytest.mark.parametrize("kind", ["memory", "lazy", "dataset", "table"])
def test_ensembles_equal_the_scores_package(kind):
    def convert(da):
        ds = da.to_dataset("feature")
        return {"memory": da, "lazy": da.chunk(time=70), "dataset": ds, "table": ds.to_dataframe()}[
            kind
        ]

    found = convert(DA).tsgap.remove(convert(SIM.injected)).score(convert(DRAWS), ensemble="member")
    truth = DA.where(SIM.injected)
    crps = scores.probability.crps_for_ensemble(DRAWS, truth, "member", preserve_dims=["feature"])
    half = stats.t.ppf(0.95, 8) * DRAWS.std("member", ddof=1) * (1 + 1 / 9) ** 0.5
    low, high = DRAWS.mean("member") - half, DRAWS.mean("member") + half
    covered = ((low <= truth) & (truth <= high)).where(SIM.injected).mean(["sample", "time"])
    np.testing.assert_allclose([found.crps, found.coverage], [crps, covered])
    np.testing.assert_allclose(found.mae, SIM.score(DRAWS.mean("member")).mae)


def test_ensembles_must_be_named_and_be_there():
    with pytest.raises(ValueError, match="ensemble="):
        SIM.score(DA, metrics="crps")
    with pytest.raises(ValueError, match="no dimension or index level 'draw'"):
        SIM.score(DRAWS, ensemble="draw")


def test_scores_carry_their_units():
    found = SIM.score(DA, metrics=["mae", "mse", "r2"])
    assert [found[name].attrs["units"] for name in ("mae", "mse", "r2")] == ["K", "(K)^2", "1"]
    ds = xr.Dataset(
        {
            "t": DA[..., 0].drop_vars("feature"),
            "p": DA[..., 1].drop_vars("feature").assign_attrs(units="hPa"),
        }
    )
    found = ds.tsgap.simulate("mcar", 0.3).score(ds)
    assert (
        found["units"]
        .to_series()
        .equals(pd.Series({"t": "K", "p": "hPa"}, dtype=found["units"].to_series().dtype))
    )


@pytest.mark.parametrize("count", [2, 5, 10, 18, 19, 50])
def test_a_calibrated_ensemble_of_any_size_covers_nine_in_ten(count):
    truth, *members = np.random.default_rng(0).normal(size=(1 + count, 20_000))
    sim = xr.DataArray(truth, dims="time").tsgap.simulate("mcar", 0.5, seed=0)
    found = sim.score(xr.DataArray(members, dims=["member", "time"]), ensemble="member")
    assert found.coverage == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("lazy", [False, True])
def test_metrics_with_a_threshold_rank_the_better_fill_first(lazy):
    metrics = {
        "hits": lambda truth, fill: (fill[truth > 284] > 284).mean(),
        "f1": lambda truth, fill: oracle.f1_score(truth > 284, fill > 284, zero_division=0),
        "misses": lambda truth, fill: (fill[truth > 284] <= 284).mean(),
        "slope": lambda truth, fill: np.cov(truth, fill)[0, 1] / truth.var(ddof=1),
        "lowest": lambda truth, fill: fill.min() - truth.min(),
        "spread": lambda truth, fill: fill.std() / truth.std(),
    }
    da = xr.DataArray(280 + 5 * np.sin(np.arange(2000) / 9), dims="time")
    result = (da.chunk(500) if lazy else da).tsgap.benchmark(
        {"mean": "mean", "linear": "linear", "wild": lambda x: 3 * da - 560},
        [{"mechanism": "mcar", "missing_rate": 0.2}],
        metrics=metrics,
        seed=0,
    )
    for name in metrics:
        ranks = result.ranking(name, pool="scenario")["rank"]
        assert ranks["linear"] < ranks["mean"]
        assert ranks["linear"] == 1 or name in ("hits", "misses")


def test_undecoded_data_is_scored_in_steps_of_its_scale():
    raw = xr.DataArray(np.arange(100, dtype="i2"), dims="time")
    raw.attrs = {"units": "K", "scale_factor": 0.01}
    sim = raw.tsgap.simulate("mcar", 0.2, seed=0)
    assert sim.score(sim.data.fillna(0)).rmse.attrs["units"] == "0.01 K"


@pytest.mark.parametrize(
    ("name", "most", "is_angle"),
    [("drct", 360, 1), ("MWD", 360, 1), ("DD", 360, 1), ("DD", 31, 0), ("DD", 370, 0)],
)
def test_the_archives_names_for_directions(name, most, is_angle):
    data = pd.Series(np.random.default_rng(0).uniform(0, most, 200), name=name)
    sim = data.tsgap.simulate("mcar", 0.3, seed=0)
    assert float(sim.score(data - 360).mae) == pytest.approx(0 if is_angle else 360, abs=1e-9)
