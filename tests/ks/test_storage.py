import datetime
import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from xr_tsgap import ks

VERSION_1 = Path(__file__).with_name("version_1")
"""Files that 0.1.0 wrote, and what it predicted from them."""
LABELS = [1, "1", ("unit", 2), 2.5, "größe $x$", datetime.date(2020, 1, 2), frozenset("z"), b"k"]


def test_a_structure_keeps_its_labels_and_order(tmp_path):
    structure = ks.KnowledgeStructure(LABELS, [LABELS, [], LABELS[1:3]])
    structure.save(tmp_path / "s.json")
    loaded = ks.load(tmp_path / "s.json")
    assert [(item, type(item)) for item in loaded.items] == [(item, type(item)) for item in LABELS]
    assert loaded.states == structure.states


@pytest.mark.parametrize("fitter", [ks.fit_blim, ks.fit_slm])
def test_a_fit_comes_back_whole(tmp_path, fitter):
    items = LABELS[:4]
    structure = ks.space_from_prerequisites(items, pairwise(items))
    rows = ks.simulate_blim(structure, 300, omit_if_not_mastered=0.3, seed=0).fillna(9).assign(n=2)
    constraints = ks.BLIMConstraints(eta_fixed={1: 0.1}, beta_equal=[items[1:]])
    options = {
        "missing": "model",
        "na_values": 9,
        "counts": "n",
        "n_restarts": 2,
        "presented": True,
    }
    fit = fitter(structure, rows, constraints=constraints, seed=0, **options)
    fit.save(tmp_path / "fit.json")
    loaded = ks.load(tmp_path / "fit.json")
    for view in [
        lambda f: f.summary(),
        lambda f: f.predict(rows).posterior,
        lambda f: f.pair_residuals(rows),
        lambda f: f.restarts[1].pi,
        lambda f: pd.Series(f.objective_history),
        lambda f: f.bootstrap(2, mask_model="fixed", seed=0).replicates,
    ]:
        assert view(loaded).equals(view(fit))
    assert loaded.constraints.eta_fixed == {1: 0.1}


def test_a_file_of_the_first_format_still_opens():
    fit = ks.load(VERSION_1 / "exact.json")
    assert (fit.items, fit.n_respondents) == (("a", "b"), 100)
    assert_allclose(fit.pi, [0.2, 0.8 * 4 / 7, 0.8 * 3 / 7], atol=1e-6)
    assert fit.predict([1, 0]).state.item() == "{a}"


@pytest.mark.parametrize("name", ["blim", "missblim", "slm", "mdml"])
def test_and_predicts_as_it_did_also_once_saved_again(tmp_path, name):
    fit, rows = ks.load(VERSION_1 / f"{name}.json"), [[1, 0, None, 1], [0] * 4, [1, 1, 1, None]]
    assert fit.structure == ks.load(VERSION_1 / "structure.json")
    fit.save(tmp_path / "again.json")
    expected = json.loads((VERSION_1 / "mastery.json").read_text())[name]
    for loaded in fit, ks.load(tmp_path / "again.json"):
        assert_allclose(loaded.predict(rows).mastery, expected, atol=1e-9)
        assert loaded.n_respondents in (60, 90) and "log likelihood" in repr(loaded)


def test_a_save_that_fails_halfway_leaves_the_old_file(tmp_path, fitted):
    resource, path = pytest.importorskip("resource"), tmp_path / "fit.json"
    path.write_text("precious")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            fitted.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "precious" and list(tmp_path.iterdir()) == [path]


def test_an_unwritable_label_leaves_the_file_alone(tmp_path):
    path = tmp_path / "s.json"
    path.write_text("precious")
    with pytest.raises(TypeError, match="JSON cannot hold"):
        ks.space_from_prerequisites([np.sin], []).save(path)
    assert path.read_text("utf-8") == "precious"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"max_iter": 10000', '"max_iter": 1000'), "checksum"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "upgrade xr-tsgap"),
        (lambda text: "[1, 2]", "not a fit, model or structure"),
    ],
)
def test_damaged_and_newer_files(tmp_path, fitted, damage, message):
    path = tmp_path / "fit.json"
    fitted.save(path)
    path.write_text(damage(path.read_text("utf-8")))
    with pytest.raises(ValueError, match=message):
        ks.load(path)


def test_reformatting_is_no_damage(tmp_path, fitted):
    path = tmp_path / "fit.json"
    fitted.save(path)
    path.write_text(
        json.dumps(json.loads(path.read_text("utf-8")), indent=2), "utf-8-sig", newline="\r\n"
    )
    assert ks.load(path).beta.equals(fitted.beta)
