"""The layout of a tagged table, with a row for each entity, and its CSV and TSV forms."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import math
import operator
import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO, NamedTuple

import orjson

from zhner.annotation.spans import Entity
from zhner.formats import Writer, write_chunks
from zhner.inference.batches import Batch, ColumnTypes
from zhner.util.errors import ZhnerError
from zhner.util.fields import find_unused_name

ENTITY_COLUMNS = ("word", "type", "start", "end")
_NO_ENTITY = [dict.fromkeys((*ENTITY_COLUMNS, "score"))]
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-][0-9,]*\.?[0-9]*(?:[eE][+-]?[0-9]+)?%?")


class TableChunk(NamedTuple):
    """Row N has the cells at `record_indexes[N]` in `input_columns`, then those at N in `entity_columns`."""

    input_columns: list[list[Any]]
    record_indexes: list[int]
    entity_columns: list[list[Any]]

    def repeat_input_columns(self) -> list[list[Any]]:
        """The input's columns, with a cell for each row."""
        return [list(map(column.__getitem__, self.record_indexes)) for column in self.input_columns]

    def iterate_rows(self) -> Iterable[tuple[Any, ...]]:
        return zip(*self.repeat_input_columns(), *self.entity_columns, strict=True)


class TableLayout:
    """The input's columns, then the entity's. An input column with the name of one of those becomes input_NAME."""

    def __init__(self, column_types: ColumnTypes, has_scores: bool) -> None:
        self._fields = dict.fromkeys(column_types)
        self.entity_names = [*ENTITY_COLUMNS, *(["score"] if has_scores else [])]
        self.header = [
            find_unused_name(f"input_{name}", self._fields) if name in self.entity_names else name
            for name in self._fields
        ] + self.entity_names

    def build_chunk(self, batch: Batch, entity_lists: list[list[Entity]]) -> TableChunk:
        """A text without entities has one row, whose entity cells are None."""
        records = batch.get_records()
        if new_fields := set().union(*records).difference(self._fields):
            raise ZhnerError(
                f"a record from a pipe has the field {min(new_fields)!r}, which the table's header lacks. "
                "Save the input as a file, so that its fields can be listed first."
            )
        padded_lists: list[Sequence[Any]] = [entities or _NO_ENTITY for entities in entity_lists]
        entities = list(itertools.chain.from_iterable(padded_lists))
        return TableChunk(
            [list(map(dict.get, records, itertools.repeat(name))) for name in self._fields],
            [index for index, each in enumerate(padded_lists) for _ in each],
            [list(map(operator.itemgetter(name), entities)) for name in self.entity_names],
        )


def format_cell(value: Any) -> str | None:
    """Any value as text. Lists and objects become JSON, and NaN becomes None."""
    if value is None or type(value) is str:
        return value
    if isinstance(value, list | dict | bool | orjson.Fragment):
        return orjson.dumps(value, default=str).decode()
    return None if isinstance(value, float) and math.isnan(value) else str(value)


def _escape_formulas(column: list[Any]) -> list[Any]:
    """Each cell as text. One that a spreadsheet would evaluate gets a leading apostrophe; a signed number does not."""
    if not set(map(type, column)) <= {str, type(None)}:
        column = list(map(format_cell, column))
    return [
        "'" + cell if cell and cell.startswith(_FORMULA_PREFIXES) and not _NUMBER.fullmatch(cell) else cell
        for cell in column
    ]


class CsvOutput:
    """UTF-8 with a byte-order mark, without which Excel assumes the system's code page."""

    dialect = "excel"

    def __init__(self, column_types: ColumnTypes, has_scores: bool) -> None:
        self._layout = TableLayout(column_types, has_scores)

    def encode(self, batch: Batch, entity_lists: list[list[Entity]]) -> bytes:
        input_columns, record_indexes, (words, types, *numbers) = self._layout.build_chunk(batch, entity_lists)
        entity_columns = [_escape_formulas(words), _escape_formulas(types), *numbers]
        chunk = TableChunk(list(map(_escape_formulas, input_columns)), record_indexes, entity_columns)
        return self._encode_rows(chunk.iterate_rows())

    def write(self, chunks: Iterable[bytes], stream: BinaryIO) -> None:
        header = codecs.BOM_UTF8 + self._encode_rows([_escape_formulas(self._layout.header)])
        write_chunks(Writer(self._encode_rows, header), chunks, stream)

    def _encode_rows(self, rows: Iterable[Iterable[Any]]) -> bytes:
        buffer = io.StringIO(newline="")
        csv.writer(buffer, self.dialect).writerows(rows)
        return buffer.getvalue().encode()


class TsvOutput(CsvOutput):
    dialect = "excel-tab"
