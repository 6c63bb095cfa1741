"""Which coordinates say where on the map a series lies."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from xr_tsgap.gaps.containers.times.parsing import plain_name

_LONGITUDES = {"lon", "long", "longitude", "lng", "navlon", "xlong", "tlong", "rlon"}
_LATITUDES = {"lat", "latitude", "navlat", "xlat", "tlat", "rlat"}


def _is_geographic(name: Hashable, attrs: Mapping[Any, Any], names: set[str], side: str) -> bool:
    units = plain_name(attrs.get("units", "degrees"))
    named = plain_name(name) in names or plain_name(attrs.get("standard_name")) in names
    return units.removeprefix("degree").removeprefix("s") in (side, side[0]) or (
        named and units.startswith("deg")
    )


def is_longitude(name: Hashable, attrs: Mapping[Any, Any]) -> bool:
    return _is_geographic(name, attrs, _LONGITUDES, "east")


def map_axes(coordinates: Mapping[Hashable, Mapping[Any, Any]]) -> list[Hashable]:
    """Among these names with their attributes, those that run north and east, if any do."""
    north = [n for n, attrs in coordinates.items() if _is_geographic(n, attrs, _LATITUDES, "north")]
    east = [name for name, attrs in coordinates.items() if is_longitude(name, attrs)]
    if north or east:
        return north[:1] + east[:1]
    return [
        name
        for axis in "yx"
        for name, attrs in coordinates.items()
        if axis in (plain_name(name), plain_name(attrs.get("axis")))
    ][:2]


def in_one_piece(longitudes: np.ndarray) -> np.ndarray:
    """A region across Greenwich or the date line is stored at both ends of the axis."""
    distinct = np.unique(longitudes[np.isfinite(longitudes)])
    gaps = np.diff(distinct)
    if not gaps.size or gaps.max() <= 2 * max(360 - np.ptp(distinct), np.median(gaps)):
        return longitudes
    is_high = longitudes > distinct[gaps.argmax()]
    return longitudes - 360 * is_high if distinct[0] >= 0 else longitudes + 360 * ~is_high
