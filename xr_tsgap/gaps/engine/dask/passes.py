"""Several passes over input that is too large to hold.

A pass that waits for a summary reads its input anew. If it shared the reading with the pass that
made the summary, dask would hold every chunk in between. Likewise, values that are to meet a mask
are read only when their chunk of the mask is there.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da

from xr_tsgap.gaps.engine.dask.graphs import is_summary, on_blocks
from xr_tsgap.gaps.engine.dask.rereading import read_again

HELD_BYTES = 2**28
"""An input up to this size is read once and held, which is faster than reading it again."""


DRAWN = "drawn"
"""The label of the tasks that turn tiles back into cells."""


@dataclass(eq=False)
class Deferred:
    """Cells or tiles that each pass builds for itself, with its own `Reader`."""

    make: Callable[..., da.Array]
    shape: tuple[int, ...]
    summaries: tuple[da.Array, ...]
    sources: tuple[da.Array, ...]
    drawn: bool
    built: da.Array | None = None

    @property
    def held(self) -> bool:
        return all(source.nbytes <= HELD_BYTES for source in self.sources)


def is_drawn(value: Any) -> bool:
    """Whether these cells come out of a pattern, and so arrive late."""
    if isinstance(value, da.Array) and not is_summary(value):
        return any(str(layer).startswith(f"tsgap_{DRAWN}-") for layer in value.dask.layers)
    return isinstance(value, Deferred) and value.drawn


def defer(make: Callable[..., da.Array], shape: tuple[int, ...], *inputs: Any) -> Deferred:
    """The cells that `make(*inputs, read=...)` builds. `make` must pickle."""
    arrays = {x.name: x for x in inputs if isinstance(x, da.Array)}
    for deferred in (x for x in inputs if isinstance(x, Deferred)):
        arrays |= {x.name: x for x in (*deferred.summaries, *deferred.sources)}
    summaries = tuple(filter(is_summary, arrays.values()))
    sources = tuple(x for x in arrays.values() if not is_summary(x))
    return Deferred(partial(make, *inputs), shape, summaries, sources, any(map(is_drawn, inputs)))


class Reader:
    """Builds one pass. Unless its input is `held`, no chunk is read before its block of `gate`."""

    def __init__(self, held: bool, gate: da.Array | None):
        self.held, self.gate = held, gate
        self.seen: dict[Any, da.Array] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, Deferred):
            if self.held:
                value.built = value.make(read=self) if value.built is None else value.built
                return value.built
            if value not in self.seen:
                self.seen[value] = value.make(read=self)
            return self.seen[value]
        if self.held or self.gate is None or not isinstance(value, da.Array):
            return value
        if value.name not in self.seen:
            is_input = not is_summary(value) and not is_drawn(value)
            self.seen[value.name] = read_again(value, self.gate) if is_input else value
        return self.seen[value.name]


def build(value: Any) -> Any:
    if not isinstance(value, Deferred):
        return value
    waits = value.summaries and not value.held
    gate = on_blocks("gate", nothing, object, *value.summaries) if waits else None
    return Reader(value.held, gate)(value)


def nothing(*_: Any) -> None:
    return None
