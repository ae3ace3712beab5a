"""Tag scores to spans, under the rules of the tag scheme, the text's layout and the accepted terms."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from zhner.annotation.schemes import spans_to_tags
from zhner.annotation.spans import Span
from zhner.kernels.decode import FORBIDDEN, INSIDE, compute_span_probabilities, decode_spans
from zhner.kernels.simd import pad_matrix
from zhner.modeling.modelfile import TrainedModel
from zhner.text.kernels import EMOJI_BOUNDARY, HARD_BOUNDARY, OUTSIDE, SOFT_BOUNDARY
from zhner.text.normalization import compute_sentence_starts

# Subtracted from the score of a path for each boundary that one of its entities crosses.
BOUNDARY_PENALTIES = {SOFT_BOUNDARY: 1.0, EMOJI_BOUNDARY: 8.0}


class ForcedSpans(NamedTuple):
    """At the row where a span starts, its length and type index `[N]`. Both are empty if there are no spans."""

    lengths: np.ndarray = np.zeros(0, np.int32)
    types: np.ndarray = np.zeros(0, np.int32)


def mask_illegal_transitions(model: TrainedModel) -> np.ndarray:
    """`[K+1, K]`, from the row's tag to the column's; the last row starts a sentence."""
    learned = model.weights["transitions"][:, :-1] if "transitions" in model.weights else 0
    return np.where(model.tagset.legal, learned, FORBIDDEN).astype(np.float32)


class Decoder:
    """Its methods take the `scores` `[N, K+]` of a network, and the `lengths` `[B]` of the `Text` that it read."""

    def __init__(self, model: TrainedModel) -> None:
        self._tagset, self._transitions = model.tagset, mask_illegal_transitions(model)
        self._padded_transitions = pad_matrix(self._transitions)
        self._roles = np.array([model.tagset.type_indexes, model.tagset.opens, model.tagset.may_end], np.int32)
        self._by_position = np.array(model.tagset.by_position, np.int32).reshape(-1, 4)
        self._continuing_tags = np.flatnonzero(np.logical_not(model.tagset.opens))[1:]

    def apply_layout(self, scores: np.ndarray, flags: np.ndarray) -> None:
        """Write the effect of the layout flags `[N]` into `scores`."""
        rows = np.flatnonzero(flags != 0)
        flags = flags[rows]
        for flag, penalty in BOUNDARY_PENALTIES.items():
            scores[rows[flags & flag != 0, None], self._continuing_tags] -= penalty
        scores[rows[flags & HARD_BOUNDARY != 0, None], self._continuing_tags] = FORBIDDEN
        scores[rows[flags & OUTSIDE != 0], 1:] = FORBIDDEN

    def decode(self, scores: np.ndarray, lengths: np.ndarray, forced: ForcedSpans) -> tuple[np.ndarray, np.ndarray]:
        """Rows of (sentence, start, end, type index) in order, and each path's score. It constrains `scores` too."""
        return decode_spans(scores, lengths, *forced, self._padded_transitions, self._roles, self._by_position)

    @functools.cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        """exp(transitions - their maximum) and its transpose. An illegal transition weighs exactly 0."""
        factors = np.exp(self._transitions.astype(np.float64) - self._transitions.max())
        return factors, np.ascontiguousarray(factors.T)

    def compute_probabilities(self, scores: np.ndarray, lengths: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """The probability of each span, in order of sentence, once `decode` has constrained `scores`."""
        probabilities, log_partitions = compute_span_probabilities(
            scores, lengths, spans, *self._factors, self._by_position, False
        )
        if len(underflowed := np.flatnonzero(np.isnan(log_partitions))):
            starts = compute_sentence_starts(lengths)
            for sentence in underflowed:
                lattice = self._build_log_lattice(scores[starts[sentence] :][: lengths[sentence]])
                for index in range(*spans[:, 0].searchsorted([sentence, sentence + 1])):
                    probabilities[index] = self._compute_exact_probability(lattice, *spans[index, 1:])
        return probabilities

    def compute_match_probabilities(self, scores: np.ndarray, lengths: np.ndarray, matches: np.ndarray) -> np.ndarray:
        """The same for rows (type index, start, end) with offsets into `scores`. A type that the model lacks has 1."""
        starts, order = compute_sentence_starts(lengths), matches[:, 1].argsort()
        types, match_starts, match_ends = matches[order].T
        sentences = starts.searchsorted(match_starts, "right") - 1
        spans = np.column_stack([sentences, match_starts - starts[sentences], match_ends - starts[sentences], types])
        probabilities = np.ones(len(matches))
        is_known = types < len(self._by_position)
        probabilities[order[is_known]] = self.compute_probabilities(scores, lengths, spans[is_known].astype(np.int32))
        return probabilities

    def measure_uncertainty(self, scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """-log P(best path) of each sentence."""
        spans, path_scores = self.decode(scores, lengths, ForcedSpans())
        _, log_partitions = compute_span_probabilities(
            scores, lengths, spans[:0], *self._factors, self._by_position, True
        )
        log_partitions += lengths * np.float64(self._transitions.max())
        starts = compute_sentence_starts(lengths)
        for sentence in np.flatnonzero(np.isnan(log_partitions)):
            _, alpha, _ = self._build_log_lattice(scores[starts[sentence] :][: lengths[sentence]])
            log_partitions[sentence] = np.logaddexp.reduce(alpha[-1])
        return np.maximum(log_partitions - path_scores, 0)

    def _build_log_lattice(self, scores: np.ndarray) -> np.ndarray:
        """Emission, forward and backward scores `[3, T, K]` in log space: slow, but they cannot underflow."""
        emit, alpha, beta = lattice = np.zeros((3, len(scores), len(self._tagset)))
        emit[:] = scores[:, : len(self._tagset)]
        transitions = self._transitions[:-1]
        alpha[0] = self._transitions[-1] + emit[0]
        for t in range(1, len(scores)):
            alpha[t] = np.logaddexp.reduce(alpha[t - 1, :, None] + transitions, 0) + emit[t]
            beta[-1 - t] = np.logaddexp.reduce(transitions + (emit[-t] + beta[-t]), 1)
        return lattice

    def _compute_exact_probability(self, lattice: np.ndarray, start: int, end: int, type_index: int) -> float:
        tagset, (emit, alpha, beta) = self._tagset, lattice
        if type_index >= len(tagset.types):
            return 1.0
        span = Span(0, end - start, tagset.types[type_index])
        tags = [tagset.ids[tag] for tag in spans_to_tags(end - start, [span], tagset.scheme)]
        score = (
            alpha[start, tags[0]]
            + (emit[range(start + 1, end), tags[1:]] + self._transitions[tags[:-1], tags[1:]]).sum()
        )
        if end < len(emit):
            following = self._transitions[tags[-1]] + emit[end] + beta[end]
            following[self._by_position[type_index, INSIDE]] = FORBIDDEN
            score += np.logaddexp.reduce(following)
        return min(1.0, float(np.exp(score - np.logaddexp.reduce(alpha[-1]))))
