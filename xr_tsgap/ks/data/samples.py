"""Responses as a likelihood takes them, with what their sampling means for standard errors."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from scipy import sparse

from xr_tsgap.ks.core.patterns import Patterns, aggregate_with_places, has_answer
from xr_tsgap.ks.data.documents import Document
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix


class Design(NamedTuple):
    """A sample with weights or clusters. Its weights have a mean of one."""

    squares: np.ndarray
    """For each pattern, the sum of its people's squared weights."""
    rows: np.ndarray | None = None
    """With clusters: cluster `clusters[i]` holds the weight `amounts[i]` of pattern `rows[i]`."""
    clusters: np.ndarray | None = None
    amounts: np.ndarray | None = None

    def people(self, weights: np.ndarray) -> np.ndarray:
        """Kish's effective number of people behind each pattern, which has these `weights`."""
        return weights**2 / self.squares.clip(1e-300)

    def to_document(self) -> Document:
        return {name: part.tolist() for name, part in self._asdict().items() if part is not None}

    @classmethod
    def from_document(cls, saved: Document) -> Design:
        return cls(**{name: np.array(part) for name, part in saved.items()})


class Sample(NamedTuple):
    patterns: Patterns
    design: Design | None
    n_effective: float
    """The number of plain people who would tell as much, leaving clusters aside."""

    def at_effective_size(self) -> Sample:
        """With each group weighing as much as the plain people who would tell as much of it.

        An oversampled group has small weights, but its own prior is known no less well for that.
        """
        _, weights, groups = self.patterns
        told = weights * self.patterns.is_informative()
        if self.design is None:
            scaled = weights * (self.n_effective / told.sum())
            return self._replace(patterns=self.patterns._replace(weights=scaled))
        groups = np.zeros(len(weights), int) if groups is None else groups
        squares, rows, _, amounts = self.design
        factors = (np.bincount(groups, told) / np.bincount(groups, squares))[groups]
        amounts = None if rows is None else amounts * factors[rows]
        design = self.design._replace(squares=squares * factors**2, amounts=amounts)
        return Sample(
            self.patterns._replace(weights=weights * factors), design, float(told @ factors)
        )

    def people_in(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For informative patterns, their effective number of people and their squared weights."""
        weights = self.patterns.weights[rows]
        design = Design(weights if self.design is None else self.design.squares[rows])
        return np.maximum(design.people(weights), 1).round().astype(np.int64), design.squares

    def without_groups(self) -> Sample:
        patterns, places = aggregate_with_places(*self.patterns[:2])
        if (design := self.design) is not None:
            rows = None if design.rows is None else places[design.rows]
            design = design._replace(squares=np.bincount(places, design.squares), rows=rows)
        return Sample(patterns, design, self.n_effective)

    def by_cluster(self) -> Any:
        """The weights as a sparse table of cluster by pattern, or None without clusters."""
        if self.design is None or self.design.clusters is None:
            return None
        _, rows, clusters, amounts = self.design
        shape = self.design.clusters.max() + 1, len(self.patterns.weights)
        return sparse.csc_array((amounts, (clusters, rows)), shape)

    def clusters_by_group(self) -> np.ndarray:
        """How many clusters each group has people in; empty without both."""
        if self.design is None or self.design.clusters is None or self.patterns.groups is None:
            return np.arange(0)
        size = len(self.design.clusters)
        return np.bincount(
            np.unique(self.patterns.groups[self.design.rows] * size + self.design.clusters) // size
        )

    def design_effect_of(self, values: np.ndarray) -> float:
        """By how much the design raises the variance of the mean of these values by pattern."""
        weights = self.patterns.weights * self.patterns.is_informative()
        centred = values - weights @ values / weights.sum()
        plain = weights @ centred**2
        if self.design is None or plain <= 0:
            return 1.0
        if (held := self.by_cluster()) is None:
            return float(self.design.squares @ centred**2 / plain)
        totals = held @ centred
        return float(totals @ totals * len(totals) / (len(totals) - 1) / plain)


def sample_of(
    responses: IncompleteResponseMatrix, answers: Any, groups: np.ndarray | None = None
) -> Sample:
    counts, (weights, clusters, _) = responses.counts, responses.people
    if weights is None and clusters is None:
        patterns, _ = aggregate_with_places(answers, counts, groups)
        n_people = patterns.informative().weights.sum()
        if not responses.has_whole_counts:
            # Shares that add up to one stand for a person a row at least.
            n_people = max(n_people, np.count_nonzero(counts))
        return Sample(patterns, None, float(n_people))

    weights = np.ones(len(counts)) if weights is None else weights / weights.max(initial=1e-300)
    people = counts * (weights > 0) * has_answer(answers)
    weights = weights * people.sum() / max(people @ weights, 1e-300)
    amounts = counts * weights
    patterns, places = aggregate_with_places(answers, amounts, groups)
    used = np.flatnonzero(people)
    design = Design(np.bincount(places[used], (amounts * weights)[used], len(patterns.weights)))
    if clusters is not None:
        numbers, labels = pd.factorize(clusters[used])
        if len(labels) < 2:
            raise ValueError(
                "Everyone is in one cluster. Give two or more, or leave clusters= out."
            )
        order = places[used].argsort(kind="stable")
        used, numbers = used[order], numbers[order]
        design = Design(design.squares, places[used], numbers, amounts[used])
    return Sample(patterns, design, float(people.sum() ** 2 / max(design.squares.sum(), 1e-300)))
