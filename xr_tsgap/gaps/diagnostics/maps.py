"""Gaps on a map, and real gaps beside simulated ones."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from xr_tsgap._drawing import as_text, axes_or_current
from xr_tsgap._messages import import_extra
from xr_tsgap.gaps.containers import Labelled, LabelledContainer, LabelledVariable
from xr_tsgap.gaps.containers.places import in_one_piece, is_longitude, map_axes
from xr_tsgap.gaps.diagnostics import plots
from xr_tsgap.gaps.diagnostics.layouts import grid_axes, map_numbers
from xr_tsgap.gaps.diagnostics.likes import donor_of, is_gap_table, is_list_of_lengths
from xr_tsgap.gaps.diagnostics.plots import INJECTED, OBSERVED, OLD, Injected

_NEVER_OBSERVED = "#ffffff"


def _axes_of(variable: LabelledVariable) -> list[Hashable]:
    known = variable.coordinates
    found = map_axes(known)
    return found if len(found) == 2 else [key for key in variable.keys if key in known][-2:]


def gap_map(
    container: LabelledContainer,
    cells: Injected,
    selection: Mapping[str, Any],
    ax: "Axes | None",
    typical: bool = False,
) -> "Axes":
    """Unless a time is selected, the first with injected gaps; or one with a `typical` share."""
    variable, injected, ids = plots.choose(container, cells, selection)[0]
    if len(names := _axes_of(variable)) < 2:
        raise ValueError("A map needs two coordinates, such as lat and lon. Use plot() instead.")
    coordinates = [variable.coordinate(name) for name in names]
    others = map_numbers(variable, coordinates)
    ids = ids[others[ids] == others[ids[0]]]
    kinds, time = _at_one_time(variable, injected, ids, selection, typical)
    north, east = (variable.at_series(own)[ids] for own in coordinates)
    if is_longitude(names[1], variable.coordinates[names[1]]):
        east = in_one_piece(east)

    ax, colors = axes_or_current(ax), import_extra("matplotlib.colors", "plot")
    palette = colors.ListedColormap([OBSERVED, OLD, INJECTED, _NEVER_OBSERVED])
    style = {"cmap": palette, "vmin": -0.5, "vmax": 3.5, "rasterized": ids.size > 5000}
    if grid_axes(variable, coordinates):
        (rows, row), (columns, column) = (
            np.unique(own, return_inverse=True) for own in (north, east)
        )
        image = np.full((rows.size, columns.size), 3)
        image[row, column] = kinds
        ax.pcolormesh(columns, rows, image, shading="nearest", **style)
    else:
        ax.scatter(east, north, np.clip(1e5 / ids.size, 1, 60), kinds, marker="s", lw=0, **style)
    ax.set(xlabel=as_text(names[1]), ylabel=as_text(names[0]))
    ax.set_title(as_text(time).removesuffix(" 00:00:00"), loc="left", fontsize="medium", pad=18)
    plots.legend_of_kinds(ax)
    return ax


def _at_one_time(
    variable: LabelledVariable,
    injected: Any,
    ids: np.ndarray,
    selection: Mapping[str, Any],
    typical: bool,
) -> tuple[np.ndarray, Any]:
    """For each series 0 if observed, 1 in an old gap, 2 if injected, 3 if it never has a value."""
    labels, backend = variable.time.labels, variable.backend
    times = labels.unique().sort_values() if variable.is_ragged else labels
    steps = np.arange(len(times))[plots.window_of(times, variable, selection)]
    if not steps.size:
        raise ValueError("The data has no step at the selected time. Check it against sim.data.")
    if variable.is_ragged:
        series = np.repeat(np.arange(variable.n_series), np.diff(variable.time.bounds))
        values, gone = (
            np.full((variable.n_series, len(times)), np.nan),
            np.zeros((variable.n_series, len(times)), bool),
        )
        values[series, times.get_indexer(labels)] = variable.values
        gone[series, times.get_indexer(labels)] = injected
    else:
        values, gone = backend.array(variable.values), injected
    missing, over_series = np.isnan(values), tuple(range(values.ndim - 1))
    if typical:
        counts = np.asarray((gone if gone.any() else missing).sum(over_series))[steps]
        step = steps[abs(counts - counts.mean()).argmin()]
    else:
        step = steps[np.asarray(gone[..., steps].any(over_series)).argmax()]
    kinds = np.where(missing.all(-1), 3, missing[..., step] + 2 * gone[..., step])
    return np.asarray(kinds).ravel()[ids], times[step]


def beside(
    container: LabelledContainer, cells: Injected, real: Any, selection: Mapping[str, Any]
) -> "Figure":
    has_data = isinstance(real, Labelled) and not (is_gap_table(real) or is_list_of_lengths(real))
    donor: Any = donor_of(real, container) if has_data else container
    variables = [v for v, _ in (donor.targets(None) if has_data else cells)]
    names = {variable.name for variable, _ in cells}
    variables = [variable for variable in variables if variable.name in names] or variables
    untouched = [(variable, np.broadcast_to(False, variable.raw.shape)) for variable in variables]
    timeless = {k: v for k, v in selection.items() if k not in ("time", container.time.name)}

    figure = import_extra("matplotlib.pyplot", "plot").figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplot_mosaic(
        [["real", "simulated"], ["lengths", "lengths"]], height_ratios=[3, 2]
    )
    for name, held, own, chosen in (
        ("real", donor, untouched, timeless if has_data else selection),
        ("simulated", container, cells, selection),
    ):
        if len(_axes_of(own[0][0])) == 2 and own[0][0].n_series >= 50:
            gap_map(held, own, chosen, axes[name], typical=True)
        else:
            plots.raster(held, own, chosen, axes[name])
        when = axes[name].get_title(loc="left")
        axes[name].set_title(
            f"{name}, {when}" if when else name, loc="left", fontsize="medium", pad=18
        )
    axes["real"].get_legend().remove()
    plots.gap_lengths(container, cells, real, timeless, axes["lengths"])
    return figure
