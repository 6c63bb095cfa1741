import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from xr_tsgap import ks
from xr_tsgap.ks.models import prediction

EXACT = ks.BLIMConstraints(beta_fixed=0, eta_fixed=0, pi_fixed=[0.2, 0.5, 0.3])


def test_every_row_is_predicted_on_the_callers_index(k3):
    index = pd.MultiIndex.from_tuples([("x", 1), ("x", 1), ("y", 2), ("y", 3)])
    rows = pd.DataFrame({"b": [0, None, 1, 1], "a": [1, None, 1, 0]}, index)
    result = ks.fit_blim(k3, [[1, 0]], constraints=EXACT).predict(rows)
    assert_allclose(result.posterior, [[0, 1, 0], [0.2, 0.5, 0.3], [0, 0, 1], [np.nan] * 3])
    assert_allclose(result.log_probability, [np.log(0.5), 0, np.log(0.3), -np.inf])
    assert_allclose(result.mastery, [[1, 0], [0.8, 0.3], [1, 1], [np.nan] * 2])
    assert result.state.dropna().tolist() == ["{a}", "{a, b}"]
    assert result.state.isna().tolist() == [False, True, False, True]
    assert result.outer_fringe["b"].tolist() == [True, False, False, False]
    for name in "posterior", "log_probability", "mastery", "state", "outer_fringe", "ready":
        assert getattr(result, name).index.equals(index)


def test_arrays_single_people_and_no_people(fitted, gappy):
    expected = fitted.predict(gappy).posterior
    assert_allclose(fitted.predict(gappy.to_numpy()).posterior, expected)
    for person in gappy.iloc[3], gappy.iloc[3].to_dict(), gappy.iloc[3].to_numpy():
        assert_allclose(fitted.predict(person).posterior, expected.iloc[[3]])
    assert fitted.predict(gappy.head(0)).mastery.shape == (0, 9)


def test_new_data_is_read_as_the_fitted_data_was(k3, table):
    table = table.fillna(9)
    fit = table.ks.fit_blim(k3, counts="n", na_values=9, constraints=ks.BLIMConstraints(0.1, 0.1))
    assert len(fit.predict(table).state) == 5
    assert ks.incomplete_gof(fit, table).G2 == fit.gof().G2
    assert ks.independent_mask_pearson(fit, table) == fit.pearson()


def test_blocks_of_rows_land_in_the_right_places():
    structure = ks.space_from_prerequisites(range(11), [])
    rows = ks.simulate_blim(structure, 1500, seed=0)
    fit = rows.ks.fit_blim(
        structure, constraints=ks.BLIMConstraints(0.1, 0.1, (), (), [2**-11] * 2**11)
    )
    assert_allclose(fit.predict(rows).mastery, 0.1 + 0.8 * rows)


def test_an_oversized_posterior_is_refused_but_the_rest_works(fitted, gappy, monkeypatch):
    monkeypatch.setattr(prediction, "MOST_POSTERIOR_CELLS", 1000)
    result = fitted.predict(gappy)
    with pytest.raises(ValueError, match="fewer rows"):
        _ = result.posterior
    assert len(result.mastery) == 800
