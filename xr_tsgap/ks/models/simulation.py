"""Simulated responses, and masks to lay over them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap.ks.core.draws import draw_codes, draw_positions
from xr_tsgap.ks.core.patterns import MISSING
from xr_tsgap.ks.data.cells import as_table, decode
from xr_tsgap.ks.data.intake import as_responses
from xr_tsgap.ks.data.labels import PerItem, check_table_size, item_index
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix
from xr_tsgap.ks.models.model import BLIM
from xr_tsgap.ks.structures.states import PerState, Structure, as_structure


def simulate_blim(
    structure: Structure,
    n: int,
    *,
    beta: PerItem = 0.1,
    eta: PerItem = 0.1,
    pi: PerState | None = None,
    omit_if_mastered: PerItem = 0.0,
    omit_if_not_mastered: PerItem = 0.0,
    seed: checks.Seed = None,
) -> pd.DataFrame:
    """The responses of `n` people, as 1.0, 0.0 and, for an omission, NaN.

    Parameters
    ----------
    structure
        A `KnowledgeStructure`, or a 0/1 state-by-item DataFrame.
    n
        The number of people.
    beta, eta
        Each one number, a mapping by item or a sequence, at least 0 and below 1.
    pi
        A sequence or a mapping by state; uniform by default.
    omit_if_mastered, omit_if_not_mastered
        The chances of an omission, given like `beta`.
    seed
        Anything that `numpy.random.default_rng` takes.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> structure = ks.KnowledgeStructure(["a", "b"], [[], ["a"], ["a", "b"]])
    >>> simulate_blim(structure, 2, beta=0, eta=0, pi={"{a}": 1}).to_numpy()
    array([[1., 0.],
           [1., 0.]])
    """
    model = BLIM(
        structure,
        beta,
        eta,
        pi,
        omit_if_mastered=omit_if_mastered,
        omit_if_not_mastered=omit_if_not_mastered,
    )
    return model.simulate(n, seed)


def simulate_blim_incomplete(
    structure: Structure,
    observed_mask: Any,
    *,
    beta: PerItem = 0.1,
    eta: PerItem = 0.1,
    pi: PerState | None = None,
    items: Sequence[Hashable] | None = None,
    seed: checks.Seed = None,
) -> IncompleteResponseMatrix:
    """One simulated person for each row of a mask, kept where the mask is True.

    The mask is independent of the responses, as a planned design is.

    Parameters
    ----------
    observed_mask
        A DataFrame, matched by label, or an array whose columns are `items`.
    items
        The labels of an array's columns; by default the structure's, in order.
    structure, beta, eta, pi, seed
        As for `simulate_blim`.

    Returns
    -------
    IncompleteResponseMatrix

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> ks.simulate_blim_incomplete(structure, [[True, True, False]]).observed
    array([[ True,  True, False]])
    """
    structure, observed_mask = as_structure(structure), as_table(observed_mask)
    if items is not None and not isinstance(observed_mask, pd.DataFrame):
        observed_mask = pd.DataFrame(observed_mask, columns=item_index(items))
    observed = decode(observed_mask, structure.items, flags="observed_mask")
    model = BLIM(structure, beta, eta, pi)
    complete = draw_codes(model.spec, model.vector, len(observed), checks.generator(seed))
    index = observed_mask.index if isinstance(observed_mask, pd.DataFrame) else None
    codes = np.where(observed, complete, MISSING)
    return IncompleteResponseMatrix.from_codes(structure.items, codes, None, index)


def sample_observation_masks(
    data: Any,
    n: int,
    *,
    seed: checks.Seed = None,
    items: Sequence[Hashable] | None = None,
    counts: Any = None,
    na_values: Any = None,
    presented: Any = None,
) -> pd.DataFrame:
    """Draw `n` whole masks (True where observed) from the rows of `data`, by their weights.

    Parameters
    ----------
    data, counts, na_values, presented
        As for `fit_blim`.
    items
        The columns to use; by default all but that of the counts.
    n
        The number of people.
    seed
        Anything that `numpy.random.default_rng` takes.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> ks.sample_observation_masks(pd.DataFrame({"a": [1], "b": [None]}), 1).to_numpy()
    array([[ True, False]])
    """
    responses = as_responses(data, items, counts, na_values, presented, is_choice=True)
    n = checks.whole("n", n, 0)
    check_table_size(n, len(responses.items))
    if responses.n_respondents == 0:
        raise ValueError("The data has no row with a positive count to draw a mask from.")
    rows = draw_positions(responses.counts, n, checks.generator(seed))
    return pd.DataFrame(responses.observed[rows], columns=item_index(responses.items))
