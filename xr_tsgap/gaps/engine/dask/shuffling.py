"""Move cells between chunks of time and chunks of whole series."""

from functools import partial

import dask.array as da
import numpy as np

from xr_tsgap.gaps.engine.dask import tasks
from xr_tsgap.gaps.engine.dask.graphs import Chunks, on_blocks, places_of, unique_name

_MERGED_BYTES = 2**22
"""A shuffle first joins smaller chunks up to this size. Joining larger ones only copies them."""

_UNPACK = "unpack"


def shuffled(array: da.Array, chunks: Chunks) -> da.Array:
    return array.rechunk(chunks, block_size_limit=_MERGED_BYTES)


def shuffled_as_bits(cells: da.Array, chunks: Chunks) -> da.Array:
    """The same for booleans in whole series, which are an eighth to move and to hold as bits."""
    in_bytes = tuple(-(-n // 8) for n in chunks[-1])
    packed = cells.map_blocks(
        partial(tasks.pack_steps, chunks[-1]),
        chunks=(*cells.chunks[:-1], (sum(in_bytes),)),
        name=unique_name("pack"),
        meta=np.empty((0,) * cells.ndim, np.uint8),
    )
    packed = shuffled(packed, (*chunks[:-1], in_bytes))
    return on_blocks(_UNPACK, tasks.unpack_steps, np.bool_, packed, places_of(chunks))


def arrival_of(cells: da.Array) -> da.Array:
    """Blocks to wait for in place of these. If nothing waits for an unpacking, dask delays it."""
    if not cells.name.startswith(f"tsgap_{_UNPACK}-"):
        return cells
    (packed,) = cells.dask.dependencies[cells.name]
    return da.Array(cells.dask, packed, cells.chunks, dtype=np.uint8)
