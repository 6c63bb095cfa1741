"""Where a fit begins."""

import numpy as np

from xr_tsgap._messages import listing
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.data.labels import PerItem, per_item
from xr_tsgap.ks.structures.states import KnowledgeStructure, PerState, per_state

START = 0.1


def first_start(
    structure: KnowledgeStructure,
    spec: Specification,
    beta_init: PerItem = START,
    eta_init: PerItem = START,
    pi_init: "PerState | None" = None,
) -> np.ndarray:
    values = dict.fromkeys(spec.places, np.full(structure.n_items, START))
    values["beta"] = per_item(beta_init, structure.items, "beta_init", START)
    values["eta"] = per_item(eta_init, structure.items, "eta_init", START)
    values[spec.prior.parameter] = spec.prior.start()
    if pi_init is not None:
        if not spec.has_free_masses:
            raise ValueError(
                "pi_init starts a free prior; it has no use with pi_fixed or in an SLM."
            )
        masses = values["pi"] = per_state(pi_init, structure, "pi_init")
        if not masses.all():
            raise ValueError(
                f"pi_init gives no mass to {listing(structure.labels[masses == 0], 5)}, which EM "
                "could never undo. Start every state above zero, or use pi_fixed."
            )
    return np.clip(spec.pack(values), spec.lower, spec.upper)
