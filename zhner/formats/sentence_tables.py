"""Tables with a sentence or an entity on each row, as records; workbooks and Parquet files of any layout."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import orjson

from zhner.annotation.tags import is_typed_tag
from zhner.formats import roles
from zhner.formats.column_roles import MAX_HEADER_ROW_INDEX
from zhner.formats.columns import join_cells, read_columns
from zhner.formats.json_values import parse_embedded_value, parse_embedded_values
from zhner.formats.offsets import SpanCorpus
from zhner.formats.records import parse_records
from zhner.formats.source import HEAD_LINE_COUNT, ParsedCorpus, RecordError, Source
from zhner.formats.tag_lists import is_tag_list, split_tags, split_tokens
from zhner.util.delimited import parse_delimited
from zhner.util.errors import ZhnerError
from zhner.util.fields import find_unused_name
from zhner.util.tables import Row, get_table_format, list_sheets, read_parquet_schema, select_sheets

_COLUMN_NAMES = roles.TEXT + roles.TOKENS + roles.LABELS
_MAX_NAME_LENGTH = 20
_MIN_LABELLED_SHARE = 0.2


def is_binary_table(source: Source) -> bool:
    return get_table_format(source.path) in ("xlsx", "parquet")


def read_binary_table(source: Source) -> ParsedCorpus | SpanCorpus:
    sheets = select_sheets(list_sheets(source.path), functools.partial(_has_labelled_rows, source), "labels")
    if len(sheets) > 1:  # They may be train and test, which must not be joined.
        raise ZhnerError(
            f"{source.name} has labels on several sheets: {', '.join(repr(sheet.title) for sheet in sheets)}. "
            "Save each as a file of its own, and repeat the flag for those that belong together."
        )
    source.name, rows = sheets[0].source_name, _fill_empty_cells(sheets[0].iterate_rows())
    if get_table_format(source.path) == "parquet":
        _decode_class_labels(source, rows)
    if _has_sentence_rows(source, rows[:HEAD_LINE_COUNT]):
        return _parse_rows(source, rows)
    return read_columns(source, [join_cells(cells) for _, cells in rows])


def _fill_empty_cells(rows: Iterable[Row]) -> list[Row]:
    return [(number, ["" if cell is None else cell for cell in cells]) for number, cells in rows]


def _has_labelled_rows(source: Source, rows: Sequence[Row]) -> bool:
    cells = (cell for _, row in rows for cell in row if isinstance(cell, str))
    return any(map(is_typed_tag, cells)) or _has_sentence_rows(source, _fill_empty_cells(rows))


def _decode_class_labels(source: Source, rows: Sequence[Row]) -> None:
    """Hugging Face datasets store tags as ids, and their names in the schema's metadata."""
    metadata = read_parquet_schema(source.path).metadata or {}
    for index, name in enumerate(rows[0][1]):
        with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):  # The column has no names.
            feature = orjson.loads(metadata[b"huggingface"])["info"]["features"][name]
            tag_by_id = dict(enumerate((feature[0] if isinstance(feature, list) else feature["feature"])["names"]))
            for _, cells in rows[1:]:
                cells[index] = [tag_by_id.get(tag_id, tag_id) for tag_id in cells[index]]


def _get_default_delimiter(source: Source) -> str:
    return "\t" if 2 * sum("\t" in line for line in source.head) > len(source.head) else ","


def has_sentence_rows(source: Source) -> bool:
    rows: list[Row] = []
    with contextlib.suppress(ZhnerError):  # A column file may have a quotation mark as its token.
        for row in islice(parse_delimited(source.lines, source.name, _get_default_delimiter(source)), HEAD_LINE_COUNT):
            rows.append(row)  # noqa: PERF402
    return _has_sentence_rows(source, rows)


def read_sentence_rows(source: Source) -> ParsedCorpus | SpanCorpus:
    return _parse_rows(source, list(parse_delimited(source.lines, source.name, _get_default_delimiter(source))))


def _has_labels(cells: Sequence[Any]) -> bool:
    """Whether a cell has a list of entities, or several tags beside a cell that is more than a token."""
    for cell in cells:
        if isinstance(cell, list | dict) or (
            isinstance(cell, str) and isinstance(parse_embedded_value(cell), list | dict)
        ):
            return True
        if is_tag_list(cell):
            tag_count = len(split_tags(cell))
            texts = [other for other in cells if isinstance(other, str) and other is not cell]
            if any(split_tokens(text, tag_count) or (tag_count > 3 and len(text) > 3) for text in texts):
                return True
    return False


def _has_sentence_rows(source: Source, rows: Sequence[Row]) -> bool:
    filled_rows = [cells for _, cells in rows if any(cells)]
    if sum(len(cells) > 1 and _has_labels(cells) for cells in filled_rows) > _MIN_LABELLED_SHARE * len(filled_rows):
        return True
    if (header_index := _find_header_index(source, rows)) is None:
        return False
    # Under a header, single tags mean a token on each row.
    cells = (cell for _, row in rows[header_index + 1 :] for cell in row if isinstance(cell, str))
    has_text = roles.find_key(map(str, rows[header_index][1]), roles.TEXT) or source.options.text_column
    return bool(has_text) and not any(map(is_typed_tag, cells))


def _find_header_index(source: Source, rows: Sequence[Row]) -> int | None:
    """The first row that has a known or flagged column name. Rows above it are titles."""
    for index, (_, cells) in enumerate(rows[:MAX_HEADER_ROW_INDEX]):
        if _has_labels(cells):
            break
        names = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
        if len(names) > 1 and (roles.find_key(names, _COLUMN_NAMES) or roles.has_flagged_name(source, names)):
            return index
    return None


def _is_unknown_header(cells: Sequence[Any]) -> bool:
    """Only an index column may be unnamed."""
    are_names = all(
        isinstance(cell, str) and len(cell) <= _MAX_NAME_LENGTH and not is_typed_tag(cell) for cell in cells
    )
    return are_names and all(cells[1:]) and not _has_labels(cells)


def _parse_rows(source: Source, rows: Sequence[Row]) -> ParsedCorpus | SpanCorpus:
    """Columns without a name are named by their number."""
    rows = [(number, cells) for number, cells in rows if any(str(cell).strip() for cell in cells)]
    if not rows:
        return ParsedCorpus("table", [])
    header_index = _find_header_index(source, rows)
    if header_index is None and _is_unknown_header(rows[0][1]):
        header_index = 0
    header = [""] * len(rows[0][1]) if header_index is None else rows[header_index][1]
    names: list[str] = []
    for index, cell in enumerate(header):
        names.append(find_unused_name(str(cell).strip() or str(index + 1), names))
    has_padding = all(str(cell).startswith(" ") for cell in header[1:])  # A space after each delimiter.
    records = []
    for number, cells in rows[0 if header_index is None else header_index + 1 :]:
        location = f"{source.name}:{number}"
        if any(cells[len(names) :]):
            reason = f"the row has {len(cells)} cells, not {len(names)}. Quote each cell that holds the delimiter."
            source.reject_record(RecordError(location, reason))
        elif cells[1:] != header[1:] or header_index is None:  # Concatenated files repeat the header.
            values = [
                *cells[:1],
                *(cell.removeprefix(" ") if has_padding and isinstance(cell, str) else cell for cell in cells[1:]),
            ]
            records.append((location, dict(zip(names, values + [""] * len(names), strict=False))))
    parsed = parse_records(source, parse_embedded_values(records, names))
    if isinstance(parsed, SpanCorpus):  # A row of totals or units has neither text nor entities.
        return parsed._replace(documents=[each for each in parsed.documents if each.text or each.mentions])
    return parsed
