"""Sentences with a list of tags each: in a record's field, on the same or the next line, or in a parallel file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from zhner.annotation.tags import is_tag, is_typed_tag
from zhner.formats import roles
from zhner.formats.json_values import is_string_list
from zhner.formats.source import HEAD_LINE_COUNT, ExtraFields, LocatedRecord, ParsedCorpus, RecordError, Source
from zhner.formats.tokens import SpelledSentence, assemble_spelled_sentences
from zhner.util.diagnostics import quote_value
from zhner.util.errors import ZhnerError

_TAG_SEPARATOR = re.compile(r"[\s\x02,]+")
_MAX_WORD_LENGTH = 4  # A longer text under one tag has probably lost its other tags.
_PART_SEPARATOR = re.compile(r" ?(?:\|\|\||-seq-) ?")
_TOKEN_SEPARATORS = "\x02 \t"  # PaddleNLP separates with U+0002.


def split_tags(value: Any) -> list[Any]:
    """The items of a list, or of a string with separators. `[token, tag]` pairs give their tags."""
    if isinstance(value, str):
        return [tag for tag in _TAG_SEPARATOR.split(value) if tag]
    if not isinstance(value, list):
        return []
    return [item[1] for item in value] if _is_pair_list(value) else value


def _is_pair_list(value: Any) -> bool:
    return isinstance(value, list) and all(is_string_list(item) and len(item) == 2 for item in value)


def is_tag_list(value: Any, min_length: int = 2) -> bool:
    """A few invalid tags are tolerated here, so that reading reports them."""
    tags = split_tags(value)
    if isinstance(value, list) and "O" in tags:
        return len(tags) >= min_length
    return len(tags) >= min_length and 2 * sum(isinstance(tag, str) and is_tag(tag) for tag in tags) > len(tags)


def is_tag_field(values: Iterable[Any], accepts_ids: bool = True) -> bool:
    """Whether most of a field's first values are lists of tags, or of the integer ids of tags."""
    sample = list(islice(filter(None, values), 20))
    count = sum(
        is_tag_list(value, 1) or (accepts_ids and isinstance(value, list) and all(type(item) is int for item in value))
        for value in sample
    )
    return 2 * count > len(sample) and any(len(split_tags(value)) > 1 or isinstance(value, list) for value in sample)


def split_tokens(value: Any, tag_count: int) -> Sequence[str] | None:
    """The division of `value` into `tag_count` tokens, if there is one."""
    if not isinstance(value, str):
        return (
            value
            if isinstance(value, list) and len(value) == tag_count and (not value or is_string_list(value))
            else None
        )
    for text in (value, value.strip()):
        if len(text) == 2 * tag_count - 1 and set(text[1::2]) <= set(_TOKEN_SEPARATORS):
            return text[::2]  # A token may itself be a space.
        for separator in _TOKEN_SEPARATORS:
            if separator in text and len(tokens := list(filter(None, text.split(separator)))) == tag_count:
                return tokens
        if len(text) == tag_count:
            return text
    characters = "".join(value.split())
    if tag_count == 1 and 0 < len(characters) <= _MAX_WORD_LENGTH and characters == value.strip():
        return [characters]
    return characters if len(characters) == tag_count else None


def _pair_tokens(location: str, text: Any, labels: Any, stated_text: str = "") -> SpelledSentence:
    tags = split_tags(labels)
    if not tags and text:
        raise RecordError(location, f"the text has no tags, only {quote_value(labels)}. Label it, or delete it.")
    if not all(isinstance(tag, str) for tag in tags):
        raise RecordError(
            location,
            f"the tags are {quote_value(tags)}, and the file does not name them. Replace each id with its tag, such "
            "as B-LOC; in Hugging Face datasets, ClassLabel.int2str does that.",
        )
    if (tokens := split_tokens(text, len(tags))) is None:
        count = (
            len(text)
            if isinstance(text, list)
            else len(parts)
            if len(parts := re.split("[\x02 ]+", str(text).strip())) > 1
            else len(str(text))
        )
        raise RecordError(
            location,
            f"{quote_value(text)} has {count} tokens, but there are {len(tags)} tags. Give each token one tag.",
        )
    return SpelledSentence(tokens, tags, location, stated_text)


def parse_tagged_records(
    source: Source, records: Sequence[LocatedRecord], names: Sequence[str], text_key: str | None, tag_key: str
) -> ParsedCorpus:
    """Without `text_key`, the tokens are in the field whose length most often equals that of the tags."""
    sample = [record for _, record in records[:HEAD_LINE_COUNT] if record.get(tag_key)]
    known_keys = roles.rank_keys(names, roles.TOKENS + roles.TEXT)

    def count_matches(key: str) -> int:
        values = [(record.get(key), len(split_tags(record[tag_key]))) for record in sample]
        return sum(
            split_tokens(value, count) is not None and (key in known_keys or not str(value).isascii())
            for value, count in values
        )

    def measure_text(key: str) -> int:
        return sum(len(value) for record in sample if isinstance(value := record.get(key), str | list))

    candidates = known_keys + sorted((name for name in names if name not in known_keys), key=measure_text, reverse=True)
    token_key = text_key or max((key for key in candidates if key != tag_key), key=count_matches, default=tag_key)
    stated_key = next((key for key in roles.rank_keys(names, roles.TEXT) if key != token_key), None)
    sentences = []
    for location, record in records:
        labels, text, stated_text = record.get(tag_key), record.get(token_key), record.get(stated_key or "")
        if labels and _is_pair_list(labels):
            text = [token for token, _ in labels]
        if text in ("", []) and not labels:
            continue  # A table's row of totals or units.
        try:
            if not text or text is labels:
                raise RecordError(location, "the record has tags but no text. Name its field with --text_column.")
            sentence = _pair_tokens(location, text, labels, stated_text if isinstance(stated_text, str) else "")
        except RecordError as error:
            source.reject_record(error)
        else:
            used_keys = token_key, tag_key, stated_key if stated_key == "text" else None
            fields = {key: value for key, value in record.items() if key not in used_keys}
            sentences.append(sentence._replace(extra_fields=ExtraFields(fields)))
    return assemble_spelled_sentences(source, "tokens", sentences)


def _are_tag_lines(lines: Sequence[str]) -> bool:
    """Lines of two or three tags are also those of a column file whose tokens are letters."""
    has_list = any(
        len(tags := split_tags(line)) > 2 and all(map(is_tag, tags)) and is_typed_tag(tags[0]) for line in lines
    )
    return has_list and 10 * sum(is_tag_list(line, 1) and is_tag(split_tags(line)[0]) for line in lines) > 9 * len(
        lines
    )


def is_tag_file(source: Source) -> bool:
    return _are_tag_lines(source.head)


def has_alternating_lines(source: Source) -> bool:
    return _are_tag_lines(source.head[1:20:2]) and not is_tag_list(source.head[0], 1)


def read_alternating_lines(source: Source) -> ParsedCorpus:
    """A line of tokens, then a line of their tags."""
    pairs: list[tuple[str, str, str]] = []
    for location, line in source.list_nonblank_lines():
        if pairs and not pairs[-1][2] and is_tag_list(line, 1):
            pairs[-1] = *pairs[-1][:2], line
        else:
            pairs.append((location, line, ""))
    return _parse_line_pairs(source, "alternating", pairs)


def _split_tagged_line(line: str) -> tuple[str, str]:
    """The tokens and the tags, which are empty if the line has none."""
    if len(parts := _PART_SEPARATOR.split(line)) == 2:
        return (parts[0], parts[1]) if is_tag_list(parts[1], 1) else (parts[1], parts[0])
    items = line.split(" ")
    for count in (len(items) // 2, 1):
        text, tags = " ".join(items[:count]), " ".join(items[count:])
        if items[count:] and all(map(is_tag, items[count:])) and split_tokens(text, len(items) - count):
            return text, tags
    return line, ""


def has_tagged_lines(source: Source) -> bool:
    """A word with two or three tags is a row of a column file."""
    tag_lists = [_split_tagged_line(line)[1] for line in source.head if "\t" not in line]
    return 2 * sum(is_tag_list(tags, 4) for tags in tag_lists) > len(source.head)


def read_tagged_lines(source: Source) -> ParsedCorpus:
    """A sentence's tokens and all its tags on one line."""
    pairs = ((location, *_split_tagged_line(line.rstrip())) for location, line in source.list_nonblank_lines())
    return _parse_line_pairs(source, "lines", pairs)


def count_parallel_lines(text_source: Source, tag_source: Source) -> int:
    """How many of the first lines have as many tokens in one file as tags in the other."""
    pairs = zip(text_source.head, tag_source.head, strict=False)
    return sum(split_tokens(text, len(split_tags(tags))) is not None for text, tags in pairs)


def read_parallel_files(text_source: Source, tag_source: Source) -> ParsedCorpus:
    texts, tags = text_source.list_nonblank_lines(), tag_source.list_nonblank_lines()
    if len(texts) != len(tags):
        raise ZhnerError(
            f"{text_source.name} has {len(texts):,} sentences, but {tag_source.name} has {len(tags):,} lines of tags. "
            "Give each sentence its tags on the same line number."
        )
    pairs = [(location, text, line) for (location, text), (_, line) in zip(texts, tags, strict=True)]
    return _parse_line_pairs(text_source, "parallel", pairs)


def _parse_line_pairs(source: Source, format_name: str, pairs: Iterable[tuple[str, str, str]]) -> ParsedCorpus:
    sentences = []
    for location, text, tags in pairs:
        try:
            sentences.append(_pair_tokens(location, text, tags))
        except RecordError as error:
            source.reject_record(error)
    return assemble_spelled_sentences(source, format_name, sentences)
