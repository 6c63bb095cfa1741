"""Settings for the tests and for the examples in docstrings."""

import os
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xr_tsgap

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(autouse=True)
def usual_imports(request, doctest_namespace):
    """Examples may use these names, and write their files to a scratch folder."""
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(np=np, pd=pd, xr=xr, xr_tsgap=xr_tsgap, ks=xr_tsgap.ks)
        request.addfinalizer(lambda: import_module("matplotlib.pyplot").close("all"))
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
