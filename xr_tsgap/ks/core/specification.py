"""A model as arrays, and the one description of its parameter vector.

The vector holds the distinct error rates, then the parameters of the prior: once for each group.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from xr_tsgap.ks.core.lanes import padded_zeros
from xr_tsgap.ks.core.patterns import Patterns

ERROR_BOUND = 1e-6
# A free state keeps a mass too small to matter, since EM could never revive an exact zero.
LEAST_MASS = 1e-16


class Prior(Protocol):
    """How some parameters give each state its probability. `models/priors` has the kinds."""

    family: str
    parameter: str
    """What its parameters are called."""
    are_masses: bool
    """They are the states' probabilities themselves."""
    implies_pi: bool
    """The states' probabilities are reported beside its parameters."""
    n_levels: int
    n_listed: int
    """The states that it lists. With none, whatever is given by state raises."""
    states: np.ndarray
    """State by item."""
    lower: np.ndarray
    upper: np.ndarray
    likelihood: Any
    """The kind of `Likelihood` that does its E-step."""
    beliefs: Any
    """The kind of `Beliefs` that its predictions read."""
    window: int
    """So many iterations without a gain also end a fit; 0 for no such rule."""
    most_smoothing_steps: int
    most_items_to_settle: float
    """With more items, no single state gets likely in an adaptive test."""

    @property
    def places(self) -> dict[str, np.ndarray]:
        """For each named parameter, its slots among the prior's own."""

    def labels_of(self, name: str) -> Any:
        """The index of a named parameter."""

    def masses(self, values: np.ndarray) -> np.ndarray:
        """The probability of each state."""

    def hits_and_trials(self, in_state: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """The two sums whose ratio is the M-step, from the people expected in each state."""

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        """State by parameter, the slope of the log probability. Masses give just the diagonal."""

    def curvature(self, values: np.ndarray, in_state: np.ndarray) -> np.ndarray | None:
        """The sum over these people of `p'' / p`, or None if the prior is linear."""

    def start(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """The default start, or with `rng` a random one that favours no state by much."""

    def require_states(self, job: str) -> None:
        """Raise unless the states are listed."""

    def draw(
        self, by_group: np.ndarray, shares: Sequence[float], n: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Person by item, True where it is mastered, for groups with these values and shares."""

    def dependence(self, spec: Specification, patterns: Patterns) -> Any:
        """The `Dependence` among the parameters, for data like these rows."""

    def may_be_reversed(self, patterns: Patterns) -> np.ndarray:
        """By item, whether `beta + eta >= 1` would be more than noise."""

    def doubts(self, guesses: np.ndarray) -> list[str]:
        """Warnings that follow from the `eta` of the items that were answered."""

    def leaves_rates_open(self, patterns: Patterns) -> bool:
        """Whether the way in which these rows were gathered hides the error rates."""


class Treatment(Protocol):
    """What a blank means. It turns coded cells into the answers of a model that ignores blanks."""

    name: str
    in_words: str
    rates: tuple[tuple[str, str], ...]
    """For each column that an item gets, the names of its two rates."""
    complements: tuple[str, ...]
    """The rates that the vector holds as one minus their value."""

    def answers(self, codes: np.ndarray) -> np.ndarray:
        """The columns that the likelihood sees; `MISSING` marks all that it leaves out."""

    def masks(self, answers: np.ndarray) -> np.ndarray:
        """Row by item: the cells whose outcome the model explains."""

    def outcomes(self, answers: np.ndarray) -> np.ndarray:
        """The answers with nothing left open inside the masks."""

    def codes(self, draws: np.ndarray) -> np.ndarray:
        """The coded cells for simulated columns."""


@dataclass(frozen=True, eq=False)
class Specification:
    """Everything about a model but the values of its parameters.

    Attributes
    ----------
    slots
        Where in the vector each column's beta is, then each eta. Equal rates share a slot.
    lower, upper
        The box around the whole vector. A fixed parameter has `lower == upper`.
    group_shares
        Each group's share of the people. Groups have the same rates and their own priors.
    """

    prior: Prior
    treatment: Treatment
    slots: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    group_shares: tuple[float, ...] = (1.0,)

    @property
    def n_groups(self) -> int:
        return len(self.group_shares)

    def for_groups(self, shares: Sequence[float]) -> Specification:
        """The same model with a prior for each of these groups."""
        rates = slice(self.n_rates)
        lower, upper = (
            np.concatenate([own[rates], *[of_prior] * len(shares)])
            for own, of_prior in [(self.lower, self.prior.lower), (self.upper, self.prior.upper)]
        )
        return replace(self, lower=lower, upper=upper, group_shares=tuple(shares))

    @cached_property
    def single(self) -> Specification:
        """The model of one group."""
        return self if self.n_groups == 1 else self.for_groups([1.0])

    def slots_of(self, group: int) -> np.ndarray:
        """Where the vector of `single` lies in this one, for one group."""
        size = len(self.prior.lower)
        return np.append(np.arange(self.n_rates), self.n_rates + group * size + np.arange(size))

    @cached_property
    def padded_mastered(self) -> np.ndarray:
        """`mastered`, in rows of whole `Lanes`."""
        (n_states, n_items), n_copies = self.prior.states.shape, len(self.treatment.rates)
        padded = padded_zeros(n_copies * n_items, n_states)
        padded.reshape(n_copies, n_items, -1)[..., :n_states] = self.prior.states.T
        return padded

    @cached_property
    def mastered(self) -> np.ndarray:
        """Column by state, as 0.0 and 1.0."""
        return self.padded_mastered[:, : len(self.prior.states)]

    @cached_property
    def applies(self) -> np.ndarray:
        """Each beta and then each eta by state, 1.0 where it is the chance of an error."""
        return np.concatenate([self.mastered, 1 - self.mastered])

    @cached_property
    def n_rates(self) -> int:
        """The number of slots before those of the prior."""
        return len(self.lower) - self.n_groups * len(self.prior.lower)

    @cached_property
    def places(self) -> dict[str, np.ndarray]:
        """For each named parameter, its slots in the vector."""
        by_kind, places = self.slots.reshape(2, len(self.treatment.rates), -1), {}
        for column, (slip, guess) in enumerate(self.treatment.rates):
            places[slip], places[guess] = by_kind[0, column], by_kind[1, column]
        firsts = np.arange(self.n_rates, len(self.lower), len(self.prior.lower))[:, None]
        return places | {name: (firsts + own).ravel() for name, own in self.prior.places.items()}

    def pack(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """The vector for named parameters. Rates that share a slot give it their mean."""
        slots = np.concatenate(list(self.places.values()))
        held = np.concatenate([self._as_held(name, values[name]) for name in self.places])
        return np.bincount(slots, held) / np.bincount(slots)

    def unpack(self, x: np.ndarray) -> dict[str, np.ndarray]:
        return {name: self._as_held(name, x[slots]) for name, slots in self.places.items()}

    def _as_held(self, name: str, values: np.ndarray) -> np.ndarray:
        return 1 - values if name in self.treatment.complements else values

    @cached_property
    def free(self) -> np.ndarray:
        return self.lower < self.upper

    @cached_property
    def has_free_masses(self) -> bool:
        return self.prior.are_masses and bool(self.free[-1])

    @property
    def simplex(self) -> slice:
        """The free parameters that sum to one in each group, if any."""
        return slice(self.n_rates if self.has_free_masses else len(self.free), len(self.free))

    @property
    def npar(self) -> int:
        return int(self.free.sum()) - self.has_free_masses * self.n_groups

    @property
    def size(self) -> int:
        """The rows of the information matrix, before equal and fixed rates are taken out."""
        return len(self.slots) + int(self.free[self.n_rates :].sum())

    @property
    def n_cells(self) -> int:
        """Those of that matrix, without the zeros between groups."""
        _, own = self._free_counts
        return self.size**2 - self.n_groups * (self.n_groups - 1) * own**2

    @cached_property
    def _free_counts(self) -> tuple[int, int]:
        return int(self.free[: self.n_rates].sum()), int(self.single.free[self.n_rates :].sum())

    def columns_of(self, group: int | None) -> slice:
        """Where a group's prior lies among the free parameters; with None, where all priors do."""
        first, size = self._free_counts
        if group is None:
            return slice(first, first + self.n_groups * size)
        return slice(first + group * size, first + (group + 1) * size)

    def priors_of(self, x: np.ndarray) -> np.ndarray:
        """Group by parameter of the prior."""
        return x[self.n_rates :].reshape(self.n_groups, -1)

    def require_states(self, job: str) -> None:
        self.prior.require_states(job)

    def masses(self, x: np.ndarray) -> np.ndarray:
        """The probability of each state, over all groups."""
        if self.n_groups == 1:
            return self.prior.masses(x[self.n_rates :])
        return self.group_shares @ self.masses_by_group(x)

    def masses_by_group(self, x: np.ndarray) -> np.ndarray:
        return np.array([*map(self.prior.masses, self.priors_of(x))])

    def p_correct(self, x: np.ndarray) -> np.ndarray:
        """Column by state, the probability of a 1."""
        beta, eta = x[self.slots].reshape(2, -1, 1)
        return np.where(self.mastered, 1 - beta, eta)

    def random_point(self, rng: np.random.Generator, low: float, high: float) -> np.ndarray:
        """Free errors drawn from `low` to `high`, and a random prior."""
        x = rng.uniform(low, high, len(self.free))
        x[self.n_rates :] = np.concatenate([self.prior.start(rng) for _ in self.group_shares])
        return np.clip(x, self.lower, self.upper)
