"""Batches of sequences with similar lengths."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence


def bucket_by_length(
    indexes: Iterable[int], lengths: Sequence[int], max_tokens: int, max_padding: float
) -> Iterator[list[int]]:
    """Group `indexes`, longest first. A batch holds one sequence, or at most `max_tokens` with its padding.

    No sequence is padded by more than the share `max_padding` of the batch's length.
    """
    batch: list[int] = []
    for index in sorted(indexes, key=lambda index: -lengths[index]):
        longest = lengths[batch[0]] if batch else 0
        if batch and ((len(batch) + 1) * (longest + 2) > max_tokens or lengths[index] < longest * (1 - max_padding)):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
