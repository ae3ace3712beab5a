"""The texts of a pool that are most worth labelling: uncertain for their length, and unlike each other."""

from __future__ import annotations

import heapq
import operator
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from zhner.inference.batches import Batch, Record
from zhner.util.parallel import batch_by_size, map_in_order

if TYPE_CHECKING:
    from zhner.inference.tagger import Tagger

TEXT_OVERHEAD = 10  # The cost of opening a text, in characters. Without it, fragments would outrank sentences.
_MIN_PENDING_CANDIDATES = 2000
_NON_WORD = re.compile(r"[\W_]+")
_DIGIT = re.compile(r"\d")


class Candidate(NamedTuple):
    """`priority` is the uncertainty per character. `batch` holds this text alone, with its record."""

    priority: float
    batch: Batch


def select_texts(
    tagger: Tagger, batches: Iterable[Batch | None], count: int, labelled_texts: Iterable[str] = ()
) -> list[Record]:
    """Up to `count` records, the most useful first, each with its text in the field `text`.

    Memory is proportional to `count` and to `labelled_texts`, which are never selected, and not to the pool.
    """
    excluded_keys = {"", *(key for texts in batch_by_size(labelled_texts, len) for key in _compute_keys(tagger, texts))}
    candidates: dict[str, Candidate] = {}
    retained_count, threshold = 2 * count, -np.inf

    def measure_priorities(batch: Batch) -> tuple[Batch, np.ndarray]:
        costs = np.fromiter(map(len, batch.texts), np.float64) + TEXT_OVERHEAD
        return batch, tagger.measure_uncertainty(batch.texts) / costs

    for batch, priorities in map_in_order(measure_priorities, batches, tagger.threads, Batch.count_characters):
        indexes = np.flatnonzero(priorities > threshold).tolist()
        for index, key in zip(indexes, _compute_keys(tagger, [batch.texts[each] for each in indexes]), strict=True):
            if key not in excluded_keys and key not in candidates:
                candidates[key] = Candidate(float(priorities[index]), batch.slice_record(index))
        if len(candidates) > retained_count + max(retained_count, _MIN_PENDING_CANDIDATES):
            gains = _rank_candidates(candidates, retained_count)
            candidates, threshold = {key: candidates[key] for key in gains}, min(gains.values())
    return [candidates[key].batch.move_texts_to_text_field()[0] for key in _rank_candidates(candidates, count)]


def _compute_keys(tagger: Tagger, texts: list[str]) -> list[str]:
    """Texts are duplicates if, as the model normalizes them, they differ only in case, spacing or punctuation."""
    return [_NON_WORD.sub("", text.casefold()) for text in tagger.model.normalizer.normalize(texts).list_sentences()]


def _extract_bigrams(key: str) -> set[str]:
    """Digits are all alike, so that texts from one template share their bigrams."""
    folded = _DIGIT.sub("0", key)
    return set(map(operator.add, folded, folded[1:])) or {folded}


def _rank_candidates(candidates: dict[str, Candidate], count: int) -> dict[str, float]:
    """The keys and gains of a greedy choice. A gain is the priority times the share of bigrams not yet chosen.

    Gains only fall as the choice grows, so a stale gain is an upper bound, and only the heap's top is recomputed.
    """
    heap = [(-candidate.priority, index, key) for index, (key, candidate) in enumerate(candidates.items())]
    heapq.heapify(heap)
    covered_bigrams: set[str] = set()
    gains: dict[str, float] = {}
    while heap and len(gains) < count:
        _, index, key = heapq.heappop(heap)
        bigrams = _extract_bigrams(key)
        gain = candidates[key].priority * len(bigrams - covered_bigrams) / len(bigrams)
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, index, key))
        else:
            gains[key] = gain
            covered_bigrams |= bigrams
    return gains
