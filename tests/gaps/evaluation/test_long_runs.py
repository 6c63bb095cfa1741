"""Executors, checkpoints and saved results."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from sklearn.impute import KNNImputer

import xr_tsgap
from tests.gaps.oracles import ar1
from xr_tsgap.gaps.studies.fingerprints import fingerprint

DA = ar1(2, 90, 2, nan=0.05).assign_attrs(units="K")
SCENARIOS = {
    "blocks": {"mechanism": "mcar", "missing_rate": [0.1, 0.3], "pattern": "block"},
    ("folds", 3): {"folds": 3},
    "mine": lambda data, rng: data.copy(data=rng.random(data.shape) < 0.2),
}
IMPUTERS = {"linear": "linear", 2: KNNImputer(), "zero": lambda x: x.fillna(0)}
OPTIONS = {"repeats": 2, "seed": 0, "by": ["gap_length", "time.day"], "progress": False}
OPTIONS["statistics"] = {"total": lambda x: x.sum("time"), "peak": lambda x: float(x.max())}


def study(data=DA, imputers=IMPUTERS, scenarios=SCENARIOS, **options):
    return data.tsgap.benchmark(imputers, scenarios, **OPTIONS | options)


@pytest.fixture(scope="module")
def in_series():
    return study()


def assert_same(one, other):
    xr.testing.assert_identical(one.scores, other.scores)
    for name in one.statistics:
        xr.testing.assert_identical(one.statistics[name], other.statistics[name])
    pd.testing.assert_frame_equal(one.ranking(pool="feature"), other.ranking(pool="feature"))
    assert one.recipes == other.recipes and one.errors.equals(other.errors)


@pytest.mark.parametrize(
    "start",
    [
        lambda: ThreadPoolExecutor(3),
        lambda: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")),
        lambda: Client(processes=False, n_workers=2, dashboard_address=None),
    ],
    ids=["threads", "processes", "dask"],
)
def test_an_executor_changes_nothing(start, in_series):
    with start() as executor:
        assert_same(study(executor=executor), in_series)


def zero_that_dies(calls):
    def zero(x):
        calls.append(None)
        return os._exit(1) if len(calls) == 100 else x.fillna(0)

    return zero


def dying_study(folder):
    study(imputers=IMPUTERS | {"zero": zero_that_dies([None] * 96)}, checkpoint=folder)


def filling_with(value):
    return lambda x: x.fillna(value)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda x: x.fillna(0), lambda x: x.fillna(9)),
        (filling_with(0), filling_with(9)),
        (KNNImputer(n_neighbors=np.int64(1)), KNNImputer(n_neighbors=np.int64(9))),
    ],
)
def test_an_edited_imputer_is_run_again(tmp_path, first, second):
    study(imputers={"mine": first}, checkpoint=tmp_path)
    edited = {"imputers": {"mine": second}}
    assert_same(study(**edited, checkpoint=tmp_path), study(**edited))


def test_a_killed_study_does_only_what_is_missing(tmp_path, in_series):
    process = multiprocessing.get_context("spawn").Process(target=dying_study, args=[tmp_path])
    process.start()
    process.join(120)
    assert process.exitcode == 1
    calls = []
    counted = IMPUTERS | {"zero": zero_that_dies(calls)}
    assert_same(study(imputers=counted, checkpoint=tmp_path, seed=None), in_series)
    assert len(calls) == 9 - 3
    assert_same(study(imputers=counted, checkpoint=tmp_path), in_series)
    assert len(calls) == 9 - 3

    changed = {2: KNNImputer(n_neighbors=1)}
    assert_same(study(imputers=changed, checkpoint=tmp_path), study(imputers=changed))


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"data": DA + 1e-9}, "data"),
        ({"data": DA.assign_coords(sample=["x", "y"])}, "data"),
        ({"data": DA.assign_attrs(standard_name="wind_from_direction")}, "data"),
        ({"seed": 1}, "seed"),
        ({"scenarios": {"mine": lambda data, rng: data > 0}}, "scenarios"),
        ({"by": None}, "scores"),
        ({"statistics": {"total": lambda x: x.mean("time")}}, "statistics"),
    ],
)
def test_a_checkpoint_of_another_study_is_refused(tmp_path, change, what):
    small = {"imputers": ["mean"], "scenarios": {"mine": SCENARIOS["mine"]}, "checkpoint": tmp_path}
    study(**small)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=f"other {what}"):
        study(**small | change)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_result_comes_back_whole(tmp_path):
    table = DA.to_dataset("feature").to_dataframe().rename(columns={"a": ("a", "µ/m"), "b": 7})
    bands = pd.cut(np.arange(len(table)), 2)
    options = {
        "by": pd.Series(bands, table.index, name="a band"),
        "statistics": {"sum": pd.DataFrame.sum},
    }
    with pytest.warns(UserWarning, match="failed"):
        result = study(
            table,
            {"mean": "mean", "broken": lambda x: 1 / 0},
            {1.5: SCENARIOS["blocks"]},
            **options,
        )
    result.save(path := tmp_path / "result.nc")
    loaded = xr_tsgap.load_comparison(path)
    assert_same(loaded, result)
    assert loaded.seconds.identical(result.seconds) and repr(loaded) == repr(result)
    assert table.tsgap.replay(loaded.recipes[(1.5, 0.3), 1]).rate == pytest.approx(0.3, abs=0.01)

    stored = xr.load_dataset(path)
    assert stored["rmse"].shape == result.scores["rmse"].shape
    stored.assign_attrs(tsgap_comparison_version=2).to_netcdf(path)
    with pytest.raises(ValueError, match="Upgrade"):
        xr_tsgap.load_comparison(path)


def test_a_lazy_import_does_not_change_an_imputers_fingerprint():
    fill = defined("lazy from colorsys import ONE_THIRD\ndef fill(x): return x + ONE_THIRD")
    before = fingerprint(fill)
    fill(1)
    assert fingerprint(fill) == before


def defined(source):
    module = {"__name__": "imputers"}
    exec(source, module)
    return module["fill"]


@pytest.mark.parametrize(
    "edit",
    [
        ("x[:10]", "x[:400]"),
        ("x[::2, 1]", "x[::3, 1]"),
        ("x + 1", "x + 2"),
        ("x + 1", "x - 1"),
        ("x.f(a=1)", "x.f(b=1)"),
        ("x in {1, 2}", "x in {1, 3}"),
        ("[a + 1 for a in x]", "[a + 2 for a in x]"),
        ("f'{x:.1f}'", "f'{x:.2f}'"),
    ],
)
def test_any_edit_changes_an_imputers_fingerprint(edit):
    before, after = (fingerprint(defined(f"def fill(x): return {own}")) for own in edit)
    assert before != after


def test_a_checkpoint_takes_an_imputer_whose_optional_import_is_absent(tmp_path):
    fill = defined(
        "lazy import not_installed\ndef fill(x): return not_installed if x is None else x.fillna(0)"
    )
    points = {"mechanism": "mcar", "missing_rate": 0.2}
    result = pd.Series(np.ones(50)).tsgap.benchmark([fill], points, checkpoint=tmp_path / "run")
    assert (result.scores["mae"] == 1).all()


@pytest.mark.parametrize(
    "source",
    [
        "CONFIG = {'window': N}\ndef fill(x): return x + CONFIG['window']",
        "LAGS = [1, N]\ndef fill(x): return x.apply(lambda own: own + LAGS[1])",
        "import numpy\nNORMAL = numpy.full(5000, N)\ndef fill(x): return x + NORMAL",
        "import pandas\nSPAN = pandas.Timedelta(hours=N)\ndef fill(x): return x + SPAN",
        "class F:\n def __call__(self, x): return x + self.by\nfill = F()\nfill.by = N",
        "class F:\n def by(self): return N\n def __call__(self, x): return self.by()\nfill = F()",
        "C = {'by': N}\ndef fill(x): C[len(x)] = x + C['by']",
        "import functools\n@functools.cache\ndef by(): return N\ndef fill(x): return by()",
        "class F:\n def __call__(self, x): self.m = self.m + x\nfill = F()\nfill.m = N",
        "from sklearn.compose import ColumnTransformer as C\nM = C([('a', 'passthrough', [N])])\n"
        "def fill(x): M.fit_transform(x)",
        "from functools import *\ndef f(x, by): x\nfill = update_wrapper(partial(f, by=N), f)",
        "class Config: by = N\ndef fill(x): return x + Config.by",
        "from scipy.interpolate import CubicSpline as C\nfill = C([0, 1, 2], [0, N, 0])",
        "from sklearn.impute import SimpleImputer as S\nM = S().fit([[N]])\ndef fill(x): M",
        "from sklearn.preprocessing import FunctionTransformer as F\nfill = F(kw_args={'a': N})",
    ],
)
def test_a_setting_counts_wherever_it_is_kept(source):
    one, again, other = (fingerprint(defined(f"N = {n}\n{source}")) for n in (5, 5, 101))
    assert one == again != other


@pytest.mark.parametrize(
    "source",
    [
        "CACHE = {}\ndef fill(x): CACHE[len(x)] = x",
        "class F:\n def __call__(self, x): self.mean_ = x\nfill = F()",
        "import numpy\nRNG = numpy.random.default_rng()\ndef fill(x): return RNG.random()",
        "import pandas\nNEAR = pandas.Series([[1], [0, 2]])\ndef fill(x): return NEAR",
        "import numpy\nROWS = numpy.zeros(3, 'i1, f8')\ndef fill(x): return ROWS",
        "A = [{} for _ in range(30)]\nfor a in A: a.update(enumerate(A))\ndef fill(x): return A",
        "from sklearn import impute, pipeline\nP = pipeline.make_pipeline(impute.KNNImputer())\n"
        "def fill(x): return P.fit_transform(x)",
    ],
)
def test_running_an_imputer_leaves_its_fingerprint(source):
    fill = defined(source)
    before = fingerprint(fill)
    fill([[1.0], [2.0]])
    assert fingerprint(fill) == before


def test_an_edit_of_the_callers_own_module_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    fill, found = defined("def fill(x):\n import my_settings\n return my_settings.BY"), []
    for by in 5, 5, 101:
        (tmp_path / "my_settings.py").write_text(f"BY = {by}")
        found.append(fingerprint(fill))
    assert found[0] == found[1] != found[2]
