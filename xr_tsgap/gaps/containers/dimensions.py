"""Find the time and feature dimensions of an xarray object."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import listing, unknown
from xr_tsgap.gaps.containers.time_axis import TimeAxis, clock_of, is_dated, read_times


def time_dimension(
    obj: xr.DataArray | xr.Dataset, name: Hashable
) -> tuple[Hashable, TimeAxis, np.ndarray | None]:
    """The dimension, its sorted labels, and the order that sorts them if they need it."""
    name = _usual_time(obj) if name is None else name
    if name in obj.dims:
        dim, labels = name, obj.get_index(name)
    elif name in obj.coords and obj.coords[name].ndim == 1:
        dim, labels = obj.coords[name].dims[0], obj.coords[name].to_index()
        labels = labels.get_level_values(name) if isinstance(labels, pd.MultiIndex) else labels
    else:
        raise ValueError(unknown("time dimension", name, obj.dims))

    labels, order = read_times(labels), None
    if not isinstance(labels, pd.MultiIndex) and labels.hasnans:
        raise ValueError(f"{name!r} has missing labels. Drop those steps, or fill their times in.")
    if not labels.is_monotonic_increasing:
        order = clock_of(labels).argsort(kind="stable")
        labels = labels.take(order)
    if not labels.is_unique:
        raise ValueError(
            f"{name!r} holds {labels[labels.duplicated()][0]} more than once, so the order of the "
            f"steps is unclear. Use drop_duplicates({dim!r}), or average with groupby."
        )
    return dim, TimeAxis(name, labels), order


def _usual_time(obj: xr.DataArray | xr.Dataset) -> Hashable:
    if "time" in obj.dims:
        return "time"
    dated = [dim for dim in obj.dims if dim in obj.indexes and is_dated(obj.indexes[dim])]
    if len(dated) == 1:
        return dated[0]
    if dated:
        raise ValueError(f"The dimensions {listing(dated)} all hold times. Choose one with time=.")
    if "time" in obj.coords and obj.coords["time"].ndim == 1:
        return "time"
    raise ValueError(
        f"There is no time dimension: none of ({listing(obj.dims)}) is called 'time' or has dates "
        "as labels. Name it with time=."
    )


def feature_dimension(obj: xr.DataArray | xr.Dataset, name: Hashable, time: Hashable) -> Hashable:
    if name is None:
        return next(
            (dim for dim in ("feature", "variable") if dim in obj.dims and dim != time), None
        )
    others = [dim for dim in obj.dims if dim != time]
    if name not in others:
        raise ValueError(unknown("feature dimension", name, others))
    return name
