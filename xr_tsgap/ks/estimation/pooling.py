"""Many small groups, each of whose priors fits much of its own people's noise.

That biases whatever the groups share, however many they are (Neyman and Scott, 1948). So shared
values come from the fit without groups, and predictions draw each group's prior towards that fit's.
"""

import numpy as np
lazy from scipy.special import chdtri

from xr_tsgap.ks.core.grouped import likelihood_of
from xr_tsgap.ks.core.likelihood import Likelihood, m_step
from xr_tsgap.ks.core.patterns import Patterns
from xr_tsgap.ks.core.sparse_rows import SparseRows
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.data.samples import Sample

_MANY_GROUPS, _PEOPLE_PER_PARAMETER, _LARGE_GROUP = 10, 25, 250
_HARMLESS = 0.1
"""The share of answers to an item may vary between groups by so much of its mean."""
_BORROWED = (64.0, 16.0, 4.0, 1.0)
"""The people that a group may borrow from the pool."""
_STEPS = 6


def should_be_pooled(spec: Specification, sample: Sample) -> bool:
    """Whether the groups are many and small, and alike in their blanks."""
    if spec.n_groups < _MANY_GROUPS:
        return False
    own, patterns = spec.columns_of(0), sample.at_effective_size().patterns
    too_few = min(_PEOPLE_PER_PARAMETER * (own.stop - own.start), _LARGE_GROUP) * spec.n_groups
    is_small = patterns.weights.sum() < too_few
    return bool(is_small and not _differ_in_blanks(patterns, spec.places["beta"].size))


def _differ_in_blanks(patterns: Patterns, n_items: int) -> bool:
    """Blanks that go with the group, as forms by grade do, bias a fit that ignores the groups."""
    answers, weights, groups = patterns
    assert groups is not None
    table = SparseRows.of(answers, n_items)
    rows, items = (own[table.values.max(axis=1) >= 0] for own in (table.rows, table.items))
    sizes = np.bincount(groups, weights)
    seen = np.bincount(groups[rows] * n_items + items, weights[rows], sizes.size * n_items)
    shares = seen.reshape(sizes.size, n_items) / sizes[:, None]
    mean = sizes @ shares / sizes.sum()
    squares, by_chance = sizes @ (shares - mean) ** 2, (mean * (1 - mean)).clip(1e-12)
    is_real = squares > by_chance * chdtri(sizes.size - 1, 0.001 / n_items)
    excess = (squares - by_chance * (sizes.size - 1)) / sizes.sum()
    return bool((is_real & (excess > (_HARMLESS * mean) ** 2)).any())


def towards_the_pool(spec: Specification, sample: Sample, pooled: np.ndarray) -> np.ndarray:
    """The `pooled` rates, with priors that borrow as much as best predicts half of each group."""
    start = np.append(pooled[: spec.n_rates], np.tile(pooled[spec.n_rates :], spec.n_groups))
    kept = np.flatnonzero(sample.patterns.is_informative())
    patterns, (people, _) = sample.patterns.take(kept), sample.people_in(kept)
    share = np.random.default_rng(0).binomial(people, 0.5) / people
    halves = [_part(spec, patterns, own) for own in (share, 1 - share)]

    def held_out(borrowed: float) -> float:
        return sum(
            tested.expect(_drawn(trained, start, borrowed))[0]
            for trained, tested in (halves, halves[::-1])
        )

    return _drawn(_part(spec, patterns, np.ones(len(share))), start, max(_BORROWED, key=held_out))


def _part(spec: Specification, patterns: Patterns, shares: np.ndarray) -> Likelihood:
    kept = np.flatnonzero(shares)
    return likelihood_of(spec, patterns._replace(weights=patterns.weights * shares).take(kept))


def _drawn(likelihood: Likelihood, pooled: np.ndarray, borrowed: float) -> np.ndarray:
    """A few EM steps for the priors alone, with so many further people who follow the pool."""
    x, priors = pooled.copy(), slice(likelihood.spec.n_rates, None)
    added = borrowed * np.array([pooled[priors], np.ones_like(pooled[priors])])
    box = likelihood.lower[priors], likelihood.upper[priors]
    for _ in range(_STEPS):
        m_step(likelihood.expect(x)[1][:, priors] + added, likelihood.total, *box, x[priors])
    return x
