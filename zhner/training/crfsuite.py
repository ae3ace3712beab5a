"""Numbers to the names that CRFsuite takes, and its model file back to arrays.

python-crfsuite offers the weights only as text, rounded to six decimals and passed through the system's temporary
directory. So the file is read directly, and the tests hold the result equal to that text.
"""

from __future__ import annotations

import struct

import numpy as np

UNSEEN_TAG_BIAS = -100.0  # The bias of a tag that training never showed, which leaves it to dictionary terms.

# Magic, file size, model type, version, unused, counts of labels and attributes, offsets of three chunks.
_HEADER = struct.Struct("<4sI4sI4x5I")
_FEATURES_HEADER = struct.Struct("<8xI")  # The count.
_FEATURE = np.dtype([("is_transition", "<u4"), ("source", "<u4"), ("label", "<u4"), ("weight", "<f8")])
_NAMES_HEADER = 24 + 256 * 8  # bytes
_NAME = np.dtype([("id", "<u4"), ("size", "<u4"), ("text", "S16"), ("end", "u1")])


def encode_names(numbers: np.ndarray) -> list:
    """Each number as 16 hexadecimal digits, in lists nested like the array."""
    digits = numbers.astype(">u8").tobytes().hex().encode()
    return np.frombuffer(digits, _NAME["text"]).reshape(numbers.shape).tolist()


def _decode_names(data: bytes, offset: int, count: int) -> np.ndarray:
    """The inverse of `encode_names`, for a chunk of the file."""
    records = np.frombuffer(data, _NAME, count, offset + _NAMES_HEADER)
    if (records["id"] != np.arange(count)).any():
        raise ValueError("names out of order")
    return np.frombuffer(bytes.fromhex(records["text"].tobytes().decode()), ">u8").astype(np.uint64)


def read_weights(data: bytes, tags: int) -> dict[str, np.ndarray]:
    """The arrays of `TemplateNetwork`, from a model whose labels name tag ids and whose attributes name keys.

    Raises ValueError if the file is not whole: CRFsuite does not report a failed write.
    """
    try:
        *signature, label_count, key_count, features_offset, labels_offset, keys_offset = _HEADER.unpack_from(data)
        (count,) = _FEATURES_HEADER.unpack_from(data, features_offset)
    except struct.error:
        raise ValueError("truncated") from None
    if signature != [b"lCRF", len(data), b"FOMC", 100]:
        raise ValueError("wrong header")
    labels, keys = _decode_names(data, labels_offset, label_count), _decode_names(data, keys_offset, key_count)
    features = np.frombuffer(data, _FEATURE, count, features_offset + _FEATURES_HEADER.size)
    transition_features, state_features = (
        features[features["is_transition"] == 1],
        features[features["is_transition"] == 0],
    )
    state_features = state_features[keys[state_features["source"]].argsort(kind="stable")]
    used, sizes = np.unique(keys[state_features["source"]], return_counts=True)
    bias, transitions = np.full(tags, UNSEEN_TAG_BIAS, np.float32), np.zeros((tags + 1, tags + 1), np.float32)
    bias[labels] = 0
    transitions[labels[transition_features["source"]], labels[transition_features["label"]]] = transition_features[
        "weight"
    ]
    return {
        "feature_keys": used,
        "feature_sizes": sizes.astype(np.uint16),
        "feature_tags": labels[state_features["label"]].astype(np.uint16),
        "feature_weights": state_features["weight"].astype(np.float32),
        "tag_bias": bias,
        "transitions": transitions,
    }
