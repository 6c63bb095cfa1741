"""Which of the real gap lengths in `like` belong to each target."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import Container, Labelled, Variable, dtypes
from xr_tsgap.gaps.containers.dimensions import usual_feature
from xr_tsgap.gaps.diagnostics.lengths import converted, gaps_by_feature, lengths_by_feature
from xr_tsgap.gaps.diagnostics.likes import GAP_COLUMNS, is_gap_table, is_list_of_lengths, open_like
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.kernels.tiles import Summary
from xr_tsgap.gaps.patterns.empirical import Lengths


class _Entry(NamedTuple):
    """The gaps of one feature of the example."""

    labels: tuple[Hashable, ...]
    source: Callable[[bool], Summary]
    """Gives a list of lengths by feature, lazily if it is allowed to."""
    place: int = 0


class Example:
    """`like`, read once for all targets. With `in_service`, a sensor's absence is no gap."""

    def __init__(self, like: Any, target: Container, in_service: bool = False) -> None:
        self.is_own, self.in_service = like is None, in_service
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
            self.entries = self._of_table(like, target.reading.feature)
        elif is_list_of_lengths(like):
            self.entries = [_listed((), like)]
        else:
            self.entries = self._of_data(open_like(like, target.reading))
        self.by_label: dict[Hashable, list[_Entry]] = defaultdict(list)
        for entry in self.entries:
            for label in set(entry.labels):
                self.by_label[label].append(entry)

    def ratio_for(self, variable: Variable, place: int = 0) -> float:
        """How many steps of the variable's feature make one of the example's."""
        label = variable.name if variable.feature is None else variable.features[place]
        step = self.steps.get(label, self.steps.get(variable.name, self.step))
        if not isinstance(step, np.timedelta64) or variable.time.per_second is None:
            return 1.0
        ratio = step / variable.time.usual_step(place)
        return ratio if abs(np.log(ratio)) > 0.15 else 1.0

    def _of_data(self, donor: Container) -> list[_Entry]:
        donor.time.require_order()
        self.step, self.by_name, entries = donor.time.usual_step(), donor.many, []
        for variable, _ in donor.targets(None):
            self.steps[variable.name] = variable.time.usual_step()
            source = cache(partial(lengths_by_feature, variable, None, in_service=self.in_service))
            for place, label in enumerate(variable.features):
                if variable.time.features is not None:
                    self.steps[label] = variable.time.usual_step(place)
                labels = [variable.name] * donor.many + [label] * (variable.feature is not None)
                entries.append(_Entry(tuple(labels), source, place))
        return entries

    def _of_table(self, table: pd.DataFrame, feature: Hashable) -> list[_Entry]:
        named = [name for name in table.columns if name not in GAP_COLUMNS]
        features = [
            name
            for name in named
            if name in ("feature", "variable", feature)
            or (feature is None and usual_feature([name]))
        ]
        if "duration" in table and table["duration"].dtype.kind in "mOU" and len(table):
            steps = pd.to_timedelta(table["duration"]) / table["length"]
            self.step = steps.quantile(0.25).to_timedelta64()
            for name in features:
                own = steps.groupby(table[name], sort=False, observed=True).quantile(0.25)
                # A weekend can stretch a feature's few gaps, so only a far slower step counts.
                self.steps |= {
                    k: v.to_timedelta64()
                    for k, v in own.items()
                    if v > 4.5 * self.step or v < self.step / 2
                }
        keys = [name for name in named if table[name].dtype.kind in "OU" or name in features]
        self.by_name = bool(features)
        if not keys or not len(table):
            return [_listed((), table["length"])]
        groups = table.groupby(keys, sort=False, observed=True, dropna=False)["length"]
        self.is_one = len(table.drop_duplicates(features or keys)) == 1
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
            return lengths_by_feature(variable, features, True, self.in_service)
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
        ratios = [self.ratio_for(variable)] * len(called)
        if variable.time.features is not None or not self.steps.keys().isdisjoint(
            variable.features
        ):
            ratios = [self.ratio_for(variable, place) for place in range(len(called))]
        finish = partial(_finish, called=called, ratios=ratios, pools=variable.pools)
        if self.is_own:
            found = gaps_by_feature(variable, features, self.in_service)
            try:
                return variable.backend.derive(partial(_of_own_gaps, finish), found)
            except ValueError:
                variable.check_codes()  # Its gaps may be written as -9999.
                raise
        is_plain = not variable.lazy and wanted.tolist() == [True]
        if not (is_plain and self._entries_for(variable, wanted)[0] is self.entries):
            return variable.backend.derive(finish, self.as_found(variable, features))
        # Many columns may imitate all of the example, which is then joined and sorted once.
        if (ratio := ratios[0]) not in self._pooled:
            (self._pooled[ratio],) = finish(self.as_found(variable, features)).by_feature
        return Lengths([self._pooled[ratio].view()])  # Shared outages count each object once.


def _wanted(variable: Variable, features: Cells) -> np.ndarray:
    """For each feature, whether it is a target."""
    if features is not None and variable.is_ragged:
        return np.bincount(variable.pools, variable.at_series(features)) > 0
    return np.broadcast_to(True if features is None else features.ravel(), len(variable.features))


def _listed(labels: tuple[Hashable, ...], lengths: Any) -> _Entry:
    given = np.atleast_1d(lengths)
    numbers = given.dtype.kind in "iuf" and given.ndim == 1
    if not (numbers and ((given >= 1) & (given < 2**53) & (given == given.round())).all()):
        raise ValueError("like must be labelled data with gaps, or whole gap lengths of 1 or more.")
    return _Entry(labels, lambda _: [given])


def _gather(places: list[tuple[tuple[int, int], ...]], *sources: list[np.ndarray]) -> list[Any]:
    joined = {own: np.concatenate([[], *(sources[i][j] for i, j in own)]) for own in set(places)}
    return [joined[own] for own in places]


def _of_own_gaps(finish: Callable[..., Lengths], found: tuple[Any, np.ndarray]) -> Lengths:
    ready, observed = finish(found[0]), found[1]
    return ready._replace(beside=observed[observed > 0] if ready.pools is None else observed)


def _finish(
    found: list[np.ndarray], called: list[Any], ratios: list[float], pools: np.ndarray
) -> Lengths:
    ready: dict[tuple[int, float], np.ndarray] = {}
    keys = list(zip(map(id, found), ratios, strict=True))
    for lengths, name, key in zip(found, called, keys, strict=True):
        if name is not None and not lengths.size:
            raise ValueError(
                f"{name} has no gaps to imitate. Pass like= with gappy data or with gap lengths, "
                "or leave it out of target."
            )
        if name is not None and key not in ready:
            ready[key] = converted(lengths, key[1])
    if len(ready) == 1:
        return Lengths(list(ready.values()))
    return Lengths([ready.get(key, np.empty(0)) for key in keys], pools)
