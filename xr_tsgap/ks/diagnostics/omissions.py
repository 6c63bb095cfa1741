"""The test of whether omissions depend on mastery.

Its chi-squared reference fails on real masks: people who skip one item skip others, and MissBLIM
bends its states to explain that. So the reference is simulated, under the very same masks.
"""

from dataclasses import replace

import numpy as np
lazy from scipy.special import gammaincc

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.draws import draw_codes_by_group
from xr_tsgap.ks.core.patterns import MISSING, NOT_PRESENTED, Patterns, aggregate, distinct_rows
from xr_tsgap.ks.data.symptoms import answers_decide_masks
from xr_tsgap.ks.estimation.estimator import best_of
from xr_tsgap.ks.estimation.fit import Fit

_ENOUGH = 20
"""After so many larger replicates the p-value is known well enough (Besag and Clifford, 1991)."""
_FAR_BEYOND = 20
"""More replicates cannot change the verdict on a statistic of so many times their largest."""
_TOL = 1e-5


def _tallies(patterns: Patterns) -> np.ndarray:
    """For each item, the weight of those who omitted it and of those who answered it."""
    answered = np.hsplit(patterns.answers, 2)[1]
    return np.array([np.einsum("r,rq->q", patterns.weights, answered == a) for a in (0, 1)])


def _follow_a_rule(ignored: Fit, modelled: Fit) -> bool:
    """Whether the answers decide the blanks in each booklet that holds a tenth of them."""
    answers, weights, _ = modelled.patterns
    own, answered = np.hsplit(answers, 2)
    booklets = distinct_rows(modelled.spec.treatment.masks(answers))[1]
    blanks = np.bincount(booklets, weights * (answered == 0).sum(axis=1))
    people = weights if modelled.sample.design is None else np.ones(len(weights))
    samples = [
        aggregate(own[booklets == one], people[booklets == one])
        for one in np.flatnonzero(blanks > blanks.sum() / 10)
    ]
    return bool(samples) and all(
        answers_decide_masks(ignored.spec.treatment, one) for one in samples
    )


def informative_items(ignored: Fit, modelled: Fit) -> int:
    if _follow_a_rule(ignored, modelled):
        return 0
    table = modelled.structure.table
    return int(
        (_tallies(modelled.patterns).all(axis=0) & table.any(axis=0) & ~table.all(axis=0)).sum()
    )


def likelihood_ratio(ignored: float, modelled: float, patterns: Patterns) -> float:
    """With equal rates the omissions factor out of the likelihood, as a binomial for each item."""
    tallies = _tallies(patterns)
    mixed = tallies[:, tallies.all(axis=0)]
    return max(
        0.0, 2 * float(modelled - ignored - (mixed * np.log(mixed / mixed.sum(axis=0))).sum())
    )


@serial_blas
def bootstrap_p_value(
    ignored: Fit, modelled: Fit, observed: float, n_replicates: int, rng: np.random.Generator
) -> float:
    answers, weights, groups = modelled.patterns
    rows = np.repeat(np.arange(len(weights)), np.rint(weights).astype(int))
    answered = np.hsplit(answers, 2)[1][rows]
    blanks = np.where(answered == 0, MISSING, NOT_PRESENTED).astype(np.int8)
    groups = np.zeros(len(rows), int) if groups is None else groups[rows]
    estimators = [
        replace(fit.estimator, tol=max(fit.estimator.tol, _TOL)) for fit in (ignored, modelled)
    ]

    values: list[float] = []
    n_larger = 0
    while len(values) < n_replicates:
        drawn = draw_codes_by_group(ignored.spec, ignored.vector, groups, rng)
        codes, found = np.where(answered == 1, drawn, blanks), []
        for estimator in estimators:
            patterns = aggregate(
                estimator.spec.treatment.answers(codes), np.ones(len(rows)), groups
            )
            found.append(best_of(estimator.run(patterns, rng)).log_likelihood)
        values.append(likelihood_ratio(found[0], found[1], patterns))
        n_larger += values[-1] >= observed - 1e-6
        if n_larger == _ENOUGH:
            return n_larger / len(values)
        if len(values) >= _ENOUGH and observed > _FAR_BEYOND * max(values) > _FAR_BEYOND:
            break
    p_value, mean, variance = (1 + n_larger) / (1 + len(values)), np.mean(values), np.var(values)
    if n_larger or not variance > 0:
        return p_value
    # Beyond all replicates, a scaled chi-squared with their mean and variance says how far beyond.
    return min(p_value, float(gammaincc(mean**2 / variance, observed * mean / variance)))
