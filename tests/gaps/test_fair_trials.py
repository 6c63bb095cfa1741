"""A trial must hide and weigh the cells that the caller had in mind."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.metrics import mean_absolute_error

RNG = np.random.default_rng(0)
HOURS = pd.date_range("2024", periods=2000, freq="h")
DS = xr.Dataset(
    {name: (["station", "time"], RNG.normal(size=(3, 2000))) for name in ("dust", "wind")},
    {"station": list("abc"), "time": HOURS},
)


@pytest.mark.parametrize("n_folds", [2, 5])
def test_a_fold_of_cells_has_neighbours_as_often_as_mcar(n_folds):
    data = DS.dust.where(DS.wind < 1)
    hidden = data.tsgap.folds(n_folds, seed=0).injected
    assert (hidden.sum("fold") == data.notnull()).all()
    assert (hidden.sum("time").max("fold") - hidden.sum("time").min("fold") <= 1).all()
    pairs = hidden & hidden.shift(time=1, fill_value=False)
    possible = data.notnull() & data.shift(time=1).notnull()
    assert float(pairs.sum() / possible.sum()) == pytest.approx(1 / n_folds, abs=0.03)


@pytest.mark.parametrize("form", [lambda ds: ds, xr.Dataset.chunk, xr.Dataset.to_dataframe])
def test_a_driver_is_spared_however_it_is_named(form):
    data = form(DS)
    by_label, by_array, other = (
        data.tsgap.simulate("mar", 0.2, driver=own, seed=0)
        for own in ("wind", data["wind"], data["wind"].rename("gusts"))
    )
    assert by_array.data.equals(by_label.data)
    assert other.data["wind"].isnull().any()


def test_a_static_driver_among_others_is_not_ignored():
    data = DS.assign(height=("station", [1, 50, 900.0]))
    options = {"driver": {"height": 5, "wind": 1}, "seed": 0}
    with pytest.raises(ValueError, match="pooled"):
        data.tsgap.simulate("mar", 0.2, **options)
    rates = data.tsgap.simulate("mar", 0.2, standardize="pooled", **options).injected.dust
    assert rates.mean("time")[2] > 0.4


def test_a_mask_is_not_taken_for_gappy_data():
    with pytest.raises(ValueError, match="gaps are NaN"):
        DS.dust.tsgap.simulate(
            "mcar", 0.2, pattern="transplant", like=DS.wind.drop_isel(time=[9]) > 1
        )


def test_a_metric_of_ones_own_gets_the_weights_or_raises():
    sim, weights = DS.dust.tsgap.simulate("mcar", 0.2, seed=0), DS.station.copy(data=[9.0, 1, 1])
    metrics = {"mae": "mae", "own": mean_absolute_error}
    found = sim.score(DS.wind, weights=weights, metrics=metrics)
    assert_allclose(found.own, found.mae)
    with pytest.raises(ValueError, match="would ignore the weights"):
        sim.score(DS.wind, weights=weights, metrics=lambda a, b: abs(a - b).mean())


@pytest.mark.parametrize("order", [1, -1])
def test_saved_cells_fit_times_that_were_parsed_or_not(order):
    dated = DS.to_dataframe().reset_index()
    dated["time"] = dated.time.dt.tz_localize("UTC")
    first, second = (dated, dated.assign(time=dated.time.dt.strftime("%FT%TZ")))[::order]
    sim = first.tsgap.simulate("mcar", 0.2, sample="station", seed=0)
    assert second.tsgap.replay(sim.to_dataset()).injected.equals(sim.injected)


def test_a_metric_keeps_weights_that_mean_something_else():
    def lopsided(truth, fill, weights=(1, 5)):
        return np.where(fill > truth, *weights).mean()

    sim = DS.dust.tsgap.simulate("mcar", 0.2, seed=0)
    assert sim.score(DS.dust - 1, metrics=lopsided).lopsided == 5
