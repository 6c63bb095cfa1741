import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.ks import oracles
from xr_tsgap import ks
from xr_tsgap.ks.core import listed

FIXED = ks.BLIMConstraints(beta_fixed={"a": 0.1, "b": 0.1}, eta_fixed={"a": 0.1, "b": 0.1})


def test_matrices_arrays_and_frames_give_one_fit(k3, table):
    rows, counts = table[["a", "b"]].to_numpy(), table["n"].to_numpy()
    swapped = ks.IncompleteResponseMatrix(["b", "a"], rows[:, ::-1], counts=counts)
    fit = ks.estimate_blim_incomplete(k3, swapped, constraints=FIXED)
    assert fit.converged and fit.n_informative == 103
    assert fit.log_likelihood == pytest.approx(oracles.log_likelihood(fit, rows, counts))
    for other in (
        ks.fit_blim(k3, rows, counts=counts, constraints=FIXED),
        table[::-1].ks.fit_blim(k3.to_frame(), counts="n", constraints=FIXED),
    ):
        pd.testing.assert_series_equal(other.pi, fit.pi, check_exact=True)
    assert fit.states.index.equals(fit.pi.index)
    assert fit.aic == pytest.approx(4 - 2 * fit.log_likelihood)
    assert fit.bic == pytest.approx(2 * np.log(103) - 2 * fit.log_likelihood)


@pytest.mark.parametrize("method", ["ML", "MDML"])
def test_one_iteration_is_the_em_update(skills, gappy, truth, method):
    starts = {f"{name}_init": value for name, value in truth.items()}
    with pytest.warns(ks.ConvergenceWarning):
        fit = gappy.ks.fit_blim(skills, method=method, max_iter=1, **starts)
    step = oracles.em_step(gappy, np.ones(800), fit.states, **truth, nearest_only=method != "ML")
    for found, expected in zip((fit.beta, fit.eta, fit.pi), step, strict=True):
        assert_allclose(found, expected, rtol=1e-12)
    assert (fit.converged, fit.n_iterations, len(fit.objective_history)) == (False, 1, 2)
    assert fit.log_likelihood == pytest.approx(oracles.log_likelihood(fit, gappy))


def test_md_weighs_the_nearest_states_alike(skills, gappy):
    fit = gappy.ks.fit_blim(skills, method="MD")
    half = np.full(9, 0.5)
    step = oracles.em_step(gappy, np.ones(800), fit.states, half, half, np.ones(8), True)
    for found, expected in zip((fit.beta, fit.eta, fit.pi), step, strict=True):
        assert_allclose(found, expected, rtol=1e-12)
    distances = (gappy.to_numpy()[:, None] == 1 - fit.states.to_numpy()).sum(axis=2)
    assert fit.discrepancy == pytest.approx(distances.min(axis=1).mean())


@pytest.mark.parametrize("method", ["MD", "MDML"])
def test_discrepancy_methods_recover_a_truth_with_missing_cells(skills, truth, method):
    table = ks.simulate_blim(skills, 20_000, beta=0.02, eta=0.02, pi=truth["pi"], seed=3)
    table = table.where(np.random.default_rng(4).random(table.shape) > 0.2)
    fit = table.ks.fit_blim(skills, method=method)
    assert_allclose(fit.pi, truth["pi"], atol=0.015)
    assert_allclose([fit.beta, fit.eta], 0.02, atol=0.015)


def test_mdml_is_finite_near_zero(k3):
    fit = ks.fit_blim(k3, [[0, 0], [1, 0], [1, 1], [0, 1]], counts=[20, 40, 30, 1], method="MDML")
    assert fit.converged and np.isfinite([*fit.beta, *fit.eta, *fit.pi, fit.log_likelihood]).all()


def test_the_prior_is_recovered_with_nine_tenths_missing(skills, truth):
    mask = np.random.default_rng(5).random((600_000, 9)) < 0.1
    fit = ks.fit_blim(skills, ks.simulate_blim_incomplete(skills, mask, **truth, seed=6))
    assert fit.converged
    assert_allclose(fit.pi, truth["pi"], atol=0.015)


def test_the_slm_recovers_g_with_missing_cells():
    space = ks.space_from_prerequisites(list("abcd"), [("a", "b"), ("a", "c"), ("c", "d")])
    g = dict(zip("abcd", [0.85, 0.6, 0.7, 0.5], strict=True))

    def prior(g):
        return [
            np.prod([g[q] for q in state]) * np.prod([1 - g[q] for q in space.outer_fringe(state)])
            for state in space
        ]

    mask = np.random.default_rng(7).random((60_000, 4)) > 0.25
    data = ks.simulate_blim_incomplete(space, mask, pi=prior(g), seed=8)
    equal = ks.BLIMConstraints(beta_equal=[list("abcd")], eta_equal=[list("abcd")])
    fit = ks.fit_slm(space, data, constraints=equal)
    assert fit.converged and fit.npar == 6
    assert_allclose(fit.g, list(g.values()), atol=0.015)
    assert_allclose(fit.pi, prior(fit.g))
    assert fit.log_likelihood == pytest.approx(oracles.log_likelihood(fit, data.patterns))


def test_the_slm_refuses_other_structures(skills, gappy, fitted):
    with pytest.raises(ValueError, match="needs a learning space"):
        gappy.ks.fit_slm(skills)
    with pytest.raises(AttributeError, match="fit_slm"):
        _ = fitted.g


def test_empty_rows_change_nothing_but_the_head_count(k3, table):
    fit = table.ks.fit_blim(k3, counts="n")
    table.loc["empty"] = [np.nan, np.nan, 500]
    padded = table.ks.fit_blim(k3, counts="n")
    assert_array_equal(padded.objective_history, fit.objective_history)
    assert (padded.n_respondents, padded.n_informative) == (603, 103)
    assert (padded.bic, padded.gof().G2, padded.pearson()) == (fit.bic, fit.gof().G2, fit.pearson())
    for rows in table.tail(1), table.head(0), table.assign(n=0):
        with pytest.raises(ValueError, match="No row has an answer"):
            rows.ks.fit_blim(k3, counts="n")


def test_an_unobserved_item_keeps_its_start_unless_it_is_shared(skills, gappy):
    shared = ks.BLIMConstraints(beta_equal=[["a", "i"]])
    with pytest.warns(ks.UnobservedItemWarning, match="'i'"):
        fit = gappy.assign(i=np.nan).ks.fit_blim(
            skills, eta_init={"i": 0.23}, constraints=shared, n_restarts=3, seed=0
        )
    assert {attempt.eta["i"] for attempt in fit.restarts} == {0.23}
    assert fit.beta["i"] == fit.beta["a"] != 0.1


def test_a_fixed_prior_may_hold_zeros(k3, table):
    constraints = ks.BLIMConstraints(pi_fixed={"{}": 0.5, ("a",): 0.5})
    fit = table.ks.fit_blim(k3, counts="n", constraints=constraints)
    assert fit.pi.tolist() == [0.5, 0.5, 0]
    assert (fit.beta["b"], fit.npar) == (0.1, 4)


def test_groups_merge_and_take_a_fixed_value(k3, table, skills, gappy):
    constraints = ks.BLIMConstraints(beta_equal=[["a", "b"]], beta_fixed={"a": 0.2})
    fit = table.ks.fit_blim(k3, counts="n", constraints=constraints)
    assert (fit.beta.tolist(), fit.npar) == ([0.2, 0.2], 4)
    chained = ks.BLIMConstraints(eta_equal=[["a", "b"], ["c", "d"], ["b", "c"]])
    fit = gappy.ks.fit_blim(skills, constraints=chained)
    assert (fit.eta[list("abcd")].nunique(), fit.npar) == (1, 22)


def test_free_rates_stop_at_the_box_and_fixed_zeros_stay_exact(k3):
    constraints = ks.BLIMConstraints(eta_fixed=0, pi_fixed=[0, 0, 1])
    fit = ks.fit_blim(k3, [[1, 1]], constraints=constraints)
    assert (fit.beta.tolist(), fit.eta.tolist()) == ([1e-6, 1e-6], [0, 0])


@pytest.mark.parametrize("method", ["ML", "MD", "MDML"])
def test_an_impossible_row_raises_unless_it_has_no_weight(k3, table, method):
    options = {"counts": "n", "constraints": ks.BLIMConstraints(0, 0), "method": method}
    with pytest.raises(ValueError, match=r"{'a': 0, 'b': 1} have probability zero"):
        table.ks.fit_blim(k3, **options)
    assert table.assign(n=[20, 40, 30, 0, 10]).ks.fit_blim(k3, **options).converged


def test_fractional_counts_are_weights(k3, table):
    fit = table.assign(n=table["n"] / 7).ks.fit_blim(k3, counts="n", constraints=FIXED)
    whole = table.ks.fit_blim(k3, counts="n", constraints=FIXED)
    assert fit.log_likelihood == pytest.approx(whole.log_likelihood / 7)
    assert_allclose(fit.pi, whole.pi)


def test_restarts_are_all_kept_and_the_best_wins(skills, gappy, fitted):
    stuck = {"beta_init": 0.5, "eta_init": 0.5}  # A saddle point, which EM cannot leave.
    fit, again = (gappy.ks.fit_blim(skills, **stuck, n_restarts=4, seed=1) for _ in range(2))
    values = [attempt.log_likelihood for attempt in fit.restarts]
    assert len(values) == 4 and values[0] < fitted.log_likelihood - 10
    assert fit.log_likelihood == pytest.approx(fitted.log_likelihood, abs=1e-6)
    assert values == [attempt.log_likelihood for attempt in again.restarts]


def test_a_reversed_item_is_reported_at_the_callers_line(skills, gappy):
    with pytest.warns(ks.ReversedItemWarning, match="for 'g':") as caught:
        gappy.assign(g=1 - gappy["g"]).ks.fit_blim(skills)
    assert caught[0].filename == __file__


def test_a_rate_behind_only_empty_states_does_not_block_convergence():
    chain = ks.space_from_prerequisites(range(12), zip(range(11), range(1, 12), strict=True))
    for seed in range(10):
        table = ks.simulate_blim(chain, 300, seed=seed)
        table.iloc[:150, 6:] = np.nan
        with warnings.catch_warnings(action="ignore", category=ks.ReversedItemWarning):
            assert table.ks.fit_blim(chain, missing="model").n_iterations < 200


@pytest.mark.filterwarnings("ignore::xr_tsgap.ks.ReversedItemWarning")
def test_a_state_that_takes_all_the_mass_converges():
    structure = ks.KnowledgeStructure(list("abcd"), [["a", "b"], [], ["a"], ["b", "c"]])
    constraints = ks.BLIMConstraints(eta_fixed={"a": 0.15, "b": 0.15})
    assert ks.fit_blim(structure, [[0, 1, 1, 0]], counts=[2.5], constraints=constraints).converged


def test_very_long_tests_do_not_underflow():
    items = range(2000)
    structure = ks.KnowledgeStructure(items, [[], items[:1000], items])
    table = ks.simulate_blim(structure, 12, beta=0.3, eta=0.3, seed=0)
    fit = table.ks.fit_blim(structure, constraints=ks.BLIMConstraints(0.3, 0.3))
    n_errors = (table.to_numpy()[:, None] != fit.states.to_numpy()).sum(axis=2)
    joint = n_errors * np.log(0.3) + (2000 - n_errors) * np.log(0.7) + np.log(fit.pi.to_numpy())
    expected = np.logaddexp.reduce(joint, axis=1)
    assert expected.max() < -1000
    assert_allclose(ks.predict_blim_incomplete(fit, table).log_probability, expected)
    assert fit.log_likelihood == pytest.approx(expected.sum())


def test_splitting_the_rows_over_threads_changes_nothing(skills, truth, monkeypatch):
    table = ks.simulate_blim(skills, 20_000, **truth, omit_if_mastered=0.3, seed=0)
    whole = table.ks.fit_blim(skills)
    monkeypatch.setattr(listed, "TASK_WORK", 1000)
    assert len(whole.likelihood(whole.patterns)._tasks) > 1
    histories = []
    for threads in "1", "3":
        monkeypatch.setenv("XR_TSGAP_THREADS", threads)
        histories.append(table.ks.fit_blim(skills).objective_history)
    assert_array_equal(*histories)
    assert histories[0][-1] == pytest.approx(whole.log_likelihood, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pi_init": [0.5, 0.5, 0]}, "no mass to '{a, b}'"),
        ({"pi_init": [1, 1, 1]}, "sums to 3"),
        ({"beta_init": 1.5}, "below 1"),
        ({"eta_init": [0.1]}, "1 values for 2 items"),
        ({"missing": "wrnog"}, "Did you mean 'wrong'"),
        ({"method": "mdlm"}, "Did you mean 'MDML'"),
        ({"method": "MD", "missing": "model"}, "needs method='ML'"),
        ({"n_restarts": 0}, "1 or more"),
        ({"n_restarts": 10**9}, "above the limit"),
        ({"max_iter": 2.5}, "whole number"),
        ({"tol": -1}, "positive"),
        ({"constraints": ks.BLIMConstraints(beta_fixed={"z": 0.1})}, "Unknown item in beta_fixed"),
        ({"constraints": ks.BLIMConstraints(eta_fixed={"a": np.nan})}, "holds nan"),
        ({"constraints": ks.BLIMConstraints([0.1, 0.2], None, [["a", "b"]])}, "different values"),
        ({"constraints": ks.BLIMConstraints(pi_fixed={("b",): 1})}, "not a state"),
    ],
)
def test_bad_options(k3, table, options, message):
    with pytest.raises(ValueError, match=message):
        table.ks.fit_blim(k3, counts="n", **options)


def test_the_printed_fit_marks_what_it_cannot_estimate(k3, table, fitted):
    lines = repr(table.ks.fit_blim(k3, counts="n", constraints=ks.BLIMConstraints({"a": 0.1})))
    assert "0.100 =" in lines and "? not identified" in lines
    std_error = fitted.summary().loc[("beta", "a"), "std_error"]
    assert f"{fitted.beta['a']:.3f} ({std_error:.3f})" in repr(fitted)
    assert len(repr(fitted).splitlines()) < 26


def test_labels_stay_text_in_html():
    structure = ks.space_from_prerequisites(["<b>&"], [])
    html = ks.fit_blim(structure, [[0], [1]])._repr_html_()
    assert "&lt;b&gt;&amp;" in html and "<b>" not in html


def test_arguments_may_be_typed_as_in_the_other_half(skills, gappy):
    typed = gappy.ks.fit_blim(skills, method="ml", missing="Wrong", n_restarts=3.0, seed=0)
    assert (typed.method, typed.missing, len(typed.restarts)) == ("ML", "wrong", 3)


def test_a_table_of_frequencies_is_not_taken_for_a_handful_of_people(k3, table):
    for name in "n", "Count", "freq ":
        with pytest.raises(ValueError, match=f"counts={name!r}, or counts=False"):
            table.rename(columns={"n": name}).ks.fit_blim(k3)
    assert table.ks.fit_blim(k3, counts=False).n_respondents == 5
    assert table.rename(columns={"n": "N"}).ks.fit_blim(k3, counts="n").n_respondents == 103


def test_reversed_keys_are_found_and_named(skills, gappy, fitted):
    keyed = gappy.assign(**{item: 1 - gappy[item] for item in "abgh"})
    with pytest.warns(ks.ReversedItemWarning):
        fit = keyed.ks.fit_blim(skills)
    assert fit.log_likelihood == pytest.approx(fitted.log_likelihood)


def test_printing_a_large_fit_works_nothing_out():
    structure = ks.space_from_prerequisites(range(12), [])
    fit = ks.simulate_blim(structure, 50, seed=0).ks.fit_blim(structure)
    assert "summary()" in repr(fit) and "<table" in fit._repr_html_()
    assert not {"dependence", "covariance", "model"} & set(vars(fit))


@pytest.mark.parametrize("name", ["size", "proportion", "Anzahl", 0])
def test_nor_under_another_name(name):
    structure = ks.space_from_prerequisites(list("abcde"), [("a", "b")])
    rows = ks.simulate_blim(structure, 600, seed=0)
    table = rows.value_counts(normalize=name == "proportion").reset_index(name=name)
    for reader in partial(ks.fit_blim, structure), ks.BLIM(structure).log_loss:
        with pytest.raises(ValueError, match="table of frequencies"):
            reader(table)


def test_the_fitted_rows_without_their_counts_raise(k3, table):
    rows, counts = table[["a", "b"]], table["n"].tolist()
    fit = rows.ks.fit_blim(k3, counts=counts)
    with pytest.raises(ValueError, match="without their counts"):
        fit.log_loss(rows)
    assert fit.log_loss(rows, counts=counts) == fit.log_loss() != fit.log_loss(rows, counts=False)


def test_a_qmatrix_is_not_taken_for_a_table_of_states():
    qmatrix = pd.DataFrame([[1, 0], [0, 1], [1, 1]], list("abc"), ["A", "B"])
    table = ks.simulate_blim(ks.KnowledgeStructure.from_qmatrix(qmatrix), 50, seed=0)
    with pytest.raises(ValueError, match="from_qmatrix"):
        table.ks.fit_blim(qmatrix)


def test_equal_rates_need_their_groups():
    with pytest.raises(TypeError, match="list of groups"):
        ks.BLIMConstraints(beta_equal=True)
