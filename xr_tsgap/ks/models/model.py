"""Models: parameters without data, which predict and simulate."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap._files import FilePath
from xr_tsgap._signatures import spell_out
from xr_tsgap.ks.core.draws import draw_codes
from xr_tsgap.ks.core.exceptions import UnfittableError
from xr_tsgap.ks.core.patterns import Patterns, row_blocks
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.data.cells import as_table
from xr_tsgap.ks.data.documents import Document, write_document
from xr_tsgap.ks.data.intake import check_counted
from xr_tsgap.ks.data.labels import (
    PerItem,
    check_table_size,
    item_index,
    per_item,
)
from xr_tsgap.ks.data.reading import Reading, ReadingOptions
from xr_tsgap.ks.data.samples import Sample, sample_of
from xr_tsgap.ks.data.treatments import MODELLED, Missing
from xr_tsgap.ks.models.assessing import Assessing
from xr_tsgap.ks.models.constraints import specify
from xr_tsgap.ks.models.parameters import read_vector, write_vector
from xr_tsgap.ks.models.prediction import Prediction
from xr_tsgap.ks.models.priors.course import read_levels
from xr_tsgap.ks.structures.states import (
    KnowledgeStructure,
    PerState,
    Structure,
    as_structure,
    per_state,
)

_ROUNDED_SUM = 0.05
"""How far from one a published prior may add up, having been rounded."""


class BLIM(Assessing):
    """A basic local independence model: its parameters, without any responses.

    Parameters
    ----------
    structure
        A `KnowledgeStructure`, or a 0/1 state-by-item DataFrame.
    beta, eta
        Careless errors and lucky guesses: one number, a mapping by item or a sequence.
    pi
        The probability of each state, as a sequence or a mapping; uniform by default.
    missing
        What a blank means in `predict`; see `fit_blim`. It is "model" if omission rates are given.
    omit_if_mastered, omit_if_not_mastered
        The chances of an omission, given like `beta`.

    References
    ----------
    Doignon and Falmagne (1999), Knowledge Spaces, Springer.

    Examples
    --------
    >>> model = ks.BLIM(ks.space_from_prerequisites(["a", "b"], [("a", "b")]), beta=0.1, eta=0.2)
    >>> model.predict({"b": 1}).mastery.round(2).to_numpy()
    array([[0.85, 0.69]])
    """

    def __init__(
        self,
        structure: Structure,
        beta: PerItem = 0.1,
        eta: PerItem = 0.1,
        pi: PerState | None = None,
        *,
        missing: Missing | None = None,
        omit_if_mastered: PerItem = 0.0,
        omit_if_not_mastered: PerItem = 0.0,
    ) -> None:
        structure = as_structure(structure)
        prior = {"pi": per_state(pi, structure, "pi", _ROUNDED_SUM)}
        self._build(
            structure, "BLIM", prior, missing, beta, eta, omit_if_mastered, omit_if_not_mastered
        )

    def _build(
        self,
        structure: Any,
        family: str,
        prior: Mapping[str, Any],
        missing: Any,
        *rates: PerItem,
        levels: int = 1,
    ) -> None:
        names = [name for pair in MODELLED.rates for name in pair]
        values = {n: per_item(own, structure.items, n) for n, own in zip(names, rates, strict=True)}
        omits = any(values[name].any() for name in names[2:])
        spec = specify(structure, None, missing or ("model" if omits else "ignore"), family, levels)
        if omits and spec.treatment is not MODELLED:
            raise ValueError(f"missing={missing!r} has no use for omission rates; leave one out.")
        vector = spec.pack(values | dict(prior))
        vars(self).update(structure=structure, spec=spec, vector=vector, reading=Reading())

    @staticmethod
    def of(structure: Any, spec: Specification, vector: np.ndarray, reading: Reading) -> BLIM:
        model = object.__new__(SLM if spec.prior.family == "SLM" else BLIM)
        vars(model).update(structure=structure, spec=spec, vector=vector, reading=reading)
        return model

    def predict(
        self, data: Any, *, na_values: Any = None, presented: Any = None, groups: Any = None
    ) -> Prediction:
        r"""What each row says about its person: :math:`P(K \mid R) \propto \pi_K P(R \mid K)`.

        Parameters
        ----------
        data
            A DataFrame, a response matrix, or an array in item order. Or one person's answers as a
            dict or Series, in which an absent item was not asked.
        na_values, presented
            As for `fit_blim`.
        groups
            If the model has groups: each row's, or one for all. By default, the fit's column.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> model = ks.BLIM(ks.space_from_prerequisites(["a", "b"], [("a", "b")]))
        >>> model.predict({"a": 1, "b": 0}).state.item()
        '{a}'
        """
        responses = self.reading.read(data, self.items, None, na_values, presented, None, groups)
        answers = responses.answers_for(self.spec)
        return Prediction(self, answers, self.reading.group_numbers(responses), responses.index)

    @property
    def pi_by_group(self) -> pd.DataFrame:
        """State by group, the probability of the state. Only from a fit with `groups`."""
        self.spec.require_states("pi_by_group")
        groups = self.reading.group_index
        return pd.DataFrame(self.spec.masses_by_group(self.vector).T, self.structure.labels, groups)

    @property
    def g_by_group(self) -> pd.DataFrame:
        """Item by group, the SLM's `g`, averaged over each group's levels."""
        groups = self.reading.group_index
        own = map(self.of_group, range(len(groups)))
        chances = [
            one.level_shares.to_numpy() @ one.g.to_numpy().reshape(-1, len(self.items))
            for one in own
        ]
        return pd.DataFrame(np.transpose(chances), self.structure.item_labels, groups)

    def sample_of(self, data: Any, **reading: Any) -> Sample:
        data = as_table(data)
        reading = self.reading.remembered(data, self.items, reading)
        responses = self.reading.read(data, self.items, **reading)
        check_counted(data, responses, reading["counts"], reading["weights"], self.reading.groups)
        sample = sample_of(
            responses, responses.answers_for(self.spec), self.reading.group_numbers(responses)
        )
        informative_rows(sample.patterns)
        return sample

    @spell_out(Reading.read)
    def log_loss(self, data: Any, **reading: Unpack[ReadingOptions]) -> float:
        """Minus the log likelihood of some responses, for each cell that the model explains.

        Parameters
        ----------
        data, counts, na_values, presented, weights, groups
            As for `fit_blim`.

        Returns
        -------
        float
            In nats.

        Examples
        --------
        >>> model = ks.BLIM(ks.space_from_prerequisites(["a"], []))
        >>> round(model.log_loss([[1], [0]]), 3)
        0.693
        """
        return self.log_loss_of(self.sample_of(data, **reading).patterns.informative())

    def simulate(self, n: int, seed: checks.Seed = None) -> pd.DataFrame:
        """The responses of new people who see every item; blank only where omissions are modelled.

        Parameters
        ----------
        n
            The number of people. If the model has groups, they come from all in proportion.
        seed
            Anything that `numpy.random.default_rng` takes.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> ks.BLIM(ks.space_from_prerequisites(["a", "b"], [])).simulate(10).shape
        (10, 2)
        """
        n = checks.whole("n", n, 0)
        check_table_size(n, len(self.items), bytes_per_cell=11)
        codes = draw_codes(self.spec, self.vector, n, checks.generator(seed))
        cells = np.where(codes < 0, np.nan, codes)
        return pd.DataFrame(cells, columns=item_index(self.items), copy=False)

    def simulate_log(self, n: int, n_items: int, seed: checks.Seed = None) -> pd.DataFrame:
        """A log of new people who each see a few items, chosen at random.

        Parameters
        ----------
        n, seed
            As for `simulate`.
        n_items
            How many items each person sees.

        Returns
        -------
        pandas.DataFrame
            With the columns `person`, `item` and `response`, as `from_long` takes them.

        Examples
        --------
        >>> ks.SLM(ks.Course(range(50), [])).simulate_log(10, 3).shape
        (30, 3)
        """
        n, n_items = checks.whole("n", n, 0), checks.whole("n_items", n_items, 1, len(self.items))
        check_table_size(n, n_items, bytes_per_cell=24)
        rng = checks.generator(seed)
        items, cells = np.empty((n, n_items), np.int16), np.empty((n, n_items), np.float32)
        for rows in row_blocks(n, len(self.items), 2**23):
            codes = draw_codes(self.spec, self.vector, rows.stop - rows.start, rng)
            items[rows] = rng.random(codes.shape).argpartition(n_items - 1)[:, :n_items]
            cells[rows] = np.take_along_axis(codes, items[rows], axis=1)
        cells[cells < 0] = np.nan
        seen = pd.Categorical.from_codes(items.ravel(), item_index(self.items))
        columns = {"person": np.arange(n).repeat(n_items), "item": seen, "response": cells.ravel()}
        return pd.DataFrame(columns, copy=False)

    def save(self, path: FilePath) -> None:
        """Write a JSON file that `ks.load` reads back. It holds no responses.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> ks.BLIM(ks.space_from_prerequisites(["a", "b"], [])).save("model.json")
        """
        write_document(self.to_document(), path)

    def to_document(self) -> Document:
        saved: Document = {
            "family": self.family,
            "missing": self.missing,
            "shares": self.spec.group_shares,
        }
        saved |= (
            {"levels": self.spec.prior.n_levels}
            | write_vector(self.spec, self.vector)
            | self.reading.to_document()
        )
        return self.structure.to_document() | {"model": saved}

    @staticmethod
    def from_document(structure: KnowledgeStructure, saved: Document) -> BLIM:
        spec = specify(
            structure, None, saved["missing"], saved["family"], saved["levels"]
        ).for_groups(saved["shares"])
        return BLIM.of(structure, spec, read_vector(spec, saved), Reading.from_document(saved))

    def __repr__(self) -> str:
        rates = f"mean beta {self.beta.mean():.3f}, mean eta {self.eta.mean():.3f}"
        return f"<{self.family} on {repr(self.structure).strip('<>')}; {rates}>"


class SLM(BLIM):
    """A simple learning model: an item whose prerequisites are met is mastered with chance `g`.

    Parameters
    ----------
    structure
        A learning space, or a `Course`.
    g
        One number, a mapping by item or a sequence. The items of a cycle get the mean of theirs.
    level_shares
        On a course, the shares of several levels of people. `g` is then a list with an entry for
        each level, or a fit's `g`.
    beta, eta, missing, omit_if_mastered, omit_if_not_mastered
        As for `BLIM`.

    References
    ----------
    Doignon and Falmagne (1999), Knowledge Spaces, Springer.

    Examples
    --------
    >>> ks.SLM(ks.space_from_prerequisites(["a", "b"], [("a", "b")]), g=0.5).pi.round(2).tolist()
    [0.5, 0.25, 0.25]
    """

    def __init__(
        self,
        structure: Structure,
        g: PerItem = 0.5,
        beta: PerItem = 0.1,
        eta: PerItem = 0.1,
        *,
        level_shares: Any = None,
        missing: Missing | None = None,
        omit_if_mastered: PerItem = 0.0,
        omit_if_not_mastered: PerItem = 0.0,
    ) -> None:
        structure = as_structure(structure)
        chances = read_levels(g, level_shares, structure.items)
        self._build(
            structure,
            "SLM",
            chances,
            missing,
            beta,
            eta,
            omit_if_mastered,
            omit_if_not_mastered,
            levels=len(chances["at_level"]) + 1,
        )


def informative_rows(patterns: Patterns) -> Patterns:
    """The rows that bear on a likelihood; there must be one."""
    patterns = patterns.informative()
    if len(patterns.weights) == 0:
        raise UnfittableError("No row has an answer and a positive count; check the data.")
    return patterns
