"""What all plots share."""

from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from xr_tsgap._messages import import_extra

BLUE, ORANGE = "#0072b2", "#d55e00"
PALETTE = (BLUE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", ORANGE, "#000000", "#999933")


def axes_or_current(ax: "Axes | None") -> "Axes":
    return import_extra("matplotlib.pyplot", "plot").gca() if ax is None else ax


def as_text(label: Any) -> str:
    """A label as literal text: matplotlib reads `$` as maths, and hides a leading `_`."""
    text = f"{label:.5g}" if isinstance(label, (float, np.floating)) else str(label)
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def legend_above(ax: "Axes", **options: Any) -> None:
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=4,
        frameon=False,
        borderaxespad=0.1,
        fontsize="small",
        **options,
    )


def new_axes(width: float, height: float) -> "Axes":
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]
