"""The rows of a table to records to tag."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from zhner.inference.batches import NumberedRecord
from zhner.inference.json_input import format_missing_column
from zhner.util.diagnostics import quote_value
from zhner.util.errors import ZhnerError
from zhner.util.fields import find_unused_name
from zhner.util.tables import Row, strip_cells

_MAX_ROWS_ABOVE_HEADER = 20


class TableReader:
    """The header is the first row that has `text_column`, ignoring case and padding. Title rows above it are skipped.

    `columns` are unique: an empty name becomes column_N, and a repeated one NAME_2.
    """

    def __init__(self, rows: Iterator[Row], source_name: str, text_column: str) -> None:
        self._rows, self._source_name = rows, source_name
        self._header, self._text_index = self._find_header(text_column)
        self.columns: list[str] = []
        for number, name in enumerate(strip_cells(self._header), 1):
            self.columns.append(find_unused_name(name or f"column_{number}", self.columns))
        self.text_field = self.columns[self._text_index]

    def _find_header(self, text_column: str) -> tuple[list[Any], int]:
        candidates = []
        for row_number, cells in itertools.islice(self._rows, _MAX_ROWS_ABOVE_HEADER):
            names = strip_cells(cells)
            if (index := _find_column(names, text_column)) is not None:
                return cells, index
            if any(names):
                candidates.append((row_number, list(filter(None, names))))
        if not candidates:
            raise ZhnerError(f"{self._source_name} is empty. Give a table with a header row.")
        row_number, names = next((each for each in candidates if len(each[1]) > 1), candidates[0])
        raise ZhnerError(
            f"{self._source_name}{f':{row_number}' if row_number else ''}: "
            f"{format_missing_column(text_column, names, 'column')} "
            "A table needs a header row; to tag a text file's whole lines, add --input_format=text."
        )

    def read_records(self, keep_blank_rows: bool) -> Iterator[NumberedRecord]:
        """A repeat of the header, as in concatenated files, is skipped."""
        columns, header, text_index = self.columns, self._header, self._text_index
        for row_number, cells in self._rows:
            if len(cells) != len(columns):
                cells = self._fit_row(row_number, cells)
            text = cells[text_index]
            if type(text) is not str:
                text = self._format_text(row_number, text)
            if text == header[text_index] and len(columns) > 1 and cells[1:] == header[1:]:
                continue
            if text or keep_blank_rows or any(strip_cells(cells)):
                yield row_number, text, dict(zip(columns, cells))  # noqa: B905 (equal lengths; strict= is slower)

    def _fit_row(self, row_number: int, cells: list[Any]) -> list[Any]:
        column_count = len(self.columns)
        if any(cell.strip() for cell in cells[column_count:]):
            raise ZhnerError(
                f"{self._source_name}:{row_number}: the row has {len(cells)} cells, but the header has {column_count}. "
                "Put double quotes around a cell that holds the delimiter."
            )
        return cells[:column_count] + [""] * (column_count - len(cells))

    def _format_text(self, row_number: int, cell: Any) -> str:
        if isinstance(cell, bytes | list | dict):
            raise ZhnerError(
                f"{self._source_name}:{row_number}: {self.text_field!r} is {quote_value(cell)}, not text. "
                "Name a column of strings with --text_column."
            )
        return "" if cell is None or cell != cell else str(cell)  # NaN differs from itself.


def _find_column(names: list[str], text_column: str) -> int | None:
    for fold in (str, str.casefold):
        if fold(text_column.strip()) in (folded_names := list(map(fold, names))):
            return folded_names.index(fold(text_column.strip()))
    return None


def has_text_column(text_column: str, rows: list[Row]) -> bool:
    return any(_find_column(strip_cells(cells), text_column) is not None for _, cells in rows[:_MAX_ROWS_ABOVE_HEADER])
