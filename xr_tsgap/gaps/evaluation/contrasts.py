"""Means over repeats, features and scenarios, and their intervals."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
lazy from scipy.special import stdtrit

from xr_tsgap import _checks as checks


class Repeats(NamedTuple):
    """Values by repeat. A failure is NaN where `scored`; elsewhere the repeat had no cells."""

    values: xr.DataArray
    scored: xr.DataArray

    def mean(self, dims: Any = "repeat") -> xr.DataArray:
        count = self.scored.sum(dims)
        return self.values.where(self.scored, 0).sum(dims, skipna=False) / count.where(count > 0)

    def variance(self) -> xr.DataArray:
        count = self.scored.sum("repeat")
        squares = self._replace(values=(self.values - self.mean()) ** 2)
        return squares.mean() * count / (count - 1).where(count > 1)

    def weighed_by(self, sizes: xr.DataArray) -> xr.DataArray:
        """Values whose plain mean is the weighted one, as folds of unequal size need."""
        weights = sizes / self._replace(values=sizes).mean()
        mean = self._replace(values=self.values * weights).mean()
        return mean + weights * (self.values - mean)

    def pooled(self, dims: Sequence[Hashable]) -> Repeats:
        """Each label of `dims` counts alike, however many repeats had cells of it."""
        if not dims:
            return self
        count, had_cells = self.scored.sum("repeat"), self.scored.any(dims)
        # A label's mean stands in where it has no cell, and the others are spread to make up for
        # it.
        apart = (
            (self.values - self.mean()).where(self.scored, 0)
            * had_cells.sum("repeat")
            / count.clip(1)
        )
        return Repeats(Repeats(self.mean() + apart, count > 0).mean(dims), had_cells)


class Estimate(NamedTuple):
    mean: xr.DataArray
    variance: xr.DataArray
    """Of the mean."""
    freedom: xr.DataArray

    @classmethod
    def of(cls, repeats: Repeats, same_gaps: xr.DataArray, over_scenarios: bool) -> Estimate:
        count = repeats.scored.sum("repeat")
        mean, variance = repeats.mean(), repeats.variance() / count
        freedom = (count - 1).where((count > 1) & ~same_gaps)
        if not over_scenarios:
            return cls(mean, variance, freedom)
        # Scenarios are independent, so their variances add, with Satterthwaite's degrees of
        # freedom.
        varies = (count > 0) & ~same_gaps
        total = variance.where(varies, 0).sum("scenario", skipna=False)
        parts = (variance**2 / freedom).where(varies, 0).sum("scenario", skipna=False)
        freedom = (total**2 / parts.where(parts != 0)).where(parts != 0, freedom.min("scenario"))
        return cls(
            Repeats(mean, count > 0).mean("scenario"),
            total / (count > 0).sum("scenario") ** 2,
            freedom,
        )

    def interval(self, confidence: float, n_pairs: Any = 1) -> tuple[xr.DataArray, xr.DataArray]:
        """Student's. With Bonferroni's correction it holds for `n_pairs` at once."""
        risk = (1 - checks.number("confidence", confidence, 0, 1, "()")) / np.maximum(n_pairs, 1)
        half = stdtrit(self.freedom, 1 - risk / 2) * self.variance**0.5
        return self.mean - half, self.mean + half
