"""Both CRF likelihoods against enumeration of all paths, a float64 forward algorithm, and TensorFlow Addons."""

import importlib.util

import numpy as np
import pytest

from zhner.graph import crf, fused, tf, v1

pytestmark = pytest.mark.slow

LIKELIHOODS = {"graph": crf.crf_log_likelihood, "fused": fused.crf_log_likelihood}


def build_problem(lengths, tags, scale=1.0, masked=False):
    """Scores, targets, lengths and transitions, then each sentence's weight in the sum that is differentiated."""
    rng = np.random.default_rng(tags)
    scores = np.float32(rng.normal(0, scale, (len(lengths), max(lengths), tags)))
    targets = rng.integers(tags, size=scores.shape[:2], dtype=np.int32)
    transitions = np.float32(rng.normal(size=(tags, tags)) - 30 * masked * (rng.random((tags, tags)) < 0.6))
    return scores, targets, np.int32(lengths), transitions, np.float32(rng.uniform(0.5, 2, len(lengths)))


def compute_with_graph(likelihood, *arrays):
    """Each sentence's log-likelihood, and the gradients of their weighted sum by scores and by transitions."""
    with tf.Graph().as_default(), v1.Session() as session:
        scores, targets, lengths, transitions, weights = map(tf.constant, arrays)
        values, _ = likelihood(scores, targets, lengths, transitions)
        return session.run([values, *map(tf.convert_to_tensor, v1.gradients(values * weights, [scores, transitions]))])


def score_paths(scores, transitions, paths):
    steps = np.arange(paths.shape[1])
    return scores[steps, paths].sum(1, float) + transitions[paths[:, :-1], paths[:, 1:]].sum(1, float)


def compute_by_enumeration(scores, targets, lengths, transitions, weights):
    """A gradient is how often the target path uses a score, less how often all paths do, by their probability."""
    values, d_scores, d_transitions = [], np.zeros(scores.shape), np.zeros(transitions.shape)
    for b, length in enumerate(lengths):
        paths = np.array(list(np.ndindex(*[len(transitions)] * length)))
        totals = score_paths(scores[b], transitions, paths)
        totals -= np.logaddexp.reduce(totals)
        is_target = (paths == targets[b, :length]).all(1)
        values.append(totals[is_target].item())
        shares = weights[b] * (is_target - np.exp(totals))[:, None]
        np.add.at(d_scores[b], (np.arange(length), paths), shares)
        np.add.at(d_transitions, (paths[:, :-1], paths[:, 1:]), shares)
    return values, d_scores, d_transitions


def assert_same(actual, expected, tolerance):
    for name, actual_array, expected_array in zip(
        ("likelihood", "d_scores", "d_transitions"), actual, expected, strict=True
    ):
        np.testing.assert_allclose(
            actual_array, expected_array, rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=name
        )


SMALL = {
    "mixed lengths": ([3, 1, 5, 2], 4),
    "length 1": ([1, 1], 3),
    "one tag": ([3, 1], 1),
    "200 tags": ([2, 1], 200),
    "masked": ([5, 4, 1], 5, 1, True),
    "large logits, masked": ([5, 4, 1], 5, 100, True),
    "huge logits": ([5, 4, 1], 5, 1e4),
    "huge logits, masked": ([5, 4, 1], 5, 1e4, True),
}


@pytest.mark.parametrize("backend", LIKELIHOODS)
@pytest.mark.parametrize("case", SMALL)
def test_likelihood_and_gradients_equal_enumeration(case, backend):
    arrays = build_problem(*SMALL[case])
    assert_same(compute_with_graph(LIKELIHOODS[backend], *arrays), compute_by_enumeration(*arrays), 1e-4)


@pytest.mark.parametrize("backend", LIKELIHOODS)
@pytest.mark.parametrize("shape", [([3000, 1], 5), ([2000], 5, 300, True), ([40, 7], 200)], ids=str)
def test_long_sentences_neither_overflow_nor_drift(shape, backend):
    scores, targets, lengths, transitions, _ = arrays = build_problem(*shape)
    values, d_scores, d_transitions = compute_with_graph(LIKELIHOODS[backend], *arrays)
    for b, length in enumerate(lengths):
        alpha = np.float64(scores[b, 0])
        for row in scores[b, 1:length]:
            alpha = np.logaddexp.reduce(alpha[:, None] + transitions, 0) + row
        target = score_paths(scores[b], transitions, targets[b : b + 1, :length]).item()
        assert values[b] == pytest.approx(target - np.logaddexp.reduce(alpha), rel=1e-4)
    np.testing.assert_allclose(d_scores.sum(2), 0, atol=1e-3)  # Each step's marginals sum to 1.
    assert np.isfinite(d_transitions).all()


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow_addons"), reason="needs tensorflow-addons")
@pytest.mark.parametrize("shape", [([9, 1, 30, 2], 14), ([1, 1], 3), ([12, 5], 200), ([9, 4], 5, 100, True)], ids=str)
def test_likelihood_and_gradients_equal_addons(shape):
    addons = crf.select_reference_likelihood()
    assert addons.__module__.startswith("tensorflow_addons")
    arrays = build_problem(*shape)
    expected = compute_with_graph(addons, *arrays)
    for likelihood in LIKELIHOODS.values():
        assert_same(compute_with_graph(likelihood, *arrays), expected, 1e-4)
