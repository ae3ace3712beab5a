"""What a teacher will download, and how long it will take on this machine. Nothing here downloads."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from zhner.config.merging import Config
from zhner.config.options import Options
from zhner.modeling.bert.classifier import TokenClassifier
from zhner.modeling.bert.network import prepare_for_tagging, select_device
from zhner.training.bert_job import resolve_bert_settings
from zhner.training.bert_trainer import Example, Trainer
from zhner.util import hub
from zhner.util.errors import ZhnerError
from zhner.util.parallel import count_cores
from zhner.vectors.pretrained import CONFIG_FILE, WEIGHT_FILES, PretrainedModel

_SENTENCE_LENGTH = 46
_TIMED_LAYER_COUNT = 3  # Of which one is frozen, as a third of a whole encoder is.
_PADDING_FACTOR = 1.1  # Training batches are padded, and the timed batch is not.
_SCORED_SHARE = 0.5  # The assumed size of dev and test, as a share of train. Each epoch tags them.


def describe_download(config: Config) -> str:
    """One sentence. For an encoder that is not in the cache, it asks the hub for the size."""
    source = str(resolve_bert_settings(config, 0).encoder)
    if PretrainedModel(source, "encoder").find_local_file(WEIGHT_FILES):
        return f"The encoder {source} is on this machine, so nothing is downloaded."
    try:
        filename, size = hub.find_remote_file(source, WEIGHT_FILES) or ("", 0)
    except hub.DownloadError:  # The download itself reports the error, with its remedies.
        filename, size = "", 0
    size_text = f"{size / 1e6:,.0f} MB" if size and not filename.endswith(".json") else "size unknown"
    return f"The encoder {source} ({size_text}) will be downloaded once, to the Hugging Face cache."


def _build_reduced_classifier(encoder_config: dict[str, Any]) -> TokenClassifier:
    """A few layers of the encoder's width, with random weights."""
    layer_counts = {"num_hidden_layers": _TIMED_LAYER_COUNT, "n_layers": _TIMED_LAYER_COUNT}  # DistilBERT's key.
    classifier = TokenClassifier(encoder_config | layer_counts, 1, 1)
    generator = torch.Generator().manual_seed(0)
    for parameter in classifier.parameters():
        parameter.data.uniform_(-0.05, 0.05, generator=generator)
    return classifier


def _measure_seconds(function: Callable[[], object]) -> float:
    """The duration of the second call, since the first one allocates and compiles."""
    function()
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def estimate_teacher_seconds(
    config: Config, options: Options, train_chars: int, label_chars: int
) -> tuple[float, float]:
    """The seconds to fine-tune on `train_chars` characters, and to label `label_chars`.

    An encoder whose configuration is not on this machine is assumed to have the size of BERT-base.
    """
    settings = resolve_bert_settings(config, train_chars)
    pretrained = PretrainedModel(str(settings.encoder), "encoder")
    encoder_config = pretrained.read_config() if pretrained.find_local_file([CONFIG_FILE]) else {"model_type": "bert"}
    torch.set_num_threads(options.threads or count_cores())
    try:
        classifier = _build_reduced_classifier(encoder_config)
    except ValueError as error:
        raise ZhnerError(f"--encoder={pretrained.source}: {error}. Use a complete BERT-style model.") from None
    layer_count = int(encoder_config.get("num_hidden_layers", encoder_config.get("n_layers", 12)))
    ids = np.zeros(min(_SENTENCE_LENGTH, classifier.max_length), np.int64)
    batch = [Example(ids, ids)] * min(settings.batch_size, 32)
    scale = layer_count / _TIMED_LAYER_COUNT / (len(batch) * len(ids))  # From a timed batch to one character.

    device = select_device(options.device)
    trainer = Trainer(classifier, device)
    training_cost = scale * _PADDING_FACTOR * _measure_seconds(lambda: trainer.train_batch(batch, 0.0, 1.0))
    classifier = prepare_for_tagging(classifier.to(device), device)
    with torch.inference_mode():
        tagging_cost = scale * _measure_seconds(lambda: classifier([ids] * len(batch)).cpu())
    epoch_seconds = train_chars * (training_cost + _SCORED_SHARE * tagging_cost)
    return settings.max_epoch * epoch_seconds, label_chars * tagging_cost
