"""The numbers of the report: errors by category, the confusion table, and scores on seen and unseen mentions."""

from __future__ import annotations

import itertools
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from zhner.annotation.spans import Sentence, Span
from zhner.evaluation.evaluator import Evaluation
from zhner.scoring import Counts


class ErrorCategory(Enum):
    """Not strings, so that none can equal an entity type in the confusion table."""

    MISSED = "missed"
    SPURIOUS = "spurious"
    BOUNDARY = "wrong boundary"
    TYPE = "wrong type"


ConfusionLabel = str | ErrorCategory
_SpanGroup = tuple[ErrorCategory, list[Span], list[Span]]  # The category, the gold spans and the predicted spans.


class TaggingError(NamedTuple):
    """Gold and predicted spans that overlap and disagree, or one span without a counterpart."""

    category: ErrorCategory
    sentence: Sentence
    gold: list[Span]
    predicted: list[Span]
    score: float | None  # The highest score of the predicted entities.


class Analysis(NamedTuple):
    """`confusion[gold, predicted]` counts entities: a type's row and column sum to its gold and predicted counts."""

    errors: list[TaggingError]  # By descending score. Missed entities have no score, and come last.
    category_counts: Counter[ErrorCategory]
    confusion: Counter[tuple[ConfusionLabel, ConfusionLabel]]
    counts_by_novelty: dict[str, Counts] | None  # For "seen" and "unseen" mentions.


def _group_by_overlap(gold: list[Span], predicted: list[Span]) -> Iterator[_SpanGroup]:
    """Both lists are sorted. Gold spans may overlap each other, but share a group only through a predicted span."""
    starts, ends = [span.start for span in predicted], [span.end for span in predicted]
    groups: list[tuple[list[Span], range]] = []  # Gold spans, and the indexes of the predicted spans that they overlap.
    for span in gold:
        indexes = range(bisect_right(ends, span.start), bisect_left(starts, span.end))
        if not indexes:
            yield ErrorCategory.MISSED, [span], []
        elif groups and indexes.start < groups[-1][1].stop:
            members, previous = groups[-1]
            members.append(span)
            groups[-1] = members, range(previous.start, max(previous.stop, indexes.stop))
        else:
            groups.append(([span], indexes))
    for members, indexes in groups:
        yield ErrorCategory.BOUNDARY, members, predicted[indexes.start : indexes.stop]
    grouped_indexes = {index for _, indexes in groups for index in indexes}
    for index, span in enumerate(predicted):
        if index not in grouped_indexes:
            yield ErrorCategory.SPURIOUS, [], [span]


def _group_spans(gold: set[Span], predicted: set[Span]) -> Iterator[_SpanGroup]:
    """Put each span that has no exact match in one group. Spans with equal offsets are paired first."""
    predicted_by_offsets = {span[:2]: span for span in sorted(predicted - gold)}
    unpaired_gold = []
    for span in sorted(gold - predicted):
        if counterpart := predicted_by_offsets.pop(span[:2], None):
            yield ErrorCategory.TYPE, [span], [counterpart]
        else:
            unpaired_gold.append(span)
    yield from _group_by_overlap(unpaired_gold, list(predicted_by_offsets.values()))


def _find_errors(evaluation: Evaluation) -> Iterator[TaggingError]:
    for sentence, entities, spans in zip(evaluation.sentences, evaluation.entities, evaluation.spans, strict=True):
        scores = {span: entity["score"] for span, entity in zip(spans, entities, strict=True)}
        for category, gold, predicted in _group_spans(set(sentence.spans), set(spans)):
            score = max((scores[span] for span in predicted), default=None)
            yield TaggingError(category, sentence, gold, predicted, score)


def _list_confusion_cells(error: TaggingError) -> list[tuple[ConfusionLabel, ConfusionLabel]]:
    category, _, gold, predicted, _ = error
    if category is ErrorCategory.TYPE:
        return [(gold[0].type, predicted[0].type)]
    return [*((span.type, category) for span in gold), *((category, span.type) for span in predicted)]


def _count_by_novelty(evaluation: Evaluation, mentions: set[str]) -> dict[str, Counts]:
    """A mention is seen when the same string is an entity, of any type, in the training data."""
    counters = Counter[bool](), Counter[bool](), Counter[bool]()
    for (text, gold, _), predicted in zip(evaluation.sentences, evaluation.spans, strict=True):
        for counter, spans in zip(counters, (gold, predicted, set(gold).intersection(predicted)), strict=True):
            for start, end, _ in spans:
                counter[text[start:end] in mentions] += 1
    return {name: Counts(*(counter[name == "seen"] for counter in counters)) for name in ("seen", "unseen")}


def analyze_errors(evaluation: Evaluation, mentions: set[str] | None) -> Analysis:
    errors = sorted(_find_errors(evaluation), key=lambda error: 1 if error.score is None else -error.score)
    confusion = Counter(itertools.chain.from_iterable(map(_list_confusion_cells, errors)))
    confusion.update({(name, name): counts.correct for name, counts in evaluation.scores.by_type.items()})
    counts_by_novelty = None if mentions is None else _count_by_novelty(evaluation, mentions)
    return Analysis(errors, Counter(error.category for error in errors), confusion, counts_by_novelty)


def sample_errors(errors: Sequence[TaggingError], max_count: int) -> list[TaggingError]:
    """At most `max_count`, in order. Each pair of category and type gets an equal share, so rare ones are all kept."""
    counters: defaultdict[tuple[ErrorCategory, str], Iterator[int]] = defaultdict(itertools.count)
    ranks = [next(counters[error.category, (error.gold or error.predicted)[0].type]) for error in errors]
    return [errors[index] for index in sorted(sorted(range(len(errors)), key=ranks.__getitem__)[:max_count])]
