"""The methods of a model for adaptive tests."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap.ks.core.patterns import NOT_PRESENTED, Patterns
from xr_tsgap.ks.data.labels import (
    MOST_PEOPLE,
    locate,
)
from xr_tsgap.ks.data.reading import Reading
from xr_tsgap.ks.models.adaptive import Outcomes, is_settled, simulate_tests
from xr_tsgap.ks.models.beliefs import beliefs_of
from xr_tsgap.ks.models.parameters import Parameters

_ONE = np.ones(1)


class Assessing(Parameters):
    reading: Reading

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
            Stop once answers have made one state this likely. By default the test goes on while
            items are left.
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
        sure = confidence is not None and is_settled(beliefs, _checked(confidence))[0]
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
            The longest test. A course of over 50 items needs it.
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
        is_endless = len(self.items) > self.spec.prior.most_items_to_settle
        if max_items is None and items is None and is_endless:
            raise ValueError(
                "No single state of a course gets likely, so the test would not end. Give it a "
                "length, such as max_items=30."
            )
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


def _checked(confidence: float) -> float:
    return checks.number("confidence", confidence, 0, 1, "(]")
