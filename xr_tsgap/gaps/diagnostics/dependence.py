"""Whether a signal goes with a variable's gaps, tested so that long gaps cannot fake it.

Cells are far from independent, so the test is of means over some long stretches.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.special import fdtrc

N_STRETCHES = 20
_FEWEST_STRETCHES, _LONG_SERIES, _LAGS = 6, 200, 24
_BINS, _CLEARLY_BETTER = 720, 1.6
_RIVALS_SHARE = 0.1
"""Of the test's level, the part that is spent on gaps that follow several waves."""


@dataclass
class Layout:
    """For cells in the order of their series and times: each one's series and stretches."""

    series: np.ndarray
    splits: list[np.ndarray]

    @classmethod
    def of(cls, lengths: np.ndarray, clock: np.ndarray) -> Layout:
        """Series may share their weather and outages, and short ones are alike throughout.

        So the cells are split by time, and many short series also into groups.
        """
        series = np.repeat(np.arange(lengths.size), lengths)
        cuts = np.quantile(clock, np.arange(1, N_STRETCHES) / N_STRETCHES, method="lower")
        splits = [cuts.searchsorted(clock)]
        if lengths.size >= N_STRETCHES and np.median(lengths) < _LONG_SERIES:
            splits.append(series * N_STRETCHES // lengths.size)
        return cls(series, splits)

    @cached_property
    def across(self) -> Layout | None:
        """Many short series as one, so that they are compared with each other."""
        return Layout(np.zeros_like(self.series), self.splits[1:]) if self.splits[1:] else None

    def centred(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """About each series' mean over the `known` cells, and 0 in the others."""
        values = np.where(known, values, 0.0)
        means = np.bincount(self.series, values) / np.bincount(self.series, known).clip(1)
        return (values - means[self.series]) * known


@dataclass
class Signal:
    """A driver's ranks within each series, or the phase of a cycle; from 0 to 1, or NaN."""

    layout: Layout
    values: np.ndarray
    is_phase: bool = False
    most_waves: int = 1
    """Gaps may come several times in a cycle. For ranks, two waves stand for both ends."""
    measured: np.ndarray | None = None

    @classmethod
    def of_ranks(cls, layout: Layout, values: np.ndarray) -> Signal:
        ranks = pd.Series(values).groupby(layout.series).rank().to_numpy()
        counts = np.bincount(layout.series, ~np.isnan(values))
        return cls(layout, (ranks - 0.5) / counts[layout.series].clip(1), False, 2, values)

    @cached_property
    def across(self) -> Signal | None:
        """The ranks over all series, if there are many short ones."""
        if self.measured is None or self.layout.across is None:
            return None
        return Signal.of_ranks(self.layout.across, self.measured)

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def columns(self) -> list[np.ndarray]:
        if not self.is_phase:
            return [self.values]
        return [np.cos(2 * np.pi * self.values), np.sin(2 * np.pi * self.values)]

    def in_waves(self, waves: int) -> Signal:
        if waves == 1:
            return self
        values = self.values * waves if self.is_phase else abs(2 * self.values - 1)
        return Signal(self.layout, values, self.is_phase)

    def correlations(self, gaps: np.ndarray) -> np.ndarray:
        """With these centred gaps, for one wave and more, but for a common factor."""
        places = (self.values[self.known] % 1 * _BINS + 0.5).astype(np.intp)
        profile, counts = (np.bincount(places, own, _BINS + 1) for own in (gaps[self.known], None))
        at = np.linspace(0, 1, _BINS + 1)
        shapes = np.array([at, abs(2 * at - 1)])
        if self.is_phase:
            shapes = np.exp(2j * np.pi * np.outer(np.arange(self.most_waves) + 1, at))
        spread = abs(shapes - (shapes @ counts / counts.sum())[:, None]) ** 2 @ counts
        return abs(shapes @ profile) / np.sqrt(spread + 1e-6)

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
    waves: int = 1
    across: bool = False
    """The ranks are taken over all series, and not within each."""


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


def examine_panel(missing: np.ndarray, alive: np.ndarray, signal: Signal) -> Finding:
    """Test within the series, and across them: who drops out of a trial shows only there."""
    within = examine(missing, alive, signal)
    if signal.across is None:
        return within
    across = examine(missing, alive, signal.across)._replace(across=True)
    tested = [one for one in (within, across) if not np.isnan(one.p_value)]
    if not tested:
        return within
    p_value = min(min(one.p_value for one in tested) * len(tested), 1)
    best = max(tested, key=lambda one: (one.p_value <= max(p_value, 1e-3), abs(one.auc - 0.5)))
    return best._replace(p_value=p_value)


def examine(missing: np.ndarray, alive: np.ndarray, signal: Signal) -> Finding:
    """Test one wave, and several if those fit clearly better."""
    known = signal.known & alive
    gaps = signal.layout.centred(missing, known)
    found = _test(missing, alive, gaps, signal)
    if signal.most_waves == 1 or np.isnan(found.p_value):
        return found
    found = found._replace(p_value=min(found.p_value / (1 - _RIVALS_SHARE), 1))
    sizes = signal.correlations(gaps)
    waves = int(np.argmax(sizes >= sizes.max() / _CLEARLY_BETTER)) + 1
    if waves == 1:
        return found
    rival = _test(missing, alive, gaps, signal.in_waves(waves))
    p_value = rival.p_value * (signal.most_waves - 1) / _RIVALS_SHARE
    if not p_value < max(found.p_value, 1e-3):
        return found
    return rival._replace(p_value=min(p_value, found.p_value), waves=waves)


def _test(missing: np.ndarray, alive: np.ndarray, gaps: np.ndarray, signal: Signal) -> Finding:
    """Test that the gaps and the signal do not covary. The most doubtful split decides."""
    layout, known = signal.layout, signal.known & alive
    terms = [gaps * layout.centred(column, known) for column in signal.columns]
    # Rare gaps may all miss a rare signal such as rain, and then agree only too well. So the total
    # is taken to vary at least as much as the short memory of both would make it by chance.
    least = missing.size * _variance_per_step(_autocovariances(gaps) * signal.memory, _LAGS)
    p_values = []
    for split in layout.splits:
        sums = np.array([np.bincount(split, own)[np.bincount(split, known) > 0] for own in terms])
        if sums.shape[1] >= _FEWEST_STRETCHES and abs(sums).max() > 1e-9:
            is_in_time = layout.across is not None and split is layout.splits[0]
            alike = _alike_stretches(gaps, signal) if is_in_time else 1
            p_values.append(_hotelling(sums, least / sums.shape[1], alike))
    if not p_values:
        return Finding(np.nan, np.nan)
    peak = float(np.arctan2(terms[-1].sum(), terms[0].sum()) / (2 * np.pi)) % 1
    seen = (missing & known).sum() / (missing & alive).sum()
    return Finding(auc(missing[known], score(signal, peak)[known]), max(p_values), peak, seen)


def _variance_per_step(memory: np.ndarray, n_steps: float) -> float:
    """Of a sum over so many steps, from its terms' autocovariances."""
    return float(2 * (1 - np.arange(memory.size) / n_steps).clip(0) @ memory - memory[0])


def _alike_stretches(gaps: np.ndarray, signal: Signal) -> float:
    """How many stretches count as one. In a short record, a cloud outlasts several."""
    series = signal.layout.series
    length = series.size / (series[-1] + 1)
    centred, memory = signal.layout.centred(signal.columns[0], signal.known), []
    for lag in range(min(int(length), _LAGS)):
        same = series[lag:] == series[: series.size - lag]
        of_gaps, of_signal = ((own[lag:] * same) @ own[: own.size - lag] for own in (gaps, centred))
        memory.append(of_gaps * of_signal / max(np.count_nonzero(same), 1))
    within = _variance_per_step(np.array(memory), max(length / N_STRETCHES, 1))
    return max(_variance_per_step(np.array(memory), np.inf) / within, 1) if within > 0 else 1


def _hotelling(sums: np.ndarray, least_variance: float, alike: float) -> float:
    """The p-value that the rows have a mean of zero. For one row, this is Student's test."""
    n_rows = len(sums)
    count = max(sums.shape[1] / alike, n_rows + 2)
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(sums)))
    variances = np.maximum(variances, max(least_variance, 1e-300))
    squared = count * ((sums.mean(axis=1) @ directions) ** 2 / variances).sum()
    return float(fdtrc(n_rows, count - n_rows, squared * (count - n_rows) / (n_rows * (count - 1))))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted so that the chance of any false finding is the level (Holm, 1979)."""
    order, adjusted = p_values.argsort(), np.empty(p_values.size)
    factors = np.isfinite(p_values).sum() - np.arange(p_values.size)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * factors), 1)
    return adjusted
