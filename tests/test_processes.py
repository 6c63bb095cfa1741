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
