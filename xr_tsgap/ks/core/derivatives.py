"""Scores and observed information, for Newton steps, standard errors and identifiability.

A row has probability `f`, a mixture over the states, and adds `(f'/f)(f'/f)^T - f''/f` to the
information. State masses are treated as unconstrained here: the callers account for their sum.
"""

from collections.abc import Callable

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap.ks.core.estep import VECTORIZE, padded_zeros
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.patterns import sum_of_parts

FIRST_ORDER = np.empty((0, 0), bool)


class _Columns:
    """What the derivatives for the `chosen` parameters need, whatever the rows.

    Column 0 collects the rates that are not chosen. The chosen ones follow, then the prior's.
    """

    def __init__(
        self, likelihood: Likelihood, x: np.ndarray, chosen: np.ndarray, every_state: bool
    ):
        spec, self.patterns = likelihood.spec, likelihood.patterns
        rates, (some,) = chosen[: spec.n_rates], chosen[spec.n_rates :].nonzero()
        self.n_errors = 1 + np.count_nonzero(rates)
        self.column_of = (rates.cumsum() * rates)[spec.slots]
        self.errors = np.where(self.column_of, x[spec.slots], 0.5)  # A fixed zero has no slope.
        # Free masses that are not chosen are negligible, unless the caller says otherwise.
        is_cut = spec.has_free_masses and not every_state
        self.states = some if is_cut else np.arange(spec.mastered.shape[1])
        self.mastered = spec.mastered.take(self.states, axis=1)
        self.link = np.empty((len(self.states), 0))
        if some.size or spec.has_free_masses:
            self.link = spec.prior.log_slopes(x[spec.n_rates :]).take(some, axis=-1)
        self.masses = (some, self.link) if self.link.ndim == 1 else (some[:0], np.empty(0))

    def terms(
        self, rows: slice, posterior: np.ndarray, roots: np.ndarray, implies: np.ndarray
    ) -> list[np.ndarray]:
        """The scores times `roots`; with `implies`, also the weighted sums of `f''/f`."""
        n_items, n_states = self.mastered.shape
        scores = np.zeros((len(roots), self.n_errors + self.link.shape[-1]))
        size = self.n_errors * bool(implies.size)
        by_error, by_state = np.zeros((size, size)), padded_zeros(size, n_states)
        known = np.zeros((n_items, by_state.shape[1]), np.uint8)  # Bytes stay in the first cache.
        known[:, :n_states] = self.mastered
        model = self.states, known, implies, self.errors, self.column_of, *self.masses
        scratch = padded_zeros(2, n_states), np.empty((3, n_items)), np.empty(n_items, np.int64)
        block = self.patterns.answers[rows], roots, posterior
        _terms(*block, *model, *scratch, scores, by_error, by_state)
        if self.link.ndim == 2:
            scores[:, self.n_errors :] = posterior @ self.link * roots[:, None]
        return [scores, by_error, by_state[:, :n_states]]


def row_scores(
    likelihood: Likelihood, x: np.ndarray, chosen: np.ndarray
) -> Callable[[slice, np.ndarray], np.ndarray]:
    """A function from rows and their posteriors to their scores for the `chosen` parameters."""
    columns = _Columns(likelihood, x, chosen, every_state=True)
    return lambda rows, own: columns.terms(rows, own, np.ones(len(own)), FIRST_ORDER)[0][:, 1:]


def observed_information(
    likelihood: Likelihood, x: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minus the Hessian for the `chosen` free parameters, and their sums of squared scores.

    Free masses that are not chosen must be negligible.
    """
    spec, columns = likelihood.spec, _Columns(likelihood, x, chosen, every_state=False)
    n, tail, link = columns.n_errors, slice(spec.n_rates, None), columns.link
    # Where one item implies another, the pair needs no sum over the states.
    implies = columns.mastered @ (1 - columns.mastered).T == 0

    def block_sums(rows: slice, posterior: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
        weights = likelihood.patterns.weights[rows]
        scores, *second = columns.terms(rows, posterior, np.sqrt(weights), implies)
        in_state = [] if spec.prior.are_masses else [weights @ posterior]
        return [scores.T @ scores, *second, *in_state]

    blocks = likelihood.map_posteriors(x, block_sums)
    information, by_error, by_state, *in_state = sum_of_parts(blocks)
    squares = information.diagonal()[1:].copy()
    information[:n, :n] -= by_error + by_error.T
    information[:n, n:] -= by_state * link if link.ndim == 1 else by_state @ link
    information[n:, :n] = information[:n, n:].T
    if in_state and (second := spec.prior.curvature(x[tail], *in_state)) is not None:
        information[n:, n:] -= second[chosen[tail]][:, chosen[tail]]
    return information[1:, 1:], squares


@kernel(fastmath=VECTORIZE)
def _terms(
    answers: np.ndarray,
    roots: np.ndarray,
    posterior: np.ndarray,
    states: np.ndarray,
    mastered: np.ndarray,
    implies: np.ndarray,
    errors: np.ndarray,
    column_of: np.ndarray,
    masses: np.ndarray,
    per_mass: np.ndarray,
    shares: np.ndarray,
    of_item: np.ndarray,
    seen: np.ndarray,
    scores: np.ndarray,
    by_error: np.ndarray,
    by_state: np.ndarray,
) -> None:
    """Fill the scores of rates and `masses`, and add up `f''/f` for rate by rate and by state."""
    n_items, width = mastered.shape
    own, share, first_mass = shares[0], shares[1], scores.shape[1] - len(masses)
    for r in range(len(roots)):
        root, n_seen = roots[r], 0
        for k in range(len(states)):
            own[k] = root * posterior[r, states[k]]
        for k in range(len(masses)):
            scores[r, first_mass + k] = root * posterior[r, masses[k]] * per_mass[k]
        for q in range(n_items):
            answer = answers[r, q]
            if answer < 0:
                continue
            known = unknown = 0.0
            for k in range(width):
                share[k] = own[k] if mastered[q, k] else 0.0
                known += share[k]
                unknown += own[k] - share[k]
            # The slopes of the answer's log probability.
            slip, guess = 1 / (errors[q] - answer), 1 / (errors[n_items + q] - (1 - answer))
            beta, eta = column_of[q], column_of[n_items + q]
            scores[r, beta] += slip * known
            scores[r, eta] += guess * unknown
            if not len(implies):
                continue
            of_item[0, q], of_item[1, q], of_item[2, q] = slip, guess, known
            slip, guess = root * slip, root * guess
            for k in range(width):
                by_state[beta, k] += slip * share[k]
            for k in range(width):
                by_state[eta, k] += guess * (own[k] - share[k])
            for earlier in range(n_seen):
                p = seen[earlier]
                both = known if implies[q, p] else of_item[2, p]
                if not (implies[q, p] | implies[p, q]):
                    both = 0.0
                    for k in range(width):
                        both += share[k] if mastered[p, k] else 0.0
                p_slip, p_guess, only_p = of_item[0, p], of_item[1, p], of_item[2, p] - both
                p_beta, p_eta = column_of[p], column_of[n_items + p]
                by_error[beta, p_beta] += slip * p_slip * both
                by_error[beta, p_eta] += slip * p_guess * (known - both)
                by_error[eta, p_beta] += guess * p_slip * only_p
                by_error[eta, p_eta] += guess * p_guess * (unknown - only_p)
            seen[n_seen] = q
            n_seen += 1
