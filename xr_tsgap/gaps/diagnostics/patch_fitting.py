"""Fit the size and roughness of patches to real gaps.

Two cells differ, one missing and the other not, more often the farther apart they lie. For a normal
field that is cut at a threshold, that share follows from its correlation (Owen, 1956).
"""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.optimize import least_squares
lazy from scipy.special import ndtri, owens_t

from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import Variable
from xr_tsgap.gaps.containers.places import map_axes
from xr_tsgap.gaps.diagnostics.covers import WHAT_GAPS_ARE, Cover, cover_of, slots_of
from xr_tsgap.gaps.diagnostics.lags import Lag, lags_of
from xr_tsgap.gaps.kernels.fields import N_OCTAVES, amplitudes, correlations

_FEWEST_SERIES = 10
_ADVICE = 'Pass patch_size=, such as {"lat": 1.0, "lon": 1.5}'


def fit_shape(
    variable: Variable, donors: Sequence[Variable], gain: float | None, is_own: bool
) -> tuple[dict[Hashable, Any], float]:
    """The sizes by the coordinates of `variable`, and the gain."""
    donor, cover = _gappiest(donors, "The data" if is_own else "like")
    names, theirs = _axes(variable), _axes(donor)
    if not names or len(theirs) != len(names):
        lacking = "like lacks the data's coordinates" if names else "The data has no coordinates"
        raise ValueError(
            f"{lacking} in space to fit patches to. {_ADVICE}, add coordinates, or use "
            'pattern="empirical" for gaps in time alone.'
        )
    if (count := np.count_nonzero(cover.alive)) < _FEWEST_SERIES:
        raise ValueError(
            f"{count} series are too few to show the size of patches. {_ADVICE}, or use "
            'pattern="transplant".'
        )
    rate, lags, units, in_time = lags_of(donor, cover, slots_of(donor.time).size, theirs)
    if not any(lag.share for lag in lags):
        raise ValueError(f"The real gaps do not differ between places. {_ADVICE}.")
    sizes, gain = _fit(lags, rate, len(names), gain)
    found: dict[Hashable, Any] = dict(zip(names, map(_rounded, sizes * units), strict=True))
    if in_time and (steps := _fit(in_time, rate, 1, gain)[0][0]) > 1.5:
        found[variable.time.name] = _as_time(steps, donor, variable)
    return found, _rounded(gain)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _as_time(steps: float, donor: Variable, variable: Variable) -> Any:
    if donor.time.per_second is None or variable.time.per_second is None:
        return _rounded(steps * (1 if variable.time.per_second else variable.time.step))
    hours = _rounded(steps * donor.time.step / donor.time.per_second / 3600)
    return pd.Timedelta(hours=hours).round("s" if hours > 0.01 else "us").isoformat()


def _axes(variable: Variable) -> list[Hashable]:
    known = variable.coordinates
    # Numbers that are not evenly spaced are ids, unless they have the name of a place.
    steps = {
        key: np.diff(variable.labels(key))
        for key in variable.keys
        if key in known and not variable.is_ragged
    }
    varying = (key for key, own in steps.items() if own.size and np.allclose(own, own[0], 0.01))
    return map_axes(known) or list(varying)[-2:]


def _gappiest(donors: Sequence[Variable], called: str) -> tuple[Variable, Cover]:
    """One shape serves all targets, and the most gaps show it best."""
    covers = donors[0].backend.compute(*(cover_of(donor, slots_of(donor.time)) for donor in donors))
    gappy = [(donor, cover) for donor, cover in zip(donors, covers, strict=True) if cover.has_gaps]
    if len(gappy) > 1:
        gappy.sort(
            key=lambda own: (
                -int(np.bitwise_count(own[1].packed[own[1].alive]).sum()),
                str(own[0].name),
            )
        )
    if gappy:
        return gappy[0]
    names = [donor.name for donor in donors if donor.name is not None]
    within = f" in {listing(names)}" if names else ""
    raise ValueError(
        f"{called} has no gaps{within} to fit patches to. {_ADVICE}, or like=. {WHAT_GAPS_ARE}"
    )


def _fit(lags: list[Lag], rate: float, n_axes: int, gain: float | None) -> tuple[np.ndarray, float]:
    apart, table = np.array([lag.apart for lag in lags]), correlations()
    observed, octaves = np.log([lag.share + 1e-4 for lag in lags]), 2.0 ** np.arange(N_OCTAVES)

    def misfit(x: np.ndarray) -> np.ndarray:
        steps = (apart / np.exp(x[:n_axes]))[..., None] * octaves
        shares = amplitudes(x[-1] if gain is None else gain) ** 2
        rho = (np.interp(steps, *table).prod(axis=2) @ shares).clip(0, 1)
        differing = 4 * owens_t(ndtri(rate), np.sqrt((1 - rho) / (1 + rho)))
        return np.log(differing.mean(axis=1) + 1e-4) - observed

    longest = math.log(4 * apart.max() + 8)
    bounds = [-1] * n_axes + [0.1], [longest] * n_axes + [1]
    starts = (np.array([part * longest] * n_axes + [0.6]) for part in (0.2, 0.35, 0.5, 0.65, 0.8))
    best = least_squares(
        misfit, min(starts, key=lambda x: np.square(misfit(x)).sum()), bounds=bounds
    )
    return np.exp(best.x[:n_axes]), best.x[-1] if gain is None else gain
