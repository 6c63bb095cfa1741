"""Real gaps to imitate: what `like` holds, and which of it belongs to each target."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import Container, Labelled, Reading, Variable, dtypes, open_container
from xr_tsgap.gaps.containers.trees import paths_of
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.kernels.gap_finding import find_gaps
from xr_tsgap.gaps.kernels.tiles import Summary, Tile, join
from xr_tsgap.gaps.patterns.empirical import Lengths

GAP_COLUMNS = ("start", "end", "length", "duration")


class _Entry(NamedTuple):
    """The gaps of one feature of the example."""

    labels: tuple[Hashable, ...]
    source: Callable[[bool], Summary]
    """Gives a list of lengths by feature, lazily if it is allowed to."""
    place: int = 0


class Example:
    """`like`, read once for all targets."""

    def __init__(self, like: Any, target: Container) -> None:
        self.is_own = like is None
        # Whether its labels are surely those of features, and whether there is only one of those.
        self.by_name, self.is_one = True, False
        self.step: Any = None
        self.steps: dict[Hashable, Any] = {}
        self._pooled: dict[float, np.ndarray] = {}
        if like is None or isinstance(like, Container):
            self.entries = [] if like is None else self._of_data(like)
        elif isinstance(like, Mapping) and not isinstance(like, Labelled):
            self.entries = [_listed((name,), lengths) for name, lengths in like.items()]
        elif is_gap_table(like):
            self.entries = self._of_table(like)
        elif is_list_of_lengths(like):
            self.entries = [_listed((), like)]
        else:
            self.entries = self._of_data(open_like(like, target.reading))
        self.by_label: dict[Hashable, list[_Entry]] = defaultdict(list)
        for entry in self.entries:
            for label in set(entry.labels):
                self.by_label[label].append(entry)

    def ratio_for(self, variable: Variable) -> float:
        """How many of the variable's steps make one of the example's."""
        step = self.steps.get(variable.name, self.step)
        if not isinstance(step, np.timedelta64) or variable.time.per_second is None:
            return 1.0
        ratio = step / variable.time.usual_step
        return ratio if abs(np.log(ratio)) > 0.15 else 1.0

    def _of_data(self, donor: Container) -> list[_Entry]:
        donor.time.require_order()
        self.step, self.by_name, entries = donor.time.usual_step, donor.many, []
        for variable, _ in donor.targets(None):
            self.steps[variable.name] = variable.time.usual_step
            source = cache(partial(_lengths_by_feature, variable, None))
            for place, label in enumerate(variable.features):
                labels = [variable.name] * donor.many + [label] * (variable.feature is not None)
                entries.append(_Entry(tuple(labels), source, place))
        return entries

    def _of_table(self, table: pd.DataFrame) -> list[_Entry]:
        if "duration" in table and table["duration"].dtype.kind in "mOU" and len(table):
            steps = pd.to_timedelta(table["duration"]) / table["length"]
            self.step = steps.quantile(0.25).to_timedelta64()
        named = [name for name in table.columns if name not in GAP_COLUMNS]
        keys = [n for n in named if table[n].dtype.kind in "OU" or n in ("feature", "variable")]
        self.by_name = bool({"feature", "variable"} & set(keys))
        if not keys or not len(table):
            return [_listed((), table["length"])]
        groups = table.groupby(keys, sort=False, observed=True, dropna=False)["length"]
        self.is_one = (
            len(table.drop_duplicates([k for k in keys if k in ("feature", "variable")] or keys))
            == 1
        )
        return [_listed(labels, lengths) for labels, lengths in groups]

    def matches(self, name: Hashable, label: Hashable) -> list[_Entry]:
        """The entries for one feature of a variable."""
        by_label = self.by_label.get(label, []) if label is not None else []
        return [e for e in by_label if name in e.labels] or by_label or self.by_label.get(name, [])

    def _entries_for(
        self, variable: Variable, wanted: np.ndarray, partly: bool = False
    ) -> list[list[_Entry]]:
        """For each wanted feature its own entries, or else all."""
        labels = [label for label, on in zip(variable.features, wanted, strict=True) if on]
        found = [
            self.matches(variable.name, label) or self.matches(variable.plain_name, label)
            for label in labels
        ]
        if not any(found) and (self.is_one or len(self.entries) == 1 or not self.by_name):
            found = [self.entries] * len(labels)
        if not all(found) and not (partly and any(found)):
            lacking = (
                variable.name if one is None else one
                for one, own in zip(labels, found, strict=True)
                if not own
            )
            raise ValueError(
                f"like has no {listing(lacking)}, only {listing(self.by_label)}. Pass the one to "
                "imitate."
            )
        return found

    def as_found(self, variable: Variable, features: Cells, partly: bool = False) -> Summary:
        """For each feature its lengths, in the example's own steps."""
        if self.is_own:
            return _lengths_by_feature(variable, features, True)
        wanted = _wanted(variable, features)
        found = self._entries_for(variable, wanted, partly)
        sources = list(dict.fromkeys(entry.source for own in found for entry in own))
        number = {source: i for i, source in enumerate(sources)}
        places = iter([tuple((number[e.source], e.place) for e in own) for own in found])
        gather = partial(_gather, [next(places) if on else () for on in wanted])
        return variable.backend.derive(gather, *(source(variable.lazy) for source in sources))

    def lengths_for(self, variable: Variable, features: Cells) -> Summary:
        """The `Lengths` that the empirical pattern takes."""
        wanted = _wanted(variable, features)
        source = dtypes.called(variable.name) if self.is_own else "like"
        called = [
            None if not on else source if label is None else f"The feature {label!r} of {source}"
            for label, on in zip(variable.features, wanted, strict=True)
        ]
        ratio = self.ratio_for(variable)
        finish = partial(_finish, called=called, ratio=ratio, pools=variable.pools)
        is_plain = not (self.is_own or variable.lazy) and wanted.tolist() == [True]
        if not (is_plain and self._entries_for(variable, wanted)[0] is self.entries):
            return variable.backend.derive(finish, self.as_found(variable, features))
        # Many columns may imitate all of the example, which is then joined and sorted once.
        if ratio not in self._pooled:
            (self._pooled[ratio],) = finish(self.as_found(variable, features)).by_feature
        return Lengths([self._pooled[ratio].view()])  # Shared outages count each object once.


def _wanted(variable: Variable, features: Cells) -> np.ndarray:
    """For each feature, whether it is a target."""
    if features is not None and variable.is_ragged:
        return np.bincount(variable.pools, variable.at_series(features)) > 0
    return np.broadcast_to(True if features is None else features.ravel(), len(variable.features))


def is_gap_table(like: Any) -> bool:
    return isinstance(like, pd.DataFrame) and {"start", "end", "length"} <= set(like.columns)


def is_list_of_lengths(like: Any) -> bool:
    if isinstance(like, pd.Series):
        whole = like.dtype.kind in "iu" and not like.hasnans
        return like.index.dtype.kind in "iu" and (whole or like.name == "length")
    return not isinstance(like, Labelled) and np.ndim(like) <= 1


def donor_of(like: Any, container: Container) -> Container:
    """`like` for a pattern that needs the gappy data itself."""
    if isinstance(like, Container):
        return like
    if not isinstance(like, Labelled) or is_gap_table(like) or is_list_of_lengths(like):
        raise TypeError(
            'For this pattern, like must be gappy data. For gap lengths, use pattern="empirical".'
        )
    return open_like(like, container.reading)


def open_like(like: Any, reading: Reading) -> Container:
    """Other data, read with those of the caller's arguments that fit it."""
    if not isinstance(like, Labelled):
        raise TypeError("like has several dimensions but no labels; make it a DataArray.")
    is_table = isinstance(like, (pd.Series, pd.DataFrame))
    held = (
        [*getattr(like, "columns", ()), *like.index.names]
        if is_table
        else [n for part in getattr(like, "subtree", [like]) for n in (*part.dims, *part.coords)]
    )

    def fitting(given: Any) -> list[Any]:
        several = isinstance(given, (list, tuple)) and given not in held
        return [one for one in (given if several else [given]) if one is not None and one in held]

    time, feature, sample = fitting(reading.time), fitting(reading.feature), fitting(reading.sample)
    na_values = reading.na_values
    if isinstance(na_values, Mapping):
        names = [like.name] if isinstance(like, (pd.Series, xr.DataArray)) else list(like)
        if isinstance(like, xr.DataTree):
            names = [name for full, (_, own) in paths_of(like).items() for name in (full, own)]
        na_values = {name: codes for name, codes in na_values.items() if name in names}
    own = Reading(
        time[0] if len(time) == 1 else time or None,
        False if reading.feature is False and is_table else next(iter(feature), None),
        (sample or None) if is_table else None,
        False if reading.freq is False else None,
        na_values,
    )
    return open_container(like, own)


def _listed(labels: tuple[Hashable, ...], lengths: Any) -> _Entry:
    given = np.atleast_1d(lengths)
    numbers = given.dtype.kind in "iuf" and given.ndim == 1
    if not (numbers and ((given >= 1) & (given < 2**53) & (given == given.round())).all()):
        raise ValueError("like must be labelled data with gaps, or whole gap lengths of 1 or more.")
    return _Entry(labels, lambda _: [given])


def _lengths_by_feature(variable: Variable, features: Cells, may_be_lazy: bool) -> Summary:
    count = len(variable.features)
    if not variable.raw.size:
        return [np.empty(0)] * count
    variable.time.require_order()
    variable.check_codes()
    found = variable.gap_tiles(features).reduce(_series_and_lengths, join, variable.time.margins)
    lengths = variable.backend.derive(partial(split_by_feature, variable.pools, count), found)
    return lengths if may_be_lazy else variable.backend.compute(lengths)[0]


def _series_and_lengths(tile: Tile, margins: Any) -> tuple[np.ndarray, ...]:
    return find_gaps(tile, margins)[::3]


def split_by_feature(
    pools: np.ndarray, count: int, found: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """The lengths of gaps, given with their series, as a list by feature."""
    series, lengths = found
    if count == 1:
        return [lengths]
    features = pools.astype(np.min_scalar_type(count))[series]
    ends = np.bincount(features, minlength=count).cumsum()
    return np.split(lengths[features.argsort(kind="stable")], ends[:-1])


def _gather(places: list[tuple[tuple[int, int], ...]], *sources: list[np.ndarray]) -> list[Any]:
    joined = {own: np.concatenate([[], *(sources[i][j] for i, j in own)]) for own in set(places)}
    return [joined[own] for own in places]


def _finish(found: list[np.ndarray], called: list[Any], ratio: float, pools: np.ndarray) -> Lengths:
    ready: dict[int, np.ndarray] = {}
    for lengths, name in zip(found, called, strict=True):
        if name is not None and not lengths.size:
            raise ValueError(
                f"{name} has no gaps to imitate. Pass like= with gappy data or with gap lengths, "
                "or leave it out of target."
            )
        if name is not None and id(lengths) not in ready:
            ready[id(lengths)] = converted(lengths, ratio)
    if len(ready) == 1:
        return Lengths(list(ready.values()))
    return Lengths([ready.get(id(lengths), np.empty(0)) for lengths in found], pools)


def converted(lengths: np.ndarray, ratio: float) -> np.ndarray:
    """Sorted, in steps that are `1 / ratio` as long. A gap shorter than one step hits it or not."""
    lengths = np.sort(lengths).astype(np.float64)
    if ratio == 1 or not lengths.size:
        return lengths
    whole = np.diff(np.rint((lengths * ratio).cumsum()), prepend=0)
    return np.sort(whole[whole > 0]) if whole.any() else np.ones(1)
