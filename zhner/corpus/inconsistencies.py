"""Mentions that a corpus labels with several types, or labels only in some locations."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zhner.annotation.spans import Sentence
from zhner.util.parallel import batch_by_size

_MIN_SEARCHED_LENGTH = 2  # A single character is usually part of another word.


class Inconsistency(NamedTuple):
    """`locations` lists where `mention` has each type. The key None is for its unlabelled occurrences."""

    mention: str
    locations: dict[str | None, list[str]]

    def compute_majority_share(self) -> float:
        """The share of occurrences that have the commonest type. Near 1, the others are probably errors."""
        labelled_counts = (len(each) for entity_type, each in self.locations.items() if entity_type is not None)
        return max(labelled_counts) / sum(map(len, self.locations.values()))


def find_inconsistencies(sentences: Sequence[Sentence]) -> list[Inconsistency]:
    """The likeliest errors come first. An occurrence that overlaps another label does not count as unlabelled."""
    locations_by_mention: dict[str, dict[str | None, list[str]]] = {}
    for text, spans, location in sentences:
        for start, end, entity_type in spans:
            locations_by_mention.setdefault(text[start:end], {}).setdefault(entity_type, []).append(location)
    searched_mentions = [mention for mention in locations_by_mention if len(mention) >= _MIN_SEARCHED_LENGTH]
    for mention, location in _find_unlabelled_occurrences(sentences, searched_mentions):
        locations_by_mention[mention].setdefault(None, []).append(location)
    inconsistencies = [Inconsistency(*item) for item in locations_by_mention.items() if len(item[1]) > 1]
    return sorted(inconsistencies, key=Inconsistency.compute_majority_share, reverse=True)


def _find_unlabelled_occurrences(sentences: Sequence[Sentence], mentions: list[str]) -> Iterator[tuple[str, str]]:
    """The leftmost longest matches in the text between labels, each with its location."""
    from zhner.segment import Text  # These import numba, which the other checks of a corpus do not need.
    from zhner.text.matching import MAX_TERM_LENGTH, TermMatcher

    mentions = [mention for mention in mentions if len(mention) <= MAX_TERM_LENGTH]
    terms = Text(mentions)
    matcher = TermMatcher(terms.codes, terms.lengths)
    for gaps in batch_by_size(_iterate_gaps(sentences), lambda gap: len(gap[0])):
        text = Text([gap for gap, _ in gaps])
        gap_ends = list(itertools.accumulate(len(gap) + 1 for gap, _ in gaps))  # A separator follows each.
        previous_end = 0
        for index, start, end in sorted(matcher.find_matches(text.codes).tolist(), key=lambda row: (row[1], -row[2])):
            if start >= previous_end and not any(_is_inside_latin_word(text.string, each) for each in (start, end)):
                previous_end = end
                yield mentions[index], gaps[bisect.bisect_right(gap_ends, start)][1]


def _iterate_gaps(sentences: Sequence[Sentence]) -> Iterator[tuple[str, str]]:
    """Each run of text without a label, and its sentence's location."""
    for text, spans, location in sentences:
        gap_start = 0
        for start, end, _ in [*spans, (len(text), len(text), "")]:
            if start - gap_start >= _MIN_SEARCHED_LENGTH:
                yield text[gap_start:start], location
            gap_start = max(gap_start, end)


def _is_inside_latin_word(text: str, offset: int) -> bool:
    pair = text[offset - 1 : offset + 1] if offset else ""
    return len(pair) == 2 and pair.isascii() and pair.isalnum()
