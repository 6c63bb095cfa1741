"""Make a simulation's gaps again."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from xr_tsgap.gaps import recipe
from xr_tsgap.gaps.containers import Data
from xr_tsgap.gaps.result import Simulation
from xr_tsgap.gaps.simulation import simulate


def replay(
    obj: Data, recipe_or_saved: Mapping[str, Any] | str | xr.Dataset, /, **arrays: Any
) -> Simulation[Data]:
    """Apply a recipe's options and seed again. On the same data this gives the same mask.

    Parameters
    ----------
    obj
        The data.
    recipe_or_saved
        `sim.recipe`, its JSON text, or a Dataset that `sim.to_dataset()` made.
    **arrays
        The `driver`, `where` or `like` that was an array: a recipe holds only its name.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> data = pd.Series(np.ones(50))
    >>> sim = data.tsgap.simulate("mcar", 0.2)
    >>> data.tsgap.replay(sim.recipe).mask.equals(sim.mask)
    True
    """
    return simulate(obj, **recipe.arguments(recipe_or_saved, arrays))
