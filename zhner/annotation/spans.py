"""Text with typed spans: the one form in which sentences travel between modules."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypedDict


class Span(NamedTuple):
    """Code points `start` up to, but not including, `end`."""

    start: int
    end: int
    type: str


class Sentence(NamedTuple):
    """`spans` are sorted, and may overlap. `place` is the location that it was read from, such as FILE:LINE."""

    text: str
    spans: Sequence[Span]
    place: str = ""


def flatten_sentence(sentence: Sentence) -> Sentence:
    """Of overlapping spans keep the longest, and on a tie the earlier."""
    if all(first.end <= second.start for first, second in pairwise(sentence.spans)):
        return sentence
    occupied, kept = bytearray(len(sentence.text)), []
    for span in sorted(sentence.spans, key=lambda span: (span.start - span.end, span.start)):
        if not (occupied[span.start] or occupied[span.end - 1]):  # It is too short to enclose a span that was kept.
            occupied[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return sentence._replace(spans=sorted(kept))


class _EntityFields(TypedDict):
    word: str
    start: int
    end: int
    type: str


class Entity(_EntityFields, total=False):
    """What the tagger returns: `word` is `text[start:end]`. `score` is there only when asked for."""

    score: float
