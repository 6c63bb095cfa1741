"""The E-step that every model shares.

A row's joint probability with each state is a product of one factor per answer. Rows share
stretches of answers, so the partial products are tabulated once, as the nodes of a tree:

- node `2 q + a` is the likelihood of answer `a` to item `q`, in each state;
- node `2 Q` is the prior;
- every later node is an earlier one, its `parent`, times the node of one answer, its `leaf`.

A row then multiplies one node for each group of items, and adds its posterior to the counts of
those nodes. Counts flow back down the tree to the single answers. A missing cell has no factor,
and no table has a line for each row.
"""

import math
from typing import NamedTuple

import numpy as np

from xr_tsgap._jit import QUICK_TO_COMPILE, inner, kernel
from xr_tsgap.ks.core.lanes import LANES, all_of, load, store, sum_of
from xr_tsgap.ks.core.likelihood import m_step

VECTORIZE = {"reassoc", "contract"}  # Sums may be reordered; infinities keep their meaning.
CACHED_CELLS, MOST_TABLE_CELLS = 2**19, 2**21
UNDERFLOW = 1e-200


class Tree(NamedTuple):
    """The nodes, and for row `r` its nodes `factors[starts[r]:starts[r + 1]]`."""

    parent: np.ndarray
    leaf: np.ndarray
    starts: np.ndarray
    factors: np.ndarray
    n_answers: int


def grow_tree(answers: np.ndarray, n_states: int) -> Tree:
    """The tree of the stretches of answers that occur."""
    n_rows, n_items = answers.shape
    n_answers = int(np.count_nonzero(answers >= 0))
    size = _group_size(n_rows, n_items, n_states, n_answers / max(1, answers.size))
    n_groups = -(-n_items // size)
    most_nodes = 2 * n_items + 1 + min(n_answers, n_groups * 3**size)
    parent, leaf = np.zeros((2, most_nodes), np.uint32)  # Unsigned positions need no test.
    children = np.zeros((most_nodes, 2 * size), np.int32)
    starts = np.zeros(n_rows + 1, np.int64)
    factors = np.empty(min(n_rows * n_groups, n_rows + n_answers), np.uint32)
    n_nodes = _grow(answers, size, parent, leaf, children, starts, factors)
    return Tree(parent[:n_nodes], leaf[:n_nodes], starts, factors[: starts[-1]], n_answers)


def _group_size(n_rows: int, n_items: int, n_states: int, answered: float) -> int:
    """Larger groups mean fewer factors in a row but more nodes; take the least total work."""
    branches = 2 if answered == 1 else 3
    # Where the single answers alone overflow the cache, more nodes cost little and save factors.
    most_cells = min(max(8 * n_items * n_states, CACHED_CELLS), MOST_TABLE_CELLS)
    best, least = 1, math.inf
    for size in range(1, min(n_items, 10) + 1):
        n_groups = -(-n_items // size)
        n_nodes = n_groups * min(branches**size * (4 - branches), n_rows * size)
        if size > 1 and n_nodes * n_states > most_cells:
            break
        work = n_rows * n_groups * (1 - (1 - answered) ** size) + 3 * n_nodes
        if work < least:
            best, least = size, work
        elif work > 1.5 * least:
            break
    return best


@kernel(**QUICK_TO_COMPILE)
def _grow(
    answers: np.ndarray,
    size: int,
    parent: np.ndarray,
    leaf: np.ndarray,
    children: np.ndarray,
    starts: np.ndarray,
    factors: np.ndarray,
) -> int:
    n_rows, n_items = answers.shape
    n_nodes, n_factors = 2 * n_items + 1, 0
    for r in range(n_rows):
        node, place = 2 * n_items, 0  # The first group grows from the prior.
        for q in range(n_items):
            answer = answers[r, q]
            if answer >= 0 and node < 0:
                node = 2 * q + answer
            elif answer >= 0:
                branch = 2 * place + answer
                if children[node, branch] == 0:
                    children[node, branch] = n_nodes
                    parent[n_nodes], leaf[n_nodes] = node, 2 * q + answer
                    n_nodes += 1
                node = children[node, branch]
            place += 1
            if place == size or q == n_items - 1:
                if node >= 0:
                    factors[n_factors] = node
                    n_factors += 1
                node, place = -1, 0
        starts[r + 1] = n_factors
    return n_nodes


@kernel(fastmath=VECTORIZE, inline="always")
def tabulate(
    parent: np.ndarray,
    leaf: np.ndarray,
    mastered: np.ndarray,
    slots: np.ndarray,
    x: np.ndarray,
    prior: np.ndarray,
    table: np.ndarray,
) -> None:
    """Fill `table[node, state]`. `x[slots]` is every beta, then every eta.

    The prior's padding stays 0, and every row has the prior as a factor.
    """
    n_items, width = mastered.shape
    for q in range(n_items):
        beta, eta = x[slots[q]], x[slots[n_items + q]]
        for k in range(0, width, LANES):
            known = load(mastered, q, k)
            unknown = all_of(1.0) - known
            store(table, 2 * q, k, known * all_of(beta) + unknown * all_of(1 - eta))
            store(table, 2 * q + 1, k, known * all_of(1 - beta) + unknown * all_of(eta))
    for k in range(len(prior)):
        table[2 * n_items, k] = prior[k]
    for node in range(2 * n_items + 1, len(parent)):
        left, right = parent[node], leaf[node]
        for k in range(0, width, LANES):
            store(table, node, k, load(table, left, k) * load(table, right, k))


@kernel(fastmath=VECTORIZE)
def _without_own_share(posterior: np.ndarray, per_count: np.ndarray) -> float:
    """Turn a posterior into the one that it would be if it were taken out of the states' counts.

    That is `p / (z + p / count)`. The `z` that makes it sum to one is returned: it is the share of
    the row's probability that the other rows account for.
    """
    z = 1.0
    for _ in range(20):
        total = slope = 0.0
        for k in range(posterior.size):
            inverse = 1 / (z + posterior[k] * per_count[k])
            total += posterior[k] * inverse
            slope += posterior[k] * inverse * inverse
        if abs(total - 1) < 1e-6:
            break
        z = max(z + total * (total - 1) / slope, z / 100)  # Newton's step on 1 / total.
    for k in range(posterior.size):
        posterior[k] /= (z + posterior[k] * per_count[k]) * total
    return z


@kernel
def fill_without_own_share(posteriors: np.ndarray, per_count: np.ndarray, out: np.ndarray) -> None:
    for r in range(out.size):
        out[r] = _without_own_share(posteriors[r].copy(), per_count)


@inner
def _weigh(
    starts: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    prior_node: int,
    table: np.ndarray,
    distances: np.ndarray | None,
    scratch: np.ndarray,
    counts: np.ndarray,
    posterior: np.ndarray,
    logs: np.ndarray,
    own: float | None,
    answers: np.ndarray | None,
    log_table: np.ndarray | None,
) -> float:
    """Weigh the states for each row, and return the log likelihood.

    With `distances[node, state]`, only the states nearest to a row get weight. Each row either
    adds to `counts[node, state]`, or fills its line of `posterior` and its log probability in
    `logs`. An array without rows is not in use. With `own`, one person's part in
    the prior, a row is weighed against the prior without its own share.

    A row that underflows needs the `answers` and the logs of the table's first nodes. Without them
    it ends the call with NaN. numba compiles nothing for an argument that is None.
    """
    n_states = table.shape[1]
    joint, distance = scratch[0], scratch[1]
    log_likelihood, of_singles = 0.0, 1.0
    for r in range(len(weights)):
        first, last = starts[r], starts[r + 1]
        totals = all_of(0.0)
        for k in range(0, n_states, LANES):
            product = load(table, factors[np.uintp(first)], k)
            for f in range(np.uintp(first + 1), np.uintp(last)):
                product *= load(table, factors[f], k)
            store(scratch, 0, k, product)
            totals += product
        total, shift = sum_of(totals), 0.0

        nearest = math.inf
        if distances is not None:
            for k in range(n_states):
                distance[k] = 0.0
            for f in range(first, last):
                node = factors[f]
                for k in range(n_states):
                    distance[k] += distances[node, k]
            for k in range(n_states):
                nearest = distance[k] if distance[k] < nearest else nearest
            total = 0.0
            for k in range(n_states):
                joint[k] = joint[k] if distance[k] == nearest else 0.0
                total += joint[k]

        if total < UNDERFLOW:  # Start again in logarithms.
            if answers is None or log_table is None:
                return math.nan
            total, shift = 0.0, -math.inf
            for k in range(n_states):
                joint[k] = log_table[prior_node, k]
            for q in range(answers.shape[1]):
                if answers[r, q] >= 0:
                    single = np.uintp(2 * q + answers[r, q])
                    for k in range(n_states):
                        joint[k] += log_table[single, k]
            for k in range(n_states):
                if distances is not None and distance[k] > nearest:
                    joint[k] = -math.inf
                shift = joint[k] if joint[k] > shift else shift
            for k in range(n_states):
                joint[k] = math.exp(joint[k] - shift)  # NaN throughout if the row is impossible.
                total += joint[k]

        # Rows of one person share a logarithm, which would be a tenth of their time.
        if weights[r] == 1 and shift == 0 and total * of_singles > UNDERFLOW and not len(posterior):
            log_probability, of_singles = 0.0, total * of_singles
        else:
            log_probability = shift + math.log(total) if total > 0 else -math.inf
            log_likelihood += weights[r] * log_probability
        if of_singles < 1e-100:
            log_likelihood, of_singles = log_likelihood + math.log(of_singles), 1.0
        if len(posterior):
            scale = 1 / total
            for k in range(posterior.shape[1]):
                posterior[r, k] = scale * joint[k]
            logs[r] = log_probability
        else:
            if own is not None:
                for k in range(n_states):
                    joint[k] /= total
                    distance[k] = own / table[prior_node, k] if joint[k] > 0 else 0.0
                _without_own_share(joint, distance)
                total = 1.0
            scales = all_of(weights[r] / total)
            for f in range(np.uintp(first), np.uintp(last)):
                node = factors[f]
                for k in range(0, n_states, LANES):
                    store(counts, node, k, load(counts, node, k) + scales * load(scratch, 0, k))
    return log_likelihood + math.log(of_singles)


@kernel(fastmath=VECTORIZE, inline="always")
def tally(
    parent: np.ndarray,
    leaf: np.ndarray,
    mastered: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    statistics: np.ndarray,
    in_state: np.ndarray,
) -> None:
    """Pass `counts` down the tree, and add each rate's expected errors and opportunities.

    `in_state` takes the people in each state. The counts are left at zero for the next step.
    """
    n_items, width = mastered.shape
    zero = all_of(0.0)
    for node in range(len(parent) - 1, 2 * n_items, -1):
        left, right = parent[node], leaf[node]
        for k in range(0, width, LANES):
            count = load(counts, node, k)
            store(counts, node, k, zero)
            store(counts, left, k, load(counts, left, k) + count)
            store(counts, right, k, load(counts, right, k) + count)
    for k in range(len(in_state)):
        in_state[k], counts[2 * n_items, k] = counts[2 * n_items, k], 0.0
    for q in range(n_items):
        slips = guesses = masters = others = zero
        for k in range(0, width, LANES):
            wrong, correct = load(counts, 2 * q, k), load(counts, 2 * q + 1, k)
            known = load(mastered, q, k)
            unknown = all_of(1.0) - known
            store(counts, 2 * q, k, zero)
            store(counts, 2 * q + 1, k, zero)
            slips += known * wrong
            masters += known * (wrong + correct)
            guesses += unknown * correct
            others += unknown * (wrong + correct)
        statistics[0, slots[q]] += sum_of(slips)
        statistics[1, slots[q]] += sum_of(masters)
        statistics[0, slots[n_items + q]] += sum_of(guesses)
        statistics[1, slots[n_items + q]] += sum_of(others)


weigh = kernel(_weigh, fastmath=VECTORIZE)


# It compiles soonest with the short stages inlined by numba, and the long one called.
@kernel(fastmath=VECTORIZE, **QUICK_TO_COMPILE)
def iterate(
    parent: np.ndarray,
    leaf: np.ndarray,
    mastered: np.ndarray,
    slots: np.ndarray,
    starts: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    prior_node: int,
    table: np.ndarray,
    distances: np.ndarray | None,
    scratch: np.ndarray,
    n_rates: int,
    total: float,
    lower: np.ndarray,
    upper: np.ndarray,
    counts: np.ndarray,
    posterior: np.ndarray,
    logs: np.ndarray,
    tol: float,
    work: np.ndarray,
) -> tuple[int, float]:
    """EM steps for a prior of masses. Calls from Python would be half of a small step.

    `work` has the rows `x`, its successor, hits and trials, and the successor is evaluated first.
    Each step puts its log likelihood in `logs`, until that is full or a step is within `tol`.
    Returns their number and the last residual, which is NaN if a row underflows.

    With a `posterior` it takes no step, but fills that and each row's log probability in `logs`,
    and returns 0 and the log likelihood. So a small fit compiles the stages just once.
    """
    x, successor, statistics = work[0], work[1], work[2:]
    n_steps, residual = 0, math.inf
    while n_steps < len(logs) and residual > tol:
        for i in range(len(x)):
            work[0, i], work[2, i], work[3, i] = work[1, i], 0.0, 0.0 if i < n_rates else total
        tabulate(parent, leaf, mastered, slots, x, x[n_rates:], table)
        value = _weigh(
            starts, factors, weights, prior_node, table, distances, scratch,
            counts, posterior, logs, None, None, None,
        )  # fmt: skip
        if value != value or len(posterior):
            return 0, value
        tally(parent, leaf, mastered, slots, counts, statistics, statistics[0, n_rates:])
        logs[n_steps], residual = value, m_step(statistics, total, lower, upper, successor)
        n_steps += 1
    return n_steps, residual
