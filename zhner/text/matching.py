"""Finding every occurrence of many terms."""

from __future__ import annotations

import numpy as np

from zhner.text.kernels import find_terms, index_terms

MAX_TERM_LENGTH = 200  # Characters.


def view_read_only(codes: np.ndarray) -> np.ndarray:
    """`Text.codes` is read-only, and numba would compile each kernel a second time for a writable array."""
    view = codes.view()
    view.flags.writeable = False
    return view


class TermMatcher:
    """Indexes the terms of a `Text`, given as its `codes` and `lengths`. An empty term never matches.

    Of equal terms only the first is reported; `first_indexes[i]` is the first term that equals term i.
    """

    def __init__(self, codes: np.ndarray, lengths: np.ndarray) -> None:
        if lengths.max(initial=0) > MAX_TERM_LENGTH:
            raise ValueError(f"a term has {lengths.max()} characters; the limit is {MAX_TERM_LENGTH}")
        slot_count = 1 << (len(lengths) * 3 // 2).bit_length()
        filter_size = max(2 * slot_count, 1 << 14)
        self._tables = (
            np.zeros((slot_count, 2), np.uint64),
            np.zeros(filter_size, np.uint8),
            np.zeros(filter_size // 4, np.uint8),
        )
        self.first_indexes = index_terms(view_read_only(codes), lengths, *self._tables)

    def find_matches(self, codes: np.ndarray) -> np.ndarray:
        """Rows of (term index, start, end), by length and then by start, overlapping ones included."""
        return find_terms(view_read_only(codes), *self._tables)
