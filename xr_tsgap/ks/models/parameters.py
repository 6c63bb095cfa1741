"""A parameter vector, read by name and label."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.grouped import likelihood_of
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.data.documents import Document
from xr_tsgap.ks.data.labels import Items, item_index
from xr_tsgap.ks.data.treatments import n_explained
from xr_tsgap.ks.structures.states import KnowledgeStructure


@dataclass(frozen=True, eq=False, repr=False)
class Parameters:
    """What models, fits and their single starts have in common.

    Attributes
    ----------
    structure
        The knowledge structure.
    """

    structure: KnowledgeStructure
    spec: Specification
    vector: np.ndarray

    @property
    def items(self) -> Items:
        """The item labels."""
        return self.structure.items

    @property
    def states(self) -> pd.DataFrame:
        """The 0/1 state-by-item table, on the index of `pi`."""
        self.spec.require_states("The table of states")
        return self.structure.to_frame()

    @property
    def missing(self) -> str:
        """The treatment of blanks."""
        return self.spec.treatment.name

    @property
    def family(self) -> str:
        """The kind of prior, such as `"BLIM"` or `"SLM"`."""
        return self.spec.prior.family

    @property
    def beta(self) -> pd.Series:
        """By item, the probability of a wrong answer from a master (careless error)."""
        return self.series("beta")

    @property
    def eta(self) -> pd.Series:
        """By item, the probability of a correct answer from anyone else (lucky guess)."""
        return self.series("eta")

    @property
    def pi(self) -> pd.Series:
        """By state, its probability."""
        self.spec.require_states("pi")
        return self.series("pi")

    @property
    def g(self) -> pd.Series:
        """By item, the probability of learning it once it is in reach. Only from `fit_slm`.

        With several levels it is indexed by (level, item).
        """
        return self.series("g")

    @property
    def level_shares(self) -> pd.Series:
        """By level, the share of the people at it."""
        spec: Any = self.overall.spec
        by_group = spec.priors_of(self.overall.vector)
        shares = (
            spec.group_shares @ np.array([*map(spec.prior.shares, by_group)])
            if spec.prior.n_levels > 1
            else [1.0]
        )
        return pd.Series(shares, pd.RangeIndex(1, len(shares) + 1, name="level"), name="share")

    @property
    def omit_if_mastered(self) -> pd.Series:
        """By item, the probability that a master omits it. Only with `missing="model"`."""
        return self.series("omit_if_mastered")

    @property
    def omit_if_not_mastered(self) -> pd.Series:
        """By item, the probability that anyone else omits it. Only with `missing="model"`."""
        return self.series("omit_if_not_mastered")

    @property
    def overall(self) -> Self:
        # What speaks for all groups together.
        return self

    def named_values(self) -> dict[str, np.ndarray]:
        # With groups, the parameters of the prior are averaged over the people.
        spec, vector = self.overall.spec, self.overall.vector
        values = spec.unpack(vector)
        for name in spec.prior.places:
            values[name] = spec.group_shares @ values[name].reshape(spec.n_groups, -1)
        return values | {"pi": spec.masses(vector)} if spec.prior.implies_pi else values

    def of_group(self, group: int) -> Parameters:
        # The shared rates with one group's prior.
        return Parameters(self.structure, self.spec.single, self.vector[self.spec.slots_of(group)])

    def series(self, name: str) -> pd.Series:
        values = self.named_values()
        if name not in values:
            source = (
                "missing='model'" if name.startswith("omit") else "another family, as in fit_slm"
            )
            raise AttributeError(f"There is no {name} here; it comes only from {source}.")
        return pd.Series(values[name], labels_of(self.structure, self.spec, name), name=name)

    def likelihood(self, patterns: Patterns) -> Likelihood:
        return likelihood_of(self.spec, patterns)

    @cached_property
    def _logs(self) -> tuple[np.ndarray, np.ndarray]:
        """Answer by column by state, and group by state: the logs of all the factors."""
        p_correct = self.spec.p_correct(self.vector)
        with np.errstate(divide="ignore"):
            factors = np.array([np.log1p(-p_correct), np.log(p_correct)])
            return factors, np.log(self.spec.masses_by_group(self.vector))

    def weigh_one(self, answers: np.ndarray, group: int) -> tuple[np.ndarray, np.ndarray]:
        # The posterior and log probability of one row, each with a leading axis. Setting up the
        # E-step's tables would cost many times as much.
        (factors, priors), columns = self._logs, np.flatnonzero(answers >= 0)
        logs = priors[group] + np.add.reduce(factors[answers[columns], columns])
        if (top := logs.max()) == -np.inf:
            return np.full((1, len(logs)), np.nan), np.array([top])
        joint = np.exp(logs - top)
        total = np.add.reduce(joint)
        return (joint / total)[None], np.array([top + math.log(total)])

    def log_likelihood_of(self, patterns: Patterns) -> float:
        return float(patterns.weights @ self.likelihood(patterns).log_probabilities(self.vector))

    def log_loss_of(self, patterns: Patterns) -> float:
        n_cells = patterns.weights @ n_explained(patterns.answers, self.spec.treatment)
        return float(-self.log_likelihood_of(patterns) / n_cells)


def labels_of(structure: KnowledgeStructure, spec: Specification, name: str) -> pd.Index:
    """The index of a named parameter."""
    if name in spec.prior.places:
        return spec.prior.labels_of(name)
    return structure.labels if name == "pi" else item_index(structure.items)


def write_vector(spec: Specification, x: np.ndarray) -> Document:
    return {"errors": x[spec.slots].tolist(), "prior": x[_labelled_slots(spec)].tolist()}


def read_vector(spec: Specification, saved: Document) -> np.ndarray:
    x = np.zeros(len(spec.lower))
    x[spec.slots], x[_labelled_slots(spec)] = saved["errors"], saved["prior"]
    return x


def _labelled_slots(spec: Specification) -> np.ndarray:
    """Files follow the labels, so that they do not depend on how a course numbers its units."""
    return np.concatenate([spec.places[name] for name in spec.prior.places])
