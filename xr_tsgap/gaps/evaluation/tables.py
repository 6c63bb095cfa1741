"""Scores as plain arrays with labelled axes, which are cheap to stack."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap import _limits as limits
from xr_tsgap.gaps.containers.base import plain
from xr_tsgap.gaps.evaluation.metrics.base import COUNTS

FEWER_GROUPS = "Use fewer or coarser groupings, or fewer runs."


def check_room(n_scores: int, other_bytes: int = 0) -> None:
    """Scores are held up to three times: as they are found, widened and stacked."""
    limits.check_memory(3 * 8 * n_scores + other_bytes, FEWER_GROUPS)


class ScoreTable(NamedTuple):
    """`values` holds the counts and the metrics along its first axis, then follows `axes`."""

    values: Any
    axes: dict[Hashable, pd.Index]

    def to_dataset(self, metrics: Sequence[str]) -> xr.Dataset:
        variables = {
            name: (list(self.axes), row.astype(np.int64) if name in COUNTS else row)
            for name, row in zip((*COUNTS, *metrics), self.values, strict=True)
        }
        coords = {name: ([name], plain(labels)) for name, labels in self.axes.items()}
        return xr.Dataset(variables, coords)


def stack(tables: Sequence[ScoreTable], axes: Mapping[Any, pd.Index]) -> ScoreTable:
    """Join tables along new leading axes. Groups that one of them lacks have no cells."""
    if not axes:
        return tables[0]
    common: dict[Hashable, pd.Index] = {}
    for table in tables:
        for name, labels in table.axes.items():
            known = common.setdefault(name, labels)
            if known is not labels and not known.equals(labels):
                common[name] = known.union(labels)
    if isinstance(first := tables[0].values, np.ndarray):  # The tables may have had fewer groups.
        n_scores = len(tables) * len(first) * math.prod(map(len, common.values()))
        limits.check_memory(
            8 * n_scores + 16 * (n_scores - sum(t.values.size for t in tables)), FEWER_GROUPS
        )
    values = np.stack([_widened(table, common) for table in tables], axis=1)
    axes = {**axes, **common}
    return ScoreTable(values.reshape(-1, *map(len, axes.values())), axes)


def _widened(table: ScoreTable, axes: Mapping[Hashable, pd.Index]) -> Any:
    values, own = table
    if list(own) != list(axes):
        order = [1 + list(own).index(name) for name in axes if name in own]
        spread = tuple(slice(None) if name in own else None for name in axes)
        values = values.transpose(0, *order)[(slice(None), *spread)]
    for axis, (name, labels) in enumerate(axes.items(), 1):
        if name not in own:
            values = np.repeat(values, len(labels), axis)
        elif own[name] is not labels and not own[name].equals(labels):
            none = np.full((*values.shape[:axis], 1, *values.shape[axis + 1 :]), np.nan)
            none[: len(COUNTS)] = 0
            places = own[name].get_indexer(labels) % (values.shape[axis] + 1)
            values = np.take(np.concatenate([values, none], axis), places, axis)
    return values
