"""Ridges of the likelihood that bend away from the estimate, which its curvature does not show."""

from copy import copy

import numpy as np

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.driver import maximize
from xr_tsgap.ks.core.likelihood import Likelihood

_WEAK, _MOST_RATES = 0.04, 8
"""Only the rates with the largest standard errors above this are followed."""
_MOST_WORK = 2 * 10**6
"""Rows times parameters squared. Each step along a ridge costs a fit."""
_Z = 1.96
_EDGE, _TOL, _MOST_ITERATIONS = 0.005, 1e-4, 100


@serial_blas
def widened(
    likelihood: Likelihood, x: np.ndarray, std_error: np.ndarray, design_effect: float
) -> np.ndarray:
    """Standard errors whose 95% intervals reach the far points that fit within that confidence."""
    spec, rates = likelihood.spec, np.nan_to_num(std_error[: likelihood.spec.n_rates])
    if len(likelihood.patterns.weights) * spec.size**2 > _MOST_WORK:
        return std_error
    floor, reach = likelihood.evaluate(x).value - design_effect * _Z**2 / 2, np.zeros(len(x))
    for slot in np.argsort(-rates, kind="stable")[: min(_MOST_RATES, (rates > _WEAK).sum())]:
        for sign in -1, 1:
            point, distance = x, 3 * rates[slot]
            while True:
                value = np.clip(x[slot] + sign * distance, _EDGE, 1 - _EDGE)
                if abs(value - x[slot]) <= max(_Z * rates[slot], abs(point[slot] - x[slot])):
                    break
                point, height = _best_with(likelihood, point, slot, value)
                if not height >= floor:
                    break
                reach, distance = np.maximum(reach, abs(point - x)), 1.5 * distance
    return np.maximum(std_error, reach / _Z)


def _best_with(
    likelihood: Likelihood, start: np.ndarray, slot: int, value: float
) -> tuple[np.ndarray, float]:
    held, x = copy(likelihood), start.copy()
    held.lower, held.upper = likelihood.lower.copy(), likelihood.upper.copy()
    x[slot] = held.lower[slot] = held.upper[slot] = value
    x, history, _ = maximize(held, held.evaluate(x), _TOL, _MOST_ITERATIONS)
    return x, float(history[-1])
