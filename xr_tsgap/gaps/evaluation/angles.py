"""Values that are angles, whose errors go the short way round."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap._messages import unknown
from xr_tsgap.gaps.containers import LabelledContainer, LabelledVariable
from xr_tsgap.gaps.containers.times.parsing import plain_name

type Period = float | Mapping[Any, float | None] | None

_DIRECTION = re.compile(
    r"drct|mwd|wdf[125]|(wd|wdir)(deg|degrees)?(avg|mean)?(\d+m?)?"
    r"|.*(wind|(?<!short)(?<!long)wave|current|swell)(from|to)?(dir(?!ect(?!ion))|deg|bearing)"
    r"(?!.*(std|sd|sigma|spread|var|count)).*"
)
_PERHAPS_A_DIRECTION = ("dd", "ddd", "dir", "direction")
"""These may as well be a day or a dose, so without units they must fill the compass."""


def periods_of(variable: LabelledVariable, given: Period) -> np.ndarray | None:
    """For each series a full turn, or NaN if it is no angle. None if none is."""
    turns = [period_of(variable, label, given) for label in variable.features]
    if not any(turns):
        return None
    by_feature = np.array([turn or np.nan for turn in turns])
    return by_feature[variable.pools].reshape(variable.backend.series_shape)


def period_of(variable: LabelledVariable, label: Hashable, given: Period) -> float | None:
    name = variable.plain_name if label is None else label
    if isinstance(given, Mapping):
        stated = [given[key] for key in (label, variable.name, variable.plain_name) if key in given]
    else:
        stated = [] if given is None else [given]
    if stated:
        return stated[0] and checks.number("period", stated[0], 0, math.inf, "()")
    standard, units = (str(variable.attrs.get(key, "")) for key in ("standard_name", "units"))
    is_doubtful = plain_name(name) in _PERHAPS_A_DIRECTION
    if standard.endswith(("_direction", "_azimuth_angle")) or (
        (is_doubtful or _DIRECTION.fullmatch(plain_name(name)))
        and units.lower()[:3] in ("", "deg", "rad", "°")
        and "day" not in units.lower()
        and (
            (units and variable.lazy)
            or _is_within_a_turn(variable, label, is_doubtful and not units)
        )
    ):
        return 2 * math.pi if units.lower().startswith("rad") else 360.0
    return None


def _is_within_a_turn(variable: LabelledVariable, label: Hashable, fills_it: bool) -> bool:
    """WD may as well be a depth. Of lazy data, two series are read to tell."""
    ids = np.flatnonzero(variable.pools == variable.features.index(label))
    values = variable.pick(variable.values, ids[:: ids.size // (2 if variable.lazy else 100) + 1])
    if fills_it:  # Codes for a variable wind lie above 900.
        counts = np.histogram(values, [0, 90, 180, 270, 361, 900])[0]
        if counts[-1] > 0.005 * counts.sum() or not counts[:-1].all():
            return False
    return not values.size or float((abs(values) > 360).mean()) < 0.05


def check_names(
    given: Period, variables: Sequence[LabelledVariable], container: LabelledContainer
) -> None:
    if isinstance(given, Mapping):
        labels = (label for one in variables for label in (one.name, one.plain_name, *one.features))
        known = dict.fromkeys(label for label in (*container.names, *labels) if label is not None)
        for name in given:
            if name not in known:
                raise ValueError(unknown("name in period:", name, known))


def sine(values: np.ndarray, periods: np.ndarray, ahead: float) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.sin(2 * np.pi * (values / periods + ahead))


def mean_angle(
    plain: np.ndarray, periods: np.ndarray, sines: np.ndarray, cosines: np.ndarray
) -> np.ndarray:
    """The mean direction where there is a period, and else the plain mean."""
    return np.where(np.isnan(periods), plain, np.arctan2(sines, cosines) / (2 * np.pi) * periods)
