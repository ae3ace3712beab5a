"""Which epoch's weights are kept, and when a run stops early."""

from __future__ import annotations

import math
from collections.abc import Sequence

from zhner.annotation.spans import Sentence
from zhner.training.job import Epoch, find_best_epoch

MIN_DEV_ENTITIES = 50  # With fewer, one entity moves dev F1 by more than epochs differ.
LEARNING_F1 = 10.0  # Below this dev F1, a model has not begun to learn.
WARM_UP_SHARE = 0.03  # The share of a run over which the learning rate rises.


def count_entities(sentences: Sequence[Sentence]) -> int:
    return sum(len(sentence.spans) for sentence in sentences)


def _rank_epoch(epoch: Epoch) -> tuple[float, float]:
    return epoch.dev_f1, -math.inf if epoch.dev_loss is None else -epoch.dev_loss


def is_new_best(epoch: Epoch, history: Sequence[Epoch]) -> bool:
    """Whether `epoch` has a higher dev F1 than the saved one, or the same with a lower dev loss."""
    return not history or _rank_epoch(epoch) > _rank_epoch(find_best_epoch(history))


def count_stalled_epochs(history: Sequence[Epoch], max_epoch: int) -> int:
    """The epochs since dev F1 or dev loss last improved. Warm-up and the epochs before LEARNING_F1 do not count."""
    learning = [epoch.number for epoch in history if epoch.dev_f1 >= LEARNING_F1]
    if not learning:
        return 0
    highest_f1 = max(history, key=lambda epoch: epoch.dev_f1)
    lowest_loss = max(history, key=lambda epoch: _rank_epoch(epoch)[1])
    last_progress = max(learning[0], highest_f1.number, lowest_loss.number, math.ceil(WARM_UP_SHARE * max_epoch))
    return max(0, len(history) - last_progress)
