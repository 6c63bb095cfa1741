"""A fit: the best estimate, with the data and the rules that led to it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.data.documents import Document, read_rows, write_rows
from xr_tsgap.ks.data.labels import read_only
from xr_tsgap.ks.data.reading import Reading
from xr_tsgap.ks.data.samples import Design, Sample
from xr_tsgap.ks.data.symptoms import answers_decide_masks
from xr_tsgap.ks.estimation.estimator import Estimate, Estimator, best_of
from xr_tsgap.ks.estimation.pooling import should_be_pooled, towards_the_pool
from xr_tsgap.ks.estimation.smoothing import smooth
from xr_tsgap.ks.models.constraints import (
    BLIMConstraints,
    read_constraints,
    specify,
    write_constraints,
)
from xr_tsgap.ks.models.model import BLIM
from xr_tsgap.ks.models.parameters import read_vector, write_vector
from xr_tsgap.ks.structures.states import KnowledgeStructure


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Estimate):
    """What the diagnostics need of a fit. `BLIMFit` adds the methods that call them."""

    restarts: tuple[Estimate, ...]
    estimator: Estimator
    sample: Sample
    reading: Reading
    whole_counts: bool
    smoothing: bool

    @classmethod
    def from_restarts(cls, restarts: tuple[Estimate, ...], *rest: Any) -> Self:
        best = best_of(restarts)
        found = best.vector, best.log_likelihood, best.objective_history, best.converged
        return cls(best.structure, best.spec, *found, restarts, *rest)

    @property
    def constraints(self) -> BLIMConstraints:
        """The constraints that were applied."""
        return self.estimator.constraints

    @property
    def method(self) -> str:
        """The method of estimation."""
        return self.estimator.method

    @property
    def n_respondents(self) -> float:
        """The total weight."""
        return float(self.patterns.weights.sum())

    @cached_property
    def n_informative(self) -> float:
        """The weight of the rows that bear on the likelihood."""
        return float(self.patterns.informative().weights.sum())

    @property
    def npar(self) -> int:
        """The number of free parameters, whether or not they are identified."""
        return self.spec.npar

    @property
    def aic(self) -> float:
        """`2 * npar - 2 * log_likelihood`."""
        return 2 * self.npar - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """`log(n_informative) * npar - 2 * log_likelihood`."""
        return math.log(self.n_informative) * self.npar - 2 * self.log_likelihood

    AIC, BIC = aic, bic

    @property
    def patterns(self) -> Patterns:
        return self.sample.patterns

    @cached_property
    def is_routed(self) -> bool:
        return answers_decide_masks(self.spec.treatment, self.patterns, self.sample.design)

    @property
    def overall(self) -> Self:
        return self._pooled or self

    @cached_property
    def _pooled(self) -> Self | None:
        if not should_be_pooled(self.spec, self.sample):
            return None
        estimator, sample = self.estimator.without_groups(), self.sample.without_groups()
        reading = self.reading._replace(groups=None, group_labels=())
        rules = estimator, sample, reading, self.whole_counts, self.smoothing
        return self.from_restarts(estimator.run(sample.patterns, np.random.default_rng(0)), *rules)

    def to_check(self, reading: Any) -> Self:
        # The fit whose checks hold their level. If that has no groups, `reading` loses them too.
        if self.overall is not self:
            reading.pop("groups", None)
        return self.overall

    @cached_property
    def unsmoothed(self) -> BLIM:
        return BLIM.of(self.structure, self.spec, self.vector, self.reading)

    @cached_property
    def smoothed_vector(self) -> np.ndarray:
        patterns = self.sample.at_effective_size().patterns.informative()
        return smooth(self.likelihood(patterns), self.vector)

    @cached_property
    def model(self) -> BLIM:
        """The smoothed parameters from which the fit predicts, without the responses."""
        if not self.smoothing or self.method != "ML":
            return self.unsmoothed
        vector = self.overall.smoothed_vector
        if self.overall is not self:
            vector = towards_the_pool(self.spec, self.sample.at_effective_size(), vector)
        return BLIM.of(self.structure, self.spec, vector, self.reading)

    @cached_property
    def by_likelihood(self) -> Fit:
        # Minimum discrepancy understates the error rates, so an ML fit must stand for the truth.
        if self.method == "ML":
            return self
        by_ml = replace(self, estimator=replace(self.estimator, method="ML"), smoothing=True)
        return by_ml.refitted(self.sample, None)

    def refitted(self, sample: Sample, rng: np.random.Generator | None) -> Fit:
        rules = self.estimator, sample, self.reading, self.whole_counts, self.smoothing
        return Fit.from_restarts(self.estimator.run(sample.patterns, rng), *rules)

    def sample_of(self, data: Any, **reading: Any) -> Sample:
        # With None, the sample that was fitted.
        if data is not None:
            sample = self.unsmoothed.sample_of(data, **reading)
            if reading.get("counts") is None and self._lost_its_counts(sample.patterns):
                raise ValueError(
                    "These are the fitted rows without their counts. Pass counts= again, or "
                    "counts=False if each row is one person."
                )
            return sample
        if reading:
            raise TypeError(f"{', '.join(reading)} can be given only together with data.")
        return self.sample

    def _lost_its_counts(self, theirs: Patterns) -> bool:
        answers, weights, _ = self.patterns
        is_bare = (theirs.weights == 1).all() and (weights != 1).any() and not self.sample.design
        return bool(
            is_bare and isinstance(answers, np.ndarray) and np.array_equal(answers, theirs.answers)
        )

    def patterns_of(self, data: Any, **reading: Any) -> Patterns:
        return self.sample_of(data, **reading).patterns.informative()

    def require_people(self, job: str) -> None:
        if not self.whole_counts:
            raise ValueError(
                f"{job} takes counts for numbers of people, and these are not whole numbers. If "
                "they are sampling weights, fit with weights= in place of counts=. If they are "
                "shares of the sample, multiply them by its size."
            )

    def to_document(self) -> Document:
        estimator = self.estimator
        saved = {
            "family": self.family,
            "levels": self.spec.prior.n_levels,
            "missing": self.missing,
            "method": self.method,
            "constraints": write_constraints(self.constraints, self.structure),
            "start": write_vector(self.spec, estimator.start),
            "init_range": list(estimator.init_range),
            "tol": estimator.tol,
            "max_iter": estimator.max_iter,
            "restarts": [
                write_vector(self.spec, estimate.vector)
                | {"log_likelihood": estimate.log_likelihood, "converged": estimate.converged}
                | {"objective_history": estimate.objective_history.tolist()}
                for estimate in self.restarts
            ],
            "patterns": write_rows(self.patterns.answers),
            "weights": self.patterns.weights.tolist(),
            "groups": None if self.patterns.groups is None else self.patterns.groups.tolist(),
            "shares": self.spec.group_shares,
            "design": self.sample.design and self.sample.design.to_document(),
            "n_effective": self.sample.n_effective,
            "whole_counts": self.whole_counts,
            "smoothing": self.smoothing,
        }
        return self.structure.to_document() | {"fit": saved | self.reading.to_document()}

    @classmethod
    def from_document(cls, structure: KnowledgeStructure, saved: Document) -> Self:
        constraints = read_constraints(saved["constraints"], structure)
        spec = specify(
            structure, constraints, saved["missing"], saved["family"], saved["levels"]
        ).for_groups(saved["shares"])
        estimator = Estimator(
            structure=structure,
            constraints=constraints,
            spec=spec,
            start=read_vector(spec, saved["start"]),
            n_restarts=len(saved["restarts"]),
            init_range=tuple(saved["init_range"]),
            **{key: saved[key] for key in ("method", "tol", "max_iter")},
        )
        restarts = tuple(
            Estimate(
                structure,
                spec,
                read_vector(spec, run),
                run["log_likelihood"],
                read_only(np.array(run["objective_history"])),
                run["converged"],
            )
            for run in saved["restarts"]
        )
        groups = None if saved["groups"] is None else np.array(saved["groups"])
        patterns = Patterns(read_rows(saved["patterns"]), np.array(saved["weights"], float), groups)
        design = saved["design"] and Design.from_document(saved["design"])
        sample, reading = (
            Sample(patterns, design, saved["n_effective"] or patterns.informative().weights.sum()),
            Reading.from_document(saved),
        )
        flags = saved["whole_counts"], saved["smoothing"]
        return cls.from_restarts(restarts, estimator, sample, reading, *flags)
