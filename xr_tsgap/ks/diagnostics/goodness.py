"""Overall goodness of fit: G2 against the saturated model, and Pearson's X2."""

import math
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap._messages import warn
from xr_tsgap._signatures import spell_out
from xr_tsgap.ks.core.exceptions import ConvergenceWarning, TooLargeError
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.patterns import Patterns, distinct
from xr_tsgap.ks.core.saturated import demands, fit_saturated
from xr_tsgap.ks.core.sets import from_words
from xr_tsgap.ks.core.specification import Treatment
from xr_tsgap.ks.data.intake import as_sample
from xr_tsgap.ks.data.labels import Items, read_only
from xr_tsgap.ks.data.reading import Reading, ReadingOptions
from xr_tsgap.ks.data.samples import sample_of
from xr_tsgap.ks.data.symptoms import answers_decide_masks, refuse_routing
from xr_tsgap.ks.data.treatments import IGNORED
from xr_tsgap.ks.estimation.estimator import check_stopping
from xr_tsgap.ks.estimation.fit import Fit
from xr_tsgap.ks.models.model import informative_rows


@dataclass(frozen=True, eq=False)
class SaturatedFit:
    """One free distribution over the complete patterns, seen through the data's masks.

    Attributes
    ----------
    log_likelihood
        Of the observed responses.
    optimality_gap
        The log likelihood is at most this times the total weight below its maximum.
    converged
        Whether the gap is at most `tol`.
    n_iterations, objective_history
        The number of updates, and the log likelihood at the start and after each.
    """

    log_likelihood: float
    optimality_gap: float
    converged: bool
    n_iterations: int
    objective_history: np.ndarray = field(repr=False)
    _columns: Items = field(repr=False)
    _cells: np.ndarray = field(repr=False)
    _masses: np.ndarray = field(repr=False)

    @property
    def probabilities(self) -> pd.Series:
        """By complete pattern; any not listed has none. Other distributions may fit as well."""
        patterns = from_words(self._cells, len(self._columns)).view(np.uint8)
        index = pd.MultiIndex.from_arrays(list(patterns.T), names=self._columns)
        return pd.Series(self._masses, index, name="probability").iloc[np.lexsort(patterns.T[::-1])]


@dataclass(frozen=True, eq=False)
class GoodnessOfFit:
    """The likelihood ratio against the saturated model. `BLIMFit.bootstrap` gives its p-value.

    Attributes
    ----------
    G2
        Twice the difference of the log likelihoods; NaN if the saturated fit stopped below the
        model.
    log_likelihood
        The model's, on the data in question.
    saturated
        The saturated fit.
    """

    G2: float
    log_likelihood: float
    saturated: SaturatedFit


class SaturatedOptions(TypedDict, total=False):
    tol: float
    max_iter: int
    max_patterns: int
    max_memory_bytes: int


class GofOptions(SaturatedOptions, ReadingOptions, total=False):
    pass


def saturate(
    patterns: Patterns,
    items: Items,
    treatment: Treatment,
    *,
    tol: float = 1e-7,
    max_iter: int = 10_000,
    max_patterns: int = 2**22,
    max_memory_bytes: int = 2**32,
) -> SaturatedFit:
    tol, max_iter = check_stopping(tol, max_iter)
    checks.whole("max_memory_bytes", max_memory_bytes, 1, 2**63)
    checks.whole("max_patterns", max_patterns, 1, 2**63)
    outcomes = treatment.outcomes(patterns.answers)
    if patterns.groups is not None:
        # With the group as further answers, the masses are free within each. Its own share is no
        # part of the model, so the likelihood of the groups is taken off again.
        bits = (patterns.groups[:, None] >> np.arange(int(patterns.groups.max()).bit_length())) & 1
        outcomes = np.concatenate([outcomes, bits.astype(np.int8)], axis=1)
    n_patterns, n_bytes = demands(outcomes)
    for need, what, name, limit in [
        (n_patterns, "complete patterns", "max_patterns", max_patterns),
        (n_bytes, "bytes", "max_memory_bytes", max_memory_bytes),
    ]:
        if need > limit:
            amount = f"{need:,}" if need < 10**12 else f"about 2**{need.bit_length() - 1}"
            raise TooLargeError(
                f"The saturated model needs {amount} {what}, above {name}={limit:,}. Raise that "
                "limit, or use what scales: pearson(), pair_residuals() or statistic='X2'."
            )
    cells, masses, history, gap, converged = fit_saturated(
        Patterns(outcomes, patterns.weights), tol, max_iter
    )
    if patterns.groups is not None:
        totals = np.bincount(patterns.groups, patterns.weights)[patterns.groups]
        history = history - patterns.weights @ np.log(totals / patterns.weights.sum())
    columns = items + tuple(("answered", item) for item in items) * (len(treatment.rates) - 1)
    columns += tuple(("group", bit) for bit in range(outcomes.shape[1] - len(columns)))
    return SaturatedFit(
        log_likelihood=float(history[-1]),
        optimality_gap=gap,
        converged=converged,
        n_iterations=len(history) - 1,
        objective_history=read_only(history),
        _columns=columns,
        _cells=cells,
        _masses=masses,
    )


@spell_out(saturate)
def saturated_incomplete(
    data: Any,
    *,
    items: Any = None,
    counts: Any = None,
    na_values: Any = None,
    **options: Unpack[SaturatedOptions],
) -> SaturatedFit:
    """Maximize the observed likelihood over all distributions of complete patterns.

    Parameters
    ----------
    data, counts, na_values
        As for `fit_blim`.
    items
        The columns to use; by default all but that of the counts.
    tol : float, default 1e-7
        Stop once the optimality gap is at most this.
    max_iter : int, default 10_000
        The most iterations.
    max_patterns : int, default 2**22
        Refuse to list more complete patterns. Only those that agree with some row are listed.
    max_memory_bytes : int, default 2**32
        Refuse if listing them is estimated to need more.

    Returns
    -------
    SaturatedFit

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> df = ks.simulate_blim(structure, 500, seed=0)
    >>> ks.saturated_incomplete(df).converged
    True
    """
    responses = as_sample(data, items, counts, na_values, is_choice=True)
    patterns = informative_rows(sample_of(responses, IGNORED.answers(responses.codes)).patterns)
    saturated = saturate(patterns, responses.items, IGNORED, **options)
    _warn_if_capped(saturated)
    return saturated


@spell_out(saturate, Reading.read)
def incomplete_gof(fit: Fit, data: Any = None, **options: Unpack[GofOptions]) -> GoodnessOfFit:
    r""":math:`G^2 = 2 (\ell_{saturated} - \ell_{model})`, by default on the fitted data.

    There is no chi-squared p-value, since the degrees of freedom depend on the masks, the
    constraints and the boundary. On held-out data G2 only describes.

    Parameters
    ----------
    fit
        A fitted model.
    data
        Other responses; by default, those that were fitted.
    counts, na_values, presented, weights, groups
        As for `fit_blim`.
    tol, max_iter, max_patterns, max_memory_bytes
        As for `saturated_incomplete`.

    Returns
    -------
    GoodnessOfFit

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> df = ks.simulate_blim(structure, 500, seed=0)
    >>> fit = df.ks.fit_blim(structure)
    >>> ks.incomplete_gof(fit).G2 < 4
    True
    """
    limits: dict[str, Any] = dict(options)
    reading = {name: limits.pop(name) for name in ReadingOptions.__annotations__ if name in limits}
    fit = fit.to_check(reading)
    fit.spec.require_states("G2")
    patterns = fit.patterns_of(data, **reading)
    saturated = saturate(patterns, fit.items, fit.spec.treatment, **limits)
    value = fit.log_likelihood_of(patterns)
    result = GoodnessOfFit(likelihood_ratio(value, saturated, patterns), value, saturated)
    _warn_if_capped(saturated, math.isnan(result.G2))
    return result


@spell_out(Reading.read)
def independent_mask_pearson(
    fit: Fit, data: Any = None, **reading: Unpack[ReadingOptions]
) -> float:
    r""":math:`X^2 = \sum_r n_r^2 / (N_{mask(r)} P(r)) - N`, by default on the fitted data.

    This adds up Pearson's statistic, unseen cells included, over the groups of people with one
    mask. It assumes that masks are independent of responses, which is more than missing at random,
    and raises where the data shows a stop rule or routing.

    Parameters
    ----------
    fit
        A fitted model.
    data
        Other responses; by default, those that were fitted.
    counts, na_values, presented, weights, groups
        As for `fit_blim`.

    Returns
    -------
    float

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> df = ks.simulate_blim(structure, 500, seed=0)
    >>> fit = df.ks.fit_blim(structure)
    >>> ks.independent_mask_pearson(fit) < 4
    True
    """
    fit = fit.to_check(reading)
    fit.spec.require_states("X2")
    patterns = fit.patterns_of(data, **reading)
    refuse_routing(
        fit.is_routed if data is None else answers_decide_masks(fit.spec.treatment, patterns),
        "X2 would reject the true model",
        "Use gof() or pair_residuals()",
    )
    return pearson(fit.likelihood(patterns), fit.vector)


def likelihood_ratio(value: float, saturated: SaturatedFit, patterns: Patterns) -> float:
    """G2. A converged saturated fit may end just below a perfect model, by at most its gap."""
    difference = saturated.log_likelihood - value
    gap = saturated.optimality_gap if saturated.converged else 0
    slack = gap * patterns.weights.sum() + 1e-12 * (1 + abs(saturated.log_likelihood))
    return 2 * max(difference, 0.0) if difference >= -slack else math.nan


def pearson(likelihood: Likelihood, x: np.ndarray) -> float:
    answers, weights, groups = likelihood.patterns
    _, stratum = distinct(likelihood.spec.treatment.masks(answers), groups)
    shares = weights / np.bincount(stratum, weights)[stratum]
    with np.errstate(over="ignore"):
        ratios = np.exp(np.log(shares) - likelihood.log_probabilities(x))
        return max(0.0, float(weights @ (ratios - 1)))


def _warn_if_capped(saturated: SaturatedFit, below_model: bool = False) -> None:
    if below_model or not saturated.converged:
        effect = "It is below the model, so G2 is NaN" if below_model else "G2 may be too small"
        warn(
            f"The saturated fit stopped after {saturated.n_iterations} iterations with an "
            f"optimality gap of {saturated.optimality_gap:.2g}. {effect}; raise max_iter.",
            ConvergenceWarning,
        )
