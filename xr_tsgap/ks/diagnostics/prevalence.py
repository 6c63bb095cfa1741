"""The share of people who have each skill."""

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.rank import is_in_reach
from xr_tsgap.ks.diagnostics.uncertainty import (
    FLAT,
    NO_ERROR,
    Diagnosed,
    Precision,
    of_masses,
    table_of,
)
from xr_tsgap.ks.models.skills import Skills


def prevalence(fit: Diagnosed, by_group: bool, level: float = 0.95) -> pd.DataFrame:
    skills, spec = Skills.of(fit.structure), fit.spec
    index, groups = skills.labels, range(spec.n_groups) if by_group else [None]
    if by_group:
        index = pd.MultiIndex.from_product([fit.reading.group_index, index])
    masses_of = spec.masses_by_group if by_group else spec.masses
    masses, is_reached = masses_of(fit.vector), fit.whole_counts and is_in_reach(spec)
    critical = [fit.critical_value(level, [] if one is None else [one]) for one in groups]
    z = np.repeat(critical, len(skills.labels))

    def drift_in(by_state: np.ndarray) -> np.ndarray:
        """Where nobody has a skill, the estimate splits people by noise, and smoothing does not."""
        estimate, smoothed = masses @ by_state, masses_of(fit.smoothed_vector) @ by_state
        return abs(smoothed - estimate) * (abs(smoothed - 0.5) > abs(estimate - 0.5))

    def table_for(by_state: np.ndarray) -> pd.DataFrame:
        if is_reached:
            precision = Precision.joined(of_masses(fit, by_state, group) for group in groups)
            if fit.is_maximum:
                errors = np.maximum(precision.std_error, drift_in(by_state).ravel().clip(max=FLAT))
                precision = precision._replace(std_error=errors)
        else:
            size = len(index)
            precision = Precision(np.full(size, NO_ERROR), np.full(size, np.nan), np.ones(size))
        return table_of(np.minimum(masses @ by_state, 1).ravel(), precision, z, index)

    table, least, most = map(table_for, (skills.shares, skills.certain, skills.possible))
    # The even split is a convention, so the interval must cover every other split too.
    table["lower"] = least["lower"].mask(
        least["status"].isin(["fixed", "boundary"]) & (least["estimate"] < 1e-5), 0
    )
    table["upper"] = most["upper"].mask(
        most["status"].isin(["fixed", "boundary"]) & (most["estimate"] > 1 - 1e-5), 1
    )
    table.loc[table["status"] != "estimated", ["lower", "upper"]] = np.nan
    # Equal ends would look like a tight bound, where the answers set none.
    for name, end in ("least", least), ("most", most):
        table[name] = end["estimate"].mask(end["status"] == "unidentified")
    return table
