"""What the families of priors share."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap.ks.core import rank
from xr_tsgap.ks.core.draws import draw_positions
from xr_tsgap.ks.core.listed import ListedLikelihood
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.core.specification import ERROR_BOUND, Specification
from xr_tsgap.ks.data.labels import item_index
from xr_tsgap.ks.models.beliefs import Beliefs
from xr_tsgap.ks.structures.states import KnowledgeStructure

PRIORS: dict[str, type[Family]] = {}
"""Every subclass of `Family` that has a name in `family`."""


class Family:
    """A kind of prior, built from a structure. It implements `core.specification.Prior`."""

    family: str
    parameter: str
    are_masses, implies_pi, n_levels = False, True, 1
    window, most_smoothing_steps, most_items_to_settle = 0, 200, math.inf
    lower: np.ndarray
    states: np.ndarray
    likelihood: Any = ListedLikelihood
    beliefs: Any = Beliefs

    def __init_subclass__(cls) -> None:
        if "family" in vars(cls):
            PRIORS[cls.family] = cls

    def __init__(self, structure: KnowledgeStructure) -> None:
        self.structure, self.states, self.n_listed = structure, structure.table, len(structure)

    @property
    def labels(self) -> pd.Index:
        """Of the parameters; by default there is one for each item."""
        return item_index(self.structure.items)

    def labels_of(self, name: str) -> pd.Index:
        return self.labels

    @cached_property
    def places(self) -> dict[str, np.ndarray]:
        return {self.parameter: np.arange(len(self.lower))}

    def masses(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def require_states(self, job: str) -> None:
        pass

    def draw(
        self, by_group: np.ndarray, shares: Sequence[float], n: int, rng: np.random.Generator
    ) -> np.ndarray:
        masses = shares @ np.array([*map(self.masses, by_group)])
        return self.states[draw_positions(masses, n, rng)]

    def dependence(self, spec: Specification, patterns: Patterns) -> rank.Dependence:
        return rank.dependence(spec, spec.treatment.masks(patterns.answers), patterns.groups)

    def may_be_reversed(self, patterns: Patterns) -> np.ndarray:
        return self.states.max(axis=0) > self.states.min(axis=0)

    def doubts(self, guesses: np.ndarray) -> list[str]:
        return []

    def leaves_rates_open(self, patterns: Patterns) -> bool:
        return False


class ProductPrior(Family):
    """A state's probability is a product of chances `p` and their complements.

    It is `ways * prod(p ** hits * (1 - p) ** misses)`. A subclass gives those three in `tables`,
    and they must add up to one over the states for every `p`.
    """

    def __init__(self, structure: KnowledgeStructure) -> None:
        super().__init__(structure)
        hits, misses, ways = self.tables(structure)
        self.hits, self.misses = (np.ascontiguousarray(one.T, float) for one in (hits, misses))
        self.log_ways = np.log(ways)
        self.lower = np.full(len(self.hits), ERROR_BOUND)
        self.upper = 1 - self.lower
        total = self.masses(np.linspace(0.3, 0.6, len(self.lower))).sum()
        if abs(total - 1) > 1e-8:
            raise ValueError(
                f"On this structure the prior {self.family!r} adds up to {total:.4g}, not to 1. "
                "Correct its tables, or choose another family."
            )

    def tables(self, structure: KnowledgeStructure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`hits` and `misses`, each state by parameter, and `ways` for each state."""
        raise NotImplementedError

    def masses(self, values: np.ndarray) -> np.ndarray:
        return np.exp(self.log_ways + np.log(values) @ self.hits + np.log1p(-values) @ self.misses)

    def hits_and_trials(self, in_state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hits = self.hits @ in_state
        return hits, hits + self.misses @ in_state

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        return self.hits.T / values - self.misses.T / (1 - values)

    def curvature(self, values: np.ndarray, in_state: np.ndarray) -> np.ndarray:
        slopes = self.log_slopes(values)
        bends = self.hits @ in_state / values**2 + self.misses @ in_state / (1 - values) ** 2
        return (slopes.T * in_state) @ slopes - np.diag(bends)

    def start(self, rng: np.random.Generator | None = None) -> np.ndarray:
        size = len(self.lower)
        return np.full(size, 0.5) if rng is None else rng.uniform(0.3, 0.9, size)
