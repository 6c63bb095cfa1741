"""What every variable or column offers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from xr_tsgap._messages import unknown
from xr_tsgap.gaps.containers import codes, dtypes
from xr_tsgap.gaps.containers.times.axis import TimeAxis
from xr_tsgap.gaps.engine.backend import Backend, Cells
from xr_tsgap.gaps.kernels.blanking import Fingerprint, has_code
from xr_tsgap.gaps.kernels.tiles import Tiles
from xr_tsgap.gaps.patterns.base import Pattern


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
        if self.invalid.has_range:
            check = partial(codes.refuse_stale_range, self.invalid, called)
            values = self.backend.checked(values, check, self.raw)
        return self.without_surprises(values, called) if self.lazy and not self.trusted else values

    def _as_float(self, raw: Any, invalid: dtypes.Invalid, exact_for: str | None = None) -> Cells:
        convert = partial(dtypes.as_float, invalid=invalid, exact_for=exact_for)
        return self.backend.elementwise(convert, dtypes.working_dtype(raw.dtype), raw)

    def without(self, values: Cells, fills: tuple[float, ...]) -> Cells:
        return self._as_float(self.backend.array(values), dtypes.Invalid(fills))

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

    @property
    def plain_name(self) -> Hashable:
        """Its name without the path in a tree."""
        return self.name

    @property
    def is_ragged(self) -> bool:
        """Whether its series lie end to end along one axis."""
        return False

    def of_features(self, places: Sequence[int]) -> np.ndarray:
        """Booleans that broadcast to the cells, and are True in some of `features`."""
        return np.isin(np.arange(len(self.features)), places).reshape(
            *[1] * (self.raw.ndim - 2), -1, 1
        )

    def labels(self, key: Hashable) -> pd.Index:
        return pd.RangeIndex(self.raw.shape[self.keys.index(key)])

    def key_codes(self) -> dict[Hashable, tuple[pd.Index, np.ndarray]]:
        """For each key its labels, and places in those that broadcast to the series."""
        places = np.indices(self.raw.shape[:-1], sparse=True)
        return {key: (self.labels(key), own) for key, own in zip(self.keys, places, strict=True)}

    def numbered(self, keys: Sequence[Hashable]) -> np.ndarray:
        """One number for each combination of these keys, which broadcasts to the series."""
        numbers = np.zeros([1] * len(self.backend.series_shape), np.int64)
        for key, (labels, places) in self.key_codes().items():
            numbers = numbers * len(labels) + places if key in keys else numbers
        return numbers

    @property
    def coordinates(self) -> Mapping[Hashable, Mapping[Any, Any]]:
        """The names and attributes of the numbers that could say where a series lies."""
        return {}

    def coordinate(self, name: Hashable) -> np.ndarray:
        """A coordinate as floats in memory, which broadcast to the cells."""
        if name not in self.keys:
            raise ValueError(unknown("coordinate in patch_size:", name, [*self.keys, "time"]))
        return self.key_codes()[name][1][..., None].astype(float)

    def keys_along(self, coordinates: Sequence[np.ndarray]) -> list[Hashable]:
        """The keys with which these coordinates vary."""
        return [
            k for axis, k in enumerate(self.keys) if any(c.shape[axis] > 1 for c in coordinates)
        ]

    def at_series(self, cells: np.ndarray) -> np.ndarray:
        """The first step of each series."""
        return np.broadcast_to(cells[..., 0], self.backend.series_shape).ravel()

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

    def blank(self, injected: Cells, into: Any = None) -> Blanked:
        restored = dtypes.is_restored(self.raw.dtype)
        gappy, mask, fingerprint = self.backend.blank(
            self.values, injected, None if restored else into
        )
        if restored:
            gappy = self.backend.elementwise(dtypes.restore, self.raw.dtype, self.raw, mask)
        return Blanked(self.backend.array(gappy), mask, injected, fingerprint)

    def for_container(self, cells: Any, stray: float = 0) -> Any:
        """Cells as `with_gaps` and `annotation` take them, with `stray` in rows of no series."""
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

    def in_table(self, series_as_columns: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's row and column in a table of time steps by features, or by series."""
        across = list(self.keys) if series_as_columns else [self.feature]
        n_steps, down = self.raw.shape[-1], [key for key in self.keys if key not in across]
        rows = self.numbered(down)[..., None] * n_steps + np.arange(n_steps)
        return rows, self.numbered(across)[..., None]

    def unpacked(self) -> Self:
        """The same for new values, which the old ones' packing may be too narrow to save."""
        return self

    def by_feature(self) -> Sequence[Variable]:
        """One variable for each feature, all on the same series and times; none if they differ."""
        return [self]

    @property
    def attrs(self) -> Mapping[Any, Any]:
        return {}
