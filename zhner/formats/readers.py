"""The table of readers, and detection of a file's format."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from zhner.annotation.tags import is_tag
from zhner.formats import columns, json_values, labelstudio, markup, sentence_tables, slash, standoff, tag_lists
from zhner.formats.offsets import SpanCorpus
from zhner.formats.records import LAYOUT_BY_NAME, parse_records
from zhner.formats.source import ParsedCorpus, Source
from zhner.formats.writers import SCHEME_BY_FORMAT
from zhner.util.errors import ZhnerError

Reader = Callable[[Source], ParsedCorpus | SpanCorpus]

_CELL_SEPARATOR = re.compile(r'[\s,;"]+')


def _read_json(source: Source, layout_name: str | None = None) -> ParsedCorpus | SpanCorpus:
    return parse_records(source, json_values.read_json_records(source), layout_name)


def _read_tasks(source: Source) -> ParsedCorpus | SpanCorpus:
    if not json_values.is_json(source) and sentence_tables.has_sentence_rows(source):
        return sentence_tables.read_sentence_rows(source)
    return labelstudio.parse_tasks(source, json_values.read_json_records(source))


def _refuse_tag_file(source: Source) -> ParsedCorpus:
    raise ZhnerError(
        f"{source.name} has lines of tags, but no file with their sentences was given. "
        "Repeat the flag to give both files; their lines must correspond."
    )


READERS: dict[str, Reader] = {
    **{name: partial(_read_json, layout_name=name) for name in LAYOUT_BY_NAME},
    "json": _read_json,
    "tokens": _read_json,
    "labelstudio": _read_tasks,
    **dict.fromkeys(("csv", "tsv", "xlsx", "parquet"), lambda source: READERS[_detect_format(source)](source)),
    "table": sentence_tables.read_sentence_rows,
    "alternating": tag_lists.read_alternating_lines,
    "lines": tag_lists.read_tagged_lines,
    "parallel": _refuse_tag_file,
    "inline": slash.read_slash_items,
    **{name: partial(markup.read_markup, name=name) for name in markup.MARKUPS},
    "chip2020": markup.read_trailing_spans,
    "brat": standoff.read_brat,
    "ccks2017": standoff.read_ccks_table,
    **dict.fromkeys(SCHEME_BY_FORMAT, columns.read_columns),  # Every --output_format is also an --input_format.
}

# A text file has the first format whose test it passes.
_DETECTORS: dict[str, Callable[[Source], bool]] = {
    "json": json_values.is_json,
    "chip2020": markup.has_trailing_spans,
    "lines": tag_lists.has_tagged_lines,
    "parallel": tag_lists.is_tag_file,
    "alternating": tag_lists.has_alternating_lines,
    "table": sentence_tables.has_sentence_rows,
    "inline": slash.has_slash_items,
}


def select_reader(source: Source) -> Reader:
    if sentence_tables.is_binary_table(source):
        return sentence_tables.read_binary_table
    return READERS[source.options.input_format or _detect_format(source)]


def _detect_format(source: Source) -> str:
    if standoff.is_ccks_table(source):
        return "ccks2017"
    if source.path.suffix == ".ann" and (not source.head or standoff.has_brat_lines(source)):
        return "brat"
    if name := next((name for name, detect in _DETECTORS.items() if detect(source)), None):
        return name
    tagged_line_count = sum(is_tag(_CELL_SEPARATOR.split(line.rstrip('",;'))[-1]) for line in source.head)
    if 2 * tagged_line_count > len(source.head):
        return "conll"
    return markup.detect_markup(source) or ("brat" if source.path.suffix == ".ann" else "conll")
