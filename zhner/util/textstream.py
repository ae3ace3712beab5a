"""The lines of a file or a pipe, as they arrive."""

from __future__ import annotations

import codecs
import os
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

from zhner.util.errors import ZhnerError
from zhner.util.textfile import (
    SAMPLE_BYTES,
    build_decoding_error,
    detect_line_ending,
    detect_stream_encoding,
    split_lines,
    validate_encoding,
)

MAX_TEXT_LENGTH = 20_000_000  # characters
_READ_BYTES = 96 << 10
_LINE_ENDING_SAMPLE_LENGTH = 1 << 20  # CR ends lines only if this many characters, or the whole input, have no LF.


class LineBlock(NamedTuple):
    """Consecutive lines. As with `split_lines`, the CR of a CRLF is kept."""

    first_line_number: int
    lines: list[str]


class TextStream(NamedTuple):
    """An open file or pipe. `name` identifies it in error messages, and `on_read` receives each read's byte count.

    Without an `encoding`, that of a file is detected, and a pipe is UTF-8.
    """

    descriptor: int
    name: str
    encoding: str | None = None
    on_read: Callable[[int], object] | None = None

    @property
    def is_regular_file(self) -> bool:
        return stat.S_ISREG(os.fstat(self.descriptor).st_mode)

    def iterate_blocks(self, max_line_length: float = MAX_TEXT_LENGTH) -> Iterator[LineBlock]:
        """The lines before an undecodable byte or an oversized line are yielded before the error is raised."""
        line_number, line_ending = 1, None
        pending: list[str] = []  # The pieces of the unfinished line.
        pending_length = 0
        try:
            for chunk in filter(None, self._iterate_chunks()):
                if line_number == 1 and not pending:
                    chunk = chunk.removeprefix("\ufeff")
                if not line_ending and ("\n" in chunk or pending_length > _LINE_ENDING_SAMPLE_LENGTH):
                    chunk, pending, pending_length = "".join(pending) + chunk, [], 0
                    # A pipe's chunk ends wherever the writer paused, so its last LF is not the end of a CR file.
                    line_ending = "\n" if "\n" in chunk and not self.is_regular_file else detect_line_ending(chunk)
                lines = split_lines(chunk, line_ending or "\n")
                pending.append(lines[0])
                pending_length += len(lines[0])
                if pending_length - lines[0].endswith("\r") > max_line_length:
                    raise ZhnerError(
                        f"{self.name}:{line_number}: the line is over the limit of {max_line_length:,} characters. "
                        "Split it."
                    )
                if len(lines) > 1:
                    lines[0] = "".join(pending)
                    pending, pending_length = [lines[-1]], len(lines.pop())
                    yield LineBlock(line_number, lines)
                    line_number += len(lines)
        except UnicodeError as error:
            raise build_decoding_error(error, self.name, line_number) from None
        if pending_length:
            yield LineBlock(line_number, split_lines("".join(pending).removesuffix("\r"), line_ending))

    def _iterate_chunks(self) -> Iterator[str]:
        is_file = self.is_regular_file
        data = os.read(self.descriptor, SAMPLE_BYTES if is_file else _READ_BYTES)
        encoding = self.encoding or (detect_stream_encoding(data) if is_file else "utf_8")
        decoder = codecs.getincrementaldecoder(validate_encoding(encoding))()
        while True:
            if self.on_read:
                self.on_read(len(data))
            state = decoder.getstate()
            try:
                yield decoder.decode(data, final=not data)
            except UnicodeDecodeError as error:
                decoder.setstate(state)
                yield decoder.decode(data[: max(0, len(data) - (len(error.object) - error.start))])
                raise
            if not data:
                return
            data = os.read(self.descriptor, _READ_BYTES)
