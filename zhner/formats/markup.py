"""A sentence a line, with its entities marked in the text or listed after it. Each syntax is a row of patterns."""

from __future__ import annotations

import html
import re
from typing import NamedTuple

from zhner.annotation.spans import Span
from zhner.formats.offsets import SpanCorpus, build_sentence
from zhner.formats.records import parse_records
from zhner.formats.source import ParsedCorpus, RecordError, Source
from zhner.util.diagnostics import quote_value

_STRUCTURAL_ELEMENT = r"(?i:doc|document|docs|corpus|root|text|s|sent|sentence|p|w|html|head|body|div|span|a|b|i|br)\b"
_NAME_ELEMENT = "(?:E?NAMEX|TIMEX|NUMEX)"
_TRAILING_SPAN = re.compile(r"\|\|\|\s*\d+\s+\d+\s+\S")
_MIN_MARKED_LINE_SHARE = 0.1


class Markup(NamedTuple):
    """Regular expressions. `opening` or `closing` has the group `type`; matches of `ignored` are not text."""

    opening: str
    closing: str
    ignored: str = "(?!)"
    has_character_references: bool = False


MARKUPS = {
    "boson": Markup(r"\{\{(?P<type>\w[\w .-]*)[:：]", r"\}\}"),
    "yedda": Markup(r"\[[@$]", r"#(?P<type>[^#*\[\]]+)\*\]"),
    "opennlp": Markup(r" ?<START:(?P<type>[^<>\s]+)> ?", " ?<END> ?"),
    "enamex": Markup(
        rf"<{_NAME_ELEMENT} +TYPE=\"(?P<type>[^\"<>]+)\"[^<>]*>", f"</{_NAME_ELEMENT}>", r"</?[?\w][^<>]*>", True
    ),
    "xml": Markup(
        rf"<(?!{_STRUCTURAL_ELEMENT})(?P<type>[^\W\d][\w.-]*)>",
        rf"</(?!{_STRUCTURAL_ELEMENT})(?P<closed_type>[\w.-]+)>",
        rf"</?{_STRUCTURAL_ELEMENT}[^<>]*>|<[?!][^<>]*>",
        True,
    ),
    "rasa": Markup(
        r"\[(?=[^\[\]]+\]\([^\W\d][\w-]*(?::[^()/]*)?\))",
        r"\]\((?P<type>[^\W\d][\w-]*)(?::[^()/]*)?\)",
        r"^\s*(?:##|(?:- )?(?:version|nlu|intent|examples):).*|^\s*- ",
    ),
}


def detect_markup(source: Source) -> str | None:
    for name, markup in MARKUPS.items():
        opening, closing = re.compile(markup.opening), re.compile(markup.closing)
        count = sum(bool((match := opening.search(line)) and closing.search(line, match.end())) for line in source.head)
        if count > _MIN_MARKED_LINE_SHARE * len(source.head):
            return name
    return None


def read_markup(source: Source, name: str) -> ParsedCorpus:
    markup = MARKUPS[name]
    pattern = re.compile(f"(?P<opening>{markup.opening})|(?P<closing>{markup.closing})|{markup.ignored}|\\Z")
    sentences = []
    for location, line in source.list_nonblank_lines():
        try:
            text, spans = _strip_markup(line.rstrip(" \t"), location, pattern, markup.has_character_references)
        except RecordError as error:
            source.reject_record(error)
        else:
            if text.strip():
                sentences.append(build_sentence(text, spans, location, source.problems))
    return ParsedCorpus(name, sentences)


def _strip_markup(line: str, location: str, pattern: re.Pattern[str], has_references: bool) -> tuple[str, list[Span]]:
    """Marks may nest."""
    text, spans, consumed = "", [], 0
    stack: list[tuple[int, re.Match[str]]] = []
    for match in pattern.finditer(line):
        segment = line[consumed : match.start()]
        text += html.unescape(segment) if has_references else segment
        consumed = match.end()
        if match["opening"]:
            stack.append((len(text), match))
        elif match["closing"]:
            if not stack or match.groupdict().get("closed_type") not in (None, stack[-1][1]["type"]):
                raise RecordError(location, f"{quote_value(match[0])} has no opening mark. Add it, or delete this one.")
            start, opening = stack.pop()
            spans.append(Span(start, len(text), (opening["type"] or match["type"]).strip() or "ENT"))
    if stack:
        raise RecordError(location, f"{quote_value(line[stack[-1][1].start() :])} has no closing mark. Add it.")
    return text, spans


def has_trailing_spans(source: Source) -> bool:
    return sum(bool(_TRAILING_SPAN.search(line)) for line in source.head) > _MIN_MARKED_LINE_SHARE * len(source.head)


def read_trailing_spans(source: Source) -> ParsedCorpus | SpanCorpus:
    """CHIP 2020's `text|||start end type|||`."""
    records = []
    for location, line in source.list_nonblank_lines():
        text, *entities = re.split(r"\|\|\|(?!\|)", line)
        records.append((location, {"text": text, "entities": [each.split() for each in entities if each.strip()]}))
    return parse_records(source, records, "chip2020")
