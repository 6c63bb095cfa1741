import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.ks import oracles
from xr_tsgap import ks


def numeric_errors(log_likelihood, x):
    covariance = np.linalg.inv(-oracles.hessian(log_likelihood, np.asarray(x)))
    return np.sqrt(covariance.diagonal()), covariance


def test_standard_errors_equal_those_of_a_numerical_hessian(skills, gappy):
    constraints = ks.BLIMConstraints(beta_equal=[list("abcdef")], eta_fixed={"i": 0.08})
    fit = gappy.ks.fit_blim(skills, constraints=constraints)
    rows = ks.IncompleteResponseMatrix(skills.items, gappy).aggregate()
    states = fit.states.to_numpy()

    def log_likelihood(x):
        beta, eta, pi = [*[x[0]] * 6, *x[1:4]], [*x[4:12], 0.08], [*x[12:], 1 - x[12:].sum()]
        return rows.counts @ np.log(oracles.probabilities(rows.patterns, states, beta, eta, pi))

    expected, covariance = numeric_errors(
        log_likelihood, [*fit.beta[5:], *fit.eta[:8], *fit.pi[:7]]
    )
    summary = fit.summary()
    found = summary["std_error"]
    assert_allclose([*found["beta"][5:], *found["eta"][:8], *found["pi"][:7]], expected, rtol=1e-4)
    assert found["pi"].iloc[7] == pytest.approx(np.sqrt(covariance[12:, 12:].sum()), rel=1e-4)
    assert summary.loc[("eta", "i"), "status"] == "fixed"
    assert summary.index.names == ["parameter", "label"]
    assert summary.columns.tolist() == ["estimate", "std_error", "lower", "upper", "status"]


def test_slm_standard_errors_equal_those_of_a_numerical_hessian():
    items = list("abc")
    chain = ks.space_from_prerequisites(items, [("a", "b"), ("b", "c")])
    rows = ks.simulate_blim(chain, 1000, omit_if_mastered=0.1, omit_if_not_mastered=0.1, seed=0)
    fit = rows.ks.fit_slm(chain, constraints=ks.BLIMConstraints(None, None, [items], [items]))

    def log_likelihood(x):
        beta, eta, a, b, c = x
        pi = [1 - a, a * (1 - b), a * b * (1 - c), a * b * c]
        return np.log(oracles.probabilities(rows, fit.states, beta, eta, pi)).sum()

    expected, _ = numeric_errors(log_likelihood, [fit.beta["a"], fit.eta["a"], *fit.g])
    found = fit.summary()["std_error"]
    assert_allclose([found["beta", "a"], found["eta", "a"], *found["g"]], expected, rtol=1e-4)
    assert found["pi", "{}"] == pytest.approx(expected[2], rel=1e-4)


def test_intervals_cover_with_a_quarter_missing(skills, truth):
    rng, true_values, covered = np.random.default_rng(0), np.concatenate(list(truth.values())), []
    for _ in range(200):
        data = ks.simulate_blim_incomplete(skills, rng.random((1000, 9)) > 0.25, **truth, seed=rng)
        summary = ks.fit_blim(skills, data).summary()
        covered.append((summary["lower"] <= true_values) & (true_values <= summary["upper"]))
    by_parameter = pd.concat(covered).groupby("parameter").mean()
    assert by_parameter.between(0.93, 0.97).all(), by_parameter


def test_without_hidden_states_the_interval_is_wilsons():
    known = ks.KnowledgeStructure(["a"], [["a"]])
    summary = ks.fit_blim(known, [[0], [1]], counts=[3, 17]).summary()
    assert_allclose(
        summary.loc[("beta", "a"), ["lower", "upper"]].tolist(), [0.05237, 0.36042], 1e-4
    )
    assert summary["status"].tolist() == ["estimated", "unidentified", "boundary"]


def test_a_rate_on_the_boundary_gets_no_standard_error(skills, gappy):
    summary = (
        gappy.assign(
            g=gappy["g"] * gappy["a"].fillna(0) * gappy["b"].fillna(0) * gappy["c"].fillna(0)
        )
        .ks.fit_blim(skills)
        .summary()
    )
    assert summary.loc[("eta", "g"), "status"] == "boundary"
    assert summary.loc[("eta", "g"), ["std_error", "lower", "upper"]].isna().all()


def test_only_a_maximum_of_the_likelihood_has_standard_errors(skills, gappy):
    assert set(gappy.ks.fit_blim(skills, method="MD").summary()["status"]) == {"no standard error"}


def test_the_classic_five_items_have_rank_14_of_18():
    states = ["", "a", "b", "ab", "abc", "abd", "abcd", "abce", "abcde"]
    structure = ks.KnowledgeStructure(list("abcde"), map(list, states))
    fit = ks.simulate_blim(structure, 2000, seed=0).ks.fit_blim(structure)
    found = fit.identifiability()
    assert (found.npar, found.rank, found.identified) == (18, 14, False)
    rates = [parameter for parameter in found.unidentified if parameter[0] != "pi"]
    assert rates == [("beta", "d"), ("beta", "e"), ("eta", "a"), ("eta", "b")]
    summary = fit.summary()
    assert summary.index[summary["status"] == "unidentified"].tolist() == found.unidentified
    mended = ks.BLIMConstraints(beta_fixed={"d": 0.1, "e": 0.1}, eta_fixed={"a": 0.1, "b": 0.1})
    assert ks.identifiability(structure, constraints=mended).identified

    # What is identified has the same standard error wherever on the ridge the rest is pinned.
    pins = ks.BLIMConstraints(fit.beta[["d", "e"]], fit.eta[["a", "b"]])
    pinned = ks.simulate_blim(structure, 2000, seed=0).ks.fit_blim(structure, constraints=pins)
    known = summary["status"] == "estimated"
    assert known.sum() == 6
    assert_allclose(pinned.summary()["std_error"][known], summary["std_error"][known], rtol=1e-3)


def test_a_long_chain_loses_only_its_two_ends():
    chain = ks.space_from_prerequisites(range(60), zip(range(59), range(1, 60), strict=True))
    found = ks.identifiability(chain)
    assert (found.npar, found.rank) == (180, 178)
    assert ks.identifiability(chain, family="SLM").rank == 178
    assert sorted(group[0] for group in found.trade_offs) == [("beta", 59), ("eta", 0)]


def test_the_design_decides(skills):
    assert ks.identifiability(skills).identified
    assert ks.identifiability(skills, np.eye(9)).rank == 9
    never_i = ks.identifiability(skills, [1] * 8 + [0])
    assert never_i.trade_offs == ((("beta", "i"),), (("eta", "i"),))
    many = np.random.default_rng(0).random((20_000, 9)) < 0.6
    many[1:, 8], many[0] = False, np.arange(9) > 0
    assert ks.identifiability(skills, many).identified


def test_too_many_parameters_are_refused_but_the_fit_prints():
    structure = ks.space_from_prerequisites(range(13), [])
    fit = ks.simulate_blim(structure, 5, seed=0).ks.fit_blim(structure, method="MD")
    with pytest.raises(ValueError, match="limited to 6,000"):
        fit.summary()
    assert "too many parameters" in repr(fit)
