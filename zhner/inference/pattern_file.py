"""The rows of a --patterns file, as typed or as a spreadsheet saves them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from zhner.text.terms import read_list_text
from zhner.util.delimited import parse_delimited, split_cells
from zhner.util.tables import Row, get_table_format, list_sheets, prefer_sheets_with_heading, strip_cells
from zhner.util.textfile import split_lines

COMMON = "common"  # As the flag's value or as a row, it stands for the built-in patterns.
_PATTERN_HEADING = re.compile(r"pattern|regexp?|(?:正则)?表达式|正则|模式", re.IGNORECASE)
_TYPE_HEADING = re.compile(r"type|label|类型", re.IGNORECASE)


def _split_line(line: str) -> list[str]:
    """Quotes around an expression are its own, unless a spreadsheet had a reason to add them."""
    cells = line.split("\t")
    quoted_cells = [cell[1:-1] for cell in cells if cell.startswith('"')]
    is_quoted = len(quoted_cells) == len(cells) or any('""' in cell or "," in cell for cell in quoted_cells)
    return split_cells(line, "\t") if is_quoted and len(cells) > 1 else cells


def _list_tables(path: str, encoding: str | None) -> list[tuple[str, Iterable[Row]]]:
    table_format = get_table_format(path)
    if table_format in ("xlsx", "parquet"):
        sheets = prefer_sheets_with_heading(list_sheets(path), _has_heading, "heading of patterns and types")
        return [(sheet.source_name, sheet.iterate_rows()) for sheet in sheets]
    lines = split_lines(read_list_text(path, encoding).replace("\r\n", "\n").replace("\r", "\n"))
    if table_format == "csv":
        return [(path, parse_delimited(lines, path))]
    return [(path, enumerate((_split_line(line.strip().removeprefix("\ufeff")) for line in lines), 1))]


def _find_columns(cells: list[str]) -> list[int] | None:
    """The indexes of the expression and the type, if `cells` are a heading."""
    indexes = [
        next((index for index, cell in enumerate(cells) if heading.fullmatch(cell)), -1)
        for heading in (_PATTERN_HEADING, _TYPE_HEADING)
    ]
    return None if -1 in indexes else indexes


def _strip_rows(raw_rows: Iterable[Row]) -> Iterator[Row]:
    return ((number, strip_cells(cells)) for number, cells in raw_rows)


def _has_heading(raw_rows: Iterable[Row]) -> bool:
    return bool(_find_columns(next((cells for _, cells in _strip_rows(raw_rows) if sum(map(bool, cells)) > 1), [])))


def _iterate_table_rows(raw_rows: Iterable[Row]) -> Iterator[Row]:
    rows = list(_strip_rows(raw_rows))
    is_above_heading, columns = _has_heading(rows), None
    for number, cells in rows:
        filled_cells = list(filter(None, cells))
        if filled_cells == [COMMON]:
            yield number, filled_cells
            continue
        if len(filled_cells) < 2:
            if not filled_cells or filled_cells[0].startswith("#") or is_above_heading:
                continue
            cells = filled_cells = filled_cells[0].rsplit(None, 1)
        elif columns:
            filled_cells = [cells[index] for index in columns if index < len(cells) and cells[index]]
        if heading_columns := _find_columns(cells):
            is_above_heading, columns = False, heading_columns
        else:
            yield number, filled_cells


def iterate_pattern_rows(path: str, encoding: str | None) -> Iterator[tuple[str, list[str]]]:
    """The location and filled cells of each row, the expression first. Titles, headings and comments are skipped."""
    for source_name, raw_rows in _list_tables(path, encoding):
        for number, cells in _iterate_table_rows(raw_rows):
            yield f"{source_name}:{number}", cells
