"""Splitting long text into chunks that the network reads one at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from zhner.annotation.spans import Sentence, Span

SENTENCE_ENDS = "。！？!?；;\n"
TRAINING_CHUNK_LENGTH = 200  # Characters.
TAGGING_CHUNK_LENGTH = 512
_CONTEXT_LENGTH = 32  # Characters that an entity near a window's edge still sees.


class ChunkingRules(NamedTuple):
    """`stops` are sentence ends that occur in no entity; `longest` is the longest entity's length. Both are saved."""

    stops: str = SENTENCE_ENDS
    longest: int = 0

    def extend_for_mentions(self, mentions: Iterable[str]) -> ChunkingRules:
        """The rules under which none of `mentions` is split either."""
        mentions = list(mentions)
        joined = "".join(mentions)
        stops = "".join(stop for stop in self.stops if stop not in joined)
        return ChunkingRules(stops, max(self.longest, max(map(len, mentions), default=0)))


class Window(NamedTuple):
    """The network reads `start` to `end`; its entities count from `owned_start` to `owned_end`."""

    start: int
    end: int
    owned_start: int
    owned_end: int


def _find_last_mark_end(text: str, marks: str, start: int, end: int) -> int:
    return max((text.rfind(mark, start, end) for mark in marks), default=-1) + 1


def split_windows(text: str, chunking: ChunkingRules) -> Iterator[Window]:
    """Split at sentence ends. Where there is none, neighbours overlap by enough to see any entity whole."""
    margin = chunking.longest + _CONTEXT_LENGTH
    size = max(TAGGING_CHUNK_LENGTH, 2 * margin)
    start = owned_start = 0
    while len(text) - owned_start > size:
        if cut := _find_last_mark_end(text, chunking.stops, owned_start, owned_start + size):
            yield Window(start, cut, owned_start, cut)
            start = owned_start = cut
        else:
            cut = owned_start + size
            yield Window(start, min(len(text), cut + margin), owned_start, cut)
            start, owned_start = cut - margin, cut
    yield Window(start, len(text), owned_start, len(text))


def chunk_sentence(sentence: Sentence) -> Iterator[Sentence]:
    """Split at a sentence end, else at a comma or a space, else anywhere, but never inside an entity."""
    text, spans = sentence.text, sentence.spans
    if len(text) <= TRAINING_CHUNK_LENGTH:
        yield sentence
        return
    start = first = 0
    while start < len(text):
        cut = min(len(text), start + TRAINING_CHUNK_LENGTH)
        if cut < len(text):
            cut = (
                _find_last_mark_end(text, SENTENCE_ENDS, start, cut)
                or _find_last_mark_end(text, "，,、 ", start, cut)
                or cut
            )
        last = first
        while last < len(spans) and spans[last].start < cut:
            cut, last = max(cut, spans[last].end), last + 1
        chunk_spans = [Span(span.start - start, span.end - start, span.type) for span in spans[first:last]]
        yield Sentence(text[start:cut], chunk_spans, sentence.place)
        start, first = cut, last


def chunk_sentences(sentences: Iterable[Sentence]) -> list[Sentence]:
    return [chunk for sentence in sentences for chunk in chunk_sentence(sentence)]
