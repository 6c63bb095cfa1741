"""Gaps that no mechanism draws: folds that hide every cell once, and the caller's own cells."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap import _checks as checks
from xr_tsgap._messages import listing, unknown
from xr_tsgap.gaps import options
from xr_tsgap.gaps.containers import (
    Labelled,
    LabelledContainer,
    LabelledVariable,
    Reading,
    open_container,
)
from xr_tsgap.gaps.containers.trees import paths_of
from xr_tsgap.gaps.options import Length
from xr_tsgap.gaps.patterns.base import PATTERNS, Pattern
from xr_tsgap.gaps.rates import MOST_FOLDS
from xr_tsgap.gaps.result import Simulation
from xr_tsgap.gaps.scenario import Choices, Scenario
from xr_tsgap.gaps.simulation import run, set_up

_UNUSED_BY_FOLDS = ("placement", "spread", "edges", "block_density")


def folds[Data: Labelled](
    obj: Data,
    n_folds: int = 5,
    *,
    pattern: Literal["pointwise", "block", "empirical", "patch"] | Pattern = "pointwise",
    seed: checks.Seed = None,
    block_len: Length | tuple[Length, Length] | None = None,
    block_frac: float | tuple[float, float] | None = None,
    patch_size: Mapping[Any, Length] | None = None,
    patch_gain: float | None = None,
    like: Any = None,
    target: Any = None,
    where: Any = None,
    shared: Hashable | Sequence[Hashable] = None,
    time: Hashable | Sequence[Hashable] = None,
    feature: Hashable = None,
    sample: Hashable | Sequence[Hashable] = None,
    freq: Any = None,
    na_values: Any = None,
) -> Simulation[Data]:
    """Cross-validation for gap-fillers: each observed cell is hidden in exactly one fold.

    Every series is cut into gaps from a random phase, and neighbouring gaps go to different folds.
    Under "pointwise" the cells are dealt at random, as `simulate` would remove them.

    Parameters
    ----------
    obj
        A DataArray, Dataset, DataTree, Series or DataFrame.
    n_folds
        Two or more.
    pattern
        The shape of the gaps: "pointwise", "block", "empirical" or "patch".
    seed, block_len, block_frac, patch_size, patch_gain, like, target, where, shared
        As in `simulate`.
    time, feature, sample, freq, na_values
        As in `simulate`.

    Returns
    -------
    Simulation
        With a `fold` dimension. Its `stitch` joins the fills.

    Examples
    --------
    >>> da = xr.DataArray(np.arange(60.0), dims="time")
    >>> folds = da.tsgap.folds(3, pattern="block", block_len=5, seed=0)
    >>> bool((folds.injected.sum("fold") == 1).all())
    True
    """
    given = {"block_len": block_len, "block_frac": block_frac}
    given |= {"patch_size": patch_size, "patch_gain": patch_gain}  # type: ignore[dict-item]
    settings = {name: value for name, value in given.items() if value is not None}
    choices = Choices(target, None, where, shared, like, folds=n_folds)
    reading = Reading(time, feature, sample, freq, na_values)
    return run(*set_up_folds(obj, reading, pattern, choices, settings), seed)


def set_up_folds(
    obj: Labelled, reading: Reading, pattern: Any, choices: Choices, settings: Mapping[str, Any]
) -> tuple[LabelledContainer, Scenario[LabelledVariable]]:
    n_folds, kind = (
        checks.whole("n_folds", choices.folds, 2, MOST_FOLDS),
        options.kinds("mcar", pattern)[1],
    )
    if kind.cut is Pattern.cut:
        able = (name for name, other in PATTERNS.items() if other.cut is not Pattern.cut)
        raise ValueError(f"The pattern {kind.name!r} makes no folds. Choose from {listing(able)}.")
    if unused := [name for name in _UNUSED_BY_FOLDS if name in settings]:
        raise TypeError(f"Folds hide every cell, so they have no use for {listing(unused)}.")
    choices = choices._replace(folds=n_folds)
    return set_up(obj, reading, "mcar", 1 / n_folds, pattern, choices, settings)


def remove[Data: Labelled](
    obj: Data,
    cells: Any,
    *,
    target: Any = None,
    time: Hashable | Sequence[Hashable] = None,
    feature: Hashable = None,
    sample: Hashable | Sequence[Hashable] = None,
    freq: Any = None,
    na_values: Any = None,
) -> Simulation[Data]:
    """Remove cells of your own choice, to score and save them like simulated ones.

    Parameters
    ----------
    obj
        A DataArray, Dataset, DataTree, Series or DataFrame.
    cells
        Booleans that are True where a value is to go, with any of the data's dimensions; or their
        label. Cells that are missing already stay old gaps.
    target
        By default all measurements, or those that `cells` has if it has variables or columns.
    time, feature, sample, freq, na_values
        As in `simulate`.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> data = pd.Series([1.0, 5.0, np.nan, 7.0])
    >>> data.tsgap.remove(data > 4).injected.tolist()
    [False, True, False, True]
    """
    reading = Reading(time, feature, sample, freq, na_values)
    return run(*set_up_removal(obj, reading, cells, Choices(target)), 0)


def set_up_removal(
    obj: Labelled, reading: Reading, cells: Any, choices: Choices
) -> tuple[LabelledContainer, Scenario[LabelledVariable]]:
    target = choices.target
    if cells is None or isinstance(cells, list):
        cells = np.asarray(cells)
    if (
        target is None
        and type(cells) is type(obj)
        and not isinstance(obj, xr.DataArray | pd.Series)
    ):
        held = paths_of(cells) if isinstance(cells, xr.DataTree) else cells
        container = open_container(obj, reading)
        known = dict.fromkeys(container.names)
        for name in held:
            if name not in known:
                raise ValueError(unknown("name in cells:", name, known))
        usual = [variable.name for variable, _ in container.targets(None)]
        root = "/" if isinstance(cells, xr.DataTree) else ""
        if not all(name in held for name in usual):
            target = [f"/{name}" if root else name for name in usual if name in held] or list(held)
    return set_up(
        obj, reading, "mcar", 0.0, "pointwise", choices._replace(target=target, cells=cells), {}
    )
