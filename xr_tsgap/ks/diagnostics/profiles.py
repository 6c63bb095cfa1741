"""Profile likelihood intervals for a mean over the states.

Unlike a standard error, they hold where masses are zero or not identified. The likelihood is
tilted towards large or small values of the mean, until its maximum has lost as much as is allowed.
"""

import math

import numpy as np

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.driver import maximize
from xr_tsgap.ks.core.likelihood import Likelihood

_TOL, _MOST_ITERATIONS, _MOST_TILTS = 1e-6, 500, 25


class _Tilted(Likelihood):
    """Adds `rewards @ masses`, with no reward below zero. For EM those are further people."""

    def __init__(self, inner: Likelihood, rewards: np.ndarray) -> None:
        super().__init__(inner.spec, inner.patterns)
        self.inner, self.rewards = inner, rewards

    def expect(self, x: np.ndarray, pseudo_count: float = 0.0) -> tuple[float, np.ndarray]:
        value, statistics = self.inner.expect(x)
        added = self.rewards * x[self.simplex].reshape(self.rewards.shape)
        statistics[0, self.simplex] += added.ravel()
        statistics[1, self.simplex] += added.sum(axis=1).repeat(added.shape[1])
        return value + added.sum(), statistics

    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.inner.information(x, chosen)

    def costs(self, n_chosen: int) -> tuple[float, float]:
        return self.inner.costs(n_chosen)


@serial_blas
def profile_interval(
    likelihood: Likelihood, x: np.ndarray, slopes: np.ndarray, z: float
) -> tuple[float, float]:
    """For the sum of `slopes`, which are group by state, times the masses."""
    return -_highest(likelihood, x, -slopes, z), _highest(likelihood, x, slopes, z)


def _highest(likelihood: Likelihood, x: np.ndarray, slopes: np.ndarray, z: float) -> float:
    masses, top = likelihood.simplex, likelihood.expect(x)[0]
    rewards, most = slopes - slopes.min(axis=1, keepdims=True), slopes.max(axis=1).sum()
    # Each end is a tilt, the mean that it led to, and the root of twice the loss.
    inside, outside = (0.0, slopes.ravel() @ x[masses], 0.0), None
    tilt = 4 * z * math.sqrt(likelihood.total) / max(rewards.max(), 1e-300)
    for _ in range(_MOST_TILTS):
        if most - inside[1] < 1e-6:
            break
        start = x.copy()  # An empty state must be able to fill.
        start[masses] = 0.99 * x[masses] + 0.01 / slopes.shape[1]
        tilted = _Tilted(likelihood, tilt * rewards)
        found = maximize(tilted, tilted.evaluate(start), _TOL, _MOST_ITERATIONS).x
        loss = math.sqrt(2 * max(top - likelihood.expect(found)[0], 0))
        reached = tilt, slopes.ravel() @ found[masses], loss
        if loss <= z:
            inside, x = max(inside, reached, key=lambda end: end[1]), found
        else:
            outside = reached
        if outside is None:
            tilt *= min(1.05 * z / max(loss, 1e-9), 4)
            continue
        part = (z - inside[2]) / (outside[2] - inside[2])
        if (
            outside[2] - inside[2] < 0.2 * z
            or abs(loss - z) < 0.02 * z
            or outside[0] < 1.02 * inside[0]
        ):
            break
        tilt = inside[0] + min(max(part, 0.2), 0.8) * (outside[0] - inside[0])
    if outside is None:
        return float(inside[1])
    return float(inside[1] + (z - inside[2]) / (outside[2] - inside[2]) * (outside[1] - inside[1]))
