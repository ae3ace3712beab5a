import random

import pytest

from zhner.training.diagnosis import diagnose_history
from zhner.training.job import Epoch

OVERFITTING, IMPROVING, NEITHER = "overfitting", "still improving", "neither overfitting nor still improving"
FALLING = [9, 5, 3, 2, 1.4, 1, 0.7, 0.5, 0.3]
DIPPING = [9, 6, 4, 3, 3.1, 3.3, 3.6, 4, 4.5]
LEVEL = [9, 6, 4, 3, 3, 3, 3, 3, 3]
STALLED = [30, 60, 75, 80, 80.2, 80.1, 79.8, 80, 79.9]
CLIMBING = [30, 50, 60, 68, 73, 77, 80, 82, 83]


def build_history(f1, train, dev):
    return [
        Epoch(number, 1.0, own_f1, None, None, own_train, own_dev)
        for number, (own_f1, own_train, own_dev) in enumerate(zip(f1, train, dev, strict=True), 1)
    ]


def get_verdict(f1, train, dev):
    return diagnose_history(build_history(f1, train, dev)).removeprefix("Diagnosis: ").split(".")[0]


def test_overfitting_gives_its_figures_and_remedies():
    assert diagnose_history(build_history(STALLED, FALLING, DIPPING)) == (
        "Diagnosis: overfitting. Since epoch 4, dev loss rose from 3 to 4.5 while training loss fell from 2 to 0.3, "
        "and dev F1 has stalled (best 80.20, at epoch 5). Raise --dropout or shrink --lstm_dim."
    )


def test_improving_gives_its_figures_and_remedy():
    assert diagnose_history(build_history(CLIMBING, FALLING, FALLING)) == (
        "Diagnosis: still improving. Dev F1 rose from 77.00 at epoch 6 to 83.00 at epoch 9. Try a larger --max_epoch."
    )


@pytest.mark.parametrize(
    ("f1", "train", "dev", "expected"),
    [
        pytest.param(CLIMBING, FALLING, DIPPING, IMPROVING, id="dev loss rises while F1 climbs"),
        pytest.param([0] * 9, FALLING, FALLING, "not learning yet", id="no entity found yet"),
        pytest.param([1, 0, 0, 0], [9] * 4, [9] * 4, "not learning yet", id="stopped during warm-up"),
        pytest.param(STALLED, FALLING, FALLING, IMPROVING, id="dev loss falls while F1 stalls"),
        pytest.param([30, 40, 50, 60, 68, 73, 77, 77.1, 77.1], FALLING, LEVEL, IMPROVING, id="flattened by decay"),
        pytest.param(STALLED, FALLING, LEVEL, NEITHER, id="level dev loss"),
        pytest.param(STALLED, FALLING, [*LEVEL[:6], 3.05, 3.1, 3.2], NEITHER, id="mild rise"),
        pytest.param(STALLED, DIPPING, [loss + 1 for loss in DIPPING], NEITHER, id="both losses rise"),
        pytest.param(STALLED, [loss + 5 for loss in FALLING], DIPPING, NEITHER, id="dev loss below training loss"),
        pytest.param([100] * 9, FALLING, FALLING, NEITHER, id="nothing left to gain"),
        pytest.param(STALLED, [None] * 9, [None] * 9, NEITHER, id="no losses"),
        pytest.param(STALLED, [0] * 9, [0] * 9, NEITHER, id="zero losses"),
        pytest.param([40], [5], [6], "too few epochs to show a trend", id="one epoch"),
        pytest.param([40, 39], [5, 3], [6, 8], "too few epochs to show a trend", id="two epochs, worse"),
        pytest.param([40, 60], [5, 3], [6, 4], IMPROVING, id="two epochs, better"),
    ],
)
def test_verdicts(f1, train, dev, expected):
    assert get_verdict(f1, train, dev) == expected


@pytest.mark.parametrize(
    ("f1_slope", "loss_slope", "expected"), [(0, 0, NEITHER), (0, 0.05, OVERFITTING), (0.8, -0.03, IMPROVING)]
)
def test_noise_seldom_changes_the_verdict(f1_slope, loss_slope, expected):
    noise, epochs = random.Random(0), range(40)
    verdicts = [
        get_verdict(
            [60 + f1_slope * index + noise.gauss(0, 1) for index in epochs],
            [2 * 0.9**index for index in epochs],
            [3 + loss_slope * index + noise.gauss(0, 0.1) for index in epochs],
        )
        for _ in range(100)
    ]
    assert verdicts.count(expected) >= 90
