"""Choosing among structures by how well they predict people who were held out."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap._signatures import spell_out
from xr_tsgap.ks.core.exceptions import ReversedItemWarning, UnobservedItemWarning
from xr_tsgap.ks.data.blanks import check_blanks
from xr_tsgap.ks.data.folds import Folds
from xr_tsgap.ks.data.intake import as_sample
from xr_tsgap.ks.data.people import People
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix
from xr_tsgap.ks.fitting import FamilyFitOptions, fit_blim
from xr_tsgap.ks.structures.iita import IITAResult, iita
from xr_tsgap.ks.structures.states import KnowledgeStructure, as_structure, space_from_prerequisites

MOST_IITA_CANDIDATES, MOST_IITA_STATES = 12, 2000


@dataclass(frozen=True, eq=False, repr=False)
class StructureChoice:
    """Candidates from best to worst.

    Attributes
    ----------
    table
        By name: `n_states`; the held-out `log_loss` for each cell; how far that is `behind` the
        best; and the `std_error` of that distance.
    structures
        The candidates by name.
    """

    table: pd.DataFrame
    structures: dict[Hashable, KnowledgeStructure]

    @property
    def best(self) -> Hashable:
        """The name of the candidate with the lowest log loss."""
        return self.table.index[0]

    @property
    def structure(self) -> KnowledgeStructure:
        """That candidate."""
        return self.structures[self.best]

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.4f}".format)


class _Candidate(NamedTuple):
    structure: KnowledgeStructure
    options: Mapping[str, Any]
    found_again: Callable[[IncompleteResponseMatrix], KnowledgeStructure] | None = None
    """A structure that came from the data must not have seen the people who are held out."""


@spell_out(fit_blim)
def choose_structure(
    candidates: Any,
    data: Any,
    *,
    folds: int = 5,
    seed: checks.Seed = 0,
    **options: Unpack[FamilyFitOptions],
) -> StructureChoice:
    """Compare structures by k-fold held-out log loss. The options are those of `fit_blim`.

    People are dealt to the folds, or whole clusters if there are any. Each fold is predicted by the
    smoothed fit of the others.

    Parameters
    ----------
    candidates
        A dict by name, or a list. Each is a structure; a dict of arguments for `fit_blim` that
        holds one as "structure"; or the result of `iita`. The last stands for up to 12 of its
        candidates with at most 2,000 states, which are found anew without each fold.
    data
        As for `fit_blim`.
    folds
        The number of folds.
    seed
        Anything that `numpy.random.default_rng` takes.

    Returns
    -------
    StructureChoice

    Examples
    --------
    >>> chain = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> flat = ks.KnowledgeStructure(["a", "b", "c"], [["a"]])
    >>> df = ks.simulate_blim(chain, 500, seed=0)
    >>> df.ks.choose_structure({"chain": chain, "flat": flat}).best
    'chain'
    """
    given: dict[str, Any] = dict(options)
    named, rng = dict(_named(candidates)), checks.generator(seed)
    items = next(iter(named.values())).structure.items
    for name, candidate in named.items():
        if set(candidate.structure.items) != set(items):
            raise ValueError(
                f"The candidate {name!r} has other items than the first; give all the same."
            )
    reading = [given.pop(name, None) for name in ("counts", "na_values", "presented")]
    responses = as_sample(data, items, *reading, **{n: given.pop(n, None) for n in People._fields})
    check_blanks(responses, given.get("missing", "ignore"))
    dealt = Folds(responses, checks.whole("folds", folds, 2, 1000), rng)
    losses = {name: dealt.losses(_trainer(own, given, rng)) for name, own in named.items()}
    order = sorted(named, key=lambda name: losses[name].mean)
    best = losses[order[0]]
    rows = [
        (named[name].structure.n_states, losses[name].mean, *dealt.difference(losses[name], best))
        for name in order
    ]
    index = pd.Index(order, name="structure", tupleize_cols=False)
    table = pd.DataFrame(rows, index, ["n_states", "log_loss", "behind", "std_error"])
    return StructureChoice(table, {name: own.structure for name, own in named.items()})


def _trainer(
    candidate: _Candidate, options: Mapping[str, Any], rng: np.random.Generator
) -> Callable[[IncompleteResponseMatrix], Any]:
    def train(responses: IncompleteResponseMatrix) -> Any:
        structure, own, found_again = candidate
        with warnings.catch_warnings():  # A poor candidate shows in its loss.
            for kind in ReversedItemWarning, UnobservedItemWarning:
                warnings.simplefilter("ignore", kind)
            structure = found_again(responses) if found_again else structure
            return fit_blim(structure, responses, **{"seed": rng, **options, **own}).model

    return train


def _named(candidates: Any) -> Iterator[tuple[Hashable, _Candidate]]:
    if isinstance(candidates, IITAResult):
        candidates = {"iita": candidates}
    if not isinstance(candidates, Mapping | Sequence) or not candidates:
        raise TypeError("Give the candidates as a dict by name or a list, or the result of iita.")
    pairs = candidates.items() if isinstance(candidates, Mapping) else enumerate(candidates)
    for name, own in pairs:
        if isinstance(own, IITAResult):
            yield from _of_iita(name, own)
        elif isinstance(own, Mapping):
            options = dict(own)
            if options.keys() & {"missing", "counts", "na_values", "presented", *People._fields}:
                raise ValueError(f"All candidates must read the data alike; {name!r} does not.")
            yield name, _Candidate(as_structure(options.pop("structure", None)), options)
        else:
            yield name, _Candidate(as_structure(own), {})


def _of_iita(name: Hashable, found: IITAResult) -> Iterator[tuple[Hashable, _Candidate]]:
    relations, structures = found.candidates["relation"], {}
    for number in reversed(range(len(relations))):  # Each has more states than the one before.
        try:
            structure = space_from_prerequisites(found.items, relations[number])
        except ValueError:
            break
        if len(structure) > MOST_IITA_STATES:
            break
        structures[number] = structure
    if not structures:
        raise ValueError(
            f"Every candidate of IITA has over {MOST_IITA_STATES:,} states; use fewer items."
        )
    spread = np.linspace(min(structures), max(structures), MOST_IITA_CANDIDATES - 1).round()
    favourite = found.candidates["diff"].argmin()
    for number in sorted({*spread.astype(int).tolist(), int(favourite)} & structures.keys()):

        def found_again(responses: Any, n_pairs: int = len(relations[number])) -> Any:
            again = iita(responses, found.items, variant=found.variant).candidates  # type: ignore[arg-type]
            nearest = abs(again["n_pairs"] - n_pairs).idxmin()
            return space_from_prerequisites(found.items, again["relation"][nearest])

        yield f"{name} {number}", _Candidate(structures[number], {}, found_again)
