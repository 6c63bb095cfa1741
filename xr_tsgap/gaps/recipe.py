"""Recipes: a simulation's options and seed as JSON."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xr_tsgap._messages import listing
from xr_tsgap.gaps.containers import Reading
from xr_tsgap.gaps.kernels.streams import STREAMS_VERSION
from xr_tsgap.gaps.options import is_duration, options_of
from xr_tsgap.gaps.scenario import Scenario

FORMAT_VERSION = 2
ATTRIBUTE = "tsgap_recipe"
_TAGS = ("timestamp", "pairs", "tuple", "array", "object")
_ARRAYS = (xr.DataArray, xr.Dataset, xr.DataTree, pd.Series, pd.DataFrame)


def record(scenario: Scenario, seed: int) -> dict[str, Any]:
    """Defaults are written out, so that a later change to one cannot change a replay."""
    parts = scenario.mechanism, scenario.pattern
    options = {name: getattr(part, name) for part in parts for name in options_of(type(part))}
    options |= scenario.choices._asdict() | scenario.container.reading._asdict()
    options |= {name: _as_text(value) for name, value in scenario.recorded.items()}
    rate = scenario.rates if "missing_rate" in scenario.runs else _readable(scenario.rates[0])
    drawn = scenario.choices.cells is None
    return {
        "format_version": FORMAT_VERSION,
        "streams_version": options.pop("streams_version"),
        "mechanism": scenario.mechanism.name if drawn else None,
        "missing_rate": rate if drawn else None,
        "pattern": scenario.pattern.name if drawn else None,
        "seed": str(seed) if seed >= 2**53 else seed,  # Other JSON readers would round it.
        "options": {
            name: _encode_option(name, value)
            for name, value in options.items()
            if value is not None
        },
    }


def _encode_option(name: str, value: Any) -> Any:
    if isinstance(value, _ARRAYS) or (
        isinstance(value, np.ndarray) and name in ("where", "driver", "like", "cells")
    ):
        label = (
            None if isinstance(value, (xr.Dataset, pd.DataFrame)) else getattr(value, "name", None)
        )
        return {"array": None if label is None else str(label)}
    if name == "patch_size":
        return _readable(value)
    if name == "freq" and pd.api.types.is_list_like(value):
        return {"array": None}
    if name == "freq" and isinstance(value, pd.DateOffset):
        return value.freqstr if _is_its_text(value) else {"object": repr(value)}
    return _encode(_as_text(value) if name == "freq" else value)


def _is_its_text(offset: pd.DateOffset) -> bool:
    """An offset with holidays, say, holds more than its name."""
    try:
        return pd.tseries.frequencies.to_offset(offset.freqstr) == offset
    except ValueError:
        return False


def _as_text(value: Any) -> Any:
    """Durations in ISO 8601."""
    if isinstance(value, dict):
        return {name: _as_text(own) for name, own in value.items()}
    if isinstance(value, (tuple, list, np.ndarray)):
        return [_as_text(end) for end in value]
    is_time = is_duration(value) and not isinstance(value, str)
    return pd.Timedelta(value).isoformat() if is_time else value


def _readable(value: Any) -> Any:
    """A mapping by plain names as it is, so that it can be read and passed on."""
    if isinstance(value, Mapping) and all(type(key) is str and key not in _TAGS for key in value):
        return {key: _encode(item) for key, item in value.items()}
    return _encode(value)


def _encode(value: Any) -> Any:
    if isinstance(value, (pd.Timestamp, np.datetime64)):
        return {"timestamp": pd.Timestamp(value).isoformat()}
    if isinstance(value, np.generic):
        return _encode(value.item())
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Mapping):
        return {"pairs": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [_encode(item) for item in value]}
    if pd.api.types.is_list_like(value):
        return [_encode(item) for item in value]
    return {"object": repr(value)}


class _NotRecorded(Exception):
    pass


def _decode(value: Any) -> Any:
    match value:
        case list():
            return [_decode(item) for item in value]
        case {"timestamp": text}:
            return pd.Timestamp(text)
        case {"pairs": pairs}:
            return {_decode(key): _decode(item) for key, item in pairs}
        case {"tuple": items}:
            return tuple(_decode(item) for item in items)
        case {"array": label} | {"object": label}:
            raise _NotRecorded(label)
        case dict():
            return {key: _decode(item) for key, item in value.items()}
    return value


def arguments(recipe: Mapping[str, Any], passed_again: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `simulate` that a recipe holds."""
    # What was not said of the data then may need saying now.
    options, unrecorded = {}, [name for name in Reading._fields if name not in recipe["options"]]
    if "patch_size" in recipe["options"]:  # It stands for whatever it was fitted to.
        passed_again = {name: given for name, given in passed_again.items() if name != "like"}
    for name, value in recipe["options"].items():
        try:
            options[name] = _decode(value)
        except _NotRecorded as label:
            if name not in passed_again:
                called = "" if label.args[0] is None else f" ({label})"
                raise ValueError(
                    f"The recipe records only the name of its {name}{called}. Pass it again: "
                    f"replay(recipe, {name}=...)."
                ) from None
            unrecorded.append(name)
    if extra := [name for name in passed_again if name not in unrecorded]:
        raise TypeError(
            f"replay takes only the arrays that the recipe names, not {listing(extra)}. To change "
            "an option, call simulate."
        )
    chosen = {
        "mechanism": recipe["mechanism"] or "mcar",
        "missing_rate": _decode(recipe["missing_rate"]) or 0.0,
        "pattern": recipe["pattern"] or "pointwise",
        "streams_version": recipe["streams_version"],
    }
    return {**options, **passed_again, **chosen, "seed": int(recipe["seed"])}


def load(recipe: Any) -> Mapping[str, Any]:
    remedy = f"Pass sim.recipe, or a Dataset from to_dataset(), or its {ATTRIBUTE!r} attribute."
    if isinstance(recipe, _ARRAYS):
        recipe = recipe.attrs.get(ATTRIBUTE)
    if isinstance(recipe, str):
        try:
            recipe = json.loads(recipe)
        except json.JSONDecodeError as error:
            raise ValueError(f"The recipe is not valid JSON ({error}). {remedy}") from None
    match recipe:
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise ValueError(
                f"The recipe has format {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade xr-tsgap."
            )
        case {"streams_version": streams} if streams not in range(1, STREAMS_VERSION + 1):
            raise ValueError(
                f"The recipe was drawn with version {streams} of the random streams, and this "
                f"release has 1 to {STREAMS_VERSION}, so the mask would differ. Use the saved "
                "mask, or the release that wrote the recipe."
            )
        case {
            "format_version": int(),
            "streams_version": _,
            "mechanism": str() | None,
            "missing_rate": _,
            "pattern": str() | None,
            "seed": int() | str(),
            "options": dict(),
        }:
            return recipe
    raise ValueError(f"This is not a complete recipe. {remedy}")
