"""Tags as other people write them, in any scheme and spelling, to spans."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import compress, count
from typing import NamedTuple

from zhner.annotation.spans import Span
from zhner.util.diagnostics import WarningCollector, quote_value

UNTYPED = "ENT"  # The type of every entity in a file of bare B and I tags.
OPENING_PREFIXES = frozenset("BSUW")
CLOSING_PREFIXES = frozenset("ELSUW")

_OUTSIDE = ("O", "o")
_PREFIX = "(?P<prefix>[BIMESLUWbimesluw])"
_TYPE = r"(?P<type>(?!\s)[^\x00-\x1f]+(?<!\s))"
_BARE = re.compile(_PREFIX)
_PREFIX_FIRST = re.compile(f"{_PREFIX}[-_]{_TYPE}")
_PREFIX_LAST = re.compile(f"{_TYPE}[-_]{_PREFIX}")


class Tag(NamedTuple):
    """A tag other than O, which is None. `prefix` is upper case."""

    prefix: str
    type: str


def is_valid_type(entity_type: str) -> bool:
    """Whether a tag can hold this type: it has no control characters, and no whitespace at its ends."""
    return bool(re.fullmatch(_TYPE, entity_type))


def is_typed_tag(spelling: str) -> bool:
    """Whether this is O or has both a prefix and a type."""
    return bool(spelling in _OUTSIDE or _PREFIX_FIRST.fullmatch(spelling) or _PREFIX_LAST.fullmatch(spelling))


def is_tag(spelling: str) -> bool:
    return is_typed_tag(spelling) or bool(_BARE.fullmatch(spelling))


def _is_tag_sequence(spelling: str) -> bool:
    parts = spelling.replace("\x02", " ").split()
    return len(parts) > 1 and all(map(is_typed_tag, parts))


def parse_tags(spellings: Collection[str]) -> dict[str, Tag | None]:
    """Parse the distinct tags of one file, omitting invalid ones. The other tags decide how B-SUB-B is read."""
    styles = [_PREFIX_FIRST, _PREFIX_LAST]
    first_count, last_count = (sum(bool(style.fullmatch(spelling)) for spelling in spellings) for style in styles)
    if last_count > first_count:
        styles.reverse()
    tags: dict[str, Tag | None] = {}
    for spelling in spellings:
        if spelling in _OUTSIDE:
            tags[spelling] = None
        elif (match := styles[0].fullmatch(spelling) or styles[1].fullmatch(spelling)) and not _is_tag_sequence(
            spelling
        ):
            tags[spelling] = Tag(match["prefix"].upper(), match["type"])
        elif first_count == last_count == 0 and _BARE.fullmatch(spelling):
            tags[spelling] = Tag(spelling.upper(), UNTYPED)
    return tags


def describe_invalid_tag(spelling: str) -> str:
    """The reason that `parse_tags` omitted `spelling`, and the remedy."""
    message = f"{quote_value(spelling)} is not a tag"
    if spelling in ("0", "０", "Ｏ"):
        return f"{message}; did you mean O, the ASCII letter?"
    if _BARE.fullmatch(spelling.strip("-_")):
        return f"{message}: it has no type. Add one, as in {spelling.strip('-_')}-LOC."
    if _is_tag_sequence(spelling):
        return f"{message} but a list of tags. Give each token one tag."
    return (
        f"{message}, so the token has no tag. A tag is O, or a prefix and a type such as B-LOC, I_LOC or LOC-E. "
        "Correct the line, or delete it if it is a title."
    )


def tags_to_spans(tags: Sequence[Tag | None]) -> list[Span]:
    """Spans over tokens. As in conlleval, any tag that cannot continue an entity starts one."""
    spans = []
    start = end = 0
    entity_type = ""
    is_open = False
    for index, (prefix, tag_type) in zip(compress(count(), tags), filter(None, tags), strict=True):
        if not is_open or index != end or tag_type != entity_type or prefix in OPENING_PREFIXES:
            if entity_type:
                spans.append(Span(start, end, entity_type))
            start, entity_type = index, tag_type
        end, is_open = index + 1, prefix not in CLOSING_PREFIXES
    return [*spans, Span(start, end, entity_type)] if entity_type else spans


class TaggedSentence(NamedTuple):
    """One sentence's tags and their spans. If each tag has a line of its own, `location` is the file's name."""

    tags: Sequence[Tag | None]
    spans: Sequence[Span]
    location: str
    first_line: int | None = None

    def format_location(self, tag_index: int) -> str:
        return f"{self.location}:{self.first_line + tag_index}" if self.first_line else self.location


def check_scheme(
    sentences: Sequence[TaggedSentence], inventory: Iterable[Tag | None], problems: WarningCollector
) -> str:
    """Return the scheme of a file whose distinct tags are `inventory`, and report the entities that violate it."""
    prefixes = {tag.prefix for tag in inventory if tag}
    scheme = _detect_scheme(prefixes)
    has_end_tags = bool(prefixes & set("MEL"))
    unopened, separate_begin_count = [], 0
    for sentence in sentences:
        previous_end = -1
        for start, end, entity_type in sentence.spans:
            first, last = sentence.tags[start], sentence.tags[end - 1]
            assert first and last
            if first.prefix not in OPENING_PREFIXES:
                unopened.append((sentence.format_location(start), f"{first.prefix}-{entity_type}"))
            elif start != previous_end:  # IOB1 has B only between adjacent entities.
                separate_begin_count += 1
            if has_end_tags and last.prefix not in CLOSING_PREFIXES and (scheme != "mixed" or last.prefix == "M"):
                problems.add(
                    f"mention{{s}} with no {'L' if scheme == 'bilou' else 'E'} tag, kept",
                    sentence.format_location(end - 1),
                    f"ends on {last.prefix}-{entity_type}",
                )
            previous_end = end
    if scheme == "iob" and unopened and not separate_begin_count:
        return "iob1"
    for location, tag in unopened:
        problems.add("mention{s} with no B tag, kept", location, f"starts on {tag}")
    return scheme


def _detect_scheme(prefixes: set[str]) -> str:
    if "M" in prefixes:
        return "mixed" if "I" in prefixes else "bmes"
    if prefixes & {"L", "U"}:
        return "bilou"
    return "iobes" if prefixes & CLOSING_PREFIXES else "iob"
