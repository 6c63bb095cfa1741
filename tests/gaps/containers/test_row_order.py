"""Neither the order of a table's rows nor the way pandas holds it changes a result."""

import numpy as np
import pandas as pd
import pytest

import xr_tsgap  # noqa: F401
from xr_tsgap.gaps.kernels.ordering import sort_rows

CLOCKS = {
    "even": lambda rng, n: rng.permutation(n),
    "random": lambda rng, n: rng.random(n),
    "bursts": lambda rng, n: rng.permutation(n) + 10**12 * rng.integers(0, 2, n),
    "all of int64": lambda rng, n: rng.integers(-(2**63), 2**63 - 1, n),
    "one float apart": lambda rng, n: 2**62 + rng.permutation(n),
    "infinite": lambda rng, n: np.append(rng.random(n - 1), np.inf),
    "tiny": lambda rng, n: rng.permutation(n) * 5e-324,
}


@pytest.mark.parametrize("kind", CLOCKS)
@pytest.mark.parametrize(("n_rows", "n_series"), [(9, 1), (3000, 1), (3000, 900), (400_000, 7)])
def test_rows_are_sorted_however_their_times_are_spread(kind, n_rows, n_series, monkeypatch):
    monkeypatch.setenv("XR_TSGAP_THREADS", "3")
    rng = np.random.default_rng(0)
    series, clock = rng.permutation(n_rows) % n_series, CLOCKS[kind](rng, n_rows)
    order, ordered = sort_rows(series, clock, np.append(0, np.bincount(series).cumsum()))
    assert (order == np.lexsort((clock, series))).all() and (ordered == clock[order]).all()


def test_threads_number_text_keys_alike(monkeypatch):
    pytest.importorskip("pyarrow")
    rng, n_rows = np.random.default_rng(0), 400_000
    names = np.array(["z", "m", "a", "k"])[np.arange(n_rows) * 4 // n_rows]
    table = pd.DataFrame({"site": names, "time": rng.permutation(n_rows), "x": rng.random(n_rows)})
    table = table.astype({"site": "string[pyarrow]"})
    table.loc[[5, n_rows - 5], ["site", "x"]] = None
    found = []
    for threads in "12":
        monkeypatch.setenv("XR_TSGAP_THREADS", threads)
        sim = table.tsgap.simulate("mcar", 0.2, pattern="block", sample="site", seed=0)
        found.append((sim.data, sim.data.tsgap.gaps(sample="site")))
    for first, second in zip(*found, strict=True):
        pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_one_block_gives_what_separate_columns_give(dtype, shuffle):
    rng = np.random.default_rng(0)
    times = rng.permutation(200) if shuffle else np.arange(200)
    block = pd.DataFrame(rng.random((200, 4)).astype(dtype), times, list("abcd"))
    apart = pd.concat([block[name].copy() for name in block], axis=1).assign(note="text")
    before = block.copy()
    first, second = (one.tsgap.simulate("mar", 0.3, driver="b", seed=0) for one in (block, apart))
    for part in "data", "mask", "injected":
        pd.testing.assert_frame_equal(getattr(first, part), getattr(second, part)[list("abcd")])
    first.data.iloc[:] = 0
    pd.testing.assert_frame_equal(block, before)
