"""Open a vector file, recognise its compression and format by content, and stream it to its reader."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from zhner.util.errors import ZhnerError
from zhner.util.textfile import SAMPLE_BYTES, detect_stream_encoding
from zhner.vectors import binary, text

OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ\0": lzma.open}
# Files that vectors often come in or beside: (offset, signature, the remedy).
OTHER_FORMATS = (
    (0, b"PK\x03\x04", "a zip archive. Unpack it and give the vector file inside"),
    (257, b"ustar", "a tar archive. Unpack it and give the vector file inside"),
    (0, b"\xba\x16\x4f\x2f", "a fastText model. Give its .vec file"),
    (0, b"\x93NUMPY", "a NumPy array, which has no keys. Give a word2vec or GloVe file"),
    (0, b"version https://git-lfs", "a Git LFS pointer. Fetch the real file with `git lfs pull`"),
    *(
        (0, bytes([0x80, protocol]), "a pickle. If it is a gensim model, export it with save_word2vec_format()")
        for protocol in range(2, 6)
    ),
)


def read_vector_file(path: Path, dim: int | None) -> tuple[list[str], np.ndarray]:
    """The file's single characters and their vectors."""
    try:
        with _open_decompressed(path) as stream:
            head = stream.read(SAMPLE_BYTES)
            stream.seek(0)
            for offset, signature, remedy in OTHER_FORMATS:
                if head.startswith(signature, offset):
                    raise ZhnerError(f"{path}: this is {remedy}.")
            if binary.is_binary(head):
                return binary.read_binary_vectors(path, stream, dim)
            encoding = detect_stream_encoding(head).replace("_", "-")
            # A key may hold a carriage return, so that ends a line only in a file without newlines.
            newline = "\n" if b"\n" in head else None
            with io.TextIOWrapper(stream, encoding, "surrogateescape", newline) as lines:
                return text.read_text_vectors(path, lines, dim, encoding)
    except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
        raise ZhnerError(f"{path}: the file is truncated or damaged ({error}). Download or copy it again.") from None
    except UnicodeError as error:
        raise ZhnerError(f"{path}: cannot decode the file ({error}). Save it as UTF-8.") from None
    except OSError as error:
        raise ZhnerError(f"{path}: cannot read the file ({error.strerror or error}). Check --emb_file.") from None


def _open_decompressed(path: Path) -> Any:
    """A stream of the file's bytes, decompressed."""
    with path.open("rb") as file:
        start = file.read(8)
    return next((opener for magic, opener in OPENERS.items() if start.startswith(magic)), open)(path, "rb")
