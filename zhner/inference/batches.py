"""The unit in which input travels from a reader, through the tagger, to an output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from zhner.util.errors import ZhnerError
from zhner.util.fields import rename_field
from zhner.util.parallel import BATCH_CHARS
from zhner.util.textstream import MAX_TEXT_LENGTH

Record = dict[str, Any]
NumberedRecord = tuple[int, str, Record]  # The line or row number, the text, and every field.
ColumnTypes = dict[str, set[Any]]  # Each field's Python types, or the Arrow type that a Parquet file declares.

TEXT_FIELD = "text"
_RECORD_OVERHEAD = 16  # A record's cost, in characters of text.


class Batch(NamedTuple):
    """`records` is None for plain text. Otherwise each text is from the field `text_field` of its record."""

    texts: list[str]
    records: list[Record] | None = None
    text_field: str = TEXT_FIELD

    def count_characters(self) -> int:
        return sum(map(len, self.texts))

    def get_records(self) -> list[Record]:
        return [{TEXT_FIELD: text} for text in self.texts] if self.records is None else self.records

    def slice_record(self, index: int) -> Batch:
        """A batch of the one text at `index`."""
        return Batch([self.texts[index]], self.records and [self.records[index]], self.text_field)

    def move_texts_to_text_field(self) -> list[Record]:
        """The records, modified in place so that the field `text` holds the text, as in a corpus."""
        records = self.get_records()
        for text, record in zip(self.texts, records, strict=True):
            if self.text_field != TEXT_FIELD:
                record.pop(self.text_field, None)
                rename_field(record, TEXT_FIELD)
            record[TEXT_FIELD] = text
        return records


def collect_column_types(records: Iterable[Record]) -> ColumnTypes:
    """The fields in order of first appearance."""
    column_types: ColumnTypes = {}
    for names, value_types in dict.fromkeys((tuple(each), tuple(map(type, each.values()))) for each in records):
        for name, value_type in zip(names, value_types, strict=True):
            column_types.setdefault(name, set()).add(value_type)
    return column_types


def batch_records(
    numbered_records: Iterable[NumberedRecord], text_field: str, source_name: str, add_location: bool
) -> Iterator[Batch]:
    """`add_location` adds the fields `file` and `line`. The records before an input error are yielded first."""
    texts: list[str] = []
    records: list[Record] = []
    size = 0
    try:
        for line_number, text, record in numbered_records:
            if add_location:
                rename_field(record, "file")
                rename_field(record, "line")
                record = {"file": source_name, "line": line_number, **record}
            size += len(text) + _RECORD_OVERHEAD
            if size >= BATCH_CHARS and len(text) > MAX_TEXT_LENGTH:
                raise ZhnerError(
                    f"{source_name}:{line_number}: the text is over the limit of {MAX_TEXT_LENGTH:,} characters. "
                    "Split it."
                )
            texts.append(text)
            records.append(record)
            if size >= BATCH_CHARS:
                yield Batch(texts, records, text_field)
                texts, records, size = [], [], 0
    except ZhnerError:
        if texts:
            yield Batch(texts, records, text_field)
        raise
    if texts:
        yield Batch(texts, records, text_field)


def merge_small_batches(batches: Iterable[Batch | None]) -> Iterator[Batch | None]:
    """Join the batches of small files, which would leave the kernels idle. None and errors keep their position."""
    pending, size = None, 0
    try:
        for batch in batches:
            if pending and not (batch and batch.records and batch.text_field == pending.text_field):
                yield pending
                pending = None
            if not (batch and batch.records):
                yield batch
                continue
            if pending is None:
                pending, size = Batch([], [], batch.text_field), 0
            pending.texts.extend(batch.texts)
            pending.get_records().extend(batch.records)
            size += batch.count_characters() + _RECORD_OVERHEAD * len(batch.texts)
            if size >= BATCH_CHARS // 2:
                yield pending
                pending = None
    except (ZhnerError, OSError):
        if pending:
            yield pending
        raise
    if pending:
        yield pending
