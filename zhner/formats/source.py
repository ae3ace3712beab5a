"""A reader's input, its result, and the errors that affect one record only."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from zhner.annotation.spans import Sentence, Span
from zhner.config.options import Options
from zhner.util.diagnostics import WarningCollector
from zhner.util.errors import ZhnerError
from zhner.util.textfile import read_text, split_lines

Record = dict[str, Any]
LocatedRecord = tuple[str, Record]

_CODE_FENCE = re.compile(r"```\w*\r?(\n.*\n)```\s*", re.DOTALL)
HEAD_LINE_COUNT = 200  # A file's layout is detected from this many lines.


class RecordError(ZhnerError):
    """An error in one record or sentence. The others of its file can still be read."""

    def __init__(self, location: str, reason: str) -> None:
        super().__init__(f"{location}: {reason}")
        self.location = location


class ExtraFields(NamedTuple):
    """The fields of a record, and of its entities, that have no role in reading it."""

    record: Mapping[str, Any] = {}
    entities: Mapping[Span, Mapping[str, Any]] = {}


class ParsedCorpus(NamedTuple):
    """`scheme` is None for a file of spans. `extra_fields` is empty, or has one item for each sentence."""

    format: str
    sentences: list[Sentence]
    scheme: str | None = None
    extra_fields: Sequence[ExtraFields] = ()


@dataclasses.dataclass
class ReadContext:
    """State shared by the files of one path, glob or directory. `rejected` has the errors of each unreadable record."""

    name: str
    options: Options
    problems: WarningCollector
    matched_flags: set[str]
    rejected: list[Sequence[RecordError]] = dataclasses.field(default_factory=list)

    def reject_record(self, *errors: RecordError) -> None:
        self.rejected.append(errors)


class Source:
    """A corpus file, decoded at most once however many readers inspect it."""

    def __init__(self, path: Path, context: ReadContext) -> None:
        self.path, self.name, self.context = path, str(path), context
        self.options, self.problems, self.reject_record = context.options, context.problems, context.reject_record

    @cached_property
    def text(self) -> str:
        text = read_text(self.path, self.options.encoding)
        fenced = _CODE_FENCE.fullmatch(text)  # As pasted from a chat or a Markdown page. Line numbers are kept.
        return fenced[1] if fenced else text

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are not blank, without trailing whitespace."""
        return list(islice(filter(None, map(str.rstrip, self.lines)), HEAD_LINE_COUNT))

    def release_content(self) -> None:
        """Free the cached text, so that a directory's files are not all held in memory."""
        for name in ("text", "lines"):
            vars(self).pop(name, None)

    def list_nonblank_lines(self) -> list[tuple[str, str]]:
        """The location and text of each line, without its line ending or a concatenated file's byte-order mark."""
        lines = (line.rstrip("\r").removeprefix("\ufeff") for line in self.lines)
        return [(f"{self.name}:{number}", line) for number, line in enumerate(lines, 1) if line.strip()]
