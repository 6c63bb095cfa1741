"""The Hasse diagram of a table of states."""

import textwrap
from collections.abc import Callable

import numpy as np
lazy from matplotlib.axes import Axes

from xr_tsgap._drawing import BLUE, new_axes
from xr_tsgap._messages import import_extra
from xr_tsgap.ks.core.sets import covers

MOST_STATES = 5000
MOST_LABELS, LABELS_IF_CROWDED = 24, 5
WIDEST_LABEL, WIDEST_LINE = 40, 26


def plot_hasse(
    table: np.ndarray,
    label_of: Callable[[int, int], str],
    ax: "Axes | None",
    masses: np.ndarray | None = None,
    notes: list[str] | None = None,
) -> "Axes":
    """States by their number of items, each joined to those just above it."""
    if len(table) > MOST_STATES:
        raise ValueError(
            f"A Hasse diagram takes up to {MOST_STATES:,} states, not {len(table):,}; "
            "look at the largest values of pi instead."
        )
    heights, edges = table.sum(axis=1), covers(table)
    widest, n_levels = np.bincount(heights).max(), np.ptp(heights) + 1
    ax = ax or new_axes(np.clip(2.2 * widest + 1.5, 5, 12), np.clip(0.65 * n_levels + 1, 3.5, 10))
    points = np.column_stack([spread_out(heights, edges), heights])
    lines = import_extra("matplotlib.collections", "plot").LineCollection
    ax.add_collection(lines(points[edges], colors="0.75", linewidths=min(1, 8 / widest), zorder=1))
    areas = np.full(len(points), min(80, 600 / widest))
    if masses is not None:
        areas = 6 + min(900, 9000 / widest) * masses / masses.max()
    ax.scatter(points[:, 0], heights, areas, color=BLUE, linewidths=0, zorder=2)

    labelled = np.arange(len(points))
    if len(points) > MOST_LABELS:
        labelled = labelled[:0] if masses is None else np.argsort(-masses)[:LABELS_IF_CROWDED]
    for k in labelled.tolist():
        label = label_of(k, WIDEST_LABEL)
        most_lines = 2 if len(label) > WIDEST_LABEL else None  # A label that fits is never cut.
        ax.annotate(
            textwrap.fill(label, WIDEST_LINE, max_lines=most_lines) + (notes[k] if notes else ""),
            tuple(points[k]),
            (np.sqrt(areas[k]) / 2 + 3, 0),
            textcoords="offset points",
            va="center",
            fontsize=8,
            parse_math=False,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.75, "pad": 1},
        )
    ax.set(xlim=(0, 1.08), xticks=[], ylabel="Items mastered")
    ax.set_ylim(heights.min() - 0.6, heights.max() + 0.6)
    ax.locator_params(axis="y", integer=True)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    return ax


def spread_out(heights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Horizontal places that keep each state near the mean of those below it."""
    places = np.zeros(len(heights))
    lower, upper = edges.T
    n_below = np.maximum(np.bincount(upper, minlength=len(heights)), 1)
    for height in np.unique(heights):
        level = np.flatnonzero(heights == height)
        pull = (np.bincount(upper, places[lower], len(heights)) / n_below)[level]
        places[level[np.argsort(pull, kind="stable")]] = (np.arange(len(level)) + 0.5) / len(level)
    return places
