"""The names and shapes of the BiLSTM's tensors."""

from __future__ import annotations

from zhner.modeling.architectures import get_architecture
from zhner.modeling.modelfile import TrainedModel


def get_tensor_shapes(model: TrainedModel) -> dict[str, tuple[int, ...]]:
    """The first axis of the LSTM's tensors is the direction."""
    settings, features = model.settings, model.encoder.features
    units, tag_count = settings.lstm_dim, len(model.tagset)
    input_width = sum(feature.columns * settings.get_width(feature.name) for feature in features)
    return {
        **{f"{feature.name}_embedding": (feature.size, settings.get_width(feature.name)) for feature in features},
        "lstm_kernel": (2, input_width + units, 3 * units),
        "lstm_bias": (2, 3 * units),
        "lstm_peepholes": (2, 2, units),
        "hidden_kernel": (2 * units, units),
        "hidden_bias": (units,),
        "logits_kernel": (units, tag_count),
        "logits_bias": (tag_count,),
        **({"transitions": (tag_count + 1, tag_count + 1)} if get_architecture(settings.arch).has_transitions else {}),
    }
