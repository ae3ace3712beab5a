"""Feature keys, and the sum of their weights. Sentences lie end to end in N rows, one unused row between them.

F is the number of U lines. A feature is a line's name with the values that its macros select, and its key is
a 64-bit hash of them: among ten million features, the probability that any two share a key is 3 in a million.
Saved models hold these keys, so a change to the hash needs a new model format.
"""

from __future__ import annotations

import hashlib
from typing import NamedTuple

import numpy as np

from zhner.kernels.jit import kernel, subroutine
from zhner.modeling.template.syntax import Template

SLOT = np.dtype([("key", np.uint64), ("start", np.uint32), ("end", np.uint32)])  # An empty one has end 0.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class CompiledTemplate(NamedTuple):
    """Line f has the name hash seeds[f] and the (row, column) pairs macros[starts[f] : starts[f + 1]]."""

    seeds: np.ndarray
    starts: np.ndarray
    macros: np.ndarray


def compile_template(template: Template) -> CompiledTemplate:
    lines = template.unigrams
    return CompiledTemplate(
        np.array([int(hashlib.sha256(line.name.encode()).hexdigest()[:16], 16) for line in lines], np.uint64),
        np.cumsum([0, *(len(line.macros) for line in lines)]),
        np.array([macro for line in lines for macro in line.macros], np.int64),
    )


@subroutine
def _compute_line_keys(ids: np.ndarray, first: int, seed: np.uint64, macros: np.ndarray, keys: np.ndarray) -> None:
    """One line's keys `[T]` for the sentence at row `first`. As in CRF++, each outside position has its own value."""
    steps = len(keys)
    for t in range(steps):
        keys[t] = seed
    for m in range(len(macros)):
        row, values = macros[m, 0], ids[macros[m, 1], first:]
        for t in range(steps):
            index = t + row
            value = 2 * index if index < 0 else 2 * (steps - index) - 1 if index >= steps else values[index]
            key = (keys[t] ^ np.uint64(value)) * _HASH_MULTIPLIER
            keys[t] = key ^ key >> np.uint64(32)


@kernel
def compute_feature_keys(ids: np.ndarray, seeds: np.ndarray, starts: np.ndarray, macros: np.ndarray) -> np.ndarray:
    """The keys `[F, T]` of one sentence's ids `[2, T]`."""
    keys = np.empty((len(seeds), ids.shape[1]), np.uint64)
    for f in range(len(seeds)):
        _compute_line_keys(ids, 0, seeds[f], macros[starts[f] : starts[f + 1]], keys[f])
    return keys


@subroutine
def _find_slot(table: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds the key, or the empty one where it belongs."""
    mask = np.uint64(len(table) - 1)
    index = key & mask
    while table[index].key != key and table[index].end:
        index = (index + np.uint64(1)) & mask
    return index


@kernel
def fill_table(table: np.ndarray, keys: np.ndarray, sizes: np.ndarray) -> None:
    """Store the range of each key's sizes[i] weights. `table` is empty, with more slots than keys: a power of two."""
    end = 0
    for i in range(len(keys)):
        slot = table[_find_slot(table, keys[i])]
        slot.key, slot.start, slot.end = keys[i], end, end + sizes[i]
        end += sizes[i]


@subroutine
def _add_weights(keys: np.ndarray, table: np.ndarray, tags: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(keys)):
        slot, row = table[_find_slot(table, keys[t])], out[t]
        for w in range(slot.start, slot.end):
            row[tags[w]] += weights[w]


@kernel
def add_scores(
    scores: np.ndarray,
    ids: np.ndarray,
    lengths: np.ndarray,
    seeds: np.ndarray,
    starts: np.ndarray,
    macros: np.ndarray,
    table: np.ndarray,
    tags: np.ndarray,
    weights: np.ndarray,
) -> None:
    """scores[n, tags[w]] += weights[w], for each w that the table lists under a key of row n. `ids` is `[2, N]`."""
    keys, first = np.empty(lengths.max(), np.uint64), 0
    for length in lengths:
        for f in range(len(seeds)):
            _compute_line_keys(ids, first, seeds[f], macros[starts[f] : starts[f + 1]], keys[:length])
            _add_weights(keys[:length], table, tags, weights, scores[first:])
        first += length + 1
