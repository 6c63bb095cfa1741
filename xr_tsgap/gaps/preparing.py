"""Check a request for gaps against the data. Every container takes this path."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap import _checks as checks
from xr_tsgap import _limits as limits
from xr_tsgap._messages import listing, unknown
from xr_tsgap.gaps import options, rates
from xr_tsgap.gaps.containers import Container, Labelled, Variable, dtypes
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.times.axis import TimeAxis
from xr_tsgap.gaps.diagnostics.donors import give_donors
from xr_tsgap.gaps.diagnostics.imitation import Example
from xr_tsgap.gaps.diagnostics.patches import give_points, patch_shape
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.survey import Drivers, Target
from xr_tsgap.gaps.kernels.streams import STREAMS_VERSION
from xr_tsgap.gaps.patterns.base import Pattern
from xr_tsgap.gaps.patterns.mechanisms import Mechanism
from xr_tsgap.gaps.scenario import Choices, Scenario

_MATCHED_BY_NAME = (xr.Dataset, xr.DataTree, pd.DataFrame, np.ndarray)
"""Drivers that may give each target another signal."""


def prepare[Held: Variable](
    container: Container[Held],
    mechanism: Mechanism,
    pattern: Pattern,
    rate: Any,
    choices: Choices,
    pattern_on: Callable[[TimeAxis], Pattern] | None = None,
) -> Scenario[Held]:
    """Line the inputs up with each target. `pattern_on` measures durations on another axis."""
    options.check_driver(type(mechanism), "driver", choices.driver)
    options.check_like(type(pattern), choices.like)
    rate = rates.by_label(rate) or rate
    runs = rates.plan_runs(container, rate, choices.repeats, choices.folds, pattern)
    choices = choices._replace(
        target=_as_recorded(container, choices.target),
        streams_version=checks.whole(
            "streams_version", choices.streams_version, 1, STREAMS_VERSION
        ),
        shared=_as_recorded(container, choices.shared),
        driver=choices.driver
        if _is_signal(choices.driver)
        else _as_recorded(container, choices.driver),
    )
    drivers = _weighted_drivers(container, choices.driver)
    labels = [given for given, _ in drivers if isinstance(given, Hashable)]
    if _has_own_name(container, choices.driver):
        labels = [choices.driver.name]
    if isinstance(rate, dict):
        own_rates = rates.of_each_target(container, runs.rates[0], choices.target, labels)
        chosen = [(variable, rates.union(variable, parts)) for variable, parts in own_rates.items()]
    else:
        own_rates, chosen = {}, container.targets(choices.target, labels)
    variables = [variable for variable, _ in chosen]
    _check_size(variables, runs.runs)
    shared = _shared_names(container, variables, choices.shared)
    _check_sharing(mechanism, pattern, shared, bool(own_rates))

    on_axis = {container.time: pattern}
    scenario = Scenario(container, mechanism, pattern, choices, *runs, "feature" in shared, labels)
    known: dict[Hashable, Drivers] = {}
    by_name = any(isinstance(one, _MATCHED_BY_NAME) for one, _ in drivers)
    for variable, features in chosen:
        if pattern.name != "pointwise":
            variable.time.require_order()
        allowed = _allowed(variable, features, choices.where)
        own = scenario.targets[variable] = Target(variable.backend, variable.values, allowed)
        if drivers:
            own.drivers = known.setdefault(variable if by_name else _grid_of(variable), Drivers())
            own.drivers.n_targets += 1
            if not own.drivers.terms:
                aligned = [(_driver(container, variable, one), weight) for one, weight in drivers]
                own.drivers.terms = [(cells, weight) for cells, weight in aligned if weight]
        if variable.time not in on_axis:
            on_axis[variable.time] = pattern_on(variable.time) if pattern_on else pattern
        scenario.patterns[variable] = on_axis[variable.time]
        if variable.raw.size and pattern.follows_time:
            own.ticks = variable.time.ticks
        if variable.raw.size and shared and {*shared} & {*variable.keys, "feature"}:
            own.groups = variable.shared(shared, pattern)
    if pattern.imitates and (chosen := [pair for pair in chosen if pair[0].raw.size]):
        _LEARNERS[pattern.learns](scenario, chosen, shared)
    scenario.parts = own_rates
    return scenario


Chosen = list[tuple[Any, Cells]]


def _learn_lengths(scenario: Scenario, chosen: Chosen, _shared: list[Hashable]) -> None:
    example = Example(scenario.choices.like, scenario.container, in_service=True)
    for variable, features in chosen:
        scenario.targets[variable].example = example.lengths_for(variable, features)


def _learn_places(scenario: Scenario, chosen: Chosen, shared: list[Hashable]) -> None:
    pattern: Any = scenario.pattern
    variables = [variable for variable, _ in chosen]
    scenario.recorded |= patch_shape(pattern, variables, scenario.choices.like, scenario.container)
    scenario.recorded["like"] = None  # The fitted shape says it all.
    for variable in variables:
        give_points(variable, scenario.targets[variable], shared, scenario.recorded)


def _learn_mask(scenario: Scenario, chosen: Chosen, _shared: list[Hashable]) -> None:
    for time in dict.fromkeys(variable.time for variable, _ in chosen):
        targets = {one: scenario.targets[one] for one, _ in chosen if one.time is time}
        give_donors(targets, scenario.choices.like, scenario.container)


_LEARNERS = {"lengths": _learn_lengths, "places": _learn_places, "mask": _learn_mask}


def _check_sharing(
    mechanism: Mechanism, pattern: Pattern, shared: list[Hashable], has_own_rates: bool
) -> None:
    if pattern.joins_targets and (shared or mechanism.signal is not None):
        raise ValueError(
            f"A real mask brings its own causes and shared outages, so {pattern.name} takes only "
            '"mcar" and no shared=. To give all targets one mask, pass one variable as like=.'
        )
    if has_own_rates and "feature" in shared:
        raise ValueError(
            'Targets that share their outages have one rate. Leave out shared="feature".'
        )


def _check_size(variables: Sequence[Variable], runs: Runs) -> None:
    n_runs = math.prod(runs.shape)
    if runs:
        rates.check_graph([variable.raw for variable in variables if variable.lazy], n_runs)
    needed = sum(
        limits.result_bytes(variable.raw.size, dtypes.working_dtype(variable.raw.dtype).itemsize)
        for variable in variables
        if not variable.lazy
    )
    remedy = "Ask for fewer rates, repeats or targets, or use a chunked DataArray."
    limits.check_memory(needed * n_runs, remedy)


def _as_recorded(container: Container, labels: Any) -> Any:
    """Any collection of labels as a list, which a recipe can hold."""
    kept = (
        labels is None
        or isinstance(labels, (Mapping, tuple))
        or not pd.api.types.is_list_like(labels)
    )
    return labels if kept else container.listed(labels)


def _is_signal(driver: Any) -> bool:
    if isinstance(driver, np.ndarray):
        return driver.dtype.kind in "biuf"
    return isinstance(driver, Labelled)


def _has_own_name(container: Any, driver: Any) -> bool:
    """`driver=ds.wind` spares the wind, as `driver="wind"` does. So does a function of it."""
    if not (container.many and isinstance(driver, pd.Series | xr.DataArray)):
        return False
    # Column numbers agree by chance, and a lone variable is surely meant as the target.
    named = {*container.named(driver.name)} if isinstance(driver.name, str) else set()
    if named.isdisjoint(container.names):
        return False
    return any(variable.name not in named for variable, _ in container.targets(None))


def _weighted_drivers(container: Container, driver: Any) -> list[tuple[Any, float]]:
    if driver is None:
        return []
    if _is_signal(driver):
        return [(driver, 1.0)]
    if isinstance(driver, Mapping):
        return list(zip(driver, options.check_weights(list(driver.values())), strict=True))
    labels = container.listed(driver)
    if not labels or not all(isinstance(label, Hashable) for label in labels):
        raise TypeError(
            "A list of drivers holds one or more labels. Combine arrays into one first."
        )
    return [(label, 1.0) for label in labels]


def _grid_of(variable: Variable) -> Hashable:
    """Variables in memory on the same cells read the same drivers."""
    if variable.lazy:
        return variable
    return variable.time, variable.keys, variable.trusted, id(getattr(variable, "container", None))


def _driver(container: Container, variable: Variable, given: Any) -> Cells:
    values = variable.numbers(given, "driver")
    name = given if isinstance(given, Hashable) else None
    if variable.trusted or container.codes.of(name) == ():
        return values
    if name is None and (codes := container.codes.for_all):  # The data's own are blank by now.
        values = variable.without(values, codes)
    is_feature = name is not None and not container.many and name in variable.features
    if is_feature:  # The variable's own check will cover them.
        return values
    return variable.without_surprises(values, "The driver" if name is None else repr(name))


def _allowed(variable: Variable, features: Cells, where: Any) -> Cells:
    if where is None:
        return features
    wanted = variable.booleans(where, "where")
    if features is None:
        return wanted
    return variable.backend.elementwise(np.logical_and, np.bool_, wanted, features)


def _shared_names(
    container: Container, variables: Sequence[Variable], shared: Any
) -> list[Hashable]:
    if shared is None:
        return []
    names = container.listed(shared)
    known = list(dict.fromkeys(key for variable in variables for key in variable.keys))
    if (container.many or variables[0].feature is not None) and "feature" not in known:
        known.append("feature")
    for name in names:
        if name not in known:
            raise ValueError(unknown("shared dimension", name, known))
    if container.many and "feature" in names:
        left = {(p.time, *(k for k in p.keys if k not in (*names, p.feature))) for p in variables}
        pairs = ((a, b) for a in left for b in left if a[0] is b[0])
        if differing := {key for a, b in pairs for key in a if key not in b}:
            raise ValueError(
                f"The targets cannot share outages, as only some have {listing(differing)}. Add "
                "that to shared=, or choose targets with the same dimensions."
            )
    return names
