"""JSON lines, arrays and indented objects to records to tag."""

from __future__ import annotations

import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

from zhner.inference.batches import Batch, NumberedRecord, batch_records
from zhner.util.diagnostics import quote_value
from zhner.util.errors import ZhnerError
from zhner.util.jsonlines import InvalidJsonError, parse_json, parse_json_lines
from zhner.util.textstream import LineBlock

logger = logging.getLogger(__name__)

# Plain text begins with a bracket too, as in [图片] or [1], but then no key, string or line end follows it.
_JSON_START = re.compile(r"""(\[\s*)?\{\s*("|'\w+'\s*:|$)|\[\s*($|\]$|"(?:[^"\\]|\\.)*"\s*(,|\]$|$))""")
_ESCAPED_STRING = re.compile(r'"[ -~]*\\u[0-9a-fA-F]{4}')
_MAX_LISTED_FIELDS = 20


def is_json_start(first_line: str) -> bool:
    """`first_line` is the first that is not blank, stripped."""
    return bool(_JSON_START.match(first_line) or (first_line.endswith('"') and _ESCAPED_STRING.match(first_line)))


def format_missing_column(name: str, available_names: Iterable[str], noun: str) -> str:
    """`noun` is column or field."""
    names = [quote_value(each) for each in available_names]
    listed = ", ".join(names[:_MAX_LISTED_FIELDS]) + (", ..." if len(names) > _MAX_LISTED_FIELDS else "")
    return f"no {noun} is named {name!r}. The {noun}s are: {listed or 'none'}. Name the text's with --text_column."


class JsonReader:
    """A record is an object, or a string that is its text."""

    def __init__(self, source_name: str, text_field: str, add_location: bool) -> None:
        self._source_name, self._text_field, self._add_location = source_name, text_field, add_location
        self.null_count, self._first_null_location = 0, ""

    def read_batches(self, blocks: Iterable[LineBlock], first_line: str) -> Iterator[Batch]:
        """JSON lines give a batch as each block arrives. A value that spans lines is held in memory."""
        is_line_delimited = first_line[:1] + first_line[-1:] in ("{}", "[]", '""')
        groups = (
            (parse_json_lines(lines, self._source_name, line_number) for line_number, lines in blocks)
            if is_line_delimited
            else [self._parse_documents(blocks)]
        )
        try:
            for values in groups:
                yield from batch_records(
                    self._to_records(values), self._text_field, self._source_name, self._add_location
                )
        except InvalidJsonError as error:
            raise ZhnerError(f"{error} To tag it as plain text, add --input_format=text.") from None

    def log_null_texts(self) -> None:
        if self.null_count:
            logger.warning(
                f"{self.null_count:,} record{'s have' if self.null_count > 1 else ' has'} a null {self._text_field!r}, "
                f"and so no entities. The first is at {self._first_null_location}."
            )

    def _parse_documents(self, blocks: Iterable[LineBlock]) -> Iterator[tuple[int, Any]]:
        """One array, or indented objects one after another, as jq prints them."""
        numbered_lines = itertools.chain.from_iterable(enumerate(lines, number) for number, lines in blocks)
        for first_line_number, first_line in numbered_lines:
            if not first_line.strip():
                continue
            lines = [first_line]
            for _, line in numbered_lines:
                lines.append(line)
                if first_line[0] == "{" and line.rstrip() == "}":
                    break
            yield first_line_number, parse_json("\n".join(lines), self._source_name, first_line_number)

    def _to_records(self, values: Iterable[tuple[int, Any]]) -> Iterator[NumberedRecord]:
        """The elements of an array are numbered from 1, since they have no line of their own."""
        text_field = self._text_field
        for line_number, value in values:
            if type(value) is dict and type(text := value.get(text_field)) is str:
                yield line_number, text, value
            elif type(value) is list:
                for number, element in enumerate(value, 1):
                    yield number, *self._validate_record(element, f"{self._source_name}:{line_number}: record {number}")
            else:
                yield line_number, *self._validate_record(value, f"{self._source_name}:{line_number}")

    def _validate_record(self, value: Any, location: str) -> tuple[str, dict[str, Any]]:
        if isinstance(value, str):
            return value, {self._text_field: value}
        if not isinstance(value, dict):
            raise ZhnerError(
                f'{location}: {quote_value(value)} is not a record. Write {{"{self._text_field}": "..."}}.'
            )
        if self._text_field not in value:
            raise ZhnerError(f"{location}: {format_missing_column(self._text_field, value, 'field')}")
        text = value[self._text_field]
        if text is None:
            self.null_count += 1
            self._first_null_location = self._first_null_location or location
        elif not isinstance(text, str):
            raise ZhnerError(
                f"{location}: {self._text_field!r} is {quote_value(text)}, not a string. "
                "Correct it, or name another field with --text_column."
            )
        return text or "", value
