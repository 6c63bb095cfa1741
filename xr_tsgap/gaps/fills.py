"""Which fill belongs to which run. One fold's fill holds the truth of the others."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap.gaps.drawn import Drawn
from xr_tsgap.gaps.evaluation.scoring import fills_of

_BEYOND_CHANCE = 10
"""A true fill hardly has so many separate errors in one fold and none in another."""
_ROUNDING = 1e-6
"""Of the largest value. A fill may have passed through float32, or been scaled and scaled back."""
_NO_FOLDS = (
    "filled lacks the fold dimension. One fold's fill holds the truth of the others, so fill every "
    "fold of data."
)


def by_run(
    drawn: Drawn, filled: Any, ensemble: Hashable = None, may_be_stitched: bool = True
) -> list[Any]:
    """Each run's fill. A stitched one serves every fold."""
    runs, has_folds = list(drawn.runs.each()), "fold" in drawn.runs
    # Lazy data would have to be computed to tell, and an ensemble's members split.
    may_look = ensemble is None and not any(variable.lazy for variable in drawn.outcomes)
    if has_folds and isinstance(filled, dict):
        if set(filled) != set(range(len(runs))):
            raise ValueError(f"A dict of fills needs the keys 0 to {len(runs) - 1}, one a fold.")
        filled = [filled[fold] for fold in range(len(runs))]
    if drawn.runs and isinstance(filled, list):
        if len(filled) != len(runs):
            raise ValueError(f"There are {len(filled)} fills for {len(runs)} runs.")
        return _in_fold_order(drawn, filled, may_look) if has_folds else filled
    if has_folds and not _has_folds(filled):
        if not may_be_stitched or _fold_label(filled) is not None:
            raise ValueError(_NO_FOLDS)
        if may_look and _only_fold_with_errors(drawn, filled) is not None:
            raise ValueError(_NO_FOLDS)
        return [filled] * len(runs)
    return [drawn.container.select_run(filled, own) if own else filled for own in runs]


def _in_fold_order(drawn: Drawn, fills: list[Any], may_look: bool) -> list[Any]:
    labels = [_fold_label(own) for own in fills]
    if None in labels:
        for place, own in enumerate(fills if may_look else ()):
            if (fold := _only_fold_with_errors(drawn, own, place)) not in (None, place):
                raise ValueError(
                    f"The fill at position {place} holds the truth of its fold, and differs from "
                    f"it only in fold {fold}. List the fills in the order of the folds."
                )
        return fills
    if sorted(labels) != list(range(len(fills))):
        raise ValueError(f"The fills are labelled as the folds {labels}; give each once.")
    return [fills[labels.index(fold)] for fold in range(len(fills))]


def _only_fold_with_errors(drawn: Drawn, filled: Any, likely: int = 0) -> int | None:
    """The fold that an unlabelled fill was made for, if its values show that."""
    variables = list(drawn.outcomes)
    fills = fills_of(drawn.container, variables, filled)
    wrong = [_differ(own.values, fill) for own, fill in zip(variables, fills, strict=True)]
    total = _count(wrong)
    for fold in sorted(range(len(drawn.runs["fold"])), key=lambda fold: fold != likely):
        hidden = [outcome.injected[fold] for outcome in drawn.outcomes.values()]
        if count := _count(map(np.logical_and, wrong, hidden, strict=True)):
            n_stretches = _count(own[..., 1:] > own[..., :-1] for own in wrong)
            is_telling = n_stretches >= _BEYOND_CHANCE or count > max(
                _count(hidden) / 2, _BEYOND_CHANCE
            )
            return fold if count == total and is_telling else None
    return None


def _differ(truth: np.ndarray, fill: np.ndarray) -> np.ndarray:
    """Old gaps are in no fold, and may have been filled."""
    known = np.isfinite(truth)
    with np.errstate(invalid="ignore"):
        return known & ~(abs(fill - truth) <= _ROUNDING * abs(truth).max(initial=0, where=known))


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
