"""A tagged table as a Parquet file."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import parquet

from zhner.annotation.spans import Entity
from zhner.inference.batches import Batch, ColumnTypes
from zhner.inference.table_output import TableLayout, format_cell
from zhner.util.errors import ZhnerError

_ROW_GROUP_BYTES = 16 << 20
_ENTITY_TYPES = {
    "word": pa.string(),
    "type": pa.string(),
    "start": pa.int64(),
    "end": pa.int64(),
    "score": pa.float64(),
}
_ARROW_TYPES = {
    str: pa.string(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    datetime.date: pa.date32(),
    datetime.datetime: pa.timestamp("us"),
}


def _resolve_arrow_type(value_types: set[Any]) -> pa.DataType | None:
    """The one type that holds every value of a column exactly. None means that the values are written as text."""
    arrow_types = {
        each if isinstance(each, pa.DataType) else _ARROW_TYPES.get(each) for each in value_types - {type(None)}
    }
    if arrow_types == {pa.int64(), pa.float64()}:
        return pa.float64()
    return arrow_types.pop() if len(arrow_types) == 1 else None


class ParquetOutput:
    """A Parquet input's columns keep their types. A column of mixed or nested JSON values becomes text."""

    def __init__(self, column_types: ColumnTypes, has_scores: bool) -> None:
        self._layout = TableLayout(column_types, has_scores)
        self._input_types = list(map(_resolve_arrow_type, column_types.values()))
        self._entity_types = [_ENTITY_TYPES[name] for name in self._layout.entity_names]
        arrow_types = [pa.string() if each is None else each for each in self._input_types] + self._entity_types
        self._schema = pa.schema(zip(self._layout.header, arrow_types, strict=True))

    def encode(self, batch: Batch, entity_lists: list[list[Entity]]) -> pa.RecordBatch:
        chunk = self._layout.build_chunk(batch, entity_lists)
        arrays = list(map(_build_array, chunk.repeat_input_columns(), self._input_types, self._layout.header))
        arrays += map(pa.array, chunk.entity_columns, self._entity_types)
        return pa.record_batch(arrays, self._schema)

    def write(self, chunks: Iterable[pa.RecordBatch], stream: BinaryIO) -> None:
        pending: list[pa.RecordBatch] = []
        pending_bytes = 0
        with parquet.ParquetWriter(stream, self._schema) as writer:
            try:
                for chunk in chunks:
                    pending.append(chunk)
                    pending_bytes += chunk.get_total_buffer_size()
                    if pending_bytes >= _ROW_GROUP_BYTES:
                        row_group, pending, pending_bytes = pa.Table.from_batches(pending), [], 0
                        writer.write_table(row_group)
            finally:
                if pending:
                    writer.write_table(pa.Table.from_batches(pending))


def _build_array(values: list[Any], arrow_type: pa.DataType | None, column_name: str) -> pa.Array:
    if arrow_type is None:
        return pa.array(map(format_cell, values), pa.string())
    try:
        return pa.array(values, arrow_type)
    except (pa.ArrowException, OverflowError) as error:
        raise ZhnerError(
            f"a value of the column {column_name!r} cannot be stored as {arrow_type} ({error}). "
            "Write .csv or .jsonl instead."
        ) from None
