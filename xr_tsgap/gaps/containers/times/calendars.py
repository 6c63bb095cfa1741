"""The slots of the calendar in which no reading is ever due, such as weekends or winters."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
lazy from scipy.special import bdtr

from xr_tsgap.gaps.containers.times.pauses import Days, with_moving_edges
from xr_tsgap.gaps.containers.times.rulers import DAY, Months, Ruler

_STRAYS = 0.05
"""A slot that is filled in a smaller share of its cycles holds only stray readings."""
_CHANCE = 0.05


class _Part(NamedTuple):
    """One way to cut time: each unit's slot, and the number of its cycle."""

    slots: np.ndarray
    cycles: np.ndarray
    least_misses: int = 2


def are_due(
    ruler: Ruler, step: float, cells: np.ndarray, offsets: np.ndarray, series: np.ndarray
) -> np.ndarray:
    """For times in order within their series, whether the calendar expects a reading.

    A time is `offsets` after one of the `cells`, and is a reading itself where that is 0.
    """
    seen = offsets == 0
    if isinstance(ruler, Months):
        length, units = 0.0, ruler.positions[cells] + offsets.astype(np.int64)
    else:
        assert ruler.per_second is not None
        length = min(step / ruler.per_second, DAY)
        places = ruler.wall_seconds(cells, offsets) / length
        # Jitter must not carry a stamp into the slot before, so go by the phase of the grid.
        phase = np.angle(np.exp(2j * np.pi * places[:: places.size // 1000 + 1]).sum()) / 2 / np.pi
        units = np.rint(places - ((phase + 0.02) % 1 - 0.02)).astype(np.int64)
    due = np.ones(units.size, bool)
    if series[-1] != series[0]:  # Short series can show a calendar only together.
        places, distinct = pd.factorize(units, sort=True)
        anywhere = np.bincount(places, seen) > 0
        due = _due(ruler, length, distinct, anywhere, np.zeros_like(distinct))[places]
    kept = np.flatnonzero(due | seen)
    due[kept] = _due(ruler, length, units[kept], seen[kept], series[kept])
    return due


def _due(
    ruler: Ruler, length: float, units: np.ndarray, seen: np.ndarray, series: np.ndarray
) -> np.ndarray:
    """Units are months, or else `length` seconds. Days are judged before their hours."""
    if isinstance(ruler, Months):
        return _judge([_Part(units % 12, units // 12)], seen, series, np.ones(units.size, bool))
    days = np.floor(units * (length / DAY) + 1e-9).astype(np.int64)
    firsts = np.flatnonzero(np.append(True, (days[1:] != days[:-1]) | (series[1:] != series[:-1])))
    any_row, due = np.logical_or.reduceat(seen, firsts), np.ones(firsts.size, bool)
    if not any_row.all():
        due = _judge(_parts_of_days(ruler, days[firsts]), any_row, series[firsts], due)
    due = np.repeat(due, np.diff(firsts, append=units.size))
    if length == DAY:
        return due
    of_day = np.floor(units - days * (DAY / length) + 1e-6).astype(np.int64)
    parts = _Part(of_day, days), _Part(of_day * 7 + days % 7, (days + 3) // 7, 3)
    by_hour = _judge(parts, seen, series, due)
    return with_moving_edges(Days(days, of_day, firsts), seen, series, due, by_hour)


def _parts_of_days(ruler: Ruler, days: np.ndarray) -> Iterator[_Part]:
    yield _Part(days % 7, (days + 3) // 7)
    places, distinct = pd.factorize(days)
    if ruler.labels.dtype == object:
        dates = xr.CFTimeIndex(ruler.midnight + distinct.view("m8[D]").astype(object))
    else:
        dates = pd.DatetimeIndex(distinct.view("M8[D]").astype("M8[s]"))
    of_year = "dayofyear" if isinstance(dates, xr.CFTimeIndex) else "day_of_year"
    year, month, day, last, ordinal = (
        np.asarray(getattr(dates, name), np.int64)[places]
        for name in ("year", "month", "day", "days_in_month", of_year)
    )
    yield _Part(day, year * 12 + month, 3)
    yield _Part(np.where(day == last, 0, day), year * 12 + month, 3)
    yield _Part(month * 32 + day, year)
    yield _Part(ordinal, year, 3)
    yield _Part(month, year)


def _judge(
    parts: Iterable[_Part], seen: np.ndarray, series: np.ndarray, due: np.ndarray
) -> np.ndarray:
    """`due` without the slots that stay empty too faithfully for chance."""
    series = np.cumsum(np.diff(series, prepend=series[0]) > 0)
    for slots, cycles, least_misses in parts:
        n_series, n_slots, live = series[-1] + 1, slots.max() + 1, np.flatnonzero(due)
        if seen[live].all() or n_series * n_slots > 100 * slots.size:
            continue
        keys = series * n_slots + slots
        # A slot counts once in each cycle: outages are long, so its units are not independent.
        own, own_cycles = keys[live], cycles[live]
        firsts = np.flatnonzero(np.append(True, (np.diff(own) != 0) | (np.diff(own_cycles) != 0)))
        filled = np.logical_or.reduceat(seen[live], firsts)
        trials, hits = (
            np.bincount(keys_, minlength=n_series * n_slots).reshape(n_series, n_slots)
            for keys_ in (own[firsts], own[firsts[filled]])
        )
        empty = (hits <= _STRAYS * trials) & (trials > 0)
        coverage = ((hits * ~empty).sum(axis=1) + 1) / ((trials * ~empty).sum(axis=1) + 2)
        ends = np.flatnonzero(np.diff(series, append=-1))
        n_cycles = cycles[ends] - cycles[np.append(0, ends[:-1] + 1)] + 1
        least = np.where((n_cycles >= 3) & (empty.sum(axis=1) >= 2), least_misses, 3)
        rows, columns = np.nonzero(empty & (trials >= least[:, None]))
        chance = bdtr(hits[rows, columns], trials[rows, columns], coverage[rows])
        shown = np.zeros(n_series, bool)
        shown[rows[chance * np.count_nonzero(trials, axis=1)[rows] < _CHANCE]] = True
        due = due & ~(empty & shown[:, None]).reshape(-1)[keys]
    return due
