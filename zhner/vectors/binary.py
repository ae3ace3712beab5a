"""word2vec's binary format: a `ROWS WIDTH` line, then for each row a key, a space and WIDTH float32 numbers."""

from __future__ import annotations

import re
from pathlib import Path
from typing import IO

import numpy as np

from zhner.util.errors import ZhnerError
from zhner.vectors.rows import RowCollector

CHUNK_BYTES = 1 << 20
MAX_KEY_BYTES = 10_000
HEADER = re.compile(rb"(\d{1,18}) (\d{1,18}) ?\n")
# The C tool ends each row with a newline and gensim does not. A key may itself be a space.
KEY = re.compile(rb"\n?( |[^ ]{0,%d}) " % MAX_KEY_BYTES)
TEXT_ENDING = re.compile(rb"[ \t][-+.,:\w]+\Z")


def is_binary(head: bytes) -> bool:
    """Whether a file that starts with `head` has a header and then lines that mostly do not end in written numbers."""
    if not HEADER.match(head):
        return False
    lines = [line.rstrip() for line in head.split(b"\n")[1:] if line.strip()]
    return 2 * sum(bool(TEXT_ENDING.search(line)) for line in lines) < len(lines)


def read_binary_vectors(path: Path, stream: IO[bytes], dim: int | None) -> tuple[list[str], np.ndarray]:
    declared_count, width = map(int, stream.readline().split())
    rows = RowCollector(path, width, dim, "utf-8", is_binary=True)
    max_row_bytes = MAX_KEY_BYTES + 2 + 4 * width
    data, offset = b"", 0
    while True:
        if len(data) - offset < max_row_bytes:
            data, offset = data[offset:] + stream.read(max(CHUNK_BYTES, max_row_bytes)), 0
        number = rows.row_count + 1
        match = KEY.match(data, offset)
        if not match or match.end() + 4 * width > len(data):
            break
        key = match[1].decode("utf-8", "surrogateescape")
        if rows.register_key(key, number):
            rows.add_vector(key, np.frombuffer(data, "<f4", width, match.end()), number)
        offset = match.end() + 4 * width
    if data[offset:].strip() or stream.read(1):
        raise ZhnerError(
            f"{rows.format_location(number)}: the file is truncated or damaged: this is not a key and "
            f"{width} binary numbers. Download or copy it again."
        )
    return rows.build_table(declared_count, may_be_truncated=True)
