"""Features: each turns text into one or more ids per character, and has an embedding table of its own.

A feature is on when its setting `<name>_dim` is above zero. Its `vocabulary` is plain JSON, saved in the model.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from zhner.config.settings import Settings
from zhner.kernels.words import mark_matches, write_boundaries
from zhner.segment import SEPARATOR, Text
from zhner.text.jieba_dictionary import parse_jieba_dictionary
from zhner.text.matching import TermMatcher

Vocabulary = dict[str, Any]

# The parts of speech of jieba's dictionary; any other gets id 0.
PARTS_OF_SPEECH = (
    "a ad an b c d e eng f g h i j k l m mq n ng nr nrfg nrt ns nt nz o p q r s t tg u uj ul v vg vn x y z zg"
)


class VocabularySources(NamedTuple):
    """What vocabularies are made from: the training sentences, characters that have vectors, and the user's terms."""

    texts: Sequence[str]
    vector_chars: Sequence[str]
    lexicon: Mapping[str, str]
    replacements: Mapping[str, str] = {}  # The normalizer's. They become aliases too, for callers that encode raw text.


class Feature:
    name: ClassVar[str]
    columns: ClassVar[int] = 1  # Ids per character; they share the table.
    size: int  # Rows of the table.

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    @classmethod
    def fit(cls, settings: Settings, sources: VocabularySources, parent: Vocabulary) -> Vocabulary:
        """A vocabulary that keeps the ids of `parent` (empty for a new model) and adds to them."""
        raise NotImplementedError

    def encode(self, text: Text, out: np.ndarray) -> None:
        """Write the ids into out `[columns, N]`, which comes filled with zeros."""
        raise NotImplementedError


def fold_character(char: str, settings: Settings) -> str:
    """The character whose embedding `char` uses."""
    if settings.zeros and char.isdecimal():
        return "0"
    return char.lower() if settings.lower and len(char.lower()) == 1 else char


class Chars(Feature):
    """`chars[i]` has id i + 1 and unknown characters 0. `aliases` maps a character to the one it is looked up as."""

    name = "char"

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self.ids = {char: number for number, char in enumerate(vocabulary["chars"], 1)}
        self.size = len(vocabulary["chars"]) + 1
        known = self.ids | {alias: self.ids[char] for alias, char in vocabulary["aliases"].items()}
        self._by_code = np.zeros(0x110000, np.int32)
        self._by_code[list(map(ord, known))] = list(known.values())

    @classmethod
    def fit(cls, settings: Settings, sources: VocabularySources, parent: Vocabulary) -> Vocabulary:
        seen = sorted(set(itertools.chain.from_iterable(sources.texts)))
        folded = (fold_character(char, settings) for char in itertools.chain(seen, sources.vector_chars))
        chars = dict.fromkeys(itertools.chain(parent.get("chars", ""), folded))
        foldable = (char for char in map(chr, range(0x20000)) if char.isdecimal() or char.lower() != char)
        targets = {
            char: fold_character(sources.replacements.get(char, char), settings)
            for char in itertools.chain(foldable, sources.replacements)
        }
        aliases = {char: target for char, target in targets.items() if char not in chars and target in chars}
        return {"chars": "".join(chars), "aliases": aliases}

    def encode(self, text: Text, out: np.ndarray) -> None:
        self._by_code.take(text.codes, out=out[0], mode="clip")


class PartsOfSpeech(Feature):
    """4 * the word's part of speech + the character's position in the word."""

    name = "pos"

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self._ids = {tag: 4 * number for number, tag in enumerate(vocabulary["tags"], 1)}
        self.size = 4 * (len(vocabulary["tags"]) + 1)

    @classmethod
    def fit(cls, settings: Settings, sources: VocabularySources, parent: Vocabulary) -> Vocabulary:
        return parent or {"tags": PARTS_OF_SPEECH.split()}

    def encode(self, text: Text, out: np.ndarray) -> None:
        lengths, tags = text.tag_words()
        write_boundaries(lengths, out[0])
        out[0] += np.fromiter(map(self._ids.get, tags, itertools.repeat(0)), np.int32, len(tags)).repeat(lengths)


class Boundaries(Feature):
    """The character's position in its word: single 0, begin 1, inside 2, end 3."""

    name = "seg"
    size = 4

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self._segmenter = vocabulary["segmenter"]

    @classmethod
    def fit(cls, settings: Settings, sources: VocabularySources, parent: Vocabulary) -> Vocabulary:
        return {"segmenter": settings.segmenter}

    def encode(self, text: Text, out: np.ndarray) -> None:
        text.write_boundaries(self._segmenter, out[0])


class Bigrams(Feature):
    """The pair that ends at the character and the pair that starts at it. `pairs[i]` has id i + 1."""

    name = "bigram"
    columns = 2
    MAX_PAIR_COUNT = 10_000

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self.size = len(vocabulary["pairs"]) + 1
        keys = np.array([ord(first) << 21 | ord(second) for first, second in vocabulary["pairs"]] + [1 << 42], np.int64)
        self._order = keys.argsort()
        self._keys = keys[self._order]

    @classmethod
    def fit(cls, settings: Settings, sources: VocabularySources, parent: Vocabulary) -> Vocabulary:
        joined = SEPARATOR.join(["", *sources.texts, ""])
        counts = Counter(map(str.__add__, joined, joined[1:]))
        common = [pair for pair, count in counts.most_common(cls.MAX_PAIR_COUNT) if count >= 3]
        return {"pairs": list(dict.fromkeys(parent.get("pairs", []) + common))}

    def encode(self, text: Text, out: np.ndarray) -> None:
        codes = np.zeros(len(text.codes) + 2, np.int64)  # The text's two ends read as separators.
        codes[1:-1] = text.codes
        keys = codes[:-1] << 21 | codes[1:]
        indexes = self._keys.searchsorted(keys)
        ids = (self._order[indexes] + 1) * (self._keys[indexes] == keys)
        out[0], out[1] = ids[:-1], ids[1:]


class _Matches(Feature):
    """The labels of the terms that begin at, cover and end at the character; see `mark_matches`."""

    _matcher: TermMatcher
    _labels: np.ndarray  # Of each term.

    def encode(self, text: Text, out: np.ndarray) -> None:
        mark_matches(self._matcher.find_matches(text.codes), self._labels, self.columns // 3, out)


@functools.cache
def _index_jieba_words(tags: tuple[str, ...]) -> tuple[TermMatcher, np.ndarray]:
    """The words of two characters or more, and their labels."""
    words = parse_jieba_dictionary(tags)
    return TermMatcher(words.codes, words.lengths), 1 + 3 * words.tag_ids + (words.counts >= 10) + (words.counts >= 200)


class DictionaryWords(_Matches):
    """Words of jieba's dictionary, grouped by length (2, 3, more) and labelled by part of speech and frequency."""

    name = "dict"
    columns = 9

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        self._matcher, self._labels = _index_jieba_words(tuple(vocabulary["tags"]))
        self.size = 1 + 3 * (len(vocabulary["tags"]) + 1)

    @classmethod
    def fit(cls, settings: Settings, sources: VocabularySources, parent: Vocabulary) -> Vocabulary:
        return PartsOfSpeech.fit(settings, sources, parent)


class Lexicon(_Matches):
    """The user's own terms, labelled by type: `types[i]` has id i + 1."""

    name = "lexicon"
    columns = 3

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        ids = {entity_type: number for number, entity_type in enumerate(vocabulary["types"], 1)}
        terms = Text(list(vocabulary["terms"]))
        self._matcher = TermMatcher(terms.codes, terms.lengths)
        self._labels = np.array([ids[entity_type] for entity_type in vocabulary["terms"].values()], np.int32)
        self.size = len(vocabulary["types"]) + 1

    @classmethod
    def fit(cls, settings: Settings, sources: VocabularySources, parent: Vocabulary) -> Vocabulary:
        types = dict.fromkeys([*parent.get("types", []), *sources.lexicon.values()])
        return {"types": list(types), "terms": {**parent.get("terms", {}), **sources.lexicon}}


FEATURES: dict[str, type[Feature]] = {
    feature.name: feature for feature in (Chars, PartsOfSpeech, Boundaries, Bigrams, DictionaryWords, Lexicon)
}


class Encoder:
    """Text to ids, for training and tagging alike."""

    def __init__(self, vocabularies: Mapping[str, Vocabulary]) -> None:
        self.vocabularies = vocabularies
        self.features = [FEATURES[name](vocabulary) for name, vocabulary in vocabularies.items()]
        ends = list(itertools.accumulate(feature.columns for feature in self.features))
        self.rows = [slice(end - feature.columns, end) for feature, end in zip(self.features, ends, strict=True)]
        self.columns = ends[-1]

    @classmethod
    def fit(cls, settings: Settings, sources: VocabularySources, parent: Mapping[str, Vocabulary]) -> Encoder:
        names = [name for name in FEATURES if settings.get_width(name)]
        return cls({name: FEATURES[name].fit(settings, sources, parent.get(name, {})) for name in names})

    def encode(self, text: Text) -> np.ndarray:
        """Ids `[F, N]`: a row for each column of each feature, the characters' first."""
        ids = np.zeros((self.columns, len(text.codes)), np.int32)
        for feature, rows in zip(self.features, self.rows, strict=True):
            feature.encode(text, ids[rows])
        return ids

    def list_known_characters(self) -> set[str]:
        """The characters that have an id as they are written, or are part of a lexicon term."""
        chars = self.vocabularies["char"]
        return {*chars["chars"], *chars["aliases"], *"".join(self.vocabularies.get("lexicon", {}).get("terms", ()))}

    def find_word_starts(self, ids: np.ndarray) -> np.ndarray:
        """Which rows of ids `[N, F]` begin a word. With no feature that marks words, every character is one."""
        for feature, rows in zip(self.features, self.rows, strict=True):
            if isinstance(feature, PartsOfSpeech | Boundaries):
                return ids[:, rows.start] % 4 < 2
        return np.ones(len(ids), bool)
