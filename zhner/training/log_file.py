"""The log file of a training run."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path


class _LogFileHandler(logging.Handler):
    """Unlike logging.FileHandler, it raises OSError, so that a full disk stops the run with a clear error."""

    def __init__(self, path: Path) -> None:
        super().__init__(logging.INFO)
        self.path = path
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        try:
            with open(self.path, "a", encoding="utf-8", errors="backslashreplace") as file:
                print(self.format(record), file=file)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None


class _HostHandler(logging.Handler):
    """Passes records to the handlers that `logger` had when this was made, from the level that it had then."""

    def __init__(self, logger: logging.Logger) -> None:
        super().__init__(logger.getEffectiveLevel())
        self._original = logging.Logger(logger.name)
        self._original.parent, self._original.propagate = logger.parent, logger.propagate
        self._original.handlers = logger.handlers

    def emit(self, record: logging.LogRecord) -> None:
        self._original.handle(record)


@contextlib.contextmanager
def log_to_file(path: Path) -> Iterator[None]:
    """Append the package's records from INFO up to `path`. The host program's handlers get no more than before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    logger = logging.getLogger("zhner")
    level, propagate, handlers = logger.level, logger.propagate, logger.handlers
    if not logger.isEnabledFor(logging.INFO) or not logger.hasHandlers():
        logger.handlers, logger.propagate = [_HostHandler(logger)], False
        logger.setLevel(logging.INFO)
    logger.handlers = [*logger.handlers, _LogFileHandler(path)]
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(level)
