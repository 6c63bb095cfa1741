"""The prerequisites of a course, among units: items that are always mastered together.

Each unit has a coin, which succeeds with chance `g`. A person's state is the largest one whose
units all succeeded. Without cycles, that is the simple learning model.
"""

from functools import cached_property, reduce
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from xr_tsgap.ks.core import sets
from xr_tsgap.ks.core.exceptions import TooWideError
from xr_tsgap.ks.core.sets import Clauses

MOST_IN_A_KNOT = 12
_MOST_TO_MERGE = 200


class Knot(NamedTuple):
    """Units whose alternatives form a cycle, although each may be mastered without some other."""

    scope: list[int]
    """Its prerequisites, then its own `size` units."""
    size: int
    rows: np.ndarray
    """The ways in which those can be mastered."""
    steps: list[frozenset[frozenset[int]]]
    """For each row, the smallest sets of its own units that can be added."""


class Units:
    """A unit comes after its prerequisites. Tables here are unit by person.

    Attributes
    ----------
    unit_of
        By item.
    needs
        By unit, lists of alternatives. It is in reach if it has one alternative of each list.
    blocks
        Single units, and the units of each knot.
    implied
        By unit, the bits of itself and of units that it cannot be mastered without.
    """

    def __init__(self, clauses: Clauses) -> None:
        self.unit_of, self.needs = np.arange(len(clauses)), [[own] for own in clauses]
        self._merge([sorted(set(own[0]).intersection(*own[1:])) for own in clauses])
        self._merge(self._lost_with())
        self.implied = [1 << unit for unit in range(len(self))]
        for block in self.blocks:
            if len(block) == 1:
                self._drop_implied(block[0])

    def __len__(self) -> int:
        return len(self.needs)

    def parents(self, unit: int) -> list[int]:
        return _named_in(self.needs[unit])

    def _merge(self, links: list[list[int]]) -> None:
        """Join each cycle of links into one unit, and put the units in order."""
        groups = _groups(links)
        number = _numbers(groups)
        needs = [
            _joined([self.needs[unit] for unit in group], number, number[group[0]])
            for group in groups
        ]
        blocks = _groups([_named_in(own) for own in needs])[::-1]
        order = [unit for block in blocks for unit in block]
        place = _numbers([[unit] for unit in order])
        self.needs = [_joined([needs[unit]], place, place[unit]) for unit in order]
        self.blocks = [range(place[block[0]], place[block[0]] + len(block)) for block in blocks]
        self.unit_of = np.take(place, np.take(number, self.unit_of))

    def _lost_with(self) -> list[list[int]]:
        """Within cycles, the units that fall with each one, by whatever way."""
        lost: list[list[int]] = [[] for _ in self.needs]
        for block in self.blocks:
            if 1 < len(block) <= _MOST_TO_MERGE:
                table = np.ones((len(self), len(block)), bool)
                table[block, range(len(block))] = False
                self._settle(block, table)
                for unit, kept in zip(block, table[block].T, strict=True):
                    lost[unit] = (block[0] + np.flatnonzero(~kept)).tolist()
        return lost

    def _drop_implied(self, unit: int) -> None:
        """A prerequisite of a prerequisite says nothing new, and would widen the tables."""
        for alternatives in self.needs[unit]:
            implied = []
            for place, alternative in enumerate(alternatives):
                behind = reduce(or_, (self.implied[own] ^ 1 << own for own in alternative), 0)
                alternatives[place] = tuple(own for own in alternative if not behind >> own & 1)
                implied.append(reduce(or_, (1 << own for own in alternatives[place]), behind))
            self.implied[unit] |= reduce(and_, implied)

    def in_reach(self, unit: int, table: np.ndarray | dict[int, np.ndarray]) -> np.ndarray:
        found = np.True_
        for alternatives in self.needs[unit]:
            ways = (reduce(and_, (table[own] for own in way), np.True_) for way in alternatives)
            found = found & reduce(or_, ways)
        return found  # type: ignore[return-value]

    def _settle(self, block: range, table: np.ndarray) -> None:
        changed = True
        while changed:
            before = np.count_nonzero(table[block.start : block.stop])
            for unit in block:
                table[unit] &= self.in_reach(unit, table)
            changed = len(block) > 1 and bool(np.count_nonzero(table[block]) < before)

    def largest_states(self, table: np.ndarray) -> np.ndarray:
        """The largest state within each column."""
        table = np.array(table, order="C")
        for block in self.blocks:
            self._settle(block, table)
        return table

    def steps_up(self, states: np.ndarray) -> np.ndarray:
        """True for the units of the smallest steps up from each state."""
        found = np.zeros(states.shape, bool)
        for block in self.blocks:
            if len(block) == 1:
                found[block[0]] = self.in_reach(block[0], states) & ~states[block[0]]
        for knot in self.knots:
            bits, own = 1 << np.arange(len(knot.scope)), knot.scope[-knot.size :]
            ready = np.zeros((2 ** len(bits), knot.size), bool)
            ready[knot.rows @ bits] = [
                [any(u in step for step in steps) for u in own] for steps in knot.steps
            ]
            found[own] = ready[bits @ states[knot.scope]].T
        return found

    def allowed(self, block: range) -> tuple[list[int], np.ndarray]:
        """A block's prerequisites and own units, and the rows in which no unit is out of reach."""
        scope = [
            *sorted({p for unit in block for p in self.parents(unit)}.difference(block)),
            *block,
        ]
        if len(scope) > MOST_IN_A_KNOT:
            raise TooWideError(
                scope[::-1],
                "a cycle of alternatives and its prerequisites pass the limit of "
                f"{MOST_IN_A_KNOT} items",
            )
        rows = all_rows(len(scope))
        columns = dict(zip(scope, rows.T, strict=True))
        return scope, rows[reduce(and_, (~columns[u] | self.in_reach(u, columns) for u in block))]

    @cached_property
    def bearing(self) -> np.ndarray:
        """By unit, as 64-bit words: itself and all that come before it by any alternative."""
        found = [1 << unit for unit in range(len(self))]
        for block in self.blocks:
            before = reduce(or_, (found[p] for unit in block for p in (unit, *self.parents(unit))))
            found[block.start : block.stop] = [before] * len(block)
        width = -(-len(self) // 64) * 8
        return np.array(
            [np.frombuffer(bits.to_bytes(width, "little"), sets.WORD) for bits in found]
        )

    @cached_property
    def knots(self) -> list[Knot]:
        return [self._knot(block) for block in self.blocks if len(block) > 1]

    def _knot(self, block: range) -> Knot:
        scope, rows = self.allowed(block)
        outer, own = np.hsplit(rows, [len(scope) - len(block)])
        keys, steps = (
            outer @ (1 << np.arange(outer.shape[1])),
            [frozenset[frozenset[int]]()] * len(rows),
        )
        for key in np.unique(keys):
            places = np.flatnonzero(keys == key)
            covers = sets.Covers(own[places])
            for number, place in enumerate(places):
                added = own[places[covers.above(number)]] & ~own[place]
                steps[place] = frozenset(
                    frozenset((block[0] + np.flatnonzero(step)).tolist()) for step in added
                )
        return Knot(scope, len(block), rows, steps)


def all_rows(n_columns: int) -> np.ndarray:
    return (np.arange(2**n_columns)[:, None] >> np.arange(n_columns) & 1).astype(bool)


def _named_in(needs: Clauses) -> list[int]:
    return sorted({unit for alternatives in needs for way in alternatives for unit in way})


def _groups(links: list[list[int]]) -> list[list[int]]:
    return list({group[0]: group for group in sets.cycles_of(links).values()}.values())


def _numbers(groups: list[list[int]]) -> list[int]:
    number = {member: place for place, group in enumerate(groups) for member in group}
    return [number[member] for member in range(len(number))]


def _joined(members: list[Clauses], number: list[int], own: int) -> Clauses:
    """All that the members need, under new numbers. What has no alternative goes into one list."""
    certain: set[int] = set()
    choices = []
    for alternatives in (one for needs in members for one in needs):
        ways = sorted(
            {tuple(sorted({number[unit] for unit in way} - {own})) for way in alternatives}
        )
        if len(ways) == 1:
            certain.update(ways[0])
        elif ways[0]:
            choices.append(ways)
    return [[tuple(sorted(certain))], *choices]
