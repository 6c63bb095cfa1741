"""The groups in which cells are scored."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap import _limits as limits
from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import LabelledVariable
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.evaluation.cells import picked
from xr_tsgap.gaps.evaluation.tables import FEWER_GROUPS, check_room
from xr_tsgap.gaps.kernels import gap_finding
from xr_tsgap.gaps.kernels.tiles import join


class Grouping(NamedTuple):
    name: Hashable
    codes: Cells
    """Each cell's place in `labels`, or -1 to leave it out."""
    labels: pd.Index
    holds_labels: bool = False
    """`codes` holds the sorted labels themselves, in place of their places."""


def is_key(key: Any, label: Hashable) -> bool:
    return isinstance(key, Hashable) and key == label


def groupings_of(
    variable: LabelledVariable, injected: Cells, wanted: Sequence[Any], taken: Sequence[str]
) -> list[Grouping]:
    """The feature dimension, then each grouping asked for. None may have a name in `taken`."""
    keys = [key for key in wanted if not is_key(key, variable.feature)]
    keys = keys if variable.feature is None else [variable.feature, *keys]
    groups = [
        _by_gap_length(variable, injected)
        if is_key(key, "gap_length")
        else Grouping(*variable.grouping(key))
        for key in keys
    ]
    # xarray would read a tuple as several dimensions.
    groups = [
        g._replace(name="_".join(map(str, g.name))) if isinstance(g.name, tuple) else g
        for g in groups
    ]
    names = [group.name for group in groups]
    if len({*names, *taken}) < len(names) + len(set(taken)):
        raise ValueError(
            f"The groupings {listing(names)} repeat a name or use a score's. Rename one."
        )
    count = math.prod(len(group.labels) for group in groups)
    limits.check_at_most("groups", count, limits.MOST_GROUPS, FEWER_GROUPS)
    check_room(len(taken) * count)
    return groups


def at_injected(variable: LabelledVariable, injected: Cells, *arrays: Any) -> tuple[Any, ...]:
    """The values of `arrays` at the injected cells, computed."""
    return variable.backend.compute(variable.backend.reduce(picked, join, injected, *arrays))[0]


def gap_length_by_cell(variable: LabelledVariable, injected: Cells) -> Cells:
    """The length of the gap that a filler sees: old gaps and absent timestamps count."""
    backend = variable.backend
    variable.time.require_order()
    tiles = variable.gap_tiles(backend.elementwise(np.logical_not, np.bool_, injected))
    return backend.to_cells(tiles, gap_finding.length_by_cell, np.int32, variable.time.margins)


def _by_gap_length(variable: LabelledVariable, injected: Cells) -> Grouping:
    lengths, slots = gap_length_by_cell(variable, injected), variable.time.slots
    longest = (
        variable.raw.shape[-1] if slots is None else int(slots[-1] + variable.time.n_absent.max())
    )
    if variable.lazy and longest <= 100 * variable.raw.shape[-1]:
        labels = np.arange(1, longest + 1)  # Which of them occur is not known yet.
    else:
        labels = np.sort(pd.unique(at_injected(variable, injected, lengths)[0])).astype(np.int64)
    return Grouping("gap_length", lengths, pd.Index(labels), holds_labels=True)
