"""The parameters from which the bootstrap draws.

Estimates fit a small sample too closely, so that their replicates would all look tidier than the
data, and reject a true model. The smoothed model's would look untidier, and pass a false one.
"""

import numpy as np

from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.draws import draw_like
from xr_tsgap.ks.estimation.fit import Fit

_TRIAL_FITS, _SIMULATED_PEOPLE = 8, 4000
_BLENDS = np.array([0, 0.1, 0.25, 0.5, 1])


@serial_blas
def without_overfit(fit: Fit) -> np.ndarray:
    """The blend of the two whose replicates, once fitted, are as likely as the data."""
    fit = fit.by_likelihood
    rows, rng = fit.patterns.informative(), np.random.default_rng(0)
    n = max(round(fit.n_informative), 1)
    gains = []
    for _ in range(_TRIAL_FITS):
        sample = draw_like(fit.spec, fit.vector, rows, n, rng)
        best = fit.estimator.run(sample, None)[0]
        gains.append(best.log_likelihood - fit.log_likelihood_of(sample))

    def blend(share: float) -> np.ndarray:
        return fit.vector + share * (fit.smoothed_vector - fit.vector)

    def entropy(share: float) -> float:
        x, same = blend(share), np.random.default_rng(0)
        sample = draw_like(fit.spec, x, rows, _SIMULATED_PEOPLE, same)
        return -fit.likelihood(sample).evaluate(x).value * n / _SIMULATED_PEOPLE

    entropies = np.maximum.accumulate([entropy(share) for share in _BLENDS])
    return blend(float(np.interp(entropies[0] + np.mean(gains), entropies, _BLENDS)))
