import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.ks import oracles
from xr_tsgap import ks

OMISSIONS = {"omit_if_mastered": 0.05, "omit_if_not_mastered": 0.4}


@pytest.fixture(scope="module")
def booklets(skills, truth):
    """Responses with omissions that depend on mastery, and which cells were shown."""
    rows = ks.simulate_blim(skills, 12_000, **truth, **OMISSIONS, seed=11)
    shown = pd.DataFrame(np.arange(12_000)[:, None] % 4 != np.arange(9) % 4, columns=rows.columns)
    return rows.where(shown), shown


@pytest.fixture(scope="module")
def missblim(skills, booklets):
    rows, shown = booklets
    return rows.ks.fit_blim(skills, missing="model", presented=shown[::-1])


def test_missblim_recovers_the_truth_and_equals_its_oracle(missblim, booklets, truth):
    for name, value in (truth | OMISSIONS).items():
        assert_allclose(getattr(missblim, name), value, atol=0.03)
    rows, shown = booklets
    expected = np.log(oracles.missblim_probabilities(rows, shown, missblim))
    assert missblim.log_likelihood == pytest.approx(expected.sum())
    predicted = ks.predict_blim_incomplete(missblim, rows, presented=shown)
    assert_allclose(predicted.log_probability, expected)
    assert missblim.npar == 4 * 9 + 7
    assert missblim.pair_residuals()["z"].abs().max() < 3.5


def test_prediction_must_know_which_blanks_were_shown(missblim, booklets):
    with pytest.raises(ValueError, match="Pass presented="):
        missblim.predict(booklets[0])
    blank = np.full(9, np.nan)
    unseen = missblim.predict(blank, presented=np.zeros(9))
    assert_allclose(unseen.posterior.iloc[0], missblim.model.pi)
    assert missblim.predict(blank, presented=True).posterior["{}"].item() > 0.9


def test_wrong_scores_only_the_cells_that_were_shown(skills, booklets):
    rows, shown = booklets
    fit = rows.ks.fit_blim(skills, missing="wrong", presented=shown)
    scored = rows.fillna(0).where(shown)
    by_hand = scored.ks.fit_blim(skills)
    assert fit.log_likelihood == by_hand.log_likelihood
    assert fit.predict(rows, presented=shown).state.equals(by_hand.predict(scored).state)
    tests = [f.bootstrap(2, mask_model="fixed", statistic="X2", seed=0) for f in (fit, by_hand)]
    assert tests[0].replicates.equals(tests[1].replicates)


@pytest.mark.parametrize("missing", ["wrong", "model"])
def test_wholly_blank_rows_count_as_omissions_only_once_confirmed(skills, gappy, missing):
    padded = gappy.reindex(range(810))
    with pytest.raises(ValueError, match=r"Row \d+ is wholly blank.*presented=True"):
        padded.ks.fit_blim(skills, missing=missing)
    assert padded.ks.fit_blim(skills, missing=missing, presented=True).n_informative == 810
    assert padded.ks.fit_blim(skills, missing=missing, counts=padded.index < 800).converged


def test_simulation_and_the_bootstrap_draw_omissions_from_the_model(missblim):
    drawn = missblim.simulate(20_000, seed=0)
    mastery = missblim.pi @ missblim.states
    expected = mastery * missblim.omit_if_mastered + (1 - mastery) * missblim.omit_if_not_mastered
    assert_allclose(drawn.isna().mean(), expected, atol=0.012)
    test = missblim.bootstrap(4, mask_model="fixed", statistic="X2", seed=0)
    assert_allclose(test.parameter_replicates("omit_if_not_mastered").mean(), 0.4, atol=0.03)
    assert test.replicates["X2"].mean() == pytest.approx(test.observed, rel=0.3)


def test_missblim_is_tested_against_the_table_of_three_outcomes(k3):
    rows = ks.simulate_blim(k3, 500, **OMISSIONS, seed=0)
    fit = rows.ks.fit_blim(k3, missing="model", presented=True)
    counts = rows.value_counts(dropna=False)
    assert fit.gof().saturated.log_likelihood == pytest.approx(counts @ np.log(counts / 500))


def test_equal_omission_rates_are_rejected_only_when_they_differ(skills, truth, booklets):
    rows, shown = booklets
    result = rows.ks.compare_treatments(skills, presented=shown, n_replicates=19)
    assert result.df == 9 and result.p_value < 1e-20
    assert result.pi.columns.tolist() == ["ignore", "wrong", "model"]
    assert "on 9 items" in repr(result)
    equal = dict.fromkeys(OMISSIONS, 0.2)
    samples = [ks.simulate_blim(skills, 400, **truth, **equal, seed=seed) for seed in range(40)]
    tests = [sample.ks.compare_treatments(skills, n_replicates=19) for sample in samples]
    assert np.mean([test.statistic for test in tests]) == pytest.approx(9, abs=2)
    assert np.mean([test.p_value for test in tests]) == pytest.approx(0.5, abs=0.15)


def test_without_omissions_there_is_nothing_to_test(skills, truth):
    result = ks.simulate_blim(skills, 300, **truth, seed=0).ks.compare_treatments(skills)
    assert result.df == 0 and np.isnan(result.p_value)


def test_blank_rows_of_a_matrix_can_be_confirmed():
    chain = ks.space_from_prerequisites(["a", "b"], [("a", "b")])
    table = pd.DataFrame({"a": [1, 1, 0, None], "b": [1, 0, 0, None]})
    matrix = ks.IncompleteResponseMatrix(["a", "b"], table)
    exact = {"missing": "wrong", "constraints": ks.BLIMConstraints(beta_fixed=0, eta_fixed=0)}
    with pytest.raises(ValueError, match="presented=True"):
        ks.fit_blim(chain, matrix, **exact)
    assert ks.fit_blim(chain, matrix, presented=True, **exact).pi["{}"] == pytest.approx(0.5)
    assert table.ks.fit_blim(chain, weights=[1, 1, 1, 0], **exact).pi["{}"] == pytest.approx(1 / 3)
