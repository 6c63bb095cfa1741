"""The dimensions that an experiment adds in front of the data's."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap.gaps.containers import dtypes


class Runs(dict[str, pd.Index]):
    """The labels of each added dimension, such as `repeat`. A single run has none."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.values()))

    def each(self) -> Iterator[dict[str, Any]]:
        """The labels of every run, in the order in which `stack` takes them."""
        return (dict(zip(self, labels, strict=True)) for labels in product(*self.values()))

    def stack(self, parts: Sequence[Any]) -> Any:
        """One array for each run, as one array with the runs' axes in front."""
        if not self:
            return parts[0]
        if dtypes.is_extension(parts[0]):  # These have one axis only.
            return np.fromiter(parts, object, len(parts)).reshape(self.shape)
        for size in reversed(self.shape):
            parts = [np.stack(parts[i : i + size]) for i in range(0, len(parts), size)]
        return parts[0]
