"""How often a model's calls are right, by its own posteriors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.models.beliefs import Receiver, beliefs_of
from xr_tsgap.ks.models.parameters import Parameters
from xr_tsgap.ks.models.skills import Skills


@dataclass(frozen=True, eq=False, repr=False)
class ClassificationAccuracy:
    """The expected share of right calls, among the people who gave any answer.

    Attributes
    ----------
    state
        How often the likeliest state is the true one.
    states
        By state, how often the people in it are placed in it. None for a course.
    items, skills
        By item and by skill, how often the likeliest state is right about it. Without a
        Q-matrix `skills` is None.
    """

    state: float
    states: pd.Series | None
    items: pd.Series
    skills: pd.Series | None

    def __repr__(self) -> str:
        lines = [f"Right state: {self.state:.3f}"]
        lines.append(
            f"Right item: {self.items.mean():.3f} on average, {self.items.min():.3f} at worst"
        )
        if self.skills is not None:
            lines += [
                f"Right {skill}: {share:.3f}" for skill, share in self.skills.head(20).items()
            ]
        return "\n".join(lines)


def classification_accuracy(model: Parameters, patterns: Patterns) -> ClassificationAccuracy:
    beliefs, structure = beliefs_of(model, patterns), model.structure
    shares = patterns.weights / patterns.weights.sum()
    state, chance = beliefs.likeliest
    if np.isnan(chance).any():
        raise ValueError(
            "Some rows are impossible in this model; free a rate that is fixed at zero."
        )

    def right_calls(calls: Callable[[np.ndarray], np.ndarray]) -> Receiver:
        return lambda rows, own: shares[rows] @ np.where(calls(state[rows]), own, 1 - own)

    skills = None
    if structure.skill_map is not None:
        known = Skills.of(structure)
        skills = pd.Series(
            beliefs.each_mean(known.shares, right_calls(lambda own: known.shares[own] > 0.5)),
            known.labels,
            name="accuracy",
        )
    return ClassificationAccuracy(
        float(shares @ chance),
        beliefs.accuracy_by_state(shares),
        pd.Series(
            beliefs.each_mastery(right_calls(beliefs.members)),
            structure.item_labels,
            name="accuracy",
        ),
        skills,
    )
