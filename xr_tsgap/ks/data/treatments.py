"""What a blank means: the three kinds of `core.specification.Treatment`."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from xr_tsgap.ks.core.patterns import MISSING, NOT_PRESENTED
from xr_tsgap.ks.core.sparse_rows import SparseRows
from xr_tsgap.ks.core.specification import Treatment

Missing = Literal["ignore", "wrong", "model"]


class Ignored:
    name, in_words = "ignore", "ignored"
    rates: tuple[tuple[str, str], ...] = (("beta", "eta"),)
    complements: tuple[str, ...] = ()

    def answers(self, codes: np.ndarray) -> np.ndarray:
        return np.maximum(codes, MISSING)

    def masks(self, answers: np.ndarray) -> np.ndarray:
        return answers >= 0

    def outcomes(self, answers: np.ndarray) -> np.ndarray:
        return answers

    def codes(self, draws: np.ndarray) -> np.ndarray:
        return draws


class ScoredWrong(Ignored):
    name, in_words = "wrong", "scored wrong"

    def answers(self, codes: np.ndarray) -> np.ndarray:
        return np.where(codes == MISSING, np.int8(0), super().answers(codes))


class Modelled(Ignored):
    """MissBLIM: each item gets a column "answered", mastered in the same states as the item.

    Its beta is the chance that a master omits the item, and its eta that anyone else answers it.
    """

    name, in_words = "model", "modelled"
    rates = (("beta", "eta"), ("omit_if_mastered", "omit_if_not_mastered"))
    complements = ("omit_if_not_mastered",)

    def answers(self, codes: np.ndarray) -> np.ndarray:
        answered = (codes >= 0).view(np.int8)
        answered[codes == NOT_PRESENTED] = MISSING
        return np.concatenate([super().answers(codes), answered], axis=1)

    def masks(self, answers: np.ndarray) -> np.ndarray:
        return np.hsplit(answers, 2)[1] >= 0

    def outcomes(self, answers: np.ndarray) -> np.ndarray:
        responses, answered = np.hsplit(answers, 2)
        return np.concatenate([np.where(answered == 0, 0, responses), answered], axis=1)

    def codes(self, draws: np.ndarray) -> np.ndarray:
        responses, answered = np.hsplit(draws, 2)
        return np.where(answered, responses, MISSING)


TREATMENTS = {kind.name: kind() for kind in (Ignored, ScoredWrong, Modelled)}
IGNORED, MODELLED = TREATMENTS["ignore"], TREATMENTS["model"]


def treated(cells: np.ndarray | SparseRows, treatment: Treatment) -> Any:
    """The answers for coded cells, which stay sparse if they are."""
    if not isinstance(cells, SparseRows):
        return treatment.answers(cells)
    answers = replace(cells, values=treatment.answers(cells.values), absent=MISSING)
    return answers.where(answers.values.max(axis=1) >= 0)


def n_explained(answers: np.ndarray | SparseRows, treatment: Treatment) -> np.ndarray:
    """By row, the number of cells whose outcome the model explains."""
    if isinstance(answers, SparseRows):
        return np.diff(answers.starts)
    return treatment.masks(answers).sum(axis=1)
