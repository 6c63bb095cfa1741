"""The number of levels that predicts held-out people best."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from xr_tsgap import _checks as checks
from xr_tsgap.ks.data.folds import Folds
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix
from xr_tsgap.ks.models.priors.course import MOST_LEVELS

_TOL, _MOST_ITERATIONS = 1e-3, 60
"""Smoothing carries each trial on, so it need not be fitted closely."""


def best_levels(
    fit: Callable[..., Any], responses: IncompleteResponseMatrix, seed: checks.Seed
) -> int:
    """One more level must gain over two standard errors. Without a seed the split is fixed."""
    folds, best = Folds(responses, 5, checks.generator(0 if seed is None else seed), n_used=1), None
    for levels in range(1, MOST_LEVELS + 1):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # The final fit gives those that matter.
            losses = folds.losses(partial(_trial, fit, levels))
        if best is not None:
            gain, std_error = folds.difference(best, losses)
            if not gain > 2 * std_error:
                return levels - 1
        best = losses
    return MOST_LEVELS


def _trial(fit: Callable[..., Any], levels: int, responses: IncompleteResponseMatrix) -> Any:
    return fit(responses, levels=levels, tol=_TOL, max_iter=_MOST_ITERATIONS).model
