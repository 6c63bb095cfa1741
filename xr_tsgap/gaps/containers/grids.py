"""DataArrays and Datasets."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap import _limits as limits
from xr_tsgap._messages import listing, unknown
from xr_tsgap.gaps.containers import dtypes, encoding, measurements
from xr_tsgap.gaps.containers.base import ROLES, LabelledContainer, Reading, flag_name, free_name
from xr_tsgap.gaps.containers.codes import DeclaredCodes, without_codes
from xr_tsgap.gaps.containers.dimensions import feature_dimension, time_dimension
from xr_tsgap.gaps.containers.grid_variable import GridVariable, Members
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.times.parsing import is_dated, wall_times
from xr_tsgap.gaps.containers.variables import LabelledVariable
from xr_tsgap.gaps.engine.backend import Backend, Cells
from xr_tsgap.gaps.engine.memory import GridBackend
lazy from xr_tsgap.gaps.engine.dask.backend import DaskBackend


def is_lazy(variable: xr.Variable) -> bool:
    """The same as `chunks is not None`, which costs a fifth of a small call."""
    return bool(variable.__dask_graph__())


def _backend(raw: Any, has_feature: bool, lazy: bool) -> Backend:
    if lazy:
        return DaskBackend.over(raw, has_feature)
    return GridBackend(np.empty(raw.shape, bool) if dtypes.is_extension(raw) else raw, has_feature)


class GridContainer(LabelledContainer):
    def __init__(self, obj: xr.DataArray | xr.Dataset, reading: Reading) -> None:
        self.obj, self.reading, self.members = obj, reading, Members()
        self.time_dim, self.time, self.order = time_dimension(obj, reading.time, reading.freq)
        self.feature = feature_dimension(obj, reading.feature, self.time_dim)
        self.codes = DeclaredCodes(
            reading.na_values, obj if self.many else [getattr(obj, "name", None)]
        )
        if self.codes:
            self.obj = self._without_codes()
        limits.check_steps(len(self.time.labels))

    @cached_property
    def feature_name(self) -> str:  # type: ignore[override]
        return free_name({*self.obj.dims, *self.obj.coords})

    def _without_codes(self) -> Any:
        obj = self.obj
        if not self.many:
            return obj.copy(
                deep=False, data=without_codes(obj.variable, self.codes.of(obj.name)).data
            )
        return obj.assign({n: without_codes(obj.variables[n], self.codes.of(n)) for n in obj})

    def find(self, label: Hashable, role: str) -> xr.DataArray:
        """The variable or coordinate, or a part of a date such as "time.season"."""
        if isinstance(label, str) and label.startswith("time.") and not self.has_label("time"):
            label = f"{self.time.name}{label.removeprefix('time')}"
        of_time = isinstance(label, str) and label.startswith(f"{self.time.name}.")
        if of_time and not self.has_label(str(label)):
            stamps = self.obj[self.time.name]
            if not is_dated(stamps.to_index()):  # The labels are text or digits.
                dates = stamps.copy(data=wall_times(stamps.to_index()))
                if (
                    part := getattr(getattr(dates, "dt", None), str(label).rpartition(".")[2], None)
                ) is not None:
                    return part
        try:
            return (
                self.obj[label] if isinstance(label, str) or self.many else self.obj.coords[label]
            )
        except KeyError, AttributeError:
            raise ValueError(unknown(f"label in {role}:", label, self.known_labels())) from None

    def own_part(self, given: Any, role: str) -> Any:
        """The part of another labelled object that goes with this one."""
        return given

    def static_variables(self) -> dict[Hashable, xr.Variable]:
        """Files often hold the positions of stations as plain variables."""
        held = self.obj.data_vars.variables if self.many else {}
        return {name: one for name, one in held.items() if self.time_dim not in one.dims}

    def known_labels(self) -> list[Hashable]:
        return list(self.obj.variables if self.many else self.obj.coords)

    def is_label(self, value: Any) -> bool:
        return (
            isinstance(value, tuple)
            and all(isinstance(part, Hashable) for part in value)
            and (value in self.known_labels())
        )

    def has_label(self, name: str) -> bool:
        return name in self.obj.dims or name in (
            self.obj.variables if self.many else self.obj.coords
        )

    def arrange(self, stored: xr.Variable, dims: tuple[Hashable, ...]) -> Any:
        """The data along `dims`, with time sorted and an axis of length 1 for each absent one."""
        data = stored.data
        if dtypes.is_extension(data):
            if len(dims) > 1:
                data = (
                    dtypes.as_float(data) if dtypes.holds_numbers(data.dtype) else np.asarray(data)
                )
        elif not isinstance(data, np.ndarray) and not hasattr(data, "dask"):
            raise TypeError(
                f"The data is a {type(data).__name__}; only NumPy and dask arrays are supported. "
                "Call as_numpy() first."
            )
        if (own := stored.dims) != dims:
            data = data.transpose([own.index(dim) for dim in dims if dim in own])
            if len(own) < len(dims):
                data = data[(..., *(slice(None) if dim in own else None for dim in dims))]
        if self.order is not None and self.time_dim in stored.dims:
            data = data[..., self.order] if len(dims) > 1 else data[self.order]
        return data

    def variable(self, array: xr.DataArray, lazy: bool = False) -> GridVariable:
        name, own = array.name, array.dims
        dtypes.check_maskable(array.dtype, dtypes.called(name))
        if self.time_dim not in own:
            raise ValueError(
                f"{name!r} has no dimension {self.time_dim!r}, so it cannot have gaps in "
                "time. Leave it out of target."
            )
        if is_lazy(array.variable):
            lazy = True
        elif lazy:
            array = array.chunk()
        else:
            needed = limits.result_bytes(array.size, getattr(array.dtype, "itemsize", 8))
            limits.check_memory(needed, "Open it with chunks=, so that dask works through it.")
        feature = self.feature if self.feature in own else None
        samples = sorted((dim for dim in own if dim not in (self.time_dim, feature)), key=str)
        dims = (*samples, *(() if feature is None else (feature,)), self.time_dim)
        raw = self.arrange(array.variable, dims)
        raw = raw.copy() if lazy else raw  # Assigning to cells of a dask array changes the object.
        backend = _backend(raw, feature is not None, lazy)
        invalid = encoding.invalid_values(array.variable, name)
        return GridVariable(
            name,
            raw,
            backend,
            self.time,
            invalid,
            lazy,
            feature,
            self.codes.of(name) == (),
            container=self,
            array=array,
            dims=dims,
        )

    def select_run(self, obj: Any, labels: Mapping[str, Any]) -> Any:
        try:
            return obj.sel(labels, drop=True)
        except KeyError, ValueError, AttributeError:
            raise ValueError(
                f"There is no run {dict(labels)}. Keep the dimensions {listing(labels)} and their "
                "labels as they are in sim.data."
            ) from None

    @cached_property
    def _saved_members(self) -> Members:
        return Members()

    def saved_as(
        self, saved: xr.Dataset, name: Hashable, run: Mapping[str, Any]
    ) -> tuple[Any, bool]:
        array = self._saved_members.of(saved, name)
        array = self.select_run(array, run) if run else array
        return array, all(dim in array.indexes and dim in self.obj.indexes for dim in array.dims)


def _as_gappy(result: xr.Variable, variable: Any) -> xr.Variable:
    original = variable.array.variable
    result.attrs, result.encoding = dict(original.attrs), encoding.for_gaps(original, result)
    if not encoding.holds_values(original):
        result.attrs, result.encoding = encoding.unpacked(result, variable.invalid)
    return result


def _as_annotation(result: xr.Variable, role: str) -> xr.Variable:
    result.attrs, result.encoding = {"long_name": ROLES[role]}, {}
    return result


def _savable(dataset: xr.Dataset) -> xr.Dataset:
    """Neither NetCDF nor Zarr holds pandas' nullable numbers."""
    floats = {
        name: own.copy(data=dtypes.as_float(own.data))
        for name, own in dataset.data_vars.variables.items()
        if dtypes.is_extension(own) and dtypes.holds_numbers(own.dtype)
    }
    return dataset.assign(floats) if floats else dataset


class DataArrayContainer(GridContainer):
    many = False

    def _features(self) -> list[Hashable]:
        return [] if self.feature is None else self.obj.get_index(self.feature).tolist()

    def known_labels(self) -> list[Hashable]:
        return [*self._features(), *super().known_labels()]

    def find(self, label: Hashable, role: str) -> xr.DataArray:
        features = self._features()
        if features.count(label) > 1:
            raise ValueError(f"The feature label {label!r} is not unique; relabel the features.")
        if label in features:
            return self.obj.isel({self.feature: features.index(label)}, drop=True)
        return super().find(label, role)

    def targets(
        self, target: Any, drivers: Sequence[Hashable] = ()
    ) -> list[tuple[LabelledVariable, Cells]]:
        variable = self.variable(self.obj)
        everything = (isinstance(target, str) and target == "all") or (
            target is None and not drivers
        )
        if self.feature is None and target is not None and not everything:
            raise ValueError(
                "target names features, and no dimension is taken for features. Name "
                f"one of {listing(variable.keys) or 'its dimensions'} with feature=, or use where=."
            )
        if self.feature is None or (target is None and not drivers):
            return [(variable, None)]
        features = self.choose_features(target, drivers, self._features(), len(variable.dims))
        return [(variable, features)]

    def _array(self, variable: Any, cells: Any, runs: Runs) -> xr.DataArray:
        template = self.obj
        if runs:  # A nullable array could not take further dimensions.
            template = template.copy(deep=False, data=np.broadcast_to(0, template.shape))
            template = template.expand_dims({dim: len(runs[dim]) for dim in runs})
        array = template.copy(deep=False, data=variable.as_stored(cells, runs))
        return array.assign_coords(runs) if runs else array

    def with_gaps(self, gappy: Mapping[LabelledVariable, Any], runs: Runs) -> xr.DataArray:
        ((variable, cells),) = gappy.items()
        result = self._array(variable, cells, runs)
        _as_gappy(result.variable, variable)
        if variable.lazy:
            encoding.drop_stale(result, reshaped=False)
        return result

    def annotation(
        self, cells: Mapping[LabelledVariable, Any], runs: Runs, role: str
    ) -> xr.DataArray:
        ((variable, own),) = cells.items()
        result = self._array(variable, own, runs)
        _as_annotation(result.variable, role)
        return result

    def to_dataset(self, data: Any, flags: Mapping[str, Any], names: list[Hashable]) -> xr.Dataset:
        name = "data" if data.name is None else data.name
        dataset = _savable(data.to_dataset(name=name))
        return dataset.assign(
            {flag_name(name, role, dataset): flags[role].variable for role in flags}
        )


class DatasetContainer(GridContainer):
    many = True

    def find(self, label: Hashable, role: str) -> xr.DataArray:
        return (
            self.members.of(self.obj, label)
            if label in self.obj.data_vars
            else super().find(label, role)
        )

    def measurements(self) -> list[Hashable]:
        bounds = {
            str(metadata[key])
            for variable in self.obj.variables.values()
            for metadata in (variable.attrs, variable.encoding)
            for key in ("bounds", "climatology")
            if key in metadata
        }
        self.passed = {
            name: measurements.why_not_by_metadata(name, variable, self.time_dim, bounds)
            or measurements.why_no_measurement(
                name,
                variable.dtype.kind in "iu" and variable.ndim == 1,
                partial(self._sample, variable),
            )
            for name, variable in self.obj.data_vars.variables.items()
        }
        return measurements.keep_measurements(self.passed)

    def _sample(self, variable: xr.Variable) -> tuple[np.ndarray, np.ndarray, pd.Index]:
        """The start of its first and last series, even if lazy: chunks must not matter."""
        if not variable.size:
            return np.empty(0), np.empty(0), pd.Index([])
        steps = np.arange(min(variable.sizes[self.time_dim], 200))
        start = variable.isel({self.time_dim: steps if self.order is None else self.order[steps]})
        others = [dim for dim in variable.dims if dim != self.time_dim]
        ends = [dtypes.as_float(start.isel(dict.fromkeys(others, i)).values) for i in (0, -1)]
        times = wall_times(self.time.labels[: steps.size])
        return np.concatenate(ends), np.repeat([0, 1], steps.size), times.append(times)

    def targets(
        self, target: Any, drivers: Sequence[Hashable] = ()
    ) -> list[tuple[LabelledVariable, Cells]]:
        names = self.choose(
            "variable",
            target,
            drivers,
            list(self.obj.data_vars),
            self.measurements,
        )
        if not names:
            raise ValueError(
                f"No variable holds measurements along {self.time_dim!r}; bounds, flags and text "
                "do not count. Name one with target=."
            )
        # Variables may have to be drawn together, so one lazy variable makes them all lazy.
        lazy = any(is_lazy(self.obj.variables[name]) for name in names)
        return [(self.variable(self.members.of(self.obj, name), lazy), None) for name in names]

    def with_gaps(self, gappy: Mapping[Any, Any], runs: Runs) -> xr.Dataset:
        replaced = {
            variable.plain_name: _as_gappy(variable.wrap(cells, runs), variable)
            for variable, cells in gappy.items()
        }
        result = (self.obj.assign_coords(runs) if runs else self.obj).assign(replaced)
        encoding.drop_stale(result, reshaped=bool(runs), done=replaced)
        return result

    def annotation(self, cells: Mapping[Any, Any], runs: Runs, role: str) -> xr.Dataset:
        variables = {
            p.plain_name: _as_annotation(p.wrap(own, runs), role) for p, own in cells.items()
        }
        coords = self.obj[list(variables)].coords.to_dataset().assign_coords(runs).coords
        return xr.Dataset(variables, coords)

    def to_dataset(self, data: Any, flags: Mapping[str, Any], names: list[Hashable]) -> xr.Dataset:
        return _savable(data).assign(
            {
                flag_name(name, role, data): flags[role].variables[name]
                for name in names
                for role in flags
            }
        )
