"""List and summarize the gaps that data already has."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap import _limits as limits
from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import Labelled, LabelledVariable, open_container
from xr_tsgap.gaps.containers.base import plain
from xr_tsgap.gaps.containers.time_axis import TimeAxis
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.kernels import gap_finding
from xr_tsgap.gaps.kernels.tiles import FLAT, Tile, add_up, by_id, count_by_series, join

QUANTILES = (0.0, 0.25, 0.5, 0.75, 0.9, 0.99, 1.0)
_COLUMNS = ("start", "end", "length", "duration")


def list_gaps(
    obj: Labelled,
    *,
    target: Any = None,
    time: Hashable = None,
    feature: Hashable = None,
    sample: Hashable | Sequence[Hashable] = None,
) -> pd.DataFrame:
    """One row for each gap: its series' labels, `start`, `end`, `length` and `duration`.

    `start` and `end` are the first and the last missing time, and `length` is in steps. `duration`
    runs from `start` to the next observed time. Timestamps that are absent from an otherwise
    regular axis count as missing. Series with no data at all are left out. Lazy input is computed.


    Parameters
    ----------
    obj
        A DataArray, Dataset, Series or DataFrame.
    target, time, feature, sample
        As in `simulate`.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> days = pd.date_range("2024-01-01", periods=6).delete(2)
    >>> pd.Series([1, np.nan, 3, 4, 5], days).tsgap.gaps()
           start        end  length duration
    0 2024-01-02 2024-01-03       2   2 days
    """
    container = open_container(obj, time, feature, sample)
    container.time.require_order()
    chosen = container.targets(target)
    found = chosen[0][0].backend.compute(
        *(_survey(variable, features)[0] for variable, features in chosen)
    )
    tables = []
    for (variable, _), own in zip(chosen, found, strict=True):
        order = slice(None) if (np.diff(own[0]) >= 0).all() else own[0].argsort(kind="stable")
        ids, before, after, length = (column[order] for column in own)
        labels = container.series_labels(variable, ids)
        if clashing := set(labels) & set(_COLUMNS):
            raise ValueError(f"{listing(clashing)} is also a column of the gap table. Rename it.")
        start, end, duration = _times(variable.time, *variable.locate(ids), before, after)
        tables.append(
            pd.DataFrame(
                labels | dict(zip(_COLUMNS, (start, end, length, duration), strict=True)),
                copy=False,
            )
        )
    if len(tables) == 1:
        return tables[0]
    table = pd.concat(tables, ignore_index=True)
    return table[[*table.columns.drop(list(_COLUMNS)), *_COLUMNS]]


def _survey(variable: LabelledVariable, features: Cells) -> tuple[Any, Any]:
    """Summaries of the gaps, and for the number of values in each series."""
    if not variable.raw.size:
        none = np.empty(0, np.int64)
        return (none,) * 4, (np.arange(variable.n_series), np.zeros(variable.n_series, np.int64))
    tiles = variable.gap_tiles(features)
    return tiles.reduce(gap_finding.find_gaps, join), tiles.reduce(_count_observed, join)


def _count_observed(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    return count_by_series(tile, tile.levels, FLAT)


def _times(
    axis: TimeAxis, first: np.ndarray, stop: np.ndarray, before: np.ndarray, after: np.ndarray
) -> tuple[pd.Index, pd.Index, Any]:
    """Start, end and duration of gaps between the observed cells `before` and `after`."""
    opening, closing = first + before + 1, first + after - 1
    start, end = axis.labels.take(opening), axis.labels.take(closing)
    if axis.slots is not None:
        slots = axis.slots
        absent = (before >= 0) & (slots[opening] - slots[opening - 1] > 1)
        start = _replace(start, absent, axis.shift(opening[absent] - 1, 1))
        inside = closing + 1 < stop
        absent = inside & (slots[closing + inside] - slots[closing] > 1)
        end = _replace(end, absent, axis.shift(closing[absent] + 1, -1))
        crossed = end < start  # The neighbours of a short gap may lie off the grid.
        end = _replace(end, crossed, start[crossed])
    start, end = start.to_flat_index(), end.to_flat_index()
    if axis.unit is None and axis.labels.dtype.kind not in "iuf":
        return start, end, after - before - 1
    if axis.ticks is None and isinstance(start, (pd.DatetimeIndex, pd.TimedeltaIndex)):
        return start, end, ((after - before - 1) * round(axis.step)).view(f"m8[{axis.unit}]")
    at_end = closing + 1 == stop
    resumed = axis.labels.take(closing + ~at_end)
    return (
        start,
        end,
        axis.durations(start, _replace(resumed, at_end, axis.shift(closing[at_end], 1))),
    )


def _replace(labels: pd.Index, where: np.ndarray, others: pd.Index) -> pd.Index:
    if not len(others):
        return labels
    places = np.arange(len(labels))
    places[where] = np.arange(len(labels), len(labels) + len(others))
    return labels.append(others).take(places)


def describe(
    obj: Labelled,
    *,
    target: Any = None,
    time: Hashable = None,
    feature: Hashable = None,
    sample: Hashable | Sequence[Hashable] = None,
) -> xr.Dataset:
    """Summarize the gaps of each feature. Gaps count as in `list_gaps`, and lazy input is computed.

    Parameters
    ----------
    obj
        A DataArray, Dataset, Series or DataFrame.
    target, time, feature, sample
        As in `simulate`.

    Returns
    -------
    xarray.Dataset
        `n_cells`, `n_missing`, `rate`, `n_gaps`, and `length` by `quantile`. With several
        features, `co_missing` is the share of the cells missing in `given` at which each feature
        is missing too.

    Examples
    --------
    >>> float(pd.Series([1, np.nan, np.nan, 4]).tsgap.describe().rate)
    0.5
    """
    container = open_container(obj, time, feature, sample)
    container.time.require_order()
    chosen = container.targets(target)
    variables = [
        own
        for variable, features in chosen
        for i, own in enumerate(variable.by_feature())
        if features is None or features.flat[i]
    ]
    limits.check_at_most(
        "feature pairs", len(variables) ** 2, limits.MOST_FEATURE_PAIRS, "Use target=."
    )
    found = chosen[0][0].backend.compute(
        *(summary for variable in variables for summary in _survey(variable, None))
    )
    lengths, observed = [own[3] for own in found[::2]], [by_id(own) for own in found[1::2]]
    n_missing = np.array([own.sum() for own in lengths], np.int64)
    n_cells = n_missing + np.array([own.sum() for own in observed], np.int64)
    quantiles = [np.quantile(own if own.size else np.nan, QUANTILES) for own in lengths]

    dim = (
        container.feature_name if container.many else chosen[0][0].feature or container.feature_name
    )
    summary = xr.Dataset(
        {
            "n_cells": (dim, n_cells),
            "n_missing": (dim, n_missing),
            "rate": (dim, n_missing / np.where(n_cells > 0, n_cells, np.nan)),
            "n_gaps": (dim, np.array([own.size for own in lengths], np.int64)),
            "length": ((dim, "quantile"), np.reshape(quantiles, (-1, len(QUANTILES)))),
        },
        {"quantile": list(QUANTILES)},
    )
    if not container.many and chosen[0][0].feature is None:
        return summary.squeeze(dim)
    names = plain(pd.Index([variable.name for variable in variables], tupleize_cols=False))
    summary["co_missing"] = (dim, "given"), _co_missing(variables, [own > 0 for own in observed])
    return summary.assign_coords({dim: names, "given": names})


def _co_missing(variables: list[LabelledVariable], alive: list[np.ndarray]) -> np.ndarray:
    """Over the series in which both features have data. NaN if their dimensions differ."""
    shares = np.full((len(variables), len(variables)), np.nan)
    for keys in {variable.keys for variable in variables if variable.raw.size}:
        members = [i for i, variable in enumerate(variables) if variable.keys == keys]
        first = variables[members[0]]
        backend, shape = first.backend, first.backend.series_shape
        values = [variables[i].values for i in members]
        with_data = [backend.per_cell(alive[i].reshape(shape), first.raw) for i in members]
        tally = backend.reduce(partial(_count_pairs, len(members)), add_up, *values, *with_data)
        both, given = backend.compute(tally)[0]
        if (slots := first.time.slots) is not None:
            start, stop = first.locate(np.arange(first.n_series))
            absent = slots[stop - 1] - slots[start] + 1 - (stop - start)
            present = np.array([alive[i] for i in members], float)
            both, given = (counts + (present * absent) @ present.T for counts in (both, given))
        shares[np.ix_(members, members)] = both / np.where(given > 0, given, np.nan)
    return shares


def _count_pairs(n_features: int, *arrays: np.ndarray) -> np.ndarray:
    """For each pair, the cells missing in both, and those missing in the second."""
    shape = arrays[0].shape
    alive = np.array([np.packbits(np.broadcast_to(own, shape)) for own in arrays[n_features:]])
    missing = np.array([np.packbits(np.isnan(own)) for own in arrays[:n_features]]) & alive
    return np.array(
        [
            [np.bitwise_count(own & missing).sum(1, np.int64) for own in rows]
            for rows in (missing, alive)
        ]
    )
