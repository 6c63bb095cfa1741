"""The simple learning model: an item in reach is learned with its own chance `g`."""

import numpy as np

from xr_tsgap.ks.models.priors.base import ProductPrior
from xr_tsgap.ks.structures.states import KnowledgeStructure


class SimpleLearning(ProductPrior):
    family, parameter = "SLM", "g"

    def tables(self, structure: KnowledgeStructure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if not structure.is_learning_space:
            fault = (
                "some state cannot be reached one item at a time"
                if structure.is_knowledge_space
                else "it lacks the empty state, the full state or a union of two states"
            )
            raise ValueError(
                f"The SLM needs a learning space, and this structure is none: {fault}. "
                "Add the absent states, or use fit_blim."
            )
        return structure.table, structure.outer_fringes, np.ones(len(structure))
