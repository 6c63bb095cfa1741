"""Models: parameters without data, which predict and simulate."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap._files import FilePath
from xr_tsgap._signatures import spell_out
from xr_tsgap.ks.core.draws import draw_codes
from xr_tsgap.ks.core.exceptions import UnfittableError
from xr_tsgap.ks.core.patterns import NOT_PRESENTED, Patterns
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.data.cells import as_table
from xr_tsgap.ks.data.documents import Document, write_document
from xr_tsgap.ks.data.labels import (
    MOST_PEOPLE,
    PerItem,
    check_table_size,
    item_index,
    locate,
    per_item,
)
from xr_tsgap.ks.data.reading import Reading, ReadingOptions
from xr_tsgap.ks.data.responses import check_counted
from xr_tsgap.ks.data.samples import Sample, sample_of
from xr_tsgap.ks.data.treatments import MODELLED, Missing
from xr_tsgap.ks.models.adaptive import Outcomes, simulate_tests
from xr_tsgap.ks.models.beliefs import beliefs_of
from xr_tsgap.ks.models.constraints import specify
from xr_tsgap.ks.models.parameters import Parameters, read_vector, write_vector
from xr_tsgap.ks.models.prediction import Prediction
from xr_tsgap.ks.structures.states import (
    KnowledgeStructure,
    PerState,
    Structure,
    as_structure,
    per_state,
)

_ONE = np.ones(1)
_ROUNDED_SUM = 0.05
"""How far from one a published prior may add up, having been rounded."""


class BLIM(Parameters):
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

    reading: Reading

    def __init__(
        self,
        structure: Structure,
        beta: PerItem = 0.1,
        eta: PerItem = 0.1,
        pi: "PerState | None" = None,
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
        self, structure: Any, family: str, prior: Mapping[str, Any], missing: Any, *rates: PerItem
    ) -> None:
        names = [name for pair in MODELLED.rates for name in pair]
        values = {n: per_item(own, structure.items, n) for n, own in zip(names, rates, strict=True)}
        omits = any(values[name].any() for name in names[2:])
        spec = specify(structure, None, missing or ("model" if omits else "ignore"), family)
        if omits and spec.treatment is not MODELLED:
            raise ValueError(f"missing={missing!r} has no use for omission rates; leave one out.")
        vector = spec.pack(values | dict(prior))
        vars(self).update(structure=structure, spec=spec, vector=vector, reading=Reading())

    @staticmethod
    def of(structure: Any, spec: Specification, vector: np.ndarray, reading: Reading) -> "BLIM":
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
        answers = self.spec.treatment.answers(responses.codes)
        return Prediction(self, answers, self.reading.group_numbers(responses), responses.index)

    @property
    def pi_by_group(self) -> pd.DataFrame:
        """State by group, the probability of the state. Only from a fit with `groups`."""
        groups = self.reading.group_index
        return pd.DataFrame(self.spec.masses_by_group(self.vector).T, self.structure.labels, groups)

    def next_item(
        self,
        answers: Any = None,
        *,
        confidence: float | None = None,
        items: Iterable[Hashable] | None = None,
        groups: Any = None,
    ) -> Hashable | None:
        """The item not yet asked whose answer is expected to tell the most about the state.

        It depends on the arguments alone, so a service need keep nothing between two questions.

        Parameters
        ----------
        answers
            One person's so far, as a dict or Series. An absent item was not asked. A blank one was
            asked and skipped.
        confidence
            Stop once one state is this likely. By default the test goes on while items are left.
        items
            Choose among these only.
        groups
            The person's group, if the model has groups.

        Returns
        -------
        Hashable or None
            None when the test is over.

        Examples
        --------
        >>> model = ks.BLIM(ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")]))
        >>> model.next_item({}), model.next_item({"b": 1})
        ('b', 'c')
        """
        answers = {} if answers is None else answers
        responses = self.reading.read(answers, self.items, None, None, None, None, groups)
        if len(responses) != 1:
            raise ValueError("next_item takes one person's answers, as a dict or a Series.")
        is_open = (responses.codes == NOT_PRESENTED) & self._offered(items)
        cells = self.spec.treatment.answers(responses.codes)
        beliefs = beliefs_of(self, Patterns(cells, _ONE, self.reading.group_numbers(responses)))
        if beliefs.log_probability[0] == -np.inf:
            raise ValueError(
                f"The answers {dict(answers)} are impossible in this model. Allow for errors with "
                "a beta and an eta above zero."
            )
        sure = confidence is not None and beliefs.likeliest.chance[0] >= _checked(confidence)
        if sure or not is_open.any():
            return None
        return self.items[self._outcomes.best(beliefs, is_open)[0]]

    def simulate_tests(
        self,
        n: int = 1000,
        *,
        confidence: float | None = 0.85,
        max_items: int | None = None,
        items: Iterable[Hashable] | None = None,
        seed: checks.Seed = None,
    ) -> pd.DataFrame:
        """How long and how right adaptive tests are, beside tests in a random order.

        Parameters
        ----------
        n
            The number of people, who are drawn from this model.
        confidence, items
            As for `next_item`.
        max_items
            The longest test.
        seed
            Anything that `numpy.random.default_rng` takes.

        Returns
        -------
        pandas.DataFrame
            For each order: the mean `length`, the shares of states and of items that come out
            right, and the mean `confidence` in the final state.

        Examples
        --------
        >>> model = ks.BLIM(ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")]))
        >>> model.simulate_tests(max_items=2, seed=0)["state_accuracy"].idxmax()
        'adaptive'
        """
        return simulate_tests(
            self,
            checks.whole("n", n, 1, MOST_PEOPLE),
            None if confidence is None else _checked(confidence),
            len(self.items) if max_items is None else checks.whole("max_items", max_items),
            self._offered(items),
            checks.generator(seed),
        )

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes.of(self)

    def _offered(self, items: Iterable[Hashable] | None) -> np.ndarray:
        if isinstance(items, str):
            raise TypeError(f"Give items as a list of labels, such as [{items!r}].")
        offered = np.full(len(self.items), items is None)
        if items is not None:
            offered[locate(items, self.items, "item")] = True
        return offered

    def sample_of(self, data: Any, **reading: Any) -> Sample:
        data = as_table(data)
        reading = self.reading.remembered(data, self.items, reading)
        responses = self.reading.read(data, self.items, **reading)
        check_counted(data, responses, reading["counts"], reading["weights"], self.reading.groups)
        sample = sample_of(responses, self.spec.treatment, self.reading.group_numbers(responses))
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
        saved = {"family": self.family, "missing": self.missing, "shares": self.spec.group_shares}
        saved |= write_vector(self.spec, self.vector) | self.reading.to_document()
        return self.structure.to_document() | {"model": saved}

    @staticmethod
    def from_document(structure: KnowledgeStructure, saved: Document) -> "BLIM":
        spec = specify(structure, None, saved["missing"], saved["family"]).for_groups(
            saved["shares"]
        )
        return BLIM.of(structure, spec, read_vector(spec, saved), Reading.from_document(saved))

    def __repr__(self) -> str:
        rates = f"mean beta {self.beta.mean():.3f}, mean eta {self.eta.mean():.3f}"
        return f"<{self.family} on {repr(self.structure).strip('<>')}; {rates}>"


class SLM(BLIM):
    """A simple learning model: an item whose prerequisites are met is mastered with chance `g`.

    Parameters
    ----------
    structure
        A learning space.
    g
        One number, a mapping by item or a sequence.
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
        missing: Missing | None = None,
        omit_if_mastered: PerItem = 0.0,
        omit_if_not_mastered: PerItem = 0.0,
    ) -> None:
        structure = as_structure(structure)
        chances = per_item(g, structure.items, "g", up_to_one=True).clip(1e-300, 1 - 1e-16)
        self._build(
            structure,
            "SLM",
            {"g": chances},
            missing,
            beta,
            eta,
            omit_if_mastered,
            omit_if_not_mastered,
        )


def _checked(confidence: float) -> float:
    return checks.number("confidence", confidence, 0, 1, "(]")


def informative_rows(patterns: Patterns) -> Patterns:
    """The rows that bear on a likelihood; there must be one."""
    patterns = patterns.informative()
    if len(patterns.weights) == 0:
        raise UnfittableError("No row has an answer and a positive count; check the data.")
    return patterns
