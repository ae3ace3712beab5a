"""16-bit tagging: the processor's integer dot product, the quantization of its operands, and float16 tables.

The left operand is always an activation in [-1, 1], so its scale is fixed and needs no calibration.
Integer sums are exact, so they do not depend on the order of addition or on the instruction.
8-bit operands are not used even where the processor has them: they move a small corpus's F1 by up to 0.3.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from zhner.kernels.simd import (
    CPU_FEATURES,
    INTEGERS,
    LANES,
    TILE_WIDTH,
    VECTOR,
    allocate_padded_zeros,
    call_llvm,
    constant,
    emit_store,
    multiply_add,
)

SUPPORTS_QUANTIZATION = {"f16c", "avx512bw" if LANES == 16 else "avx2"} <= CPU_FEATURES
_HAS_VNNI = ("avx512vnni" if LANES == 16 else "avxvnni") in CPU_FEATURES
ACTIVATION_SCALE = 8192
_MAX_WEIGHT = 2**15 - 1
_MAX_COLUMN_SUM = 0.99 * 2**31 / ACTIVATION_SCALE  # With a margin for activations that round to just over 1.
_ROUNDING_BIAS = 1.5 * 2**23  # Adding it to a small float32 leaves the nearest integer in the low bits.


def emit_integer_dot(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, sums: ir.Value) -> ir.Value:
    """Each int32 lane of `a` and `b` holds two int16. Add their two products to the lane of `sums`."""
    a, b = (builder.bitcast(words, ir.VectorType(ir.IntType(16), 2 * LANES)) for words in (a, b))
    if _HAS_VNNI:
        return call_llvm(builder, f"llvm.x86.avx512.vpdpwssd.{32 * LANES}", INTEGERS, sums, a, b)
    name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else "llvm.x86.avx2.pmadd.wd"
    return builder.add(sums, call_llvm(builder, name, INTEGERS, a, b))


@intrinsic
def store_unchecked(_: Any, row: Any, index: Any, values: Any) -> Any:
    """row[index : index + LANES] = values, which are quantized activations if `row` is int16. All lanes must fit."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        pointer = builder.gep(context.make_array(row)(context, builder, arguments[0]).data, [arguments[1]])
        if row.dtype == types.float32:
            emit_store(builder, arguments[2], pointer)
            return
        biased = multiply_add(builder, arguments[2], constant(ACTIVATION_SCALE), constant(_ROUNDING_BIAS))
        integers = builder.trunc(builder.bitcast(biased, INTEGERS), ir.VectorType(ir.IntType(16), LANES))
        builder.store(integers, builder.bitcast(pointer, integers.type.as_pointer()), align=2)

    return types.void(row, types.intp, VECTOR), generate


def quantize_matrix(matrix: np.ndarray) -> np.ndarray:
    """The right operand of an integer `matmul`, from float32 `[k, n]`.

    It is a panel for each TILE_WIDTH columns, so that a tile reads consecutive memory. A panel's row r interleaves
    rows 2r and 2r + 1 as int16, and its last row holds each column's float32 scale.
    The scale is the finest at which no activations can overflow the column's int32 sum.
    """
    matrix = np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % TILE_WIDTH)])
    depth, width = matrix.shape
    magnitudes = np.abs(matrix, dtype=np.float64)
    steps = np.maximum(magnitudes.max(0) / _MAX_WEIGHT, magnitudes.sum(0) / (_MAX_COLUMN_SUM - depth / 2))
    integers = np.zeros((depth + depth % 2, width), np.int16)
    with np.errstate(invalid="ignore"):  # The scale of a column that is not finite makes its results NaN.
        integers[:depth] = np.rint(matrix / np.where(steps > 0, steps, 1))
    panel_count, row_count = width // TILE_WIDTH, len(integers) // 2
    panels = allocate_padded_zeros(panel_count * (row_count + 1), TILE_WIDTH).reshape(panel_count, -1, TILE_WIDTH)
    panels[:, -1] = (steps / ACTIVATION_SCALE).reshape(panel_count, TILE_WIDTH)
    pairs = integers.reshape(row_count, 2, panel_count, TILE_WIDTH).transpose(2, 0, 3, 1)
    panels.view(np.int16)[:, :-1] = pairs.reshape(panel_count, row_count, 2 * TILE_WIDTH)
    return panels.view(np.int16)


def quantize_table(table: np.ndarray) -> np.ndarray:
    """A padded float32 matrix as float16, in the form that `load_unchecked` reads. `table` is clipped in place."""
    limit = np.finfo(np.float16).max
    return table.clip(-limit, limit, out=table).astype(np.float16).view(np.uint16)
