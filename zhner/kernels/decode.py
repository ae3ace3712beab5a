"""Tag scores to entities: constrained Viterbi, and each entity's probability.

Sentences lie end to end in N rows, with one unused row between neighbours. A span is a row
(sentence, start, end, type), with offsets into its own sentence.
"""

from __future__ import annotations

import numpy as np

from zhner.kernels.crf import run_forward_backward
from zhner.kernels.jit import kernel, subroutine
from zhner.kernels.simd import LANES, allocate_matrix, load, maximum, store

FORBIDDEN = -1e30
TYPE_INDEX, OPENS, MAY_END = range(3)  # Rows of `roles`; see TagSet.
SINGLE, BEGIN, INSIDE, END = range(4)  # Columns of `by_position`.


@subroutine
def _get_tag(by_position: np.ndarray, entity_type: int, start: int, end: int, step: int) -> int:
    if entity_type >= len(by_position):
        return 0
    if step == start:
        return by_position[entity_type, SINGLE if end - start == 1 else BEGIN]
    return by_position[entity_type, END if step == end - 1 else INSIDE]


@subroutine
def _apply_constraints(
    scores: np.ndarray, term_lengths: np.ndarray, term_types: np.ndarray, roles: np.ndarray, by_position: np.ndarray
) -> None:
    """Forbid the tags that would end a sentence inside an entity, or disagree with a term."""
    step_count, tag_count = len(scores), roles.shape[1]
    for k in range(tag_count):
        if not roles[MAY_END, k]:
            scores[step_count - 1, k] = FORBIDDEN
    for start in range(len(term_lengths)):
        end = start + term_lengths[start]
        for t in range(start, end):
            row = scores[t]
            for k in range(tag_count):
                row[k] = FORBIDDEN
            row[_get_tag(by_position, term_types[start], start, end, t)] = 0
        if start < end < step_count:
            for k in range(1, tag_count):
                if not roles[OPENS, k]:
                    scores[end, k] = FORBIDDEN


@subroutine
def _run_viterbi(scores: np.ndarray, transitions: np.ndarray, best: np.ndarray, path: np.ndarray) -> None:
    """best[t, k] is the score of the best path that reaches tag k at step t. The last row of transitions starts."""
    step_count, tag_count = scores.shape
    for k in range(0, tag_count, LANES):
        store(best[0], k, load(transitions[tag_count], k) + load(scores[0], k))
    for t in range(1, step_count):
        previous = best[t - 1]
        for k in range(0, tag_count, LANES):
            odd = even = load(transitions[0], k) + previous[0]
            for i in range(1, tag_count, 2):  # Two independent maxima. There is O, and an even number of other tags.
                odd = maximum(odd, load(transitions[i], k) + previous[i])
                even = maximum(even, load(transitions[i + 1], k) + previous[i + 1])
            store(best[t], k, maximum(odd, even) + load(scores[t], k))
    tag = 0
    for k in range(1, tag_count):
        if best[step_count - 1, k] > best[step_count - 1, tag]:
            tag = k
    path[step_count - 1] = tag
    for t in range(step_count - 2, -1, -1):
        source = 0  # The first tag from which the forward pass's sum is reproduced. It is usually O.
        while source < tag_count - 1 and (
            transitions[source, tag] + best[t, source] + scores[t + 1, tag] < best[t + 1, tag]
        ):
            source += 1
        path[t] = tag = source


@kernel
def decode_spans(
    scores: np.ndarray,
    lengths: np.ndarray,
    term_lengths: np.ndarray,
    term_types: np.ndarray,
    transitions: np.ndarray,
    roles: np.ndarray,
    by_position: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The spans and the score of each sentence's best legal path. The constraints stay written in `scores` `[N, K+]`.

    A term that starts at row n has term_lengths[n] > 0; the array is empty if there are no terms.
    A term of a type that the model lacks is decoded as O and returned under its own type.
    """
    tag_count, max_length = roles.shape[1], max(lengths)
    best, path = allocate_matrix(max_length, tag_count), np.empty(max_length + 1, np.int64)
    spans, path_scores, count, first = np.empty((len(scores), 4), np.int32), np.zeros(len(lengths)), 0, 0
    for sentence, length in enumerate(lengths):
        rows, terms, types = scores[first : first + length], term_lengths[first : first + length], term_types[first:]
        first += length + 1
        if length == 0:
            continue
        _apply_constraints(rows, terms, types, roles, by_position)
        _run_viterbi(rows[:, :tag_count], transitions, best, path)
        previous, total = tag_count, 0.0
        for t in range(length):
            tag = path[t]
            total += np.float64(rows[t, tag]) + transitions[previous, tag]
            previous = tag
            if roles[OPENS, tag] or (tag == 0 and len(terms) and terms[t]):
                spans[count, 0], spans[count, 1] = sentence, t
                spans[count, 2] = t + 1 if tag else t + terms[t]
                spans[count, 3] = roles[TYPE_INDEX, tag] if tag else types[t]
                count += 1
            elif tag:
                spans[count - 1, 2] = t + 1
        path_scores[sentence] = total
    return spans[:count], path_scores


@kernel
def compute_span_probabilities(
    scores: np.ndarray,
    lengths: np.ndarray,
    spans: np.ndarray,
    factors: np.ndarray,
    factors_transposed: np.ndarray,
    by_position: np.ndarray,
    includes_all_sentences: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The share of all legal paths, by weight, in which each span is an entity; and each sentence's log partition.

    That is NaN where the sums underflow, and 0 for a sentence without spans unless `includes_all_sentences`.
    """
    tag_count = factors.shape[1]
    lattice = np.empty((4, max(lengths), tag_count))
    emit, alpha, beta, ahead = lattice[0], lattice[1], lattice[2], lattice[3]
    probabilities, log_partitions, first, n = np.ones(len(spans)), np.zeros(len(lengths)), 0, 0
    for sentence, length in enumerate(lengths):
        rows = scores[first : first + length, :tag_count]
        first += length + 1
        if includes_all_sentences or (n < len(spans) and spans[n, 0] == sentence):
            log_partitions[sentence] = run_forward_backward(
                rows, factors[tag_count], factors, factors_transposed, lattice
            )
        while n < len(spans) and spans[n, 0] == sentence:
            start, end, entity_type = spans[n, 1], spans[n, 2], spans[n, 3]
            if entity_type < len(by_position):
                tag = _get_tag(by_position, entity_type, start, end, start)
                weight = alpha[start, tag]
                for t in range(start + 1, end):
                    previous, tag = tag, _get_tag(by_position, entity_type, start, end, t)
                    weight *= factors[previous, tag] * emit[t, tag]
                suffix_weight, inside = beta[end - 1, tag], by_position[entity_type, INSIDE]
                if end < length:  # In the IOB scheme the same tags may continue into a longer entity.
                    suffix_weight -= factors[tag, inside] * ahead[end, inside]
                probabilities[n] = min(1.0, max(0.0, weight * suffix_weight))
            n += 1
    return probabilities, log_partitions
