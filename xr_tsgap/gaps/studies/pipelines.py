"""A scikit-learn transformer's output, back in the order and the units of its input."""

from contextlib import suppress
from typing import Any

import numpy as np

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
    filled, inverted = _in_order(model, filled), _in_order(model, _inverted(model, filled))
    if inverted.shape == table.shape and np.allclose(inverted[known], table[known], 1e-4):
        return np.where(np.isfinite(inverted), inverted, np.nan)
    return _unscaled(filled, table, known)


def _in_order(model: Any, filled: np.ndarray) -> np.ndarray:
    """A `ColumnTransformer` returns the columns in the order of its parts."""
    columns = np.arange(filled.shape[1])
    for step in reversed([step for _, step in getattr(model, "steps", [(None, model)])]):
        parts = getattr(step, "transformers_", ())
        places = [at for _, part, own in parts if part != "drop" for at in np.ravel(columns[own])]
        if sorted(places) == columns.tolist():
            filled = filled[:, np.argsort(places)]
    return filled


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
