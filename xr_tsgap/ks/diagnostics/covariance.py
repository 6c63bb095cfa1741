"""The covariance of a fit's estimates, and which of them the sample determines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xr_tsgap.ks.core.arrows import Arrow, Directions
from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.draws import draw_like
from xr_tsgap.ks.core.factors import Factor
from xr_tsgap.ks.core.rank import Dependence
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.diagnostics.spread import Spread, spread_by_design
from xr_tsgap.ks.estimation.fit import Fit

AT_BOUND = 1e-7
SINGULAR = 1e-8
_UNIFORM_PRECISION = 12.0
"""All that is known beforehand of a probability: it lies between 0 and 1."""
_PEOPLE_PER_PARAMETER = 4
_SIMULATED_PER_PARAMETER, _FEWEST_SIMULATED = 10, 2000


@dataclass(frozen=True)
class Covariance:
    """Of the free parameters: `root @ root.T`, or with a design that on both sides of `spread`."""

    factor: Factor
    """Tells what the sample determines."""
    is_held: np.ndarray
    """Held still, to pin a trade-off that any sample would have."""
    root: Directions
    spread: Spread | None = None
    design_effect: float = 1.0
    """The mean factor by which weights and clusters raise the variances."""

    def determines(self, slopes: np.ndarray, columns: slice) -> np.ndarray:
        return self.factor.determines(slopes * ~self.is_held[columns], columns)

    def diagonal(self) -> np.ndarray:
        common = self.root.common
        parts = [self._in_directions(common[: self.root.n_shared])]
        for group, (span, own) in enumerate(self.root.groups()):
            parts.append(self._in_directions(np.hstack([common[span], own]), group))
        return np.where(self.factor.in_basis, np.concatenate(parts), np.nan)

    def variances(self, slopes: np.ndarray, columns: slice) -> np.ndarray:
        """Of the functions with these slopes in the `columns` of one group, or of all."""
        groups = self.root.groups_in(columns)
        if self.spread is None or len(groups) < 2:
            return self._in_directions(self.root.along(slopes, columns), *groups[:1])
        moved = self.root.times_transpose(np.pad(slopes.T, [(columns.start, 0), (0, 0)]))
        return (moved * (self.spread @ moved)).sum(axis=0).clip(0)

    def _in_directions(self, along: np.ndarray, group: int | None = None) -> np.ndarray:
        if self.spread is None:
            return (along**2).sum(axis=1)
        middle = self._middle.corner if group is None else self._middle.part(group).whole()
        return ((along @ middle) * along).sum(axis=1).clip(0)

    @cached_property
    def _middle(self) -> Arrow:
        assert self.spread is not None
        return _between(self.root, self.spread)


def _between(root: Directions, matrix: Spread) -> Arrow:
    """`root.T @ matrix @ root`, but for what lies between two groups."""
    common = matrix @ root.common
    return Arrow(
        root.common.T @ common,
        [common[span].T @ own for span, own in root.groups()],
        [own.T @ matrix.blocks[group] @ own for group, own in enumerate(root.own)],
    )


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
def covariance_of(fit: Fit, generic: Dependence) -> tuple[Covariance, np.ndarray]:
    """The covariance of a converged ML fit, and which parameters lie on the boundary."""
    spec, x = fit.spec, fit.vector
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
    elif not boundary.any() and np.isfinite(likelihood.costs(int(spec.free.sum()))[1]):
        information = likelihood.information(x, spec.free)[0]

    # Hold one parameter of each trade-off still: what is identified does not depend on which.
    is_held, known = _one_of_each(generic, boundary[spec.free]), known[spec.free]
    squares = (products.diagonal() + known) * ~is_held
    factor = Factor(information.plus_diagonal(known), squares, SINGULAR)
    root = factor.root()
    if fit.sample.design is None or not factor.rank:
        return Covariance(factor, is_held, _as_shares(spec, x, root)), boundary
    spread = spread_by_design(fit, likelihood)
    found, plain = (_between(root, own).diagonal().sum() for own in (spread, products))
    effect = float(found / max(plain - spec.has_free_masses * spec.n_groups, 1e-9))
    return Covariance(factor, is_held, root, spread.plus_diagonal(known), effect), boundary


def _needs_simulating(fit: Fit) -> bool:
    """The scores of few people span the parameters badly or not at all."""
    is_plain = fit.sample.design is None and fit.spec.prior.n_listed > 0
    is_few = fit.n_informative < _PEOPLE_PER_PARAMETER * fit.npar
    # Masks that follow a rule cannot be dealt to simulated people.
    return is_plain and is_few and not fit.is_routed


def _expected_information(fit: Fit, x: np.ndarray) -> Arrow:
    n = max(_SIMULATED_PER_PARAMETER * fit.npar, _FEWEST_SIMULATED)
    rows = draw_like(fit.spec, x, fit.patterns.informative(), n, np.random.default_rng(0))
    products = fit.likelihood(rows).score_products(x, fit.spec.free)
    # A rate that is estimated nearer to a half than its smoothed value has that much more variance.
    here, there = ((own * (1 - own))[fit.spec.free] for own in (x, fit.vector))
    is_rate = np.flatnonzero(fit.spec.free) < fit.spec.n_rates
    factors = np.where(is_rate & (there > here), np.sqrt(here / there.clip(1e-300)), 1)
    return products.scaled(factors * np.sqrt(fit.n_informative / n))


def _one_of_each(generic: Dependence, boundary: np.ndarray) -> np.ndarray:
    """The free parameters that a basis leaves out. Where there is a choice, boundary ones."""
    if generic.factor.in_basis.all():
        return ~generic.factor.in_basis
    squares = generic.products.diagonal()
    return ~Factor(generic.products, squares * np.where(boundary, 100, 1)).in_basis


def _as_shares(spec: Specification, x: np.ndarray, root: Directions) -> Directions:
    """Masses were left free of their sum, so take the variance of that out, in place."""
    for group, masses in enumerate(spec.priors_of(x) if spec.has_free_masses else ()):
        for own in root.common[spec.columns_of(group)], *root.own[group : group + 1]:
            own -= np.outer(masses, own.sum(axis=0))
    return root
