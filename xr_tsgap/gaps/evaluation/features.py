"""What is known of each feature beside its scores: its unit and its spread."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import LabelledContainer, LabelledVariable
from xr_tsgap.gaps.containers.base import plain
from xr_tsgap.gaps.evaluation.metrics.base import COUNTS, Metric
from xr_tsgap.gaps.evaluation.tables import ScoreTable, stack
from xr_tsgap.gaps.kernels.moments import deviations


def with_units(
    table: ScoreTable,
    metrics: Mapping[str, Metric],
    container: LabelledContainer,
    variables: Sequence[LabelledVariable],
) -> xr.Dataset:
    """The scores with a `units` attribute each; or, if the variables differ, a coordinate."""
    scores = table.to_dataset(list(metrics))
    units = {variable.name: str(variable.attrs.get("units", "")) for variable in variables}
    common = next(iter(units.values())) if len(set(units.values())) == 1 else ""
    for name, metric in metrics.items() if any(units.values()) else ():
        if metric.power == 0 or (common and metric.power):
            raised = common if metric.power == 1 else f"({common})^{metric.power}"
            scores.variables[name].attrs["units"] = raised if metric.power else "1"
    if any(units.values()) and not common and "units" not in scores.variables:
        names = table.axes[container.feature_name]
        scores.coords["units"] = container.feature_name, [units[name] for name in names]
    return scores


def spreads_of(container: LabelledContainer, variables: Sequence[LabelledVariable]) -> xr.DataArray:
    """Each feature's standard deviation, or NaN if it is constant."""
    tables = []
    for variable in variables:
        backend, axes = variable.backend, {}
        if variable.feature is not None:
            axes[variable.feature] = pd.Index(variable.features, tupleize_cols=False)
        found: Any = 1.0
        if (axes or len(variables) > 1) and variable.raw.size:
            found = backend.compute(
                backend.derive(deviations, backend.moments(variable.values), variable.pools)
            )[0]
        shape = (len(COUNTS) + 1, *map(len, axes.values()))
        tables.append(ScoreTable(np.broadcast_to(found, shape).astype(float), axes))
    names: dict[Hashable, pd.Index] = {}
    if container.many:
        names[container.feature_name] = pd.Index(
            [one.name for one in variables], tupleize_cols=False
        )
    values, axes = stack(tables, names)
    return xr.DataArray(
        values[-1], {name: ([name], plain(own)) for name, own in axes.items()}, list(axes)
    )
