"""The prior of the BLIM: one probability for each state."""

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.paired import FEWEST_PAIRS, PairedLikelihood
from xr_tsgap.ks.core.specification import LEAST_MASS
from xr_tsgap.ks.models.priors.base import Family
from xr_tsgap.ks.structures.pairs import BothTests
from xr_tsgap.ks.structures.states import KnowledgeStructure


class Masses(Family):
    family, parameter, are_masses, implies_pi = "BLIM", "pi", True, False

    def __init__(self, structure: KnowledgeStructure, fixed: np.ndarray | None = None) -> None:
        super().__init__(structure)
        self.lower = np.full(len(structure), LEAST_MASS) if fixed is None else fixed
        self.upper = np.ones(len(structure)) if fixed is None else fixed
        if isinstance(structure, BothTests) and structure.pairs:
            self.pairs = structure.pairs
            self.likelihood = (
                PairedLikelihood if len(structure) >= FEWEST_PAIRS else self.likelihood
            )

    @property
    def labels(self) -> pd.Index:
        return self.structure.labels

    def masses(self, values: np.ndarray) -> np.ndarray:
        return values

    def hits_and_trials(self, in_state: np.ndarray) -> tuple[np.ndarray, float]:
        return in_state, np.add.reduce(in_state)

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        return 1 / values

    def curvature(self, values: np.ndarray, in_state: np.ndarray) -> None:
        return None

    def start(self, rng: np.random.Generator | None = None) -> np.ndarray:
        size = len(self.lower)
        return np.full(size, 1 / size) if rng is None else rng.dirichlet(np.full(size, 4.0))
