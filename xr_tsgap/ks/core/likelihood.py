"""What every likelihood has in common: the M-step, in the form that the driver climbs."""

from collections.abc import Callable, Iterator

import numpy as np

from xr_tsgap._jit import QUICK_TO_COMPILE, kernel
from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.driver import Point, Problem
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.core.specification import Specification

# A rate that applies to a smaller share of the people has only empty states behind it, and stays.
NEGLIGIBLE = 1e-11


class Likelihood(Problem):
    """A model's likelihood for some patterns. A subclass brings the E-step."""

    takes_sparse_rows = False

    def __init__(self, spec: Specification, patterns: Patterns) -> None:
        self.spec, self.patterns = spec, patterns
        self.lower, self.upper = spec.lower, spec.upper
        self.simplex, self.n_simplices = spec.simplex, spec.n_groups
        self.total = float(patterns.weights.sum())

    def expect(self, x: np.ndarray, pseudo_count: float = 0.0) -> tuple[float, np.ndarray]:
        """The log likelihood, and each parameter's expected hits and trials.

        A `pseudo_count` says that free masses stand for the states' counts plus that much. Each row
        is then weighed against those counts without its own share.
        """
        raise NotImplementedError

    def evaluate(self, x: np.ndarray) -> Point:
        """One EM step from `x`."""
        value, statistics = self.expect(x)
        successor = x.copy()
        residual = m_step(statistics, self.total, self.lower, self.upper, successor)
        return Point(x, value, successor, residual, statistics)

    def gradient(self, point: Point) -> np.ndarray:
        """Of `log L - N * sum(pi)`, whose maximum needs no constraint on the sum."""
        gradient = np.empty(len(point.x))
        box = self.simplex.start, self.lower, self.upper
        _fill_gradient(point.statistics, point.x, *box, gradient)
        return gradient

    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[Arrow, np.ndarray]:
        """Minus the Hessian for the `chosen` parameters, and their sums of squared scores."""
        raise NotImplementedError

    def costs(self, n_chosen: int) -> tuple[float, float]:
        """Rough nanoseconds for one EM step, and for the information of so many parameters."""
        return 1.0, np.inf

    def map_posteriors[Result](
        self, x: np.ndarray, function: Callable[[slice, np.ndarray, np.ndarray], Result]
    ) -> Iterator[Result]:
        """Yield `function(rows, posteriors, log_probabilities)` for each block of rows in turn."""
        raise NotImplementedError

    def map_scores[Result](
        self, x: np.ndarray, chosen: np.ndarray, function: Callable[[slice, np.ndarray], Result]
    ) -> Iterator[Result]:
        """The same for `function(rows, scores)`: the slopes of the rows' log probabilities."""
        raise NotImplementedError

    def log_probabilities(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([[], *self.map_posteriors(x, lambda _, __, logs: logs.copy())])

    def score_products(self, x: np.ndarray, chosen: np.ndarray) -> Arrow:
        """The weighted sum of the outer products of the rows' scores."""

        def products(rows: slice, scores: np.ndarray) -> np.ndarray:
            scores *= np.sqrt(self.patterns.weights[rows])[:, None]
            return scores.T @ scores

        return Arrow(sum(self.map_scores(x, chosen, products), np.zeros((chosen.sum(),) * 2)))

    def gain_from_less_smoothing(self, x: np.ndarray, pseudo_count: float, less: float) -> float:
        """How much better the rows are predicted from each other with the pseudo-count `less`."""
        raise NotImplementedError


@kernel(**QUICK_TO_COMPILE)
def _fill_gradient(
    statistics: np.ndarray,
    x: np.ndarray,
    first_mass: int,
    lower: np.ndarray,
    upper: np.ndarray,
    gradient: np.ndarray,
) -> None:
    for i in range(len(x)):
        spread = x[i] * (1 - x[i]) if i < first_mass else x[i]
        excess = statistics[0, i] - statistics[1, i] * x[i]
        gradient[i] = excess / spread if lower[i] < upper[i] else 0.0


@kernel(inline="always")
def m_step(
    statistics: np.ndarray, total: float, lower: np.ndarray, upper: np.ndarray, x: np.ndarray
) -> float:
    """The M-step, in place. Returns how far `x` was from a maximum."""
    residual = 0.0
    for i in range(len(x)):
        hits, trials = statistics[0, i], statistics[1, i]
        if trials > NEGLIGIBLE * total and lower[i] < upper[i]:
            new = hits / trials
            new = lower[i] if new < lower[i] else upper[i] if new > upper[i] else new
            move = abs(new - x[i])
            # A parameter that is leaving its bound moves little at first, but it is not at rest.
            room = x[i] if new > x[i] else 1 - x[i] + 1e-7  # A mass can be one, up to rounding.
            growth = move / room
            size = growth * growth if growth * growth > move else move
            residual = size if size > residual else residual
            x[i] = new
    return residual
