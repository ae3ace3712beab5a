"""The defaults of a BiLSTM's recipe that depend on the corpus, and the learning-rate schedule."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from zhner.annotation.spans import Sentence
from zhner.config.settings import LEARNING_RATES, Settings
from zhner.training.job import Splits

REGULARIZERS = ("output_dropout", "feature_dropout", "weight_decay", "swap_rate")
MIN_STEPS, MAX_EPOCHS = 3000, 200  # Bounds on the default max_epoch of a small corpus.
LARGE_CORPUS_CHARS = 400_000, 800_000  # Dropout and min_epoch fall linearly over this range.
MIN_SWAP_CHARS = 300_000  # On a smaller corpus, swapped mentions lower the dev F1 of a model with pre-trained vectors.
REPEATED_SHARES = 0.15, 0.3  # Over this range the regularizers fall to 0, and dropout to REPEATED_TEXT_DROPOUT.
REPEATED_TEXT_DROPOUT = 0.25
STUDENT_SWAP_RATE, MIN_STUDENT_EPOCHS = 0.25, 12
# Labelled text is repeated up to this ratio to a teacher's text, or to replay text.
TEACHER_RATIO, REPLAY_RATIO, MAX_LABELLED_COPIES = 0.15, 0.5, 8


def count_chars(sentences: Sequence[Sentence]) -> int:
    return sum(len(sentence.text) for sentence in sentences)


def measure_repetition(splits: Splits) -> float:
    """The chance that a new text is also in train: the share of dev texts that are, or of train texts that repeat."""
    train_texts = {sentence.text for sentence in splits.train}
    dev_share = sum(sentence.text in train_texts for sentence in splits.dev) / len(splits.dev)
    return max(dev_share, 1 - len(train_texts) / len(splits.train))


def select_defaults(splits: Splits, char_count: int, optimizer: str, has_vectors: bool) -> dict[str, float]:
    """`char_count` is the size of an epoch.

    Regularization is weaker for a large corpus, which is harder to overfit, and where texts repeat, since memorizing
    them pays. It is off while a base model's types are kept: noise and a high learning rate both erode them.
    """
    lr = LEARNING_RATES[optimizer]
    if splits.kept_types:
        return dict.fromkeys((*REGULARIZERS, "unknown_rate"), 0.0) | {"dropout": 0.1, "lr": lr / 4}
    scale = float(np.interp(measure_repetition(splits), REPEATED_SHARES, (1, 0)))
    rates = {name: round(scale * getattr(Settings, name), 3) for name in REGULARIZERS}
    if has_vectors and char_count < MIN_SWAP_CHARS:
        rates["swap_rate"] = 0.0
    elif splits.model_labelled:
        rates["swap_rate"] = round(scale * STUDENT_SWAP_RATE, 3)
    dropout, min_epoch = (np.interp(char_count, LARGE_CORPUS_CHARS, ends) for ends in ((0.5, 0.3), (24, 20)))
    dropout = scale * dropout + (1 - scale) * REPEATED_TEXT_DROPOUT
    return rates | {"dropout": round(float(dropout), 2), "min_epoch": round(min_epoch), "lr": lr}


def count_labelled_copies(splits: Splits, model_labelled_chars: int) -> int:
    """How often an epoch repeats the labelled text, so that model-labelled text does not outweigh it."""
    ratio = REPLAY_RATIO if splits.kept_types else TEACHER_RATIO
    return min(max(round(ratio * model_labelled_chars / count_chars(splits.train)), 1), MAX_LABELLED_COPIES)


def select_max_epoch(settings: Settings, example_count: int, labelled_copies: int, is_student: bool) -> int:
    """Enough for `min_epoch` passes over the labelled text, for MIN_STEPS, and to learn a teacher's text."""
    step_count = math.ceil(example_count / settings.batch_size)
    return max(
        math.ceil(settings.min_epoch / labelled_copies),
        min(MAX_EPOCHS, math.ceil(MIN_STEPS / step_count)),
        min(MIN_STUDENT_EPOCHS, settings.min_epoch) if is_student else 1,
    )


def compute_linear_decay(progress: float, warm_up_share: float) -> float:
    """The share of the peak learning rate, as `progress` runs from 0 to 1."""
    return min(progress / warm_up_share, (1 - progress) / (1 - warm_up_share))
