"""Entities by regular expression. RE2 searches in linear time, whatever the expression."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import re2

from zhner.annotation.spans import Span
from zhner.inference.pattern_file import COMMON, iterate_pattern_rows
from zhner.inference.patterns_common import COMMON_PATTERNS, ID_NUMBER, has_valid_check_digit
from zhner.text.characters import CHINESE_PUNCTUATION, INVISIBLES, SPACES, build_canonical_forms
from zhner.text.normalization import NormalizedText, Normalizer, compute_sentence_starts
from zhner.util.errors import ZhnerError

ENTITY_GROUP = "entity"
MAX_MATCH_LENGTH = 2048  # Characters. It bounds the overlap of the windows in which a long text is read.
_LAYOUT_HINT = "Write each line as the regular expression, a tab, and the type"
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|U([0-9A-Fa-f]{8})|.)")


def _build_options() -> Any:
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 64 << 20
    return options


def _translate_escapes(pattern: str) -> str:
    r"""RE2 writes Python's \u4e00 as \x{4e00}."""
    return _ESCAPE.sub(lambda match: rf"\x{{{match[1] or match[2]}}}" if match.lastindex else match[0], pattern)


def _compile_pattern(pattern: str, location: str) -> Any:
    try:
        return re2.compile(_translate_escapes(pattern), _build_options())
    except (re2.error, UnicodeEncodeError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ZhnerError(
            f"{location}: {pattern[:60]!r} is not a valid RE2 expression ({reason}). RE2 has no lookaround or "
            f"backreferences; to require context, put the entity in a group: (?P<{ENTITY_GROUP}>...)."
        ) from None


def _read_pattern_file(path: str, encoding: str | None) -> dict[str, str]:
    patterns: dict[str, str] = {}
    for location, cells in iterate_pattern_rows(path, encoding):
        if cells == [COMMON]:
            patterns = patterns | COMMON_PATTERNS | patterns
            continue
        if len(cells) < 2 or not re.fullmatch(r"\w[\w .:/\u0300-\u036f-]*", cells[1]):
            line = "\t".join(cells)
            raise ZhnerError(f"{location}: {line[:60]!r} is not an expression and a type. {_LAYOUT_HINT}.")
        pattern, entity_type = cells[:2]
        _compile_pattern(pattern, location)
        if patterns.setdefault(pattern, entity_type) != entity_type:
            raise ZhnerError(
                f"{location}: {pattern[:60]!r} is {entity_type} here but {patterns[pattern]} above. Keep only one."
            )
    if not patterns:
        raise ZhnerError(f"{path}: no patterns. {_LAYOUT_HINT}.")
    return patterns


def read_patterns(source: str | os.PathLike[str] | Mapping[str, str], encoding: str | None = None) -> dict[str, str]:
    """Regular expression to type, from `common`, a file or a mapping."""
    if source == COMMON:
        return dict(COMMON_PATTERNS)
    if isinstance(source, str | os.PathLike):
        return _read_pattern_file(os.fspath(source), encoding)
    if not (
        isinstance(source, Mapping) and all(isinstance(part, str) and part for item in source.items() for part in item)
    ):
        raise ZhnerError(f"patterns={source!r:.60} must be {COMMON!r}, a path, or a mapping from expression to type.")
    return dict(source)


@functools.cache
def _build_folding() -> Normalizer:
    """Folds script and width, but not the punctuation that Chinese and Western text write differently."""
    forms = build_canonical_forms() | dict.fromkeys(SPACES, " ")
    replacements = {char: target for char, target in forms.items() if target not in CHINESE_PUNCTUATION}
    return Normalizer(replacements, {"invisible": INVISIBLES})


class PatternMatcher:
    """Each expression is tried on the text as written, and on its folded form if that differs."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._patterns = [(_compile_pattern(pattern, "patterns"), name) for pattern, name in patterns.items()]
        self._prefilter = re2.Set.SearchSet(_build_options())  # One pass finds which expressions match at all.
        try:
            for pattern in patterns:
                self._prefilter.Add(_translate_escapes(pattern))
            self._prefilter.Compile()
        except re2.error:
            raise ZhnerError(
                f"the {len(patterns):,} patterns are too large to compile together. Move fixed terms to --dictionary."
            ) from None

    def _iterate_spans(self, text: str) -> Iterator[Span]:
        for index in sorted(self._prefilter.Match(text) or ()):
            expression, entity_type = self._patterns[index]
            group = expression.groupindex.get(ENTITY_GROUP, 0)
            for match in expression.finditer(text):
                start, end = match.span(group)
                is_valid = expression.pattern != ID_NUMBER or has_valid_check_digit(text[start:end])
                if is_valid and 0 < end - start <= MAX_MATCH_LENGTH:
                    yield Span(start, end, entity_type)

    def find_matches(
        self, texts: Sequence[str], normalized: NormalizedText, type_indexes: Mapping[str, int]
    ) -> np.ndarray:
        """Rows of (type index, start, end), with offsets into the codes of `normalized`, which was made of `texts`."""
        folded = _build_folding().normalize(texts)
        folded_firsts = compute_sentence_starts(folded.text.lengths)
        firsts, lengths = compute_sentence_starts(normalized.text.lengths).tolist(), normalized.text.lengths.tolist()
        rows = []
        written_texts = Normalizer().normalize(texts).list_sentences()  # Without lone surrogates, which RE2 refuses.
        for index, (text, folded_text) in enumerate(zip(written_texts, folded.list_sentences(), strict=True)):
            spans = list(self._iterate_spans(text))
            for start, end, entity_type in self._iterate_spans(folded_text) if folded_text != text else ():
                if len(folded.offsets):
                    offsets = folded.offsets[folded_firsts[index] :]
                    start, end = offsets[start, 0], offsets[end - 1, 1]
                spans.append(Span(start, end, entity_type))
            first = firsts[index]
            for start, end, entity_type in normalized.map_spans(first, lengths[index], spans):
                if start < end:
                    rows.append((type_indexes[entity_type], first + start, first + end))
        return np.array(rows, np.int32).reshape(-1, 3)
