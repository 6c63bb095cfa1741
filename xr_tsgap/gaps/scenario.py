"""A checked request for gaps in one container, and its drawing."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np

from xr_tsgap._threads import same_threads, thread_count, thread_map, threads_for
from xr_tsgap.gaps.containers import Container
from xr_tsgap.gaps.containers.runs import Runs, Stack
from xr_tsgap.gaps.containers.variables import Blanked, Variable
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.engine.balancing import balanced
from xr_tsgap.gaps.engine.draw import probability, where_eligible
from xr_tsgap.gaps.engine.portions import OwnRate, joined, of_feature
from xr_tsgap.gaps.engine.request import Outcome, Request, Run, fulfil
from xr_tsgap.gaps.engine.survey import Survey, Target, survey
from xr_tsgap.gaps.kernels.streams import STREAMS_VERSION
from xr_tsgap.gaps.kernels.tiles import add_up
from xr_tsgap.gaps.patterns.base import Pattern
from xr_tsgap.gaps.patterns.mechanisms import Mechanism


class Choices(NamedTuple):
    """The arguments that say which cells may go, and with what."""

    target: Any = None
    driver: Any = None
    where: Any = None
    shared: Any = None
    like: Any = None
    repeats: Any = None
    streams_version: Any = STREAMS_VERSION
    folds: int | None = None
    cells: Any = None
    """The caller's own cells, which go in place of drawn ones."""


class Removal(NamedTuple):
    """What was done to one variable. The arrays have the runs' axes in front."""

    outcome: Outcome
    gappy: Any
    mask: Any
    injected: Any
    checksums: list[int | None]
    """For each run in memory, of the values that it removed."""


@dataclass
class Scenario[Held: Variable]:
    container: Container[Held]
    mechanism: Mechanism
    pattern: Pattern
    choices: Choices
    rates: list[Any]
    runs: Runs
    together: bool
    """The outages hit all features at once."""
    drivers: list[Hashable]
    """The labels among the drivers."""
    targets: dict[Held, Target] = field(default_factory=dict)
    patterns: dict[Held, Pattern] = field(default_factory=dict)
    """The pattern with its durations measured on each variable's own time axis."""
    parts: dict[Held, list[OwnRate]] = field(default_factory=dict)
    recorded: dict[str, Any] = field(default_factory=dict)
    """Options that a recipe must hold as they were given or fitted, not as the pattern has them."""

    def draw(self, seed: int) -> dict[Held, Removal]:
        """Every run of every target."""
        if not self.runs:
            self.container.expect_results(list(self.targets))
        return self._for_each(seed, self.blank)

    def outcomes(self, seed: int) -> dict[Held, Outcome]:
        """The same without the gappy copies."""
        return self._for_each(seed, lambda _, outcome: outcome)

    def _for_each[Result](
        self, seed: int, finish: Callable[[Held, Outcome], Result]
    ) -> dict[Held, Result]:
        if self.choices.cells is not None:
            return {
                one: finish(one, self._imposed(one, [self._given(one)])) for one in self.targets
            }
        by_group: dict[Any, list[Held]] = {}
        as_one = (self.together or self.pattern.joins_targets) and not self.parts
        for variable in self.targets:
            by_group.setdefault(variable.time if as_one else variable, []).append(variable)
        groups = list(by_group.values())

        def draw_batch(batch: Sequence[list[Held]]) -> list[tuple[Held, Result]]:
            done: list[tuple[Held, Result]] = []
            for group in batch:
                drawn = self._in_parts(group[0], seed) if self.parts else self._whole(group, seed)
                done += zip(group, map(finish, group, drawn, strict=True), strict=True)
            return done

        threads = _threads_for_groups(groups)
        # Neighbours share the pages of their results, which two threads would both have to clear.
        batches = list(batched(groups, max(len(groups) // (4 * threads), 1), strict=False))
        in_passes = threads == 1 and threads_for(groups[0][0].raw.size) > 1
        with same_threads() if in_passes else nullcontext():
            done = dict(chain.from_iterable(thread_map(draw_batch, batches, threads)))
        for target in self.targets.values():
            if target.drivers:
                target.drivers.of_complete.clear()
        return {variable: done[variable] for variable in self.targets}

    def _request(self, group: list[Held], targets: list[Target], rate: float, seed: int) -> Request:
        runs = [
            Run(labels, labels.get("missing_rate", rate), labels.get("repeat", 0))
            for labels in self.runs.each()
        ]
        stream = self.container.stream(group[0])
        if self.together or self.pattern.joins_targets:
            stream = self.container.common_stream(group[0])
        pattern, version = self.patterns[group[0]], self.choices.streams_version
        return Request(
            targets, self.mechanism, pattern, runs, seed, version, stream, self.choices.folds
        )

    def _whole(self, group: list[Held], seed: int) -> list[Outcome]:
        return fulfil(
            self._request(group, [self.targets[one] for one in group], self.rates[0], seed)
        )

    def _in_parts(self, variable: Held, seed: int) -> list[Outcome]:
        outcomes, whole = [], self.targets[variable]
        for place, rate, stream in self.parts[variable]:
            request = self._request(
                [variable], [of_feature(whole, place, self.pattern)], rate, seed
            )
            if self.pattern.joins_targets:  # Version 1 keys are alike for all, as shifts must be.
                outcomes += fulfil(request._replace(streams_version=1))
            else:
                outcomes += fulfil(request._replace(stream=(*request.stream, *stream)))
        counts, injected = zip(*outcomes, strict=True)
        places = [part.place for part in self.parts[variable]]
        by_run = [
            joined(whole, dict(zip(places, own, strict=True)), np.bool_)
            for own in zip(*injected, strict=True)
        ]
        return [Outcome(variable.backend.derive(_total, *counts), by_run)]

    def _given(self, variable: Held) -> Cells:
        cells, target = variable.booleans(self.choices.cells, "cells"), self.targets[variable]
        return target.backend.elementwise(
            where_eligible, np.bool_, cells, target.values, target.allowed
        )

    def blank(self, variable: Held, outcome: Outcome) -> Removal:
        def blank_run(cells: Cells, into: Any) -> Blanked:
            done = variable.blank(cells, into)
            if not checksums and done.fingerprint is not None and done.fingerprint.has_code:
                variable.check_codes()
            checksums.append(done.fingerprint and done.fingerprint.checksum)
            return done

        checksums: list[int | None] = []
        if not self.runs:
            return Removal(outcome, *blank_run(outcome.injected[0], None)[:3], checksums)
        stacks = [Stack(self.runs) for _ in range(3)]
        into = stacks[0].empty, stacks[1].empty
        for cells in outcome.injected:
            for stack, array in zip(stacks, blank_run(cells, into), strict=False):
                stack.add(array)
        gappy, mask, injected = (stack.whole() for stack in stacks)
        return Removal(outcome, gappy, mask, injected, checksums)

    def impose(self, cells: Mapping[Held, Sequence[Cells]]) -> dict[Held, Removal]:
        """Remove the given cells in each run, in place of drawn ones."""
        return {one: self.blank(one, self._imposed(one, cells[one])) for one in self.targets}

    def _imposed(self, variable: Held, cells: Sequence[Cells]) -> Outcome:
        counts = np.zeros(1, int)
        if variable.raw.size:
            counts = survey(self.targets[variable], Mechanism(), self.pattern).counts
        return Outcome(counts, [variable.backend.array(own) for own in cells])

    def probabilities(self, variable: Held, drawn: Outcome) -> list[Any]:
        """For each rate, the mechanism's probability for each cell, as it was for `drawn`."""
        if not variable.raw.size:
            return [np.zeros(variable.raw.shape)] * len(self.rates)

        whole, parts = self.targets[variable], self.parts.get(variable, ())
        targets = [of_feature(whole, part.place, self.pattern) for part in parts] or [whole]
        surveys = [survey(target, self.mechanism, self.pattern) for target in targets]
        if not variable.lazy and not np.array_equal(
            add_up([one.counts for one in surveys]), drawn.counts
        ):
            raise ValueError(
                "The input or its driver was changed in place after the simulation, so its "
                "probabilities are lost. Change a copy, or make the change before you simulate."
            )

        def at(found: Survey, rate: float) -> Any:
            found = balanced(found, rate, self.choices.streams_version)
            return found.target.backend.array(probability(found, rate))

        if parts:
            pairs = zip(surveys, parts, strict=True)
            return [joined(whole, {own.place: at(found, own.rate) for found, own in pairs}, float)]
        return [at(surveys[0], rate) for rate in self.rates]


def _total(*counts: np.ndarray) -> np.ndarray:
    return add_up(list(counts))


def _threads_for_groups(groups: Sequence[Sequence[Variable]]) -> int:
    """Give each thread whole variables if that keeps all threads busy."""
    first = groups[0][0]
    if first.lazy or len(groups) == 1 or len(groups) < min(2 * thread_count(), first.n_series + 1):
        return 1
    n_cells = sum(group[0].raw.size for group in groups)
    # Small variables are mostly Python, for which threads would only queue.
    return threads_for(n_cells) if n_cells > 30_000 * len(groups) else 1
