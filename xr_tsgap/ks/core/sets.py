"""Families of sets: as boolean tables, as Python integers and as rows of 64-bit words.

In the last two, bit `q` stands for element `q`.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np

from xr_tsgap._jit import kernel

type Clauses = list[list[tuple[int, ...]]]
"""For each item, its alternatives: sorted positions of other items. `[()]` needs nothing."""

WORD = np.dtype("<u8")
MOST_STATES = 2**20
MOST_CELLS = 2**25
_BITS_OF_BYTES = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(np.uint64)


def to_sets(table: np.ndarray) -> list[int]:
    """The rows of a boolean table."""
    packed = np.packbits(table, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in packed]


def to_table(sets: Sequence[int], n_elements: int) -> np.ndarray:
    width = -(-n_elements // 8)
    packed = np.frombuffer(b"".join(s.to_bytes(width, "little") for s in sets), np.uint8)
    bits = np.unpackbits(packed.reshape(len(sets), width), 1, n_elements, "little")
    return bits.view(bool)


def check_size(n_states: int, n_items: int) -> None:
    most = min(MOST_STATES, MOST_CELLS // n_items)
    if n_states > most:
        raise ValueError(
            f"The structure has more than {most:,} states, the limit for {n_items:,} items. "
            "Add prerequisites, merge skills, or split the items into separate structures. "
            "For prerequisites, ks.Course with fit_slm needs no list of states."
        )


class _Span:
    """The empty set and every union of the sets that were added."""

    def __init__(self, n_elements: int) -> None:
        self.sets = {0}
        self.ranked = np.zeros(1, np.uint64) if n_elements <= 64 else None

    def add(self, new: int) -> None:
        if self.ranked is None:
            # Nested sets give nothing new, and in long chains their hashes collide.
            self.sets.update([union for old in self.sets if old != (union := old | new) != new])
            self.sets.add(new)
            return
        # For sets of one word, sorting is several times faster than Python's hashing.
        grown = np.sort(self.ranked | np.uint64(new))
        grown = grown[np.append(True, grown[1:] != grown[:-1])]
        places = self.ranked.searchsorted(grown)
        fresh = self.ranked[places % len(self.ranked)] != grown
        self.ranked = np.insert(self.ranked, places[fresh], grown[fresh])
        self.sets.update(grown[fresh].tolist())


def unions(generators: Iterable[int], n_items: int) -> set[int]:
    """The empty set and every union of the generators."""
    span = _Span(n_items)
    for generator in sorted(set(generators), key=int.bit_count):
        if generator not in span.sets:
            span.add(generator)
            check_size(len(span.sets), n_items)
    return span.sets


def basis(table: np.ndarray) -> np.ndarray | None:
    """The positions of the sets that are no union of others, from small to large.

    None if the family lacks the empty set or some union of its sets.
    """
    sets, span, found = to_sets(table), _Span(table.shape[1]), []
    for position in size_order(table).tolist():
        if sets[position] not in span.sets:
            found.append(position)
            span.add(sets[position])
            if len(span.sets) > len(sets):
                return None
    return np.array(found, np.intp)


def minimal_for(table: np.ndarray) -> np.ndarray:
    """Set by element: whether the set holds the element and no smaller set within it does."""
    words = to_words(table)
    own = words.copy()
    for position, row in enumerate(words):
        within = ~(words & ~row).any(axis=1)
        within[position] = False
        own[position] &= ~np.bitwise_or.reduce(words[within], axis=0)
    return from_words(own, table.shape[1])


def transitive_closure(relation: np.ndarray) -> np.ndarray:
    """The least reflexive and transitive relation that contains a boolean square matrix."""
    closure = relation | np.eye(len(relation), dtype=bool)
    for middle in range(len(closure)):
        closure[closure[:, middle]] |= closure[middle]
    return closure


def satisfying(clauses: Clauses) -> np.ndarray:
    """The sets in which each item has one of its alternatives, in no particular order.

    The items are decided one at a time. For each way to decide them so far there is one row: the
    largest state that agrees with it. So every row is a state, and no work is spent on dead ends.
    """
    n_items = len(clauses)
    users: list[list[int]] = [[] for _ in clauses]
    bound: list[list[int]] = [[] for _ in clauses]  # The users that have no way around the item.
    for user, alternatives in enumerate(clauses):
        for item in set().union(*alternatives):
            users[item].append(user)
        for item in set(alternatives[0]).intersection(*alternatives[1:]):
            bound[item].append(user)
    decided = np.zeros(n_items, bool)

    @cache
    def needs(item: int) -> list[tuple[np.ndarray, np.ndarray]]:
        return [_mask(alternative) for alternative in clauses[item]]

    def without(rows: np.ndarray, item: int) -> np.ndarray:
        # What rests on the item goes too. A row that would lose a decided item is dropped.
        rows[:, item // 64] ^= _bit(item)
        lost = [item]
        while lost and len(rows):
            held = from_words(np.bitwise_or.reduce(rows, keepdims=True), n_items)[0]
            suspects = np.array(list({user for q in lost for user in users[q]}), np.intp)
            rows, lost, broken = np.asfortranarray(rows), [], np.zeros(len(rows), bool)
            for user in suspects[held[suspects]].tolist():
                fails = _holds(rows, user)
                for columns, bits in needs(user):
                    fails &= (~rows[:, columns] & bits).any(axis=1)
                if decided[user]:
                    broken |= fails
                elif fails.any():
                    rows[:, user // 64] ^= fails * _bit(user)
                    lost.append(user)
            rows = rows[~broken]
        return rows

    words, count = to_words(np.ones((1, n_items), bool)), 1
    cycles = cycles_of(bound)
    # With an item's users decided before it, its loss seldom spreads.
    for item in _depth_first(users, range(n_items), [False] * n_items):
        if decided[item]:
            continue
        listed = words[:count]
        columns, bits = _mask([user for user in bound[item] if decided[user]])
        may_lack = _holds(listed, item) & ~(listed[:, columns] & bits).any(axis=1)
        new = without(listed[may_lack], item)
        check_size(count + len(new), n_items)
        if count + len(new) > len(words):
            words = np.concatenate([words, np.empty_like(words)])
        words[count : count + len(new)] = new
        count += len(new)
        decided[cycles[item]] = True
    return from_words(words[:count], n_items)


def _depth_first(links: list[list[int]], starts: Iterable[int], seen: list[bool]) -> Iterator[int]:
    """The unseen items that the starts lead to, each after its links as far as cycles allow."""
    path = [(-1, iter(starts))]
    while path:
        item, rest = path[-1]
        if (linked := next((q for q in rest if not seen[q]), None)) is not None:
            seen[linked] = True
            path.append((linked, iter(links[linked])))
        else:
            path.pop()
            if path:
                yield item


def cycles_of(links: list[list[int]]) -> dict[int, list[int]]:
    """For each item, those that it both leads to and is led to from, by Kosaraju's two passes.

    An item comes before all others that it leads to.
    """
    back: list[list[int]] = [[] for _ in links]
    for item, linked in enumerate(links):
        for other in linked:
            back[other].append(item)
    order = list(_depth_first(links, range(len(links)), [False] * len(links)))
    seen = [False] * len(links)
    groups = [list(_depth_first(back, [item], seen)) for item in reversed(order)]
    return {item: group for group in groups for item in group}


def _bit(element: int) -> np.uint64:
    return np.uint64(1 << element % 64)


def _holds(words: np.ndarray, element: int) -> np.ndarray:
    return words[:, element // 64] & _bit(element) != 0


def _mask(elements: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The words that hold the elements, and the elements' bits in each."""
    row = np.zeros((1, max(elements, default=0) + 1), bool)
    row[0, list(elements)] = True
    (words,) = to_words(row)
    (columns,) = words.nonzero()
    return columns, words[columns]


def by_size(table: np.ndarray) -> np.ndarray:
    """The rows from small to large, and within one size by their earliest elements."""
    return table[size_order(table)]


def size_order(table: np.ndarray) -> np.ndarray:
    return np.lexsort([*np.packbits(~table, axis=1).T[::-1], table.sum(axis=1)])


def to_words(table: np.ndarray) -> np.ndarray:
    """The rows of a boolean table as 64-bit words."""
    padded = np.zeros((len(table), -(-table.shape[1] // 64) * 8), np.uint8)
    padded[:, : -(-table.shape[1] // 8)] = np.packbits(table, axis=1, bitorder="little")
    return padded.view(WORD)


def from_words(words: np.ndarray, n_elements: int) -> np.ndarray:
    packed = np.ascontiguousarray(words, WORD).view(np.uint8)
    return np.unpackbits(packed, 1, n_elements, "little").view(bool)


class Covers:
    """The minimal proper supersets of each row of a table of distinct sets."""

    def __init__(self, table: np.ndarray) -> None:
        self.table, self.order = (
            np.array(table, order="C"),
            table.sum(axis=1).argsort(kind="stable"),
        )
        # By element, the bits of the sets that hold it, from small to large. A last row has all.
        self.holders = to_words(np.vstack([table[self.order].T, np.ones(len(table), bool)]))

    def above(self, position: int) -> np.ndarray:
        found, scratch = np.empty(len(self.table), np.intp), self.holders[[-1, -1]]
        return found[: _above(self.table, self.order, self.holders, position, scratch, found)]


@kernel
def _above(
    table: np.ndarray,
    order: np.ndarray,
    holders: np.ndarray,
    position: int,
    scratch: np.ndarray,
    found: np.ndarray,
) -> int:
    """The smallest superset that is left is minimal, and rules out all that hold it."""
    left, beyond, n_words, count = scratch[0], scratch[1], holders.shape[1], 0
    for q in range(table.shape[1]):
        if table[position, q]:
            for word in range(n_words):
                left[word] &= holders[q, word]
    for first in range(n_words):
        for bit in range(64 if left[first] else 0):
            if left[first] >> np.uint64(bit) & np.uint64(1) and order[64 * first + bit] != position:
                other = found[count] = order[64 * first + bit]
                count += 1
                for word in range(n_words):
                    beyond[word] = left[word]
                for q in range(table.shape[1]):
                    if table[other, q] and not table[position, q]:
                        for word in range(n_words):
                            beyond[word] &= holders[q, word]
                for word in range(n_words):
                    left[word] ^= beyond[word]
    return count


def single_steps(table: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each element, the positions of the sets that differ by it alone: smaller, larger."""
    words = to_words(table)
    sizes = np.bitwise_count(words).sum(axis=1, dtype=np.intp)
    keys, hashes = _hashes(words)
    order = hashes.argsort()
    ranked = hashes[order]
    # Only an element of some set of the next size can be added. In a chain that leaves one.
    in_size = np.zeros((sizes.max() + 2, words.shape[1]), WORD)
    np.bitwise_or.at(in_size, sizes, words)
    addable = np.asfortranarray((in_size[sizes + 1] & ~words)[order])
    for element, key in enumerate(keys[: table.shape[1]]):
        (tried,) = _holds(addable, element).nonzero()
        wanted = ranked[tried] + key
        places = ranked.searchsorted(wanted) % len(ranked)
        found = ranked[places] == wanted
        lower, upper = order[tried[found]], order[places[found]]
        grown = words[lower]
        grown[:, element // 64] |= _bit(element)
        exact = (grown == words[upper]).all(axis=1)
        yield element, lower[exact], upper[exact]


def _hashes(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A key for each element, such that the sets, which must differ, have different sums."""
    rng = np.random.default_rng(0)
    while True:
        keys = np.frombuffer(rng.bytes(8 * 64 * words.shape[1]), np.uint64)
        by_byte = keys.reshape(-1, 8) @ _BITS_OF_BYTES
        hashes = np.zeros(len(words), np.uint64)
        for sums, column in zip(by_byte, words.view(np.uint8).T, strict=True):
            hashes += sums.take(column)
        if np.diff(np.sort(hashes)).all():
            return keys, hashes


def neighbours(table: np.ndarray) -> np.ndarray:
    """Set by element: whether adding or removing that element gives another set of the family."""
    found = np.zeros(table.shape, bool)
    for element, lower, upper in single_steps(table):
        found[lower, element] = found[upper, element] = True
    return found


def is_learning_space(table: np.ndarray, steps: np.ndarray) -> bool:
    """Whether the family, whose `neighbours` are `steps`, is a learning space.

    If each set is reached one element at a time, it is closed under union just when what can be
    added to a set can still be added after any other single step.
    """
    reachable = (steps & table).any(axis=1) | ~table.any(axis=1)
    if not (reachable.all() and table.all(axis=1).any()):
        return False
    words = to_words(steps & ~table)
    for element, lower, upper in single_steps(table):
        closed = words[lower] & ~words[upper]
        closed[:, element // 64] &= ~_bit(element)
        if closed.any():
            return False
    return True


def covers(table: np.ndarray) -> np.ndarray:
    """The pairs of positions (smaller, larger) that have no other set between them."""
    sets = table.astype(np.float32)
    below = (sets @ (1 - sets).T == 0) & ~np.eye(len(sets), dtype=bool)
    steps = below.astype(np.float32)
    return np.argwhere(below & (steps @ steps == 0))
