"""A vector of LANES floats as a numba type. LLVM maps it to the processor's registers.

Each lane is computed by the same instructions, so no result depends on its position in a row or a batch.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model

from zhner.kernels.jit import kernel

_FEATURE_FLAGS = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
CPU_FEATURES = frozenset(flag[1:] for flag in _FEATURE_FLAGS.split(",") if flag.startswith("+"))  # numba's target.
LANES = 16 if "avx512f" in CPU_FEATURES else 8
FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
INTEGERS = ir.VectorType(_INT, LANES)
CACHE_LINE = 16  # In floats.
# A tile of a matrix product stays in registers: 24 of AVX-512's 32 or NEON's 32, 12 of AVX2's 16.
TILE_ROWS = 6
TILE_VECTORS = 4 if LANES == 16 else 2
TILE_WIDTH = TILE_VECTORS * LANES


class _TanhFit(NamedTuple):
    """tanh(x) = x P(x^2) / Q(x^2) on [-limit, limit]: a minimax fit, highest power first."""

    limit: float
    p: tuple[float, ...]
    q: tuple[float, ...]


# By the dtype of the activations. The errors are 1e-6, and 6e-5, which is half of an int16 activation's step.
_TANH_FITS = {
    types.float32: _TanhFit(
        7.0,
        (3.993651720e-06, 2.292656338e-03, 1.232168496e-01, 1.0),
        (1.439346666e-04, 2.114979469e-02, 4.565434705e-01, 1.0),
    ),
    types.int16: _TanhFit(5.2, (6.35595712e-04, 1.01044490e-01, 0.999765671), (1.24398253e-02, 4.33714603e-01, 1.0)),
}
_BOUNDED_TANH_P = (-2.461992401e-02, 1.153632388e-01, -3.288713433e-01, 0.9996917622)  # x P(x^2), to 4e-5 on [-1, 1].


class _Vector(types.Type):
    pass


VECTOR = _Vector("zhner.vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def constant(value: float) -> ir.Constant:
    return ir.Constant(FLOATS, [float(np.float32(value))] * LANES)


def broadcast(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(INTEGERS, None))


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def multiply_add(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    return call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, a, b, c)


def _emit_mask(builder: ir.IRBuilder, count: ir.Value) -> ir.Value:
    lanes = ir.Constant(INTEGERS, list(range(LANES)))
    return builder.icmp_signed("<", lanes, broadcast(builder, builder.trunc(count, _INT)))


def emit_load(builder: ir.IRBuilder, pointer: ir.Value, count: ir.Value | None = None) -> ir.Value:
    """Load a whole vector, or its first `count` lanes with zeros in the rest."""
    pointer = builder.bitcast(pointer, FLOATS.as_pointer())
    if count is None:
        return builder.load(pointer, align=4, typ=FLOATS)
    name = f"llvm.masked.load.v{LANES}f32.p0"
    return call_llvm(builder, name, FLOATS, pointer, _INT(4), _emit_mask(builder, count), constant(0))


def emit_store(builder: ir.IRBuilder, value: ir.Value, pointer: ir.Value, count: ir.Value | None = None) -> None:
    pointer = builder.bitcast(pointer, FLOATS.as_pointer())
    if count is None:
        builder.store(value, pointer, align=4)
    else:
        name = f"llvm.masked.store.v{LANES}f32.p0"
        call_llvm(builder, name, ir.VoidType(), value, pointer, _INT(4), _emit_mask(builder, count))


def emit_prefetch(builder: ir.IRBuilder, pointer: ir.Value) -> None:
    """Start loading a cache line. An invalid address is harmless."""
    pointer = builder.bitcast(pointer, cgutils.voidptr_t)
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT(0), _INT(3), _INT(1))


def _locate_lanes(
    context: Any, builder: ir.IRBuilder, row_type: Any, row: ir.Value, index: ir.Value
) -> tuple[Any, Any, Any]:
    """The address of row[index], the number of floats from there on, and whether they fill a vector."""
    array = context.make_array(row_type)(context, builder, row)
    count = builder.sub(builder.extract_value(array.shape, 0), index)
    return builder.gep(array.data, [index]), count, builder.icmp_signed(">=", count, count.type(LANES))


@intrinsic
def load(_: Any, row: Any, index: Any) -> Any:
    """row[index : index + LANES] of a float32 row whose elements are adjacent. Lanes past its end are zero."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        pointer, count, is_whole = _locate_lanes(context, builder, row, *arguments)
        result = cgutils.alloca_once(builder, FLOATS)
        with builder.if_else(is_whole, likely=True) as branches:
            for branch, lanes in zip(branches, (None, count), strict=True):
                with branch:
                    builder.store(emit_load(builder, pointer, lanes), result)
        return builder.load(result)

    return VECTOR(row, types.intp), generate


@intrinsic
def load_unchecked(_: Any, row: Any, index: Any) -> Any:
    """As `load`, without a branch. The caller must own the memory of the lanes past the row's end.

    A uint16 row holds the bits of float16 values, for which numba has no type.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        pointer, halves = _locate_lanes(context, builder, row, *arguments)[0], ir.VectorType(ir.HalfType(), LANES)
        if row.dtype == types.float32:
            return emit_load(builder, pointer)
        return builder.fpext(builder.load(builder.bitcast(pointer, halves.as_pointer()), align=2, typ=halves), FLOATS)

    return VECTOR(row, types.intp), generate


@intrinsic
def prefetch(_: Any, row: Any, index: Any) -> Any:
    """Start loading the cache line of row[index]."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, _locate_lanes(context, builder, row, *arguments)[0])

    return types.void(row, types.intp), generate


@intrinsic
def store(_: Any, row: Any, index: Any, value: Any) -> Any:
    """row[index : index + LANES] = value, stopping at the row's end."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        pointer, count, is_whole = _locate_lanes(context, builder, row, *arguments[:2])
        with builder.if_else(is_whole, likely=True) as branches:
            for branch, lanes in zip(branches, (None, count), strict=True):
                with branch:
                    emit_store(builder, arguments[2], pointer, lanes)

    return types.void(row, types.intp, VECTOR), generate


def _build_lanewise(emit: Callable[..., ir.Value], *operands: Any) -> Any:
    """The signature and code of an operation on vectors, in which numbers are broadcast."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        vectors = [
            value
            if operand_type == VECTOR
            else broadcast(builder, context.cast(builder, value, operand_type, types.float32))
            for value, operand_type in zip(arguments, operands, strict=True)
        ]
        return emit(builder, *vectors)

    return VECTOR(*operands), generate


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _build_lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y), a, b)

    @overload(symbol, inline="always")
    def select(a, b):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's.
        return (lambda a, b: apply(a, b)) if VECTOR in (a, b) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


def _emit_clamp(builder: ir.IRBuilder, x: ir.Value, comparison: str, limit: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(comparison, x, limit), limit, x)  # A NaN in x propagates.


def _emit_polynomial(builder: ir.IRBuilder, x: ir.Value, terms: Iterable[float]) -> ir.Value:
    return functools.reduce(lambda total, term: multiply_add(builder, total, x, term), map(constant, terms))


def _emit_scaled_tanh(builder: ir.IRBuilder, x: ir.Value, scale: float, fit: _TanhFit) -> ir.Value:
    """scale * tanh(scale * x). The scale is folded into the coefficients, and Q's first is made 1."""
    limit, powers = fit.limit / scale, scale ** (2 * np.arange(len(fit.p))[::-1])
    p_terms, q_terms = np.array([scale**2 * powers * fit.p, powers * fit.q]) / (powers[0] * fit.q[0])
    x = _emit_clamp(builder, _emit_clamp(builder, x, ">", constant(limit)), "<", constant(-limit))
    square = builder.fmul(x, x)
    numerator = builder.fmul(x, _emit_polynomial(builder, square, p_terms))
    return builder.fdiv(numerator, _emit_polynomial(builder, square, q_terms))


def _define_activation(emit: Callable[[ir.IRBuilder, ir.Value, _TanhFit], ir.Value]) -> Any:
    """A function of a vector and of the dtype in which activations are stored, which sets its precision."""

    @intrinsic
    def activate(_: Any, x: Any, dtype: Any) -> Any:
        return VECTOR(x, dtype), lambda _, builder, __, arguments: emit(builder, arguments[0], _TANH_FITS[dtype.dtype])

    return activate


def _emit_bounded_tanh(builder: ir.IRBuilder, x: ir.Value, fit: _TanhFit) -> ir.Value:
    if fit is _TANH_FITS[types.float32]:
        return _emit_scaled_tanh(builder, x, 1.0, fit)
    return builder.fmul(x, _emit_polynomial(builder, builder.fmul(x, x), _BOUNDED_TANH_P))


tanh = _define_activation(lambda builder, x, fit: _emit_scaled_tanh(builder, x, 1.0, fit))
sigmoid = _define_activation(
    lambda builder, x, fit: builder.fadd(_emit_scaled_tanh(builder, x, 0.5, fit), constant(0.5))
)
bounded_tanh = _define_activation(_emit_bounded_tanh)  # For x in [-1, 1].


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one instruction where the processor has it."""
    return _build_lanewise(multiply_add, a, b, c)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _build_lanewise(lambda builder, x, y: _emit_clamp(builder, x, "<", y), a, b)


def allocate_padded_zeros(row_count: int, width: int) -> np.ndarray:
    """Zeros in the layout of `allocate_matrix`, made without compiled code."""
    stride = -(-width // LANES) * LANES
    memory = np.zeros(row_count * stride + CACHE_LINE, np.float32)
    offset = -memory.ctypes.data // 4 % CACHE_LINE
    return memory[offset : offset + row_count * stride].reshape(row_count, stride)


def pad_matrix(matrix: np.ndarray) -> np.ndarray:
    """A float32 copy of a matrix in the layout of `allocate_matrix`."""
    copy = allocate_padded_zeros(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    return copy


@kernel
def allocate_matrix(row_count: int, width: int) -> np.ndarray:
    """Uninitialised `[row_count, width or more]`: each row is a whole number of vectors and is aligned to one."""
    stride = -(-width // LANES) * LANES
    memory = np.empty(row_count * stride + CACHE_LINE, np.float32)
    offset = -np.int64(memory.ctypes.data) // 4 % CACHE_LINE
    return memory[offset : offset + row_count * stride].reshape(row_count, stride)


@kernel
def allocate_zeros(plane_count: int, row_count: int, width: int) -> np.ndarray:
    """Zeros with no padding that start on a cache line, which TensorFlow takes over without a copy."""
    memory = allocate_matrix(1, plane_count * row_count * width)[0, : plane_count * row_count * width]
    for k in range(len(memory)):
        memory[k] = 0
    return memory.reshape(plane_count, row_count, width)
