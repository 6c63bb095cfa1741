"""What a table says of each row besides its answers: counts, weights, clusters and groups."""

import math
import re
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xr_tsgap._messages import listing
from xr_tsgap.ks.core.patterns import distinct_rows, has_answer
from xr_tsgap.ks.data.labels import Items, as_floats, blank_labels, locate, plain, respell

_COUNT_NAME = re.compile(
    r"counts?|cnt|n|n\.r|freq(uency)?|cases|size|proportion|n_?(people|persons|students|pupils|obs)"
)


class People(NamedTuple):
    weights: np.ndarray | None = None
    """Sampling weights."""
    clusters: np.ndarray | None = None
    groups: np.ndarray | None = None


def is_label(given: Any) -> bool:
    """Whether an argument names a column, as opposed to holding a value for each row."""
    return given is not None and given is not False and pd.api.types.is_hashable(given)


def column_named(data: Any, given: Any, items: Items = ()) -> Hashable | None:
    """The column of `data` that `given` names or is, if any. It is matched as items are."""
    if not isinstance(data, pd.DataFrame):
        return None
    if isinstance(given, pd.Series):
        return given.name if given.name in data.columns and given.equals(data[given.name]) else None
    if not is_label(given):
        return None
    label = given if given in data.columns else respell((*items, given), data.columns.tolist())[-1]
    return label if label in data.columns else None


def aligned(other: Any, index: pd.Index, name: str) -> Any:
    """A Series or DataFrame in the row order of `index`."""
    if other.index.equals(index):
        return other
    if not other.index.is_unique:
        raise ValueError(f"{name} repeats row labels; give it exactly the index of the responses.")
    positions = other.index.get_indexer(index)
    if (positions < 0).any():
        absent = listing(index[positions < 0].tolist(), 5)
        raise ValueError(f"{name} lacks the rows {absent}; give it the index of the responses.")
    return other.iloc[positions]


class RowReader(NamedTuple):
    """Reads arguments that are a column label, a Series, or a value for each row."""

    frame: pd.DataFrame | None
    index: pd.Index
    items: Items
    is_labelled: bool
    is_blank: Callable[[], np.ndarray]
    """Gives True for the rows without any answer, which may be a file's empty lines."""

    def _values(self, given: Any, name: str) -> Any:
        if self.frame is not None and is_label(given):
            label = column_named(self.frame, given, self.items)
            if label is not None or not isinstance(given, tuple):
                if given in self.items:
                    raise ValueError(f"{given!r} is an item, so it cannot also hold the {name}.")
                if label is None or not self.frame.columns.is_unique:
                    wanted = [given if label is None else label]
                    locate(wanted, self.frame.columns.tolist(), f"{name} column")
                return self.frame[label]
        if not (self.is_labelled and isinstance(given, pd.Series)):
            return given
        is_numbered = given.index.name is None and given.index.dtype.kind in "iu"
        is_column = is_numbered and given.name is not None
        if is_column and self.index.name is not None and len(given) > len(self.index):
            raise ValueError(
                f"The people are known by {self.index.name!r}, but {name} has more rows, with "
                "plain numbers, as a column of a log or a register has. Index it by "
                f"{self.index.name!r}, or name the log's column in from_long({name}=...)."
            )
        return aligned(given, self.index, name)

    def _check_shape(self, values: np.ndarray, name: str) -> None:
        if values.shape != (len(self.index),):
            raise ValueError(
                f"{name} has shape {values.shape}; give one for each of {len(self.index)} rows."
            )

    def _row(self, position: int) -> str:
        return f"row {self.index[[position]].tolist()[0]!r}"

    def amounts(self, given: Any, name: str) -> np.ndarray | None:
        if given is None or given is False:
            return None
        given = self._values(given, name)
        if getattr(getattr(given, "dtype", None), "kind", None) in ("m", "M"):
            raise ValueError(f"{name} holds dates or durations; give a number for each row.")
        if isinstance(given, pd.Series):
            given = given.to_numpy(na_value=np.nan) if given.dtype.kind == "O" else given.values
        amounts = as_floats(given, name)
        self._check_shape(amounts, name)
        if not ((amounts >= 0) & (amounts < np.inf)).all():
            amounts[np.isnan(amounts) & self.is_blank()] = 0
            for row in np.flatnonzero(~((amounts >= 0) & (amounts < np.inf)))[:1]:
                raise ValueError(
                    f"The {name.removesuffix('s')} of {self._row(row)} is {amounts[row]}; "
                    f"{name} must be finite and not negative."
                )
        return amounts

    def labels(self, given: Any, name: str) -> np.ndarray | None:
        if given is None:
            return None
        given = self._values(given, name)
        labels = (
            np.fromiter(given, object) if isinstance(given, (list, tuple)) else np.asarray(given)
        )
        self._check_shape(labels, name)
        if (lacking := blank_labels(labels)).any():
            for row in np.flatnonzero(lacking & ~self.is_blank())[:1]:
                raise ValueError(
                    f"In {name}, {self._row(row)} has no {name.removesuffix('s')}. Fill it in, or "
                    "drop the row."
                )
            labels = pd.Series(labels).mask(lacking).to_numpy()
        return labels

    def people(self, weights: Any, clusters: Any, groups: Any) -> People:
        return People(
            self.amounts(weights, "weights"),
            self.labels(clusters, "clusters"),
            self.labels(groups, "groups"),
        )


def _is_crowded(codes: np.ndarray) -> bool:
    """With many rows for so few items, distinct rows cannot be chance."""
    n_rows, n_items = codes.shape
    if n_items >= 30 or not 7 <= n_rows <= 3**n_items:
        return False
    shares = np.array([codes < 0, codes == 0, codes == 1]).mean(axis=1)
    n_likely = 1 / (shares**2).sum(axis=0).prod()  # Two rows agree once in so many times.
    return bool(n_rows >= min(math.sqrt(20 * n_likely), 0.8 * n_likely))


def refuse_forgotten_counts(
    frame: pd.DataFrame, items: Items, codes: np.ndarray, used: Any, people: People
) -> None:
    """A table of distinct rows and their counts would be fitted as a handful of people."""
    if len(frame.columns) == len(items):
        return
    taken = {*items, *used}
    others = [label for label in frame.columns.tolist() if label not in taken]
    suspects = [label for label in others if _COUNT_NAME.fullmatch(plain(str(label)))]
    candidates = suspects or (others if others and _is_crowded(codes) else [])
    if not candidates:
        return
    answered = has_answer(codes)
    # A table may count each pattern once for each class, form or the like. Ids tell nothing.
    keys = [own for own in (people.clusters, people.groups) if own is not None]
    is_surely_a_count = any(plain(str(label)).startswith(("count", "freq")) for label in suspects)
    kinds = (frame[label] for label in others if is_surely_a_count and label not in suspects)
    keys += [own for own in kinds if own.ndim == 1 and own.astype(str).nunique() <= len(own) / 4]
    distinct, rows = distinct_rows(codes[answered])
    for own in keys:
        distinct, rows = np.unique(
            pd.factorize(pd.Series(own).astype(str)[answered])[0] * len(rows) + rows,
            return_inverse=True,
        )
    if len(distinct) < len(rows):
        return
    for label in candidates:
        values = pd.to_numeric(np.ravel(frame[label]), errors="coerce")[: len(codes)][answered]
        is_count = (values >= 0).all() and ((values > 1).any() or np.isclose(values.sum(), 1))
        is_count &= bool(suspects) or np.unique(np.diff(values)).size > 1  # Ids are no counts.
        if is_count:
            raise ValueError(
                f"The rows are all different and there is a column {label!r}, so this looks like a "
                f"table of frequencies. Pass counts={label!r}, or counts=False if each row is one "
                "person."
            )
