"""Long gaps blur a driver, so the strength that gives the real AUC is found by simulating."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap.gaps.diagnostics.dependence import auc
from xr_tsgap.gaps.diagnostics.planes import Plane
from xr_tsgap.gaps.simulation import simulate

_MOST_STRENGTH = 64.0


class Trial(NamedTuple):
    excess: float
    """How much further from a half the simulated AUC lies than the real one."""
    rates_off: float
    """The mean distance of the series' simulated rates from their real ones."""


@dataclass
class Trials:
    """Simulations of one scenario. The driver has these `scores` at the cells `among`."""

    obj: Any
    arguments: dict[str, Any]
    plane: Plane
    among: np.ndarray
    scores: np.ndarray
    real_auc: float
    _done: dict[float, Trial] = field(default_factory=dict)

    @cached_property
    def strength(self) -> float:
        low, high = 0.0, 1.0
        while self.at(high).excess < 0 and high < _MOST_STRENGTH:
            low, high = high, 2 * high
        for _ in range(5 if self.at(high).excess > 0 else 0):
            middle = (low + high) / 2
            low, high = (middle, high) if self.at(middle).excess < 0 else (low, middle)
        return min(low, high, key=lambda own: abs(self.at(own).excess))

    @property
    def auc_off(self) -> float:
        return abs(self.at(self.strength).excess)

    def at(self, strength: float) -> Trial:
        if strength not in self._done:
            self._done[strength] = self._simulate(strength)
        return self._done[strength]

    def _simulate(self, strength: float) -> Trial:
        plane, own = self.plane, (slice(None),)
        n_seeds = int(np.clip(10**6 // plane.whole.raw.size, 1, 8))
        sim = simulate(self.obj, **self.arguments, strength=strength, repeats=n_seeds, seed=0)
        ((variable, outcome),) = sim.drawn.outcomes.items()
        if variable.feature is not None:
            own = (..., variable.features.index(plane.label), slice(None))  # type: ignore[assignment]
        runs = np.array([plane.pick(cells[own]) for cells in outcome.injected])
        excess = np.mean([auc(cells[self.among], self.scores) for cells in runs]) - self.real_auc
        real = np.isnan(plane.values) & plane.alive
        off = abs(np.bincount(plane.layout.series, runs.mean(axis=0) - real)).sum() / real.size
        return Trial(float(excess if self.real_auc >= 0.5 else -excess), float(off))
