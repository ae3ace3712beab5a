"""Maps entities, whose offsets count characters, onto a document's tokens."""

from __future__ import annotations

import itertools
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from spacy.tokens import Doc, Span

from zhner.annotation.spans import Entity

Doc.set_extension("zhner_entities", default=None, force=True)
Span.set_extension("zhner_score", default=None, force=True)


class AlignmentWarning(UserWarning):
    """An entity is in `doc._.zhner_entities` but not in `doc.ents`, because it has no token of its own."""


def set_entities(doc: Doc, entities: list[Entity], split_tokens: bool, overwrite_ents: bool) -> None:
    """Add `entities`, which have scores and do not overlap, to `doc.ents`.

    A token that crosses an entity's boundary is split if `split_tokens`; otherwise the entity expands to include it.
    Where an entity overlaps one of an earlier component, it replaces that one only if `overwrite_ents`.
    """
    doc._.zhner_entities = entities
    if not overwrite_ents:
        entities = _exclude_overlapping(entities, doc.ents)
    if split_tokens:
        _split_tokens_at(doc, sorted({offset for entity in entities for offset in (entity["start"], entity["end"])}))
    spans: list[Span] = []
    for entity in entities:
        span = doc.char_span(entity["start"], entity["end"], entity["type"], alignment_mode="expand")
        if not span or (spans and span.start < spans[-1].end):
            message = "an entity has no token of its own, so it is only in doc._.zhner_entities."
            warnings.warn(message + ("" if split_tokens else " Set split_tokens=True."), AlignmentWarning, stacklevel=2)
            continue
        span._.zhner_score = entity["score"]
        spans.append(span)
    token_indexes = {index for span in spans for index in range(span.start, span.end)}
    doc.ents = spans + [span for span in doc.ents if token_indexes.isdisjoint(range(span.start, span.end))]


def _exclude_overlapping(entities: list[Entity], spans: Sequence[Span]) -> list[Entity]:
    starts, ends = [span.start_char for span in spans], [span.end_char for span in spans]
    return [entity for entity in entities if bisect_right(ends, entity["start"]) >= bisect_left(starts, entity["end"])]


def _find_inner_offsets(doc: Doc, offsets: list[int]) -> dict[int, list[int]]:
    """By token index, those of the sorted character `offsets` that lie inside the token."""
    inner_offsets: dict[int, list[int]] = {}
    for offset in offsets:
        index = bisect_left(doc, offset, key=lambda token: token.idx) - 1
        if index >= 0 and offset < doc[index].idx + len(doc[index]):
            inner_offsets.setdefault(index, []).append(offset)
    return inner_offsets


def _split_tokens_at(doc: Doc, offsets: list[int]) -> None:
    """Make each of the sorted character `offsets` a token boundary. The first part keeps its token's head."""
    if not (offsets_by_token := _find_inner_offsets(doc, offsets)):
        return
    is_parsed, part_starts = doc.has_annotation("DEP"), set(itertools.chain(*offsets_by_token.values()))
    with doc.retokenize() as retokenizer:
        for token_index, inner_offsets in offsets_by_token.items():
            token = doc[token_index]
            bounds = [0, *(offset - token.idx for offset in inner_offsets), len(token)]
            parts = [token.text[start:end] for start, end in itertools.pairwise(bounds)]
            heads = [token.head] + [(token, 0 if is_parsed else index) for index in range(1, len(parts))]
            retokenizer.split(token, parts, heads)
    # spaCy leaves the new parts with the annotations of whichever tokens had their indexes before the split.
    for token in doc:
        if token.idx in part_starts:
            previous = doc[token.i - 1]
            token.tag, token.pos, token.morph = previous.tag, previous.pos, previous.morph
            token.lemma_, token.ent_type = token.text if previous.lemma else "", previous.ent_type
            if is_parsed:
                token.dep_ = "dep"
            else:
                token.is_sent_start = None
