"""The network as an ONNX model, on ONNX's own LSTM op."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import orjson
from google.protobuf.message import DecodeError

from zhner import __version__
from zhner.export.contents import build_decoding_rules, build_description
from zhner.export.staging import install_files
from zhner.modeling.modelfile import TrainedModel

NAME = "zhner"  # Of the producer, and of the metadata entry that holds the vocabularies.

# Time comes first inside the graph, and S = T + 1.
_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
tagger (int32[batch, steps, {columns}] ids, int32[batch] lengths) => (int32[batch, steps] tags) {{
    by_time = Transpose <perm = [1, 0, 2]> (ids)
    longer = Pad (by_time, one_more_step)  # [S, B, F]
    step_count = Shape <end = 1> (longer)
    step_limit = Squeeze (step_count)
    steps = Range (zero, step_limit, one)
    step_column = Unsqueeze (steps, axis_1)
    wide_lengths = Cast <to = 7> (lengths)
    mask = Less (step_column, wide_lengths)  # [S, B]
    row_mask = Unsqueeze (mask, axis_2)
    clean_ids = Where (row_mask, longer, zero_32)

    {parts} = Split <axis = 2> (clean_ids, columns)
    {lookups}
    embedded = Concat <axis = 2> ({joined})  # [S, B, D]

    read_lengths = Max (lengths, one_32)
    directions = LSTM <direction = "bidirectional", hidden_size = {units}> (
        embedded, lstm_inputs, lstm_recurrent, lstm_bias, read_lengths, , , lstm_peepholes
    )  # [S, 2, B, H]
    by_sentence = Transpose <perm = [0, 2, 1, 3]> (directions)
    states = Reshape (by_sentence, join_last_two)  # [S, B, 2H]

    hidden_product = MatMul (states, hidden_kernel)
    hidden_sum = Add (hidden_product, hidden_bias)
    hidden = Tanh (hidden_sum)
    logits_product = MatMul (hidden, logits_kernel)
    logits = Add (logits_product, logits_bias)  # [S, B, K]

    inside = Pad (logits, one_more_tag, forbidden)
    scores = Where (row_mask, inside, outside)  # [S, B, K+1]
    state_shape = Shape <start = 1> (scores)
    start = Expand (outside, state_shape)
    final, pointers = Scan <num_scan_inputs = 1, body = forward (before, now) => (best, pointer) {{
        sources = Unsqueeze (before, axis_2)
        moves = Add (sources, transitions)  # [B, K+1, K+1]
        top = ReduceMax <axes = [1], keepdims = 0> (moves)
        best = Add (top, now)
        pointer = ArgMax <axis = 1, keepdims = 0> (moves)
    }}> (start, scores)
    last = ArgMax <axis = 1> (final)  # [B, 1]
    first, path = Scan <
        num_scan_inputs = 1, scan_input_directions = [1], scan_output_directions = [1],
        body = backward (later, choices) => (earlier, chosen) {{
            earlier = GatherElements <axis = 1> (choices, later)
            chosen = Squeeze (later, axis_1)
        }}
    > (last, pointers)  # [S, B]

    narrow_path = Cast <to = 6> (path)
    clean_path = Where (mask, narrow_path, zero_32)
    given_steps = Slice (clean_path, axis_0, before_last)
    tags = Transpose (given_steps)
}}
"""


def _convert_gates(weights: np.ndarray) -> np.ndarray:
    """Our j, f, o along the last axis as ONNX's i, o, f, j. The input gate is 1 - sigmoid(f) = sigmoid(-f)."""
    j, f, o = np.split(weights, 3, -1)
    return np.concatenate([-f, o, f, j], -1)


def _convert_lstm_weights(model: TrainedModel) -> dict[str, np.ndarray]:
    units = model.settings.lstm_dim
    kernel = _convert_gates(model.weights["lstm_kernel"]).transpose(0, 2, 1)  # [2, 4H, D+H]
    bias = _convert_gates(model.weights["lstm_bias"] + np.repeat(np.array([0, 1, 0], np.float32), units))
    forget, output = model.weights["lstm_peepholes"].transpose(1, 0, 2)
    return {
        "lstm_inputs": kernel[:, :, :-units],
        "lstm_recurrent": kernel[:, :, -units:],
        "lstm_bias": np.hstack([bias, np.zeros_like(bias)]),  # ONNX adds a second bias to the recurrent product.
        "lstm_peepholes": np.hstack([-forget, output, forget]),
    }


def _build_constants(model: TrainedModel) -> dict[str, np.ndarray]:
    indices = {
        "zero": 0,
        "one": 1,
        "axis_0": [0],
        "axis_1": [1],
        "axis_2": [2],
        "before_last": [-1],
        "join_last_two": [0, 0, -1],
        "one_more_step": [0, 0, 0, 1, 0, 0],
        "one_more_tag": [0, 0, 0, 0, 0, 1],
        "columns": [feature.columns for feature in model.encoder.features],
    }
    return {
        **{name: np.array(value, np.int64) for name, value in indices.items()},
        "zero_32": np.array(0, np.int32),
        "one_32": np.array(1, np.int32),
        **{name: array for name, array in model.weights.items() if name != "lstm_kernel"},
        **_convert_lstm_weights(model),
        **build_decoding_rules(model)._asdict(),
    }


def _build_model(model: TrainedModel) -> onnx.ModelProto:
    names = [feature.name for feature in model.encoder.features]
    lookup = "{0}_rows = Gather ({0}_embedding, {0}_ids) {0}_joined = Reshape ({0}_rows, join_last_two)"
    proto = onnx.parser.parse_model(
        _GRAPH.format(
            columns=model.encoder.columns,
            units=model.settings.lstm_dim,
            parts=", ".join(f"{name}_ids" for name in names),
            lookups="\n".join(map(lookup.format, names)),
            joined=", ".join(f"{name}_joined" for name in names),
        )
    )
    proto.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in _build_constants(model).items()
    )
    proto.producer_name, proto.producer_version = NAME, __version__
    proto.metadata_props.add(key=NAME, value=orjson.dumps(build_description(model)).decode())
    return proto


def is_replaceable(path: Path) -> bool:
    """Whether `path`, which exists, is an earlier export."""
    if not path.is_file() or path.stat().st_size > onnx.checker.MAXIMUM_PROTOBUF:
        return False
    try:
        return onnx.load_model_from_string(path.read_bytes()).producer_name == NAME
    except DecodeError:
        return False


def write_model(model: TrainedModel, path: Path) -> None:
    install_files(path.parent, {path.name: _build_model(model).SerializeToString()})
