"""Local identifiability, from the rank of score vectors at generic parameters.

The scores of all possible rows span the same space as the Jacobian of their probabilities. A
sample of rows soon spans it too, so no table of all the patterns is needed.
"""

from typing import NamedTuple

import numpy as np

from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.draws import draw_codes_of, draw_positions
from xr_tsgap.ks.core.factors import Factor
from xr_tsgap.ks.core.grouped import likelihood_of
from xr_tsgap.ks.core.patterns import NOT_PRESENTED, Patterns, distinct, distinct_rows
from xr_tsgap.ks.core.specification import Specification

MOST_PARAMETERS = 6000


def is_in_reach(spec: Specification) -> bool:
    """Whether the rank and the standard errors can be worked out."""
    return spec.n_cells <= MOST_PARAMETERS**2


class Dependence(NamedTuple):
    """The products of the free parameters' scores, and their factor."""

    products: Arrow
    factor: Factor

    def unidentified(self, spec: Specification) -> np.ndarray:
        """By slot, whether the parameter takes part in a trade-off."""
        found = np.zeros(len(spec.free), bool)
        found[spec.free] = self.factor.entangled
        return found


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
    by_group = np.split(
        masks, [] if groups is None else groups.searchsorted(range(1, spec.n_groups))
    )
    possible = np.flatnonzero(spec.masses(x))
    samplers = [_Sampler(spec, x, possible, own) for own in by_group]
    n_free = int(spec.free.sum())
    products, rank = None, -1
    while True:
        parts = [sampler.draw(3 * n_free // len(samplers) + 400, rng) for sampler in samplers]
        labels = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        patterns = Patterns(np.concatenate(parts), np.ones(len(labels)), labels)
        more = likelihood_of(spec, patterns).score_products(x, spec.free)
        products = more if products is None else products + more
        factor = Factor(products, products.diagonal())
        if factor.rank in (rank, n_free):
            return Dependence(products, factor)
        rank = factor.rank


@serial_blas
def dependence_in(spec: Specification, patterns: Patterns) -> Dependence:
    """From a sample's own rows. Simulated ones would seldom reach the end of a deep course."""
    x = spec.random_point(np.random.default_rng(0), 0.08, 0.3)
    products = likelihood_of(spec, patterns).score_products(x, spec.free)
    return Dependence(products, Factor(products, products.diagonal()))


class _Sampler:
    """Distinct rows that the model can give under some masks."""

    def __init__(
        self, spec: Specification, x: np.ndarray, possible: np.ndarray, masks: np.ndarray
    ) -> None:
        self.spec, self.x, self.possible = spec, x, possible
        complete = masks.all(axis=1)  # A complete row tells all that any other could.
        self.masks = None if complete.any() else masks[distinct_rows(masks)[0]]
        # Masks with a rarely seen item must not be lost among the others.
        if self.masks is not None:
            rarity = 1 / np.maximum(self.masks.sum(axis=0), 1)
            self.chances = np.einsum("rq,q->r", self.masks, rarity)

    def draw(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        states, treatment = np.resize(rng.permutation(self.possible), n_rows), self.spec.treatment
        codes = draw_codes_of(self.spec, self.x, self.spec.prior.states[states], rng)
        if self.masks is not None:
            shown = self.masks[draw_positions(self.chances, n_rows, rng)]
            codes = np.where(shown, codes, NOT_PRESENTED)
        return distinct(treatment.answers(codes))[0].answers
