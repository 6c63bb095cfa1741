"""How a fitted table was read, so that new tables are read alike."""

from collections.abc import Hashable
from typing import Any, NamedTuple, TypedDict

import pandas as pd

from xr_tsgap.ks.core.patterns import MISSING
from xr_tsgap.ks.data.documents import Document, read_label, write_label
from xr_tsgap.ks.data.labels import Items, respell
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix, as_responses


class ReadingOptions(TypedDict, total=False):
    """The arguments that describe a table of responses."""

    counts: Any
    na_values: Any
    presented: Any


class Reading(NamedTuple):
    counts: Hashable | None = None
    na_values: tuple[Hashable, ...] = ()
    needs_presented: bool = False

    def read(
        self,
        data: Any,
        items: Items,
        counts: Any = None,
        na_values: Any = None,
        presented: Any = None,
    ) -> IncompleteResponseMatrix:
        if na_values is None and not isinstance(data, IncompleteResponseMatrix):
            na_values = self.na_values
        responses = as_responses(data, items, counts, na_values, presented)
        if self.needs_presented and not responses.designed and (responses.codes == MISSING).any():
            raise ValueError(
                "The fit told omissions from cells that were not presented, so it needs to know "
                "which these blanks are. Pass presented=, or presented=True if all are omissions."
            )
        return responses

    def counts_column(self, data: Any, items: Items) -> Hashable | None:
        """The column of counts as `data` spells it, if `data` has it."""
        if self.counts is None or not isinstance(data, pd.DataFrame):
            return None
        label = respell((*items, self.counts), data.columns.tolist())[-1]
        return label if label in data.columns else None

    def to_document(self) -> Document:
        return {
            "counts_column": write_label(self.counts),
            "na_values": [write_label(value) for value in self.na_values if not pd.isna(value)],
            "needs_presented": self.needs_presented,
        }

    @classmethod
    def from_document(cls, saved: Document) -> "Reading":
        na_values = tuple(map(read_label, saved["na_values"]))
        return cls(read_label(saved["counts_column"]), na_values, saved["needs_presented"])
