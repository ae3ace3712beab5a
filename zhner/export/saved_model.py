"""The network as a SavedModel of TensorFlow ops alone.

The weights are constants in the graph: TensorFlow reads a checkpoint's path as a glob, so it could not
restore variables from a directory with brackets in its name.
"""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson

from zhner.export.contents import DecodingRules, build_decoding_rules, build_description
from zhner.export.staging import install_files
from zhner.graph import tf, v1
from zhner.modeling.modelfile import TrainedModel

GRAPH = "saved_model.pb"
DESCRIPTION = "assets.extra/zhner.json"


def _import_logits(model: TrainedModel, network: Callable[..., Any], ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """The part of the training graph that leads to the logits, reading these inputs in place of its own."""
    with tf.Graph().as_default() as graph:
        training_graph = network(
            model, {name: tf.constant(array, name=name) for name, array in model.weights.items()}, "graph"
        )
    subgraph = v1.graph_util.extract_sub_graph(graph.as_graph_def(), [training_graph.logits.op.name])
    inputs = {training_graph.ids.name: ids, training_graph.lengths.name: lengths}
    return tf.graph_util.import_graph_def(subgraph, inputs, [training_graph.logits.name], name="network")[0]


def _build_viterbi(logits: tf.Tensor, mask: tf.Tensor, rules: DecodingRules) -> tf.Tensor:
    """The best legal path `[B, S]` for logits `[B, S, K]`. `mask` is false for every sentence at the last step."""
    inside = tf.pad(logits, [[0, 0], [0, 0], [0, 1]], constant_values=rules.forbidden)
    scores = tf.transpose(tf.where(mask[:, :, None], inside, rules.outside), [1, 0, 2])  # [S, B, K+1]

    def step_forward(previous: tf.Tensor, current: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(previous[:, :, None] + rules.transitions, 1) + current

    def step_backward(following: tf.Tensor, best: tf.Tensor) -> tf.Tensor:
        return tf.argmax(best + tf.gather(rules.transitions.T, following), 1, tf.int32)

    best = tf.scan(step_forward, scores, tf.broadcast_to(rules.outside, tf.shape(scores)[1:]))
    boundary = tf.fill([tf.shape(logits)[0]], len(rules.outside) - 1)
    return tf.transpose(tf.scan(step_backward, best, boundary, reverse=True))


def _build_graph(model: TrainedModel, network: Callable[..., Any]) -> bytes:
    with tf.Graph().as_default(), v1.Session() as session, tempfile.TemporaryDirectory() as directory:
        ids = v1.placeholder(tf.int32, [None, None, model.encoder.columns], "ids")
        lengths = v1.placeholder(tf.int32, [None], "lengths")
        mask = tf.sequence_mask(lengths, tf.shape(ids)[1] + 1)  # [B, S], where S = T + 1
        clean_ids = tf.where(mask[:, :, None], tf.pad(ids, [[0, 0], [0, 1], [0, 0]]), 0)
        path = _build_viterbi(_import_logits(model, network, clean_ids, lengths), mask, build_decoding_rules(model))
        tags = tf.identity(tf.where(mask, path, 0)[:, :-1], "tags")

        signature = v1.saved_model.predict_signature_def({"ids": ids, "lengths": lengths}, {"tags": tags})
        builder = v1.saved_model.Builder(directory)
        builder.add_meta_graph_and_variables(
            session, [tf.saved_model.SERVING], {"serving_default": signature}, strip_default_attrs=True
        )
        builder.save()
        return Path(directory, GRAPH).read_bytes()


def _compute_digest(graph: bytes) -> str:
    return hashlib.sha256(graph).hexdigest()


def is_replaceable(path: Path) -> bool:
    """Whether `path`, which exists, is an empty directory, or an earlier export whose graph nobody has replaced."""
    if not (path / DESCRIPTION).is_file():
        return path.is_dir() and not any(path.iterdir())
    try:
        digest = orjson.loads((path / DESCRIPTION).read_bytes())["sha256"]
    except (ValueError, LookupError, TypeError):
        return False
    return not (path / GRAPH).exists() or digest == _compute_digest((path / GRAPH).read_bytes())


def write_model(model: TrainedModel, path: Path, network: Callable[..., Any]) -> None:
    """`network` is model.py's `Model`."""
    graph = _build_graph(model, network)
    install_files(
        path, {DESCRIPTION: orjson.dumps(build_description(model) | {"sha256": _compute_digest(graph)}), GRAPH: graph}
    )
