"""Join the records of a study into its result."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap.gaps.containers import LabelledContainer, LabelledVariable
from xr_tsgap.gaps.evaluation.comparison import Comparison
from xr_tsgap.gaps.evaluation.features import samples_of, spreads_of, with_units
from xr_tsgap.gaps.evaluation.folding import SUMS, with_fold_shares
from xr_tsgap.gaps.evaluation.metrics.base import COUNTS
from xr_tsgap.gaps.evaluation.metrics.probing import ideal_of, power_of
from xr_tsgap.gaps.evaluation.tables import stack
from xr_tsgap.gaps.studies.study import Key, Record, Study


def _index(labels: Any) -> pd.Index:
    return pd.Index(list(labels), tupleize_cols=False)


def collect(
    study: Study,
    records: Mapping[Key, Record],
    container: LabelledContainer,
    variables: Sequence[LabelledVariable],
    shown: list[str],
) -> Comparison:
    """`variables` are the targets of all scenarios, and `shown` the metrics that were asked for."""
    axes = {"imputer": _index(study.imputers), "scenario": _index(study.settings)}
    axes["repeat"] = pd.RangeIndex(1 + max(key.repeat for key in records))
    keys = [Key(scenario, repeat, name) for name, scenario, repeat in product(*axes.values())]
    found = [records.get(key) or _without_cells(records[key._replace(repeat=0)]) for key in keys]
    metrics = study.scoring["metrics"]
    tables = [
        stack(list(own), axes) for own in zip(*(record.tables for record in found), strict=True)
    ]
    labels = {
        "sweep": (
            "scenario",
            _index(setting.sweep for setting in study.settings.values()).to_numpy(),
        ),
        "missing_rate": ("scenario", _rates(study)),
    }
    scores = [
        with_fold_shares(with_units(table, metrics, container, variables), metrics).assign_coords(
            labels
        )
        for table in tables
    ]
    counts = tables[-1].values[0].reshape(len(axes["imputer"]), len(axes["scenario"]), -1)
    if not counts.any(axis=(0, 2)).all():
        raise ValueError(
            "A scenario removed no cell, so there is nothing to score. Raise its rate."
        )

    def by_run(values: list[Any], like: xr.DataArray) -> xr.DataArray:
        array = np.reshape(values, (*map(len, axes.values()), *like.shape))
        coords = {name: scores[0].coords[name].variable for name in (*axes, *labels)}
        return xr.DataArray(array, coords | dict(like.coords.variables), (*axes, *like.dims))

    statistics = {
        name: by_run([one.statistics[name] for one in found], truth)
        for name, truth in study.truths.items()
    }
    in_turn = map(Key._make, product(axes["scenario"], axes["repeat"], axes["imputer"]))
    failed = (key for key in in_turn if key in records and records[key].error)
    failures = [(key.imputer, *key[:2], records[key].error) for key in failed]
    masks: dict[Hashable, set[str]] = {name: set() for name in study.settings}
    for key, record in records.items():
        masks[key.scenario].add(record.gaps)
    spread = spreads_of(container, variables, study.scoring["period"])
    return Comparison(
        grouped=scores[0],
        totals=scores[-1],
        shown=shown,
        statistics=statistics,
        truths={name: truth.rename(None) for name, truth in study.truths.items()},
        seconds=by_run([one.seconds for one in found], xr.DataArray(0)).rename("seconds"),
        errors=pd.DataFrame(failures, columns=["imputer", "scenario", "repeat", "error"]),
        recipes={key[:2]: records[key].recipe for key in keys if key in records},
        same_gaps=xr.DataArray(
            [len(own) == 1 for own in masks.values()],
            {"scenario": scores[0].variables["scenario"]},
            ["scenario"],
        ),
        spread=spread,
        rules={
            name: (
                ideal_of(one, samples_of(variables)),
                power_of(one) if spread.size > 1 else one.power,
            )
            for name, one in metrics.items()
            if name not in SUMS
        },
    )


def _without_cells(record: Record) -> Record:
    """A repeat that a scenario lacks, because another has more folds."""
    tables = [table._replace(values=np.full(table.values.shape, np.nan)) for table in record.tables]
    for table in tables:
        table.values[: len(COUNTS)] = 0
    statistics = {name: own * np.nan for name, own in record.statistics.items()}
    return record._replace(tables=tables, statistics=statistics, seconds=np.nan, error=None)


def _rates(study: Study) -> list[float]:
    """As asked; NaN where no single rate was."""
    asked = (
        own.arguments.get("missing_rate", 1 / (own.folds or np.nan))
        for own in study.settings.values()
    )
    return [float(rate) if np.isscalar(rate) else np.nan for rate in asked]  # type: ignore[arg-type]
