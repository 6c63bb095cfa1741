import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.ks import oracles
from xr_tsgap import ks

pytestmark = pytest.mark.filterwarnings("ignore::xr_tsgap.ks.ReversedItemWarning")


def test_on_complete_data_the_saturated_fit_is_the_table_of_shares():
    rows = pd.DataFrame(np.random.default_rng(0).integers(2, size=(6, 80)))
    counts = np.arange(1, 7)
    saturated = ks.saturated_incomplete(rows, counts=counts)
    assert saturated.log_likelihood == pytest.approx(counts @ np.log(counts / 21))
    assert_allclose([saturated.probabilities[tuple(row)] for row in rows.to_numpy()], counts / 21)


def test_a_capped_saturated_fit_reports_a_gap_that_bounds_the_loss(gappy):
    best = ks.saturated_incomplete(gappy)
    assert best.converged and best.optimality_gap <= 1e-7
    assert np.diff(best.objective_history).min() > -1e-9
    with pytest.warns(ks.ConvergenceWarning, match="may be too small"):
        capped = ks.saturated_incomplete(gappy, max_iter=2)
    assert not capped.converged and capped.n_iterations == 2
    assert 0 < best.log_likelihood - capped.log_likelihood <= 800 * capped.optimality_gap

    cells, rows = oracles.all_rows([True] * 9), gappy.to_numpy()[:, None]
    agrees = ((rows == cells) | np.isnan(rows)).all(axis=2)
    p = capped.probabilities.reindex(list(map(tuple, cells.astype(int))), fill_value=0).to_numpy()
    assert capped.log_likelihood == pytest.approx(np.log(agrees @ p).sum())
    assert capped.optimality_gap == pytest.approx((1 / (agrees @ p) @ agrees).max() / 800 - 1)


def test_g2_is_nan_when_the_saturated_fit_stops_below_the_model(k3):
    rows = [[0, 0], [1, 0], [1, 1], [0, 1], [1, None], [None, 0]]
    fit = ks.fit_blim(k3, rows, counts=[2, 4, 3, 1, 300, 300])
    assert 0 <= fit.gof().G2 < 1e-3
    with pytest.warns(ks.ConvergenceWarning, match="G2 is NaN"):
        assert np.isnan(fit.gof(max_iter=1).G2)


def test_the_guards_refuse_before_listing(fitted):
    for limit in "max_patterns", "max_memory_bytes":
        with pytest.raises(ValueError, match=f"above {limit}=500"):
            fitted.gof(**{limit: 500})
    with pytest.raises(ValueError, match=r"about 2\*\*199 complete patterns"):
        ks.saturated_incomplete(pd.DataFrame([[1] + [None] * 199]))


def test_held_out_log_loss(fitted, skills, truth):
    new = ks.simulate_blim(skills, 200, **truth, omit_if_mastered=0.1, seed=9)
    expected = -oracles.log_likelihood(fitted, new) / new.count().sum()
    assert fitted.log_loss(new) == pytest.approx(expected)
    assert fitted.gof(new).log_likelihood == pytest.approx(oracles.log_likelihood(fitted, new))


def test_pair_residuals_find_a_copied_answer(skills, gappy, fitted):
    residuals = fitted.pair_residuals()
    assert residuals["z"].abs().max() < 3
    counts = pd.crosstab(gappy["a"], gappy["g"]).to_numpy()
    assert residuals.loc[("a", "g"), "n"] == counts.sum()
    (w, x), (y, z) = counts + 0.5
    assert residuals.loc[("a", "g"), "observed"] == pytest.approx(np.log(w * z / x / y))
    copied = gappy.assign(h=gappy["h"].where(np.arange(800) % 2 == 0, gappy["c"]))
    assert copied.ks.fit_blim(skills).pair_residuals()["z"].idxmax() == ("c", "h")


def test_items_that_never_meet():
    rows = pd.DataFrame([[1, 0, None], [None, 1, 0]], columns=list("abc"))
    fit = rows.ks.fit_blim(ks.space_from_prerequisites(list("abc"), [("a", "b"), ("b", "c")]))
    residuals = fit.pair_residuals()
    assert residuals["status"].tolist() == ["observed", "not observed", "observed"]
    assert residuals["z"].isna().tolist() == [False, True, False]
    result = rows.ks.iita()
    assert result.unobserved_pairs == [("a", "c")]
    assert not {("a", "c"), ("c", "a")} & set(result.relation)


def test_compare_prefers_the_true_structure(skills, gappy, fitted, truth):
    items = skills.items[::-1]
    crude = gappy[::-1].ks.fit_blim(ks.KnowledgeStructure(items, [[], items]))
    new = ks.simulate_blim(skills, 500, **truth, seed=10)
    table = ks.compare(crude=crude, true=fitted, held_out=new)
    assert table[["aic", "bic", "log_loss"]].idxmin().tolist() == ["true"] * 3
    assert table.loc["crude", "delta_bic"] == crude.bic - fitted.bic
    assert ks.compare([crude, fitted]).equals(ks.compare(crude, fitted))


def test_compare_refuses_likelihoods_of_different_things(skills, gappy, fitted):
    fewer_items = skills.to_frame().drop(columns="i")
    for other, message in [
        (gappy.ks.fit_blim(skills, missing="wrong"), "different outcomes"),
        (gappy.ks.fit_blim(skills, missing="model"), "different outcomes"),
        (gappy[1:].ks.fit_blim(skills), "different rows"),
        (gappy.ks.fit_blim(fewer_items), "only one has the items 'i'"),
    ]:
        with pytest.raises(ValueError, match=message):
            ks.compare(fitted, other)


def test_new_tables_are_weighted_however_the_counts_were_given(k3, table):
    fixed = ks.BLIMConstraints(beta_fixed=0.1, eta_fixed=0.1)
    by_label, by_series, by_list = (
        table.ks.fit_blim(k3, counts=counts, constraints=fixed)
        for counts in ("n", table["n"], table["n"].tolist())
    )
    loss = by_label.log_loss()
    assert_allclose(by_series.log_loss(table), loss)
    assert_allclose(by_label.log_loss(table.rename(columns=str.upper)), loss)
    assert_allclose(ks.compare(by_list, by_label, held_out=table)["log_loss"], loss)
    twice = table.assign(m=table["n"])
    with pytest.raises(ValueError, match="keep only one"):
        ks.compare(by_label, twice.ks.fit_blim(k3, counts="m", constraints=fixed), held_out=twice)


def test_too_many_pairs_are_refused():
    structure = ks.KnowledgeStructure(range(2001), [[], range(2001)])
    fit = ks.fit_blim(structure, structure.to_frame())
    with pytest.raises(ValueError, match="up to 2,000 items"):
        fit.pair_residuals()
