"""Standard errors and intervals."""

from collections.abc import Hashable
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

    def critical_value(self, level: float, group_shares: np.ndarray | None = None) -> float:
        # Few clusters make the standard errors themselves uncertain, and within a group too small.
        tail = (1 + checks.number("level", level, 0, 1, "()")) / 2
        if (held := self.sample.by_cluster()) is None:
            return float(ndtri(tail))
        if group_shares is None or (group_shares > 0).all():
            return float(stdtrit(held.shape[0] - 1, tail))
        counts = self.sample.clusters_by_group()[group_shares != 0]
        fewest = counts.min()
        # These are Welch's degrees of freedom, if all clusters vary alike.
        freedom = min(
            (1 / counts).sum() ** 2 / (1 / counts**2 / (counts - 1)).sum(), held.shape[0] - 1
        )
        return float(stdtrit(freedom, tail) * np.sqrt(fewest / (fewest - 1)))


def _by_slot(fit: Diagnosed) -> Precision:
    spec, (covariance, boundary) = fit.spec, fit.covariance
    status, std_error = np.where(spec.free, NO_ERROR, FIXED), np.full(len(spec.free), np.nan)
    if covariance is not None:
        std_error[covariance.kept] = np.sqrt(np.maximum(covariance.matrix.diagonal(), 0))
        status[spec.free] = np.where(std_error[spec.free] <= FLAT, ESTIMATED, UNIDENTIFIED)
        status[covariance.examined[covariance.factor.entangled]] = UNIDENTIFIED
    status[boundary] = BOUNDARY
    status[fit.dependence.unidentified(spec)] = UNIDENTIFIED
    likelihood = fit.likelihood(fit.patterns.informative())
    std_error = np.where(status == ESTIMATED, std_error, np.nan)
    std_error = widened(likelihood, fit.vector, std_error, fit.design_effect)
    return Precision(status, std_error, likelihood.expect(fit.vector)[1][1] / fit.design_effect)


def of_masses(
    fit: Diagnosed, by_state: np.ndarray | None, shares: np.ndarray | None = None
) -> Precision:
    """For the means over the states of the columns of `by_state`, or for the masses themselves.

    The groups count by their `shares`, which by default are those of the sample.
    """
    spec, by_group = fit.spec, fit.spec.priors_of(fit.vector)
    shares = np.asarray(spec.group_shares if shares is None else shares)
    values = np.zeros(len(fit.structure) if by_state is None else by_state.shape[1])
    parts = np.zeros((len(values), *by_group.shape))
    for group in np.flatnonzero(shares):
        share, own = shares[group], by_group[group]
        masses = spec.prior.masses(own)
        if spec.prior.are_masses:  # The masses are shares of their total.
            weighed = np.eye(len(masses)) if by_state is None else by_state
            slopes = weighed.T - (masses @ weighed)[:, None]
        else:
            slopes = masses[:, None] * spec.prior.log_slopes(own)
            slopes = slopes if by_state is None else by_state.T @ slopes
        parts[:, group] = share * slopes
        values += share * (masses if by_state is None else masses @ by_state)
    return of_prior(fit, parts.reshape(len(values), -1), values)


def of_prior(fit: Diagnosed, slopes: np.ndarray, values: np.ndarray) -> Precision:
    """For functions with these slopes in the parameters of the prior, by the delta method."""
    spec, (covariance, boundary) = fit.spec, fit.covariance
    slopes = np.pad(slopes, [(0, 0), (spec.n_rates, 0)]) * spec.free
    status, variance = np.full(len(slopes), NO_ERROR), np.full(len(slopes), np.nan)
    determined = fit.dependence.determines(spec, slopes)
    if covariance is not None:
        own = slopes[:, covariance.kept]
        (used,) = own.any(axis=0).nonzero()  # One group's values need only its own block.
        own, matrix = own[:, used], covariance.matrix[np.ix_(used, used)]
        variance = np.maximum(((own @ matrix) * own).sum(axis=1), 0)
        determined &= covariance.factor.determines(slopes[:, covariance.examined])
        status[:] = ESTIMATED
    at_an_end = (np.minimum(abs(values), abs(1 - values)) < 1e-5) & slopes[:, boundary].any(axis=1)
    status[at_an_end | (variance == 0)] = BOUNDARY
    status[~determined] = UNIDENTIFIED
    status[~slopes.any(axis=1)] = FIXED
    std_error = np.where(status == ESTIMATED, np.sqrt(variance), np.nan)
    return Precision(status, std_error, np.full(len(slopes), fit.n_informative / fit.design_effect))


def table_of(estimate: np.ndarray, precision: Precision, z: float, index: pd.Index) -> pd.DataFrame:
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
    joined = Precision(*map(np.concatenate, zip(*by_name.values(), strict=True)))
    return table_of(estimate, joined, z, _index(fit, list(by_name)))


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
    estimate: np.ndarray, std_error: np.ndarray, trials: np.ndarray, z: float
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
