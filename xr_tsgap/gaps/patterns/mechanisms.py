"""Why cells go missing. A mechanism's fields are its options."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from xr_tsgap import _checks as checks


@dataclass
class Mechanism:
    """MCAR: every eligible cell has the same chance."""

    name: ClassVar[str] = "mcar"
    signal: ClassVar[Literal["driver", "values"] | None] = None


@dataclass
class Logistic(Mechanism):
    """The chance is a calibrated sigmoid of a standardized signal."""

    strength: float = 2.0
    standardize: str = "auto"

    def __post_init__(self) -> None:
        self.strength = checks.number("strength", self.strength, 0, 1000)
        self.standardize = checks.choice(
            "standardize", self.standardize, ("auto", "series", "pooled")
        )

    def least_to_stand_alone(self, compares_series: bool) -> float:
        """The values that a series needs to be standardized by itself, and not with its feature."""
        if self.standardize == "auto" and not compares_series:
            return 5
        return 0 if self.standardize == "series" else math.inf

    @property
    def side(self) -> str:
        """Which z-scores are at risk: "high", "low" or "extreme"."""
        return "high"

    def floor(self, rate: float) -> float:
        return 0.0


@dataclass
class MAR(Logistic):
    """The signal is a driver that stays observed."""

    name = "mar"
    signal = "driver"
    direction: str = "positive"
    base_rate: float = 0.01
    scale_drivers: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.direction = checks.choice("direction", self.direction, ("positive", "negative"))
        self.base_rate = checks.number("base_rate", self.base_rate, 0, 1)
        self.scale_drivers = checks.flag("scale_drivers", self.scale_drivers)

    @property
    def side(self) -> str:
        return "high" if self.direction == "positive" else "low"

    def floor(self, rate: float) -> float:
        return min(self.base_rate, max(1e-6, rate / 2), rate)


@dataclass
class MNAR(Logistic):
    """The signal is the value that may go."""

    name = "mnar"
    signal = "values"
    mnar_mode: str = "extreme"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.mnar_mode = checks.choice("mnar_mode", self.mnar_mode, ("high", "low", "extreme"))

    @property
    def side(self) -> str:
        return self.mnar_mode


MECHANISMS = {kind.name: kind for kind in (Mechanism, MAR, MNAR)}
