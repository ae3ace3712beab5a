"""The defaults that depend on the corpus."""

import pytest

from zhner.annotation.spans import Sentence, Span
from zhner.config.merging import merge_config
from zhner.config.settings import Settings
from zhner.training.job import Splits
from zhner.training.recipe import REGULARIZERS, select_defaults, select_max_epoch
from zhner.training.training import build_training_job

SENTENCES = [Sentence(f"北京{index}", [Span(0, 2, "LOC")]) for index in range(200)]
DISTINCT = Splits(SENTENCES[:100], SENTENCES[100:], [])


@pytest.mark.parametrize(
    ("char_count", "has_vectors", "dropout", "swap_rate"),
    [(1000, False, 0.5, 0.1), (1000, True, 0.5, 0), (600_000, True, 0.4, 0.1), (10**6, False, 0.3, 0.1)],
)
def test_dropout_and_swapping_follow_the_corpus_size_and_the_vectors(char_count, has_vectors, dropout, swap_rate):
    rates = select_defaults(DISTINCT, char_count, "adam", has_vectors)
    assert (rates["dropout"], rates["swap_rate"]) == (dropout, swap_rate)


@pytest.mark.parametrize(
    "splits", [Splits(SENTENCES[:140], SENTENCES[100:], []), Splits(SENTENCES[:100] * 2, SENTENCES[100:], [])]
)
def test_repeated_texts_lower_dropout_and_turn_the_other_regularizers_off(splits):
    assert not any(select_defaults(splits, 10**6, "adam", False)[name] for name in REGULARIZERS)
    assert select_defaults(splits, 1000, "adam", False)["dropout"] == 0.25


def test_a_few_repeated_texts_change_no_default():
    defaults = select_defaults(Splits(SENTENCES[:115], SENTENCES[100:], []), 1000, "adam", False)
    assert defaults == select_defaults(DISTINCT, 1000, "adam", False) and all(defaults[name] for name in REGULARIZERS)


def test_flags_and_the_classic_preset_override_the_adaptive_defaults():
    assert build_training_job({"swap_rate": 0.3}, DISTINCT).model.settings.swap_rate == 0.3
    assert {"dropout", *REGULARIZERS} <= merge_config({"config_file": "classic"}).keys()


def test_a_student_swaps_more_and_makes_enough_passes_over_its_teachers_text():
    assert select_defaults(DISTINCT._replace(model_labelled=SENTENCES), 10**6, "adam", False)["swap_rate"] == 0.25
    settings = Settings(min_epoch=18)
    assert [select_max_epoch(settings, 20_000, 3, is_student) for is_student in (False, True)] == [6, 12]
