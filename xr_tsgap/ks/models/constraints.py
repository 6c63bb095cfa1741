"""Fixed and equal parameters, and the model arrays that follow from them."""

from collections.abc import Collection, Hashable, Iterable
from copy import deepcopy
from dataclasses import dataclass, fields
from typing import cast

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap._messages import listing
from xr_tsgap.ks.core.exceptions import UnlistedError
from xr_tsgap.ks.core.specification import ERROR_BOUND, Prior, Specification
from xr_tsgap.ks.data.documents import Document
from xr_tsgap.ks.data.labels import Items, PerItem, locate, per_item
from xr_tsgap.ks.data.treatments import TREATMENTS
from xr_tsgap.ks.models.priors.base import PRIORS
from xr_tsgap.ks.models.priors.course import MOST_LEVELS, CoursePrior
from xr_tsgap.ks.models.priors.masses import Masses
from xr_tsgap.ks.structures.course import Course
from xr_tsgap.ks.structures.states import KnowledgeStructure, PerState, per_state


@dataclass(frozen=True, eq=False)
class BLIMConstraints:
    """Parameters that are fixed, or equal to each other.

    Attributes
    ----------
    beta_fixed, eta_fixed
        Values by item label, or one value for every item. Zero is kept exactly.
    beta_equal, eta_equal
        Groups of item labels that share one rate. Groups that overlap merge, and fixing one
        member fixes its group.
    pi_fixed
        The whole prior: a sequence in state order, or a mapping from states (labels or sets of
        items) in which an absent state has mass zero.

    Examples
    --------
    >>> constraints = BLIMConstraints(eta_fixed={"a": 0}, beta_equal=[["a", "b"]])
    """

    beta_fixed: PerItem | None = None
    eta_fixed: PerItem | None = None
    beta_equal: Collection[Collection[Hashable]] = ()
    eta_equal: Collection[Collection[Hashable]] = ()
    pi_fixed: PerState | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name.endswith("_equal"):
                value = _as_groups(value, field.name)
            elif hasattr(value, "items"):
                value = dict(value.items())
            else:
                value = deepcopy(value)
            object.__setattr__(self, field.name, value)


def _as_groups(groups: Iterable[Collection[Hashable]] | None, name: str) -> tuple[Items, ...]:
    groups = [] if groups is None else list(groups) if isinstance(groups, Iterable) else [groups]
    if any(isinstance(group, str) or not isinstance(group, Iterable) for group in groups):
        raise TypeError(f"{name} takes a list of groups of items, such as [['a', 'b']].")
    return tuple(tuple(group) for group in groups)


def specify(
    structure: KnowledgeStructure,
    constraints: BLIMConstraints | None,
    missing: str,
    family: str = "BLIM",
    levels: int = 1,
) -> Specification:
    """The arrays of a model, with its constraints applied."""
    treatment = TREATMENTS[checks.choice("treatment of missing cells", missing, TREATMENTS)]
    if not isinstance(constraints, BLIMConstraints | None):
        raise TypeError("Give the constraints as ks.BLIMConstraints(...).")
    constraints = constraints or UNCONSTRAINED
    prior = _prior(structure, constraints, family, checks.whole("levels", levels, 1, MOST_LEVELS))
    slots: list[int] = []
    fixed: list[float] = []
    for names in zip(*treatment.rates, strict=True):
        for name in names:
            group_of, values = _groups(structure.items, constraints, name)
            slots += [len(fixed) + group for group in group_of]
            fixed += values
    rates = np.array(fixed)
    is_free = rates != rates
    lower = np.concatenate([np.where(is_free, ERROR_BOUND, rates), prior.lower])
    upper = np.concatenate([np.where(is_free, 1 - ERROR_BOUND, rates), prior.upper])
    return Specification(prior, treatment, np.array(slots), lower, upper)


def _prior(
    structure: KnowledgeStructure, constraints: BLIMConstraints, family: str, levels: int
) -> Prior:
    family, fixed = checks.choice("family", family, PRIORS), constraints.pi_fixed
    if isinstance(structure, Course):
        if family != CoursePrior.family or fixed is not None:
            raise UnlistedError.of(f"The {family}" if fixed is None else "pi_fixed")
        return cast(Prior, CoursePrior(structure, levels))
    if levels > 1:
        raise ValueError("levels is for the SLM on a course; give ks.Course(items, prerequisites).")
    if family == Masses.family:
        return Masses(structure, None if fixed is None else per_state(fixed, structure, "pi_fixed"))
    if fixed is not None:
        raise ValueError(
            f"The {family} derives its prior from {PRIORS[family].parameter}, so it takes no "
            "pi_fixed; use fit_blim."
        )
    return cast(Prior, PRIORS[family](structure))


def _groups(items: Items, constraints: BLIMConstraints, name: str) -> tuple[list[int], list[float]]:
    """Each item's group, and each group's fixed value or NaN."""
    given = getattr(constraints, f"{name}_fixed", None)
    groups = getattr(constraints, f"{name}_equal", ())
    if given is None and not groups:
        return list(range(len(items))), [np.nan] * len(items)
    values = np.full(len(items), np.nan)
    if given is not None:
        values = per_item(given, items, f"{name}_fixed", default=np.nan)
    if not groups:
        return list(range(len(items))), values.tolist()
    group_of = np.arange(len(items))
    for group in filter(None, groups):
        joined = group_of[locate(group, items, f"item in {name}_equal")]
        group_of[np.isin(group_of, joined)] = joined.min()
    group_of = np.unique(group_of, return_inverse=True)[1]
    shared = np.full(group_of.max() + 1, np.nan)
    np.fmax.at(shared, group_of, values)
    for group in group_of[values < shared[group_of]][:1]:
        members = listing(items[q] for q in np.flatnonzero(group_of == group))
        raise ValueError(
            f"{name}_equal joins {members}, but {name}_fixed gives them different values; "
            "fix them at one value, or split the group."
        )
    return group_of.tolist(), shared.tolist()


def write_constraints(given: BLIMConstraints, structure: KnowledgeStructure) -> Document:
    """Items are written as their positions."""
    position_of = {item: position for position, item in enumerate(structure.items)}
    written: Document = {"pi_fixed": None}
    if given.pi_fixed is not None:
        written["pi_fixed"] = per_state(given.pi_fixed, structure, "pi_fixed").tolist()
    for name in "beta", "eta":
        fixed, groups = getattr(given, f"{name}_fixed"), getattr(given, f"{name}_equal")
        values = per_item({} if fixed is None else fixed, structure.items, name, np.nan).tolist()
        written[f"{name}_fixed"] = [[q, value] for q, value in enumerate(values) if value >= 0]
        written[f"{name}_equal"] = [[position_of[item] for item in group] for group in groups]
    return written


def read_constraints(saved: Document, structure: KnowledgeStructure) -> BLIMConstraints:
    items, read = structure.items, {"pi_fixed": saved["pi_fixed"]}
    for name in "beta", "eta":
        read[f"{name}_fixed"] = {items[q]: value for q, value in saved[f"{name}_fixed"]} or None
        read[f"{name}_equal"] = [[items[q] for q in group] for group in saved[f"{name}_equal"]]
    return BLIMConstraints(**read)


UNCONSTRAINED = BLIMConstraints()
