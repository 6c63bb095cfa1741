"""What listed structures and courses share: their items, and sets of those."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from xr_tsgap._files import FilePath
from xr_tsgap._messages import unknown
from xr_tsgap.ks.data.documents import Document, write_document
from xr_tsgap.ks.data.labels import Items, item_index
from xr_tsgap.ks.structures.skills import SkillMap


class Itemized:
    _items: Items
    skill_map: SkillMap | None = None

    @property
    def items(self) -> Items:
        """The item labels."""
        return self._items

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self._items)

    @property
    def item_labels(self) -> pd.Index:
        return self._item_labels.view()

    @cached_property
    def _item_labels(self) -> pd.Index:
        return item_index(self._items)

    def save(self, path: FilePath) -> None:
        """Write a JSON file that `ks.load` reads back.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> ks.space_from_prerequisites(["a", "b"], []).save("structure.json")
        """
        write_document(self.to_document(), path)

    def to_document(self) -> Document:
        raise NotImplementedError

    def spell(self, table: np.ndarray) -> pd.Index:
        # The labels of distinct states.
        for spell in str, repr:  # As plain text, the items 1 and "1" would read the same.
            names = np.array([spell(item) for item in self._items], dtype=object)
            labels = ["{" + ", ".join(names[row]) + "}" for row in table]
            if len(set(labels)) == len(labels):
                break
        return pd.Index(labels, name="state")

    @cached_property
    def _bit_of(self) -> dict[Hashable, int]:
        return {item: 1 << position for position, item in enumerate(self._items)}

    def _bits(self, state: Collection[Hashable]) -> int:
        if isinstance(state, str) or not isinstance(state, Iterable):
            raise TypeError(f"Give each state as a set or list of items, not as {state!r}.")
        members = list(state)
        # With the items 0, 1, 2, ..., a row of flags would pass for a list of items.
        is_row = len(members) == len(self._items) > len(set(members)) and set(members) <= {0, 1}
        if is_row or isinstance(state, Mapping):
            raise TypeError(
                "A state lists its items, and takes no 0/1 flags; for a table of those, use "
                "KnowledgeStructure.from_table."
            )
        try:
            return sum({self._bit_of[item] for item in members})
        except KeyError as error:
            raise ValueError(unknown("item", error.args[0], self._items)) from None

    def _as_set(self, row: np.ndarray) -> frozenset[Hashable]:
        return frozenset(self._items[position] for position in np.flatnonzero(row))

    def _read_label(self, label: str) -> list[Hashable] | None:
        """A label lists its items in order, so a comma within an item does no harm."""
        rest, members = label[1:-1] + ", " * (label != "{}"), []
        for item in self._items:
            if rest.startswith(spelled := f"{item}, "):
                rest = rest.removeprefix(spelled)
                members.append(item)
        return None if rest or label[:1] + label[-1:] != "{}" else members
