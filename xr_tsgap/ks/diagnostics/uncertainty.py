"""Standard errors and intervals."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from xr_tsgap import _checks as checks
from xr_tsgap.ks.core.rank import Dependence, dependence_in
from xr_tsgap.ks.diagnostics.covariance import Covariance, covariance_of, on_the_boundary
from xr_tsgap.ks.diagnostics.identification import check_few_parameters
from xr_tsgap.ks.diagnostics.ridges import widened
from xr_tsgap.ks.estimation.fit import Fit
from xr_tsgap.ks.models.parameters import labels_of

STATUSES = np.array(["estimated", "fixed", "unidentified", "boundary", "no standard error"], object)
ESTIMATED, FIXED, UNIDENTIFIED, BOUNDARY, NO_ERROR = range(len(STATUSES))
FLAT = 0.5
"""No probability can have a larger standard deviation, so beyond it the sample says nothing."""


class Precision(NamedTuple):
    """By parameter: its status, its standard error, and the expected trials behind it."""

    status: np.ndarray
    std_error: np.ndarray
    trials: np.ndarray

    def take(self, slots: np.ndarray) -> Precision:
        return Precision(*(part[slots] for part in self))

    @classmethod
    def joined(cls, parts: Iterable[Precision]) -> Precision:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Diagnosed(Fit):
    """A fit that keeps its rank and standard errors once they are worked out."""

    @cached_property
    def dependence(self) -> Dependence:
        check_few_parameters(self.spec)
        patterns = self.patterns.informative()
        if self.spec.prior.n_listed and self.is_routed:  # The masks alone would overstate the rank.
            return dependence_in(self.spec, patterns)
        return self.spec.prior.dependence(self.spec, patterns)

    @property
    def is_maximum(self) -> bool:
        # Only a maximum has a covariance, and so a design effect that allows for clusters.
        return self.method == "ML" and self.converged

    @cached_property
    def covariance(self) -> tuple[Covariance | None, np.ndarray]:
        # With it, which parameters lie on the boundary.
        self.require_people("A standard error")
        if self.is_maximum:
            return covariance_of(self, self.dependence)
        return None, on_the_boundary(self)

    @cached_property
    def precision(self) -> dict[str, Precision]:
        if self.overall is not self:
            return self.overall.precision
        spec, by_slot = self.spec, _by_slot(self)
        found = {name: by_slot.take(slots) for name, slots in spec.places.items()}
        if spec.n_groups > 1:
            shares = np.kron(spec.group_shares, np.eye(len(spec.prior.lower)))
            averaged = of_prior(self, shares, shares @ self.vector[spec.n_rates :])
            found |= {name: averaged.take(own) for name, own in spec.prior.places.items()}
        if spec.prior.implies_pi:
            found["pi"] = of_masses(self, None)
        return found

    @property
    def design_effect(self) -> float:
        covariance = None if self.sample.design is None else self.covariance[0]
        if covariance is None:
            return self.n_informative / self.sample.n_effective if self.sample.design else 1.0
        return covariance.design_effect

    @cached_property
    def _cluster_counts(self) -> tuple[int, np.ndarray]:
        held = self.sample.by_cluster()
        return 0 if held is None else held.shape[0], self.sample.clusters_by_group()

    def critical_value(self, level: float, groups: Sequence[int] = ()) -> float:
        # Few clusters make the standard errors themselves uncertain, and within a group too small.
        tail = (1 + checks.number("level", level, 0, 1, "()")) / 2
        n_clusters, by_group = self._cluster_counts
        if not n_clusters:
            return float(ndtri(tail))
        if not groups or self.spec.n_groups == 1:
            return float(stdtrit(n_clusters - 1, tail))
        counts = by_group[groups]
        fewest = counts.min()
        # These are Welch's degrees of freedom, if all clusters vary alike.
        freedom = min(
            (1 / counts).sum() ** 2 / (1 / counts**2 / (counts - 1)).sum(), n_clusters - 1
        )
        return float(stdtrit(freedom, tail) * np.sqrt(fewest / (fewest - 1)))


def _by_slot(fit: Diagnosed) -> Precision:
    spec, (covariance, boundary) = fit.spec, fit.covariance
    status, std_error = np.where(spec.free, NO_ERROR, FIXED), np.full(len(spec.free), np.nan)
    if covariance is not None:
        std_error[spec.free] = np.sqrt(covariance.diagonal())
        is_determined = (std_error[spec.free] <= FLAT) & ~covariance.factor.entangled
        status[spec.free] = np.where(is_determined, ESTIMATED, UNIDENTIFIED)
    status[boundary] = BOUNDARY
    status[fit.dependence.unidentified(spec)] = UNIDENTIFIED
    likelihood = fit.likelihood(fit.patterns.informative())
    std_error = np.where(status == ESTIMATED, std_error, np.nan)
    std_error = widened(likelihood, fit.vector, std_error, fit.design_effect)
    return Precision(status, std_error, likelihood.expect(fit.vector)[1][1] / fit.design_effect)


def of_masses(fit: Diagnosed, by_state: np.ndarray | None, group: int | None = None) -> Precision:
    """For the means over the states of the columns of `by_state`, or for the masses themselves.

    They are those of one group, or of the whole sample.
    """
    spec, by_group = fit.spec, fit.spec.priors_of(fit.vector)
    shares = enumerate(spec.group_shares) if group is None else [(group, 1.0)]
    values, parts = np.zeros(len(fit.structure) if by_state is None else by_state.shape[1]), []
    for number, share in shares:
        masses = spec.prior.masses(by_group[number])
        if spec.prior.are_masses:  # The masses are shares of their total.
            weighed = np.eye(len(masses)) if by_state is None else by_state
            slopes = weighed.T - (masses @ weighed)[:, None]
        else:
            slopes = masses[:, None] * spec.prior.log_slopes(by_group[number])
            slopes = slopes if by_state is None else by_state.T @ slopes
        parts.append(share * slopes)
        values += share * (masses if by_state is None else masses @ by_state)
    return of_prior(fit, np.hstack(parts), values, group)


def of_prior(
    fit: Diagnosed, slopes: np.ndarray, values: np.ndarray, group: int | None = None
) -> Precision:
    """By the delta method, for functions with these slopes in one group's prior or in all."""
    spec, (covariance, boundary) = fit.spec, fit.covariance
    which, columns = slice(None) if group is None else group, spec.columns_of(group)
    free, boundary = (spec.priors_of(own)[which].ravel() for own in (spec.free, boundary))
    slopes, boundary = slopes[:, free], boundary[free]
    status, variance = np.full(len(slopes), NO_ERROR), np.full(len(slopes), np.nan)
    determined = fit.dependence.factor.determines(slopes, columns)
    if covariance is not None:
        variance = covariance.variances(slopes, columns)
        determined &= covariance.determines(slopes, columns)
        status[:] = ESTIMATED
    at_an_end = (np.minimum(abs(values), abs(1 - values)) < 1e-5) & slopes[:, boundary].any(axis=1)
    status[at_an_end | (variance == 0)] = BOUNDARY
    status[~determined] = UNIDENTIFIED
    status[~slopes.any(axis=1)] = FIXED
    std_error = np.where(status == ESTIMATED, np.sqrt(variance), np.nan)
    return Precision(status, std_error, np.full(len(slopes), fit.n_informative / fit.design_effect))


def table_of(
    estimate: np.ndarray, precision: Precision, z: float | np.ndarray, index: pd.Index
) -> pd.DataFrame:
    """Probabilities with their standard errors and intervals."""
    flat = precision.std_error > FLAT
    status, std_error = (
        np.where(flat, UNIDENTIFIED, precision.status),
        np.where(flat, np.nan, precision.std_error),
    )
    lower, upper = _interval(estimate, std_error, precision.trials, z)
    columns = {"estimate": estimate, "std_error": std_error, "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"status": STATUSES[status]}, index, copy=False)


def summary(fit: Diagnosed, level: float) -> pd.DataFrame:
    z, values, by_name = fit.critical_value(level), fit.named_values(), fit.precision
    estimate = np.concatenate([values[name] for name in by_name])
    return table_of(estimate, Precision.joined(by_name.values()), z, _index(fit, list(by_name)))


def _index(fit: Diagnosed, names: list[str]) -> pd.MultiIndex:
    code_of: dict[Hashable, int] = {}
    codes = [
        [code_of.setdefault(label, len(code_of)) for label in labels.tolist()]
        for labels in (labels_of(fit.structure, fit.spec, name) for name in names)
    ]
    levels = [pd.Index(list(level), object, tupleize_cols=False) for level in (names, code_of)]
    outer = np.repeat(np.arange(len(names)), [len(part) for part in codes])
    return pd.MultiIndex(
        levels, [outer, np.concatenate(codes)], names=["parameter", "label"], verify_integrity=False
    )


def _interval(
    estimate: np.ndarray, std_error: np.ndarray, trials: np.ndarray, z: float | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The wider of two Wilson intervals, on each side.

    The variance that hidden states add may stay constant along the interval, or grow like a
    binomial's, as it does where a parameter is weakly determined.
    """
    inward = np.minimum(np.minimum(estimate, 1 - estimate) + std_error, 0.5)
    worth = np.minimum(trials, inward * (1 - inward) / np.maximum(std_error**2, 1e-300))
    pull = z * z / np.maximum([trials, worth], 1e-12)
    shift = pull * (0.5 - estimate) / (1 + pull)
    half_width = np.sqrt(shift**2 + (z * std_error) ** 2 / (1 + pull))
    lower, upper = (shift - half_width).min(axis=0), (shift + half_width).max(axis=0)
    return np.maximum(estimate + lower, 0), np.minimum(estimate + upper, 1)
