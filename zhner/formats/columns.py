"""Column files: a token and its tag on each line. A blank line or a new sentence id starts a sentence."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from zhner.annotation.tags import describe_invalid_tag, is_tag, parse_tags
from zhner.formats.column_roles import ColumnRoles, find_column_roles
from zhner.formats.source import ParsedCorpus, RecordError, Source
from zhner.formats.table import Table, find_runs
from zhner.formats.tokens import TokenSentence, assemble_sentences
from zhner.formats.weibo import strip_positions
from zhner.util.diagnostics import quote_value

_DOCUMENT_MARKER = re.compile(r"-?DOCSTART-?|</?(?:DOC|doc)>")
_METADATA = re.compile(r"\ufeff?# ?(\w[\w .]*)= ?(.*)", re.DOTALL)
_MAX_ROW_LENGTH = 20  # In a file without tags, a longer line is a sentence.
_INVALID_TOKEN = "\ufffd"  # Keeps an invalid line within its sentence, which is then rejected.

# The characters that a line cannot hold as its token, and their escapes.
_ESCAPE_BY_CHARACTER = {character: f"<U+{ord(character):04X}>" for character in "\n\r\t\ufeff"}
_CHARACTER_BY_ESCAPE = {escape: character for character, escape in _ESCAPE_BY_CHARACTER.items()}


def escape_tokens(text: str) -> Sequence[str]:
    """One token for each character, in a form that a line can hold."""
    return text if text.isprintable() else [_ESCAPE_BY_CHARACTER.get(character, character) for character in text]


def join_cells(cells: Iterable[Any]) -> str:
    """The line that `Table` splits into `cells`."""
    texts = ("" if cell is None else "".join(escape_tokens(str(cell))) for cell in cells)
    return "\t".join('"' + text.replace('"', '""') + '"' if '"' in text or text.isspace() else text for text in texts)


def read_columns(source: Source, lines: list[str] | None = None) -> ParsedCorpus:
    """`lines` replaces the source's own, for a file that is not text."""
    table = Table(source.lines if lines is None else lines)
    lines, columns = table.lines, find_column_roles(table, source)
    rows, comments = _parse_distinct_lines(table, columns, source)
    inventory = parse_tags(dict.fromkeys(spelling for _, spelling in rows.values()))
    error_by_line = {
        line: _describe_row_error(table, line, token, spelling)
        for line, (token, spelling) in rows.items()
        if not (token and spelling in inventory and _has_valid_cells(table, line))
    }
    token_by_line = {line: token or _INVALID_TOKEN for line, (token, _) in rows.items()}
    tag_by_line = {line: inventory.get(spelling) for line, (_, spelling) in rows.items()}
    tokens, tags = list(map(token_by_line.get, lines, [""] * len(lines))), list(map(tag_by_line.get, lines))
    for index in _find_inner_comments(lines, tokens, comments) if comments else ():
        tokens[index] = _INVALID_TOKEN
        error_by_line[lines[index]] = (
            f"{quote_value(lines[index].rstrip())} has no tag. Add one; if it is a comment, move it above its sentence."
        )

    sentences, previous_end = [], 0
    for ranges in _find_sentence_ranges(table, columns, find_runs(tokens)):
        start, end = ranges[0]
        text = _find_stated_text([line for line in lines[previous_end:start] if line in comments]) if comments else ""
        sentence = TokenSentence(tokens[start:end], tags[start:end], f"{source.name}:{start + 1}", text, start + 1)
        for start, end in ranges[1:]:
            sentence = sentence._replace(
                tokens=[*sentence.tokens, *tokens[start:end]], tags=[*sentence.tags, *tags[start:end]]
            )
        previous_end = end
        indexes = (index for start, end in ranges for index in range(start, end)) if error_by_line else ()
        if invalid_indexes := [index for index in indexes if lines[index] in error_by_line]:
            source.reject_record(
                *(RecordError(f"{source.name}:{index + 1}", error_by_line[lines[index]]) for index in invalid_indexes)
            )
        else:
            sentences.append(sentence)
    sentences = strip_positions(sentences, set(token_by_line.values()), source)
    return assemble_sentences(source, "conll", sentences, inventory.values())


def _parse_distinct_lines(
    table: Table, columns: ColumnRoles, source: Source
) -> tuple[dict[str, tuple[str, str]], set[str]]:
    """The token and tag spelling of each row, and the comments. Other lines separate sentences."""
    rows, comments = {}, set()
    for line, cells in table.cells.items():
        if not cells or line in columns.skipped_lines or _DOCUMENT_MARKER.fullmatch(cells[0]):
            continue
        if cells[0].startswith("#") and _is_comment(table, columns, line):
            comments.add(line)
        elif any(row := _get_row(table, columns, line)) or any(map(is_tag, cells)):  # Not just an id or a remark.
            rows[line] = row
    if _has_blank_outside_tags(table, rows):
        source.problems.add("file{s} with no O tag, whose empty tag cells were read as O", source.name)
        rows = {line: (token, spelling or "O" * table.is_delimited(line)) for line, (token, spelling) in rows.items()}
    return rows, comments


def _has_valid_cells(table: Table, line: str) -> bool:
    """A delimited row may lack its trailing cells, or have further ones with remarks."""
    cells = table.cells[line]
    return table.has_valid_width(line) or (table.is_delimited(line) and not any(map(is_tag, cells[table.width :])))


def _is_comment(table: Table, columns: ColumnRoles, line: str) -> bool:
    """A line that starts with # is a comment unless it is a row whose token is, or starts with, #."""
    cells = table.cells[line]
    if columns.token or (_METADATA.match(line) and "\t" not in line and len(cells) > 2):
        return True
    spelling = _get_row(table, columns, line)[1]
    return not (table.has_valid_width(line) and (is_tag(spelling) or spelling == "0"))


def _get_row(table: Table, columns: ColumnRoles, line: str) -> tuple[str, str]:
    """The token and the spelling of its tag. Either is empty if the line lacks it."""
    cells = table.cells[line]
    if len(cells) == 1 and not table.is_delimited(line):
        return ("", cells[0]) if is_tag(cells[0]) else (cells[0], "")
    is_aligned_with_tabs = not table.delimiter and columns.token == 0 and len(cells) > 1 and is_tag(cells[-1])
    is_tag_last = columns.tag == table.width - 1 and (not table.is_delimited(line) or is_aligned_with_tabs)
    token = cells[columns.token] if columns.token < len(cells) else ""
    spelling = cells[-1] if is_tag_last else cells[columns.tag] if columns.tag < len(cells) else ""
    return _CHARACTER_BY_ESCAPE.get(token, token), spelling


def _has_blank_outside_tags(table: Table, rows: dict[str, tuple[str, str]]) -> bool:
    """Whether the tag cells of a spreadsheet are filled inside entities only."""
    spellings = {spelling for _, spelling in rows.values()}
    return (
        spellings.isdisjoint("Oo")
        and any(map(is_tag, spellings))
        and any(not spelling and table.is_delimited(line) for line, (_, spelling) in rows.items())
    )


def _describe_row_error(table: Table, line: str, token: str, spelling: str) -> str:
    value, has_tags = quote_value(line.rstrip()), any(is_tag(cell) for row in table.sample[:20] for cell in row)
    if not token:
        return (
            f"{value} has only one column filled, or no token. If its token was whitespace that an editor stripped, "
            "restore it or delete the line; if this is the token, add its tag."
        )
    if not spelling and table.is_delimited(line) and has_tags:
        return f"{value} has no tag: the tag cell is empty. Fill it; a token outside entities has O."
    if not spelling or (len(line) > _MAX_ROW_LENGTH and not has_tags):
        return (
            f"{value} has no tag. A column file has a token and its tag on each line, such as '京 B-LOC'. Plain text "
            "must be labelled first; if its tags are in a parallel file, repeat the flag to give both."
        )
    return describe_invalid_tag(spelling) if table.has_valid_width(line) else table.describe_width_error(line)


def _find_inner_comments(lines: list[str], tokens: list[str], comments: set[str]) -> Iterator[int]:
    """Lines that look like comments but lie between two tokens, where they may be a # that lacks its tag."""
    for start, end in find_runs([line in comments for line in lines]):
        if (
            start > 0
            and end < len(lines)
            and tokens[start - 1]
            and tokens[end]
            and not any(map(_METADATA.match, lines[start:end]))
        ):
            yield from range(start, end)


def _find_sentence_ranges(
    table: Table, columns: ColumnRoles, runs: Iterable[tuple[int, int]]
) -> list[list[tuple[int, int]]]:
    """The runs of lines of each sentence. An empty id cell continues the sentence, as merged cells do."""
    if not (columns.ids or columns.positions):
        return [[run] for run in runs]
    sentences: list[list[tuple[int, int]]] = []
    previous: dict[int, str] = {}
    for start, end in runs:
        for index in range(start, end):
            cells = table.cells[table.lines[index]]
            current = {
                column: cells[column]
                for column in (*columns.ids, *columns.positions)
                if column < len(cells) and cells[column]
            }
            is_new = any(
                _starts_sentence(previous.get(column, ""), value, column in columns.ids)
                for column, value in current.items()
            )
            # A blank line does not divide rows that have the same sentence id, but it does divide a document.
            if not sentences or is_new or (index == start and columns.sentence_id not in current):
                sentences.append([(index, index + 1)])
            elif index == start:
                sentences[-1].append((index, index + 1))
            else:
                sentences[-1][-1] = sentences[-1][-1][0], index + 1
            previous |= current
    return sentences


def _starts_sentence(previous: str, current: str, is_id: bool) -> bool:
    return current != previous if is_id else current in ("0", "1") and previous.isdigit() and previous != "0"


def _find_stated_text(comments: list[str]) -> str:
    """The sentence as a `# text = ...` comment gives it, with the spaces that its tokens lack."""
    matches = filter(None, map(_METADATA.match, reversed(comments)))
    return next((match[2].strip(" \t\r") for match in matches if match[1].strip() == "text"), "")
