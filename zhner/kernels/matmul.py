"""The matrix product of the kernels, in floats or in quantized integers.

BLAS would repack the weights at every step of the recurrence, round differently for each batch size,
and need process-wide thread limits. Here each element is summed in one fixed order, on the calling thread.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from zhner.kernels.jit import subroutine
from zhner.kernels.quantization import emit_integer_dot
from zhner.kernels.simd import (
    CACHE_LINE,
    FLOATS,
    INTEGERS,
    LANES,
    TILE_ROWS,
    TILE_VECTORS,
    TILE_WIDTH,
    broadcast,
    emit_load,
    emit_prefetch,
    emit_store,
    multiply_add,
)

_MAX_DEPTH = 128  # Rows of b that a tile reads: they stay in the L1 cache for the next tile.
_BLOCK_ROWS = 96  # Rows of a and out that stay in the L2 cache while the tiles cross all columns.


class _Tile(NamedTuple):
    """Sizes count 4-byte words, each a float or two int16. Addresses and strides are in bytes."""

    row_count: Any
    width: Any
    depth: Any
    out: Any
    out_stride: Any
    a: Any
    a_stride: Any
    a_word_stride: Any
    b: Any
    b_stride: Any
    scales: Any  # The address of the columns' scales. Only integer products read it.


def _hide_value(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """An empty instruction. LLVM would otherwise derive each row's address from the last, in every iteration."""
    return builder.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], side_effect=False)


def _emit_tile(
    builder: ir.IRBuilder, row_count: int, vector_count: int, tile: _Tile, add: ir.Value, is_integer: bool
) -> None:
    integer, vector_type = tile.width.type, INTEGERS if is_integer else FLOATS
    accumulate = emit_integer_dot if is_integer else multiply_add

    def get_pointer(address: ir.Value, *terms: tuple[Any, Any]) -> ir.Value:
        for factors in terms:
            address = builder.add(address, builder.mul(*(integer(f) if isinstance(f, int) else f for f in factors)))
        return builder.inttoptr(address, vector_type.element.as_pointer())

    cells = [(r, v) for r in range(row_count) for v in range(vector_count)]
    outputs = {(r, v): get_pointer(tile.out, (r, tile.out_stride), (v, 4 * LANES)) for r, v in cells}
    sums = {cell: cgutils.alloca_once_value(builder, ir.Constant(vector_type, None)) for cell in cells}
    for r in range(0 if is_integer else row_count):  # When tagging, the result is already in the L1 cache.
        emit_prefetch(builder, outputs[r, vector_count - 1])
    a_rows = [
        _hide_value(builder, builder.add(tile.a, builder.mul(integer(r), tile.a_stride))) for r in range(row_count)
    ]

    def emit_step(index: ir.Value) -> None:
        b_row = builder.add(tile.b, builder.mul(index, integer(4 * TILE_WIDTH) if is_integer else tile.b_stride))
        b = [
            builder.bitcast(emit_load(builder, get_pointer(b_row, (v, 4 * LANES))), vector_type)
            for v in range(vector_count)
        ]
        if not is_integer and TILE_WIDTH <= CACHE_LINE:  # The hardware prefetcher misses a stream of single lines.
            emit_prefetch(builder, get_pointer(b_row, (4, 2 * TILE_WIDTH - 1)))
        for r in range(row_count):
            word = get_pointer(a_rows[r], (index, 4 if is_integer else tile.a_word_stride))
            a = broadcast(builder, builder.load(word, typ=vector_type.element))
            for v in range(vector_count):
                builder.store(accumulate(builder, a, b[v], builder.load(sums[r, v])), sums[r, v])

    if (row_count, vector_count) == (TILE_ROWS, TILE_VECTORS):  # Unrolling every size would double the compile time.
        with cgutils.for_range(builder, builder.lshr(tile.depth, integer(1))) as loop:
            emit_step(builder.shl(loop.index, integer(1)))
            emit_step(builder.add(builder.shl(loop.index, integer(1)), integer(1)))
        with builder.if_then(builder.trunc(tile.depth, ir.IntType(1))):
            emit_step(builder.sub(tile.depth, integer(1)))
    else:
        with cgutils.for_range(builder, tile.depth) as loop:
            emit_step(loop.index)
    results = {cell: builder.load(sums[cell]) for cell in cells}
    if is_integer:
        scales = [emit_load(builder, get_pointer(tile.scales, (v, 4 * LANES))) for v in range(vector_count)]
        results = {cell: builder.sitofp(results[cell], FLOATS) for cell in cells}

    def emit_results(last_lanes: ir.Value | None) -> None:
        with builder.if_else(add) as branches:
            for branch, adds in zip(branches, (True, False), strict=True):
                with branch:
                    for r, v in cells:
                        lanes, result = last_lanes if v == vector_count - 1 else None, results[r, v]
                        if adds and is_integer:
                            result = multiply_add(builder, result, scales[v], emit_load(builder, outputs[r, v]))
                        elif adds:
                            result = builder.fadd(result, emit_load(builder, outputs[r, v], lanes))
                        elif is_integer:
                            result = builder.fmul(result, scales[v])
                        emit_store(builder, result, outputs[r, v], lanes)

    last_lanes = builder.sub(tile.width, integer((vector_count - 1) * LANES))
    if is_integer or LANES == 16:
        emit_results(None if is_integer else last_lanes)
        return
    with builder.if_else(builder.icmp_signed("==", last_lanes, integer(LANES)), likely=True) as (whole, partial):
        with whole:  # On AMD processors, an AVX2 masked store costs as much as 20 plain ones.
            emit_results(None)
        with partial:
            emit_results(last_lanes)


def _define_product(is_integer: bool) -> Callable[..., None]:
    @intrinsic
    def multiply_tile(_: Any, fields: Any, add: Any) -> Any:
        """Unrolled code for each size of tile. `fields` are those of a `_Tile`."""

        def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
            tile = _Tile(*cgutils.unpack_tuple(builder, arguments[0]))
            integer, end = tile.width.type, builder.append_basic_block()
            vector_count = builder.udiv(builder.add(tile.width, integer(LANES - 1)), integer(LANES))
            switch = builder.switch(builder.add(builder.mul(vector_count, integer(TILE_ROWS)), tile.row_count), end)
            for r in range(1, TILE_ROWS + 1):
                for v in range(1, TILE_VECTORS + 1):
                    block = builder.append_basic_block()
                    switch.add_case(v * TILE_ROWS + r, block)
                    builder.position_at_end(block)
                    _emit_tile(builder, r, v, tile, arguments[1], is_integer)
                    builder.branch(end)
            builder.position_at_end(end)

        return types.void(fields, types.boolean), generate

    def multiply(sizes: Any, out_layout: Any, a_layout: Any, b_layout: Any, add: bool) -> None:
        """`sizes` is (m, n, k). A layout is an address, a row stride and a column stride."""
        m, n, k = sizes
        (out, out_stride, _), (a, a_stride, a_word_stride) = out_layout, a_layout
        b, b_stride, b_column_stride = b_layout
        pass_count = max(1, -(-k // _MAX_DEPTH))
        depth = max(1, -(-k // pass_count))
        for first_word in range(0, max(1, k), depth):
            for first_row in range(0, m, _BLOCK_ROWS):
                end_row = min(m, first_row + _BLOCK_ROWS)
                for column in range(0, n, TILE_WIDTH):
                    row = first_row
                    while row < end_row:
                        remaining = end_row - row  # The last two tiles share their rows evenly.
                        row_count = min(TILE_ROWS, remaining if remaining <= TILE_ROWS else remaining // 2)
                        fields = (
                            row_count,
                            min(TILE_WIDTH, n - column),
                            min(depth, k - first_word),
                            out + row * out_stride + 4 * column,
                            out_stride,
                            a + row * a_stride + first_word * a_word_stride,
                            a_stride,
                            a_word_stride,
                            b + first_word * b_stride + column * b_column_stride,
                            b_stride,
                            b + k * b_stride + column * b_column_stride,
                        )
                        multiply_tile(fields, add or first_word > 0)
                        row += row_count

    multiply.__qualname__ = f"multiply_{'int16' if is_integer else 'float32'}"  # It names the symbol in the cache.
    return subroutine(multiply)


_PRODUCTS = {types.float32: _define_product(False), types.int16: _define_product(True)}


@intrinsic
def matmul(typing_context: Any, out: Any, a: Any, b: Any, add: Any) -> Any:
    """out = a @ b, or out += a @ b. Only kernels can call it.

    `out` is `[m, n]` and `b` is `[k, n]`; `a` has at least m rows and k columns, and any strides if it is float32.
    `b` must come from `allocate_matrix` or `pad_matrix`, because its rows are read in whole vectors.
    If `a` is int16, `b` must come from `quantize_matrix`, and the rows of `out` are written in whole vectors.
    """
    product, layout = types.Dispatcher(_PRODUCTS[a.dtype]), types.UniTuple(types.intp, 3)
    product_signature = product.get_call_type(typing_context, (layout,) * 4 + (types.boolean,), {})

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        arrays = [
            context.make_array(each)(context, builder, value)
            for each, value in zip((out, a, b), arguments, strict=False)
        ]
        layouts = [
            [builder.ptrtoint(array.data, cgutils.intp_t), *cgutils.unpack_tuple(builder, array.strides)]
            for array in arrays
        ]
        m, n = cgutils.unpack_tuple(builder, arrays[0].shape)
        k = builder.extract_value(arrays[2].shape, b.ndim - 2)
        if a.dtype != types.float32:  # The last row of each panel of b holds its scales.
            k, (address, panel_stride, row_stride, _) = builder.sub(k, k.type(1)), layouts[2]
            layouts[1][2], layouts[2] = k.type(4), [address, row_stride, builder.udiv(panel_stride, k.type(TILE_WIDTH))]
        tuples = [context.make_tuple(builder, layout, values) for values in ([m, n, k], *layouts)]
        context.get_function(product, product_signature)(builder, [*tuples, arguments[3]])

    return types.void(out, a, b, types.boolean), generate
