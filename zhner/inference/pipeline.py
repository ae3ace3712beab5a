"""Texts to spans: normalize, split long texts, score, decode with the terms, and restore the offsets."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from zhner.annotation.schemes import OUTSIDE
from zhner.modeling.architectures import Network, get_architecture
from zhner.modeling.decoder import Decoder, ForcedSpans
from zhner.modeling.modelfile import TrainedModel
from zhner.segment import Text
from zhner.text.chunking import TAGGING_CHUNK_LENGTH, ChunkingRules, split_windows
from zhner.text.dictionary import Dictionary, resolve_matches
from zhner.text.normalization import NormalizedText, compute_sentence_starts
from zhner.util.errors import ZhnerError
from zhner.util.parallel import BATCH_CHARS, batch_by_size, map_in_order

Result = TypeVar("Result")

_NO_MATCHES, _NO_SPANS = np.zeros((0, 3), np.int32), np.zeros((0, 4), np.int32)


class Batching(NamedTuple):
    """How a batch that has a long text is divided into network calls."""

    threads: int
    batch_chars: int = BATCH_CHARS
    before_batch: Callable[[], None] | None = None


class Prediction(NamedTuple):
    spans: np.ndarray  # Sorted rows of (text index, start, end, type index).
    probabilities: np.ndarray  # Of each span; all 1 unless they were requested.

    def select(self, rows: np.ndarray) -> Prediction:
        return Prediction(self.spans[rows], self.probabilities[rows])


def _load_network(model: TrainedModel, threads: int, device: str) -> Network:
    try:
        return get_architecture(model.settings.arch).import_stage("network")(model, threads, device)
    except ValueError as error:
        raise ZhnerError(f"the model file is damaged: {error}. Copy it again.") from None


def _list_windows(normalized: NormalizedText, chunking: ChunkingRules) -> np.ndarray:
    """Rows of (text index, start, end, owned start, owned end)."""
    texts = normalized.list_sentences()
    return np.array([(index, *window) for index, text in enumerate(texts) for window in split_windows(text, chunking)])


def _gather_windows(normalized: NormalizedText, starts: np.ndarray, ends: np.ndarray) -> NormalizedText:
    """A batch whose sentences are these ranges of the codes."""
    lengths = (ends - starts).astype(np.int32)
    firsts = compute_sentence_starts(lengths)
    indexes = (np.repeat(starts - firsts, lengths + 1) + np.arange(firsts[-1] + lengths[-1] + 1))[:-1]
    codes = normalized.text.codes.take(indexes, mode="clip")
    codes[firsts[1:] - 1] = 0
    flags = normalized.flags.take(indexes, mode="clip") if len(normalized.flags) else normalized.flags
    return NormalizedText(Text.from_codes(codes, lengths), flags)


def _gather_matches(matches: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Of `matches`, sorted by start, those inside each range, with offsets into the batch of `_gather_windows`."""
    if not len(matches):
        return matches
    shifts, parts = compute_sentence_starts(ends - starts) - starts, []
    lows, highs = matches[:, 1].searchsorted(np.array([starts, ends], np.int32))
    for low, high, end, shift in zip(lows, highs, ends, shifts, strict=True):
        parts.append(matches[low:high][matches[low:high, 2] <= end] + (0, shift, shift))
    return np.concatenate(parts, dtype=np.int32)


def _merge_windows(prediction: Prediction, windows: np.ndarray) -> Prediction:
    """Spans of windows as spans of texts. Where neighbouring windows disagree, the earlier span is kept."""
    spans, own_windows = prediction.spans, windows[prediction.spans[:, 0]]
    spans[:, 0] = own_windows[:, 0]
    spans[:, 1:3] += own_windows[:, 1:2]
    is_kept = (own_windows[:, 3] < spans[:, 2]) & (spans[:, 1] < own_windows[:, 4])
    rows, previous_end = np.flatnonzero(is_kept), (0, 0)
    for row, index, start, end in zip(rows.tolist(), *spans[rows, :3].T.tolist(), strict=True):
        if (index, start) < previous_end:
            is_kept[row] = False
        else:
            previous_end = index, end
    return prediction.select(is_kept)


class Pipeline:
    """`types` are the model's, then those that only terms and patterns have. It is immutable, so threads share it."""

    def __init__(
        self,
        model: TrainedModel,
        terms: Mapping[str, str],
        forces_terms: bool,
        patterns: Mapping[str, str],
        threads: int,
        device: str,
    ) -> None:
        added_types = dict.fromkeys(itertools.chain(terms.values(), patterns.values()))
        self.types = list(dict.fromkeys([*model.tagset.types, *(name for name in added_types if name != OUTSIDE)]))
        self._type_indexes = {name: index for index, name in enumerate(self.types)} | {OUTSIDE: len(self.types)}
        self._normalizer, self._chunking, self._forces_terms = model.normalizer, model.chunking, forces_terms
        self._dictionary = self._pattern_matcher = None
        if patterns:
            from zhner.inference.patterns import PatternMatcher

            self._pattern_matcher = PatternMatcher(patterns)
        if terms:
            self._dictionary = Dictionary(terms, self._type_indexes, model.normalizer)
            self._chunking = self._dictionary.extend_chunking(model.chunking)
        self._network, self._decoder = _load_network(model, threads, device), Decoder(model)
        self.is_multithreaded: bool = getattr(self._network, "is_multithreaded", False)

    def predict(self, texts: Sequence[str], needs_probabilities: bool, batching: Batching) -> Prediction:
        """The entities of `texts`, which is not empty, with offsets into them."""
        normalized, matches = self._normalizer.normalize(texts), _NO_MATCHES
        if self._pattern_matcher:
            matches = self._pattern_matcher.find_matches(texts, normalized, self._type_indexes)
        if normalized.text.lengths.max() <= TAGGING_CHUNK_LENGTH:
            prediction = self._decode(normalized, matches, needs_probabilities, batching)
        else:
            prediction = self._decode_windows(normalized, matches, needs_probabilities, batching)
        spans = prediction.spans
        normalized.restore_spans(spans)
        is_kept = (spans[:, 1] < spans[:, 2]) & (spans[:, 3] < len(self.types))
        return prediction if is_kept.all() else prediction.select(is_kept)

    def measure_uncertainty(self, texts: Sequence[str], batching: Batching) -> np.ndarray:
        """-log P(best path) of each of `texts`, which is not empty: for a long one, the sum over its windows."""

        def measure_batch(batch: NormalizedText, *_: object) -> np.ndarray:
            return self._decoder.measure_uncertainty(self._score_characters(batch, batching), batch.text.lengths)

        normalized = self._normalizer.normalize(texts)
        if normalized.text.lengths.max() <= TAGGING_CHUNK_LENGTH:
            return measure_batch(normalized)
        windows = _list_windows(normalized, self._chunking)
        return np.bincount(
            windows[:, 0], np.concatenate(list(_map_windows(measure_batch, normalized, windows, batching)))
        )

    def _score_characters(self, batch: NormalizedText, batching: Batching) -> np.ndarray:
        if batching.before_batch:
            batching.before_batch()
        scores = self._network.score_characters(batch.text)
        if len(batch.flags):
            self._decoder.apply_layout(scores, batch.flags)
        return scores

    def _decode(
        self, batch: NormalizedText, matches: np.ndarray, needs_probabilities: bool, batching: Batching
    ) -> Prediction:
        """`matches` are those of the patterns. Accepted matches constrain a second decoding of the same scores."""
        scores, lengths = self._score_characters(batch, batching), batch.text.lengths
        forced_matches = term_matches = self._dictionary.find_matches(batch) if self._dictionary else _NO_MATCHES
        if self._dictionary and not self._forces_terms:
            matches, forced_matches = np.concatenate([term_matches, matches]), _NO_MATCHES
        spans = _NO_SPANS
        if len(matches) or not len(forced_matches):
            spans, _ = self._decoder.decode(scores, lengths, ForcedSpans())
        if len(matches) or len(forced_matches):
            estimate = functools.partial(self._decoder.compute_match_probabilities, scores, lengths)
            forced = ForcedSpans(*resolve_matches(batch, matches, forced_matches, spans, estimate))
            spans, _ = self._decoder.decode(scores, lengths, forced)
        if needs_probabilities:
            return Prediction(spans, self._decoder.compute_probabilities(scores, lengths, spans))
        return Prediction(spans, np.ones(len(spans)))

    def _decode_windows(
        self, normalized: NormalizedText, matches: np.ndarray, needs_probabilities: bool, batching: Batching
    ) -> Prediction:
        matches = matches[matches[:, 1].argsort(kind="stable")]
        mentions = (normalized.text.string[start:end] for _, start, end in matches.tolist())
        windows = _list_windows(normalized, self._chunking.extend_for_mentions(mentions))

        def decode_batch(batch: NormalizedText, first_window: int, starts: np.ndarray, ends: np.ndarray) -> Prediction:
            spans, probabilities = self._decode(
                batch, _gather_matches(matches, starts, ends), needs_probabilities, batching
            )
            return Prediction(spans + np.array([first_window, 0, 0, 0], np.int32), probabilities)

        parts = zip(*_map_windows(decode_batch, normalized, windows, batching), strict=True)
        return _merge_windows(Prediction(*map(np.concatenate, parts)), windows)


def _map_windows(
    function: Callable[[NormalizedText, int, np.ndarray, np.ndarray], Result],
    normalized: NormalizedText,
    windows: np.ndarray,
    batching: Batching,
) -> Iterator[Result]:
    """function(batch, index of its first window, starts, ends) for each batch of windows, in order."""
    starts, ends = windows[:, 1:3].T + compute_sentence_starts(normalized.text.lengths)[windows[:, 0]]
    lengths = (ends - starts).tolist()

    def process_batch(rows: list[int]) -> Result:
        return function(_gather_windows(normalized, starts[rows], ends[rows]), rows[0], starts[rows], ends[rows])

    batches = batch_by_size(range(len(windows)), lengths.__getitem__, batching.batch_chars)
    threads = batching.threads if sum(lengths) > 4 * BATCH_CHARS else 1
    return map_in_order(process_batch, batches, threads, lambda rows: sum(lengths[row] for row in rows))
