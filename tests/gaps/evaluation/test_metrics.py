import numpy as np
import pandas as pd
import pytest
import scores
import xarray as xr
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
    low, high = DRAWS.fillna(0).quantile([0.05, 0.95], "member")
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
