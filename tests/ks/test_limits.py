import inspect
import subprocess
import sys
import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from xr_tsgap import ks


def chain(n):
    return ks.space_from_prerequisites(range(n), pairwise(range(n)))


def qmatrix(n_rows, n_skills):
    table = pd.DataFrame(np.ones((n_rows, n_skills), bool))
    return lambda: ks.KnowledgeStructure.from_qmatrix(table)


def change():
    structure = ks.space_from_prerequisites(range(12), [])
    table = ks.simulate_blim(structure, 5, seed=0)
    return lambda: ks.fit_change(structure, table, table)


def groups():
    table = ks.simulate_blim(chain(3), 1001, seed=0)
    return lambda: ks.fit_blim(chain(3), table, groups=np.arange(1001))


@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        (lambda: qmatrix(10, 5000), "5,000 skills.*Merge skills"),
        (lambda: qmatrix(100_000, 8), "100,000 rows.*Split the items"),
        (lambda: lambda: chain(10_000), "the limit for 10,000 items.*ks.Course"),
        (lambda: lambda: ks.simulate_blim(chain(20), 10**8), "take fewer people"),
        (lambda: lambda: ks.BLIM(chain(20)).simulate_tests(10**9), "1000000000|1,000,000,000"),
        (change, "pairs of states.*Use fewer"),
        (groups, "1,001 groups.*clusters="),
    ],
)
def test_a_refusal_comes_before_the_memory_is_taken(prepare, message):
    call = prepare()
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_a_simulation_above_the_cap_says_what_to_do():
    program = (
        "import resource; from xr_tsgap import ks;"
        "structure = ks.space_from_prerequisites(range(3), []);"
        "resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9,) * 2);"
        "ks.simulate_blim(structure, 10**8)"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "Take fewer people at a time." in ended.stderr


def test_printing_a_fit_of_many_states_takes_little_memory():
    structure = ks.space_from_prerequisites(range(12), [])
    fit = ks.fit_blim(structure, ks.simulate_blim(structure, 50, seed=0), max_iter=10, tol=1)
    tracemalloc.start()
    try:
        assert "Call summary()" in repr(fit)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_signatures_show_no_option_that_is_refused():
    assert "pi_init" not in inspect.signature(ks.fit_slm).parameters
    shown = inspect.signature(ks.compare_treatments).parameters
    assert "pi_init" in shown and not {"missing", "method", "levels"} & set(shown)
