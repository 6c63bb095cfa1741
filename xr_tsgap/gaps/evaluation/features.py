"""What is known of each feature beside its scores: its unit and its spread."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import LabelledContainer, LabelledVariable
from xr_tsgap.gaps.containers.base import plain
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.evaluation.angles import Period, periods_of, sine
from xr_tsgap.gaps.evaluation.metrics.base import COUNTS, Metric
from xr_tsgap.gaps.evaluation.tables import ScoreTable, stack
from xr_tsgap.gaps.kernels.moments import deviations

_MOST_READ = 10**6


def with_units(
    table: ScoreTable,
    metrics: Mapping[str, Metric],
    container: LabelledContainer,
    variables: Sequence[LabelledVariable],
) -> xr.Dataset:
    """The scores with a `units` attribute each; or, if the variables differ, a coordinate."""
    scores = table.to_dataset(list(metrics))
    units = {variable.name: _units_of(variable) for variable in variables}
    common = next(iter(units.values())) if len(set(units.values())) == 1 else ""
    for name, metric in metrics.items() if any(units.values()) else ():
        if metric.power == 0 or (common and metric.power):
            raised = common if metric.power == 1 else f"({common})^{metric.power}"
            scores.variables[name].attrs["units"] = raised if metric.power else "1"
    if any(units.values()) and not common and "units" not in scores.variables:
        names = table.axes[container.feature_name]
        scores.coords["units"] = container.feature_name, [units[name] for name in names]
    return scores


def _units_of(variable: LabelledVariable) -> str:
    """Undecoded data counts in steps of its scale."""
    units, scale = variable.attrs.get("units", ""), variable.attrs.get("scale_factor", 1)
    return f"{np.ravel(scale)[0]:g} {units}" if units and scale != 1 else str(units)


def samples_of(variables: Sequence[LabelledVariable]) -> Iterator[np.ndarray]:
    """For each feature in turn, some thousand values from the least to the greatest."""
    for variable in variables:
        for place in range(len(variable.features)):
            ids = np.flatnonzero(variable.pools == place)
            ids = ids[:: variable.raw.size // len(variable.features) // _MOST_READ + 1]
            values = variable.pick(variable.values, ids).astype(float)
            values = np.sort(values[np.isfinite(values)])
            if values.size:
                yield np.append(values[:: values.size // 2000 + 1], values[-1])


def _deviations(variable: LabelledVariable, period: Period) -> np.ndarray:
    backend, turns = variable.backend, periods_of(variable, period)

    def of(cells: Cells) -> np.ndarray:
        return backend.compute(backend.derive(deviations, backend.moments(cells), variable.pools))[
            0
        ]

    plain = of(variable.values)
    if turns is None:
        return plain
    periods = backend.per_cell(turns, variable.raw)
    waves = (backend.elementwise(sine, np.float64, variable.values, periods, a) for a in (0, 0.25))
    variance = np.nansum([of(wave) ** 2 for wave in waves], axis=0)
    # That of a wrapped normal distribution, up to that of angles which have no preference.
    radians = np.sqrt(np.minimum(-np.log((1 - variance).clip(1e-9)), np.pi**2 / 3))
    by_feature = np.empty(plain.size)
    by_feature[variable.pools] = turns.ravel()
    angular = np.where(radians > 0, radians, np.nan) * by_feature / (2 * np.pi)
    return np.where(np.isnan(by_feature), plain, angular)


def spreads_of(
    container: LabelledContainer, variables: Sequence[LabelledVariable], period: Period
) -> xr.DataArray:
    """Each feature's standard deviation within its series, or NaN if it is constant."""
    tables = []
    for variable in variables:
        axes = {}
        if variable.feature is not None:
            axes[variable.feature] = pd.Index(variable.features, tupleize_cols=False)
        found: Any = 1.0
        if (axes or len(variables) > 1) and variable.raw.size:
            found = _deviations(variable, period)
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
