"""Several Datasets and some notes in one NetCDF file, with labels of any type."""

import json
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._files import FilePath, replacing
from xr_tsgap._labels import read_label, write_label
from xr_tsgap.gaps.containers.base import plain

FORMAT_VERSION = 1
_VERSION, _CONTENTS = "tsgap_comparison_version", "tsgap_contents"


def write(path: FilePath, parts: Mapping[str, xr.Dataset], notes: Any) -> None:
    """The first part keeps its names, so that any reader of NetCDF finds it."""
    variables: dict[str, xr.Variable] = {}
    listed: dict[str, list[Any]] = {}
    for number, (part, dataset) in enumerate(parts.items()):
        every = dict.fromkeys([*dataset.dims, *dataset.variables])
        names = {
            name: _stored_name(name, place, part if number else None)
            for place, name in enumerate(every)
        }
        for name, variable in dataset.variables.items():
            entry = {"name": write_label(name), "stored": names[name], "dtype": str(variable.dtype)}
            entry |= {
                "dims": [write_label(dim) for dim in variable.dims],
                "is_coordinate": name in dataset.coords,
            }
            values = variable.values
            if variable.dtype.kind not in "biufmM" or not isinstance(variable.dtype, np.dtype):
                labels = dataset[name].to_index() if variable.ndim == 1 else values.ravel()
                entry["labels"] = [write_label(label) for label in labels]
                values = np.array([str(label) for label in labels], object).reshape(variable.shape)
            variables[names[name]] = xr.Variable(
                [names[dim] for dim in variable.dims], values, variable.attrs
            )
            listed.setdefault(part, []).append(entry)
    attrs = {_VERSION: FORMAT_VERSION, _CONTENTS: json.dumps({"parts": listed, "notes": notes})}
    with replacing(path) as draft:
        xr.Dataset(variables, attrs=attrs).to_netcdf(draft)


def _stored_name(name: Hashable, place: int, part: str | None) -> str:
    own = (
        str(name)
        if isinstance(name, str) and name.isascii() and name.isidentifier()
        else f"name_{place}"
    )
    return own if part is None else f"{part}_{own}"


def read(path: FilePath) -> tuple[dict[str, xr.Dataset], Any]:
    stored = xr.load_dataset(path, decode_timedelta=True)
    if _CONTENTS not in stored.attrs:
        raise ValueError(f"{path} is not a comparison that xr-tsgap saved.")
    if (version := stored.attrs[_VERSION]) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade "
            "xr-tsgap."
        )
    contents, parts = json.loads(stored.attrs[_CONTENTS]), {}
    for part, entries in contents["parts"].items():
        found: tuple[dict[Hashable, Any], ...] = {}, {}
        for entry in entries:
            variable = stored.variables[entry["stored"]]
            if "labels" in entry:
                labels = [read_label(label) for label in entry["labels"]]
                values = plain(pd.Index(labels, tupleize_cols=False))
            else:
                values = variable.values.astype(entry["dtype"])
            dims = [read_label(dim) for dim in entry["dims"]]
            found[entry["is_coordinate"]][read_label(entry["name"])] = dims, values, variable.attrs
        parts[part] = xr.Dataset(*found)
    return parts, contents["notes"]
