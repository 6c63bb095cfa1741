"""Which fill belongs to which run. One fold's fill holds the truth of the others."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap.gaps.drawn import Drawn
from xr_tsgap.gaps.evaluation.scoring import fills_of

_FEWEST_ERRORS = 10
_OF_LARGEST, _OF_DEVIATION = 1e-6, 1e-3
"""No error: a fill may have passed through float32, or been scaled and scaled back."""


type MembersOf = Callable[[Any], list[list[Any]]]
"""From a fill to each target's members."""


class _Errors(NamedTuple):
    fold: int
    n_gaps: int
    share: float
    """Of the fold's cells."""


def by_run(
    drawn: Drawn, filled: Any, members_of: MembersOf | None = None, may_be_stitched: bool = True
) -> list[Any]:
    """Each run's fill. A stitched one serves every fold. `members_of` splits an ensemble."""
    runs, has_folds = list(drawn.runs.each()), "fold" in drawn.runs
    if has_folds and isinstance(filled, dict):
        if set(filled) != set(range(len(runs))):
            raise ValueError(f"A dict of fills needs the keys 0 to {len(runs) - 1}, one a fold.")
        filled = [filled[fold] for fold in range(len(runs))]
    if drawn.runs and isinstance(filled, list):
        if len(filled) != len(runs):
            raise ValueError(f"There are {len(filled)} fills for {len(runs)} runs.")
        return _in_fold_order(drawn, filled, members_of) if has_folds else filled
    if has_folds and not _has_folds(filled):
        if not may_be_stitched or _fold_label(filled) is not None:
            raise ValueError(
                "filled lacks the fold dimension. One fold's fill holds the truth of the others, "
                "so fill every fold of data."
            )
        errors = _errors_in_one_fold(drawn, filled, members_of)
        if errors and (errors.n_gaps > 1 or errors.share > 0.5):  # One storm may be all its errors.
            raise ValueError(
                f"filled differs from the truth only in fold {errors.fold}, as if it were that "
                "fold's fill, which holds the truth of the others. Pass the fills of all folds, in "
                "a list or along the fold dimension."
            )
        return [filled] * len(runs)
    return [drawn.container.select_run(filled, own) if own else filled for own in runs]


def _in_fold_order(drawn: Drawn, fills: list[Any], members_of: MembersOf | None) -> list[Any]:
    labels = [_fold_label(own) for own in fills]
    if None in labels:
        for place, own in enumerate(fills):
            if (
                errors := _errors_in_one_fold(drawn, own, members_of, place)
            ) and errors.fold != place:
                raise ValueError(
                    f"The fill at position {place} holds the truth of its fold, and differs from "
                    f"it only in fold {errors.fold}. List the fills in the order of the folds."
                )
        return fills
    if sorted(labels) != list(range(len(fills))):
        raise ValueError(f"The fills are labelled as the folds {labels}; give each once.")
    return [fills[labels.index(fold)] for fold in range(len(fills))]


def _errors_in_one_fold(
    drawn: Drawn, filled: Any, members_of: MembersOf | None, likely: int = 0
) -> _Errors | None:
    """Where an unlabelled fill differs from the truth, if that is in a single fold."""
    variables = list(drawn.outcomes)
    if any(variable.lazy for variable in variables):  # They would have to be computed to tell.
        return None
    fills = (
        [own[0] for own in members_of(filled)]
        if members_of
        else fills_of(drawn.container, variables, filled)
    )
    wrong = [_differ(own.values, fill) for own, fill in zip(variables, fills, strict=True)]
    if (total := _count(wrong)) < _FEWEST_ERRORS:
        return None
    for fold in sorted(range(len(drawn.runs["fold"])), key=lambda fold: fold != likely):
        hidden = [outcome.injected[fold] for outcome in drawn.outcomes.values()]
        if count := _count(map(np.logical_and, wrong, hidden, strict=True)):
            n_gaps = sum(map(_gaps_with, wrong, hidden, strict=True))
            return _Errors(fold, n_gaps, count / _count(hidden)) if count == total else None
    return None


def _differ(truth: np.ndarray, fill: np.ndarray) -> np.ndarray:
    """Old gaps are in no fold, and may have been filled."""
    known = np.isfinite(truth)
    values = truth[known] if known.any() else np.zeros(1)
    with np.errstate(invalid="ignore", over="ignore"):
        rounding = min(_OF_LARGEST * abs(values).max(), _OF_DEVIATION * values.std())
        return known & ~(abs(fill - truth) <= rounding)


def _gaps_with(wrong: np.ndarray, hidden: np.ndarray) -> int:
    # The cells of one gap have the same number of cells before them that are not hidden.
    return np.unique((~hidden).cumsum()[wrong.ravel()]).size


def _count(arrays: Iterable[np.ndarray]) -> int:
    return int(sum(map(np.count_nonzero, arrays)))


def _fold_label(filled: Any) -> Any:
    label = getattr(filled, "coords", {}).get("fold")
    return None if label is None or label.ndim else int(label)


def _has_folds(filled: Any) -> bool:
    if isinstance(filled, (pd.Series, pd.DataFrame)):
        return "fold" in filled.index.names
    return any(
        "fold" in getattr(part, "dims", ["fold"]) for part in getattr(filled, "subtree", [filled])
    )
