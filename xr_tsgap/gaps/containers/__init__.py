"""xarray and pandas objects behind one interface, so that each job is written once."""

from typing import TypeAlias

import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers.base import Container, LabelledContainer, Reading
from xr_tsgap.gaps.containers.grids import DataArrayContainer, DatasetContainer
from xr_tsgap.gaps.containers.tables import TableContainer
from xr_tsgap.gaps.containers.trees import TreeContainer
from xr_tsgap.gaps.containers.variables import LabelledVariable, Variable

__all__ = [
    "Container",
    "Labelled",
    "LabelledContainer",
    "LabelledVariable",
    "Reading",
    "Variable",
    "open_container",
]

# `isinstance` does not take the alias of a type statement.
Labelled: TypeAlias = xr.DataArray | xr.Dataset | xr.DataTree | pd.Series | pd.DataFrame  # noqa: UP040


def open_container(obj: Labelled, reading: Reading) -> LabelledContainer:
    if isinstance(obj, (xr.DataArray, xr.Dataset, xr.DataTree)):
        if reading.sample is not None:
            raise ValueError(
                "sample= is for stacked tables. In xarray every dimension but time and feature "
                "indexes samples, so leave it out."
            )
        if isinstance(obj, xr.DataTree):
            return TreeContainer(obj, reading)
        kind = DataArrayContainer if isinstance(obj, xr.DataArray) else DatasetContainer
        return kind(obj, reading)
    if isinstance(obj, (pd.Series, pd.DataFrame)):
        return TableContainer(obj, reading)
    raise TypeError(
        f"Expected a DataArray, Dataset, DataTree, Series or DataFrame, not {type(obj).__name__}. "
        "For NumPy arrays, use simulate_missingness."
    )
