"""The network at tagging time: feature ids to a score for each tag of each character.

Sentences lie end to end in N rows, with one unused row between neighbours. They are computed in blocks, whose
characters are packed by position: the first of every sentence, longest sentence first, then the second, and so on.
"""

from __future__ import annotations

import numpy as np

from zhner.kernels.jit import kernel, subroutine
from zhner.kernels.lstm import clear_matrix, compute_cell, compute_output, count_active_sequences
from zhner.kernels.matmul import matmul
from zhner.kernels.quantization import store_unchecked
from zhner.kernels.simd import LANES, allocate_matrix, load, load_unchecked, prefetch, tanh

_BLOCK_SENTENCES = 24  # Enough to reuse the weights, few enough that their gates stay in cache.
_PROJECTION_ROWS = 48


@kernel
def compute_row_offsets(lengths: np.ndarray) -> np.ndarray:
    starts, row = np.empty(len(lengths), np.int64), 0
    for b in range(len(lengths)):
        starts[b], row = row, row + lengths[b] + 1
    return starts


@kernel
def add_product(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    matmul(out, a, b, True)


@subroutine
def _list_table_rows(row_lists: np.ndarray, offsets: np.ndarray, ids: np.ndarray, characters: np.ndarray) -> None:
    """For each character: the number of table rows that its ids select, those rows, and then the row of zeros."""
    for i in range(len(characters)):
        row_list, count = row_lists[i], 1
        row_list[1] = ids[0, characters[i]]
        for f in range(1, len(ids)):
            row_list[count + 1] = offsets[f] + ids[f, characters[i]]
            count += ids[f, characters[i]] != 0
        row_list[0], row_list[count + 1] = count, offsets[-1]


@subroutine
def _sum_table_rows(gates: np.ndarray, table: np.ndarray, row_lists: np.ndarray) -> None:
    """Fill each row of `gates` with the sum of its listed rows, two at a time."""
    for b in range(len(gates)):
        out = gates[b]
        for pair in range(1, row_lists[b, 0] + 1, 2):
            first, second = table[row_lists[b, pair]], table[row_lists[b, pair + 1]]
            for k in range(0, len(out), LANES):
                total = load_unchecked(first, k) + load_unchecked(second, k)
                store_unchecked(out, k, total if pair == 1 else total + load_unchecked(out, k))


@subroutine
def _advance_states(
    gates: np.ndarray,
    h: np.ndarray,
    c: np.ndarray,
    peepholes: np.ndarray,
    units: int,
    table: np.ndarray,
    next_row_lists: np.ndarray,
) -> None:
    """Write the first rows of `h`, and update those of `c`, from gates `[B, 3H+]` and peepholes `[2, H+]`.

    These loops leave the memory system idle, so they also prefetch the next step's character rows of `table`.
    """
    p_f, p_o = peepholes[0], peepholes[1]
    for b in range(len(gates)):
        row, c_row, next_row = gates[b], c[b], table[next_row_lists[b, 1]]
        for k in range(0, units, LANES):
            prefetch(next_row, 2 * k)
            j_input, f_input = load_unchecked(row, k), load_unchecked(row, units + k)
            _, _, current = compute_cell(j_input, f_input, load_unchecked(p_f, k), load_unchecked(c_row, k), h.dtype)
            store_unchecked(c_row, k, current)
    for b in range(len(gates)):
        row, c_row, h_row, next_row = gates[b], c[b], h[b], table[next_row_lists[b, 1]]
        for k in range(0, units, LANES):
            prefetch(next_row, 2 * units + k)
            o_input = load_unchecked(row, 2 * units + k)
            _, output = compute_output(o_input, load_unchecked(p_o, k), load_unchecked(c_row, k), h.dtype)
            store_unchecked(h_row, k, output)


@subroutine
def _activate_hidden(activations: np.ndarray, hidden: np.ndarray, bias: np.ndarray) -> None:
    for i in range(len(hidden)):
        for k in range(0, len(bias), LANES):
            store_unchecked(activations[i], k, tanh(load_unchecked(hidden[i], k) + load(bias, k), activations.dtype))


@subroutine
def _scatter_scores(scores: np.ndarray, characters: np.ndarray, logits: np.ndarray, bias: np.ndarray) -> None:
    for i in range(len(logits)):
        for k in range(0, len(bias), LANES):
            store_unchecked(scores[characters[i]], k, load_unchecked(logits[i], k) + load(bias, k))


@kernel
def compute_bilstm_scores(
    ids: np.ndarray,
    lengths: np.ndarray,
    order: np.ndarray,
    offsets: np.ndarray,
    tables: tuple[np.ndarray, np.ndarray],
    peepholes: tuple[np.ndarray, np.ndarray],
    kernels: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    biases: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """Scores `[N, K+]` for ids `[F, N]`. `order` lists the sentences longest first.

    Row offsets[f] + id of tables[direction] is what that id adds to the gates. Id 0 adds nothing unless f is 0,
    and the last row is zero. `kernels` are each direction's recurrent weights, the hidden layer's and the output
    layer's, all from `pad_matrix` or all from `quantize_matrix`. `biases` are those of the last two.
    The tables are from `allocate_padded_zeros` or `quantize_table`.
    """
    units, block_size, max_length = len(biases[0]), min(_BLOCK_SENTENCES, len(order)), lengths[order[0]]
    hidden_kernel, output_kernel, (hidden_bias, output_bias) = kernels[2], kernels[3], biases
    max_rows, activation_type = min(ids.shape[1], block_size * max_length), hidden_kernel.dtype
    starts, scores = compute_row_offsets(lengths), allocate_matrix(ids.shape[1], len(output_bias))
    gates = allocate_matrix(block_size + 1, 3 * units)  # The last vector of a row may extend into the next row.
    c = allocate_matrix(block_size, units)
    clear_matrix(gates)
    states = allocate_matrix(max_rows, (2 * units + LANES) * hidden_kernel.itemsize // 4 + 1).view(activation_type)
    hidden, logits = allocate_matrix(_PROJECTION_ROWS, units), allocate_matrix(_PROJECTION_ROWS, len(output_bias))
    activations = allocate_matrix(_PROJECTION_ROWS, units).view(activation_type)
    characters, step_starts = np.empty(max_rows, np.int64), np.empty(max_length + 1, np.int64)
    row_lists = np.empty((max_rows + block_size, len(ids) + 2), np.int32)  # Unused rows are read only to prefetch.
    for first in range(0, len(order), block_size):
        members = order[first : first + block_size]
        step_count, row_count = lengths[members[0]], 0
        for t in range(step_count + 1):
            step_starts[t] = row_count
            for i in range(count_active_sequences(lengths, members, t)):
                characters[row_count] = starts[members[i]] + t
                row_count += 1
        _list_table_rows(row_lists, offsets, ids, characters[:row_count])
        for direction in range(2):  # Direction 1 comes last, since direction 0 writes whole vectors past its half.
            table, recurrent_kernel, h = tables[direction], kernels[direction], states[:, direction * units :]
            direction_peepholes, previous_start, previous_count = peepholes[direction], 0, 0
            clear_matrix(c)
            for step in range(step_count):
                t = step_count - 1 - step if direction else step
                start, count = step_starts[t], step_starts[t + 1] - step_starts[t]
                next_start = step_starts[max(0, t - 1) if direction else t + 1]
                _sum_table_rows(gates[:count], table, row_lists[start:])
                matmul(gates[: min(count, previous_count)], h[previous_start:], recurrent_kernel, True)
                _advance_states(gates[:count], h[start:], c, direction_peepholes, units, table, row_lists[next_start:])
                previous_start, previous_count = start, count
        for start in range(0, row_count, _PROJECTION_ROWS):
            count = min(_PROJECTION_ROWS, row_count - start)
            matmul(hidden[:count], states[start:], hidden_kernel, False)
            _activate_hidden(activations, hidden[:count], hidden_bias)
            matmul(logits[:count], activations, output_kernel, False)
            _scatter_scores(scores, characters[start:], logits[:count], output_bias)
    return scores
