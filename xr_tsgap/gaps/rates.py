"""The rates of a call: one, a list that adds a dimension, or one for each target."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap import _checks as checks
from xr_tsgap import _limits as limits
from xr_tsgap._messages import unknown
from xr_tsgap.gaps import options
from xr_tsgap.gaps.containers import Container
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.variables import Variable
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.portions import OwnRate
from xr_tsgap.gaps.patterns.base import Pattern

MOST_FOLDS = 10_000
_RUN_BYTES, _DRAW_BYTES = 40_000, 15_000
"""About what a dask graph takes for each run, and for each chunk of it."""


class Planned(NamedTuple):
    rates: list[Any]
    runs: Runs


def by_label(rate: Any) -> dict[Hashable, Any] | None:
    """The rates by target, if they are given so."""
    if isinstance(rate, xr.DataArray) and rate.ndim == 1 and rate.dims != ("missing_rate",):
        return dict(zip(rate.get_index(rate.dims[0]), rate.values.tolist(), strict=True))
    labelled = isinstance(rate, pd.Series) and not isinstance(rate.index, pd.RangeIndex)
    if labelled or isinstance(rate, Mapping):
        if not len(rate):
            raise ValueError("missing_rate is empty; give a rate for at least one target.")
        return dict(rate.items())
    return None


def plan_runs(
    container: Container, rate: Any, repeats: Any, folds: Any, pattern: Pattern
) -> Planned:
    if isinstance(rate, float) and repeats is None and folds is None:
        return Planned([options.check_rate(rate, pattern)], Runs())
    several = not isinstance(rate, dict) and np.ndim(rate) > 0
    given = np.asarray(rate, object).tolist() if several else [rate]
    if isinstance(rate, (xr.DataArray, np.ndarray)) and not several:
        given = [rate.item()]
    n_repeats = 1 if repeats is None else checks.whole("repeats", repeats)
    limits.check_at_most(
        "runs", len(given) * n_repeats, limits.MOST_RUNS, "Loop over seeds instead."
    )
    if isinstance(rate, dict):
        rates: list[Any] = [{name: options.check_rate(own, pattern) for name, own in rate.items()}]
    else:
        rates = [options.check_rate(one, pattern) for one in given]
        if not rates or len(set(rates)) < len(rates):
            raise ValueError(f"missing_rate is {given}; list one or more different rates.")
    runs = Runs()
    if several:
        runs["missing_rate"] = pd.Index(rates, name="missing_rate")
    if repeats is not None:
        runs["repeat"] = pd.RangeIndex(n_repeats, name="repeat")
    if folds is not None:
        runs["fold"] = pd.RangeIndex(folds, name="fold")
    for name in runs:
        if container.has_label(name):
            raise ValueError(
                f"The data already has {name!r}, which this call would add. Rename it."
            )
    return Planned(rates, runs)


def check_graph(arrays: Sequence[Any], n_runs: int) -> None:
    """Under dask each run has tasks of its own for each chunk, however small the data is."""
    if counts := [math.prod(map(len, one.chunks)) for one in arrays]:
        n_draws = n_runs * max(counts)
        remedy = "Loop over seeds, use larger chunks, or load the data with compute()."
        limits.check_at_most("runs on dask arrays", n_runs, limits.MOST_LAZY_RUNS, remedy)
        limits.check_at_most("runs times chunks", n_draws, limits.MOST_LAZY_DRAWS, remedy)
        limits.check_memory(_RUN_BYTES * n_runs + _DRAW_BYTES * n_draws, remedy)


def of_each_target[Held: Variable](
    container: Container[Held],
    rates: Mapping[Hashable, float],
    target: Any,
    drivers: Sequence[Hashable],
) -> dict[Held, list[OwnRate]]:
    """The keys name variables or columns, or else the features within them."""
    by_name: dict[Hashable, float] = {}
    for label, rate in rates.items():
        for name in container.named(label):
            # In a tree, a path is the exception to a plain name, which stands for several.
            if name not in by_name or "/" in str(label):
                by_name[name] = rate
    if container.many and set(by_name) <= set(container.names):
        if target is not None and {v.name for v, _ in container.targets(target)} != set(by_name):
            raise ValueError("missing_rate and target name other targets. Leave target out.")
        return {
            v: [OwnRate(None, by_name[v.name], ())] for v, _ in container.targets(list(by_name))
        }
    found: dict[Held, list[OwnRate]] = {}
    known = dict.fromkeys(container.names)
    for variable, chosen in container.targets(target, drivers if container.many else ()):
        for place, label in enumerate(variable.features if variable.feature is not None else ()):
            known[label] = None
            if label in rates:
                found.setdefault(variable, []).append(OwnRate(place, rates[label], (str(label),)))
            if chosen is not None and chosen.ravel()[place] != (label in rates):
                raise ValueError("missing_rate and target name other targets. Leave target out.")
    for label in rates:
        if label not in known or not found:
            stray = next((one for one in rates if container.named(one)[0] not in known), label)
            raise ValueError(unknown("target in missing_rate:", stray, known))
    return found


def union(variable: Variable, parts: Sequence[OwnRate]) -> Cells:
    places = [part.place for part in parts if part.place is not None]
    return variable.of_features(places) if places else None
