"""Write NaN into a copy of the values."""

from collections.abc import Callable

import numpy as np

from xr_tsgap._jit import kernel
from xr_tsgap._threads import thread_map, threads_for
from xr_tsgap.gaps.kernels.strided import inverse, memory_order


@kernel
def _blank(values: np.ndarray, injected: np.ndarray, gappy: np.ndarray, mask: np.ndarray) -> None:
    gappy[0] = np.nan
    nan = gappy[0]  # In the values' own width, so that kept cells are never converted.
    for cell in range(values.size):
        value = values[cell]
        gappy[cell] = nan if injected[cell] else value
        mask[cell] = (value == value) & ~injected[cell]


def blank(
    values: np.ndarray, injected: np.ndarray, empty: Callable[..., np.ndarray] = np.empty
) -> tuple[np.ndarray, np.ndarray]:
    """The values with NaN where `injected`, and the mask of what is left."""
    order = memory_order(values.strides)
    along_memory, back = values.transpose(order), inverse(order)
    source, gone = along_memory.ravel(), injected.transpose(order).ravel()
    source.setflags(write=False)  # One compiled version serves writable and read-only input.
    gone.setflags(write=False)
    gappy, mask = empty(source.size, values.dtype), empty(source.size, np.bool_)
    parts = threads_for(source.size)
    if parts > 1:
        pieces = [np.array_split(array, parts) for array in (source, gone, gappy, mask)]
        list(thread_map(lambda piece: _blank(*piece), list(zip(*pieces, strict=True))))
    elif source.size:
        _blank(source, gone, gappy, mask)
    shape = along_memory.shape
    return gappy.reshape(shape).transpose(back), mask.reshape(shape).transpose(back)
