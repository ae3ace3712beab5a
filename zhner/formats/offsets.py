"""Documents with offsets as their file counts them, to sentences with validated spans."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zhner.annotation.spans import Sentence, Span
from zhner.formats.conventions import (
    INSIDE_CHARACTER,
    STANDARD,
    Convention,
    Document,
    Mention,
    Unit,
    convert_mentions,
    count_invalid_spans,
    is_span_valid,
    parse_offsets_flag,
)
from zhner.formats.offset_inference import infer_convention, sample_documents
from zhner.formats.source import ExtraFields, ParsedCorpus, ReadContext, RecordError
from zhner.util.diagnostics import WarningCollector, quote_value


class OffsetRules(NamedTuple):
    """`conventions` are the format's own, the usual one first. If `is_closed`, no other is considered."""

    conventions: tuple[Convention, ...] = (STANDARD,)
    is_closed: bool = False
    trims_whitespace: bool = True


class SpanCorpus(NamedTuple):
    """The result of a reader whose offsets still need a convention."""

    format: str
    rules: OffsetRules
    documents: list[Document]


def resolve_offsets(corpus: SpanCorpus, context: ReadContext) -> ParsedCorpus:
    """Convert each document under the file's convention, or under another that reproduces all its stored words."""
    labelled = [document for document in corpus.documents if document.mentions]
    conventions = _rank_conventions(labelled, corpus.rules, context)
    own_shifts = {convention.shift for convention in corpus.rules.conventions}
    sentences, extra_fields = [], []
    for document in corpus.documents:
        convention, spans = _convert_document(document, conventions)
        pairs = list(zip(spans, document.mentions, strict=True))
        if convention is None and (errors := _list_span_errors(document, pairs, conventions[0])):
            context.reject_record(*errors)
            continue
        if convention and convention.shift not in own_shifts and _has_words(document) and not context.options.offsets:
            category = f"record{{s}} read as {convention.format_description()}, which gives the stored entity text"
            context.problems.add(category, document.location)
        entity_fields = {span: mention.fields for span, mention in pairs if mention.fields}
        sentences.append(
            build_sentence(document.text, spans, document.location, context.problems, corpus.rules.trims_whitespace)
        )
        extra_fields.append(ExtraFields(document.fields, entity_fields))
    return ParsedCorpus(corpus.format, sentences, None, extra_fields)


def _has_words(document: Document) -> bool:
    return any(mention.word for mention in document.mentions)


def _rank_conventions(documents: Sequence[Document], rules: OffsetRules, context: ReadContext) -> list[Convention]:
    """The file's convention, followed by those that a document's stored words may select instead."""
    has_tokens = any(document.tokens for document in documents)
    defaults = [each._replace(unit="tokens") if has_tokens else each for each in rules.conventions]
    units: list[Unit] = (
        ["tokens", "codepoints"] if has_tokens else [defaults[0].unit, "codepoints", "utf16", "graphemes"]
    )
    others = [
        Convention(unit, is_inclusive, base) for unit in units for base in (0, 1) for is_inclusive in (False, True)
    ]
    candidates = list(dict.fromkeys(defaults if rules.is_closed else defaults + others))
    if context.options.offsets:
        return [parse_offsets_flag(context.options.offsets, "tokens" if has_tokens else "codepoints"), *candidates]
    if sample := sample_documents([document for document in documents if _has_words(document)]):

        def count_mismatches(convention: Convention) -> int:
            return sum(count_invalid_spans(document, convert_mentions(document, convention)) for document in sample)

        return sorted(candidates, key=count_mismatches) if count_mismatches(candidates[0]) else candidates
    return [infer_convention(documents, defaults, candidates, context)] if documents else candidates


def _convert_document(document: Document, conventions: Sequence[Convention]) -> tuple[Convention | None, list[Span]]:
    """The convention is None, and the spans are those of the first, if none is valid."""
    for convention in conventions:
        spans = convert_mentions(document, convention)
        if not count_invalid_spans(document, spans):
            return convention, spans
        if not _has_words(document):
            break
    return None, convert_mentions(document, conventions[0])


def _list_span_errors(
    document: Document, pairs: Iterable[tuple[Span, Mention]], convention: Convention
) -> list[RecordError]:
    return [
        RecordError(
            mention.location or document.location,
            f"the {mention.type} span [{mention.start}, {mention.end}] "
            + _describe_span_error(document.text, span, mention, convention),
        )
        for span, mention in pairs
        if not (is_span_valid(document.text, span, mention.word) or 0 <= span.start == span.end <= len(document.text))
    ]


def _describe_span_error(text: str, span: Span, mention: Mention, convention: Convention) -> str:
    if is_span_valid(text, span, None):
        return (
            f"does not match its stored text {quote_value(mention.word)}: the text there is "
            f"{quote_value(text[span.start : span.end])}. Correct the offsets or the stored text; "
            "if the text was edited after labelling, restore it."
        )
    if min(mention.start, mention.end) < 0:
        reason = "has a negative offset"
    elif mention.start < convention.base:
        reason = "starts before the text"
    elif convention.unit == "utf16" and INSIDE_CHARACTER in span:
        reason = "splits a character"
    elif span.start > span.end:
        reason = "ends before it starts"
    else:
        reason = f"has its end past the text, which has {len(text)} characters"
    return (
        f"{reason}. The file was read as {convention.format_description()}. "
        "Correct the offsets, or give their convention with --offsets."
    )


def build_sentence(
    text: str, spans: Iterable[Span], location: str, problems: WarningCollector, trims_whitespace: bool = True
) -> Sentence:
    """Keep each distinct span that is not empty. Trimming removes the whitespace that a mouse selection includes."""
    kept = set()
    for span in spans:
        start, end, entity_type = span
        if start == end:
            problems.add("empty span{s} dropped", location, f"{entity_type} at {start}")
        elif not trims_whitespace or not (text[start].isspace() or text[end - 1].isspace()):
            kept.add(span)
        elif (word := text[start:end]).isspace():
            problems.add("span{s} of whitespace alone dropped", location, quote_value(word))
        else:
            problems.add("mention{s} with whitespace at span edge, trimmed", location, quote_value(word))
            kept.add(Span(end - len(word.lstrip()), start + len(word.rstrip()), entity_type))
    return Sentence(text, sorted(kept), location)
