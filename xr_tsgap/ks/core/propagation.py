"""The loops that run a circuit. Tables are node by person, so that each step is one short vector.

The way up gives a row's probability. The way down gives its slope in every leaf, and a leaf's
value times that slope is the leaf's posterior probability.
"""

import math

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.ks.core.estep import VECTORIZE

ONE = 0
MASTERED, READY, BLOCKED = range(3)
SET, ADD, INVERT = range(3)
_TIE = 1e-11
"""Taken from each mastered unit's logarithm, so that the smaller of two equal states wins."""


@kernel
def _observe(
    cells: tuple[np.ndarray, np.ndarray, np.ndarray],
    row: int,
    unit_of: np.ndarray,
    factors: np.ndarray,
    values: np.ndarray,
    lane: int,
    n_units: int,
) -> float:
    """Multiply the leaves by a row's answers, up to a constant whose logarithm is returned.

    `factors[column, answer]` holds its relative chances without and with mastery, and their scale.
    """
    (starts, items, answers), shift = cells, 0.0
    for cell in range(starts[row], starts[row + 1]):
        for kind in range(answers.shape[1]):
            answer = answers[cell, kind]
            if answer >= 0:
                column, leaf = kind * len(unit_of) + items[cell], 1 + unit_of[items[cell]]
                values[leaf, lane] *= factors[column, answer, 1]
                values[leaf + n_units, lane] *= factors[column, answer, 0]
                values[leaf + 2 * n_units, lane] *= factors[column, answer, 0]
                shift += factors[column, answer, 2]
                top = max(values[leaf, lane], values[leaf + 2 * n_units, lane])
                if 0 < top < 1e-8:  # Only in a unit of many items.
                    for own in range(leaf, leaf + 3 * n_units, n_units):
                        values[own, lane] /= top
                    shift += math.log(top)
    return shift


@kernel(fastmath=VECTORIZE)
def upward(operations: np.ndarray, values: np.ndarray, logs: np.ndarray) -> None:
    """Work out all the nodes, and add the logarithms of the scales to `logs`."""
    lanes = values.shape[1]
    for step in range(len(operations)):
        out, a, b, kind = (
            operations[step, 0],
            operations[step, 1],
            operations[step, 2],
            operations[step, 3],
        )
        if kind == SET:
            for lane in range(lanes):
                values[out, lane] = values[a, lane] * values[b, lane]
        elif kind == ADD:
            for lane in range(lanes):
                values[out, lane] += values[a, lane] * values[b, lane]
        else:
            for lane in range(lanes):
                total = max(values[out, lane], 1e-300)
                logs[lane] += math.log(total)
                values[out, lane] = 1 / total


@kernel(fastmath=VECTORIZE)
def _downward(operations: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> None:
    lanes = values.shape[1]
    for step in range(len(operations) - 1, -1, -1):
        out, a, b, kind = (
            operations[step, 0],
            operations[step, 1],
            operations[step, 2],
            operations[step, 3],
        )
        if kind == INVERT:  # A scale is a constant.
            for lane in range(lanes):
                slopes[out, lane] = 0.0
            continue
        for lane in range(lanes):
            slopes[a, lane] += slopes[out, lane] * values[b, lane]
        if b != ONE:
            for lane in range(lanes):
                slopes[b, lane] += slopes[out, lane] * values[a, lane]


@kernel(fastmath=VECTORIZE)
def weigh_level(
    operations: np.ndarray,
    n_units: int,
    chances: np.ndarray,
    cells: tuple[np.ndarray, np.ndarray, np.ndarray],
    first: int,
    unit_of: np.ndarray,
    factors: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    logs: np.ndarray,
    posterior: np.ndarray,
) -> None:
    """For the rows from `first` on, fill `logs` and, if it has room, `posterior[leaf, lane]`."""
    lanes, n_rows = len(logs), len(cells[0]) - 1
    for leaf in range(len(chances)):
        for lane in range(lanes):
            values[leaf, lane] = chances[leaf]
    for lane in range(lanes):
        row = min(first + lane, n_rows - 1)
        logs[lane] = _observe(cells, row, unit_of, factors, values, lane, n_units)
    upward(operations, values, logs)
    for lane in range(lanes):
        logs[lane] += math.log(values[-1, lane]) if values[-1, lane] > 0 else -math.inf
    if len(posterior):
        slopes.fill(0.0)
        for lane in range(lanes):
            slopes[-1, lane] = 1 / values[-1, lane] if values[-1, lane] > 0 else 0.0
        _downward(operations, values, slopes)
        for leaf in range(1, len(chances)):
            for lane in range(lanes):
                posterior[leaf, lane] = values[leaf, lane] * slopes[leaf, lane]
        for lane in range(lanes):
            posterior[ONE, lane] = 1.0


@kernel(fastmath=VECTORIZE)
def mix_levels(log_shares: np.ndarray, logs: np.ndarray, mixed: np.ndarray) -> None:
    """Fill `mixed` with the log probabilities, and turn `logs` into the levels' posteriors."""
    for lane in range(len(mixed)):
        top, total = -math.inf, 0.0
        for level in range(len(logs)):
            top = max(top, logs[level, lane] + log_shares[level])
        for level in range(len(logs)):
            logs[level, lane] = math.exp(logs[level, lane] + log_shares[level] - top)
            total += logs[level, lane]
        for level in range(len(logs)):
            logs[level, lane] /= total  # NaN if the row is impossible.
        mixed[lane] = top + math.log(total) if top > -math.inf else top


@kernel(fastmath=VECTORIZE)
def tally(
    posterior: np.ndarray,
    weights: np.ndarray,
    cells: tuple[np.ndarray, np.ndarray, np.ndarray],
    first: int,
    unit_of: np.ndarray,
    bearing: np.ndarray,
    unit_of_leaf: np.ndarray,
    in_leaf: np.ndarray,
    by_answer: np.ndarray,
) -> None:
    """Add up one level's people in each leaf, and by column, answer and mastery.

    A person counts only for the units that bear on their answers. The others would just repeat the
    present `g`, which leaves the maximum where it is but slows EM many times over.
    """
    (starts, items, answers), n_units = cells, len(bearing)
    counted = np.zeros((bearing.shape[1], len(weights)), np.uint64)
    for lane in range(len(weights)):
        in_leaf[ONE] += weights[lane]
        for cell in range(starts[first + lane], starts[first + lane + 1]):
            for word in range(len(counted)):
                counted[word, lane] |= bearing[unit_of[items[cell]], word]
    for leaf in range(1, len(in_leaf)):
        if not 2 * n_units < leaf <= 3 * n_units:
            word, bit = unit_of_leaf[leaf] // 64, np.uint64(1) << np.uint64(unit_of_leaf[leaf] % 64)
            total = 0.0
            for lane in range(len(weights)):
                total += weights[lane] * posterior[leaf, lane] if counted[word, lane] & bit else 0.0
            in_leaf[leaf] += total
    for lane in range(len(weights)):
        for cell in range(starts[first + lane], starts[first + lane + 1]):
            leaf = 1 + unit_of[items[cell]]
            lacking = posterior[leaf + n_units, lane] + posterior[leaf + 2 * n_units, lane]
            for kind in range(answers.shape[1]):
                answer = answers[cell, kind]
                if answer >= 0:
                    column = kind * len(unit_of) + items[cell]
                    by_answer[column, answer, 0] += weights[lane] * lacking
                    by_answer[column, answer, 1] += weights[lane] * posterior[leaf, lane]


@kernel(fastmath=VECTORIZE)
def add_leaves(
    posterior: np.ndarray, shares: np.ndarray, leaves: np.ndarray, out: np.ndarray
) -> None:
    """Add one level's posteriors of some leaves, times the level's own, to `out[lane]`."""
    for lane in range(len(out)):
        for column in range(len(leaves)):
            out[lane, column] += shares[lane] * posterior[leaves[column], lane]


@kernel
def best_states(
    operations: np.ndarray,
    n_units: int,
    log_inputs: np.ndarray,
    cells: tuple[np.ndarray, np.ndarray, np.ndarray],
    rows: np.ndarray,
    blends: np.ndarray,
    unit_of: np.ndarray,
    log_factors: np.ndarray,
    values: np.ndarray,
    states: np.ndarray,
    logs: np.ndarray,
) -> None:
    """For each row, the state that is best in a blend of the levels' log probabilities.

    It goes to the bits of `states`, and its log probability with the row, by level, to `logs`.
    """
    (starts, items, answers), (n_levels, n_inputs) = cells, log_inputs.shape
    choices, pending = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    evidence = np.empty(n_inputs)
    for task in range(len(rows)):
        evidence.fill(0.0)
        for cell in range(starts[rows[task]], starts[rows[task] + 1]):
            for kind in range(answers.shape[1]):
                answer = answers[cell, kind]
                if answer >= 0:
                    column, leaf = kind * len(unit_of) + items[cell], 1 + unit_of[items[cell]]
                    evidence[leaf] += log_factors[column, answer, 1]
                    evidence[leaf + n_units] += log_factors[column, answer, 0]
                    evidence[leaf + 2 * n_units] += log_factors[column, answer, 0]
        for node in range(n_inputs):
            values[node] = evidence[node] - (_TIE if 0 < node <= n_units else 0.0)
        for level in range(n_levels):
            for node in range(n_inputs):
                values[node] += blends[task, level] * log_inputs[level, node]
        for step in range(len(operations)):
            out, kind = operations[step, 0], operations[step, 3]
            value = values[operations[step, 1]] + values[operations[step, 2]]
            better = kind != ADD or value > values[out]
            values[out] = value if better else values[out]
            choices[out] = step if better else choices[out]
        pending[0], n_pending = len(values) - 1, 1
        while n_pending:
            n_pending -= 1
            node = pending[n_pending]
            if node >= n_inputs:
                pending[n_pending] = operations[choices[node], 1]
                pending[n_pending + 1] = operations[choices[node], 2]
                n_pending += 2
            elif node != ONE:
                for level in range(n_levels):
                    logs[task, level] += log_inputs[level, node] + evidence[node]
                if node <= n_units:
                    states[task, (node - 1) // 8] |= 128 >> (node - 1) % 8
