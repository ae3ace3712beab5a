"""From gradients to updated weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from zhner.config.settings import Settings
from zhner.graph import tf, v1

_MAX_DENSE_ROWS = 512  # Updating all of a smaller table is cheaper than finding the rows in use.


class LazyAdam(v1.train.AdamOptimizer):
    """Adam that does not update the rows of a table that the batch did not use."""

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor) -> tf.Operation:
        beta1_power, beta2_power = self._get_beta_accumulators()
        rate = self._lr_t * tf.sqrt(1 - beta2_power) / (1 - beta1_power)
        means, squares = self.get_slot(var, "m"), self.get_slot(var, "v")
        mean = self._beta1 * tf.gather(means, indices) + (1 - self._beta1) * grad
        square = self._beta2 * tf.gather(squares, indices) + (1 - self._beta2) * tf.square(grad)
        delta = rate * mean * tf.math.rsqrt(square + self._epsilon**2)
        return tf.group(
            tf.raw_ops.ResourceScatterUpdate(resource=means.handle, indices=indices, updates=mean),
            tf.raw_ops.ResourceScatterUpdate(resource=squares.handle, indices=indices, updates=square),
            tf.raw_ops.ResourceScatterSub(resource=var.handle, indices=indices, updates=delta),
        )

    def _resource_apply_sparse_duplicate_indices(
        self, grad: tf.Tensor, handle: tf.Variable, indices: tf.Tensor
    ) -> tf.Operation:
        return self._resource_apply_sparse(grad, handle, indices)  # `_sum_gradients` has already merged them.


_OPTIMIZERS = {"adam": LazyAdam, "sgd": v1.train.GradientDescentOptimizer, "adagrad": v1.train.AdagradOptimizer}


def _sum_gradients(
    parts: Sequence[tf.Tensor | tf.IndexedSlices], variable: tf.Variable, settings: Settings
) -> tf.Tensor:
    """The sum of the shards' gradients, clipped by value. That of a large table stays a set of distinct rows."""
    if not (settings.lazy_updates and isinstance(parts[0], tf.IndexedSlices) and variable.shape[0] > _MAX_DENSE_ROWS):
        return tf.clip_by_value(tf.add_n([tf.convert_to_tensor(part) for part in parts]), -settings.clip, settings.clip)
    rows, row_indexes = tf.unique(tf.concat([part.indices for part in parts], 0))
    sums = tf.math.unsorted_segment_sum(tf.concat([part.values for part in parts], 0), row_indexes, tf.size(rows))
    return tf.IndexedSlices(tf.clip_by_value(sums, -settings.clip, settings.clip), rows)


def build_train_op(
    losses: Sequence[tf.Tensor], weights: Mapping[str, tf.Variable], settings: Settings, lr: tf.Tensor
) -> tf.Operation:
    """One optimizer step on the sum of `losses`, of which each shard of the batch has one."""
    variables = list(weights.values())
    shards = [v1.gradients(loss, variables, colocate_gradients_with_ops=True) for loss in losses]
    totals = {}
    for name, variable, *parts in zip(weights, variables, *shards, strict=True):
        with tf.device(variable.device):
            totals[name] = _sum_gradients(parts, variable, settings), variable
    optimizer = _OPTIMIZERS[settings.optimizer]
    # No weight changes until every gradient is known: a shard may still be reading it.
    with tf.control_dependencies([getattr(part, "values", part) for shard in shards for part in shard]):
        pretrained = [totals.pop("char_embedding")] if settings.emb_file else []
        groups = ((lr, list(totals.values())), (lr * settings.vector_lr, pretrained))
        return tf.group([optimizer(rate).apply_gradients(pairs) for rate, pairs in groups if pairs])
