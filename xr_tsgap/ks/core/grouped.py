"""The likelihood of several groups that share their rates: the sum of one for each."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.core.specification import Specification


def likelihood_of(spec: Specification, patterns: Patterns) -> Likelihood:
    return (spec.prior.likelihood if spec.n_groups == 1 else GroupedLikelihood)(spec, patterns)


class _Part(NamedTuple):
    likelihood: Likelihood
    slots: np.ndarray
    first_row: int

    def shifted(self, rows: slice) -> slice:
        return slice(self.first_row + rows.start, self.first_row + rows.stop)


def parts_of(likelihood: Likelihood) -> list[_Part]:
    """One for each group that has rows."""
    if isinstance(likelihood, GroupedLikelihood):
        return likelihood.parts
    return [_Part(likelihood, np.arange(len(likelihood.lower)), 0)]


class GroupedLikelihood(Likelihood):
    def __init__(self, spec: Specification, patterns: Patterns) -> None:
        super().__init__(spec, patterns)
        assert patterns.groups is not None
        bounds = patterns.groups.searchsorted(np.arange(spec.n_groups + 1)).tolist()
        self.parts = [
            _Part(
                likelihood_of(spec.single, patterns.take(slice(first, last))),
                spec.slots_of(group),
                first,
            )
            for group, (first, last) in enumerate(pairwise(bounds))
            if last > first
        ]

    def expect(self, x: np.ndarray, pseudo_count: float = 0.0) -> tuple[float, np.ndarray]:
        total, statistics = 0.0, np.zeros((2, len(x)))
        for likelihood, slots, _ in self.parts:
            value, own = likelihood.expect(x[slots], pseudo_count)
            total += value
            statistics[:, slots] += own
        return total, statistics

    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        information, squares = np.zeros((chosen.sum(),) * 2), np.zeros(chosen.sum())
        for likelihood, slots, columns in self._with_columns(chosen):
            own, own_squares = likelihood.information(x[slots], chosen[slots])
            information[np.ix_(columns, columns)] += own
            squares[columns] += own_squares
        return information, squares

    def score_products(self, x: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        # A row scores zero for the other groups, so its products with those are never formed.
        products = np.zeros((chosen.sum(),) * 2)
        for likelihood, slots, columns in self._with_columns(chosen):
            products[np.ix_(columns, columns)] += likelihood.score_products(x[slots], chosen[slots])
        return products

    def _with_columns(self, chosen: np.ndarray) -> list[tuple[Likelihood, np.ndarray, np.ndarray]]:
        """For each part, also where its chosen parameters lie among all that are chosen."""
        places = chosen.cumsum() - 1
        return [(own, slots, places[slots[chosen[slots]]]) for own, slots, _ in self.parts]

    def costs(self, n_chosen: int) -> tuple[float, float]:
        own = min(n_chosen, len(self.spec.single.lower))
        step, information = np.sum([part.likelihood.costs(own) for part in self.parts], axis=0)
        return step, information

    def map_posteriors[Result](
        self, x: np.ndarray, function: Callable[[slice, np.ndarray, np.ndarray], Result]
    ) -> Iterator[Result]:
        for part in self.parts:

            def shifted(rows: slice, *found: np.ndarray, part: _Part = part) -> Result:
                return function(part.shifted(rows), *found)

            yield from part.likelihood.map_posteriors(x[part.slots], shifted)

    def log_probabilities(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [[], *(own.log_probabilities(x[slots]) for own, slots, _ in self.parts)]
        )

    def map_scores[Result](
        self, x: np.ndarray, chosen: np.ndarray, function: Callable[[slice, np.ndarray], Result]
    ) -> Iterator[Result]:
        n_chosen = chosen.sum()
        for part, (*_, columns) in zip(self.parts, self._with_columns(chosen), strict=True):

            def widened(
                rows: slice, own: np.ndarray, part: _Part = part, columns: np.ndarray = columns
            ) -> Result:
                scores = np.zeros((len(own), n_chosen))
                scores[:, columns] = own
                return function(part.shifted(rows), scores)

            yield from part.likelihood.map_scores(x[part.slots], chosen[part.slots], widened)

    def gain_from_less_smoothing(self, x: np.ndarray, pseudo_count: float, less: float) -> float:
        return sum(
            likelihood.gain_from_less_smoothing(x[slots], pseudo_count, less)
            for likelihood, slots, _ in self.parts
        )
