"""Annotation files beside their texts: brat's `.ann`, and the offset tables of CCKS 2017 and 2018."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product
from os.path import isfile
from pathlib import Path

from zhner.formats.conventions import (
    INCLUSIVE,
    STANDARD,
    UTF16,
    Convention,
    Document,
    Mention,
    convert_mentions,
    count_invalid_spans,
)
from zhner.formats.offsets import OffsetRules, SpanCorpus
from zhner.formats.source import RecordError, Source
from zhner.util.diagnostics import quote_value
from zhner.util.errors import ZhnerError
from zhner.util.textfile import read_text

_BRAT_RULES = OffsetRules((STANDARD, UTF16), is_closed=True)
_BRAT_ENTITY = re.compile(
    r"(T\S*)[\t ]+(\S+)[\t ]+(\d{1,12}[\t ]+\d{1,12}(?:;\d{1,12} \d{1,12})*)(?:[\t ](.*))?", re.DOTALL
)
_BRAT_OTHER = re.compile(r"(?:(?:[REAMN][A-Za-z]*|#[A-Za-z]*)\d\S*|\*|#)(?:\s|\Z)")
_BRAT_EVENT_TRIGGER = re.compile(r"E[A-Za-z]*\d\S*\s+[^\s:]+:(\S+)")
_CCKS_RULES = OffsetRules((INCLUSIVE, STANDARD))
_CCKS_TEXT_SUFFIX = ".txtoriginal.txt"
_CCKS_ENTITY = re.compile(r"(.*?)\s+(\d{1,12})\s+(\d{1,12})\s+(\S.*)")


def find_annotation_path(path: Path) -> Path | None:
    """The annotation file of `path`, if `path` is the text of a pair."""
    if path.name.endswith(_CCKS_TEXT_SUFFIX):
        annotation_path = path.with_name(path.name.removesuffix("original.txt"))
        return annotation_path if isfile(annotation_path) else None
    candidates = (path.with_suffix(".ann"), path.with_name(f"{path.name}.ann")) if path.suffix == ".txt" else ()
    return next(filter(isfile, candidates), None)


def get_ccks_text_path(path: Path) -> Path:
    return path.parent / f"{path.stem}{_CCKS_TEXT_SUFFIX}"


def is_ccks_table(source: Source) -> bool:
    return source.path.suffix == ".txt" and isfile(get_ccks_text_path(source.path))


def read_ccks_table(source: Source) -> SpanCorpus:
    def parse_line(location: str, line: str) -> Iterator[Mention]:
        if not (match := _CCKS_ENTITY.fullmatch(line)):
            raise RecordError(location, f"{quote_value(line)} is not 'word<tab>start<tab>end<tab>type'. Correct it.")
        yield Mention(int(match[2]), int(match[3]), match[4], match[1], location=location)

    text_path = get_ccks_text_path(source.path)
    documents = _read_document(
        source, text_path, read_text(text_path, source.options.encoding), parse_line, _CCKS_RULES
    )
    return SpanCorpus("ccks2017", _CCKS_RULES, documents)


def has_brat_lines(source: Source) -> bool:
    return any(_BRAT_ENTITY.fullmatch(line.strip()) for line in source.head)


def read_brat(source: Source) -> SpanCorpus:
    triggers = {match[1] for line in source.lines if (match := _BRAT_EVENT_TRIGGER.match(line.strip()))}
    text_path = source.path.with_suffix(".txt")
    if not isfile(text_path):
        raise ZhnerError(f"{source.name}: its text, {text_path}, is missing. Put the two files in one directory.")
    text = read_text(text_path, source.options.encoding)

    def parse_line(location: str, line: str) -> Iterator[Mention]:
        if _BRAT_OTHER.match(line):
            return
        if not (match := _BRAT_ENTITY.fullmatch(line)):
            reason = f"{quote_value(line)} is not a brat annotation. An entity is 'T1<tab>LOC 3 5<tab>北京'."
            raise RecordError(location, reason)
        identifier, entity_type, offsets, word = match.groups()
        fragments = sorted([int(offset) for offset in fragment.split()] for fragment in offsets.split(";"))
        if identifier in triggers:
            source.problems.add("event trigger{s} left out, not being entities", location, identifier)
        elif _is_contiguous(text, fragments, word):
            yield Mention(fragments[0][0], fragments[-1][1], entity_type, word, location=f"{location}: {identifier}")
        else:
            source.problems.add("discontinuous span{s} dropped", location, identifier)

    return SpanCorpus("brat", _BRAT_RULES, _read_document(source, text_path, text, parse_line, _BRAT_RULES))


def _is_contiguous(text: str, fragments: list[list[int]], word: str | None) -> bool:
    """brat splits a selection at each line break, and joins the fragments' texts with spaces."""
    gaps = [(first[1], second[0]) for first, second in pairwise(fragments)]
    if all(not text[start:end].strip() for start, end in gaps):
        return True
    # The offsets may predate a change of line endings.
    is_short = all(end - start <= 2 for start, end in gaps)
    return bool(is_short and word and re.search(r"\s+".join(map(re.escape, word.split())), text))


def _read_document(
    source: Source, text_path: Path, text: str, parse_line: Callable[[str, str], Iterator[Mention]], rules: OffsetRules
) -> list[Document]:
    """One document, or none if a line is invalid."""
    mentions: list[Mention] = []
    errors = []
    for location, line in source.list_nonblank_lines():
        try:
            mentions += parse_line(location, line.strip())
        except RecordError as error:
            errors.append(error)
    if errors:
        source.reject_record(*errors)
        return []
    if not source.head:
        source.problems.add("empty annotation file{s}, read as text with no entities", source.name)
    return [_undo_resaving(Document(source.name, text, mentions), text_path, rules.conventions)]


def _undo_resaving(document: Document, text_path: Path, conventions: Sequence[Convention]) -> Document:
    """Offsets count every character of the file, but saving it again can add or remove CRs and a byte-order mark."""
    if not all(mention.word for mention in document.mentions) or any(
        not count_invalid_spans(document, convert_mentions(document, convention)) for convention in conventions
    ):
        return document
    with text_path.open("rb") as file:
        prefixes = ("", "\ufeff") if file.read(3) == codecs.BOM_UTF8 else ("",)
    for line_ending, prefix, convention in product(("\n", "\r\n"), prefixes, conventions):
        original = document._replace(text=prefix + re.sub("\r?\n", line_ending, document.text))
        spans = convert_mentions(original, convention)
        if not count_invalid_spans(original, spans):
            convert = _build_line_converter(original.text, len(prefix), document.text)
            pairs = zip(document.mentions, spans, strict=True)
            mentions = [mention._replace(start=convert(span.start), end=convert(span.end)) for mention, span in pairs]
            return document._replace(mentions=mentions)
    return document


def _build_line_converter(original_text: str, prefix_length: int, text: str) -> Callable[[int], int]:
    """From an offset in `original_text` to that of the same line and column in `text`."""
    original_starts, starts = (
        [0, *(match.end() for match in re.finditer("\n", each))] for each in (original_text, text)
    )
    original_starts[0] = prefix_length

    def convert_offset(offset: int) -> int:
        line_index = bisect_right(original_starts, offset, lo=1) - 1
        return min(max(starts[line_index] + offset - original_starts[line_index], 0), len(text))

    return convert_offset
