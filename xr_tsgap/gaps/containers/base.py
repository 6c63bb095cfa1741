"""What every container offers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import unknown
from xr_tsgap.gaps.containers import codes, dtypes
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.times.axis import TimeAxis
from xr_tsgap.gaps.engine.backend import Backend, Cells
from xr_tsgap.gaps.kernels.blanking import Fingerprint, has_code
from xr_tsgap.gaps.kernels.tiles import Tiles
from xr_tsgap.gaps.patterns.base import Pattern


class Reading(NamedTuple):
    """The arguments that say how to read a container."""

    time: Any = None
    feature: Any = None
    sample: Any = None
    freq: Any = None
    na_values: Any = None


class Blanked(NamedTuple):
    """One run's results for a variable, each as `for_container` gives it."""

    gappy: Any
    mask: Any
    injected: Any
    fingerprint: Fingerprint | None


@dataclass(eq=False)
class Variable(ABC):
    """One variable or column, with its series in a fixed order and time sorted and last."""

    name: Hashable
    raw: Any
    backend: Backend
    time: TimeAxis
    invalid: dtypes.Invalid = dtypes.NOTHING_INVALID
    lazy: bool = False
    feature: Hashable = None
    """The dimension or key that says what each series measures, if there is one."""
    trusted: bool = False
    """The caller has said that none of its values is a code."""

    @cached_property
    def values(self) -> Cells:
        called = dtypes.called(self.name)
        values = self._as_float(self.raw, self.invalid, exact_for=called)
        if not self.lazy and self.invalid[1:] != dtypes.NOTHING_INVALID[1:]:
            self._check_range(values)
        return self.without_surprises(values, called) if self.lazy and not self.trusted else values

    def _as_float(self, raw: Any, invalid: dtypes.Invalid, exact_for: str | None = None) -> Cells:
        convert = partial(dtypes.as_float, invalid=invalid, exact_for=exact_for)
        return self.backend.elementwise(convert, dtypes.working_dtype(raw.dtype), raw)

    def _check_range(self, values: np.ndarray) -> None:
        """Attributes outlive a change of units, and a stale range would blank the data."""
        if np.isnan(values).all():
            unranged = self._as_float(self.raw, dtypes.Invalid(self.invalid.fills))
            if np.isfinite(unranged).any() and np.nanmin(unranged) < np.nanmax(unranged):
                raise ValueError(
                    f"All values of {dtypes.called(self.name)} lie outside its valid range, "
                    f"{self.invalid.low:g} to {self.invalid.high:g}. If its units have changed, "
                    "remove the attributes valid_range, valid_min and valid_max."
                )

    def without_surprises(self, values: Cells, called: str) -> Cells:
        """The values, which raise if they hold an undeclared code: now, or when they are read."""
        features = None
        if self.feature is not None:
            features = self.backend.per_cell(self.pools.reshape(self.backend.series_shape), values)
            features = features if values.shape == self.raw.shape else None
        dtype = dtypes.working_dtype(self.raw.dtype)
        return self.backend.elementwise(
            codes.refuse_codes, dtype, values, called, features, self.lazy
        )

    def check_codes(self) -> None:
        """Lazy values check themselves, chunk by chunk."""
        if not (self.lazy or self.trusted) and has_code(self.values):
            self.without_surprises(self.values, dtypes.called(self.name))

    @cached_property
    def pools(self) -> np.ndarray:
        """For each series, the position of its feature in `features`."""
        return self.backend.pools(self.raw)

    @property
    def features(self) -> list[Hashable]:
        """The labels along `feature`, or just None."""
        return [None]

    def numbers(self, given: Any, role: str) -> Cells:
        """Another variable as floats on these cells. `role` names it in errors."""
        raw, invalid = self.align(given, role)
        dtypes.check_maskable(raw.dtype, role)
        # A fill inherits the data's valid range, but a value outside it is still the fill's error.
        return self._as_float(raw, dtypes.Invalid(invalid.fills) if role == "filled" else invalid)

    def booleans(self, given: Any, role: str) -> Cells:
        raw, _ = self.align(given, role)
        if not pd.api.types.is_bool_dtype(raw.dtype):
            raise TypeError(f"{role} has dtype {raw.dtype}; give booleans, such as a comparison.")
        return raw.to_numpy(bool, na_value=False) if dtypes.is_extension(raw) else raw

    def gap_tiles(self, among: Cells) -> Tiles:
        """The tiles in which gaps are found. Cells outside `among` count as missing."""
        return self.backend.tiles(self.values, among, ticks=self.time.slots)

    def blank(self, injected: Cells) -> "Blanked":
        gappy, mask, fingerprint = self.backend.blank(self.values, injected)
        if dtypes.is_restored(self.raw.dtype):
            gappy = self.backend.elementwise(dtypes.restore, self.raw.dtype, self.raw, mask)
        return Blanked(self.backend.array(gappy), mask, injected, fingerprint)

    def for_container(self, cells: Any) -> Any:
        """Cells in the order in which the container's `with_gaps` and `annotation` take them."""
        return cells

    @abstractmethod
    def align(self, given: Any, role: str) -> tuple[Any, dtypes.Invalid]:
        """A label or a labelled object on these cells, with what it declares invalid."""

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

    def by_feature(self) -> Sequence[Variable]:
        """One variable for each feature, all on the same series and times; none if they differ."""
        return [self]

    @property
    def attrs(self) -> Mapping[Any, Any]:
        return {}


Held = TypeVar("Held", bound=Variable)


class Container(ABC, Generic[Held]):
    """A container of variables that share a time axis."""

    obj: Any
    time: TimeAxis
    reading: Reading
    codes: codes.DeclaredCodes
    passed: Mapping[Hashable, str | None] = {}
    """Once the default targets are known, why each other variable is none."""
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
        if (target is None and not drivers) or not len(features):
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
    def saved_as(
        self, saved: xr.Dataset, name: Hashable, run: Mapping[str, Any]
    ) -> tuple[Any, bool]:
        """One run of a variable of `to_dataset`, ready to align; and whether labels place it."""

    @property
    def names(self) -> list[Hashable]:
        """Of all its variables or columns."""
        return list(self.obj) if self.many else []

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
