"""The likelihood of a course, whose states are never listed."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np

from xr_tsgap._threads import thread_map
from xr_tsgap.ks.core import propagation
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.patterns import Patterns, row_blocks, sum_of_parts
from xr_tsgap.ks.core.sparse_rows import SparseRows
from xr_tsgap.ks.core.specification import Specification

_LANES, _MOST_TABLE_CELLS = 64, 2**23
_TASK_WORK = 2**23
"""Operations in one task: enough to be worth a thread, and soon interrupted."""
_LEAN = 1e-7
"""The step of a finite difference, since the circuit gives no second moments."""


class UnlistedLikelihood(Likelihood):
    takes_sparse_rows = True

    def __init__(self, spec: Specification, patterns: Patterns) -> None:
        super().__init__(spec, patterns)
        self.prior = cast(Any, spec.prior)
        self.circuit, self.unit_of = self.prior.circuit, self.prior.units.unit_of
        self.answers = SparseRows.of(patterns.answers, len(self.unit_of))

    def factors(self, x: np.ndarray) -> np.ndarray:
        """Column by answer by mastery, the chance of the answer."""
        beta, eta = x[self.spec.slots].reshape(2, -1)
        return np.array([1 - eta, beta, eta, 1 - beta]).T.reshape(-1, 2, 2)

    def chances(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Level by leaf, its factor in a state's probability; and the shares of the levels."""
        return self.prior.leaf_chances(x[self.spec.n_rates :])

    def tasks(self, row_cells: int = 1) -> list[slice]:
        """The split depends on the data alone, so that no sum depends on the thread count."""
        work = len(self.circuit.operations) * self.prior.n_levels
        size = min(_TASK_WORK // work, 2**22 // row_cells) // _LANES + 1
        return list(row_blocks(len(self.answers), 1, size * _LANES))

    def _weigh(
        self,
        x: np.ndarray,
        rows: slice,
        use: Callable[[slice, int, np.ndarray, np.ndarray], None] | None,
    ) -> np.ndarray:
        """The log probabilities. `use` gets rows, a level, its leaves' posteriors and its own."""
        circuit, cells, n_rows = self.circuit, self.answers[rows].cells, rows.stop - rows.start
        chances, shares = self.chances(x)
        factors = self.factors(x)
        scales = np.maximum(np.maximum(factors[..., :1], factors[..., 1:]), 1e-300)
        factors, log_shares = (
            np.concatenate([factors / scales, np.log(scales)], axis=2),
            np.log(shares),
        )
        lanes = min(_LANES, n_rows, max(_MOST_TABLE_CELLS // circuit.n_nodes, 4))
        values, slopes = np.empty((2, circuit.n_nodes, lanes))
        posteriors = np.empty((len(shares), circuit.n_leaves * (use is not None), lanes))
        logs, by_level = np.empty(n_rows), np.empty((len(shares), lanes))
        for some in row_blocks(n_rows, 1, lanes):
            for own, level_logs, posterior in zip(chances, by_level, posteriors, strict=True):
                propagation.weigh_level(
                    circuit.operations,
                    circuit.n_units,
                    own,
                    cells,
                    some.start,
                    self.unit_of,
                    factors,
                    values,
                    slopes,
                    level_logs,
                    posterior,
                )
            propagation.mix_levels(log_shares, by_level, logs[some])
            for level in range(len(shares) if use else 0):
                use(some, level, posteriors[level], by_level[level, : some.stop - some.start])  # type: ignore[misc]
        return logs

    def expect(self, x: np.ndarray, pseudo_count: float = 0.0) -> tuple[float, np.ndarray]:
        def count(rows: slice) -> list[Any]:
            in_leaf = np.zeros((self.prior.n_levels, self.circuit.n_leaves))
            by_answer = np.zeros((self.answers.shape[1], 2, 2))
            cells, weights = self.answers[rows].cells, self.patterns.weights[rows]

            def use(some: slice, level: int, posterior: np.ndarray, shares: np.ndarray) -> None:
                units = self.unit_of, self.prior.units.bearing, self.circuit.unit_of_leaf
                propagation.tally(
                    posterior,
                    weights[some] * shares,
                    cells,
                    some.start,
                    *units,
                    in_leaf[level],
                    by_answer,
                )

            return [weights @ self._weigh(x, rows, use), in_leaf, by_answer]

        value, in_leaf, by_answer = sum_of_parts(thread_map(count, self.tasks()))
        errors = np.append(by_answer[:, 0, 1], by_answer[:, 1, 0])
        of_rates = [
            np.bincount(self.spec.slots, own)
            for own in (errors, by_answer.sum(axis=1).T[::-1].ravel())
        ]
        return float(value), np.hstack([of_rates, self.prior.hits_and_trials(in_leaf)])

    def _leaves(self, x: np.ndarray, rows: slice, leaves: np.ndarray, mixed: bool) -> np.ndarray:
        """Level by row by leaf, their joint posterior; `mixed` sums over the levels."""
        out = np.zeros((1 if mixed else self.prior.n_levels, rows.stop - rows.start, len(leaves)))

        def use(some: slice, level: int, posterior: np.ndarray, shares: np.ndarray) -> None:
            propagation.add_leaves(posterior, shares, leaves, out[0 if mixed else level, some])

        self._weigh(x, rows, use)
        return out

    def map_items[Result](
        self, x: np.ndarray, kind: int, function: Callable[[slice, np.ndarray], Result]
    ) -> Iterator[Result]:
        """Yield `function(rows, chances)` that each item is `MASTERED`, `READY` or `BLOCKED`."""
        tasks = self.tasks(len(self.unit_of))
        return thread_map(lambda rows: function(rows, self.of_items(x, kind, rows)), tasks)

    def of_items(self, x: np.ndarray, kind: int, rows: slice) -> np.ndarray:
        leaves = (self.circuit.leaves(kind).start + self.unit_of).astype(np.uint32)
        (chances,) = self._leaves(x, rows, leaves, mixed=True)
        return np.minimum(chances, 1, out=chances)

    def map_covariances[Result](
        self,
        x: np.ndarray,
        worth: np.ndarray,
        function: Callable[[slice, np.ndarray, np.ndarray], Result],
    ) -> Iterator[Result]:
        """As `Beliefs.each_covariance`. It is the mastery's slope as that worth is favoured."""
        leaning = _Leaning(self.spec, self.patterns, _LEAN * worth)

        def weigh(rows: slice) -> Result:
            plain, leant = (own.of_items(x, propagation.MASTERED, rows) for own in (self, leaning))
            return function(rows, plain, (leant - plain) / _LEAN)

        return thread_map(weigh, self.tasks(len(worth)))

    def log_probabilities(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [[], *thread_map(lambda rows: self._weigh(x, rows, None), self.tasks())]
        )

    def map_scores[Result](
        self, x: np.ndarray, chosen: np.ndarray, function: Callable[[slice, np.ndarray], Result]
    ) -> Iterator[Result]:
        spec, circuit, n_items = self.spec, self.circuit, len(self.unit_of)
        free = np.where(spec.free, x, 0.5)  # A fixed zero has no finite slope.
        rates, values = free[: spec.n_rates], free[spec.n_rates :]

        def score(rows: slice) -> Result:
            in_leaf = self._leaves(
                x, rows, np.arange(circuit.n_leaves, dtype=np.uint32), mixed=False
            )
            hits, trials = self.prior.hits_and_trials(in_leaf.transpose(1, 0, 2))
            answers, of_rates = self.answers[rows], np.zeros((len(hits), spec.n_rates))
            cells, kinds = np.nonzero(answers.values >= 0)
            people, items, correct = (
                answers.rows[cells],
                answers.items[cells],
                answers.values[cells, kinds],
            )
            by_kind = in_leaf[
                :, people, 1 + self.unit_of[items] + circuit.n_units * np.arange(3)[:, None]
            ].sum(axis=0)
            shares = by_kind[propagation.MASTERED], by_kind[1:].sum(axis=0)
            for slots, share, error in zip(
                spec.slots.reshape(2, -1), shares, (1 - correct, correct), strict=True
            ):
                own = slots[kinds * n_items + items]
                np.add.at(of_rates, (people, own), share * (error - rates[own]))
            scores = np.hstack([of_rates, hits - trials * values]) / (free * (1 - free))
            return function(rows, scores if chosen.all() else scores[:, chosen])

        return thread_map(score, self.tasks(circuit.n_leaves * self.prior.n_levels))


class _Leaning(UnlistedLikelihood):
    """A state weighs `exp(lean)` times more for each of its items that the row leaves blank."""

    def __init__(self, spec: Specification, patterns: Patterns, lean: np.ndarray) -> None:
        super().__init__(spec, patterns)
        self.lean = lean

    def chances(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances, shares = super().chances(x)
        by_unit = np.bincount(self.unit_of, self.lean)
        chances[:, self.circuit.leaves(propagation.MASTERED)] *= np.exp(by_unit)
        return chances, shares

    def factors(self, x: np.ndarray) -> np.ndarray:
        factors = super().factors(x)
        factors[: len(self.lean), :, 1] *= np.exp(-self.lean)[:, None]
        return factors
