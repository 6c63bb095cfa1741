"""Matrices over the parameters of several groups, without the zeros between one group and another.

The shared parameters come first, and then each group's own. So the work grows with the number of
groups, where a full matrix would need its square in memory and its cube in time.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import attrgetter

import numpy as np

FEW_COLUMNS = 200
"""Up to here one full matrix is quicker than a loop over the groups."""


def _spans(first: int, blocks: Sequence[np.ndarray]) -> list[slice]:
    bounds = np.cumsum([first, *map(len, blocks)]).tolist()
    return [slice(*pair) for pair in pairwise(bounds)]


@dataclass(frozen=True)
class Arrow:
    """A symmetric matrix. Without `blocks`, the `corner` is all of it."""

    corner: np.ndarray
    edges: Sequence[np.ndarray] = ()
    """For each group, shared by own."""
    blocks: Sequence[np.ndarray] = ()

    @classmethod
    def summed(cls, parts: Iterable[tuple[int, np.ndarray]], sizes: Sequence[int]) -> Arrow:
        """From groups and their matrices. `sizes` counts the shared columns, then each group's."""
        n, *own = sizes
        corner = np.zeros((n, n))
        edges, blocks = [np.zeros((n, m)) for m in own], [np.zeros((m, m)) for m in own]
        for group, matrix in parts:
            corner += matrix[:n, :n]
            edges[group] += matrix[:n, n:]
            blocks[group] += matrix[n:, n:]
        found = cls(corner, edges, blocks)
        return found if len(own) > 1 and sum(sizes) > FEW_COLUMNS else cls(found.whole())

    @cached_property
    def spans(self) -> list[slice]:
        return _spans(len(self.corner), self.blocks)

    def groups(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        return zip(self.spans, self.edges, self.blocks, strict=True)

    def part(self, group: int) -> Arrow:
        """The shared columns, and those of one group."""
        return Arrow(self.corner, [self.edges[group]], [self.blocks[group]])

    def whole(self) -> np.ndarray:
        n = len(self.corner)
        matrix = np.zeros((n + sum(map(len, self.blocks)),) * 2)
        matrix[:n, :n] = self.corner
        for span, edge, block in self.groups():
            matrix[:n, span], matrix[span, :n], matrix[span, span] = edge, edge.T, block
        return matrix

    def diagonal(self) -> np.ndarray:
        return np.concatenate([own.diagonal() for own in (self.corner, *self.blocks)])

    def plus_diagonal(self, added: np.ndarray) -> Arrow:
        blocks = [block + np.diag(added[span]) for span, _, block in self.groups()]
        return Arrow(self.corner + np.diag(added[: len(self.corner)]), self.edges, blocks)

    def scaled(self, factors: np.ndarray) -> Arrow:
        """With each row and each column times its factor."""
        shared = factors[: len(self.corner), None]
        return Arrow(
            self.corner * shared * shared.T,
            [edge * shared * factors[span] for span, edge, _ in self.groups()],
            [block * factors[span] * factors[span, None] for span, _, block in self.groups()],
        )

    def __add__(self, other: Arrow) -> Arrow:
        return Arrow(
            self.corner + other.corner,
            [*map(np.add, self.edges, other.edges, strict=True)],
            [*map(np.add, self.blocks, other.blocks, strict=True)],
        )

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        n, product = len(self.corner), np.empty(columns.shape)
        product[:n] = self.corner @ columns[:n]
        for span, edge, block in self.groups():
            product[:n] += edge @ columns[span]
            product[span] = edge.T @ columns[:n] + block @ columns[span]
        return product


@dataclass(frozen=True)
class Directions:
    """Columns in the space of an `Arrow`. Each moves any parameter, or only one group's own."""

    common: np.ndarray
    own: Sequence[np.ndarray]

    @property
    def n_shared(self) -> int:
        return len(self.common) - sum(map(len, self.own))

    @cached_property
    def spans(self) -> list[slice]:
        return _spans(self.n_shared, self.own)

    def groups(self) -> Iterator[tuple[slice, np.ndarray]]:
        return zip(self.spans, self.own, strict=True)

    def groups_in(self, rows: slice) -> range:
        """Those whose own directions move these parameters."""
        ends = rows.start, rows.stop
        return range(*(bisect_left(self.spans, end, key=attrgetter("start")) for end in ends))

    def along(self, slopes: np.ndarray, rows: slice) -> np.ndarray:
        """Function by direction, from `slopes` in the parameters of whole groups at `rows`."""
        parts = [slopes @ self.common[rows]]
        for group in self.groups_in(rows):
            first, own = self.spans[group].start - rows.start, self.own[group]
            parts.append(slopes[:, first : first + len(own)] @ own)
        return np.hstack(parts)

    def scaled(self, factors: np.ndarray) -> Directions:
        """With each row times its factor."""
        own = [factors[span, None] * own for span, own in self.groups()]
        return Directions(factors[:, None] * self.common, own)

    def times_transpose(self, columns: np.ndarray) -> np.ndarray:
        """`D @ D.T @ columns`."""
        product = self.common @ (self.common.T @ columns)
        for span, own in self.groups():
            product[span] += own @ (own.T @ columns[span])
        return product
