"""The donor of a transplant: its series for each of the data's, and how it may move in time."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import Container, Variable
from xr_tsgap.gaps.containers.times.axis import TimeAxis
from xr_tsgap.gaps.containers.times.parsing import wall_times
from xr_tsgap.gaps.containers.times.rulers import DAY, days_in_year
from xr_tsgap.gaps.diagnostics.covers import WHAT_GAPS_ARE, Cover, Slots, cover_of, slots_of
from xr_tsgap.gaps.diagnostics.likes import donor_of
from xr_tsgap.gaps.engine.survey import Target
from xr_tsgap.gaps.kernels.tiles import join
from xr_tsgap.gaps.patterns.transplant import Donor

_SHORT, _LEAST_LAND = 30, 0.01


def give_donors(targets: dict[Any, Target], like: Any, container: Container) -> None:
    """Set the example of these targets, which share a time axis."""
    variables, time = list(targets), next(iter(targets)).time
    if like is None:
        sources, rows, first = variables, [], 0
        for variable in variables:
            rows.append(np.arange(first, first := first + variable.n_series))
    else:
        donors = [variable for variable, _ in donor_of(like, container).targets(None)]
        sources, rows = _matched(variables, donors)
    theirs, ours = slots_of(sources[0].time), slots_of(time)
    moves = _moves(sources[0].time, theirs, time, ours)
    backend, covers = variables[0].backend, [cover_of(source, theirs) for source in sources]
    if not variables[0].lazy:
        covers = list(sources[0].backend.compute(*covers))
    cover = backend.derive(_joined, *covers)
    in_doubt = like is not None and theirs.size < _SHORT
    ours_too = in_doubt and (variables[0].lazy or cover.alive.mean() <= 1 - _LEAST_LAND)
    for (variable, target), own in zip(targets.items(), rows, strict=True):
        target.ticks = ours.of_cells
        target.example = backend.derive(
            partial(_donor, own, moves, "The data" if like is None else "like"),
            cover,
            cover_of(variable, ours) if ours_too else None,
        )


def _joined(*covers: Cover) -> Cover:
    return Cover(*join([(cover.packed, cover.alive) for cover in covers]))


def _donor(
    rows: np.ndarray,
    moves: tuple[int, np.ndarray, np.ndarray],
    called: str,
    cover: Cover,
    of_data: Cover | None,
) -> Donor:
    """A series that the donor never observes is land, and no gap.

    In a short donor it may as well lie under a cloud throughout. If the data shows the land itself,
    then that is what the others are.
    """
    used = cover.alive[rows]
    if of_data is not None and (~used & ~of_data.alive).mean() >= _LEAST_LAND:
        used |= of_data.alive
    elif not cover.has_gaps:
        raise ValueError(
            f"{called} has no gaps to transplant. Pass like= with some. {WHAT_GAPS_ARE}"
        )
    return Donor(cover.packed, np.where(used, rows, -1).astype(np.int32), *moves)


def _matched(
    variables: Sequence[Variable], donors: Sequence[Variable]
) -> tuple[list[Variable], list[np.ndarray]]:
    """The donors that are needed, and each variable's rows among their series."""
    offered: dict[Hashable, tuple[Variable, int]] = {}
    for donor in donors:
        for place, label in enumerate(donor.features):
            offered[donor.name, label] = offered[donor.name if label is None else label] = (
                donor,
                place,
            )
    only = {*offered.values()} if len({*offered.values()}) == 1 else set()
    firsts: dict[Variable, int] = {}
    rows, n_rows = [], 0
    for variable in variables:
        own, plain = np.empty(variable.n_series, np.int64), variable.plain_name
        matches: dict[Variable, np.ndarray] = {}
        for place, label in enumerate(labels := variable.features):
            names = (variable.name, label), (plain, label), plain if label is None else label, plain
            found = next((offered[name] for name in names if name in offered), None) or next(
                iter(only), None
            )
            if found is None:
                raise ValueError(
                    f"like has no {variable.name if label is None else label!r}, only "
                    f"{listing(name for name in offered if not isinstance(name, tuple))}. Pass the "
                    "one to transplant, or narrow target=."
                )
            donor, feature = found
            if donor not in firsts:
                firsts[donor], n_rows = n_rows, n_rows + donor.n_series
            if donor not in matches:
                matches[donor] = np.full(len(labels), -1)
            matches[donor][place] = feature
        for donor, features in matches.items():
            wanted = features[variable.pools] if variable.feature is not None else features[:1]
            np.copyto(own, firsts[donor] + _series_in(donor, variable, wanted), where=wanted >= 0)
        rows.append(own)
    if len({donor.time for donor in firsts}) > 1:
        raise ValueError("The donors of one node lie on different time axes. Pass a single node.")
    return list(firsts), rows


def _series_in(donor: Variable, variable: Variable, features: np.ndarray) -> np.ndarray:
    """For each series of `variable`, the one with its labels and these features in `donor`."""
    ours, shape = variable.key_codes(), variable.backend.series_shape
    held: np.ndarray = np.zeros((), np.int64)
    wanted = held
    for key, (labels, codes) in donor.key_codes().items():
        if key == donor.feature:
            places = features.clip(0).reshape(shape if features.size > 1 else ())
        elif key in ours and (found := _positions(labels, ours[key][0])).min() >= 0:
            places = found[ours[key][1]]
        else:
            raise ValueError(
                f"like is on another grid: its labels along {key!r} do not cover the data's. Match "
                'them with reindex_like(..., method="nearest"), or use pattern="patch" or '
                '"empirical", which take only the shape of its gaps.'
            )
        held, wanted = held * len(labels) + codes, wanted * len(labels) + places
    held, wanted = held.ravel(), np.broadcast_to(wanted, shape).ravel()
    if held[-1] == held.size - 1 and (held[1:] > held[:-1]).all():
        return wanted
    if ((places := pd.Index(held).get_indexer(wanted)) < 0).any():
        raise ValueError("like lacks some series of the data. Keep only those that both have.")
    return places


def _positions(held: pd.Index, wanted: pd.Index) -> np.ndarray:
    if held.dtype.kind == wanted.dtype.kind == "f":  # One of them may have been stored as float32.
        held, wanted = held.astype(np.float32), wanted.astype(np.float32)
    if held.equals(wanted):
        return np.arange(len(held))
    return held.get_indexer(wanted) if held.is_unique else np.array([-1])


def _first_times(theirs: Any, ours: Any) -> Iterator[Any]:
    """Each on its site's clock. UTC is how times are stored, so there the other's clock holds."""
    zones = [getattr(labels, "tz", None) for labels in (theirs, ours)]
    if None not in zones and {"UTC", "Etc/UTC", "GMT", "Etc/GMT"} & {*map(str, zones)}:
        theirs = theirs.tz_convert(ours.tz)
    return (wall_times(labels).min() for labels in (theirs, ours))


def _moves(
    donor: TimeAxis, theirs: Slots, time: TimeAxis, ours: Slots
) -> tuple[int, np.ndarray, np.ndarray]:
    """The donor's period, the shifts that keep its calendar, and their tiers."""
    size, ahead, day, year = theirs.size, 0, 1, math.inf
    if theirs.are_times and ours.are_times and donor.per_second and time.per_second:
        step, other = donor.step / donor.per_second, time.step / time.per_second
        if abs(math.log(step / other)) > 0.15 and min(size, ours.size) > 1:
            raise ValueError(
                f"like has a step of {pd.Timedelta(step, 's')}, and the data one of "
                f'{pd.Timedelta(other, "s")}. Resample like, or use pattern="empirical".'
            )
        first, start = _first_times(donor.labels, time.labels)
        if type(first) is type(start):
            ahead = round((start - first).total_seconds() / step)
        day = round(DAY / step) if abs(DAY / step - round(DAY / step)) < 0.01 else 1
        n_due = len(donor.labels) + donor.n_absent.sum()
        rests = len(donor.bounds) == 2 and n_due < 0.9 * size and size >= 14 * day
        day = max(day, 1) * (7 if rests and step <= DAY else 1)
        year = days_in_year(getattr(first, "calendar", "standard")) * DAY / step
    day = day if size >= day else 1
    n_years = int((size + day) / year) if year > 1.5 else 0
    overlaps = donor is time or -ours.size < ahead < size
    by_years, period = n_years >= 1 + overlaps, size // day * day
    period = min(round(n_years * year / day) * day, period) if by_years else period
    shifts, tiers = np.arange(0, period, day), np.zeros(period // day, np.int64)
    if by_years:  # Whole years go first if there is a choice of them, then those that come nearest.
        off = abs(shifts - np.rint(shifts / year) * year)
        tiers = np.where((off <= day / 2) & (n_years >= 3), 0, 1 + off // (year / 24)).astype(int)
    if overlaps:  # Unmoved, it would fall on its own gaps.
        tiers[0] = 100
    return period, (shifts - ahead) % period, tiers
