"""Random responses and masks."""

import numpy as np

from xr_tsgap.ks.core.patterns import NOT_PRESENTED, Patterns, aggregate, row_blocks
from xr_tsgap.ks.core.specification import Specification


def draw_positions(weights: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` positions, each drawn in proportion to its weight."""
    return rng.choice(len(weights), n, p=weights / weights.sum())


def draw_states(spec: Specification, x: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Person by item, True where it is mastered."""
    return spec.prior.draw(spec.priors_of(x), spec.group_shares, n, rng)


def draw_codes_of(
    spec: Specification, x: np.ndarray, states: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The coded cells of people in these states who see every item."""
    beta, eta = x[spec.slots].reshape(2, -1, states.shape[1])
    answers = np.empty((len(states), *beta.shape), np.int8)
    for rows in row_blocks(len(states), beta.size):
        draws, mastered = rng.random(answers[rows].shape), states[rows, None]
        answers[rows] = (draws < 1 - beta) & mastered | (draws < eta) & ~mastered
    return spec.treatment.codes(answers.reshape(len(states), beta.size))


def draw_codes(spec: Specification, x: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """The same for `n` new people."""
    return draw_codes_of(spec, x, draw_states(spec, x, n, rng), rng)


def draw_codes_by_group(
    spec: Specification, x: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The same for people of these groups, which must be in rising order."""
    sizes = np.bincount(groups, minlength=spec.n_groups).tolist()
    parts = [draw_codes(spec.single, x[spec.slots_of(g)], n, rng) for g, n in enumerate(sizes)]
    return np.concatenate(parts)


def draw_like(
    spec: Specification, x: np.ndarray, like: Patterns, n: int, rng: np.random.Generator
) -> Patterns:
    """The informative rows of `n` people with masks and groups drawn from those of `like`."""
    rows = np.sort(draw_positions(like.weights, n, rng))
    groups = None if like.groups is None else like.groups[rows]
    codes = draw_codes_by_group(spec, x, 0 * rows if groups is None else groups, rng)
    codes = np.where(spec.treatment.masks(like.answers[rows]), codes, NOT_PRESENTED)
    return aggregate(spec.treatment.answers(codes), np.ones(n), groups).informative()
