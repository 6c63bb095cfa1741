"""Between series and the groups in which they share their outages."""

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.gaps.kernels.tiles import INELIGIBLE


@kernel
def add_members(
    levels: np.ndarray,
    groups: np.ndarray,
    table: np.ndarray,
    counts: np.ndarray,
    chances: np.ndarray,
) -> None:
    """Add each row's eligible cells to its group's `counts`, and with a `table` their chances."""
    for row in range(len(levels)):
        own, count = levels[row], counts[groups[row]]
        for t in range(own.size):
            count[t] += own[t] != INELIGIBLE
        if table.size:
            chance = chances[groups[row]]
            for t in range(own.size):
                chance[t] += table[own[t]]


@kernel
def fill_members(
    levels: np.ndarray, groups: np.ndarray, outages: np.ndarray, taken: np.ndarray
) -> None:
    for row in range(len(levels)):
        own, outage, out = levels[row], outages[groups[row]], taken[row]
        for t in range(own.size):
            out[t] = outage[t] & (own[t] != INELIGIBLE)
