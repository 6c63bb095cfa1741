"""Arrays that start where the processor likes them to."""

from typing import Any

import numpy as np

_CACHE_LINE, _HUGE_PAGE = 64, 2**21


def _aligned(size: int, dtype: Any, boundary: int, allocate: Any = np.empty) -> np.ndarray:
    n_bytes = size * np.dtype(dtype).itemsize
    room = allocate(n_bytes + boundary, np.uint8)
    start = -room.ctypes.data % boundary
    return room[start : start + n_bytes].view(dtype)


def on_whole_lines(size: int) -> np.ndarray:
    """Zeros for a loop to add to, which takes twice as long if a vector spans two pages."""
    return _aligned(size, np.float64, _CACHE_LINE, np.zeros)


def on_whole_pages(size: int, dtype: Any) -> np.ndarray:
    """For a large result. Small pages at its ends would add a tenth to the time of blanking."""
    is_large = size * np.dtype(dtype).itemsize >= 32 * _HUGE_PAGE
    return _aligned(size, dtype, _HUGE_PAGE) if is_large else np.empty(size, dtype)
