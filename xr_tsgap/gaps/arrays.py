"""Gaps in plain NumPy arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from xr_tsgap import _checks as checks
from xr_tsgap._signatures import spell_out
from xr_tsgap.gaps import options
from xr_tsgap.gaps.containers.arrays import ArrayContainer
from xr_tsgap.gaps.diagnostics.likes import is_gap_table, is_list_of_lengths
from xr_tsgap.gaps.kernels.streams import STREAMS_VERSION
from xr_tsgap.gaps.options import AnyPattern, MechanismName, Settings
from xr_tsgap.gaps.preparing import prepare
from xr_tsgap.gaps.scenario import Choices

_GENERAL = ("target", "driver_dims", "driver_weights", "where", "shared", "like", "na_values")
Axis = Literal["feature", "sample"]


@spell_out(*options.OWNERS)
def simulate_missingness(
    X: ArrayLike,
    mechanism: MechanismName,
    missing_rate: float | Mapping[int, float],
    seed: checks.Seed = None,
    pattern: AnyPattern = "pointwise",
    *,
    target: Literal["all"] | int | Sequence[int] | None = None,
    driver_dims: int | Sequence[int] | None = None,
    driver_weights: Sequence[float] | None = None,
    where: ArrayLike | None = None,
    shared: Axis | Sequence[Axis] | None = None,
    like: ArrayLike | None = None,
    na_values: float | Sequence[float] | None = None,
    streams_version: int = STREAMS_VERSION,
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
    kinds, given = options.kinds(mechanism, pattern), options.with_own_options(pattern, settings)
    container = ArrayContainer(X, "X", na_values)
    cause, shape = options.build(*kinds, given, _GENERAL, container.time.measure)
    options.check_driver(kinds[0], "driver_dims", driver_dims)
    if driver_weights is not None:
        options.check_driver(kinds[0], "driver_weights", driver_weights)
    driver = None if driver_dims is None else _drivers(container, driver_dims, driver_weights)
    if shared is not None:
        names = [shared] if isinstance(shared, str) else shared
        shared = [checks.choice("shared axis", name, ("sample", "feature")) for name in names]
    where, example = None if where is None else np.asarray(where), _example(like, na_values)
    choices = Choices(target, driver, where, shared, example, None, streams_version)
    rate = (
        missing_rate
        if isinstance(missing_rate, Mapping)
        else options.check_rate(missing_rate, shape)
    )
    scenario = prepare(container, cause, shape, rate, choices)
    (removal,) = scenario.draw(checks.whole_seed(seed)).values()
    return removal.gappy.swapaxes(-1, -2), removal.mask.swapaxes(-1, -2)


def _example(like: Any, na_values: Any) -> Any:
    if like is None or isinstance(like, dict) or is_gap_table(like) or is_list_of_lengths(like):
        return like
    return ArrayContainer(
        np.asarray(like)[:, None] if np.ndim(like) == 1 else like, "like", na_values
    )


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
