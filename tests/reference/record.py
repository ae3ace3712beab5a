"""Record tf_contrib.json: the network's numbers as TensorFlow 1's own cell and CRF compute them.

It shares no code with zhner, and runs on Python 3.7:

    pip install tensorflow==1.15.5 "protobuf<3.21"
    python tests/reference/record.py
"""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf

CHARS, CHAR_DIM, SEG_DIM, UNITS, TAGS = 7, 3, 2, 4, 5
LENGTHS = [4, 1, 7, 2]
CELL_WEIGHTS = ("W_0", "B", "W_F_diag", "W_O_diag")


def build_dense_layer(x, width, name):
    kernel = tf.get_variable(f"{name}_kernel", [x.shape[-1], width])
    return tf.tensordot(x, kernel, 1) + tf.get_variable(f"{name}_bias", [width])


def network(ids, lengths, targets):
    chars = tf.nn.embedding_lookup(tf.get_variable("char_embedding", [CHARS, CHAR_DIM]), ids[:, :, 0])
    segs = tf.nn.embedding_lookup(tf.get_variable("seg_embedding", [4, SEG_DIM]), ids[:, :, 1])
    cells = [tf.contrib.rnn.CoupledInputForgetGateLSTMCell(UNITS, use_peepholes=True) for _ in range(2)]
    outputs, _ = tf.nn.bidirectional_dynamic_rnn(*cells, tf.concat([chars, segs], 2), lengths, dtype=tf.float32)
    logits = build_dense_layer(tf.tanh(build_dense_layer(tf.concat(outputs, 2), UNITS, "hidden")), TAGS, "logits")

    batch, steps = targets.shape
    first_step = tf.concat([tf.fill([batch, 1, TAGS], -10000.0), tf.zeros([batch, 1, 1])], 2)
    real_steps = tf.concat([logits, tf.fill([batch, steps, 1], -10000.0)], 2)
    likelihood, _ = tf.contrib.crf.crf_log_likelihood(
        tf.concat([first_step, real_steps], 1),
        tf.concat([tf.fill([batch, 1], TAGS), targets], 1),
        tf.constant(lengths + 1),
        tf.get_variable("transitions", [TAGS + 1, TAGS + 1]),
    )
    return logits, -likelihood


def convert_to_our_layout(arrays):
    """The two cells' arrays stacked, forward first."""
    kernel, bias, forget, output = (
        np.stack(
            [arrays.pop(f"bidirectional_rnn/{way}/coupled_input_forget_gate_lstm_cell/{name}") for way in ("fw", "bw")]
        )
        for name in CELL_WEIGHTS
    )
    return {**arrays, "lstm_kernel": kernel, "lstm_bias": bias, "lstm_peepholes": np.stack([forget, output], 1)}


def main():
    rng = np.random.RandomState(0)
    shape, lengths = (len(LENGTHS), max(LENGTHS)), np.array(LENGTHS, np.int32)
    ids = np.stack([rng.randint(CHARS, size=shape), rng.randint(4, size=shape)], 2)
    targets = rng.randint(TAGS, size=shape).astype(np.int32)
    logits, losses = network(ids, lengths, targets)
    weights = {variable.op.name: variable for variable in tf.trainable_variables()}
    gradients = map(tf.convert_to_tensor, tf.gradients(tf.reduce_mean(losses), list(weights.values())))
    with tf.Session() as session:
        for variable in weights.values():
            variable.load(rng.uniform(-1, 1, variable.shape.as_list()).round(2))
        found = session.run(
            {"weights": weights, "logits": logits, "losses": losses, "gradients": dict(zip(weights, gradients))}  # noqa: B905
        )
    record = {"tensorflow": tf.__version__, "ids": ids, "lengths": lengths, "targets": targets, **found}
    record.update({key: convert_to_our_layout(found[key]) for key in ("weights", "gradients")})

    def to_json(array):
        return (array.astype(float).round(7) if array.dtype == np.float32 else array).tolist()

    lines = [f'"{key}": {json.dumps(value, default=to_json)}' for key, value in record.items()]
    Path(__file__).with_name("tf_contrib.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
