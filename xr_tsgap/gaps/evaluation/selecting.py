"""Which of a comparison's scores enter a ranking, a table or a plot."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import xarray as xr

from xr_tsgap._messages import listing, unknown
from xr_tsgap.gaps.evaluation.contests import Contest, select
from xr_tsgap.gaps.evaluation.contrasts import Repeats
from xr_tsgap.gaps.evaluation.folding import shares_name
from xr_tsgap.gaps.evaluation.metrics.base import COUNTS

type Pool = Hashable | Sequence[Hashable]


class Selecting:
    """The part of `Comparison` that turns a request into a `Contest`."""

    grouped: xr.Dataset
    totals: xr.Dataset
    shown: list[str]
    statistics: dict[Hashable, xr.DataArray]
    seconds: xr.DataArray
    recipes: dict[tuple[Hashable, int], dict[str, Any]]
    same_gaps: xr.DataArray
    spread: xr.DataArray
    rules: Mapping[str, tuple[float, float | None]]

    def _over_folds(self, scores: xr.Dataset, metric: str) -> xr.DataArray:
        """The metric's values, so changed for folds that their mean is that of all their cells."""
        values, sizes = scores[metric], scores["n"]
        folded = [key[0] for key, recipe in self.recipes.items() if "folds" in recipe["options"]]
        if not folded:
            return values
        shares = scores.get(shares_name(metric))
        shares = Repeats(values, sizes > 0).weighed_by(sizes) if shares is None else shares
        is_folded = xr.DataArray(values.get_index("scenario").isin(folded), dims="scenario")
        return values.where(~is_folded, shares)

    def _contest(
        self,
        metric: Hashable,
        pool: Pool,
        selection: Mapping[Any, Any],
        groups: bool,
        ideal: float | None = None,
    ) -> Contest:
        metric = ("rmse" if "rmse" in self.shown else self.shown[0]) if metric is None else metric
        metric = (
            metric.lower() if isinstance(metric, str) and metric.lower() in self.rules else metric
        )
        pooled = [] if pool is None else list(pool) if isinstance(pool, (list, tuple)) else [pool]
        by = set(self.grouped.dims) - set(self.totals.dims)
        scores = (
            self.grouped if (groups and not pooled) or by & {*selection, *pooled} else self.totals
        )
        rule: tuple[float, float | None] = (0, None)
        if metric in self.rules:
            values, rule = self._over_folds(scores, str(metric)), self.rules[str(metric)]
        elif metric in self.statistics or metric == "seconds":
            values, scores = self.statistics.get(metric, self.seconds), self.totals
            rule = rule if metric in self.statistics else (-math.inf, 0)
        else:
            raise ValueError(unknown("metric", metric, [*self.rules, *self.statistics, "seconds"]))
        counts = scores[list(COUNTS)].reset_coords(drop=True)
        counts = counts.sum(
            [
                d
                for d in counts.dims
                if d not in values.dims or not values.get_index(d).equals(counts.get_index(d))
            ]
        )
        values = values.rename(metric)
        counts = counts.broadcast_like(values).assign_coords(sweep=values["sweep"])
        counts, values = (select(one, selection) for one in (counts, values))
        return Contest.of(
            values,
            counts,
            rule[0] if ideal is None else ideal,
            rule[1],
            pooled,
            self.spread,
            self.same_gaps,
            metric in self.statistics,
        )

    def _overall(self, metric: Hashable, selection: Mapping[str, Any]) -> Repeats:
        """By scenario, imputer and repeat. Several features are pooled."""
        contest = self._contest(metric, None, selection, False)
        rest = [
            dim for dim in contest.shown.values.dims if dim not in ("scenario", "imputer", "repeat")
        ]
        several = [dim for dim in rest if contest.shown.values.sizes[dim] > 1]
        shown = (
            self._pooled_alike(contest, metric, several, selection)
            if several
            else contest.of_fillers
        )
        squeezed = (
            part.squeeze([dim for dim in rest if dim not in several], drop=True) for part in shown
        )
        return Repeats(*(part.transpose("scenario", ..., "repeat") for part in squeezed))

    def _pooled_alike(
        self, contest: Contest, metric: Hashable, dims: list[Any], selection: Mapping[str, Any]
    ) -> Repeats:
        """Over the features that every scenario masks. MAR spares its driver, and MCAR does not."""
        for dim in set(dims) & set(self.grouped.dims) - set(self.totals.dims):
            raise ValueError(
                f"This shows one value for each imputer and scenario, so select one label of "
                f"{dim!r} as well. ranking() lists every group."
            )
        scored, narrowed = contest.shown.scored, {}
        for dim in (dim for dim in self.spread.dims if dim in dims):
            masked = scored.any([other for other in scored.dims if other not in (dim, "scenario")])
            if (common := masked.all("scenario")).any() and not common.all():
                narrowed[dim] = common.get_index(dim)[common.values].tolist()
        values, scored = self._contest(metric, dims, {**selection, **narrowed}, False).of_fillers
        of = listing(label for labels in narrowed.values() for label in labels)
        return Repeats(values.assign_attrs({"of": of} if narrowed else {}), scored)
