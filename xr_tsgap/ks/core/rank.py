"""Local identifiability, from the rank of score vectors at generic parameters.

The scores of all possible rows span the same space as the Jacobian of their probabilities. A
sample of rows soon spans it too, so no table of all the patterns is needed.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtrs

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.derivatives import observed_information
from xr_tsgap.ks.core.draws import draw_answers, draw_positions
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.patterns import NOT_PRESENTED, Patterns, aggregate, distinct_rows
from xr_tsgap.ks.core.specification import Specification

MOST_PARAMETERS = 6000
TOLERANCE = 1e-11


class Factor(NamedTuple):
    """A pivoted Cholesky factor `upper` of the columns `basis`, each divided by its `scale`.

    `ties[i, j]` says whether basis column `i` takes part in the dependent column `rest[j]`.
    """

    basis: np.ndarray
    rest: np.ndarray
    upper: np.ndarray
    scale: np.ndarray
    ties: np.ndarray

    @property
    def entangled(self) -> np.ndarray:
        """The columns that take part in any dependence."""
        return np.concatenate([self.basis[self.ties.any(axis=1)], self.rest])


class Dependence(NamedTuple):
    """The products of the free parameters' scores, and their factor."""

    products: np.ndarray
    factor: Factor


def factorize(matrix: np.ndarray, squares: np.ndarray, tolerance: float = TOLERANCE) -> Factor:
    """Split the columns of a symmetric matrix into a basis and the rest; `squares` sets scales."""
    scale = np.sqrt(np.where(squares > 1e-20 * squares.max(initial=0), squares, np.inf))
    scaled = matrix / scale / scale[:, None]
    if not (scaled.diagonal() > tolerance).any():
        nothing, everything = np.arange(0), np.arange(len(matrix))
        return Factor(nothing, everything, np.eye(0), np.ones(0), np.zeros((0, len(matrix)), bool))
    factor, pivots, rank, _ = dpstrf(scaled, tol=tolerance)
    basis, rest = pivots[:rank] - 1, pivots[rank:] - 1
    upper, beside = factor[:rank, :rank], factor[:rank, rank:]
    coefficients = dtrtrs(upper, beside)[0] if len(rest) else beside
    return Factor(basis, rest, upper, scale[basis], np.abs(coefficients) > np.sqrt(tolerance))


@serial_blas
def dependence(spec: Specification, masks: np.ndarray) -> Dependence:
    """Sample rows under the masks until the rank is full or has stopped growing."""
    rng = np.random.default_rng(0)
    # Unlike rates keep clear of special cases, and modest ones keep the states distinct.
    x = spec.random_point(rng, 0.08, 0.3)
    if not spec.prior.are_masses:  # Higher chances reach the larger states too.
        x[spec.n_rates :] = 0.5 + 0.45 * x[spec.n_rates :]
    complete = masks.all(axis=1)  # A complete row tells all that any other could.
    masks = masks[[complete.argmax()] if complete.any() else distinct_rows(masks)[0]]
    # Masks that hold a rarely seen item must not be lost among the others.
    chances = np.einsum("rq,q->r", masks, 1 / np.maximum(masks.sum(axis=0), 1))
    n_free = int(spec.free.sum())
    possible = np.flatnonzero(spec.masses(x))
    products, rank, n_rows = np.zeros((n_free, n_free)), -1, 3 * n_free + 400
    while True:
        states = np.resize(rng.permutation(possible), n_rows)
        codes = spec.treatment.codes(draw_answers(spec, x, states, rng))
        if not complete.any():
            codes = np.where(masks[draw_positions(chances, n_rows, rng)], codes, NOT_PRESENTED)
        answers = aggregate(spec.treatment.answers(codes), np.ones(n_rows)).answers
        likelihood = Likelihood(spec, Patterns(answers, np.ones(len(answers))))
        products += observed_information(likelihood, x, spec.free, scores_only=True)[0]
        factor = factorize(products, products.diagonal())
        if len(factor.basis) in (rank, n_free):
            return Dependence(products, factor)
        rank = len(factor.basis)


def trade_off_groups(factor: Factor) -> list[np.ndarray]:
    """The sets of columns that dependences connect. They do not depend on the basis."""
    group_of = np.arange(len(factor.basis) + len(factor.rest))
    for column, ties in zip(factor.rest, factor.ties.T, strict=True):
        joined = group_of[[column, *factor.basis[ties]]]
        group_of[np.isin(group_of, joined)] = joined.min()
    return [np.flatnonzero(group_of == group) for group in np.unique(group_of[factor.rest])]
