"""How often a model's calls are right, by its own posteriors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.draws import draw_like
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.data.samples import Sample
from xr_tsgap.ks.estimation.fit import Fit
from xr_tsgap.ks.models.beliefs import beliefs_of
from xr_tsgap.ks.models.parameters import Parameters
from xr_tsgap.ks.models.skills import Skills

_PEOPLE_PER_PARAMETER = 30
"""With more, the excess is too small to be worth the refits."""
_SIMULATED_PEOPLE, _MOST_REPLICATES = 2000, 10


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
        By item, how often `mastery > 0.5` is right; by skill, how often the likeliest state is.
        Without a Q-matrix `skills` is None.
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


@serial_blas
def classification_accuracy(fit: Fit, patterns: Patterns, are_new: bool) -> ClassificationAccuracy:
    structure, truth = fit.structure, fit.by_likelihood.model
    found = _right_calls(fit.model, truth, patterns)
    # A course has few parameters for its answers, and overrates its calls by about 0.01.
    if fit.sample.n_effective < _PEOPLE_PER_PARAMETER * fit.npar and fit.spec.prior.n_listed:
        excess = _optimism(fit, truth, patterns if are_new else None)
        found = {name: np.clip(own - excess[name], 0, 1) for name, own in found.items()}

    def table(name: str, labels: Any) -> Any:
        return pd.Series(found[name], labels(), name="accuracy") if name in found else None

    return ClassificationAccuracy(
        float(found["state"]),
        table("states", lambda: structure.labels),
        table("items", lambda: structure.item_labels),
        table("skills", lambda: Skills.of(structure).labels),
    )


def _right_calls(caller: Parameters, truth: Parameters, patterns: Patterns) -> dict[str, Any]:
    """The shares of the `caller`'s calls that are right, if the rows follow `truth`."""
    calls = beliefs_of(caller, patterns)
    judge = calls if truth is caller else beliefs_of(truth, patterns)
    shares = patterns.weights / patterns.weights.sum()
    if np.isnan(calls.likeliest.chance).any():
        raise ValueError(
            "Some rows are impossible in this model; free a rate that is fixed at zero."
        )
    mastery = None if judge is calls else calls.mastery()

    def right(rows: slice, called: np.ndarray, chances: np.ndarray) -> np.ndarray:
        return shares[rows] @ np.where(called > 0.5, chances, 1 - chances)

    overall, by_state = judge.accuracy(shares, calls)
    items = judge.each_mastery(
        lambda rows, own: right(rows, own if mastery is None else mastery[rows], own)
    )
    found = {"state": overall, "states": by_state, "items": items}
    if caller.structure.skill_map is not None:
        known, state = Skills.of(caller.structure).shares, calls.likeliest.state
        found["skills"] = judge.each_mean(
            known, lambda rows, own: right(rows, known[state[rows]], own)
        )
    return {name: own for name, own in found.items() if own is not None}


def _optimism(fit: Fit, truth: Parameters, new: Patterns | None) -> dict[str, Any]:
    """By how much fits of simulated samples overrate their calls, of `new` people if given."""
    rng, n = np.random.default_rng(0), max(round(fit.sample.n_effective), 1)
    excesses = []
    for _ in range(min(_SIMULATED_PEOPLE // n + 1, _MOST_REPLICATES)):
        sample = draw_like(truth.spec, truth.vector, fit.patterns.informative(), n, rng)
        refit = fit.refitted(Sample(sample, None, sample.weights.sum()), rng)
        sample = sample if new is None else draw_like(truth.spec, truth.vector, new, n, rng)
        claimed, real = (
            _right_calls(refit.model, own, sample) for own in (refit.by_likelihood.model, truth)
        )
        excesses.append({name: np.nan_to_num(claimed[name] - real[name]) for name in real})
    return {name: np.mean([own[name] for own in excesses], axis=0) for name in excesses[0]}
