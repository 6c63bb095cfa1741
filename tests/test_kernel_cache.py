"""Compiled code is never stale, and a cache that cannot be written is no error."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import xr_tsgap

DRAW = """
    import numpy
    from xr_tsgap.gaps.kernels import dealing
    print(dealing.deal_uniformly(numpy.full(6, 1000), 3000, numpy.uint64(1)).tolist())
"""


@pytest.fixture
def install(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(xr_tsgap.__file__).parent, tmp_path / "xr_tsgap", ignore=ignored)
    return tmp_path


def python(folder, *parts):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    program = "\n".join(map(textwrap.dedent, parts))
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_changed_callee_in_another_file_is_compiled_anew(install):
    hits = "print(len(dealing._deal.stats.cache_hits))"
    first, cold = python(install, DRAW, hits)
    assert (cold, python(install, DRAW, hits)) == ("0", [first, "1"])

    streams = install / "xr_tsgap/gaps/kernels/streams.py"
    streams.write_text(streams.read_text("utf-8").replace("0x9E3779B9", "0x9E3779B8"), "utf-8")
    assert python(install, DRAW) != [first]


def test_without_a_writable_folder(install):
    refuse = """
        import tempfile
        def refuse(*args, **kwargs):
            raise PermissionError
        tempfile.TemporaryFile = refuse  # How numba tries each folder.
    """
    counts, path = python(install, refuse, DRAW, "print(dealing._deal.stats.cache_path)")
    assert (sum(eval(counts)), path) == (3000, "None")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_on_a_full_disk(install):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert sum(eval(python(install, full, DRAW)[0])) == 3000
    assert not list(install.rglob("*.nbc"))
