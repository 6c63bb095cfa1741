"""Which parameters a design can tell apart."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from xr_tsgap import _limits as limits
from xr_tsgap.ks.core.rank import MOST_PARAMETERS, Dependence, dependence, is_in_reach
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.data.cells import decode
from xr_tsgap.ks.data.labels import Items
from xr_tsgap.ks.data.treatments import Missing
from xr_tsgap.ks.models.constraints import BLIMConstraints, specify
from xr_tsgap.ks.models.parameters import labels_of
from xr_tsgap.ks.structures.states import KnowledgeStructure, Structure, as_structure

Parameter = tuple[str, Hashable]


@dataclass(frozen=True, repr=False)
class Identifiability:
    """Local identifiability at generic parameter values.

    Attributes
    ----------
    npar
        The number of free parameters.
    rank
        How many independent combinations of them the responses determine.
    trade_offs
        Groups of (parameter, label) that can change together without changing the probability of
        any row. A group of one is a parameter that no row depends on.
    """

    npar: int
    rank: int
    trade_offs: tuple[tuple[Parameter, ...], ...]

    @property
    def identified(self) -> bool:
        """Whether the rank is full."""
        return self.rank == self.npar

    @property
    def unidentified(self) -> list[Parameter]:
        """Every parameter that is in a trade-off."""
        return [parameter for group in self.trade_offs for parameter in group]

    def __repr__(self) -> str:
        verdict = "identified" if self.identified else "not identified"
        lines = [f"Rank {self.rank} of {self.npar} parameters: {verdict}"]
        for group in self.trade_offs[:10]:
            names = ", ".join(f"{name}[{label}]" for name, label in group[:8])
            rest = f" and {len(group) - 8} more" if len(group) > 8 else ""
            lines.append(f"  {'trade off' if len(group) > 1 else 'no information'}: {names}{rest}")
        if len(self.trade_offs) > 10:
            lines.append(f"  and {len(self.trade_offs) - 10} more groups")
        return "\n".join(lines)


def identifiability(
    structure: Structure,
    masks: Any = None,
    *,
    constraints: BLIMConstraints | None = None,
    missing: Missing = "ignore",
    family: str = "BLIM",
) -> Identifiability:
    """Check a planned design before there is any data.

    Parameters
    ----------
    structure, constraints, missing, family
        As for `fit_blim`.
    masks
        One row for each booklet, True for its items. By default everyone sees every item.

    Returns
    -------
    Identifiability

    Examples
    --------
    >>> chain = KnowledgeStructure(["a", "b"], [[], ["a"], ["a", "b"]])
    >>> identifiability(chain, constraints=BLIMConstraints(beta_fixed=0.1, eta_fixed=0.1))
    Rank 2 of 2 parameters: identified
    """
    structure = as_structure(structure)
    spec = specify(structure, constraints, missing, family)
    masks = np.ones(structure.n_items) if masks is None else masks
    shown = decode(masks, structure.items, flags="masks") == 1
    if not shown.any():
        raise ValueError("The masks show no item to anyone; mark the presented items True.")
    spec.require_states("Identifiability without a fit")
    check_few_parameters(spec)
    return report(structure, spec, dependence(spec, shown, None))


def check_few_parameters(spec: Specification) -> None:
    if not is_in_reach(spec):
        raise ValueError(
            f"Identifiability and standard errors are limited to {MOST_PARAMETERS:,} "
            f"parameters, and this model is as large as one of {math.isqrt(spec.n_cells):,}. Use "
            "fewer states, items, groups or levels."
        )
    # About ten such matrices of doubles are held at once.
    limits.check_memory(80 * spec.n_cells, "Use fewer states, items, groups or levels.")


def report(
    structure: KnowledgeStructure, spec: Specification, found: Dependence, groups: Items = ()
) -> Identifiability:
    named: list[list[Parameter]] = [[] for _ in spec.free]
    for name, slots in spec.places.items():
        labels = labels_of(structure, spec, name).tolist()
        if groups and name in spec.prior.places:
            labels = [(group, label) for group in groups for label in labels]
        for slot, label in zip(slots, labels, strict=True):
            named[slot].append((name, label))
    free = np.flatnonzero(spec.free)
    tied = found.factor.trade_offs()
    trade_offs = tuple(tuple(p for slot in free[group] for p in named[slot]) for group in tied)
    # Scaling all the masses at once is always independent of the rest, and is no parameter.
    return Identifiability(
        spec.npar, found.factor.rank - spec.has_free_masses * spec.n_groups, trade_offs
    )
