"""Characters to the encoder's tokens. There is one token for each character, so offsets need no alignment."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

# bert-base-chinese lacks these characters. Corner brackets keep the direction of a quotation mark.
_SUBSTITUTES = {"“": '「"', "”": '」"', "‘": "『'", "’": "』'", "—": "─-", "–": "-", "―": "─-", "…": "⋯.", "·": "•"}
_SPACE_TOKENS = ("[unused1]", "▁")
SPECIAL_TOKENS = {"start": ("[CLS]", "<s>"), "end": ("[SEP]", "</s>"), "unknown": ("[UNK]", "<unk>")}
_LAST_FOLDABLE_CODE = 0x2FA1D  # The end of the CJK compatibility ideographs.


class Window(NamedTuple):
    """The encoder reads positions `start` to `end`; its output is used from `output_start` to `output_end`."""

    start: int
    end: int
    output_start: int
    output_end: int


def _list_candidates(char: str) -> list[str]:
    """The tokens that can represent `char`, best first."""
    if char.isspace():
        return [char, *_SPACE_TOKENS]
    compatible = unicodedata.normalize("NFKC", char)
    unaccented = "".join(part for part in unicodedata.normalize("NFD", compatible) if not unicodedata.combining(part))
    return [char, *_SUBSTITUTES.get(char, ""), compatible, compatible.lower(), unaccented.lower()]


def map_characters(vocabulary: Mapping[str, int]) -> dict[str, int]:
    """The token id of every character that `vocabulary` has, as it is or in another form."""
    foldable = (
        char
        for char in map(chr, range(1, _LAST_FOLDABLE_CODE + 1))
        if char in _SUBSTITUTES or char.isspace() or char.lower() != char or not unicodedata.is_normalized("NFKD", char)
    )
    token_ids = {token: token_id for token, token_id in vocabulary.items() if len(token) == 1}
    for char in foldable:
        if token := next((token for token in _list_candidates(char) if token and token in vocabulary), None):
            token_ids[char] = vocabulary[token]
    return token_ids


def split_sequence(length: int, max_length: int) -> Iterator[Window]:
    """Cover `length` positions with windows of at most `max_length`, each with context on both sides."""
    margin, output_start = min(32, max_length // 4), 0
    while output_start < length:
        start = max(0, output_start - margin)
        end = min(length, start + max_length)
        output_end = length if end == length else end - margin
        yield Window(start, end, output_start, output_end)
        output_start = output_end
