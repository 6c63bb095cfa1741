"""Turn interleaved series into rows, and back.

LLVM does not vectorize a transposition, so its squares are spelled out as vector operations. They
move a cell in a third of the time of a plain loop.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from xr_tsgap._jit import inner

_SIDE = 8


@intrinsic
def _transpose_square(
    _: Any, source: Any, start: Any, pitch: Any, out: Any, at: Any, out_pitch: Any
) -> Any:
    """`transpose` for `_SIDE` rows and columns."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def lines(array_type: Any, array: Any, first: Any, apart: Any) -> list[Any]:
            data = context.make_array(array_type)(context, builder, array).data
            places = (builder.add(first, builder.mul(apart, apart.type(i))) for i in range(_SIDE))
            return [builder.bitcast(builder.gep(data, [i]), line.as_pointer()) for i in places]

        def zipped(a: Any, b: Any, first: int) -> Any:
            picks = [first + i // 2 + i % 2 * _SIDE for i in range(_SIDE)]
            return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), _SIDE)(picks))

        line, half = ir.VectorType(context.get_data_type(out.dtype), _SIDE), _SIDE // 2
        rows = [builder.load(place, align=1) for place in lines(source, *arguments[:3])]
        for _ in range(half.bit_length()):  # Each perfect shuffle moves one bit of the index over.
            rows = [zipped(rows[i], rows[i + half], j) for i in range(half) for j in (0, half)]
        for row, place in zip(rows, lines(out, *arguments[3:]), strict=True):
            builder.store(row, place, align=1)

    if source.dtype != out.dtype or {source.layout, out.layout} != {"C"}:
        return None
    return types.void(source, types.intp, types.intp, out, types.intp, types.intp), build


@inner
def copy_strided(
    source: np.ndarray, start: int, stride: int, out: np.ndarray, at: int, step: int, count: int
) -> None:
    for i in range(count):
        out[np.uint64(at + i * step)] = source[np.uint64(start + i * stride)]


@inner
def transpose(
    source: np.ndarray,
    start: int,
    pitch: int,
    out: np.ndarray,
    at: int,
    out_pitch: int,
    n_rows: int,
    n_columns: int,
) -> None:
    """Copy `source[start + row * pitch + column]` to `out[at + column * out_pitch + row]`."""
    if n_rows < _SIDE or n_columns < _SIDE:
        n_lines, apart, stride, out_apart, step = n_rows, pitch, 1, 1, out_pitch
        if n_columns < n_rows:  # The inner loop takes the longer side.
            n_lines, apart, stride, out_apart, step = n_columns, 1, pitch, out_pitch, 1
        count = n_rows + n_columns - n_lines
        for line in range(n_lines):
            copy_strided(
                source, start + line * apart, stride, out, at + line * out_apart, step, count
            )
    else:
        for left in range(0, n_columns, _SIDE):
            column = min(left, n_columns - _SIDE)  # The last square overlaps the one before it.
            for top in range(0, n_rows, _SIDE):
                row = min(top, n_rows - _SIDE)
                here, there = start + row * pitch + column, at + column * out_pitch + row
                _transpose_square(source, here, pitch, out, there, out_pitch)
