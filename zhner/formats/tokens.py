"""Tagged tokens to sentences, for every reader whose file has a tag for each token."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

from zhner.annotation.spans import Sentence, Span
from zhner.annotation.tags import Tag, TaggedSentence, check_scheme, describe_invalid_tag, parse_tags, tags_to_spans
from zhner.formats.parts_of_speech import get_entity_type, has_parts_of_speech, report_parts_of_speech
from zhner.formats.source import ExtraFields, ParsedCorpus, RecordError, Source
from zhner.util.diagnostics import quote_value
from zhner.util.errors import ZhnerError

_HAN = re.compile("[\u4e00-\u9fff]")
_CLAUSE_END = re.compile("[，。！？；]")


class TokenSentence(NamedTuple):
    """`text` is the sentence, if the file states it. `first_line` is given if each token has a line of its own."""

    tokens: Sequence[str]
    tags: Sequence[Tag | None]
    location: str
    text: str = ""
    first_line: int | None = None


class SpelledSentence(NamedTuple):
    """A sentence whose tags are not yet parsed."""

    tokens: Sequence[str]
    spellings: Sequence[str]
    location: str
    text: str = ""
    first_line: int | None = None
    extra_fields: ExtraFields = ExtraFields()


def assemble_spelled_sentences(source: Source, format_name: str, spelled: Sequence[SpelledSentence]) -> ParsedCorpus:
    """Parse the tags, and reject each sentence that has an invalid one."""
    inventory = parse_tags(dict.fromkeys(chain.from_iterable(sentence.spellings for sentence in spelled)))
    if all(inventory.values()) and has_parts_of_speech(tag.type for tag in inventory.values() if tag):
        report_parts_of_speech(source, (tag.type for tag in inventory.values() if tag))
        inventory = {key: tag if tag and get_entity_type(tag.type) else None for key, tag in inventory.items()}
    sentences, extra_fields = [], []
    for tokens, spellings, location, text, first_line, fields in spelled:
        if invalid := [spelling for spelling in dict.fromkeys(spellings) if spelling not in inventory]:
            source.reject_record(*(RecordError(location, describe_invalid_tag(spelling)) for spelling in invalid))
            continue
        tags = [inventory[spelling] for token, spelling in zip(tokens, spellings, strict=True) if token]
        sentences.append(TokenSentence(list(filter(None, tokens)), tags, location, text, first_line))
        extra_fields.append(fields)
    return assemble_sentences(source, format_name, sentences, inventory.values())._replace(extra_fields=extra_fields)


def assemble_sentences(
    source: Source, format_name: str, token_sentences: Sequence[TokenSentence], inventory: Iterable[Tag | None]
) -> ParsedCorpus:
    """Join each sentence's tokens, with spans over characters. `inventory` holds the file's distinct tags."""
    sentences, tagged, word_level = [], [], []
    for sentence in token_sentences:
        tokens, tags, location, stated_text, first_line = sentence
        spans = tags_to_spans(tags)
        tagged.append(TaggedSentence(tags, spans, source.name if first_line else location, first_line))
        text = "".join(tokens)
        if len(text) > len(tokens):
            word_level.append((tokens, tagged[-1]))
        if len(text) > len(tokens) or stated_text:
            if stated_text and (starts := _align_tokens(tokens, stated_text)):
                text = stated_text
            else:
                if stated_text:
                    source.problems.add("stated text{s} unlike the tokens, ignored", location)
                starts = list(accumulate(map(len, tokens), initial=0))
            spans = [Span(starts[start], starts[end - 1] + len(tokens[end - 1]), name) for start, end, name in spans]
        sentences.append(Sentence(text, spans, location))
    _check_token_lengths(source, word_level, sum(len(sentence.text) for sentence in sentences))
    return ParsedCorpus(format_name, sentences, check_scheme(tagged, inventory, source.problems))


def _align_tokens(tokens: Sequence[str], text: str) -> list[int] | None:
    """The start of each token, if `text` consists of the tokens and whitespace."""
    starts, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        starts.append(start)
        end = start + len(token)
    return None if text[end:].strip() else starts


def _check_token_lengths(
    source: Source, sentences: Sequence[tuple[Sequence[str], TaggedSentence]], character_count: int
) -> None:
    """Detect exports that split on whitespace, where one tag covers a whole Chinese sentence."""
    clauses = [
        (tagged.format_location(index), token)
        for tokens, tagged in sentences
        for index, token in enumerate(tokens)
        if len(token) > 4 and _is_clause(token, is_only_token=len(tokens) == 1)
    ]
    if 2 * sum(len(token) for _, token in clauses) > character_count:
        location, token = clauses[0]
        raise ZhnerError(
            f"{location}: the file has whole sentences as tokens, such as {quote_value(token)}, so the entities' "
            "offsets are lost. Label Studio's CoNLL export does this to Chinese text: export JSON instead."
        )
    for location, token in clauses:
        source.problems.add("token{s} as long as a clause, under one tag", location, quote_value(token))


def _is_clause(token: str, is_only_token: bool) -> bool:
    return len(_HAN.findall(token)) >= (3 if _CLAUSE_END.search(token) else 7 if is_only_token else 20)
