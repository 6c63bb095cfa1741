"""What distinct rows of answers say about the states of a course."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap import _limits as limits
from xr_tsgap.ks.core.exceptions import UnlistedError
from xr_tsgap.ks.core.grouped import parts_of
from xr_tsgap.ks.core.likeliest import likeliest_states
from xr_tsgap.ks.core.patterns import distinct_bytes
from xr_tsgap.ks.core.propagation import MASTERED, READY
from xr_tsgap.ks.core.unlisted import UnlistedLikelihood
from xr_tsgap.ks.models.beliefs import Beliefs, Likeliest, Receiver


class CourseBeliefs(Beliefs):
    """Only the states that are some row's likeliest get a number."""

    structure: Any

    def each_posterior(self, function: Callable[[slice, np.ndarray, np.ndarray], Any]) -> Any:
        raise UnlistedError.of("A posterior by state")

    @cached_property
    def _parts(self) -> list[Any]:
        return parts_of(self.model.likelihood(self.patterns))

    def _each(self, method: Callable[..., Iterator[Any]], what: Any, receive: Any) -> Any:
        def results() -> Iterator[Any]:
            for part in self._parts:
                yield from method(
                    part.likelihood,
                    self.model.vector[part.slots],
                    what,
                    lambda rows, *own, part=part: receive(part.shifted(rows), *own),
                )

        return sum(result for result in results() if result is not None)

    def each_mastery(self, receive: Receiver) -> Any:
        return self._each(UnlistedLikelihood.map_items, MASTERED, receive)

    def each_covariance(
        self, worth: np.ndarray, receive: Callable[[slice, np.ndarray, np.ndarray], Any]
    ) -> Any:
        return self._each(UnlistedLikelihood.map_covariances, worth, receive)

    def each_readiness(self, receive: Receiver) -> Any:
        return self._each(UnlistedLikelihood.map_items, READY, receive)

    @cached_property
    def log_probability(self) -> np.ndarray:  # type: ignore[override]
        return self.model.likelihood(self.patterns).log_probabilities(self.model.vector)

    @cached_property
    def _found(self) -> tuple[np.ndarray, Likeliest]:
        """The distinct states, as the packed bits of their units, and each row's."""
        found = (likeliest_states(p.likelihood, self.model.vector[p.slots]) for p in self._parts)
        states, logs = map(np.concatenate, zip(*found, strict=True))
        positions, numbers = distinct_bytes(states)
        with np.errstate(invalid="ignore"):
            return states[positions], Likeliest(numbers, np.exp(logs - self.log_probability))

    @property
    def likeliest(self) -> Likeliest:
        return self._found[1]

    def accuracy(self, shares: np.ndarray, caller: Beliefs) -> tuple[float, None]:
        assert caller is self
        return float(shares @ self.likeliest.chance), None

    @property
    def label_type(self) -> pd.CategoricalDtype:
        table = self.members(np.arange(len(self._found[0])))
        letters = sum(len(str(item)) + 2 for item in self.structure.items)
        limits.check_memory(
            len(table) * letters, "Use state_items, or predict fewer rows at a time."
        )
        return pd.CategoricalDtype(self.structure.spell(table))

    def members(self, states: np.ndarray) -> np.ndarray:
        return self._units(states)[self.structure.units.unit_of].T

    def outer_fringes(self, states: np.ndarray) -> np.ndarray:
        return self.structure.outer_fringes_of(self._units(states))

    def steps_up(self, states: np.ndarray) -> np.ndarray:
        units = self.structure.units
        return units.steps_up(self._units(states))[units.unit_of].T

    def _units(self, states: np.ndarray) -> np.ndarray:
        bits = np.unpackbits(self._found[0][states], 1, len(self.structure.units))
        return np.ascontiguousarray(bits.T).view(bool)
