"""The CRF likelihood of the graph backend."""

from __future__ import annotations

import importlib.util
import warnings
from collections.abc import Callable

from zhner.graph import tf

Likelihood = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


def crf_log_likelihood(
    inputs: tf.Tensor, tag_indices: tf.Tensor, sequence_lengths: tf.Tensor, transition_params: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The forward algorithm, with the signature of `tfa.text.crf_log_likelihood`."""
    mask = tf.sequence_mask(sequence_lengths, tf.shape(inputs)[1], tf.float32)  # [B, T]
    path = tf.one_hot(tag_indices, tf.shape(inputs)[2]) * mask[:, :, None]  # [B, T, K]
    transition_counts = tf.matmul(path[:, :-1], path[:, 1:], transpose_a=True)  # [B, K, K]
    path_score = tf.reduce_sum(path * inputs, [1, 2]) + tf.reduce_sum(transition_counts * transition_params, [1, 2])

    def advance_alpha(alpha: tf.Tensor, step_inputs: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        scores, step_mask = step_inputs
        return tf.where(
            step_mask[:, None] > 0, tf.reduce_logsumexp(alpha[:, :, None] + transition_params, 1) + scores, alpha
        )

    alpha = tf.foldl(advance_alpha, (tf.transpose(inputs, [1, 0, 2])[1:], tf.transpose(mask)[1:]), inputs[:, 0])
    return path_score - tf.reduce_logsumexp(alpha, 1), transition_params


def select_reference_likelihood() -> Likelihood:
    """TensorFlow Addons' function wherever it is installed, and ours elsewhere."""
    if not importlib.util.find_spec("tensorflow_addons") or not tf.__version__.startswith("2.15."):
        return crf_log_likelihood
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It emits an end-of-life warning on import.
        import tensorflow_addons as tfa
    return tfa.text.crf_log_likelihood
