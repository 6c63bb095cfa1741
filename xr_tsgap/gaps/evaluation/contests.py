"""One metric of a comparison, pooled as asked: who is best, and by how much."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import unknown
from xr_tsgap.gaps.evaluation.contrasts import Estimate, Repeats


def select(array: Any, selection: Mapping[Any, Any]) -> Any:
    """Keep these labels, and with them their dimensions."""
    for name, label in selection.items():
        if name not in array.dims and name != "sweep":
            raise ValueError(unknown("dimension", name, array.dims))
        held, wanted = array[name].to_index(), label if isinstance(label, list) else [label]
        for one in wanted:
            if one not in held:
                raise ValueError(unknown(name, one, held.unique()))
        places = held.get_indexer_for(pd.Index(wanted, tupleize_cols=False))
        array = array.isel({array[name].dims[0]: places})
    return array


class Contest(NamedTuple):
    shown: Repeats
    loss: Repeats
    """The same turned so that lower is better."""
    unfilled: xr.DataArray
    same_gaps: xr.DataArray
    over_scenarios: bool

    @classmethod
    def of(
        cls,
        values: xr.DataArray,
        counts: xr.Dataset,
        ideal: float,
        power: float | None,
        pool: list[Any],
        spread: xr.DataArray,
        same_gaps: xr.DataArray,
        each_run: bool,
    ) -> Contest:
        """With `each_run`, errors of opposite sign do not cancel over the repeats."""
        name, units = values.name, values.attrs.get("units")
        values, counts = values.reset_coords(drop=True), counts.reset_coords(drop=True)
        dims = _pooled_dims(pool, values, spread)
        scored = counts["n"].max("imputer") > 0
        # What no imputer has a value for, such as the correlation of angles, is left out.
        scored &= values.notnull().any("imputer") | (not dims)
        centre = ideal if math.isfinite(ideal) else 0
        if features := [dim for dim in spread.dims if dim in dims]:
            if power is None:
                raise ValueError(
                    f"The unit of {name!r} is not known, so it cannot be pooled over features. "
                    "Select "
                    f"one, as in {features[0]}={values[features[0]].values.tolist()[0]!r}."
                )
            scale = spread.reindex_like(values) ** power
            values, scored, units = (
                (values - centre) / scale + centre,
                scored & scale.notnull(),
                ("SD" if power == 1 else f"SD^{power:g}") if power else None,
            )
        shown = Repeats(values, scored)
        sign = np.sign(shown.mean() - ideal) if math.isfinite(ideal) else -np.sign(ideal)
        sign = xr.where(values < ideal, -1, 1) if each_run and math.isfinite(ideal) else sign
        loss = Repeats((values - centre) * sign, scored).pooled(dims)
        # Biases of opposite sign must not cancel.
        shown = loss if ideal == 0 and pool else shown.pooled(dims)
        shown = shown._replace(
            values=shown.values.rename(name).assign_attrs({"units": units} if units else {})
        )
        totals = counts.sum(["repeat", *dims, *["scenario"] * ("scenario" in pool)])
        same = same_gaps.reset_coords(drop=True).reindex_like(values)
        return cls(
            shown, loss, totals["n_unfilled"] / totals["n"].clip(1), same, "scenario" in pool
        )

    @property
    def of_fillers(self) -> Repeats:
        """`shown`, without the imputers that filled nothing."""
        return self.shown._replace(values=self.shown.values.where(self.unfilled < 1))

    def _estimate(self, values: xr.DataArray) -> Estimate:
        return Estimate.of(Repeats(values, self.loss.scored), self.same_gaps, self.over_scenarios)

    def ranking(self, confidence: float) -> pd.DataFrame:
        # An imputer that filled nothing would win on the merits of the mean that stands in for it.
        losses, name = self.loss.values.where(self.unfilled < 1), self.shown.values.name
        mean = self._estimate(losses).mean
        mean = mean.transpose(*["scenario"] * ("scenario" in mean.dims), ..., "imputer")
        best = losses.isel(imputer=mean.fillna(np.inf).argmin("imputer"), drop=True)
        behind = self._estimate(losses - best.drop_vars("imputer", errors="ignore"))
        lower, upper = behind.interval(
            confidence, mean.count("imputer") * (mean.count("imputer") - 1) / 2
        )
        columns = {
            "rank": mean,
            name: self._estimate(self.shown.values).mean,
            "behind": behind.mean,
        }
        columns |= {"lower": lower, "upper": upper, "unfilled": self.unfilled}
        table = xr.Dataset(columns).reset_coords(drop=True).to_dataframe(mean.dims)
        contest = np.arange(len(table)) // mean.sizes["imputer"]
        ranks = table["rank"].groupby(contest).rank(method="min")
        table["rank"] = ranks.astype("Int64")
        order = np.lexsort((ranks, contest))
        scored = self.loss.scored.any(
            [dim for dim in self.loss.scored.dims if dim not in mean.dims]
        )
        return table.iloc[order[scored.transpose(*mean.dims[:-1]).values.reshape(-1)[contest]]]

    def differences(self, confidence: float) -> xr.Dataset:
        values = self.of_fillers.values.transpose("scenario", ..., "imputer", "repeat")
        found = self._estimate(values - values.rename(imputer="baseline"))
        lower, upper = found.interval(confidence)
        return xr.Dataset({"difference": found.mean, "lower": lower, "upper": upper})


def _pooled_dims(pool: list[Any], values: xr.DataArray, spread: xr.DataArray) -> list[Hashable]:
    """All but the scenario. "feature" stands for the features under any name, and for none."""
    known = [dim for dim in values.dims if dim not in ("imputer", "repeat")]
    for name in pool:
        if name not in (*known, "feature"):
            raise ValueError(unknown("dimension to pool", name, dict.fromkeys(["feature", *known])))
    wanted = {*pool, *(spread.dims if "feature" in pool else ())} - {"scenario"}
    return [dim for dim in known if dim in wanted]
