"""Normalization: the caller's text to the text that a network reads, with a map back to the caller's offsets."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from zhner.annotation.spans import Sentence, Span
from zhner.segment import Text
from zhner.text import characters, kernels
from zhner.text.markup import RULE_TRIGGERS, find_markup
from zhner.text.matching import view_read_only
from zhner.util.parallel import batch_by_size

MIN_VIOLATION_SHARE = 0.05  # A rule is disabled when training entities overlap this share of its matches.
MIN_SPACED_SHARE = 0.1  # Spaces are kept when this share of the training sentences has one beside a Chinese character.
UNKNOWN_SPACE = "-"  # For a model that never saw a space, which would read one as a rare character of a name.
CLASS_IDS = {
    "invisible": kernels.INVISIBLE,
    "mark": kernels.MARK,
    "emoji": kernels.EMOJI,
    "space": kernels.SPACE,
    "line_break": kernels.LINE_BREAK,
    "separator": kernels.SEPARATOR,
}
# Rules that replace a character according to its context, and the character that each replaces.
_CONTEXT_TRIGGERS = {"quote": '"', "name_dot": "．"}
_QUOTED = re.compile(r'"[^"\0]{0,500}"')
_NAME_DOT = re.compile(r"．(?<=[\u2e80-\u2fd5\u3400-\u9fff]．)(?=[\u2e80-\u2fd5\u3400-\u9fff])")
_NO_FLAGS, _NO_OFFSETS = np.zeros(0, np.uint8), np.zeros((0, 2), np.int32)


def encode_code_points(chars: str) -> np.ndarray:
    return np.frombuffer(chars.encode("utf-32-le"), np.int32)


def build_code_table(replacements: Mapping[str, str]) -> np.ndarray:
    """The table of `classify_codes` that makes these replacements."""
    table = np.zeros(characters.CODE_POINT_COUNT, np.int32)
    sources = encode_code_points("".join(replacements))
    table[sources] = sources ^ encode_code_points("".join(replacements.values()))
    return table


def compute_sentence_starts(lengths: np.ndarray) -> np.ndarray:
    """The index in `Text.codes` of each sentence's first character."""
    return np.cumsum(lengths + 1) - lengths - 1


class NormalizedText(NamedTuple):
    """`flags` `[N]` and `offsets` `[N, 2]` are as from `remove_layout`, or empty if no character was removed."""

    text: Text
    flags: np.ndarray = _NO_FLAGS
    offsets: np.ndarray = _NO_OFFSETS

    def list_sentences(self) -> list[str]:
        starts, lengths = compute_sentence_starts(self.text.lengths).tolist(), self.text.lengths.tolist()
        return [self.text.string[start : start + length] for start, length in zip(starts, lengths, strict=True)]

    def find_whitespace(self) -> np.ndarray:
        """Which of the codes stand for whitespace."""
        return self.flags & kernels.WHITESPACE != 0 if len(self.flags) else np.zeros(len(self.text.codes), bool)

    def map_spans(self, first: int, length: int, spans: Sequence[Span]) -> list[Span]:
        """Source spans of the sentence at index `first` as spans of its normalized text. Some may become empty."""
        if not (len(self.offsets) and spans):
            return list(spans)
        starts, ends = self.offsets[first : first + length].T
        return [
            Span(bisect.bisect_right(ends, start), bisect.bisect_left(starts, end), entity_type)
            for start, end, entity_type in spans
        ]

    def restore_spans(self, spans: np.ndarray) -> None:
        """Turn sorted rows (sentence, start, end, type) into source offsets, in place. Some may become empty."""
        kernels.restore_spans(spans, view_read_only(self.text.codes), self.text.lengths, self.flags, self.offsets)


@dataclasses.dataclass(frozen=True)
class Normalizer:
    """The field names are keys in saved models and exports. The defaults leave text as it is."""

    replacements: Mapping[str, str] = dataclasses.field(default_factory=dict)
    classes: Mapping[str, str] = dataclasses.field(default_factory=dict)  # The characters of each of CLASS_IDS.
    disabled_rules: Collection[str] = (*RULE_TRIGGERS, *_CONTEXT_TRIGGERS)  # Keys of `Markup`, or "boundary".
    keeps_spaces: bool = False  # Whether spaces beside Chinese characters are kept, like those between Latin words.
    space: str = " "  # What a kept space becomes.

    def to_json(self) -> dict[str, Any]:
        return {
            "replacements": self.replacements,
            "classes": self.classes,
            "disabled_rules": sorted(self.disabled_rules),
            "keeps_spaces": self.keeps_spaces,
            "space": self.space,
        }

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Normalizer:
        normalizer = cls(**values)
        if any(len(source) != 1 or len(target) != 1 for source, target in normalizer.replacements.items()):
            raise ValueError("a replacement is not a single character")
        normalizer._table, normalizer._fillers  # noqa: B018  Inconsistent tables fail on loading.
        return normalizer

    @functools.cached_property
    def _table(self) -> np.ndarray:
        table = build_code_table(self.replacements)
        for name, chars in self.classes.items():
            table[encode_code_points(chars)] = CLASS_IDS[name] << kernels.CLASS_SHIFT
        return table

    @functools.cached_property
    def _fillers(self) -> np.ndarray:
        return np.array([self._replace_code(char) for char in (self.space, "，", "、")], np.int32)

    def _replace_code(self, char: str) -> int:
        return ord(self.replacements.get(char, char))

    def normalize(self, sentences: Sequence[str]) -> NormalizedText:
        text = Text(sentences)
        if not self.classes:
            return NormalizedText(text)
        codes, classes, replaced_count, special_count = kernels.classify_codes(text.codes, self._table)
        replaced_count += self._replace_in_context(text.string, codes)
        markups = find_markup(text.string, self.disabled_rules)
        for _, start, end, character_class, replacement in markups:
            classes[start:end] = character_class
            if replacement:
                codes[start] = self._replace_code(replacement)
                classes[start] = self._table[ord(replacement)] >> kernels.CLASS_SHIFT
        separator_count = len(sentences) - 1 if self._table[0] else 0
        if special_count <= max(0, separator_count) and not markups:
            return NormalizedText(Text.from_codes(codes, text.lengths) if replaced_count else text)
        codes, lengths, flags, offsets = kernels.remove_layout(
            codes, classes, text.lengths, self.keeps_spaces, self._fillers
        )
        if "boundary" in self.disabled_rules:
            flags[flags & kernels.WHITESPACE != 0] = kernels.WHITESPACE
            flags &= 0xFF ^ kernels.HARD_BOUNDARY
        return NormalizedText(Text.from_codes(codes, lengths), flags, offsets)

    def _replace_in_context(self, string: str, codes: np.ndarray) -> int:
        """Curl paired straight quotes, and read a full-width period between Chinese characters as a name dot."""
        count = 0
        for match in _QUOTED.finditer(string) if '"' in string and "quote" not in self.disabled_rules else ():
            codes[match.start()], codes[match.end() - 1] = self._replace_code("“"), self._replace_code("”")
            count += 2
        for match in _NAME_DOT.finditer(string) if "．" in string and "name_dot" not in self.disabled_rules else ():
            codes[match.start()] = self._replace_code(characters.NAME_DOT)
            count += 1
        return count

    def normalize_sentences(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        """Sentences with flat spans, normalized. A span or a sentence of which nothing is left is dropped."""
        results = []
        for batch in batch_by_size(sentences, lambda sentence: len(sentence.text)):
            normalized = self.normalize([sentence.text for sentence in batch])
            firsts = compute_sentence_starts(normalized.text.lengths).tolist()
            is_whitespace = normalized.find_whitespace()
            for sentence, text, first in zip(batch, normalized.list_sentences(), firsts, strict=True):
                spans: list[Span] = []
                for start, end, entity_type in normalized.map_spans(first, len(text), sentence.spans):
                    start = max(start, spans[-1].end if spans else 0)  # Two spans may share a grapheme cluster.
                    while start < end and is_whitespace[first + start]:
                        start += 1
                    while start < end and is_whitespace[first + end - 1]:
                        end -= 1
                    if start < end:
                        spans.append(Span(start, end, entity_type))
                if text:
                    results.append(sentence._replace(text=text, spans=spans))
        return results


def _build_classes(kept_chars: Collection[str]) -> dict[str, str]:
    classes = {
        "invisible": characters.INVISIBLES,
        "mark": characters.list_combining_marks(),
        "emoji": characters.EMOJI,
        "space": characters.SPACES,
        "line_break": characters.LINE_BREAKS,
        "separator": characters.SEPARATORS,
    }
    return {name: "".join(char for char in chars if char not in kept_chars) for name, chars in classes.items()}


def build_unseen_normalizer(known_chars: Collection[str]) -> Normalizer:
    """For a model that was trained on raw text: each character outside `known_chars` becomes a form that it knows."""
    forms = characters.build_canonical_forms()
    known_forms = {forms[char]: char for char in sorted(known_chars, reverse=True) if char in forms}
    simplified_forms = characters.read_opencc_table("TSCharacters")
    pairs = [(char, target) for char, target in simplified_forms.items() if char != target]
    if sum((char in known_chars) - (target in known_chars) for char, target in pairs) > 0:
        usual_forms = characters.read_opencc_table("STCharacters")  # Of several traditional forms, prefer the usual.
        known_forms |= {char: usual_forms[char] for char in known_forms if usual_forms.get(char, "") in known_chars}
    else:  # To a model of simplified text, a stray traditional character is no better than an unknown one.
        for _, target in pairs:
            known_forms.pop(target, None)
    replacements = {
        char: target if target in known_chars else known_forms.get(target, target)
        for char, target in (forms | {char: char for char in known_forms}).items()
        if char not in known_chars
    }
    triggers = RULE_TRIGGERS | _CONTEXT_TRIGGERS
    disabled_rules = {rule for rule, chars in triggers.items() if all(char in known_chars for char in chars)}
    space = " " if " " in known_chars else UNKNOWN_SPACE
    return Normalizer(replacements, _build_classes(known_chars), disabled_rules, " " in known_chars, space)


def _find_violated_rules(sentences: Sequence[Sentence], normalizer: Normalizer) -> set[str]:
    """The rules that would make the training entities impossible."""
    matches: Counter[str] = Counter()
    violations: Counter[str] = Counter()
    for batch in batch_by_size(sentences, lambda sentence: len(sentence.text)):
        texts = [sentence.text for sentence in batch]
        text, normalized = Text(texts), normalizer.normalize(texts)
        firsts = compute_sentence_starts(text.lengths).tolist()
        is_labelled = np.zeros(len(text.codes), bool)
        for sentence, first in zip(batch, firsts, strict=True):
            for start, end, _ in sentence.spans:
                is_labelled[first + start : first + end] = True
        for key, start, end, *_ in find_markup(text.string):
            matches[key] += 1
            violations[key] += key != "reference" and bool(is_labelled[start:end].any())
        is_boundary = (normalized.flags & kernels.HARD_BOUNDARY != 0) | (
            normalized.flags == kernels.WHITESPACE | kernels.OUTSIDE
        )
        if is_boundary.any():
            matches["boundary"] += int(is_boundary.sum())
            lengths = normalized.text.lengths
            for sentence, first, length in zip(batch, compute_sentence_starts(lengths), lengths, strict=True):
                for start, end, _ in normalized.map_spans(first, length, sentence.spans):
                    violations["boundary"] += int(is_boundary[first + start + 1 : first + end].sum())
    return {key for key, count in matches.items() if violations[key] >= MIN_VIOLATION_SHARE * count}


def _fit_spaces(sentences: Sequence[Sentence], normalizer: Normalizer) -> dict[str, Any]:
    """The values of `keeps_spaces` and `space`."""
    keeping, spaced_count, has_space = dataclasses.replace(normalizer, keeps_spaces=True), 0, False
    for texts in batch_by_size((sentence.text for sentence in sentences), len):
        with_spaces, without_spaces = keeping.normalize(texts), normalizer.normalize(texts)
        spaced_count += sum(map(str.__ne__, with_spaces.list_sentences(), without_spaces.list_sentences()))
        has_space |= " " in without_spaces.text.string
    keeps_spaces = spaced_count > max(1, MIN_SPACED_SHARE * len(sentences))
    return {"keeps_spaces": keeps_spaces, "space": " " if keeps_spaces or has_space else UNKNOWN_SPACE}


def fit_full_normalizer(sentences: Sequence[Sentence], parent: Normalizer | None = None) -> Normalizer:
    """Every rule that the training entities allow. What `parent` keeps is kept too."""
    removable = set(characters.EMOJI + characters.list_combining_marks())
    mentions = "".join(sentence.text[start:end] for sentence in sentences for start, end, _ in sentence.spans)
    kept_chars = removable.intersection(mentions)
    if parent:
        kept_chars |= removable.difference(*parent.classes.values())
    replacements = parent.replacements if parent else characters.build_canonical_forms()
    normalizer = Normalizer(replacements, _build_classes(kept_chars), disabled_rules=())
    spaces = _fit_spaces(sentences, normalizer)
    if parent and parent.space == " ":
        spaces = {"keeps_spaces": parent.keeps_spaces or spaces["keeps_spaces"], "space": " "}
    normalizer = dataclasses.replace(normalizer, **spaces)
    disabled_rules = _find_violated_rules(sentences, normalizer).union(parent.disabled_rules if parent else ())
    return dataclasses.replace(normalizer, disabled_rules=disabled_rules)
