"""Many small groups, each of whose priors fits much of its own people's noise.

That biases whatever the groups share, however many they are (Neyman and Scott, 1948). So shared
values come from the fit without groups, and predictions draw each group's prior towards that fit's.
"""

import numpy as np

from xr_tsgap.ks.core.grouped import likelihood_of
from xr_tsgap.ks.core.likelihood import Likelihood, m_step
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.core.sparse_rows import SparseRows
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.data.samples import Sample

_MANY_GROUPS, _PEOPLE_PER_PARAMETER = 10, 25
_BORROWED = (64.0, 16.0, 4.0, 1.0)
"""The people that a group may borrow from the pool."""
_STEPS = 6


def are_many_and_small(spec: Specification, patterns: Patterns) -> bool:
    own = spec.columns_of(0)
    too_few = _PEOPLE_PER_PARAMETER * (own.stop - own.start) * spec.n_groups
    is_small = spec.n_groups >= _MANY_GROUPS and patterns.weights.sum() < too_few
    return is_small and not _differ_in_items(patterns, spec.places["beta"].size)


def _differ_in_items(patterns: Patterns, n_items: int) -> bool:
    """Groups with their own forms, such as grades, are not comparable without their own priors."""
    answers, weights, groups = patterns
    assert groups is not None
    table = SparseRows.of(answers, n_items)
    rows, items = (own[table.values.max(axis=1) >= 0] for own in (table.rows, table.items))
    sizes = np.bincount(groups, weights)
    seen = np.bincount(groups[rows] * n_items + items, weights[rows], sizes.size * n_items)
    seen = seen.reshape(sizes.size, n_items)
    # Where chance would give five answers or more, a group has none only by design.
    is_expected = np.outer(sizes, seen.sum(axis=0) / sizes.sum()) >= 5
    return bool((seen[is_expected] == 0).sum() > 0.05 * is_expected.sum())


def towards_the_pool(spec: Specification, sample: Sample, pooled: np.ndarray) -> np.ndarray:
    """The `pooled` rates, with priors that borrow as much as best predicts half of each group."""
    start = np.append(pooled[: spec.n_rates], np.tile(pooled[spec.n_rates :], spec.n_groups))
    patterns = sample.patterns
    squares = patterns.weights if sample.design is None else sample.design.squares
    people = np.maximum(np.rint(patterns.weights**2 / squares.clip(1e-300)), 1).astype(np.int64)
    share = np.random.default_rng(0).binomial(people, 0.5) / people
    halves = [_part(spec, patterns, own) for own in (share, 1 - share)]

    def held_out(borrowed: float) -> float:
        return sum(
            tested.expect(_drawn(trained, start, borrowed))[0]
            for trained, tested in (halves, halves[::-1])
        )

    return _drawn(_part(spec, patterns, np.ones(len(share))), start, max(_BORROWED, key=held_out))


def _part(spec: Specification, patterns: Patterns, shares: np.ndarray) -> Likelihood:
    kept = np.flatnonzero((shares > 0) & patterns.is_informative())
    return likelihood_of(spec, patterns._replace(weights=patterns.weights * shares).take(kept))


def _drawn(likelihood: Likelihood, pooled: np.ndarray, borrowed: float) -> np.ndarray:
    """A few EM steps for the priors alone, with so many further people who follow the pool."""
    x, priors = pooled.copy(), slice(likelihood.spec.n_rates, None)
    added = borrowed * np.array([pooled[priors], np.ones_like(pooled[priors])])
    box = likelihood.lower[priors], likelihood.upper[priors]
    for _ in range(_STEPS):
        m_step(likelihood.expect(x)[1][:, priors] + added, likelihood.total, *box, x[priors])
    return x
