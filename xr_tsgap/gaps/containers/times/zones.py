"""The time zone whose clocks a schedule follows, if its times are stored in another.

Office hours that are stored in UTC move by an hour twice a year. In the right zone, the pauses
before and after such a change begin and end at the same times of day.
"""

import datetime
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

_ONE_FOR_EACH_RULE = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Europe/Athens", "Europe/London", "Australia/Sydney", "Pacific/Auckland"),
    *("America/Santiago", "America/Sao_Paulo", "America/Mexico_City", "America/Asuncion"),
    *("America/Montevideo", "America/Havana", "Europe/Moscow", "Europe/Istanbul"),
    *("Asia/Jerusalem", "Asia/Beirut", "Asia/Amman", "Asia/Tehran"),
    *("Africa/Cairo", "Africa/Casablanca", "Australia/Lord_Howe"),
)
"""Zones that change their clocks at the same instants show the same schedule."""
_HOUR, _QUARTERS = 3600, 96
_YEARS_OF_RULES = -2e9, 8e9
"""From 1906 to 2223, in Unix time."""
_CONCENTRATED = 1 / 16
"""The share of pairs of pauses that agree. Outages on an hourly grid give 1/24."""


class Zones(NamedTuple):
    known: list[datetime.tzinfo]
    """The first is the zone in which the times are stored."""
    of_cells: np.ndarray

    def to_wall(self, cells: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """What to add to Unix times near these cells, to get the time on the wall."""
        leads = np.empty(cells.size, np.int64)
        for zone, own in self._each(cells):
            leads[own] = _lead(zone, seconds[own])
        return leads

    def from_wall(self, cells: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """The inverse. Of an hour that occurs twice it takes the first."""
        lags = np.empty(cells.size, np.int64)
        for zone, own in self._each(cells):
            wall = _as_dates(seconds[own])
            earlier = np.ones(wall.size, bool)
            zoned = wall.tz_localize(zone, ambiguous=earlier, nonexistent="shift_forward")
            lags[own] = zoned.asi8 - wall.asi8
        return lags

    def _each(self, cells: np.ndarray) -> Iterator[tuple[datetime.tzinfo, np.ndarray | slice]]:
        for number, zone in enumerate(self.known):
            yield zone, self.of_cells[cells] == number if len(self.known) > 1 else slice(None)


def _as_dates(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.floor(seconds).astype(np.int64).view("M8[s]"))


def _lead(zone: datetime.tzinfo, seconds: np.ndarray) -> np.ndarray:
    dates = _as_dates(seconds)
    return dates.tz_localize("UTC").tz_convert(zone).tz_localize(None).asi8 - dates.asi8


class _Edges:
    """The readings on either side of the pauses."""

    def __init__(
        self, seconds: np.ndarray, pauses: np.ndarray, bounds: np.ndarray, stored: datetime.tzinfo
    ) -> None:
        self.series, self.n_series = bounds.searchsorted(pauses, side="right") - 1, len(bounds) - 1
        self.places, self.times = pd.factorize(seconds[np.append(pauses, pauses + 1)])
        self.sides = np.append(self.series, self.series + self.n_series)
        self.stored = self.quarters(stored)
        self.agreeing = self.pairs(self.stored)

    def quarters(self, zone: datetime.tzinfo) -> np.ndarray:
        """The quarter of an hour of the day, for each distinct time."""
        wall = self.times + _lead(zone, self.times)
        return np.rint(wall / (_HOUR / 4)).astype(np.int64) % _QUARTERS

    def pairs(self, kinds: np.ndarray) -> np.ndarray:
        """For each series, the pairs of edges that are of one kind and on one side of a pause."""
        places, keys = pd.factorize((kinds * 2 * self.n_series)[self.places] + self.sides)
        counts = np.bincount(places)
        return np.bincount(keys % self.n_series, counts * (counts - 1) / 2, self.n_series)

    def near_misses(self) -> np.ndarray:
        """No fewer than the pairs that an hour's shift could bring into line."""
        windows = ((self.stored + shift) % _QUARTERS // 8 for shift in (0, 4))
        return sum(map(self.pairs, windows)) - 2 * self.agreeing

    def agreement(self, zone: datetime.tzinfo) -> tuple[np.ndarray, np.ndarray]:
        """The pairs that agree only as they are stored, and those that agree only in `zone`."""
        local = self.quarters(zone)
        if not np.ptp((local - self.stored) % _QUARTERS):
            return np.zeros(self.n_series), np.zeros(self.n_series)
        either_way = self.pairs(self.stored * _QUARTERS + local)
        return self.agreeing - either_way, self.pairs(local) - either_way


def find_zones(
    seconds: np.ndarray, bounds: np.ndarray, inside: np.ndarray, stored: datetime.tzinfo
) -> Zones:
    """Each series' zone, from its Unix times. `inside` marks the intervals within a series."""
    as_stored = Zones([stored], np.broadcast_to(0, seconds.shape))
    ruled, intervals = (
        (seconds > _YEARS_OF_RULES[0]) & (seconds < _YEARS_OF_RULES[1]),
        np.diff(seconds),
    )
    pauses = np.flatnonzero(inside & (intervals > _HOUR) & ruled[1:] & ruled[:-1])
    if pauses.size < 3 or (stored is datetime.UTC and not (intervals[inside] % 86400).any()):
        return as_stored
    edges = _Edges(seconds, pauses, bounds, stored)
    n_pauses = np.bincount(edges.series, minlength=edges.n_series)
    n_pairs = n_pauses * (n_pauses - 1)
    # One day that falls into line gains two pairs for each pause. Chance gains far fewer.
    best = np.maximum(n_pauses, 3.0)
    in_doubt = (edges.agreeing >= _CONCENTRATED * n_pairs) & (edges.near_misses() > best)
    if not in_doubt.any():
        return as_stored

    known, chosen = [stored], np.zeros(edges.n_series, np.int8)
    doubtful = _Edges(seconds, pauses[in_doubt[edges.series]], bounds, stored)
    for zone in _candidates():
        lost, won = doubtful.agreement(zone)
        if (better := (won - lost > best) & (won > 1.5 * lost)).any():
            chosen[better], best[better] = len(known), (won - lost)[better]
            known.append(zone)
            if (edges.agreeing + best == n_pairs)[in_doubt].all():
                break
    if len(known) == 1:
        return as_stored
    if not chosen.all():  # A series that saw no change of the clocks goes with the others.
        usual = np.bincount(chosen)[1:].argmax() + 1
        lost, won = edges.agreement(known[usual])
        chosen[(chosen == 0) & (won >= lost)] = usual
    return Zones(known, np.repeat(chosen, np.diff(bounds)))


def _candidates() -> Iterator[datetime.tzinfo]:
    yield datetime.UTC
    for name in _ONE_FOR_EACH_RULE:
        with suppress(ZoneInfoNotFoundError):
            yield ZoneInfo(name)
