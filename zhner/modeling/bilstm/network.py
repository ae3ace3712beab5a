"""A trained BiLSTM, laid out for the tagging kernel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from zhner.kernels.emissions import add_product, compute_bilstm_scores
from zhner.kernels.quantization import SUPPORTS_QUANTIZATION, quantize_matrix, quantize_table
from zhner.kernels.simd import allocate_padded_zeros, pad_matrix
from zhner.modeling.bilstm.shapes import get_tensor_shapes
from zhner.modeling.modelfile import TrainedModel
from zhner.segment import Text


def _build_gate_table(embeddings: Sequence[np.ndarray], kernel: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """What each id of each column adds to one direction's gates, then a row of zeros.

    The first column's rows include the bias and row 0 of every other column, so the kernel can skip those ids.
    """
    char_embedding, *other_embeddings = embeddings
    table, kernel = allocate_padded_zeros(sum(map(len, embeddings)) + 1, len(bias)), pad_matrix(kernel)
    base = pad_matrix(bias[None])
    row, input_index = char_embedding.shape
    for embedding in other_embeddings:
        row_count, width = embedding.shape
        rows = table[row : row + row_count]
        add_product(rows, np.array(embedding), kernel[input_index : input_index + width])
        base += rows[0]
        rows -= rows[0].copy()
        row, input_index = row + row_count, input_index + width
    table[: len(char_embedding)] = base
    add_product(table[: len(char_embedding)], np.array(char_embedding), kernel[: char_embedding.shape[1]])
    return table


class BilstmNetwork:
    """Each embedding table is multiplied into the gate weights, so the input layer is a sum of rows.

    On x86 with AVX2, those rows are float16 and the other products use int16. `quantized=False` selects float32.
    """

    def __init__(self, model: TrainedModel, threads: int = 1, device: str = "auto", *, quantized: bool = True) -> None:
        model.check_tensors(get_tensor_shapes(model))
        weights, units = model.weights, model.settings.lstm_dim
        self._encoder = model.encoder
        embeddings = [weights[f"{each.name}_embedding"] for each in model.encoder.features for _ in range(each.columns)]
        quantized = quantized and SUPPORTS_QUANTIZATION
        tables = map(_build_gate_table, [embeddings] * 2, weights["lstm_kernel"], weights["lstm_bias"])
        kernels = [*weights["lstm_kernel"][:, -units:], weights["hidden_kernel"], weights["logits_kernel"]]
        self._arrays = (
            np.cumsum([0, *map(len, embeddings)]),
            tuple(map(quantize_table, tables) if quantized else tables),
            tuple(map(pad_matrix, weights["lstm_peepholes"])),
            tuple(map(quantize_matrix if quantized else pad_matrix, kernels)),
            (np.array(weights["hidden_bias"]), np.array(weights["logits_bias"])),
        )

    def score_characters(self, text: Text) -> np.ndarray:
        """`[N, K+]`: each tag's score at each character. Separator rows are undefined."""
        return compute_bilstm_scores(self._encoder.encode(text), text.lengths, (-text.lengths).argsort(), *self._arrays)
