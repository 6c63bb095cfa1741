"""Make a simulation's gaps again."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps import recipe
from xr_tsgap.gaps.containers import Labelled, LabelledContainer, LabelledVariable, Reading
from xr_tsgap.gaps.containers.table_saving import saved_name
from xr_tsgap.gaps.containers.trees import paths_of
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.migration import from_format_1
from xr_tsgap.gaps.result import Simulation
from xr_tsgap.gaps.scenario import Choices, Scenario
from xr_tsgap.gaps.simulation import run, set_up


def replay[Data: Labelled](
    obj: Data, recipe_or_saved: Mapping[str, Any] | str | xr.Dataset | xr.DataTree, /, **arrays: Any
) -> Simulation[Data]:
    """Make the gaps of an earlier simulation again.

    A recipe applies its options and seed, which on the same data gives the same mask. A saved
    Dataset gives the very cells that it holds, matched by label, or raises.

    Parameters
    ----------
    obj
        The data.
    recipe_or_saved
        `sim.recipe`, its JSON text, or a Dataset that `sim.to_dataset()` made.
    **arrays
        The `driver`, `where`, `like`, `cells` or `freq` that was an array: a recipe holds only its
        name. Also `time`, `sample`, `feature`, `freq` or `na_values`, if the recipe has none.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> data = pd.Series(np.ones(50))
    >>> sim = data.tsgap.simulate("mcar", 0.2)
    >>> data.tsgap.replay(sim.recipe).mask.equals(sim.mask)
    True
    """
    stored = recipe.load(recipe_or_saved)
    saved = (
        recipe_or_saved if isinstance(recipe_or_saved, (xr.Dataset, xr.DataTree)) else xr.Dataset()
    )
    held = [str(name) for name in _names_in(saved)]
    names = [name.removesuffix("_injected") for name in held if name.endswith("_injected")]
    names = [name for name in names if f"{name}_mask" in held]
    if names and "cells" in stored["options"]:  # The saved cells take their place.
        arrays = {"cells": np.empty(0)} | arrays
    arguments, is_old = recipe.arguments(stored, arrays), stored["format_version"] == 1
    if names and is_old:
        arguments = _as_it_was_read(obj, saved) | arguments
    if names and isinstance(obj, (xr.Dataset, xr.DataTree, pd.DataFrame)):
        ours = {spell(name): name for spell in (saved_name, str) for name in _names_in(obj)}
        arguments["target"] = [ours.get(name, name) for name in names]
    if is_old:
        arguments = from_format_1(obj, arguments)
    reading = Reading(*(arguments.pop(name, None) for name in Reading._fields))
    choices = Choices(*(arguments.pop(name, None) for name in Choices._fields))
    *asked, seed = map(arguments.pop, ("mechanism", "missing_rate", "pattern", "seed"))
    container, scenario = set_up(obj, reading, asked[0], asked[1], asked[2], choices, arguments)
    if not names:
        return run(container, scenario, seed)
    cells = _restored(container, scenario, saved, names, is_old)
    return Simulation(container, scenario, scenario.impose(cells), recipe.record(scenario, seed))


def _names_in(obj: Any) -> list[Any]:
    """In a tree, a path starts at the root: a plain name would stand for every node."""
    return [f"/{name}" for name in paths_of(obj)] if isinstance(obj, xr.DataTree) else list(obj)


def _as_it_was_read(obj: Any, saved: Any) -> dict[str, Any]:
    """Release 0.1 took codes for values, and row numbers for times if it knew no time column."""
    by_rows = isinstance(obj, pd.DataFrame) and obj.index.nlevels == 1
    if by_rows and not any(str(name) in saved.coords for name in obj.columns):
        return {"na_values": [], "time": "index"}
    return {"na_values": []}


def _restored(
    container: LabelledContainer, scenario: Scenario, saved: Any, names: list[str], is_old: bool
) -> dict[LabelledVariable, list[Cells]]:
    try:
        return {
            variable: [
                _saved_cells(container, variable, saved, name, run, is_old)
                for run in scenario.runs.each()
            ]
            for variable, name in zip(scenario.targets, names, strict=True)
        }
    except ValueError as error:
        raise ValueError(
            f"{error} To draw new gaps with the same options, replay its attribute "
            f"{recipe.ATTRIBUTE!r} instead."
        ) from None


def _saved_cells(
    container: LabelledContainer,
    variable: LabelledVariable,
    saved: xr.Dataset,
    name: str,
    run: Mapping[str, Any],
    is_old: bool,
) -> Cells:
    flags, placed = container.saved_as(saved, f"{name}_injected", run)
    cells = variable.booleans(flags.astype(bool), "The saved Dataset")
    if cells.shape != variable.raw.shape:
        raise ValueError("The saved Dataset lacks a dimension of the data.")
    backend, values = variable.backend, variable.values
    if not placed:  # Only the values can tell whether the cells lie as they did.
        kept = variable.numbers(container.saved_as(saved, name, run)[0], "The saved Dataset")
        stored = saved[name] if isinstance(saved, xr.DataTree) else saved.variables[name]
        precision = abs(stored.encoding.get("scale_factor", 0))
        if backend.compute(backend.reduce(_differ, any, kept, values, precision))[0]:
            raise ValueError("The saved Dataset holds other values, and no labels to match it by.")
    if not (is_old or variable.lazy) and (np.isnan(values) & cells).any():
        raise ValueError("The data has no value at some of the saved cells.")
    return cells


def _differ(kept: np.ndarray, values: np.ndarray, precision: float) -> bool:
    with np.errstate(invalid="ignore"):
        return bool((abs(kept - values) > precision + 1e-6 * abs(values)).any())
