"""Parameters that predict: maximum likelihood puts zero on whatever a sample does not show.

Each rate is drawn towards the mean of its kind. Each state gets a pseudo-count, which is lowered
for as long as that helps to predict every row from the others.
"""

import math
from itertools import zip_longest

import numpy as np

from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.driver import Point, Problem, maximize
from xr_tsgap.ks.core.likelihood import Likelihood, m_step
from xr_tsgap.ks.core.specification import Specification

_TOWARDS_THE_MEAN = 16.0
"""The answers that each rate borrows from the others of its kind."""
_TRIALS = 3.0
"""The same for chances of learning, which differ far more than error rates do."""
_ERRORS, _ANSWERS = 0.5, 2.5
"""Added to every rate, so that none is zero even if all of its kind are."""
_ANCHOR = 5.0, 50.0
"""The same for each item, where the design leaves the rates open and mastery drifts with them."""
_PSEUDO_COUNTS = (16.0, 4.0, 1.0, 1 / 4, 1 / 16)
_WORTHWHILE = 1.0
"""The gain in log likelihood for which a smaller pseudo-count is taken."""
_DOUBTFUL_RATE = 0.25
"""From this mean rate of a kind on, a second start is tried."""
_SLIPS, _SLIPS_AND_GUESSES = (0.25, 0.7), (0.75, 0.9)
"""Over these ranges, mean rates go from plausible to not at all."""
_PENALTY_PER_ITEM, _HEAD_START = 3.0, 4.0
"""In log likelihood: against implausible rates, and for the first start, which is smoother."""
_TOL = 2e-5


def smooth(likelihood: Likelihood, estimate: np.ndarray) -> np.ndarray:
    """The smoothed vector, from the ML `estimate`. Fixed values stay as they are."""
    spec = likelihood.spec
    is_anchored = spec.prior.leaves_rates_open(likelihood.patterns)
    if not spec.has_free_masses:
        return _settle(likelihood, 0.0, is_anchored, estimate.copy())
    x, _ = _descend(likelihood, is_anchored, estimate)
    if is_anchored or max(_mean_rates(spec, x)) <= _DOUBTFUL_RATE:
        return x
    return _with_fewer_errors(likelihood, x)


def _with_fewer_errors(likelihood: Likelihood, x: np.ndarray) -> np.ndarray:
    """A class of novices fits as well as masters who nearly always slip, which nobody believes.

    So start again with the rates held low, let them go, and see whether they stay plausible.
    """
    spec, start = likelihood.spec, x.copy()
    for slots in _free_rates(spec):
        start[slots] = _ANCHOR[0] / _ANCHOR[1]
    anchored, count = _descend(likelihood, True, start)
    candidates = x, _settle(likelihood, count, False, anchored), anchored

    def worth(vector: np.ndarray, advantage: float) -> float:
        slips, guesses = _mean_rates(spec, vector)
        doubt = max(
            np.interp(slips, _SLIPS, (0, 1)), np.interp(slips + guesses, _SLIPS_AND_GUESSES, (0, 1))
        )
        penalty = doubt * _PENALTY_PER_ITEM * len(spec.places["beta"])
        return likelihood.expect(vector)[0] + advantage - penalty

    return candidates[
        int(np.argmax(list(map(worth, candidates, (_HEAD_START, 0, 0), strict=True))))
    ]


def _free_rates(spec: Specification) -> list[np.ndarray]:
    return [own[spec.free[own]] for own in (spec.places["beta"], spec.places["eta"])]


def _mean_rates(spec: Specification, x: np.ndarray) -> list[float]:
    return [x[own].sum() / max(own.size, 1) for own in _free_rates(spec)]


def _descend(
    likelihood: Likelihood, is_anchored: bool, start: np.ndarray
) -> tuple[np.ndarray, float]:
    """The vector at the pseudo-count that predicts best, and that count."""
    spec, x = likelihood.spec, start.copy()
    # No state may start at zero, or it would take long to grow.
    n_states, n_people = len(spec.prior.lower), likelihood.total / spec.n_groups
    added = _PSEUDO_COUNTS[0]
    x[spec.simplex] = (n_people * x[spec.simplex] + added) / (n_people + n_states * added)
    for count, less in zip_longest(_PSEUDO_COUNTS, _PSEUDO_COUNTS[1:]):
        x = _settle(likelihood, count, is_anchored, x)
        # The counts come from the larger pseudo-count. Under its own, a small one would look too
        # good, as the other rows would have followed the row that is left out.
        if less and likelihood.gain_from_less_smoothing(x, count, less) < _WORTHWHILE:
            break
    return x, count


def _settle(
    likelihood: Likelihood, pseudo_count: float, is_anchored: bool, x: np.ndarray
) -> np.ndarray:
    problem = _Smoothed(likelihood, pseudo_count, is_anchored)
    most = likelihood.spec.prior.most_smoothing_steps
    return maximize(problem, problem.follow(x, 2)[0], _TOL, most).x


def _towards_own_mean(counts: np.ndarray, n_blocks: int) -> np.ndarray:
    """Trials for each chance of learning, at the mean of its group and level.

    Any pull towards a half would be multiplied along every chain of prerequisites.
    """
    hits, trials = counts.reshape(2, n_blocks, -1).sum(axis=2)
    means = ((hits + 0.5) / (trials + 1)).repeat(counts.shape[1] // n_blocks)
    return _TRIALS * np.array([means, np.ones_like(means)])


class _Smoothed(Problem):
    """EM with added counts. It has no objective, so the driver goes by the size of its steps."""

    def __init__(self, likelihood: Likelihood, pseudo_count: float, is_anchored: bool) -> None:
        self.likelihood, self.spec, self.pseudo_count = likelihood, likelihood.spec, pseudo_count
        self.lower, self.upper = likelihood.lower, likelihood.upper
        self.simplex, self.n_simplices = likelihood.simplex, likelihood.n_simplices
        self.is_anchored = is_anchored
        self.kinds = {
            name: own
            for name, slots in self.spec.places.items()
            if (own := np.unique(slots[self.spec.free[slots]])).size
        }

    def evaluate(self, x: np.ndarray) -> Point:
        _, statistics = self.likelihood.expect(x, self.pseudo_count)
        for name, slots in self.kinds.items():
            statistics[:, slots] += self._added(name, statistics[:, slots])
        successor = x.copy()
        residual = m_step(statistics, self.likelihood.total, self.lower, self.upper, successor)
        return Point(x, -math.dist(np.sqrt(x), np.sqrt(successor)), successor, residual, statistics)

    def _added(self, name: str, counts: np.ndarray) -> np.ndarray:
        prior, (hits, trials) = self.spec.prior, counts.sum(axis=1)
        if name == prior.parameter and prior.are_masses:
            return self.pseudo_count * np.array([[1], [len(prior.lower)]])
        if name == prior.parameter:
            return _towards_own_mean(counts, self.spec.n_groups * prior.n_levels)
        if name in prior.places:
            errors, answers, borrowed = 0.5, 1.0, 2.0
        else:
            errors, answers, borrowed = _ERRORS, _ANSWERS, _TOWARDS_THE_MEAN
            errors = answers - errors if name in self.spec.treatment.complements else errors
        mean = (hits + errors) / (trials + answers)
        if self.is_anchored and name in ("beta", "eta"):
            sharing = np.bincount(self.spec.places[name])[self.kinds[name]]
            return np.array([[borrowed * mean], [borrowed]]) + np.outer(_ANCHOR, sharing)
        return np.array([[errors + borrowed * mean], [answers + borrowed]])

    def gradient(self, point: Point) -> np.ndarray:
        return np.zeros(len(point.x))

    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[Arrow, np.ndarray]:
        raise NotImplementedError

    def costs(self, n_chosen: int) -> tuple[float, float]:
        return 1.0, math.inf
