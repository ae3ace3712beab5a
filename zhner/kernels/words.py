"""Words and term matches, spread over the characters that they cover."""

from __future__ import annotations

import numpy as np

from zhner.kernels.jit import kernel


@kernel
def write_boundaries(word_lengths: np.ndarray, out: np.ndarray) -> None:
    """Each character's position in its word: single 0, begin 1, inside 2, end 3."""
    index = 0
    for length in word_lengths:
        for k in range(length):
            out[index + k] = 0 if length == 1 else 1 if k == 0 else 3 if k == length - 1 else 2
        index += length


@kernel
def mark_matches(matches: np.ndarray, labels: np.ndarray, groups: int, out: np.ndarray) -> None:
    """For each character, the label of the longest match that begins at it, covers it and ends at it.

    matches `[M, 3]` holds (term, start, end). out is `[3 * groups, N]`, zero where nothing matches; matches of
    length 2, 3, ... have a group of three rows each, and the last group takes all longer ones.
    """
    longest = np.zeros(out.shape, np.int32)
    for m in range(len(matches)):
        term, start, end = matches[m, 0], matches[m, 1], matches[m, 2]
        group = 3 * max(0, min(end - start - 2, groups - 1))
        for index in range(start, end):
            for role, applies in enumerate((index == start, start < index < end - 1, index == end - 1)):
                if applies and end - start > longest[group + role, index]:
                    longest[group + role, index], out[group + role, index] = end - start, labels[term]
