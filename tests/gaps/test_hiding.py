"""Folds, the caller's own cells, and a rate for each target."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.gaps.oracles import run_lengths

LABELS = {
    "site": [0.0, 1.0, 2.0],
    "time": pd.date_range("2021", periods=900, freq="h"),
    "feature": ["u", "v"],
}
COMPLETE = xr.DataArray(np.random.default_rng(0).normal(size=(3, 900, 2)), LABELS, name="x")
DA = COMPLETE.tsgap.simulate("mcar", 0.2, pattern="markov", seed=0).data
DS = DA.to_dataset("feature")
CONTAINERS = {
    "array": DA,
    "lazy": DA.chunk(time=400, site=2),
    "dataset": DS,
    "table": DS.to_dataframe().sample(frac=1, random_state=0),
    "long": DA.to_series(),
}
PATTERNS = [
    {},
    {"pattern": "block", "block_len": "12h"},
    {"pattern": "block", "block_frac": (0.01, 0.05)},
    {"pattern": "empirical"},
    {"pattern": "patch", "patch_size": {"time": "12h", "site": 2}},
]


def as_array(obj):
    obj = obj.to_xarray() if isinstance(obj, (pd.Series, pd.DataFrame)) else obj
    obj = obj.to_dataarray("feature") if isinstance(obj, xr.Dataset) else obj
    return obj.transpose(..., *DA.dims).compute()


@pytest.mark.parametrize("shared", [None, "feature"])
@pytest.mark.parametrize("options", PATTERNS, ids=str)
@pytest.mark.parametrize("kind", CONTAINERS)
def test_each_cell_is_hidden_once_and_stitched_from_its_fold(kind, options, shared):
    data = CONTAINERS[kind]
    folds = data.tsgap.folds(4, seed=0, shared=shared, **options)
    hidden = as_array(folds.injected)
    assert (hidden.sum("fold") == DA.notnull()).all()
    assert abs(hidden.sum(DA.dims) / DA.count() - 0.25).max() < 0.08
    if shared:
        assert (
            (hidden.all("feature") == hidden.any("feature"))
            .where(DA.notnull().all("feature"), True)
            .all()
        )
    whole = folds.stitch([data * 0 + fold for fold in range(4)])
    assert type(whole) is type(data)
    assert as_array(whole).equals(hidden.argmax("fold").where(DA.notnull()))
    assert as_array(folds.stitch(folds.data.fillna(7))).equals(DA * 0 + 7)
    assert as_array(data.tsgap.replay(json.dumps(folds.recipe)).injected).equals(hidden)


@pytest.mark.parametrize("n_folds", [2, 5])
def test_gaps_stay_whole_and_neighbours_differ(n_folds):
    hidden = COMPLETE.tsgap.folds(n_folds, pattern="block", block_len=12, seed=0).injected
    folds = hidden.argmax("fold").transpose(..., "time").values.reshape(-1, 900)
    changes = [np.flatnonzero(np.diff(series)) for series in folds]
    assert all((np.diff(own) == 12).all() for own in changes)
    assert len({own[0] for own in changes}) > 2


def test_empirical_folds_have_the_real_lengths():
    hidden = (
        pd.Series(np.ones(60_000)).tsgap.folds(5, pattern="empirical", like=[1, 1, 1, 9]).injected
    )
    lengths = run_lengths(xr.DataArray(hidden[0].to_numpy(), dims="time"))[1:-1]
    assert set(lengths) == {1, 9} and (lengths == 9).mean() == pytest.approx(0.25, abs=0.03)


def test_chunks_do_not_change_folds_and_a_stitched_fill_scores_like_its_parts():
    folds = DA.tsgap.folds(3, pattern="block", seed=0)
    assert DA.chunk(time=77).tsgap.folds(3, pattern="block", seed=0).injected.equals(folds.injected)
    filled = folds.data.interpolate_na("time").fillna(0)
    xr.testing.assert_allclose(folds.score(filled), folds.score(folds.stitch(filled)))
    assert DA.tsgap.replay(folds.to_dataset()).injected.equals(folds.injected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_folds": 1}, "2 or more"),
        ({"n_folds": 50, "pattern": "block", "block_len": 500}, "fewer folds or smaller gaps"),
        ({"pattern": "markov"}, "makes no folds"),
        ({"block_len": 3}, "does not use block_len"),
    ],
)
def test_folds_that_cannot_be_had(options, message):
    with pytest.raises(ValueError, match=message):
        DA.tsgap.folds(**options)


def test_only_folds_are_stitched():
    with pytest.raises(TypeError, match="Only folds"):
        DA.tsgap.simulate("mcar", 0.1).stitch(DA)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_given_cells_go_and_replay(kind):
    data = CONTAINERS[kind]
    cells = ~(data < 1)  # Old gaps among them.
    sim = data.tsgap.remove(cells)
    assert as_array(sim.injected).equals(DA >= 1) and as_array(sim.data).equals(DA.where(DA < 1))
    assert sim.rate == (DA >= 1).sum() / DA.count()
    assert (sim.score(data + 2).mae.round(9) == 2).all() and "given cells" in repr(sim)
    for again in data.tsgap.replay(sim.to_dataset()), data.tsgap.replay(sim.recipe, cells=cells):
        assert as_array(again.injected).equals(DA >= 1)
    with pytest.raises(ValueError, match="Pass it again"):
        data.tsgap.replay(sim.recipe)


def test_given_cells_may_lack_dimensions_variables_or_labels():
    night = DS.time.dt.hour < 6
    assert DS.tsgap.remove(night).injected.equals(DS.notnull() & night)
    assert list(DS.tsgap.remove(DS[["v"]] > 0).injected) == ["v"]
    table = DS.to_dataframe().reset_index()
    sim = table.tsgap.remove(table.notna().to_numpy(), sample="site")
    assert sim.rate == 1 and sim.data["time"].equals(table["time"])
    assert table.tsgap.remove(sim.injected, sample="site").rate == 1
    with pytest.raises(TypeError, match="give booleans"):
        DA.tsgap.remove(DA)


@pytest.mark.parametrize("pattern", ["pointwise", "block", "empirical", "transplant"])
@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_rate_for_each_target(kind, pattern):
    data = CONTAINERS[kind]
    sim = data.tsgap.simulate("mcar", {"u": 0.1, "v": 0.3}, pattern=pattern, seed=0)
    removed = as_array(sim.injected).sum(["site", "time"])
    assert (removed == (DA.count(["site", "time"]) * [0.1, 0.3]).round()).all()
    assert as_array(sim.mechanism_probability).max(["site", "time"]).values.tolist() == [0.1, 0.3]
    again = data.tsgap.replay(json.dumps(sim.recipe))
    assert as_array(again.injected).equals(as_array(sim.injected))


def test_the_rates_choose_the_targets():
    sim = DA.tsgap.simulate("mar", pd.Series({"u": 0.2}), driver="v", repeats=2, seed=0)
    assert not sim.injected.sel(feature="v").any() and abs(sim.rate - 0.2).max() < 0.03
    for data in DA, DS:
        with pytest.raises(ValueError, match="Unknown target in missing_rate: 'w'"):
            data.tsgap.simulate("mcar", {"u": 0.1, "w": 0.1})
        with pytest.raises(ValueError, match="other targets"):
            data.tsgap.simulate("mcar", {"u": 0.1}, target="v")
        with pytest.raises(ValueError, match="have one rate"):
            data.tsgap.simulate("mcar", {"u": 0.1, "v": 0.2}, shared="feature")


def test_one_folds_fill_cannot_pass_for_all():
    folds = DA.tsgap.folds(3, seed=0)
    filled = folds.data.fillna(0)
    assert folds.stitch([filled.sel(fold=fold) for fold in (2, 0, 1)]).equals(DA * 0)
    for method in folds.stitch, folds.score:
        with pytest.raises(ValueError, match="holds the truth of the others"):
            method(filled.sel(fold=0))


def test_a_misspelled_variable_in_the_cells():
    with pytest.raises(ValueError, match="Did you mean 'v'"):
        DS.tsgap.remove(DS.rename(v="V") > 0)


@pytest.mark.parametrize("as_array", [False, True])
def test_a_fill_cannot_pass_for_that_of_another_fold(as_array):
    data = pd.Series(np.random.default_rng(0).normal(size=300)).rename_axis("time")
    data[5:9] = np.nan
    folds = (data.to_xarray() if as_array else data).tsgap.folds(3, seed=0)
    parts = [
        folds.data.isel(fold=k, drop=True) if as_array else folds.data.loc[k] for k in range(3)
    ]
    fills = [part.fillna(0) for part in parts]
    with pytest.raises(ValueError, match="holds the truth of the others"):
        folds.score(fills[1].astype("float32"))
    for job in folds.score, folds.stitch:
        with pytest.raises(ValueError, match=r"position 0 .* only in fold 2"):
            job(fills[::-1])
    whole = folds.stitch({k: fills[k] for k in (2, 0, 1)})
    np.testing.assert_array_equal(whole, data * 0)
    assert folds.score(whole).equals(folds.score(fills))


def test_a_stitched_fill_may_err_in_one_storm_alone_or_be_an_ensemble():
    rain = xr.DataArray(np.zeros(2000), dims="time")
    rain[500:515] = 1
    for seed in range(5):
        folds = rain.tsgap.folds(5, pattern="block", block_len=48, seed=seed)
        whole = folds.stitch(folds.data.fillna(0))
        scores = folds.score(whole)
        assert float((scores.mae * scores.n).sum()) == pytest.approx(15)
    members = whole + xr.DataArray([-1.0, 1.0], dims="member")
    np.testing.assert_allclose(folds.score(members, ensemble="member").mae, scores.mae)


def test_one_folds_fill_of_rain_or_of_a_large_level_or_in_an_ensemble_is_refused():
    rng, rain = np.random.default_rng(0), np.zeros(2000)
    for start in rng.integers(0, 1980, 40):
        rain[start : start + 8] = rng.gamma(1, 2, 8)
    for values in rain, 5.4e6 + rng.normal(0, 0.5, 2000):
        data = xr.DataArray(values, dims="time")
        folds = data.tsgap.folds(5, pattern="block", block_len=48, seed=0)
        fills = [folds.data.isel(fold=k, drop=True).fillna(np.median(values)) for k in range(5)]
        for fill, ensemble in [
            (fills[1], None),
            (fills[1:] + fills[:1], None),
            (fills[1].expand_dims(member=2), "member"),
        ]:
            with pytest.raises(ValueError, match="holds the truth"):
                folds.score(fill, ensemble=ensemble)
