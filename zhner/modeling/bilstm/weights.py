"""The BiLSTM's weights before training."""

from __future__ import annotations

import numpy as np

from zhner.modeling.bilstm.shapes import get_tensor_shapes
from zhner.modeling.builder import normalize_characters
from zhner.modeling.modelfile import TrainedModel
from zhner.text.features import Chars, fold_character
from zhner.vectors import Vectors

VECTOR_SCALE = 0.3  # The standard deviation that pre-trained vectors are scaled to.


def initialize_weights(
    model: TrainedModel, vectors: Vectors | None, parent: TrainedModel | None
) -> dict[str, np.ndarray]:
    """Glorot-uniform weights and zero biases, overwritten by `vectors` and then by the weights of `parent`."""
    rng = np.random.default_rng(model.settings.seed)
    weights = {}
    for name, shape in get_tensor_shapes(model).items():
        fan_sum = 2 * shape[-1] if name == "lstm_peepholes" else sum(shape[-2:])
        limit = 0 if name.endswith("bias") else np.sqrt(6 / fan_sum)
        weights[name] = rng.uniform(-limit, limit, shape).astype(np.float32)
    if vectors and vectors.chars:
        rows = _map_ids_to_vector_rows(model, vectors)
        table = vectors.table[list(rows.values())]
        weights["char_embedding"][list(rows)] = table * (VECTOR_SCALE / (table.std() or 1))
    if parent:
        _copy_parent_weights(weights, model, parent)
    return weights


def _map_ids_to_vector_rows(model: TrainedModel, vectors: Vectors) -> dict[int, int]:
    """A character's own vector takes precedence over that of a character that folds to it."""
    chars = model.encoder.features[0]
    assert isinstance(chars, Chars)
    normalized = normalize_characters(model, vectors.chars)
    folded = {chars.ids[fold_character(char, model.settings)]: row for row, char in enumerate(normalized)}
    return folded | {chars.ids[char]: row for row, char in enumerate(vectors.chars) if char in chars.ids}


def _copy_parent_weights(weights: dict[str, np.ndarray], model: TrainedModel, parent: TrainedModel) -> None:
    """Vocabularies grow at their ends. Tags are matched by name, and the start tag stays last."""
    shared_tags = [tag for tag in parent.tagset.tags if tag in model.tagset.ids]
    source_tags, target_tags = ([each.tagset.ids[tag] for tag in shared_tags] for each in (parent, model))
    for name, source in parent.weights.items():
        target = weights[name]
        if name == "transitions":
            source_ids, target_ids = [*source_tags, -1], [*target_tags, -1]
            target[np.ix_(target_ids, target_ids)] = source[np.ix_(source_ids, source_ids)]
        elif name.startswith("logits"):
            target[..., target_tags] = source[..., source_tags]
        elif name == "lstm_kernel":  # A new lexicon's inputs follow the others, and start without effect.
            units = model.settings.lstm_dim
            target[:, :-units] = 0
            target[:, : source.shape[1] - units], target[:, -units:] = source[:, :-units], source[:, -units:]
        else:
            target[: len(source)] = source
