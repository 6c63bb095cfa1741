"""What `like` is: a table of gaps, a list of lengths, or gappy data that is yet to be opened."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import Container, Labelled, Reading, open_container
from xr_tsgap.gaps.containers.trees import paths_of

GAP_COLUMNS = ("start", "end", "length", "duration")


def is_gap_table(like: Any) -> bool:
    return isinstance(like, pd.DataFrame) and {"start", "end", "length"} <= set(like.columns)


def is_list_of_lengths(like: Any) -> bool:
    if isinstance(like, pd.Series):
        whole = like.dtype.kind in "iu" and not like.hasnans
        return like.index.dtype.kind in "iu" and (whole or like.name == "length")
    return not isinstance(like, Labelled) and np.ndim(like) <= 1


def donor_of(like: Any, container: Container) -> Container:
    """`like` for a pattern that needs the gappy data itself."""
    if isinstance(like, Container):
        return like
    if not isinstance(like, Labelled) or is_gap_table(like) or is_list_of_lengths(like):
        raise TypeError(
            'For this pattern, like must be gappy data. For gap lengths, use pattern="empirical".'
        )
    if isinstance(like, pd.Series | xr.DataArray) and like.dtype == bool:
        raise ValueError("like holds booleans, but gaps are NaN. Pass the data that has the gaps.")
    return open_like(like, container.reading)


def open_like(like: Any, reading: Reading) -> Container:
    """Other data, read with those of the caller's arguments that fit it."""
    if not isinstance(like, Labelled):
        raise TypeError("like has several dimensions but no labels; make it a DataArray.")
    is_table = isinstance(like, (pd.Series, pd.DataFrame))
    held = (
        [*getattr(like, "columns", ()), *like.index.names]
        if is_table
        else [n for part in getattr(like, "subtree", [like]) for n in (*part.dims, *part.coords)]
    )

    def fitting(given: Any) -> list[Any]:
        several = isinstance(given, (list, tuple)) and given not in held
        return [one for one in (given if several else [given]) if one is not None and one in held]

    time, feature, sample = fitting(reading.time), fitting(reading.feature), fitting(reading.sample)
    na_values = reading.na_values
    if isinstance(na_values, Mapping):
        names = [like.name] if isinstance(like, (pd.Series, xr.DataArray)) else list(like)
        if isinstance(like, xr.DataTree):
            names = [name for full, (_, own) in paths_of(like).items() for name in (full, own)]
        na_values = {name: codes for name, codes in na_values.items() if name in names}
    is_one_series = isinstance(reading.sample, list | tuple) and not reading.sample
    own = Reading(
        time[0] if len(time) == 1 else time or None,
        False if reading.feature is False else next(iter(feature), None),
        (sample or ([] if is_one_series else None)) if is_table else None,
        False if reading.freq is False else None,
        na_values,
    )
    return open_container(like, own)
