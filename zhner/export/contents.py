"""What an export holds beside its weights, whatever its format."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from zhner import __version__
from zhner.kernels.decode import FORBIDDEN
from zhner.modeling.decoder import mask_illegal_transitions
from zhner.modeling.modelfile import TrainedModel


class DecodingRules(NamedTuple):
    """The constants of legal-only Viterbi over K tags and the boundary tag."""

    transitions: np.ndarray  # [K+1, K+1], from the row's tag to the column's.
    outside: np.ndarray  # [K+1]: the scores of a step outside the sentence, where only the boundary may stand.
    forbidden: np.ndarray  # []: the boundary's score inside the sentence.


def build_decoding_rules(model: TrainedModel) -> DecodingRules:
    into_boundary = np.where([*model.tagset.may_end, True], 0, FORBIDDEN)
    return DecodingRules(
        np.column_stack([mask_illegal_transitions(model), into_boundary]).astype(np.float32),
        np.array([FORBIDDEN] * len(model.tagset) + [0], np.float32),
        np.array(FORBIDDEN, np.float32),
    )


def build_description(model: TrainedModel) -> dict[str, Any]:
    """What a program needs to normalize text, to make the ids and to read the tags."""
    features = [
        {"name": feature.name, "columns": feature.columns, "vocabulary": feature.vocabulary}
        for feature in model.encoder.features
    ]
    return {
        "zhner": __version__,
        "tags": model.tagset.tags,
        "normalizer": model.normalizer.to_json(),
        "features": features,
    }
