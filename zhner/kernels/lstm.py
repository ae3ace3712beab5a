"""The bidirectional CIFG recurrence, forward and backward.

    j, f, o = split([x, h] @ W + b)
    f = sigmoid(f + 1 + p_f * c)
    c = f * c + (1 - f) * tanh(j)
    h = sigmoid(o + p_o * c) * tanh(c)

Sentences are visited longest first, so those still active at a step are the first rows of the state.
Direction 1 reads each sentence from its own end. Nothing is padded or reversed.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from zhner.kernels.dropout import apply_dropout
from zhner.kernels.jit import kernel, subroutine
from zhner.kernels.matmul import matmul
from zhner.kernels.simd import LANES, allocate_matrix, allocate_zeros, bounded_tanh, fma, load, sigmoid, store, tanh


@subroutine
def _copy_row(target: np.ndarray, source: np.ndarray) -> None:
    """Fill a row from a source that is as long, or zero-extended to be."""
    for k in range(0, len(target), LANES):
        store(target, k, load(source, k))


@subroutine
def _add_row(target: np.ndarray, source: np.ndarray) -> None:
    for k in range(0, len(target), LANES):
        store(target, k, load(target, k) + load(source, k))


@subroutine
def compute_cell(j_input: Any, f_input: Any, p_f: Any, previous_c: Any, dtype: Any) -> tuple[Any, Any, Any]:
    """Vectors of tanh(j), f and the next c. `dtype` is that of h."""
    j, f = tanh(j_input, dtype), sigmoid(fma(p_f, previous_c, f_input + 1), dtype)
    return j, f, fma(f, previous_c - j, j)


@subroutine
def compute_output(o_input: Any, p_o: Any, c: Any, dtype: Any) -> tuple[Any, Any]:
    """Vectors of o and h. The coupled gates make c a weighted mean of values of tanh, so it lies in [-1, 1]."""
    o = sigmoid(fma(p_o, c, o_input), dtype)
    return o, o * bounded_tanh(c, dtype)


@subroutine
def _advance_states(gates: np.ndarray, h: np.ndarray, c: np.ndarray, peepholes: np.ndarray) -> None:
    """Update the first rows of the states `h` and `c` in place.

    gates `[B, 3H+]` comes in as [x, h] @ W + b, and is replaced by tanh(j), f and o. peepholes `[2, H]` is p_f, p_o.
    """
    units, p_f, p_o = peepholes.shape[1], peepholes[0], peepholes[1]
    for b in range(len(gates)):  # Two short loops overlap in the processor better than one long dependency chain.
        j_row, f_row, c_row = gates[b, :units], gates[b, units : 2 * units], c[b]
        for k in range(0, units, LANES):
            j, f, current = compute_cell(load(j_row, k), load(f_row, k), load(p_f, k), load(c_row, k), h.dtype)
            store(j_row, k, j)
            store(f_row, k, f)
            store(c_row, k, current)
    for b in range(len(gates)):
        o_row, c_row, h_row = gates[b, 2 * units : 3 * units], c[b], h[b]
        for k in range(0, units, LANES):
            o, output = compute_output(load(o_row, k), load(p_o, k), load(c_row, k), h.dtype)
            store(o_row, k, o)
            store(h_row, k, output)


@subroutine
def _backpropagate_step(
    gates: np.ndarray, c: np.ndarray, dh: np.ndarray, dc: np.ndarray, peepholes: np.ndarray, d_peepholes: np.ndarray
) -> None:
    """Replace one sentence's activations `gates` with their inputs' gradient, and `dc` with that of the state `c`."""
    units = peepholes.shape[1]
    j_row, f_row, o_row = gates[:units], gates[units : 2 * units], gates[2 * units : 3 * units]
    p_f, p_o, d_p_f, d_p_o = peepholes[0], peepholes[1], d_peepholes[0], d_peepholes[1]
    for k in range(0, units, LANES):
        j, f, o, previous, d_h = load(j_row, k), load(f_row, k), load(o_row, k), load(c, k), load(dh, k)
        current = fma(f, previous - j, j)
        tanh_c = bounded_tanh(current, dh.dtype)
        d_o = d_h * o * (1 - o) * tanh_c
        d_c = load(dc, k) + d_h * o * (1 - tanh_c * tanh_c) + d_o * load(p_o, k)
        d_f = (previous - j) * f * (1 - f) * d_c
        store(j_row, k, (1 - f) * (1 - j * j) * d_c)
        store(f_row, k, d_f)
        store(o_row, k, d_o)
        store(dc, k, d_c * f + d_f * load(p_f, k))
        store(d_p_f, k, load(d_p_f, k) + d_f * previous)
        store(d_p_o, k, load(d_p_o, k) + d_o * current)


@subroutine
def count_active_sequences(lengths: np.ndarray, order: np.ndarray, step: int) -> int:
    """The number of sentences longer than `step`. `order` lists them longest first."""
    count = len(order)
    while count and lengths[order[count - 1]] <= step:
        count -= 1
    return count


@subroutine
def _get_position(length: int, step: int, direction: int) -> int:
    return length - 1 - step if direction else step


@subroutine
def clear_matrix(matrix: np.ndarray) -> None:
    for row in range(len(matrix)):
        _copy_row(matrix[row], matrix[row, :0])


@subroutine
def _transpose(target: np.ndarray, source: np.ndarray, identity: np.ndarray) -> None:
    """Products with a small identity matrix move whole vectors, which is faster than moving single numbers."""
    for first in range(0, len(source), LANES):
        matmul(target[:, first : first + LANES], source[first:].T, identity[: len(source) - first], False)


@subroutine
def _sort_longest_first(lengths: np.ndarray, order: np.ndarray) -> None:
    """An insertion sort: batches come nearly in order."""
    for b in range(len(lengths)):
        index = b
        while index and lengths[order[index - 1]] < lengths[b]:
            order[index] = order[index - 1]
            index -= 1
        order[index] = b


@kernel
def run_forward(
    x: np.ndarray,
    lengths: np.ndarray,
    rates: np.ndarray,
    seed: np.ndarray,
    weights: np.ndarray,
    peepholes: np.ndarray,
    bias: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """x `[B, T, D]` to `[B, T, 2H]`, with weights `[2, D+H, 3H]`, bias `[2, 3H]` and peepholes `[2, 2, H]`.

    Dropout applies to x at rates[0] and to the result at rates[1].
    Also returns what `run_backward` needs, a row for each character in the order visited: [x, h], the gates, and c.
    """
    (batch, steps, width), units, total = x.shape, peepholes.shape[2], lengths.sum()
    out, order = allocate_zeros(batch, steps, 2 * units), np.empty(batch, np.int64)
    inputs, gates, cells = (
        allocate_matrix(2 * total, width + units),
        allocate_matrix(2 * total, 3 * units),
        allocate_matrix(2 * total, units),
    )
    h, c, w = allocate_matrix(batch, units), allocate_matrix(batch, units), allocate_matrix(width + units, 3 * units)
    dropped = allocate_zeros(batch, steps, width)
    apply_dropout(dropped.reshape(-1), x.reshape(-1), rates[0], seed, 0)
    _sort_longest_first(lengths, order)
    for direction in range(2):
        row = first = direction * total
        for k in range(len(w)):
            _copy_row(w[k], weights[direction, k])
        for t in range(steps):
            for i in range(count_active_sequences(lengths, order, t)):
                _copy_row(inputs[row], dropped[order[i], _get_position(lengths[order[i]], t, direction)])
                _copy_row(gates[row], bias[direction])
                row += 1
        matmul(gates[first:row], inputs[first:], w[:width], True)
        clear_matrix(h)
        clear_matrix(c)
        row, half = first, slice(direction * units, (direction + 1) * units)
        for t in range(steps):
            count = count_active_sequences(lengths, order, t)
            for i in range(count):
                _copy_row(inputs[row + i, width : width + units], h[i])
                _copy_row(cells[row + i], c[i])
            matmul(gates[row : row + count], h, w[width:], True)
            _advance_states(gates[row : row + count], h, c, peepholes[direction])
            for i in range(count):
                _copy_row(out[order[i], _get_position(lengths[order[i]], t, direction), half], h[i])
            row += count
    apply_dropout(out.reshape(-1), None, rates[1], seed, 1)
    return out, inputs, gates, cells


@kernel
def run_backward(
    d_out: np.ndarray,
    lengths: np.ndarray,
    rates: np.ndarray,
    seed: np.ndarray,
    weights: np.ndarray,
    peepholes: np.ndarray,
    inputs: np.ndarray,
    gates: np.ndarray,
    cells: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The gradients of x, weights, bias and peepholes. `gates` is overwritten with its own gradient."""
    (batch, steps, _), units, total = d_out.shape, peepholes.shape[2], len(gates) // 2
    width = weights.shape[1] - units
    dx, d_weights = allocate_zeros(batch, steps, width), allocate_zeros(2, width + units, 3 * units)
    d_bias, d_peepholes = allocate_zeros(1, 2, 3 * units)[0], allocate_zeros(2, 2, units)
    w_x, w_h, order = allocate_matrix(3 * units, width), allocate_matrix(3 * units, units), np.empty(batch, np.int64)
    dh, dc, d_inputs = allocate_matrix(batch, units), allocate_matrix(batch, units), allocate_matrix(total, width)
    identity = allocate_matrix(LANES, LANES)
    clear_matrix(identity)
    for k in range(LANES):
        identity[k, k] = 1
    d_states = allocate_matrix(1, d_out.size)[0, : d_out.size]
    apply_dropout(d_states, d_out.reshape(-1), rates[1], seed, 1)
    d_out = d_states.reshape(d_out.shape)
    _sort_longest_first(lengths, order)
    for direction in range(2):
        _transpose(w_x, weights[direction, :width], identity)
        _transpose(w_h, weights[direction, width:], identity)
        clear_matrix(dh)
        clear_matrix(dc)
        first, half = direction * total, slice(direction * units, (direction + 1) * units)
        row = first + total
        for t in range(steps - 1, -1, -1):
            count = count_active_sequences(lengths, order, t)
            row -= count
            for i in range(count):
                _add_row(dh[i], d_out[order[i], _get_position(lengths[order[i]], t, direction), half])
                _backpropagate_step(
                    gates[row + i], cells[row + i], dh[i], dc[i], peepholes[direction], d_peepholes[direction]
                )
                _add_row(d_bias[direction], gates[row + i])
            matmul(dh[:count], gates[row:], w_h, False)
        matmul(d_inputs, gates[first:], w_x, False)
        matmul(d_weights[direction], inputs[first:].T, gates[first : first + total], False)
        for t in range(steps):
            for i in range(count_active_sequences(lengths, order, t)):
                _add_row(dx[order[i], _get_position(lengths[order[i]], t, direction)], d_inputs[row - first])
                row += 1
    apply_dropout(dx.reshape(-1), None, rates[0], seed, 0)
    return dx, d_weights, d_bias, d_peepholes
