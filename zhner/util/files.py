"""Paths to the files that they name, and writing files so that a crash or a full disk never leaves half of one."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from zhner.util.errors import ZhnerError

PARTIAL_SUFFIX = ".partial"
_SYSTEM_NAMES = re.compile(r"\..*|~\$.*|Thumbs\.db|desktop\.ini|__MACOSX")  # Hidden files, and Office's lock files.
_DIGIT_RUN = re.compile("([0-9]+)")


def expand_paths(values: Iterable[str | os.PathLike[str]], keep_directories: bool = False) -> list[Path]:
    """The files that `values` name, in order. Each value is a path, a glob (with `**`) or a directory.

    An existing path is never read as a glob. Matches are in natural order (2.txt before 10.txt). A directory is
    replaced by the files at every depth below it, except hidden ones, unless `keep_directories` is set.
    """
    paths: list[Path] = []
    for value in (os.fspath(each) for each in values):
        matches = [value] if os.path.lexists(value) else glob.glob(value, recursive=True)
        if not matches:
            reason = "no file matches the pattern" if glob.escape(value) != value else "No such file or directory"
            raise ZhnerError(f"cannot read {value}: {reason}. Check the path.")
        files = [
            file
            for match in sorted(matches, key=_compute_natural_key)
            if match == value or not _SYSTEM_NAMES.fullmatch(os.path.basename(match))
            for file in (_walk_directory(match) if os.path.isdir(match) and not keep_directories else [match])
        ]
        if not files:
            raise ZhnerError(f"{value} holds no files. Check the path.")
        paths += dict.fromkeys(map(Path, files))  # `**` matches a directory as well as the files in it.
    return paths


def _compute_natural_key(path: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(_DIGIT_RUN.split(path))]


def _walk_directory(directory: str) -> Iterator[str]:
    """Symbolic links to directories are not followed, so there is no cycle."""
    for entry in sorted(os.scandir(directory), key=lambda entry: _compute_natural_key(entry.name)):
        if _SYSTEM_NAMES.fullmatch(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk_directory(entry.path)
        elif entry.is_file():
            yield entry.path


def sync_directory(directory: Path) -> None:
    """Flush the renames in `directory` to disk, where the platform and the file system support that."""
    with contextlib.suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old content or the new. On return, both the content and its name are on disk."""
    partial_path = path.with_name(path.name + PARTIAL_SUFFIX)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(partial_path, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial_path, path)
        sync_directory(path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if os.path.isfile(partial_path):
            partial_path.unlink()
