"""Profile likelihood intervals for a mean over the states.

Unlike a standard error, they hold where masses are zero or not identified. The likelihood is
tilted towards large or small values of the mean, until its maximum has lost as much as is allowed.

A parameter that the tilt drives to a bound had been fitting noise, and its loss says little of the
mean. So each of them adds a degree of freedom to what is allowed (Susko, 2013). Along a ridge the
maximum gathers such noise until a rate meets its bound, so such rates set the least number added.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.driver import maximize
from xr_tsgap.ks.core.likelihood import Likelihood

_TOL, _AT_THE_END, _MOST_ITERATIONS, _MOST_TILTS = 1e-6, 1e-6, 500, 25
_UTMOST = 100
"""A tilt of so many times the sample leaves nobody outside the states that it favours."""
_NOBODY = 0.01
"""A parameter within so many people of a bound is on it."""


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

    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[Arrow, np.ndarray]:
        information, squares = self.inner.information(x, chosen)
        # A reward pulls at states that no row scores for, whose steps nothing else would damp.
        pulls = np.zeros(len(x))
        pulls[self.simplex] = self.rewards.ravel()
        return information, squares + pulls[chosen]

    def costs(self, n_chosen: int) -> tuple[float, float]:
        return self.inner.costs(n_chosen)


class _End(NamedTuple):
    """A tilt, the mean that it led to, and the root of the share of the allowed loss it cost."""

    tilt: float
    mean: float
    cost: float


@serial_blas
def highest_mean(
    likelihood: Likelihood,
    x: np.ndarray,
    slopes: np.ndarray,
    level: float,
    design_effect: float,
    on_ridge: np.ndarray,
) -> float:
    """The upper limit for the sum of `slopes`, which are group by state, times the masses.

    `level` is two-sided, and `on_ridge` marks the parameters that are not identified.
    """
    masses, top = likelihood.simplex, likelihood.expect(x)[0]
    rewards, most = slopes - slopes.min(axis=1, keepdims=True), slopes.max(axis=1).sum()
    is_tilted = masses.start + np.flatnonzero(rewards.any(axis=1).repeat(rewards.shape[1]))
    was_free = ~_on_a_bound(likelihood, x)
    n_ridge_ends = np.count_nonzero((on_ridge & ~was_free)[: likelihood.spec.n_rates])

    def tilt_from(start: np.ndarray, tilt: float, tail: float) -> tuple[np.ndarray, _End]:
        start = start.copy()  # An empty state must be able to fill.
        start[is_tilted] = 0.99 * start[is_tilted] + 0.01 / slopes.shape[1]
        tilted = _Tilted(likelihood, tilt * rewards)
        found = maximize(tilted, tilted.evaluate(start), _TOL, _MOST_ITERATIONS).x
        freedom = 1 + max(np.count_nonzero(was_free & _on_a_bound(likelihood, found)), n_ridge_ends)
        allowed = design_effect * chdtri(freedom, tail) / 2
        cost = math.sqrt(max(top - likelihood.expect(found)[0], 0) / allowed)
        return found, _End(tilt, float(slopes.ravel() @ found[masses]), cost)

    inside, outside = _End(0.0, float(slopes.ravel() @ x[masses]), 0.0), None
    # The first tilt suits values whose deviation is a quarter of their range.
    sizes = likelihood.total * np.array(likelihood.spec.group_shares)
    estimate, variance = inside.mean, max((rewards.max(axis=1) ** 2 / sizes).sum() / 16, 1e-300)
    tilt = math.sqrt(design_effect * chdtri(1, 1 - level) / variance)
    for _ in range(_MOST_TILTS):
        if most - inside.mean < _AT_THE_END:
            return float(most)
        found, reached = tilt_from(x, tilt, 1 - level)
        if reached.cost <= 1:
            inside, x = reached._replace(mean=max(inside.mean, reached.mean)), found
        else:
            outside = reached
        if outside is None:
            tilt *= min(max(1.05 / max(reached.cost, 1e-9), 1.2), 4)
            continue
        step = outside.cost - inside.cost
        if step < 0.2 or abs(reached.cost - 1) < 0.02 or outside.tilt < 1.02 * inside.tilt:
            break
        part = min(max((1 - inside.cost) / step, 0.2), 0.8)
        tilt = inside.tilt + part * (outside.tilt - inside.tilt)
    if outside is None:
        return inside.mean
    # At the very end many states empty at once, so it can fit where a point before it does not.
    # Noise can only lead away from there, so it gets one side's share of the error.
    if most - outside.mean < 3 * (outside.mean - estimate):
        end = tilt_from(x, _UTMOST * likelihood.total, (1 - level) / 2)[1]
        if end.cost <= 1 and most - end.mean < _AT_THE_END:
            return float(most)
    return float(np.interp(1, [inside.cost, outside.cost], [inside.mean, outside.mean]))


def _on_a_bound(likelihood: Likelihood, x: np.ndarray) -> np.ndarray:
    return np.minimum(x - likelihood.lower, likelihood.upper - x) * likelihood.total < _NOBODY
