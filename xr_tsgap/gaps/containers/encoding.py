"""CF metadata: which variables are data, which values are fills, and what is safe to save."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xr_tsgap.gaps.containers import dtypes

_FILLS = ("_FillValue", "missing_value")
_FLAGS = ("flag_values", "flag_masks", "flag_meanings")
_PACKING = ("dtype", "scale_factor", "add_offset", "_Unsigned", *_FILLS)
_BY_DTYPE = ("filters", "serializer", "fill_value")
_BY_SHAPE = ("chunks", "chunksizes", "shards", "preferred_chunks", "original_shape", "contiguous")


def fill_values(variable: xr.Variable, name: Hashable) -> tuple[Any, ...]:
    """The values that mean "missing" in a variable that was opened without decoding."""
    if "_Unsigned" in variable.attrs and variable.dtype.kind in "iu":
        raise ValueError(
            f"{dtypes.called(name)} is undecoded and marked _Unsigned, so its numbers are not "
            "its values. Apply xarray.decode_cf first."
        )
    given = [np.ravel(variable.attrs[key]) for key in _FILLS if key in variable.attrs]
    return tuple(
        fill for fills in given if fills.dtype.kind in "iuf" for fill in fills if fill == fill
    )


def measurements(ds: xr.Dataset, time: Hashable) -> list[Hashable]:
    """The numeric variables that run in time and are neither bounds nor flags."""
    bounds = {
        str(metadata[key])
        for variable in ds.variables.values()
        for metadata in (variable.attrs, variable.encoding)
        for key in ("bounds", "climatology")
        if key in metadata
    }
    return [
        name
        for name, variable in ds.data_vars.variables.items()
        if time in variable.dims
        and dtypes.holds_numbers(variable.dtype)
        and name not in bounds
        and not str(name).endswith(("_bnds", "_bounds"))
        and not _is_flag(variable)
    ]


def _is_flag(variable: xr.Variable) -> bool:
    named = str(variable.attrs.get("standard_name", "")).endswith(("status_flag", "quality_flag"))
    return named or variable.dtype.kind == "b" or any(key in variable.attrs for key in _FLAGS)


def gap_safe(encoding: Mapping[Any, Any], reshaped: bool) -> dict[Any, Any]:
    """The encoding, less whatever would save a NaN as a number or no longer fits the shape."""
    dropped: tuple[str, ...] = _BY_SHAPE if reshaped else ()
    stored_as_float = np.dtype(encoding.get("dtype", float)).kind == "f"
    if not stored_as_float and all(encoding.get(key) is None for key in _FILLS):
        dropped += _PACKING + _BY_DTYPE
    return {key: value for key, value in encoding.items() if key not in dropped}
