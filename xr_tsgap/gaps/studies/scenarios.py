"""The scenarios of a benchmark, and the cells that each repeat removes."""

import copy
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap.gaps import recipe
from xr_tsgap.gaps.containers import (
    Labelled,
    LabelledContainer,
    LabelledVariable,
    Reading,
    open_container,
)
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.hiding import set_up_folds, set_up_removal
from xr_tsgap.gaps.kernels.streams import STREAMS_VERSION, make_key
from xr_tsgap.gaps.rates import by_label
from xr_tsgap.gaps.scenario import Choices, Scenario
from xr_tsgap.gaps.simulation import set_up

type GivenScenario = Mapping[str, Any] | Callable[[Any, np.random.Generator], Any]
_CHOICES = ("target", "driver", "where", "shared", "like")


class Setting(NamedTuple):
    """One scenario at one rate."""

    sweep: Hashable
    """The name that the caller gave, which the rates of a list share."""
    arguments: dict[str, Any]
    function: Any = None

    @property
    def folds(self) -> int | None:
        return self.arguments.get("folds")


def describe(scenario: GivenScenario) -> str:
    if not isinstance(scenario, Mapping):
        return getattr(scenario, "__name__", repr(scenario))
    bare = ("mechanism", "missing_rate", "pattern")
    return " ".join(
        str(value) if name in bare else f"{name}={getattr(value, 'name', value)}"
        for name, value in scenario.items()
        if not (name == "missing_rate" and _is_list(value))
    )


def _is_list(rate: Any) -> bool:
    return by_label(rate) is None and np.ndim(rate) > 0


def settings_of(
    scenarios: Mapping[Hashable, Any], common: Mapping[str, Any]
) -> dict[Hashable, Setting]:
    """A list of rates gives one setting for each, under the scenario's name and the rate."""
    found: list[tuple[Hashable, Setting]] = []
    for name, scenario in scenarios.items():
        if callable(scenario):
            own = {k: v for k, v in common.items() if k in (*Reading._fields, "target", "where")}
            found.append((name, Setting(name, own, scenario)))
            continue
        given = _checked(name, scenario, common)
        if not _is_list(given.get("missing_rate")):
            found.append((name, Setting(name, given)))
        for rate in (
            np.asarray(given["missing_rate"], object) if _is_list(given.get("missing_rate")) else ()
        ):
            label = f"{name} {rate}" if isinstance(name, str) else (name, rate)
            found.append((label, Setting(name, given | {"missing_rate": rate})))
    if not found or len(dict(found)) < len(found):
        raise ValueError("Give each scenario one or more different rates, and a name of its own.")
    return dict(found)


def _checked(name: Hashable, scenario: Any, common: Mapping[str, Any]) -> dict[str, Any]:
    given = {**common, **scenario} if isinstance(scenario, Mapping) else {}
    if "folds" in given:
        given = {k: v for k, v in given.items() if k != "missing_rate" or k in scenario}
        complete = (
            "missing_rate" not in given and str(given.pop("mechanism", "mcar")).lower() == "mcar"
        )
    else:
        complete = {"mechanism", "missing_rate"} <= set(given)
    if not complete or {"seed", "repeats"} & set(given):
        raise ValueError(
            f"The scenario {name!r} must be a dict with a mechanism and one missing_rate or a "
            'list, such as {"mechanism": "mcar", "missing_rate": 0.2}; or with folds in their '
            "place; or a function of (data, rng). It takes no seed or repeats."
        )
    return given


class Gaps(NamedTuple):
    container: LabelledContainer
    cells: list[tuple[LabelledVariable, Cells]]
    recipe: dict[str, Any]


class Drawer:
    """Draws the repeats of one setting. Its arguments are checked against the data once."""

    def __init__(self, obj: Labelled, name: Hashable, setting: Setting, seed: int) -> None:
        self.given, self.name, self.setting, self.seed = obj, name, setting, seed
        self.options = options = dict(setting.arguments)
        self.reading = Reading(*(options.pop(field, None) for field in Reading._fields))
        self.choices = Choices(*(options.pop(field, None) for field in _CHOICES))._replace(
            folds=options.pop("folds", None),
            streams_version=options.pop("streams_version", STREAMS_VERSION),
        )

    @cached_property
    def obj(self) -> Labelled:
        if isinstance(self.given, (pd.Series, pd.DataFrame)) and self.reading.na_values is None:
            return self.given  # A table declares nothing itself, and opening it may take long.
        return open_container(self.given, self.reading).without_invalid()

    def _seed(self, repeat: int) -> int:
        return int(make_key(self.seed, str(self.name), repeat))

    @cached_property
    def _prepared(self) -> tuple[LabelledContainer, Scenario[LabelledVariable]]:
        options = dict(self.options)
        pattern = options.pop("pattern", "pointwise")
        if self.setting.folds is not None:
            return _without_codes(
                *set_up_folds(self.obj, self.reading, pattern, self.choices, options)
            )
        asked = options.pop("mechanism"), options.pop("missing_rate"), pattern
        return _without_codes(*set_up(self.obj, self.reading, *asked, self.choices, options))

    @cached_property
    def _folds(self) -> dict[LabelledVariable, Any]:
        return self._prepared[1].outcomes(self._seed(0))

    def draw(self, repeat: int) -> Gaps:
        seed, fold = self._seed(repeat), 0
        if self.setting.function is not None:
            cells = self.setting.function(copy.deepcopy(self.obj), np.random.default_rng(seed))
            cells = getattr(cells, "injected", cells) if hasattr(type(cells), "stitch") else cells
            container, scenario = _without_codes(
                *set_up_removal(self.obj, self.reading, cells, self.choices)
            )
        else:
            container, scenario = self._prepared
        if self.setting.folds is not None:
            seed, fold = self._seed(0), repeat
        outcomes = scenario.outcomes(seed) if self.setting.folds is None else self._folds
        cells = [(variable, outcome.injected[fold]) for variable, outcome in outcomes.items()]
        return Gaps(container, cells, recipe.record(scenario, seed))


def _without_codes(
    container: LabelledContainer, scenario: Scenario[LabelledVariable]
) -> tuple[LabelledContainer, Scenario[LabelledVariable]]:
    for variable in scenario.targets:
        variable.check_codes()
    return container, scenario
