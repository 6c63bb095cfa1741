"""The graph of a course's prerequisites."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from xr_tsgap._drawing import BLUE, new_axes
from xr_tsgap._messages import import_extra
from xr_tsgap.ks.core.sets import Clauses
from xr_tsgap.ks.core.units import Units
from xr_tsgap.ks.data.labels import Items, per_item
from xr_tsgap.ks.structures.hasse import spread_out

MOST_LABELS = 60


def plot_course(
    items: Items, clauses: Clauses, units: Units, mastery: Any, ax: "Axes | None"
) -> "Axes":
    colours = (
        {"color": BLUE}
        if mastery is None
        else {"c": _chances(mastery, items), "cmap": "viridis", "vmin": 0, "vmax": 1}
    )
    depths = np.zeros(len(units), int)
    for block in units.blocks:
        below = [p for unit in block for p in units.parents(unit) if p not in block]
        depths[block] = depths[below].max(initial=-1) + 1
    heights = depths[units.unit_of]
    links = [
        (needed, item, all(needed in way for way in alternatives))
        for item, alternatives in enumerate(clauses)
        for needed in sorted(set().union(*alternatives))
    ]
    edges, certain = np.hsplit(np.array(links, int).reshape(-1, 3), [2])
    points, widest = (
        np.column_stack([spread_out(heights, edges), heights]),
        np.bincount(heights).max(),
    )
    ax = ax or new_axes(np.clip(1.2 * widest + 2, 5, 12), np.clip(0.6 * heights.max() + 2, 3.5, 10))
    lines = import_extra("matplotlib.collections", "plot").LineCollection
    for style, chosen in ("-", certain[:, 0] == 1), ("--", certain[:, 0] == 0):
        ax.add_collection(
            lines(
                points[edges[chosen]],
                colors="0.7",
                linestyles=style,
                linewidths=min(1, 15 / widest),
                zorder=1,
            )
        )
    dots = ax.scatter(
        *points.T, s=np.clip(12_000 / len(items), 6, 160), linewidths=0, zorder=2, **colours
    )  # type: ignore[misc, arg-type]
    if mastery is not None:
        ax.figure.colorbar(dots, ax=ax, label="Probability of mastery", shrink=0.6)
    for item, point in zip(items, points if len(items) <= MOST_LABELS else (), strict=False):
        text = textwrap.fill(str(item), 18, max_lines=2)
        ax.annotate(
            text,
            tuple(point),
            (0, 8),
            textcoords="offset points",
            ha="center",
            fontsize=8,
            parse_math=False,
        )
    ax.set(xlim=(0, 1), xticks=[], ylim=(-0.6, heights.max() + 0.6), ylabel="Prerequisites deep")
    ax.locator_params(axis="y", integer=True)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    return ax


def _chances(mastery: Any, items: Items) -> np.ndarray:
    if isinstance(mastery, pd.DataFrame):
        if len(mastery) != 1:
            raise ValueError("Give one person's mastery, as in mastery.loc[person], or its mean().")
        mastery = mastery.iloc[0]
    return per_item(mastery, items, "mastery", up_to_one=True)
