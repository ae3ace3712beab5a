"""What the curves of a training run suggest doing next.

Trends are read over the last third of the run, as a decaying learning rate flattens the last few epochs of any curve.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from zhner.training.job import Epoch
from zhner.training.stopping import LEARNING_F1

F1_GAIN = 0.5  # Points. A smaller gain is a stall.
LOSS_CHANGE = 0.1  # The share by which a loss must move to count as rising or falling.
MIN_PLATEAU_EPOCHS = 2  # Epochs.


def _find_highest_f1(history: Sequence[Epoch]) -> Epoch:
    return max(history, key=lambda epoch: epoch.dev_f1)


def _smooth_curve(values: Sequence[float]) -> list[float]:
    """A running median over about a fifth of the run."""
    radius = len(values) // 10
    return [median(values[max(0, index - radius) : index + radius + 1]) for index in range(len(values))]


def _describe_f1_gain(history: Sequence[Epoch], early_count: int) -> str | None:
    """Whether the last F1 exceeds the best of the first `early_count` epochs by more than its largest drop since."""
    before, last = _find_highest_f1(history[:early_count]), history[-1]
    drops = (epoch.dev_f1 - following.dev_f1 for epoch, following in pairwise(history[early_count - 1 :]))
    if last.dev_f1 - before.dev_f1 <= max(F1_GAIN, *drops):
        return None
    return (
        f"still improving. Dev F1 rose from {before.dev_f1:.2f} at epoch {before.number} to {last.dev_f1:.2f} at "
        f"epoch {last.number}. Try a larger --max_epoch."
    )


def _describe_loss_trend(history: Sequence[Epoch], early_count: int) -> str | None:
    """What the losses say of a run whose F1 has stalled."""
    train = [epoch.train_loss for epoch in history if epoch.train_loss is not None]
    dev = [epoch.dev_loss for epoch in history if epoch.dev_loss is not None]
    if not len(train) == len(dev) == len(history):
        return None
    smooth_train, smooth_dev = _smooth_curve(train), _smooth_curve(dev)
    best, last, lowest = _find_highest_f1(history), history[-1], dev.index(min(dev))
    if (
        len(history) - 1 - lowest >= MIN_PLATEAU_EPOCHS
        and smooth_dev[-1] > max((1 + LOSS_CHANGE) * min(smooth_dev), smooth_train[-1])
        and train[-1] < (1 - LOSS_CHANGE) * train[lowest]
    ):
        return (
            f"overfitting. Since epoch {history[lowest].number}, dev loss rose from {dev[lowest]:.3g} to {dev[-1]:.3g} "
            f"while training loss fell from {train[lowest]:.3g} to {train[-1]:.3g}, and dev F1 has stalled (best "
            f"{best.dev_f1:.2f}, at epoch {best.number}). Raise --dropout or shrink --lstm_dim."
        )
    if best.dev_f1 < 100 and smooth_dev[-1] < (1 - LOSS_CHANGE) * min(smooth_dev[:early_count]):
        return (
            f"still improving. Dev loss fell from {dev[early_count - 1]:.3g} at epoch {early_count} to "
            f"{dev[-1]:.3g} at epoch {last.number}, where dev F1 is {last.dev_f1:.2f}. Try a larger --max_epoch."
        )
    return None


def _select_verdict(history: Sequence[Epoch]) -> str:
    best, last = _find_highest_f1(history), history[-1]
    early_count = max(1, len(history) - max(MIN_PLATEAU_EPOCHS, len(history) // 3))
    if best.dev_f1 < LEARNING_F1:
        return (
            f"not learning yet. Dev F1 has reached only {best.dev_f1:.2f} in {len(history)} epochs. "
            "Try a larger --max_epoch, more data or another --lr."
        )
    if len(history) > 1 and (
        trend := _describe_f1_gain(history, early_count) or _describe_loss_trend(history, early_count)
    ):
        return trend
    if len(history) <= MIN_PLATEAU_EPOCHS:
        return f"too few epochs to show a trend. Dev F1 is {last.dev_f1:.2f}. Try a larger --max_epoch."
    figures = f"Dev F1 was best at epoch {best.number} of {len(history)} ({best.dev_f1:.2f})"
    if last.dev_loss is not None and last.train_loss is not None:
        figures += f", and the last losses are {last.dev_loss:.3g} on dev and {last.train_loss:.3g} in training"
    return f"neither overfitting nor still improving. {figures}."


def diagnose_history(history: Sequence[Epoch]) -> str:
    """A verdict on one or more epochs, the figures behind it, and what to try."""
    return f"Diagnosis: {_select_verdict(history)}"
