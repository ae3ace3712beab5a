"""Which occurrences of dictionary terms and patterns become entities."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping

import numpy as np
import rjieba

from zhner.segment import Text
from zhner.text.characters import build_matching_forms
from zhner.text.chunking import SENTENCE_ENDS, ChunkingRules
from zhner.text.jieba_dictionary import read_jieba_dictionary
from zhner.text.kernels import CONFIRMED, OUTSIDE, REFUSED, WHITESPACE, classify_codes, judge_matches, select_matches
from zhner.text.matching import TermMatcher, view_read_only
from zhner.text.normalization import NormalizedText, Normalizer, build_code_table, compute_sentence_starts

MAX_AMBIGUOUS_LENGTH = 3  # A longer match is rarely a coincidence, so it need not agree with the word boundaries.
MIN_WORD_PROBABILITY, MIN_CHARACTER_PROBABILITY = 0.1, 0.5  # The support that an everyday word needs from the model.
_WORD_CONTEXT = 4  # Characters on each side of a match that are segmented with it.


@functools.cache
def _build_matching_table() -> np.ndarray:
    return build_code_table(build_matching_forms())


def _restore_spaces(normalized: NormalizedText) -> np.ndarray:
    """The codes, with a space for each character that stands for whitespace."""
    codes = normalized.text.codes
    return np.where(normalized.find_whitespace(), np.int32(ord(" ")), codes) if len(normalized.flags) else codes


def _fold_codes(codes: np.ndarray) -> np.ndarray:
    return classify_codes(view_read_only(codes), _build_matching_table())[0]


def _list_joined_terms(terms: NormalizedText) -> dict[int, str]:
    """By index, each term with a space between Chinese words, without it: running text loses such spaces."""
    is_removable = terms.flags == WHITESPACE | OUTSIDE
    starts = compute_sentence_starts(terms.text.lengths)
    joined = {}
    for index in np.unique(starts.searchsorted(np.flatnonzero(is_removable)) - 1).tolist():
        rows = np.arange(starts[index], starts[index] + terms.text.lengths[index])
        rows = rows[~is_removable[rows]]
        joined[index] = "".join(" " if terms.flags[row] & WHITESPACE else terms.text.string[row] for row in rows)
    return joined


class Dictionary:
    """Finds terms in text that `normalizer` produced, ignoring case, width and script."""

    def __init__(self, terms: Mapping[str, str], type_indexes: Mapping[str, int], normalizer: Normalizer) -> None:
        self._types = np.fromiter(map(type_indexes.__getitem__, terms.values()), np.int32, len(terms))
        normalized = normalizer.normalize(list(terms))
        codes, lengths = _restore_spaces(normalized), normalized.text.lengths
        self._longest = int(lengths.max())
        self._stops = [stop for stop in SENTENCE_ENDS if stop in normalized.text.string]
        if joined_terms := _list_joined_terms(normalized):
            joined = Text(["", *joined_terms.values()])
            codes, lengths = np.concatenate([codes, joined.codes]), np.concatenate([lengths, joined.lengths[1:]])
            self._types = np.concatenate([self._types, self._types[list(joined_terms)]])
        self._matcher = TermMatcher(_fold_codes(codes), lengths)
        # Terms such as Apple and apple may differ in type. Then an exact spelling takes precedence.
        first_indexes = self._matcher.first_indexes
        self._exact_matcher = None
        if (self._types[first_indexes] != self._types).any():
            self._exact_matcher = TermMatcher(codes, lengths)

    def extend_chunking(self, chunking: ChunkingRules) -> ChunkingRules:
        """The rules under which no term is split either."""
        return chunking.extend_for_mentions(self._stops)._replace(longest=max(chunking.longest, self._longest))

    def find_matches(self, normalized: NormalizedText) -> np.ndarray:
        """Rows of (type index, start, end), with offsets into its codes."""
        codes = _restore_spaces(normalized)
        matches = self._matcher.find_matches(_fold_codes(codes))
        if self._exact_matcher:
            matches = np.concatenate([self._exact_matcher.find_matches(codes), matches])
        matches[:, 0] = self._types[matches[:, 0]]
        return matches


def _agree_with_words(matches: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Whether each match starts and ends between words of jieba's dictionary. Only their contexts are segmented.

    A match may also be part of a compound such as 北京时间, if it leaves no single character over on either side.
    jieba's guesses at unknown words are disabled, since a new term is just what they would cut wrongly.
    """
    edges = np.zeros(len(codes) + 1, np.int32)
    np.add.at(edges, np.maximum(matches[:, 1] - _WORD_CONTEXT, 0), 1)
    np.add.at(edges, np.minimum(matches[:, 2] + _WORD_CONTEXT, len(codes)), -1)
    in_context = edges.cumsum()[:-1] > 0
    indexes = np.flatnonzero(in_context | np.roll(in_context, 1))  # One more character, to separate the contexts.
    words = rjieba.cut((codes[indexes] * in_context[indexes]).tobytes().decode("utf-32-le"), False)
    is_boundary = np.zeros(len(indexes) + 1, bool)
    is_boundary[0] = is_boundary[np.fromiter(map(len, words), np.int64, len(words)).cumsum()] = True
    # judge_matches has dealt with letters and digits, which jieba joins with marks such as + and %.
    is_boundary[1:] |= codes[indexes] < 0x80
    is_boundary[:-1] |= codes[indexes] < 0x80
    starts = indexes.searchsorted(matches[:, 1])
    ends, boundaries = starts + matches[:, 2] - matches[:, 1], np.flatnonzero(is_boundary)
    word_indexes = boundaries.searchsorted(starts, "right")
    before, after = starts - boundaries[word_indexes - 1], boundaries[word_indexes] - ends
    return (is_boundary[starts] & is_boundary[ends]) | (
        (ends - starts > 1) & (before != 1) & (after != 1) & (after >= 0)
    )


@functools.cache
def _read_everyday_words() -> frozenset[str]:
    """The short words that jieba's dictionary counts 1,000 times or more, apart from names of several characters."""
    return frozenset(re.findall(r"\n(\S(?= \d{4})|\S{2,3}(?= \d{4,} (?!n[rstz])))", read_jieba_dictionary()))


def _are_plausible(matches: np.ndarray, text: Text, estimate: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """A match that is an everyday word, such as 中 or 学校, needs some support from the model."""
    thresholds = np.where(matches[:, 2] - matches[:, 1] > 1, MIN_WORD_PROBABILITY, MIN_CHARACTER_PROBABILITY)
    is_plausible = estimate(matches) >= thresholds
    for row in np.flatnonzero(~is_plausible):
        is_plausible[row] = text.string[matches[row, 1] : matches[row, 2]] not in _read_everyday_words()
    return is_plausible


def resolve_matches(
    normalized: NormalizedText,
    matches: np.ndarray,
    forced_matches: np.ndarray,
    model_spans: np.ndarray,
    estimate: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """The length and type `[N]`, at its start, of each accepted row (type index, start, end).

    `matches` yield to the words and to `model_spans`, and `forced_matches` only to longer matches. estimate(rows) is
    the model's probability of each. Of overlapping matches the longest is accepted, then the earliest, then the first.
    """
    codes = view_read_only(normalized.text.codes)
    verdicts = judge_matches(matches, codes, normalized.flags, normalized.text.lengths, model_spans)
    matches = np.concatenate([forced_matches, matches[verdicts != REFUSED]])
    is_certain = np.concatenate([np.ones(len(forced_matches), bool), verdicts[verdicts != REFUSED] == CONFIRMED])
    order = (matches[:, 1] - matches[:, 2]).astype(np.int64) * len(codes) + matches[:, 1]
    order = order.argsort(kind="stable")
    matches, is_certain = matches.take(order, 0), is_certain[order]

    lengths, types = np.zeros((2, len(codes)), np.int32)
    is_taken = np.zeros(len(codes), bool)
    long_count = np.count_nonzero(matches[:, 2] - matches[:, 1] > MAX_AMBIGUOUS_LENGTH)
    select_matches(matches[:long_count], lengths, types, is_taken)
    matches, is_certain = matches[long_count:], is_certain[long_count:]
    is_doubtful = ~(is_certain | is_taken[matches[:, 1]] | is_taken[matches[:, 2] - 1])
    if is_doubtful.any():
        rows = np.flatnonzero(is_doubtful)[_agree_with_words(matches[is_doubtful], codes)]
        is_certain[rows] = _are_plausible(matches[rows], normalized.text, estimate)
    select_matches(matches[is_certain], lengths, types, is_taken)
    return lengths, types
