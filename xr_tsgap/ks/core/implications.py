"""Inductive item tree analysis on pair tables. `relation[i, j]` makes `i` a prerequisite of `j`."""

import numpy as np
from scipy.special import ndtr

from xr_tsgap._jit import kernel
from xr_tsgap.ks.core.sets import transitive_closure

_CHANCE_OF_ANY, _CHANCE_OF_ONE = 0.02, 0.05
"""How often chance may pass for a relation: among independent items, and for one such item."""
_CHANCE_OF_ALL_LEANING, _CHANCE_OF_ONE_LEANING = 0.005, 0.03
_FEWEST = 10
NEVER = np.iinfo(np.int64).max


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

    def candidates(self) -> np.ndarray:
        """Ever larger relations from the empty one, as more counterexamples are tolerated.

        They are nested, so each pair has the number of the first that holds it, or `NEVER`.
        """
        shares = np.where(self.allowed, self.against.round(12), np.inf)
        relation, new = np.zeros((2, *self.met.shape), bool)
        joins, witnesses = np.full(shares.shape, NEVER), np.zeros(shares.shape, np.uint32)
        has_strangers, number = int(np.count_nonzero(~self.met)) > len(relation), 0
        for threshold in np.unique(shares[self.allowed]):
            np.greater(shares <= threshold, relation, out=new)
            _drop_intransitive(np.flatnonzero(new), relation | new, new, self.met, witnesses)
            while has_strangers and new.any() and (faulty := self._chained(relation, new)).any():
                new &= ~faulty
            if new.any():
                relation |= new
                joins[new] = number = number + 1
        return joins

    def _chained(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The new pairs that imply a rejected one, by a chain across pairs that never met."""
        chains = transitive_closure(old | new).T.astype(np.float32)
        return new & (chains @ (self.met & ~old & ~new) @ chains > 0)

    def misfits(self, joins: np.ndarray, variant: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By candidate: its pairs, the mean squared misfit of its counterexamples, and gamma.

        A pair's expected share is `base + gamma * slope`. Those two change only when the pair or
        its reverse joins, so running sums serve all the candidates.
        """
        n = int(joins.max(initial=0, where=joins < NEVER)) + 1
        own = np.minimum(joins, n)
        either = np.minimum(own, own.T)
        b, solves, weights = self.against, self.solves, self.weights

        def at(numbers: np.ndarray, terms: np.ndarray) -> np.ndarray:
            return np.bincount(numbers.ravel(), terms.ravel(), n + 1)

        def squares(base: np.ndarray | float, slope: np.ndarray | float) -> list[np.ndarray]:
            return [weights * (b - base) ** 2, weights * slope * (b - base), weights * slope**2]

        independent = (1 - self.solves_first) * solves
        if variant == "original":
            unrelated = reverse = squares(independent, -independent)
        else:
            unrelated = squares(independent, 0.0)
            reverse = squares(solves - self.solves_first, self.solves_first)
        misfit, cross, spread = (
            at(either, before)[:0:-1].cumsum()[::-1]
            + (at(either, between * (either < own)) - at(own, between * (either < own))).cumsum()[
                :n
            ]
            + at(own, after).cumsum()[:n]
            for before, between, after in zip(unrelated, reverse, squares(0.0, solves), strict=True)
        )
        numerator, denominator = cross, spread
        if variant != "minimized":
            tested = weights * (solves > 0)
            numerator = at(own, tested * b / np.where(solves > 0, solves, 1)).cumsum()[:n]
            denominator = at(own, tested).cumsum()[:n]
        gamma = np.divide(numerator, denominator, out=np.zeros(n), where=denominator > 0)
        misfit = np.maximum(misfit - gamma * (2 * cross - gamma * spread), 0)
        return np.bincount(own.ravel(), minlength=n)[:n].cumsum(), self.total**2 * misfit, gamma


def _may_be_ordered(tables: np.ndarray) -> np.ndarray:
    """Pairs whose items each go together with some other item.

    The error rate can mimic independence, so unrelated items would be ordered by chance.
    """
    n = tables.sum(axis=(0, 1))
    np.fill_diagonal(n, 0)
    margins = tables.sum(axis=0).prod(axis=0) * tables.sum(axis=1).prod(axis=0)
    excess = tables[1, 1] * tables[0, 0] - tables[0, 1] * tables[1, 0] - n / 2
    scale = np.sqrt(n / np.where(margins > 0, margins, np.inf))
    z = excess * scale
    np.fill_diagonal(z, 0)
    chances = ndtr(-z.max(axis=1))
    related = chances * np.count_nonzero(n, axis=1) < _CHANCE_OF_ONE
    related &= chances.min() * np.count_nonzero(n) / 2 < _CHANCE_OF_ANY
    # In a small class no single pair may stand out, although all of them lean one way.
    totals, counts = ((excess + n / 2) * scale).sum(axis=1), np.count_nonzero(n * margins, axis=1)
    if ndtr(-totals.sum() / np.sqrt(2 * max(counts.sum(), 1))) < _CHANCE_OF_ALL_LEANING:
        related |= ndtr(-totals / np.sqrt(counts.clip(1))) < _CHANCE_OF_ONE_LEANING
    # A handful of rows can pass no test, and are taken at their word.
    return (related & related[:, None]) | ((tables[0, 1] == 0) & (n.max() < _FEWEST))


@kernel
def _drop_intransitive(
    pairs: np.ndarray, relation: np.ndarray, new: np.ndarray, met: np.ndarray, witnesses: np.ndarray
) -> None:
    """Drop each of the new `pairs` that, with one more, implies one that met and is not related.

    Pairs go one at a time in row order, which gives the candidates of the R package DAKS.
    The third item that spoke against a pair mostly does so again, so the search starts there.
    """
    n_items, count, before = np.uint32(len(relation)), len(pairs), -1
    while count != before:
        count, before = 0, count
        for pair in pairs[:before]:
            i, j = divmod(np.uint32(pair), n_items)
            h = np.uintp(witnesses[i, j])
            for _ in range(n_items):
                after = relation[j, h] & met[i, h] & ~relation[i, h]
                if after | (relation[h, i] & met[h, j] & ~relation[h, j]):
                    relation[i, j], new[i, j], witnesses[i, j] = False, False, h
                    break
                h = np.uintp(h + 1 if h + 1 < n_items else 0)
            else:
                pairs[count] = pair
                count += 1
