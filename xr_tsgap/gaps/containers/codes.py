"""Numbers that stand for "no value": declared ones become NaN, and undeclared ones are refused."""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap._messages import unknown
from xr_tsgap.gaps.containers import dtypes
from xr_tsgap.gaps.kernels.blanking import HUGE, are_codes, has_code
from xr_tsgap.gaps.kernels.strided import memory_order

_SAMPLE_STEP = 127
"""A prime, so that the sample meets every feature in turn."""


class DeclaredCodes:
    """The argument `na_values`: numbers for all variables, or for some by name."""

    def __init__(self, given: Any, names: Iterable[Hashable] = ()) -> None:
        self.by_name: dict[Hashable, tuple[float, ...]] = {}
        self.for_all = None if given is None or isinstance(given, Mapping) else _numbers(given)
        if isinstance(given, Mapping):
            known = list(names)
            for name, codes in given.items():
                if name not in known:
                    raise ValueError(unknown("name in na_values:", name, known))
                self.by_name[name] = _numbers(codes)

    def __bool__(self) -> bool:
        return bool(self.for_all or any(self.by_name.values()))

    def of(self, name: Hashable) -> tuple[float, ...] | None:
        """None if nothing was said of this variable, and () if all its values are real."""
        return self.by_name.get(name, self.for_all)


def _numbers(given: Any) -> tuple[float, ...]:
    codes = tuple(given) if pd.api.types.is_list_like(given) else (given,)
    if not all(isinstance(code, Real) for code in codes):
        raise TypeError(
            f"na_values is {given!r}; give numbers, such as [-9999]. For text, pass na_values= to "
            "read_csv."
        )
    return codes


def without_codes(values: Any, codes: tuple[float, ...] | None) -> Any:
    """A column or an xarray variable with NaN for `codes`. It is the same object if it has none."""
    if not codes or not dtypes.holds_numbers(values.dtype) or values.dtype.kind == "b":
        return values
    narrow = getattr(values.dtype, "itemsize", 8) == 4 and values.dtype.kind == "f"
    real = values != (np.float32(codes[0]) if narrow else codes[0])
    for code in codes[1:]:
        real &= values != (np.float32(code) if narrow else code)
    if getattr(values, "chunks", None) is None and real.all():
        return values
    if isinstance(values, pd.Series):
        return values.where(real)
    return values.copy(data=values.where(real).data)


def refuse_codes(values: np.ndarray, called: str, features: Any, in_part: bool) -> np.ndarray:
    """Raise if a usual code lies far from all other values. `features` groups the cells.

    With `in_part`, the values are one chunk of many.
    """
    if not has_code(values):
        return values
    features = np.zeros((), int) if features is None else np.asarray(features)
    for group in _groups_in_doubt(values, np.broadcast_to(features, values.shape)):
        own = values[np.broadcast_to(features == group, values.shape)]
        own = own[np.isfinite(own)]
        is_code = are_codes(own)
        suspects = np.unique(own[is_code])
        for code in {suspects[0], suspects[-1]}:
            # A file has a few codes at most; more such values are measurements of that size.
            others = own[~is_code if suspects.size <= 4 else own != code]
            # Among many short chunks, some hold a real 99 far above their other values.
            too_few = in_part and others.size < 2000 and 0 < code < 1000
            if too_few and (code < 100 or others.max(initial=0) > 100):
                continue
            if _stands_apart(float(code), others.astype(np.float64)):
                spelled = str(code).removesuffix(".0")
                raise ValueError(
                    f"{called} holds {spelled}, far from all its other values, so this looks like "
                    f"a code for a missing value. Pass na_values=[{spelled}], or na_values=[] if "
                    "it is real."
                )
    return values


def refuse_stale_range(invalid: dtypes.Invalid, called: str, raw: np.ndarray) -> None:
    """Attributes outlive arithmetic, and the range of other values would blank these.

    Flags beyond a true range take a few values, while measurements take many.
    """
    values = dtypes.as_float(raw, dtypes.Invalid(invalid.fills))
    low, high = invalid.valid_range
    outside = values[(values < low) | (values > high)]
    share = outside.size / max(int(np.count_nonzero(~np.isnan(values))), 1)
    is_stale = share > 0.4
    if 0.05 < share <= 0.4 and not invalid.is_as_read:
        # Faults would lie apart from the other values.
        beyond = np.median(abs(outside - outside.clip(low, high)))
        is_stale = beyond < values[(values >= low) & (values <= high)].std()
    if is_stale and len(pd.unique(outside)) > (20 if share < 1 else 1):
        raise ValueError(
            f"{called} has {share:.0%} of its values outside "
            f"its valid range, {low:g} to {high:g}. If its units have changed or "
            "it is an anomaly or a logarithm, remove the attributes valid_range, valid_min and "
            "valid_max. If those values are invalid, blank them with where()."
        )


def _groups_in_doubt(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Most values like 99 lie among the others of their group, as a sample of those shows."""
    order = memory_order(values.strides)
    flat, groups = values.transpose(order).ravel(), groups.transpose(order)
    is_code = are_codes(flat)
    suspects, sample = np.flatnonzero(is_code), np.arange(0, flat.size, _SAMPLE_STEP)
    sample = sample[~is_code[sample] & np.isfinite(flat[sample])]
    owners, sampled = (groups[np.unravel_index(own, groups.shape)] for own in (suspects, sample))
    low, high = (
        np.full(max(owners.max(), sampled.max(initial=0)) + 1, end) for end in (np.inf, -np.inf)
    )
    np.minimum.at(low, sampled, flat[sample].astype(float))
    np.maximum.at(high, sampled, flat[sample].astype(float))
    return np.unique(owners[(flat[suspects] < low[owners]) | (flat[suspects] > high[owners])])


def _stands_apart(code: float, others: np.ndarray) -> bool:
    if others.size < 8 and not -HUGE < code <= -999:
        return False
    if not others.size:
        return True
    distance = max(others.min() - code, code - others.max())
    # Heavy tails run upwards, so a high value needs more room to count as a code.
    with np.errstate(over="ignore"):
        reach = 3 * np.ptp(others) if code > 0 else min(3 * np.ptp(others), 4 * others.std())
    if distance > max(reach, 0.02 * abs(code) if code > 0 else 0.2 * abs(code)):
        return True
    # Skewed or bounded values spread widely, yet end abruptly on the code's side.
    edge, inner = np.quantile(others, (0, 0.1) if code < others.min() else (1, 0.9))
    abrupt = distance > (3 if code < 0 else 8) * abs(edge - inner)
    return bool(abrupt and distance > abs(code) / 2 and (code < 0 or others.size >= 200))
