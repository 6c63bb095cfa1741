"""From skills to states, without listing the skill profiles.

The skills are decided one at a time. Partial profiles that leave the same ways to solve items open
are merged, so the work follows the number of states.
"""

from typing import Any, NamedTuple

import numpy as np

from xr_tsgap.ks.core.patterns import distinct_bytes
from xr_tsgap.ks.core.sets import check_size


class _Step(NamedTuple):
    """How the partial profiles grow by one skill."""

    skill: int
    parents: np.ndarray
    has_skill: np.ndarray
    children: np.ndarray


class Delineation(NamedTuple):
    states: np.ndarray
    """State by item."""
    steps: list[_Step]

    def skill_shares(self) -> np.ndarray:
        """State by skill: the share of the profiles behind the state that have the skill."""
        shares, log_counts = np.zeros((1, len(self.steps))), np.zeros(1)
        for skill, parents, has_skill, children in self.steps:
            merged = np.full(children.max() + 1, -np.inf)
            np.logaddexp.at(merged, children, log_counts[parents])
            grown, shares = shares[parents], np.zeros((len(merged), len(self.steps)))
            grown[:, skill] = has_skill
            np.add.at(
                shares, children, grown * np.exp(log_counts[parents] - merged[children])[:, None]
            )
            log_counts = merged
        return np.where(shares > 1 - 1e-9, 1, shares)


def delineate(ways: np.ndarray, item_of: np.ndarray, requires: np.ndarray) -> Delineation:
    """The states when each row of skills in `ways` suffices for its item.

    A profile that has skill `i` has each `j` of `requires[i, j]`, which must be transitive.
    """
    (n_ways, n_skills), n_items = ways.shape, item_of.max() + 1
    order = np.argsort(requires.sum(axis=1), kind="stable")
    turn = order.argsort()
    # A way is settled at the turn of its last skill; one that needs none, before the first.
    settled = np.where(ways, turn, -1).max(axis=1, initial=-1)
    unsettled = np.where(requires.T, turn, -1).max(axis=1)
    width = n_ways + n_items + n_skills

    def bits(open_ways: Any = (), items: Any = (), skills: Any = ()) -> np.ndarray:
        row = np.zeros(width, bool)
        for first, chosen in zip(
            (0, n_ways, n_ways + n_items), (open_ways, items, skills), strict=True
        ):
            row[first + np.asarray(chosen, int)] = True
        return np.packbits(row)

    def settle(table: np.ndarray, at: int) -> None:
        due = np.flatnonzero(settled == at)
        for way in due:
            solved = (table[:, way // 8] & (128 >> way % 8)) > 0
            place = n_ways + item_of[way]
            table[:, place // 8] |= solved * np.uint8(128 >> place % 8)
        # The other ways to a solved item no longer matter.
        for way in np.flatnonzero((settled > at) & np.isin(item_of, item_of[due])):
            place = n_ways + item_of[way]
            solved = (table[:, place // 8] & (128 >> place % 8)) > 0
            table[:, way // 8] &= ~(solved * np.uint8(128 >> way % 8))
        table &= ~bits(due, skills=np.flatnonzero(unsettled == at))

    # A row holds the ways still open, the items solved, and the skills that later ones depend on.
    table, steps = bits(range(n_ways))[None], []
    settle(table, -1)
    for at, skill in enumerate(order.tolist()):
        earlier = np.flatnonzero(requires[skill] & (turn < at))
        needed, tied = bits(skills=earlier), bits(skills=earlier[requires[earlier, skill]])
        can = np.flatnonzero((table & needed == needed).all(axis=1))
        may_lack = np.flatnonzero(~(table & tied).any(axis=1))  # A cycle is mastered together.
        closed = bits(np.flatnonzero(ways[:, skill]))
        grown = np.concatenate([table[may_lack] & ~closed, table[can] | bits(skills=[skill])])
        settle(grown, at)
        positions, children = distinct_bytes(grown)
        check_size(len(positions), n_items)
        has_skill = np.arange(len(grown)) >= len(may_lack)
        steps.append(_Step(skill, np.append(may_lack, can), has_skill, children))
        table = grown[positions]
    states = np.unpackbits(table, axis=1)[:, n_ways : n_ways + n_items]
    return Delineation(states.astype(bool), steps)
