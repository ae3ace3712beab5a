"""Files, directories and pipes of any taggable format, streamed as batches of texts."""

from __future__ import annotations

import codecs
import contextlib
import functools
import itertools
import logging
import math
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from zhner.config.options import Options
from zhner.inference.batches import (
    TEXT_FIELD,
    Batch,
    ColumnTypes,
    batch_records,
    collect_column_types,
    merge_small_batches,
)
from zhner.inference.json_input import JsonReader, is_json_start
from zhner.inference.paragraphs import ParagraphJoiner
from zhner.inference.table_input import TableReader, has_text_column
from zhner.util.delimited import DELIMITERS, parse_delimited, split_cells
from zhner.util.errors import ZhnerError
from zhner.util.fields import rename_field
from zhner.util.files import expand_paths
from zhner.util.tables import (
    DELIMITER_BY_FORMAT,
    Sheet,
    get_table_format,
    list_sheets,
    read_parquet_schema,
    select_sheets,
)
from zhner.util.textfile import validate_encoding
from zhner.util.textstream import MAX_TEXT_LENGTH, LineBlock, TextStream

logger = logging.getLogger(__name__)

INPUT_FORMATS = ("text", "jsonl", "csv", "tsv", "xlsx", "parquet")
_BINARY_FORMATS = ("xlsx", "parquet")
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_BINARY_SAMPLE_BYTES = 8192
_MAX_QUEUED_BATCHES = 4


class Source(NamedTuple):
    """`path` is None for standard input. `format` is None where the content decides it."""

    path: Path | None
    format: str | None
    add_location: bool = False  # Whether its records get the fields `file` and `line`.

    @property
    def name(self) -> str:
        return os.fsencode(self.path).decode(errors="backslashreplace") if self.path else "<stdin>"

    @property
    def is_rereadable(self) -> bool:
        return self.path is not None and self.path.is_file()


def iterate_texts(paths: Sequence[str], options: Options) -> Iterator[str]:
    """Every text of the files, globs and directories in `paths`, blank ones included."""
    return (text for batch in InputReader(paths, options).read_batches() if batch for text in batch.texts)


class InputReader:
    """The values of a repeated file flag; with none, standard input. The constructor checks that they exist."""

    def __init__(self, paths: Sequence[str], options: Options) -> None:
        input_format = "jsonl" if options.input_format == "json" else options.input_format
        if input_format not in (None, *INPUT_FORMATS):
            raise ZhnerError(f"--input_format={input_format} cannot be tagged. Choose from {', '.join(INPUT_FORMATS)}.")
        validate_encoding(options.encoding or "utf_8")
        self._options, self._text_field = options, options.text_column or TEXT_FIELD
        self.sources = [source for value in paths for source in _list_sources(value, input_format)]
        self.sources = self.sources or [Source(None, input_format)]
        for source in self.sources:
            if source.format in _BINARY_FORMATS and not source.is_rereadable:
                raise ZhnerError(f"{source.name}: {source.format} cannot be read from a pipe. Save it as a file first.")
        if len(self.sources) > 1:  # A missing column in a later file is reported before the first is tagged.
            for source in self.sources:
                if source.is_rereadable and source.format not in (None, "text"):
                    next(self._read_source(source, is_scan=True), None)

    def count_bytes(self) -> int | None:
        """The total that `on_read` will receive, if it is known."""
        if all(source.is_rereadable and source.format not in _BINARY_FORMATS for source in self.sources):
            return sum(source.path.stat().st_size for source in self.sources if source.path)
        return None

    def read_batches(self, on_read: Callable[[int], object] | None = None) -> Iterator[Batch | None]:
        """A None means that a pipe's next batch has not arrived yet. `on_read` receives each read's byte count."""
        batches = self._read_sources(on_read)
        return merge_small_batches(batches) if len(self.sources) > 1 else batches

    def _read_sources(self, on_read: Callable[[int], object] | None) -> Iterator[Batch | None]:
        for source in self.sources:
            batches = self._read_source(source, on_read)
            yield from batches if os.path.isfile(source.path or sys.stdin.fileno()) else _read_in_background(batches)

    def scan_columns(self, first_batch: Batch | None) -> ColumnTypes:
        """The fields of every source, in order. JSON files and workbooks are read to the end for this.

        A pipe can be read only once, so its fields are those of `first_batch`, and their types are unknown.
        """
        scans = [self._scan_source(source) for source in self.sources if source.is_rereadable]
        if len(scans) < len(self.sources):
            names = itertools.chain(*scans, *(first_batch.get_records() if first_batch else ()))
            scans.append({name: {object} for name in names})
        column_types: ColumnTypes = {}
        for name, value_types in (item for scan in scans for item in scan.items()):
            column_types.setdefault(name, set()).update(value_types)
        return column_types or {self._text_field: {str}}

    def _scan_source(self, source: Source) -> ColumnTypes:
        batches = self._read_source(source, is_scan=True)
        first_batch = next(batches, Batch([]))
        later_records = (record for batch in batches for record in batch.get_records()) if first_batch.records else ()
        column_types = collect_column_types(itertools.chain(first_batch.get_records(), later_records))
        if source.path and source.format == "parquet":
            for field in read_parquet_schema(source.path):
                column_types.get(field.name, set()).add(field.type)
        return column_types

    def _read_source(
        self, source: Source, on_read: Callable[[int], object] | None = None, is_scan: bool = False
    ) -> Iterator[Batch]:
        """`is_scan` suppresses warnings, and puts a record of None values first in a table, to show its columns."""
        if source.path and source.format in _BINARY_FORMATS:
            for batch in self._read_sheets(list_sheets(source.path, source.format), source, is_scan):
                if on_read:
                    on_read(len("".join(batch.texts).encode()))
                yield batch
            return
        with open(source.path, "rb") if source.path else contextlib.nullcontext(sys.stdin) as file:
            stream = TextStream(file.fileno(), source.name, self._options.encoding, on_read)
            # An array is often saved as one line. Its texts are checked against the limit instead.
            blocks = stream.iterate_blocks(math.inf if source.name.lower().endswith(".json") else MAX_TEXT_LENGTH)
            for block in blocks:
                if first_line := next(filter(None, map(str.strip, block.lines)), None):
                    yield from self._read_blocks(itertools.chain([block], blocks), first_line, source, is_scan)
                    return
                if source.format in (None, "text") and not self._options.text_column:
                    yield from self._read_plain_text([block], source)

    def _read_blocks(
        self, blocks: Iterable[LineBlock], first_line: str, source: Source, is_scan: bool
    ) -> Iterator[Batch]:
        input_format = source.format or self._detect_format(first_line, source)
        if input_format == "jsonl":
            reader = JsonReader(source.name, self._text_field, source.add_location)
            yield from reader.read_batches(blocks, first_line)
            if not is_scan:
                reader.log_null_texts()
        elif input_format == "text":
            if self._options.text_column and len(self.sources) == 1 and not is_scan:
                logger.warning(f"{source.name} is read as plain text, so --text_column does not apply to it.")
            yield from self._read_plain_text(blocks, source)
        else:
            lines = itertools.chain.from_iterable(block.lines for block in blocks)
            rows = parse_delimited(lines, source.name, DELIMITER_BY_FORMAT[input_format], self._text_field)
            yield from self._read_table(TableReader(rows, source.name, self._text_field), source, is_scan)

    def _detect_format(self, first_line: str, source: Source) -> str:
        if is_json_start(first_line):
            return "jsonl"
        text_column = self._options.text_column
        has_header = any(text_column in split_cells(first_line[:100_000], each) for each in DELIMITERS)
        return "csv" if text_column and (has_header or not source.is_rereadable) else "text"

    def _read_sheets(self, sheets: Sequence[Sheet], source: Source, is_scan: bool) -> Iterator[Batch]:
        """If several sheets have the text column, each record gets the field `sheet`."""
        description = None if is_scan else f"column {self._text_field!r}"
        sheets = select_sheets(sheets, functools.partial(has_text_column, self._text_field), description)
        for sheet in sheets:
            table = TableReader(sheet.iterate_rows(), sheet.source_name, self._text_field)
            for batch in self._read_table(table, source, is_scan):
                for record in batch.get_records() if len(sheets) > 1 else ():
                    rename_field(record, "sheet")
                    record["sheet"] = sheet.title
                yield batch

    def _read_table(self, table: TableReader, source: Source, is_scan: bool) -> Iterator[Batch]:
        records = table.read_records(keep_blank_rows=source.format == "parquet" or len(table.columns) == 1)
        if is_scan:  # Only a workbook's column types depend on its rows.
            header_record = (0, "", dict.fromkeys(table.columns))
            records = itertools.chain([header_record], records if source.format == "xlsx" else ())
        return batch_records(records, table.text_field, source.name, source.add_location)

    def _read_plain_text(self, blocks: Iterable[LineBlock], source: Source) -> Iterator[Batch]:
        joiner = ParagraphJoiner() if self._options.join_lines else None
        for first_line_number, lines in blocks:
            if joiner:
                yield from _batch_lines(joiner.add_lines(lines, first_line_number), source)
                continue
            lines = list(map(str.removesuffix, lines, itertools.repeat("\r")))
            yield from (
                _batch_lines(enumerate(lines, first_line_number), source) if source.add_location else [Batch(lines)]
            )
        if joiner:
            yield from _batch_lines(joiner.flush(), source)


def _batch_lines(numbered_lines: Iterable[tuple[int, str]], source: Source) -> Iterator[Batch]:
    records = ((line_number, text, {TEXT_FIELD: text}) for line_number, text in numbered_lines)
    return batch_records(records, TEXT_FIELD, source.name, source.add_location)


def _list_sources(value: str, input_format: str | None) -> list[Source]:
    """The files of a directory or a glob get their location in each record, and binary ones are skipped."""
    paths = expand_paths([value])
    is_expanded = paths != [Path(value)]
    sources, skipped_names = [], []
    for path in paths:
        suffix_format = "jsonl" if path.suffix.lower() in _JSON_SUFFIXES else get_table_format(path)
        source = Source(path, input_format or suffix_format, is_expanded)
        if is_expanded and source.format not in _BINARY_FORMATS and _is_binary(path):
            skipped_names.append(source.name)
        else:
            sources.append(source)
    if not sources:
        raise ZhnerError(f"{value} holds only binary files, such as {skipped_names[0]}. Save them as text first.")
    if skipped_names:
        logger.warning(f"{value}: skipped {len(skipped_names):,} binary file(s), such as {skipped_names[0]}.")
    return sources


def _is_binary(path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        head = file.read(_BINARY_SAMPLE_BYTES)
    return head.startswith(b"%PDF-") or (b"\0" in head and head[:2] not in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _read_in_background(batches: Iterator[Batch]) -> Iterator[Batch | None]:
    """Yields None whenever the caller is about to wait."""
    arrived: queue.Queue[Batch | Exception] = queue.Queue(_MAX_QUEUED_BATCHES)

    def fill_queue() -> None:
        try:
            while True:
                arrived.put(next(batches))
        except Exception as error:  # Raised again on the calling thread.
            arrived.put(error)

    threading.Thread(target=fill_queue, daemon=True).start()
    while True:
        if arrived.empty():
            yield None
        item = arrived.get()
        if isinstance(item, StopIteration):
            return
        if isinstance(item, Exception):
            raise item
        yield item
