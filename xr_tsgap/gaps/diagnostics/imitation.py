"""The gap lengths that the empirical pattern draws from."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import Container, Labelled, Variable, dtypes, open_container
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.lengths import given_lengths, pool_lengths, survey_lengths
from xr_tsgap.gaps.kernels.tiles import Summary


def listed_lengths(like: Any, names: list[Hashable]) -> np.ndarray | None:
    """The lengths in a list, or those of `names` in a gap table. None if `like` is data."""
    if isinstance(like, pd.DataFrame) and {"start", "end", "length"} <= set(like.columns):
        column = next((name for name in ("variable", "feature") if name in like.columns), None)
        if column and names and like[column].nunique() > 1:
            own = like[column].isin(names)
            like = like[own] if own.any() else _refuse(names, like[column].unique())
        return given_lengths(like["length"])
    if isinstance(like, pd.Series):
        numbered = like.index.dtype.kind in "iu"
        whole = like.dtype.kind in "iu" and not like.hasnans
        return given_lengths(like) if numbered and (whole or like.name == "length") else None
    return (
        None if isinstance(like, Labelled | Container) or np.ndim(like) > 1 else given_lengths(like)
    )


def lengths_for(
    variable: Variable,
    features: Cells,
    like: Any,
    time: Hashable = None,
    feature: Hashable = None,
    sample: Any = None,
) -> Summary:
    """The lengths for the chosen `features` of a variable, pooled."""
    if like is None:
        return _own_lengths(variable, features, dtypes.called(variable.name))
    names = variable.feature_names(features)
    if (lengths := listed_lengths(like, names)) is not None:
        return lengths
    models = _models(like, variable.name, names, time, feature, sample)
    found = [_own_lengths(model, own, "like") for model, own in models]
    if not variable.lazy:
        found = list(models[0][0].backend.compute(*found))
    return variable.backend.derive(pool_lengths, *found)


def _own_lengths(variable: Variable, features: Cells, called: str) -> Summary:
    variable.time.require_order()
    if not variable.raw.size:
        return given_lengths([])
    tiles = variable.gap_tiles(features)
    return survey_lengths(tiles, called)


def _refuse(names: list[Hashable], held: Any) -> Any:
    raise ValueError(
        f"like has no {listing(names)}, only {listing(held)}. Pass the one to imitate."
    )


def _models(
    like: Any, name: Hashable, names: list[Hashable], time: Hashable, feature: Hashable, sample: Any
) -> Sequence[tuple[Variable, Cells]]:
    """What stands for `names` in `like`, which is read with those of the options that fit it."""
    if isinstance(like, Container):
        return like.targets(None)
    if not isinstance(like, Labelled):
        raise TypeError("like has several dimensions but no labels; make it a DataArray.")
    is_table = isinstance(like, (pd.Series, pd.DataFrame))
    labels = (
        [*getattr(like, "columns", ()), *like.index.names]
        if is_table
        else [*like.dims, *like.coords]
    )
    keys = sample if isinstance(sample, (list, tuple)) else [sample]
    keys = [key for key in keys if is_table and key is not None and key in labels]
    feature = feature if not is_table and feature in labels else None
    container = open_container(like, time if time in labels else None, feature, keys or None)
    if not container.many:
        ((model, _),) = everything = container.targets(None)
        common = [one for one in model.feature_names(None) if one in names]
        return container.targets(common) if common and model.feature is not None else everything
    if common := [one for one in names if one in like] or [name] * (name in like):
        return container.targets(common)
    models = container.targets(None)
    return models if len(models) == 1 else _refuse(names or [name], (p.name for p, _ in models))
