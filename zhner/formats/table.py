"""Lines to cells, for files with a token on each line and for conlleval's input.

A corpus repeats few distinct lines many times, so each distinct line is split once.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, count, islice
from operator import not_

from zhner.annotation.tags import is_tag
from zhner.util.delimited import split_cells
from zhner.util.diagnostics import quote_value

SAMPLE_LINE_COUNT = 2000  # The delimiter and the columns' roles are detected from this many lines.
_SPACES = " \u3000\xa0"
_RUN_OF_SPACES = re.compile(f"[{_SPACES}]+")
_SPACE_THEN_TAB = re.compile(r"[^ \t]+ +[^ \t][^\t]*\t+\S")


class Table:
    """`cells[line]` is empty for a blank line. `width` is the usual number of cells, and `sample` has rows of it."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        head = list(islice((line for line in lines if line.strip() and not _is_markup(line)), SAMPLE_LINE_COUNT))
        self.delimiter = _detect_csv_delimiter(head)
        self._is_indented = bool(head) and all(
            line[:1] == "\t" and line[1:2].strip() and "\t" in line[2:].rstrip() for line in head
        )
        self._are_tabs_spaces = not self.delimiter and 2 * sum(
            bool(_SPACE_THEN_TAB.match(line)) and "\t" not in line.rstrip().partition("\t")[2].lstrip("\t")
            for line in head
        ) > len(head)
        self.cells = {line: self._split_line(line) for line in dict.fromkeys(lines)}
        rows = [self.cells[line] for line in head if self.cells[line]]
        unindented_rows = [self.cells[line] for line in head if not line[0].isspace()]
        widths = Counter(len(row) for row in unindented_rows or rows if len(row) > 1)
        self.width = widths.most_common(1)[0][0] if widths else 2
        for line, cells in self.cells.items():
            if len(cells) == self.width - 1 and (token := _get_whitespace_token(line)):
                cells.insert(0, token)
        self.sample = [row for row in rows if len(row) == self.width]

    def is_delimited(self, line: str) -> bool:
        """Whether `line` can have empty cells."""
        return bool(self.delimiter) or "\t" in line[1:]

    def has_valid_width(self, line: str) -> bool:
        """A delimited line may omit trailing cells, and empty cells between tabs may be alignment."""
        cells = self.cells[line]
        return len(cells) == self.width or (self.is_delimited(line) and 2 <= sum(map(bool, cells)) <= self.width)

    def describe_width_error(self, line: str) -> str:
        return (
            f"{quote_value(line.rstrip())} has {len(self.cells[line])} columns, but most lines have {self.width}. "
            "Correct the line; if a token or a type holds a space, separate the columns with tabs."
        )

    def _split_line(self, line: str) -> list[str]:
        if line[:1] == "\ufeff" and line[1:2] not in (" ", "\t", self.delimiter):  # From concatenating two files.
            line = line[1:]
        line = line.rstrip()
        if self._is_indented or self._are_tabs_spaces:
            line = line.removeprefix("\t") if self._is_indented else line.replace("\t", " ")
        if not self.is_delimited(line):
            return [cell for cell in _RUN_OF_SPACES.split(line.lstrip("\t")) if cell]
        delimiter = self.delimiter or "\t"
        cells = split_cells(line, delimiter)
        if len(cells) > 2 and cells[:2] == ["", ""] and (is_tag(cells[2].strip()) or is_tag(cells[-1].strip())):
            cells[:2] = [delimiter]  # The token is the delimiter itself, unquoted.
        while cells and not cells[-1]:
            cells.pop()
        return [cell.strip(" ") or cell for cell in cells]


def find_runs(values: Sequence[object]) -> Iterator[tuple[int, int]]:
    """The start and end of each run of true values, such as the lines of a sentence."""
    start = 0
    for end in (*compress(count(), map(not_, values)), len(values)):
        if start < end:
            yield start, end
        start = end + 1


def _is_markup(line: str) -> bool:
    return line.startswith("-DOCSTART-") or (
        line.startswith("#") and not is_tag(re.split(r"[\s,;]", line.rstrip())[-1])
    )


def _detect_csv_delimiter(lines: list[str]) -> str | None:
    """A delimiter other than whitespace, if most lines have it and it separates the tags from the tokens."""
    if 10 * sum("\t" in line[1:] for line in lines) > len(lines):
        return None
    for delimiter in ",;|，":
        rows = [line.split(delimiter) for line in lines if delimiter in line]
        if 2 * len(rows) > len(lines) and any(
            sum(map(bool, row)) > 1 and any(is_tag(cell.strip('" \r')) for cell in row) for row in rows
        ):
            return delimiter
    return None


def _get_whitespace_token(line: str) -> str:
    """The whitespace that a line starts with, without the separator that follows it."""
    indent = line[: len(line) - len(line.lstrip(_SPACES + "\t"))]
    return indent[:-1].rstrip(" ") or indent[:-1][:1]
