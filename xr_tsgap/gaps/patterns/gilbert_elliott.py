"""Ragged bursts: the Markov chain is hidden, and each of its states loses a share of the cells."""

from dataclasses import dataclass

from xr_tsgap import _checks as checks
from xr_tsgap.gaps.patterns.markov import Markov


@dataclass
class GilbertElliott(Markov):
    name = "gilbert_elliott"
    aliases = ("gilbert", "burst")

    bad_loss: float = 1.0
    good_loss: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.bad_loss = checks.number("bad_loss", self.bad_loss, 0, 1, "(]")
        self.good_loss = checks.number("good_loss", self.good_loss, 0, 1, "[)")
        if self.good_loss >= self.bad_loss:
            raise ValueError(
                f"good_loss ({self.good_loss:g}) must be below bad_loss ({self.bad_loss:g})."
            )

    @property
    def losses(self) -> tuple[float, float]:
        return self.good_loss, self.bad_loss

    def mechanism_rate(self, rate: float) -> float:
        if not self.good_loss <= rate < self.bad_loss:
            remedy = "Lower good_loss" if rate < self.good_loss else "Raise bad_loss"
            raise ValueError(
                f"A rate of {rate:g} is out of reach: it must be at least good_loss "
                f"({self.good_loss:g}) and below bad_loss ({self.bad_loss:g}). {remedy}, or "
                "change the rate."
            )
        return super().mechanism_rate(rate)
