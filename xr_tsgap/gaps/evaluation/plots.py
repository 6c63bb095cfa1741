"""Pictures of comparisons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
lazy from matplotlib.axes import Axes

from xr_tsgap._drawing import PALETTE, as_text, axes_or_current, legend_above
from xr_tsgap.gaps.evaluation.contrasts import Repeats
from xr_tsgap.gaps.evaluation.metrics.base import METRICS


def label_of(values: xr.DataArray) -> str:
    name = as_text(values.name)
    units = f" [{as_text(values.attrs['units'])}]" if values.attrs.get("units", "1") != "1" else ""
    units += f" of {as_text(values.attrs['of'])}" if "of" in values.attrs else ""
    return (
        name.upper() if values.name in METRICS and len(name) <= 4 and name != "bias" else name
    ) + units


def against_rate(repeats: Repeats, scenarios: xr.DataArray, ax: "Axes | None") -> "Axes":
    """A line for each imputer and list of rates; without lists, one through all scenarios."""
    means, deviations = repeats.mean(), repeats.variance() ** 0.5
    scenarios = scenarios.reindex_like(means)
    rates, sweeps = scenarios["missing_rate"].values, scenarios["sweep"].to_index()
    lines = {name: np.flatnonzero(sweeps.isin([name])) for name in sweeps[sweeps.duplicated()]}
    lines = lines or {None: np.flatnonzero(~np.isnan(rates))}
    if None in lines and not 1 < np.unique(rates[lines[None]]).size == lines[None].size:
        raise ValueError("There is no sweep to draw. Give a scenario a list as its missing_rate.")
    ax = axes_or_current(ax)
    for number, (sweep, places) in enumerate(lines.items()):
        places = places[rates[places].argsort()]
        for i, name in enumerate(means.get_index("imputer")):
            mean, deviation = (
                own.isel(imputer=i, scenario=places).values for own in (means, deviations)
            )
            label = as_text(name) + f", {as_text(sweep)}" * (len(lines) > 1)
            color, style = PALETTE[i % len(PALETTE)], ("-", "--", ":", "-.")[number % 4]
            ax.plot(rates[places], mean, marker="o", ms=4, ls=style, color=color, label=label)
            ax.fill_between(
                rates[places], mean - deviation, mean + deviation, color=color, alpha=0.15, lw=0
            )
    ax.set(xlabel="missing rate", ylabel=label_of(repeats.values))
    legend_above(ax)
    return ax


def comparison(repeats: Repeats, ax: "Axes | None") -> "Axes":
    ax, values = axes_or_current(ax), repeats.values.transpose("scenario", ..., "imputer", "repeat")
    means = repeats.mean().transpose(*values.dims[:-1])
    shown = []
    for dim in values.dims[1:-2]:
        first = int(values.notnull().any([d for d in values.dims if d != dim]).values.argmax())
        shown.append(as_text(values[dim].values[first]))
        values, means = values.isel({dim: first}), means.isel({dim: first})

    imputers: Sequence[Any] = values["imputer"].values.tolist()
    rows = np.arange(values.sizes["scenario"])
    for i, name in enumerate(imputers):
        errors, color = values.isel(imputer=i).values, PALETTE[i % len(PALETTE)]
        at = rows + (i + 0.5) / len(imputers) * 0.7 - 0.35
        ax.plot(errors, np.broadcast_to(at[:, None], errors.shape), "|", color=color, alpha=0.6)
        failed = " (failed)" if np.isnan(errors).all() else ""
        ax.plot(
            means.isel(imputer=i).values,
            at,
            "osD^"[i // len(PALETTE) % 4],
            color=color,
            label=as_text(name) + failed,
        )
    for row in rows[1:]:
        ax.axhline(row - 0.5, color="0.85", lw=0.8)
    ax.set_yticks(rows, [as_text(name) for name in values["scenario"].values])
    ax.set(ylim=(rows.size - 0.5, -0.5), xlim=(None if (values < 0).any() else 0, None))
    of = f" of {', '.join(shown)}" if shown else ""
    ax.set_xlabel(f"{label_of(values)}{of} (dot: mean, ticks: repeats)")
    legend_above(ax)
    return ax
