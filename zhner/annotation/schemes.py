"""Tag schemes, and the tag inventory of a model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zhner.annotation.spans import Span

OUTSIDE = "O"


class Scheme(NamedTuple):
    """The prefix that a scheme gives to each position in an entity."""

    single: str
    begin: str
    inside: str
    end: str


SCHEMES = {
    "iob": Scheme("B", "B", "I", "I"),
    "iobes": Scheme("S", "B", "I", "E"),
    "bmes": Scheme("S", "B", "M", "E"),
    "bilou": Scheme("U", "B", "I", "L"),
}
SCHEME_ALIASES = {"bio": "iob", "iob2": "iob", "bioes": "iobes"}


def spans_to_tags(length: int, spans: Iterable[Span], scheme: str) -> list[str]:
    """One tag a character, such as B-PER."""
    single, begin, inside, last = SCHEMES[scheme]
    tags = [OUTSIDE] * length
    for start, end, entity_type in spans:
        tags[start:end] = [f"{inside}-{entity_type}"] * (end - start)
        tags[end - 1] = f"{last}-{entity_type}"
        tags[start] = f"{single if end - start == 1 else begin}-{entity_type}"
    return tags


class TagSet:
    """O, then every prefix of the scheme for every type, and which tag may follow which.

    `type_indexes[k]` is the index of tag k's type (-1 for O). `opens[k]` says that it starts an entity,
    `may_end[k]` that an entity or a sentence may end on it. `legal[i][j]` says that j may follow i;
    its last row is the start of the sentence. `by_position[t]` holds type t's tags in `Scheme` order.
    """

    def __init__(self, types: Sequence[str], scheme: str) -> None:
        self.types, self.scheme = list(types), scheme
        table = SCHEMES[scheme]
        pairs = [(OUTSIDE, -1)] + [(prefix, t) for t in range(len(types)) for prefix in dict.fromkeys(table)]
        self.tags = [prefix if t < 0 else f"{prefix}-{types[t]}" for prefix, t in pairs]
        self.ids = {tag: k for k, tag in enumerate(self.tags)}
        self.type_indexes = [t for _, t in pairs]
        self.opens = [prefix in (table.single, table.begin) for prefix, _ in pairs]
        self.may_end = [prefix in (OUTSIDE, table.single, table.end) for prefix, _ in pairs]
        self.by_position = [[self.ids[f"{prefix}-{entity_type}"] for prefix in table] for entity_type in types]
        may_start = [opens or t < 0 for opens, t in zip(self.opens, self.type_indexes, strict=True)]
        self.legal = [
            [
                self.may_end[i] if may_start[j] else t == self.type_indexes[j] and prefix in (table.begin, table.inside)
                for j in range(len(pairs))
            ]
            for i, (prefix, t) in enumerate(pairs)
        ] + [may_start]

    def encode_spans(self, length: int, spans: Iterable[Span]) -> list[int]:
        """The tag id of each character. A span of a type that this set lacks is O."""
        return [self.ids.get(tag, 0) for tag in spans_to_tags(length, spans, self.scheme)]

    def __len__(self) -> int:
        return len(self.tags)
