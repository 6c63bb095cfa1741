"""Checks of fit whose cost does not grow with the number of possible patterns."""

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.listed import ListedLikelihood
from xr_tsgap.ks.core.patterns import MISSING, Patterns, pair_tables
from xr_tsgap.ks.data.labels import item_index
from xr_tsgap.ks.estimation.fit import Fit

MOST_ITEMS = 2000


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
def pair_residuals(fit: Fit, patterns: Patterns, design_effect: float) -> pd.DataFrame:
    spec, n_items = fit.spec, len(fit.items)
    spec.require_states("A pair residual")
    if n_items > MOST_ITEMS:
        raise ValueError(
            f"Pair residuals take up to {MOST_ITEMS:,} items, not {n_items:,}; fit fewer at a time."
        )
    first, second = np.triu_indices(n_items, 1)
    answers = Patterns(patterns.answers[:, :n_items], patterns.weights)
    observed = pair_tables(answers)[:, :, first, second]
    n = observed.sum(axis=(0, 1))

    p_correct = spec.p_correct(fit.vector)
    p_answer = np.array([1 - p_correct[:n_items], p_correct[:n_items]])
    p_answer *= p_correct.reshape(-1, n_items, len(fit.structure))[1:].prod(axis=0)  # Answered.
    joint = (p_answer * spec.masses(fit.vector))[:, None] @ p_answer.transpose(0, 2, 1)
    joint = joint[:, :, first, second]
    expected = n * joint / joint.sum(axis=(0, 1))

    # Half a person in each cell keeps the ratios finite, and cancels where the tables agree.
    observed, expected = observed + 0.5, expected + 0.5
    signs = np.array([[1, -1], [-1, 1]])[:, :, None]
    ratios = [(signs * np.log(table)).sum(axis=(0, 1)) for table in (observed, expected)]
    z = (ratios[0] - ratios[1]) / np.sqrt(design_effect * (1 / expected).sum(axis=(0, 1)))
    columns = {"observed": ratios[0], "expected": ratios[1], "z": z}
    columns = {name: np.where(n > 0, values, np.nan) for name, values in columns.items()}
    index = pd.MultiIndex([item_index(fit.items)] * 2, [first, second], names=["item", "other"])
    status = np.where(n > 0, "observed", "not observed")
    return pd.DataFrame({"n": n, **columns, "status": status}, index)
