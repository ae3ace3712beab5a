"""Log records on standard error."""

from __future__ import annotations

import contextlib
import logging
import sys
from collections.abc import Iterator

_package_logger = logging.getLogger("zhner")


class _TerminalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


@contextlib.contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the package's records from INFO up, above any progress bar."""
    handler, previous_level = logging.StreamHandler(sys.stderr), _package_logger.level
    handler.setFormatter(_TerminalFormatter())
    with contextlib.ExitStack() as stack:
        _package_logger.setLevel(logging.INFO)
        stack.callback(_package_logger.setLevel, previous_level)
        _package_logger.addHandler(handler)
        stack.callback(_package_logger.removeHandler, handler)
        if sys.stderr.isatty():  # Progress bars appear on a terminal only.
            from tqdm.contrib.logging import logging_redirect_tqdm

            stack.enter_context(logging_redirect_tqdm([_package_logger]))
        yield


@contextlib.contextmanager
def suppress_info_logs() -> Iterator[None]:
    """Print warnings only, during the inner runs of a longer command. Log files still get every record."""
    handlers = [each for each in _package_logger.handlers if isinstance(each.formatter, _TerminalFormatter)]
    for handler in handlers:
        handler.setLevel(logging.WARNING)
    try:
        yield
    finally:
        for handler in handlers:
            handler.setLevel(logging.NOTSET)
