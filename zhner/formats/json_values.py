"""A file of JSON or Python literals to its records, however they are wrapped."""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import orjson

from zhner.annotation.tags import is_tag
from zhner.formats import roles
from zhner.formats.source import LocatedRecord, Record, RecordError, Source
from zhner.util.diagnostics import quote_value
from zhner.util.errors import ZhnerError
from zhner.util.jsonlines import InvalidJsonError, parse_json

_LEADING_COMMENTS = re.compile(r"\s*(?:(?://|#|```).*\n\s*)*")  # JSON has none, which the parser reports.
# A bracket can also be the first token of a column file, but then a tag follows it.
_JSON_START = re.compile(r"""[\s\[(]*\{\s*(["'“}]|\Z|\w+:)|[\[(][\s\[(]*["']\S|\[\s*\]\s*\Z""")
_TABLE_OF_LISTS = re.compile(r"\[[^\t\n]*\]\t\[")
_DOCUMENT_START = re.compile(r"\s*(\[|\{[ \t\r]*\n)")
_PYTHON_SYNTAX = re.compile(r"""'|\(\s*["\[]""")
_TEXT_NAMES = roles.TEXT + roles.TOKENS


def is_json(source: Source) -> bool:
    if _TABLE_OF_LISTS.match(source.text):
        return False
    comments = _LEADING_COMMENTS.match(source.text)
    return bool(comments and _JSON_START.match(source.text, comments.end()))


def parse_value(text: str, source_name: str, line_number: int = 1) -> Any:
    """JSON, or the Python literal that a script wrote with `str`. A literal is parsed and never executed."""
    try:
        return parse_json(text, source_name, line_number)
    except InvalidJsonError as json_error:
        if not _PYTHON_SYNTAX.search(text):
            raise
        try:
            with warnings.catch_warnings(action="ignore"):  # Invalid escape sequences.
                return orjson.loads(orjson.dumps(ast.literal_eval(text.strip())))
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            raise json_error from None


def parse_embedded_value(cell: str) -> Any:
    """The list or object that a string holds, or else the string."""
    if len(cell) > 1 and cell.lstrip()[:1] in ("[", "{"):
        with contextlib.suppress(InvalidJsonError):
            return parse_value(cell, "")
    return cell


def parse_embedded_values(records: Sequence[LocatedRecord], keys: Iterable[str]) -> Sequence[LocatedRecord]:
    """Parse those fields of `keys` whose strings mostly hold a list or an object. A blank one is an empty list."""
    for key in keys:
        sample = list(islice((record[key] for _, record in records if record.get(key)), 20))
        count = sum(
            not isinstance(parse_embedded_value(value), str) if isinstance(value, str) else isinstance(value, list)
            for value in sample
        )
        if 2 * count > len(sample):
            records = [
                (location, record | {key: parse_embedded_value(value) if value.strip() else []})
                if isinstance(value := record.get(key), str)
                else (location, record)
                for location, record in records
            ]
    return records


def read_json_records(source: Source) -> list[LocatedRecord]:
    """The records of one document, or of one value a line."""
    if _DOCUMENT_START.match(source.text) and (len(source.head) == 1 or not _is_complete_value(source.head[0])):
        return convert_to_records(_unwrap_records(source.name, parse_value(source.text, source.name)), source)
    values: list[tuple[str, Any]] = []
    for number, line in enumerate(source.lines, 1):
        if line := line.lstrip("\ufeff").strip():  # Concatenated files keep their byte-order marks.
            location = f"{source.name}:{number}"
            try:
                values += _unwrap_records(location, parse_value(line, source.name, number))
            except InvalidJsonError as error:
                source.reject_record(RecordError(location, str(error).removeprefix(f"{location}: ")))
    return convert_to_records(values, source)


def _is_complete_value(line: str) -> bool:
    try:
        parse_value(line, "")
    except InvalidJsonError:
        return False
    return True


def _unwrap_records(location: str, value: Any) -> Iterable[tuple[str, Any]]:
    values = _find_record_list(value, location)
    return [(location, value)] if values is None else number_records(values, location)


def number_records(values: Iterable[Any], location: str) -> Iterator[tuple[str, Any]]:
    for number, value in enumerate(values, 1):
        has_id = isinstance(value, dict) and "id" in value
        yield f"{location}, record {number}" + (f", id {quote_value(value['id'])}" if has_id else ""), value


def _find_record_list(value: Any, location: str) -> list[Any] | None:
    """The records in `value`, as under Rasa's rasa_nlu_data.common_examples. None if `value` is itself one."""
    if isinstance(value, list):
        is_record = bool(value) and (isinstance(value[0], str) or is_string_list(value[0]))
        return None if is_record else value
    if not isinstance(value, dict) or _has_text(value) or _has_entity_objects(value):
        return None
    if value and all(map(_has_text, value.values())) and "data" not in value:
        return [{"id": key} | record for key, record in value.items()]
    lists = {key: _find_record_list(item, location) for key, item in value.items()}
    keys = [key for key, items in lists.items() if items and _has_text(items[0])]
    if len(keys) > 1:
        raise ZhnerError(f"{location}: records are under each of {quote_value(keys)}. Save each list as its own file.")
    return lists[keys[0]] if keys else None


def is_string_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str) for item in value)


def _has_text(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return isinstance(value.get("text"), str) or any(
        (isinstance(item, str) or is_string_list(item)) and roles.find_key([key], _TEXT_NAMES)
        for key, item in value.items()
    )


def _has_entity_objects(value: Record) -> bool:
    """A list of entities can resemble a list of records, since both have a `text`. A list of type names does not."""
    key = roles.find_key(value, roles.LABELS)
    return key is not None and not is_string_list(value[key])


def convert_to_records(values: Iterable[tuple[str, Any]], source: Source) -> list[LocatedRecord]:
    records = []
    for location, value in values:
        if (record := _convert_to_record(value)) is not None:
            records.append((location, record))
        else:
            reason = f'{quote_value(value)} is not a record. Write objects such as {{"text": ..., "entities": ...}}.'
            source.reject_record(RecordError(location, reason))
    return records


def _convert_to_record(value: Any) -> Record | None:
    """Besides an object, accept spaCy's `[text, {"entities": spans}]`, `[text, labels]` and `[[token, tag], ...]`."""
    if not isinstance(value, list):
        return value if isinstance(value, dict) else None
    if len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], dict | list):
        return {"text": value[0], "spans": value[1]}
    if value and all(is_string_list(item) and len(item) == 2 and is_tag(item[1]) for item in value):
        return {"tokens": [token for token, _ in value], "tags": [tag for _, tag in value]}
    return {"tokens": value[0], "tags": value[1]} if len(value) == 2 and is_string_list(value[0]) else None
