"""What a metric is, and which ones a call asks for."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap.gaps.kernels.tallies import Sums

type CellFunction = Callable[[np.ndarray, np.ndarray], Any]
type Metrics = (
    str | Sequence[str | CellFunction] | Mapping[str, str | CellFunction] | CellFunction | None
)

METRICS: dict[str, Metric] = {}
COUNTS = ("n", "n_unfilled")
_USUAL = ("mae", "rmse", "bias", "correlation")


@dataclass(frozen=True)
class Metric:
    """One of `of_sums`, `of_each_cell` and `of_all_cells` says how it is worked out."""

    of_sums: Callable[[Sums], np.ndarray] | None = None
    """From the groups' standard sums."""
    of_each_cell: CellFunction | None = None
    """As the weighted mean of a term of the truth and the fill, which is member by cell."""
    of_all_cells: CellFunction | None = None
    """From a group's truth and fill at once. Lazy data must gather its injected cells for this."""
    weights_as: str | None = None
    """The keyword by which `of_all_cells` takes the cells' weights, if it does."""
    ideal: float = -math.inf
    """The best value; the nearer, the better."""
    power: int | None = 1
    """Its unit is the data's to this power. None if that is not known."""
    fits_angles: bool = True
    needs_ensemble: bool = False

    def of_cells(self, truth: np.ndarray, fill: np.ndarray, weights: np.ndarray) -> Any:
        assert self.of_all_cells is not None
        if self.weights_as is not None:
            return self.of_all_cells(truth, fill, **{self.weights_as: weights})
        if weights.min() < weights.max():
            raise ValueError(
                "A metric of your own would ignore the weights. Give the function an argument "
                "called weights, or score it in a call without weights=."
            )
        return self.of_all_cells(truth, fill)


def chosen_metrics(given: Metrics, ensemble: bool) -> dict[str, Metric]:
    """By name. An ensemble adds the metrics that need one."""
    if given is None:
        given = _USUAL
    if isinstance(given, str) or callable(given):
        given = [given]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [(_name_of(one), one) for one in given]
    chosen = {name: _as_metric(one, ensemble) for name, one in pairs}
    if not chosen or len({*chosen, *COUNTS}) < len(pairs) + len(COUNTS):
        raise ValueError(
            "metrics must list one or more, under different names and other than 'n' and "
            "'n_unfilled'. Pass a dict that names each."
        )
    extra = {name: metric for name, metric in METRICS.items() if metric.needs_ensemble and ensemble}
    return chosen | {name: metric for name, metric in extra.items() if name not in chosen}


def _name_of(given: Any) -> str:
    if callable(given):
        return getattr(given, "__name__", type(given).__name__)
    return checks.choice("metric", given, METRICS)


def _weights_keyword(function: CellFunction) -> str | None:
    try:
        names = inspect.signature(function).parameters
    except ValueError:  # Some compiled functions have no signature.
        return None
    # An argument that has a value already means something else.
    is_open = {
        name for name, own in names.items() if own.default is None or own.default is own.empty
    }
    return next((name for name in ("sample_weight", "weights") if name in is_open), None)


def _as_metric(given: Any, ensemble: bool) -> Metric:
    if isinstance(given, Metric):
        return given
    if callable(given):
        return Metric(of_all_cells=given, weights_as=_weights_keyword(given), power=None)
    metric = METRICS[_name_of(given)]
    if metric.needs_ensemble and not ensemble:
        raise ValueError(f"{given!r} scores several fills together. Name them with ensemble=.")
    return metric
