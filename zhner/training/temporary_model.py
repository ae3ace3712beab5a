"""Training a model that is used once and not kept."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence

from zhner.annotation.spans import Sentence
from zhner.config.merging import Config
from zhner.config.options import Options
from zhner.modeling.modelfile import TrainedModel, read_model
from zhner.training.job import Splits
from zhner.training.resolution import resolve_config
from zhner.training.training import train_model

_DEV_SENTENCE_COUNT = 100


def train_temporary_model(config: Config, sentences: Sequence[Sentence], threads: int | None) -> TrainedModel:
    """No sentence is held out: dev is a sample of the training set, so a late epoch is kept."""
    dev = [sentence for sentence in sentences if sentence.spans][:_DEV_SENTENCE_COUNT]
    with tempfile.TemporaryDirectory(prefix="zhner-") as directory:
        options = Options(ckpt_path=directory, threads=threads)
        result = train_model(resolve_config(config, options), options, Splits(list(sentences), dev, []))
        return read_model(result.run.paths.model)
