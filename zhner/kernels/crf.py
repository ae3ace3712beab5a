"""The linear-chain CRF: a scaled forward-backward pass, and the likelihood with its gradient.

transitions[i, j] scores a transition from tag i to tag j. Sums are taken in float64, where a gap of
several hundred between scores is still exact and a larger one is a probability of zero.
"""

from __future__ import annotations

import numpy as np

from zhner.kernels.jit import kernel, subroutine

# In training, no transition weighs less than exp(_FLOOR) of the best, so the forward sum never underflows.
_FLOOR = -200.0
_MIN_FORWARD_SUM = 1e-100


@kernel
def exponentiate_transitions(transitions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.float64]:
    """exp(transitions - top) with the floor of training, its transpose, and top."""
    rows, columns = transitions.shape
    top = np.float64(transitions.max())
    factors, factors_transposed = np.empty((rows, columns)), np.empty((columns, rows))
    for i in range(rows):
        for j in range(columns):
            factors[i, j] = factors_transposed[j, i] = np.exp(max(transitions[i, j] - top, _FLOOR))
    return factors, factors_transposed, top


@subroutine
def _multiply_vector(out: np.ndarray, weights: np.ndarray, matrix: np.ndarray) -> None:
    """out = weights @ matrix. Whole rows are added, four at a time, which compiles to vector instructions."""
    unrolled_count = len(weights) // 4 * 4
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(0, unrolled_count, 4):
        w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        r0, r1, r2, r3 = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        for j in range(len(out)):
            out[j] = out[j] + w0 * r0[j] + w1 * r1[j] + w2 * r2[j] + w3 * r3[j]
    for i in range(unrolled_count, len(weights)):
        weight, row = weights[i], matrix[i]
        for j in range(len(out)):
            out[j] += weight * row[j]


@subroutine
def run_forward_backward(
    scores: np.ndarray, first: np.ndarray, factors: np.ndarray, factors_transposed: np.ndarray, lattice: np.ndarray
) -> float:
    """Fill lattice `[4, T, K]` for one sentence of scores `[T, K]`, and return its log partition.

    `first[k]` is the weight of starting on tag k. The planes are emit, alpha, beta and ahead = emit * beta,
    scaled so that alpha[t] = (alpha[t-1] @ factors) * emit[t] sums to 1 and alpha[t] * beta[t] is the marginal.
    The result is NaN if the sum underflows, as it can when `factors` has zeros and an unreachable tag leads by far.
    """
    emit, alpha, beta, ahead = lattice[0], lattice[1], lattice[2], lattice[3]
    steps, tags = scores.shape
    log_partition = 0.0
    for t in range(steps):
        if t:
            _multiply_vector(alpha[t], alpha[t - 1], factors)
        top, total = -np.inf, 0.0
        for k in range(tags):
            top = max(top, scores[t, k])
        for k in range(tags):
            gap = scores[t, k] - top
            emit[t, k] = 0.0 if gap < -500 else np.exp(gap)
            alpha[t, k] = (alpha[t, k] if t else first[k]) * emit[t, k]
            total += alpha[t, k]
        if total < _MIN_FORWARD_SUM:
            return np.nan
        scale = 1 / total
        for k in range(tags):
            emit[t, k] *= scale
            alpha[t, k] *= scale
        log_partition += top + np.log(total)
    for t in range(steps - 1, -1, -1):
        if t < steps - 1:
            _multiply_vector(beta[t], ahead[t + 1], factors_transposed)
        for k in range(tags):
            if t == steps - 1:
                beta[t, k] = 1.0
            ahead[t, k] = emit[t, k] * beta[t, k]
    return log_partition


@kernel
def compute_log_likelihood(
    scores: np.ndarray, targets: np.ndarray, lengths: np.ndarray, transitions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For scores `[B, T, K]`: each sentence's log-likelihood, and its gradients `[B, T, K]` and `[B, K, K]`."""
    batch, steps, tags = scores.shape
    factors, factors_transposed, top = exponentiate_transitions(transitions)
    lattice, first, pairs = np.empty((4, steps, tags)), np.ones(tags), np.empty(tags)
    likelihood = np.empty(batch, np.float32)
    d_scores = np.zeros((batch, steps, tags), np.float32)
    d_transitions = np.empty((batch, tags, tags), np.float32)
    for b in range(batch):
        length = lengths[b]
        total = (
            -run_forward_backward(scores[b, :length], first, factors, factors_transposed, lattice) - (length - 1) * top
        )
        for i in range(tags):
            _multiply_vector(pairs, lattice[1, : length - 1, i], lattice[3, 1:])
            for j in range(tags):
                d_transitions[b, i, j] = -pairs[j] * factors[i, j]
        for t in range(length):
            for k in range(tags):
                d_scores[b, t, k] = -lattice[1, t, k] * lattice[2, t, k]
            d_scores[b, t, targets[b, t]] += 1
            total += scores[b, t, targets[b, t]]
            if t:
                d_transitions[b, targets[b, t - 1], targets[b, t]] += 1
                total += transitions[targets[b, t - 1], targets[b, t]]
        likelihood[b] = total
    return likelihood, d_scores, d_transitions
