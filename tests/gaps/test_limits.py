"""Past a limit, a call is refused before it allocates."""

import subprocess
import sys
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from xr_tsgap import _limits as limits

MB = 10**6
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory accounts")


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes the files that stand for /proc/self and /sys/fs/cgroup."""
    monkeypatch.setattr(limits, "_PROCESS", tmp_path / "self")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path / "groups")

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def version_2(folder, limit, used=0, cached=0):
    stats = f"anon {used - cached}\nactive_file {cached // 2}\ninactive_file {cached // 2}"
    files = {"max": limit, "current": used, "stat": stats}
    return {f"groups/{folder}/memory.{name}": text for name, text in files.items()}


def version_1(folder, limit, used=0, cached=0):
    stats = f"inactive_file 0\ntotal_active_file 0\ntotal_inactive_file {cached}"
    files = {"limit_in_bytes": limit, "usage_in_bytes": used, "stat": stats}
    return {f"groups/memory/{folder}/memory.{name}": text for name, text in files.items()}


@on_linux
@pytest.mark.parametrize(
    ("membership", "files", "left"),
    [
        ("0::/", version_2("", 500 * MB, 300 * MB, 100 * MB), 300 * MB),
        ("0::/job/step", version_2("job/step", "max") | version_2("job", 400 * MB, MB), 399 * MB),
        ("0::/a:b", version_2("a:b", 200 * MB) | version_2("", 400 * MB), 200 * MB),
        ("0::/", version_2("", 100 * MB, 101 * MB), 0),
        ("0::/", {"groups/memory.max": 100 * MB}, 100 * MB),
        ("5:cpu,cpuacct:/x\n4:memory:/job\n0::/", version_1("job", 500 * MB, 9 * MB, MB), 492 * MB),
        ("4:memory:/docker/name-on-the-host", version_1("", 500 * MB), 500 * MB),
    ],
)
def test_a_containers_limit_counts_less_what_it_holds(system, membership, files, left):
    system({"self/cgroup": membership} | files)
    assert limits.memory_limit() == left


@on_linux
@pytest.mark.parametrize(
    "files",
    [
        {"self/cgroup": "0::/"} | version_2("", "max"),
        {"self/cgroup": "4:memory:/"} | version_1("", 2**63 - 4096),
        {"self/cgroup": "0::/ours"} | version_2("theirs", MB),
        {"self/cgroup": "nonsense", "self/statm": "nonsense"},
    ],
)
def test_without_a_limit_the_machine_decides(system, files):
    unlimited = limits.memory_limit()
    system(files)
    assert limits.memory_limit() == unlimited


@contextmanager
def refused(error, words, most_bytes=30 * MB):
    tracemalloc.start()
    try:
        with pytest.raises(error, match=words):
            yield
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()


def noise(**sizes):
    return xr.DataArray(np.random.default_rng(0).random(tuple(sizes.values())), dims=list(sizes))


def own_groups(da):
    return [da.copy(data=np.arange(da.size)).rename(name) for name in "ab"]


def test_too_many_features():
    wide = noise(time=5, feature=20_000)
    for data in wide, pd.DataFrame(wide.values):
        with refused(ValueError, "20,000 features .* target="):
            data.tsgap.describe()
        with refused(ValueError, "400,000,000 pairs .* driver="):
            data.tsgap.diagnose()


def test_too_many_lazy_runs():
    lazy = noise(time=1000).chunk(time=500).rename("x")
    for data in lazy, lazy.to_dataset(), xr.DataTree.from_dict({"site": lazy.to_dataset()}):
        with refused(ValueError, "100,000 runs on dask arrays"):
            data.tsgap.simulate("mcar", 0.2, repeats=100_000)
    with refused(ValueError, "2,000,000 runs times chunks"):
        lazy.chunk(time=1).tsgap.folds(2000)


@on_linux
def test_refusals_in_a_small_container(system):
    series = noise(time=1000)
    runs = series.tsgap.simulate("mcar", 0.2, repeats=20, seed=0)
    system({"self/cgroup": "0::/"} | version_2("", 300 * MB))
    with refused(MemoryError, "fewer runs"):
        runs.score(runs.data, by=own_groups(series))
    with refused(MemoryError, "fewer runs"):
        scenarios = [{"mechanism": "mcar", "missing_rate": 0.2}]
        series.tsgap.benchmark(["mean"], scenarios, by=own_groups(series), progress=False)
    with refused(MemoryError, "larger chunks"):
        series.chunk(time=10).tsgap.simulate("mcar", 0.2, repeats=1000)
    wide = xr.DataArray(np.broadcast_to(1.0, (100, 10**5)), dims=["feature", "time"])
    with refused(MemoryError, "driver="):
        wide.tsgap.diagnose()


UNDER_A_CAP = """
import resource, numpy as np, xarray as xr, xr_tsgap
series = xr.DataArray(np.arange(4358.0), dims="time")
sim = series.tsgap.simulate("mcar", 0.2, seed=0, na_values=[])
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 3 * 10**9, resource.RLIM_INFINITY))
untouched = np.empty(2 * 10**9, np.uint8)
sim.score(sim.data, by=[series.rename("a"), series.rename("b")])
"""


@on_linux
def test_a_cap_counts_less_what_the_process_holds():
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True)
    assert "MemoryError: This needs about 2.7 GB, and only 1.0 GB" in done.stderr
