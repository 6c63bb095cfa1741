"""The public interface is typed, shows its whole signature, and is documented."""

import inspect
import pickle
import re
import typing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from mypy import api as mypy

import xr_tsgap
from xr_tsgap import ks
from xr_tsgap.gaps import options

SCRIPT = """\
import xarray as xr
import xr_tsgap

def study(da: xr.DataArray) -> None:
    sim = xr_tsgap.simulate(da, "mcar", 0.2, pattern="block", block_len="6h")
    reveal_type(sim.data)
    xr_tsgap.simulate(da, "mcar", 0.2, pattern="block", blok_len=3)
    xr_tsgap.simulate(da, "mcra", 0.2)
    xr_tsgap.simulte(da, "mcar", 0.2)
    xr_tsgap.ks.fit_slm(xr_tsgap.ks.space_from_prerequisites("a", []), da, n_restart=3)
"""


def test_mypy_finds_typos_in_a_script(tmp_path, monkeypatch):
    (tmp_path / "study.py").write_text(SCRIPT, "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", str(Path(xr_tsgap.__file__).parents[1]))
    report = mypy.run(["--follow-imports=silent", "--ignore-missing-imports", "study.py"])[0]
    errors = dict(re.findall(r"^study.py:(\d+): error: (.*)", report, re.MULTILINE))
    assert list(errors) == ["7", "8", "9", "10"], report
    for typo, error in zip(
        ["blok_len", "mcra", "simulte", "n_restart"], errors.values(), strict=True
    ):
        assert typo in error
    assert re.search(r"study.py:6: note: Revealed type is .*DataArray", report)


def test_the_accessor_shows_and_explains_every_option():
    method = xr.DataArray([1.0]).tsgap.simulate
    parameters = inspect.signature(method).parameters
    known = {name for owner in options.OWNERS for name in options.options_of(owner)}
    built_in = {
        name
        for owner in options.OWNERS
        if owner.name in named()
        for name in options.options_of(owner)
    }
    assert built_in <= set(options.Settings.__annotations__) <= known & set(parameters)
    assert next(iter(parameters)) == "mechanism"
    assert parameters["strength"].default == 2
    for name in parameters:
        assert re.search(rf"^(\w+, )*{name}\b", method.__doc__, re.MULTILINE), name


def named():
    return {*typing.get_args(options.MechanismName), *typing.get_args(options.PatternName)}


def test_ks_methods_take_the_structure_in_any_way():
    frame, structure = pd.DataFrame({"a": [0, 1, 1]}), ks.space_from_prerequisites(["a"], [])
    parameters = inspect.signature(frame.ks.fit_slm).parameters
    assert "n_restarts" in parameters
    assert "data" not in parameters
    assert frame.ks.fit_slm(structure=structure).g.equals(frame.ks.fit_slm(structure).g)


def public_functions():
    found = {ks.datasets.load_probability}
    for module in xr_tsgap, ks:
        for value in (getattr(module, name) for name in module.__all__):
            members = inspect.getmembers(value) if inspect.isclass(value) else [("public", value)]
            for name, member in members:
                function = getattr(member, "__func__", member)
                ours = inspect.isfunction(function) and function.__module__.startswith("xr_tsgap")
                if ours and not name.startswith("_") and (function.__doc__ or member is value):
                    found.add(function)
    return sorted(found, key=lambda function: function.__qualname__)


@pytest.mark.parametrize("function", public_functions(), ids=lambda f: f.__qualname__)
def test_docstrings_have_their_sections(function):
    signature = inspect.signature(function)
    wanted = {"Examples"}
    wanted |= {"Parameters"} if set(signature.parameters) - {"self", "cls"} else set()
    wanted |= {"Returns"} if signature.return_annotation is not None else set()
    assert wanted <= set(re.findall(r"(\w+)\n-{3,}\n", inspect.getdoc(function)))


def test_lazy_results_and_mechanism_masks_pickle():
    da = xr.DataArray(np.random.default_rng(0).normal(size=(4, 60)), dims=("site", "time"))
    sim = da.chunk(time=20).tsgap.simulate("mnar", 0.3, pattern="block", shared="site", seed=0)
    back = pickle.loads(pickle.dumps(sim))
    xr.testing.assert_identical(back.to_dataset(), sim.to_dataset())
    xr.testing.assert_identical(back.score(da + 1), sim.score(da + 1))

    mask = pickle.loads(pickle.dumps(ks.mechanism_mask("mcar", 0.25)))
    assert mask(np.ones((8, 2)), ["a", "b"], np.random.default_rng(0)).sum().tolist() == [6, 6]
