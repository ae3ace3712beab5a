"""jieba's dictionary, as text or as arrays."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

_MAX_TAG_LENGTH = 4
_MAX_COUNT = 999  # Larger counts are clipped to this.


class DictionaryColumns(NamedTuple):
    """`codes` and `lengths` describe the words as those of a `Text` do."""

    codes: np.ndarray
    lengths: np.ndarray
    counts: np.ndarray
    tag_ids: np.ndarray


def read_jieba_dictionary() -> str:
    """Lines of a word, its count and its part of speech."""
    package = importlib.util.find_spec("jieba")
    assert package and package.origin
    return Path(package.origin).with_name("dict.txt").read_text("utf-8")


def _parse_fields(digits: np.ndarray, starts: np.ndarray, ends: np.ndarray, base: int, width: int) -> np.ndarray:
    """The last `width` digits of each field, as a number."""
    numbers = np.zeros(len(ends), np.int32)
    for offset in range(width, 0, -1):
        numbers = numbers * base + digits.take(ends - offset, mode="clip") * (ends - offset >= starts)
    return numbers


def parse_jieba_dictionary(tags: Sequence[str]) -> DictionaryColumns:
    """The words of two characters or more. `tags[i]` has id i + 1, and other parts of speech 0.

    No field becomes a Python string: making all million would double the start-up time of tagging.
    """
    codes = np.frombuffer(read_jieba_dictionary().encode("utf-32-le"), np.int32)
    word_ends, count_ends, tag_ends = np.flatnonzero(codes <= ord(" ")).reshape(-1, 3).T
    word_starts = np.concatenate([[0], tag_ends[:-1] + 1])
    lengths = word_ends - word_starts
    kept_lengths = np.where(lengths > 1, lengths + 1, 0)  # With the space, which separates the words.
    run_lengths = np.column_stack([kept_lengths, tag_ends + 1 - word_starts - kept_lengths]).ravel()
    is_word = np.tile([True, False], len(lengths)).repeat(run_lengths)
    counts = _parse_fields(codes - ord("0"), word_ends + 1, count_ends, 10, 3)
    counts[count_ends - word_ends > 4] = _MAX_COUNT
    ids_by_key = np.zeros(32**_MAX_TAG_LENGTH, np.int32)  # A key has five bits for each lower-case letter.
    for number, tag in enumerate(tags, 1):
        ids_by_key[sum((ord(char) & 31) * 32**power for power, char in enumerate(reversed(tag)))] = number
    tag_ids = ids_by_key[_parse_fields(codes & 31, count_ends + 1, tag_ends, 32, _MAX_TAG_LENGTH)]
    is_kept = lengths > 1
    return DictionaryColumns(codes[is_word], lengths[is_kept].astype(np.int32), counts[is_kept], tag_ids[is_kept])
