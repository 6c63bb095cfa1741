"""The three treatments of blanks side by side."""

import math
from dataclasses import dataclass
from typing import Any, Unpack, cast

import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap._signatures import spell_out
from xr_tsgap.ks.core.exceptions import UnlistedError
from xr_tsgap.ks.data.treatments import TREATMENTS, Missing
from xr_tsgap.ks.diagnostics.omissions import bootstrap_p_value, informative_items, likelihood_ratio
from xr_tsgap.ks.fitting import TreatmentOptions, fit_blim
from xr_tsgap.ks.result import BLIMFit
from xr_tsgap.ks.structures.course import Course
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
        case ignoring blanks is right. Items that a rule withheld are no omissions; mark them in
        `presented`. `df` counts the items whose blanks can tell anything, and is 0 where the
        answers decide all blanks, as under a stop rule. The p-value comes from a bootstrap. It is
        NaN if `df` is 0, if a fit has not converged, and with weights, clusters or fractional
        counts, where there are no people to simulate.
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
        test = f"LR = {self.statistic:.2f} on {self.df} items, bootstrap p = {self.p_value:.3g}"
        if not self.df:
            return f"{table}\n\nThe blanks add nothing to the answers, so ignoring them is right."
        return f"{table}\n\nEqual omission rates for masters and others: {test}"


@spell_out(fit_blim)
def compare_treatments(
    structure: Structure, data: Any, *, n_replicates: int = 199, **options: Unpack[TreatmentOptions]
) -> TreatmentComparison:
    """Fit with blanks ignored, scored wrong and modelled. The options are those of `fit_blim`.

    Parameters
    ----------
    structure, data
        As for `fit_blim`.
    n_replicates
        The most samples that the bootstrap draws. It stops early once the p-value is clearly large.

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
    n_replicates = checks.whole("n_replicates", n_replicates, 19)
    given: dict[str, Any] = dict(options)
    if "missing" in given or given.get("method", "ML") != "ML":
        raise ValueError(
            "compare_treatments fits every treatment by ML; drop missing= and method=."
        )
    structure = as_structure(structure)
    if isinstance(structure, Course):
        raise UnlistedError.of("compare_treatments")
    fits = {
        missing: fit_blim(structure, data, **given, missing=cast(Missing, missing))
        for missing in TREATMENTS
    }

    ignored, modelled = fits["ignore"], fits["model"]
    statistic = likelihood_ratio(ignored.log_likelihood, modelled.log_likelihood, modelled.patterns)
    df, p_value = informative_items(ignored, modelled), math.nan
    people = modelled.whole_counts and modelled.sample.design is None
    if df > 0 and people and modelled.converged and ignored.converged:
        seed = 0 if options.get("seed") is None else options["seed"]
        p_value = bootstrap_p_value(
            ignored, modelled, statistic, n_replicates, checks.generator(seed)
        )
    return TreatmentComparison(fits, statistic, df, p_value)
