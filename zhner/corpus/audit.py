"""The statistics of a corpus, and the problems within it or between its splits."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from zhner.annotation.spans import Sentence, Span
from zhner.corpus.inconsistencies import Inconsistency, find_inconsistencies
from zhner.formats import Corpus
from zhner.util.diagnostics import WarningCollector, quote_value
from zhner.util.errors import ZhnerError

MAX_LOCATIONS_PER_PROBLEM = 10
MAX_LISTED_MENTIONS = 20
_MAX_LOCATIONS_PER_TYPE = 2

logger = logging.getLogger(__name__)


def describe_corpus(corpus: Corpus, max_listed_mentions: int | None = None) -> str:
    """The report of the `check` command."""
    sentences = corpus.sentences
    lengths = sorted(len(sentence.text) for sentence in sentences)
    longest = max(sentences, key=lambda sentence: len(sentence.text))
    mention_counts: dict[str, Counter[str]] = {}
    for text, spans, _ in sentences:
        for start, end, entity_type in spans:
            mention_counts.setdefault(entity_type, Counter())[text[start:end]] += 1
    lines = [
        f"format: {corpus.format}",
        f"scheme: {corpus.scheme or 'none (the file holds spans)'}",
        f"sentences: {len(sentences):,} ({sum(not sentence.spans for sentence in sentences):,} with no entities)",
        f"characters: {sum(lengths):,}",
        f"length: shortest {lengths[0]:,}, median {lengths[len(lengths) // 2]:,}, "
        f"95th percentile {lengths[len(lengths) * 95 // 100]:,}, longest {lengths[-1]:,} at {longest.place}",
        f"entities: {sum(counts.total() for counts in mention_counts.values()):,}",
    ]
    for entity_type, counts in sorted(mention_counts.items(), key=lambda item: (-item[1].total(), item[0])):
        examples = ", ".join(quote_value(mention) for mention, _ in counts.most_common(3))
        lines.append(f"  {entity_type}: {counts.total():,} ({len(counts):,} distinct), such as {examples}")
    collectors = corpus.problems, _find_repeated_sentences(sentences)
    problems = [line for collector in collectors for line in collector.format_summary(MAX_LOCATIONS_PER_PROBLEM)]
    lines += ["problems:", *(f"  {line}" for line in problems)] if problems else ["problems: none"]
    lines += _format_inconsistencies(find_inconsistencies(sentences), max_listed_mentions or MAX_LISTED_MENTIONS)
    return "\n".join(lines) + "\n"


def _format_inconsistencies(inconsistencies: Sequence[Inconsistency], max_listed: int) -> Iterator[str]:
    groups = {
        "mentions labelled with several types": [
            each for each in inconsistencies if len(each.locations.keys() - {None}) > 1
        ],
        "mentions labelled only in some locations": [each for each in inconsistencies if None in each.locations],
    }
    for title, group in groups.items():
        if group:
            yield f"{title}: {len(group):,}" + (f" (the first {max_listed:,})" if len(group) > max_listed else "")
        for mention, locations in group[:max_listed]:
            counts = (
                f"{entity_type or 'unlabelled'} {len(each):,} ({', '.join(each[:_MAX_LOCATIONS_PER_TYPE])})"
                for entity_type, each in sorted(locations.items(), key=lambda item: -len(item[1]))
            )
            yield f"  {quote_value(mention)}: {'; '.join(counts)}"


def _find_repeated_sentences(sentences: Sequence[Sentence]) -> WarningCollector:
    problems = WarningCollector()
    labellings_by_text: dict[str, dict[tuple[Span, ...], str]] = {}
    for text, spans, location in sentences:
        if not text.strip():
            continue
        locations = labellings_by_text.setdefault(text, {})
        if tuple(spans) in locations:
            problems.add("duplicate sentence{s}", location, f"same as {locations[tuple(spans)]}")
            continue
        if locations:
            problems.add("sentence{s} labelled two ways", location, f"differs from {next(iter(locations.values()))}")
        locations[tuple(spans)] = location
    return problems


def check_splits(train: Sequence[Sentence], others: Mapping[str, Sequence[Sentence]], train_name: str) -> None:
    """Refuse a training set without entities. Warn of texts of `others` that it has, and of types that it lacks."""
    train_types = {span.type for sentence in train for span in sentence.spans}
    if not train_types:
        raise ZhnerError(
            f"{train_name}: the training data has no entities, so there is nothing to learn. "
            "Label some, or see how the file was read with the check command."
        )
    train_texts = {sentence.text for sentence in train if sentence.text.strip()}
    for name, sentences in others.items():
        problems = WarningCollector()
        locations_by_unseen_type: dict[str, list[str]] = {}
        for text, spans, location in sentences:
            if text in train_texts:
                problems.add(f"sentence{{s}} also in train, which inflates the score on {name}", location or name)
            for span in spans:
                if span.type not in train_types:
                    locations_by_unseen_type.setdefault(span.type, []).append(location or name)
        for entity_type, locations in locations_by_unseen_type.items():
            problems.add(
                f"type{{s}} in {name} but not in the training data, counted as missed",
                f"{entity_type} first at {locations[0]}",
                f"{len(locations):,} in all",
            )
        problems.log_warnings(logger)
