"""The gaps half's mechanisms as masks for the bootstrap."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap.ks.data.labels import item_index
from xr_tsgap.ks.diagnostics.bootstrap import MaskFunction
lazy from xr_tsgap.gaps.simulation import simulate


def mechanism_mask(mechanism: str, rate: float, **options: Any) -> MaskFunction:
    """A bootstrap `mask_model` that removes answers as `df.tsgap.simulate` does.

    People take the place of time steps, and `target=` and `driver=` take item labels. Whether
    the mechanism is ignorable, and like the one behind the data, is for the caller to judge.

    Parameters
    ----------
    mechanism, rate, **options
        As for `xr_tsgap.simulate`.

    Returns
    -------
    callable

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> df = ks.simulate_blim(structure, 500, seed=0)
    >>> fit = df.ks.fit_blim(structure)
    >>> result = fit.bootstrap(9, mask_model=ks.mechanism_mask("mar", 0.2, driver="a"))
    """
    if "seed" in options:
        raise ValueError(
            "Give the seed to the bootstrap, which draws a new mask for each replicate."
        )

    return partial(_mask, mechanism, rate, options)


def _mask(
    mechanism: Any,
    rate: float,
    options: dict[str, Any],
    responses: np.ndarray,
    items: Sequence[Hashable],
    rng: np.random.Generator,
) -> Any:
    frame = pd.DataFrame(responses, columns=item_index(items), dtype=float)
    # Not its mask: a modelled omission is NaN already, and must still count as presented.
    return ~simulate(frame, mechanism, rate, seed=rng, **options).injected
