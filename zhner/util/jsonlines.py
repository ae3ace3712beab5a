"""JSON documents and JSON lines to values that orjson can write back without loss."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from zhner.util.errors import ZhnerError

MAX_DEPTH = 254  # orjson reads 1,024 levels, but writes only these.
_MAX_EXACT_DIGITS = 18
# orjson rounds an integer of more than 64 bits, and rejects the NaN that Python's json module writes.
_NEEDS_STANDARD_PARSER = re.compile(r"[0-9]{19}|NaN|Infinity")


class InvalidJsonError(ZhnerError):
    """The text is not JSON, or cannot be written back as JSON."""


def parse_json(text: str, source_name: str, first_line_number: int = 1) -> Any:
    """One value. NaN and Infinity become None, and an integer of more than 64 bits becomes an `orjson.Fragment`.

    `source_name` and `first_line_number` locate `text` in error messages.
    """
    try:
        if not _NEEDS_STANDARD_PARSER.search(text):
            value = orjson.loads(text)
            if len(text) < 2 * MAX_DEPTH or text.count("[") + text.count("{") <= MAX_DEPTH:
                return value
        else:
            value = _STANDARD_DECODER.decode(text)
        orjson.dumps(value)
    except json.JSONDecodeError as error:  # orjson's error is a subclass.
        raise InvalidJsonError(
            f"{source_name}:{first_line_number + error.lineno - 1}: invalid JSON at column {error.colno}: "
            f"{error.msg.removesuffix(' at')}. The file must be one JSON array, or hold one whole object a line; "
            "if it was truncated, export it again."
        ) from None
    except (orjson.JSONEncodeError, RecursionError) as error:
        reason = (
            "holds an unpaired surrogate" if "surrogate" in str(error) else f"is nested over {MAX_DEPTH} levels deep"
        )
        raise InvalidJsonError(f"{source_name}:{first_line_number}: the JSON {reason}. Remove that field.") from None
    return value


def parse_json_lines(lines: Iterable[str], source_name: str, first_line_number: int = 1) -> Iterator[tuple[int, Any]]:
    """The line number and value of each line that is not blank."""
    for line_number, line in enumerate(lines, first_line_number):
        if stripped := line.lstrip("\ufeff").strip():  # Concatenated files keep their byte-order marks.
            yield line_number, parse_json(stripped, source_name, line_number)


def _parse_integer(digits: str) -> int | orjson.Fragment:
    fits = len(digits) <= _MAX_EXACT_DIGITS or (len(digits) <= 20 and -(2**63) <= int(digits) < 2**64)
    return int(digits) if fits else orjson.Fragment(digits)


_STANDARD_DECODER = json.JSONDecoder(parse_int=_parse_integer, parse_constant=lambda _: None)
