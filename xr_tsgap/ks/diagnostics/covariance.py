"""The covariance of a fit's estimates, and which of them the sample determines."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.draws import draw_like
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.rank import Dependence, Factor, factorize
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.estimation.fit import Fit

AT_BOUND = 1e-7
SINGULAR = 1e-8
_UNIFORM_PRECISION = 12.0
"""All that is known beforehand of a probability: it lies between 0 and 1."""
_PEOPLE_PER_PARAMETER = 4
_SIMULATED_PER_PARAMETER, _FEWEST_SIMULATED = 10, 2000


class Covariance(NamedTuple):
    """Of the parameters at the slots `kept`. The others are fixed, or held to pin a trade-off."""

    kept: np.ndarray
    matrix: np.ndarray
    examined: np.ndarray
    """The slots that `factor` split into those kept and those that the sample cannot tell apart."""
    factor: Factor
    design_effect: float
    """The mean factor by which weights and clusters raise the variances."""


def on_the_boundary(fit: Fit, slopes: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
    """At a maximum, `slopes` are the gradient and the free parameters' sums of squared scores."""
    spec, x = fit.spec, fit.vector
    found = spec.free & (np.minimum(x - spec.lower, spec.upper - x) <= AT_BOUND)
    if slopes is not None:  # EM nears a bound slowly, so ask whether a Newton step would cross it.
        gradient, squares = slopes
        ahead = np.where(gradient < 0, x - spec.lower, spec.upper - x)
        found[spec.free] |= abs(gradient[spec.free]) > ahead[spec.free] * squares
    return found


@serial_blas
def covariance_of(fit: Fit, generic: Dependence | None) -> tuple[Covariance, np.ndarray]:
    """The covariance of a converged ML fit, and which parameters lie on the boundary."""
    spec, x, free = fit.spec, fit.vector, np.flatnonzero(fit.spec.free)
    likelihood = fit.likelihood(fit.patterns.informative())
    information = products = likelihood.score_products(x, spec.free)
    gradient = likelihood.gradient(likelihood.evaluate(x))
    boundary = on_the_boundary(fit, (gradient, products.diagonal()))
    # Taking boundary parameters for known would make the others look far too precise. So they stay
    # free, which the products of the scores allow and the curvature does not.
    known = np.where(boundary, _UNIFORM_PRECISION, 0.0)
    known[spec.simplex] *= max(
        boundary[spec.simplex].sum() ** 2 / _UNIFORM_PRECISION / spec.n_groups**2, 1
    )
    # The likelihood of an empty state falls with a slope g, which leaves it about 2 / g of room.
    known[spec.simplex] += ((boundary * gradient)[spec.simplex] / 2) ** 2
    if _needs_simulating(fit):
        x = fit.smoothed_vector
        information = products = _expected_information(fit, x)
    elif not boundary.any() and np.isfinite(likelihood.costs(len(free))[1]):
        information = likelihood.information(x, spec.free)[0]

    # Hold one parameter of each trade-off still: what is identified does not depend on which.
    columns = np.arange(len(free)) if generic is None else _one_of_each(generic, boundary[free])
    among = np.ix_(columns, columns)
    squares = products.diagonal()[columns] + known[free[columns]]
    factor = factorize(information[among] + np.diag(known[free[columns]]), squares, SINGULAR)
    kept = free[columns[factor.basis]]
    root = np.triu(dtrtri(factor.upper)[0]) / factor.scale[:, None] if len(kept) else np.eye(0)
    matrix, effect = root @ root.T, 1.0
    if fit.sample.design is not None and len(kept):
        spread = _spread_by_design(fit, likelihood)[np.ix_(*[columns[factor.basis]] * 2)]
        plain = products[np.ix_(*[columns[factor.basis]] * 2)]
        effect = float(
            np.vdot(matrix, spread)
            / max(np.vdot(matrix, plain) - spec.has_free_masses * spec.n_groups, 1e-9)
        )
        matrix = matrix @ (spread + np.diag(known[kept])) @ matrix
    elif spec.has_free_masses:  # Masses were left free of their sum, which adds its variance.
        matrix = _without_the_totals(spec, x, kept, matrix)
    return Covariance(kept, matrix, free[columns], factor, effect), boundary


def _needs_simulating(fit: Fit) -> bool:
    """The scores of few people span the parameters badly or not at all."""
    is_plain = fit.sample.design is None and fit.spec.prior.n_listed > 0
    is_few = fit.n_informative < _PEOPLE_PER_PARAMETER * fit.npar
    # Masks that follow a rule cannot be dealt to simulated people.
    return is_plain and is_few and not fit.is_routed


def _expected_information(fit: Fit, x: np.ndarray) -> np.ndarray:
    n = max(_SIMULATED_PER_PARAMETER * fit.npar, _FEWEST_SIMULATED)
    rows = draw_like(fit.spec, x, fit.patterns.informative(), n, np.random.default_rng(0))
    products = fit.likelihood(rows).score_products(x, fit.spec.free) * (fit.n_informative / n)
    # A rate that is estimated nearer to a half than its smoothed value has that much more variance.
    here, there = ((own * (1 - own))[fit.spec.free] for own in (x, fit.vector))
    is_rate = np.flatnonzero(fit.spec.free) < fit.spec.n_rates
    factors = np.where(is_rate & (there > here), np.sqrt(here / there.clip(1e-300)), 1)
    return products * factors * factors[:, None]


def _one_of_each(generic: Dependence, boundary: np.ndarray) -> np.ndarray:
    """A basis of the free parameters. Where there is a choice, it leaves out boundary ones."""
    if not len(generic.factor.rest):
        return np.arange(len(boundary))
    squares = generic.products.diagonal()
    return np.sort(factorize(generic.products, squares * np.where(boundary, 100, 1)).basis)


def _without_the_totals(
    spec: Specification, x: np.ndarray, kept: np.ndarray, matrix: np.ndarray
) -> np.ndarray:
    """The covariance of the masses as shares of their group's total."""
    group_of = np.where(kept >= spec.n_rates, (kept - spec.n_rates) // len(spec.prior.lower), -1)
    members = (group_of[:, None] == np.arange(spec.n_groups)).astype(float)
    masses, by_total = members * x[kept, None], matrix @ members
    cross = masses @ by_total.T
    return matrix - cross - cross.T + masses @ (members.T @ by_total) @ masses.T


def _spread_by_design(fit: Fit, likelihood: Likelihood) -> np.ndarray:
    """The covariance of the total score: the middle of the sandwich."""
    assert fit.sample.design is not None
    spec, squares, held = fit.spec, fit.sample.design.squares, fit.sample.by_cluster()
    informative, size = fit.patterns.is_informative(), int(spec.free.sum())
    groups = likelihood.patterns.groups

    def centred(own: slice, scores: np.ndarray) -> np.ndarray:
        if spec.has_free_masses:  # A mass scores one on average, within its own group.
            first = size - spec.n_groups * len(spec.prior.lower)
            first += 0 if groups is None else groups[own.start] * len(spec.prior.lower)
            scores[:, first : first + len(spec.prior.lower)] -= 1
        return scores

    if held is None:
        roots = np.sqrt(squares[informative])

        def products(own: slice, scores: np.ndarray) -> np.ndarray:
            scores = centred(own, scores) * roots[own, None]
            return scores.T @ scores

        return sum(likelihood.map_scores(fit.vector, spec.free, products), np.zeros((size, size)))

    held = held[:, np.flatnonzero(informative)]
    by_cluster = likelihood.map_scores(
        fit.vector, spec.free, lambda own, s: held[:, own] @ centred(own, s)
    )
    totals = sum(by_cluster, np.zeros((held.shape[0], size)))
    totals -= totals.mean(axis=0)
    return totals.T @ totals * len(totals) / (len(totals) - 1)
