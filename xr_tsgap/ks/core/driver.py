"""The one fitting driver: plain EM, then SQUAREM, then projected Newton steps.

No phase accepts a lower likelihood. The loop stays in Python, so Ctrl-C is soon heard.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from xr_tsgap._jit import QUICK_TO_COMPILE, kernel
from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.quadratics import box_step, correct

PLAIN_STEPS = 30  # Earlier acceleration can jump to a worse optimum than the one EM would reach.
SETTLED = 1e-3  # From steps this small, none of 2,900 random fits jumped so; from 3e-3, four.
MOST_NEWTON_PARAMETERS = 4000
PATIENCE = 0.3  # SQUAREM may first spend this share of the cost of a Newton step.
DAMPING, LEAST_DAMPING = 1e-3, 1e-10
# Information serves further steps while each leaves under the share `PROGRESS` of the residual.
# If it took over `COSTLY` nanoseconds, any progress will do, and the first two steps need none.
MOST_REUSES, PROGRESS, COSTLY = 10, 0.8, 2e5
NEAR_BOUND = 1e-7
ROUNDING = 1e-14


class Point(NamedTuple):
    """Parameters `x`, their objective, the next EM iterate and the distance from convergence."""

    x: np.ndarray
    value: float
    successor: np.ndarray
    residual: float
    statistics: Any


class Problem(Protocol):
    """An objective with an EM step, on a box whose last, `simplex` parts each sum to one."""

    lower: np.ndarray
    upper: np.ndarray
    simplex: slice
    n_simplices: int

    def evaluate(self, x: np.ndarray) -> Point: ...
    def gradient(self, point: Point) -> np.ndarray: ...
    def information(self, x: np.ndarray, chosen: np.ndarray) -> tuple[Arrow, np.ndarray]: ...
    def costs(self, n_chosen: int) -> tuple[float, float]: ...

    def follow(self, x: np.ndarray, most: int, tol: float = -1.0) -> tuple[Point, list[float]]:
        """Evaluate `x` and its EM iterates, at `most` so many or until one is within `tol`.

        Returns the last point, and the objective at each.
        """
        point = self.evaluate(x)
        values = [point.value]
        while len(values) < most and point.residual > tol:
            point = self.evaluate(point.successor)
            values.append(point.value)
        return point, values


class Ascent(NamedTuple):
    """Where a run ended, with the objective at the start and after each iteration."""

    x: np.ndarray
    history: np.ndarray
    converged: bool


@serial_blas
def maximize(problem: Problem, point: Point, tol: float, max_iter: int, window: int = 0) -> Ascent:
    """Climb from `point` until its residual is at most `tol`.

    With a `window`, it is also enough that so many iterations gain a share `tol` of the objective
    each.
    """
    history = [point.value]
    reach, damping, patience = 4.0, DAMPING, PATIENCE
    n_cycles, next_review, due = 0, 0, math.inf
    if point.residual > tol and max_iter > 0:
        point, values = problem.follow(
            point.successor, min(PLAIN_STEPS, max_iter), max(tol, SETTLED)
        )
        history += values
    while point.residual > tol and len(history) <= max_iter:
        if n_cycles >= due:
            before = point
            found = _newton(problem, point, damping, tol)
            point, damping = found or (problem.evaluate(point.successor), DAMPING)
            gained = point.value > before.value + ROUNDING * abs(before.value)
            if not (found and gained) and point.residual > before.residual / 2:  # Back to SQUAREM.
                n_cycles, next_review, due, patience = 0, 0, math.inf, 4 * patience
        else:
            point, reach = _squarem(problem, point, reach)
            n_cycles += 1
            if n_cycles >= next_review:  # Newton gets cheaper as states lose their mass.
                due = patience * _cycles_per_newton_step(problem, point)
                next_review = n_cycles + 10
        history.append(point.value)
        is_late = 0 < window < len(history) - PLAIN_STEPS
        if is_late and point.value - history[-1 - window] < window * tol * abs(point.value):
            return Ascent(point.x, np.array(history), True)
    return Ascent(point.x, np.array(history), bool(point.residual <= tol))


def _squarem(problem: Problem, point: Point, reach: float) -> tuple[Point, float]:
    """One cycle of Varadhan and Roland (2008), with a step length of at most `reach`."""
    plain = problem.evaluate(point.successor)
    x = plain.successor.copy()
    length = _extrapolate(point.x, plain.x, reach, x)
    trial = _settle(problem, x)
    if trial.value >= plain.value:
        return trial, 4 * reach if length == reach else reach
    return plain, max(1.0, length / 4)


@kernel(**QUICK_TO_COMPILE)
def _extrapolate(first: np.ndarray, second: np.ndarray, reach: float, x: np.ndarray) -> float:
    """Carry the third iterate `x` onward, in square roots so that nothing turns negative."""
    speed = bend = 0.0
    for i in range(len(x)):
        a, b, c = math.sqrt(first[i]), math.sqrt(second[i]), math.sqrt(x[i])
        speed += (b - a) * (b - a)
        bend += (c - 2 * b + a) * (c - 2 * b + a)
    length = math.sqrt(speed / bend) if speed < reach * reach * bend else reach
    length = length if length > 1 else 1.0
    for i in range(len(x)):
        if x[i] != second[i]:
            a, b, c = math.sqrt(first[i]), math.sqrt(second[i]), math.sqrt(x[i])
            root = a + 2 * length * (b - a) + length * length * (c - 2 * b + a)
            x[i] = root * root
    return length


def _settle(problem: Problem, x: np.ndarray) -> Point:
    """Make a proposal feasible in place, and let one EM step repair what the jump disturbed."""
    _make_feasible(problem.simplex.start, problem.n_simplices, problem.lower, problem.upper, x)
    return problem.follow(x, 2)[0]


@kernel(**QUICK_TO_COMPILE)
def _make_feasible(
    first: int, n_simplices: int, lower: np.ndarray, upper: np.ndarray, x: np.ndarray
) -> None:
    size, total = (len(x) - first) // n_simplices, 1.0
    for i in range(len(x)):
        if i >= first and (i - first) % size == 0:
            total = 0.0
            for j in range(i, i + size):
                total += x[j]
        value = x[i] / total
        x[i] = lower[i] if value < lower[i] else upper[i] if value > upper[i] else value


def _moving(problem: Problem, point: Point, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which parameters do not press against a bound, and the bound that each is heading for."""
    found = np.empty(len(gradient), bool), np.empty(len(gradient))
    _fill_moving(problem.lower, problem.upper, point.x, gradient, *found)
    return found


@kernel(**QUICK_TO_COMPILE)
def _fill_moving(
    lower: np.ndarray,
    upper: np.ndarray,
    x: np.ndarray,
    gradient: np.ndarray,
    is_moving: np.ndarray,
    ahead: np.ndarray,
) -> None:
    for i in range(len(x)):
        is_resting = gradient[i] == 0 and upper[i] - x[i] < NEAR_BOUND
        ahead[i] = x[i] if is_resting else upper[i] if gradient[i] > 0 else lower[i]
        is_moving[i] = abs(ahead[i] - x[i]) >= NEAR_BOUND


def _suits_newton(problem: Problem, n_moving: int) -> bool:
    """Whether the information has few enough cells. It holds none between two groups."""
    return n_moving**2 <= problem.n_simplices * MOST_NEWTON_PARAMETERS**2


def _cycles_per_newton_step(problem: Problem, point: Point) -> float:
    n_moving = int(np.count_nonzero(_moving(problem, point, problem.gradient(point))[0]))
    if not _suits_newton(problem, n_moving):
        return math.inf
    step, information = problem.costs(n_moving)
    solving = problem.n_simplices * (2e5 + 0.05 * (n_moving / problem.n_simplices) ** 3)
    return (information + solving) / (3 * step)


def _newton(
    problem: Problem, point: Point, damping: float, tol: float
) -> tuple[Point, float] | None:
    """Damped steps in the box from one information, and the next damping; or None."""
    gradient = problem.gradient(point)
    is_moving, ahead = _moving(problem, point, gradient)
    (moving,) = is_moving.nonzero()
    if not (len(moving) and _suits_newton(problem, len(moving))):
        return None
    curvature, squares = problem.information(point.x, is_moving)
    squares += 1e-12 * squares[squares.argmax()] + 1e-300
    lower, upper, slope = problem.lower[moving], problem.upper[moving], gradient[moving]

    def stepped(
        start: Point, slope: np.ndarray, others: np.ndarray, damping: float, tries: int
    ) -> tuple[Point, float] | None:
        """The first step that loses nothing as the damping is raised, and that damping."""
        x = start.x[moving]
        for _ in range(tries):
            step = box_step(curvature, squares, damping, slope, lower - x, upper - x)
            if step is not None:
                proposal = others.copy()
                proposal[moving] = x + step
                trial = _settle(problem, proposal)
                if trial.value >= start.value - ROUNDING * abs(start.value):
                    return trial, damping
            damping *= 5
        return None

    if (found := stepped(point, slope, ahead, damping, 8)) is None:
        return None
    trial, damping = found
    is_costly = problem.costs(len(moving))[1] > COSTLY
    for number in range(MOST_REUSES):
        needed = (math.inf if number < 2 else 1.0) if is_costly else PROGRESS
        if not tol < trial.residual < needed * point.residual:
            break
        before, slope = slope, problem.gradient(trial)[moving]
        correct(curvature, (trial.x - point.x)[moving], before - slope)
        less = max(damping / 3, LEAST_DAMPING)
        if (found := stepped(trial, slope, trial.x, less, 4 if is_costly else 1)) is None:
            break
        point, (trial, damping) = trial, found
    return trial, max(damping / 10, LEAST_DAMPING)
