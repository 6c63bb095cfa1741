"""Random structures, masks, weights and constraints against the brute-force oracles."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.ks import oracles
from xr_tsgap import ks

pytestmark = pytest.mark.filterwarnings(
    "ignore::xr_tsgap.ks.UnobservedItemWarning", "ignore::xr_tsgap.ks.ReversedItemWarning"
)


class Case(NamedTuple):
    structure: ks.KnowledgeStructure
    rows: pd.DataFrame
    counts: np.ndarray
    constraints: ks.BLIMConstraints

    def fit(self, **options):
        options = {"counts": self.counts, "constraints": self.constraints} | options
        return self.rows.ks.fit_blim(self.structure, **options)


@st.composite
def cases(draw):
    items = list("abcdef")[: draw(st.integers(1, 6))]
    item = st.sampled_from(items)
    structure = ks.KnowledgeStructure(items, draw(st.lists(st.sets(item), min_size=1, max_size=10)))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = ks.simulate_blim(structure, draw(st.sampled_from([1, 5, 40, 300])), seed=rng)
    rows = rows.where(rng.random(rows.shape) >= draw(st.sampled_from([0, 0.2, 0.7])))
    counts = rng.choice(draw(st.sampled_from([[1], [0, 1, 50], [0.1, 2.5]])), len(rows))
    assume(counts @ rows.notna().any(axis=1) > 0)
    groups = st.lists(st.lists(item, max_size=3), max_size=2)
    fixed = st.dictionaries(item, st.just(0.15), max_size=2)
    prior = rng.dirichlet(np.ones(len(structure))) if draw(st.integers(0, 3)) == 3 else None
    constraints = ks.BLIMConstraints(draw(fixed), draw(fixed), draw(groups), draw(groups), prior)
    return Case(structure, rows, counts, constraints)


@given(cases())
def test_the_likelihood_never_falls_and_equals_the_oracle(case):
    fit = case.fit()
    assert fit.converged
    assert np.diff(fit.objective_history).min(initial=0) > -1e-9
    expected = oracles.log_likelihood(fit, case.rows, case.counts)
    assert fit.log_likelihood == fit.objective_history[-1] == pytest.approx(expected, abs=1e-9)
    assert fit.pi.sum() == pytest.approx(1)
    for name in "beta", "eta":
        rates = getattr(fit, name)
        assert all(rates[item] == 0.15 for item in getattr(case.constraints, f"{name}_fixed"))
        for group in getattr(case.constraints, f"{name}_equal"):
            assert rates[list(group)].nunique() <= 1


@given(cases())
def test_a_converged_fit_is_a_fixed_point_of_plain_em(case):
    fit = case.fit(constraints=None)
    beta, eta, pi = oracles.em_step(case.rows, case.counts, fit.states, fit.beta, fit.eta, fit.pi)
    mastery = fit.pi @ fit.states
    assert_allclose(pi, fit.pi, atol=1.01e-7, rtol=0)
    assert_allclose(mastery * (beta - fit.beta), 0, atol=1.01e-7)
    assert_allclose((1 - mastery) * (eta - fit.eta), 0, atol=1.01e-7)


@given(cases())
def test_predictions_and_statistics_equal_the_oracle(case):
    fit = case.fit()
    joint = oracles.conditionals(case.rows, fit.states, fit.beta, fit.eta) * fit.pi.to_numpy()
    prediction = ks.predict_blim_incomplete(fit, case.rows)
    assert_allclose(prediction.log_probability, np.log(joint.sum(axis=1)), atol=1e-12)
    assert_allclose(prediction.posterior, joint / joint.sum(axis=1, keepdims=True))
    assert_allclose(prediction.mastery, prediction.posterior @ fit.states)

    used = case.counts > 0
    low, high = oracles.saturated_bounds(case.rows[used], case.counts[used], 300)
    gof = fit.gof()
    assert gof.saturated.converged and gof.G2 >= 0
    assert low - 1e-7 * case.counts.sum() <= gof.saturated.log_likelihood <= high + 1e-8

    x2, blank = 0, case.rows.isna().to_numpy()
    for mask in np.unique(blank[used], axis=0):
        cells = oracles.all_rows(~mask)
        seen = (case.rows.fillna(9).to_numpy() == np.nan_to_num(cells, nan=9)[:, None]).all(axis=2)
        observed = seen @ case.counts
        p = oracles.probabilities(cells, fit.states, fit.beta, fit.eta, fit.pi)
        x2 += ((observed - observed.sum() * p) ** 2 / (observed.sum() * p)).sum()
    assert fit.pearson() == pytest.approx(x2, abs=1e-8)


@given(cases())
def test_rank_and_trade_offs_equal_those_of_the_full_jacobian(case):
    masks = case.rows.notna().drop_duplicates()
    found = ks.identifiability(case.structure, masks)
    jacobian = oracles.jacobian(case.structure.to_frame(), masks.to_numpy())
    _, singular, right = np.linalg.svd(np.linalg.qr(jacobian, mode="r"))
    rank = (singular > 1e-10).sum()
    assert found.rank == rank - 1
    names = [(name, item) for name in ("beta", "eta") for item in case.structure.items]
    names += [("pi", label) for label in case.structure.labels]
    moves = np.abs(right[rank:]).sum(axis=0) > 1e-7
    assert set(found.unidentified) == {names[i] for i in np.flatnonzero(moves)}


@given(cases(), st.sampled_from(["wrong", "model", "MD", "MDML"]))
def test_every_variant_converges_prints_and_survives_saving(tmp_path_factory, case, variant):
    case = case._replace(counts=np.ceil(case.counts))
    fit = case.fit(**{"method" if variant.isupper() else "missing": variant}, presented=True)
    assert fit.converged
    summary = fit.summary()
    estimated = summary["status"] == "estimated"
    assert summary[~estimated][["std_error", "lower", "upper"]].isna().all(axis=None)
    assert summary[estimated].eval("0 <= lower < estimate < upper <= 1").all()
    path = tmp_path_factory.getbasetemp() / "random-fit.json"
    fit.save(path)
    assert repr(ks.load(path)) == repr(fit)
