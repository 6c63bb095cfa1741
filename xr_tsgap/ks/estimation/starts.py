"""Where a fit begins."""

import numpy as np
from scipy.special import ndtri

from xr_tsgap._messages import listing
from xr_tsgap.ks.core.likelihood import Likelihood
from xr_tsgap.ks.core.patterns import dense, is_complete
from xr_tsgap.ks.core.specification import Specification
from xr_tsgap.ks.data.labels import PerItem, per_item
from xr_tsgap.ks.structures.states import KnowledgeStructure, PerState, per_state

START = 0.1
_MOST_ROWS, _MOST_ITEMS = 4000, 1000
_CHANCE = 0.1
"""How often independent items may cost the time of further starts."""


def first_start(
    structure: KnowledgeStructure,
    spec: Specification,
    beta_init: PerItem = START,
    eta_init: PerItem = START,
    pi_init: PerState | None = None,
) -> np.ndarray:
    values = {
        "beta": per_item(beta_init, structure.items, "beta_init", START),
        "eta": per_item(eta_init, structure.items, "eta_init", START),
    }
    for names in spec.treatment.rates[1:]:
        values |= dict.fromkeys(names, np.full(structure.n_items, START))
    of_prior = spec.prior.start()
    if pi_init is not None:
        if not spec.has_free_masses:
            raise ValueError(
                "pi_init starts a free prior; it has no use with pi_fixed or in an SLM."
            )
        masses = of_prior = per_state(pi_init, structure, "pi_init")
        if not masses.all():
            raise ValueError(
                f"pi_init gives no mass to {listing(structure.labels[masses == 0], 5)}, which EM "
                "could never undo. Start every state above zero, or use pi_fixed."
            )
    values |= {
        name: np.concatenate([of_prior[own]] * spec.n_groups)
        for name, own in spec.prior.places.items()
    }
    return np.minimum(np.maximum(spec.pack(values), spec.lower), spec.upper)


def reversed_starts(likelihood: Likelihood, start: np.ndarray) -> list[np.ndarray]:
    """Starts for items that run against the others, as those with a wrong key do.

    EM does not cross from `beta + eta < 1` to the other side for several items at once.
    """
    spec, (answers, weights, _) = likelihood.spec, likelihood.patterns
    beta, eta = spec.places["beta"], spec.places["eta"]
    if len(beta) > _MOST_ITEMS:
        return []
    if len(weights) > _MOST_ROWS:
        rows, weights = _some_people(weights)
        answers = answers[rows]
    centred = _centred(dense(answers)[:, : len(beta)], weights)
    if (covariances := (centred.T * weights).dot(centred)).min() >= 0:
        return []
    squares = centred * centred
    z = covariances / np.sqrt((squares.T * weights).dot(squares) + 1e-300)
    clear = -ndtri(_CHANCE / max(len(z) * (len(z) - 1) / 2, 1))
    if not z.min() < -clear:
        return []
    against, doubtful = _two_camps(z, clear)
    starts = []
    for items in against, doubtful & ~against:
        x, slots = start.copy(), np.append(beta[items], eta[items])
        x[slots] = 1 - x[slots]
        starts.append(np.clip(x, spec.lower, spec.upper))
    return [x for x in starts if (x != start).any()]


def _some_people(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and weights of a sample of the people.

    Taking whole rows would take the people of a frequent one together, and feign associations.
    """
    people = np.ceil(weights).clip(max=2**40).astype(np.int64)
    share = (
        _MOST_ROWS / people.clip(max=_MOST_ROWS).sum()
    )  # One huge row must not crowd out the rest.
    taken = np.random.default_rng(0).binomial(people, min(share, 1))
    (rows,) = taken.nonzero()
    return rows, (taken * weights / people)[rows]


def _centred(answers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Blanks become 0, so that products count only those who answered both items."""
    centred = answers.astype(float)
    if is_complete(answers):
        centred -= weights.dot(centred) / weights.sum()
    else:
        answered = answers >= 0
        centred -= weights @ (answers > 0) / np.maximum(weights @ answered, 1e-300)
        centred *= answered
    return centred


def _two_camps(z: np.ndarray, clear: float) -> tuple[np.ndarray, np.ndarray]:
    """One side of each cluster of related items that is split, and all items of such clusters."""
    links = np.where(abs(z) > 0.75 * clear, z, 0)
    np.fill_diagonal(links, 0)
    cluster_of = np.full(len(z), -1)
    for first in np.flatnonzero((links < 0).any(axis=1)):
        new = np.array([first] if cluster_of[first] < 0 else [])
        while len(new):
            cluster_of[new] = first
            new = np.flatnonzero(links[new].any(axis=0) & (cluster_of < 0))
    against, doubtful = np.zeros((2, len(z)), bool)
    for cluster in np.unique(cluster_of[cluster_of >= 0]):
        items = np.flatnonzero(cluster_of == cluster)
        side = np.linalg.eigh(links[np.ix_(items, items)])[1][:, -1] < 0
        against[items], doubtful[items] = side if side.mean() <= 0.5 else ~side, True
    return against, doubtful
