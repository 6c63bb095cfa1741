"""People dealt to folds, and the loss with which each fold is predicted from the others."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap.ks.data.responses import IncompleteResponseMatrix
from xr_tsgap.ks.data.treatments import n_explained


class Losses(NamedTuple):
    """Minus the log probabilities of the held-out rows, fold after fold."""

    rows: np.ndarray
    n_cells: float
    mean: float
    """For each cell."""


class Folds:
    """A row of several people is split among the folds, and a cluster is kept whole."""

    def __init__(
        self,
        responses: IncompleteResponseMatrix,
        n: int,
        rng: np.random.Generator,
        n_used: int | None = None,
    ) -> None:
        counts, (weights, clusters, groups) = responses.counts, responses.people
        if (counts % 1).any():
            raise ValueError(
                "Folds take counts for numbers of people, and these are not whole numbers. If they "
                "are sampling weights, pass them as weights=."
            )
        self.responses = responses
        self.clusters = (
            None if clusters is None else pd.factorize(clusters, use_na_sentinel=False)[0]
        )
        sizes = (
            counts.astype(np.int64)
            if self.clusters is None
            else np.ones(self.clusters.max() + 1, int)
        )
        if sizes.sum() < n:
            raise ValueError(f"{sizes.sum()} people or clusters cannot fill {n} folds; use fewer.")
        # Shuffled rows take their turns around the folds, so that those come out even.
        order, first = rng.permutation(len(sizes)), np.empty(len(sizes), np.int64)
        if groups is not None:  # Group after group, so that each spreads over the folds.
            numbers = pd.factorize(groups)[0]
            if self.clusters is not None:
                numbers = numbers[np.unique(self.clusters, return_index=True)[1]]
            order = order[numbers[order].argsort(kind="stable")]
        first[order] = sizes[order].cumsum() - sizes[order]
        held = (sizes // n + ((fold - first) % n < sizes % n) for fold in range(n_used or n))
        by_row = (own if self.clusters is None else own[self.clusters] * counts for own in held)
        self.parts = [(rows := np.flatnonzero(own), own[rows]) for own in by_row]
        self.rows, self.counts = map(np.concatenate, zip(*self.parts, strict=True))
        self.weights = np.ones(len(self.rows)) if weights is None else weights[self.rows]

    def losses(self, train: Callable[[IncompleteResponseMatrix], Any]) -> Losses:
        """`train` gives a model for some responses."""
        logs, cells = [], []
        for rows, held in self.parts:
            rest = self.responses.counts.copy()
            rest[rows] -= held
            model = train(self.responses.take(np.flatnonzero(rest), rest[rest > 0]))
            test = self.responses.take(rows, held.astype(float))
            known = model.reading.group_labels
            for group in (
                set(pd.Series(test.people.groups).dropna()).difference(known) if known else ()
            ):
                raise ValueError(
                    f"The group {group!r} falls into a single fold, so the others cannot predict "
                    "it. Merge small groups, or leave groups= out."
                )
            logs.append(model.predict(test).log_probability.to_numpy())
            cells.append(n_explained(test.answers_for(model.spec), model.spec.treatment))
        amounts, losses = self.counts * self.weights, -np.concatenate(logs)
        n_cells = float(amounts @ np.concatenate(cells))
        return Losses(losses, n_cells, float(amounts[amounts > 0] @ losses[amounts > 0] / n_cells))

    def difference(self, one: Losses, other: Losses) -> tuple[float, float]:
        """Of the mean losses, with its standard error over the people or clusters."""
        if not np.isfinite(one.mean + other.mean):
            return one.mean - other.mean, np.nan
        amounts, gaps = self.counts * self.weights, one.rows - other.rows
        gaps = self.weights * (gaps - amounts @ gaps / amounts.sum())
        if self.clusters is None:
            variance = self.counts @ gaps**2
        else:
            variance = (np.bincount(self.clusters[self.rows], self.counts * gaps) ** 2).sum()
        return one.mean - other.mean, float(np.sqrt(variance) / one.n_cells)
