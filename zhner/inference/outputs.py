"""Tagged batches to bytes, in the format that --output_format or the output's extension selects."""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from zhner.annotation.spans import Entity
from zhner.config.options import Options
from zhner.formats import WRITERS, Writer, get_writer, write_chunks
from zhner.inference.batches import TEXT_FIELD, Batch, ColumnTypes
from zhner.util.errors import ZhnerError, import_extra
from zhner.util.fields import rename_field
from zhner.util.tables import get_table_format

# Each class is imported only when it is used, and is called with the columns' types and `has_scores`.
TABLE_OUTPUTS = {
    "csv": "zhner.inference.table_output:CsvOutput",
    "tsv": "zhner.inference.table_output:TsvOutput",
    "xlsx": "zhner.inference.workbook_output:WorkbookOutput",
    "parquet": "zhner.inference.parquet_output:ParquetOutput",
}
_BINARY_FORMATS = ("xlsx", "parquet")


class Output(Protocol):
    def encode(self, batch: Batch, entity_lists: list[list[Entity]]) -> Any:
        """A chunk for `write`. It is safe in any thread, and may modify the records of `batch`."""

    def write(self, chunks: Iterable[Any], stream: BinaryIO) -> None:
        """If `chunks` raises, what has been written is still a valid file."""


class OutputFormat:
    """The constructor validates the flags and imports the format's library, so that it fails before any tagging."""

    def __init__(self, options: Options) -> None:
        self.name = _resolve_format_name(options)
        self.is_table = self.name in TABLE_OUTPUTS
        if self.is_table:
            import_extra(TABLE_OUTPUTS[self.name].partition(":")[0], "tables")
        self.needs_scores = not self.is_table and get_writer(self.name, is_prediction=True).needs_scores

    def build_output(self, column_types: ColumnTypes, has_scores: bool) -> Output:
        """`column_types` matters to tables only."""
        if self.is_table:
            return pkgutil.resolve_name(TABLE_OUTPUTS[self.name])(column_types, has_scores)
        return RecordOutput(get_writer(self.name, is_prediction=True), keeps_text_field=self.name == "jsonl")


def _resolve_format_name(options: Options) -> str:
    path, name = options.output_file or "", (options.output_format or "").lower()
    suffix, suffix_format = Path(path).suffix.lower(), get_table_format(path)
    if name and name not in WRITERS and name not in TABLE_OUTPUTS:
        names = ", ".join([*WRITERS, *TABLE_OUTPUTS])
        raise ZhnerError(f"--output_format={options.output_format} is not known. Choose from {names}.")
    if suffix_format == "xlsx" and suffix != ".xlsx":
        raise ZhnerError(f"--output_file={path}: {suffix} workbooks cannot be written. Use .xlsx.")
    if name and suffix_format in _BINARY_FORMATS and name != suffix_format:
        raise ZhnerError(f"--output_format={name} cannot be written to {path}. Omit the flag, or change the extension.")
    if name in _BINARY_FORMATS and not path and sys.stdout.isatty():
        raise ZhnerError(f"--output_format={name} is binary. Add --output_file=FILE.{name}.")
    return name or suffix_format or "jsonl"


class RecordOutput:
    """A corpus format. Unless `keeps_text_field`, the text is moved to the field `text`, where its writer reads it."""

    def __init__(self, writer: Writer, keeps_text_field: bool) -> None:
        self._writer, self._keeps_text_field = writer, keeps_text_field

    def encode(self, batch: Batch, entity_lists: list[list[Entity]]) -> bytes:
        if batch.records is None:
            pairs = zip(batch.texts, entity_lists, strict=True)
            return self._writer.encode([{TEXT_FIELD: text, "entities": entities} for text, entities in pairs])
        for record, entities in zip(batch.records, entity_lists, strict=True):
            if "entities" in record:
                rename_field(record, "entities")
            record["entities"] = entities
        return self._writer.encode(batch.records if self._keeps_text_field else batch.move_texts_to_text_field())

    def write(self, chunks: Iterable[bytes], stream: BinaryIO) -> None:
        write_chunks(self._writer, chunks, stream)
