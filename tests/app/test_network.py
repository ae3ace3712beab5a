"""The network is tf.contrib's, and the same on both backends and in the tagger."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from models import ALL_FEATURES, CLASSIC_FEATURES, TEXTS, build_padded_ids, build_random_model

from zhner.app.data_utils import Batch
from zhner.app.model import Model
from zhner.app.model_utils import Trainer
from zhner.config.settings import Settings
from zhner.graph import tf, v1
from zhner.graph.update import build_train_op
from zhner.modeling.bilstm.network import BilstmNetwork
from zhner.segment import Text

TESTS = Path(__file__).parents[1]
BACKENDS = ("graph", "fused")
NO_DROPOUT = {"dropout": 0.0, "output_dropout": 0.0}
MANY_CHARS = "".join(map(chr, range(0x4E00, 0x4E00 + 2000)))  # A table large enough for lazy updates.


def assert_close(actual, expected, name="", tolerance=1e-4):
    """Equal to within `tolerance` of the largest expected value."""
    limit = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=limit, equal_nan=False, err_msg=name)


def build_batch(model, texts):
    ids, lengths = build_padded_ids(model, texts)
    return Batch(ids, np.random.default_rng(0).integers(len(model.tagset), size=ids.shape[:2], dtype=np.int32), lengths)


def run_network(model, backend, batch):
    """The logits of the real characters `[N, K]`, each sentence's loss, and the gradients of their mean."""
    with tf.Graph().as_default(), v1.Session() as session:
        weights = {name: tf.constant(array) for name, array in model.weights.items()}
        network = Model(model, weights, backend)
        gradients = map(tf.convert_to_tensor, v1.gradients(tf.reduce_mean(network.losses), list(weights.values())))
        actual = session.run(
            {"logits": network.logits, "losses": network.losses, **dict(zip(weights, gradients, strict=True))},
            {network.ids: batch.ids, network.targets: batch.targets, network.lengths: batch.lengths},
        )
    return actual | {"logits": remove_padding(actual["logits"], batch.lengths)}


def remove_padding(padded, lengths):
    return np.concatenate([row[:length] for row, length in zip(padded, lengths, strict=True)])


def compute_tagger_logits(model, texts):
    text = Text(texts)
    return BilstmNetwork(model, quantized=False).score_characters(text)[text.codes != 0, : len(model.tagset)]


@pytest.mark.parametrize("backend", BACKENDS)
def test_logits_loss_and_gradients_are_those_of_tf_contrib(backend):
    record = json.loads((TESTS / "reference" / "tf_contrib.json").read_text())
    model = build_random_model(["PER"], **CLASSIC_FEATURES, tag_schema="iobes", mask_transitions=False)
    model = dataclasses.replace(model, weights={name: np.float32(array) for name, array in record["weights"].items()})
    batch = Batch(*(np.int32(record[name]) for name in ("ids", "targets", "lengths")))
    expected = record["gradients"] | {
        "logits": remove_padding(record["logits"], batch.lengths),
        "losses": record["losses"],
    }
    actual = run_network(model, backend, batch)
    assert actual.keys() == expected.keys()
    for name in expected:
        assert_close(actual[name], expected[name], name)


def test_a_classic_cell_has_66500_parameters():
    model = build_random_model(**CLASSIC_FEATURES | {"char_dim": 100, "seg_dim": 20, "lstm_dim": 100})
    assert sum(array[0].size for name, array in model.weights.items() if name.startswith("lstm_")) == 66_500


ONLY_CHARS = CLASSIC_FEATURES | {"seg_dim": 0}
CASES = {  # The model's settings, the sentences, and the tolerance: float32 sums in the graph backend set it.
    "full width": ({"char_dim": 100, "lstm_dim": 100}, TEXTS * 5, 1e-4),
    "unmasked iob": ({"mask_transitions": False, "tag_schema": "iob"}, TEXTS, 1e-4),
    "softmax": ({"arch": "bilstm_softmax"}, TEXTS, 1e-4),
    "all features": (ALL_FEATURES, TEXTS, 1e-4),
    "width 1": (ONLY_CHARS | {"char_dim": 1, "lstm_dim": 1}, TEXTS, 1e-4),
    "widths 17 and 33": (ONLY_CHARS | {"char_dim": 17, "lstm_dim": 33}, TEXTS, 1e-4),
    "widths 33 and 17": (ONLY_CHARS | {"char_dim": 33, "lstm_dim": 17}, TEXTS, 1e-4),
    "one character": ({}, ["京"], 1e-4),
    "long sentence": ({}, ["".join(TEXTS) * 30, "京"], 5e-3),
    "201 tags": ({"types": [f"T{number}" for number in range(50)]}, TEXTS, 1e-4),
    "huge logits": ({"scale": 300}, TEXTS, 5e-3),
}


@pytest.mark.parametrize(
    "case", ["full width", *(pytest.param(case, marks=pytest.mark.slow) for case in list(CASES)[1:])]
)
def test_the_backends_and_the_tagger_agree(case):
    settings, texts, tolerance = CASES[case]
    model = build_random_model(**settings)
    graph, fused = (run_network(model, backend, build_batch(model, texts)) for backend in BACKENDS)
    assert_close(compute_tagger_logits(model, texts), graph["logits"], "the tagger's logits")
    for name in graph:
        assert_close(fused[name], graph[name], name, tolerance if name in model.weights else 1e-4)


def test_masking_takes_illegal_paths_out_of_the_loss():
    masked, unmasked = (build_random_model(["PER"], tag_schema="iob", mask_transitions=mask) for mask in (True, False))
    ids, lengths = build_padded_ids(masked, ["你好"] * 9)
    batch = Batch(ids, np.int32(list(np.ndindex(3, 3))), lengths)  # Every path over O, B-PER and I-PER.
    legal = np.array([first != 2 and (first, second) != (0, 2) for first, second in batch.targets])
    with_mask, without = (np.exp(-run_network(model, "fused", batch)["losses"]) for model in (masked, unmasked))
    assert without.sum() == pytest.approx(1, abs=1e-5)
    assert_close(with_mask, legal * without / without[legal].sum())


def test_the_softmax_loss_is_the_sum_of_cross_entropies():
    model = build_random_model(arch="bilstm_softmax")
    batch = build_batch(model, TEXTS)
    actual = run_network(model, "fused", batch)
    logits, targets = actual["logits"], remove_padding(batch.targets, batch.lengths)
    entropies = np.logaddexp.reduce(logits, 1) - logits[np.arange(len(logits)), targets]
    assert_close(actual["losses"], np.add.reduceat(entropies, np.cumsum(batch.lengths) - batch.lengths))


def split_into_shards(batch, shards):
    return [Batch(*(array[shard::shards] for array in batch)) for shard in range(shards)]


def train_steps(model, backend, batches, lr):
    """The loss of each step, and the weights after the last."""
    trainer = Trainer(model, backend, False, 1)
    with trainer.session:
        losses = [
            trainer.run_step(split_into_shards(batch, len(trainer.shards)), lr, number)
            for number, batch in enumerate(batches)
        ]
        return losses, trainer.session.run(trainer.weights)


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("arch", ["bilstm_crf", "bilstm_softmax"])
def test_a_step_descends_the_clipped_gradient_of_the_mean_loss(arch, backend):
    model = build_random_model(texts=[*TEXTS, MANY_CHARS], arch=arch, optimizer="sgd", clip=0.5, **NO_DROPOUT)
    batches = [
        build_batch(model, TEXTS[:5]),
        build_batch(model, TEXTS[:1]),
    ]  # Shards of 3 and 2 sentences, then 1 and 0.
    losses, weights = train_steps(model, backend, batches, 0.1)
    expected = model
    for batch, loss in zip(batches, losses, strict=True):
        actual = run_network(expected, "fused", batch)
        assert loss == pytest.approx(actual["losses"].mean(), rel=1e-4)
        assert np.abs(actual["logits_bias"]).max() > 0.5, "nothing was clipped"
        updated = {name: array - 0.1 * actual[name].clip(-0.5, 0.5) for name, array in expected.weights.items()}
        expected = dataclasses.replace(model, weights=updated)
    for name, start in model.weights.items():
        assert_close(weights[name] - start, expected.weights[name] - start, name, 1e-3)


@pytest.mark.slow
def test_an_adam_step_gives_the_same_weights_on_both_backends():
    model = build_random_model(texts=[*TEXTS, MANY_CHARS], optimizer="adam", **NO_DROPOUT)
    (_, graph), (_, fused) = (train_steps(model, backend, [build_batch(model, TEXTS)], 0.01) for backend in BACKENDS)
    for name, start in model.weights.items():
        assert_close(fused[name] - start, graph[name] - start, name, 1e-2)


@pytest.mark.parametrize("lazy", [True, False])
def test_updates_are_adams(lazy):
    """Lazy updates skip a row that the step does not use; otherwise its momentum still changes it."""
    rng, lr, clip = np.random.default_rng(0), 0.01, 1.5
    start = {"table": rng.normal(size=(2000, 3)), "dense": rng.normal(size=3)}
    steps = [[[1, 2, 2], [2, 7, 1999]], [[1, 1, 1], [3, 3, 4]], [[7, 2, 0], [0, 0, 5]], [[1, 2, 3], [4, 5, 6]]]
    row_gradients = rng.normal(size=(len(steps), 2, 3, 3))  # Step, shard, index, width: the gradient of each row read.
    with tf.Graph().as_default(), v1.Session() as session:
        weights = {name: tf.Variable(np.float32(array)) for name, array in start.items()}
        rows, row_gradient = v1.placeholder(tf.int32, [2, 3]), v1.placeholder(tf.float32, [2, 3, 3])
        losses = [
            tf.reduce_sum((tf.gather(weights["table"], rows[s]) + weights["dense"]) * row_gradient[s]) for s in (0, 1)
        ]
        update = build_train_op(
            losses, weights, Settings(optimizer="adam", clip=clip, lazy_updates=lazy), tf.constant(lr)
        )
        session.run(v1.global_variables_initializer())
        for batch_rows, values in zip(steps, row_gradients, strict=True):
            session.run(update, {rows: batch_rows, row_gradient: values})
        actual = session.run(weights)

    for name, array in start.items():
        mean, square, delta = np.zeros((3, *array.shape))
        for number, (batch_rows, values) in enumerate(zip(steps, row_gradients, strict=True), 1):
            gradient = np.zeros_like(start["table"])
            np.add.at(gradient, np.array(batch_rows), values)
            gradient = (gradient if name == "table" else gradient.sum(0)).clip(-clip, clip)
            updated_rows = np.unique(batch_rows) if lazy and name == "table" else slice(None)
            mean[updated_rows] = 0.9 * mean[updated_rows] + 0.1 * gradient[updated_rows]
            square[updated_rows] = 0.999 * square[updated_rows] + 0.001 * gradient[updated_rows] ** 2
            delta[updated_rows] -= (
                lr
                * mean[updated_rows]
                / (1 - 0.9**number)
                / (np.sqrt(square[updated_rows] / (1 - 0.999**number)) + 1e-8)
            )
        assert_close(actual[name] - array, delta, name, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("rates", [(0.1, 0.5), (0.5, 0.25), (0.9, 0.1)])
def test_dropout_is_independent_masks_at_their_rates_around_the_plain_recurrence(backend, rates):
    model, rng = (
        build_random_model(dropout=rates[0], output_dropout=rates[1], lstm_dim=50, char_dim=81),
        np.random.default_rng(0),
    )
    width = model.weights["lstm_kernel"].shape[1] - 50
    x, output_gradient = (rng.standard_normal((40, 30, n), np.float32) for n in (width, 100))

    def run_layer(backend, seed, input_mask=1, output_mask=1):
        with tf.Graph().as_default(), v1.Session() as session:
            weights = {name: tf.constant(array) for name, array in model.weights.items()}
            network = Model(model, weights, backend, seed and tf.constant(seed))
            out = network.build_bilstm_layer((source := tf.constant(x)) * input_mask) * output_mask
            gradients = v1.gradients(out * output_gradient, [source, weights["lstm_kernel"]])
            return session.run([out, *gradients], {network.lengths: [30] * 40})

    actual = run_layer(backend, [1, 0])
    dropped_out, dropped_in = actual[0] == 0, actual[1] == 0
    assert (dropped_in.mean(), dropped_out.mean()) == pytest.approx(rates, abs=0.007)
    assert (dropped_in.ravel()[:90_000] & dropped_out.ravel()[:90_000]).mean() == pytest.approx(
        np.prod(rates), abs=0.007
    )
    assert (dropped_out & (run_layer(backend, [2, 0])[0] == 0)).mean() == pytest.approx(rates[1] ** 2, abs=0.007)
    expected = run_layer(
        "graph", None, np.float32(~dropped_in / (1 - rates[0])), np.float32(~dropped_out / (1 - rates[1]))
    )
    for actual_array, expected_array in zip(actual, expected, strict=True):
        assert_close(actual_array, expected_array)


@pytest.mark.slow
@pytest.mark.parametrize("setting", NO_DROPOUT)
def test_each_training_step_draws_its_own_dropout(setting):
    model = build_random_model(**NO_DROPOUT | {setting: 0.5})
    batch = build_batch(model, TEXTS)
    losses, _ = train_steps(model, "fused", [batch, batch], 0)
    undropped = run_network(model, "fused", batch)["losses"].mean()
    assert np.diff(sorted([*losses, undropped])).min() > 1e-3
