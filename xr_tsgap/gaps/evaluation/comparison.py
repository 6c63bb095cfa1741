"""The result of a benchmark: rankings and paired differences."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap import _checks as checks
from xr_tsgap.gaps.evaluation import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The scores of several imputers on the same gaps."""

    scores: xr.Dataset
    """The variables of `Simulation.score`, by imputer, scenario, repeat and feature."""
    errors: pd.DataFrame
    """One row for each call that failed: `imputer`, `scenario`, `repeat` and `error`."""
    recipes: dict[tuple[Hashable, int], dict[str, Any]]
    """For each scenario and repeat, the recipe that `replay` turns into its gaps."""

    same_gaps: xr.DataArray
    """True for a scenario whose repeats are all one mask, which gives no interval."""

    def _metric(self, metric: str) -> xr.DataArray:
        values = self.scores[checks.choice("metric", metric, ("mae", "rmse"))]
        return values.transpose("scenario", ..., "imputer", "repeat")

    @property
    def _scored(self) -> xr.DataArray:
        """Whether a repeat removed any cell of a feature."""
        return self.scores["n"].max("imputer") > 0

    def ranking(self, metric: str = "rmse", confidence: float = 0.95) -> pd.DataFrame:
        """The imputers from best to worst, in each scenario and feature.

        Beside the mean of `metric` over the repeats, `behind` is the distance to the best imputer,
        and `lower` and `upper` are its paired interval. That is widened for the number of pairs,
        since the best was picked from the same repeats. An imputer that failed has no rank.

        Parameters
        ----------
        metric
            The score to compare.
        confidence
            The level of the intervals.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> data = pd.Series(np.sin(np.arange(200) / 9))
        >>> fillers = {"line": lambda x: x.interpolate(), "zero": lambda x: x.fillna(0)}
        >>> result = data.tsgap.benchmark(fillers, [dict(mechanism="mcar", missing_rate=0.2)])
        >>> result.ranking("mae")["rank"].tolist()
        [1, 2]
        """
        values, cells = self._metric(metric), self.scores["n"].max("imputer").sum("repeat")
        mean = _mean(values, self._scored)
        pairs = mean.count("imputer") * (mean.count("imputer") - 1) / 2
        best = values.isel(imputer=mean.fillna(np.inf).argmin("imputer"), drop=True)
        behind, lower, upper = _paired(
            values - best.drop_vars("imputer", errors="ignore"),
            self._scored,
            self.same_gaps,
            confidence,
            pairs,
        )
        columns = {values.name: mean, "behind": behind, "lower": lower, "upper": upper}
        columns["unfilled"] = self.scores["n_unfilled"].sum("repeat") / cells.clip(min=1)
        table = xr.Dataset(columns).reset_coords(drop=True).to_dataframe(mean.dims)
        contest = np.arange(len(table)) // mean.sizes["imputer"]
        ranks = table[values.name].groupby(contest).rank(method="min")
        table.insert(0, "rank", ranks.astype("Int64"))
        order = np.lexsort((ranks, contest))
        scored = cells.transpose(*mean.dims[:-1]).values.reshape(-1) > 0
        return table.iloc[order[scored[contest]]]

    def differences(self, metric: str = "rmse", confidence: float = 0.95) -> xr.Dataset:
        """The mean `difference` of each `imputer` minus each `baseline`, with `lower` and `upper`.

        The interval is Student's t on the differences within repeats. It covers the luck of the
        gaps on this data, not other data.

        Parameters
        ----------
        metric
            The score to compare.
        confidence
            The level of the intervals.

        Returns
        -------
        xarray.Dataset

        Examples
        --------
        >>> data = pd.Series(np.sin(np.arange(200) / 9))
        >>> fillers = {"line": lambda x: x.interpolate(), "zero": lambda x: x.fillna(0)}
        >>> result = data.tsgap.benchmark(fillers, [dict(mechanism="mcar", missing_rate=0.2)])
        >>> bool(result.differences().upper.sel(imputer="line", baseline="zero") < 0)
        True
        """
        values = self._metric(metric)
        found = _paired(
            values - values.rename(imputer="baseline"), self._scored, self.same_gaps, confidence
        )
        return xr.Dataset(dict(zip(("difference", "lower", "upper"), found, strict=True)))

    def plot(self, metric: str = "rmse", ax: "Axes | None" = None, **selection: Any) -> "Axes":
        """Each imputer's error in each scenario, for the selected or the first feature.

        Parameters
        ----------
        metric
            The score to draw.
        ax
            Where to draw; by default, on the current axes.
        **selection
            Labels that narrow the picture, by dimension or key.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> data = pd.Series(np.sin(np.arange(200) / 9))
        >>> fillers = {"line": lambda x: x.interpolate(), "zero": lambda x: x.fillna(0)}
        >>> result = data.tsgap.benchmark(fillers, [dict(mechanism="mcar", missing_rate=0.2)])
        >>> ax = result.plot()
        """
        return plots.comparison(self._metric(metric), selection, ax)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{dim}: {size}" for dim, size in self.scores.sizes.items())
        failed = f"\n{len(self.errors)} calls failed; see .errors" if len(self.errors) else ""
        table = self.ranking().to_string(max_rows=30, float_format="{:.4g}".format)
        return f"<Comparison ({sizes})>\n{table}{failed}"


def _mean(values: xr.DataArray, scored: xr.DataArray) -> xr.DataArray:
    """Over the repeats that had cells. A failure in one of those leaves no mean."""
    count = scored.sum("repeat")
    return values.where(scored, 0).sum("repeat", skipna=False) / count.where(count > 0)


def _paired(
    differences: xr.DataArray,
    scored: xr.DataArray,
    same_gaps: xr.DataArray,
    confidence: float,
    n_pairs: Any = 1,
) -> tuple[xr.DataArray, ...]:
    """Student's interval. With Bonferroni's correction it holds for `n_pairs` at once."""
    from scipy.special import stdtrit

    risk = (1 - checks.number("confidence", confidence, 0, 1, "()")) / np.maximum(n_pairs, 1)
    mean, count = _mean(differences, scored), scored.sum("repeat")
    freedom = (count - 1).where((count > 1) & ~same_gaps)
    half = (
        stdtrit(freedom, 1 - risk / 2) * (_mean((differences - mean) ** 2, scored) / freedom) ** 0.5
    )
    return mean, mean - half, mean + half
