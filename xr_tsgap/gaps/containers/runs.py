"""The dimensions that an experiment adds in front of the data's."""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.kernels.strided import inverse, memory_order


class Runs(dict[str, pd.Index]):
    """The labels of each added dimension, such as `repeat`. A single run has none."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.values()))

    def each(self) -> Iterator[dict[str, Any]]:
        """The labels of every run, in the order in which `stack` takes them."""
        return (dict(zip(self, labels, strict=True)) for labels in product(*self.values()))

    def stack(self, parts: Iterable[Any]) -> Any:
        """One array for each run, as one array with the runs' axes in front."""
        stack = Stack(self)
        for part in parts:
            stack.add(part)
        return stack.whole()


class Stack:
    """Collects one array for each run. Those in memory go into one block as they come."""

    def __init__(self, runs: Runs) -> None:
        self.shape, self.count = runs.shape, 0
        self.parts: Any = []
        self.block = np.empty((0, 0))

    def empty(self, size: int, dtype: Any) -> np.ndarray:
        """Room for the next array, which then needs no copying."""
        if not len(self.block):
            self.block = np.empty((math.prod(self.shape), size), dtype)
        return self.block[self.count]

    def add(self, part: Any) -> None:
        if self.shape and isinstance(part, np.ndarray):
            in_place = np.may_share_memory(part, self.block)
            if not self.count:
                order = memory_order(part.strides)
                self.empty(part.size, part.dtype)
                block = self.block.reshape(len(self.block), *(part.shape[axis] for axis in order))
                self.parts = block.transpose(0, *(axis + 1 for axis in inverse(order)))
            if not in_place:
                self.parts[self.count] = part
        else:
            self.parts.append(part)
        self.count += 1

    def whole(self) -> Any:
        parts = self.parts
        if not self.shape:
            return parts[0]
        if isinstance(parts, np.ndarray):
            return parts.reshape(*self.shape, *parts.shape[1:])
        if dtypes.is_extension(parts[0]):  # These have one axis only.
            return np.fromiter(parts, object, len(parts)).reshape(self.shape)
        for size in reversed(self.shape):
            parts = [np.stack(parts[i : i + size]) for i in range(0, len(parts), size)]
        return parts[0]
