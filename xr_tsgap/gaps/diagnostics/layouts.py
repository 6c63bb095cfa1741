"""How a variable's series are laid out in the space of some of its coordinates."""

import numpy as np

from xr_tsgap.gaps.containers import Variable


def grid_axes(variable: Variable, coordinates: list[np.ndarray]) -> list[int] | None:
    """The dimension of each coordinate, if each runs along one of its own."""
    axes = [int(np.argmax(own.shape)) for own in coordinates]
    plain = all(own.size == max(own.shape) and 0 < np.ptp(own) < np.inf for own in coordinates)
    return axes if plain and len({*axes}) == len(axes) > 1 and not variable.is_ragged else None


def map_numbers(variable: Variable, coordinates: list[np.ndarray]) -> np.ndarray:
    """For each series, one number for its labels in the keys that the coordinates do not span."""
    reached = variable.keys_along(coordinates)
    numbers = variable.numbered([key for key in variable.keys if key not in reached])
    return np.broadcast_to(numbers, variable.backend.series_shape).ravel()
