"""The likelihood of several groups that share their rates: the sum of one for each."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.core.specification import Specification


def likelihood_of(spec: Specification, patterns: Patterns) -> Likelihood:
    return (spec.prior.likelihood if spec.n_groups == 1 else GroupedLikelihood)(spec, patterns)


class Part(NamedTuple):
    likelihood: Likelihood
    slots: np.ndarray
    first_row: int
    group: int

    def shifted(self, rows: slice) -> slice:
        return slice(self.first_row + rows.start, self.first_row + rows.stop)


def parts_of(likelihood: Likelihood) -> list[Part]:
    """One for each group that has rows."""
    if isinstance(likelihood, GroupedLikelihood):
        return likelihood.parts
    return [Part(likelihood, np.arange(len(likelihood.lower)), 0, 0)]


def sum_over_parts(
    likelihood: Likelihood, chosen: np.ndarray, matrix_of: Callable[[Part], np.ndarray]
) -> Arrow:
    """Add up the groups' matrices over the `chosen` rates and their own chosen parameters."""
    spec = likelihood.spec
    sizes = [chosen[: spec.n_rates].sum(), *spec.priors_of(chosen).sum(axis=1)]
    return Arrow.summed(((part.group, matrix_of(part)) for part in parts_of(likelihood)), sizes)


class GroupedLikelihood(Likelihood):
    def __init__(self, spec: Specification, patterns: Patterns) -> None:
        super().__init__(spec, patterns)
        assert patterns.groups is not None
        bounds = patterns.groups.searchsorted(np.arange(spec.n_groups + 1)).tolist()
        self.parts = [
            Part(
                likelihood_of(spec.single, patterns.take(slice(first, last))),
                spec.slots_of(group),
                first,
                group,
            )
            for group, (first, last) in enumerate(pairwise(bounds))
            if last > first
        ]

    def expect(self, x: np.ndarray, pseudo_count: float = 0.0) -> tuple[float, np.ndarray]:
        total, statistics = 0.0, np.zeros((2, len(x)))
        for likelihood, slots, *_ in self.parts:
            value, own = likelihood.expect(x[slots], pseudo_count)
            total += value
            statistics[:, slots] += own
        return total, statistics

    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[Arrow, np.ndarray]:
        squares = np.zeros(len(x))

        def of_part(part: Part) -> np.ndarray:
            own, own_squares = part.likelihood.information(x[part.slots], chosen[part.slots])
            squares[part.slots[chosen[part.slots]]] += own_squares
            return own.corner

        return sum_over_parts(self, chosen, of_part), squares[chosen]

    def score_products(self, x: np.ndarray, chosen: np.ndarray) -> Arrow:
        def of_part(part: Part) -> np.ndarray:
            return part.likelihood.score_products(x[part.slots], chosen[part.slots]).corner

        return sum_over_parts(self, chosen, of_part)

    def costs(self, n_chosen: int) -> tuple[float, float]:
        own = min(n_chosen, len(self.spec.single.lower))
        step, information = np.sum([part.likelihood.costs(own) for part in self.parts], axis=0)
        return step, information

    def map_posteriors[Result](
        self, x: np.ndarray, function: Callable[[slice, np.ndarray, np.ndarray], Result]
    ) -> Iterator[Result]:
        for part in self.parts:

            def shifted(rows: slice, *found: np.ndarray, part: Part = part) -> Result:
                return function(part.shifted(rows), *found)

            yield from part.likelihood.map_posteriors(x[part.slots], shifted)

    def log_probabilities(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [[], *(own.log_probabilities(x[slots]) for own, slots, *_ in self.parts)]
        )

    def gain_from_less_smoothing(self, x: np.ndarray, pseudo_count: float, less: float) -> float:
        return sum(
            likelihood.gain_from_less_smoothing(x[slots], pseudo_count, less)
            for likelihood, slots, *_ in self.parts
        )
