"""Several variables drawn as one, so that a rate holds over them together."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import Any

import numpy as np

from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.draw import drawn_tiles
from xr_tsgap.gaps.engine.survey import Survey
from xr_tsgap.gaps.kernels.streams import Stream
from xr_tsgap.gaps.kernels.tiles import Summary, Tile, Tiles, add_up
from xr_tsgap.gaps.patterns.base import Pattern


@dataclass
class JoinedTiles:
    parts: list[Tiles]

    def map(self, function: Callable[..., Tile], *summaries: Summary) -> JoinedTiles:
        return JoinedTiles([part.map(function, *summaries) for part in self.parts])

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[list[Any]], Any], *summaries: Summary
    ) -> Summary:
        found = (part.reduce(function, merge, *summaries) for part in self.parts)
        return self.derive(partial(_merged, merge), *found)

    def histogram(self) -> Summary:
        return self.derive(partial(_merged, add_up), *(part.histogram() for part in self.parts))

    def derive(self, function: Callable[..., Any], *summaries: Summary) -> Summary:
        return self.parts[0].derive(function, *summaries)


def _merged(merge: Callable[[list[Any]], Any], *parts: Any) -> Any:
    return merge(list(parts))


def _renumbered(by: int, tile: Tile) -> Tile:
    return tile._replace(ids=tile.ids + by) if by else tile


def draw_joined(
    members: Sequence[Survey], pattern: Pattern, rate: float, stream: Stream
) -> list[Cells]:
    """True where a cell is removed, for each variable."""
    targets = [found.target for found in members]
    firsts = [0, *accumulate(math.prod(target.backend.series_shape) for target in targets)]
    tiles = JoinedTiles(
        [one.tiles.map(partial(_renumbered, by)) for one, by in zip(members, firsts, strict=False)]
    )
    example = tiles.derive(pattern.example_for_groups, *(target.example for target in targets))
    whole = replace(
        members[0],
        target=replace(targets[0], example=example),
        tiles=tiles,
        tables={},
        counts=tiles.derive(partial(_merged, add_up), *(found.counts for found in members)),
        n_cells=sum(found.n_cells for found in members),
    )
    done = drawn_tiles(whole, pattern, rate, stream)
    assert isinstance(done, JoinedTiles)
    return [
        target.backend.to_cells(part.map(partial(_renumbered, -by)), attrgetter("taken"), np.bool_)
        for target, part, by in zip(targets, done.parts, firsts, strict=False)
    ]
