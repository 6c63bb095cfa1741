"""The import is light, and calls work from threads, child processes and read-only installs."""

import multiprocessing
import subprocess
import sys
import textwrap
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest

from xr_tsgap import simulate_missingness

VALUES = np.random.default_rng(0).normal(size=(50, 2000, 5))
CALL = partial(simulate_missingness, VALUES, "mnar", 0.2, pattern="markov")


def python(program):
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def test_the_import_loads_nothing_heavy():
    loaded = python("import sys, xr_tsgap; print(*sys.modules)").split()
    assert not {"numba", "dask", "matplotlib", "scipy.stats", "scipy.signal"} & set(loaded)


def test_simulating_and_fitting_load_no_extra():
    program = """
        import sys, pandas as pd, xr_tsgap
        pd.Series([1.0, 2.0]).tsgap.simulate("mcar", 0.5)
        pd.DataFrame({"a": [0, 1]}).ks.fit_blim(xr_tsgap.ks.space_from_prerequisites(["a"], []))
        print(*sys.modules)
    """
    assert not {"distributed", "matplotlib", "sklearn"} & set(python(program).split())


def test_accessors_do_not_break_introspection():
    assert {"ks", "tsgap"} <= set(dir(pd.DataFrame({"text": ["a"]})))


@pytest.mark.parametrize("start", ["threads", *multiprocessing.get_all_start_methods()])
@pytest.mark.filterwarnings("ignore:This process.*is multi-threaded")
def test_workers_give_the_same_masks(start):
    expected = [CALL(seed)[1] for seed in range(4)]
    if start == "threads":
        pool = ThreadPoolExecutor(4)
    else:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context(start))
    with pool:
        np.testing.assert_array_equal([mask for _, mask in pool.map(CALL, range(4))], expected)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pip install matplotlib.*\[plot\]"):
        pd.Series([1.0, 2.0]).tsgap.simulate("mcar", 0.5).plot()


STUDY = """
    lazy import statistics
    import sys
    from concurrent.futures import ProcessPoolExecutor
    import pandas as pd, xr_tsgap

    def fill(data):
        return data.fillna(statistics.fmean([3]))

    if __name__ == "__main__":
        points = dict(mechanism="mcar", missing_rate=0.2)
        with ProcessPoolExecutor(1) as pool:
            try:
                result = pd.Series([1.0] * 50).tsgap.benchmark([fill], points, executor=pool)
                print(float(result.scores.mae.mean()))
            except TypeError as error:
                print(error)
"""


def test_a_script_with_lazy_imports_can_use_a_process_pool(tmp_path):
    (tmp_path / "study.py").write_text(textwrap.dedent(STUDY), "utf-8")
    done = subprocess.run([sys.executable, tmp_path / "study.py"], capture_output=True, text=True)
    assert done.stdout.strip() == "2.0", done.stderr


def test_a_function_that_workers_cannot_find_gets_advice():
    assert "Define its functions at the top" in python(STUDY)


def test_signatures_need_no_matplotlib():
    program = """
        import inspect, sys, xr_tsgap
        sys.modules["matplotlib"] = None
        for module in xr_tsgap, xr_tsgap.ks:
            for name in module.__all__:
                if inspect.isclass(kind := getattr(module, name)):
                    for _, method in inspect.getmembers(kind, inspect.isfunction):
                        inspect.signature(method)
        print("ax" in inspect.signature(xr_tsgap.Simulation.plot).parameters)
    """
    assert python(program) == "True"
