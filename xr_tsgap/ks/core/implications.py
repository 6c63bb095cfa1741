"""Inductive item tree analysis on pair tables. `relation[i, j]` makes `i` a prerequisite of `j`."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from xr_tsgap._jit import kernel
from xr_tsgap.ks.core.sets import transitive_closure

_CHANCE_OF_ANY, _CHANCE_OF_ONE = 0.02, 0.05
"""How often chance may pass for a relation: among independent items, and for one such item."""
_FEWEST = 20


class Evidence:
    """Each pair's shares among the people who answered both of its items."""

    def __init__(self, tables: np.ndarray, total: float) -> None:
        n = tables.sum(axis=(0, 1))
        np.fill_diagonal(n, 0)
        self.met = n > 0
        divisor = np.where(self.met, n, np.inf)
        self.against = tables[0, 1] / divisor  # Fails i and solves j.
        self.solves = (tables[0, 1] + tables[1, 1]) / divisor  # Solves j.
        self.solves_first = self.solves.T
        self.weights = n / n.sum()
        self.total = total
        self.allowed = self.met & _may_be_ordered(tables)

    def candidates(self) -> Iterator[np.ndarray]:
        """Ever larger relations from the empty one, as more counterexamples are tolerated."""
        shares = np.where(self.allowed, self.against.round(12), np.inf)
        relation = np.zeros(self.met.shape, bool)
        yield relation
        has_strangers = int(np.count_nonzero(~self.met)) > len(relation)
        for threshold in np.unique(shares[self.allowed]):
            new = (shares <= threshold) & ~relation
            _drop_intransitive(relation | new, new, self.met)
            while has_strangers and new.any() and (faulty := self._chained(relation, new)).any():
                new &= ~faulty
            if new.any():
                relation = relation | new
                yield relation

    def _chained(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The new pairs that imply a rejected one, by a chain across pairs that never met."""
        chains = transitive_closure(old | new).T.astype(np.float32)
        return new & (chains @ (self.met & ~old & ~new) @ chains > 0)

    def misfit(self, relation: np.ndarray, variant: str) -> tuple[float, float]:
        """The mean squared difference of counterexamples from their expectation, and gamma."""
        b, solves, solves_first, weights = (
            self.against,
            self.solves,
            self.solves_first,
            self.weights,
        )
        # The expected share is `base + gamma * slope`.
        independent = (1 - solves_first) * solves
        if variant == "original":
            base, slope = (
                np.where(relation, 0, independent),
                np.where(relation, solves, -independent),
            )
        else:
            reverse = relation.T & ~relation
            base = np.where(reverse, solves - solves_first, independent * ~relation)
            slope = solves * relation + solves_first * reverse
        if variant == "minimized":
            numerator, denominator = (
                np.vdot(weights * slope, b - base),
                np.vdot(weights * slope, slope),
            )
        else:
            tested = relation & (solves > 0)
            numerator, denominator = (
                weights[tested] @ (b[tested] / solves[tested]),
                weights[tested].sum(),
            )
        gamma = float(numerator / denominator) if denominator > 0 else 0.0
        return float(self.total**2 * np.vdot(weights, (b - base - gamma * slope) ** 2)), gamma


def _may_be_ordered(tables: np.ndarray) -> np.ndarray:
    """Pairs whose items each go together with some other item.

    The error rate can mimic independence, so unrelated items would be ordered by chance.
    """
    n = tables.sum(axis=(0, 1))
    np.fill_diagonal(n, 0)
    margins = tables.sum(axis=0).prod(axis=0) * tables.sum(axis=1).prod(axis=0)
    excess = tables[1, 1] * tables[0, 0] - tables[0, 1] * tables[1, 0] - n / 2
    z = excess * np.sqrt(n / np.where(margins > 0, margins, np.inf))
    np.fill_diagonal(z, 0)
    chances = ndtr(-z.max(axis=1))
    related = chances * np.count_nonzero(n, axis=1) < _CHANCE_OF_ONE
    related &= chances.min() * np.count_nonzero(n) / 2 < _CHANCE_OF_ANY
    # A handful of rows can pass no test, and are taken at their word.
    return (related & related[:, None]) | ((tables[0, 1] == 0) & (n.max() < _FEWEST))


@kernel
def _drop_intransitive(relation: np.ndarray, new: np.ndarray, met: np.ndarray) -> None:
    """Drop each new pair that, with one more, implies a pair that met and is not in the relation.

    Pairs go one at a time in row order, which gives the candidates of the R package DAKS.
    """
    n_items, changed = len(relation), True
    while changed:
        changed = False
        for i in range(n_items):
            for j in range(n_items):
                for h in range(n_items if new[i, j] else 0):
                    after = relation[j, h] and met[i, h] and not relation[i, h]
                    before = relation[h, i] and met[h, j] and not relation[h, j]
                    if after or before:
                        relation[i, j] = new[i, j] = False
                        changed = True
                        break
