"""A tagged table as an Excel workbook."""

from __future__ import annotations

import datetime
import decimal
import logging
import math
import tempfile
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from zhner.annotation.spans import Entity
from zhner.inference.batches import Batch, ColumnTypes
from zhner.inference.table_output import TableChunk, TableLayout, format_cell
from zhner.util.diagnostics import quote_value
from zhner.util.errors import ZhnerError

logger = logging.getLogger(__name__)

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS, MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767
_MAX_DIGITS = 15  # Excel rounds a number that has more.
_FIRST_YEAR = 1901  # Excel's dates begin in 1900, a year that it wrongly takes for a leap year.
_DATE_FORMATS = {datetime.datetime: "yyyy-mm-dd hh:mm:ss", datetime.date: "yyyy-mm-dd", datetime.time: "hh:mm:ss"}


class WorkbookOutput:
    """Strings never become formulas or links. Rows past a sheet's limit go on a new sheet."""

    def __init__(self, column_types: ColumnTypes, has_scores: bool) -> None:
        self._layout = TableLayout(column_types, has_scores)
        if len(self._layout.header) > MAX_SHEET_COLUMNS:
            raise ZhnerError(f"Excel's limit is {MAX_SHEET_COLUMNS:,} columns. Write .csv or .parquet instead.")

    def encode(self, batch: Batch, entity_lists: list[list[Entity]]) -> TableChunk:
        return self._layout.build_chunk(batch, entity_lists)

    def write(self, chunks: Iterable[TableChunk], stream: BinaryIO) -> None:
        with tempfile.TemporaryDirectory(prefix="zhner-") as directory:
            workbook = xlsxwriter.Workbook(stream, {"constant_memory": True, "use_zip64": True, "tmpdir": directory})
            sheets = _SheetWriter(workbook, self._layout.header)
            try:
                for chunk in chunks:
                    for row in chunk.iterate_rows():
                        sheets.append_row(row)
            finally:
                try:
                    workbook.close()
                except FileCreateError as error:
                    raise error.args[0] from None  # The OSError that it wraps.
        if (sheet_count := len(workbook.worksheets())) > 1:
            logger.warning(f"Excel's limit is {MAX_SHEET_ROWS:,} rows a sheet, so the rows fill {sheet_count} sheets.")


def _is_exact_number(value: Any) -> bool:
    if isinstance(value, decimal.Decimal):
        return len(value.normalize().as_tuple().digits) <= _MAX_DIGITS
    return (type(value) is int and abs(value) < 10**_MAX_DIGITS) or (type(value) is float and math.isfinite(value))


class _SheetWriter:
    def __init__(self, workbook: xlsxwriter.Workbook, header: list[str]) -> None:
        self._workbook, self._header = workbook, header
        self._date_formats = {key: workbook.add_format({"num_format": value}) for key, value in _DATE_FORMATS.items()}
        self._add_sheet()

    def _add_sheet(self) -> None:
        self._sheet, self._row_index = self._workbook.add_worksheet(), 0
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, len(self._header) - 1, 20)  # A date that does not fit is displayed as ####.
        self.append_row(self._header)

    def append_row(self, cells: Sequence[Any]) -> None:
        if self._row_index == MAX_SHEET_ROWS:
            self._add_sheet()
        for column_index, value in enumerate(cells):
            if value is not None and value != "":
                self._write_cell(column_index, value)
        self._row_index += 1

    def _write_cell(self, column_index: int, value: Any) -> None:
        sheet, row_index, value_type = self._sheet, self._row_index, type(value)
        if value_type is not str and _is_exact_number(value):
            sheet.write_number(row_index, column_index, value)
        elif value_type is bool:
            sheet.write_boolean(row_index, column_index, value)
        elif value_type is not str and (date_format := self._get_date_format(value)):
            sheet.write_datetime(row_index, column_index, value, date_format)
        elif (text := format_cell(value)) and sheet.write_string(row_index, column_index, text):
            sheet.write_string(row_index, column_index, "")  # Replace the truncated text that it has stored.
            raise ZhnerError(
                f"row {row_index + 1:,}, column {self._header[column_index]!r}: {quote_value(text)} is over "
                f"Excel's limit of {MAX_CELL_LENGTH:,} characters a cell. Write .csv, .parquet or .jsonl instead."
            )

    def _get_date_format(self, value: Any) -> Any:
        """None unless `value` is a date or a time that Excel can represent."""
        if getattr(value, "tzinfo", None) or getattr(value, "year", _FIRST_YEAR) < _FIRST_YEAR:
            return None
        return next((each for value_type, each in self._date_formats.items() if isinstance(value, value_type)), None)
