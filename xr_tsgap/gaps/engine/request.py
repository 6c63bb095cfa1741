"""The way into the engine: a request for some runs, and what they removed."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.balancing import balanced
from xr_tsgap.gaps.engine.draw import draw, mean_chance
from xr_tsgap.gaps.engine.folds import draw_folds
from xr_tsgap.gaps.engine.joining import draw_joined
from xr_tsgap.gaps.engine.sharing import draw_shared
from xr_tsgap.gaps.engine.survey import Target, survey
from xr_tsgap.gaps.kernels.streams import Stream, make_key
from xr_tsgap.gaps.kernels.tiles import Summary
from xr_tsgap.gaps.patterns.base import Pattern
from xr_tsgap.gaps.patterns.mechanisms import Mechanism


class Run(NamedTuple):
    """One draw, with its place in the dimensions that an experiment adds."""

    labels: Mapping[str, Hashable]
    rate: float
    repeat: int = 0


class Request(NamedTuple):
    """One variable, or several that are drawn together."""

    targets: Sequence[Target]
    mechanism: Mechanism
    pattern: Pattern
    runs: Sequence[Run]
    seed: int
    streams_version: int
    stream: tuple[str, ...]
    """Whatever tells these random numbers from those of other variables."""
    folds: int | None = None
    """The runs are so many folds, and not independent."""


class Outcome(NamedTuple):
    """What a request did to one target."""

    counts: Summary
    """The histogram of the eligible cells."""
    injected: list[Cells]
    """For each run, True where a cell was removed."""


def fulfil(request: Request) -> list[Outcome]:
    """Survey the targets once, and draw every run."""
    targets, pattern = request.targets, request.pattern
    if any(0 in target.values.shape for target in targets):
        return [
            Outcome(np.zeros(1, int), [np.zeros(target.values.shape, bool)] * len(request.runs))
            for target in targets
        ]
    surveys = [survey(target, request.mechanism, pattern) for target in targets]
    by_run: list[list[Any]] = []
    at_rate, balanced_for = surveys, None
    for run in request.runs:
        key = make_key(request.seed, *request.stream, *([run.repeat] if run.repeat else []))
        stream = Stream(key, request.streams_version)
        if request.folds is not None:
            by_run = draw_folds(surveys, pattern, request.folds, stream)
            break
        if run.rate != balanced_for and pattern.follows_mechanism:
            balanced_for, mean = run.rate, mean_chance(pattern, run.rate)
            at_rate = [balanced(found, mean, request.streams_version) for found in surveys]
        if targets[0].groups is not None:
            by_run.append(draw_shared(at_rate, pattern, run.rate, stream))
        elif len(surveys) > 1:
            by_run.append(draw_joined(at_rate, pattern, run.rate, stream))
        else:
            by_run.append([draw(at_rate[0], pattern, run.rate, stream)])
    return [
        Outcome(found.counts, [found.target.backend.array(cells) for cells in own])
        for found, own in zip(surveys, zip(*by_run, strict=True), strict=True)
    ]
