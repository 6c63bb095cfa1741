"""A checked request for gaps in one container, and its drawing. Every container takes this path."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap import _checks as checks
from xr_tsgap import _limits as limits
from xr_tsgap._messages import listing, unknown
from xr_tsgap._threads import thread_count, thread_map, threads_for
from xr_tsgap.gaps import options
from xr_tsgap.gaps.containers import Container, Labelled, Variable, dtypes
from xr_tsgap.gaps.containers.base import Held
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.diagnostics.imitation import Example
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.request import Outcome, Request, Run, fulfil
from xr_tsgap.gaps.engine.survey import Target, survey
from xr_tsgap.gaps.kernels.streams import STREAMS_VERSION
from xr_tsgap.gaps.patterns.base import Pattern
from xr_tsgap.gaps.patterns.mechanisms import Mechanism


class Choices(NamedTuple):
    """The arguments that say which cells may go, and with what."""

    target: Any = None
    driver: Any = None
    where: Any = None
    shared: Any = None
    like: Any = None
    repeats: Any = None
    streams_version: Any = STREAMS_VERSION


class Removal(NamedTuple):
    """What was done to one variable. The arrays have the runs' axes in front."""

    outcome: Outcome
    gappy: Any
    mask: Any
    injected: Any
    checksums: list[int | None]
    """For each run in memory, of the values that it removed."""


@dataclass
class Scenario(Generic[Held]):
    container: Container[Held]
    mechanism: Mechanism
    pattern: Pattern
    choices: Choices
    rates: list[float]
    runs: Runs
    targets: dict[Held, Target]
    together: bool
    """The outages hit all features at once."""
    durations: Mapping[str, Any] = field(default_factory=dict)
    """The pattern's timed options as they were given, before they were measured in steps."""

    def draw(self, seed: int) -> dict[Held, Removal]:
        """Every run of every target."""
        variables = list(self.targets)
        self.container.expect_results(variables)
        groups = [variables] if self.together else [[variable] for variable in variables]
        runs = [
            Run(labels, labels.get("missing_rate", self.rates[0]), labels.get("repeat", 0))
            for labels in self.runs.each()
        ]

        def draw_group(group: list[Held]) -> list[Removal]:
            stream = () if self.together else self.container.stream(group[0])
            targets = [self.targets[variable] for variable in group]
            outcomes = fulfil(
                Request(
                    targets,
                    self.mechanism,
                    self.pattern,
                    runs,
                    seed,
                    self.choices.streams_version,
                    stream,
                )
            )
            return list(map(self.blank, group, outcomes))

        done = thread_map(draw_group, groups, _threads_for_groups(groups))
        return dict(zip(variables, [one for part in done for one in part], strict=True))

    def blank(self, variable: Held, outcome: Outcome) -> Removal:
        *by_kind, prints = zip(*map(variable.blank, outcome.injected), strict=True)
        if prints[0] is not None and prints[0].has_code:
            variable.check_codes()
        gappy, mask, injected = map(self.runs.stack, by_kind)
        return Removal(outcome, gappy, mask, injected, [own and own.checksum for own in prints])

    def impose(self, cells: Mapping[Held, Sequence[Cells]]) -> dict[Held, Removal]:
        """Remove the given cells in each run, in place of drawn ones."""
        removals = {}
        for variable, target in self.targets.items():
            counts = np.zeros(1, int)
            if variable.raw.size:
                counts = survey(target, Mechanism(), self.pattern).counts
            injected = [variable.backend.array(own) for own in cells[variable]]
            removals[variable] = self.blank(variable, Outcome(counts, injected))
        return removals


def _threads_for_groups(groups: list[list[Held]]) -> int:
    """Give each thread whole variables if that keeps all threads busy."""
    first = groups[0][0]
    if first.lazy or len(groups) == 1 or len(groups) < min(2 * thread_count(), first.n_series + 1):
        return 1
    return threads_for(sum(group[0].raw.size for group in groups))


def prepare(
    container: Container[Held], mechanism: Mechanism, pattern: Pattern, rate: Any, choices: Choices
) -> Scenario[Held]:
    """Check the arguments against the data, and line the inputs up with each target."""
    options.check_driver(type(mechanism), "driver", choices.driver)
    options.check_like(type(pattern), choices.like)
    if pattern.name != "pointwise":
        container.time.require_order()
    rates, runs = _plan_runs(container, rate, choices.repeats, pattern)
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
    chosen = container.targets(choices.target, labels)
    variables = [variable for variable, _ in chosen]
    _check_size(variables, runs)
    shared = _shared_names(container, variables, choices.shared)

    targets, example = {}, Example(choices.like, container) if pattern.imitates else None
    for variable, features in chosen:
        allowed = _allowed(variable, features, choices.where)
        own = targets[variable] = Target(variable.backend, variable.values, allowed)
        aligned = [(_driver(container, variable, one), weight) for one, weight in drivers]
        own.drivers = [(cells, weight) for cells, weight in aligned if weight]
        if variable.raw.size == 0:
            continue
        if pattern.follows_time:
            own.ticks = container.time.ticks
        if example is not None:
            own.example = example.lengths_for(variable, features)
        if shared and {*shared} & {*variable.keys, "feature"}:
            own.groups = variable.shared(shared, pattern)
    together = "feature" in shared
    return Scenario(container, mechanism, pattern, choices, rates, runs, targets, together)


def _plan_runs(
    container: Container, rate: Any, repeats: Any, pattern: Pattern
) -> tuple[list[float], Runs]:
    if isinstance(rate, float) and repeats is None:
        return [options.check_rate(rate, pattern)], Runs()
    several = np.ndim(rate) > 0
    by_label = isinstance(rate, pd.Series) and not isinstance(rate.index, pd.RangeIndex)
    if by_label or (isinstance(rate, xr.DataArray) and set(rate.dims) - {"missing_rate"}):
        raise TypeError(
            "missing_rate cannot differ by label. Give one rate or a plain list of rates, and "
            "call simulate once for each target that needs its own."
        )
    given = np.asarray(rate, object).tolist() if several else [rate]
    if isinstance(rate, (xr.DataArray, np.ndarray)) and not several:
        given = [rate.item()]
    n_repeats = 1 if repeats is None else checks.whole("repeats", repeats)
    limits.check_at_most(
        "runs", len(given) * n_repeats, limits.MOST_RUNS, "Loop over seeds instead."
    )
    rates = [options.check_rate(one, pattern) for one in given]
    if not rates or len(set(rates)) < len(rates):
        raise ValueError(f"missing_rate is {given}; list one or more different rates.")
    runs = Runs()
    if several:
        runs["missing_rate"] = pd.Index(rates, name="missing_rate")
    if repeats is not None:
        runs["repeat"] = pd.RangeIndex(n_repeats, name="repeat")
    for name in runs:
        if container.has_label(name):
            raise ValueError(
                f"The data already has {name!r}, which this call would add. Rename it."
            )
    return rates, runs


def _check_size(variables: list[Held], runs: Runs) -> None:
    n_runs = math.prod(runs.shape)
    needed = sum(
        limits.result_bytes(variable.raw.size, dtypes.working_dtype(variable.raw.dtype).itemsize)
        for variable in variables
        if not variable.lazy
    )
    # Runs are held twice while they are stacked.
    remedy = "Ask for fewer rates, repeats or targets, or use a chunked DataArray."
    limits.check_memory(needed * n_runs * (2 if runs else 1), remedy)


def _as_recorded(container: Container, labels: Any) -> Any:
    """Any collection of labels as a list, which a recipe can hold."""
    kept = isinstance(labels, (Mapping, tuple)) or not pd.api.types.is_list_like(labels)
    return labels if kept else container.listed(labels)


def _is_signal(driver: Any) -> bool:
    if isinstance(driver, np.ndarray):
        return driver.dtype.kind in "biuf"
    return isinstance(driver, Labelled)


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


def _driver(container: Container, variable: Variable, given: Any) -> Cells:
    values = variable.numbers(given, "driver")
    name = given if isinstance(given, Hashable) else None
    if variable.trusted or container.codes.of(name) == ():
        return values
    return variable.without_surprises(values, "The driver" if name is None else repr(name))


def _allowed(variable: Variable, features: Cells, where: Any) -> Cells:
    if where is None:
        return features
    wanted = variable.booleans(where, "where")
    if features is None:
        return wanted
    return variable.backend.elementwise(np.logical_and, np.bool_, wanted, features)


def _shared_names(container: Container, variables: list[Held], shared: Any) -> list[Hashable]:
    names = [] if shared is None else container.listed(shared)
    known = list(dict.fromkeys(key for variable in variables for key in variable.keys))
    if (container.many or variables[0].feature is not None) and "feature" not in known:
        known.append("feature")
    for name in names:
        if name not in known:
            raise ValueError(unknown("shared dimension", name, known))
    if container.many and "feature" in names:
        left = {tuple(k for k in p.keys if k not in names and k != p.feature) for p in variables}
        if differing := set().union(*left) - set.intersection(*map(set, left)):
            raise ValueError(
                f"The targets cannot share outages, as only some have {listing(differing)}. Add "
                "that to shared=, or choose targets with the same dimensions."
            )
    return names
