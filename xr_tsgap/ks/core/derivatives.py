"""Scores and observed information, for Newton steps, standard errors and identifiability.

A row has probability `f`, a mixture over the states, and adds `(f'/f)(f'/f)^T - f''/f` to the
information. State masses are treated as unconstrained here: the callers account for their sum.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from xr_tsgap._jit import QUICK_TO_COMPILE, kernel
from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.estep import VECTORIZE
from xr_tsgap.ks.core.lanes import LANES, padded_zeros, padded_zeros_and_more
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.patterns import sum_of_parts


class _Columns:
    """What the derivatives for the `chosen` parameters need, whatever the rows.

    Column 0 collects the rates that are not chosen. The chosen ones follow, then the prior's.
    """

    def __init__(
        self, likelihood: Likelihood, x: np.ndarray, chosen: np.ndarray, every_state: bool
    ):
        spec, self.patterns = likelihood.spec, likelihood.patterns
        # Unsigned positions spare the kernels a test for each use.
        rates, (some,) = chosen[: spec.n_rates], chosen[spec.n_rates :].nonzero()
        self.n_errors = 1 + int(np.count_nonzero(rates))
        self.column_of = (rates.cumsum(dtype=np.uintp) * rates)[spec.slots]
        errors = np.where(self.column_of, x[spec.slots], 0.5)  # A fixed zero has no slope.
        # Answer by rate, the slope of the answer's log probability.
        self.slopes = 1 / (errors - _is_no_error(len(spec.mastered)))
        # Free masses that are not chosen are negligible, unless the caller says otherwise.
        is_cut = spec.has_free_masses and not every_state
        self.states = some if is_cut else np.arange(spec.mastered.shape[1])
        # Rate by state, 1 where the rate applies.
        self.applies = padded_zeros(len(spec.slots), len(self.states))
        self.applies[:, : len(self.states)] = spec.applies.take(self.states, axis=1)
        self.padded_states = np.zeros(self.applies.shape[1], np.intp)
        self.padded_states[: len(self.states)] = self.states
        self.some, self.is_cut = some, is_cut
        if some.size or spec.has_free_masses:
            self.link = spec.prior.log_slopes(x[spec.n_rates :]).take(some, axis=-1)
        else:
            self.link = np.empty((len(self.states), 0))

    def scores(
        self, rows: slice, posterior: np.ndarray, roots: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Times `roots`: the scores, the posteriors of the states in use, and those by rate."""
        # One allocation, which the C library then keeps. Fresh pages would be a third of the time.
        n_rows, n_columns = len(roots), self.n_errors + self.link.shape[-1]
        shares, scores = padded_zeros_and_more(n_rows, len(self.states), n_rows * n_columns)
        scores = scores.reshape(n_rows, n_columns)
        posterior.take(self.padded_states, 1, shares, "clip")  # No rate applies to the padding.
        shares *= roots[:, None]
        in_use = shares[:, : len(self.states)]
        by_rate = shares.dot(self.applies.T)
        _first_order(self.patterns.answers[rows], by_rate, self.slopes, self.column_of, scores)
        if self.link.ndim == 2:
            scores[:, self.n_errors :] = in_use @ self.link
        else:
            in_use = in_use if self.is_cut else in_use.take(self.some, axis=1)
            np.multiply(in_use, self.link, out=scores[:, self.n_errors :])
        return scores, shares, by_rate


@lru_cache(8)
def _is_no_error(n_items: int) -> np.ndarray:
    """Answer by rate: a right answer is no slip, and a wrong one is no guess."""
    return np.array([[0.0, 1.0], [1.0, 0.0]]).repeat(n_items, axis=1)


def row_scores(
    likelihood: Likelihood, x: np.ndarray, chosen: np.ndarray
) -> Callable[[slice, np.ndarray], np.ndarray]:
    """A function from rows and their posteriors to their scores for the `chosen` parameters."""
    columns = _Columns(likelihood, x, chosen, every_state=True)
    return lambda rows, own: columns.scores(rows, own, np.ones(len(own)))[0][:, 1:]


def observed_information(
    likelihood: Likelihood, x: np.ndarray, chosen: np.ndarray
) -> tuple[Arrow, np.ndarray]:
    """Minus the Hessian for the `chosen` free parameters, and their sums of squared scores.

    Free masses that are not chosen must be negligible.
    """
    spec, columns = likelihood.spec, _Columns(likelihood, x, chosen, every_state=False)
    n, tail, link = columns.n_errors, slice(spec.n_rates, None), columns.link
    n_items = len(spec.mastered)
    # Where one item implies another, the pair needs no sum over the states.
    mastered, unmastered = columns.applies[:n_items], columns.applies[n_items:]
    implies = mastered.dot(unmastered.T) == 0
    model = mastered, implies, columns.slopes, columns.column_of

    def block_sums(rows: slice, posterior: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
        weights = likelihood.patterns.weights[rows]
        roots, answers = np.sqrt(weights), likelihood.patterns.answers[rows]
        scores, shares, by_rate = columns.scores(rows, posterior, roots)
        by_error, by_state = np.zeros((n, n)), np.zeros((n, len(columns.states)))
        by_answer = padded_zeros(2 * n_items + 1, len(columns.states))
        by_pair = np.zeros((3, 2 * n_items + 1, -(-2 * n_items // LANES) * LANES))
        others = np.empty((n_items, n_items + 1), np.uint32)
        _second_order(
            answers, roots, shares, by_rate, *model, others, by_answer, by_pair, by_error, by_state
        )
        in_state = [] if spec.prior.are_masses else [weights @ posterior]
        return [scores.T.dot(scores), by_error, by_state, *in_state]

    blocks = likelihood.map_posteriors(x, block_sums)
    information, by_error, by_state, *in_state = sum_of_parts(blocks)
    squares = information.diagonal()[1:].copy()
    information[:n, :n] -= by_error + by_error.T
    information[:n, n:] -= by_state * link if link.ndim == 1 else by_state @ link
    information[n:, :n] = information[:n, n:].T
    if in_state and (second := spec.prior.curvature(x[tail], *in_state)) is not None:
        information[n:, n:] -= second[chosen[tail]][:, chosen[tail]]
    return Arrow(np.ascontiguousarray(information[1:, 1:])), squares


@kernel(**QUICK_TO_COMPILE)
def _first_order(
    answers: np.ndarray,
    by_rate: np.ndarray,
    slopes: np.ndarray,
    column_of: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add each answer's slopes, times the chance that its rates apply, to their columns."""
    n_rows, n_items = answers.shape
    for r in range(n_rows):
        for q in range(n_items):
            answer, other = answers[r, q], n_items + q
            if answer >= 0:
                scores[r, column_of[q]] += slopes[answer, q] * by_rate[r, q]
                scores[r, column_of[other]] += slopes[answer, other] * by_rate[r, other]


@kernel(fastmath=VECTORIZE, **QUICK_TO_COMPILE)
def _second_order(
    answers: np.ndarray,
    roots: np.ndarray,
    shares: np.ndarray,
    by_rate: np.ndarray,
    mastered: np.ndarray,
    implies: np.ndarray,
    slopes: np.ndarray,
    column_of: np.ndarray,
    others: np.ndarray,
    by_answer: np.ndarray,
    by_pair: np.ndarray,
    by_error: np.ndarray,
    by_state: np.ndarray,
) -> None:
    """Add up `f''/f` for rate by rate, and for rate by state.

    Answer `a` to item `q` has the number `2 q + a`. For each two of those, `by_pair` sums the
    people who master the first item, who do not, and who master both.
    """
    n_items, width = mastered.shape
    share, gave = by_answer[2 * n_items], by_pair[0, 2 * n_items]
    for q in range(n_items):  # The earlier items that are unrelated to it, and last their number.
        count = 0
        for p in range(q):
            others[q, count] = p
            count += not (implies[q, p] | implies[p, q])
        others[q, n_items] = count
    for r in range(len(roots)):
        for q in range(n_items):
            gave[2 * q], gave[2 * q + 1] = answers[r, q] == 0, answers[r, q] == 1
        for q in range(n_items):
            if answers[r, q] < 0:
                continue
            root, own = roots[r], np.uintp(2 * q + answers[r, q])
            known, unknown = root * by_rate[r, q], root * by_rate[r, n_items + q]
            for j in range(len(gave)):
                by_pair[0, own, j] += known * gave[j]
                by_pair[1, own, j] += unknown * gave[j]
            for k in range(width):
                share[k] = root * shares[r, k] * mastered[q, k]
                by_answer[own, k] += root * shares[r, k]
            for place in range(others[q, n_items]):
                p = others[q, place]
                if answers[r, p] >= 0:
                    both = 0.0
                    for k in range(width):
                        both += share[k] * mastered[p, k]
                    by_pair[2, own, np.uintp(2 * p + answers[r, p])] += both
    for i in range(2 * n_items):
        q = i >> 1
        slip, guess = slopes[i & 1, q], slopes[i & 1, n_items + q]
        beta, eta = column_of[q], column_of[n_items + q]
        for j in range(2 * q):
            p, known, unknown, p_known = (
                j >> 1,
                by_pair[0, i, j],
                by_pair[1, i, j],
                by_pair[0, j, i],
            )
            p_slip, p_guess = slopes[j & 1, p], slopes[j & 1, n_items + p]
            both = known if implies[q, p] else p_known if implies[p, q] else by_pair[2, i, j]
            by_error[beta, column_of[p]] += slip * p_slip * both
            by_error[beta, column_of[n_items + p]] += slip * p_guess * (known - both)
            by_error[eta, column_of[p]] += guess * p_slip * (p_known - both)
            by_error[eta, column_of[n_items + p]] += guess * p_guess * (unknown - (p_known - both))
    for rate in range(2 * n_items):
        q, is_eta = rate % n_items, rate // n_items
        for k in range(by_state.shape[1]):
            total = (
                slopes[0, rate] * by_answer[2 * q, k] + slopes[1, rate] * by_answer[2 * q + 1, k]
            )
            by_state[column_of[rate], k] += abs(mastered[q, k] - is_eta) * total
