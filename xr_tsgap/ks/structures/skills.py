"""Q-matrices: which skills each item needs, and the skills behind each state."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap import _limits as limits
from xr_tsgap._labels import read_label, write_label
from xr_tsgap.ks.core import sets
from xr_tsgap.ks.core.profiles import Delineation, delineate
from xr_tsgap.ks.data.cells import decode
from xr_tsgap.ks.data.documents import Document, read_rows, write_rows
from xr_tsgap.ks.data.labels import (
    Items,
    as_items,
    locate,
    plain,
    refuse_lost_zeros,
    refuse_respellings,
    respell,
)
from xr_tsgap.ks.structures.prerequisites import Prerequisites, read_prerequisites

Rule = Literal["all", "any"]
MOST_SKILLS, MOST_WAYS = 2_000, 20_000


@dataclass(frozen=True, eq=False)
class SkillMap:
    """Each row of `ways` is a set of skills that suffices for the item `item_of` that row."""

    skills: Items
    ways: np.ndarray
    item_of: np.ndarray
    requires: np.ndarray
    """Skill by skill: whoever has the first has the second."""

    @cached_property
    def _delineation(self) -> tuple[Delineation, np.ndarray]:
        found = delineate(self.ways, self.item_of, self.requires)
        return found, sets.size_order(found.states)

    @property
    def states(self) -> np.ndarray:
        found, order = self._delineation
        return found.states[order]

    @cached_property
    def shares(self) -> np.ndarray:
        """State by skill: the share of the profiles behind the state that have the skill."""
        found, order = self._delineation
        limits.check_memory(5 * 8 * len(order) * len(self.skills), "Use fewer skills.")
        return found.skill_shares()[order]

    @cached_property
    def _presence(self) -> np.ndarray:
        # Packed flags of whether some profile has each skill, and whether some profile lacks it.
        # `shares` cannot tell, since it rounds one profile in a billion away.
        found, order = self._delineation
        flags = np.zeros((1, 2, -(-len(self.skills) // 8)), np.uint8)
        for skill, parents, has_skill, children in found.steps:
            grown = flags[parents]
            grown[np.arange(len(grown)), has_skill.astype(int), skill // 8] |= 128 >> skill % 8
            flags = np.zeros((children.max() + 1, *flags.shape[1:]), np.uint8)
            np.bitwise_or.at(flags, children, grown)
        return flags[order]

    def skills_of(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """The skills that all profiles behind a state have, and those that only some have."""
        lacked, had = np.unpackbits(self._presence[position], 1, len(self.skills)).view(bool)
        return np.flatnonzero(had & ~lacked), np.flatnonzero(had & lacked)

    def project(self, items: Sequence[int]) -> SkillMap:
        """The same skills behind the items at these positions."""
        places = np.full(self.item_of.max() + 1, -1)
        places[list(items)] = np.arange(len(items))
        kept = places[self.item_of] >= 0
        return SkillMap(self.skills, self.ways[kept], places[self.item_of[kept]], self.requires)

    def to_document(self) -> Document:
        return {
            "skills": [write_label(skill) for skill in self.skills],
            "ways": write_rows(self.ways.astype(np.int8)),
            "item_of": self.item_of.tolist(),
            "requires": np.argwhere(self.requires).tolist(),
        }

    @classmethod
    def from_document(cls, saved: Document) -> Self:
        skills = as_items(map(read_label, saved["skills"]))
        requires = np.zeros((len(skills),) * 2, bool)
        requires[*np.transpose(saved["requires"])] = True
        return cls(skills, read_rows(saved["ways"]) == 1, np.array(saved["item_of"]), requires)


def read_qmatrix(
    qmatrix: pd.DataFrame,
    item: Hashable | None,
    rule: Rule,
    hierarchy: Prerequisites,
) -> tuple[Items, SkillMap]:
    if not isinstance(qmatrix, pd.DataFrame):
        raise TypeError("Give the Q-matrix as a DataFrame, with the items as its index.")
    rule, columns = checks.choice("rule", rule, ("all", "any")), qmatrix.columns.tolist()
    (named,) = respell(("item" if item is None else item,), columns)
    if item is not None or named in columns:
        qmatrix = qmatrix.set_index(qmatrix.columns[locate([named], columns, "column")][0])
    has_tags = [plain(str(label)) for label in qmatrix.columns] == ["skill"]
    if has_tags and pd.to_numeric(qmatrix.iloc[:, 0], errors="coerce").isna().all():
        raise ValueError(
            "This is a list of tags, and a Q-matrix has a column for each skill. Pass "
            "pandas.crosstab(items, skills) > 0, with these two columns."
        )
    limits.check_at_most("skills", qmatrix.shape[1], MOST_SKILLS, "Merge skills.")
    limits.check_at_most("rows of a Q-matrix", len(qmatrix), MOST_WAYS, "Split the items.")
    qmatrix = qmatrix[qmatrix.index.notna() | qmatrix.notna().any(axis=1)]  # Empty lines.
    skills = as_items(qmatrix.columns)
    ways = decode(qmatrix, skills, flags="the Q-matrix, whose index must be the items") == 1
    refuse_lost_zeros(qmatrix.index)
    item_of, labels = qmatrix.index.factorize()
    if (item_of < 0).any():
        raise ValueError("A row of the Q-matrix has no item label; fill it in.")
    items = as_items(labels)
    refuse_respellings(items, (), "Spell them alike, or rename one if they are two.")
    is_dummies = (qmatrix.dtypes == "bool").all() and (ways.sum(axis=1) == 1).all()
    if rule == "all" and is_dummies and len(items) < len(ways):
        raise ValueError(
            "Each row has one skill and items repeat, as after get_dummies, so any one of an "
            "item's skills would solve it. If it needs them all, pass "
            "qmatrix.groupby(level=0).any(); if not, rule='any'."
        )
    if rule == "any":  # Each skill of a row is a way of its own.
        rows, needed = np.nonzero(ways)
        free = np.flatnonzero(~ways.any(axis=1))
        ways = np.concatenate([np.eye(len(skills), dtype=bool)[needed], ways[free]])
        item_of = item_of[np.append(rows, free)]
    return items, SkillMap(skills, ways, item_of, _read_hierarchy(skills, hierarchy))


def _read_hierarchy(skills: Items, hierarchy: Prerequisites) -> np.ndarray:
    requires = np.zeros((len(skills),) * 2, bool)
    for skill, (needed, *others) in enumerate(read_prerequisites(skills, hierarchy, "skill")):
        if others:
            raise ValueError(
                f"The hierarchy gives alternatives for {skills[skill]!r}; a skill can have only "
                "one set of prerequisites."
            )
        requires[skill, list(needed)] = True
    return sets.transitive_closure(requires)
