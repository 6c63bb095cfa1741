"""Imputers of three kinds: functions, scikit-learn transformers and named baselines."""

import copy
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap._messages import import_extra
from xr_tsgap.gaps.containers import LabelledContainer, LabelledVariable
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.times.rulers import apart
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.evaluation.scoring import Scorer, VariableScorer
from xr_tsgap.gaps.kernels.baselines import fill_along_time
from xr_tsgap.gaps.studies.pipelines import restored

type Imputer = Callable[[Any], Any] | Literal["mean", "last", "linear"] | Any
BASELINES = ("mean", "last", "linear")
_COMPILED: set[str] = set()


class Gappy:
    """One run's data, in the form that each kind of imputer takes."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.container = scorer, scorer.container

    @cached_property
    def data(self) -> Any:
        cells = {
            own.variable: own.variable.blank(own.injected).gappy for own in self.scorer.scorers
        }
        return self.container.with_gaps(cells, Runs())

    def own_copy(self) -> Any:
        if isinstance(self.data, (pd.Series, pd.DataFrame)):  # pandas copies on a write.
            return self.data.copy(deep=False)
        return copy.deepcopy(self.data)


class Call(NamedTuple):
    """An imputer that is ready to run, so that only its own work is timed."""

    run: Callable[[], Any]
    members: Callable[[Any], list[list[Cells]]]
    """From its result to the fills of each target."""


def checked(name: Hashable, imputer: Imputer) -> Imputer:
    if isinstance(imputer, str):
        return checks.choice("imputer", imputer, BASELINES)
    if hasattr(imputer, "n_features_in_") and hasattr(imputer, "transform"):
        raise ValueError(
            f"The imputer {name!r} is already fitted, and each run would fit it anew on the gappy "
            "data. To keep its training, pass a function that calls its transform; otherwise an "
            "unfitted clone."
        )
    if isinstance(imputer, type) or not (callable(imputer) or hasattr(imputer, "fit_transform")):
        raise TypeError(
            f"The imputer {name!r} is not callable on data; pass a function of the data, an "
            "instance "
            'of a scikit-learn transformer, or "mean", "last" or "linear".'
        )
    return imputer


def name_of(imputer: Imputer) -> str:
    return (
        imputer
        if isinstance(imputer, str)
        else getattr(imputer, "__name__", type(imputer).__name__)
    )


def call_of(imputer: Imputer, gappy: Gappy) -> Call:
    scorer = gappy.scorer
    if isinstance(imputer, str):
        call = Call(lambda: [_baseline(imputer, own) for own in scorer.scorers], _single)
        if imputer not in _COMPILED:  # The first call would be timed with its compiler.
            _COMPILED.add(imputer)
            call.run()
        return call
    if hasattr(imputer, "fit_transform"):
        return Call(partial(_transformed, imputer, scorer), _single)
    return Call(partial(imputer, gappy.own_copy()), scorer.members_of)


def _single(fills: list[Cells]) -> list[list[Cells]]:
    return [[fill] for fill in fills]


def _baseline(name: str, scorer: VariableScorer) -> Cells:
    variable = scorer.variable
    if name == "mean":
        return scorer.completed(np.nan)
    time, seen = variable.time, scorer.seen
    time.require_order()
    clock = apart(time.clock, time.clock.min(keepdims=True))
    turns = np.zeros([1] * seen.ndim) if scorer.turns is None else scorer.turns[..., None]
    fill = partial(
        _along_time, clock, time.bounds if variable.is_ragged else None, name == "linear"
    )
    if not variable.lazy:
        return fill(seen, turns)
    dask = import_extra("dask.array", "dask")
    seen = seen.rechunk((*["auto"] * (seen.ndim - 1), -1))
    turns = dask.from_array(np.broadcast_to(turns, (*seen.shape[:-1], 1)), (*seen.chunks[:-1], 1))
    return dask.map_blocks(fill, seen, turns, meta=np.empty((0,) * seen.ndim))


def _along_time(
    clock: np.ndarray, bounds: Any, linear: bool, seen: np.ndarray, turns: np.ndarray
) -> np.ndarray:
    values = np.array(seen, np.float64, order="C")
    shape = values.shape[:-1] if bounds is None else (len(bounds) - 1,)
    bounds = np.arange(0, values.size + 1, values.shape[-1]) if bounds is None else bounds
    by_series = np.broadcast_to(turns, (*shape, 1)).flatten()
    fill_along_time(values.reshape(-1), bounds, clock, by_series, linear)
    return values


def _transformed(transformer: Any, scorer: Scorer) -> list[Cells]:
    """Variables on the same series and times make one table, with other measurements too."""
    seen = {own.variable.name: (own.variable, own.seen) for own in scorer.scorers}
    groups: dict[Any, list[tuple[LabelledVariable, Any]]] = {}
    for variable, values in (_others(scorer.container) | seen).values():
        samples = [key for key in variable.keys if key != variable.feature]
        groups.setdefault((variable.time, *samples), []).append((variable, values))
    fills: dict[Hashable, Cells] = {}
    for group in groups.values():
        if any(variable.name in seen for variable, _ in group):
            fills |= _transformed_together(transformer, group)
    return [fills[name] for name in seen]


def _others(container: LabelledContainer) -> dict[Hashable, tuple[LabelledVariable, Any]]:
    found = [variable for variable, _ in container.targets(None)] if container.many else []
    return {
        variable.name: (variable, variable.backend.array(variable.values)) for variable in found
    }


def _transformed_together(
    transformer: Any, group: list[tuple[LabelledVariable, Any]]
) -> dict[Hashable, Cells]:
    alone = len(group) == 1 and len(group[0][0].features) == 1
    places, first = [], 0
    for variable, _ in group:
        rows, columns = variable.in_table(series_as_columns=alone)
        places.append((rows, columns + first))
        first += int(columns.max()) + 1
    table = np.full((max(int(rows.max()) for rows, _ in places) + 1, first), np.nan)
    for (_, values), place in zip(group, places, strict=True):
        table[place] = np.asarray(values)
    used = ~np.isnan(table).all(axis=0)  # Imputers drop empty columns.
    model = import_extra("sklearn.base", "examples").clone(transformer, safe=False)
    filled = np.asarray(model.fit_transform(table[:, used]), float)
    if filled.shape != table[:, used].shape:
        raise ValueError(
            f"The transformer turned a table of shape {table[:, used].shape} into {filled.shape}. "
            "It must keep the rows and columns; leave out options such as add_indicator."
        )
    table[:, used] = restored(model, filled, table[:, used])
    return {variable.name: table[place] for (variable, _), place in zip(group, places, strict=True)}
