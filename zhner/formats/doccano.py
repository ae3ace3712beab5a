"""What is particular to doccano's JSON lines. Its editor runs in a browser, so its offsets count UTF-16 units."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from zhner.formats.conventions import Document, list_astral_indexes
from zhner.formats.source import Record, Source
from zhner.util.diagnostics import WarningCollector
from zhner.util.fields import rename_field

LABEL_KEYS = ("label", "labels", "entities", "annotations")
_MIN_TAIL_LENGTH = 3
_MAX_TAIL_PROBABILITY = 0.01


def select_first_user(labels: Any, location: str, problems: WarningCollector) -> Any:
    """Early versions export the labels of all users in one list."""
    if not (isinstance(labels, list) and labels and isinstance(labels[0], dict) and "user" in labels[0]):
        return labels
    kept = [label for label in labels if not isinstance(label, dict) or label.get("user") == labels[0]["user"]]
    if len(kept) < len(labels):
        problems.add("record{s} labelled by several users, of whom the first was read", location)
    return kept


def drop_unlabelled_tail(documents: list[Document], source: Source) -> list[Document]:
    """doccano exports a text that nobody has labelled yet with an empty list, and labellers work from the top."""
    head_length = next((index for index in range(len(documents), 0, -1) if documents[index - 1].mentions), 0)
    tail_length = len(documents) - head_length
    if source.options.keep_unlabelled or not head_length or tail_length < _MIN_TAIL_LENGTH:
        return documents
    empty_count = sum(not document.mentions for document in documents)
    # The probability of such a tail if the texts without entities were in random order.
    probability = math.prod((empty_count - index) / (len(documents) - index) for index in range(tail_length))
    if probability > _MAX_TAIL_PROBABILITY and (tail_length < head_length or empty_count > tail_length):
        return documents
    for document in documents[head_length:]:
        source.problems.add(
            "record{s} with no labels at the end of a doccano export left out as not yet labelled "
            "(--keep_unlabelled reads them as text without entities)",
            document.location,
        )
    return documents[:head_length]


def convert_to_examples(records: Sequence[Record]) -> list[Record]:
    """doccano refuses to import a blank text, so those are omitted."""
    return [_convert_to_example(record) for record in records if (record.get("text") or "").strip()]


def _convert_to_example(record: Record) -> Record:
    indexes = list_astral_indexes(record["text"])
    label = [
        (*(entity[key] + bisect_left(indexes, entity[key]) for key in ("start", "end")), entity["type"])
        for entity in record["entities"]
    ]
    example = {key: value for key, value in record.items() if key != "entities"}
    for key in LABEL_KEYS:
        rename_field(example, key)
    return example | {"label": label}
