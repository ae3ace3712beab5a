"""Bytes to text, and text to lines."""

from __future__ import annotations

import codecs
import contextlib
import os
from pathlib import Path

from zhner.util.errors import ZhnerError

SAMPLE_BYTES = 1 << 18  # The encoding of a streamed file is detected from this many.
ENCODINGS = ["utf_16", "gb18030"]  # GB18030 includes GBK.
_MAX_BYTES_PER_CHARACTER = 4


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """A whole file, with its line endings unchanged and without a byte-order mark."""
    if os.path.isdir(path):
        raise ZhnerError(f"{path} is a directory. Name a file in it.")
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise ZhnerError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    return decode_bytes(data, str(path), encoding or _detect_encoding(data) or "utf_8")


def validate_encoding(encoding: str) -> str:
    """Return `encoding` if it names a text encoding."""
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise ZhnerError(f"--encoding={encoding} is not a text encoding. Try utf-8, utf-16, gbk or big5.") from None
    return encoding


def decode_bytes(data: bytes, source_name: str, encoding: str) -> str:
    """Decode strictly. `source_name` identifies the input in error messages."""
    try:
        return data.decode(validate_encoding(encoding)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line_number = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise build_decoding_error(error, source_name, line_number) from None


def build_decoding_error(error: UnicodeError, source_name: str, line_number: int) -> ZhnerError:
    reason = str(error)
    if isinstance(error, UnicodeDecodeError):
        reason = f"not valid {error.encoding.upper()} (bytes {error.object[error.start : error.end].hex(' ')})"
    return ZhnerError(
        f"{source_name}:{line_number}: {reason}. Correct the line, or name the file's encoding, as in --encoding=big5. "
        "An archive or a document must first be unpacked or saved as text."
    )


def detect_stream_encoding(head: bytes) -> str:
    """The encoding of a file from `head`, its first SAMPLE_BYTES, which may end inside a character."""
    is_complete = len(head) < SAMPLE_BYTES
    samples = (head[: len(head) - count] for count in range(1 if is_complete else _MAX_BYTES_PER_CHARACTER))
    return next(filter(None, (_detect_encoding(sample, is_complete) for sample in samples)), "utf_8")


def _detect_encoding(data: bytes, is_complete: bool = True) -> str | None:
    """Valid UTF-8 is not passed to the library, which reads about one short UTF-8 text in a hundred as GBK."""
    with contextlib.suppress(UnicodeDecodeError):
        codecs.getincrementaldecoder("utf_8")().decode(data, is_complete)
        return "utf_8"
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    return match.encoding if match else None


def detect_line_ending(text: str) -> str:
    """LF, which also ends a CRLF line, or CR in text that has no LF except one that an editor appended."""
    line_feed_index = text.find("\n")
    if line_feed_index < 0:
        return "\r" if "\r" in text else "\n"
    return "\r" if line_feed_index == len(text) - 1 and text.count("\r", 0, -2) > 1 else "\n"


def split_lines(text: str, line_ending: str | None = None) -> list[str]:
    """Lines as an editor numbers them. U+2028 and the like are kept, and so is the CR of a CRLF."""
    line_ending = line_ending or detect_line_ending(text)
    if line_ending == "\r" and text.endswith("\n"):
        text = text[:-1].removesuffix("\r") + "\r"
    return text.split(line_ending)
