"""How doubt about a person's state ties two items together."""

import numpy as np

from xr_tsgap._jit import kernel

_NEGLIGIBLE = 1e-9


@kernel(fastmath={"reassoc", "contract"})
def add_mastery_covariances(
    posterior: np.ndarray,
    mastery: np.ndarray,
    seen: np.ndarray,
    weights: np.ndarray,
    mastered: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add to `total[i, j]`, for `i < j`, the posterior covariances of the rows that saw both.

    Long tests leave few states and items in doubt, and only those cost anything.
    """
    n_items, n_states = mastered.shape
    items, states = np.empty(n_items, np.uintp), np.empty(n_states, np.uintp)
    roots, centred = np.empty(n_states), np.empty((n_items, n_states))
    for row in range(len(posterior)):
        n_likely = n_doubtful = 0
        for state in range(n_states):
            if posterior[row, state] > _NEGLIGIBLE:
                states[n_likely], roots[n_likely] = state, np.sqrt(posterior[row, state])
                n_likely += 1
        for item in range(n_items):
            mean = mastery[row, item]
            if seen[row, item] and _NEGLIGIBLE < mean < 1 - _NEGLIGIBLE:
                for k in range(n_likely):
                    centred[n_doubtful, k] = roots[k] * (mastered[item, states[k]] - mean)
                items[n_doubtful] = item
                n_doubtful += 1
        for second in range(n_doubtful):
            for first in range(second):
                product = 0.0
                for k in range(n_likely):
                    product += centred[first, k] * centred[second, k]
                total[items[first], items[second]] += weights[row] * product
