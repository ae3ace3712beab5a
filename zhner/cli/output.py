"""A command's results, on standard output or in --output_file. They are UTF-8 whatever the locale."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from zhner.util.errors import ZhnerError
from zhner.util.files import PARTIAL_SUFFIX, sync_directory

STDOUT_NAME = "standard output"
_DESCRIPTOR_DIRECTORY = re.compile(r"/dev/fd|/proc/.+/fd")
_TERMINATING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_MAX_STEM_LENGTH = 60  # characters, so that a partial file's name fits in 255 bytes


class _Terminated(BaseException):
    """`args` are the signal's number, and then a message if there is one."""


@contextlib.contextmanager
def open_output(path: str | None) -> Iterator[BinaryIO]:
    """A file that has content is replaced only if the block completes. Otherwise, the error names the partial file.

    A new file, a device and a FIFO are written directly. SIGTERM unwinds the block, so that a footer is written.
    """
    try:
        with _unwind_on_termination(), _open_stream(path) as stream:
            yield stream
            stream.flush()
    except OSError as error:
        raise OSError(error.errno, error.strerror, error.filename or path or STDOUT_NAME) from None


def write_text(text: str, path: str | None = None) -> None:
    with open_output(path) as stream:
        stream.write(text.encode(errors="surrogateescape"))


def _open_stream(path: str | None) -> contextlib.AbstractContextManager[BinaryIO]:
    if not path:
        return contextlib.nullcontext(sys.stdout.buffer)
    if _is_descriptor_path(path):  # The shell has already truncated the file, or wants it appended to.
        return open(path, "ab")
    if os.path.exists(path) and not os.path.isfile(path):
        return open(path, "wb")
    return _open_regular_file(path)


def _is_descriptor_path(path: str) -> bool:
    """Whether `path` is like /dev/fd/1, or links to such a path, as /dev/stdout does."""
    targets = [path, os.path.join(os.path.dirname(path), os.readlink(path))] if os.path.islink(path) else [path]
    return any(_DESCRIPTOR_DIRECTORY.fullmatch(os.path.realpath(os.path.dirname(each))) for each in targets)


@contextlib.contextmanager
def _open_regular_file(path: str) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path) if os.path.islink(path) else path)
    existed = target.exists()
    if existed and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    written_path = _create_partial_file(target) if existed and target.stat().st_size else target
    try:
        with open(written_path, "wb") as stream:
            yield stream
            if written_path != target:
                stream.flush()
                os.fsync(stream.fileno())
        if written_path != target:
            _replace_file(written_path, target)
    except BaseException as error:
        notes = [f"{path} is unchanged."] if written_path != target else []
        if written_path.is_file() and written_path.stat().st_size:
            notes.append(f"The partial results are in {written_path}.")
        elif written_path != target or not existed:
            written_path.unlink(missing_ok=True)
        raise _append_message(error, " ".join(notes)) if notes else error from None


def _create_partial_file(target: Path) -> Path:
    """NAME.partial.EXT beside `target`, with its permissions. An earlier partial file is never overwritten."""
    directory = target.parent if os.access(target.parent, os.W_OK) else Path(tempfile.gettempdir())
    for number in itertools.count(1):
        counter = f"-{number}" if number > 1 else ""
        partial_path = directory / f"{target.stem[:_MAX_STEM_LENGTH]}{PARTIAL_SUFFIX}{counter}{target.suffix}"
        with contextlib.suppress(FileExistsError):
            partial_path.touch(0o600, exist_ok=False)
            break
    status = target.stat()
    with contextlib.suppress(OSError, AttributeError):  # Only root changes owners, and Windows has none.
        partial_path.chmod(status.st_mode | 0o200)
        os.chown(partial_path, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
    return partial_path


def _replace_file(partial_path: Path, target: Path) -> None:
    try:
        os.replace(partial_path, target)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EXDEV, errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        shutil.copyfile(partial_path, target)  # `target` is a mount point, or is in a read-only directory.
        partial_path.unlink()
    sync_directory(target.parent)


def _append_message(error: BaseException, message: str) -> BaseException:
    if isinstance(error, OSError):
        return OSError(error.errno, f"{error.strerror}. {message.removesuffix('.')}", error.filename)
    if isinstance(error, ZhnerError | KeyboardInterrupt):
        error.args = (f"{error} {message}".lstrip(),)
    elif isinstance(error, _Terminated):
        error.args += (message,)
    else:
        error.add_note(message)
    return error


@contextlib.contextmanager
def _unwind_on_termination() -> Iterator[None]:
    """Raise in the block on SIGTERM or SIGHUP, and afterwards end the process by that signal."""

    def raise_terminated(signal_number: int, _frame: object) -> None:
        for each in handled_signals:  # `timeout` sends the signal twice, which would interrupt the unwinding.
            signal.signal(each, signal.SIG_IGN)
        raise _Terminated(signal_number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    handled_signals = [
        each for each in _TERMINATING_SIGNALS if is_main_thread and signal.getsignal(each) == signal.SIG_DFL
    ]
    for each in handled_signals:
        signal.signal(each, raise_terminated)
    try:
        yield
    except _Terminated as terminated:
        signal_number, *messages = terminated.args
        with contextlib.suppress(OSError):
            print("Terminated.", *messages, file=sys.stderr, flush=True)
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)
    finally:
        for each in handled_signals:
            signal.signal(each, signal.SIG_DFL)
