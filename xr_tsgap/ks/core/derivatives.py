"""Scores and observed information, for Newton steps, standard errors and identifiability.

A row has probability `f`, a mixture over the states, and adds `(f'/f)(f'/f)^T - f''/f` to the
information. State masses are treated as unconstrained here: the callers account for their sum.
"""

from collections.abc import Callable

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.ks.core.estep import VECTORIZE
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.specification import Specification


class _Columns:
    """What the derivatives for the `chosen` parameters need, whatever the rows."""

    def __init__(
        self, likelihood: Likelihood, x: np.ndarray, chosen: np.ndarray, every_state: bool
    ):
        spec, self.patterns = likelihood.spec, likelihood.patterns
        self.n_errors, tail = len(spec.slots), slice(spec.n_rates, None)
        some = np.flatnonzero(chosen[tail])
        # Free masses that are not chosen are negligible, unless the caller says otherwise.
        self.states = some if spec.has_free_masses and not every_state else slice(None)
        self.linked = some if spec.has_free_masses and every_state else slice(None)
        self.mastered = np.ascontiguousarray(spec.mastered[:, self.states])
        self.link = np.empty((self.mastered.shape[1], 0))
        if some.size or spec.has_free_masses:
            self.link = spec.prior.log_slopes(x[tail])[..., some]
        self.slopes = _log_answer_slopes(spec, x)
        self.pool = spec.slots == np.flatnonzero(chosen[: spec.n_rates])[:, None]

    def terms(self, rows: slice, posterior: np.ndarray, implies: np.ndarray) -> list[np.ndarray]:
        """The scores before equal rates are pooled; with `implies`, also the sums of `f''/f`."""
        posterior = np.ascontiguousarray(posterior[:, self.states])
        (n_rows, n_states), n_items = posterior.shape, len(self.mastered)
        scores = np.zeros((n_rows, self.n_errors + self.link.shape[-1]))
        size = self.n_errors * bool(implies.size)
        second = np.zeros((size, size)), np.zeros((size, n_states))
        scratch = np.empty(n_states), np.empty(n_items), np.empty(n_items, np.int64)
        block = self.patterns.answers[rows], self.patterns.weights[rows], posterior
        _error_terms(
            *block, self.mastered, implies, self.slopes, size > 0, *scratch, scores, *second
        )
        scores[:, self.n_errors :] = _to_prior(posterior[:, self.linked], self.link)
        return [scores, *second, block[1] @ posterior]


def row_scores(
    likelihood: Likelihood, x: np.ndarray, chosen: np.ndarray
) -> Callable[[slice, np.ndarray], np.ndarray]:
    """A function from rows and their posteriors to their scores for the `chosen` parameters."""
    columns = _Columns(likelihood, x, chosen, every_state=True)
    slots, members = np.nonzero(columns.pool)
    firsts = np.flatnonzero(np.diff(slots, prepend=-1))

    def scores_of(rows: slice, posterior: np.ndarray) -> np.ndarray:
        scores = columns.terms(rows, posterior, np.empty((0, 0), bool))[0]
        rates = scores[:, members]
        rates = rates if len(firsts) == len(members) else np.add.reduceat(rates, firsts, axis=1)
        return np.concatenate([rates, scores[:, columns.n_errors :]], axis=1)

    return scores_of


def observed_information(
    likelihood: Likelihood, x: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minus the Hessian for the `chosen` free parameters, and their sums of squared scores.

    Free masses that are not chosen must be negligible.
    """
    spec, columns = likelihood.spec, _Columns(likelihood, x, chosen, every_state=False)
    n_errors, tail, link = columns.n_errors, slice(spec.n_rates, None), columns.link
    # Where one item implies another, the pair needs no sum over the states.
    implies = columns.mastered @ (1 - columns.mastered).T == 0

    def block_sums(rows: slice, posterior: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
        scores, *others = columns.terms(rows, posterior, implies)
        scores *= np.sqrt(likelihood.patterns.weights[rows])[:, None]
        return [scores.T @ scores, *others]

    blocks = likelihood.map_posteriors(x, block_sums)
    products, by_error, by_state, in_state = sums = next(blocks)
    for parts in blocks:
        for total, part in zip(sums, parts, strict=True):
            total += part

    pool = columns.pool.astype(float)
    squares = products.diagonal()
    squares = np.concatenate([pool @ squares[:n_errors], squares[n_errors:]])
    errors, mixed = products[:n_errors, :n_errors], products[:n_errors, n_errors:]
    prior = products[n_errors:, n_errors:]
    errors -= by_error + by_error.T
    mixed -= _to_prior(by_state, link)
    if (second := spec.prior.curvature(x[tail], in_state)) is not None:
        prior -= second[chosen[tail]][:, chosen[tail]]

    n = len(pool)
    information = np.empty((len(squares), len(squares)))
    information[:n, :n], information[n:, n:] = pool @ errors @ pool.T, prior
    information[:n, n:] = pool @ mixed
    information[n:, :n] = information[:n, n:].T
    return information, squares


def _to_prior(by_state: np.ndarray, link: np.ndarray) -> np.ndarray:
    return by_state * link if link.ndim == 1 else by_state @ link


def _log_answer_slopes(spec: Specification, x: np.ndarray) -> np.ndarray:
    """Answer by error rate, the slope of the answer's log probability."""
    n_items = len(spec.mastered)
    errors = np.where(spec.free, x, 0.5)[spec.slots]  # A fixed zero has no finite slope.
    slopes = np.array([1 / errors, 1 / (errors - 1)])
    slopes[:, n_items:] = slopes[::-1, n_items:]
    return slopes


@kernel(fastmath=VECTORIZE)
def _error_terms(
    answers: np.ndarray,
    weights: np.ndarray,
    posterior: np.ndarray,
    mastered: np.ndarray,
    implies: np.ndarray,
    slopes: np.ndarray,
    second_order: bool,
    share: np.ndarray,
    mastery: np.ndarray,
    seen: np.ndarray,
    scores: np.ndarray,
    by_error: np.ndarray,
    by_state: np.ndarray,
) -> None:
    """Fill the scores of the error rates, and add up `f''/f` for error pairs and error by state."""
    n_items, n_states = mastered.shape
    for r in range(len(weights)):
        n_seen = 0
        for q in range(n_items):
            if answers[r, q] < 0:
                continue
            known = unknown = 0.0
            for k in range(n_states):
                share[k] = posterior[r, k] * mastered[q, k]
                known += share[k]
                unknown += posterior[r, k] - share[k]
            slip, guess = slopes[answers[r, q], q], slopes[answers[r, q], n_items + q]
            scores[r, q], scores[r, n_items + q] = slip * known, guess * unknown
            if not second_order:
                continue
            slip, guess = weights[r] * slip, weights[r] * guess
            for k in range(n_states):
                by_state[q, k] += slip * share[k]
                by_state[n_items + q, k] += guess * (posterior[r, k] - share[k])
            for earlier in range(n_seen):
                p = seen[earlier]
                if implies[q, p] or implies[p, q]:
                    both = known if implies[q, p] else mastery[p]
                else:
                    both = 0.0
                    for k in range(n_states):
                        both += share[k] * mastered[p, k]
                p_slip, p_guess = slopes[answers[r, p], p], slopes[answers[r, p], n_items + p]
                only_p = mastery[p] - both
                by_error[q, p] += slip * p_slip * both
                by_error[q, n_items + p] += slip * p_guess * (known - both)
                by_error[n_items + q, p] += guess * p_slip * only_p
                by_error[n_items + q, n_items + p] += guess * p_guess * (unknown - only_p)
            seen[n_seen], mastery[q] = q, known
            n_seen += 1
