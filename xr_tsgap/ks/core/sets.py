"""Families of sets, each set a Python integer whose bit `q` stands for element `q`."""

from collections.abc import Iterable, Sequence

import numpy as np

from xr_tsgap._jit import kernel

MOST_STATES = 2**20
MOST_CELLS = 2**25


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
            "Add prerequisites, merge skills, or split the items into separate structures."
        )


def unions(generators: Iterable[int], n_items: int) -> set[int]:
    """The empty set and every union of the generators."""
    family = {0}
    for generator in sorted(set(generators), key=int.bit_count):
        if generator not in family:
            family.update([member | generator for member in family])
            check_size(len(family), n_items)
    return family


def transitive_closure(relation: np.ndarray) -> np.ndarray:
    """The least reflexive and transitive relation that contains a boolean square matrix."""
    closure = relation | np.eye(len(relation), dtype=bool)
    for middle in range(len(closure)):
        closure[closure[:, middle]] |= closure[middle]
    return closure


def downsets(requires: np.ndarray) -> np.ndarray:
    """The states in which item `i` is mastered only together with each `j` of `requires[i, j]`."""
    n_items = len(requires)
    family = unions(to_sets(transitive_closure(requires)), n_items)
    return to_table(list(family), n_items)


def by_size(table: np.ndarray) -> np.ndarray:
    """The rows from small to large, and within one size by their earliest elements."""
    return table[size_order(table)]


def size_order(table: np.ndarray) -> np.ndarray:
    return np.lexsort([*np.packbits(~table, axis=1).T[::-1], table.sum(axis=1)])


def to_words(table: np.ndarray) -> np.ndarray:
    """The rows of a boolean table as 64-bit words."""
    padded = np.zeros((len(table), -(-table.shape[1] // 64) * 8), np.uint8)
    padded[:, : -(-table.shape[1] // 8)] = np.packbits(table, axis=1)
    return padded.view(np.uint64)


def just_above(words: np.ndarray, order: np.ndarray, position: int) -> np.ndarray:
    """The positions of the minimal proper supersets of one set. `order` sorts the sets by size."""
    found = np.empty(len(words), np.intp)
    return found[: _just_above(words, order, position, found)]


@kernel
def _is_within(words: np.ndarray, inner: int, outer: int) -> bool:
    for word in range(words.shape[1]):  # noqa: SIM110  (numba has no generators.)
        if words[inner, word] & ~words[outer, word]:
            return False
    return True


@kernel
def _just_above(words: np.ndarray, order: np.ndarray, position: int, found: np.ndarray) -> int:
    count = 0
    for other in order:
        if other != position and _is_within(words, position, other):
            lower = 0
            while lower < count and not _is_within(words, found[lower], other):
                lower += 1
            if lower == count:
                found[count] = other
                count += 1
    return count


def neighbours(table: np.ndarray) -> np.ndarray:
    """Set by element: whether adding or removing that element gives another set of the family."""
    sets = to_sets(table)
    family = set(sets)
    bits = [1 << q for q in range(table.shape[1])]
    return np.array([[s ^ bit in family for s in sets] for bit in bits]).T


def is_union_closed(table: np.ndarray) -> bool:
    """Whether the family holds the empty set and all unions of its sets."""
    family, span = set(to_sets(table)), {0}
    for member in sorted(family, key=int.bit_count):
        if member not in span:
            span.update([other | member for other in span])
            if len(span) > len(family):
                return False
    return span == family


def covers(table: np.ndarray) -> np.ndarray:
    """The pairs of positions (smaller, larger) that have no other set between them."""
    sets = table.astype(np.float32)
    below = (sets @ (1 - sets).T == 0) & ~np.eye(len(sets), dtype=bool)
    steps = below.astype(np.float32)
    return np.argwhere(below & (steps @ steps == 0))
