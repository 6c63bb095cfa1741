"""The probabilities follow the formulas, and the patterns keep their trace."""

import numpy as np
import pytest
import xarray as xr

from tests.gaps.oracles import PATTERNS, ar1, auc, calibrated, eligible, options_for, z_scores


def assert_chances(sim, expected, tolerance=5e-5):
    found = sim.mechanism_probability
    np.testing.assert_allclose(found, expected.transpose(*found.dims), atol=tolerance)


def test_mcar_probability_is_the_rate_on_eligible_cells():
    da = ar1(3, 50, 2, nan=0.2)
    assert_chances(da.tsgap.simulate("mcar", 0.3, target="b"), 0.3 * eligible(da, "mar"), 0)


@pytest.mark.parametrize("mode", ["high", "low", "extreme"])
@pytest.mark.parametrize("rate", [0.001, 0.2, 0.9])
def test_mnar_probability(mode, rate):
    da = np.exp(ar1(6, 500, 3, nan=0.1) / 4)
    z = z_scores(da)
    expected = calibrated({"high": z, "low": -z, "extreme": abs(z)}[mode], da.notnull(), rate, 1.5)
    # At the lowest rate one offset would treat the features unequally; as samples they share it.
    sim = da.tsgap.simulate("mnar", rate, mnar_mode=mode, strength=1.5, feature=False)
    assert_chances(sim, expected, 2e-4)
    assert float(sim.mechanism_probability.sum()) == pytest.approx(rate * int(da.count()), rel=1e-3)


@pytest.mark.parametrize("direction", ["positive", "negative"])
@pytest.mark.parametrize(("rate", "floor"), [(0.3, 0.05), (0.02, 0.01)])
@pytest.mark.parametrize("scaled", [True, False])
def test_mar_probability_with_weights_floor_and_missing_drivers(direction, rate, floor, scaled):
    da = ar1(6, 500, 4, nan=0.1) + xr.DataArray([0, 50, 0, 0], dims="feature")
    filled = da.fillna(da.mean("time"))
    drivers = z_scores(filled) if scaled else filled
    z = z_scores(0.8 * drivers.sel(feature="a") + 0.2 * drivers.sel(feature="b"))
    is_eligible = da.notnull() & da.feature.isin(["c", "d"])
    expected = calibrated(z if direction == "positive" else -z, is_eligible, rate, floor=floor)
    options = {
        "driver": {"a": 4, "b": 1},
        "direction": direction,
        "base_rate": 0.05,
        "scale_drivers": scaled,
    }
    assert_chances(da.tsgap.simulate("mar", rate, **options), expected)


def test_an_outside_driver_is_broadcast_by_name():
    da = ar1(4, 300, 2)
    driver = ar1(1, 300, 1, seed=5, nan=0.1).squeeze(drop=True)
    z = z_scores(driver.fillna(driver.mean()))
    assert_chances(
        da.tsgap.simulate("mar", 0.2, driver=driver), calibrated(z, da.notnull(), 0.2, floor=0.01)
    )


def test_drivers_are_spared_unless_all_is_asked():
    da = ar1(4, 300, 3)
    lost = da.tsgap.simulate("mar", 0.3, driver=["a", "c"], seed=0).injected.any(["sample", "time"])
    assert lost.values.tolist() == [False, True, False]
    assert da.tsgap.simulate("mar", 0.3, driver="a", target="all").injected.any("time").all()


def test_pointwise_frequencies_match_the_probabilities():
    sim = ar1(1, 60, 2).tsgap.simulate("mnar", 0.3, repeats=3000, seed=0)
    chance = sim.mechanism_probability
    deviation = (sim.injected.mean("repeat") - chance) / np.sqrt(chance * (1 - chance) / 3000)
    assert abs(deviation).max() < 4.5


@pytest.mark.parametrize("factor", [1e-12, 1e-100, 1e100])
def test_the_scale_of_the_values_does_not_matter(factor):
    da = ar1(3, 400, 1)
    expected = da.tsgap.simulate("mnar", 0.2).mechanism_probability
    assert_chances((da * factor).tsgap.simulate("mnar", 0.2), expected)
    assert_chances((da + 1e9).tsgap.simulate("mnar", 0.2), expected)


def test_infinities_are_the_most_extreme_and_leave_the_rest_alone():
    da = ar1(1, 2000, 1)
    da[0, 0], da[0, 9] = np.inf, -np.inf
    chance = da.tsgap.simulate("mnar", 0.2, mnar_mode="high").mechanism_probability
    assert (chance[0, 0], chance[0, 9]) == (1, 0)
    rest = da.where(np.isfinite(da))
    expected = calibrated(z_scores(rest), rest.notnull(), 399 / 1998)
    np.testing.assert_allclose(chance.where(rest.notnull(), 0), expected, atol=1e-4)


@pytest.mark.parametrize("pattern", [p for p in PATTERNS if p != "monotone"] + ["empirical"])
@pytest.mark.parametrize("mechanism", ["mar", "mnar"])
def test_the_mechanism_survives_the_pattern(mechanism, pattern):
    # Long gaps bring the AUC near its bound, so it must be known to 0.001.
    da = ar1(2000 if pattern == "empirical" else 40, 2000, 2)
    options = options_for(mechanism, pattern) | {"target": "b", "seed": 0}
    options |= {"mnar_mode": "high"} if mechanism == "mnar" else {}
    cause = da.sel(feature="a" if mechanism == "mar" else "b")

    def predicts(**more):
        return auc(cause, da.tsgap.simulate(mechanism, 0.2, **options, **more).injected[..., 1])

    assert predicts() > 0.72
    if pattern != "pointwise":
        assert predicts(placement="uniform") == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("mechanism", ["mar", "mnar"])
def test_monotone_cuts_deeper_where_the_tail_scores_high(mechanism):
    da = ar1(100, 2000, 2)
    options = options_for(mechanism, "monotone") | {"target": "b", "seed": 0}
    options |= {"mnar_mode": "high"} if mechanism == "mnar" else {}
    tail = z_scores(da.sel(feature="a" if mechanism == "mar" else "b"))[:, -400:].mean("time")
    lost = da.tsgap.simulate(mechanism, 0.2, **options).injected[..., 1].sum("time")
    assert np.corrcoef(tail, lost)[0, 1] > 0.6

    sim = da.tsgap.simulate(mechanism, 0.2, placement="uniform", spread="even", **options)
    shares = sim.mechanism_probability[..., 1].sum("time")
    np.testing.assert_allclose(sim.injected[..., 1].sum("time"), shares, atol=3)


def test_pooled_scores_hit_the_warm_stations():
    da = ar1(20, 400, 2) + xr.DataArray(np.arange(20.0), dims="sample")
    da = da * xr.DataArray([1, 1000], dims="feature")
    sim = da.tsgap.simulate("mnar", 0.2, mnar_mode="high", standardize="pooled", seed=0)
    assert_chances(sim, calibrated(z_scores(da, ["sample", "time"]), da.notnull(), 0.2))
    assert sim.injected[-5:].mean() > 10 * sim.injected[:5].mean()


def test_a_static_driver_needs_pooling():
    da = ar1(30, 200, 2).assign_coords(elevation=("sample", np.linspace(0, 3000, 30)))
    with pytest.raises(ValueError, match='standardize="pooled"'):
        da.tsgap.simulate("mar", 0.2, driver="elevation")
    sim = da.tsgap.simulate("mar", 0.2, driver="elevation", standardize="pooled")
    assert_chances(
        sim, calibrated(z_scores(da.elevation, "sample"), da.notnull(), 0.2, floor=0.01), 2e-4
    )
