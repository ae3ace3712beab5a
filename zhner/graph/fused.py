"""The fused backend: the numba kernels as differentiable TensorFlow ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from zhner.graph import tf
from zhner.kernels import crf, lstm


def _call_kernel(
    function: Callable[..., Any], inputs: list[tf.Tensor], references: list[tf.Tensor | None]
) -> list[tf.Tensor]:
    """Each float32 output has the static shape of its reference, if that is not None."""
    outputs = tf.numpy_function(function, inputs, [tf.float32] * len(references))
    for output, reference in zip(outputs, references, strict=True):
        output.set_shape(None if reference is None else reference.shape)
    return outputs


def build_bilstm(
    x: tf.Tensor, lengths: tf.Tensor, weights: Sequence[tf.Tensor], rates: tuple[float, float], seed: tf.Tensor
) -> tf.Tensor:
    """`[B, T, D]` to `[B, T, 2H]`, given the kernel, bias and peepholes, with dropout at `rates` on both.

    The backward kernel overwrites what the forward one saved, so take only one gradient.
    """

    @tf.custom_gradient
    def run_bilstm(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, peepholes: tf.Tensor) -> Any:
        shared = [lengths, tf.constant(rates, tf.float32), seed, kernel, peepholes]
        out, *saved = _call_kernel(lstm.run_forward, [x, *shared, bias], [None] * 4)
        out.set_shape([None, None, 2 * peepholes.shape[2]])
        return out, lambda d_out: _call_kernel(
            lstm.run_backward, [d_out, *shared, *saved], [x, kernel, bias, peepholes]
        )

    return run_bilstm(x, *map(tf.convert_to_tensor, weights))


def crf_log_likelihood(
    inputs: tf.Tensor, tag_indices: tf.Tensor, sequence_lengths: tf.Tensor, transition_params: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """As `tfa.text.crf_log_likelihood`, for lengths of 1 or more."""

    @tf.custom_gradient
    def compute_likelihood(scores: tf.Tensor, transitions: tf.Tensor) -> Any:
        arguments = [scores, tag_indices, sequence_lengths, transitions]
        likelihood, d_scores, d_transitions = _call_kernel(
            crf.compute_log_likelihood, arguments, [sequence_lengths, scores, None]
        )

        def compute_gradients(d_likelihood: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            weight = d_likelihood[:, np.newaxis, np.newaxis]
            return weight * d_scores, tf.ensure_shape(tf.reduce_sum(weight * d_transitions, 0), transitions.shape)

        return likelihood, compute_gradients

    return compute_likelihood(inputs, tf.convert_to_tensor(transition_params)), transition_params
