"""The skills behind the states of a Q-matrix."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap.ks.data.labels import item_index
from xr_tsgap.ks.structures.states import KnowledgeStructure


class Skills(NamedTuple):
    """Several profiles of skills may give one state, and no answer can tell them apart."""

    structure: KnowledgeStructure
    labels: pd.Index
    shares: np.ndarray
    """State by skill: the share of the state's profiles that have the skill."""
    requires: np.ndarray

    @classmethod
    def of(cls, structure: KnowledgeStructure) -> Skills:
        if (known := structure.skill_map) is None:
            raise AttributeError(
                "This structure has no skills. Build it with KnowledgeStructure.from_qmatrix."
            )
        return cls(structure, item_index(known.skills, "skill"), known.shares, known.requires)

    @property
    def certain(self) -> np.ndarray:
        return (self.shares == 1).astype(float)

    @property
    def possible(self) -> np.ndarray:
        return (self.shares > 0).astype(float)

    def steps_up(self, states: np.ndarray) -> np.ndarray:
        """The skills that lead to a state just above, unless another of those must come first."""
        above = (self.shares[self.structure.states_above(state)] for state in states.tolist())
        lead = np.array([own.max(axis=0, initial=0) for own in above]) > self.shares[states] + 1e-9
        return lead & ~(lead @ (self.requires & ~self.requires.T).T)
