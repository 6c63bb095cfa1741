"""The share of people who have each skill."""

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.rank import MOST_PARAMETERS
from xr_tsgap.ks.diagnostics.uncertainty import (
    FLAT,
    NO_ERROR,
    Diagnosed,
    Precision,
    of_masses,
    table_of,
)
from xr_tsgap.ks.models.skills import Skills


def prevalence(
    fit: Diagnosed, group_shares: np.ndarray | None, level: float = 0.95
) -> pd.DataFrame:
    skills, spec, z = Skills.of(fit.structure), fit.spec, fit.critical_value(level, group_shares)
    shares = spec.group_shares if group_shares is None else group_shares
    masses = shares @ spec.masses_by_group(fit.vector)

    def drift_in(by_state: np.ndarray) -> np.ndarray:
        """Where nobody has a skill, the estimate splits people by noise, and smoothing does not."""
        estimate = masses @ by_state
        smoothed = shares @ spec.masses_by_group(fit.smoothed_vector) @ by_state
        return abs(smoothed - estimate) * (abs(smoothed - 0.5) > abs(estimate - 0.5))

    def table_for(by_state: np.ndarray) -> pd.DataFrame:
        if fit.whole_counts and spec.size <= MOST_PARAMETERS:
            precision = of_masses(fit, by_state, group_shares)
            if fit.is_maximum:
                errors = np.maximum(precision.std_error, drift_in(by_state).clip(max=FLAT))
                precision = precision._replace(std_error=errors)
        else:
            size = len(skills.labels)
            precision = Precision(np.full(size, NO_ERROR), np.full(size, np.nan), np.ones(size))
        return table_of(np.minimum(masses @ by_state, 1), precision, z, skills.labels)

    table, least, most = map(table_for, (skills.shares, skills.certain, skills.possible))
    # The even split is a convention, so the interval must cover every other split too.
    table["lower"] = least["lower"].mask(
        least["status"].isin(["fixed", "boundary"]) & (least["estimate"] < 1e-5), 0
    )
    table["upper"] = most["upper"].mask(
        most["status"].isin(["fixed", "boundary"]) & (most["estimate"] > 1 - 1e-5), 1
    )
    table.loc[table["status"] != "estimated", ["lower", "upper"]] = np.nan
    return table.assign(least=least["estimate"], most=most["estimate"])


def prevalence_by_group(fit: Diagnosed) -> pd.DataFrame:
    groups = fit.reading.group_index
    tables = [prevalence(fit, shares) for shares in np.eye(len(groups))]
    return pd.concat(tables).set_axis(pd.MultiIndex.from_product([groups, tables[0].index]))
