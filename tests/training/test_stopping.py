"""The choice of the saved epoch, and early stopping."""

import re

import pytest
from helpers import list_triples, read_history

import zhner
from zhner.formats import read_corpus
from zhner.training.job import Epoch
from zhner.training.stopping import count_stalled_epochs, is_new_best


def build_history(f1_values, losses):
    pairs = zip(f1_values, losses, strict=True)
    return [Epoch(number, 1.0, f1, None, dev_loss=loss) for number, (f1, loss) in enumerate(pairs, 1)]


@pytest.mark.parametrize(("f1", "loss", "expected"), [(51, 9, True), (50, 1, True), (50, 2, False), (49, 0, False)])
def test_dev_loss_breaks_a_tie_in_f1(f1, loss, expected):
    first, second = build_history([50, f1], [2, loss])
    assert is_new_best(second, [first]) == expected


@pytest.mark.parametrize(
    ("f1_values", "losses", "max_epoch", "expected"),
    [
        pytest.param([1, 0, 0, 0], [9, 9, 9, 9], 10, 0, id="before learning"),
        pytest.param([30, 20, 20, 20], [9, 9, 9, 9], 200, 0, id="during warm-up"),
        pytest.param([30, 20, 20, 20], [9, 8, 7, 6], 10, 0, id="dev loss falls"),
        pytest.param([30, 40, 40, 39], [9, 8, 8, 9], 10, 2, id="stalled"),
    ],
)
def test_patience_counts_only_once_the_model_learns(f1_values, losses, max_epoch, expected):
    assert count_stalled_epochs(build_history(f1_values, losses), max_epoch) == expected


@pytest.mark.slow
def test_patience_stops_after_the_model_has_learned(cli, small_corpus, tmp_path):
    result = cli("--train=True", f"--train_file={small_corpus}", "--patience=3")
    history = read_history(tmp_path / "ckpt")
    assert 10 < len(history) < 150 and history[-1]["dev_f1"] > 50
    assert f"--patience=3 stopped the run after epoch {len(history)} of 200" in result.err


@pytest.mark.slow
def test_a_tiny_corpus_keeps_the_last_epoch_and_says_so(train, small_corpus, tmp_path):
    (tmp_path / "five").write_text("\n\n".join(small_corpus.read_text("utf-8").split("\n\n")[:5]), "utf-8")
    result = train("--train_file=five", "--max_epoch=80")
    assert "at epoch 80 of 80" in result.out and "the last epoch is kept" in result.out
    assert re.search(r"F1 [\d.]+ \(95% interval [\d.]+ to [\d.]+\)", result.out)
    tagger, sentences = zhner.load("ckpt"), read_corpus("five").sentences
    assert sum(list_triples(tagger.tag(sentence.text)) == list(sentence.spans) for sentence in sentences) >= 3
