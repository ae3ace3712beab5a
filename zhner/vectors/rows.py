"""What the text and the binary reader share: which rows to keep, and the checks on them."""

from __future__ import annotations

import logging
import re
from pathlib import Path

import numpy as np

from zhner.util.errors import ZhnerError

logger = logging.getLogger(__name__)

MAX_WIDTH = 10_000
# The word2vec tool truncates long words inside a character, so a valid file can hold a few undecodable keys.
MAX_UNDECODABLE_SHARE = 0.01
UNDECODABLE = re.compile("[\udc80-\udcff]")  # what errors="surrogateescape" makes of a bad byte


class RowCollector:
    """The single-character rows of one file. A row's `number` is its line, or its record in a binary file."""

    def __init__(self, path: Path, width: int, dim: int | None, encoding: str, is_binary: bool) -> None:
        if not 0 < width <= MAX_WIDTH:
            raise ZhnerError(f"{path}: the vectors have {width} numbers each. Use a file with 1 to {MAX_WIDTH}.")
        if dim not in (None, width):
            raise ZhnerError(
                f"{path}: the vectors have {width} numbers each, but --char_dim is {dim}. "
                f"Set --char_dim={width}, or leave it unset to follow the file."
            )
        self.path, self.width, self.encoding, self.is_binary = path, width, encoding, is_binary
        self.row_count = 0  # rows seen, kept or not
        self._vectors: dict[str, np.ndarray] = {}
        self._undecodable_count = 0
        self._first_undecodable = ""

    def format_location(self, number: int) -> str:
        return f"{self.path}: record {number}" if self.is_binary else f"{self.path}:{number}"

    def register_key(self, key: str, number: int) -> bool:
        """Count a row, and return whether its vector is needed."""
        self.row_count += 1
        if UNDECODABLE.search(key):
            self._undecodable_count += 1
            self._first_undecodable = self._first_undecodable or self.format_location(number)
            return False
        return len(key) == 1 and key not in self._vectors

    def add_vector(self, char: str, vector: np.ndarray, number: int) -> None:
        is_finite = np.abs(vector) <= np.finfo(np.float32).max  # false for NaN too
        if not is_finite.all():
            raise ZhnerError(
                f"{self.format_location(number)}: the vector of {char!r} holds {vector[is_finite.argmin()]}, which is "
                "not finite in 32 bits. Remove the row or make the vectors again."
            )
        self._vectors[char] = vector.astype(np.float32)

    def build_table(self, declared_count: int | None, may_be_truncated: bool) -> tuple[list[str], np.ndarray]:
        """The characters and their table, given the header's count of rows if there is one."""
        if self._undecodable_count:
            message = (
                f"{self._first_undecodable}: the key is not valid {self.encoding.upper()} "
                f"({self._undecodable_count} of {self.row_count} keys are not)"
            )
            if self._undecodable_count > MAX_UNDECODABLE_SHARE * self.row_count:
                raise ZhnerError(f"{message}. Save the file with UTF-8 keys.")
            logger.warning("%s; those rows are skipped", message)
        if declared_count is not None and declared_count != self.row_count:
            message = f"the header declares {declared_count} rows, but there are {self.row_count}"
            if may_be_truncated and self.row_count < declared_count:
                raise ZhnerError(f"{self.path}: the file is truncated: {message}. Download or copy it again.")
            logger.warning("%s: %s", self.path, message)
        return list(self._vectors), np.array(list(self._vectors.values()), np.float32).reshape(-1, self.width)
