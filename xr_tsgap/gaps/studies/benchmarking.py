"""Give several gap-fillers the same gaps, and compare their errors."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import closing
from typing import Any, Unpack

from tqdm.auto import tqdm

from xr_tsgap import _checks as checks
from xr_tsgap import _limits as limits
from xr_tsgap._files import FilePath
from xr_tsgap._messages import warn
from xr_tsgap.gaps.containers import Labelled
from xr_tsgap.gaps.evaluation.angles import Period
from xr_tsgap.gaps.evaluation.comparison import RESERVED, Comparison
from xr_tsgap.gaps.evaluation.folding import SUMS
from xr_tsgap.gaps.evaluation.metrics.base import METRICS, Metrics, chosen_metrics
from xr_tsgap.gaps.evaluation.statistics import Statistics, of_truth
from xr_tsgap.gaps.evaluation.tables import check_room
from xr_tsgap.gaps.options import AnyPattern, MechanismName, Settings
from xr_tsgap.gaps.studies import imputers as kinds
from xr_tsgap.gaps.studies.checkpoints import Checkpoint, stored_seed
from xr_tsgap.gaps.studies.collecting import collect
from xr_tsgap.gaps.studies.imputers import Imputer
from xr_tsgap.gaps.studies.running import check_executor, finished
from xr_tsgap.gaps.studies.scenarios import GivenScenario, describe, settings_of
from xr_tsgap.gaps.studies.study import Key, Study, digest_of

_RECORD_BYTES = 2000
"""About what a run's record takes beside its scores."""


class CommonOptions(Settings, total=False):
    """The arguments of `simulate` that all scenarios may have in common."""

    mechanism: MechanismName
    missing_rate: float | Sequence[float] | Mapping[Any, float]
    pattern: AnyPattern
    target: Any
    driver: Any
    where: Any
    shared: Any
    like: Any
    time: Any
    feature: Hashable
    sample: Any
    freq: Any
    na_values: Any
    streams_version: int


def benchmark(
    obj: Labelled,
    imputers: Mapping[Any, Imputer] | Sequence[Imputer],
    scenarios: Mapping[Any, GivenScenario] | Sequence[GivenScenario],
    *,
    repeats: int = 5,
    seed: checks.Seed = None,
    metrics: Metrics = None,
    by: Any = None,
    weights: Any = None,
    period: Period = None,
    ensemble: Hashable = None,
    statistics: Statistics | None = None,
    executor: Any = None,
    checkpoint: FilePath | None = None,
    progress: bool = True,
    **common: Unpack[CommonOptions],
) -> Comparison:
    """Score every imputer on the same gaps, in each scenario and repeat.

    Each imputer gets its own copy of the gappy data and nothing else. A cell that it leaves empty
    counts as filled with its series' mean. A call that raises is recorded, and the others go on.

    Parameters
    ----------
    obj
        A DataArray, Dataset, DataTree, Series or DataFrame.
    imputers
        By name: functions from gappy to filled data, scikit-learn transformers, or the baselines
        "mean", "last" and "linear".
    scenarios
        By name: arguments of `simulate`, where a list of rates gives one scenario each; arguments
        of `folds`, with their number as `folds`; or a function `(data, rng)` that gives cells to
        remove.
    repeats
        Independent draws of each scenario; folds take their place. Intervals need at least 2.
    seed
        Whatever `numpy.random.default_rng` takes. With None, that of the checkpoint or a new one.
    metrics, by, weights, period, ensemble
        As in `Simulation.score`. A fill without the `ensemble` dimension is its only member.
    statistics
        Functions of the data by name, such as an annual sum. Each fill's is set against the
        truth's.
    executor
        A `concurrent.futures` executor or a dask `Client`. It does not change the result.
    checkpoint
        A folder that keeps each finished run, so that a second call does only the others.
    progress
        Whether to show a bar once the study has taken a moment.
    **common
        Arguments of `simulate` for all scenarios, such as `target`, `time` or `sample`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> data = pd.Series(np.sin(np.arange(200) / 9))
    >>> fillers = {"line": "linear", "zero": lambda x: x.fillna(0)}
    >>> result = data.tsgap.benchmark(fillers, [dict(mechanism="mcar", missing_rate=0.2)])
    >>> result.ranking()["rank"].tolist()
    [1, 2]
    """
    named = {
        name: kinds.checked(name, one)
        for name, one in _named("imputers", imputers, kinds.name_of).items()
    }
    if isinstance(scenarios, Mapping) and isinstance(scenarios.get("mechanism"), str):
        scenarios = [scenarios]  # type: ignore[list-item]
    settings = settings_of(_named("scenarios", scenarios, describe), common)
    repeats = checks.whole("repeats", repeats)
    limits.check_at_most("runs", repeats * len(settings), limits.MOST_RUNS, "Use fewer repeats.")
    check_executor(executor)
    if seed is None and checkpoint is not None:
        seed = stored_seed(checkpoint)
    # The metrics that come from the usual sums cost nothing, and so are there to rank by later.
    shown = chosen_metrics(metrics, ensemble is not None)
    every = shown | {
        name: one for name, one in METRICS.items() if one.of_sums and name not in shown
    }
    if any(setting.folds for setting in settings.values()):
        every |= SUMS
    scoring = {
        "by": by,
        "weights": weights,
        "metrics": every,
        "period": period,
        "ensemble": ensemble,
        "single_too": True,
    }
    study = Study(
        obj, named, settings, checks.whole_seed(seed), scoring, _checked(statistics, every)
    )

    variables: dict[Hashable, Any] = {}
    first_gaps, n_scores = {}, 0
    for name in reversed(settings):  # A slip should not surface after hours of work.
        gaps = study.draw(name, 0)
        scorers = study.scorers(gaps)[0].scorers
        _refuse_reserved(dim for scorer in scorers for dim in scorer.axes)
        n_runs = len(named) * int(settings[name].folds or repeats)
        n_scores += n_runs * sum(math.prod(scorer.shape) for scorer in scorers)
        check_room(n_scores, _RECORD_BYTES * n_runs)
        variables |= {variable.name: variable for variable, _ in gaps.cells}
        first_gaps[name] = checkpoint and (gaps.recipe, digest_of(gaps.cells))
    study.truths = of_truth(study.statistics, gaps.container)
    _refuse_reserved(dim for truth in study.truths.values() for dim in truth.dims)

    keys = [
        Key(scenario, repeat, imputer)
        for scenario, setting in settings.items()
        for repeat in range(int(setting.folds or repeats))
        for imputer in named
    ]
    folder = None if checkpoint is None else Checkpoint(checkpoint, study, first_gaps)
    records = {key: kept for key in keys if folder and (kept := folder.find(key))}
    runs = finished(
        study, [key for key in keys if key not in records], executor, {keys[0][:2]: gaps}
    )
    bar = tqdm(
        None, "benchmark", len(keys), False, initial=len(records), disable=not progress, delay=0.5
    )
    with bar, closing(runs):
        for key, records[key] in runs:
            if folder:
                folder.keep(key, records[key])
            bar.update()
    result = collect(study, records, gaps.container, list(variables.values()), list(shown))
    if len(errors := result.errors):
        warn(
            f"{len(errors)} of {len(keys)} calls failed, first {errors.imputer[0]!r} with "
            f"{errors.error[0]}"
        )
    return result


def _named(what: str, given: Any, name_of: Callable[[Any], str]) -> dict[Hashable, Any]:
    if not isinstance(given, (Mapping, list, tuple)) or not given:
        raise TypeError(f"{what} must be a dict by name, or a list, with at least one entry.")
    named = dict(given) if isinstance(given, Mapping) else {name_of(one): one for one in given}
    if len(named) < len(given):
        raise ValueError(f"Two {what} have the same name. Pass a dict that names each.")
    return named


def _checked(statistics: Any, metrics: Mapping[str, Any]) -> Statistics:
    named = {} if not statistics else _named("statistics", statistics, kinds.name_of)
    for name, function in named.items():
        if not callable(function) or name in (*metrics, "seconds"):
            raise TypeError(
                f"The statistic {name!r} must be a function, under a name that no score has."
            )
    return named


def _refuse_reserved(dims: Any) -> None:
    for dim in dims:
        if dim in RESERVED:
            raise ValueError(
                f"The results use the name {dim!r}; rename that dimension or grouping."
            )
