"""The simple learning model on a course, with one or more levels of ability.

Its parameters are each level's `g` by unit. Then comes `at_level`: for each level but the last, the
chance of being at it for someone who is at none before it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from xr_tsgap.ks.core.exceptions import UnlistedError
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.core.propagation import MASTERED, ONE, READY
from xr_tsgap.ks.core.rank import Dependence, dependence_in
from xr_tsgap.ks.core.specification import ERROR_BOUND, Specification
from xr_tsgap.ks.core.unlisted import UnlistedLikelihood
from xr_tsgap.ks.data.labels import Items, as_floats, per_item
from xr_tsgap.ks.data.symptoms import does_worse_with_mastery, is_unlocked_in_turn
from xr_tsgap.ks.models.course_beliefs import CourseBeliefs
from xr_tsgap.ks.structures.course import Course

MOST_LEVELS = 8


class CoursePrior:
    """It implements `core.specification.Prior`, but for what concerns single states."""

    family, parameter, are_masses, implies_pi, n_listed = "SLM", "g", False, False, 0
    likelihood: Any = UnlistedLikelihood
    beliefs: Any = CourseBeliefs
    window = 20
    """A course has items that hardly anyone reaches, whose parameters drift for ever at no gain."""
    most_smoothing_steps = 50
    """Later ones lower the log loss of mastery on a course of 835 items by under 1%."""
    most_items_to_settle = 50

    def __init__(self, course: Course, n_levels: int) -> None:
        self.course, self.units, self.circuit = course, course.units, course.circuit
        self.n_levels, self.n_chances = n_levels, n_levels * len(self.units)
        self.lower = np.full(self.n_chances + n_levels - 1, ERROR_BOUND)
        self.upper = 1 - self.lower
        self.places = {
            "g": (np.arange(n_levels)[:, None] * len(self.units) + self.units.unit_of).ravel()
        }
        if n_levels > 1:
            self.places["at_level"] = np.arange(self.n_chances, len(self.lower))

    @property
    def states(self) -> np.ndarray:
        raise UnlistedError.of("This")

    def masses(self, values: np.ndarray) -> np.ndarray:
        raise UnlistedError.of("This")

    def require_states(self, job: str) -> None:
        raise UnlistedError.of(job)

    def labels_of(self, name: str) -> pd.Index:
        levels = pd.RangeIndex(1, self.n_levels + 1, name="level")
        if name == "at_level":
            return levels[:-1]
        items = self.course.item_labels
        return items if self.n_levels == 1 else pd.MultiIndex.from_product([levels, items])

    def shares(self, values: np.ndarray) -> np.ndarray:
        """Of the levels."""
        stays = np.append(values[self.n_chances :], 1)
        return np.maximum(stays * np.append(1, np.cumprod(1 - stays[:-1])), 1e-300)

    def leaf_chances(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Level by leaf, its factor in a state's probability; and the shares of the levels."""
        circuit, g = self.circuit, values[: self.n_chances].reshape(self.n_levels, -1)
        chances, (success, failure) = (
            np.ones((self.n_levels, circuit.n_leaves)),
            circuit.coin_leaves,
        )
        chances[:, circuit.leaves(MASTERED)], chances[:, circuit.leaves(READY)] = g, 1 - g
        chances[:, success], chances[:, failure] = g[:, circuit.coins], 1 - g[:, circuit.coins]
        chances[:, circuit.leaves(READY).start + circuit.coins] = 1
        return chances, self.shares(values)

    def hits_and_trials(self, in_leaf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the people expected in each level and leaf, which are the last two axes."""
        circuit, (success, failure) = self.circuit, self.circuit.coin_leaves
        hits, misses = (in_leaf[..., circuit.leaves(kind)].copy() for kind in (MASTERED, READY))
        hits[..., circuit.coins] += in_leaf[..., success]
        misses[..., circuit.coins] = in_leaf[..., failure]
        at_level, flat = in_leaf[..., ONE], (*in_leaf.shape[:-2], -1)
        at_or_after = at_level[..., ::-1].cumsum(axis=-1)[..., ::-1]
        return (
            np.concatenate([hits.reshape(flat), at_level[..., :-1]], axis=-1),
            np.concatenate([(hits + misses).reshape(flat), at_or_after[..., :-1]], axis=-1),
        )

    def start(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """Some people must reach the deepest unit, or its guesses would explain all its answers."""
        usual = max(0.5, 0.01 ** (1 / max(bits.bit_count() for bits in self.units.implied)))
        shifts = np.linspace(-1, 1.5, self.n_levels) * (self.n_levels > 1)
        logits = logit(usual) + shifts.repeat(len(self.units))
        logits += 0 if rng is None else rng.uniform(-0.5, 1.5, len(logits))
        return np.append(expit(logits), 1 / np.arange(self.n_levels, 1, -1))

    def dependence(self, spec: Specification, patterns: Patterns) -> Dependence:
        return dependence_in(spec, patterns)

    def may_be_reversed(self, patterns: Patterns) -> np.ndarray:
        """Hardly anyone reaches some items, and their rates are noise."""
        return does_worse_with_mastery(patterns, self.course.n_items)

    def doubts(self, guesses: np.ndarray) -> list[str]:
        if len(guesses) <= 20 or np.median(guesses) <= 0.6:
            return []
        return [
            "Most lucky guesses come out above 0.6, which overstates mastery. That happens where "
            "students choose items by what they know and the log does not show why. Fix the rates "
            "with BLIMConstraints(eta_fixed=...), or use a log of assigned items."
        ]

    def leaves_rates_open(self, patterns: Patterns) -> bool:
        return is_unlocked_in_turn(patterns, self.course.clauses)

    def draw(
        self, by_group: np.ndarray, shares: Sequence[float], n: int, rng: np.random.Generator
    ) -> np.ndarray:
        sizes = rng.multinomial(n, shares)
        parts = [self._draw(own, size, rng) for own, size in zip(by_group, sizes, strict=True)]
        return parts[0] if len(parts) == 1 else rng.permutation(np.concatenate(parts))

    def _draw(self, values: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        g = values[: self.n_chances].reshape(self.n_levels, -1)
        levels = rng.choice(self.n_levels, n, p=self.shares(values))
        coins = np.array([rng.random(n) < own[levels] for own in g.T])
        return self.units.largest_states(coins)[self.units.unit_of].T


def read_levels(g: Any, shares: Any, items: Items) -> dict[str, np.ndarray]:
    """The named parameters, from the caller's `g` and the shares of the levels, if any."""
    has_levels = isinstance(g, pd.Series) and g.index.nlevels == 2 and g.index.names[0] == "level"
    if shares is None and (
        has_levels or (isinstance(g, list) and len(items) > MOST_LEVELS >= len(g))
    ):
        raise ValueError("g seems to hold several levels; give their level_shares too.")
    shares, by_level = as_floats([1] if shares is None else shares, "level_shares"), [g]
    if shares.ndim != 1 or not ((shares > 0).all() and abs(shares.sum() - 1) < 0.05):
        raise ValueError("level_shares must be a list of positive numbers that add up to one.")
    if len(shares) > 1:
        if isinstance(g, pd.Series) and g.index.nlevels == 2:
            by_level = [own.droplevel(0) for _, own in g.groupby(level=0)]
        elif isinstance(g, list | tuple | np.ndarray):
            by_level = list(g)
        if len(by_level) != len(shares):
            raise ValueError(
                f"Give g as a list with one entry for each of the {len(shares)} levels."
            )
    chances = np.concatenate([per_item(own, items, "g", up_to_one=True) for own in by_level])
    at_level = (shares / shares[::-1].cumsum()[::-1])[:-1]
    return {"g": chances.clip(1e-300, 1 - 1e-16), "at_level": at_level}
