"""Give several gap-fillers the same gaps, and compare their errors."""

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from tqdm.auto import tqdm

from xr_tsgap import _checks as checks
from xr_tsgap import _limits as limits
from xr_tsgap._messages import warn
from xr_tsgap.gaps.containers import Labelled
from xr_tsgap.gaps.evaluation import scoring
from xr_tsgap.gaps.evaluation.comparison import Comparison
from xr_tsgap.gaps.evaluation.metrics.base import COUNTS
from xr_tsgap.gaps.evaluation.tables import stack
from xr_tsgap.gaps.kernels.streams import make_key
from xr_tsgap.gaps.result import Simulation
from xr_tsgap.gaps.simulation import simulate

Imputer = Callable[[Any], Any]
_RESULT_NAMES = ("imputer", "baseline", "scenario", "repeat", "rank", "behind", "lower", "upper")


def benchmark(
    obj: Labelled,
    imputers: Mapping[Hashable, Imputer] | Sequence[Imputer],
    scenarios: Mapping[Hashable, Mapping[str, Any]] | Sequence[Mapping[str, Any]],
    *,
    repeats: int = 5,
    seed: Any = None,
    weights: Any = None,
    progress: bool = True,
    **common: Any,
) -> Comparison:
    """Score every imputer on the same gaps, in each scenario and repeat.

    Each imputer gets its own copy of the gappy data and nothing else. A cell that it leaves empty
    counts as filled with its series' mean.
    A call that raises is recorded, and the others go on.

    Parameters
    ----------
    imputers
        Functions from gappy data to filled data, by name.
    scenarios
        Arguments of `simulate`, by name, each with one `mechanism` and one `missing_rate`.
    repeats
        Independent draws of each scenario. Intervals need at least 2.
    weights
        As in `Simulation.score`.
    **common
        Arguments of `simulate` for all scenarios, such as `target`, `time` or `sample`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> data = pd.Series(np.sin(np.arange(200) / 9))
    >>> fillers = {"line": lambda x: x.interpolate(), "zero": lambda x: x.fillna(0)}
    >>> result = data.tsgap.benchmark(fillers, [dict(mechanism="mcar", missing_rate=0.2)])
    >>> result.ranking()["rank"].tolist()
    [1, 2]
    """
    imputers = _named("imputers", imputers, lambda f: getattr(f, "__name__", type(f).__name__))
    scenarios = _named("scenarios", scenarios, _describe_scenario)
    repeats, seed = checks.whole("repeats", repeats), checks.whole_seed(seed)
    limits.check_at_most("runs", repeats * len(scenarios), limits.MOST_RUNS, "Use fewer repeats.")
    for name, imputer in imputers.items():
        if not callable(imputer):
            raise TypeError(f"The imputer {name!r} is not callable; pass a function of the data.")

    def draw(scenario: Hashable, repeat: int) -> Simulation:
        own_seed = int(make_key(seed, str(scenario), repeat))
        return simulate(obj, **{**common, **scenarios[scenario]}, seed=own_seed)

    for name, scenario in scenarios.items():  # A slip should not surface after hours of work.
        _check_scenario(name, scenario, common)
        for variable in draw(name, 0).drawn.outcomes:
            if (dim := variable.feature) in _RESULT_NAMES:
                raise ValueError(f"The results use the name {dim!r}; rename the feature dimension.")

    tables, errors, recipes = [], [], {}
    masks: dict[Hashable, set[bytes]] = {scenario: set() for scenario in scenarios}
    total = len(scenarios) * repeats * len(imputers)
    with tqdm(total=total, desc="benchmark", disable=not progress, leave=False, delay=0.5) as bar:
        for scenario, repeat in product(scenarios, range(repeats)):
            sim = draw(scenario, repeat)
            rules = scoring.Rules(sim.drawn.container, weights=weights, unfilled="mean")
            scorer = scoring.Scorer(next(sim.drawn.each_run())[1], rules)
            recipes[scenario, repeat] = sim.recipe
            cells = next(sim.drawn.each_run())[1]
            masks[scenario].add(
                b"".join(np.packbits(np.asarray(own)).tobytes() for _, own in cells)
            )
            for name, imputer in imputers.items():
                try:
                    table = scorer.table(scorer.tallies(imputer(copy.deepcopy(sim.data))))
                    table = table._replace(values=np.asarray(table.values))
                except Exception as error:
                    errors.append((name, scenario, repeat, f"{type(error).__name__}: {error}"))
                    table = scorer.table(scorer.tallies(sim.data))
                    table = table._replace(values=np.array(table.values))
                    table.values[len(COUNTS) :] = np.nan
                tables.append(table)
                bar.update()
    if errors:
        warn(f"{len(errors)} of {total} calls failed, first {errors[0][0]!r} with {errors[0][3]}")
    axes = {
        "scenario": _labels(scenarios),
        "repeat": pd.RangeIndex(repeats),
        "imputer": _labels(imputers),
    }
    scores = rules.to_dataset(stack(tables, axes)).transpose("imputer", ...)
    if not scores["n"].sum([dim for dim in scores.dims if dim != "scenario"]).all():
        raise ValueError(
            "A scenario removed no cell, so there is nothing to score. Raise its rate."
        )
    failures = pd.DataFrame(errors, columns=["imputer", "scenario", "repeat", "error"])
    same = xr.DataArray([len(own) == 1 for own in masks.values()], [scores["scenario"]])
    return Comparison(scores, failures, recipes, same)


def _labels(named: Mapping[Hashable, Any]) -> pd.Index:
    return pd.Index(list(named), tupleize_cols=False)


def _named(what: str, given: Any, name_of: Callable[[Any], str]) -> dict[Hashable, Any]:
    if not isinstance(given, (Mapping, list, tuple)) or not given:
        raise TypeError(f"{what} must be a dict by name, or a list, with at least one entry.")
    named = dict(given) if isinstance(given, Mapping) else {name_of(one): one for one in given}
    if len(named) < len(given):
        raise ValueError(f"Two {what} have the same name. Pass a dict that names each.")
    return named


def _describe_scenario(scenario: Any) -> str:
    if not isinstance(scenario, Mapping):
        return repr(scenario)
    bare = ("mechanism", "missing_rate", "pattern")
    return " ".join(
        str(value) if name in bare else f"{name}={getattr(value, 'name', value)}"
        for name, value in scenario.items()
    )


def _check_scenario(name: Hashable, scenario: Any, common: Mapping[str, Any]) -> None:
    given = {**common, **scenario} if isinstance(scenario, Mapping) else {}
    single = "missing_rate" in given and np.ndim(given["missing_rate"]) == 0
    if "mechanism" not in given or not single or {"seed", "repeats"} & set(given):
        raise ValueError(
            f"The scenario {name!r} must be a dict with a mechanism and one missing_rate, and no "
            'seed or repeats, such as {"mechanism": "mcar", "missing_rate": 0.2}.'
        )
