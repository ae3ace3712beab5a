"""Records to a stream of bytes, in each output format."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import orjson

from zhner.annotation.schemes import SCHEME_ALIASES, SCHEMES, spans_to_tags
from zhner.annotation.spans import Sentence, Span, flatten_sentence
from zhner.annotation.tags import is_valid_type
from zhner.formats.columns import escape_tokens
from zhner.formats.doccano import convert_to_examples
from zhner.formats.labelstudio import convert_to_task
from zhner.formats.source import ExtraFields, Record
from zhner.util.diagnostics import quote_value
from zhner.util.errors import ZhnerError
from zhner.util.fields import rename_field

SCHEME_BY_FORMAT = {"conll": "iob"} | {name: name for name in (*SCHEMES, "iob1")} | SCHEME_ALIASES


class Writer(NamedTuple):
    """`encode` renders a batch of records and is thread-safe. `separator` is written between batches."""

    encode: Callable[[Sequence[Record]], bytes]
    header: bytes = b""
    separator: bytes = b""
    footer: bytes = b""
    needs_scores: bool = False


def sentence_to_record(sentence: Sentence, extra_fields: ExtraFields | None = None) -> Record:
    text, extra_fields = sentence.text, extra_fields or ExtraFields()
    entities = [
        {"word": text[span.start : span.end], "start": span.start, "end": span.end, "type": span.type}
        for span in sentence.spans
    ]
    for entity, span in zip(entities, sentence.spans, strict=True):
        entity |= {key: value for key, value in extra_fields.entities.get(span, {}).items() if key not in entity}
    fields = dict(extra_fields.record)
    for key in ("text", "entities"):
        rename_field(fields, key)
    return fields | {"text": text, "entities": entities}


def _encode_json(values: Iterable[Any], separator: bytes) -> bytes:
    output = bytearray()  # Each result of dumps holds a buffer of several KB, so it is freed before the next.
    try:
        for value in values:
            output += orjson.dumps(value, default=str)  # A table's cells may be decimals or timestamps.
            output += separator
        return bytes(output).removesuffix(separator)
    except orjson.JSONEncodeError as error:
        raise ZhnerError(f"a record cannot be written as JSON: {error}. Remove that field.") from None


def _encode_json_lines(records: Sequence[Record]) -> bytes:
    return _encode_json(records, b"\n") + b"\n" if records else b""


def _encode_doccano(records: Sequence[Record]) -> bytes:
    return _encode_json_lines(convert_to_examples(records))


def _encode_tasks(records: Sequence[Record], is_prediction: bool) -> bytes:
    return _encode_json((convert_to_task(record, is_prediction) for record in records), b",\n")


def _encode_columns(records: Sequence[Record], scheme: str) -> bytes:
    parts = []
    for record in records:
        if text := record.get("text"):
            spans = [Span(entity["start"], entity["end"], entity["type"]) for entity in record["entities"]]
            tags = _build_tags(flatten_sentence(Sentence(text, spans)), scheme)
            parts += ["\n".join(map("\t".join, zip(escape_tokens(text), tags, strict=True))), "\n\n"]
    return "".join(parts).encode()


def _build_tags(sentence: Sentence, scheme: str) -> list[str]:
    for span in sentence.spans:
        if not is_valid_type(span.type):
            raise ZhnerError(
                f"a column file cannot hold the type {quote_value(span.type)}. "
                "Rename the type, or use --output_format=jsonl."
            )
    tags = spans_to_tags(len(sentence.text), sentence.spans, "iob" if scheme == "iob1" else scheme)
    if scheme == "iob1":
        ends = {(end, entity_type) for _, end, entity_type in sentence.spans}
        for start, _, entity_type in sentence.spans:
            if (start, entity_type) not in ends:
                tags[start] = f"I-{entity_type}"
    return tags


def _build_task_writer(is_prediction: bool) -> Writer:
    return Writer(partial(_encode_tasks, is_prediction=is_prediction), b"[\n", b",\n", b"\n]\n", is_prediction)


WRITERS: dict[str, Writer] = {
    "jsonl": Writer(_encode_json_lines),
    "doccano": Writer(_encode_doccano),
    "labelstudio": _build_task_writer(is_prediction=False),
    **{name: Writer(partial(_encode_columns, scheme=scheme)) for name, scheme in SCHEME_BY_FORMAT.items()},
}


def get_writer(output_format: str | None, is_prediction: bool = False) -> Writer:
    """`is_prediction` marks the entities as a model's output, in a format that distinguishes that from labels."""
    name = (output_format or "jsonl").lower()
    if name not in WRITERS:
        raise ZhnerError(f"--output_format={output_format} is not known. Choose from {', '.join(WRITERS)}.")
    return _build_task_writer(is_prediction) if name == "labelstudio" else WRITERS[name]


def write_chunks(writer: Writer, chunks: Iterable[bytes], stream: BinaryIO) -> None:
    """Write encoded batches as they arrive. The footer follows even a failure, so the output stays valid."""
    stream.write(writer.header)
    separator = b""
    try:
        for chunk in filter(None, chunks):
            stream.write(separator + chunk)
            stream.flush()
            separator = writer.separator
    finally:
        stream.write(writer.footer)
        stream.flush()
