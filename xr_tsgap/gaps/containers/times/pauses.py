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
    dawn, dusk = _follows(at_night, seen), _follows(at_night[::-1], seen[::-1])[::-1]
    dark = lacking & (dawn | dusk) & _stays_empty(days.slots, seen, series, was_due)
    is_seasonal = np.isin(series, _with_seasons(days, series, dark, dawn, dusk))
    chance = (was_due & lacking & ~(dawn | dusk)).sum() / was_due.sum()
    is_outage = np.isin(series, _ragged(at_night & ~seen, lacking, seen, series, chance))
    return np.where(is_outage, by_day, by_hour & ~(dark & is_seasonal))


def _with_seasons(
    days: Days, series: np.ndarray, dark: np.ndarray, dawn: np.ndarray, dusk: np.ndarray
) -> np.ndarray:
    """Winter shortens a day at both ends, or each year. A fault takes one end, and only once."""
    late, early = days.have(dark & (dawn > dusk)), days.have(dark & (dusk > dawn))
    owners, is_short = series[days.firsts], late | early
    dates = (owners * 2**32 + days.numbers[days.firsts])[is_short]
    recurring, counts = np.unique(owners[is_short][np.isin(dates + 365, dates)], return_counts=True)
    return np.append(owners[late & early], recurring[counts >= _DARK_DAYS])


def _ragged(
    core: np.ndarray, lacking: np.ndarray, seen: np.ndarray, series: np.ndarray, chance: float
) -> np.ndarray:
    """The series whose pause differs much from day to day, as when a watch is charged.

    The `core` is only what those outages happen to share, and no schedule.
    """
    starts = np.flatnonzero(seen)
    in_core, beside = (np.add.reduceat(own, starts, dtype=float) for own in (core, lacking))
    (pauses,) = in_core.nonzero()
    in_core, beside, by_chance = in_core[pauses], beside[pauses], 1 + 2 * chance / (1 - chance)
    sizes = {"edges": beside, "change": abs(np.diff(beside, prepend=beside[:1]))}
    shares = pd.DataFrame(sizes).sub(by_chance).div(in_core, axis=0)
    usual = shares.groupby(series[starts[pauses]]).median()
    return usual.index[(usual["edges"] > 0.4) & (usual["change"] > 0.1)].to_numpy()


def _follows(marked: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Whether a marked time came since the last reading."""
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
