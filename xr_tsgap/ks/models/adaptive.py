"""Adaptive tests: which item to ask next, and how long and how right such a test is."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from xr_tsgap.ks.core.draws import draw_codes_of, draw_states
from xr_tsgap.ks.core.patterns import NOT_PRESENTED, Patterns, row_blocks
from xr_tsgap.ks.models.beliefs import Beliefs, beliefs_of
from xr_tsgap.ks.models.parameters import Parameters


class Outcomes(NamedTuple):
    """What each item may give: a right answer, a wrong one and, if modelled, an omission."""

    chances: np.ndarray
    """Outcome by item, for those who have not mastered it; then what mastery adds."""
    entropies: np.ndarray
    """The same two for the entropy of the outcome."""

    @classmethod
    def of(cls, model: Parameters) -> Outcomes:
        rates = model.spec.unpack(model.vector)
        correct = np.array([rates["eta"], 1 - rates["beta"]])
        outcomes = [correct, 1 - correct]
        if "omit_if_mastered" in rates:
            omitted = np.array([rates["omit_if_not_mastered"], rates["omit_if_mastered"]])
            outcomes = [*(own * (1 - omitted) for own in outcomes), omitted]
        chances = np.stack(outcomes, axis=1)
        return cls(*(np.diff(own, axis=0, prepend=0) for own in (chances, entr(chances).sum(1))))

    def information(self, mastery: np.ndarray) -> np.ndarray:
        """Row by item, the mutual information of outcome and state.

        An outcome depends on the state only through the mastery of its own item.
        """
        mixed = np.maximum(self.chances[0] + mastery[:, None] * self.chances[1], 0)
        return np.add.reduce(entr(mixed), axis=1) - self.entropies[0] - mastery * self.entropies[1]

    def best(self, beliefs: Beliefs, is_open: np.ndarray) -> np.ndarray:
        """For each row, the open item that tells the most; in a tie, the first."""
        gains = self.information(beliefs.mastery())
        gains[~is_open] = -np.inf
        return (gains >= gains.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1)


def is_settled(beliefs: Beliefs, confidence: float) -> np.ndarray:
    """Row by row, whether a test may end. Without any evidence there is no state to report."""
    may_end = beliefs.patterns.is_informative()
    # No state is likelier than its most doubtful item, and a course's likeliest state is costly.
    if not beliefs.model.spec.prior.n_listed:
        doubt = (0.5 - abs(beliefs.mastery() - 0.5)).max(axis=1)
        may_end = may_end & (doubt < 1.001 - confidence)
    return may_end & (beliefs.likeliest.chance >= confidence) if may_end.any() else may_end


def simulate_tests(
    model: Parameters,
    n: int,
    confidence: float | None,
    most_items: int,
    is_offered: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The same people take an adaptive test and one in random order, under one stopping rule."""
    spec, totals = model.spec, np.zeros((2, 4))
    for group, size in enumerate(rng.multinomial(n, spec.group_shares)):
        own = model.of_group(group)
        for rows in row_blocks(size, len(is_offered)):
            truth = draw_states(own.spec, own.vector, rows.stop - rows.start, rng)
            codes = draw_codes_of(own.spec, own.vector, truth, rng)
            for sums, order in zip(totals, (None, rng.random(codes.shape)), strict=True):
                given = _take_tests(own, codes, order, confidence, most_items, is_offered)
                beliefs = _beliefs(own, given)
                state, chance = beliefs.likeliest
                sums += (
                    np.count_nonzero(given != NOT_PRESENTED),
                    (beliefs.members(state) == truth).all(axis=1).sum(),
                    ((beliefs.mastery() > 0.5) == truth).mean(axis=1).sum(),
                    chance.sum(),
                )
    columns = ["length", "state_accuracy", "item_accuracy", "confidence"]
    return pd.DataFrame(totals / n, pd.Index(["adaptive", "random"], name="order"), columns)


def _take_tests(
    model: Parameters,
    codes: np.ndarray,
    order: np.ndarray | None,
    confidence: float | None,
    most_items: int,
    is_offered: np.ndarray,
) -> np.ndarray:
    """The cells that come to be asked: by information, or by falling values of `order`."""
    given, going = np.full(codes.shape, NOT_PRESENTED, np.int8), np.arange(len(codes))
    outcomes = Outcomes.of(model)
    for _ in range(min(most_items, is_offered.sum())):
        if confidence is not None:
            going = going[~is_settled(_beliefs(model, given[going]), confidence)]
        if not len(going):
            break
        is_open = is_offered & (given[going] == NOT_PRESENTED)
        if order is None:
            items = outcomes.best(_beliefs(model, given[going]), is_open)
        else:
            items = np.where(is_open, order[going], -1).argmax(axis=1)
        given[going, items] = codes[going, items]
    return given


def _beliefs(model: Parameters, codes: np.ndarray) -> Beliefs:
    return beliefs_of(model, Patterns(model.spec.treatment.answers(codes), np.ones(len(codes))))
