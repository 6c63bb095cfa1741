"""Turn the options of a call into a mechanism and a pattern. No option is ignored."""

import datetime
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields
from functools import lru_cache, partial
from typing import Any, Literal, TypedDict

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap._messages import listing, unknown, warn
from xr_tsgap.gaps.patterns.base import PATTERNS, Duration, Pattern
from xr_tsgap.gaps.patterns.mechanisms import MECHANISMS, Mechanism

MechanismName = Literal["mcar", "mar", "mnar"]
PatternName = Literal[
    "pointwise",
    "block",
    "monotone",
    "decay",
    "markov",
    "gilbert_elliott",
    "attrition",
    "empirical",
    "patch",
    "transplant",
]
PatternAlias = Literal[
    "point",
    "scattered",
    "contiguous",
    "dropout",
    "degradation",
    "flickering",
    "gilbert",
    "gilbert-elliott",
    "burst",
]
AnyPattern = PatternName | PatternAlias | Pattern
type Length = float | str | datetime.timedelta | np.timedelta64

OWNERS: tuple[type, ...] = (*MECHANISMS.values(), *PATTERNS.values())
"""The classes that hold the defaults of `Settings`."""


class Settings(TypedDict, total=False):
    """The options of all mechanisms and patterns, for type checkers and signatures."""

    strength: float
    standardize: Literal["auto", "series", "pooled"]
    direction: Literal["positive", "negative"]
    base_rate: float
    scale_drivers: bool
    mnar_mode: Literal["high", "low", "extreme"]
    placement: Literal["weighted", "uniform"]
    spread: Literal["random", "even"]
    edges: Literal["cross", "inside"]
    block_len: Length | tuple[Length, Length] | None
    block_frac: float | tuple[float, float] | None
    block_density: float
    decay_rate: float
    decay_center: float
    persist: float | None
    burst_len: Length | None
    overrun: Literal["balanced", "kept"]
    bad_loss: float
    good_loss: float
    patch_size: Mapping[Any, Length] | None
    patch_gain: float | None


@lru_cache(256)
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind))


def options_of(kind: Any) -> Collection[str]:
    """The options that a mechanism or pattern takes."""
    return _field_names(kind)


def kinds(mechanism: Any, pattern: Any) -> tuple[type[Mechanism], type[Pattern]]:
    cause = MECHANISMS[checks.choice("mechanism", mechanism, MECHANISMS)]
    if isinstance(pattern, Pattern):
        if "name" not in vars(type(pattern)):
            raise TypeError(f"Give {type(pattern).__name__} a name of its own, for its recipes.")
        return cause, type(pattern)
    if isinstance(pattern, str) and pattern not in PATTERNS:
        aliases = {
            alias: kind.name
            for kind in PATTERNS.values()
            for alias in vars(kind).get("aliases", ())
        }
        pattern = aliases.get(pattern.strip().lower(), pattern)
    return cause, PATTERNS[checks.choice("pattern", pattern, PATTERNS)]


def with_own_options(pattern: Any, settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """The settings, with those of a pattern that was given as an object."""
    if not isinstance(pattern, Pattern):
        return settings
    own = {name: getattr(pattern, name) for name in options_of(type(pattern))}
    if twice := [name for name in own if name in settings]:
        raise TypeError(f"The pattern object already sets {listing(twice)}; change it there.")
    return {**own, **settings}


def build(
    mechanism: type[Mechanism],
    pattern: type[Pattern],
    settings: Mapping[str, Any],
    general: Sequence[str],
    measure: Callable[[str, Any], Duration],
) -> tuple[Mechanism, Pattern]:
    """`general` names the caller's own options, and `measure` turns a duration into steps."""
    if taken := [
        name for name in options_of(pattern) if name in (*options_of(mechanism), *general)
    ]:
        raise TypeError(f"The pattern's option {listing(taken)} has another meaning; rename it.")
    for_mechanism: dict[str, Any] = {}
    for_pattern: dict[str, Any] = {}
    for name, value in settings.items():
        if name in options_of(mechanism):
            for_mechanism[name] = value
        elif name in options_of(pattern):
            timed = name in pattern.timed_options
            for_pattern[name] = _measured(name, value, measure) if timed else value
        else:
            refuse_unused(name, mechanism, pattern, partial(_takes, name))
            own = (*options_of(mechanism), *options_of(pattern), *general)
            raise TypeError(unknown("option", name, own))
    return mechanism(**for_mechanism), pattern(**for_pattern)


def _takes(name: str, kind: Any) -> bool:
    return name in options_of(kind)


def refuse_unused(
    name: str, mechanism: type[Mechanism], pattern: type[Pattern], uses: Callable[[Any], bool]
) -> None:
    """Raise if other mechanisms or patterns than these would use the option `name`."""
    for what, chosen, known in ("mechanism", mechanism, MECHANISMS), ("pattern", pattern, PATTERNS):
        if not uses(chosen) and (users := [repr(n) for n, kind in known.items() if uses(kind)]):
            raise ValueError(
                f"The {what} {chosen.name!r} does not use {name}; it takes "
                f"{listing(options_of(chosen)) or 'no options'}. Leave {name} out, or choose the "
                f"{what} {' or '.join(users)}."
            )


def check_driver(mechanism: type[Mechanism], name: str, given: Any) -> None:
    """A driver is given if the mechanism takes one, and only then."""
    if given is None and mechanism.signal == "driver":
        raise ValueError(f"MAR needs {name}=: the observed signal that the gaps depend on.")
    if given is not None and mechanism.signal != "driver":
        refuse_unused(name, mechanism, Pattern, lambda kind: vars(kind).get("signal") == "driver")


def check_like(pattern: type[Pattern], given: Any) -> None:
    if given is not None:
        refuse_unused("like", Mechanism, pattern, lambda kind: getattr(kind, "imitates", False))


def is_duration(value: Any) -> bool:
    return isinstance(value, (str, datetime.timedelta, np.timedelta64))


def _measured(name: str, value: Any, measure: Callable[[str, Any], Duration]) -> Any:
    if isinstance(value, (tuple, list, np.ndarray)):
        return tuple(_measured(name, end, measure) for end in value)
    return measure(name, value) if is_duration(value) else value


def check_rate(rate: Any, pattern: Pattern) -> float:
    """The rate, clipped to [0, 1]. Raises if the pattern cannot meet it."""
    if isinstance(rate, (float, np.floating)) and math.isnan(rate):
        raise ValueError("missing_rate is NaN; give the share of cells to remove, such as 0.2.")
    if not (isinstance(rate, (float, np.floating)) and math.isinf(rate)):
        rate = checks.number("missing_rate", rate, -math.inf, math.inf)
    clipped = float(min(max(rate, 0.0), 1.0))
    if clipped != rate:
        hint = f" For {rate:g}%, pass {rate / 100:g}." if 1 < rate <= 100 else ""
        if 2 <= rate < 100:  # This is a percentage, and clipping would remove everything.
            raise ValueError(f"missing_rate is {rate:g}, but it is a share from 0 to 1.{hint}")
        warn(f"missing_rate {rate:g} is outside [0, 1] and was clipped to {clipped:g}.{hint}")
    if 0 < clipped < 1:
        pattern.mechanism_rate(clipped)
    return clipped


def check_weights(weights: Sequence[Any]) -> list[float]:
    checked = [checks.number("A driver's weight", weight, 0, math.inf) for weight in weights]
    if not any(checked):
        raise ValueError("No driver has a weight above 0; name at least one that does.")
    return checked
