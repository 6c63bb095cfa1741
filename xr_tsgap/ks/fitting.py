"""The functions that fit a model to the caller's data."""

from functools import partial
from typing import Any, Literal, Unpack, cast

import numpy as np
import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap import _limits as limits
from xr_tsgap._signatures import spell_out
from xr_tsgap.ks.core.patterns import NOT_PRESENTED
from xr_tsgap.ks.data.blanks import check_blanks
from xr_tsgap.ks.data.cells import as_na_values, as_table
from xr_tsgap.ks.data.intake import as_sample
from xr_tsgap.ks.data.labels import Items, PerItem, refuse_respellings
from xr_tsgap.ks.data.people import column_named
from xr_tsgap.ks.data.reading import Reading, ReadingOptions
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix
from xr_tsgap.ks.data.samples import Sample, sample_of
from xr_tsgap.ks.data.treatments import IGNORED, Missing
from xr_tsgap.ks.diagnostics.bootstrap import Bootstrap, MaskModel, Statistic
from xr_tsgap.ks.estimation.estimator import Estimator, check_stopping
from xr_tsgap.ks.estimation.levels import best_levels
from xr_tsgap.ks.estimation.notices import warn_about
from xr_tsgap.ks.estimation.starts import START, first_start
from xr_tsgap.ks.models.constraints import UNCONSTRAINED, BLIMConstraints, specify
from xr_tsgap.ks.models.model import informative_rows
from xr_tsgap.ks.result import BLIMFit
from xr_tsgap.ks.structures.states import (
    PerState,
    Structure,
    as_structure,
)

Method = Literal["ML", "MD", "MDML"]
Levels = int | Literal["auto"]
METHODS: tuple[Method, ...] = ("ML", "MD", "MDML")
MOST_RESTARTS, MOST_GROUPS = 100_000, 1000


class _CommonOptions(ReadingOptions, total=False):
    """Each function built on `fit_blim` shows only the options that it can pass on."""

    clusters: Any
    smoothing: bool
    constraints: BLIMConstraints | None
    beta_init: PerItem
    eta_init: PerItem
    n_restarts: int
    init_range: tuple[float, float]
    tol: float
    max_iter: int


class _ModelOptions(_CommonOptions, total=False):
    missing: Missing
    method: Method
    levels: Levels


class SLMOptions(_ModelOptions, total=False):
    seed: checks.Seed


class TreatmentOptions(_CommonOptions, total=False):
    pi_init: PerState | None
    seed: checks.Seed


class FamilyFitOptions(_ModelOptions, total=False):
    family: str
    pi_init: PerState | None


class AllFitOptions(FamilyFitOptions, total=False):
    seed: checks.Seed


def fit_blim(
    structure: Structure,
    data: Any,
    *,
    counts: Any = None,
    na_values: Any = None,
    presented: Any = None,
    weights: Any = None,
    clusters: Any = None,
    groups: Any = None,
    missing: Missing = "ignore",
    method: Method = "ML",
    family: str = "BLIM",
    levels: Levels = 1,
    constraints: BLIMConstraints | None = None,
    smoothing: bool = True,
    beta_init: PerItem = START,
    eta_init: PerItem = START,
    pi_init: PerState | None = None,
    n_restarts: int = 1,
    init_range: tuple[float, float] = (0.01, 0.4),
    seed: checks.Seed = None,
    tol: float = 1e-7,
    max_iter: int = 10_000,
) -> BLIMFit:
    r"""Fit the basic local independence model (Doignon and Falmagne, 1999).

    A row with the observed items :math:`O` has the probability
    :math:`\sum_K \pi_K \prod_{q \in O} P(R_q \mid K)`.

    Parameters
    ----------
    structure
        A `KnowledgeStructure`, or a 0/1 state-by-item DataFrame. Its items choose the columns.
    data
        A DataFrame or other labelled table, a response matrix, or an array in item order.
    counts
        The people in each row: a column label, a Series or a sequence. False says that each row is
        one person, although a column looks like counts.
    na_values
        Further values that mean "no answer".
    presented
        A table that is False where a person was never shown the item. Such cells are always
        ignored. True says that everyone was shown everything.
    weights, clusters
        Sampling weights, on any scale, and the clusters in which people were sampled, such as
        schools. Each is given like `counts`. Standard errors then follow the design.
    groups
        Each row's group, given like `counts`. Groups share the error rates and differ in the prior.
    missing
        What any other blank means. `"ignore"` sums over both answers, which assumes that blanks
        are missing at random. `"wrong"` scores it 0. `"model"` lets the chance of an omission
        depend on mastery (MissBLIM; de Chiusole et al., 2015). These two refuse wholly blank rows
        unless `presented` is given.
    method
        `"ML"`, or the minimum discrepancy methods `"MD"` and `"MDML"` (Heller and Wickelmaier,
        2013).
    family
        `"BLIM"`, or `"SLM"`, which `fit_slm` passes; or the `family` of a prior of your own.
    levels
        For the SLM on a `Course`: the number of `g` vectors to mix. "auto" adds levels for as long
        as they clearly lower the log loss of a held-out fifth of the people.
    constraints
        Fixed and equal parameters.
    smoothing
        Whether an ML fit predicts from smoothed parameters, `fit.model`, and the bootstrap draws
        from slightly smoothed ones. The estimates themselves are never smoothed.
    beta_init, eta_init
        Starting rates: one number, a mapping by item or a sequence.
    pi_init
        A starting prior, positive for every state; uniform by default.
    n_restarts
        The number of starts. The first is the one above and the others are random.
    init_range
        The range of random starting rates.
    seed
        For the random starts: anything that `numpy.random.default_rng` takes.
    tol
        Stop once a plain EM step moves no parameter by more than this. On a course, also once the
        log likelihood rises by less than this share of itself in an iteration, on average over 20.
    max_iter
        The most iterations for each start.

    Returns
    -------
    BLIMFit

    Warns
    -----
    ConvergenceWarning, UnobservedItemWarning, ReversedItemWarning

    References
    ----------
    Doignon and Falmagne (1999), Knowledge Spaces, Springer. Heller and Wickelmaier (2013),
    doi:10.1016/j.endm.2013.05.145.

    Examples
    --------
    >>> from xr_tsgap import ks
    >>> structure = ks.space_from_prerequisites(["a", "b"], [("a", "b")])
    >>> rows = pd.DataFrame({"a": [0, 1, 1, 1], "b": [0, 0, 1, None], "n": [20, 40, 30, 10]})
    >>> exact = ks.BLIMConstraints(beta_fixed=0, eta_fixed=0)
    >>> fit_blim(structure, rows, counts="n", constraints=exact).pi.round(3).to_dict()
    {'{}': 0.2, '{a}': 0.457, '{a, b}': 0.343}
    """
    _refuse_qmatrix(structure, data)
    structure, method = as_structure(structure), checks.choice("method", method, METHODS)
    is_auto = isinstance(levels, str) and bool(checks.choice("levels", levels, ["auto"]))
    spec = specify(structure, constraints, missing, family, 2 if is_auto else cast(int, levels))
    data = as_table(data)
    people = {"weights": weights, "clusters": clusters, "groups": groups}
    responses = as_sample(data, structure.items, counts, na_values, presented, **people)
    check_blanks(responses, spec.treatment.name)
    if is_auto:
        trial = partial(
            fit_blim, structure, missing=missing, family=family, constraints=constraints
        )
        spec = specify(structure, constraints, missing, family, best_levels(trial, responses, seed))
    numbers, labels = _number_groups(responses)
    sample = sample_of(responses, responses.answers_for(spec), numbers)
    if labels:
        spec = spec.for_groups(_group_shares(sample, labels))
    estimator = Estimator(
        structure,
        constraints or UNCONSTRAINED,
        method,
        spec,
        first_start(structure, spec, beta_init, eta_init, pi_init),
        checks.whole("n_restarts", n_restarts, 1, MOST_RESTARTS),
        _check_range(init_range),
        *check_stopping(tol, max_iter),
    )
    restarts = estimator.run(sample.patterns, checks.generator(seed) if n_restarts > 1 else None)
    columns = [column_named(data, given, structure.items) for given in (counts, weights, groups)]
    needs_presented = spec.treatment is not IGNORED and responses.count_of(NOT_PRESENTED)
    reading = Reading(
        columns[0], as_na_values(na_values), bool(needs_presented), columns[1], columns[2], labels
    )
    flags = responses.has_whole_counts, checks.flag("smoothing", smoothing)
    fit = BLIMFit.from_restarts(restarts, estimator, sample, reading, *flags)
    warn_about(fit)
    return fit


@spell_out(fit_blim)
def fit_slm(structure: Structure, data: Any, **options: Unpack[SLMOptions]) -> BLIMFit:
    r"""Fit the simple learning model on a learning space or a `Course`.

    It is the BLIM with :math:`\pi_K = \prod_{q \in K} g_q \prod_{q \in K^O} (1 - g_q)`, where
    :math:`K^O` is the outer fringe. The options are those of `fit_blim`, without `pi_init` and
    `pi_fixed`.

    Parameters
    ----------
    structure, data
        As for `fit_blim`.

    Returns
    -------
    BLIMFit

    References
    ----------
    Doignon and Falmagne (1999), Knowledge Spaces, Springer.

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> df = ks.simulate_blim(structure, 500, seed=0)
    >>> df.ks.fit_slm(structure).g.index.tolist()
    ['a', 'b', 'c']
    """
    return fit_blim(structure, data, **options, family="SLM")


@spell_out(fit_blim, smoothing=False)
def estimate_blim_incomplete(
    structure: Structure, data: Any, **options: Unpack[AllFitOptions]
) -> BLIMFit:
    """`fit_blim`, but predicting from the maximum likelihood values unless `smoothing=True`.

    Parameters
    ----------
    structure, data
        As for `fit_blim`.

    Returns
    -------
    BLIMFit

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b"], [("a", "b")])
    >>> fit = ks.estimate_blim_incomplete(structure, ks.simulate_blim(structure, 99, seed=0))
    >>> fit.model.pi.equals(fit.pi)
    True
    """
    options.setdefault("smoothing", False)
    return fit_blim(structure, data, **options)


@spell_out(fit_blim)
def bootstrap_blim_incomplete(
    structure: Structure,
    data: Any,
    n_replicates: int = 999,
    *,
    mask_model: MaskModel,
    statistic: Statistic = "G2",
    seed: checks.Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
    saturated_options: dict[str, Any] | None = None,
    **fit_options: Unpack[FamilyFitOptions],
) -> Bootstrap[BLIMFit]:
    """`fit_blim` with `fit_options`, then `BLIMFit.bootstrap`. The fit is kept as `estimate`.

    Parameters
    ----------
    structure, data
        As for `fit_blim`.
    n_replicates, mask_model, statistic, seed, threads, progress, saturated_options
        As for `BLIMFit.bootstrap`.

    Returns
    -------
    Bootstrap

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> df = ks.simulate_blim(structure, 500, seed=0)
    >>> len(ks.bootstrap_blim_incomplete(structure, df, 9, mask_model="fixed").replicates)
    9
    """
    rng = checks.generator(seed)
    return fit_blim(structure, data, seed=rng, **fit_options).bootstrap(
        n_replicates,
        mask_model=mask_model,
        statistic=statistic,
        seed=rng,
        threads=threads,
        progress=progress,
        saturated_options=saturated_options,
    )


def _refuse_qmatrix(structure: Structure, data: Any) -> None:
    if isinstance(structure, pd.DataFrame) and isinstance(data, pd.DataFrame):
        in_rows, in_columns = (own.isin(data.columns).all() for own in structure.axes)
        if in_rows and not in_columns and not isinstance(structure.index, pd.RangeIndex):
            raise ValueError(
                "The structure's table has the items as its rows, but states by items are needed. "
                "If it is a Q-matrix, pass ks.KnowledgeStructure.from_qmatrix(table)."
            )


def _number_groups(responses: IncompleteResponseMatrix) -> tuple[np.ndarray | None, Items]:
    """Each row's group, and the sorted labels. An empty line without one joins the first."""
    if responses.people.groups is None:
        return None, ()
    numbers, seen = pd.factorize(responses.people.groups)
    labels = seen.tolist()
    refuse_respellings(labels, (), "Spell them alike, or rename one if they are two.", "groups")
    limits.check_at_most(
        "groups", len(labels), MOST_GROUPS, "For schools and the like, use clusters=."
    )
    try:
        ordered = sorted(labels)
    except TypeError:
        ordered = sorted(labels, key=str)
    return np.array([*map(ordered.index, labels), 0])[numbers], tuple(ordered)


def _group_shares(sample: Sample, labels: Items) -> list[float]:
    patterns = informative_rows(sample.patterns)
    assert patterns.groups is not None
    totals = np.bincount(patterns.groups, patterns.weights, len(labels))
    if not totals.all():
        raise ValueError(
            f"Nobody in the group {labels[totals.argmin()]!r} has an answer; drop its rows."
        )
    for group in np.flatnonzero(sample.clusters_by_group() == 1)[:1]:
        raise ValueError(
            f"The group {labels[group]!r} lies in a single cluster, so nothing shows how its "
            "clusters vary. Merge it with another, or leave clusters= out to compare these people."
        )
    return (totals / totals.sum()).tolist()


def _check_range(init_range: Any) -> tuple[float, float]:
    if not (np.shape(init_range) == (2,) and 0 <= init_range[0] <= init_range[1] <= 1):
        raise ValueError(f"init_range is {init_range!r}; give (low, high) between 0 and 1.")
    return float(init_range[0]), float(init_range[1])
