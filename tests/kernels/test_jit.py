"""The cache of compiled kernels."""

import ast
import runpy

import numba
import pytest
from helpers import ROOT

from zhner.kernels import jit

CORRUPTIONS = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "flipped bit": lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:],
    "zeroed": lambda data: bytes(len(data)),
}


@pytest.fixture
def is_cached(tmp_path, monkeypatch):
    """Define a kernel again, as a new process would, call it, and return whether it was loaded from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "increment.py"
    path.write_text("from zhner.kernels.jit import kernel\n@kernel\ndef increment(x):\n    return x + 1\n")

    def call_kernel(argument=1):
        increment = runpy.run_path(str(path), run_name="__main__")["increment"]
        assert increment(argument) == argument + 1
        return bool(increment.stats.cache_hits)

    return call_kernel


def test_each_signature_is_compiled_once(is_cached):
    assert [is_cached(argument) for argument in (1, 0.5, 1, 0.5)] == [False, False, True, True]


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_a_corrupt_cache_file_is_replaced(is_cached, tmp_path, corruption):
    assert not is_cached()
    (path,) = (tmp_path / "cache").rglob("*.nb*")
    path.write_bytes(CORRUPTIONS[corruption](path.read_bytes()))
    assert [is_cached(), is_cached()] == [False, True]


def test_a_cache_file_that_cannot_be_read_or_written_is_ignored(is_cached, tmp_path):
    assert not is_cached()
    (path,) = (tmp_path / "cache").rglob("*.nb*")
    path.unlink()
    path.mkdir()
    assert not is_cached()
    assert list(path.parent.iterdir()) == [path]


def test_an_edit_to_any_kernel_source_invalidates_the_cache(is_cached, tmp_path, monkeypatch):
    source = tmp_path / "kernels.py"
    monkeypatch.setattr(jit, "list_kernel_sources", lambda: [source])
    monkeypatch.setattr(jit, "_compute_source_digest", jit._compute_source_digest.__wrapped__)
    source.write_text("SIZE = 1")
    assert [is_cached(), is_cached()] == [False, True]
    source.write_text("SIZE = 2")
    assert [is_cached(), is_cached()] == [False, True]


def test_the_digest_covers_every_module_that_defines_a_kernel():
    def imports_jit(path):
        nodes = (node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.Import | ast.ImportFrom))
        return any("numba" in (statement := ast.unparse(node)) or "kernels.jit" in statement for node in nodes)

    kernel_modules = {path for path in [*ROOT.glob("*.py"), *ROOT.glob("zhner/**/*.py")] if imports_jit(path)}
    assert ROOT / "zhner" / "modeling" / "template" / "kernels.py" in kernel_modules
    assert kernel_modules <= {path.resolve() for path in jit.list_kernel_sources()}
