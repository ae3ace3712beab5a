"""word2vec's and GloVe's text format: a key and its numbers on each line, after an optional `ROWS WIDTH` line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import IO

import numpy as np

from zhner.util.errors import ZhnerError
from zhner.vectors.rows import RowCollector

MAX_LINE_LENGTH = 1 << 20  # characters
SAMPLE_ROWS = 20
HEADER = re.compile(r"\s*([0-9]{1,18})\s+([0-9]{1,18})\s*")
# Only spaces and tabs separate fields. Other whitespace, such as U+3000, can be a key, as can a leading space.
KEY = re.compile(r".[^ \t]*", re.DOTALL)


def read_text_vectors(path: Path, stream: IO[str], dim: int | None, encoding: str) -> tuple[list[str], np.ndarray]:
    lines = _enumerate_lines(path, stream)
    sample = list(islice(lines, SAMPLE_ROWS))
    if not sample:
        raise ZhnerError(f"{path}: the file is empty. Give --emb_file a word2vec or GloVe file.")
    line = sample[0][1]
    declared_count = width = None
    if header := HEADER.fullmatch(line):
        declared_count, width = map(int, header.groups())
        del sample[0]
    rows = RowCollector(path, _detect_width(path, sample, width), dim, encoding, is_binary=False)
    for number, line in chain(sample, lines):
        key = _parse_key(line)
        if rows.register_key(key, number) and (vector := _parse_vector(rows, number, line)) is not None:
            rows.add_vector(key, vector, number)
    # A file shortened on purpose, as by `head`, ends with a whole line; a broken download seldom does.
    return rows.build_table(declared_count, may_be_truncated=not line.endswith("\n"))


def _enumerate_lines(path: Path, stream: IO[str]) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise ZhnerError(
                f"{path}:{number}: the line is over {MAX_LINE_LENGTH} characters long, so it is not a dense vector. "
                "Give --emb_file a word2vec or GloVe file."
            )
        if number == 1:
            line = line.removeprefix("\ufeff")
        if line and not line.isspace():
            yield number, line


def _parse_key(line: str) -> str:
    match = KEY.match(line)
    assert match  # lines are not empty
    return match[0]


def _parse_fields(line: str) -> tuple[list[str], list[float]]:
    """The fields after the key, and the values of the run of numbers that they end with."""
    fields = line[len(_parse_key(line)) :].split()
    return fields, [float(field) for field in takewhile(_is_number, reversed(fields))][::-1]


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _detect_width(path: Path, sample: list[tuple[int, str]], declared: int | None) -> int:
    """How many numbers most of the first rows have. The header, if there is one, must agree."""
    if not sample:
        return declared or 0
    widths = [len(_parse_fields(line)[1]) for _, line in sample]
    width = Counter(widths).most_common(1)[0][0]
    number, line = sample[widths.index(width)]
    if width == 0:
        raise _build_format_error(f"{path}:{number}", line)
    if declared not in (None, width):
        raise ZhnerError(
            f"{path}:{number}: the row has {width} numbers, but the header says {declared}. "
            "Correct the header, or download or copy the file again."
        )
    return width


def _parse_vector(rows: RowCollector, number: int, line: str) -> np.ndarray | None:
    """The numbers of a line that starts with one character, or None if that only starts a key with spaces in it."""
    fields, values = _parse_fields(line)
    if len(values) < min(len(fields), rows.width):
        raise _build_format_error(rows.format_location(number), line)
    if len(fields) == rows.width:
        return np.array(values)
    # One decimal too many is a damaged row, where "A 股" and "第 1" are keys.
    if len(fields) < rows.width or (len(values) == len(fields) and "." in fields[0]):
        raise ZhnerError(
            f"{rows.format_location(number)}: {line[0]!r} has {len(fields)} numbers where other rows have "
            f"{rows.width}. Remove the row or, if the file is truncated, download or copy it again."
        )
    return None


def _build_format_error(location: str, line: str) -> ZhnerError:
    fields, values = _parse_fields(line)
    invalid_field = fields[-len(values) - 1] if fields else line.strip()
    return ZhnerError(
        f"{location}: not a dense vector, at {invalid_field[:40]!r}. --emb_file needs word2vec or GloVe rows: "
        "a key and then its numbers, with spaces between, as in '京 0.12 -0.5 0.33'."
    )
