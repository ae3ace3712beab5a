"""The toy corpus is what data/README.md says it is, and its dev and test files measure more than memory."""

from collections import Counter
from pathlib import Path

import pytest

from zhner.formats import read_corpus

DATA = Path(__file__).parents[2] / "data"
SIZES = {"train": 900, "dev": 100, "test": 100}


@pytest.fixture(scope="module")
def splits():
    return {split: read_corpus(DATA / f"toy.{split}").sentences for split in SIZES}


def list_mentions(sentences):
    return [
        (sentence.text[start:end], entity_type) for sentence in sentences for start, end, entity_type in sentence.spans
    ]


@pytest.mark.parametrize("split", SIZES)
def test_split_has_its_size_and_plenty_of_each_type(splits, split):
    counts = Counter(entity_type for _, entity_type in list_mentions(splits[split]))
    assert len(splits[split]) == SIZES[split]
    assert set(counts) == {"PER", "LOC", "ORG"}
    assert min(counts.values()) >= SIZES[split] / 3


def test_no_sentence_appears_twice(splits):
    counts = Counter(sentence.text for sentences in splits.values() for sentence in sentences)
    assert [text for text, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("split", ["dev", "test"])
def test_most_held_out_names_are_unseen_in_train(splits, split):
    known = {word for word, _ in list_mentions(splits["train"])}
    held_out = list_mentions(splits[split])
    seen = [(word, entity_type) for word, entity_type in held_out if word in known]
    assert len(seen) / len(held_out) < 0.2
    assert [word for word, entity_type in seen if entity_type == "PER"] == []
