"""A model with its fitting rules, which the bootstrap applies again to each simulated sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.driver import maximize
from xr_tsgap.ks.core.exceptions import UnfittableError
from xr_tsgap.ks.core.grouped import likelihood_of
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.listed import ListedLikelihood
from xr_tsgap.ks.core.patterns import Patterns, dense, is_complete
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.data.labels import read_only
from xr_tsgap.ks.estimation.starts import reversed_starts
from xr_tsgap.ks.models.constraints import BLIMConstraints
from xr_tsgap.ks.models.model import informative_rows
from xr_tsgap.ks.models.parameters import Parameters
from xr_tsgap.ks.structures.states import KnowledgeStructure

CLEAR_GAIN = 3.0
TIE = 1e-6  # Starts that end this close in log likelihood have found the same maximum.


@dataclass(frozen=True, eq=False)
class Estimator:
    """Everything that decides a fit, apart from the data and the seed."""

    structure: KnowledgeStructure
    constraints: BLIMConstraints
    method: str
    spec: Specification
    start: np.ndarray
    n_restarts: int
    init_range: tuple[float, float]
    tol: float
    max_iter: int

    def __post_init__(self) -> None:
        if len(self.spec.treatment.rates) > 1 and self.method != "ML":
            raise ValueError(
                f"{self.method} has no distance for omissions; missing='model' needs method='ML'."
            )
        if self.method != "ML":
            self.spec.require_states(self.method)
        if self.spec.n_groups > 1 and self.method != "ML":
            raise ValueError(f"{self.method} takes no groups; use method='ML'.")
        if self.method == "MD" and self.n_restarts > 1:
            raise ValueError("MD has a closed form and no start, so it takes no n_restarts.")

    def without_groups(self) -> Estimator:
        return replace(self, spec=self.spec.single, start=self.start[self.spec.slots_of(0)])

    @serial_blas
    def run(self, patterns: Patterns, rng: np.random.Generator | None) -> tuple[Estimate, ...]:
        """One estimate for each start. Without `rng` there is only the first."""
        full = climbed = likelihood_of(self.spec, informative_rows(patterns))
        if self.method != "ML":
            climbed = ListedLikelihood(self.spec, full.patterns, nearest_only=True)
        first = [self._estimate(full, climbed, self.start)]
        if self.method == "ML" and first[0].log_likelihood + CLEAR_GAIN < _ceiling(full.patterns):
            first += [self._estimate(full, full, x) for x in reversed_starts(full, self.start)]
        # Reversing some items may fit just as well, so such a start must do clearly better.
        best = max(first, key=lambda estimate: estimate.log_likelihood)
        estimates = [
            best if best.log_likelihood > first[0].log_likelihood + CLEAR_GAIN else first[0]
        ]
        if rng is not None:
            starts = (self._random_start(full, rng) for _ in range(self.n_restarts - 1))
            estimates += [self._estimate(full, climbed, start) for start in starts]
        return tuple(estimates)

    def _estimate(self, full: Likelihood, climbed: Likelihood, start: np.ndarray) -> Estimate:
        point = climbed.evaluate(start)
        if not np.isfinite(point.value):
            raise UnfittableError(self._impossible(climbed, start))
        if self.method == "MD" and isinstance(climbed, ListedLikelihood):
            x, converged = climbed.even_step(start), True
            history = np.array([full.evaluate(start).value, full.evaluate(x).value])
        else:
            window = self.spec.prior.window
            x, history, converged = maximize(climbed, point, self.tol, self.max_iter, window)
        value = full.evaluate(x).value if self.method == "MDML" else float(history[-1])
        return Estimate(self.structure, self.spec, x, value, read_only(history), converged)

    def _random_start(self, likelihood: Likelihood, rng: np.random.Generator) -> np.ndarray:
        _, trials = likelihood.evaluate(self.start).statistics
        # The data never moves a rate without trials, so a random value would stay as its estimate.
        return np.where(trials > 0, self.spec.random_point(rng, *self.init_range), self.start)

    def _impossible(self, likelihood: Likelihood, x: np.ndarray) -> str:
        worst = likelihood.log_probabilities(x).argmin()
        (row,) = dense(likelihood.patterns.answers[[worst]]).tolist()
        answers = {item: a for item, a in zip(self.structure.items, row, strict=False) if a >= 0}
        return (
            f"The responses {answers} have probability zero under the fixed parameters. "
            "Free a rate that is fixed at zero, or give mass to a state that explains them."
        )


def _ceiling(patterns: Patterns) -> float:
    """A log likelihood that no model exceeds: for complete rows, that of their own frequencies."""
    answers, weights, groups = patterns
    if groups is not None or not is_complete(answers):
        return 0.0
    return float(weights @ np.log(weights / weights.sum()))


def best_of(estimates: Sequence[Estimate]) -> Estimate:
    """The highest objective; among near ties, the first that converged."""
    top = max(estimate.objective_history[-1] for estimate in estimates)
    tied = [estimate for estimate in estimates if estimate.objective_history[-1] >= top - TIE]
    return max(tied, key=lambda estimate: estimate.converged)


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Parameters):
    """The parameters that one start led to.

    Attributes
    ----------
    log_likelihood
        Of the observed responses, at these parameters.
    objective_history
        The objective at the start and after each iteration. It is the log likelihood, except
        that MDML counts only the states nearest to each row.
    converged
        Whether a plain EM step would move no parameter by more than `tol`. On a course it is
        enough that the last 20 iterations each gained less than that share of the log likelihood.
    """

    log_likelihood: float
    objective_history: np.ndarray
    converged: bool

    @property
    def n_iterations(self) -> int:
        """The number of accepted updates."""
        return len(self.objective_history) - 1

    def __repr__(self) -> str:
        ending = "converged" if self.converged else "not converged"
        return f"<Estimate: log likelihood {self.log_likelihood:.4f}, {ending}>"


def check_stopping(tol: float, max_iter: int) -> tuple[float, int]:
    if checks.number("tol", tol, -np.inf, np.inf) < 0:
        raise ValueError(f"tol is {tol!r}; give a small positive number such as 1e-7.")
    return float(tol), checks.whole("max_iter", max_iter)
