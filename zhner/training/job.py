"""The input of a training run, and the result of each epoch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zhner.annotation.spans import Sentence
from zhner.modeling.modelfile import TrainedModel


class Splits(NamedTuple):
    """Whole sentences with their unchanged text. `test` may be empty."""

    train: list[Sentence]
    dev: list[Sentence]
    test: list[Sentence]
    model_labelled: Sequence[Sentence] = ()  # Further training sentences, labelled by a teacher.
    unlabelled: Sequence[str] = ()  # Text for a teacher to label.
    kept_types: frozenset[str] = frozenset()  # Types of a base model that train lacks. They are not scored as errors.
    base_text_hashes: frozenset[bytes] = frozenset()  # The texts that a base model has trained on.

    def list_train_types(self) -> set[str]:
        return {span.type for sentence in self.train for span in sentence.spans}


class Job(NamedTuple):
    """`model` holds the resolved settings and the initial weights. `examples` are what the network trains on.

    `fingerprints` describes the content of each input besides the splits, so that resuming detects a change.
    """

    model: TrainedModel
    splits: Splits
    examples: Sequence[Sentence]
    fingerprints: Mapping[str, str | None]
    dev_targets: Sequence[Sentence] = ()  # Dev as the loss sees it, if that differs: labelled with the kept types too.


class Epoch(NamedTuple):
    """Field names are keys in training.json. Losses are means over sentences, and F1 is in percent."""

    number: int
    seconds: float  # Scoring included.
    dev_f1: float
    test_f1: float | None
    running_loss: float | None = None  # Over the epoch's batches, with dropout.
    train_loss: float | None = None  # Of a fixed sample no larger than dev, without dropout.
    dev_loss: float | None = None
    was_saved: bool = False  # Whether its weights replaced the model file.


def find_best_epoch(history: Sequence[Epoch]) -> Epoch:
    """The epoch that the model file holds. Format 1 lacks `was_saved`, and kept the first with the highest dev F1."""
    saved_epochs = [epoch for epoch in history if epoch.was_saved]
    return saved_epochs[-1] if saved_epochs else max(history, key=lambda epoch: epoch.dev_f1)
