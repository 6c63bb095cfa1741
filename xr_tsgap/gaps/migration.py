"""Recipes of earlier formats, as the arguments that give the same mask today."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps import options
from xr_tsgap.gaps.containers import Labelled, Reading, open_container
from xr_tsgap.gaps.diagnostics.imitation import Example
from xr_tsgap.gaps.diagnostics.likes import is_gap_table, is_list_of_lengths, open_like

_DEFAULTS_OF_FORMAT_1 = {
    "edges": "inside",
    "spread": "even",
    "scale_drivers": False,
    "overrun": "kept",
}


def from_format_1(obj: Labelled, arguments: dict[str, Any]) -> dict[str, Any]:
    """Write out what release 0.1 did without being asked."""
    kinds = options.kinds(arguments["mechanism"], arguments["pattern"])
    taken = [name for kind in kinds for name in options.options_of(kind)]
    arguments = {k: v for k, v in _DEFAULTS_OF_FORMAT_1.items() if k in taken} | arguments
    stated = arguments.get("feature")
    arguments["feature"] = _feature_of(obj, stated) if stated is None else stated
    if isinstance(obj, pd.DataFrame) and obj.index.nlevels == 1:
        arguments.setdefault("sample", [])  # No column was looked at for the keys of series.
    if isinstance(arguments.get("driver"), Labelled) and isinstance(obj, xr.Dataset | pd.DataFrame):
        arguments.setdefault("target", "all")  # Only a label spared the driver.
    like = arguments.get("like")
    if kinds[1].imitates and (like is None or not is_list_of_lengths(like)):
        arguments["like"] = _pooled_lengths(obj, arguments, stated)
    return arguments


def _feature_of(obj: Labelled, stated: Hashable) -> Hashable:
    """Tables had no features, and of dimensions only two names were known."""
    dims = () if isinstance(obj, (pd.Series, pd.DataFrame)) else obj.dims
    return next((name for name in (stated, "feature", "variable") if name in dims), False)


def _pooled_lengths(obj: Labelled, arguments: dict[str, Any], stated: Hashable) -> Any:
    """The features of a variable were pooled, and steps were not converted."""
    like, driver = arguments.get("like"), arguments.get("driver")
    container = open_container(obj, Reading(*map(arguments.get, Reading._fields)))
    if like is not None and is_gap_table(like):
        column = [name for name in ("variable", "feature") if name in like.columns][:1]
        like = like[[*column, "start", "end", "length"]]
    elif isinstance(like, Labelled):
        like = open_like(like, container.reading._replace(feature=_feature_of(like, stated)))
    named = [] if driver is None or isinstance(driver, Labelled | np.ndarray) else driver
    drivers = [one for one in container.listed(named) if isinstance(one, Hashable)]
    example, pooled = Example(like, container), {}
    for variable, features in container.targets(arguments.get("target"), drivers):
        (found,) = variable.backend.compute(example.as_found(variable, features, partly=True))
        distinct = {id(lengths): lengths for lengths in found}
        pooled[variable.name] = np.concatenate(list(distinct.values())).astype(int).tolist()
    return pooled if container.many else pooled.popitem()[1]
