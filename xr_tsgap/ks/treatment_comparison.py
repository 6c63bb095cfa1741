"""The three treatments of blanks side by side."""

import math
from dataclasses import dataclass
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from xr_tsgap._signatures import spell_out
from xr_tsgap.ks.data.treatments import TREATMENTS, Missing
from xr_tsgap.ks.fitting import SeededFitOptions, fit_blim
from xr_tsgap.ks.result import BLIMFit
from xr_tsgap.ks.structures.states import Structure, as_structure


@dataclass(frozen=True, eq=False, repr=False)
class TreatmentComparison:
    """The three treatments of blanks, and a test of whether omissions depend on mastery.

    The three likelihoods are of different outcomes, so they cannot rank the treatments.

    Attributes
    ----------
    fits
        The fits under `"ignore"`, `"wrong"` and `"model"`.
    statistic, df, p_value
        The likelihood-ratio test that masters and others omit each item equally often, in which
        case ignoring blanks is right. Items whose blanks can tell nothing add no degree of
        freedom, and without any the p-value is NaN, as it is if a fit has not converged.
    """

    fits: dict[str, BLIMFit]
    statistic: float
    df: int
    p_value: float

    @property
    def pi(self) -> pd.DataFrame:
        """State by treatment."""
        return self._beside("pi")

    @property
    def beta(self) -> pd.DataFrame:
        """Item by treatment."""
        return self._beside("beta")

    @property
    def eta(self) -> pd.DataFrame:
        """Item by treatment."""
        return self._beside("eta")

    def _beside(self, name: str) -> pd.DataFrame:
        columns = {missing: getattr(fit, name) for missing, fit in self.fits.items()}
        return pd.DataFrame(columns).rename_axis(columns="missing")

    def __repr__(self) -> str:
        pi = self.pi
        likeliest = pi[pi.max(axis=1).rank(method="first", ascending=False) <= 8]
        means = pd.DataFrame({"mean beta": self.beta.mean(), "mean eta": self.eta.mean()}).T
        table = pd.concat([likeliest, means]).to_string(float_format="{:.3f}".format)
        test = f"chi2({self.df}) = {self.statistic:.2f}, p = {self.p_value:.3g}"
        return f"{table}\n\nEqual omission rates for masters and others: {test}"


@spell_out(fit_blim)
def compare_treatments(
    structure: Structure, data: Any, **options: Unpack[SeededFitOptions]
) -> TreatmentComparison:
    """Fit with blanks ignored, scored wrong and modelled. The options are those of `fit_blim`.

    Parameters
    ----------
    structure, data
        As for `fit_blim`.

    Returns
    -------
    TreatmentComparison

    References
    ----------
    de Chiusole, Stefanutti, Anselmi and Robusto (2015).

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> df = ks.simulate_blim(structure, 500, seed=0)
    >>> list(df.ks.compare_treatments(structure).fits)
    ['ignore', 'wrong', 'model']
    """
    from scipy.special import chdtrc

    if "missing" in options or options.get("method", "ML") != "ML":
        raise ValueError(
            "compare_treatments fits every treatment by ML; drop missing= and method=."
        )
    structure = as_structure(structure)
    given: dict[str, Any] = dict(options)
    fits = {
        missing: fit_blim(structure, data, **given, missing=cast(Missing, missing))
        for missing in TREATMENTS
    }

    # With equal rates the omissions factor out of the likelihood, as one binomial for each item.
    answers, weights = fits["model"].patterns
    answered = answers[:, structure.n_items :]
    tallies = np.array([np.einsum("r,rq->q", weights, answered == value) for value in (0, 1)])
    mixed = tallies.all(axis=0)
    binomials = (
        tallies[:, mixed] * np.log(tallies[:, mixed] / tallies[:, mixed].sum(axis=0))
    ).sum()
    gain = fits["model"].log_likelihood - fits["ignore"].log_likelihood - binomials
    df = int((mixed & structure.table.any(axis=0) & ~structure.table.all(axis=0)).sum())
    statistic = max(0.0, 2 * float(gain))
    resolved = df > 0 and fits["model"].converged and fits["ignore"].converged
    return TreatmentComparison(
        fits, statistic, df, float(chdtrc(df, statistic)) if resolved else math.nan
    )
