"""The kernels as compiled for other x86 processors. Arm processors use the code of the `x86-64` target."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT

from zhner.kernels.simd import CPU_FEATURES

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 processor"),
]
HASWELL_FEATURES = "+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt,+movbe,+popcnt,+sse4.2"
SKYLAKE_FEATURES = f"{HASWELL_FEATURES},+avx512f,+avx512bw,+avx512dq,+avx512vl"
SAVE_RESULTS = """
import sys
import numpy as np
from models import TEXTS, build_random_model
from zhner.kernels import lstm
from zhner.modeling.bilstm.network import BilstmNetwork
from zhner.segment import Text

model, text, rng = build_random_model(char_dim=131, lstm_dim=33), Text(TEXTS * 5), np.random.default_rng(0)
kernel, bias, peepholes = (model.weights[f"lstm_{name}"] for name in ("kernel", "bias", "peepholes"))
x = rng.random((len(text.lengths), text.lengths.max(), kernel.shape[1] - 33), np.float32)
shared = text.lengths, np.float32([0.5, 0.25]), np.int32([1, 2]), kernel, peepholes
out, *saved = lstm.run_forward(x, *shared, bias)
gradients = lstm.run_backward(rng.random(out.shape, np.float32), *shared, *saved)
scores = BilstmNetwork(model).score_characters(text)[text.codes != 0, : len(model.tagset)]
np.savez(sys.argv[1], out, *gradients, scores=scores)
"""
PRINT_ASSEMBLY = """
from zhner.kernels.emissions import add_product
add_product.compile("void(float32[:, ::1], int16[:, ::1], int16[:, :, ::1])")
print(add_product.inspect_asm(add_product.signatures[0]))
"""


def run_python(*arguments, **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(ROOT)])} | variables
    return subprocess.check_output([sys.executable, "-c", *arguments], env=environment, text=True)


def select_target(name, features, cache_directory):
    return {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(cache_directory)}


@pytest.mark.parametrize(
    ("name", "features", "required_feature", "score_tolerance"),
    [("x86-64", "", "avx2", 2e-3), ("haswell", HASWELL_FEATURES, "avx512bw", 1e-6)],
    ids=["float32 only", "avx2"],
)
def test_an_older_processor_gives_the_same_results(tmp_path, name, features, required_feature, score_tolerance):
    if required_feature not in CPU_FEATURES:
        pytest.skip(f"the other tests already run without {required_feature}")
    run_python(SAVE_RESULTS, tmp_path / "host")
    run_python(SAVE_RESULTS, tmp_path / "older", **select_target(name, features, tmp_path))
    with np.load(tmp_path / "host.npz") as expected, np.load(tmp_path / "older.npz") as actual:
        for key in expected:
            tolerance = (score_tolerance if key == "scores" else 1e-5) * np.abs(expected[key]).max()
            np.testing.assert_allclose(actual[key], expected[key], rtol=0, atol=tolerance, equal_nan=False, err_msg=key)


@pytest.mark.parametrize(
    ("name", "features", "instruction", "register"),
    [
        ("alderlake", f"{HASWELL_FEATURES},+avxvnni", "vpdpwssd", "ymm"),
        ("skylake-avx512", SKYLAKE_FEATURES, "vpmaddwd", "zmm"),
        ("cascadelake", f"{SKYLAKE_FEATURES},+avx512vnni", "vpdpwssd", "zmm"),
    ],
    ids=["avx-vnni", "avx-512", "avx-512 vnni"],
)
def test_the_integer_product_compiles_to_each_dot_instruction(tmp_path, name, features, instruction, register):
    assembly = run_python(PRINT_ASSEMBLY, **select_target(name, features, tmp_path))
    assert any(instruction in line and register in line for line in assembly.splitlines())
