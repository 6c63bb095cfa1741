"""Daily pauses whose edges move: with the season, as nights do, or at random, as outages do."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_DARK_DAYS, _CHANCE = 7, 0.005


class Days(NamedTuple):
    """Each time's day and its slot in that day, and where each day of each series starts."""

    numbers: np.ndarray
    slots: np.ndarray
    firsts: np.ndarray

    def have(self, marked: np.ndarray) -> np.ndarray:
        return np.logical_or.reduceat(marked, self.firsts)


def with_moving_edges(
    days: Days, seen: np.ndarray, series: np.ndarray, by_day: np.ndarray, by_hour: np.ndarray
) -> np.ndarray:
    """What is due. `by_hour` is `by_day` without the times of day that are always empty."""
    at_night, lacking = by_day & ~by_hour, by_hour & ~seen
    if not (at_night.any() and lacking.any()):
        return by_hour
    was_due = by_hour & np.repeat(days.have(seen), np.diff(days.firsts, append=seen.size))
    dawn, dusk = _beside(at_night, seen)
    chance = (was_due & lacking & ~(dawn | dusk)).sum() / was_due.sum()
    if (outages := at_night & _in_outages(days, at_night, by_hour, seen, series, chance)).any():
        by_hour = by_hour | outages
        dawn, dusk = _beside(at_night & ~outages, seen)
    dark = lacking & (dawn | dusk) & _stays_empty(days.slots, seen, series, was_due)
    is_seasonal = np.isin(series, _with_seasons(days, series, dark, dawn, dusk))
    return by_hour & ~(dark & is_seasonal)


def _with_seasons(
    days: Days, series: np.ndarray, dark: np.ndarray, dawn: np.ndarray, dusk: np.ndarray
) -> np.ndarray:
    """Winter shortens a day at both ends, or each year. A fault takes one end, and only once."""
    late, early = days.have(dark & (dawn > dusk)), days.have(dark & (dusk > dawn))
    owners, is_short = series[days.firsts], late | early
    dates = (owners * 2**32 + days.numbers[days.firsts])[is_short]
    recurring, counts = np.unique(owners[is_short][np.isin(dates + 365, dates)], return_counts=True)
    return np.append(owners[late & early], recurring[counts >= _DARK_DAYS])


def _in_outages(
    days: Days,
    core: np.ndarray,
    due: np.ndarray,
    seen: np.ndarray,
    series: np.ndarray,
    chance: float,
) -> np.ndarray:
    """The times in short daily pauses that differ from day to day, as when a watch is charged.

    Their `core` is only what those outages happen to share, and no schedule.
    """
    runs, starts, places = seen.cumsum(), np.flatnonzero(seen), np.flatnonzero(core & ~seen)
    numbers, firsts, cores = np.unique(runs[places], return_index=True, return_counts=True)
    firsts, edges = places[firsts], np.bincount(runs, due & ~seen)[numbers]
    of_day = series * (n_slots := days.slots.max() + 1) + days.slots
    kinds = of_day[firsts]
    shape = [kinds, firsts - starts[numbers - 1], edges]
    today, next_week = (
        pd.MultiIndex.from_arrays([days.numbers[firsts] + n, *shape]) for n in (0, 7)
    )
    by_chance = 1 + 2 * chance / (1 - chance)
    change = pd.Series(edges).groupby(kinds).diff().abs()
    pauses = {
        "edges": (edges - by_chance) / cores,
        "change": (change - by_chance / 2) / cores,
        "length": (cores + edges) / n_slots,
        "is_weekly": today.isin(next_week) | next_week.isin(today),
    }
    usual = pd.DataFrame(pauses, dtype=float).groupby(kinds).transform("median")
    is_ragged = (usual["edges"] > 0.15) & (usual["change"] > 0.05) & (usual["is_weekly"] == 0)
    # A long pause is a night, however the day's ends vary.
    is_ragged &= (usual["length"] < 1 / 6) & (pauses["length"] < 1 / 6)
    return np.isin(of_day, of_day[places[np.isin(runs[places], numbers[is_ragged])]])


def _beside(marked: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether a marked time lies before, and whether one lies after, with no reading between."""
    return _follows(marked, seen), _follows(marked[::-1], seen[::-1])[::-1]


def _follows(marked: np.ndarray, seen: np.ndarray) -> np.ndarray:
    places = np.arange(seen.size)
    return np.maximum.accumulate(places * marked) > np.maximum.accumulate(places * seen)


def _stays_empty(
    of_day: np.ndarray, seen: np.ndarray, series: np.ndarray, was_due: np.ndarray
) -> np.ndarray:
    """Whether a time of day stays empty for more days in a row than chance allows."""
    order, missed = np.lexsort((of_day, series)), was_due & ~seen
    runs = np.empty(seen.size, np.int64)
    runs[order] = np.cumsum(seen[order] | (np.diff(of_day[order], prepend=-1) != 0))
    days, chance = np.bincount(runs, missed)[runs], missed.sum() / was_due.sum()
    return (days >= _DARK_DAYS) & (chance**days * was_due.sum() < _CHANCE)
