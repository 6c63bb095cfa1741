"""One variable of a DataArray or Dataset."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import dtypes, encoding
from xr_tsgap.gaps.containers.base import sorted_codes
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.variables import LabelledVariable
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.patterns.base import Pattern


def _reordered(dim: Hashable, ours: xr.DataArray, theirs: xr.DataArray, role: str) -> xr.DataArray:
    indexed = dim in ours.indexes and dim in theirs.indexes
    for name in [dim] if indexed else [n for n in ours.coords if n in theirs.coords]:
        if ours[name].dims == theirs[name].dims == (dim,) and ours.sizes[dim] == theirs.sizes[dim]:
            wanted, held = ours[name].to_index(), theirs[name].to_index()
            moved = theirs.isel({dim: held.get_indexer(wanted)}) if held.is_unique else theirs
            if wanted.is_unique and _same_along(dim, ours, moved):
                return moved
    raise ValueError(
        f"{role} is not aligned with the data: their labels along {dim!r} differ. "
        "Match them first, with reindex_like or interp_like."
    )


class Members:
    """The variables of Datasets. `dataset[name]` looks at all of them, which would be quadratic."""

    def __init__(self) -> None:
        self._templates: dict[Hashable, tuple[dict[Hashable, xr.Variable], xr.DataArray]] = {}

    def of(self, dataset: xr.Dataset, name: Hashable) -> xr.DataArray:
        if len(dataset.variables) < 100:
            return dataset[name]
        stored = dataset.variables[name]
        key = stored.dims, stored.shape, len(dataset.coords)
        coords, template = self._templates.get(key, ({}, None))
        if template is None or any(
            dataset.variables.get(n) is not own for n, own in coords.items()
        ):
            template = dataset[name].copy(deep=False, data=np.broadcast_to(0, stored.shape))
            self._templates[key] = dict(dataset.coords.variables), template
        array = template.copy(deep=False, data=stored)
        array.name, array.attrs, array.encoding = name, stored.attrs, stored.encoding
        return array


class Grid(Protocol):
    """What a variable needs of the DataArray or Dataset that holds it."""

    many: bool
    members: Members
    order: np.ndarray | None
    """The positions that sort the times, if they need it."""

    def find(self, label: Hashable, role: str) -> xr.DataArray: ...

    def arrange(self, stored: xr.Variable, dims: tuple[Hashable, ...]) -> Any: ...

    def own_part(self, given: Any, role: str) -> Any: ...

    def static_variables(self) -> dict[Hashable, xr.Variable]: ...

    def variable(self, array: xr.DataArray) -> GridVariable: ...


def _same_along(dim: Hashable, ours: xr.DataArray, theirs: xr.DataArray) -> bool:
    if dim in ours.indexes and dim in theirs.indexes:
        return ours.indexes[dim].equals(theirs.indexes[dim])
    # Without an index, any coordinate that both have along the dimension must agree.
    return ours.sizes[dim] == theirs.sizes[dim] and all(
        coord.equals(theirs.coords.variables[name])
        for name, coord in ours.coords.variables.items()
        if coord.dims == (dim,) and coord.chunks is None and name in theirs.coords
    )


@dataclass(eq=False, kw_only=True)
class GridVariable(LabelledVariable):
    container: Grid
    array: xr.DataArray
    dims: tuple[Hashable, ...]
    """Sample dimensions by name, then feature, then time."""

    @property
    def keys(self) -> tuple[Hashable, ...]:
        return self.dims[:-1]

    @property
    def n_series(self) -> int:
        return math.prod(self.raw.shape[:-1])

    def labels(self, dim: Hashable) -> pd.Index:
        return self.array.get_index(dim)

    @property
    def plain_name(self) -> Hashable:
        return self.array.name

    @property
    def coordinates(self) -> Mapping[Hashable, Mapping[Any, Any]]:
        bare = {dim: xr.Variable([dim], [0]) for dim in self.keys if dim not in self.array.coords}
        found = bare | self.container.static_variables() | dict(self.array.coords.variables)
        return {
            name: one.attrs
            for name, one in found.items()
            if one.dtype.kind in "iuf" and one.ndim and {*one.dims} <= {*self.keys} - {self.feature}
        }

    def coordinate(self, name: Hashable) -> np.ndarray:
        raw, _ = self.align(name, "patch_size")
        dtypes.check_maskable(raw.dtype, f"The coordinate {name!r}")
        return np.asarray(raw, float)

    def align(self, given: Any, role: str) -> tuple[Any, dtypes.Invalid]:
        other = self._as_array(given, role)
        extra = [dim for dim in other.dims if dim not in self.dims]
        if extra:
            raise ValueError(
                f"{role} has the dimension {extra[0]!r}, which {dtypes.called(self.name)} lacks. "
                "Select or average over it first, or narrow target=."
            )
        for dim in other.dims:
            if not _same_along(dim, self.array, other):
                other = _reordered(dim, self.array, other, role)
        stored = other.variable if self.lazy else other.variable.compute()
        return self.container.arrange(stored, self.dims), encoding.invalid_values(
            stored, other.name
        )

    def _as_array(self, given: Any, role: str) -> xr.DataArray:
        given = self.container.own_part(given, role)
        if isinstance(given, xr.Dataset):
            if self.array.name not in given.data_vars:
                raise ValueError(
                    f"{role} has no variable {self.name!r}. Add it, or pass a DataArray."
                )
            return self.container.members.of(given, self.array.name)
        if isinstance(given, xr.DataArray):
            return given
        if isinstance(given, np.ndarray) and given.shape == self.array.shape:
            return xr.DataArray(given, dims=self.array.dims)
        if isinstance(given, Hashable):
            return self.container.find(given, role)
        raise TypeError(
            f"{role} is a {type(given).__name__}; give a label, an xarray object, or an array of "
            f"shape {self.array.shape}."
        )

    def as_stored(self, cells: Any, runs: Runs) -> Any:
        """Cells back in the variable's own order of dimensions and times, and in its chunks."""
        own = self.array.variable
        if runs and cells.dtype == object:  # In xarray, nullable types have one dimension only.
            cells = np.reshape([*map(dtypes.as_float, cells.flat)], (*runs.shape, -1))
        if self.container.order is not None:
            cells = cells[..., self.container.order.argsort()]
        if self.dims != own.dims:
            axes = [len(runs) + self.dims.index(dim) for dim in own.dims]
            cells = cells.transpose(*range(len(runs)), *axes)
        if self.lazy:
            return xr.Variable((*runs, *own.dims), cells).chunk(own.chunksizes).data
        return cells

    def wrap(self, cells: Any, runs: Runs) -> xr.Variable:
        return xr.Variable((*runs, *self.array.dims), self.as_stored(cells, runs))

    def shared(self, names: Sequence[Hashable], pattern: Pattern) -> list[int]:
        across = "feature" in names
        return [
            axis
            for axis, dim in enumerate(self.keys)
            if dim in names or (across and dim == self.feature)
        ]

    def series_labels(self, ids: np.ndarray) -> dict[Hashable, pd.Index]:
        columns: dict[Hashable, pd.Index] = {}
        places = np.indices(self.raw.shape[:-1]).reshape(len(self.keys), self.n_series)
        for dim, place in zip(self.keys, places, strict=True):
            labels = self.labels(dim).take(place).take(ids)
            if isinstance(labels, pd.MultiIndex):
                columns |= {name: labels.get_level_values(name) for name in labels.names}
            else:
                columns[dim] = labels
        return columns

    def grouping(self, by: Any) -> tuple[Hashable, Cells, pd.Index]:
        if isinstance(by, Hashable) and by in self.keys and self.labels(by).is_unique:
            labels = self.labels(by).to_flat_index()
            stored = xr.Variable([by], np.arange(len(labels)))
            return by, self.container.arrange(stored, self.dims), labels
        other = self._as_array(by, "by")
        values = np.asarray(self.align(other, f"by={other.name!r}")[0])
        codes, labels = sorted_codes(values.reshape(-1))
        return "group" if other.name is None else other.name, codes.reshape(values.shape), labels

    def locate(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.broadcast_to(0, ids.shape), np.broadcast_to(self.raw.shape[-1], ids.shape)

    def pick(self, cells: Cells, ids: np.ndarray) -> np.ndarray:
        cells = self.backend.array(cells)
        if self.keys:
            places = np.unravel_index(ids, self.raw.shape[:-1])
            cells = cells.vindex[places] if self.lazy else cells[places]
        return np.asarray(cells).reshape(-1)

    @property
    def features(self) -> list[Hashable]:
        return [None] if self.feature is None else self.labels(self.feature).tolist()

    @property
    def attrs(self) -> Mapping[Any, Any]:
        return self.array.attrs

    def unpacked(self) -> Self:
        array = self.array.copy(deep=False)
        array.attrs, array.encoding = encoding.unpacked(array.variable, self.invalid)
        return replace(self, array=array)

    def by_feature(self) -> Sequence[LabelledVariable]:
        if self.feature is None:
            return [self]
        planes = (self.array.isel({self.feature: i}, drop=True) for i in range(self.raw.shape[-2]))
        return [replace(self.container.variable(plane), trusted=True) for plane in planes]
