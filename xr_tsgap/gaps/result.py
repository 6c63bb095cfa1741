"""What a simulation returns."""

import json
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._collector import paused_for
from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import Labelled, LabelledContainer, LabelledVariable, dtypes
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.drawn import Drawn, Plotting
from xr_tsgap.gaps.evaluation import scoring
from xr_tsgap.gaps.evaluation.features import with_units
from xr_tsgap.gaps.evaluation.metrics.base import Metrics
from xr_tsgap.gaps.evaluation.tables import stack
from xr_tsgap.gaps.fills import by_run
from xr_tsgap.gaps.kernels.tiles import add_up
from xr_tsgap.gaps.recipe import ATTRIBUTE
from xr_tsgap.gaps.scenario import Removal, Scenario


class Simulation[Data: Labelled](Plotting):
    """Gappy data with its masks. `gappy, mask = sim` unpacks `data` and `mask`.

    Attributes
    ----------
    data
        The input with the gaps, of the same kind and with the same labels.
    recipe
        The options and the seed, ready for JSON and for `replay`.
    """

    def __init__(
        self,
        container: LabelledContainer,
        scenario: Scenario[LabelledVariable],
        removals: dict[LabelledVariable, Removal],
        recipe: dict[str, Any],
    ) -> None:
        self._container, self._scenario, self._runs = container, scenario, scenario.runs
        self._outcomes = {variable: removal.outcome for variable, removal in removals.items()}
        checksums = {variable: removal.checksums for variable, removal in removals.items()}
        self.drawn = Drawn(container, self._runs, self._outcomes, checksums, scenario.choices.like)
        gappy = {variable: removal.gappy for variable, removal in removals.items()}
        self._masks = {variable: removal.mask for variable, removal in removals.items()}
        self._injected = {variable: removal.injected for variable, removal in removals.items()}
        self.data: Data = container.with_gaps(gappy, self._runs)
        self.recipe = recipe
        container.keep_labels()

    @cached_property
    def mask(self) -> Data:
        """True where a value is observed."""
        return self._container.annotation(self._masks, self._runs, "mask")

    @cached_property
    def injected(self) -> Data:
        """True only where this simulation removed a value: the cells to score."""
        return self._container.annotation(self._injected, self._runs, "injected")

    def __iter__(self) -> Iterator[Data]:
        return iter((self.data, self.mask))

    @cached_property
    def counts(self) -> pd.DataFrame:
        """`eligible`, `injected` and `rate` for each target and run. Computes lazy input."""
        rows, summaries = [], []
        for labels, cells in self.drawn.each_run():
            for variable, gone in cells:
                rows.append({**labels, self._container.feature_name: variable.name})
                removed = variable.backend.reduce(np.count_nonzero, add_up, gone)
                summaries += [self._outcomes[variable].counts, removed]
        computed = next(iter(self._outcomes)).backend.compute(*summaries)
        found = np.array([np.sum(count) for count in computed]).reshape(-1, 2)
        table = pd.DataFrame(rows).assign(eligible=found[:, 0], injected=found[:, 1])
        table = table.assign(rate=table["injected"] / table["eligible"].clip(lower=1))
        return table.set_index(list(rows[0]))

    @property
    def rate(self) -> Any:
        """The share of the eligible cells that was removed, 0 if none was eligible.

        An experiment gives one for each run. Computes lazy input.
        """
        counts, runs = self.counts, self._runs
        totals = counts.groupby(level=list(runs), sort=False).sum() if runs else counts.sum()
        rate = totals["injected"] / np.maximum(totals["eligible"], 1)
        if not runs:
            return float(rate)
        if isinstance(self.data, (pd.Series, pd.DataFrame)):
            return rate.rename("rate")
        return xr.DataArray(rate.to_numpy().reshape(runs.shape), dict(runs), name="rate")

    @cached_property
    def mechanism_probability(self) -> Data:
        """Each cell's probability under the mechanism, before the pattern; 0 if not eligible."""
        runs = Runs({name: labels for name, labels in self._runs.items() if name == "missing_rate"})
        self.drawn.require_unchanged()
        if self._scenario.choices.cells is not None:
            raise ValueError("These cells were given, so no mechanism gives them a probability.")
        cells = {
            variable: runs.stack(
                map(variable.for_container, self._scenario.probabilities(variable, outcome))
            )
            for variable, outcome in self._outcomes.items()
        }
        return self._container.annotation(cells, runs, "mechanism_probability")

    def to_dataset(self) -> xr.Dataset:
        """Put the data and its masks into one Dataset, ready to be saved.

        Returns
        -------
        xarray.Dataset
            The data, with `NAME_mask` and `NAME_injected` for each target. The attribute
            `tsgap_recipe` holds the recipe. A DataTree stays one.

        Examples
        --------
        >>> sim = xr.DataArray(np.ones(9), dims="time", name="x").tsgap.simulate("mcar", 0.5)
        >>> list(sim.to_dataset())
        ['x', 'x_mask', 'x_injected']
        """
        with paused_for(self.data):
            flags = {"mask": self.mask, "injected": self.injected}
            dataset = self._container.to_dataset(self.data, flags, [v.name for v in self._outcomes])
        dataset.attrs = {**dataset.attrs, ATTRIBUTE: json.dumps(self.recipe)}
        return dataset

    def score(
        self,
        filled: Any,
        by: Any = None,
        weights: Any = None,
        *,
        metrics: Metrics = None,
        unfilled: scoring.Unfilled = "mean",
        period: scoring.Period = None,
        ensemble: Hashable = None,
    ) -> xr.Dataset:
        """Compare a filled copy of `data` with the truth, on the injected cells alone.

        Parameters
        ----------
        filled
            What a gap-filler made of `data`, with the same labels; or a list, one for each run.
        by
            One or more dimensions, coordinates or columns, parts of the date such as
            "time.season", labelled arrays, or "gap_length".
        weights
            Weights such as cell areas, or their label.
        unfilled
            An empty cell counts as filled with its series' observed "mean", else its feature's.
            "skip" leaves it out, which flatters a filler that leaves the hard cells empty.
        period
            A full turn, such as 360, for values that are angles; or a mapping by feature.
            Directions are known by their CF `standard_name` or a name such as `wind_dir`; None
            overrules that.
        metrics
            Any of "mae", "mse", "rmse", "mre", "bias", "correlation" and "r2"; or a mapping from
            names to those or to your own functions of `(truth, fill)`. Such a function gets all of
            a group's injected cells at once, so for lazy data they are loaded into one task.
        ensemble
            The dimension or index level along which `filled` holds several fills. Their mean is
            scored as usual, and `crps` and the `coverage` of their 90% interval are added.

        Returns
        -------
        xarray.Dataset
            `n` injected cells, the `n_unfilled` of them, and `mae`, `rmse`, `bias` (filled minus
            true) and `correlation`. Features and runs stay apart.

        Examples
        --------
        >>> sim = pd.Series(np.sin(np.arange(200) / 9)).tsgap.simulate("mcar", 0.2, seed=0)
        >>> round(float(sim.score(sim.data.interpolate()).mae), 2)
        0.01
        """
        self.drawn.require_unchanged()
        rules = scoring.Rules(self._container, by, weights, metrics, unfilled, period, ensemble)
        rules.by = [key for key in rules.by if not (isinstance(key, str) and key in self._runs)]
        scorers = [scoring.Scorer(cells, rules) for _, cells in self.drawn.each_run()]
        table = stack(
            scoring.score_runs(scorers, by_run(self.drawn, filled, scorers[0].members_of)),
            self._runs,
        )
        return with_units(table, rules.metrics, self._container, list(self._outcomes))

    def stitch(self, filled: Any) -> Data:
        """Join the fills of folds, so that each cell comes from the fold that hid it.

        Parameters
        ----------
        filled
            What a gap-filler made of `data`, with its `fold` dimension; or one fill for each
            fold, in a list or a dict by number.

        Returns
        -------
        DataArray, Dataset, DataTree, Series or DataFrame
            Like the input. Cells that no fold hid, old gaps among them, are as they were.

        Examples
        --------
        >>> folds = xr.DataArray([1.0, 2.0, np.nan, 4.0], dims="time").tsgap.folds(3, seed=0)
        >>> folds.stitch(folds.data.fillna(0)).values
        array([ 0.,  0., nan,  0.])
        """
        if "fold" not in self._runs:
            raise TypeError("Only folds can be stitched. Make them with .tsgap.folds(...).")
        self.drawn.require_unchanged()
        variables = list(self._outcomes)
        whole = [variable.values for variable in variables]
        for (_, cells), own in zip(
            self.drawn.each_run(), by_run(self.drawn, filled, may_be_stitched=False), strict=True
        ):
            fills = scoring.fills_of(self._container, variables, own)
            for place, ((variable, hidden), fill) in enumerate(zip(cells, fills, strict=True)):
                dtype = dtypes.working_dtype(variable.raw.dtype)
                whole[place] = variable.backend.elementwise(
                    _where, dtype, hidden, fill, whole[place]
                )
        arrays = (
            v.for_container(v.backend.array(own), np.nan)
            for v, own in zip(variables, whole, strict=True)
        )
        stitched = {v.unpacked(): own for v, own in zip(variables, arrays, strict=True)}
        return self._container.with_gaps(stitched, Runs())

    def __repr__(self) -> str:
        asked, variables = self.recipe, list(self._outcomes)
        lines = [
            f"<Simulation: {asked['mechanism']}, {asked['pattern']}, seed {asked['seed']}>",
            f"asked rate: {asked['missing_rate']}",
        ]
        if asked["pattern"] is None:
            lines = ["<Simulation: given cells>"]
        if sizes := asked["options"].get("patch_size"):
            lines.append(f"patches:    {sizes}, gain {asked['options']['patch_gain']}")
        if any(variable.lazy for variable in variables) and "counts" not in vars(self):
            lines.append("removed:    not computed yet")
        else:
            gone, eligible = self.counts["injected"].sum(), self.counts["eligible"].sum()
            lines.append(
                f"removed:    {gone:,} of {eligible:,} cells ({gone / max(eligible, 1):.2%})"
            )
        if self._container.many:
            targets = {variable.name for variable in variables}
            reasons = {**self._container.passed, **dict.fromkeys(self._scenario.drivers, "driver")}
            lines.append(f"masked:     {listing(variable.name for variable in variables)}")
            others = [name for name in self._container.names if name not in targets]
            shown = [repr(n) + (f" ({reasons[n]})" if reasons.get(n) else "") for n in others[:20]]
            if others:
                more = f" and {len(others) - 20} more" * (len(others) > 20)
                lines.append(f"passed on:  {', '.join(shown)}{more}")
        if self._runs:
            lines.append(
                "runs:       " + ", ".join(f"{k}: {len(v)}" for k, v in self._runs.items())
            )
        return "\n".join(lines)


def _where(hidden: np.ndarray, fill: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where(hidden, fill, others).astype(others.dtype, copy=False)
