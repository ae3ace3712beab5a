"""Hard-wrapped lines to paragraphs."""

from __future__ import annotations

import re

MAX_PARAGRAPH_LENGTH = 1_000_000  # characters; a longer paragraph is divided at a line break
_INDENT = re.compile(r"[ \xa0]{2}|[\t\u3000]")
_SENTENCE_END = re.compile(r"[。！？!?…][”’」』）)\"]*$")
_LATIN_WORD_END = re.compile(r"[A-Za-z][,.;:!?)]?$")
_FULL_LINE_TOLERANCE = 2  # Line breaking moves up to this many characters to keep punctuation off a line's start.


class ParagraphJoiner:
    """A paragraph ends at a blank line, before a new indent, and after a short line that ends a sentence."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._first_line_number = self._length = self._width = 0
        self._is_indented = False

    def add_lines(self, lines: list[str], first_line_number: int) -> list[tuple[int, str]]:
        """The paragraphs that `lines` complete, each with the number of its first line."""
        paragraphs = []
        for line_number, line in enumerate(lines, first_line_number):
            stripped, is_indented = line.strip(), bool(_INDENT.match(line))
            if self._pieces and (not stripped or self._starts_paragraph(is_indented)):
                paragraphs += self.flush()
            if not stripped:
                continue
            if not self._pieces:
                self._first_line_number = line_number
            elif stripped[0].isascii() and stripped[0].isalnum() and _LATIN_WORD_END.search(self._pieces[-1][-2:]):
                self._pieces.append(" ")
            self._pieces.append(stripped)
            self._length += len(stripped)
            self._width, self._is_indented = max(self._width, len(stripped)), is_indented
        return paragraphs

    def flush(self) -> list[tuple[int, str]]:
        """The unfinished paragraph, if there is one."""
        paragraphs = [(self._first_line_number, "".join(self._pieces))] if self._pieces else []
        self._pieces, self._length, self._width = [], 0, 0
        return paragraphs

    def _starts_paragraph(self, is_indented: bool) -> bool:
        previous_line = self._pieces[-1]
        if self._length > MAX_PARAGRAPH_LENGTH or (is_indented and not self._is_indented):
            return True
        is_short = len(previous_line) < self._width - _FULL_LINE_TOLERANCE
        return (is_indented or is_short) and bool(_SENTENCE_END.search(previous_line[-8:]))
