"""The warnings that follow a fit."""

import numpy as np

from xr_tsgap._messages import listing, warn
from xr_tsgap.ks.core.exceptions import (
    ConvergenceWarning,
    ReversedItemWarning,
    UnobservedItemWarning,
)
from xr_tsgap.ks.core.patterns import answered_items
from xr_tsgap.ks.estimation.fit import Fit


def warn_about(fit: Fit) -> None:
    items, prior = fit.items, fit.spec.prior
    observed = answered_items(fit.patterns.answers, len(items))
    if not observed.all():
        warn(
            f"Nobody answered {listing(items[q] for q in np.flatnonzero(~observed))}. Their error "
            "rates keep their starting values, unless shared with an item that was answered.",
            UnobservedItemWarning,
        )
    if not fit.converged:
        warn(
            f"The fit has not converged after {fit.n_iterations} iterations; raise max_iter.",
            ConvergenceWarning,
        )
    beta, eta = (fit.overall.vector[fit.spec.places[name]] for name in ("beta", "eta"))
    for doubt in prior.doubts(eta[observed]):
        warn(doubt)
    reverse = (beta + eta >= 1) & observed
    if reverse.any() and (reverse := reverse & prior.may_be_reversed(fit.patterns)).any():
        warn(
            f"beta + eta >= 1 for {listing(items[q] for q in np.flatnonzero(reverse))}: masters do "
            "no better there than others. Check the scoring and the structure, or try n_restarts.",
            ReversedItemWarning,
        )
