"""What a simulation returns."""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import listing, unknown
from xr_tsgap.gaps.containers import Data, LabelledContainer, LabelledVariable
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.diagnostics import plots
from xr_tsgap.gaps.engine.draw import probability
from xr_tsgap.gaps.engine.request import Outcome
from xr_tsgap.gaps.engine.survey import survey
from xr_tsgap.gaps.evaluation import scoring
from xr_tsgap.gaps.evaluation.metrics.base import Metrics
from xr_tsgap.gaps.evaluation.tables import stack
from xr_tsgap.gaps.kernels.blanking import checksum
from xr_tsgap.gaps.kernels.tiles import add_up
from xr_tsgap.gaps.recipe import ATTRIBUTE
from xr_tsgap.gaps.scenario import Removal, Scenario

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Drawn(NamedTuple):
    """A simulation in the terms of the engine, for the code that scores and plots it."""

    container: LabelledContainer
    runs: Runs
    outcomes: dict[LabelledVariable, Outcome]
    checksums: dict[LabelledVariable, list[int | None]]

    def require_unchanged(self) -> None:
        """The truth is the input itself, since a copy would double the memory."""
        for variable, outcome in self.outcomes.items():
            for cells, before in zip(outcome.injected, self.checksums[variable], strict=True):
                if before is not None and checksum(variable.values, cells) != before:
                    raise ValueError(
                        "The input was changed in place after the simulation, so the removed "
                        "values are lost. Change a copy, or make the change before you simulate."
                    )

    def each_run(self) -> Iterator[tuple[dict[str, Any], list[tuple[LabelledVariable, Any]]]]:
        """Each run's labels, and the cells that it took from each variable."""
        for number, labels in enumerate(self.runs.each()):
            yield labels, [(one, done.injected[number]) for one, done in self.outcomes.items()]


class Simulation(Generic[Data]):
    """Gappy data with its masks. `gappy, mask = sim` unpacks the first two attributes.

    Attributes
    ----------
    data
        The input with the gaps, of the same kind and with the same labels.
    mask
        True where a value is observed.
    injected
        True only where this simulation removed a value: the cells to score.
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
        self.drawn = Drawn(container, self._runs, self._outcomes, checksums)
        gappy, masks, injected = (
            {variable: getattr(removal, part) for variable, removal in removals.items()}
            for part in ("gappy", "mask", "injected")
        )
        self.data: Data = container.with_gaps(gappy, self._runs)
        self.mask: Data = container.annotation(masks, self._runs, "mask")
        self.injected: Data = container.annotation(injected, self._runs, "injected")
        self.recipe = recipe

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
        scenario, cells = self._scenario, {}
        for variable, target in scenario.targets.items():
            parts = [np.zeros(variable.raw.shape)] * len(scenario.rates)
            if variable.raw.size:
                found = survey(target, scenario.mechanism, scenario.pattern)
                parts = [variable.backend.array(probability(found, r)) for r in scenario.rates]
            cells[variable] = runs.stack([variable.for_container(part) for part in parts])
        return self._container.annotation(cells, runs, "mechanism_probability")

    def to_dataset(self) -> xr.Dataset:
        """Put the data and its masks into one Dataset, ready to be saved.

        Returns
        -------
        xarray.Dataset
            The data, with `NAME_mask` and `NAME_injected` for each target. The attribute
            `tsgap_recipe` holds the recipe.

        Examples
        --------
        >>> sim = xr.DataArray(np.ones(9), dims="time", name="x").tsgap.simulate("mcar", 0.5)
        >>> list(sim.to_dataset())
        ['x', 'x_mask', 'x_injected']
        """
        flags = {"mask": self.mask, "injected": self.injected}
        dataset = self._container.to_dataset(self.data, flags, [v.name for v in self._outcomes])
        return dataset.assign_attrs({ATTRIBUTE: json.dumps(self.recipe)})

    def score(
        self,
        filled: Any,
        by: Any = None,
        weights: Any = None,
        *,
        metrics: Metrics = None,
        unfilled: scoring.Unfilled = "mean",
        period: scoring.Period = None,
    ) -> xr.Dataset:
        """Compare a filled copy of `data` with the truth, on the injected cells alone.

        Parameters
        ----------
        filled
            What a gap-filler made of `data`, with the same labels.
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
            Names of metrics, or your own functions of `(truth, fill)` by name.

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
        rules = scoring.Rules(self._container, by, weights, metrics, unfilled, period)
        rules.by = [key for key in rules.by if not (isinstance(key, str) and key in self._runs)]
        runs = list(self.drawn.each_run())
        scorers = [scoring.Scorer(cells, rules) for _, cells in runs]
        fills = [self._container.select_run(filled, own) if own else filled for own, _ in runs]
        return rules.to_dataset(stack(scoring.score_runs(scorers, fills), self._runs))

    def _one_run(self, selection: Mapping[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
        """The labels and cells of the selected or first run, and the rest of the selection."""
        for name, labels in self._runs.items():
            if name in selection and selection[name] not in labels:
                raise ValueError(unknown(name, selection[name], labels.tolist()))
        rest = {name: label for name, label in selection.items() if name not in self._runs}
        return next(
            (labels, cells, rest)
            for labels, cells in self.drawn.each_run()
            if all(selection.get(name, label) == label for name, label in labels.items())
        )

    def plot(self, ax: "Axes | None" = None, **selection: Any) -> "Axes":
        """A raster of old and injected gaps, one row for each series.

        Labels narrow it, as in `station="Dongsi"` or `time=slice("2015-01", "2015-03")`.

        Parameters
        ----------
        ax
            Where to draw; by default, on the current axes.
        **selection
            Labels that narrow the picture, by dimension or key.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> sim = pd.Series(np.sin(np.arange(200) / 9)).tsgap.simulate("mcar", 0.2, seed=0)
        >>> ax = sim.plot()
        """
        _, cells, rest = self._one_run(selection)
        return plots.raster(self._container, cells, rest, ax)

    def plot_series(self, filled: Any = None, ax: "Axes | None" = None, **selection: Any) -> "Axes":
        """Draw the first series with injected gaps in the selection: its truth and its fill.

        Parameters
        ----------
        filled
            One filled copy of `data`, or a mapping from names to several.
        ax
            Where to draw; by default, on the current axes.
        **selection
            Labels that narrow the picture, by dimension or key.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> sim = pd.Series(np.sin(np.arange(200) / 9)).tsgap.simulate("mcar", 0.2, seed=0)
        >>> ax = sim.plot_series(sim.data.interpolate())
        """
        self.drawn.require_unchanged()
        labels, cells, rest = self._one_run(selection)
        fills = {} if filled is None else filled
        if isinstance(fills, xr.Dataset) or not isinstance(fills, Mapping):
            fills = {"filled": filled}
        fills = {
            name: self._container.select_run(fill, labels) if labels else fill
            for name, fill in fills.items()
        }
        return plots.series(self._container, cells, fills, rest, ax)

    def plot_gap_lengths(
        self, real: Any = None, ax: "Axes | None" = None, **selection: Any
    ) -> "Axes":
        """Draw the share of missing cells in gaps of at least each length, real and simulated.

        Parameters
        ----------
        real
            What `like` takes; by default, the input's own gaps.
        ax
            Where to draw; by default, on the current axes.
        **selection
            Labels that narrow the picture, by dimension or key.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> sim = pd.Series(np.sin(np.arange(200) / 9)).tsgap.simulate("mcar", 0.2, seed=0)
        >>> ax = sim.plot_gap_lengths(real=[1, 1, 2, 8])
        """
        _, cells, rest = self._one_run(selection)
        return plots.gap_lengths(self._container, cells, real, rest, ax)

    def __repr__(self) -> str:
        asked, variables = self.recipe, list(self._outcomes)
        lines = [
            f"<Simulation: {asked['mechanism']}, {asked['pattern']}, seed {asked['seed']}>",
            f"asked rate: {asked['missing_rate']}",
        ]
        if any(variable.lazy for variable in variables) and "counts" not in vars(self):
            lines.append("removed:    not computed yet")
        else:
            gone, eligible = self.counts["injected"].sum(), self.counts["eligible"].sum()
            lines.append(
                f"removed:    {gone:,} of {eligible:,} cells ({gone / max(eligible, 1):.2%})"
            )
        if self._container.many:
            targets, reasons = {variable.name for variable in variables}, self._container.passed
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
