"""Building the training job of a BERT-style encoder."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping, Sequence

from zhner.annotation.spans import Sentence
from zhner.config.merging import Config
from zhner.config.settings import DEFAULT_ENCODER, Settings
from zhner.modeling.bert.classifier import initialize_model
from zhner.modeling.bert.tokens import map_characters
from zhner.modeling.builder import build_untrained_model
from zhner.training.fingerprints import fingerprint_bytes
from zhner.training.job import Job, Splits
from zhner.training.resolution import resolve_settings
from zhner.vectors.pretrained import PretrainedModel

logger = logging.getLogger(__name__)

DEFAULT_LR = 1e-4
LARGE_CORPUS_CHARS = 300_000  # Above this, the default batch is larger.
MIN_DEFAULT_EPOCHS, MAX_DEFAULT_EPOCHS = 3, 20
DEFAULT_TRAINED_CHARS = 160_000  # The default max_epoch passes over about this many characters.


def resolve_bert_settings(config: Config, train_chars: int) -> Settings:
    """Characters are the only feature. `map_characters` folds their case where the encoder needs it."""
    max_epoch = min(MAX_DEFAULT_EPOCHS, max(MIN_DEFAULT_EPOCHS, math.ceil(DEFAULT_TRAINED_CHARS / max(1, train_chars))))
    return resolve_settings(
        {**config, "arch": "bert"},
        encoder=DEFAULT_ENCODER,
        lr=DEFAULT_LR,
        batch_size=32 if train_chars > LARGE_CORPUS_CHARS else 12,
        max_epoch=max_epoch,
        seg_dim=0,
        lower=False,
    )


def build_job(config: Config, splits: Splits) -> Job:
    sentences = [*splits.train, *splits.model_labelled]
    settings = resolve_bert_settings(config, sum(len(sentence.text) for sentence in sentences))
    pretrained = PretrainedModel(str(settings.encoder), "encoder")
    vocabulary = pretrained.read_vocabulary()
    char_tokens = map_characters(vocabulary)
    model, examples = build_untrained_model(settings, sentences, list(char_tokens))
    _warn_about_coverage(settings, char_tokens, examples)
    model = initialize_model(model, pretrained, vocabulary, char_tokens)
    encoder_names = sorted(name for name in model.weights if name.startswith("encoder."))
    fingerprint = fingerprint_bytes(model.weights[name].tobytes() for name in encoder_names)
    return Job(model, splits, examples, {"encoder": fingerprint})


def _warn_about_coverage(settings: Settings, char_tokens: Mapping[str, int], examples: Sequence[Sentence]) -> None:
    text = "".join(example.text for example in examples)
    coverage = sum(map(char_tokens.__contains__, text)) / max(1, len(text))
    if coverage < 0.9:
        logger.warning(
            f"--encoder={settings.encoder} has tokens for only {coverage:.0%} of the training text's characters. "
            "Use an encoder that was pre-trained on Chinese."
        )
