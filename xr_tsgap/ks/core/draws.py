"""Random responses and masks."""

import numpy as np

from xr_tsgap.ks.core.patterns import row_blocks
from xr_tsgap.ks.core.specification import Specification


def draw_positions(weights: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` positions, each drawn in proportion to its weight."""
    return rng.choice(len(weights), n, p=weights / weights.sum())


def draw_answers(
    spec: Specification, x: np.ndarray, states: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """An answer in every column of the model, for people in the given states."""
    p_correct = np.ascontiguousarray(spec.p_correct(x).T)
    answers = np.empty((len(states), p_correct.shape[1]), np.int8)
    for rows in row_blocks(*answers.shape):
        answers[rows] = rng.random(answers[rows].shape) < p_correct[states[rows]]
    return answers


def draw_codes(spec: Specification, x: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """The coded cells of `n` people who see every item."""
    return spec.treatment.codes(draw_answers(spec, x, draw_positions(spec.masses(x), n, rng), rng))


def draw_codes_by_group(
    spec: Specification, x: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The same for people of these groups, which must be in rising order."""
    sizes = np.bincount(groups, minlength=spec.n_groups)
    parts = [draw_codes(spec.single, x[spec.slots_of(g)], n, rng) for g, n in enumerate(sizes)]
    return np.concatenate(parts)
