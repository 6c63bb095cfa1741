"""Whether a signal goes with a variable's gaps, tested so that long gaps cannot fake it.

Cells are far from independent, so the test is of means over some long stretches.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

N_STRETCHES = 20
_FEWEST_STRETCHES, _LONG_SERIES, _LAGS = 6, 200, 24


class Layout(NamedTuple):
    """For cells in the order of their series and times: each one's series and stretch."""

    series: np.ndarray
    stretches: np.ndarray

    @classmethod
    def of(cls, lengths: np.ndarray, clock: np.ndarray) -> "Layout":
        """Series share their weather and outages, so stretches are of time if there is enough."""
        series = np.repeat(np.arange(lengths.size), lengths)
        if lengths.size >= N_STRETCHES and np.median(lengths) < _LONG_SERIES:
            return cls(series, series * N_STRETCHES // lengths.size)
        cuts = np.quantile(clock, np.arange(1, N_STRETCHES) / N_STRETCHES, method="lower")
        return cls(series, cuts.searchsorted(clock))

    def centred(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """About each series' mean over the `known` cells, and 0 in the others."""
        values = np.where(known, values, 0.0)
        means = np.bincount(self.series, values) / np.bincount(self.series, known).clip(1)
        return (values - means[self.series]) * known


class Signal:
    """A driver's ranks within each series; or for a cycle, the cosine and sine of its phase."""

    def __init__(self, layout: Layout, values: np.ndarray, is_phase: bool = False) -> None:
        self.known = ~np.isnan(values)
        if is_phase:
            self.columns = [np.cos(2 * np.pi * values), np.sin(2 * np.pi * values)]
        else:
            ranks = pd.Series(values).groupby(layout.series).rank().to_numpy()
            counts = np.bincount(layout.series, self.known)
            self.columns = [(ranks - 0.5) / counts[layout.series].clip(1)]
        self.layout = layout

    @cached_property
    def memory(self) -> np.ndarray:
        return (
            _autocovariances(self.layout.centred(self.columns[0], self.known)) / self.known.mean()
        )


class Finding(NamedTuple):
    auc: float
    p_value: float
    peak: float = 0.0
    """For a cycle, the phase at which gaps are most likely."""
    seen: float = 0.0
    """The share of the missing cells at which the signal is known."""


def _autocovariances(centred: np.ndarray) -> np.ndarray:
    lags = range(min(_LAGS, centred.size))
    return (
        np.array([np.einsum("i,i", centred[lag:], centred[: centred.size - lag]) for lag in lags])
        / centred.size
    )


def auc(missing: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a missing cell has a higher score than an observed one."""
    in_gaps, others = np.sort(scores[missing]), np.sort(scores[~missing])
    below = others.searchsorted(in_gaps).sum() + others.searchsorted(in_gaps, side="right").sum()
    return (
        float(below / 2 / (in_gaps.size * others.size)) if in_gaps.size and others.size else np.nan
    )


def score(signal: Signal, peak: float) -> np.ndarray:
    if len(signal.columns) == 1:
        return signal.columns[0]
    return (
        signal.columns[0] * np.cos(2 * np.pi * peak) + signal.columns[1] * np.sin(2 * np.pi * peak)
    ).round(9)


def examine(missing: np.ndarray, alive: np.ndarray, signal: Signal) -> Finding:
    """Student's or Hotelling's test that the gaps and the signal do not covary."""
    from scipy.special import fdtrc

    layout, known = signal.layout, signal.known & alive
    gaps = layout.centred(missing, known)
    filled = np.bincount(layout.stretches, known) > 0
    terms = (gaps * layout.centred(column, known) for column in signal.columns)
    sums = np.array([np.bincount(layout.stretches, own)[filled] for own in terms])
    n_columns, count = sums.shape
    if count < _FEWEST_STRETCHES or not abs(sums).max() > 1e-9:
        return Finding(np.nan, np.nan)
    # Rare gaps may all miss a rare signal such as rain, and then agree only too well. So the sums
    # are taken to vary at least as much as the short memory of both would make them by chance.
    tapered = 2 * (1 - np.arange(signal.memory.size) / _LAGS)
    tapered[0] = 1
    least = missing.size * (tapered * _autocovariances(gaps)) @ signal.memory / count
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(sums)))
    mean = sums.mean(axis=1)
    squared = count * ((mean @ directions) ** 2 / np.maximum(variances, max(least, 1e-300))).sum()
    ratio = squared * (count - n_columns) / (n_columns * (count - 1))
    peak = float(np.arctan2(mean[-1], mean[0]) / (2 * np.pi)) % 1
    seen = (missing & known).sum() / (missing & alive).sum()
    found = auc(missing[known], score(signal, peak)[known])
    return Finding(found, float(fdtrc(n_columns, count - n_columns, ratio)), peak, seen)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted so that the chance of any false finding is the level (Holm, 1979)."""
    order, adjusted = p_values.argsort(), np.empty(p_values.size)
    factors = np.isfinite(p_values).sum() - np.arange(p_values.size)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * factors), 1)
    return adjusted
