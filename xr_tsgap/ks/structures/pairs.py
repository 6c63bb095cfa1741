"""The structure of a pretest and a posttest together."""

from typing import Self

import numpy as np

from xr_tsgap import _limits as limits
from xr_tsgap.ks.core.sets import check_size
from xr_tsgap.ks.data.pairing import paired_items
from xr_tsgap.ks.structures.states import KnowledgeStructure

MOST_PAIRS = 250_000


class BothTests(KnowledgeStructure):
    """Its states are pairs of a state before and one after."""

    pairs: tuple[np.ndarray, ...] = ()
    """For each state, the numbers of those two."""

    @classmethod
    def of(cls, structure: KnowledgeStructure, forgetting: bool) -> Self:
        table = structure.table
        limits.check_at_most(
            "pairs of states", len(table) ** 2, MOST_PAIRS, "Use fewer items or skills."
        )
        pairs = np.nonzero(~(table @ ~table.T) | forgetting)
        check_size(len(pairs[0]), 2 * structure.n_items)
        both = cls.from_array(
            paired_items(structure.items), np.hstack([table[own] for own in pairs])
        )
        both.pairs = pairs
        return both
