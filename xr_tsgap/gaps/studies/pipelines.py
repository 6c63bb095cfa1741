"""A scikit-learn transformer's output, back in the order and the units of its input."""

from contextlib import suppress
from typing import Any

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

_FOREIGN = 1.5
"""A denoiser moves the observed values too, but by fewer standard deviations than this."""
_NOT_UNDONE = (
    "The transformer returned the observed values on a scale that cannot be undone, so its fills "
    "are not in the data's units. Pass a function that fills and transforms back."
)


def restored(model: Any, filled: np.ndarray, table: np.ndarray) -> np.ndarray:
    known = ~np.isnan(table)
    if np.allclose(filled[known], table[known], 1e-4):
        return filled
    filled, inverted = _in_order(filled, table), _in_order(_inverted(model, filled), table)
    if inverted.shape == table.shape and np.allclose(inverted[known], table[known], 1e-4):
        return inverted
    return _unscaled(filled, table, known)


def _in_order(filled: np.ndarray, table: np.ndarray) -> np.ndarray:
    """A `ColumnTransformer` moves columns. Each is known by rising with its observed values."""
    if filled.shape != table.shape:
        return filled
    follows = np.empty((table.shape[1],) * 2, bool)
    for own, column in zip(follows, table.T, strict=True):
        rows = np.unique(column, return_index=True)[1]
        rows = rows[~np.isnan(column[rows])][:: len(rows) // 500 + 1]
        own[:] = (np.diff(filled[rows], axis=0) >= 0).all(axis=0)
    order = linear_sum_assignment(follows * (len(follows) + np.eye(len(follows))), True)
    return filled[:, order[1]] if follows[order].all() else filled


def _inverted(model: Any, filled: np.ndarray) -> np.ndarray:
    for _, step in reversed(getattr(model, "steps", ())):
        with suppress(AttributeError, ValueError):  # An imputer has no inverse.
            filled = np.asarray(step.inverse_transform(filled.copy()), float)
    return filled


def _unscaled(filled: np.ndarray, table: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A pipeline that rescales before it imputes returns each column on another scale."""
    for ours, theirs, seen in zip(table.T, (filled := filled.copy()).T, known.T, strict=True):
        spread = theirs[seen].std()
        mapped = (theirs - theirs[seen].mean()) * (ours[seen].std() / spread if spread else 1)
        mapped += ours[seen].mean()
        if np.allclose(mapped[seen], ours[seen], 1e-5, 1e-5 * ours[seen].std()):
            theirs[:] = mapped
        elif (np.diff(rising := theirs[seen][ours[seen].argsort()]) >= 0).all() and spread:
            # Beyond the observed values, the scale is not known.
            if ((theirs < rising[0]) | (theirs > rising[-1])).sum() > max(0.02 * (~seen).sum(), 1):
                raise ValueError(_NOT_UNDONE)
            theirs[:] = np.interp(theirs, rising, np.sort(ours[seen]))
        elif np.sqrt(np.mean((theirs[seen] - ours[seen]) ** 2)) > _FOREIGN * ours[seen].std() > 0:
            raise ValueError(_NOT_UNDONE)
    return filled
