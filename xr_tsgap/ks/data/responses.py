"""Response tables, checked and frozen."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.patterns import MISSING, NOT_PRESENTED, aggregate, dense, has_answer
from xr_tsgap.ks.core.sparse_rows import SparseRows
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.data.cells import as_na_values, as_table, decode
from xr_tsgap.ks.data.labels import (
    Items,
    as_items,
    check_table_size,
    item_index,
    match_columns,
    read_only,
)
from xr_tsgap.ks.data.people import (
    People,
    RowReader,
    aligned,
)
from xr_tsgap.ks.data.treatments import treated

PLAIN_ROWS = People()


class IncompleteResponseMatrix:
    """A read-only copy of responses: 1 correct, 0 wrong, NaN not observed.

    Parameters
    ----------
    items
        The item labels.
    patterns
        A DataFrame, whose columns are chosen by label, or rows with one cell for each item.
    counts
        The people in each row: a column label, a Series on the same index, or a sequence.
    na_values
        Further values that mean "no answer".
    presented
        A table of the same rows, False where the person was never shown the item. Any other
        blank is an omission. True says that everyone was shown everything.
    weights, clusters, groups
        Sampling weights, the clusters in which people were sampled, and their groups. Each is given
        like `counts`.

    Examples
    --------
    >>> data = IncompleteResponseMatrix(["a", "b"], [[1, None], [1, 0], [1, None]])
    >>> data.aggregate().counts
    array([1., 2.])
    """

    is_part = False  # The blanks of a fold were judged in the whole table.

    def __init__(
        self,
        items: Iterable[Hashable],
        patterns: Any,
        counts: Any = None,
        *,
        na_values: Any = None,
        presented: Any = None,
        weights: Any = None,
        clusters: Any = None,
        groups: Any = None,
    ) -> None:
        items, patterns = as_items(items), as_table(patterns)
        codes = decode(patterns, items, as_na_values(na_values))
        frame = patterns if isinstance(patterns, pd.DataFrame) else None
        index = pd.RangeIndex(len(codes)) if frame is None else frame.index
        rows = RowReader(frame, index, items, frame is not None, lambda: codes.max(axis=1) < 0)
        amounts = rows.amounts(counts, "counts")
        amounts = np.ones(len(codes)) if amounts is None else amounts
        if presented is not None and presented is not True:
            _mark_not_presented(codes, presented, frame, items, index)
        self._store(items, codes, amounts, index, presented is not None)
        self.people = rows.people(weights, clusters, groups)

    def _store(
        self, items: Items, codes: Any, counts: np.ndarray, index: pd.Index, designed: bool
    ) -> None:
        self._items, self._index, self.designed = items, index, designed
        self.cells = codes if isinstance(codes, SparseRows) else read_only(codes)
        self._counts = read_only(counts)

    @cached_property
    def codes(self) -> np.ndarray:
        # A log keeps only its own `cells`, until something needs the whole table.
        if isinstance(self.cells, SparseRows):
            check_table_size(*self.cells.shape)
        return read_only(dense(self.cells))

    @cached_property
    def has_whole_counts(self) -> bool:
        return not np.count_nonzero(np.rint(self._counts) != self._counts)

    def answers_for(self, spec: Specification) -> Any:
        cells = self.cells if spec.prior.likelihood.takes_sparse_rows else self.codes
        return treated(cells, spec.treatment)

    def count_of(self, code: int) -> int:
        if not isinstance(self.cells, SparseRows):
            return int(np.count_nonzero(self.cells == code))
        absent = len(self) * len(self._items) - len(self.cells.items)
        return int(np.count_nonzero(self.cells.values == code)) + absent * (code == NOT_PRESENTED)

    @classmethod
    def from_codes(
        cls,
        items: Items,
        codes: np.ndarray | SparseRows,
        counts: np.ndarray | None = None,
        index: pd.Index | None = None,
        designed: bool = False,
        people: People = PLAIN_ROWS,
    ) -> Self:
        # The cells are known to be valid. `designed` says that `presented` was stated.
        self = cls.__new__(cls)
        counts = np.ones(len(codes)) if counts is None else counts
        index = pd.RangeIndex(len(codes)) if index is None else index
        self._store(
            items,
            codes if isinstance(codes, SparseRows) else np.ascontiguousarray(codes),
            counts,
            index,
            designed,
        )
        self.people = people
        return self

    @property
    def items(self) -> Items:
        """The item labels, in column order."""
        return self._items

    @property
    def index(self) -> pd.Index:
        """The row labels."""
        return self._index

    @property
    def counts(self) -> np.ndarray:
        """The weight of each row."""
        return self._counts

    @property
    def patterns(self) -> np.ndarray:
        """Row by item: 1.0, 0.0 or NaN."""
        return self._patterns

    @cached_property
    def _patterns(self) -> np.ndarray:
        return read_only(np.where(self.codes >= 0, self.codes, np.nan))

    @property
    def observed(self) -> np.ndarray:
        """Row by item: whether there is an answer."""
        return read_only(self.codes >= 0)

    @property
    def presented(self) -> np.ndarray:
        """Row by item: whether the person was shown the item."""
        return read_only(self.codes != NOT_PRESENTED)

    @property
    def n_respondents(self) -> float:
        """The total weight."""
        return float(self._counts.sum())

    @property
    def n_informative(self) -> float:
        """The weight of the rows with any answer."""
        return float(self._counts[has_answer(self.cells)].sum())

    def aggregate(self) -> Self:
        """Merge rows with equal values and masks, sum their weights, and drop zero weights.

        Returns
        -------
        IncompleteResponseMatrix

        Examples
        --------
        >>> data = ks.IncompleteResponseMatrix(["a", "b"], [[1, 0], [1, 0]])
        >>> data.aggregate().counts
        array([2.])
        """
        if any(part is not None for part in self.people):
            raise ValueError(
                "Rows with weights, clusters or groups cannot be merged; fit them as they are."
            )
        codes, counts, _ = aggregate(self.cells, self._counts)
        return self.from_codes(self._items, codes, counts, None, self.designed)

    def take(self, rows: np.ndarray, counts: np.ndarray) -> Self:
        # Some rows, with other counts. Clusters serve only standard errors, which no fold needs.
        kept = self.people._replace(clusters=None)
        people = People(*(None if own is None else own[rows] for own in kept))
        cells, index = self.cells[rows], self._index[rows]
        part = self.from_codes(self._items, cells, counts, index, self.designed, people)
        part.is_part = True
        return part

    def to_complete(self) -> ResponseMatrix:
        """The same rows as a `ResponseMatrix`. Any missing cell raises.

        Returns
        -------
        ResponseMatrix

        Examples
        --------
        >>> data = ks.IncompleteResponseMatrix(["a", "b"], [[1, 0], [1, 0]])
        >>> data.to_complete()
        <ResponseMatrix: 2 rows, 2 items, 0.0% of cells missing>
        """
        return ResponseMatrix.from_codes(
            self._items, self.codes, self._counts, self._index, False, self.people
        )

    def to_frame(self) -> pd.DataFrame:
        """The patterns with their labels, and without `counts`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> data = ks.IncompleteResponseMatrix(["a", "b"], [[1, 0], [1, 0]])
        >>> data.to_frame().shape
        (2, 2)
        """
        return pd.DataFrame(self.patterns, self._index, item_index(self._items), copy=True)

    def __len__(self) -> int:
        return len(self.cells)

    def __repr__(self) -> str:
        share = sum(map(self.count_of, (MISSING, NOT_PRESENTED))) / max(
            1, len(self) * len(self._items)
        )
        size = f"{len(self):,} rows, {len(self._items)} items, {share:.1%} of cells missing"
        return f"<{type(self).__name__}: {size}>"


class ResponseMatrix(IncompleteResponseMatrix):
    """A read-only copy of complete responses. Any missing cell raises."""

    def _store(
        self, items: Items, codes: np.ndarray, counts: np.ndarray, index: pd.Index, designed: bool
    ) -> None:
        if (codes < 0).any():
            raise ValueError(
                f"{_first_cell(codes < 0, items, index)} is missing, and a ResponseMatrix is "
                "complete. Use IncompleteResponseMatrix: no cell is dropped or filled in for you."
            )
        super()._store(items, codes, counts, index, designed)

    @cached_property
    def _patterns(self) -> np.ndarray:
        return read_only(self.codes.astype(np.int64))


def _first_cell(flagged: np.ndarray, items: Items, index: pd.Index) -> str:
    row, item = np.unravel_index(flagged.argmax(), flagged.shape)
    return f"Column {items[item]!r}, row {index[[row]].tolist()[0]!r}"


def _mark_not_presented(
    codes: np.ndarray, presented: Any, frame: pd.DataFrame | None, items: Items, index: pd.Index
) -> None:
    table = as_table(presented)
    labelled = isinstance(table, pd.DataFrame)
    if frame is not None and labelled and getattr(presented, "ndim", None) == 2:
        table = aligned(table, index, "presented")
    hidden = decode(table, items, flags="presented") == 0
    if frame is not None and not labelled:
        positions = match_columns(items, frame.columns.tolist())
        if positions != sorted(positions):
            raise ValueError(
                "presented has no column labels, and the responses have their items in another "
                "order than the model, so it could follow either. Give it as a DataFrame."
            )
    if len(hidden) != len(codes):
        raise ValueError(f"presented has {len(hidden)} rows, and the responses have {len(codes)}.")
    if (answered := hidden & (codes >= 0)).any():
        raise ValueError(
            f"{_first_cell(answered, items, index)} holds an answer but is marked as not "
            "presented. Mark it as presented, or make the cell blank."
        )
    codes[hidden] = NOT_PRESENTED
