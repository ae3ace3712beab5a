"""Tagging labelled sentences and scoring the result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from zhner.annotation.spans import Entity, Sentence, Span
from zhner.inference.tagger import Tagger, convert_to_spans
from zhner.scoring import Scores, score_sentences


class Evaluation(NamedTuple):
    sentences: Sequence[Sentence]
    entities: list[list[Entity]]
    spans: list[list[Span]]
    scores: Scores


def evaluate_tagger(tagger: Tagger, sentences: Sequence[Sentence]) -> Evaluation:
    entities = list(tagger.tag_many(sentence.text for sentence in sentences))
    spans = list(map(convert_to_spans, entities))
    return Evaluation(sentences, entities, spans, score_sentences(sentences, spans))
