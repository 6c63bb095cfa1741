"""NumPy arrays of (time, feature) or (sample, time, feature), with positions for labels."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xr_tsgap import _limits as limits
from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.containers.base import Container, Reading
from xr_tsgap.gaps.containers.codes import DeclaredCodes
from xr_tsgap.gaps.containers.times.axis import TimeAxis, positions
from xr_tsgap.gaps.containers.variables import Variable
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.memory import GridBackend
from xr_tsgap.gaps.patterns.base import Pattern


@dataclass(eq=False)
class ArrayVariable(Variable):
    @property
    def keys(self) -> tuple[Hashable, ...]:
        return ("sample", "feature")[3 - self.raw.ndim :]

    @property
    def n_series(self) -> int:
        return math.prod(self.raw.shape[:-1])

    @property
    def features(self) -> list[Hashable]:
        return list(range(self.raw.shape[-2]))

    def align(self, given: Any, role: str) -> tuple[Any, dtypes.Invalid]:
        if isinstance(given, int):
            return self.values[..., given : given + 1, :], dtypes.NOTHING_INVALID
        shape = self.raw.swapaxes(-1, -2).shape
        try:
            return np.broadcast_to(given, shape).swapaxes(-1, -2), dtypes.NOTHING_INVALID
        except ValueError:
            raise ValueError(
                f"{role} has shape {np.shape(given)}; give booleans that broadcast to {shape}."
            ) from None

    def shared(self, names: Sequence[Hashable], pattern: Pattern) -> list[int]:
        return [axis for axis, key in enumerate(self.keys) if key in names]


class ArrayContainer(Container[ArrayVariable]):
    many = False

    def __init__(self, array: Any, name: str, na_values: Any = None) -> None:
        self.obj = raw = np.asarray(array)
        self.reading, self.codes = Reading(na_values=na_values), DeclaredCodes(na_values)
        if raw.ndim not in (2, 3):
            raise ValueError(
                f"{name} has shape {raw.shape}; give (time, feature) or (sample, time, feature). "
                f"For one series, pass {name}[:, None]."
            )
        dtypes.check_maskable(raw.dtype, name)
        limits.check_steps(raw.shape[-2])
        self.time = TimeAxis("time", positions(raw.shape[-2]))
        cells = raw.swapaxes(-1, -2)
        backend = GridBackend(cells, has_feature=True)
        declared = self.codes.of(None)
        invalid = dtypes.Invalid(declared or ())
        self.variable = ArrayVariable(
            None, cells, backend, self.time, invalid, False, "feature", declared == ()
        )
        if isinstance(array, np.ma.MaskedArray):
            hidden = np.ma.getmaskarray(array).swapaxes(-1, -2)
            self.variable.values = np.where(hidden, np.nan, self.variable.values)

    def positions(self, name: str, given: Any) -> list[int]:
        """Checked positions of features, counted from the start."""
        places, count = np.atleast_1d(given), self.obj.shape[-1]
        if places.ndim > 1 or places.dtype.kind not in "iu" or not places.size:
            raise TypeError(
                f"{name} is {given!r}; give one or more feature positions, such as [0, 2]."
            )
        for position in places.tolist():
            if not -count <= position < count:
                raise ValueError(f"{name} holds {position}; the features are 0 to {count - 1}.")
        return [position % count for position in places.tolist()]

    def targets(
        self, target: Any, drivers: Sequence[Hashable] = ()
    ) -> list[tuple[ArrayVariable, Cells]]:
        if target is not None and not (isinstance(target, str) and target == "all"):
            target = self.positions("target", target)
        features = range(self.obj.shape[-1])
        return [(self.variable, self.choose_features(target, drivers, features, self.obj.ndim))]
