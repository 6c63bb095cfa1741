"""Standard errors and intervals from the observed information."""

from collections.abc import Hashable
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dtrtri

from xr_tsgap import _checks as checks
from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.rank import Dependence, factorize
from xr_tsgap.ks.diagnostics.identification import analyse
from xr_tsgap.ks.estimation.fit import Fit
from xr_tsgap.ks.models.parameters import labels_of

STATUSES = np.array(["estimated", "fixed", "unidentified", "boundary", "no standard error"], object)
ESTIMATED, FIXED, UNIDENTIFIED, BOUNDARY, NO_ERROR = range(len(STATUSES))
AT_BOUND = 1e-7
SINGULAR = 1e-8


class Precision(NamedTuple):
    """By parameter: its status, its standard error, and the expected trials behind it."""

    status: np.ndarray
    std_error: np.ndarray
    trials: np.ndarray


class Diagnosed(Fit):
    """A fit that keeps its rank and standard errors once they are worked out."""

    @cached_property
    def dependence(self) -> Dependence:
        return analyse(self.spec, self.spec.treatment.masks(self.patterns.answers))

    @cached_property
    def precision(self) -> dict[str, Precision]:
        return _precision(self)


@serial_blas
def _precision(fit: Diagnosed) -> dict[str, Precision]:
    """For each named parameter of the fit."""
    spec = fit.spec
    status, trials, kept, covariance = _analyse(fit)
    variance = np.zeros(len(status))
    variance[kept] = covariance.diagonal()
    # Masses were left free of their sum, which adds the variance of the total to each.
    variance[spec.simplex] -= fit.vector[spec.simplex] ** 2 / trials[spec.simplex]
    std_error = np.where(status == ESTIMATED, np.sqrt(np.maximum(variance, 0)), np.nan)
    result = {
        name: Precision(status[slots], std_error[slots], trials[slots])
        for name, slots in spec.places.items()
    }
    if not spec.prior.are_masses:
        result["pi"] = _derived_prior(fit, status, kept, covariance)
    return result


def summary(fit: Diagnosed, level: float) -> pd.DataFrame:
    level = checks.number("level", level, 0, 1, "()")
    values, by_name = fit.named_values(), fit.precision
    estimate = np.concatenate([values[name] for name in by_name])
    status, std_error, trials = map(np.concatenate, zip(*by_name.values(), strict=True))
    lower, upper = _interval(estimate, std_error, trials, NormalDist().inv_cdf((1 + level) / 2))
    columns = {"estimate": estimate, "std_error": std_error, "lower": lower, "upper": upper}
    return pd.DataFrame(
        columns | {"status": STATUSES[status]}, _index(fit, list(by_name)), copy=False
    )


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


def _analyse(fit: Diagnosed) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each slot's status and trials; then the slots that have a covariance, and that matrix."""
    spec, x, generic = fit.spec, fit.vector, fit.dependence
    free = np.flatnonzero(spec.free)
    likelihood = fit.likelihood(fit.patterns.informative())
    point = likelihood.evaluate(x)
    room = np.minimum(x - spec.lower, spec.upper - x)
    inside = spec.free & (room > AT_BOUND)
    kept, covariance = np.arange(0), np.eye(0)
    status = np.where(spec.free, NO_ERROR, FIXED)
    if fit.method == "ML" and fit.converged:
        # A mass of one is a boundary, but the other scores cannot do without its state.
        chosen = inside.copy()
        chosen[spec.simplex] |= x[spec.simplex] > 0.5
        slots = np.flatnonzero(chosen)
        information, squares = likelihood.information(x, chosen)
        # EM nears a bound slowly, so ask also whether a Newton step would cross it.
        gradient = likelihood.gradient(point)[slots]
        ahead = np.where(gradient < 0, (x - spec.lower)[slots], (spec.upper - x)[slots])
        arriving = inside[slots] & (np.abs(gradient) > ahead * squares)
        inside[slots[arriving]] = False
        # Hold one parameter of each trade-off still: what is identified does not depend on which.
        columns = np.flatnonzero(~arriving)
        if len(generic.factor.rest):
            among = np.searchsorted(free, slots[columns])
            products = generic.products[among][:, among]
            columns = columns[factorize(products, products.diagonal()).basis]
        factor = factorize(information[columns][:, columns], squares[columns], SINGULAR)
        kept = slots[columns[factor.basis]]
        if len(kept):
            root = np.triu(dtrtri(factor.upper)[0]) / factor.scale[:, None]
            covariance = root @ root.T
        status[inside] = ESTIMATED
        status[slots[columns[factor.entangled]]] = UNIDENTIFIED
    status[spec.free & ~inside] = BOUNDARY
    status[free[generic.factor.entangled]] = UNIDENTIFIED
    return status, point.statistics[1], kept, covariance


def _derived_prior(
    fit: Diagnosed, status: np.ndarray, kept: np.ndarray, covariance: np.ndarray
) -> Precision:
    """Masses that follow from other parameters, by the delta method, with the worst status."""
    spec = fit.spec
    prior, g = spec.masses(fit.vector), slice(spec.n_rates, None)
    slopes = np.zeros((len(prior), len(status)))
    slopes[:, g] = prior[:, None] * spec.prior.log_slopes(fit.vector[g])
    variance = ((slopes[:, kept] @ covariance) * slopes[:, kept]).sum(axis=1)
    derived = np.full(len(prior), ESTIMATED)
    derived[prior < 1e-5 * (slopes[:, status == BOUNDARY] != 0).any(axis=1)] = BOUNDARY
    for worse in NO_ERROR, UNIDENTIFIED:
        derived[(slopes[:, status == worse] != 0).any(axis=1)] = worse
    derived[(derived == ESTIMATED) & (variance <= 0)] = BOUNDARY
    std_error = np.where(derived == ESTIMATED, np.sqrt(np.maximum(variance, 0)), np.nan)
    return Precision(derived, std_error, np.full(len(prior), fit.n_informative))


def _interval(
    estimate: np.ndarray, std_error: np.ndarray, trials: np.ndarray, z: float
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval, with the variance that the hidden states add held constant."""
    pull = z * z / np.maximum(trials, 1e-12)
    shift = pull * (0.5 - estimate) / (1 + pull)
    half_width = np.sqrt(shift**2 + (z * std_error) ** 2 / (1 + pull))
    return np.maximum(estimate + shift - half_width, 0), np.minimum(
        estimate + shift + half_width, 1
    )
