"""The simplest imputers."""

import numpy as np

from xr_tsgap._jit import kernel


@kernel
def fill_along_time(
    values: np.ndarray, bounds: np.ndarray, clock: np.ndarray, turns: np.ndarray, linear: bool
) -> None:
    """In place, from the last value or between two. An angle goes the short way round its turn.

    The first and the last value are held to the ends of their series. `clock` holds the time of
    each cell, or of each step if the series share them.
    """
    for row in range(bounds.size - 1):
        origin, last = 0 if clock.size == values.size else bounds[row], -1
        for cell in range(bounds[row], bounds[row + 1]):
            if abs(values[cell]) < np.inf:
                if last < 0:
                    for gap in range(bounds[row], cell):
                        values[gap] = values[cell]
                elif linear and last < cell - 1:
                    rise = values[cell] - values[last]
                    rise -= np.rint(rise / turns[row]) * turns[row] if turns[row] > 0 else 0
                    slope = rise / (clock[cell - origin] - clock[last - origin])
                    for gap in range(last + 1, cell):
                        value = values[last] + slope * (clock[gap - origin] - clock[last - origin])
                        values[gap] = value % turns[row] if turns[row] > 0 else value
                last = cell
            elif last >= 0:
                values[cell] = values[last]
