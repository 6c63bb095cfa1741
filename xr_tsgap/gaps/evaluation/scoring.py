"""Score a fill on the injected cells."""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap import _checks as checks
from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import LabelledContainer, LabelledVariable, dtypes
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.evaluation.angles import Period, check_names, mean_angle, periods_of, sine
from xr_tsgap.gaps.evaluation.cells import Tallier, Tally, Truths, merge_tallies
from xr_tsgap.gaps.evaluation.groupings import groupings_of, is_key
from xr_tsgap.gaps.evaluation.metrics.base import COUNTS, Metrics, chosen_metrics
from xr_tsgap.gaps.evaluation.tables import ScoreTable, check_room, stack
from xr_tsgap.gaps.kernels.moments import means
from xr_tsgap.gaps.kernels.tallies import N_SUMS
from xr_tsgap.gaps.kernels.tiles import Summary

Unfilled = Literal["mean", "skip"]
_CELL_BYTES = 40
"""For a scored cell's place, truth, weight, group and fill."""


class Rules:
    """The checked arguments of a score."""

    def __init__(
        self,
        container: LabelledContainer,
        by: Any = None,
        weights: Any = None,
        metrics: Metrics = None,
        unfilled: Unfilled = "mean",
        period: Period = None,
        ensemble: Hashable = None,
        single_too: bool = False,
    ) -> None:
        """With `single_too`, a fill without the `ensemble` dimension is its only member."""
        self.ensemble, self.single_too = ensemble, single_too
        self.container, self.weights, self.period = container, weights, period
        is_list = isinstance(by, (list, tuple)) and not container.is_label(by)
        keys = [] if by is None else list(by) if is_list else [by]
        self.by = [k for k in keys if not (container.many and is_key(k, container.feature_name))]
        self.metrics = chosen_metrics(metrics, ensemble is not None)
        self.skip_unfilled = checks.choice("unfilled", unfilled, ("mean", "skip")) == "skip"


class VariableScorer:
    """Scores any number of fills on the cells that one run took from one variable."""

    def __init__(self, variable: LabelledVariable, injected: Cells, rules: Rules) -> None:
        self.variable, self.injected = variable, injected
        groups = groupings_of(variable, injected, rules.by, [*COUNTS, *rules.metrics])
        self.axes = {group.name: group.labels for group in groups}
        self.codes = [group.codes for group in groups]
        self.weights = 1.0 if rules.weights is None else variable.numbers(rules.weights, "weights")
        self.turns = periods_of(variable, rules.period)
        self.periods = (
            None if self.turns is None else variable.backend.per_cell(self.turns, variable.raw)
        )
        self.tallier = Tallier(
            list(rules.metrics.values()),
            tuple(map(len, self.axes.values())),
            [group.labels.to_numpy() if group.holds_labels else None for group in groups],
            rules.skip_unfilled,
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its table."""
        return len(COUNTS) + len(self.tallier.metrics), *self.tallier.sizes

    @property
    def working_bytes(self) -> int:
        """What a tally in memory holds."""
        n_cells = 0 if self.variable.lazy else int(np.count_nonzero(self.injected))
        return _CELL_BYTES * n_cells + 8 * N_SUMS * min(n_cells, math.prod(self.tallier.sizes))

    @property
    def _known(self) -> tuple[Any, ...]:
        return self.injected, self.variable.values, self.weights, self.periods

    @cached_property
    def _truths(self) -> Truths:
        return self.tallier.truths(*self._known, *self.codes)

    @cached_property
    def seen(self) -> Any:
        """What the filler saw, as floats."""
        return self.variable.backend.blank(self.variable.values, self.injected)[0]

    def completed(self, fill: Cells) -> Any:
        """The truth with the fill in the injected cells, as it is scored."""
        backend, values = self.variable.backend, self.variable.values
        dtype = dtypes.working_dtype(self.variable.raw.dtype)
        return backend.array(
            backend.elementwise(_completed, dtype, values, self.injected, fill, self._fallback)
        )

    @cached_property
    def _fallback(self) -> Cells:
        """Each series' mean of what the filler saw, else that of its feature."""
        backend, values, seen = self.variable.backend, self.variable.values, self.seen

        def mean_of(cells: Cells) -> Summary:
            return backend.derive(means, backend.moments(cells), self.variable.pools)

        by_series = mean_of(seen)
        if self.turns is not None:
            waves = (
                backend.elementwise(sine, np.float64, seen, self.periods, ahead)
                for ahead in (0, 0.25)
            )
            by_series = backend.derive(mean_angle, by_series, self.turns, *map(mean_of, waves))
        return backend.per_cell(by_series, values)

    def tally(self, fills: Sequence[Cells]) -> Summary:
        if not self.variable.lazy:
            return self.tallier.tally(self._truths, fills, lambda: self._fallback)
        fallback = None if self.tallier.skip_unfilled else self._fallback
        arrays = *self._known, fallback, *self.codes, *fills
        return self.variable.backend.reduce(self.tallier, merge_tallies, *arrays)

    def table(self, tally: Summary, checked: Summary = None) -> ScoreTable:
        backend, tallier = self.variable.backend, self.tallier
        angular = None
        if self.turns is not None:  # The feature, if there is one, is the first grouping.
            angular = np.bincount(self.variable.pools, ~np.isnan(self.turns.ravel())) > 0
        values = backend.derive(partial(_values, tallier, angular), tally, checked)
        return ScoreTable(backend.result(values, self.shape), self.axes)


def _completed(values: np.ndarray, injected: np.ndarray, fill: Any, fallback: Any) -> np.ndarray:
    filled = np.where(injected, np.where(np.isfinite(fill), fill, fallback), values)
    return filled.astype(values.dtype, copy=False)


def _values(tallier: Tallier, angular: Any, tally: Tally, _checked: None) -> np.ndarray:
    values = tallier.values(tally)
    for row, metric in zip(values[len(COUNTS) :], tallier.metrics, strict=True):
        if angular is not None and not metric.fits_angles:
            row.reshape(angular.size, -1)[angular] = np.nan
    return values


class Scorer:
    """The same for all the targets of one run."""

    def __init__(self, cells: Sequence[tuple[LabelledVariable, Cells]], rules: Rules) -> None:
        self.container, self.variables = rules.container, [variable for variable, _ in cells]
        self.rules = rules
        if all(variable.raw.size == 0 for variable in self.variables):
            _require_cells()
        check_names(rules.period, self.variables, self.container)
        self.scorers = [VariableScorer(variable, injected, rules) for variable, injected in cells]

    def members_of(self, filled: Any) -> list[list[Cells]]:
        """For each target, its one fill or those of an ensemble."""
        members = [filled] if self.rules.ensemble is None else _members(filled, self.rules)
        by_member = [fills_of(self.container, self.variables, member) for member in members]
        return list(map(list, zip(*by_member, strict=True)))

    def tallies(self, members: Sequence[Sequence[Cells]]) -> list[Summary]:
        return [scorer.tally(own) for scorer, own in zip(self.scorers, members, strict=True)]

    def table(self, tallies: Sequence[Summary], checked: Summary = None) -> ScoreTable:
        tables = [one.table(own, checked) for one, own in zip(self.scorers, tallies, strict=True)]
        names = pd.Index([variable.name for variable in self.variables], tupleize_cols=False)
        return stack(tables, {self.container.feature_name: names} if self.container.many else {})


def score_runs(scorers: Sequence[Scorer], fills: Sequence[Any]) -> list[ScoreTable]:
    """A table for each run. Some may have removed nothing, but not all."""
    if eager := [one for scorer in scorers for one in scorer.scorers if not one.variable.lazy]:
        check_room(
            sum(math.prod(one.shape) for one in eager), sum(one.working_bytes for one in eager)
        )
    tallies = [
        scorer.tallies(scorer.members_of(fill)) for scorer, fill in zip(scorers, fills, strict=True)
    ]
    backend = scorers[0].variables[0].backend
    checked = backend.derive(_require_cells, *(tally for own in tallies for tally in own))
    return [scorer.table(own, checked) for scorer, own in zip(scorers, tallies, strict=True)]


def _members(filled: Any, rules: Rules) -> list[Any]:
    name = rules.ensemble
    if isinstance(filled, (pd.Series, pd.DataFrame)) and name in filled.index.names:
        return [own.droplevel(name) for _, own in filled.groupby(level=name, sort=False)]
    parts = getattr(filled, "subtree", [filled])
    if count := max(getattr(part, "sizes", {}).get(name, 0) for part in parts):
        return [filled.isel({name: place}, drop=True) for place in range(count)]
    if rules.single_too:
        return [filled]
    raise ValueError(
        f"filled has no dimension or index level {name!r} for the members of an ensemble."
    )


def _require_cells(*tallies: Tally) -> None:
    if not any(tally.groups.size for tally in tallies):
        raise ValueError("No cell was injected, so there is nothing to score. Raise the rate.")


def fills_of(
    container: LabelledContainer, variables: list[LabelledVariable], filled: Any
) -> list[Cells]:
    """Each target's fill. A bare array of the data's shape, as scikit-learn returns, will do."""
    obj = container.obj
    if (
        isinstance(filled, np.ndarray)
        and isinstance(obj, pd.DataFrame)
        and filled.shape == obj.shape
    ):
        filled = pd.DataFrame(filled, obj.index, obj.columns).infer_objects()
    holds_many = isinstance(filled, (xr.Dataset, xr.DataTree, pd.DataFrame))
    if not holds_many and (isinstance(filled, Hashable) or len(variables) > 1):
        every = (
            f" for each of {listing(variable.name for variable in variables)}"
            if container.many
            else ""
        )
        raise TypeError(
            f"The fill is a {type(filled).__name__}. It must be the filled data{every}."
        )
    fills = [variable.numbers(filled, "filled") for variable in variables]
    if any(
        fill.shape != variable.raw.shape for fill, variable in zip(fills, variables, strict=True)
    ):
        raise ValueError(
            "filled lacks a dimension of the data; use broadcast_like if you mean that."
        )
    return fills
