"""The compiled loops against plain formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from xr_tsgap import ks
from xr_tsgap.ks.core.sets import Covers
from xr_tsgap.ks.estimation.starts import reversed_starts


def log_likelihood(fit, x):
    """With masses that need not sum to one."""
    answers, weights, _ = fit.patterns
    p = fit.spec.p_correct(x)
    logs = (answers == 1) @ np.log(p) + (answers == 0) @ np.log1p(-p)
    return weights @ logsumexp(logs + np.log(fit.spec.masses(x)), axis=1)


@pytest.mark.parametrize("n_sets", [1, 63, 64, 65, 200])
def test_covers_are_the_minimal_proper_supersets(n_sets):
    rng = np.random.default_rng(n_sets)
    table = (rng.choice(2**9, n_sets, replace=False)[:, None] >> np.arange(9) & 1).astype(bool)
    sets, covers = [frozenset(np.flatnonzero(row)) for row in table], Covers(table)
    for position, own in enumerate(sets):
        above = [other for other in sets if own < other]
        minimal = [sets.index(one) for one in above if not any(low < one for low in above)]
        assert sorted(covers.above(position)) == minimal


@pytest.mark.parametrize("family", ["BLIM", "SLM"])
@pytest.mark.parametrize("equal", [[], [["a", "e"], ["b", "c"]]])
def test_the_information_is_minus_the_hessian(family, equal):
    structure = ks.space_from_prerequisites(list("abcde"), [("a", "b"), ("d", "b"), ("e", "c")])
    rng = np.random.default_rng(0)
    table = ks.simulate_blim(structure, 200, seed=0).where(rng.random((200, 5)) < 0.8)
    constraints = ks.BLIMConstraints(beta_equal=equal, eta_fixed={"d": 0.2})
    fit = table.ks.fit_blim(structure, family=family, constraints=constraints)
    x, free = fit.spec.random_point(rng, 0.1, 0.3), fit.spec.free
    steps = np.diag(1e-3 * x)[free]

    def second(a, b):
        corners = (s * t * log_likelihood(fit, x + s * a + t * b) for s in (1, -1) for t in (1, -1))
        return sum(corners) / (4 * a.sum() * b.sum())

    found = fit.likelihood(fit.patterns.informative()).information(x, free)[0].whole()
    assert_allclose(found, [[-second(a, b) for a in steps] for b in steps], rtol=1e-3, atol=0.05)


@pytest.mark.parametrize("n_items", [40, 600, 3000])
def test_long_rows_keep_their_likelihood(n_items):
    states = np.array([[0, 0], [1, 0], [1, 1]]).repeat(n_items // 2, axis=1)
    structure = ks.KnowledgeStructure.from_table(states, range(n_items))
    fit = ks.simulate_blim(structure, 150, beta=0.3, eta=0.3, seed=0).ks.fit_blim(structure)
    assert_allclose(fit.log_likelihood, log_likelihood(fit, fit.vector), rtol=1e-12)


@pytest.mark.parametrize("n_reversed", [0, 3])
def test_a_sample_of_many_rows_finds_reversed_items_and_feigns_none(n_reversed):
    qmatrix = np.eye(4, dtype=int)[np.arange(24) % 4]
    structure = ks.KnowledgeStructure.from_qmatrix(pd.DataFrame(qmatrix))
    table = ks.simulate_blim(structure, 60_000, seed=0)
    fit = table.ks.fit_blim(structure)
    answers = fit.patterns.answers ^ (np.arange(24) < n_reversed)
    likelihood = fit.likelihood(fit.patterns._replace(answers=answers))
    assert len(answers) > 4000
    assert bool(reversed_starts(likelihood, fit.estimator.start)) == bool(n_reversed)
