"""Generated text for a teacher."""

import pytest

from zhner.annotation.spans import Sentence, Span
from zhner.training.augmentation import Rates, generate_texts

LABELLED = [
    Sentence("祁望舒昨天参观了鹭汀县的工厂，随后返回宾馆。", [Span(0, 3, "PER"), Span(8, 11, "LOC")]),
    Sentence("记者在雾桥镇采访了一位老师，她叫蔺知夏。", [Span(3, 6, "LOC"), Span(16, 19, "PER")]),
]


def test_texts_are_new_distinct_and_fill_the_budget():
    texts = generate_texts(LABELLED, [], 5000, 1)
    assert len(set(texts)) == len(texts)
    assert not {sentence.text for sentence in LABELLED} & set(texts)
    assert 4900 < sum(map(len, texts)) <= 5000


def test_a_smaller_budget_gives_a_prefix_and_another_seed_gives_other_texts():
    texts, prefix = generate_texts(LABELLED, [], 2000, 1), generate_texts(LABELLED, [], 500, 1)
    assert prefix and texts[: len(prefix)] == prefix
    assert generate_texts(LABELLED, [], 500, 2) != prefix


def test_texts_have_swapped_mentions_dictionary_words_and_unlabelled_templates():
    texts = generate_texts(LABELLED, ["☆他们明天去上海开会☆"], 10_000, 1)
    assert any(text.startswith("蔺知夏昨天") for text in texts)
    assert any(text.startswith("☆") for text in texts)
    assert len(set("".join(texts))) > 500


def test_an_excerpt_is_one_clause_with_a_mention():
    texts = generate_texts(LABELLED, [], 2000, 1, Rates(excerpt=1, word=0, name_insertion=0))
    assert len(texts) > 50 and not any("随后" in text or "，" in text[:-1] for text in texts)


@pytest.mark.parametrize("texts", [[], [""], [" "], ["。"]])
def test_input_that_allows_few_texts_gives_few(texts):
    assert len(generate_texts([Sentence(text, []) for text in texts], texts, 10**9, 1)) <= 1


def test_long_texts_overlapping_spans_and_surrogates_are_accepted():
    nested = Sentence("北京大学\ud800很大。" * 500, [Span(0, 2, "LOC"), Span(0, 4, "ORG")])
    texts = generate_texts([nested], [], 5000, 1)
    assert len(texts) > 5 and max(map(len, texts)) < 1000
