"""Choosing the texts that a teacher labels."""

from __future__ import annotations

import heapq
import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence

from zhner.annotation.spans import Sentence
from zhner.config.merging import Config
from zhner.config.settings import Settings
from zhner.corpus.splitting import hash_text
from zhner.segment import Text
from zhner.text.chunking import SENTENCE_ENDS, chunk_sentence
from zhner.text.matching import MAX_TERM_LENGTH, TermMatcher
from zhner.training.augmentation import generate_texts
from zhner.training.job import Splits
from zhner.training.recipe import count_chars

logger = logging.getLogger(__name__)

MIN_SENTENCE_LENGTH = 8  # A shorter held-out sentence is a common phrase, and may occur inside other texts.
GENERATED_PER_LABELLED = 10  # Generated text fills the budget up to this many characters for each labelled one.
_SENTENCE_END = re.compile(f"[{re.escape(SENTENCE_ENDS)}]")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def _build_key(text: str) -> str:
    """Equal for texts that differ only in spacing, punctuation, case or character width."""
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", text)).casefold()


def compile_substring_test(substrings: Iterable[str]) -> Callable[[str], bool]:
    """A function that tells whether a text contains any of `substrings`."""
    terms = Text([substring[:MAX_TERM_LENGTH] for substring in substrings])
    matcher = TermMatcher(terms.codes, terms.lengths)
    return lambda text: len(matcher.find_matches(Text([text]).codes)) > 0


class LabelledTextFilter:
    """Rejects a text that is in a split, or that contains a sentence of dev or test."""

    def __init__(self, splits: Splits) -> None:
        held_out = [sentence.text for sentence in (*splits.dev, *splits.test)]
        sentences = {_build_key(part) for text in held_out for part in _SENTENCE_END.split(text)}
        self._keys = {"", *sentences, *map(_build_key, held_out), *(_build_key(each.text) for each in splits.train)}
        self._has_held_out_sentence = compile_substring_test(
            key for key in sentences if len(key) >= MIN_SENTENCE_LENGTH
        )

    def is_new(self, text: str) -> bool:
        key = _build_key(text)
        return key not in self._keys and not self._has_held_out_sentence(key)


def _split_texts(texts: Iterable[str]) -> Iterator[str]:
    return (chunk.text for text in texts for chunk in chunk_sentence(Sentence(text, ())))


def sample_unlabelled_texts(texts: Iterable[str], splits: Splits, config: Config) -> list[str]:
    """The distinct new chunks with the highest hashes that fit `teacher_chars`. Memory is bounded by that budget."""
    budget, text_filter = config.get("teacher_chars", Settings.teacher_chars), LabelledTextFilter(splits)
    heap: list[tuple[bytes, str]] = []
    sampled_hashes: set[bytes] = set()
    sampled_chars, total_chars, threshold = 0, 0, b""
    for text in _split_texts(texts):
        total_chars += len(text)
        text_hash = hash_text(text)
        if text_hash > threshold and text_hash not in sampled_hashes and text_filter.is_new(text):
            heapq.heappush(heap, (text_hash, text))
            sampled_hashes.add(text_hash)
            sampled_chars += len(text)
            while sampled_chars > budget:
                threshold, evicted = heapq.heappop(heap)
                sampled_hashes.remove(threshold)
                sampled_chars -= len(evicted)
    logger.info(
        f"Unlabelled text: using {sampled_chars:,} of {total_chars:,} characters, without repeated or labelled texts, "
        f"within --teacher_chars={budget}."
    )
    return [text for _, text in sorted(heap, reverse=True)]


def compute_teacher_budget(splits: Splits, config: Config) -> int:
    """The characters that the teacher labels: the unlabelled text, and generated text if that is short."""
    default_budget = min(Settings.teacher_chars, GENERATED_PER_LABELLED * count_chars(splits.train))
    return max(config.get("teacher_chars", default_budget), sum(map(len, splits.unlabelled)))


def generate_teacher_texts(splits: Splits, teacher_labelled: Sequence[Sentence], config: Config) -> list[str]:
    """The rest of the budget. `teacher_labelled` is the unlabelled text, whose mentions are recombined too."""
    char_count = compute_teacher_budget(splits, config) - count_chars(teacher_labelled)
    generated = generate_texts([*splits.train, *teacher_labelled], (), char_count, config.get("seed", Settings.seed))
    return list(filter(LabelledTextFilter(splits).is_new, generated)) if generated else []
