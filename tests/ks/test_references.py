"""Results of the R packages pks and DAKS on public data."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pooch
import pytest
from numpy.testing import assert_allclose

from xr_tsgap import ks

SETS = ["df7", "endm", "density", "matter", "chess1", "chess3", "chess4"]
SETS += ["pre1", "pre2", "post1", "post2"]
VARIANTS = {
    "df7 ML constrained": {
        "constraints": ks.BLIMConstraints(
            beta_equal=[["a", "b", "d"], ["c", "e"]], eta_fixed={"a": 0.1, "b": 0.1}
        )
    },
    "df7 ML eta zero": {"constraints": ks.BLIMConstraints(eta_fixed=0)},
    "df7 SLM ML": {},
    "omissions ignorable": {},
    "omissions MissBLIM": {"missing": "model"},
    "timss07 ignorable": {},
}


@pytest.fixture(scope="module")
def references(real_data):
    records = json.loads((real_data / "responses" / "reference.json").read_text("utf-8"))
    return {record["name"]: record for record in records}


@pytest.fixture
def refit(references, read):
    def fit(name, **options):
        record = references[name]
        structure = read(record["structure"])
        if "states" not in record["structure"]:
            structure = ks.KnowledgeStructure.from_qmatrix(structure)
        table = read(record["responses"].split(",")[0])
        if name.startswith("post"):
            table = table.filter(like="b2").set_axis(structure.items, axis=1)
        call = table.ks.fit_slm if "SLM" in name else table.ks.fit_blim
        return call(structure, counts="count" if "count" in table else None, **options), record

    return fit


def assert_identified_parameters_agree(fit, record, atol):
    loose = set(fit.identifiability().unidentified)
    digits = fit.states.astype(str).agg("".join, axis=1)
    for name in record.keys() & {
        "beta",
        "eta",
        "pi",
        "g",
        "omit_if_mastered",
        "omit_if_not_mastered",
    }:
        found = getattr(fit, name)
        expected = (
            digits.map(record[name]) if name == "pi" else pd.Series(record[name], found.index)
        )
        if name != "pi" or "g" not in record:
            keep = [(name, label) not in loose for label in found.index]
            assert_allclose(found[keep], expected[keep], atol=atol, err_msg=name)


@pytest.mark.parametrize("name", [f"{name} ML" for name in SETS] + list(VARIANTS))
def test_maximum_likelihood(refit, name):
    fit, record = refit(name, **VARIANTS.get(name, {}))
    assert fit.converged
    assert -1e-4 < fit.log_likelihood - record["log_likelihood"] < 1e-3
    assert fit.npar == record.get("npar", fit.npar)
    if "jacobian_rank" in record:
        assert fit.identifiability().rank == record["jacobian_rank"]
    if "G2" in record:
        assert pytest.approx(record["G2"], abs=2e-3) == fit.gof().G2
    if name != "density ML":  # That reference had not converged.
        assert_identified_parameters_agree(fit, record, 1e-3)


@pytest.mark.parametrize("method", ["MD", "MDML"])
@pytest.mark.parametrize("name", SETS)
def test_minimum_discrepancy(refit, name, method):
    fit, record = refit(f"{name} {method}", method=method)
    assert fit.log_likelihood == pytest.approx(record["log_likelihood"], abs=1e-3)
    assert fit.discrepancy == pytest.approx(record["discrepancy"], abs=1e-6)
    assert_allclose([fit.beta, fit.eta], [record["beta"], record["eta"]], atol=1e-4)


def test_the_omissions_data(refit, read):
    fit, record = refit("omissions ignorable")
    assert pytest.approx(583.32, abs=0.005) == fit.gof().G2
    assert fit.pearson() == pytest.approx(record["X2"], rel=1e-3)
    treatments = read("probability_omissions.csv").ks.compare_treatments(fit.structure)
    assert treatments.pi.loc["{}"].round(3).to_dict() == {
        "ignore": 0.019,
        "wrong": 0.105,
        "model": 0.07,
    }
    assert np.isfinite(fit.bootstrap(60, mask_model="fixed", seed=0).p_value)


@pytest.mark.parametrize("variant", ["minimized", "corrected", "original"])
def test_iita(references, read, variant):
    record, result = references["daks_pisa IITA"], read("daks_pisa.csv").ks.iita(variant=variant)
    assert (result.candidates["n_pairs"] > 0).sum() == record["n_candidates"]
    assert result.diff == pytest.approx(record[variant]["diff"], rel=1e-6)
    assert result.error_rate == pytest.approx(record[variant]["error_rate"], rel=1e-5)
    pairs = "ad ae bd be" if variant == "original" else "ab ac ad ae bc bd be cd ce"
    assert ["".join(pair) for pair in result.relation] == pairs.split()


@pytest.mark.parametrize("omissions", [False, True])
def test_the_probability_study(real_data, read, omissions):
    path = real_data / "responses" / "probability.rda"
    study = ks.datasets.load_probability(path, omissions=omissions)
    expected = read(f"probability_{'omissions' if omissions else 'scored'}.csv").set_index("case")
    assert study.people.index.tolist() == study.posttest.index.tolist() == expected.index.tolist()
    assert_allclose(study.pretest, expected.filter(like="b1"))
    assert_allclose(study.posttest, expected.filter(like="b2"))
    for name in "qmatrix", "skill_multimap":
        assert (
            getattr(study, name).reset_index().to_dict()
            == read(f"probability_{name}.csv").to_dict()
        )


def test_the_probability_example_from_a_filled_cache(real_data, tmp_path, monkeypatch, capsys):
    shutil.copy(real_data / "responses" / "probability.rda", tmp_path)
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path)
    monkeypatch.setattr(pooch.core, "stream_download", lambda *a, **k: pytest.fail("download"))
    monkeypatch.setattr(sys, "argv", ["example"])
    runpy.run_path(
        str(Path(__file__).parents[2] / "examples" / "ks_probability.py"), None, "__main__"
    )
    output = capsys.readouterr().out
    assert "345 completers" in output and "Largest difference between the two fits: 0\n" in output
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "ks_change.py"), None, "__main__")
    assert "everyone: a gain of 0.89 items" in capsys.readouterr().out


def test_another_file_is_not_taken_for_the_study(tmp_path):
    (tmp_path / "other.rda").write_text("a,b\n1,0\n")
    with pytest.raises(ValueError, match="is not the probability"):
        ks.datasets.load_probability(tmp_path / "other.rda")
