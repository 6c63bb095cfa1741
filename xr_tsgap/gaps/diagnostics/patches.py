"""Where a variable's cells lie, counted in patches."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap.gaps.containers import Container, Variable
from xr_tsgap.gaps.containers.places import is_longitude
from xr_tsgap.gaps.containers.times.axis import TimeAxis
from xr_tsgap.gaps.diagnostics.likes import donor_of
from xr_tsgap.gaps.diagnostics.patch_fitting import fit_shape
from xr_tsgap.gaps.engine.survey import Target
from xr_tsgap.gaps.kernels.fields import FRACTION_BITS, Points
from xr_tsgap.gaps.patterns.patch import Patch

USUAL_GAIN = 0.6


def patch_shape(
    pattern: Patch, variables: Sequence[Variable], like: Any, container: Container
) -> dict[str, Any]:
    """`patch_size` and `patch_gain` as a recipe holds them: as given, or else fitted."""
    if pattern.patch_size is None:
        donors = (
            variables if like is None else [v for v, _ in donor_of(like, container).targets(None)]
        )
        sizes, gain = fit_shape(variables[0], donors, pattern.patch_gain, like is None)
        return {"patch_size": sizes, "patch_gain": gain}
    if like is not None:
        raise ValueError("patch_size and like both set the shape of the patches; give only one.")
    gain = USUAL_GAIN if pattern.patch_gain is None else pattern.patch_gain
    return {"patch_size": dict(pattern.patch_size), "patch_gain": gain}


def give_points(
    variable: Variable, target: Target, shared: Sequence[Hashable], shape: Mapping[str, Any]
) -> None:
    time, rows, periods, places = variable.time, [], [], []
    along_time = (*[1] * (variable.raw.ndim - 1), -1)
    steps = pd.factorize(time.clock, sort=True)[0] if len(time.bounds) > 2 else None
    for name in sorted(shape["patch_size"], key=str):
        size = shape["patch_size"][name]
        if name in (time.name, "time"):
            rows.append(_in_patches(_times_in_patches(time, size)).reshape(along_time))
            periods.append(0)
            steps = np.zeros(1 if steps is None else steps.size, int)
            continue
        size = checks.number(f"patch_size[{name!r}]", size, 0, math.inf, "()")
        places.append(np.nan_to_num(variable.coordinate(name)))
        # The lattice of a longitude closes on itself, so it needs a whole number of patches.
        wraps = is_longitude(name, variable.coordinates.get(name, {})) and size > 1e-3
        periods.append(max(round(360 / size), 2) if wraps else 0)
        rows.append(
            _in_patches(places[-1] % 360 * periods[-1] / 360 if wraps else places[-1] / size)
        )
    reached = variable.keys_along(places)
    merged = [
        key
        for key in variable.keys
        if key in shared or (key == variable.feature and "feature" in shared)
    ]
    if both := [key for key in reached if key in merged]:
        raise ValueError(
            f"patch_size already spreads the gaps over {both[0]!r}; it cannot be shared."
        )
    series = variable.numbered([key for key in variable.keys if key not in (*reached, *merged)])
    steps = np.arange(len(time.labels)) if steps is None else steps
    series = (
        np.broadcast_to(series, variable.backend.series_shape) if variable.is_ragged else series
    )
    rows = [variable.backend.per_cell(series, variable.raw), steps.reshape(along_time), *rows]
    shape_of, bounds = variable.backend.series_shape, time.bounds if variable.is_ragged else None
    if target.groups is not None:
        groups = variable.backend.grouped(target.groups)
        rows = [groups.of_any_member(row) for row in rows]
        shape_of, bounds = groups.backend.series_shape, getattr(groups.backend, "bounds", None)
    rows = [np.ascontiguousarray(row, np.uint32) for row in rows]
    strides = [np.where(np.array(row.shape) > 1, row.strides, 0) // 4 for row in rows]
    target.example = Points(
        np.concatenate([row.ravel() for row in rows]),
        np.cumsum([0] + [row.size for row in rows[:-1]]),
        np.array(strides),
        shape_of,
        bounds,
        np.array(periods),
        shape["patch_gain"],
    )


def _in_patches(positions: np.ndarray) -> np.ndarray:
    return np.floor(positions * 2**FRACTION_BITS).astype(np.int64).astype(np.uint32)


def _times_in_patches(time: TimeAxis, size: Any) -> np.ndarray:
    """A number is in the axis' own unit, or in steps if that holds dates."""
    if isinstance(size, (int, float, np.integer, np.floating)) and not isinstance(
        size, np.timedelta64
    ):
        size = checks.number("patch_size['time']", size, 0, math.inf, "()")
        size *= 1 if time.per_second is None else time.step
    else:
        size = time.measure("patch_size['time']", size).steps * time.step
    return time.clock / size
