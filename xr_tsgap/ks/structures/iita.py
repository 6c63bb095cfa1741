"""Finding a structure in the responses."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.implications import Evidence
from xr_tsgap.ks.core.patterns import aggregate, pair_tables
from xr_tsgap.ks.data.intake import as_sample
from xr_tsgap.ks.data.labels import Items
from xr_tsgap.ks.data.symptoms import answers_decide_masks, refuse_routing
from xr_tsgap.ks.data.treatments import TREATMENTS
from xr_tsgap.ks.structures.states import KnowledgeStructure, space_from_prerequisites

MOST_ITEMS = 200
Pairs = list[tuple[Hashable, Hashable]]


class Relation(Sequence[tuple[Hashable, Hashable]]):
    """The pairs of one candidate. Candidates are nested, so all can share one table."""

    def __init__(self, items: Items, joins: np.ndarray, number: int) -> None:
        self.items, self.joins, self.number = items, joins, number

    @cached_property
    def pairs(self) -> Pairs:
        return [
            (self.items[i], self.items[j])
            for i, j in np.argwhere(self.joins <= self.number).tolist()
        ]

    def __getitem__(self, place: Any) -> Any:
        return self.pairs[place]

    def __len__(self) -> int:
        return len(self.pairs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self.pairs == list(other)

    def __repr__(self) -> str:
        return repr(self.pairs)


@dataclass(frozen=True, eq=False, repr=False)
class IITAResult:
    """The prerequisites that fit best.

    Attributes
    ----------
    items, variant
        As given.
    relation
        The pairs (prerequisite, item). Items that nobody answered together form no pair.
    diff
        The mean squared difference between observed and expected counterexamples.
    error_rate
        The estimated chance of a counterexample from someone who solves the later item.
    candidates
        `n_pairs`, `diff`, `error_rate` and the `relation` of each that was tried, the empty one
        first.
    unobserved_pairs
        The pairs of items that nobody answered together.
    """

    items: Items
    variant: str
    relation: Pairs
    diff: float
    error_rate: float
    candidates: pd.DataFrame
    unobserved_pairs: Pairs

    @cached_property
    def structure(self) -> KnowledgeStructure:
        """The knowledge space of the relation, ready to fit."""
        return space_from_prerequisites(self.items, self.relation)

    def __repr__(self) -> str:
        shown = ", ".join(f"{first} < {second}" for first, second in self.relation[:20])
        rest = f" and {len(self.relation) - 20} more" if len(self.relation) > 20 else ""
        if len(self.candidates) == 1:
            shown = "No items go together beyond chance. With few people, an order may go unseen."
        return (
            f"IITA ({self.variant}), best of {len(self.candidates)} candidates: "
            f"diff {self.diff:.4g}, error rate {self.error_rate:.3f}\n{shown}{rest}"
        )


@serial_blas
def iita(
    data: Any,
    items: Iterable[Hashable] | None = None,
    *,
    variant: Literal["minimized", "corrected", "original"] = "minimized",
    counts: Any = None,
    na_values: Any = None,
    presented: Any = None,
    missing: Literal["ignore", "wrong"] = "ignore",
) -> IITAResult:
    """Inductive item tree analysis (Schrepp, 1999; Sargin and Ünlü, 2009).

    With missing cells, which is this library's extension, each pair is judged on the people who
    answered both items. A stop rule or routing would bias that, and raises.

    Parameters
    ----------
    data, counts, na_values, presented
        As for `fit_blim`.
    items
        The columns to use; by default all but that of the counts.
    variant
        `"minimized"`, `"corrected"` or `"original"`.
    missing
        `"ignore"` or `"wrong"`.

    Returns
    -------
    IITAResult

    References
    ----------
    Schrepp (1999), Mathematical Social Sciences 38. Sargin and Ünlü (2009), Mathematical Social
    Sciences 58.

    Examples
    --------
    >>> rows = pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 1]})
    >>> iita(rows).relation
    [('a', 'b')]
    """
    variant = checks.choice("variant", variant, ["minimized", "corrected", "original"])
    missing = checks.choice("treatment of missing cells", missing, ["ignore", "wrong"])
    responses = as_sample(data, items, counts, na_values, presented, is_choice=True)
    items = responses.items
    if len(items) > MOST_ITEMS:
        raise ValueError(f"IITA takes up to {MOST_ITEMS} items, not {len(items)}; pass items=.")
    patterns = aggregate(
        TREATMENTS[missing].answers(responses.codes), responses.counts
    ).informative()
    if not ((patterns.answers >= 0).sum(axis=1) > 1).any():
        raise ValueError("IITA compares items, and nobody answered two of them.")
    refuse_routing(
        answers_decide_masks(TREATMENTS[missing], patterns),
        "IITA would find false prerequisites",
        "Pass items= that everyone got, or let choose_structure judge some candidates",
    )
    evidence = Evidence(pair_tables(patterns), patterns.weights.sum())
    joins = evidence.candidates()
    n_pairs, diff, error_rate = evidence.misfits(joins, variant)
    relations = [Relation(items, joins, number) for number in range(len(diff))]
    candidates = pd.DataFrame({"n_pairs": n_pairs, "diff": diff, "error_rate": error_rate})
    candidates["relation"] = np.fromiter(relations, object, len(diff))
    best = int(diff.argmin())
    strangers = [(items[i], items[j]) for i, j in np.argwhere(np.triu(~evidence.met, 1))]
    found = list(relations[best]), float(diff[best]), float(error_rate[best])
    return IITAResult(items, variant, *found, candidates, strangers)
