import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from xr_tsgap import ks

SHARED = ks.BLIMConstraints(beta_equal=[list("abcdefghi")])


@pytest.fixture(scope="module")
def survey(gappy):
    rng = np.random.default_rng(0)
    return gappy.assign(w=rng.lognormal(3, 0.7, 800), school=rng.integers(40, size=800))


@pytest.mark.parametrize("clusters", [None, "school"])
def test_the_scale_of_the_weights_changes_nothing(skills, survey, clusters):
    def results(scale):
        rows, design = survey.assign(w=survey["w"] * scale), {"weights": "w", "clusters": clusters}
        fit = rows.ks.fit_blim(skills, **design)
        table = ks.compare(fit, rows.ks.fit_blim(skills, **design, constraints=SHARED))
        parts = fit.summary(), fit.pair_residuals(), table, fit.predict(rows).mastery
        return [part.select_dtypes("number") for part in parts]

    for small, large in zip(results(1e-6), results(1e3), strict=True):
        assert_allclose(small, large, rtol=1e-4, atol=1e-5)


def test_equal_weights_give_the_plain_fit(skills, gappy, fitted):
    fit = gappy.ks.fit_blim(skills, weights=np.full(800, 17.5))
    assert fit.log_likelihood == pytest.approx(fitted.log_likelihood)
    assert_allclose(fit.summary()["std_error"], fitted.summary()["std_error"], rtol=0.15)


def test_copies_within_a_cluster_add_no_precision(skills, gappy):
    once = gappy.ks.fit_blim(skills, clusters=gappy.index)
    copies = pd.concat([gappy] * 4)
    often = copies.ks.fit_blim(skills, clusters=copies.index)
    assert_allclose(often.summary()["std_error"], once.summary()["std_error"], rtol=1e-4)


def test_with_known_states_the_error_is_that_of_a_weighted_mean(k3):
    rng = np.random.default_rng(0)
    rows, w = ks.simulate_blim(k3, 400, beta=0, eta=0, seed=rng), rng.uniform(1, 9, 400)
    fit = rows.ks.fit_blim(k3, weights=w, constraints=ks.BLIMConstraints(0, 0))
    share = np.average(rows["b"], weights=w)
    expected = share, np.linalg.norm(w * (rows["b"] - share)) / w.sum()
    assert_allclose(fit.summary().loc[("pi", "{a, b}")].iloc[:2].tolist(), expected, rtol=1e-5)


def test_a_log_carries_its_design(skills, survey):
    log = survey.reset_index().melt(["index", "w", "school"], var_name="item").dropna()
    data = log.ks.from_long("index", "item", "value", weights="w", clusters="school")
    wide = survey.ks.fit_blim(skills, weights="w", clusters="school").summary()
    assert_allclose(ks.fit_blim(skills, data).summary()["std_error"], wide["std_error"], rtol=1e-4)
    with pytest.raises(ValueError, match="differs between the rows of person 0"):
        log.assign(w=range(len(log))).ks.from_long("index", "item", "value", weights="w")


def test_the_design_survives_saving(tmp_path, skills, survey):
    fit = survey.ks.fit_blim(skills, weights="w", clusters="school")
    fit.save(tmp_path / "fit.json")
    loaded = ks.load(tmp_path / "fit.json")
    assert loaded.summary().equals(fit.summary()) and loaded.model.pi.equals(fit.model.pi)
    with pytest.raises(ValueError, match="Use pair_residuals"):
        loaded.bootstrap(9, mask_model="fixed")


def test_fractional_counts_are_fitted_but_are_not_people(skills, survey):
    fit = survey.ks.fit_blim(skills, counts="w")
    assert_allclose(fit.pi, survey.ks.fit_blim(skills, weights="w").pi, atol=1e-5)
    assert "weights=" in repr(fit)
    for refused in fit.summary, fit.pair_residuals, lambda: ks.compare(fit, fit):
        with pytest.raises(ValueError, match="weights="):
            refused()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [-1] + [1] * 799}, "row 0 is -1"),
        ({"weights": "wieght"}, "weights column"),
        ({"clusters": [None] + [1] * 799}, "row 0 has no cluster"),
        ({"clusters": [1] * 800}, "one cluster"),
    ],
)
def test_bad_designs(skills, survey, options, message):
    with pytest.raises(ValueError, match=message):
        survey.ks.fit_blim(skills, **options)


def test_timss_equals_r_cdm_and_the_jackknife(real_data, read):
    structure = ks.KnowledgeStructure.from_qmatrix(read("timss11_qmatrix.csv"))
    fit = read("timss11_g4_aut.csv.gz").ks.fit_blim(
        structure, weights="TOTWGT", clusters="IDSCHOOL"
    )
    reference = json.loads((real_data / "responses" / "reference_cdm.json").read_text())[-1]
    assert fit.log_likelihood == pytest.approx(reference["log_likelihood"], abs=0.01)
    jackknife = read("timss11_jackknife.csv").set_index(["parameter", "label"])["std_error"]
    assert (fit.summary()["std_error"] / jackknife).median() == pytest.approx(1, abs=0.1)


def test_fits_with_other_clusters_are_not_compared(skills, survey, fitted):
    with pytest.raises(ValueError, match="clusters differ"):
        ks.compare(fitted, survey.ks.fit_blim(skills, clusters="school"))
