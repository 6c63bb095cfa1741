"""What the families of priors share."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.listed import ListedLikelihood
from xr_tsgap.ks.core.specification import ERROR_BOUND
from xr_tsgap.ks.data.labels import item_index
from xr_tsgap.ks.structures.states import KnowledgeStructure

PRIORS: dict[str, type["Family"]] = {}
"""Every subclass of `Family` that has a name in `family`."""


class Family:
    """A kind of prior, built from a structure. It implements `core.specification.Prior`."""

    family: str
    parameter: str
    are_masses, is_listed, n_levels = False, True, 1
    lower: np.ndarray
    states: np.ndarray
    likelihood: Any = ListedLikelihood

    def __init_subclass__(cls) -> None:
        if "family" in vars(cls):
            PRIORS[cls.family] = cls

    def __init__(self, structure: KnowledgeStructure) -> None:
        self.structure, self.states = structure, structure.table

    @property
    def labels(self) -> pd.Index:
        """Of the parameters; by default there is one for each item."""
        return item_index(self.structure.items)

    def labels_of(self, name: str) -> pd.Index:
        return self.labels

    @cached_property
    def places(self) -> dict[str, np.ndarray]:
        return {self.parameter: np.arange(len(self.lower))}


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
