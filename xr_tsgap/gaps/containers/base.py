"""What every container offers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import unknown
from xr_tsgap.gaps.containers import codes, dtypes
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.times.axis import TimeAxis
from xr_tsgap.gaps.containers.variables import LabelledVariable, Variable
from xr_tsgap.gaps.engine.backend import Cells


class Reading(NamedTuple):
    """The arguments that say how to read a container."""

    time: Any = None
    feature: Any = None
    sample: Any = None
    freq: Any = None
    na_values: Any = None


class Container[Held: Variable](ABC):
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

    def common_stream(self, variable: Variable) -> tuple[str, ...]:
        """The same for the variables that are drawn together with this one."""
        return ()

    @property
    def names(self) -> list[Hashable]:
        """Of all its variables or columns."""
        return list(self.obj) if self.many else []

    def named(self, label: Hashable) -> list[Hashable]:
        """The names that a label stands for."""
        return [label]

    def expect_results(self, variables: list[Held]) -> None:  # noqa: B027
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

    def without_invalid(self) -> Any:
        """The object with NaN for all that is declared missing, as callers' functions need it."""
        variables = []
        if not isinstance(self.obj, (pd.Series, pd.DataFrame)):
            with suppress(ValueError):  # The targets may be no measurements.
                variables = [variable for variable, _ in self.targets("all")]
        cleaned = {}
        for one in (one for one in variables if one.invalid != dtypes.NOTHING_INVALID):
            # A stale range matters only in a target, which raises later.
            with suppress(ValueError):
                cleaned[one] = one.backend.array(one.values)
        return self.with_gaps(cleaned, Runs()) if cleaned else self.obj

    def keep_labels(self) -> None:
        """Results are labelled on first use, by when the caller may have relabelled the input."""
        self.obj = self.obj.copy(deep=False)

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
