"""How a fitted table was read, so that new tables are read alike."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from xr_tsgap._labels import read_label, write_label
from xr_tsgap._messages import listing, unknown
from xr_tsgap.ks.core.patterns import MISSING, NOT_PRESENTED
from xr_tsgap.ks.data.cells import as_na_values, as_table, decode_one
from xr_tsgap.ks.data.documents import Document
from xr_tsgap.ks.data.intake import as_responses
from xr_tsgap.ks.data.labels import Items, item_index, respell
from xr_tsgap.ks.data.people import People, column_named, is_label
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix

_ONE_ROW = pd.RangeIndex(1)


class ReadingOptions(TypedDict, total=False):
    """The arguments that describe a table of responses."""

    counts: Any
    na_values: Any
    presented: Any
    weights: Any
    groups: Any


class Reading(NamedTuple):
    """`counts`, `weights` and `groups` are the labels of those columns, if there were any."""

    counts: Hashable | None = None
    na_values: tuple[Hashable, ...] = ()
    needs_presented: bool = False
    weights: Hashable | None = None
    groups: Hashable | None = None
    group_labels: Items = ()

    def read(
        self,
        data: Any,
        items: Items,
        counts: Any = None,
        na_values: Any = None,
        presented: Any = None,
        weights: Any = None,
        groups: Any = None,
    ) -> IncompleteResponseMatrix:
        if groups is not None and not self.group_labels:
            raise ValueError("This model has no groups; leave groups= out, or fit with it.")
        if na_values is None and not isinstance(data, IncompleteResponseMatrix):
            na_values = self.na_values
        if is_one_person(data):
            responses = self._read_one(data, items, na_values, presented, groups)
        else:
            if presented is None and _are_partial_dicts(data, items):
                data, presented = _with_what_was_asked(data, items)
            data = as_table(data)
            groups = self._groups(data, items, groups)
            responses = as_responses(
                data, items, counts, na_values, presented, weights=weights, groups=groups
            )
        if self.needs_presented and not responses.designed and responses.count_of(MISSING):
            raise ValueError(
                "The fit told omissions from cells that were not presented, so it needs to know "
                "which these blanks are. Pass presented=, or presented=True if all are omissions."
            )
        return responses

    def _groups(self, data: Any, items: Items, given: Any) -> Any:
        """A label that is no column is the group of every row."""
        if given is None:
            return column_named(data, self.groups, items)
        if (
            is_label(given)
            and column_named(data, given, items) is None
            and given in self.group_labels
        ):
            return [given] * len(data)
        return given

    def _read_one(
        self, data: Any, items: Items, na_values: Any, presented: Any, group: Any
    ) -> IncompleteResponseMatrix:
        """An item that is not listed was not asked."""
        answers, labels, name = dict(data.items()), items, getattr(data, "name", None)
        if len(answers) < len(data):
            raise ValueError(
                f"The item {data.index[data.index.duplicated()][0]!r} is answered more than once. "
                "Keep one attempt, as from_long(attempts=...) does."
            )
        index = _ONE_ROW if name is None else pd.Index([name], tupleize_cols=False)
        if len(answers) != sum(item in answers for item in items):
            labels = respell(items, list(answers))
            others = set(answers).difference(labels, (self.counts, self.weights, self.groups))
            # Beside all the items a further key is an id or the like; beside some, perhaps a typo.
            if others and not all(label in answers for label in labels):
                raise ValueError(unknown("item", others.pop(), items))
        blanks = as_na_values(na_values)
        codes = np.array(
            [
                [
                    decode_one(answers[label], label, blanks) if label in answers else NOT_PRESENTED
                    for label in labels
                ]
            ],
            np.int8,
        )
        if presented is not None and presented is not True:
            if isinstance(presented, Mapping):
                presented = dict(zip(items, codes[0] != NOT_PRESENTED, strict=True)) | dict(
                    presented
                )
            cells = np.where(codes < 0, np.nan, codes)
            codes = IncompleteResponseMatrix(items, cells, presented=presented).codes
        group = answers.get(self.groups) if group is None and self.group_labels else group
        people = People(
            groups=None if group is None else np.fromiter([answers.get(group, group)], object)
        )
        return IncompleteResponseMatrix.from_codes(
            items, codes, None, index, presented is not None, people
        )

    def remembered(self, data: Any, items: Items, given: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments, with the fit's columns of counts and weights if `data` has them."""
        own = {
            name: column_named(data, getattr(self, name), items) for name in ("counts", "weights")
        }
        return own | dict(given)

    @property
    def group_index(self) -> pd.Index:
        if not self.group_labels:
            raise AttributeError("There are no groups here; fit with groups=.")
        return item_index(self.group_labels, str(self.groups or "group"))

    def group_numbers(self, responses: IncompleteResponseMatrix) -> np.ndarray | None:
        """Each row's place in `group_labels`."""
        if not self.group_labels:
            return None
        if (labels := responses.people.groups) is None or pd.isna(labels).any():
            raise ValueError(
                f"Each of the groups {listing(self.group_labels)} has its own prior, so every row "
                "needs its group. Pass groups=, or drop the rows that have none."
            )
        codes, seen = pd.factorize(labels)
        number_of = {label: number for number, label in enumerate(self.group_labels)}
        for label in seen.tolist():
            if label not in number_of:
                raise ValueError(unknown("group", label, self.group_labels))
        return np.array([number_of[label] for label in seen.tolist()], np.int64)[codes]

    def to_document(self) -> Document:
        return {
            "counts_column": write_label(self.counts),
            "na_values": [write_label(value) for value in self.na_values if not pd.isna(value)],
            "needs_presented": self.needs_presented,
            "weights_column": write_label(self.weights),
            "groups_column": write_label(self.groups),
            "group_labels": [write_label(label) for label in self.group_labels],
        }

    @classmethod
    def from_document(cls, saved: Document) -> Reading:
        return cls(
            read_label(saved["counts_column"]),
            tuple(map(read_label, saved["na_values"])),
            saved["needs_presented"],
            read_label(saved["weights_column"]),
            read_label(saved["groups_column"]),
            tuple(map(read_label, saved["group_labels"])),
        )


def _are_partial_dicts(data: Any, items: Items) -> bool:
    dicts = isinstance(data, list | tuple) and all(isinstance(one, Mapping) for one in data)
    if not (dicts and data):
        return False
    labels = respell(items, list(dict.fromkeys(key for one in data for key in one)))
    return not all(label in one for one in data for label in labels)


def _with_what_was_asked(people: Any, items: Items) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = pd.DataFrame(list(people))
    labels = respell(items, table.columns.tolist())
    unasked = [label for label in labels if label not in table.columns]
    if unasked and (others := [label for label in table.columns if label not in labels]):
        raise ValueError(unknown("item", others[0], items))
    asked = pd.DataFrame([[label in one for label in labels] for one in people], columns=labels)
    return table.reindex(columns=[*table.columns, *unasked]), asked


def is_one_person(data: Any) -> bool:
    if isinstance(data, pd.Series):
        return True
    is_dict = isinstance(data, Mapping) and not hasattr(data, "to_pandas")
    return is_dict and not any(map(pd.api.types.is_list_like, data.values()))
