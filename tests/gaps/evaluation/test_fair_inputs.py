"""What a benchmark hands to imputers, and what it sets side by side."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tests.gaps.oracles import ar1

POINTS = {"mechanism": "mcar", "missing_rate": 0.2}
DS = ar1(2, 200, 3).to_dataset("feature")


def alike_columns():
    rng = np.random.default_rng(0)
    values = np.exp(rng.normal(size=(300, 1)) + 0.1 * rng.normal(size=(300, 3)))
    return pd.DataFrame(values, columns=list("abc"))


def test_a_table_compares_scenarios_on_the_features_that_all_mask():
    scenarios = {"mcar": POINTS, "mar": POINTS | {"mechanism": "mar", "driver": "c"}}
    result = DS.tsgap.benchmark(["linear"], scenarios, seed=0)
    table = result.table("mae")
    assert table.values.tolist() == result.table("mae", feature=["a", "b"]).values.tolist()
    assert table.columns.name.endswith("of 'a', 'b'")


def test_a_table_does_not_average_groups_of_unequal_size():
    result = DS["a"].tsgap.benchmark(["linear"], [POINTS], by=["sample", "gap_length"], seed=0)
    with pytest.raises(ValueError, match="one label of 'gap_length'"):
        result.table(sample=0)
    assert result.table(sample=0, gap_length=1).shape == result.table().shape == (1, 1)


@pytest.mark.parametrize("kind", ["attribute", "tree", "argument"])
def test_functions_see_declared_codes_as_nan(kind):
    clean = DS.where(DS["time"].dt.hour > 2)
    data, options, lowest = clean.fillna(-9999), {"na_values": [-9999]}, []
    if kind != "argument":
        data, options = data.map(lambda own: own.assign_attrs(missing_value=-9999)), {}

    def look(given, result):
        lowest.append(min(float(given[name].min()) for name in "abc"))
        return result

    result = (xr.DataTree(data) if kind == "tree" else data).tsgap.benchmark(
        {"perfect": lambda x: look(x, xr.DataTree(clean) if kind == "tree" else clean)},
        {"cold": lambda x, rng: look(x, x["a"] < -2), "points": POINTS},
        statistics={"mean": lambda x: x["a"].mean()},
        target="a",
        **options,
    )
    assert min(lowest) > -100 and result.errors.empty
    assert_allclose(result.truths["mean"], clean["a"].mean())
    assert_allclose(result.statistics["mean"], 0, atol=1e-12)


def test_a_pipeline_is_undone_beyond_the_observed_values():
    logs = FunctionTransformer(np.log1p, np.expm1, check_inverse=False)
    imputers = {
        "pipeline": make_pipeline(logs, IterativeImputer()),
        "by hand": lambda x: np.expm1(IterativeImputer().fit_transform(np.log1p(x.values))),
        "one way": make_pipeline(FunctionTransformer(np.log1p), IterativeImputer()),
    }
    high = {"high": lambda x, rng: x["a"] > x["a"].quantile(0.9)}
    with pytest.warns(UserWarning, match="cannot be undone"):
        result = alike_columns().tsgap.benchmark(imputers, high, target="a", repeats=1)
    assert_allclose(*result.scores["rmse"][:2])
    assert result.errors["imputer"].tolist() == ["one way"]


def test_columns_that_a_transformer_reorders_are_put_back():
    parts = make_column_transformer((FunctionTransformer(), [1, 2]), (SimpleImputer(), [0]))
    imputers = {"nested": make_pipeline(make_pipeline(parts)), "mean": "mean"}
    result = alike_columns().tsgap.benchmark(imputers, [POINTS], target="a", seed=0)
    assert_allclose(*result.scores["rmse"])


def test_a_statistic_may_be_a_table_of_pairs():
    df = alike_columns()
    result = df.tsgap.benchmark(["mean"], [POINTS], statistics={"corr": pd.DataFrame.corr}, seed=0)
    assert_allclose(result.truths["corr"], df.corr())


@pytest.mark.parametrize(("name", "scale"), [("shortwave_dir", 300), ("WD", 2000)])
@pytest.mark.parametrize("lazy", [False, True])
def test_values_that_only_sound_like_directions_are_no_angles(name, scale, lazy):
    da = xr.DataArray(np.linspace(0.7, 1, 100) * scale, dims="time", name=name)
    sim = (da.chunk(30) if lazy else da).tsgap.simulate(**POINTS, seed=0)
    assert_allclose(sim.score(sim.data.fillna(0)).mae, da.where(sim.injected).mean())


def test_a_sweep_can_be_selected():
    sweeps = {name: POINTS | {"missing_rate": [0.1, 0.3]} for name in "ab"}
    result = DS["a"].tsgap.benchmark(["mean"], sweeps, seed=0)
    assert result.table(sweep="b").equals(result.table().iloc[:, 2:])
