"""Statistics of filled data, against those of the truth."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import LabelledContainer
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.trees import paths_of
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.evaluation.scoring import Scorer

Statistics = Mapping[Hashable, Callable[[Any], Any]]


def evaluate(
    name: Hashable, function: Callable[[Any], Any], data: Any, feature: str
) -> xr.DataArray:
    """What the function returns, as one array with variables and columns along `feature`."""
    found = function(data)
    if isinstance(found, xr.DataTree):
        nodes = {path: node.to_dataset() for path, node in found.subtree_with_keys}
        found = xr.Dataset(
            {full: nodes[path][own] for full, (path, own) in paths_of(found).items()}
        )
    if isinstance(found, xr.Dataset):
        found = found.to_dataarray(feature)
    elif isinstance(found, (Mapping, pd.Series, pd.DataFrame)):
        table = pd.Series(found) if isinstance(found, Mapping) else found
        columns = getattr(data, "columns", pd.Index([]))
        usual = (
            feature if axis.to_flat_index().isin(columns.to_flat_index()).all() else f"label_{i}"
            for i, axis in enumerate(table.axes)
        )
        dims = [axis.name or own for axis, own in zip(table.axes, usual, strict=True)]
        dims[1:] = [f"{dim}_2" if dim == dims[0] else dim for dim in dims[1:]]
        found = xr.DataArray(
            table.to_numpy(), [axis.to_flat_index().rename(None) for axis in table.axes], dims
        )
    try:
        return xr.DataArray(found).reset_coords(drop=True).astype(float).compute()
    except (TypeError, ValueError) as error:
        raise TypeError(f"The statistic {name!r} must return numbers: {error}") from error


def of_truth(statistics: Statistics, container: LabelledContainer) -> dict[Hashable, xr.DataArray]:
    copies = (container.obj.copy(deep=True) for _ in statistics)
    return {
        name: evaluate(name, function, data, container.feature_name)
        for (name, function), data in zip(statistics.items(), copies, strict=True)
    }


def error_of(
    name: Hashable,
    function: Callable[[Any], Any],
    truth: xr.DataArray,
    scorer: Scorer,
    members: Sequence[Sequence[Cells]],
) -> np.ndarray:
    """The statistic minus the truth's, in the mean over the members of an ensemble.

    Only the injected cells are taken from a fill. Were old gaps filled too, a sum would cover more
    cells than the truth's.
    """
    container, total = scorer.container, np.zeros(truth.shape)
    for fills in zip(*members, strict=True):
        cells = {
            own.variable: own.variable.for_container(own.completed(fill), np.nan)
            for own, fill in zip(scorer.scorers, fills, strict=True)
        }
        found = evaluate(name, function, container.with_gaps(cells, Runs()), container.feature_name)
        total += (found.reindex_like(truth) - truth).transpose(*truth.dims).values
    return total / len(members[0])
