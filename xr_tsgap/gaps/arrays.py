"""Gaps in plain NumPy arrays."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from xr_tsgap import _checks as checks
from xr_tsgap._signatures import spell_out
from xr_tsgap.gaps import options
from xr_tsgap.gaps.containers import Labelled
from xr_tsgap.gaps.containers.arrays import ArrayContainer
from xr_tsgap.gaps.options import MechanismName, PatternName, Settings
from xr_tsgap.gaps.patterns.base import Pattern
from xr_tsgap.gaps.scenario import Choices, prepare

_GENERAL = ("target", "driver_dims", "driver_weights", "where", "shared", "like")
Axis = Literal["feature", "sample"]


@spell_out(*options.OWNERS)
def simulate_missingness(
    X: ArrayLike,
    mechanism: MechanismName,
    missing_rate: float,
    seed: checks.Seed = None,
    pattern: PatternName | Pattern = "pointwise",
    *,
    target: Literal["all"] | int | Sequence[int] | None = None,
    driver_dims: int | Sequence[int] | None = None,
    driver_weights: Sequence[float] | None = None,
    where: ArrayLike | None = None,
    shared: Axis | Sequence[Axis] | None = None,
    like: ArrayLike | None = None,
    **settings: Unpack[Settings],
) -> tuple[np.ndarray, np.ndarray]:
    """Put gaps into a (time, feature) or (sample, time, feature) array.

    This is `simulate` with positions in place of labels, and it gives the same mask. The arguments
    that are not listed here are those of `simulate`.

    Parameters
    ----------
    target
        Positions of the features to mask, or "all". By default, all but the drivers.
    driver_dims, driver_weights
        For MAR, positions of the features that drive the gaps, and their weights.
    where
        Booleans that broadcast to `X`; only True cells can go.
    shared
        "feature", "sample" or both: the axes whose series go missing together.
    like
        For the empirical pattern, gap lengths or an array with gaps. By default, `X`.

    Returns
    -------
    X_missing, mask
        A copy with NaN in the gaps, and a mask that is True where a value is observed.

    Examples
    --------
    >>> X_missing, mask = simulate_missingness(np.ones((100, 3)), "mcar", 0.2, seed=0)
    >>> int((~mask).sum())
    60
    """
    name, given = options.spelled_out(pattern, settings)
    kinds = options.kinds(mechanism, name)
    container = ArrayContainer(X, "X")
    cause, shape = options.build(*kinds, given, _GENERAL, container.time.measure)
    options.check_driver(kinds[0], "driver_dims", driver_dims)
    if driver_weights is not None:
        options.check_driver(kinds[0], "driver_weights", driver_weights)
    driver = None if driver_dims is None else _drivers(container, driver_dims, driver_weights)
    is_array = like is not None and not isinstance(like, Labelled) and np.ndim(like) > 1
    example = ArrayContainer(like, "like") if is_array else like
    choices = Choices(target, driver, None if where is None else np.asarray(where), shared, example)
    scenario = prepare(container, cause, shape, options.check_rate(missing_rate, shape), choices)
    (removal,) = scenario.draw(checks.whole_seed(seed)).values()
    return removal.gappy.swapaxes(-1, -2), removal.mask.swapaxes(-1, -2)


def _drivers(container: ArrayContainer, dims: Any, weights: Any) -> Any:
    positions = container.positions("driver_dims", dims)
    if weights is None:
        return positions
    weights = options.check_weights(np.atleast_1d(weights).tolist())
    if len(weights) != len(positions):
        raise ValueError(f"There are {len(positions)} driver_dims; give as many driver_weights.")
    total = dict.fromkeys(positions, 0.0)
    for position, weight in zip(positions, weights, strict=True):
        total[position] += weight
    return total
