"""The sum over all states of a course, as a fixed list of products and sums.

The units are summed out one at a time, in min-fill order, which is the way up a junction tree.
Only the cells that the prerequisites allow are kept. `propagation.py` runs the list.
"""

import heapq
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from xr_tsgap.ks.core.exceptions import TooWideError
from xr_tsgap.ks.core.propagation import ADD, BLOCKED, INVERT, MASTERED, ONE, READY, SET
from xr_tsgap.ks.core.units import Knot, Units, all_rows

MOST_OPERATIONS, MOST_WIDTH = 1_000_000, 40
_TOO_WIDE = f"past the limit of {MOST_OPERATIONS:,} products a person, too many chains meet"
_MOST_PARENTS = 4
"""More are joined two at a time by gates, so that no table grows with their number."""
_MOST_UNSCALED = 12
"""A product over more units could underflow, so it is scaled to a sum of one."""


class Circuit(NamedTuple):
    """Node `ONE` is followed by three leaves for each unit, and two for each coin of a knot.

    An operation (out, a, b, kind) sets `out` to `a * b`, adds that to it, or inverts it.
    """

    operations: np.ndarray
    n_nodes: int
    """The last one is the result."""
    n_units: int
    coins: np.ndarray
    """The units in knots."""
    n_input_operations: int
    """These first ones sum over the coins of knots. They are sums in a maximum too."""
    n_inputs: int
    unit_of_leaf: np.ndarray

    @property
    def n_leaves(self) -> int:
        return 1 + 3 * self.n_units + 2 * len(self.coins)

    def leaves(self, kind: int) -> slice:
        return slice(1 + kind * self.n_units, 1 + (kind + 1) * self.n_units)

    @property
    def coin_leaves(self) -> tuple[slice, slice]:
        """Those of success, and those of failure."""
        first = 1 + 3 * self.n_units
        return slice(first, self.n_leaves, 2), slice(first + 1, self.n_leaves, 2)

    def count_states(self) -> int:
        values = [1] * self.n_nodes
        values[self.coin_leaves[0]] = [0] * len(self.coins)
        for out, a, b, kind in self.operations.tolist():
            values[out] = (
                1 if kind == INVERT else values[a] * values[b] + (kind == ADD) * values[out]
            )
        return values[-1]


class _Table(NamedTuple):
    scope: list[int]
    rows: np.ndarray
    nodes: np.ndarray
    """The node that holds the value of each row."""
    n_unscaled: int


def compile_circuit(units: Units) -> Circuit:
    builder = _Builder(units)
    stays = [[builder.staying(steps) for steps in knot.steps] for knot in units.knots]
    inputs = builder.n_operations, builder.n_nodes
    tables = [builder.of_knot(knot, own) for knot, own in zip(units.knots, stays, strict=True)]
    tables += [builder.of_unit(block[0]) for block in units.blocks if len(block) == 1]
    builder.sum_out([*tables, *builder.gates.values()])
    coins = np.array(list(builder.coin_of), np.intp)
    unit_of_leaf = np.concatenate([[0], np.tile(np.arange(len(units)), 3), coins.repeat(2)])
    return Circuit(
        np.concatenate(builder.operations),
        builder.n_nodes,
        len(units),
        coins,
        *inputs,
        unit_of_leaf,
    )


class _Builder:
    def __init__(self, units: Units) -> None:
        self.units, self.implied = units, list(units.implied)
        tied = [unit for block in units.blocks if len(block) > 1 for unit in block]
        self.coin_of = {unit: 1 + 3 * len(units) + 2 * k for k, unit in enumerate(tied)}
        self.n_nodes, self.n_operations = 1 + 3 * len(units) + 2 * len(tied), 0
        self.operations: list[np.ndarray] = []
        self.gates: dict[tuple[bool, int, int], _Table] = {}
        self.stays: dict[frozenset[frozenset[int]], int] = {frozenset(): ONE}

    def emit(
        self, a: np.ndarray, b: np.ndarray | int, groups: np.ndarray | None = None
    ) -> np.ndarray:
        """New nodes for the products, or for their sums by group. Groups are numbered from 0."""
        groups = np.arange(len(a)) if groups is None else groups
        order = groups.argsort(kind="stable")
        added = np.empty((len(a), 4), np.uint32)
        added[:, 0], added[:, 1], added[:, 2], added[:, 3] = self.n_nodes + groups, a, b, SET
        added = added[order]
        added[:, 1:3] = np.sort(added[:, 1:3])[:, ::-1]  # The way down skips a `b` that is ONE.
        added[1:, 3][added[1:, 0] == added[:-1, 0]] = ADD
        self.operations.append(added)
        first, self.n_nodes = self.n_nodes, int(added[-1, 0]) + 1
        self.n_operations += len(a)
        return np.arange(first, self.n_nodes)

    def leaf(self, kinds: np.ndarray, unit: int) -> np.ndarray:
        return 1 + kinds * len(self.units) + unit

    def of_unit(self, unit: int) -> _Table:
        parents = self.units.parents(unit)
        if len(parents) <= _MOST_PARENTS:
            rows = all_rows(len(parents) + 1)
            reach = self.units.in_reach(unit, dict(zip(parents, rows.T, strict=False)))
        else:
            choices = filter(all, self.units.needs[unit])
            gates = [self.gate(False, [self.gate(True, way) for way in ways]) for ways in choices]
            parents, rows = [self.gate(True, gates)] if gates else [], all_rows(1 + bool(gates))
            reach = rows[:, 0] | (not gates)
        kinds = np.where(rows[:, -1], MASTERED, np.where(reach, READY, BLOCKED))
        allowed = reach | ~rows[:, -1]
        return _Table([*parents, unit], rows[allowed], self.leaf(kinds[allowed], unit), 1)

    def gate(self, needs_all: bool, inputs: tuple[int, ...] | list[int]) -> int:
        """A variable that is true if all of the inputs are, or any."""

        def pair(a: int, b: int) -> int:
            if a != b and (needs_all, a, b) not in self.gates:
                rows, (first, second) = all_rows(2), (self.implied[a], self.implied[b])
                rows = np.column_stack([rows, rows.all(axis=1) if needs_all else rows.any(axis=1)])
                self.gates[needs_all, a, b] = _Table(
                    [a, b, len(self.implied)], rows, np.full(4, ONE), 0
                )
                self.implied.append(first | second if needs_all else first & second)
                if len(self.gates) > MOST_OPERATIONS // 50:
                    raise TooWideError(list(inputs), _TOO_WIDE)
            return a if a == b else self.gates[needs_all, a, b].scope[-1]

        return reduce(pair, inputs)

    def staying(self, steps: frozenset[frozenset[int]]) -> int:
        """The chance that each of these steps has a coin that fails."""
        if steps not in self.stays:
            unit = min(min(steps, key=lambda step: (len(step), sorted(step))))
            coins = [self.coin_of[unit] + 1]
            rests = [self.staying(frozenset(step for step in steps if unit not in step))]
            if frozenset([unit]) not in steps:
                coins.append(self.coin_of[unit])
                rests.append(self.staying(frozenset(step - {unit} for step in steps)))
            (self.stays[steps],) = self.emit(
                np.array(coins), np.array(rests), np.zeros(len(coins), int)
            )
        return self.stays[steps]

    def of_knot(self, knot: Knot, stays: list[int]) -> _Table:
        nodes = np.array(stays)
        for column in range(-knot.size, 0):
            unit = knot.scope[column]
            ready = [any(unit in step for step in steps) for steps in knot.steps]
            kinds = np.where(knot.rows[:, column], MASTERED, np.where(ready, READY, BLOCKED))
            nodes = self.emit(nodes, self.leaf(kinds, unit))
        return _Table(knot.scope, knot.rows, nodes, knot.size)

    def sum_out(self, tables: list[_Table]) -> None:
        left = dict(enumerate(tables))
        holders: list[list[int]] = [[] for _ in self.implied]
        for number, table in left.items():
            for variable in table.scope:
                holders[variable].append(number)
        # The whole order comes first, since finding it refuses most wide courses.
        order = list(_min_fill([table.scope for table in tables], len(holders)))
        for number, variable in enumerate(order, len(left)):
            bucket = sorted(
                (left.pop(n) for n in holders[variable] if n in left), key=lambda t: len(t.rows)
            )
            if len(bucket) == 1:
                bucket.insert(0, _EMPTY)
            left[number] = self.join(reduce(self.join, bucket[:-1]), bucket[-1], variable)
            for other in left[number].scope:
                holders[other].append(number)
        self.emit(reduce(self.join, left.values()).nodes, ONE)

    def join(self, first: _Table, second: _Table, summed: int | None = None) -> _Table:
        """The product of two tables, summed over one variable if it is given."""
        shared = [v for v in first.scope if v in second.scope]
        new = [k for k, v in enumerate(second.scope) if v not in shared]
        scope = first.scope + [second.scope[k] for k in new]
        ours, theirs = (
            _keys(t.rows[:, [t.scope.index(v) for v in shared]]) for t in (first, second)
        )
        order = theirs.argsort(kind="stable")
        begins, ends = (theirs[order].searchsorted(ours, side) for side in ("left", "right"))  # type: ignore[call-overload]
        if self.n_operations + (ends - begins).sum() > MOST_OPERATIONS:
            raise TooWideError(scope, _TOO_WIDE)
        i = np.arange(len(ours)).repeat(ends - begins)
        j = order[np.arange(len(i)) + (ends - (ends - begins).cumsum())[i]]
        rows = np.hstack([first.rows[i], second.rows[:, new][j]])
        if new and len(shared) < len(first.scope):  # These may rule each other out from afar.
            implies = np.array(
                [[self.implied[u] >> v & 1 for v in scope] for u in scope], np.float32
            )
            possible = ~((rows @ implies > 0) & ~rows).any(axis=1)
            rows, i, j = rows[possible], i[possible], j[possible]
        a, b = first.nodes[i], second.nodes[j]
        if summed is not None:
            rows = np.delete(rows, scope.index(summed), axis=1)
            scope.remove(summed)
            _, firsts, groups = np.unique(_keys(rows), return_index=True, return_inverse=True)
            rows, nodes = rows[firsts], self.emit(a, b, groups)
        elif (a == ONE).all() or (b == ONE).all():
            nodes = np.maximum(a, b)
        else:
            _, firsts, places = np.unique(
                a * self.n_nodes + b, return_index=True, return_inverse=True
            )
            nodes = self.emit(a[firsts], b[firsts])[places]
        n_unscaled = first.n_unscaled + second.n_unscaled
        if n_unscaled > _MOST_UNSCALED:
            nodes, n_unscaled = self.scaled(nodes), 0
        return _Table(scope, rows, nodes, n_unscaled)

    def scaled(self, nodes: np.ndarray) -> np.ndarray:
        nodes, places = np.unique(nodes, return_inverse=True)
        (scale,) = self.emit(nodes, ONE, np.zeros(len(nodes), int))
        self.operations.append(np.array([[scale, ONE, ONE, INVERT]], np.uint32))
        return self.emit(nodes, scale)[places]


_EMPTY = _Table([], np.zeros((1, 0), bool), np.array([ONE]), 0)


def _keys(rows: np.ndarray) -> np.ndarray:
    return rows @ (1 << np.arange(rows.shape[1]))


def _min_fill(scopes: list[list[int]], n_variables: int) -> Iterator[int]:
    """Each next variable is the one whose going links the fewest of its neighbours anew."""
    near: list[set[int]] = [set() for _ in range(n_variables)]
    n_links = [0] * n_variables  # Among each one's neighbours.

    def link(variables: set[int]) -> None:
        for one in variables:
            for other in variables - near[one] - {one}:
                common = near[one] & near[other]
                for third in common:
                    n_links[third] += 1
                for end, new in (one, other), (other, one):
                    n_links[end] += len(common)
                    near[end].add(new)

    def cost(variable: int) -> tuple[int, int, int]:
        size = len(near[variable])
        linked = 0 if size > MOST_WIDTH else 2 * n_links[variable]
        return size * (size - 1) - linked, size, variable

    for scope in scopes:
        link(set(scope))
    costs = {variable: cost(variable) for variable in range(n_variables)}
    queue = sorted(costs.values())
    while queue:
        best = heapq.heappop(queue)
        if costs.get(variable := best[-1]) != best:
            continue
        if len(near[variable]) >= MOST_WIDTH:
            raise TooWideError([variable, *sorted(near[variable])], _TOO_WIDE)
        del costs[variable]
        yield variable
        link(near[variable])
        for other in near[variable]:
            near[other].remove(variable)
            n_links[other] -= len(near[variable]) - 1
            costs[other] = cost(other)
            heapq.heappush(queue, costs[other])
