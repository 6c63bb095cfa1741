"""Recipes of earlier formats, as the arguments that give the same mask today."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps import options
from xr_tsgap.gaps.containers import Labelled, Reading, open_container
from xr_tsgap.gaps.containers.dimensions import usual_feature
from xr_tsgap.gaps.diagnostics.imitation import Example
from xr_tsgap.gaps.diagnostics.likes import is_gap_table, is_list_of_lengths

_DEFAULTS_OF_FORMAT_1 = {"edges": "inside", "spread": "even", "scale_drivers": False}
_FEATURES_OF_FORMAT_1 = {"feature", "variable"}


def from_format_1(obj: Labelled, arguments: dict[str, Any]) -> dict[str, Any]:
    """Write out what release 0.1 did without being asked."""
    kinds = options.kinds(arguments["mechanism"], arguments["pattern"])
    taken = [name for kind in kinds for name in options.options_of(kind)]
    arguments = {k: v for k, v in _DEFAULTS_OF_FORMAT_1.items() if k in taken} | arguments
    dims = () if isinstance(obj, (pd.Series, pd.DataFrame)) else obj.dims
    if not _FEATURES_OF_FORMAT_1 & ({*dims} - {arguments.get("time")}):
        arguments.setdefault("feature", False)
    like = arguments.get("like")
    if kinds[1].imitates and (like is None or not is_list_of_lengths(like)):
        arguments["like"] = _pooled_lengths(obj, arguments)
    return arguments


def _pooled_lengths(obj: Labelled, arguments: dict[str, Any]) -> Any:
    """The features of a variable were pooled, and steps were not converted."""
    like, driver = arguments.get("like"), arguments.get("driver")
    if like is not None and is_gap_table(like):
        column = [name for name in ("variable", "feature") if name in like.columns][:1]
        like = like[[*column, "start", "end", "length"]]
    elif isinstance(like, (xr.DataArray, xr.Dataset)):
        kept = {*_FEATURES_OF_FORMAT_1, arguments.get("feature"), arguments.get("time")}
        like = like.rename(
            {d: f"{d} of samples" for d in {*like.dims} - kept if usual_feature([d])}
        )
    container = open_container(obj, Reading(*map(arguments.get, Reading._fields)))
    named = [] if driver is None or isinstance(driver, Labelled | np.ndarray) else driver
    drivers = [one for one in container.listed(named) if isinstance(one, Hashable)]
    example, pooled = Example(like, container), {}
    for variable, features in container.targets(arguments.get("target"), drivers):
        (found,) = variable.backend.compute(example.as_found(variable, features, partly=True))
        distinct = {id(lengths): lengths for lengths in found}
        pooled[variable.name] = np.concatenate(list(distinct.values())).astype(int).tolist()
    return pooled if container.many else pooled.popitem()[1]
