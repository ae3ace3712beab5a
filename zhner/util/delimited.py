"""CSV and TSV lines to cells, unquoted as spreadsheets quote them."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterable, Iterator

from zhner.util.errors import ZhnerError
from zhner.util.textstream import MAX_TEXT_LENGTH

DELIMITERS = ",\t;"
_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*')  # Excel's optional first line.
_QUOTED_CELL = re.compile(r'"((?:[^"]++|"")*+)"')
_DELIMITER_SAMPLE_LINES = 20


def split_cells(line: str, delimiter: str) -> list[str]:
    """The unquoted cells of one line without its line ending. A quote that does not enclose a cell is literal."""
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, strict=True))
    except csv.Error:
        return [
            match[1].replace('""', '"') if (match := _QUOTED_CELL.fullmatch(cell)) else cell
            for cell in line.split(delimiter)
        ]


def parse_delimited(
    lines: Iterable[str], source_name: str, delimiter: str = ",", column_name: str | None = None
) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row. `lines` are as from `split_lines`, and a quoted cell may span several.

    `delimiter` is that of the file's extension. Another applies if a `sep=` line names it or the rows fit it better.
    If `column_name` is given, a delimiter that sets it off in a header is preferred.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_LENGTH))
    lines = iter(lines)
    head = list(itertools.islice(lines, _DELIMITER_SAMPLE_LINES))
    hint = _SEPARATOR_HINT.fullmatch(head[0]) if head else None
    delimiter = hint[1] if hint else _detect_delimiter(head, delimiter, column_name)
    line_number = 1 if hint else 0
    lines = itertools.chain(head[line_number:], lines)
    lookahead: list[str] = []  # Lines to read again, the next one last.

    def get_next_line() -> str | None:
        return lookahead.pop() if lookahead else next(lines, None)

    def iterate_row_lines(consumed: list[str]) -> Iterator[str]:
        yield consumed[0] + "\n"
        for line in iter(get_next_line, None):
            consumed.append(line)
            yield line + "\n"

    for line in iter(get_next_line, None):
        line_number += 1
        if '"' not in line:
            yield line_number, line.removesuffix("\r").split(delimiter)
            continue
        consumed = [line]
        try:
            cells = next(csv.reader(iterate_row_lines(consumed), delimiter=delimiter, strict=True))
        except csv.Error as error:
            if delimiter != "\t" and (len(consumed) > 1 or "end of data" in str(error)):
                raise ZhnerError(
                    f"{source_name}:{line_number}: a quoted cell is not closed. Add the closing quote, and double "
                    "each quote inside the cell; if the file was truncated, export it again."
                ) from None
            # Many programs write TSV without quoting, so a text may begin with a quotation mark.
            lookahead += reversed(consumed[1:])
            yield line_number, split_cells(line.removesuffix("\r"), delimiter)
        else:
            yield line_number, cells
            line_number += len(consumed) - 1


def _detect_delimiter(head: list[str], default: str, column_name: str | None) -> str:
    """Without a header to go by, the delimiter in the most rows; on a tie, one in the first row, then `default`."""
    for line, delimiter in itertools.product(head if column_name else (), default + DELIMITERS):
        if any(cell.strip() == column_name for cell in split_cells(line.removesuffix("\r"), delimiter)):
            return delimiter
    rows = [row for row in _QUOTED_CELL.sub("", "\n".join(head)).split("\n") if row.strip()]
    row_counts = {delimiter: sum(delimiter in row for row in rows) for delimiter in DELIMITERS}
    best = max(DELIMITERS, key=lambda each: (row_counts[each], bool(rows) and each in rows[0], each == default))
    return best if row_counts[best] else default
