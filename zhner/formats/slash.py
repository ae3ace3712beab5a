"""Items such as `京/I-LOC` or `北京/ns`, with spaces between them: a sentence a line, or one item a line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from zhner.annotation.spans import Sentence, Span
from zhner.annotation.tags import is_tag
from zhner.formats.offsets import build_sentence
from zhner.formats.parts_of_speech import get_entity_type, has_parts_of_speech, is_surname, report_parts_of_speech
from zhner.formats.source import ParsedCorpus, RecordError, Source
from zhner.formats.table import find_runs
from zhner.formats.tokens import SpelledSentence, assemble_spelled_sentences
from zhner.util.diagnostics import quote_value

_ITEM = re.compile(r"[^ \t]+")
_LABELLED_ITEM = re.compile(r".*/[^\W\d][\w.-]{0,19}(?:\]/?\w+)?")
_GROUP_END = re.compile(r"(.+/\w+)\]/?(\w+)")  # People's Daily brackets a name of several words: [a/ns b/n]nt.
_ARTICLE_NUMBER = re.compile(r"\d{8}-\d\d-\d{3}-\d{3}")


class _Item(NamedTuple):
    """`group_label` is that of the bracket which this item closes."""

    token: str
    label: str
    group_label: str = ""


def has_slash_items(source: Source) -> bool:
    items = [item for line in source.head[:20] for item in _ITEM.findall(line)]
    labels = [item.rpartition("/")[2] for item in items if _LABELLED_ITEM.fullmatch(item)]
    is_ascii_or_repeated = all(map(str.isascii, labels)) or len(set(labels)) < len(labels)
    return 2 * len(labels) > len(items) and is_ascii_or_repeated


def read_slash_items(source: Source) -> ParsedCorpus:
    rows = [_split_items(line.rstrip().removeprefix("\ufeff")) for line in source.lines]
    is_one_item_per_line = all(len(row) < 2 for row in rows) and sum(map(len, rows)) > 1
    ranges = find_runs(rows) if is_one_item_per_line else ((index, index + 1) for index, row in enumerate(rows) if row)
    sentences = []
    for start, end in ranges:
        errors = [
            RecordError(
                f"{source.name}:{index + 1}",
                f"{quote_value(token or label)} has no tag or no token. Write each as in 京/B-LOC.",
            )
            for index in range(start, end)
            for token, label, _ in rows[index]
            if not (token and label)
        ]
        if errors:
            source.reject_record(*errors)
        else:
            sentences.append((start + 1, [item for row in rows[start:end] for item in row]))
    labels = {item.label for _, items in sentences for item in items}
    is_pos_tagged = has_parts_of_speech(labels) and labels.isdisjoint("O")
    # One-letter parts of speech are also valid as untyped tags.
    if any(len(label) > 2 and is_tag(label) for label in labels) or all(map(is_tag, labels)):
        spelled = [
            SpelledSentence(
                [item.token for item in items],
                [item.label for item in items],
                f"{source.name}:{line}",
                "",
                line if is_one_item_per_line else None,
            )
            for line, items in sentences
        ]
        return assemble_spelled_sentences(source, "inline", spelled)
    if is_pos_tagged:
        report_parts_of_speech(source, labels | {item.group_label for _, items in sentences for item in items})
    joined = (_join_words(items, f"{source.name}:{line}", is_pos_tagged, source) for line, items in sentences)
    return ParsedCorpus("inline", [sentence for sentence in joined if sentence.text])


def _split_items(line: str) -> list[_Item]:
    items = []
    for match in _ITEM.finditer(line):
        group_end = _GROUP_END.fullmatch(match[0]) if "]" in match[0] else None
        token, slash, label = (group_end[1] if group_end else match[0]).rpartition("/")
        if slash and not token:  # The token is the space or tab before the slash.
            token = line[match.start() - 1 : match.start()]
        items.append(_Item(token, label, group_end[2] if group_end else ""))
    return items


def _join_words(items: Sequence[_Item], location: str, is_pos_tagged: bool, source: Source) -> Sentence:
    """Each label is a part of speech, or else an entity type or O."""
    text, spans, group_start = "", list[Span](), None
    follows_surname = False
    for token, label, group_label in items[bool(_ARTICLE_NUMBER.fullmatch(items[0].token)) :]:
        if is_pos_tagged and len(token) > 1 and token[0] == "[":
            token, group_start = token[1:], len(text)
        start, text = len(text), text + token
        entity_type = get_entity_type(label) if is_pos_tagged else None if label in ("O", "o") else label
        if entity_type == "nr" and follows_surname:
            spans[-1], follows_surname = spans[-1]._replace(end=len(text)), False
        else:
            spans += [Span(start, len(text), entity_type)] if entity_type else []
            follows_surname = is_pos_tagged and entity_type == "nr" and is_surname(token)
        if group_label and group_start is not None:
            if group_type := get_entity_type(group_label):
                spans = [span for span in spans if span.end <= group_start] + [Span(group_start, len(text), group_type)]
            group_start, follows_surname = None, False
    return build_sentence(text, spans, location, source.problems)
