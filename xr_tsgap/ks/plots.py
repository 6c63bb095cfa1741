"""The states' probabilities, and error rates with their intervals."""

import numpy as np
lazy from matplotlib.axes import Axes

from xr_tsgap._drawing import BLUE, ORANGE, new_axes
from xr_tsgap.ks.diagnostics.uncertainty import UNIDENTIFIED, Diagnosed, summary
from xr_tsgap.ks.display import has_quick_errors
from xr_tsgap.ks.structures.hasse import MOST_STATES, plot_hasse

MARKERS = {"fixed": "s", "boundary": "D", "unidentified": "x", "no standard error": "."}


def plot_states(fit: Diagnosed, ax: "Axes | None") -> "Axes":
    """The Hasse diagram of a fit. A mass that is not identified has a question mark."""
    fit.spec.require_states("A Hasse diagram")
    masses, loose = fit.pi.to_numpy(), np.zeros(len(fit.structure), bool)
    if len(fit.structure) <= MOST_STATES and has_quick_errors(fit):
        loose = fit.precision["pi"].status == UNIDENTIFIED
    notes = [
        f"\n{m:.0%} ?" if flag else f"\n{m:.1%}" for m, flag in zip(masses, loose, strict=True)
    ]
    ax = plot_hasse(fit.structure.table, fit.structure.short_label, ax, masses, notes)
    ax.set_title("State probabilities, as areas" + " (? not identified)" * bool(loose.any()))
    return ax


def plot_errors(fit: Diagnosed, level: float, ax: "Axes | None") -> "Axes":
    """One line for each item. A rate without an interval has a marker that says why."""
    table, n_items = summary(fit, level), len(fit.items)
    ax = ax or new_axes(7, min(1.6 + 0.32 * n_items, 40))
    for name, meaning, colour, offset in [
        ("beta", "careless error", BLUE, -0.16),
        ("eta", "lucky guess", ORANGE, 0.16),
    ]:
        rates, y = table.loc[name], np.arange(n_items) + offset
        ax.hlines(y, rates["lower"], rates["upper"], color=colour)
        ax.plot([], [], "o-", color=colour, label=f"{name} ({meaning})")
        for status in rates["status"].unique():
            rows = (rates["status"] == status).to_numpy()
            face = colour if status == "estimated" else "white"
            marker = MARKERS.get(status, "o")
            ax.plot(rates["estimate"][rows], y[rows], marker, color=colour, mfc=face, markersize=5)
    shown = set(table.loc[["beta", "eta"], "status"])
    for status in [status for status in MARKERS if status in shown]:
        ax.plot([], [], MARKERS[status], color="0.3", mfc="white", markersize=5, label=status)
    ax.set_yticks(range(n_items), [str(item) for item in fit.items], parse_math=False)
    ax.set(ylim=(n_items - 0.4, -0.6), xlabel=f"Probability, with {100 * level:g}% interval")
    ax.set_xlim(left=-0.02 * ax.get_xlim()[1])
    ax.grid(axis="x", color="0.92")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=9)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
