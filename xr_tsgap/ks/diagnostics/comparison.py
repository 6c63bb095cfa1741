"""Several fits side by side."""

import math
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing
from xr_tsgap.ks.core.rank import is_in_reach
from xr_tsgap.ks.core.sparse_rows import SparseRows
from xr_tsgap.ks.data.cells import as_table
from xr_tsgap.ks.data.labels import Items, locate
from xr_tsgap.ks.data.people import column_named
from xr_tsgap.ks.diagnostics.uncertainty import Diagnosed
from xr_tsgap.ks.structures.course import count_in_words


def compare(*fits: Any, held_out: Any = None, **named: Diagnosed) -> pd.DataFrame:
    """Tabulate fits of the same responses, one row each.

    Give the fits by position, by keyword, or in one list or mapping. The columns are `family`,
    `method`, `n_states`, `npar`, `rank`, `log_likelihood`, `aic`, `bic`, `delta_aic`, `delta_bic`
    and `converged`. The criteria count the rank, since a parameter that is not identified buys no
    fit. With `held_out` data there is also `log_loss`.

    Parameters
    ----------
    *fits, **named
        The fits.
    held_out
        Responses that none of them has seen.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    ValueError
        If the likelihoods are of different things: other items, rows or treatments of blanks.

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> df = ks.simulate_blim(structure, 500, seed=0)
    >>> fit = df.ks.fit_blim(structure)
    >>> ks.compare(free=fit, simple=df.ks.fit_slm(structure)).family.tolist()
    ['BLIM', 'SLM']
    """
    given: Any = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping | list | tuple) else fits
    by_name: dict[Hashable, Diagnosed] = dict(
        given if isinstance(given, Mapping) else enumerate(given)
    )
    by_name.update(named.items())
    if not by_name or not all(isinstance(fit, Diagnosed) for fit in by_name.values()):
        raise TypeError("Give compare one or more fits, as in compare(simple=fit1, rich=fit2).")
    (first_name, first), *others = by_name.items()
    for name, fit in others:
        if reason := _difference(first, fit):
            raise ValueError(
                f"The likelihoods of {first_name!r} and {name!r} cannot be compared: {reason}."
            )
    for fit in by_name.values():
        fit.require_people("compare")
    # BIC takes one effect for all, or its large penalty would favour the fit with the smaller one.
    # AIC needs each fit's own, since added parameters may be far more clustered than the rest.
    effect = max(by_name.values(), key=lambda fit: (fit.is_maximum, fit.npar)).design_effect
    index = pd.Index(list(by_name), name="fit", tupleize_cols=False)
    table = pd.DataFrame([_row(fit, effect) for fit in by_name.values()], index)
    for criterion in "aic", "bic":
        table[f"delta_{criterion}"] = table[criterion] - table[criterion].min()
    table["converged"] = [fit.converged for fit in by_name.values()]
    if held_out is not None:
        table["log_loss"] = _log_losses(by_name.values(), as_table(held_out))
    return table


def _row(fit: Diagnosed, design_effect: float) -> dict[str, Any]:
    spec, rank = fit.spec, fit.npar
    if is_in_reach(spec):
        rank = fit.dependence.factor.rank - spec.has_free_masses * spec.n_groups
    deviance = -2 * fit.log_likelihood
    return {
        "family": fit.family,
        "method": fit.method,
        "n_states": n if (n := fit.structure.n_states) < 2**63 else count_in_words(n),
        "npar": fit.npar,
        "rank": rank,
        "log_likelihood": fit.log_likelihood,
        "aic": deviance + 2 * rank * (fit.design_effect if fit.is_maximum else design_effect),
        "bic": deviance + math.log(fit.n_informative / design_effect) * rank * design_effect,
    }


def _log_losses(fits: Collection[Diagnosed], held_out: Any) -> list[float]:
    """Every fit must weigh the rows alike, however its own counts were given."""
    columns = {column_named(held_out, fit.reading.counts, fit.items) for fit in fits} - {None}
    if len(columns) > 1:
        raise ValueError(
            f"The fits take their counts from the columns {listing(sorted(columns, key=repr))}; "
            "keep only one of them in held_out."
        )
    counts = columns.pop() if columns else None
    return [fit.log_loss_of(fit.patterns_of(held_out, counts=counts)) for fit in fits]


def _difference(first: Diagnosed, second: Diagnosed) -> str | None:
    if odd := set(first.items) ^ set(second.items):
        return f"only one has the items {listing(sorted(odd, key=repr))}. Fit the same items"
    one, other = (_canonical(fit, first.items) for fit in (first, second))
    if np.array_equal(one[0], other[0]) and np.allclose(*(one[1], other[1]), 1e-9, 0):
        same = _clusters(first) == _clusters(second)
        return None if same else "their clusters differ. Give both the same clusters="
    if first.missing != second.missing:
        return (
            f"missing={first.missing!r} and missing={second.missing!r} explain different "
            "outcomes. Use compare_treatments"
        )
    return "they were fitted to different rows or counts. Fit both to the same data"


def _clusters(fit: Diagnosed) -> list[float]:
    """The weight of each cluster."""
    design = fit.sample.design
    if design is None or design.clusters is None:
        return []
    return sorted(np.bincount(design.clusters, design.amounts).round(6).tolist())


def _canonical(fit: Diagnosed, items: Items) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each distinct row and its weight, whatever the order of the items."""
    answers, weights, _ = fit.patterns.informative()
    hashes = SparseRows.of(answers, len(items)).hashes(np.array(locate(fit.items, items, "item")))
    distinct, inverse = np.unique(hashes, return_inverse=True)
    return distinct, np.bincount(inverse, weights)
