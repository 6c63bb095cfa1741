"""What a pattern is given, and what it must do."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap.gaps.kernels.streams import UNIT, Key, make_key
from xr_tsgap.gaps.kernels.tiles import Summary, Tile, Tiles

PATTERNS: dict[str, type[Pattern]] = {}
"""Every subclass of `Pattern` that has a `name`."""


class Plan(NamedTuple):
    """What all the series of a variable have in common in one run."""

    chances: np.ndarray
    """The mechanism's probability at each level, out of `UNIT`."""
    count: int  # type: ignore[assignment]
    """The number of cells to remove, for patterns that meet a count."""
    key: Key
    """The key of the run's random numbers."""
    exact: bool
    """The count was rounded to the nearest, not at random."""
    example: Any = None
    """What a pattern that imitates real gaps has learned of them."""

    def probabilities(self, tile: Tile) -> np.ndarray:
        """The mechanism's probability for each cell. It is never 0, so that it can divide."""
        return np.maximum(self.chances, 1)[tile.levels] / UNIT

    def for_stage(self, stage: int | str) -> Plan:
        """The same plan with other random numbers, for a pattern that draws more than once."""
        return self._replace(key=make_key(int(self.key), stage))


class Draw(NamedTuple):
    """One run of a pattern. Under dask the plan is known only inside the tiles' functions."""

    plan: Summary
    rate: float
    flat: bool
    """All eligible cells have one level, as under MCAR."""
    shared: bool
    """Each series stands for a group that shares its outages."""


@dataclass(frozen=True)
class Duration:
    """An option that was given as a time, measured in steps of the time axis."""

    steps: float
    regular: bool
    """The axis has a step, though it may jitter and timestamps may be absent."""
    on_grid: bool
    """All times lie a whole number of steps apart."""


@dataclass
class Pattern:
    """How gaps lie in time. A pattern's fields are its options."""

    name: ClassVar[str]
    imitates: ClassVar[bool] = False
    """It takes `like=`."""
    learns: ClassVar[Literal["lengths", "places", "mask"]] = "lengths"
    """What it then gets as `Plan.example`."""
    joins_targets: ClassVar[bool] = False
    """It draws all targets as one, so that the rate holds over them together."""
    follows_time: ClassVar[bool] = False
    """It needs `Tile.ticks` on an uneven axis."""
    needs_common_steps: ClassVar[bool] = True
    """Series can share its outages only if they have timestamps in common."""
    compares_series: ClassVar[bool] = False
    """The mechanism decides between series more than within them, so their levels must count."""
    aliases: ClassVar[tuple[str, ...]] = ()
    """Other spellings of its name."""
    timed_options: ClassVar[tuple[str, ...]] = ()
    """The options that may be given as durations. They then arrive as a `Duration`."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            PATTERNS[cls.name] = cls

    def example_for_feature(self, place: int, rows: np.ndarray, example: Any) -> Any:
        """The example of one feature, whose series or groups have the numbers `rows` in it."""
        return example

    def example_for_groups(self, *examples: Any) -> Any:
        """One `Plan.example` for variables that are drawn together."""
        return examples[0]

    @property
    def follows_mechanism(self) -> bool:
        return True

    def mechanism_rate(self, rate: float) -> float:
        """The mean probability that gives `rate`, strictly between 0 and 1. Raises if none does."""
        return rate

    def draw(self, tiles: Tiles, run: Draw) -> Tiles:
        """The tiles with `Tile.taken` set."""
        raise NotImplementedError

    def cut(self, tile: Tile, plan: Plan, n_folds: int) -> np.ndarray:
        """Each eligible cell's fold, from 1, and 0 elsewhere. Not every pattern can do this."""
        raise NotImplementedError


@dataclass
class Placed(Pattern):
    """A pattern that can be told to place its gaps without regard to the mechanism."""

    placement: Literal["weighted", "uniform"] = "weighted"

    def __post_init__(self) -> None:
        self.placement = checks.choice("placement", self.placement, ("weighted", "uniform"))

    @property
    def follows_mechanism(self) -> bool:
        return self.placement == "weighted"


@dataclass
class Spread(Placed):
    """A pattern that can give every series exactly its share, or let their losses differ."""

    spread: Literal["random", "even"] = "random"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.spread = checks.choice("spread", self.spread, ("random", "even"))


@dataclass
class Windowed(Spread):
    """A pattern of whole gaps, which may run over the ends of a series."""

    edges: Literal["cross", "inside"] = "cross"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.edges = checks.choice("edges", self.edges, ("cross", "inside"))
