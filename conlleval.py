"""The score report of the CoNLL-2000 shared task, for tags in any scheme.

As a command it scores lines of `token gold predicted`, with a blank line after each sentence. As in the
original, an I tag that continues nothing starts an entity; strict IOB2 scoring would discard that entity.
"""

from __future__ import annotations

import argparse
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from operator import eq

from zhner.annotation.tags import TaggedSentence, check_scheme, describe_invalid_tag, parse_tags, tags_to_spans
from zhner.evaluation.score_report import format_latex_report, format_report
from zhner.formats.columns import join_cells
from zhner.formats.table import Table, find_runs
from zhner.scoring import Scores, score_spans
from zhner.util.diagnostics import WarningCollector, quote_value
from zhner.util.errors import ZhnerError
from zhner.util.textfile import decode_bytes, read_text, split_lines

BOUNDARY = "-X-"  # As a token, it ends a sentence as a blank line does.

logger = logging.getLogger(__name__)


def evaluate(
    lines: Iterable[str],
    source_name: str = "<input>",
    delimiter: re.Pattern[str] | None = None,
    is_raw: bool = False,
    outside_tag: str = "O",
) -> Scores:
    """Score lines whose last two columns are the gold and the predicted tag.

    `source_name` identifies the input in error messages. If `is_raw`, a tag is the type of a one-token entity.
    """
    lines = list(lines)
    # The default detection already splits on spaces and tabs, and also accepts them as tokens.
    if delimiter and not (delimiter.fullmatch(" ") or delimiter.fullmatch("\t")):
        lines = [join_cells(delimiter.split(line.rstrip("\r\n"))) for line in lines]
    table = Table(lines)
    rows = {
        line: [
            "O" if tag in (outside_tag, "O") else f"B-{tag}" if is_raw else tag
            for tag in _get_tag_pair(table, line, source_name)
        ]
        for line, cells in table.cells.items()
        if cells and cells[0] != BOUNDARY
    }
    inventory = parse_tags(dict.fromkeys(spelling for row in rows.values() for spelling in row))
    for line, row in rows.items():
        for spelling in row:
            if spelling not in inventory:
                raise _build_line_error(table, line, source_name, describe_invalid_tag(spelling))
    pairs = []
    sides: tuple[list[TaggedSentence], list[TaggedSentence]] = ([], [])
    token_count = correct_token_count = 0
    for start, end in find_runs([line in rows for line in lines]):
        gold, predicted = ([inventory[rows[line][side]] for line in lines[start:end]] for side in (0, 1))
        pair = tags_to_spans(gold), tags_to_spans(predicted)
        for side, tags, spans in zip(sides, (gold, predicted), pair, strict=True):
            side.append(TaggedSentence(tags, spans, source_name, start + 1))
        pairs.append(pair)
        token_count += end - start
        correct_token_count += sum(map(eq, gold, predicted))
    for column, title in enumerate(("gold", "predicted")):
        problems = WarningCollector()
        check_scheme(sides[column], (inventory[row[column]] for row in rows.values()), problems)
        for line in problems.format_summary():
            logger.warning("%s tags, counted as conlleval does and not strictly: %s", title, line)
    return score_spans(pairs, token_count, correct_token_count)


def _get_tag_pair(table: Table, line: str, source_name: str) -> list[str]:
    tags = [cell for cell in table.cells[line] if cell][-2:]
    if len(tags) < 2:
        reason = f"{quote_value(line.rstrip())} lacks a tag. Write 'token gold predicted'."
        raise _build_line_error(table, line, source_name, reason)
    has_blank_token = line[0].isspace() and len(table.cells[line]) == table.width - 1
    if not (table.has_valid_width(line) or has_blank_token or line.startswith("-DOCSTART-")):
        raise _build_line_error(table, line, source_name, table.describe_width_error(line))
    return tags


def _build_line_error(table: Table, line: str, source_name: str, reason: str) -> ZhnerError:
    return ZhnerError(f"{source_name}:{table.lines.index(line) + 1}: {reason}")


def _compile_delimiter(value: str) -> re.Pattern[str]:
    """A regular expression, as in Perl, except that a single character is literal."""
    try:
        pattern = re.compile(re.escape(value) if len(value) == 1 else value)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{value!r} is not a regular expression: {error}") from None
    if pattern.fullmatch(""):
        raise argparse.ArgumentTypeError(f"{value!r} matches the empty string; escape its special characters")
    return pattern


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default="-", help="the lines to score (default: standard input)")
    parser.add_argument(
        "-d", dest="delimiter", type=_compile_delimiter, help="the column delimiter (default: detected)"
    )
    parser.add_argument("-r", dest="is_raw", action="store_true", help="tags have no prefix: each token is one entity")
    parser.add_argument("-o", dest="outside_tag", default="O", help="the tag outside entities (default: O)")
    parser.add_argument("-l", dest="is_latex", action="store_true", help="print the rows of a LaTeX table")
    parser.add_argument("--encoding", help="default: UTF-8, UTF-16 or GBK for a file, UTF-8 for standard input")
    options = parser.parse_args(arguments)
    logging.basicConfig(format="warning: %(message)s")
    try:
        if options.file == "-":
            source_name = "<stdin>"
            text = decode_bytes(sys.stdin.buffer.read(), source_name, options.encoding or "utf-8")
        else:
            source_name = options.file
            text = read_text(source_name, options.encoding)
        scores = evaluate(split_lines(text), source_name, options.delimiter, options.is_raw, options.outside_tag)
        sys.stdout.buffer.write((format_latex_report if options.is_latex else format_report)(scores).encode())
    except ZhnerError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
