"""Exceptions to one-line messages and exit statuses."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable

from zhner.cli.output import STDOUT_NAME
from zhner.util.errors import ZhnerError

INTERRUPTED = 130
_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space, then run the command again."),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Change the permissions, or choose another path."),
}


def format_os_error(error: OSError) -> str:
    location = f"{error.filename}: " if error.filename else ""
    return f"{location}{error.strerror or error}. {_REMEDIES.get(error.errno or 0, 'Check the path.')}"


def run_to_exit_status(command: Callable[[], None]) -> int:
    """Errors in the input or the environment end in one message, not a traceback."""
    try:
        command()
    except BrokenPipeError:
        _discard_stdout()
        return 0
    except KeyboardInterrupt as interrupt:
        if interrupt.args:
            print(f"Interrupted. {interrupt}", file=sys.stderr)
        return INTERRUPTED
    except ZhnerError as error:
        message = str(error)
    except OSError as error:
        message = format_os_error(error)
        if error.filename == STDOUT_NAME:
            _discard_stdout()
    except MemoryError:
        message = "out of memory. Use a smaller input, --batch_size or network."
    else:
        return 0
    print(f"error: {message}", file=sys.stderr)
    return 1


def _discard_stdout() -> None:
    """Python would otherwise flush standard output again at exit, and print the error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
