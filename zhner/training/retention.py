"""Keeping the entity types of `init_from` that the new training data lacks.

Unlabelled mentions of such a type would train as O. So the base model labels them in the new text, and labels
replay text, which keeps the network's behaviour on text unlike the new data.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Sequence, Set

import rjieba

from zhner.annotation.spans import Sentence, Span
from zhner.app import APP_DIRECTORY
from zhner.formats import read_corpus
from zhner.inference.tagger import Tagger, convert_to_spans, count_characters
from zhner.training.augmentation import Rates, generate_texts
from zhner.training.job import Splits
from zhner.training.recipe import count_chars
from zhner.training.unlabelled import compile_substring_test

MIN_REPLAY_CHARS, MAX_REPLAY_CHARS, REPLAY_PER_LABELLED = 300_000, 1_000_000, 6
INSERTION_RATE = 0.15  # The share of replay sentences that get a mention of a new type.


def _tag_texts(tagger: Tagger, texts: Sequence[str]) -> list[list[Span]]:
    return list(map(convert_to_spans, tagger.tag_many(texts)))


def add_kept_types(tagger: Tagger, sentences: Sequence[Sentence], kept_types: Set[str]) -> list[Sentence]:
    """`sentences` plus the base model's entities of `kept_types`, wherever they overlap no labelled span."""
    completed = []
    for sentence, predicted in zip(sentences, _tag_texts(tagger, [each.text for each in sentences]), strict=True):
        labelled = bytearray(len(sentence.text))
        for start, end, _ in sentence.spans:
            labelled[start:end] = b"\1" * (end - start)
        added = [span for span in predicted if span.type in kept_types and not any(labelled[span.start : span.end])]
        completed.append(sentence._replace(spans=sorted([*sentence.spans, *added])))
    return completed


def build_replay_sentences(tagger: Tagger, splits: Splits, seed: int) -> list[Sentence]:
    """Unlabelled text and variations on it and on the toy corpus, labelled by the base model.

    Some get a mention of a new type.
    """
    toy = read_corpus(APP_DIRECTORY / "data" / "toy.train").sentences
    char_count = min(max(REPLAY_PER_LABELLED * count_chars(splits.train), MIN_REPLAY_CHARS), MAX_REPLAY_CHARS)
    new_types = splits.list_train_types() - set(tagger.types)
    mentions = sorted(
        {(text[start:end], name) for text, spans, _ in splits.train for start, end, name in spans if name in new_types}
    )
    has_new_mention = compile_substring_test(word for word, _ in mentions if len(word) > 1)
    texts = [*splits.unlabelled, *(sentence.text for sentence in toy)]
    texts += generate_texts(toy, splits.unlabelled, char_count - count_characters(texts), seed, Rates(excerpt=0))
    texts = [text for text in texts if not has_new_mention(text)]  # They would be labelled O.
    sentences, rng = list(map(Sentence, texts, _tag_texts(tagger, texts))), random.Random(seed)
    for index in rng.sample(range(len(sentences)), round(INSERTION_RATE * len(sentences)) if mentions else 0):
        sentences[index] = _replace_noun(sentences[index], *rng.choice(mentions), rng)
    return sentences


def _replace_noun(sentence: Sentence, mention: str, entity_type: str, rng: random.Random) -> Sentence:
    """Replace one common noun outside the entities. A new type is otherwise learned only in the new data's contexts."""
    words = rjieba.tag(sentence.text)
    bounds = itertools.pairwise(itertools.accumulate((len(word) for word, _ in words), initial=0))
    nouns = [
        (start, end)
        for (start, end), (_, tag) in zip(bounds, words, strict=True)
        if tag == "n" and all(span.end <= start or end <= span.start for span in sentence.spans)
    ]
    if not nouns:
        return sentence
    start, end = rng.choice(nouns)
    shift = len(mention) - (end - start)
    spans = [
        span if span.end <= start else Span(span.start + shift, span.end + shift, span.type) for span in sentence.spans
    ]
    text = sentence.text[:start] + mention + sentence.text[end:]
    return Sentence(text, sorted([*spans, Span(start, start + len(mention), entity_type)]))
