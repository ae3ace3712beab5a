"""Dropout whose mask is a hash of a seed and the element's index, so that the backward pass need not store it."""

from __future__ import annotations

import numpy as np

from zhner.kernels.jit import subroutine


@subroutine
def _hash(x: np.uint32) -> np.uint32:
    """MurmurHash3's finaliser: every bit of the result depends on every bit of x."""
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(x ^ (x >> np.uint32(16)))


@subroutine
def apply_dropout(target: np.ndarray, source: np.ndarray | None, rate: float, seed: np.ndarray, stream: int) -> None:
    """target = source / (1 - rate), or zero with probability `rate`. Both are flat; None stands for target."""
    key = _hash(np.uint32(_hash(np.uint32(seed[0])) + np.uint32(seed[1] + stream)))
    threshold, scale = np.uint32(rate * 2.0**32), np.float32(1 / (1 - rate))
    for k in range(len(target)):
        value = target[k] if source is None else source[k]
        target[k] = value * (scale if _hash(np.uint32(np.uint32(k) + key)) >= threshold else np.float32(0))
