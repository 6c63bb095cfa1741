"""A test that the groups are alike.

It is a score test at the fit without groups. Its reference comes from turning the sign of each
person's, or each cluster's, part at random. A likelihood ratio would not follow the chi-square
distribution, since many states are empty, and would not allow for weights and clusters.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.grouped import likelihood_of
from xr_tsgap.ks.core.patterns import Patterns, aggregate, row_blocks
from xr_tsgap.ks.data.samples import Sample
from xr_tsgap.ks.estimation.fit import Fit

_FEWEST_CLUSTERS = 6


@dataclass(frozen=True)
class GroupTest:
    """Whether all the groups have the same prior.

    Attributes
    ----------
    statistic
        The groups' squared scores for their own priors, at the fit without groups.
    p_value
        The share of random signs that gave as large a statistic.
    """

    statistic: float
    p_value: float

    def __repr__(self) -> str:
        return f"Equal groups: score {self.statistic:.2f}, p = {self.p_value:.3g}"


@serial_blas
def compare_groups(fit: Fit, n_replicates: int, rng: np.random.Generator) -> GroupTest:
    if len(fit.reading.group_labels) < 2:
        raise ValueError("There are no groups to compare; fit with groups= of two or more.")
    fit.require_people("A test of groups")
    spec, sample = fit.spec.single, fit.sample.at_effective_size()
    answers, weights, groups = sample.patterns
    chosen = spec.free & (np.arange(len(spec.free)) >= spec.n_rates)
    if not chosen.any():
        raise ValueError("pi_fixed makes the groups alike; leave it out to compare them.")
    x = fit.estimator.without_groups().run(aggregate(answers, weights), None)[0].vector
    informative = np.flatnonzero(fit.patterns.is_informative())
    rows_of_all = Patterns(answers[informative], weights[informative])
    trials = likelihood_of(spec, rows_of_all).expect(x)[1][1, chosen]
    # Each score counts by the information that it would have if the states were seen.
    spread = x[chosen] if spec.has_free_masses else (x * (1 - x))[chosen]
    scale = np.sqrt(spread / np.maximum(trials, 1))
    signs = _Signs(sample, n_replicates, rng)
    if signs.held is not None and signs.held.shape[0] < _FEWEST_CLUSTERS:
        raise ValueError(
            f"With fewer than {_FEWEST_CLUSTERS} clusters no difference could be significant. "
            "Sample more, or fit without clusters= to compare just these people."
        )

    squares: Any = 0
    total: Any = 0
    assert groups is not None
    bounds = groups[informative].searchsorted(np.arange(fit.spec.n_groups + 1))
    for first, last in pairwise(bounds):
        members = informative[first:last]
        share = weights[members].sum() / rows_of_all.weights.sum()

        def signed(rows: slice, scores: np.ndarray, members: np.ndarray = members) -> np.ndarray:
            scores = (scores - spec.has_free_masses) * scale
            parts = row_blocks(len(scores), n_replicates)
            return sum(signs.of(members[rows][part]) @ scores[part] for part in parts)  # type: ignore[return-value]

        likelihood = likelihood_of(spec, rows_of_all.take(slice(first, last)))
        own = sum(likelihood.map_scores(x, chosen, signed), np.zeros((1, 1)))
        squares, total = squares + (own**2).sum(axis=1) / share, total + own
    statistics = squares - (total**2).sum(axis=1)
    return GroupTest(float(statistics[0]), float(np.mean(statistics >= statistics[0] * (1 - 1e-9))))


class _Signs:
    """The patterns' weights as they are, and then with random signs on their people or clusters."""

    def __init__(self, sample: Sample, n_replicates: int, rng: np.random.Generator) -> None:
        self.sample, self.n_replicates = sample, n_replicates
        self.seed, self.held = int(rng.integers(2**63)), sample.by_cluster()
        if self.held is not None:
            self.of_clusters = (
                2 * rng.integers(2, size=(self.held.shape[0], n_replicates), dtype=np.int8) - 1
            )

    def of(self, rows: np.ndarray) -> np.ndarray:
        if self.held is not None:
            held = self.held[:, rows].tocsr()
            some = np.flatnonzero(np.diff(held.indptr))
            flipped = (held[some].T @ self.of_clusters[some]).T
        else:
            people, squares = self.sample.people_in(rows)
            rng = np.random.default_rng([self.seed, rows[0]])
            heads = rng.binomial(people, 0.5, (self.n_replicates, len(rows)))
            flipped = (2 * heads - people) * np.sqrt(squares / people)
        return np.vstack([self.sample.patterns.weights[rows], flipped])
