"""The formats of tables, and the rows of workbooks and Parquet files."""

from __future__ import annotations

import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zhner.util.errors import ZhnerError, import_extra

logger = logging.getLogger(__name__)

Row = tuple[int, list[Any]]  # The line or row number, counted from 1, and the cells.

DELIMITER_BY_FORMAT = {"csv": ",", "tsv": "\t"}
TABLE_FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "xlsx"),
}
_HEAD_ROW_COUNT = 200
_PARQUET_BATCH_ROWS = 1024
_MAX_EXACT_FLOAT = 2**53


def get_table_format(path: str | Path) -> str | None:
    """csv, tsv, xlsx or parquet, by the extension."""
    return TABLE_FORMAT_BY_SUFFIX.get(Path(path).suffix.lower())


class Sheet(NamedTuple):
    """One table of a file. `source_name` identifies it in error messages; `title` is empty unless it is a workbook's.

    `iterate_rows()` gives every row, the header and blank rows included. Parquet's header is row 0.
    Empty cells are None.
    """

    source_name: str
    title: str
    iterate_rows: Callable[[], Iterator[Row]]


def list_sheets(path: str | Path, table_format: str | None = None) -> list[Sheet]:
    """The table of a Parquet file, or the visible sheets of a workbook that have cells; always at least one.

    `table_format` defaults to that of the extension.
    """
    if (table_format or get_table_format(path)) == "parquet":
        return [Sheet(str(path), "", functools.partial(_iterate_parquet_rows, path))]
    calamine = import_extra("python_calamine", "tables")
    try:
        with open(path, "rb") as file, calamine.CalamineWorkbook.from_filelike(file) as workbook:
            sheets = [
                workbook.get_sheet_by_name(each.name, load_merged_cells=False)
                for each in workbook.sheets_metadata
                if each.visible == calamine.SheetVisibleEnum.Visible and each.typ == calamine.SheetTypeEnum.WorkSheet
            ]
    except calamine.CalamineError as error:
        raise ZhnerError(f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or .csv.") from None
    sheets = [sheet for sheet in sheets if sheet.height]
    return [
        Sheet(
            f"{path}[{sheet.name}]" if len(sheets) > 1 else str(path),
            sheet.name,
            functools.partial(_iterate_sheet_rows, sheet),
        )
        for sheet in sheets
    ] or [Sheet(str(path), "", lambda: iter(()))]


def select_sheets(
    sheets: Sequence[Sheet], has_data: Callable[[list[Row]], bool], description: str | None
) -> list[Sheet]:
    """The sheets whose first rows satisfy `has_data`, or else the longest, whose reader will report the cause.

    Unless `description` is None, a warning says that the others have no `description`.
    """
    if len(sheets) == 1:
        return list(sheets)
    heads = {sheet: list(itertools.islice(sheet.iterate_rows(), _HEAD_ROW_COUNT)) for sheet in sheets}
    if not (selected := [sheet for sheet in sheets if has_data(heads[sheet])]):
        return [max(sheets, key=lambda sheet: len(heads[sheet]))]
    if description and (skipped_names := [sheet.source_name for sheet in sheets if sheet not in selected]):
        logger.warning(f"{', '.join(skipped_names)}: skipped, having no {description}.")
    return selected


def prefer_sheets_with_heading(
    sheets: list[Sheet], has_heading: Callable[[Iterable[Row]], bool], description: str
) -> list[Sheet]:
    """If any sheet has a heading, the others are notes."""
    if any(has_heading(sheet.iterate_rows()) for sheet in sheets):
        return select_sheets(sheets, has_heading, description)
    return sheets


def strip_cells(cells: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _iterate_sheet_rows(sheet: Any) -> Iterator[Row]:
    for row_number, cells in enumerate(sheet.iter_rows(empty_as_none=True), 1):
        yield row_number, [_restore_integer(cell) for cell in cells]


def _iterate_parquet_rows(path: str | Path) -> Iterator[Row]:
    yield 0, list(read_parquet_schema(path).names)
    rows = (row for batch in _iterate_parquet_batches(path) for row in zip(*batch, strict=True))
    yield from enumerate(map(list, rows), 1)


def _restore_integer(cell: Any) -> Any:
    """A workbook stores every number as a float."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) <= _MAX_EXACT_FLOAT else cell


def _read_parquet(path: str | Path, read: Callable[[Any], Iterator[Any]]) -> Iterator[Any]:
    pyarrow, parquet = import_extra("pyarrow", "tables"), import_extra("pyarrow.parquet", "tables")
    with open(path, "rb") as file:
        try:
            yield from read(parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False))
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise ZhnerError(f"{path} cannot be read as Parquet ({error}). Export it again.") from None


def read_parquet_schema(path: str | Path) -> Any:
    """A `pyarrow.Schema`."""
    return next(_read_parquet(path, lambda table: iter([table.schema_arrow])))


def _iterate_parquet_batches(path: str | Path) -> Iterator[list[list[Any]]]:
    """Each batch as a list of columns."""
    return _read_parquet(
        path,
        lambda table: (
            [column.to_pylist() for column in batch.columns]
            for batch in table.iter_batches(_PARQUET_BATCH_ROWS, use_threads=False)
        ),
    )
