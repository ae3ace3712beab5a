"""Reading lists of terms and their types, for --dictionary and --lexicon."""

from __future__ import annotations

import contextlib
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from zhner.text.characters import INVISIBLES
from zhner.text.matching import MAX_TERM_LENGTH
from zhner.util.delimited import parse_delimited, split_cells
from zhner.util.errors import ZhnerError
from zhner.util.tables import Row, get_table_format, list_sheets, prefer_sheets_with_heading, select_sheets
from zhner.util.textfile import read_text, split_lines

logger = logging.getLogger(__name__)

_LAYOUT_HINT = "Write each line as the term, a tab, and the type"
_TWO_PLAIN_COLUMNS = re.compile(r'(?:[^\t\n"]++\t[^\t\n"]++\n)++')
_SPACED_LINE = re.compile(r"(.*?\S)\s+(?:([0-9]+)\s+)?(\S+)")  # jieba's `term frequency type`, or `term type`.
_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)*")
_TYPE_CODE = re.compile(r"[A-Z][A-Z_]+")
_INVISIBLE = re.compile(f"[{INVISIBLES}]")
_TYPE_HEADING = re.compile(
    r"(?:entity[ _]?)?(?:type|label|category|class|tag|pos)|.{0,4}(?:[类類][型别別]|分[类類]|[标標][签籤]|[词詞]性)"
)
_TERM_HEADING = re.compile(
    r"term|word|name|text|entity|pattern|keyword|.{0,4}(?:名[称稱字]?|[词詞][语語条條汇彙]?|[实實][体體]|[术術][语語])"
)


class _Row(NamedTuple):
    line_number: int
    cells: list[str]


def _describe_invalid_entry(term: object, entity_type: object) -> str | None:
    if not (isinstance(term, str) and isinstance(entity_type, str) and term and entity_type):
        return f"is not a term and a type. {_LAYOUT_HINT}"
    if len(term) > MAX_TERM_LENGTH:
        return f"is longer than {MAX_TERM_LENGTH} characters. Shorten or remove it"
    if not term.isprintable() and any(char == "\0" or "\ud800" <= char <= "\udfff" for char in term):
        return "contains a NUL or half of a surrogate pair. Remove it"
    return None


def validate_terms(terms: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(terms, Mapping):
        raise ZhnerError(f"dictionary must be a path or a mapping from term to type, not {type(terms).__name__}.")
    for term, entity_type in terms.items():
        if reason := _describe_invalid_entry(term, entity_type):
            raise ZhnerError(f"dictionary entry {term!r:.60}: {entity_type!r:.60} {reason}.")
    return dict(terms)


def _is_heading(cells: Sequence[str]) -> bool:
    """A type such as LABEL or TAG is a heading only beside the heading of a term."""
    has_term_heading = any(_TERM_HEADING.fullmatch(cell.lower()) for cell in cells)
    return any(_TYPE_HEADING.fullmatch(cell.lower()) and (has_term_heading or not cell.isascii()) for cell in cells)


def _parse_plain_columns(text: str) -> dict[str, str] | None:
    """The terms of a file that needs none of the repairs of `_add_terms`. It takes no Python step per line."""
    text = text.replace("\r\n", "\n").rstrip("\n") + "\n"
    if not _TWO_PLAIN_COLUMNS.fullmatch(text):
        return None
    cells = text[:-1].replace("\n", "\t").split("\t")
    del cells[: 2 * _is_heading([cell.strip() for cell in cells[:2]])]
    term_column, type_column = list(map(str.strip, cells[::2])), cells[1::2]
    types = {name: name for name in set(type_column)}  # One string for each type, not one for each line.
    terms = dict(zip(term_column, map(types.__getitem__, type_column), strict=True))
    is_plain = (
        "" not in terms
        and 0 < max(map(len, term_column), default=0) <= MAX_TERM_LENGTH
        and not any(name != name.strip() or _NUMBER.fullmatch(name) for name in types)
        and not _TYPE_HEADING.fullmatch(text[: text.index("\t")].strip().lower())
        and not _INVISIBLE.search(text)
        and "\r" not in text
        and (len(terms) == len(term_column) or list(map(terms.__getitem__, term_column)) == type_column)
    )
    return terms if is_plain else None


def _split_spaced_line(line: str) -> list[str]:
    match = _SPACED_LINE.fullmatch(" ".join(line.split()))
    return [cell for cell in match.groups() if cell] if match else [line]


def _split_rows(text: str, source_name: str) -> list[tuple[int, list[str]]]:
    """Columns are separated by the first that most lines have of a tab, a comma or semicolon, and a space."""
    lines = split_lines(text.replace("\r\n", "\n").replace("\r", "\n"))
    sample = [line.strip() for line in lines[:1000] if line.strip() and not line.startswith("# ")]
    if 2 * sum("\t" in line for line in sample) >= len(sample) and not text.startswith("sep="):
        return [(number, split_cells(line, "\t")) for number, line in enumerate(lines, 1)]
    if 2 * sum("," in line or ";" in line for line in sample) > len(sample):
        return list(parse_delimited(lines, source_name))
    if 2 * sum("," in line or "，" in line for line in sample) > len(sample):
        return [(number, line.replace("，", ",").rsplit(",", 1)) for number, line in enumerate(lines, 1)]
    return [(number, _split_spaced_line(line)) for number, line in enumerate(lines, 1)]


def _select_columns(heading: Sequence[str]) -> tuple[int, int]:
    """The indexes of the term and the type."""
    type_index = next(index for index, cell in enumerate(heading) if _TYPE_HEADING.fullmatch(cell.lower()))
    others = [index for index in range(max(2, len(heading))) if index != type_index]
    named = (index for index in others[: len(heading) - 1] if _TERM_HEADING.fullmatch(heading[index].lower()))
    return next(named, others[0]), type_index


def _clean_rows(raw_rows: Iterable[Row]) -> Iterator[_Row]:
    """Without blank rows, comments, padding or invisible characters."""
    for line_number, raw_cells in raw_rows:
        cells = ["" if cell is None else _INVISIBLE.sub("", str(cell)).strip() for cell in raw_cells]
        if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
            yield _Row(line_number, cells)


def _has_two_columns(raw_rows: Iterable[Row]) -> bool:
    return any(sum(map(bool, row.cells)) > 1 for row in _clean_rows(raw_rows))


def _has_heading(raw_rows: Iterable[Row]) -> bool:
    return _is_heading(next((row.cells for row in _clean_rows(raw_rows) if sum(map(bool, row.cells)) > 1), []))


def _add_terms(terms: dict[str, str], raw_rows: Sequence[Row], path: object, types: Collection[str]) -> None:
    rows = list(_clean_rows(raw_rows))
    title_count = next((index for index, row in enumerate(rows) if sum(map(bool, row.cells)) > 1), 0)
    if title_count and _is_heading(rows[title_count].cells):
        del rows[:title_count]
    has_heading = bool(rows) and _is_heading(rows[0].cells)
    term_index, type_index = _select_columns(rows[0].cells) if has_heading else (0, 1)
    margin = min((next(index for index, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    for line_number, cells in rows[has_heading:]:
        if has_heading and cells == rows[0].cells:
            continue
        padded = (cells if has_heading else cells[margin:]) + [""] * (max(term_index, type_index) + 2)
        term, entity_type = padded[term_index], padded[type_index]
        is_frequency = not has_heading and entity_type not in types and _NUMBER.fullmatch(entity_type)
        if is_frequency:
            entity_type = padded[2]
        reason = _describe_invalid_entry(term, entity_type)
        if is_frequency and (not entity_type or _NUMBER.fullmatch(entity_type)):
            reason = "has a number but no type. Add the type; if types are numbers, begin with the heading term, type"
        if reason:
            line = "\t".join(cells)
            raise ZhnerError(f"{path}:{line_number}: {line[:60]!r} {reason}.")
        if terms.setdefault(term, entity_type) != entity_type:
            is_swapped = _looks_swapped({term: entity_type}, types)
            raise ZhnerError(
                f"{path}:{line_number}: {term!r} is {entity_type} here but {terms[term]} above. "
                + (f"The columns look swapped. {_LAYOUT_HINT}." if is_swapped else "Keep one of the two.")
            )


def _looks_swapped(terms: Mapping[str, str], types: Collection[str]) -> bool:
    """Whether every term resembles a type, and no type does."""
    return all(
        (term in types or _TYPE_CODE.fullmatch(term)) and entity_type not in types and not entity_type.isascii()
        for term, entity_type in terms.items()
    )


def read_list_text(path: str | Path, encoding: str | None) -> str:
    """--encoding also describes the text to tag, which may differ, so a list in UTF-8 is always read as such."""
    if encoding:
        with contextlib.suppress(ZhnerError):
            if "\0" not in (text := read_text(path, "utf-8")):
                return text
    return read_text(path, encoding)


def read_terms(path: str | Path, encoding: str | None = None, known_types: Collection[str] = ()) -> dict[str, str]:
    """Term to type. `known_types`, the model's, tell a numeric type from a frequency and reveal swapped columns."""
    if get_table_format(path) not in (None, "csv", "tsv"):
        terms: dict[str, str] = {}
        sheets = select_sheets(list_sheets(path), _has_two_columns, "terms and types")
        for sheet in prefer_sheets_with_heading(sheets, _has_heading, "heading of terms and types"):
            _add_terms(terms, list(sheet.iterate_rows()), sheet.source_name, known_types)
    else:
        text = read_list_text(path, encoding)
        if not (terms := _parse_plain_columns(text) or {}):
            _add_terms(terms, _split_rows(text, str(path)), path, known_types)
    if not terms:
        raise ZhnerError(f"{path}: no terms. {_LAYOUT_HINT}.")
    if _looks_swapped(terms, known_types):
        term, entity_type = next(iter(terms.items()))
        message = f"{path}: the columns look swapped: the term {term} has the type {entity_type}. {_LAYOUT_HINT}."
        if terms.keys() <= set(known_types):
            raise ZhnerError(message)
        logger.warning(message)  # The terms may be acronyms, with types in Chinese.
    return terms
