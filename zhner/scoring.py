"""Precision, recall and F1 of entities. An entity is correct when its start, end and type all are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from operator import ne
from typing import Any, NamedTuple

from zhner.annotation.schemes import spans_to_tags
from zhner.annotation.spans import Sentence, Span, flatten_sentence

BOOTSTRAP_RESAMPLE_COUNT = 2000


def _to_percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


class Counts(NamedTuple):
    """Numbers of entities, and the measures that follow from them, in percent."""

    gold: int
    found: int
    correct: int

    @property
    def precision(self) -> float:
        return _to_percent(self.correct, self.found)

    @property
    def recall(self) -> float:
        return _to_percent(self.correct, self.gold)

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall) if self.correct else 0.0

    def to_json(self) -> dict[str, float]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, **self._asdict()}


class Scores(NamedTuple):
    """`overall` is the micro average. `by_type` is sorted, and holds every type that is in gold or was found."""

    overall: Counts
    by_type: dict[str, Counts]
    tokens: int
    correct_tokens: int

    @property
    def accuracy(self) -> float:
        return _to_percent(self.correct_tokens, self.tokens)

    def to_json(self) -> dict[str, Any]:
        return {
            "overall": self.overall.to_json(),
            "by_type": {name: counts.to_json() for name, counts in self.by_type.items()},
            "tokens": self.tokens,
            "correct_tokens": self.correct_tokens,
            "accuracy": self.accuracy,
        }


def score_spans(pairs: Iterable[tuple[Sequence[Span], Sequence[Span]]], tokens: int, correct_tokens: int) -> Scores:
    """Score one pair of gold and predicted spans for each sentence."""
    gold_spans: list[Span] = []
    predicted_spans: list[Span] = []
    correct_spans: list[Span] = []
    for expected, predicted in pairs:
        gold_spans += expected
        predicted_spans += predicted
        correct_spans += set(expected).intersection(predicted)
    span_lists = gold_spans, predicted_spans, correct_spans
    counters = [Counter(entity_type for _, _, entity_type in spans) for spans in span_lists]
    by_type = {name: Counts(*(counter[name] for counter in counters)) for name in sorted(counters[0] | counters[1])}
    return Scores(Counts(*map(len, span_lists)), by_type, tokens, correct_tokens)


def score_sentences(gold: Sequence[Sentence], predicted: Sequence[Sequence[Span]]) -> Scores:
    """Score the spans predicted for each sentence against all its gold spans, overlapping ones included.

    A token is a character, and is correct when its BIO tag equals that of the flattened gold spans.
    """
    pairs = [(sentence.spans, spans) for sentence, spans in zip(gold, predicted, strict=True)]
    token_count = sum(len(sentence.text) for sentence in gold)
    error_count = sum(
        sum(map(ne, *(_build_flat_tags(sentence.text, spans) for spans in pair)))
        for sentence, pair in zip(gold, pairs, strict=True)
        if pair[0] != pair[1]
    )
    return score_spans(pairs, token_count, token_count - error_count)


def _build_flat_tags(text: str, spans: Sequence[Span]) -> list[str]:
    return spans_to_tags(len(text), flatten_sentence(Sentence(text, spans)).spans, "iob")


def bootstrap_f1_interval(
    gold_sentences: Sequence[Sentence], predicted_spans: Sequence[Sequence[Span]]
) -> tuple[float, float]:
    """The 95% percentile interval of micro F1, in percent, over seeded resamples of the sentences."""
    import numpy as np  # conlleval.py imports this module, and starts faster without numpy.

    # F1 is 2 * correct / (gold + predicted), so sentences with equal counts are interchangeable,
    # and a resample is one multinomial draw over the distinct counts.
    frequencies = Counter(
        (2 * len(set(sentence.spans).intersection(spans)), len(sentence.spans) + len(spans))
        for sentence, spans in zip(gold_sentences, predicted_spans, strict=True)
    )
    counts = np.array(sorted(frequencies))
    if not counts.any():
        return 0.0, 0.0
    probabilities = [frequencies[key] / len(gold_sentences) for key in sorted(frequencies)]
    draws = np.random.default_rng(0).multinomial(len(gold_sentences), probabilities, BOOTSTRAP_RESAMPLE_COUNT)
    numerators, denominators = (draws @ counts).T
    is_defined = denominators > 0
    low, high = np.percentile(100 * numerators[is_defined] / denominators[is_defined], [2.5, 97.5])
    return float(low), float(high)
