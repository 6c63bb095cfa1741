"""Checks of fit whose cost does not grow with the number of possible patterns."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.listed import ListedLikelihood
from xr_tsgap.ks.core.pairs import add_mastery_covariances
from xr_tsgap.ks.core.patterns import MISSING, Patterns, pair_tables, sum_of_parts
from xr_tsgap.ks.data.labels import item_index
from xr_tsgap.ks.data.samples import Sample
from xr_tsgap.ks.estimation.fit import Fit

MOST_ITEMS = 2000
_SIGNS = np.array([[1, -1], [-1, 1]])[:, :, None]


def mean_discrepancy(fit: Fit) -> float:
    fit.spec.require_states("The discrepancy")
    spec, patterns, table = fit.spec, fit.patterns.informative(), fit.structure.table
    answers = patterns.answers.copy()
    answers[:, len(fit.items) :] = MISSING  # An omission is no error.
    nearest = ListedLikelihood(spec.single, Patterns(answers, patterns.weights), nearest_only=True)

    def errors(rows: slice, posterior: np.ndarray, _: np.ndarray) -> float:
        differs = answers[rows, : len(fit.items)] == ~table[posterior.argmax(axis=1)]
        return float(patterns.weights[rows] @ differs.sum(axis=1))

    return sum(nearest.map_posteriors(fit.vector[spec.slots_of(0)], errors)) / nearest.total


@serial_blas
def pair_residuals(fit: Fit, sample: Sample, design_effect: float) -> pd.DataFrame:
    """Both residuals use sums of posterior means, which are unbiased for any ignorable blanks.

    The table of those who answered both items is not: a stop rule or routing selects them.
    """
    spec, n_items, patterns = fit.spec, len(fit.items), sample.patterns.informative()
    spec.require_states("A pair residual")
    if n_items > MOST_ITEMS:
        raise ValueError(
            f"Pair residuals take up to {MOST_ITEMS:,} items, not {n_items:,}; fit fewer at a time."
        )
    first, second = np.triu_indices(n_items, 1)
    answers = Patterns(patterns.answers[:, :n_items], patterns.weights)
    observed = pair_tables(answers)[:, :, first, second]
    n = observed.sum(axis=(0, 1))

    completed, together, variance = _posterior_sums(fit, patterns)
    p_correct = spec.p_correct(fit.vector)[:n_items]
    groups = np.zeros(len(patterns.weights), int) if patterns.groups is None else patterns.groups
    people = np.bincount(groups, patterns.weights, spec.n_groups) @ spec.masses_by_group(fit.vector)
    modelled = _tables((p_correct * people) @ p_correct.T, p_correct @ people, people.sum())
    completed, modelled = (table[:, :, first, second] for table in (completed, modelled))
    # The first finds states that the model lacks, and the second answers that hang on each other.
    of_odds = _root_deviance(completed, modelled)
    of_errors = together[first, second] / np.sqrt(variance[first, second] + 1)
    z = np.where(abs(of_errors) > abs(of_odds), of_errors, of_odds)
    z /= np.sqrt(_inflation(fit, sample, design_effect, n))

    ratios = _log_odds(observed), _log_odds(observed - completed + modelled)
    columns = {"observed": ratios[0], "expected": ratios[1], "z": z}
    columns["p_adjusted"] = np.minimum(2 * ndtr(-abs(z)) * 2 * np.count_nonzero(n), 1)
    if fit.estimator.method != "ML":  # The others' estimates are biased, and so misfit anyway.
        columns["p_adjusted"][:] = np.nan
    columns = {name: np.where(n > 0, values, np.nan) for name, values in columns.items()}
    index = pd.MultiIndex([item_index(fit.items)] * 2, [first, second], names=["item", "other"])
    status = np.where(n > 0, "observed", "not observed")
    return pd.DataFrame({"n": n, **columns, "status": status}, index)


def _inflation(fit: Fit, sample: Sample, design_effect: float, n: np.ndarray) -> Any:
    """The variance of a residual. Among new people, the noise of the estimates adds to theirs."""
    fitted, given = fit.patterns.informative(), sample.patterns.informative()
    if np.array_equal(fitted.answers, given.answers) and np.allclose(fitted.weights, given.weights):
        return design_effect
    total = given.weights.sum()
    answers = Patterns(fitted.answers[:, : len(fit.items)], fitted.weights)
    seen = pair_tables(answers).sum(axis=(0, 1))
    by_pair = n / seen[np.triu_indices(len(fit.items), 1)].clip(1)
    ratio = np.maximum(total / fitted.weights.sum(), by_pair)
    return max(total / sample.n_effective, 1) + design_effect * ratio


def _posterior_sums(fit: Fit, patterns: Patterns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For `i < j`: the pair tables with blanks filled in, the products of errors, their variance.

    An error is an answer less its chance in the person's state, and a blank has none.
    """
    spec, n_items = fit.spec, len(fit.items)
    mastered = np.ascontiguousarray(spec.mastered[:n_items], float)
    p_correct = spec.p_correct(fit.vector)[:n_items]
    beta, eta = (fit.vector[spec.places[name]] for name in ("beta", "eta"))
    slope = 1 - beta - eta

    def sums(rows: slice, posterior: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
        cells, weights = patterns.answers[rows, :n_items], patterns.weights[rows]
        seen, correct, mastery = cells >= 0, cells > 0, posterior @ mastered.T
        errors = seen * (correct - eta - slope * mastery)
        together = np.zeros((n_items, n_items))
        add_mastery_covariances(posterior, mastery, seen, weights, mastered, together)
        together = together * np.outer(slope, slope) + (errors.T * weights) @ errors
        squares = errors**2 + seen * slope**2 * mastery * (1 - mastery)
        spreads = seen * (mastery * beta * (1 - beta) + (1 - mastery) * eta * (1 - eta))
        people = posterior * weights[:, None]
        by_state = correct.T @ people - (seen.T @ people) * p_correct
        return [together, (squares.T * weights) @ spreads, by_state, people.sum(axis=0)]

    parts = fit.likelihood(patterns).map_posteriors(fit.vector, sums)
    together, variance, errors, people = sum_of_parts(parts)
    crossed = errors @ p_correct.T
    both = (p_correct * people) @ p_correct.T + crossed + crossed.T + together
    completed = _tables(both, p_correct @ people + errors.sum(axis=1), people.sum())
    # One item's error may decide whether the other is shown, so its actual square counts.
    return completed, together, np.maximum(variance, variance.T)


def _tables(both: np.ndarray, each: np.ndarray, total: float) -> np.ndarray:
    """As `pair_tables`, from the people who solve both items and those who solve each."""
    only_second = each - both
    return np.array(
        [[total - each[:, None] - only_second, only_second], [each[:, None] - both, both]]
    )


def _log_odds(tables: np.ndarray) -> np.ndarray:
    # Half a person in each cell keeps the ratios finite, and cancels where the tables agree.
    return (_SIGNS * np.log(np.maximum(tables, 0) + 0.5)).sum(axis=(0, 1))


def _root_deviance(tables: np.ndarray, modelled: np.ndarray) -> np.ndarray:
    """The signed root of G2 against the tables with the same margins and the modelled odds.

    Unlike a difference of log odds in standard errors, it is near normal where a cell is empty.
    """
    odds, cells = np.exp(_log_odds(modelled)), np.maximum(tables, 0) + 0.5
    first, second = cells[1].sum(axis=0), cells[:, 1].sum(axis=0)
    linear = cells.sum(axis=(0, 1)) + (first + second) * (odds - 1)
    product = 2 * odds * first * second
    both = product / (linear + np.sqrt(linear**2 - 2 * (odds - 1) * product))
    excess = cells[1, 1] - both
    deviance = 2 * (cells * np.log(cells / (cells - _SIGNS * excess))).sum(axis=(0, 1))
    return np.sign(excess) * np.sqrt(np.maximum(deviance, 0))
