"""The ways in which files count offsets, and conversion from each to code points with an exclusive end."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from zhner.annotation.spans import Span
from zhner.formats.source import Record
from zhner.util.errors import ZhnerError

Unit = Literal["codepoints", "utf16", "graphemes", "tokens"]

INSIDE_CHARACTER = -1  # The conversion of a UTF-16 offset between the halves of a surrogate pair.
UNIT_NAMES: dict[Unit, str] = {
    "codepoints": "code points",
    "utf16": "UTF-16 units",
    "graphemes": "grapheme clusters",
    "tokens": "tokens",
}
ASTRAL_CHARACTER = re.compile("[\U00010000-\U0010ffff]")
# CRLF, or a character outside the common blocks in which each code point is a grapheme cluster.
_POSSIBLE_CLUSTER = re.compile("\r\n|[^\0-\u02ff\u2010-\u20cf\u2100-\u2bff\u3000-\u3029\u3400-\u9fff\uff00-\uff9d]")


class Mention(NamedTuple):
    """An entity with its offsets as the file has them. `word` is its stored text, if any."""

    start: int
    end: int
    type: str
    word: str | None = None
    fields: Record | None = None
    location: str | None = None  # Where it differs from the document's.


class Document(NamedTuple):
    """A record whose offsets are not yet converted. `tokens` is given if `text` is their concatenation."""

    location: str
    text: str
    mentions: Sequence[Mention]
    fields: Record = {}
    tokens: Sequence[str] | None = None


class Convention(NamedTuple):
    """`is_inclusive`: `end` is the entity's last unit. `base`: the offset of the text's first unit."""

    unit: Unit = "codepoints"
    is_inclusive: bool = False
    base: int = 0

    @property
    def shift(self) -> Convention:
        """The base and the end alone."""
        return self._replace(unit="codepoints")

    def format_description(self) -> str:
        unit = "" if self.unit == "codepoints" else f"{UNIT_NAMES[self.unit]} "
        return f"{unit}counting from {self.base}, end {'inclusive' if self.is_inclusive else 'exclusive'}"

    def format_flag(self) -> str:
        parts = [self.unit] * (self.unit != "codepoints") + ["from1"] * self.base + ["inclusive"] * self.is_inclusive
        return f"--offsets={','.join(parts) or 'standard'}"


STANDARD, UTF16, INCLUSIVE = Convention(), Convention("utf16"), Convention(is_inclusive=True)


def parse_offsets_flag(value: str, default_unit: Unit = "codepoints") -> Convention:
    """`value` lists the differences from the standard convention, joined by commas."""
    changes_by_part: dict[str, dict[str, Any]] = {unit: {"unit": unit} for unit in UNIT_NAMES} | {
        "standard": {},
        "exclusive": {"is_inclusive": False},
        "inclusive": {"is_inclusive": True},
        "from1": {"base": 1},
    }
    changes: dict[str, Any] = {}
    for part in value.lower().replace(" ", "").split(","):
        if part not in changes_by_part or changes.keys() & changes_by_part[part].keys():
            raise ZhnerError(
                f"--offsets={value} is not valid. Give standard (code points from 0, end exclusive), or its "
                "differences joined by commas: inclusive, from1, and one unit of utf16, graphemes, tokens."
            )
        changes |= changes_by_part[part]
    return Convention(default_unit)._replace(**changes)


def list_astral_indexes(text: str) -> list[int]:
    """The indexes of the characters that take two UTF-16 units."""
    return [match.start() for match in ASTRAL_CHARACTER.finditer(text)]


def convert_mentions(document: Document, convention: Convention) -> list[Span]:
    """The spans are not validated: they may be empty, reversed or outside the text."""
    convert = _build_converter(document, convention.unit)
    start_shift, end_shift = -convention.base, convention.is_inclusive - convention.base
    return [
        Span(convert(each.start + start_shift), convert(each.end + end_shift), each.type) for each in document.mentions
    ]


def _build_converter(document: Document, unit: Unit) -> Callable[[int], int]:
    if unit == "utf16" and (indexes := list_astral_indexes(document.text)):
        middles = [index + count for count, index in enumerate(indexes, 1)]

        def convert_utf16(offset: int) -> int:
            count = bisect_left(middles, offset)
            return INSIDE_CHARACTER if middles[count : count + 1] == [offset] else offset - count

        return convert_utf16
    if unit == "graphemes" and _POSSIBLE_CLUSTER.search(document.text):
        import regex

        return _build_segment_converter(regex.findall(r"\X", document.text))
    return _build_segment_converter(document.tokens) if unit == "tokens" and document.tokens else int


def _build_segment_converter(segments: Sequence[str]) -> Callable[[int], int]:
    """An offset that is outside the segments converts to one outside the text."""
    starts = list(accumulate(map(len, segments), initial=0))
    return lambda offset: (
        starts[offset] if 0 <= offset < len(starts) else offset if offset < 0 else offset + starts[-1] - len(segments)
    )


def is_span_valid(text: str, span: Span, word: str | None) -> bool:
    """Whether the span is within `text` and covers `word`. An empty span is valid unless it has a word."""
    if not 0 <= span.start <= span.end <= len(text):
        return False
    return word is None or (covered := text[span.start : span.end]) == word or _compact(covered) == _compact(word)


def _compact(word: str) -> str:
    """Tools trim an entity's stored text, and write a line break in it as a space or as \\n."""
    return "".join(word.replace("\\n", "").split())


def count_invalid_spans(document: Document, spans: Sequence[Span]) -> int:
    pairs = zip(spans, document.mentions, strict=True)
    return sum(not is_span_valid(document.text, span, mention.word) for span, mention in pairs)
