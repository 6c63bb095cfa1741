"""List and summarize the gaps that data already has."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap import _limits as limits
from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import (
    Labelled,
    LabelledContainer,
    LabelledVariable,
    Reading,
    Variable,
    open_container,
)
from xr_tsgap.gaps.containers.base import plain
from xr_tsgap.gaps.diagnostics.lengths import split_by_feature
from xr_tsgap.gaps.diagnostics.likes import GAP_COLUMNS
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.kernels import gap_finding
from xr_tsgap.gaps.kernels.tiles import FLAT, Tile, add_up, by_id, count_by_series, join

QUANTILES = (0.0, 0.25, 0.5, 0.75, 0.9, 0.99, 1.0)


def list_gaps(
    obj: Labelled,
    *,
    target: Any = None,
    time: Hashable | Sequence[Hashable] = None,
    feature: Hashable = None,
    sample: Hashable | Sequence[Hashable] = None,
    freq: Any = None,
    na_values: Any = None,
) -> pd.DataFrame:
    """One row for each gap: its series' labels, `start`, `end`, `length` and `duration`.

    `start` and `end` are the first and the last missing time, and `length` is in steps. `duration`
    runs from `start` to the next observed time. Times at which a reading was due but
    there is no row count as missing. Series with no data at all are left out. Lazy input is
    computed.

    Parameters
    ----------
    obj
        A DataArray, Dataset, Series or DataFrame.
    target, time, feature, sample, freq, na_values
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
    container = open_container(obj, Reading(time, feature, sample, freq, na_values))
    chosen = container.targets(target)
    found = chosen[0][0].backend.compute(*(_survey(*own)[0] for own in chosen))
    alike = groupby(zip(chosen, found, strict=True), lambda pair: _grid_of(pair[0][0]))
    tables = [_table(container, {one: own for (one, _), own in group}) for _, group in alike]
    if len(tables) == 1:
        return tables[0]
    table = pd.concat(tables, ignore_index=True)
    return table[[*table.columns.drop(list(GAP_COLUMNS)), *GAP_COLUMNS]]


def _grid_of(variable: Variable) -> Hashable:
    """Variables on one grid have the same series and times."""
    return variable.time, variable.keys, getattr(variable, "container", None)


def _table(container: LabelledContainer, found: dict[LabelledVariable, Any]) -> pd.DataFrame:
    """The gaps of variables on one grid, which are labelled together because pandas is slow."""
    first = next(iter(found))
    ids, before, after, length = join([_by_series(own) for own in found.values()])
    labels = container.series_labels(first, ids)
    if len(found) > 1:
        names = pd.Index([variable.name for variable in found], tupleize_cols=False)
        labels[container.feature_name] = names.repeat([own[0].size for own in found.values()])
    if clashing := set(labels) & set(GAP_COLUMNS):
        raise ValueError(f"{listing(clashing)} is also a column of the gap table. Rename it.")
    start, end, duration = first.time.gap_times(*first.locate(ids), before, after)
    columns = dict(zip(GAP_COLUMNS, (start, end, length, duration), strict=True))
    return pd.DataFrame(labels | columns, copy=False)


def _by_series(gaps: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    ids = gaps[0]
    order = slice(None) if (ids[1:] >= ids[:-1]).all() else ids.argsort(kind="stable")
    return tuple(column[order] for column in gaps)


def _survey(variable: LabelledVariable, features: Cells) -> tuple[Any, Any]:
    """Summaries of the gaps, and for the number of values in each series."""
    if not variable.raw.size:
        none = np.empty(0, np.int64)
        return (none,) * 4, (np.arange(variable.n_series), np.zeros(variable.n_series, np.int64))
    variable.time.require_order()
    variable.check_codes()
    tiles = variable.gap_tiles(features)
    return tiles.reduce(gap_finding.find_gaps, join, variable.time.margins), tiles.reduce(
        _count_observed, join
    )


def _count_observed(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    return count_by_series(tile, tile.levels, FLAT)


def describe(
    obj: Labelled,
    *,
    target: Any = None,
    time: Hashable | Sequence[Hashable] = None,
    feature: Hashable = None,
    sample: Hashable | Sequence[Hashable] = None,
    freq: Any = None,
    na_values: Any = None,
) -> xr.Dataset:
    """Summarize the gaps of each feature. Gaps count as in `list_gaps`, and lazy input is computed.

    Parameters
    ----------
    obj
        A DataArray, Dataset, Series or DataFrame.
    target, time, feature, sample, freq, na_values
        As in `simulate`.

    Returns
    -------
    xarray.Dataset
        `n_cells`, `n_missing`, `rate`, `n_gaps`, `length` by `quantile`, and the time `step`
        that was found, which is missing on an irregular axis. With several features,
        `co_missing` is the share of the cells missing in `given` at which each feature
        is missing too.

    Examples
    --------
    >>> float(pd.Series([1, np.nan, np.nan, 4]).tsgap.describe().rate)
    0.5
    """
    container = open_container(obj, Reading(time, feature, sample, freq, na_values))
    chosen = container.targets(target)
    wanted = [
        np.arange(len(variable.features)) if features is None else np.flatnonzero(features)
        for variable, features in chosen
    ]
    remedy = "Choose some with target=, or pass feature=False if they are samples of one quantity."
    limits.check_at_most("features", sum(map(len, wanted)), limits.MOST_DESCRIBED, remedy)
    found = chosen[0][0].backend.compute(*(one for own in chosen for one in _survey(*own)))

    lengths, observed, names, steps = [], [], [], []
    several = container.many and (len(chosen) > 1 or not isinstance(container.obj, pd.DataFrame))
    for (variable, _), places, gaps, counts in zip(
        chosen, wanted, found[::2], found[1::2], strict=True
    ):
        labels = variable.features
        by_feature = split_by_feature(variable.pools, len(labels), gaps[::3])
        lengths += [by_feature[i] for i in places]
        observed += list(np.bincount(variable.pools, by_id(counts), len(labels))[places])
        steps += [variable.time.usual_step(i) for i in places.tolist()]
        if variable.feature is None:
            names.append(variable.name)
        else:
            names += [(variable.name, labels[i]) if several else labels[i] for i in places]

    n_missing = np.array([own.sum() for own in lengths], np.int64)
    n_cells = n_missing + np.array(observed, np.int64)
    quantiles = [np.quantile(own if own.size else np.nan, QUANTILES) for own in lengths]
    first = chosen[0][0]
    dim = container.feature_name if several or first.feature is None else first.feature
    summary = xr.Dataset(
        {
            "n_cells": ([dim], n_cells),
            "n_missing": ([dim], n_missing),
            "rate": ([dim], n_missing / np.where(n_cells > 0, n_cells, np.nan)),
            "n_gaps": ([dim], np.array([own.size for own in lengths], np.int64)),
            "length": ((dim, "quantile"), np.reshape(quantiles, (-1, len(QUANTILES)))),
            "step": steps[0] if len({*map(str, steps)}) == 1 else ([dim], steps),
        },
        {"quantile": list(QUANTILES)},
    )
    if not container.many and first.feature is None:
        return summary.squeeze(dim)
    planes: list[Variable | None] = []
    for (variable, _), places in zip(chosen, wanted, strict=True):
        own = variable.by_feature()
        planes += [own[i] if own else None for i in places.tolist()]
    summary["co_missing"] = (dim, "given"), _co_missing(planes)
    labels = plain(pd.Index(names, tupleize_cols=False))
    return summary.assign_coords({dim: labels, "given": labels})


def _co_missing(planes: list[Variable | None]) -> np.ndarray:
    """Over the series in which both features have data. NaN if their dimensions differ."""
    shares = np.full((len(planes), len(planes)), np.nan)
    alike = defaultdict(list)
    for place, plane in enumerate(planes):
        if plane is not None and plane.raw.size:
            alike[_grid_of(plane)].append((place, plane))
    for group in alike.values():
        members, variables = zip(*group, strict=True)
        first, values = variables[0], [variable.values for variable in variables]
        backend, shape = first.backend, first.backend.series_shape
        counts = (one.gap_tiles(None).reduce(_count_observed, join) for one in variables)
        alive = np.array([by_id(own) > 0 for own in backend.compute(*counts)])
        with_data = [backend.per_cell(own.reshape(shape), first.raw) for own in alive]
        pairs = backend.reduce(partial(_count_pairs, len(members)), add_up, *values, *with_data)
        both, given = backend.compute(pairs)[0]
        if first.time.slots is not None:
            absent = (alive * first.time.n_absent) @ alive.T
            both, given = both + absent, given + absent
        shares[np.ix_(members, members)] = both / np.where(given > 0, given, np.nan)
    return shares


def _count_pairs(n_features: int, *arrays: np.ndarray) -> np.ndarray:
    """For each pair, the cells missing in both, and those missing in the second."""
    shape = arrays[0].shape
    bits = np.zeros((2, n_features, -(-arrays[0].size // 64) * 8), np.uint8)
    for place, (values, with_data) in enumerate(
        zip(arrays[:n_features], arrays[n_features:], strict=True)
    ):
        for row, cells in zip(bits[:, place], (np.isnan(values), with_data), strict=True):
            packed = np.packbits(np.broadcast_to(cells, shape))
            row[: packed.size] = packed
    missing, alive = bits.view(np.uint64)
    missing &= alive
    return np.array(
        [
            [np.bitwise_count(own & missing).sum(1, np.int64) for own in rows]
            for rows in (missing, alive)
        ]
    )
