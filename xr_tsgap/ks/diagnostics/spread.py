"""The covariance of the total score under weights and clusters: the middle of the sandwich."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xr_tsgap.ks.core.arrows import Arrow
from xr_tsgap.ks.core.grouped import Part, parts_of, sum_over_parts
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.estimation.fit import Fit


class _Totals(NamedTuple):
    """One group's scores, summed in each of its clusters."""

    clusters: np.ndarray
    columns: np.ndarray
    sums: np.ndarray


@dataclass(frozen=True)
class _ByCluster:
    """Acts like an `Arrow`, but a cluster with people of two groups ties those together."""

    groups: list[_Totals]
    n_clusters: int
    n_shared: int
    added: np.ndarray

    def plus_diagonal(self, added: np.ndarray) -> _ByCluster:
        return replace(self, added=self.added + added)

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        totals = np.zeros((self.n_clusters, columns.shape[1]))
        for group in self.groups:
            totals[group.clusters] += group.sums @ columns[group.columns]
        totals = (totals - totals.mean(axis=0)) * self.n_clusters / (self.n_clusters - 1)
        product = self.added[:, None] * columns
        for group in self.groups:
            product[group.columns] += group.sums.T @ totals[group.clusters]
        return product

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        found, n = [], self.n_clusters
        for _, columns, sums in self.groups:
            own, added = sums[:, self.n_shared :], self.added[columns[self.n_shared :]]
            total = own.sum(axis=0)
            found.append((n * own.T @ own - np.outer(total, total)) / (n - 1) + np.diag(added))
        return found


type Spread = Arrow | _ByCluster


def spread_by_design(fit: Fit, likelihood: Likelihood) -> Spread:
    """`likelihood` is that of the informative rows."""
    assert fit.sample.design is not None
    spec, informative = fit.spec, np.flatnonzero(fit.patterns.is_informative())
    n_shared, size = spec.columns_of(0).start, spec.columns_of(0).stop

    def map_scores(
        part: Part, use: Callable[[slice, np.ndarray], np.ndarray]
    ) -> Iterator[np.ndarray]:
        def centred(rows: slice, scores: np.ndarray) -> np.ndarray:
            scores[:, n_shared:] -= spec.has_free_masses  # A mass scores one on average.
            return use(rows, scores)

        return part.likelihood.map_scores(fit.vector[part.slots], spec.single.free, centred)

    if (held := fit.sample.by_cluster()) is None:
        roots = np.sqrt(fit.sample.design.squares[informative, None])

        def products(part: Part) -> np.ndarray:
            def of_rows(rows: slice, scores: np.ndarray) -> np.ndarray:
                scores *= roots[part.shifted(rows)]
                return scores.T @ scores

            return sum(map_scores(part, of_rows), np.zeros((size, size)))

        return sum_over_parts(likelihood, spec.free, products)

    def totals(part: Part) -> _Totals:
        own = held[:, informative[part.shifted(slice(0, len(part.likelihood.patterns.weights)))]]
        clusters, at = np.unique(own.indices), spec.columns_of(part.group)
        own = own[clusters]
        sums = map_scores(part, lambda rows, scores: own[:, rows] @ scores)
        return _Totals(clusters, np.r_[:n_shared, at], sum(sums, np.zeros((len(clusters), size))))

    groups = [*map(totals, parts_of(likelihood))]
    return _ByCluster(groups, held.shape[0], n_shared, np.zeros(spec.columns_of(None).stop))
