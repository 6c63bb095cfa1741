"""Which columns of a symmetric matrix depend on the others, and the inverse among the rest."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri, dtrtrs
lazy from scipy import sparse

from xr_tsgap.ks.core.arrows import Arrow, Directions

TOLERANCE = 1e-11


class _Split(NamedTuple):
    """A pivoted Cholesky factor `upper` of the columns `basis`, and the matrix's null space."""

    basis: np.ndarray
    upper: np.ndarray
    null: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, tolerance: float) -> _Split:
        if not (matrix.diagonal() > tolerance).any():
            return cls(np.arange(0), np.eye(0), np.eye(len(matrix)))
        factor, pivots, rank, _ = dpstrf(matrix, tol=tolerance)
        basis, rest, upper = pivots[:rank] - 1, pivots[rank:] - 1, factor[:rank, :rank]
        null = np.zeros((len(matrix), len(rest)))
        if len(rest):
            null[rest], null[basis] = np.eye(len(rest)), -dtrtrs(upper, factor[:rank, rank:])[0]
        return cls(basis, upper, null)

    def root(self) -> np.ndarray:
        root = np.zeros((len(self.null), len(self.basis)))
        if len(self.basis):
            root[self.basis] = np.triu(dtrtri(self.upper)[0])
        return root


class Factor:
    """Of a matrix whose columns have the scales `sqrt(squares)`. A zero there leaves one out.

    Each group's own columns are taken first, and then what they leave of the shared ones.
    """

    def __init__(self, matrix: Arrow, squares: np.ndarray, tolerance: float = TOLERANCE) -> None:
        is_seen = squares > 1e-20 * squares.max(initial=0)
        self.units, self.tolerance = 1 / np.sqrt(np.where(is_seen, squares, 1)), tolerance
        matrix = matrix.scaled(self.units * is_seen)
        left, self.in_basis = matrix.corner, np.zeros(len(squares), bool)
        self._roots, self._links, nulls = [], [], []
        for span, edge, block in matrix.groups():
            own = _Split.of(block, tolerance)
            self.in_basis[span][own.basis] = True
            self._roots.append(root := own.root())
            self._links.append(link := (edge @ root).T)
            nulls.append(own.null)
            left -= link.T @ link
        self._shared = _Split.of(left, tolerance)
        self.in_basis[self._shared.basis] = True
        self.rank = int(np.count_nonzero(self.in_basis))
        self._null = Directions(self._followed(self._shared.null), nulls)

    def _followed(self, shared: np.ndarray) -> np.ndarray:
        """Moves of the shared parameters, with those that make up for them in each group."""
        pairs = zip(self._roots, self._links, strict=True)
        return np.vstack([shared, *(-root @ (link @ shared) for root, link in pairs)])

    def root(self) -> Directions:
        """Times its transpose, this is the inverse among the columns of the basis."""
        return Directions(self._followed(self._shared.root()), self._roots).scaled(self.units)

    def determines(self, slopes: np.ndarray, columns: slice) -> np.ndarray:
        """For functions with these slopes in some columns, whether no dependence can move them."""
        slopes = slopes * self.units[columns]
        moved = abs(self._null.along(slopes, columns)).max(axis=1, initial=0)
        return moved <= 1e-4 * abs(slopes).max(axis=1, initial=0)

    def _ties(self) -> list[tuple[int, np.ndarray]]:
        """From some column on, column by dependence: whether its part is more than rounding."""
        parts = [(0, self._null.common), *((at.start, own) for at, own in self._null.groups())]
        return [(first, abs(null) > np.sqrt(self.tolerance)) for first, null in parts]

    @cached_property
    def entangled(self) -> np.ndarray:
        """By column, whether it takes part in any dependence."""
        found = np.zeros(len(self.units), bool)
        for first, ties in self._ties():
            found[first : first + len(ties)] |= ties.any(axis=1)
        return found

    def trade_offs(self) -> list[np.ndarray]:
        """The sets of columns that dependences connect. They do not depend on the basis."""
        if not (columns := np.flatnonzero(self.entangled)).size:
            return []
        links = []
        for first, ties in self._ties():
            dependence, column = ties.T.nonzero()
            links.append(first + np.array([column, column[dependence.searchsorted(dependence)]]))
        ends = np.hstack(links)
        graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(self.units),) * 2)
        sets = sparse.csgraph.connected_components(graph, directed=False)[1][columns]
        order = sets.argsort(kind="stable")
        return np.split(columns[order], np.flatnonzero(np.diff(sets[order])) + 1)
