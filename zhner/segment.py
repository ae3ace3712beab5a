"""Sentences joined into one string, with the analyses that features share."""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from zhner.kernels.words import write_boundaries

SEPARATOR = "\0"  # Both segmenters always make it a word of its own, so no sentence affects its neighbour.


@functools.cache
def _load_jieba() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # jieba's source triggers deprecation and syntax warnings.
        import jieba
    tokenizer = jieba.Tokenizer()  # initialize() would trust a cache file in the shared temporary directory.
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer


def _load_rjieba() -> Any:
    """Importing rjieba builds its dictionary, which is a quarter of the start-up time."""
    import rjieba

    return rjieba


def _measure_lengths(words: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(len, words), np.int32, len(words))


class Text:
    """`string` holds the sentences with SEPARATOR between them; `codes` `[N]` and `lengths` `[B]` describe it."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self.string = SEPARATOR.join(sentences)
        self.lengths = _measure_lengths(sentences)
        try:
            encoded = self.string.encode("utf-32-le")
        except UnicodeEncodeError:  # Lone surrogates, which the Rust libraries reject.
            self.string = re.sub("[\ud800-\udfff]", "\ufffd", self.string)
            encoded = self.string.encode("utf-32-le")
        self.codes = np.frombuffer(encoded, np.int32)
        self._tagged_words: tuple[np.ndarray, Sequence[str]] | None = None

    @classmethod
    def from_codes(cls, codes: np.ndarray, lengths: np.ndarray) -> Text:
        """From int32 code points `[N]`, with SEPARATOR between sentences and no surrogates, and int32 lengths `[B]`."""
        text = cls.__new__(cls)
        text.string, text.codes, text.lengths = codes.tobytes().decode("utf-32-le"), codes, lengths
        text._tagged_words = None
        return text

    def tag_words(self) -> tuple[np.ndarray, Sequence[str]]:
        """The length and the part of speech of each of rjieba's words."""
        if self._tagged_words is None:
            pairs = _load_rjieba().tag(self.string)
            self._tagged_words = _measure_lengths([word for word, _ in pairs]), [tag for _, tag in pairs]
        return self._tagged_words

    def write_boundaries(self, segmenter: str, out: np.ndarray) -> None:
        """Write each character's position in its word: single 0, begin 1, inside 2, end 3."""
        if segmenter == "jieba":
            word_lengths = _measure_lengths(_load_jieba().lcut(self.string))
        elif self._tagged_words:  # Part-of-speech tagging segments identically.
            word_lengths = self._tagged_words[0]
        else:
            word_lengths = _measure_lengths(_load_rjieba().cut(self.string))
        write_boundaries(word_lengths, out)
