"""The automatic dev split."""

import random

import pytest

from zhner.annotation.spans import Sentence, Span
from zhner.corpus.splitting import hash_training_texts, split_dev_set
from zhner.util.errors import ZhnerError


def build_sentences(count, entity_type="LOC", prefix="北京"):
    return [Sentence(f"{prefix}第{index}句", [Span(0, 2, entity_type)]) for index in range(count)]


def get_texts(sentences):
    return {sentence.text for sentence in sentences}


def test_about_a_tenth_is_held_out_and_added_data_moves_no_text():
    sentences = build_sentences(2000)
    train, dev = split_dev_set(sentences[:1000], "corpus")
    assert 70 < len(dev) < 130 and sorted(train + dev) == sorted(sentences[:1000])
    random.Random(0).shuffle(sentences)
    larger_train, larger_dev = split_dev_set(sentences, "corpus")
    assert get_texts(dev) < get_texts(larger_dev) and get_texts(train) < get_texts(larger_train)


def test_a_repeated_text_counts_once_in_dev_and_leaves_train():
    sentences = build_sentences(60)
    repeated = split_dev_set(sentences, "corpus")[1][0]
    train, dev = split_dev_set(sentences + [repeated] * 600, "corpus")
    assert dev == split_dev_set(sentences, "corpus")[1] and repeated not in train


def test_every_type_stays_in_train():
    rare = [build_sentences(1, f"TYPE{index}", f"罕见{index}")[0] for index in range(100)]
    train, dev = split_dev_set(build_sentences(100) + rare, "corpus")
    assert all(sentence in train for sentence in rare) and dev


@pytest.mark.parametrize("count", range(2, 12))
def test_a_tiny_corpus_has_entities_on_both_sides(count):
    train, dev = split_dev_set(build_sentences(count), "corpus")
    assert len(train) >= len(dev) >= 1


def test_texts_that_the_base_model_trained_on_stay_out_of_dev():
    sentences = build_sentences(400)
    _, dev = split_dev_set(sentences, "corpus", hash_training_texts(sentences[:200]))
    assert dev and get_texts(dev) <= get_texts(sentences[200:])
    with pytest.raises(ZhnerError, match="--init_from.*--dev_file"):
        split_dev_set(sentences, "corpus", hash_training_texts(sentences))


def test_a_few_documents_are_divided_by_chunk_and_keep_their_nested_spans():
    clauses = [f"北京大学{index:03}".ljust(149, "字") + "。" for index in range(40)]
    spans = [Span(150 * index, 150 * index + end, name) for index in range(40) for end, name in ((2, "L"), (4, "O"))]
    train, dev = split_dev_set([Sentence("".join(clauses), spans)], "corpus")
    assert get_texts(train + dev) == set(clauses) and dev
    assert all(list(sentence.spans) == [(0, 2, "L"), (0, 4, "O")] for sentence in train + dev)
