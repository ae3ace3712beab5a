"""A trained template CRF, laid out for the tagging kernel."""

from __future__ import annotations

import numpy as np

from zhner.modeling.modelfile import TrainedModel
from zhner.modeling.template.kernels import SLOT, add_scores, compile_template, fill_table
from zhner.modeling.template.syntax import parse_template
from zhner.segment import Text


def _has_valid_tensors(model: TrainedModel) -> bool:
    """The kernels check no bounds. With A features, W weights and K tags, the arrays are:

    feature_keys `[A]`, ascending; feature_sizes `[A]`, how many weights each has; feature_weights `[W]`, those
    weights in the same order; feature_tags `[W]`, the tag that each one scores; tag_bias `[K]`; transitions.
    """
    weights, tag_count = model.weights, len(model.tagset)
    keys, sizes, targets = (weights.get(f"feature_{name}", np.zeros(0)) for name in ("keys", "sizes", "tags"))
    expected = {
        "feature_keys": (np.uint64, (keys.size,)),
        "feature_sizes": (np.uint16, (keys.size,)),
        "feature_tags": (np.uint16, (targets.size,)),
        "feature_weights": (np.float32, (targets.size,)),
        "tag_bias": (np.float32, (tag_count,)),
        "transitions": (np.float32, (tag_count + 1, tag_count + 1)),
    }
    return bool(
        {name: (array.dtype, array.shape) for name, array in weights.items()} == expected
        and list(model.encoder.vocabularies) == ["char", "seg"]
        and sizes.sum(dtype=np.int64) == targets.size
        and (keys[:-1] < keys[1:]).all()
        and (targets < tag_count).all()
    )


class TemplateNetwork:
    """A hash table from each feature to the few tags that it has weights for."""

    def __init__(self, model: TrainedModel, threads: int = 1, device: str = "auto") -> None:
        if not _has_valid_tensors(model):
            raise ValueError("the template CRF's tensors are inconsistent")
        weights = {name: np.array(array) for name, array in model.weights.items()}  # Aligned and writable.
        table = np.zeros(2 << len(weights["feature_keys"]).bit_length(), SLOT)
        fill_table(table, weights["feature_keys"], weights["feature_sizes"])
        lines = compile_template(parse_template(model.network_config, "the model's template"))
        self._encoder, self._bias = model.encoder, weights["tag_bias"]
        self._arrays = (*lines, table, weights["feature_tags"], weights["feature_weights"])

    def score_characters(self, text: Text) -> np.ndarray:
        """`[N, K]`: each tag's score at each character. Separator rows are undefined."""
        scores = np.full((len(text.codes), len(self._bias)), self._bias)
        add_scores(scores, self._encoder.encode(text), text.lengths, *self._arrays)
        return scores
