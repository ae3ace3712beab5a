"""The BiLSTM-CRF as a tf.compat.v1 graph, top to bottom.

B sentences, T characters, F id columns, D joined embedding width, H `lstm_dim`, K tags.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from zhner.graph import fused, tf, v1
from zhner.graph.crf import select_reference_likelihood
from zhner.modeling.modelfile import TrainedModel

IMPOSSIBLE_SCORE = -10000.0
ILLEGAL_PENALTY = -30.0  # Added to illegal transitions in the loss: prohibitive, yet safe to exponentiate.


class CifgCell:
    """An LSTM cell whose input gate is one minus its forget gate, with diagonal peepholes. The state is (c, h)."""

    def __init__(self, kernel: tf.Tensor, bias: tf.Tensor, peepholes: tf.Tensor) -> None:
        self.kernel, self.bias = kernel, bias  # [D+H, 3H], [3H]
        self.forget_peephole, self.output_peephole = tf.unstack(peepholes)  # [H] each
        self.output_size = peepholes.shape[1]
        self.state_size = (self.output_size, self.output_size)

    def zero_state(self, batch_size: tf.Tensor, dtype: tf.DType) -> tuple[tf.Tensor, ...]:
        return tuple(tf.zeros([batch_size, size], dtype) for size in self.state_size)

    def __call__(self, x: tf.Tensor, state: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tuple[tf.Tensor, ...]]:
        c, h = state
        j, f, o = tf.split(tf.concat([x, h], 1) @ self.kernel + self.bias, 3, axis=1)
        f = tf.sigmoid(f + 1.0 + self.forget_peephole * c)
        c = f * c + (1.0 - f) * tf.tanh(j)
        h = tf.sigmoid(o + self.output_peephole * c) * tf.tanh(c)
        return h, (c, h)


class Model:
    """One pass of the network over a batch. Several may share the same `weights`.

    `spec` gives the settings, features and tags. `dropout_seed` has shape `[2]`; None disables dropout.
    """

    def __init__(
        self, spec: TrainedModel, weights: Mapping[str, tf.Tensor], backend: str, dropout_seed: tf.Tensor | None = None
    ) -> None:
        self.spec, self.settings, self.weights = spec, spec.settings, weights
        self.backend, self.dropout_seed = backend, dropout_seed
        self.ids = v1.placeholder(tf.int32, [None, None, spec.encoder.columns], "ids")  # [B, T, F]
        self.lengths = v1.placeholder(tf.int32, [None], "lengths")  # [B]
        self.targets = v1.placeholder(tf.int32, [None, None], "targets")  # [B, T]
        build_loss_layer = self.build_crf_loss_layer if "transitions" in weights else self.build_softmax_loss_layer

        embedded = self.build_embedding_layer(self.ids)
        states = self.build_bilstm_layer(embedded)  # With dropout on its input and output.
        self.logits = self.build_projection_layer(states)
        self.losses = build_loss_layer(self.logits)  # [B]; the loss is their mean

    def build_embedding_layer(self, ids: tf.Tensor) -> tf.Tensor:
        """`[B, T, F]` to `[B, T, D]`."""
        features, parts = self.spec.encoder.features, []
        with tf.device("/cpu:0"):
            split_ids = tf.split(ids, [feature.columns for feature in features], 2)
            for feature, feature_ids in zip(features, split_ids, strict=True):
                rows = tf.gather(self.weights[f"{feature.name}_embedding"], feature_ids)  # [B, T, columns, width]
                parts.append(_reshape_like(rows, ids, feature.columns * rows.shape[3]))
        return tf.concat(parts, 2)

    def apply_dropout(self, x: tf.Tensor, rate: float, stream: int) -> tf.Tensor:
        """Zero each element with probability `rate`, and scale up the rest."""
        if self.dropout_seed is None or not rate:
            return x
        return tf.nn.experimental.stateless_dropout(x, rate, self.dropout_seed + [0, stream])

    def build_bilstm_layer(self, x: tf.Tensor) -> tf.Tensor:
        """`[B, T, D]` to `[B, T, 2H]`, with dropout on both. Each direction reads only the sentence's own length."""
        weights = [self.weights[f"lstm_{name}"] for name in ("kernel", "bias", "peepholes")]
        rates = (0, 0) if self.dropout_seed is None else (self.settings.dropout, self.settings.output_dropout)
        if self.backend == "fused":  # The kernel applies the dropout too: as separate ops it costs a tenth of a step.
            seed = [0, 0] if self.dropout_seed is None else self.dropout_seed
            return fused.build_bilstm(x, self.lengths, weights, rates, seed)
        forward, backward = map(CifgCell, *map(tf.unstack, weights))
        dropped = self.apply_dropout(x, rates[0], 0)
        outputs, _ = v1.nn.bidirectional_dynamic_rnn(forward, backward, dropped, self.lengths, dtype=tf.float32)
        return self.apply_dropout(tf.concat(outputs, 2), rates[1], 1)

    def build_projection_layer(self, states: tf.Tensor) -> tf.Tensor:
        """`[B, T, 2H]` to `[B, T, K]`."""
        w = self.weights
        x = tf.reshape(states, [-1, states.shape[2]])  # [B*T, 2H]
        hidden = tf.tanh(tf.nn.bias_add(x @ w["hidden_kernel"], w["hidden_bias"]))  # [B*T, H]
        logits = tf.nn.bias_add(hidden @ w["logits_kernel"], w["logits_bias"])  # [B*T, K]
        return _reshape_like(logits, states, len(self.spec.tagset))

    def build_crf_loss_layer(self, logits: tf.Tensor) -> tf.Tensor:
        """Each sentence's negative log-likelihood. transitions[i, j] scores tag j after tag i; tag K is the start."""
        start_tag = len(self.spec.tagset)
        first_step = tf.tile([[[IMPOSSIBLE_SCORE] * start_tag + [0.0]]], [tf.shape(logits)[0], 1, 1])  # [B, 1, K+1]
        real_steps = tf.pad(logits, [[0, 0], [0, 0], [0, 1]], constant_values=IMPOSSIBLE_SCORE)  # [B, T, K+1]
        scores = tf.concat([first_step, real_steps], 1)
        targets = tf.pad(self.targets, [[0, 0], [1, 0]], constant_values=start_tag)
        transitions = tf.convert_to_tensor(self.weights["transitions"])
        if self.settings.mask_transitions:
            transitions += np.pad(np.where(self.spec.tagset.legal, 0, ILLEGAL_PENALTY), [(0, 0), (0, 1)])
        likelihood = fused.crf_log_likelihood if self.backend == "fused" else select_reference_likelihood()
        return -likelihood(scores, targets, self.lengths + 1, transitions)[0]

    def build_softmax_loss_layer(self, logits: tf.Tensor) -> tf.Tensor:
        """Each sentence's cross-entropy, summed over its characters."""
        entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(self.targets, logits)  # [B, T]
        return tf.reduce_sum(entropy * tf.sequence_mask(self.lengths, tf.shape(logits)[1], tf.float32), 1)


def _reshape_like(x: tf.Tensor, reference: tf.Tensor, width: int) -> tf.Tensor:
    """Reshape to the B and T of `reference`, and `width`."""
    shape = tf.shape(reference)
    return tf.reshape(x, [shape[0], shape[1], width])
