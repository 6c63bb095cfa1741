"""The result of a benchmark: rankings, tables and paired differences."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
lazy from matplotlib.axes import Axes

from xr_tsgap._files import FilePath
from xr_tsgap._labels import read_label, write_label
from xr_tsgap.gaps.evaluation import files, plots
from xr_tsgap.gaps.evaluation.metrics.base import COUNTS
from xr_tsgap.gaps.evaluation.selecting import Pool, Selecting

RESERVED = ("imputer", "baseline", "scenario", "repeat", "sweep", "missing_rate")
RESERVED += ("rank", "behind", "lower", "upper")  # type: ignore[assignment]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Selecting):
    """The scores of several imputers on the same gaps.

    Where a method takes a `metric`, that may be any metric, the name of a statistic, or "seconds".
    By default it is "rmse", or else the first that the benchmark was asked for.

    Attributes
    ----------
    statistics
        By name, each fill's statistic minus the truth's.
    truths
        By name, the statistic of the truth.
    seconds
        The time that each call of an imputer took.
    errors
        One row for each call that failed: `imputer`, `scenario`, `repeat` and `error`.
    recipes
        For each scenario and repeat, the recipe that `replay` turns into its gaps.
    same_gaps
        True for a scenario whose repeats are all one mask, which gives no interval.
    spread
        Each feature's standard deviation within its series, by which pooled errors are divided.
    """

    grouped: xr.Dataset
    totals: xr.Dataset
    shown: list[str]
    statistics: dict[Hashable, xr.DataArray]
    truths: dict[Hashable, xr.DataArray]
    seconds: xr.DataArray
    errors: pd.DataFrame
    recipes: dict[tuple[Hashable, int], dict[str, Any]]
    same_gaps: xr.DataArray
    spread: xr.DataArray
    rules: Mapping[str, tuple[float, float | None]]
    # For each metric, its best value and the power of its unit.

    @property
    def scores(self) -> xr.Dataset:
        """The variables of `Simulation.score`, by imputer, scenario, repeat, feature and group."""
        return self.grouped[[*COUNTS, *self.shown]]

    def ranking(
        self,
        metric: Hashable = None,
        confidence: float = 0.95,
        *,
        pool: Pool = None,
        ideal: float | None = None,
        **selection: Any,
    ) -> pd.DataFrame:
        """The imputers from best to worst, in each scenario, feature and group.

        Beside the mean of `metric` over the repeats, `behind` is the distance to the best imputer,
        and `lower` and `upper` are its paired interval. That is widened for the number of pairs,
        since the best was picked from the same repeats. An imputer that failed has no rank.

        Parameters
        ----------
        metric
            What to compare.
        confidence
            The level of the intervals.
        pool
            "feature", "scenario" or both, to average over. Errors are first divided by their
            feature's spread. Pooling also merges the groups of `by`, unless you select some.
        ideal
            The best value of a metric of your own. By default it is found by trying the metric on a
            perfect fill of the data and on poor ones.
        **selection
            Labels to keep, by dimension.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> data = pd.Series(np.sin(np.arange(200) / 9))
        >>> points = dict(mechanism="mcar", missing_rate=0.2)
        >>> result = data.tsgap.benchmark(["mean", "last"], [points])
        >>> result.ranking("mae", pool="scenario")["rank"].to_dict()
        {'last': 1, 'mean': 2}
        """
        return self._contest(metric, pool, selection, True, ideal).ranking(confidence)

    def differences(
        self, metric: Hashable = None, confidence: float = 0.95, *, pool: Pool = None
    ) -> xr.Dataset:
        """The mean `difference` of each `imputer` minus each `baseline`, with `lower` and `upper`.

        The interval is Student's t on the differences within repeats. It covers the luck of the
        gaps on this data, not other data.

        Parameters
        ----------
        metric, confidence, pool
            As for `ranking`.

        Returns
        -------
        xarray.Dataset

        Examples
        --------
        >>> data = pd.Series(np.sin(np.arange(200) / 9))
        >>> points = dict(mechanism="mcar", missing_rate=0.2)
        >>> result = data.tsgap.benchmark(["mean", "last"], [points])
        >>> bool(result.differences().upper.sel(imputer="last", baseline="mean") < 0)
        True
        """
        return self._contest(metric, pool, {}, True).differences(confidence)

    def table(self, metric: Hashable = None, digits: int = 3, **selection: Any) -> pd.DataFrame:
        """Imputers by scenarios, as text like "0.412 ± 0.013" that is ready for `to_latex`.

        That is the mean and the standard deviation over the repeats. The features that all
        scenarios mask are pooled as in `ranking`.

        Parameters
        ----------
        metric
            What to show.
        digits
            The decimal places.
        **selection
            Labels to keep, by dimension.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> data = pd.Series(np.sin(np.arange(200) / 9))
        >>> points = dict(mechanism="mcar", missing_rate=0.2)
        >>> result = data.tsgap.benchmark(["mean", "last"], [points])
        >>> result.table("mae").shape
        (2, 1)
        """
        repeats = self._overall(metric, selection)

        def text(mean: float, deviation: float) -> str:
            shown = (f"{value:.{digits}f}" for value in (mean, deviation) if not np.isnan(value))
            return " ± ".join(shown) or "--"

        means, deviations = (
            own.transpose("imputer", ...) for own in (repeats.mean(), repeats.variance() ** 0.5)
        )
        cells = np.vectorize(text, [object])(means.values, deviations.values)
        scenarios = means.get_index("scenario").rename(plots.label_of(repeats.values))
        return pd.DataFrame(cells, means.get_index("imputer"), scenarios)

    def plot(self, metric: Hashable = None, ax: "Axes | None" = None, **selection: Any) -> "Axes":
        """Each imputer's error in each scenario, for the selected or the first feature.

        Parameters
        ----------
        metric
            What to draw.
        ax
            Where to draw; by default, on the current axes.
        **selection
            Labels to keep, by dimension.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> data = pd.Series(np.sin(np.arange(200) / 9))
        >>> points = dict(mechanism="mcar", missing_rate=0.2)
        >>> result = data.tsgap.benchmark(["mean", "last"], [points])
        >>> ax = result.plot()
        """
        return plots.comparison(self._contest(metric, None, selection, False).of_fillers, ax)

    def plot_rates(
        self, metric: Hashable = None, ax: "Axes | None" = None, **selection: Any
    ) -> "Axes":
        """Each imputer's error against the rate, with a band of one standard deviation.

        Several features are pooled as in `table`.

        Parameters
        ----------
        metric
            What to draw.
        ax
            Where to draw; by default, on the current axes.
        **selection
            Labels to keep, by dimension; `sweep=` takes the name of a scenario with a list of
            rates.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> data = pd.Series(np.sin(np.arange(200) / 9))
        >>> sweep = dict(mechanism="mcar", missing_rate=[0.1, 0.3, 0.5])
        >>> ax = data.tsgap.benchmark(["mean", "last"], [sweep]).plot_rates()
        """
        return plots.against_rate(self._overall(metric, selection), self.totals["scenario"], ax)

    def save(self, path: FilePath) -> None:
        """Write a NetCDF file that `load_comparison` reads back whole.

        Parameters
        ----------
        path
            The file to write. A save that fails leaves an earlier one as it was.

        Examples
        --------
        >>> data = pd.Series(np.sin(np.arange(200) / 9))
        >>> points = dict(mechanism="mcar", missing_rate=0.2)
        >>> data.tsgap.benchmark(["mean"], [points]).save("result.nc")
        """
        arrays = {"seconds": self.seconds, "same_gaps": self.same_gaps, "spread": self.spread}
        arrays |= {f"statistic{i}": own for i, own in enumerate(self.statistics.values())}
        arrays |= {f"truth{i}": own for i, own in enumerate(self.truths.values())}
        parts = {"grouped": self.grouped, "totals": self.totals}
        notes = {
            "shown": self.shown,
            "rules": {name: [str(ideal), power] for name, (ideal, power) in self.rules.items()},
            "statistics": [write_label(name) for name in self.statistics],
            "errors": [write_label(tuple(row)) for row in self.errors.itertuples(index=False)],
            "recipes": [[write_label(key), recipe] for key, recipe in self.recipes.items()],
        }
        files.write(
            path,
            parts | {name: own.to_dataset(name="values") for name, own in arrays.items()},
            notes,
        )

    def __repr__(self) -> str:
        sizes = ", ".join(f"{dim}: {size}" for dim, size in self.scores.sizes.items())
        failed = f"\n{len(self.errors)} calls failed; see .errors" if len(self.errors) else ""
        table = self.ranking().to_string(max_rows=30, float_format="{:.4g}".format)
        return f"<Comparison ({sizes})>\n{table}{failed}"


def load_comparison(path: FilePath) -> Comparison:
    """Read back the result of a benchmark.

    Parameters
    ----------
    path
        A file from `Comparison.save`, of this or any earlier release.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> data = pd.Series(np.sin(np.arange(200) / 9))
    >>> points = dict(mechanism="mcar", missing_rate=0.2)
    >>> data.tsgap.benchmark(["mean"], [points]).save("result.nc")
    >>> load_comparison("result.nc").scores.sizes["repeat"]
    5
    """
    parts, notes = files.read(path)
    if "grouped" not in parts:
        raise ValueError(
            f"{path} is one run of a checkpoint. Pass its folder to benchmark instead."
        )
    arrays = {name: part["values"].rename(None) for name, part in parts.items() if "values" in part}
    return Comparison(
        grouped=parts["grouped"],
        totals=parts["totals"],
        shown=notes["shown"],
        statistics={
            read_label(name): arrays[f"statistic{i}"] for i, name in enumerate(notes["statistics"])
        },
        truths={
            read_label(name): arrays[f"truth{i}"] for i, name in enumerate(notes["statistics"])
        },
        seconds=arrays["seconds"].rename("seconds"),
        errors=pd.DataFrame(
            list(map(read_label, notes["errors"])),
            columns=["imputer", "scenario", "repeat", "error"],
        ),
        recipes={read_label(key): recipe for key, recipe in notes["recipes"]},  # type: ignore[misc]
        same_gaps=arrays["same_gaps"],
        spread=arrays["spread"],
        rules={name: (float(ideal), power) for name, (ideal, power) in notes["rules"].items()},
    )
