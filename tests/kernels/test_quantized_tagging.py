"""The quantized network against the float one, which tests/app/test_network.py compares with TensorFlow."""

import numpy as np
import pytest
from models import ALL_FEATURES, TEXTS, build_random_model

from zhner.kernels.quantization import SUPPORTS_QUANTIZATION
from zhner.modeling.bilstm.network import BilstmNetwork
from zhner.segment import Text


def compute_logits(model, network, texts):
    text = Text(texts)
    return network.score_characters(text)[text.codes != 0, : len(model.tagset)]


@pytest.mark.skipif(not SUPPORTS_QUANTIZATION, reason="this processor tags in float32")
@pytest.mark.parametrize("units", [1, 17, 33, 100, 128, 301])
def test_quantized_logits_are_close_to_float_ones(units):
    model, texts = build_random_model(lstm_dim=units), [*TEXTS * 5, "".join(TEXTS) * 3]
    expected = compute_logits(model, BilstmNetwork(model, quantized=False), texts)
    actual = compute_logits(model, BilstmNetwork(model), texts)
    assert 0 < np.abs(actual - expected).max() < 2e-3 * np.abs(expected).max()


@pytest.mark.parametrize("quantized", [True, False])
def test_logits_do_not_depend_on_the_rest_of_the_batch(quantized):
    model, texts = build_random_model(**ALL_FEATURES | {"dict_dim": 0}, lstm_dim=17), ["", *TEXTS, ""] * 5
    network = BilstmNetwork(model, quantized=quantized)
    expected = np.concatenate([compute_logits(model, network, [text]) for text in texts])
    np.testing.assert_array_equal(compute_logits(model, network, texts), expected)
