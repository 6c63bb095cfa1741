"""The likeliest state of each row in a course.

With one level, that takes one pass with maxima in place of sums. A mixture's likeliest state is
the best one for some blend of the levels' log probabilities: the posterior of the levels in that
state. So the simplex of blends is halved until no part of it can hold a better state.
"""

import numpy as np
from scipy.special import softmax

from xr_tsgap._threads import thread_map
from xr_tsgap.ks.core import propagation
from xr_tsgap.ks.core.patterns import row_blocks
from xr_tsgap.ks.core.unlisted import UnlistedLikelihood

_SLACK, _MOST_PARTS = 1e-9, 200_000


def likeliest_states(
    likelihood: UnlistedLikelihood, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the state's units as packed bits, and its log probability with the row."""
    blocks = list(row_blocks(len(likelihood.answers), likelihood.prior.n_levels**3, 2**11))
    found = thread_map(lambda rows: _Search(likelihood, x, rows).run(), blocks or [slice(0, 0)])
    states, logs = map(np.concatenate, zip(*found, strict=True))
    return states, logs


class _Search:
    def __init__(self, likelihood: UnlistedLikelihood, x: np.ndarray, rows: slice) -> None:
        self.likelihood, self.answers, circuit = (
            likelihood,
            likelihood.answers[rows],
            likelihood.circuit,
        )
        chances, shares = likelihood.prior.leaf_chances(x[likelihood.spec.n_rates :])
        inputs = np.zeros((circuit.n_inputs, len(shares)))
        inputs[: circuit.n_leaves] = chances.T
        propagation.upward(circuit.operations[: circuit.n_input_operations], inputs, shares * 0)
        with np.errstate(divide="ignore"):
            self.log_factors = np.ascontiguousarray(np.log(likelihood.factors(x)))
        self.log_inputs, self.log_shares = (
            np.log(np.maximum(inputs.T, 1e-300), order="C"),
            np.log(shares),
        )
        self.states = np.zeros((len(self.answers), -(-circuit.n_units // 8)), np.uint8)
        self.logs = np.full(len(self.answers), -np.inf)

    def try_blends(self, rows: np.ndarray, blends: np.ndarray) -> np.ndarray:
        """The logs by level of each blend's best state, which is kept if it is the row's best."""
        circuit = self.likelihood.circuit
        states = np.zeros((len(rows), self.states.shape[1]), np.uint8)
        logs = np.tile(self.log_shares, (len(rows), 1))
        propagation.best_states(
            circuit.operations[circuit.n_input_operations :],
            circuit.n_units,
            self.log_inputs,
            self.answers.cells,
            rows,
            np.ascontiguousarray(blends),
            self.likelihood.unit_of,
            self.log_factors,
            np.empty(circuit.n_nodes),
            states,
            logs,
        )
        mixed = np.logaddexp.reduce(logs, axis=1)
        better = np.flatnonzero(mixed > self.logs[rows] + _SLACK / 10)
        better = better[np.lexsort([-mixed[better], rows[better]])]
        better = better[np.diff(rows[better], prepend=-1) > 0]
        self.states[rows[better]], self.logs[rows[better]] = states[better], mixed[better]
        return logs

    def run(self) -> tuple[np.ndarray, np.ndarray]:
        n_rows, n_levels = len(self.logs), len(self.log_shares)
        # Each part of the search has a row, its corners, and the best state's logs at each corner.
        rows, corners = np.arange(n_rows), np.tile(np.eye(n_levels), (n_rows, 1, 1))
        logs = self.try_blends(rows.repeat(n_levels), corners.reshape(-1, n_levels)).reshape(
            corners.shape
        )
        is_open = (self.logs > -np.inf) & (n_levels > 1)
        rows, corners, logs = rows[is_open], corners[is_open], logs[is_open]
        n_tried = 0
        while len(rows):
            if (n_tried := n_tried + len(rows)) > _MOST_PARTS + 100 * n_rows:
                raise ValueError(
                    "The levels are so alike that too many states compete to be the likeliest. Use "
                    "mastery and readiness, which weigh them all, or fewer levels."
                )
            # By convexity, a state that is best in all corners is best between them.
            heights = (corners * logs).sum(axis=2)
            losses = heights[:, :, None] - corners @ logs.transpose(0, 2, 1)
            is_open = losses.max(axis=1).min(axis=1) > _SLACK
            is_open &= _bound(corners, heights) > self.logs[rows] + _SLACK
            rows, corners, logs, losses = (own[is_open] for own in (rows, corners, logs, losses))
            # Where the states of two corners differ most, cut at the blend in which they tie.
            parts, gaps = np.arange(len(rows)), losses + losses.transpose(0, 2, 1)
            first, second = np.divmod(gaps.reshape(len(rows), n_levels**2).argmax(axis=1), n_levels)
            way = (losses[parts, first, second] / gaps[parts, first, second]).clip(1e-3, 1 - 1e-3)[
                :, None
            ]
            cuts = (1 - way) * corners[parts, first] + way * corners[parts, second]
            found = self.try_blends(rows, cuts)
            rows, corners, logs = (np.concatenate([own, own]) for own in (rows, corners, logs))
            replaced = np.arange(len(rows)), np.append(first, second)
            corners[replaced], logs[replaced] = np.tile(cuts, (2, 1)), np.tile(found, (2, 1))
        return self.states, self.logs


def _bound(corners: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """On the height plus the entropy of any blend between the corners.

    The entropy lies under each of its tangents; Blahut and Arimoto's steps find a low one.
    """
    weights, least = softmax(heights, axis=1), np.full(len(heights), np.inf)
    for _ in range(8):
        touching = np.maximum(np.einsum("pc,pcl->pl", weights, corners), 1e-300)
        above = heights - np.einsum("pcl,pl->pc", corners, np.log(touching))
        least = np.minimum(least, above.max(axis=1))
        weights = softmax(np.log(np.maximum(weights, 1e-300)) + above, axis=1)
    return least
