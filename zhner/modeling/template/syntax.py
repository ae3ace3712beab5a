"""Feature templates in CRF++'s syntax. Column 0 is the character and column 1 its position in its word."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from zhner.util.errors import ZhnerError
from zhner.util.textfile import read_text, split_lines

MAX_FEATURES = 100
MAX_MACROS = 8  # In one line.
MAX_ROW = 8  # In either direction, as in CRF++.
_MACRO = re.compile(r"%x\[\s*([-+]?[0-9]{1,9})\s*,\s*([0-9]{1,9})\s*\]")
_EXAMPLE = "U00:%x[-1,0]/%x[0,0]"


class Unigram(NamedTuple):
    """A U line. As in CRF++, lines that differ only in their rows share their weights: they have one `name`."""

    name: str
    macros: list[tuple[int, int]]  # (row, column)


class Template(NamedTuple):
    unigrams: list[Unigram]
    transitions: bool  # Whether there is a B line.


def read_template(path: str | Path) -> str:
    """The text of a template file, after validation."""
    text = read_text(path)
    parse_template(text, path)
    return text


def parse_template(text: str, source_name: object) -> Template:
    """`source_name` identifies the input in error messages."""
    unigrams, transitions = [], False
    for line_number, line in enumerate(map(str.strip, split_lines(text)), 1):
        if not line or line.startswith("#"):
            continue
        location = f"{source_name}:{line_number}: {line[:60]!r}"
        if line.startswith("U"):
            unigrams.append(_parse_unigram(line, location))
        elif not line.startswith("B"):
            raise ZhnerError(
                f"{location} is not a template line. Write a feature such as {_EXAMPLE}, B, or a # comment."
            )
        elif re.search(r"[%％\[]", line):
            raise ZhnerError(
                f"{location}: B cannot take macros, because CRFsuite's transitions do not depend on the text. "
                "Write B alone, and move the macros to a U line."
            )
        else:
            transitions = True
        if len(unigrams) > MAX_FEATURES:
            raise ZhnerError(f"{location} is over the limit of {MAX_FEATURES} U lines. Remove some.")
    if not any(unigram.macros for unigram in unigrams):
        raise ZhnerError(f"{source_name}: no line of the template looks at the text. Add one such as {_EXAMPLE}.")
    return Template(unigrams, transitions)


def _parse_unigram(line: str, location: str) -> Unigram:
    if re.search(r"[%％]|[xX]\s*[\[【［]", _MACRO.sub("", line)):
        raise ZhnerError(f"{location} has a malformed macro. Write %x[ROW,COLUMN] in ASCII, as in {_EXAMPLE}.")
    macros = [(int(row), int(column)) for row, column in _MACRO.findall(line)]
    if len(macros) > MAX_MACROS:
        raise ZhnerError(f"{location} has {len(macros):,} macros, over the limit of {MAX_MACROS}. Remove some.")
    for row, column in macros:
        if abs(row) > MAX_ROW:
            raise ZhnerError(f"{location}: row {row} is too far away. Give a row from -{MAX_ROW} to {MAX_ROW}.")
        if column > 1:
            raise ZhnerError(
                f"{location}: there is no column {column}. Give 0 (the character) or 1 (the word boundary)."
            )
    return Unigram(_MACRO.sub(lambda macro: f"%{int(macro[2])}", line), macros)
