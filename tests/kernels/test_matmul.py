"""The kernels' matrix product against NumPy's, in floats and in 16-bit integers."""

import numpy as np
import pytest

from zhner.kernels.emissions import add_product
from zhner.kernels.quantization import ACTIVATION_SCALE, SUPPORTS_QUANTIZATION, quantize_matrix
from zhner.kernels.simd import allocate_padded_zeros, pad_matrix

# (m, k, n): every height of tile, partial vectors, and more than one block of rows and pass over the depth.
SHAPES = [*((m, 3, n) for m in range(15) for n in (1, 8, 17, 33, 64)), (97, 1, 9), (200, 301, 70), (5, 2048, 3)]
needs_quantization = pytest.mark.skipif(not SUPPORTS_QUANTIZATION, reason="this processor tags in float32")


def multiply_quantized(a, b):
    activations = np.full((len(a), a.shape[1] + 1), 12345, np.int16)  # The column past an odd depth must be ignored.
    activations[:, :-1] = np.rint(a * ACTIVATION_SCALE)
    out = allocate_padded_zeros(len(a), b.shape[1])
    add_product(out, activations, quantize_matrix(b))
    return out[:, : b.shape[1]]


def test_the_float_product_equals_numpys_and_writes_only_its_output():
    rng = np.random.default_rng(0)
    for m, k, n in SHAPES:
        a, b = rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)
        memory = rng.standard_normal(m * n + 64, np.float32)
        expected = memory + np.pad((a @ b).ravel(), (0, 64))
        add_product(memory[: m * n].reshape(m, n), a, pad_matrix(b))
        np.testing.assert_allclose(memory, expected, atol=2e-4, err_msg=str((m, k, n)))


@needs_quantization
def test_the_integer_product_is_close_to_numpys_in_columns_of_any_magnitude():
    rng = np.random.default_rng(0)
    for m, k, n in SHAPES:
        a, column_scales = rng.uniform(-1, 1, (m, k)), 10.0 ** rng.integers(-6, 6, n)
        b = np.float32(rng.standard_normal((k, n)) * column_scales)
        tolerance = 3e-4 * k**0.5 * max(1, k / 100)
        np.testing.assert_allclose(multiply_quantized(a, b) / column_scales, a @ b / column_scales, atol=tolerance)


@needs_quantization
@pytest.mark.parametrize("depth", [1, 2, 8, 100, 4096])
def test_the_largest_integer_sums_do_not_overflow(depth):
    a, b = np.outer([1.0001, -1.0001], np.ones(depth)), np.float32(np.outer(np.ones(depth), [3, -3, 0]))
    np.testing.assert_allclose(multiply_quantized(a, b), a @ b, rtol=0.01)


@needs_quantization
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_quantization_does_not_hide_a_weight_that_is_not_finite(value):
    product = multiply_quantized(np.ones((1, 2)), np.float32([[value, 1], [1, 1]]))
    assert np.isfinite(product).tolist() == [[False, True]]
