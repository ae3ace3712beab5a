"""New texts for a teacher to label, made from the user's sentences and jieba's dictionary.

The teacher labels each text anew, so a substitution need not preserve the labels, or even the meaning.
"""

from __future__ import annotations

import functools
import itertools
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import rjieba

from zhner.annotation.spans import Sentence, flatten_sentence
from zhner.text.chunking import chunk_sentences
from zhner.text.jieba_dictionary import read_jieba_dictionary

MAX_TEMPLATES = 20_000  # Of labelled sentences, and of unlabelled texts.
MAX_CONSECUTIVE_DUPLICATES = 1000  # The input is then considered exhausted.
_NAME_TAGS = frozenset({"nr", "nrt", "nrfg", "ns", "nt", "nz"})
_INSERTED_TAGS = ("nr", "nr", "nrt", "ns", "ns", "nt", "nz")
_CONTENT_TAGS = frozenset({"n", "v", "vn", "a", "i", "l", "j", "t", "s", "b", "z", "d", "m", "r"})
_CLAUSE_ENDS = frozenset("，,。；;！!？?")
_SURROGATES = re.compile("[\ud800-\udfff]")


class Rates(NamedTuple):
    """The probability of each substitution."""

    unlabelled: float = 0.5  # A template is an unlabelled text, if there is any.
    excerpt: float = 0.7  # The template is only a clause with a mention, which teaches more for its length.
    splice: float = 0.3  # The clauses after a random one come from another template.
    mention_swap: float = 0.25  # A mention becomes another of its type.
    mention_edit: float = 0.45  # It becomes another of its type, with words replaced.
    mention_blend: float = 0.15  # It becomes the start of one of its type, and the end of another.
    name: float = 0.7  # A proper noun is replaced.
    word: float = 0.15  # A content word is replaced.
    name_insertion: float = 0.03  # A noun or a pronoun becomes a proper noun.
    corpus_word: float = 0.3  # A replacement comes from the user's text, not from the dictionary.
    frequency_exponent: float = 0.6  # Dictionary words are drawn in proportion to their count to this power.


DEFAULT_RATES = Rates()


class _Word(NamedTuple):
    """A word with its part of speech, or a whole mention with its entity type."""

    text: str
    tag: str
    is_mention: bool = False


@functools.cache
def _load_dictionary(frequency_exponent: float) -> Mapping[str, tuple[list[str], list[float]]]:
    """For each part of speech, its words and their cumulative weights."""
    fields = read_jieba_dictionary().split()
    words, weights = defaultdict(list), defaultdict(list)
    for word, count, tag in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        words[tag].append(word)
        weights[tag].append(int(count) ** frequency_exponent)
    return {tag: (words[tag], list(itertools.accumulate(weights[tag]))) for tag in words}


def _segment_text(text: str) -> list[_Word]:
    return [_Word(word, tag) for word, tag in rjieba.tag(_SURROGATES.sub("\ufffd", text))]


def _build_template(sentence: Sentence) -> list[_Word]:
    words, position = [], 0
    for start, end, entity_type in sentence.spans:
        words += [*_segment_text(sentence.text[position:start]), _Word(sentence.text[start:end], entity_type, True)]
        position = end
    return words + _segment_text(sentence.text[position:])


def _split_clauses(template: list[_Word]) -> list[list[_Word]]:
    ends = [index for index, word in enumerate(template[:-1], 1) if word.text in _CLAUSE_ENDS]
    return [template[start:end] for start, end in itertools.pairwise([0, *ends, len(template)])]


class _Generator:
    def __init__(self, labelled: Sequence[Sentence], unlabelled: Sequence[str], seed: int, rates: Rates) -> None:
        self._rng, self._rates = random.Random(seed), rates
        self._dictionary = _load_dictionary(self._rates.frequency_exponent)
        self._labelled = self._build_templates(map(flatten_sentence, self._sample_items(labelled)))
        self._unlabelled = self._build_templates(Sentence(text, []) for text in self._sample_items(unlabelled))
        clauses = itertools.chain.from_iterable(map(_split_clauses, self._labelled))
        self._excerpts = [clause for clause in clauses if any(word.is_mention for word in clause)]
        self._mentions: dict[str, list[list[_Word]]] = defaultdict(list)
        self._corpus_words: dict[str, list[str]] = defaultdict(list)
        for word in dict.fromkeys(itertools.chain(*self._labelled, *self._unlabelled)):
            parts = _segment_text(word.text) if word.is_mention else [word]
            if word.is_mention:
                self._mentions[word.tag].append(parts)
            for part in parts:
                self._corpus_words[part.tag].append(part.text)

    @property
    def is_empty(self) -> bool:
        return not (self._labelled or self._unlabelled)

    def _sample_items(self, items: Sequence) -> Sequence:
        return items if len(items) <= MAX_TEMPLATES else self._rng.sample(items, MAX_TEMPLATES)

    def _build_templates(self, sentences: Iterable[Sentence]) -> list[list[_Word]]:
        chunks = self._sample_items(chunk_sentences(sentences))
        return [_build_template(chunk) for chunk in chunks if chunk.text.strip()]

    def _draw_template(self) -> list[_Word]:
        is_unlabelled = self._unlabelled and (not self._labelled or self._rng.random() < self._rates.unlabelled)
        return self._rng.choice(self._unlabelled if is_unlabelled else self._labelled)

    def _replace_word(self, word: _Word, content_rate: float) -> str:
        if word.tag in ("n", "r") and self._rng.random() < self._rates.name_insertion:
            return self._draw_dictionary_word(self._rng.choice(_INSERTED_TAGS))
        rate = self._rates.name if word.tag in _NAME_TAGS else content_rate if word.tag in _CONTENT_TAGS else 0
        if not rate or self._rng.random() >= rate:
            return word.text
        if self._rng.random() < self._rates.corpus_word:
            return self._rng.choice(self._corpus_words[word.tag])
        return self._draw_dictionary_word(word.tag)

    def _draw_dictionary_word(self, tag: str) -> str:
        words, cumulative_weights = self._dictionary[tag]
        return self._rng.choices(words, cum_weights=cumulative_weights)[0]

    def _replace_mention(self, mention: _Word) -> str:
        rates, draw = self._rates, self._rng.random()
        other = self._rng.choice(self._mentions[mention.tag])
        other_text = "".join(word.text for word in other)
        if draw < rates.mention_swap:
            return other_text
        if draw < rates.mention_swap + rates.mention_edit:
            return "".join(self._replace_word(word, 1 / len(other)) for word in other)
        if draw < rates.mention_swap + rates.mention_edit + rates.mention_blend:
            first_word = _segment_text(mention.text)[0].text
            if len(other) > 1:
                return first_word + "".join(word.text for word in other[1:])
            return mention.text[: max(1, len(mention.text) // 2)] + other_text[len(other_text) // 2 :]
        return mention.text

    def generate_text(self) -> str:
        if self._excerpts and self._rng.random() < self._rates.excerpt:
            template = self._rng.choice(self._excerpts)
        elif self._rng.random() < self._rates.splice:
            first, second = _split_clauses(self._draw_template()), _split_clauses(self._draw_template())
            clauses = first[: self._rng.randint(1, len(first))] + second[self._rng.randrange(len(second)) :]
            template = list(itertools.chain.from_iterable(clauses))
        else:
            template = self._draw_template()
        return "".join(
            self._replace_mention(word) if word.is_mention else self._replace_word(word, self._rates.word)
            for word in template
        )


def generate_texts(
    labelled: Sequence[Sentence], unlabelled: Sequence[str], char_count: int, seed: int, rates: Rates = DEFAULT_RATES
) -> list[str]:
    """Distinct texts that are not in the input, with at most `char_count` characters in all.

    A smaller `char_count` gives a prefix of the same list. The result is shorter if the input allows too few texts.
    """
    if char_count <= 0:
        return []
    generator = _Generator(labelled, unlabelled, seed, rates)
    seen = {*(sentence.text for sentence in labelled), *unlabelled}
    texts: list[str] = []
    duplicate_count = 0
    while not generator.is_empty and duplicate_count < MAX_CONSECUTIVE_DUPLICATES:
        text = generator.generate_text()
        if text in seen:
            duplicate_count += 1
            continue
        char_count -= len(text)
        if char_count < 0:
            break
        seen.add(text)
        texts.append(text)
        duplicate_count = 0
    return texts
