"""The Weibo corpus's tokens: a character, then its position in its word, so that `10` is the character 1."""

from __future__ import annotations

import re
from collections.abc import Iterable

from zhner.formats.source import RecordError, Source
from zhner.formats.tokens import TokenSentence
from zhner.util.diagnostics import quote_value

_POSITIONED_TOKEN = re.compile(r"(.[^0-9]*)([0-9]{1,3})", re.DOTALL)


def strip_positions(sentences: list[TokenSentence], vocabulary: Iterable[str], source: Source) -> list[TokenSentence]:
    """Drop the positions, if the file has them. Sentences concatenated to it from another corpus are unchanged."""
    parts = {token: (match[1], int(match[2])) for token in vocabulary if (match := _POSITIONED_TOKEN.fullmatch(token))}
    if not parts or not any(_has_positions(sentence, parts) for sentence in sentences):
        return sentences
    stripped = []
    for sentence in sentences:
        lines = enumerate(sentence.tokens, sentence.first_line or 1)
        unpositioned = [(number, token) for number, token in lines if token not in parts]
        if not unpositioned:
            stripped.append(sentence._replace(tokens=[parts[token][0] for token in sentence.tokens]))
        elif 2 * len(unpositioned) >= len(sentence.tokens):
            stripped.append(sentence)
        else:
            reason = "lacks the position that follows the other characters, as in the Weibo corpus. Append 0."
            source.reject_record(
                *(
                    RecordError(f"{source.name}:{number}", f"{quote_value(token)} {reason}")
                    for number, token in unpositioned
                )
            )
    return stripped


def _has_positions(sentence: TokenSentence, parts: dict[str, tuple[str, int]]) -> bool:
    """Whether positions restart or increment throughout a sentence that is not just codes such as A0 or 10."""
    previous = -1
    for token in sentence.tokens:
        if token not in parts or parts[token][1] not in (0, previous + 1):
            return False
        previous = parts[token][1]
    return any(len(parts[token][0]) == 1 and not token.isascii() for token in sentence.tokens)
