"""What every container offers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import unknown
from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.time_axis import TimeAxis
from xr_tsgap.gaps.engine.backend import Backend, Cells
from xr_tsgap.gaps.kernels.tiles import Tiles
from xr_tsgap.gaps.patterns.base import Pattern


@dataclass(eq=False)
class Variable(ABC):
    """One variable or column, with its series in a fixed order and time sorted and last."""

    name: Hashable
    raw: Any
    backend: Backend
    time: TimeAxis
    fills: tuple[Any, ...] = ()
    """Values that stand for a missing one."""
    lazy: bool = False
    feature: Hashable = None
    """The feature dimension, if this variable has one."""

    @cached_property
    def values(self) -> Cells:
        exact_for = dtypes.called(self.name)
        convert = partial(dtypes.as_float, fills=self.fills, exact_for=exact_for)
        return self.backend.elementwise(convert, dtypes.working_dtype(self.raw.dtype), self.raw)

    def numbers(self, given: Any, role: str) -> Cells:
        """Another variable as floats on these cells. `role` names it in errors."""
        raw, fills = self.align(given, role)
        dtypes.check_maskable(raw.dtype, role)
        convert = partial(dtypes.as_float, fills=fills)
        return self.backend.elementwise(convert, dtypes.working_dtype(raw.dtype), raw)

    def booleans(self, given: Any, role: str) -> Cells:
        raw, _ = self.align(given, role)
        if not pd.api.types.is_bool_dtype(raw.dtype):
            raise TypeError(f"{role} has dtype {raw.dtype}; give booleans, such as a comparison.")
        return raw.to_numpy(bool, na_value=False) if dtypes.is_extension(raw) else raw

    def gap_tiles(self, among: Cells) -> Tiles:
        """The tiles in which gaps are found. Cells outside `among` count as missing."""
        return self.backend.tiles(self.values, among, ticks=self.time.slots)

    def blank(self, injected: Cells) -> tuple[Any, Any, Any]:
        """The gappy values, the mask and `injected`, each as `for_container` gives them."""
        gappy, mask = self.backend.blank(self.values, injected)
        if dtypes.is_restored(self.raw.dtype):
            gappy = self.backend.elementwise(dtypes.restore, self.raw.dtype, self.raw, mask)
        return self.backend.array(gappy), mask, injected

    def for_container(self, cells: Any) -> Any:
        """Cells in the order in which the container's `with_gaps` and `annotation` take them."""
        return cells

    @abstractmethod
    def align(self, given: Any, role: str) -> tuple[Any, tuple[Any, ...]]:
        """A label or a labelled object on these cells, with its fill values."""

    @abstractmethod
    def shared(self, names: Sequence[Hashable], pattern: Pattern) -> Any:
        """What `Backend.grouped` takes, to merge the series over those of `names` that apply."""

    @property
    @abstractmethod
    def keys(self) -> tuple[Hashable, ...]:
        """The dimensions or key columns that tell the series apart."""

    @property
    @abstractmethod
    def n_series(self) -> int: ...

    def feature_names(self, features: Cells) -> list[Hashable]:
        """The labels of the chosen features, or the name of a variable that is one feature."""
        return [] if self.name is None else [self.name]


class LabelledVariable(Variable):
    """A variable whose series and times have labels, as describing and scoring need."""

    @abstractmethod
    def series_labels(self, ids: np.ndarray) -> dict[Hashable, pd.Index]:
        """The labels of these series, by dimension or key."""

    @abstractmethod
    def grouping(self, by: Any) -> tuple[Hashable, Cells, pd.Index]:
        """The name of a grouping, each cell's group and their labels. Unlabelled cells get -1."""

    @abstractmethod
    def locate(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each of these series starts and ends in `time`."""

    @abstractmethod
    def pick(self, cells: Cells, ids: np.ndarray) -> np.ndarray:
        """These series' cells in memory, end to end."""

    def by_feature(self) -> list["LabelledVariable"]:
        """One variable for each feature, named by its label."""
        return [self]


Held = TypeVar("Held", bound=Variable)


class Container(ABC, Generic[Held]):
    """A container of variables that share a time axis."""

    obj: Any
    time: TimeAxis
    reading: Mapping[str, Any] = {}
    """The arguments with which it was opened."""
    many: bool
    """Whether it holds several named variables, as a Dataset or DataFrame does."""
    feature_name: str = "feature"
    """What results call the dimension of those variables."""

    @abstractmethod
    def targets(self, target: Any, drivers: Sequence[Hashable] = ()) -> list[tuple[Held, Cells]]:
        """The variables to work on, each with the features chosen in it (None for all)."""

    def is_label(self, value: Any) -> bool:
        """Whether `value` is one label here, as a tuple can be."""
        return False

    def has_label(self, name: str) -> bool:
        """Whether a dimension, coordinate, variable or index level has this name."""
        return False

    def stream(self, variable: Variable) -> tuple[str, ...]:
        """What tells this variable's random stream from the others'."""
        return (str(variable.name),) if self.many else ()

    def expect_results(self, variables: list[Held]) -> None:
        """A chance to allocate for all targets at once."""

    def listed(self, labels: Any) -> list[Any]:
        """One label or a collection of labels, as a list."""
        if self.is_label(labels) or not pd.api.types.is_list_like(labels):
            return [labels]
        if isinstance(labels, xr.DataArray):
            return labels.values.reshape(-1).tolist()
        return list(labels)

    def choose(
        self,
        kind: str,
        target: Any,
        drivers: Sequence[Hashable],
        known: Sequence[Hashable],
        usual: Any,
    ) -> list[Hashable]:
        """The labels that `target` asks for among `known`. `usual()` gives those for "all"."""
        if target is None or (isinstance(target, str) and target == "all" and "all" not in known):
            every = usual()
            chosen = [name for name in every if target is not None or name not in drivers]
            if every and not chosen:
                raise ValueError(f'Every {kind} is a driver. Pass target="all" to mask them too.')
            return chosen
        chosen, present = list(dict.fromkeys(self.listed(target))), set(known)
        if not chosen:
            raise ValueError(f"target is empty; name at least one {kind}, or leave it out.")
        for name in chosen:
            if name not in present:
                raise ValueError(unknown(f"target {kind}", name, known))
        return chosen

    def choose_features(
        self, target: Any, drivers: Sequence[Hashable], features: Sequence[Hashable], ndim: int
    ) -> Cells:
        """Booleans along the feature axis of an array of `ndim` axes; None if all are chosen."""
        if target is None and not drivers:
            return None
        chosen = set(self.choose("feature", target, drivers, features, lambda: features))
        wanted = np.array([label in chosen for label in features], bool)
        return None if wanted.all() else wanted.reshape((1,) * (ndim - 2) + (-1, 1))


class LabelledContainer(Container[LabelledVariable]):
    """An xarray or pandas object, which gets its results back with its own labels."""

    @abstractmethod
    def with_gaps(self, gappy: Mapping[LabelledVariable, Any], runs: Runs) -> Any:
        """The object with these variables replaced."""

    @abstractmethod
    def annotation(self, cells: Mapping[LabelledVariable, Any], runs: Runs, role: str) -> Any:
        """An object of the same kind that says something of each cell; `role` is in `ROLES`."""

    @abstractmethod
    def to_dataset(self, data: Any, flags: Mapping[str, Any], names: list[Hashable]) -> xr.Dataset:
        """The gappy data, and each of the `flags` for each of the variables in `names`."""

    @abstractmethod
    def select_run(self, obj: Any, labels: Mapping[str, Any]) -> Any:
        """One run of an object that has an experiment's dimensions."""

    def series_labels(
        self, variable: LabelledVariable, ids: np.ndarray
    ) -> dict[Hashable, pd.Index]:
        """The variable's labels of these series, and its name if there are several variables."""
        labels = variable.series_labels(ids)
        if self.many:
            name = pd.Index([variable.name], tupleize_cols=False)
            labels[self.feature_name] = name.take(np.zeros_like(ids))
        return labels


ROLES = {
    "mask": "True where a value is observed",
    "injected": "True where the simulation removed a value",
    "mechanism_probability": "probability of removal under the mechanism, before the pattern",
}


def sorted_codes(values: Any) -> tuple[np.ndarray, pd.Index]:
    """Codes and distinct values, in an order that neither row order nor dtype affects."""
    codes, found = pd.factorize(values)
    found = pd.Index(found, tupleize_cols=False)
    if isinstance(found, pd.CategoricalIndex):
        found = found.astype(found.categories.dtype)
    if found.is_monotonic_increasing:
        return codes, found
    try:
        order = found.argsort()
    except TypeError:
        order = found.astype(str).argsort()
    return np.append(order.argsort(), -1)[codes], found.take(order)


def free_name(taken: Any) -> str:
    return next(name for name in ("feature", "variable", "target_variable") if name not in taken)


def flag_name(name: Hashable, role: str, taken: Any) -> str:
    flag = f"{name}_{role}"
    if flag in taken:
        raise ValueError(f"The data already has {flag!r}. Rename or drop it before to_dataset().")
    return flag


def plain(labels: pd.Index) -> Any:
    """Labels in a dtype that can be saved."""
    return (
        labels.to_numpy()
        if not isinstance(labels.dtype, pd.DatetimeTZDtype)
        else labels.rename(None)
    )
