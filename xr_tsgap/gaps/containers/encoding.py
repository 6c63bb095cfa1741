"""CF metadata: which values are invalid, and which encodings are safe to save."""

from collections.abc import Container, Hashable
from typing import Any

import numpy as np
import xarray as xr

from xr_tsgap.gaps.containers import dtypes

_FILLS = ("_FillValue", "missing_value")
_PACKING = ("dtype", "scale_factor", "add_offset", "_Unsigned", *_FILLS)
_BY_SHAPE = ("chunks", "chunksizes", "shards", "preferred_chunks", "original_shape", "contiguous")
_LOSSLESS = (
    *("zlib", "szip", "zstd", "bzip2", "blosc", "compression", "compression_opts", "complevel"),
    *("shuffle", "fletcher32", "endian", "compressor", "compressors"),
)
_REFERENCES = ("coordinates", "grid_mapping", "cell_measures", "bounds", "source")
_AS_STORED = ("open_dataset", "rechunk", "getitem", "transpose")
"""The dask steps that give the values of one file unchanged."""


def invalid_values(variable: xr.Variable, name: Hashable) -> dtypes.Invalid:
    """The fill values of an undecoded variable, and the valid range of any."""
    attrs = variable.attrs
    if not attrs:
        return dtypes.NOTHING_INVALID
    if "_Unsigned" in attrs and variable.dtype.kind in "iu":
        raise ValueError(
            f"{dtypes.called(name)} is undecoded and marked _Unsigned, so its numbers are not "
            "its values. Apply xarray.decode_cf first."
        )
    given = [np.ravel(attrs[key]) for key in _FILLS if key in attrs]
    fills = (fill for own in given if own.dtype.kind in "iuf" for fill in own if fill == fill)
    return dtypes.Invalid(tuple(fills), _valid_range(variable), "dtype" in variable.encoding)


def _valid_range(variable: xr.Variable) -> tuple[float, float]:
    attrs, encoding = variable.attrs, variable.encoding
    given = np.ravel(attrs.get("valid_range", [attrs.get("valid_min"), attrs.get("valid_max")]))
    ends = [None if end is None else np.asarray(end) for end in given.tolist()]
    numbers = [end for end in ends if end is not None and end.dtype.kind in "iuf"]
    if len(ends) != 2 or not numbers or variable.dtype.kind not in "iuf":
        return -np.inf, np.inf
    low, high = (
        float(end) if end is not None and end.dtype.kind in "iuf" else default
        for end, default in zip(ends, (-np.inf, np.inf), strict=True)
    )
    is_packed = given.dtype.kind in "iu" and given.itemsize <= 2 and variable.dtype.kind == "f"
    if is_packed and "dtype" not in encoding:  # Arithmetic has dropped the scale of the range.
        return -np.inf, np.inf
    # xarray unpacks the values but not the range, which CF gives in the packed integers.
    if all(end.dtype.kind in "iu" for end in numbers) and "dtype" in encoding:
        if str(encoding.get("_Unsigned")).lower() == "true":
            wrap = 256 ** np.dtype(encoding["dtype"]).itemsize
            low, high = (end % wrap if -np.inf < end < 0 else end for end in (low, high))
        if "scale_factor" in encoding or "add_offset" in encoding:
            scale, offset = encoding.get("scale_factor", 1), encoding.get("add_offset", 0)
            low, high = sorted(float(end * scale + offset) for end in (low - 0.5, high + 0.5))
    return low, high


def for_gaps(original: xr.Variable, result: xr.Variable) -> dict[Any, Any]:
    """Those of the original's encodings that are known to hold NaN and to fit the result."""
    encoding = original.encoding
    if not encoding:
        return {}
    kept: tuple[str, ...] = _LOSSLESS + _REFERENCES
    as_floats = np.dtype(encoding.get("dtype", float)).kind == "f"
    if as_floats or any(encoding.get(key) is not None for key in _FILLS):
        if result.dtype.kind not in "mM":
            kept += _PACKING
        elif "dtype" in encoding and "units" in encoding:
            kept += (*_PACKING, "units", "calendar")
    if original.shape == result.shape and _fits_chunks(encoding, result):
        kept += _BY_SHAPE
    return {key: value for key, value in encoding.items() if key in kept}


def unpacked(
    variable: xr.Variable, invalid: dtypes.Invalid
) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """Its attributes and encoding, for saving as floats. Integers would round and wrap a fill."""
    attrs, encoding = variable.attrs, variable.encoding
    if np.dtype(encoding.get("dtype", float)).kind == "f":
        return attrs, encoding
    limits = dict(zip(("valid_min", "valid_max"), invalid.valid_range, strict=True))
    attrs = {key: value for key, value in attrs.items() if key not in ("valid_range", *limits)}
    attrs |= {key: end for key, end in limits.items() if np.isfinite(end)}
    return attrs, {key: value for key, value in encoding.items() if key not in _PACKING}


def holds_values(variable: xr.Variable) -> bool:
    """Whether its packing is known to hold its values. Joined files keep that of the first."""
    encoding = variable.encoding
    stored = np.dtype(encoding.get("dtype", float))
    is_recoded = variable.dtype.kind in "iuf" and variable.dtype != stored
    if stored.kind not in "iu" or not is_recoded or not variable.size:
        return True
    if variable.chunks is not None:
        steps = [str(name).removeprefix("original-") for name in variable.data.dask.layers]
        return all(step.startswith(_AS_STORED) for step in steps)
    if "_Unsigned" in encoding:
        is_unsigned = str(encoding["_Unsigned"]).lower() == "true"
        stored = np.dtype(f"{'u' if is_unsigned else 'i'}{stored.itemsize}")
    ends = np.array([end.reduce(variable.values, axis=None) for end in (np.fmin, np.fmax)], float)
    ends = np.rint((ends - encoding.get("add_offset", 0)) / encoding.get("scale_factor", 1))
    return not ((ends < np.iinfo(stored).min) | (ends > np.iinfo(stored).max)).any()


def _fits_chunks(encoding: dict[Any, Any], variable: xr.Variable) -> bool:
    """Zarr refuses to let two dask chunks write to one of its own."""
    stored = encoding.get("shards") or encoding.get("chunks")
    if stored is None or variable.chunks is None:
        return True
    if np.size(stored) not in (1, variable.ndim):
        return False
    pairs = zip(variable.chunks, np.broadcast_to(stored, variable.ndim), strict=True)
    return all(size % own == 0 for sizes, own in pairs for size in sizes[:-1])


def drop_stale(
    result: xr.DataArray | xr.Dataset, reshaped: bool, done: Container[Hashable] = ()
) -> None:
    """Remove what no longer fits from the variables that passed through. `result` is our copy."""
    whole = result if isinstance(result, xr.Dataset) else result.coords
    for name, variable in whole.variables.items():
        # What still lies unread in its file is as stored. xarray has no public way to tell.
        is_read = variable.chunks is not None or variable._in_memory  # noqa: SLF001
        if name not in done and is_read and not holds_values(variable):
            variable.attrs, variable.encoding = unpacked(variable, invalid_values(variable, name))
        if not _fits_chunks(variable.encoding, variable):
            variable.encoding = {k: v for k, v in variable.encoding.items() if k not in _BY_SHAPE}
    if reshaped and "unlimited_dims" in result.encoding:  # NetCDF3 wants such a dimension first.
        result.encoding = {k: v for k, v in result.encoding.items() if k != "unlimited_dims"}
