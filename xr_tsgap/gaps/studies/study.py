"""A benchmark's inputs, and the work of one run."""

import hashlib
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xr_tsgap.gaps.containers import Labelled, LabelledVariable
from xr_tsgap.gaps.engine.backend import Cells
from xr_tsgap.gaps.evaluation import statistics
from xr_tsgap.gaps.evaluation.metrics.base import COUNTS
from xr_tsgap.gaps.evaluation.scoring import Rules, Scorer
from xr_tsgap.gaps.evaluation.tables import ScoreTable
from xr_tsgap.gaps.kernels.blanking import checksum
from xr_tsgap.gaps.studies.imputers import Gappy, Imputer, call_of
from xr_tsgap.gaps.studies.scenarios import Drawer, Gaps, Setting


class Key(NamedTuple):
    scenario: Hashable
    repeat: int
    imputer: Hashable


class Record(NamedTuple):
    """What one imputer made of one draw."""

    tables: list[ScoreTable]
    """The scores; then, if they are grouped, the same without the groups."""
    statistics: dict[Hashable, np.ndarray]
    seconds: float
    error: str | None
    gaps: str
    """A digest of the cells that were removed."""
    recipe: dict[str, Any]


@dataclass
class Study:
    obj: Labelled
    imputers: dict[Hashable, Imputer]
    settings: dict[Hashable, Setting]
    seed: int
    scoring: dict[str, Any]
    """The arguments of `Rules`."""
    statistics: statistics.Statistics
    truths: dict[Hashable, xr.DataArray] = field(default_factory=dict)
    _drawers: dict[Hashable, Drawer] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_drawers": {}}

    def draw(self, scenario: Hashable, repeat: int) -> Gaps:
        """Only the latest scenario stays prepared, since each may hold copies of the data."""
        drawer = self._drawers.get(scenario) or Drawer(
            self.obj, scenario, self.settings[scenario], self.seed
        )
        self._drawers = {scenario: drawer}
        return drawer.draw(repeat)

    def scorers(self, gaps: Gaps) -> list[Scorer]:
        rules = [Rules(gaps.container, **self.scoring)]
        if rules[0].by:
            ungrouped = {name: value for name, value in self.scoring.items() if name != "by"}
            rules.append(Rules(gaps.container, **ungrouped))
        return [Scorer(gaps.cells, own) for own in rules]

    def run(
        self, scenario: Hashable, repeat: int, names: Sequence[Hashable], gaps: Gaps | None = None
    ) -> Iterator[tuple[Key, Record]]:
        gaps = gaps or self.draw(scenario, repeat)
        scorers, digest = self.scorers(gaps), digest_of(gaps.cells)
        gappy = Gappy(scorers[0])
        for name in names:
            call = call_of(self.imputers[name], gappy)
            try:
                start = time.perf_counter()
                result = call.run()
                seconds = time.perf_counter() - start
                members = call.members(result)
                tables = [_in_memory(scorer, members) for scorer in scorers]
                found, failure = self._statistics(scorers[0], members)
                record = Record(tables, found, seconds, failure, digest, gaps.recipe)
            except Exception as error:
                record = self._failure(scorers, error)._replace(gaps=digest, recipe=gaps.recipe)
            yield Key(scenario, repeat, name), record

    def _statistics(
        self, scorer: Scorer, members: list[list[Cells]]
    ) -> tuple[dict[Hashable, np.ndarray], str | None]:
        """One that raises costs neither the scores nor the other statistics."""
        found, failure = {}, None
        for name, function in self.statistics.items():
            truth = self.truths[name]
            try:
                found[name] = statistics.error_of(name, function, truth, scorer, members)
            except Exception as error:
                found[name] = np.full(truth.shape, np.nan)
                failure = f"{type(error).__name__} in the statistic {name!r}: {error}"
        return found, failure

    def _failure(self, scorers: list[Scorer], error: Exception) -> Record:
        """It keeps the counts, which tell it from a repeat without cells."""
        tables = [_in_memory(one, [[own.seen] for own in one.scorers]) for one in scorers]
        for table in tables:
            table.values[len(COUNTS) :] = np.nan
        unknown = {name: np.full(truth.shape, np.nan) for name, truth in self.truths.items()}
        return Record(tables, unknown, np.nan, f"{type(error).__name__}: {error}", "", {})


def _in_memory(scorer: Scorer, members: list[list[Cells]]) -> ScoreTable:
    table = scorer.table(scorer.tallies(members))
    return table._replace(values=np.array(table.values))


def digest_of(cells: Sequence[tuple[LabelledVariable, Cells]]) -> str:
    """Lazy cells are known by the values under them, which can be summed chunk by chunk."""
    digest = hashlib.blake2b(digest_size=12)
    for variable, own in cells:
        if variable.lazy:
            (total,) = variable.backend.compute(
                variable.backend.reduce(checksum, sum, variable.values, own)
            )
            digest.update(str(total % 2**64).encode())
        else:
            digest.update(np.packbits(own.ravel("K")).data)
    return digest.hexdigest()
