"""The quadratic model behind a Newton step, and its maximum within a box."""

import numpy as np
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dposv

from xr_tsgap._jit import QUICK_TO_COMPILE, kernel
from xr_tsgap.ks.core.arrows import Arrow


def correct(curvature: Arrow, step: np.ndarray, fall: np.ndarray) -> None:
    """The BFGS update in place, so that `curvature` explains the slope's `fall` along `step`."""
    if curvature.blocks:  # It would tie every group to every other.
        return
    matrix = curvature.corner
    expected = matrix.dot(step)
    if (found := step.dot(fall)) > 1e-100 and (foreseen := step.dot(expected)) > 1e-100:
        dger(1 / found, fall, fall, a=matrix.T, overwrite_a=True)
        dger(-1 / foreseen, expected, expected, a=matrix.T, overwrite_a=True)


def box_step(
    curvature: Arrow,
    squares: np.ndarray,
    damping: float,
    slope: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray | None:
    """Maximize a damped quadratic from `low` to `high`; None if it is not concave.

    With groups, the shared step allows for how each group will follow, and then they do.
    """
    if not curvature.blocks:
        return _pinned_step(curvature.corner, squares, damping, slope, low, high)

    def step_at(at: slice, matrix: np.ndarray, slope: np.ndarray) -> np.ndarray | None:
        return _pinned_step(matrix, squares[at], damping, slope, low[at], high[at])

    shared = slice(len(curvature.corner))
    left, pull = curvature.corner.copy(), slope[shared].copy()
    for span, edge, block in curvature.groups():
        if (own := step_at(span, block, slope[span])) is None:
            return None
        pull -= edge @ own
        (loose,) = ((low[span] < own) & (own < high[span])).nonzero()
        if loose.size and edge.size:
            damped = block[loose][:, loose] + np.diag(damping * squares[span][loose])
            left -= edge[:, loose] @ dposv(damped, edge[:, loose].T)[1]
    if (step := step_at(shared, left, pull)) is None:
        return None
    steps = [step]
    for span, edge, block in curvature.groups():
        if (own := step_at(span, block, slope[span] - step @ edge)) is None:
            return None
        steps.append(own)
    return np.concatenate(steps)


def _pinned_step(
    curvature: np.ndarray,
    squares: np.ndarray,
    damping: float,
    slope: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray | None:
    """Coordinates that cross a bound are pinned to it, and the rest are solved for again."""
    size = len(slope)
    step, loose, cells = slope / ((1 + damping) * squares), np.arange(size), np.empty(size * size)
    model = curvature, damping * squares, slope, low, high
    solution, n_loose = step.copy(), size + 1
    while n_loose > (n_loose := _pin(*model, step, loose, solution, cells)) > 0:
        matrix = cells[: n_loose * n_loose].reshape(n_loose, n_loose).T
        _, solution, failed = dposv(matrix, solution[:n_loose], 1, True, True)
        if failed:
            return None
    return step


@kernel(**QUICK_TO_COMPILE)
def _pin(
    curvature: np.ndarray,
    added: np.ndarray,
    slope: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    step: np.ndarray,
    loose: np.ndarray,
    solution: np.ndarray,
    cells: np.ndarray,
) -> int:
    """Put the `solution` for the `loose` coordinates in `step`, and count those that stay loose.

    They move to the front. Their equations go to `cells`, and the right side to `solution`.
    """
    count, n_before = 0, len(solution)
    for place in range(n_before):
        i, value = loose[place], solution[place]
        step[i] = low[i] if value < low[i] else high[i] if value > high[i] else value
        if low[i] < value and value < high[i]:
            loose[place], loose[count] = loose[count], i
            count += 1
    for row in range(count):
        i = loose[row]
        for column in range(row, count):
            cells[row * count + column] = curvature[i, loose[column]]
        cells[row * count + row] += added[i]
        solution[row] = slope[i]
        for place in range(count, len(loose)):
            solution[row] -= curvature[i, loose[place]] * step[loose[place]]
    return count
