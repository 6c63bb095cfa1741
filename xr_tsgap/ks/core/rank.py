"""Local identifiability, from the rank of score vectors at generic parameters.

The scores of all possible rows span the same space as the Jacobian of their probabilities. A
sample of rows soon spans it too, so no table of all the patterns is needed.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtrs

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.draws import draw_codes_of, draw_positions
from xr_tsgap.ks.core.grouped import likelihood_of
from xr_tsgap.ks.core.patterns import NOT_PRESENTED, Patterns, distinct, distinct_rows
from xr_tsgap.ks.core.specification import Specification

MOST_PARAMETERS = 6000
TOLERANCE = 1e-11


class Factor(NamedTuple):
    """A pivoted Cholesky factor `upper` of the columns `basis`, each divided by its `scale`.

    `coefficients[i, j]` is the part of basis column `i` in the dependent column `rest[j]`, and
    `ties` says whether that is more than rounding.
    """

    basis: np.ndarray
    rest: np.ndarray
    upper: np.ndarray
    scale: np.ndarray
    ties: np.ndarray
    coefficients: np.ndarray
    rest_scale: np.ndarray

    @property
    def entangled(self) -> np.ndarray:
        """The columns that take part in any dependence."""
        return np.concatenate([self.basis[self.ties.any(axis=1)], self.rest])

    def determines(self, slopes: np.ndarray) -> np.ndarray:
        """For functions with these slopes by column, whether no dependence can move them."""
        own, others = slopes[:, self.basis] / self.scale, slopes[:, self.rest] / self.rest_scale
        size = np.maximum(abs(own).max(axis=1, initial=0), abs(others).max(axis=1, initial=0))
        return abs(others - own @ self.coefficients).max(axis=1, initial=0) <= 1e-4 * size


class Dependence(NamedTuple):
    """The products of the free parameters' scores, and their factor."""

    products: np.ndarray
    factor: Factor

    def unidentified(self, spec: Specification) -> np.ndarray:
        """By slot, whether the parameter takes part in a trade-off."""
        found = np.zeros(len(spec.free), bool)
        found[np.flatnonzero(spec.free)[self.factor.entangled]] = True
        return found

    def determines(self, spec: Specification, slopes: np.ndarray) -> np.ndarray:
        """Whether no trade-off moves the functions with these slopes, which are given by slot."""
        return self.factor.determines(slopes[:, spec.free])


def factorize(matrix: np.ndarray, squares: np.ndarray, tolerance: float = TOLERANCE) -> Factor:
    """Split the columns of a symmetric matrix into a basis and the rest; `squares` sets scales."""
    scale = np.sqrt(np.where(squares > 1e-20 * squares.max(initial=0), squares, np.inf))
    scaled = matrix / scale / scale[:, None]
    if not (scaled.diagonal() > tolerance).any():
        nothing, everything = np.arange(0), np.arange(len(matrix))
        none = np.zeros((0, len(matrix)))
        return Factor(
            nothing, everything, np.eye(0), np.ones(0), none > 0, none, np.ones(len(matrix))
        )
    factor, pivots, rank, _ = dpstrf(scaled, tol=tolerance)
    basis, rest = pivots[:rank] - 1, pivots[rank:] - 1
    upper, beside = factor[:rank, :rank], factor[:rank, rank:]
    coefficients = dtrtrs(upper, beside)[0] if len(rest) else beside
    ties = np.abs(coefficients) > np.sqrt(tolerance)
    rest_scale = np.where(np.isfinite(scale[rest]), scale[rest], 1)
    return Factor(basis, rest, upper, scale[basis], ties, coefficients, rest_scale)


@serial_blas
def dependence(
    spec: Specification, masks: np.ndarray, groups: np.ndarray | None = None
) -> Dependence:
    """Sample rows under the masks until the rank is full or has stopped growing."""
    rng = np.random.default_rng(0)
    # Unlike rates keep clear of special cases, and modest ones keep the states distinct.
    x = spec.random_point(rng, 0.08, 0.3)
    if not spec.prior.are_masses:  # Higher chances reach the larger states too.
        x[spec.n_rates :] = 0.5 + 0.45 * x[spec.n_rates :]
    by_group = [masks] if groups is None else [masks[groups == g] for g in range(spec.n_groups)]
    samplers = [_Sampler(spec, x, own) for own in by_group]
    n_free = int(spec.free.sum())
    products, rank = np.zeros((n_free, n_free)), -1
    while True:
        parts = [sampler.draw(3 * n_free // len(samplers) + 400, rng) for sampler in samplers]
        labels = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        patterns = Patterns(np.concatenate(parts), np.ones(len(labels)), labels)
        products += likelihood_of(spec, patterns).score_products(x, spec.free)
        factor = factorize(products, products.diagonal())
        if len(factor.basis) in (rank, n_free):
            return Dependence(products, factor)
        rank = len(factor.basis)


@serial_blas
def dependence_in(spec: Specification, patterns: Patterns) -> Dependence:
    """From a sample's own rows. Simulated ones would seldom reach the end of a deep course."""
    x = spec.random_point(np.random.default_rng(0), 0.08, 0.3)
    products = likelihood_of(spec, patterns).score_products(x, spec.free)
    return Dependence(products, factorize(products, products.diagonal()))


class _Sampler:
    """Distinct rows that the model can give under some masks."""

    def __init__(self, spec: Specification, x: np.ndarray, masks: np.ndarray) -> None:
        self.spec, self.x, self.possible = spec, x, np.flatnonzero(spec.masses(x))
        complete = masks.all(axis=1)  # A complete row tells all that any other could.
        self.masks = None if complete.any() else masks[distinct_rows(masks)[0]]
        if (
            self.masks is not None
        ):  # Masks with a rarely seen item must not be lost among the others.
            rarity = 1 / np.maximum(self.masks.sum(axis=0), 1)
            self.chances = np.einsum("rq,q->r", self.masks, rarity)

    def draw(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        states, treatment = np.resize(rng.permutation(self.possible), n_rows), self.spec.treatment
        codes = draw_codes_of(self.spec, self.x, self.spec.prior.states[states], rng)
        if self.masks is not None:
            shown = self.masks[draw_positions(self.chances, n_rows, rng)]
            codes = np.where(shown, codes, NOT_PRESENTED)
        return distinct(treatment.answers(codes))[0].answers


def trade_off_groups(factor: Factor) -> list[np.ndarray]:
    """The sets of columns that dependences connect. They do not depend on the basis."""
    group_of = np.arange(len(factor.basis) + len(factor.rest))
    for column, ties in zip(factor.rest, factor.ties.T, strict=True):
        joined = group_of[[column, *factor.basis[ties]]]
        group_of[np.isin(group_of, joined)] = joined.min()
    return [np.flatnonzero(group_of == group) for group in np.unique(group_of[factor.rest])]
