"""Find the time and feature dimensions of an xarray object."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import listing, unknown
from xr_tsgap.gaps.containers.measurements import is_person_name
from xr_tsgap.gaps.containers.times.axis import TimeAxis, positions
from xr_tsgap.gaps.containers.times.parsing import (
    advice_on_repeats,
    is_dated,
    plain_name,
    read_times,
)
from xr_tsgap.gaps.containers.times.rulers import clock_of

_FEATURE_NAMES = ("feature", "variable", "parameter", "channel")
_WINDOW_NAMES = ("sample", "samples", "window", "windows", "batch", "instance", "sequence")
_STEP_NAMES = ("step", "steps", "timestep", "timesteps", "t")


class NoTimeError(ValueError):
    pass


def time_dimension(
    obj: xr.DataArray | xr.Dataset, name: Hashable, freq: Any
) -> tuple[Hashable, TimeAxis, np.ndarray | None]:
    """The dimension, its sorted labels, and the order that sorts them if they need it."""
    if isinstance(obj, xr.Dataset):
        _refuse_ragged(obj)
    name = _usual_time(obj) if name is None else name
    if isinstance(name, list):
        raise TypeError("In xarray, time= names one dimension or coordinate. Build that first.")
    if name in obj.dims and name not in obj.coords:
        return name, TimeAxis(name, positions(obj.sizes[name]), freq=freq), None
    if name in obj.dims:
        dim, labels = name, obj.get_index(name)
    elif name in obj.coords and obj.coords[name].ndim == 1:
        dim, labels = obj.coords[name].dims[0], obj.coords[name].to_index()
        labels = labels.get_level_values(name) if isinstance(labels, pd.MultiIndex) else labels
    else:
        raise NoTimeError(unknown("time dimension", name, obj.dims))

    labels, order = read_times(labels), None
    if not isinstance(labels, pd.MultiIndex) and labels.hasnans:
        raise ValueError(f"{name!r} has missing labels. Drop those steps, or fill their times in.")
    if not labels.is_monotonic_increasing:
        order = clock_of(labels).argsort(kind="stable")
        labels = labels.take(order)
    if not labels.is_unique:
        repeated = labels[labels.duplicated()]
        advice = advice_on_repeats(
            repeated, f"Use drop_duplicates({dim!r}), or average with groupby."
        )
        raise ValueError(
            f"{name!r} holds {repeated[0]} more than once, so the order of the steps is unclear. "
            + advice
        )
    sizes = [n for own, n in obj.sizes.items() if is_person_name(own)]
    return dim, TimeAxis(name, labels, freq=freq, n_copies=max([1, *sizes])), order


def _refuse_ragged(ds: xr.Dataset) -> None:
    for name, variable in ds.variables.items():
        if kind := {"sample_dimension", "instance_dimension"}.intersection(variable.attrs):
            raise ValueError(
                f"This is a CF ragged array ({name!r} has the attribute {kind.pop()}), so its "
                "stations lie along one dimension. Give each observation its station, with "
                "numpy.repeat or indexing, and pass to_dataframe() with sample=."
            )


def _usual_time(obj: xr.DataArray | xr.Dataset) -> Hashable:
    if "time" in obj.dims:
        return "time"
    dated = [dim for dim in obj.dims if dim in obj.indexes and is_dated(obj.indexes[dim])]
    if len(dated) == 1:
        # Windows cut from a series are labelled by their start, and time runs within them.
        steps = [dim for dim in obj.dims if plain_name(dim) in _STEP_NAMES]
        return steps[0] if plain_name(dated[0]) in _WINDOW_NAMES and steps else dated[0]
    if dated:
        raise ValueError(f"The dimensions {listing(dated)} all hold times. Choose one with time=.")
    if "time" in obj.coords and obj.coords["time"].ndim == 1:
        return "time"
    raise NoTimeError(
        f"There is no time dimension: none of ({listing(obj.dims)}) is called 'time' or has dates "
        "as labels. Name it with time=."
    )


def usual_feature(keys: Iterable[Hashable]) -> Hashable:
    """The dimension or key whose name says that its labels are different quantities, if any."""
    texts = [key for key in keys if isinstance(key, str)]
    for name in _FEATURE_NAMES:
        if spellings := [key for key in texts if key.lower() == name]:
            return max(spellings)  # Lower case wins, whatever their order.
    return None


def feature_dimension(obj: xr.DataArray | xr.Dataset, name: Hashable, time: Hashable) -> Hashable:
    if name is False:
        return None
    others = [dim for dim in obj.dims if dim != time]
    if name is None:
        return usual_feature(others)
    if name not in others:
        raise ValueError(unknown("feature dimension", name, others))
    return name
