"""The decorators that compile kernels, and the cache of compiled code."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


def list_kernel_sources() -> list[Path]:
    """The modules of this package, and each module of another package whose name ends in kernels.py."""
    package = Path(__file__).parent
    return sorted({*package.glob("*.py"), *package.parent.glob("*/**/*kernels.py")})


@functools.cache
def _compute_source_digest() -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in list_kernel_sources()))


class _CacheFiles:
    """Replaces numba's index and data files with one checksummed file for each signature and processor.

    numba raises an exception on a truncated file, runs corrupt machine code, and detects edits only to a kernel's
    own module. Here each of those is a cache miss.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def _get_path(self, key: Any) -> Path:
        return Path(f"{self._prefix}.{zlib.crc32(repr(key[:2]).encode()):08x}.nbc")

    def _compute_checksum(self, key: Any, payload: bytes) -> bytes:
        context = repr((key, numba.__version__, _compute_source_digest())).encode()
        return zlib.crc32(payload, zlib.crc32(context)).to_bytes(4)

    def load(self, key: Any) -> Any:
        try:
            data = self._get_path(key).read_bytes()
        except OSError:
            return None
        return pickle.loads(data[4:]) if data[:4] == self._compute_checksum(key, data[4:]) else None

    def save(self, key: Any, compiled: Any) -> None:
        path, payload = self._get_path(key), dumps(compiled)
        temporary_path = path.with_suffix(f".{os.getpid()}.tmp")
        try:
            temporary_path.write_bytes(self._compute_checksum(key, payload) + payload)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


class _Cache(FunctionCache):
    """This depends on numba's internals, so numba's version is bounded."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CacheFiles(os.path.join(self.cache_path, self._impl.filename_base))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first load its whole compiler, and SciPy: half of the start-up time."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # On a full disk, the next process compiles again.
            super().save_overload(signature, compiled)


def _compile_lazily(function: Callable[..., Any], **options: Any) -> Any:
    """numba would compile one copy of `function` for each constant that another kernel passes to it."""
    dispatcher = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)
    get_template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kwargs: get_template(tuple(map(numba.types.unliteral, args)), kwargs)
    return dispatcher


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point: it releases the GIL and is cached on disk wherever numba can write."""
    compiled = _compile_lazily(function, nogil=True)
    with contextlib.suppress(RuntimeError):  # Neither the package nor the home directory is writable.
        compiled._cache = _Cache(function)
    return compiled


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a part of a kernel. It cannot allocate, so its array views cost no reference counting."""
    return _compile_lazily(function, _nrt=False, no_cpython_wrapper=True)
