"""Which column of a file with a token on each line has the tokens, the tags and the sentence ids."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from zhner.annotation.tags import is_tag, is_typed_tag
from zhner.formats import roles
from zhner.formats.source import Source
from zhner.formats.table import Table
from zhner.util.diagnostics import quote_value

MAX_HEADER_ROW_INDEX = 10
_DIGIT = re.compile(r"\d")


class ColumnRoles(NamedTuple):
    """Column indexes. A sentence ends where an id changes or a position decreases. `skipped_lines` has the header."""

    token: int
    tag: int
    sentence_id: int | None
    ids: Sequence[int]
    positions: Sequence[int]
    skipped_lines: frozenset[str]


def find_column_roles(table: Table, source: Source) -> ColumnRoles:
    """Flags take precedence over the header, and the header over the columns' contents."""
    header, skipped_lines = _find_header(table, source)
    skipped_rows = [table.cells[line] for line in skipped_lines]
    rows = [row for row in table.sample if row not in skipped_rows and sum(map(bool, row)) > 1]
    columns = list(zip(*rows, strict=True)) or [()] * table.width
    names = header + [""] * (len(columns) - len(header))
    token, tag = (roles.find_flagged_column(source, flag, names) for flag in ("text_column", "label_column"))

    def find_named_column(role: tuple[str, ...], indexes: Sequence[int]) -> int | None:
        name = roles.find_key((names[index] for index in indexes), role)
        return names.index(name) if name else None

    tagged = [index for index, column in enumerate(columns) if index != token and _is_tag_column(column)]
    if token is None:
        token = find_named_column(roles.TOKENS + roles.TEXT, [index for index in range(len(names)) if index != tag])
    if token is None:
        token = _find_token_column(columns, tagged, tag)
    tagged = [index for index in tagged if index != token]
    if tag is None:
        tag = find_named_column(roles.TAGS, tagged or [index for index in range(len(names)) if index != token])
    is_numbered = token == 1 and _is_numeric(columns[0])
    if tag is None and tagged:
        # After a column of numbers, as in Universal NER and GermEval, further tags are older or nested ones.
        tag = tagged[0] if is_numbered else tagged[-1]
        if len(tagged) > 1 and not is_numbered:
            detail = f"column {tag + 1} was read; --label_column selects another"
            source.problems.add("file{s} with several columns of tags", source.name, detail)
    if tag is None:
        tag = 2 if is_numbered and len(columns) > 2 else len(columns) - 1 if token < len(columns) - 1 else 0
    others = [index for index in range(len(columns)) if index not in (token, tag, *tagged)]
    sentence_id = find_named_column(roles.SENTENCE_ID, others)
    named_ids = sentence_id, find_named_column(roles.DOCUMENT_ID, others)
    ids = [index for index in others if index in named_ids or _is_id_column(columns[index], index < token)]
    positions = [index for index in others if index < token and index not in ids and _is_numeric(columns[index])]
    return ColumnRoles(token, tag, sentence_id, ids, positions, skipped_lines)


def _find_header(table: Table, source: Source) -> tuple[list[str], frozenset[str]]:
    """The row that names the columns, and its line together with the title lines above it."""
    lines = list(islice((line for line, cells in table.cells.items() if cells), MAX_HEADER_ROW_INDEX))
    untagged_lines = list(takewhile(lambda line: not any(map(is_typed_tag, table.cells[line])), lines))
    for index, line in enumerate(untagged_lines):
        cells = table.cells[line]
        names = [cell for cell in cells if len(cell) > 1]  # A single character may be a token that lacks its tag.
        is_named = roles.find_key(names, roles.TAGS + roles.TOKENS) or roles.has_flagged_name(source, cells)
        if len(cells) > 1 and not line.startswith("# ") and is_named:
            return cells, frozenset(lines[: index + 1])
    hints = [line for line in untagged_lines[:1] if line.strip('"').startswith("sep=")]
    if len(untagged_lines) == len(hints) + 1 < len(lines):
        line = untagged_lines[-1]
        cells = table.cells[line]
        is_row = any(is_tag(cell) or (len(cell) == 1 and not cell.isascii()) for cell in cells)
        if table.is_delimited(line) and len(cells) == table.width and not (is_row or line.startswith(("#", "-"))):
            source.problems.add("first line{s} with no tag read as a header", source.name, quote_value(line.rstrip()))
            return cells, frozenset(untagged_lines)
    return [], frozenset(hints)


def _is_tag_column(column: Sequence[str]) -> bool:
    cells = list(filter(None, column))
    return 2 * sum(map(is_typed_tag, cells)) > len(cells)


def _is_numeric(column: Sequence[str]) -> bool:
    return sum(map(str.isdigit, column)) > 0.9 * len(column)


def _has_long_runs(column: Sequence[str]) -> bool:
    """Whether most cells repeat the one above, or are empty."""
    return 2 * sum(1 for _ in groupby(filter(None, column))) <= len(column)


def _is_mostly_ascii(column: Sequence[str]) -> bool:
    return sum(map(str.isascii, column)) > 0.7 * len(column)


def _find_token_column(columns: Sequence[Sequence[str]], tagged: Sequence[int], tag: int | None) -> int:
    """The first column with varied text that is not ASCII; failing that, the first that has neither tags nor ids."""
    # Tokens that are all O or o look like tags.
    has_long_first_cell = any(len(cell) > 1 for cell in columns[0])
    if tag is None and len(columns) == 2:
        return int(tagged == [0] and has_long_first_cell and not all(map(is_tag, columns[1])))
    has_varied_text = any(not (_has_long_runs(column) or _is_mostly_ascii(column)) for column in columns)

    def rank_column(index: int) -> tuple[bool, bool, bool, bool]:
        column = columns[index]
        is_tags = index == tag or (index in tagged and (index > 0 or has_long_first_cell))
        is_id = _has_long_runs(column) and (has_varied_text or any(len(cell) > 1 or cell.isascii() for cell in column))
        return is_tags, is_id, _is_mostly_ascii(column), _is_numeric(column)

    return min(range(len(columns)), key=rank_column)


def _is_id_column(column: Sequence[str], precedes_token: bool) -> bool:
    """After the token, only a column whose values never recur is an id, since a feature may also be a number."""
    runs = [value for value, _ in groupby(filter(None, column))]
    has_digits, is_unique = all(map(_DIGIT.search, runs)), len(runs) == len(set(runs))
    return _has_long_runs(column) and (
        (has_digits or is_unique) if precedes_token else has_digits and is_unique and len(runs) > 1
    )
