"""Pictures of comparisons."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xr_tsgap._drawing import PALETTE, as_text, axes_or_current, legend_above
from xr_tsgap._messages import unknown

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def comparison(values: xr.DataArray, selection: Mapping[str, Any], ax: "Axes | None") -> "Axes":
    ax = axes_or_current(ax)
    for name, label in selection.items():
        if name not in values.dims:
            raise ValueError(unknown("dimension", name, values.dims))
        wanted = label if isinstance(label, list) else [label]
        for one in wanted:
            if one not in values.get_index(name):
                raise ValueError(unknown(name, one, values.get_index(name)))
        values = values.isel({name: values.get_index(name).get_indexer(wanted)})
    shown = []
    for dim in values.dims[1:-2]:
        first = int(values.notnull().any([d for d in values.dims if d != dim]).values.argmax())
        shown.append(as_text(values[dim].values[first]))
        values = values.isel({dim: first})

    imputers: Sequence[Any] = values["imputer"].values.tolist()
    rows = np.arange(values.sizes["scenario"])
    for i, name in enumerate(imputers):
        errors, color = values.isel(imputer=i).values, PALETTE[i % len(PALETTE)]
        at = rows + (i + 0.5) / len(imputers) * 0.7 - 0.35
        ax.plot(errors, np.broadcast_to(at[:, None], errors.shape), "|", color=color, alpha=0.6)
        failed = " (failed)" if np.isnan(errors).all() else ""
        ax.plot(
            errors.mean(1),
            at,
            "osD^"[i // len(PALETTE) % 4],
            color=color,
            label=as_text(name) + failed,
        )
    for row in rows[1:]:
        ax.axhline(row - 0.5, color="0.85", lw=0.8)
    ax.set_yticks(rows, [as_text(name) for name in values["scenario"].values])
    ax.set(ylim=(rows.size - 0.5, -0.5), xlim=(0, None))
    of = f" of {', '.join(shown)}" if shown else ""
    ax.set_xlabel(f"{str(values.name).upper()}{of} (dot: mean, ticks: repeats)")
    legend_above(ax)
    return ax
