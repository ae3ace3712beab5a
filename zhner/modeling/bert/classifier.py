"""The PyTorch module, and its conversion from a pre-trained encoder and from a model file.

Dimensions: B sequences, T characters, K tags.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.initialization import no_init_weights

from zhner.modeling.bert.tokens import SPECIAL_TOKENS
from zhner.modeling.modelfile import TrainedModel
from zhner.util.errors import ZhnerError
from zhner.vectors.pretrained import PretrainedModel

MODEL_TYPES = ("bert", "albert", "distilbert", "electra", "ernie", "roberta", "xlm-roberta")
MAX_LAYER_COUNT = 96
_LAYER_COUNT_KEYS = ("num_hidden_layers", "n_layers", "num_hidden_groups", "inner_group_num")
_STRING_KEYS = ("model_type", "hidden_act", "activation", "position_embedding_type")
_IGNORED_KEYS = re.compile(r"_.*|output_.*|return_dict|num_labels|torchscript|gradient_checkpointing|use_kernels")
_LEGACY_SUFFIXES = {"gamma": "weight", "beta": "bias"}
# Without cuDNN's backend, which compiles a plan for each new sequence length.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
HEAD_DROPOUT = 0.1


def filter_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the keys that describe the network. Others, such as `auto_map` or an attention kernel, can name code."""
    if config.get("model_type") not in MODEL_TYPES:
        raise ValueError(f"model_type is {config.get('model_type')!r}; expected one of {', '.join(MODEL_TYPES)}")
    for key in _LAYER_COUNT_KEYS:
        if isinstance(config.get(key), int) and not 0 < config[key] <= MAX_LAYER_COUNT:
            raise ValueError(f"{key}={config[key]}; expected 1 to {MAX_LAYER_COUNT}")
    return {
        key: value
        for key, value in config.items()
        if not _IGNORED_KEYS.fullmatch(key) and isinstance(value, str if key in _STRING_KEYS else int | float)
    }


class TokenClassifier(torch.nn.Module):
    """An encoder and a linear layer. The weights are uninitialized until `assign_weights`.

    `token_ids` holds the token of each id of the `char` feature, then the start token and the end token.
    """

    token_ids: torch.Tensor

    def __init__(self, config: Mapping[str, Any], char_count: int, tag_count: int) -> None:
        super().__init__()
        values = filter_config(config)
        try:
            self.config = transformers.AutoConfig.for_model(**values)
            with no_init_weights():
                self.encoder = transformers.AutoModel.from_config(self.config, trust_remote_code=False)
        except Exception as error:  # The validators of transformers raise many types.
            raise ValueError(f"the encoder's configuration is invalid ({' '.join(str(error).split())})") from None
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        self.head = torch.nn.Linear(self.config.hidden_size, tag_count)
        self.register_buffer("token_ids", torch.zeros(char_count + 2, dtype=torch.int64))
        self.padding_id = self.config.pad_token_id or 0
        first_position = self.padding_id + 1 if "roberta" in values["model_type"] else 0
        self.max_length = self.config.max_position_embeddings - first_position - 2
        if self.max_length < 1:
            raise ValueError(f"max_position_embeddings={self.config.max_position_embeddings} is too small")

    def assign_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        """Share the memory of `weights`. Raises ValueError if a tensor is missing or has another shape or type."""
        expected = {name: (tuple(tensor.shape), tensor.numpy().dtype) for name, tensor in self.state_dict().items()}
        actual = {name: (array.shape, array.dtype) for name, array in weights.items()}
        for name in sorted(expected.keys() | actual.keys()):
            if actual.get(name) != expected.get(name):
                raise ValueError(f"tensor {name} is {actual.get(name, 'missing')}; expected {expected.get(name)}")
        if not 0 <= weights["token_ids"].min() <= weights["token_ids"].max() < self.config.vocab_size:
            raise ValueError(f"token ids must be below vocab_size={self.config.vocab_size}")
        tensors = {
            name: torch.from_numpy(np.require(array, requirements=["C", "A", "W"])) for name, array in weights.items()
        }
        self.load_state_dict(tensors, assign=True)

    def forward(self, sequences: Sequence[np.ndarray]) -> torch.Tensor:
        """Scores `[B, T, K]` for sequences of `char` ids. T is the longest length; padding rows are undefined."""
        lengths = np.array([len(sequence) for sequence in sequences])
        char_ids = np.full((len(sequences), lengths.max() + 2), -1)  # The end token follows each sequence.
        char_ids[:, 0] = -2
        for row, sequence in zip(char_ids, sequences, strict=True):
            row[1 : len(sequence) + 1] = sequence
        tokens, mask = self.token_ids[torch.from_numpy(char_ids).to(self.token_ids.device)], None
        if lengths.min() < lengths.max():
            mask = torch.from_numpy(np.arange(char_ids.shape[1]) < lengths[:, None] + 2).to(tokens.device)
            tokens = tokens.where(mask, self.padding_id)
        with sdpa_kernel(_ATTENTION_BACKENDS):
            hidden = self.encoder(input_ids=tokens, attention_mask=mask)[0][:, 1:-1]  # [B, T, hidden_size]
        return self.head(torch.nn.functional.dropout(hidden, HEAD_DROPOUT, self.training))


def load_classifier(model: TrainedModel) -> TokenClassifier:
    """In evaluation mode, sharing the memory of `model.weights`."""
    config = orjson.loads(model.network_config)
    if not isinstance(config, dict) or list(model.encoder.vocabularies) != ["char"]:
        raise ValueError("arch=bert needs an encoder configuration and the char feature alone")
    classifier = TokenClassifier(config, model.encoder.features[0].size, len(model.tagset))
    classifier.assign_weights(model.weights)
    return classifier.eval()


def initialize_model(
    model: TrainedModel, pretrained: PretrainedModel, vocabulary: Mapping[str, int], char_tokens: Mapping[str, int]
) -> TrainedModel:
    """`model` with the configuration and the weights of `pretrained`, and a new linear layer."""
    try:
        config = filter_config(pretrained.read_config())
        special = {role: _find_special_token(vocabulary, names) for role, names in SPECIAL_TOKENS.items()}
        chars = model.encoder.vocabularies["char"]["chars"]
        token_ids = [char_tokens.get(char, special["unknown"]) for char in chars]
        classifier = TokenClassifier(config, len(chars) + 1, len(model.tagset))
        prefix, expected_names = classifier.encoder.base_model_prefix, classifier.state_dict().keys()
        tensors = pretrained.read_tensors(lambda name: _convert_name(name, prefix) in expected_names)
        weights = {_convert_name(name, prefix): tensor for name, tensor in tensors.items()}
        rng = np.random.default_rng(model.settings.seed)
        weights["head.weight"] = rng.normal(0, 0.02, tuple(classifier.head.weight.shape)).astype(np.float32)
        weights["head.bias"] = np.zeros(len(model.tagset), np.float32)
        weights["token_ids"] = np.array([special["unknown"], *token_ids, special["start"], special["end"]], np.int64)
        classifier.assign_weights(weights)
    except ValueError as error:
        raise ZhnerError(f"--encoder={pretrained.source}: {error}. Use a complete BERT-style model.") from None
    return dataclasses.replace(model, weights=weights, network_config=orjson.dumps(config).decode())


def _find_special_token(vocabulary: Mapping[str, int], names: Sequence[str]) -> int:
    for name in names:
        if name in vocabulary:
            return vocabulary[name]
    raise ValueError(f"the vocabulary has no {' or '.join(names)} token")


def _convert_name(name: str, prefix: str) -> str:
    """A tensor's name in a pre-trained model to its name in `TokenClassifier`."""
    module, _, suffix = name.removeprefix(f"{prefix}.").rpartition(".")
    return f"encoder.{module}.{_LEGACY_SUFFIXES.get(suffix, suffix)}"
