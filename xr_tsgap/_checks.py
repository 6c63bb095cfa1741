"""Checks of single arguments for both halves, with messages that say what would work."""

import math
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any

import numpy as np

from xr_tsgap._messages import unknown

type Seed = (
    int
    | np.integer
    | Sequence[int]
    | np.random.Generator
    | np.random.SeedSequence
    | np.random.BitGenerator
    | None
)


def number(name: str, value: Any, low: float, high: float, ends: str = "[]") -> float:
    """`value` as a float between `low` and `high`; `ends` says which of them are allowed."""
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    value = float(value)
    above = low <= value if ends[0] == "[" else low < value
    below = value <= high if ends[1] == "]" else value < high
    if not (above and below and math.isfinite(value)):
        close = ")" if high == math.inf else ends[1]
        raise ValueError(f"{name} is {value:g}; use a value in {ends[0]}{low:g}, {high:g}{close}.")
    return value


def whole(name: str, value: Any, least: int = 1, most: int = 2**53) -> int:
    """`value` as an integer from `least` to `most`. A float such as 3.0 will do."""
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not (float(value) >= least and float(value).is_integer()):
        raise ValueError(f"{name} is {value}; use a whole number of {least} or more.")
    count = int(value)  # type: ignore[arg-type]
    if count > most:
        raise ValueError(f"{name} is {count:,}, above the limit of {most:,}; ask for fewer.")
    return count


def flag(name: str, value: Any) -> bool:
    """`value` as a bool. Text is refused, since "False" would count as true."""
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice[Name: str](name: str, value: Any, choices: Collection[Name]) -> Name:
    """The one of `choices` that `value` spells, in any case and with - or _."""
    if isinstance(value, str):
        if value in choices:
            return str(value)  # type: ignore[return-value]
        spelled = value.strip().lower().replace("-", "_")
        for one in choices:
            if one.lower().replace("-", "_") == spelled:
                return one
    raise ValueError(unknown(name, value, choices))


def span(name: str, value: Any) -> tuple[Any, Any]:
    """The two ends of a range, or a single value twice."""
    if not isinstance(value, (tuple, list, np.ndarray)):
        return value, value
    if len(value) != 2:
        raise ValueError(f"{name} has {len(value)} entries; give one value or (least, most).")
    return value[0], value[1]


def generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"seed is {seed!r}; use None, an integer of 0 or more, or a NumPy Generator."
        ) from error


def whole_seed(seed: Seed) -> int:
    """`seed` if it is an integer, else an integer drawn with it."""
    if isinstance(seed, (int, np.integer)) and seed >= 0:
        return int(seed)
    return int.from_bytes(generator(seed).bytes(16), "little")
